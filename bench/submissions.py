"""How soon a submitted application's master starts, and how many submissions are accepted in a second."""

from __future__ import annotations

from cluster import Cluster, Layout
from federation import BenchError
from figures import Figures, Target
from generator import trial
from hadoop_settings import ASYNC, DEFAULT, FAIR_MULTIPLE, beating
from scenario import Bench, Result
from turns import Turns, repeating, warm_up
from usage import Meter

START = "ms to the master's start"
RATE = "submissions a second"


def time_starts(bench: Bench, on: Cluster, at_once: int) -> Figures:
    def launch(rounds: int, together: int, pause: str) -> list[float]:
        options = (f"--every={pause}", "launches", f"--rounds={rounds}", f"--at-once={together}")
        return [micros / 1000 for micros in trial(bench.generator, on, *options)["micros"]]

    warm_up(bench, on, repeating(lambda: launch(1, 10, "0s")))
    meter = Meter(on.processes())
    # The pauses are of up to one of Hadoop's default heartbeats.
    times = launch(bench.pick(15, 3) if at_once == 1 else bench.pick(5, 1), at_once, "1s")
    return Figures({START: times}, {"meanwhile": meter.read()})


def master_start(bench: Bench) -> Result:
    # Masters may have a tenth of Hadoop's default queue.
    turns = Turns(bench, time_starts, lambda _: Layout(real_nodes=2, slots=128), "at once", START, min)
    turns.run(1, 10, [DEFAULT, beating(ASYNC, 100), beating(FAIR_MULTIPLE, 10)])
    return turns.result(turns.against(START, "at most", 0.2))


def time_submissions(bench: Bench, on: Cluster, count: int) -> Figures:
    """One master fits, and the rest wait. The warm-up is a count: Hadoop's defaults take only 10,000."""

    def submit(count: int) -> float:
        report = trial(bench.generator, on, "submissions", f"--count={count}")
        return report["accepted"] / report["seconds"]

    warming = bench.pick(4000, 300)
    submit(warming)
    meter = Meter(on.processes())
    rates = [submit(count) for _ in range(3)]
    usage = meter.read(on.processes())
    if (counted := on.submitted()) != (accepted := warming + 3 * count):
        raise BenchError(f"{accepted} applications were accepted, but the cluster counts {counted}")
    return Figures({RATE: rates}, {"meanwhile": usage}, [f"{counted:,} applications audited"])


def submissions(bench: Bench) -> Result:
    count, layout = bench.pick(1000, 300), Layout(real_nodes=1, on_postgres=True)
    turns = Turns(bench, time_submissions, lambda _: layout, "in a round", RATE, max)
    turns.run(count, count // 10, [DEFAULT, FAIR_MULTIPLE])
    return turns.result(Target(RATE, turns.ours.median(RATE), "at least", 1000))
