"""The scheduler alone, on one thread."""

from __future__ import annotations

import json
import statistics
import subprocess
from functools import partial

from scenario import ROOT, Bench, Result, Scenario

CARGO_BENCH = ["cargo", "bench", "--quiet", "--locked", "-p", "steelwool-scheduler"]


def measure(nodes: int, bench: Bench) -> Result:
    """With as many applications as nodes."""
    command = [*CARGO_BENCH, "--", str(nodes)]
    runs = [json.loads(subprocess.check_output(command, cwd=ROOT)) for _ in range(bench.pick(5, 1))]
    rates = [run["grants_per_second"] for run in runs]
    result = runs[0] | {"nodes": nodes, "grants_per_second": statistics.median(rates), "samples": rates}
    summary = (
        "{grants_per_second:,} grants a second (median of {samples}) on {nodes:,} nodes, "
        "at least {least_full:.1%} full, with {blocked_applications:,} applications blocked"
    )
    return result | {"summary": summary.format(**result)}


SCENARIOS: dict[str, Scenario] = {
    "scheduler": partial(measure, 10_000),
    "scheduler-large": partial(measure, 100_000),
}
