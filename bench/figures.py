"""What one side measured at one size, the targets that it is set against, and how both are shown."""

from __future__ import annotations

import operator
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

from scenario import Result
from usage import Usage

RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass
class Figures:
    # By the figure's name, which has its unit.
    samples: dict[str, list[float]]
    # By phase and by process.
    usage: dict[str, dict[str, Usage]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def median(self, figure: str) -> float:
        return statistics.median(self.samples[figure])

    def add(self, later: Figures) -> None:
        for figure, samples in later.samples.items():
            self.samples[figure] += samples
        self.usage |= later.usage
        self.remarks += later.remarks

    def lines(self) -> list[str]:
        lines = [f"{figure}: {spread(samples)}" for figure, samples in self.samples.items()]
        for phase, usages in self.usage.items():
            each = (f"{name} {it.cores:.3f}/{it.resident_mib:,.0f}" for name, it in usages.items())
            lines.append(f"cores/MiB {phase}: {', '.join(each)}")
        return lines + list(dict.fromkeys(self.remarks))


@dataclass(frozen=True)
class Target:
    what: str
    # None if it takes a figure of Hadoop's that this run lacks.
    value: float | None
    relation: str
    bound: float

    def is_met(self) -> bool | None:
        return None if self.value is None else RELATIONS[self.relation](self.value, self.bound)

    def __str__(self) -> str:
        aim = f"target: {self.relation} {number(self.bound)}"
        if self.value is None:
            return f"not judged: {self.what} ({aim}) needs Hadoop's figure; see --peer"
        return f"{'met' if self.is_met() else 'MISSED'}: {self.what} is {number(self.value)} ({aim})"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples: list[float]) -> str:
    median = number(statistics.median(samples))
    if len(samples) == 1:
        return median
    return f"{median} ({number(min(samples))} to {number(max(samples))}, {len(samples):,} samples)"


def percentile(samples: list[float], percent: int) -> float:
    return sorted(samples)[len(samples) * percent // 100]


def result(sizes: dict[str, dict[str, Figures]], targets: list[Target]) -> Result:
    """`sizes` has each side's figures at each size."""
    lines: list[str] = []
    for size, sides in sizes.items():
        for side, figures in sides.items():
            lines += [f"  {size}, {side}", *(f"    {line}" for line in figures.lines())]
    data: dict[str, Any] = {
        "sizes": {size: {side: asdict(it) for side, it in sides.items()} for size, sides in sizes.items()},
        "targets": [asdict(target) | {"met": target.is_met()} for target in targets],
    }
    return {"summary": "\n".join(["", *lines, *(f"  {target}" for target in targets)])} | data
