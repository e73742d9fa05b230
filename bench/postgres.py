"""A throwaway PostgreSQL server on its default settings, so each commit is synced to disk."""

from __future__ import annotations

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from federation import BenchError, until


def programs() -> Path | None:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    found = shutil.which("initdb") or next(iter(debian), None)
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres() -> Iterator[tuple[str, int]]:
    """Gives its URL and its process id."""
    if not (folder := programs()):
        raise BenchError("PostgreSQL's server is not installed; run tests/install-tools")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="steelwool-bench-") as home:
        # Other users of this host can reach the port.
        password, how = secrets.token_hex(), dict[str, Any](cwd=home, stdout=subprocess.DEVNULL)
        Path(home, "password").write_text(password)
        if os.geteuid() == 0:
            # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (home, Path(home, "password")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        initdb = ["--pgdata=data", "--username=steelwool", "--pwfile=password", "--auth=password"]
        subprocess.run([folder / "initdb", *initdb, "--encoding=UTF8", "--locale=C"], check=True, **how)

        command = [folder / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        log = Path(home, "log")
        with (
            log.open("w") as errors,
            subprocess.Popen(command, stderr=errors, start_new_session=True, **how) as server,
        ):

            def is_ready() -> bool:
                if server.poll() is not None:
                    raise BenchError(f"PostgreSQL has exited: {log.read_text()[-500:]}")
                return (
                    "ready" in Path(home, "data/postmaster.pid").read_text() if log.stat().st_size else False
                )

            try:
                until("PostgreSQL is ready", is_ready, pause=0.05)
                yield f"postgres://steelwool:{password}@127.0.0.1:{port}/postgres", server.pid
            finally:
                server.send_signal(signal.SIGQUIT)
