"""A PostgreSQL server, as a daemon whose faults strike all of its processes."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

from .daemon import ENVIRONMENT, PORT, Daemon
from .network import Host
from .waiting import wait_for

SETTINGS = f"""
listen_addresses = '*'
port = {PORT}
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
shared_buffers = 16MB
max_wal_size = 64MB
# A connection that was given up behind a partition keeps its place until TCP notices.
max_connections = 500
"""


def _programs() -> Path:
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda it: float(it.parts[-3]))
    assert on_path or debian, "PostgreSQL's server is missing; run tests/install-tools"
    return (Path(on_path) if on_path else debian[-1]).resolve().parent


class Postgres(Daemon):
    def __init__(self, host: Host, folder: Path) -> None:
        self._programs = _programs()
        # It refuses to run as root.
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        as_owner = (
            ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
            if nobody
            else []
        )
        data = folder / "data"
        super().__init__(host, folder, [*as_owner, self._programs / "postgres", "-D", data])
        self.url = f"postgres://steelwool@{self.address}/postgres"
        if nobody:
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=steelwool", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        initdb = [*as_owner, self._programs / "initdb", *options, data]
        subprocess.run(initdb, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
        (data / "postgresql.auto.conf").write_text(SETTINGS)
        (data / "pg_hba.conf").write_text("host all all all trust\n")

    def kill(self) -> None:
        # Paused first, so that the server cannot see its children die and start others.
        self.pause()
        children = self.host.processes()
        super().kill()
        self.host.kill_all()
        # A new server takes even an unreaped child of the old one for a sign that it still runs.
        wait_for(
            "PostgreSQL to be reaped", lambda: not any(Path(f"/proc/{pid}").exists() for pid in children)
        )

    def stop(self) -> None:
        # TERM would wait for the Routers to hang up.
        self._end(signal.SIGINT, 0)

    def pause(self) -> None:
        super().pause()
        self.host.signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self.host.signal_all(signal.SIGCONT)

    def is_ready(self) -> bool:
        probe = [self._programs / "pg_isready", "--quiet", "--dbname", self.url]
        return subprocess.run(probe, env=ENVIRONMENT).returncode == 0
