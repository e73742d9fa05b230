"""A day in two minutes: many queues that peak at different hours, jobs that name nodes, and preemption."""

from __future__ import annotations

import json
import math
import random
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cluster import Cluster, Layout
from federation import LIMIT_SECONDS, BenchError
from figures import Figures, percentile
from generator import REST, Load, Shape, now, under_load
from hadoop_settings import DEFAULT, FAIR_MULTIPLE, MULTIPLE, preempting
from scenario import Bench, Result
from turns import Turns
from usage import Meter

WAIT = "mean wait, s"
SLOTS = 8
# In percent: a few large queues and many small ones.
SHARES = [10] * 4 + [4] * 10 + [2] * 10
QUEUES = tuple((f"q{number}", share) for number, share in enumerate(SHARES))
GRACE_SECONDS = 2
# Of the cluster, over the whole day. The busy hours ask for more than all of it.
DEMAND = 0.85
LOOK_SECONDS = 0.5

Job = dict[str, Any]


def jobs_of(dice: random.Random, share: float, nodes: int, seconds: int) -> list[Job]:
    """Two in three name a node for each task. Most are small, and a few are most of the work."""
    peak, jobs = dice.gauss(0.5, 0.15), []
    work = DEMAND * share / 100 * nodes * SLOTS * seconds
    while work > 0:
        hour = dice.random()
        if dice.random() > 0.55 + 0.45 * math.cos(2 * math.pi * (hour - peak)):
            continue
        lasts = max(1, seconds / 30) * 6 ** dice.random()
        tasks = min(round((nodes * SLOTS / 20) ** dice.random()), math.ceil(work / lasts))
        named = dice.choices(range(nodes), k=tasks) if dice.random() < 2 / 3 else []
        jobs.append(
            {
                "at_ms": round(hour * seconds * 1000),
                "tasks": tasks,
                "task_ms": round(lasts * 1000),
                "nodes": named,
            }
        )
        work -= tasks * lasts
    return sorted(jobs, key=lambda job: job["at_ms"])


@dataclass
class Day:
    # By queue.
    jobs: list[list[Job]]
    seconds: int
    counts: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    # The percentage in use, at each look at which there was work to fill the cluster.
    busy: list[float] = field(default_factory=list)
    # Until the last task has finished.
    span: float = 0

    def all_jobs(self) -> list[Job]:
        return [job for jobs in self.jobs for job in jobs]

    def tasks(self, until_ms: float = math.inf) -> int:
        return sum(job["tasks"] for job in self.all_jobs() if job["at_ms"] <= until_ms)

    def play(self, load: Load, room: int) -> None:
        dawn, tasks, counts = now(), self.tasks(), self.counts
        load.report(REST)
        while counts["finished_tasks"] < tasks:
            if now() - dawn > (self.seconds + 2 * LIMIT_SECONDS) * 1e6:
                raise BenchError(f"only {counts['finished_tasks']} of {tasks} tasks have finished")
            time.sleep(LOOK_SECONDS)
            diary = load.report()["diary"]
            self.waits += [wait / 1000 for wait in diary.pop("waits_ms")]
            self.span = max(self.span, (diary.pop("last_finish") - dawn) / 1e6)
            counts.update(diary)
            if self.tasks((now() - dawn) / 1000) - counts["finished_tasks"] >= room:
                running = len(self.waits) - counts["finished_tasks"] - counts["preempted_tasks"]
                self.busy.append(100 * running / room)


def live(bench: Bench, on: Cluster, nodes: int) -> Figures:
    """A short day goes first, to warm the JVM."""
    dice, room = random.Random(1), nodes * SLOTS
    lengths = (bench.pick(15, 1), bench.pick(120, 20))
    rehearsal, day = (Day([jobs_of(dice, share, nodes, it) for share in SHARES], it) for it in lengths)
    tenants = [
        {"queue": queue, "days": [rehearsal.jobs[number], day.jobs[number]]}
        for number, (queue, _) in enumerate(QUEUES)
    ]
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(tenants, file)
        file.flush()
        with under_load(
            bench.generator, on, Shape(nodes, masters=0, slots=SLOTS, day=Path(file.name))
        ) as load:
            rehearsal.play(load, room)
            meter = Meter(load.processes())
            day.play(load, room)
            usage, audit = meter.read(), load.audit()

    jobs, tasks, counts, waits = day.all_jobs(), day.tasks(), day.counts, day.waits
    work = sum(job["tasks"] * job["task_ms"] for job in jobs) / 1000
    placed = max(1, counts["on_named_node"] + counts["on_named_rack"] + counts["elsewhere"])
    samples = {
        WAIT: [statistics.mean(waits)],
        "median wait, s": [statistics.median(waits)],
        "95th percentile of the waits, s": [percentile(waits, 95)],
        "% in use while there was work to fill it": day.busy,
        "% put to use until the last task finished": [100 * work / room / day.span],
        "% on a named node": [100 * counts["on_named_node"] / placed],
        "% only on a named rack": [100 * counts["on_named_rack"] / placed],
        "% preempted": [100 * counts["preempted_tasks"] / tasks],
    }
    remark = f"{len(jobs):,} jobs of {tasks:,} tasks in {day.span:.0f} s; {audit['grants']:,} grants audited"
    return Figures({name: it for name, it in samples.items() if it}, {"all day": usage}, [remark])


def mixed_day(bench: Bench) -> Result:
    def layout(nodes: int) -> Layout:
        return Layout(queues=QUEUES, grace_seconds=GRACE_SECONDS, racked_nodes=nodes)

    nodes, turns = bench.pick(1000, 200), Turns(bench, live, layout, "nodes", WAIT, min)
    turns.run(
        nodes, nodes // 10, [DEFAULT, *(preempting(it, GRACE_SECONDS) for it in (MULTIPLE, FAIR_MULTIPLE))]
    )
    return turns.result()
