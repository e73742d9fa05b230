"""Steelwool alone, with very many nodes or applications, or for a long time."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from cluster import Cluster, Layout
from federation import BenchError
from figures import Figures, Target
from generator import Pace, Shape, steady, under_load
from grants import ELECTIONS, NODES, RATE, sustain
from scenario import Bench, Result
from subcluster import Subcluster
from turns import STEELWOOL, Turns
from usage import Meter, status_mib

PEAK = "the largest member's peak MiB"
MEMBERS = ("leader", "follower1", "follower2")
MEMORY_GROWTH, DISK_GROWTH = "memory, % more than a quarter earlier", "disk, % more than a quarter earlier"
# The proxy keeps a file open for each master, and a process may have few.
MASTERS_PER_PROCESS = 8000


def sustain_on_many(bench: Bench, on: Cluster, nodes: int) -> Figures:
    """On 1,000 nodes this is `grants`, but for its number of processes."""
    return sustain(bench, on, Shape(nodes, lone_nodes=nodes // 5 if nodes > NODES else 0, processes=4))


def many_nodes(bench: Bench) -> Result:
    nodes = bench.pick(50_000, 2000)
    turns = Turns(bench, sustain_on_many, lambda _: Layout(), "nodes", RATE, max)
    for size in (nodes, NODES, nodes // 10):
        turns.take(size, None)
    ratio = turns.ours.median(RATE) / turns.sizes[NODES][STEELWOOL].median(RATE)
    return turns.result(
        Target(f"the rate over that on {NODES:,} nodes", ratio, "at least", 0.5),
        Target(ELECTIONS, turns.ours.median(ELECTIONS), "at most", 0),
    )


def hold_many(bench: Bench, on: Cluster, applications: int) -> Figures:
    """Each application has its master and four more containers, and replaces one every three minutes."""
    processes, term = 1 + applications // MASTERS_PER_PROCESS, on.term()
    shape = Shape(applications // 20, applications, 4 * applications, slots=None, processes=processes)
    start = time.monotonic()
    with under_load(bench.generator, on, shape, Pace(1, every="3m", poll=None)) as load:
        filling, meter = time.monotonic() - start, Meter(load.processes())
        rate, usage = load.rate(bench.pick(60, 2)), meter.read()
        audit = load.audit()
    samples = {PEAK: [max(usage[member].peak_mib for member in MEMBERS)], "seconds to fill": [filling]}
    remark = f"{shape.nodes:,} nodes and {audit['running']:,} containers; {audit['grants']:,} grants audited"
    return Figures(samples | {RATE: [rate], ELECTIONS: [on.term() - term]}, {"when full": usage}, [remark])


def many_applications(bench: Bench) -> Result:
    applications = bench.pick(100_000, 1000)
    turns = Turns(bench, hold_many, lambda _: Layout(), "applications", PEAK, min)
    turns.run(applications, applications // 10, [])
    return turns.result(Target(PEAK, turns.ours.median(PEAK), "at most", 1024))


def disk_mib(folder: Path) -> float:
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total / (1 << 20)


def growth(series: list[float]) -> float:
    """Snapshots make it rise and fall, so this compares the peaks of the last two quarters."""
    quarter = len(series) // 4
    return 100 * (max(series[-quarter:]) / max(series[-2 * quarter : -quarter]) - 1)


def endure(bench: Bench, on: Cluster, nodes: int) -> Figures:
    """The tenth has a tenth of the time too. Disk use includes the daemons' own logs."""
    if not isinstance(on, Subcluster):
        raise BenchError("only Steelwool's disk use is known")
    shape, term = Shape(nodes, containers=100 * nodes), on.term()
    seconds = bench.pick(1200, 12) * nodes / bench.pick(NODES, NODES // 10)
    rates, memory, disk = [], [], []
    with under_load(bench.generator, on, shape, steady(5 * nodes, shape.masters)) as load:
        processes = load.processes()
        servers, meter = [pid for pids in on.processes().values() for pid in pids], Meter(processes)
        looks = max(8, round(seconds))
        for _ in range(looks):
            rates.append(load.rate(seconds / looks))
            memory.append(status_mib("VmRSS", servers))
            disk.append(disk_mib(on.federation.folder))
        usage, audit = meter.read(), load.audit()
    samples = {MEMORY_GROWTH: [growth(memory)], DISK_GROWTH: [growth(disk)], ELECTIONS: [on.term() - term]}
    samples |= {"all servers' MiB": memory, "MiB on disk": disk, RATE: rates}
    return Figures(samples, {"throughout": usage}, [f"{seconds:.0f} s; {audit['grants']:,} grants audited"])


def endurance(bench: Bench) -> Result:
    nodes = bench.pick(NODES, NODES // 10)
    turns = Turns(bench, endure, lambda _: Layout(), "nodes", MEMORY_GROWTH, min)
    turns.run(nodes, nodes // 10, [])
    return turns.result(
        *(Target(it, turns.ours.median(it), "at most", 2) for it in (MEMORY_GROWTH, DISK_GROWTH))
    )
