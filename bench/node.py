"""What a NodeManager costs: its memory, its time to launch, and what ended containers leave in it."""

from __future__ import annotations

import os
import re
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from federation import BenchError, Federation, federation, until
from scenario import Bench, Result, Scenario
from usage import children

# Several rounds of the node's periodic work.
QUIET_SECONDS = 6
SETTLE_SECONDS = 90
SLEEPERS = 100
# Each job must end within the limit on one command, even in a debug build.
TASKS_PER_JOB = 2000
SMALL_TASK = ("--memory", "64m")


@dataclass(frozen=True)
class Node:
    on: Federation
    pid: int
    folder: Path

    def run(self, tasks: int, *arguments: str) -> str:
        return self.on.call("run", "-n", str(tasks), *SMALL_TASK, *arguments)

    def supervisors(self) -> list[int]:
        return children([self.pid])

    def keepers(self) -> list[int]:
        return children(self.supervisors())

    def await_idle(self) -> None:
        self.on.await_idle()
        until("every keeper has gone", lambda: not self.keepers())

    @contextmanager
    def sleepers(self, tasks: int) -> Iterator[list[int]]:
        """Gives their process ids."""
        application = self.run(tasks, "--detach", "--", "sh", "-c", "echo $$; exec sleep 3600").strip()

        def pids() -> list[int]:
            return [int(pid) for pid in self.on.call("app", "logs", application).split()]

        until("every task runs", lambda: len(pids()) == tasks)
        yield pids()
        self.on.call("app", "kill", application)
        self.await_idle()


@contextmanager
def lone_node(binary: Path, vcores: int) -> Iterator[Node]:
    shape = ("--subclusters", "1", "--nodes", "1", "--node-memory", "16g", "--node-vcores", str(vcores))
    with federation(binary, *shape) as on:
        [daemon] = [daemon for daemon in on.daemons() if daemon["role"] == "nm"]
        yield Node(on, daemon["pid"], on.folder / daemon["id"])


def mib(field: str, pids: list[int]) -> float:
    """`field` is Rss, Pss or Anonymous."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(kib) for text in texts for kib in re.findall(rf"(?m)^{field}: +(\d+)", text)) / 1024


def idle_memory(node: Node) -> dict[str, float]:
    time.sleep(QUIET_SECONDS)
    processes = {"nm": [node.pid], "supervisor": node.supervisors()}
    return {
        f"{name}_{field.lower()}_mib": round(mib(field, pids), 2)
        for name, pids in processes.items()
        for field in ("Rss", "Pss", "Anonymous")
    }


def memory(bench: Bench) -> Result:
    """A container's cost is the growth of the NM, the supervisor and the keepers together."""
    with lone_node(bench.steelwool, SLEEPERS) as node:
        fresh = idle_memory(node)
        with node.sleepers(SLEEPERS):
            time.sleep(QUIET_SECONDS)
            keepers = node.keepers()
            if len(keepers) != SLEEPERS + 1:
                raise BenchError(f"{SLEEPERS} tasks and their master have {len(keepers)} keepers")
            of_keepers, of_others = mib("Pss", keepers), mib("Pss", [node.pid, *node.supervisors()])
        tasks = 100 if bench.quick else TASKS_PER_JOB
        node.run(tasks, "--", "true")
        node.await_idle()
        worked = idle_memory(node)

    added = (of_keepers + of_others - fresh["nm_pss_mib"] - fresh["supervisor_pss_mib"]) / len(keepers)
    idle = (
        "RSS {nm_rss_mib}, PSS {nm_pss_mib} and anonymous {nm_anonymous_mib} MiB; "
        "its supervisor {supervisor_rss_mib}, {supervisor_pss_mib} and {supervisor_anonymous_mib}"
    )
    return {
        "summary": (
            f"an idle NM (target: 20 MiB)\n  at first: {idle.format(**fresh)}\n"
            f"  after {SLEEPERS + tasks:,} tasks: {idle.format(**worked)}\n"
            f"  each of {len(keepers)} running containers adds {added:.3f} MiB of PSS (target: 1); "
            f"a keeper has {of_keepers / len(keepers):.3f}"
        ),
        "idle_at_first": fresh,
        "idle_after_work": worked,
        "pss_per_container_mib": round(added, 3),
        "pss_per_keeper_mib": round(of_keepers / len(keepers), 3),
    }


def launch(bench: Bench) -> Result:
    """With one vcore, the tasks start one at a time. The master and the task that fetches are left out."""
    starts = 50 if bench.quick else 500
    with lone_node(bench.steelwool, 1) as node:
        cached = node.on.folder / "input"
        cached.write_bytes(os.urandom(1 << 20))
        node.run(starts + 1, "--file", str(cached), "--", "test", "-s", cached.name)
        log = (node.folder / "daemon.log").read_text()
    samples = [int(us) / 1000 for us in re.findall(r"container launched .*took_us=(\d+)", log)][2:]
    if len(samples) != starts:
        raise BenchError(f"the NM logged {len(samples)} of {starts} launches; it needs the log level info")
    median, slow = statistics.median(samples), statistics.quantiles(samples, n=100, method="inclusive")[98]
    return {
        "summary": (
            f"{median:.2f} ms from a start with cached files to its process running (target: 10), "
            f"at the median of {starts}; least {min(samples):.2f}, 99th percentile {slow:.2f}"
        ),
        "median_ms": median,
        "target_ms": 10,
        "samples_ms": samples,
    }


def holdings(node: Node, cgroup_prefix: str | None) -> dict[str, list[str]]:
    def entries(kind: str) -> list[Path]:
        return [
            entry
            for pid in [node.pid, *node.supervisors()]
            for entry in Path(f"/proc/{pid}/{kind}").iterdir()
        ]

    data, files = node.folder / "data", []
    for parent, folders, names in os.walk(data):
        if parent == str(data):
            folders[:] = [folder for folder in folders if folder != "logs"]
        files += [os.path.relpath(os.path.join(parent, name), data) for name in folders + names]
    cgroups = [path for path, _, _ in os.walk("/sys/fs/cgroup") if cgroup_prefix and cgroup_prefix in path]
    try:
        descriptors = [os.readlink(entry) for entry in entries("fd")]
        threads = [(entry / "comm").read_text().strip() for entry in entries("task")]
    except (FileNotFoundError, ProcessLookupError):
        if not Path(f"/proc/{node.pid}").exists():
            raise BenchError("the NM has died") from None
        return holdings(node, cgroup_prefix)
    return {"files": files, "descriptors": descriptors, "cgroups": cgroups, "threads": threads}


def counts(held: dict[str, list[str]]) -> dict[str, int]:
    return {kind: len(names) for kind, names in held.items()}


def at_rest(node: Node, cgroup_prefix: str | None) -> dict[str, list[str]]:
    """The fewest of each over a quiet spell, since a periodic check holds a file or a thread for a moment."""
    node.await_idle()
    time.sleep(QUIET_SECONDS)
    looks = []
    for _ in range(20):
        looks.append(holdings(node, cgroup_prefix))
        time.sleep(0.15)
    return {kind: min((look[kind] for look in looks), key=len) for kind in looks[0]}


def leaks(bench: Bench) -> Result:
    """The first count follows one task, so that it has what a node sets up only once."""
    tasks = 300 if bench.quick else 10_000
    with lone_node(bench.steelwool, 8) as node:
        with node.sleepers(1) as [pid]:
            named = re.search(r"steelwool-\w+", Path(f"/proc/{pid}/cgroup").read_text())
            prefix = named[0] if named else None
            if prefix and not holdings(node, prefix)["cgroups"]:
                raise BenchError(f"the cgroups of {prefix} are not under /sys/fs/cgroup")
        before = at_rest(node, prefix)
        for done in range(0, tasks, TASKS_PER_JOB):
            node.run(min(TASKS_PER_JOB, tasks - done), "--", "sh", "-c", "echo done | tee scratch")
        deadline = time.monotonic() + SETTLE_SECONDS
        while counts(after := at_rest(node, prefix)) != counts(before):
            if time.monotonic() > deadline:
                changed = [kind for kind in before if len(before[kind]) != len(after[kind])]
                raise BenchError(
                    f"the NM had {counts(before)}, and has {counts(after)} after {tasks:,} containers"
                    + "".join(
                        f"\n{kind} before: {before[kind][:40]}\nafter: {after[kind][:40]}" for kind in changed
                    )
                )
    figures = ", ".join(f"{count} {kind}" for kind, count in counts(after).items())
    return {
        "summary": f"{figures}, both before and after {tasks:,} containers"
        + ("" if prefix else "; the node used no cgroups"),
        "containers": tasks,
        "uses_cgroups": prefix is not None,
        **counts(after),
    }


SCENARIOS: dict[str, Scenario] = {
    "node-memory": memory,
    "node-launch": launch,
    "node-leaks": leaks,
}
