"""Drives `steelwool-load` against either side."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from cluster import Cluster
from federation import LIMIT_SECONDS, BenchError, until
from usage import Processes, family

# Each report takes a little of the cores that are being measured.
REPORT_SECONDS = 0.25
# For a ResourceManager's own counters to catch up.
COUNTER_SECONDS = 15

Report = dict[str, Any]


class Options:
    def options(self) -> list[str]:
        """Each field that is set, as the option of the same name."""
        values = {it.name.replace("_", "-"): getattr(self, it.name) for it in fields(self)}
        given = {name: value for name, value in values.items() if value is not None and value is not False}
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


@dataclass(frozen=True)
class Shape(Options):
    nodes: int
    masters: int = 20
    containers: int = 0
    nodes_per_connection: int = 100
    lone_nodes: int = 0
    slots: int | None = 128
    processes: int = max(1, len(os.sched_getaffinity(0)) // 2)
    probe: bool = False
    day: Path | None = None


@dataclass(frozen=True)
class Pace(Options):
    batch: int
    every: str = "0s"
    top_up: bool = False
    # None has Steelwool hold each call until there is news.
    poll: str | None = "1ms"
    probe_pause: str = "0s"


REST = Pace(batch=0)


@dataclass
class Load:
    on: Cluster
    process: subprocess.Popen[str]
    first: Report | None = None

    def read(self) -> Report:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        raise BenchError("the load generator has found a fault, or has died")

    def report(self, pace: Pace | None = None) -> Report:
        """Its `probe`, `longest_wait` and `diary` are of the time since the last one."""
        with suppress(BrokenPipeError):
            print(*(pace.options() if pace else []), file=self.process.stdin, flush=True)
        return self.read()

    def watch(self, what: str, done: Callable[[Report], bool]) -> Report:
        """Adds up reports until one is `done`."""
        probe, longest_wait, deadline = [], 0, time.monotonic() + LIMIT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(REPORT_SECONDS)
            report = self.report()
            probe += report["probe"]
            longest_wait = max(longest_wait, report["longest_wait"])
            if done(report):
                return report | {"probe": probe, "longest_wait": longest_wait}
        raise BenchError(f"gave up waiting until {what}")

    def rate(self, seconds: float) -> float:
        """Grants a second, from now."""
        before, start = self.report()["grants"], time.monotonic()
        time.sleep(seconds)
        return (self.report()["grants"] - before) / (time.monotonic() - start)

    def processes(self) -> Processes:
        return self.on.processes() | {"driver": family(self.process.pid)}

    def audit(self) -> dict[str, int]:
        """Ends the load. Fails unless every grant was real and came once, and no container was lost."""
        assert self.process.stdin and self.first
        self.process.stdin.close()
        audit = self.read()
        # Steelwool's masters have containers of their own.
        expected = audit["grants"] + (0 if self.on.is_hadoop else self.first["full_masters"])
        deadline = time.monotonic() + COUNTER_SECONDS
        while (counted := self.on.granted()) not in (None, expected):
            if time.monotonic() > deadline:
                raise BenchError(f"the ResourceManager counts {counted} grants, and the masters {expected}")
            time.sleep(REPORT_SECONDS)
        if counted is not None and not audit["nodes_agree"]:
            raise BenchError("the ResourceManager forgot a master, though it was not restarted")
        return audit


@contextmanager
def under_load(generator: Path, on: Cluster, shape: Shape, pace: Pace = REST) -> Iterator[Load]:
    """Yields once every master has registered and, unless they rest, holds all its containers."""
    command = [generator, *on.driver_options(), *shape.options(), *pace.options()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            load = Load(on, process)
            load.first = load.read()
            if pace.batch and not on.is_hadoop and load.first["running"] < shape.containers:
                raise BenchError("the nodes run fewer containers than the masters were to hold")
            yield load
        finally:
            # The workers then end by themselves, and the next turn must not begin before they have.
            workers = [Path(f"/proc/{pid}/cwd") for pid in family(process.pid)[1:]]
            process.kill()
            until("the load's workers have ended", lambda: not any(map(os.path.exists, workers)), pause=0.05)


def trial(generator: Path, on: Cluster, *arguments: str) -> Report:
    """Runs one of the generator's measurements on real nodes."""
    command = [generator, *on.driver_options(), *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=2 * LIMIT_SECONDS, check=False)
    if ended.returncode != 0:
        raise BenchError(f"`{' '.join(arguments)}` has failed: {ended.stderr.strip()}")
    return json.loads(ended.stdout)


def steady(rate: float, masters: int) -> Pace:
    """Asks for `rate` grants a second, in about 20 batches a second from each master."""
    batch = max(1, round(rate / masters / 20))
    return Pace(batch, every=f"{max(1, round(1000 * batch * masters / max(rate, 1)))}ms", poll="5ms")


def now() -> int:
    """On the clock of the reports, in microseconds."""
    return time.time_ns() // 1000


def longest_pause(probe: list[list[int]], start: int, end: int) -> int:
    """The longest time between two grants to the probe, of those that overlap the given span."""
    grants = [granted for _, granted in probe]
    if not grants or grants[0] > start or grants[-1] < end:
        raise BenchError("the probe's grants do not cover the time that was to be measured")
    return max(later - earlier for earlier, later in pairwise(grants) if later >= start and earlier <= end)
