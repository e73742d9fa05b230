"""`steelwool usage` beside the tasks' own clocks."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from harness.federation import Federation, Layout
from harness.waiting import wait_for

TASKS, VCORES = 4, 2
# The master takes no vcores, so all vcore-seconds are the tasks'.
TASK = """
note() { echo "$1 $(date +%s.%N) $STEELWOOL_SUBCLUSTER" >> "$0/times"; }
trap 'note end; exit 1' TERM
note start
while [ ! -e "$0/go" ]; do sleep 0.1 & wait; done
note end
"""


def test_usage_agrees_with_the_tasks_across_a_failover_and_a_second_attempt(
    federation_of: Callable[[Layout], Federation], full: bool
) -> None:
    federation = federation_of(Layout(routers=1, nodes=1))
    times = federation.folder / "times"
    times.touch()

    def notes(what: str) -> list[float]:
        return [float(at) for it, at, _ in map(str.split, times.read_text().splitlines()) if it == what]

    def used() -> int:
        rows = federation.json("usage", "--from", "2020-01-01", "--by", "queue,user")["rows"]
        assert [(row["queue"], row["user"]) for row in rows] == [("root.default", "chaos")]
        return rows[0]["vcore_seconds"]

    def run_a_while(starts: int) -> None:
        wait_for("the tasks to start", lambda: len(notes("start")) == starts)
        goal = used() + TASKS * VCORES * (30 if full else 2)
        wait_for("running tasks to be counted", lambda: used() >= goal)

    submitted = time.time()
    size = ("-n", str(TASKS), "--vcores", str(VCORES), "--retries", "1")
    job = federation.insist("run", "--detach", *size, "--", "sh", "-c", TASK, federation.folder).strip()
    run_a_while(TASKS)
    home = federation.json("app", "status", job)["home"]
    federation.leader(home).kill()
    run_a_while(TASKS)
    node = next(node for node in federation.nodes if node.subcluster == home)
    (master,) = (pid for pid in node.host.processes() if b"\0job-master\0" in _command_line(pid))
    os.kill(master, signal.SIGKILL)
    run_a_while(2 * TASKS)
    (federation.folder / "go").touch()
    federation.insist("app", "wait", job)
    wait_for(
        "its containers to go", lambda: not any(it["containers"] for it in federation.json("node", "list"))
    )

    at_most, counted = TASKS * VCORES * (time.time() - submitted), used()
    recorded = VCORES * (sum(notes("end")) - sum(notes("start")))
    print(f"\nusage has {counted} vcore-seconds, and the tasks recorded {recorded:.1f}")
    assert len(notes("end")) == 2 * TASKS and {"sc1", "sc2"} <= set(times.read_text().split())
    # A container is held a moment longer than its task runs, and in a short run those moments weigh more.
    assert recorded - 0.5 <= counted <= (recorded * 1.01 if full else at_most + 0.5)


def _command_line(pid: int) -> bytes:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""
