"""A network with only loopback, since Hadoop's daemons authenticate nobody and run commands."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from typing import NoReturn

from federation import BenchError

MARK = "STEELWOOL_BENCH_ISOLATED"


def is_isolated() -> bool:
    """Some kernels put idle tunnel devices in every network, so the routes tell more than the devices."""
    if MARK not in os.environ or socket.gethostname() != "localhost":
        return False
    return not subprocess.check_output(["ip", "route"]).strip()


def start_again_isolated(environment: dict[str, str]) -> NoReturn:
    if MARK in os.environ:
        raise BenchError(f"{MARK} is set, but this network reaches beyond loopback")
    for options in ([], ["--map-current-user", "--keep-caps"]):
        unshare = ["unshare", "--net", "--uts", *options]
        tried = subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False)
        if tried.returncode == 0:
            script = 'ip link set lo up; hostname localhost; exec "$@"'
            kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
            command = [*unshare, "sh", "-ec", script, "sh", sys.executable, *sys.argv]
            os.execvpe("unshare", command, kept | environment | {MARK: "1"})
    raise BenchError(
        f"cannot make a network namespace ({tried.stderr.strip()}); run as root, or allow user namespaces"
    )
