"""How long grants pause when the leader changes, or a snapshot is written."""

from __future__ import annotations

import os
import signal
import statistics
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from cluster import Cluster, Layout
from federation import BenchError, until
from figures import Figures
from generator import Load, Pace, Report, Shape, longest_pause, now, under_load
from hadoop_settings import DEFAULT, short_timers
from scenario import Bench, Result, Scenario
from subcluster import Subcluster, subcluster
from turns import Turns
from usage import Meter

# Besides the probe, 100 masters each replace a container at an interval.
SHARED = Shape(nodes=2000, masters=100, containers=100_000, slots=None, processes=2, probe=True)
APART = replace(SHARED, nodes_per_connection=1)
MILLION = replace(SHARED, containers=1_000_000)
CALM, BUSY = Pace(1, every="1s", poll=None), Pace(1, every="100ms", poll=None)

PAUSE = "ms from the kill to the next grant"
# Around a snapshot, in microseconds. What follows one, such as the removal of old log files, counts too.
MARGIN = 1_000_000

# Times in microseconds, by name. The first is the one that has a target.
Trial = dict[str, int]


def has_halted(pid: int) -> bool:
    states = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                states.append((thread / "stat").read_text().rpartition(")")[2].split()[0])
    return all(state in "TZX" for state in states)


def await_recovery(load: Load, nodes: int, since: int) -> Report:
    """Until every node has been welcomed again, and every master has been granted an ask made since."""

    def recovered(report: Report) -> bool:
        is_back = report["nodes"] == nodes and report["last_welcome"] > since
        return is_back and report["all_served_since"] > report["last_welcome"]

    return load.watch("a new leader serves everyone", recovered)


def aftermath(report: Report, start: int) -> Trial:
    return {"slowest_master": report["longest_wait"], "all_nodes_back": report["last_welcome"] - start}


def strike(blow: signal.Signals, on: Cluster, load: Load, nodes: int) -> Trial:
    """A grant on its way may be the old leader's, so only one asked for after that has halted counts."""
    [pid] = on.processes()["leader"]
    load.report()
    start = now()
    os.kill(pid, blow)
    try:
        until("the leader has halted", lambda: has_halted(pid), pause=0.001)
        halted = now()
        report = await_recovery(load, nodes, halted)
    finally:
        if blow == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)
    if blow == signal.SIGKILL:
        on.revive()
    granted = next(granted for asked, granted in report["probe"] if asked > halted)
    return {"next_grant": granted - start} | aftermath(report, start)


def hand_over(on: Subcluster, load: Load, nodes: int) -> Trial:
    """The longest pause from the command's start until the last node is back, wherever it falls."""
    leader, ids = on.leader()["id"], [member["id"] for member in on.members()]
    successor = ids[(ids.index(leader) + 1) % len(ids)]
    before = load.watch("the probe has a grant", lambda report: bool(report["probe"]))
    start = now()
    on.federation.call("rmadmin", "-failover", leader, successor)
    report = await_recovery(load, nodes, start)
    if on.leader()["id"] != successor:
        raise BenchError(f"{successor} has not taken over")
    pause = longest_pause(before["probe"] + report["probe"], start, report["last_welcome"])
    return {"pause": pause} | aftermath(report, start)


def change_leaders(
    change: Callable[[Subcluster, Load, int], Trial], shape: Shape, pace: Pace, bench: Bench
) -> Result:
    trials = []
    with subcluster(bench.steelwool, Layout()) as on, under_load(bench.generator, on, shape, pace) as load:
        first_term = on.term()
        for _ in range(bench.pick(20, 3)):
            on.prepare_failover()
            trials.append(change(on, load, shape.nodes))
        terms, audit = on.term() - first_term, load.audit()
    return summarise(trials, f"{terms} terms, {audit['grants']:,} grants audited") | {"audit": audit}


def kill_leaders(bench: Bench, on: Cluster, nodes: int) -> Figures:
    """No master holds anything, since Hadoop's imitation nodes could not tell the next leader of it."""
    shape, trials = Shape(nodes, probe=True), []
    with under_load(bench.generator, on, shape, Pace(1, every="1s", probe_pause="2ms")) as load:
        for _ in range(bench.pick(3, 1) if on.is_hadoop else bench.pick(5, 2)):
            on.prepare_failover()
            ready = now()
            load.watch(
                "all is served", lambda it, at=ready: it["nodes"] == nodes and it["all_served_since"] > at
            )
            meter = Meter(load.processes())
            load.rate(1)
            usage = meter.read()
            trials.append(strike(signal.SIGKILL, on, load, nodes))
        audit = load.audit()
    names = {PAUSE: "next_grant", "ms until all nodes are back": "all_nodes_back"}
    samples = {name: [trial[key] / 1000 for trial in trials] for name, key in names.items()}
    return Figures(samples, {"before a kill": usage}, [f"{audit['grants']:,} grants audited"])


def failover(bench: Bench) -> Result:
    turns = Turns(bench, kill_leaders, lambda _: Layout(fails_over=True), "nodes", PAUSE, min)
    turns.run(1000, 100, [DEFAULT, short_timers(2000), short_timers(500)])
    return turns.result(turns.against(PAUSE, "at most", 0.05, DEFAULT), turns.against(PAUSE, "under", 1))


def time_snapshot(on: Subcluster, load: Load) -> Trial:
    """Waits for each member's first snapshot, which the growth of its log brings about."""
    folders = [on.federation.folder / member["id"] / "data" / "raft" for member in on.members()]
    if any((folder / "snapshot").exists() or any(folder.glob("scratch/*")) for folder in folders):
        raise BenchError("a snapshot was begun before the masters held all their containers")
    term, start = on.term(), now()
    calm = load.watch("a snapshot is begun", lambda _: any(any(it.glob("scratch/*")) for it in folders))
    begun = now()
    busy = load.watch("all are written", lambda _: all((folder / "snapshot").exists() for folder in folders))
    written = now()
    after = load.watch("the margin has passed", lambda report: report["all_served_since"] > written + MARGIN)
    if on.term() != term:
        raise BenchError("there was an election")
    probe, span = calm["probe"] + busy["probe"] + after["probe"], written - begun + 2 * MARGIN
    calm_start = max(start, probe[0][1], begun - MARGIN - span)
    gaps = sorted(b - a for (_, a), (_, b) in pairwise(probe) if begun - MARGIN <= b <= written + MARGIN)
    return {
        "pause": longest_pause(probe, begun - MARGIN, written + MARGIN),
        "99th_percentile": gaps[len(gaps) * 99 // 100],
        "pause_before": longest_pause(probe, calm_start, begun - MARGIN),
        "writing": written - begun,
    }


def snapshots(bench: Bench) -> Result:
    trials, audits, size = [], [], 0
    for _ in range(bench.pick(3, 1)):
        with (
            subcluster(bench.steelwool, Layout()) as on,
            under_load(bench.generator, on, MILLION, CALM) as load,
        ):
            trials.append(time_snapshot(on, load))
            size = max(file.stat().st_size for file in on.federation.folder.glob("*/data/raft/snapshot"))
            audits.append(load.audit())
    grants = sum(audit["grants"] for audit in audits)
    return summarise(trials, f"{size >> 20} MiB each, {grants:,} grants audited") | {"audits": audits}


def summarise(trials: list[Trial], remark: str) -> Result:
    samples = {name: [round(trial[name] / 1000, 1) for trial in trials] for name in trials[0]}
    figures = [
        f"{name.replace('_', ' ')} {statistics.median(times):.1f} ms ({min(times)} to {max(times)})"
        for name, times in samples.items()
    ]
    return {"summary": f"{', '.join(figures)}; {len(trials)} trials, {remark}", "samples_ms": samples}


CHANGES = {
    "leader-killed": partial(strike, signal.SIGKILL),
    "leader-stopped": partial(strike, signal.SIGSTOP),
    "handover": hand_over,
}

SCENARIOS: dict[str, Scenario] = {
    **{name: partial(change_leaders, change, SHARED, CALM) for name, change in CHANGES.items()},
    **{f"{name}-apart": partial(change_leaders, change, APART, CALM) for name, change in CHANGES.items()},
    **{f"{name}-busy": partial(change_leaders, change, SHARED, BUSY) for name, change in CHANGES.items()},
    "snapshot": snapshots,
}
