"""From an ask to its grant, for a master that polls every millisecond."""

from __future__ import annotations

import time
from dataclasses import replace

from cluster import Cluster, Layout
from federation import BenchError
from figures import Figures, Target, percentile
from generator import REST, Load, Pace, Shape, steady, under_load
from grants import NODES, fastest_pace
from hadoop_settings import DEFAULT, FAIR_MULTIPLE, beating
from scenario import Bench, Result
from turns import Turns
from usage import Meter, Usage

IDLE, LOADED = "idle, ms", "at half load, ms"
AT_ONCE = "idle, % in the asking call"
SLOW = "at half load, 99th percentile ms"
REACHED = "half load, % of the peak rate"
PAUSE = "10ms"


def probe(load: Load, seconds: float) -> tuple[list[float], float, float, dict[str, Usage]]:
    """Gives the times, the percentage that came at once, the rate of all grants, and the processes' usage."""
    meter = Meter(load.processes())
    before, start = load.report(), time.monotonic()
    time.sleep(seconds)
    report = load.report()
    rate = (report["grants"] - before["grants"]) / (time.monotonic() - start)
    if not (times := [(granted - asked) / 1000 for asked, granted in report["probe"]]):
        raise BenchError(f"the probe had no grant in {seconds} s")
    return times, 100 * report["probe_at_once"] / len(times), rate, meter.read()


def settle_at(load: Load, pace: Pace, seconds: float) -> float:
    load.report(replace(pace, probe_pause=PAUSE))
    time.sleep(seconds)
    return load.rate(seconds)


def ask_to_grant(bench: Bench, on: Cluster, nodes: int) -> Figures:
    shape, settling = Shape(nodes, probe=True), bench.pick(1, 0.5)
    with under_load(bench.generator, on, shape) as load:
        peak = max(fastest_pace(bench, load)[1].values())
        load.report(REST)
        load.watch("the masters rest", lambda report: report["settled_masters"] >= shape.masters)
        settle_at(load, REST, settling)
        idle, at_once, _, idle_usage = probe(load, bench.pick(4, 1))

        # A master misses its turn while its last batch is incomplete, so it may have to ask for more.
        reached = settle_at(load, steady(peak / 2, shape.masters), settling)
        settle_at(load, steady(peak / 2 * min(2, peak / 2 / max(reached, 1)), shape.masters), settling / 2)
        loaded, _, rate, usage = probe(load, bench.pick(8, 2))
        audit = load.audit()
    samples = {IDLE: idle, "idle, 99th percentile ms": [percentile(idle, 99)], AT_ONCE: [at_once]}
    samples |= {LOADED: loaded, SLOW: [percentile(loaded, 99)], REACHED: [100 * rate / peak]}
    remark = f"the peak was {peak:,.0f} grants a second; {audit['grants']:,} grants audited"
    return Figures(samples, {"idle": idle_usage, "at half load": usage}, [remark])


def latency(bench: Bench) -> Result:
    turns = Turns(bench, ask_to_grant, lambda _: Layout(), "nodes", IDLE, min)
    turns.run(NODES, NODES // 10, [DEFAULT, FAIR_MULTIPLE, beating(FAIR_MULTIPLE, 250)])
    return turns.result(
        turns.against(IDLE, "at most", 0.5),
        turns.against(LOADED, "at most", 0.5),
        Target(AT_ONCE, turns.ours.median(AT_ONCE), "at least", 95),
        Target(SLOW, percentile(turns.ours.samples[LOADED], 99), "under", 20),
        Target(
            f"{REACHED}, without which the last means little,", turns.ours.median(REACHED), "at least", 45
        ),
    )
