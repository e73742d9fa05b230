"""A federation with something to show on every page."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .federation import Federation
from .waiting import wait_for

QUEUES = """
containers.minimum = { memory = "128m", vcores = 1 }
queues.default.share = "5%"
queues.etl.share = "45%"
queues.etl.queues = { nightly.share = "70%", backfill = { share = "30%", maximum = "30%" } }
queues.ml = { share = "25%", maximum = "50%" }
queues.adhoc = { share = "20%", maximum = "25%" }
queues.reports = { share = "5%", max-running = 0 }
"""
POLICIES = """
subclusters.sc1.site = "frankfurt"
subclusters.sc2.site = "frankfurt"
subclusters.sc3.site = "virginia"
queues.root.cross-sites = true
queues.ml.burst = true

[subclusters.cloud]
site = "cloud"
elastic = { provider = "local", max-nodes = 3, budget = 500, grow-after = "2s", idle-after = "20s", shapes = [
    { name = "local", memory = "64g", vcores = 16, price = 0.77 },
] }
"""
CHATTER = """
for batch in $(seq 400); do echo "$(date +%T) INFO batch $batch written"; sleep 10; done
"""
CRASH = """
echo "reading part-$STEELWOOL_TASK_INDEX.parquet"; sleep $((2 + STEELWOOL_TASK_INDEX % 4))
[ $STEELWOOL_TASK_INDEX != 7 ] || { echo "ValueError: column 'customer_id' is missing" >&2; exit 1; }
"""
UNEVEN = "sleep $((5 + STEELWOOL_TASK_INDEX * 7 % 31))"


@dataclass(frozen=True)
class Busy:
    federation: Federation
    running: str
    waiting: str
    failed: str


def start_busy(start_federation: Callable[..., Federation], folder: Path, seconds: int) -> Busy:
    """Jobs keep coming for `seconds`, so that the charts have a past."""
    queues, policies, fans = folder / "queues.toml", folder / "policies.toml", folder / "fans"
    queues.write_text(QUEUES)
    fans.write_text("#!/bin/sh\necho 'ERROR fan 2 has stopped'\n")
    fans.chmod(0o755)
    racks = (
        f'daemon.sc{sc}-nm{n}.rack = "/rack{sc}{(n + 1) // 2}"' for sc in (1, 2, 3) for n in (1, 2, 3, 4)
    )
    config = "\n".join([*racks, f'daemon.sc2-nm3.health.scripts = [{{ path = "{fans}" }}]'])
    shape = "--subclusters 3 --rms 3 --nodes 4 --node-memory 64g --node-vcores 16 --burst 3"
    federation = start_federation(*shape.split(), "--queues", str(queues), config=config)
    for text in (POLICIES, POLICIES + '[queues.etl]\nsplit = "spill"\n'):
        policies.write_text(text)
        federation.cli("federationadmin", "policy", "set", policies)

    def submit(name: str, user: str, queue: str, tasks: int, memory: str, script: str) -> str:
        options = ("--name", name, "--queue", queue, "-n", str(tasks), "--memory", memory)
        return federation.cli("run", "--detach", *options, "--", "sh", "-c", script, user=user).stdout.strip()

    failed = submit("orders-dedup", "etl", "nightly", 12, "2g", CRASH)
    submit("clickstream-sessions", "etl", "nightly", 24, "4g", CHATTER)
    for name in ("revenue-by-region", "funnel-explorer"):
        submit(name, "analytics", "adhoc", 6, "6g", CHATTER)
    waiting = submit("cohort-retention", "analytics", "reports", 4, "4g", CHATTER)
    dice, end = random.Random(1), time.monotonic() + seconds
    while time.monotonic() < end:
        name = dice.choice(["warehouse-load", "fraud-features", "search-index", "ledger-export"])
        queue, user = dice.choice([("nightly", "etl"), ("backfill", "etl"), ("default", "search")])
        submit(name, user, queue, dice.randint(4, 36), dice.choice(["2g", "4g", "6g"]), UNEVEN)
        time.sleep(dice.uniform(2, 16))
    running = submit("ranking-model-training", "ml", "ml", 400, "6g", UNEVEN)
    federation.wait_for_end(failed)
    wait_for(
        "a rented node",
        lambda: (
            "cloud" in {it["subcluster"] for it in federation.json("app", "status", running)["containers"]}
        ),
    )
    return Busy(federation, running, waiting, failed)
