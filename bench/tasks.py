"""Real tasks of `true`: against `xargs`, and against Hadoop under the same master."""

from __future__ import annotations

import os
import subprocess
import time

from cluster import Cluster, Layout
from figures import Figures, Target, result
from generator import trial
from hadoop_settings import DEFAULT, FAIR_MULTIPLE, beating
from scenario import Bench, Result
from subcluster import subcluster
from turns import STEELWOOL, Turns, repeating, warm_up
from usage import Meter

SECONDS = "seconds"
RATE = "tasks a second"
CORES = len(os.sched_getaffinity(0))
SLOTS = 4 * CORES


def time_xargs(count: int, at_once: int) -> float:
    start = time.perf_counter()
    subprocess.run(["xargs", "-n1", f"-P{at_once}", "true"], input=b"x\n" * count, check=True)
    return time.perf_counter() - start


def against_xargs(bench: Bench, count: int) -> dict[str, Figures]:
    """`run` exits with 0 only if every task did. `xargs` gets the better of two widths."""
    ours, floor = Figures({SECONDS: []}), Figures({SECONDS: []})
    with subcluster(bench.steelwool, Layout(real_nodes=1, slots=SLOTS)) as on:
        for _ in range(bench.pick(3, 1)):
            floor.samples[SECONDS].append(min(time_xargs(count, width) for width in (CORES, SLOTS)))
            meter, start = Meter(on.processes()), time.perf_counter()
            on.federation.call("run", "-n", str(count), "--memory", "64m", "--", "true")
            ours.samples[SECONDS].append(time.perf_counter() - start)
            ours.usage["meanwhile"] = meter.read()
            on.federation.await_idle()
    return {STEELWOOL: ours, "xargs": floor}


def short_tasks(bench: Bench) -> Result:
    count = bench.pick(10_000, 500)
    sizes = {f"{size:,} tasks": against_xargs(bench, size) for size in (count, count // 10)}
    ours, floor = (it.median(SECONDS) for it in sizes[f"{count:,} tasks"].values())
    return result(sizes, [Target("the time over that of xargs", ours / floor, "at most", 5)])


def time_driver(bench: Bench, on: Cluster, count: int) -> Figures:
    def run(count: int) -> float:
        return count / trial(bench.generator, on, "tasks", f"--count={count}")["seconds"]

    warm_up(bench, on, repeating(lambda: run(5)))
    meter = Meter(on.processes())
    return Figures({RATE: [run(count) for _ in range(bench.pick(3, 1))]}, {"meanwhile": meter.read()})


def driven_tasks(bench: Bench) -> Result:
    """Hadoop's defaults start one a second on a node, so they get only the smaller size."""
    count = bench.pick(100, 20)
    turns = Turns(bench, time_driver, lambda _: Layout(real_nodes=1, slots=4 * SLOTS), "tasks", RATE, max)
    turns.run(count, count // 10, [beating(FAIR_MULTIPLE, 10)])
    if bench.peer:
        turns.take(count // 10, DEFAULT)
    return turns.result()
