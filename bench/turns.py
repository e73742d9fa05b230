"""Measures both sides in turns. Each turn has a fresh cluster, and the machine to itself."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cluster import Cluster, Layout
from federation import BenchError
from figures import Figures, Target, result, spread
from hadoop import hadoop
from hadoop_settings import Settings
from scenario import Bench, Result
from subcluster import subcluster
from usage import compiler_seconds

STEELWOOL = "Steelwool"
# Of a JVM's warm-up. It is warm once its compilers take less than this part of a core.
ROUND_SECONDS, LEAST_ROUNDS, MOST_ROUNDS = 5, 3, 9
WARM_CORES = 0.05


@dataclass
class Turns:
    bench: Bench
    # Takes the bench, a cluster and a size.
    measure: Callable[[Bench, Cluster, int], Figures]
    layout: Callable[[int], Layout]
    # What a size counts.
    unit: str
    # The figure by which Hadoop's settings are ranked, and `min` or `max`.
    figure: str
    better: Callable[..., str]
    sizes: dict[int, dict[str, Figures]] = field(default_factory=dict)
    # Hadoop's settings that gave no figure, and why.
    failures: dict[str, str] = field(default_factory=dict)

    def run(self, size: int, other_size: int, settings: Sequence[Settings]) -> None:
        """Steelwool goes before and after Hadoop, in case of drift. Hadoop's best gets the other size."""
        tried = {name_of(it): it for it in settings if self.bench.peer}
        for side in [None, *tried.values(), *([None] if tried else [])]:
            self.take(size, side)
        self.take(other_size, None)
        if best := self.best(self.figure):
            self.take(other_size, tried[best])

    def take(self, size: int, settings: Settings | None) -> None:
        name, layout, start = name_of(settings), self.layout(size), time.monotonic()
        try:
            with hadoop(settings, layout) if settings else subcluster(self.bench.steelwool, layout) as on:
                figures = self.measure(self.bench, on, size)
        except BenchError as error:
            # Short timers may be too short for the machine, which must not cost the whole run.
            if not settings:
                raise
            outcome = self.failures[f"{size:,} {self.unit}, {name}"] = f"FAILED: {error}"
        else:
            outcome = f"{self.figure} {spread(figures.samples[self.figure])}"
            if (earlier := self.sizes.setdefault(size, {}).setdefault(name, figures)) is not figures:
                earlier.add(figures)
        print(f"[{time.monotonic() - start:3.0f} s] {size:,} {self.unit}, {name}: {outcome}", file=sys.stderr)

    @property
    def sides(self) -> dict[str, Figures]:
        """At the first size, which is the one that has targets."""
        return next(iter(self.sizes.values()))

    @property
    def ours(self) -> Figures:
        return self.sides[STEELWOOL]

    def best(self, figure: str) -> str | None:
        theirs = [name for name in self.sides if name != STEELWOOL]
        return self.better(theirs, key=lambda name: self.sides[name].median(figure), default=None)

    def against(self, figure: str, relation: str, bound: float, settings: Settings | None = None) -> Target:
        """Our median over Hadoop's, on the given settings or else on its best."""
        name = name_of(settings) if settings else self.best(figure)
        theirs = self.sides[name].median(figure) if name in self.sides else None
        ratio = self.ours.median(figure) / theirs if theirs else None
        return Target(f"{figure} over that of {name or 'Hadoop at its best'}", ratio, relation, bound)

    def result(self, *targets: Target) -> Result:
        done = result({f"{size:,} {self.unit}": sides for size, sides in self.sizes.items()}, list(targets))
        failures = "".join(f"\n  {turn}: {failure}" for turn, failure in self.failures.items())
        return done | {"summary": done["summary"] + failures, "failures": self.failures}


def name_of(settings: Settings | None) -> str:
    return f"Hadoop {settings.name}" if settings else STEELWOOL


def repeating(step: Callable[[], object]) -> Callable[[float], None]:
    """As the work of a warm-up."""

    def work(seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            step()

    return work


def warm_up(bench: Bench, on: Cluster, work: Callable[[float], None] = time.sleep) -> None:
    """`work` takes a number of seconds. A JVM gets more of it while its compilers are still busy."""
    if not on.is_hadoop:
        return work(bench.pick(2, 0.5))
    [pid] = on.processes()["leader"]
    for done in range(1, bench.pick(MOST_ROUNDS, 1) + 1):
        before = compiler_seconds(pid)
        work(ROUND_SECONDS)
        if done >= LEAST_ROUNDS and compiler_seconds(pid) - before < WARM_CORES * ROUND_SECONDS:
            break
