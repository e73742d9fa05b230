"""A million nodes: real Routers, store and policy code, fed by imitation leaders."""

from __future__ import annotations

import json
import re
import subprocess
import time
from itertools import product

from cluster import fetch
from federation import BenchError, federation
from figures import Figures, Target, result
from postgres import postgres
from scenario import Bench, Result
from usage import Meter, family

CHANGE = "ms until a policy change is at every leader"
ROUND = "ms for a round of shares"
GAP = "ms between two shares at a leader"


def queues() -> str:
    """1,000 leaves in three levels. Each of the 110 parents has a maximum."""
    lines = []
    for depth in (1, 2, 3):
        for path in product(range(10), repeat=depth):
            name = ".".join(f"queues.q{step}" for step in path)
            lines += [f'{name}.share = "10%"', *([f'{name}.maximum = "15%"'] if depth < 3 else [])]
    return "\n".join(lines)


def rounds_so_far(webs: list[str]) -> tuple[float, float]:
    text = "".join(fetch(f"{web}/metrics") for web in webs)

    def total(part: str) -> float:
        return sum(map(float, re.findall(rf"router_share_round_seconds_{part}\S* (\S+)", text)))

    return total("count"), total("sum")


def measure(bench: Bench, leaders: int) -> Figures:
    with (
        postgres() as (store, server),
        federation(bench.steelwool, "--subclusters=1", "--nodes=0", "--routers=2", f"--store={store}") as on,
    ):
        (on.folder / "large.toml").write_text(queues())
        on.call("queue", "apply", str(on.folder / "large.toml"))
        routers = {name: on.daemon(name) for name in ("router1", "router2")}
        webs = [it["web"] for it in routers.values()]
        options = [f"--count={leaders}", f"--changes={bench.pick(20, 2)}", f"--other-router={webs[1]}"]
        command = [bench.generator, f"--router={webs[0]}", "leaders", *options]
        processes = {name: [it["pid"]] for name, it in routers.items()}
        report_file = on.folder / "report.json"
        with report_file.open("w") as output, subprocess.Popen(command, stdout=output) as load:
            processes |= {"postgres": family(server), "driver": [load.pid]}
            meter = Meter(processes)
            rounds, before, usage = [], rounds_so_far(webs), {}
            while load.poll() is None:
                usage = meter.read(processes | {"postgres": family(server)})
                time.sleep(0.5)
                after = rounds_so_far(webs)
                if after[0] > before[0]:
                    rounds.append(1000 * (after[1] - before[1]) / (after[0] - before[0]))
                before = after
            if load.returncode != 0:
                raise BenchError("the imitation leaders have failed")
        report = json.loads(report_file.read_text())
    changes, gaps = ([it / 1000 for it in report[key]] for key in ("micros", "micros_between_shares"))
    return Figures({CHANGE: changes, ROUND: rounds, GAP: gaps}, {"meanwhile": usage})


def million_nodes(bench: Bench) -> Result:
    leaders = bench.pick(100, 20)
    sizes = {count: measure(bench, count) for count in (leaders, leaders // 10)}
    slowest = {figure: max(samples) for figure, samples in sizes[leaders].samples.items()}
    return result(
        {f"{count * 10_000:,} nodes": {"Steelwool": figures} for count, figures in sizes.items()},
        [
            Target("the slowest policy change, in ms,", slowest[CHANGE], "at most", 2000),
            Target("the slowest round of shares, in ms,", slowest[ROUND], "under", 1000),
        ],
    )
