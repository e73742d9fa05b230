"""The CPU time and memory of processes."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# By name: the processes that count as one.
Processes = dict[str, list[int]]


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    cores: float
    resident_mib: float
    peak_mib: float


def children(parents: list[int]) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if int(stat.read_text().rpartition(") ")[2].split()[1]) in parents:
                found.append(int(stat.parent.name))
    return found


def family(*parents: int) -> list[int]:
    return [*parents, *family(*children(list(parents)))] if parents else []


def cpu_seconds(pids: list[int]) -> dict[int, float]:
    times = {}
    for pid in pids:
        with suppress(OSError):
            # What clock_getcpuclockid gives. It counts nanoseconds, where /proc counts hundredths.
            times[pid] = time.clock_gettime((~pid << 3) | 2)
    return times


def compiler_seconds(jvm: int) -> float:
    ticks = 0
    for stat in Path(f"/proc/{jvm}/task").glob("*/stat"):
        with suppress(OSError):
            name, _, rest = stat.read_text().rpartition(") ")
            ticks += sum(map(int, rest.split()[11:13])) if "CompilerThre" in name else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def status_mib(field: str, pids: list[int]) -> float:
    kib = 0
    for pid in pids:
        with suppress(OSError):
            kib += sum(map(int, re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))
    return kib / 1024


class Meter:
    """Runs from when it is made."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._before = {name: cpu_seconds(pids) for name, pids in processes.items()}
        self._start = time.monotonic()

    def read(self, processes: Processes | None = None) -> dict[str, Usage]:
        """Give the `processes` again if more may have started."""
        elapsed, usages = time.monotonic() - self._start, {}
        for name, pids in (processes or self._processes).items():
            before = self._before.get(name, {})
            spent = sum(now - before.get(pid, 0) for pid, now in cpu_seconds(pids).items())
            usages[name] = Usage(spent, spent / elapsed, status_mib("VmRSS", pids), status_mib("VmHWM", pids))
        return usages
