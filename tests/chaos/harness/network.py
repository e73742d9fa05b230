"""Hosts, each a network namespace, joined through a hub that can drop or delay their packets.

The hub is the namespace that ./run made. It routes between the hosts, and can itself always reach them.
"""

import itertools
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .waiting import wait_for


def _ip(commands: Iterable[str], *options: str) -> None:
    subprocess.run(["ip", *options, "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)


@dataclass(frozen=True)
class Host:
    name: str
    address: str

    def command(self, *words: str | Path) -> list[str]:
        """Runs `words` on this host, with no process in between."""
        return ["nsenter", f"--net=/run/netns/{self.name}", *map(str, words)]

    def processes(self) -> dict[int, str]:
        """The name of each living process, by its id."""
        namespace = Path("/run/netns", self.name).stat()
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.path.samestat((process / "ns/net").stat(), namespace):
                    found[int(process.name)] = (process / "comm").read_text().strip()
        return found

    def signal_all(self, number: signal.Signals) -> bool:
        """Returns whether there was any process."""
        processes = self.processes()
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        return bool(processes)

    def kill_all(self) -> None:
        wait_for(f"the processes of {self.name} to die", lambda: not self.signal_all(signal.SIGKILL))


class Network:
    """Its hosts and their processes go when its `with` block ends."""

    def __init__(self) -> None:
        self.hosts: list[Host] = []
        self._cuts: dict[int, list[str]] = {}
        self._priorities = itertools.cycle(range(1, 30000))
        settings = Path("/proc/sys/net/ipv4")
        (settings / "ip_forward").write_text("1")
        # A check of the reverse path would make every one-way cut a two-way one.
        for interfaces in ("all", "default"):
            (settings / "conf" / interfaces / "rp_filter").write_text("0")

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        for cut in list(self._cuts):
            self.mend(cut)
        for host in self.hosts:
            host.kill_all()
            _ip([f"link delete dev {host.name}", f"netns delete {host.name}"])

    def add_host(self, name: str) -> Host:
        subnet = f"10.0.{len(self.hosts) + 1}"
        host = Host(name, f"{subnet}.2")
        _ip(
            [
                f"netns add {name}",
                f"link add name {name} type veth peer name eth0 netns {name}",
                f"address add {subnet}.1/24 dev {name}",
                f"link set dev {name} up",
            ]
        )
        self.hosts.append(host)
        inside = [
            "link set dev lo up",
            f"address add {host.address}/24 dev eth0",
            "link set dev eth0 up",
            f"route add default via {subnet}.1",
        ]
        _ip(inside, "-netns", name)
        return host

    def cut(self, links: Iterable[tuple[Host, Host]]) -> int:
        """Drops what the first of each pair sends to the second, and tells neither. Cuts may overlap."""
        cut = next(self._priorities)
        self._cuts[cut] = [f"from {a.address} to {b.address} priority {cut} blackhole" for a, b in links]
        _ip(f"rule add {rule}" for rule in self._cuts[cut])
        return cut

    def mend(self, cut: int) -> None:
        _ip(f"rule delete {rule}" for rule in self._cuts.pop(cut))

    @contextmanager
    def delayed(self, links: Iterable[tuple[Host, Host]], seconds: float) -> Iterator[None]:
        """Delays what the first of each pair sends to the second. A cut still drops it."""
        command = [sys.executable, str(Path(__file__).with_name("delay_line.py")), "delay", str(seconds)]
        # What comes back out of the line has another `iif`, and so takes the usual route.
        rules = [f"iif {a.name} to {b.address} priority 31000 table 100" for a, b in links]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as line:
            try:
                assert line.stdout and line.stdout.readline() == "ready\n", "there is no usable /dev/net/tun"
                _ip(["link set dev delay txqueuelen 10000 up", "route add default dev delay table 100"])
                _ip(f"rule add {rule}" for rule in rules)
                yield
                _ip(f"rule delete {rule}" for rule in rules)
            finally:
                line.kill()
