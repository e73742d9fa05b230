"""Times the reactions to new policies, to free room, to a starved queue and to a dead subcluster."""

from __future__ import annotations

import json
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from federation import BenchError, Federation, federation, until
from scenario import Bench, Result, Scenario

GRACE_SECONDS = 2
QUEUES = f"""
containers.minimum = {{ memory = "128m", vcores = 1 }}
preemption.grace = "{GRACE_SECONDS}s"
queues.a.share = "50%"
queues.b.share = "50%"
"""
FIRST_HOME = '[queues.root]\nhome = "priority"\nhome-weights = { sc1 = 2, sc2 = 1 }\n'


class Trial:
    """Two subclusters of one node, and tasks that leave a file when they start."""

    def __init__(self, on: Federation) -> None:
        self.on = on
        (on.folder / "starts").mkdir()

    def apply(self, command: list[str], text: str) -> None:
        (self.on.folder / "applied.toml").write_text(text)
        self.on.call(*command, str(self.on.folder / "applied.toml"))

    def set_policies(self, text: str) -> None:
        self.apply(["federationadmin", "policy", "set"], text)

    def submit(self, name: str, tasks: int, *options: str, queue: str = "a") -> None:
        script = f': > "$0/starts/{name}.$STEELWOOL_SUBCLUSTER.$CONTAINER_ID"; exec sleep 3600'
        size = ("-n", str(tasks), "--memory", "128m", "--queue", queue)
        self.on.call("run", "--detach", *size, *options, "--", "sh", "-c", script, str(self.on.folder))

    def await_starts(self, name: str, subcluster: str, count: int) -> None:
        starts, pattern = self.on.folder / "starts", f"{name}.{subcluster}.*"
        until(
            f"{name} has started {count} in {subcluster}",
            lambda: len(list(starts.glob(pattern))) >= count,
            0.02,
        )

    def state_of_first(self) -> str:
        return json.loads(self.on.call("federationadmin", "list", "--json"))[0]["state"]


@contextmanager
def trial(binary: Path, places: int, policies: str) -> Iterator[Trial]:
    size = ("--nodes", "1", "--node-memory", f"{places * 128}m", "--node-vcores", str(places))
    with federation(binary, *size) as on:
        started = Trial(on)
        started.apply(["queue", "apply"], QUEUES)
        started.set_policies(policies)
        yield started


def timed(action: Callable[[], object], outcome: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    outcome()
    return time.perf_counter() - start


def policy_change(binary: Path) -> float:
    with trial(binary, 4, FIRST_HOME + 'split = "home"') as it:
        it.submit("job", 6)
        it.await_starts("job", "sc1", 3)
        return timed(lambda: it.set_policies(FIRST_HOME), lambda: it.await_starts("job", "sc2", 3))


def tasks_move(binary: Path) -> float:
    with trial(binary, 4, FIRST_HOME + 'split = "spill"') as it:
        it.submit("other", 3, "--subcluster", "sc2")
        it.await_starts("other", "sc2", 3)
        other = json.loads(it.on.call("app", "list", "--json"))[0]["id"]
        it.submit("job", 6)
        it.await_starts("job", "sc1", 3)
        return timed(lambda: it.on.call("app", "kill", other), lambda: it.await_starts("job", "sc2", 3))


def master_moves(binary: Path) -> float:
    with trial(binary, 4, FIRST_HOME + 'split = "home"') as it:
        it.submit("other", 3)
        it.await_starts("other", "sc1", 3)
        return timed(lambda: it.submit("job", 1), lambda: it.await_starts("job", "sc2", 1))


def global_share(binary: Path) -> float:
    with trial(binary, 100, FIRST_HOME + '[queues.a]\nsubclusters = ["sc1"]') as it:
        it.submit("b", 199, queue="b")
        it.await_starts("b", "sc1", 99)
        it.await_starts("b", "sc2", 100)
        # Its master and b's are the other two.
        return timed(lambda: it.submit("a", 99), lambda: it.await_starts("a", "sc1", 98))


def subcluster_dies(binary: Path, *, then_submit: bool = False) -> float:
    with trial(binary, 4, FIRST_HOME) as it:
        if it.state_of_first() != "RUNNING":
            raise BenchError("the subcluster to kill is not running")
        noticed = timed(
            lambda: os.kill(it.on.daemon("sc1-rm1")["pid"], signal.SIGKILL),
            lambda: until("it is silent", lambda: it.state_of_first() == "SILENT", 0.05),
        )
        return (
            timed(lambda: it.submit("job", 1), lambda: it.await_starts("job", "sc2", 1))
            if then_submit
            else noticed
        )


def repeated(run: Callable[[Path], float], aim_seconds: float) -> Scenario:
    def measure(bench: Bench) -> Result:
        samples = [round(run(bench.steelwool), 3) for _ in range(bench.pick(5, 1))]
        summary = (
            f"median {statistics.median(samples)} s, {min(samples)} to {max(samples)}; aim {aim_seconds} s"
        )
        return {"samples_seconds": samples, "aim_seconds": aim_seconds, "summary": summary}

    return measure


SCENARIOS = {
    "policy-change": repeated(policy_change, 2),
    "tasks-move": repeated(tasks_move, 2),
    "master-moves": repeated(master_moves, 2),
    "global-share": repeated(global_share, GRACE_SECONDS + 5),
    "subcluster-dies": repeated(subcluster_dies, 10),
    "submit-after-death": repeated(lambda binary: subcluster_dies(binary, then_submit=True), 2),
}
