"""Times everyday commands, as a user sees them."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from federation import BenchError, Federation, federation, until
from figures import spread
from scenario import Bench, Result, Scenario

# What `steelwool up` starts by default: 2 subclusters of 2 nodes of 4 vcores.
SUBCLUSTERS = 2
SLOTS = 16
HALVES = '[preemption]\ngrace = "2s"\n[queues.a]\nshare = "50%"\n[queues.b]\nshare = "50%"\n'


def time_tasks(on: Federation, tasks: int) -> float:
    start = time.perf_counter()
    on.call("run", "-n", str(tasks), "--", "true")
    return time.perf_counter() - start


def time_kill(on: Federation) -> float:
    """Includes the polling by `node list` that sees the containers go, so it errs on the slow side."""
    script = "echo $$ $STEELWOOL_SUBCLUSTER; exec sleep 3600"
    application = on.call("run", "--detach", "-n", str(SLOTS), "--", "sh", "-c", script).strip()

    def tasks() -> list[list[str]]:
        return [line.split() for line in on.call("app", "logs", application).splitlines()]

    until("every task runs", lambda: len(tasks()) == SLOTS)
    pids, subclusters = zip(*tasks(), strict=True)
    if len(set(subclusters)) != SUBCLUSTERS or on.containers() != SLOTS + 1:
        raise BenchError("the job to kill does not fill every subcluster")

    start = time.perf_counter()
    on.call("app", "kill", application)
    on.await_idle()
    elapsed = time.perf_counter() - start
    if any(Path("/proc", pid).exists() for pid in pids):
        raise BenchError("a task outlived its container")
    return elapsed


def time_preemption(on: Federation) -> float:
    """Queue a holds every vcore. The built-in master needs none, so only b's tasks need preemption."""
    (on.folder / "halves.toml").write_text(HALVES)
    on.call("queue", "apply", str(on.folder / "halves.toml"))

    def fill(queue: str) -> str:
        return on.call("run", "--detach", "--queue", queue, "-n", str(SLOTS), "--", "sleep", "3600").strip()

    def usage(application: str) -> dict[str, int]:
        return json.loads(on.call("app", "status", application, "--json"))["usage"]

    hog = fill("a")
    until("a holds everything", lambda: usage(hog)["vcores"] == SLOTS)
    start = time.perf_counter()
    starved = fill("b")
    until("b has its half", lambda: usage(starved)["vcores"] == SLOTS // 2)
    elapsed = time.perf_counter() - start
    if usage(hog)["preempted_containers"] != SLOTS // 2:
        raise BenchError("more containers were preempted than the half needs")
    for application in (hog, starved):
        on.call("app", "kill", application)
    return elapsed


@dataclass(frozen=True)
class Command:
    what: str
    measure: Callable[[Federation], float]
    runs: int
    quick_runs: int
    target_ms: int

    def __call__(self, bench: Bench) -> Result:
        """Each gets a fresh federation. Its first run counts like any other."""
        samples = []
        with federation(bench.steelwool) as on:
            for _ in range(bench.pick(self.runs, self.quick_runs)):
                on.await_idle()
                samples.append(round(self.measure(on) * 1000, 1))
        return {
            "summary": f"{self.what}, in ms: {spread(samples)}; target {self.target_ms}",
            "what": self.what,
            "median_ms": round(statistics.median(samples), 1),
            "min_ms": min(samples),
            "max_ms": max(samples),
            "target_ms": self.target_ms,
            "samples_ms": samples,
        }


SCENARIOS: dict[str, Scenario] = {
    "one-task": Command("`run -- true`, start to exit", lambda on: time_tasks(on, 1), 50, 5, 250),
    "thousand-tasks": Command("`run -n 1000 -- true`", lambda on: time_tasks(on, 1000), 5, 1, 10_000),
    "kill": Command(f"`app kill` until {SLOTS} tasks and their master are freed", time_kill, 20, 3, 2000),
    "preemption": Command("from `run` to half the cluster, with 2 s of grace", time_preemption, 10, 2, 4000),
}
