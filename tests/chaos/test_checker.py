"""Each check fails on a history that was doctored to break it."""

from collections.abc import Callable
from dataclasses import replace

import pytest

from harness import checker
from harness.history import Digest, History, Job, Launch, Node, Record, Report, Size


def sound() -> History:
    """One job of three tasks, which fill their queue. Two of them fill the node `near`."""
    tasks = [(0, "c2", "near"), (1, "c3", "near"), (2, "c4", "far")]
    return History(
        nodes={"near": Node("sc1", Size(1024, 2)), "far": Node("sc2", Size(1024, 2))},
        queue_limits={"capped": Size(1536, 3)},
        members={"rm1": "sc1", "rm2": "sc1", "rm3": "sc2"},
        jobs=[Job("job", 3, Size(512, 1), "capped", "app1"), Job("unheard", 1, Size(1, 1))],
        records=[Record(event, "job", *task) for event in ("start", "end") for task in tasks],
        reports=[Report("app1", "job", "sc1", "SUCCEEDED", 1)],
        launches=[Launch("app1", "c1", "near"), *(Launch("app1", id, node) for _, id, node in tasks)],
        digests=[
            Digest("sc1", "rm1", 5, "old"),
            Digest("sc1", "rm1", 9, "new"),
            Digest("sc1", "rm2", 9, "new"),
            Digest("sc2", "rm3", 9, "other"),
        ],
        exits={"rm1": []},
        logs={"rm1": "INFO leading\n"},
    )


def report(history: History, **changes: str | int) -> None:
    history.reports[0] = replace(history.reports[0], **changes)


def record(history: History, position: int, **changes: str | int) -> None:
    history.records[position] = replace(history.records[position], **changes)


def run(history: History, job: str, task: int, container: str) -> None:
    history.records += [Record(event, job, task, container, "far") for event in ("start", "end")]


def shrink(history: History, size: Size) -> None:
    history.nodes["near"] = Node("sc1", size)


Doctor = Callable[[History], object]

DOCTORS: dict[str, dict[str, Doctor]] = {
    "submissions_succeed": {
        "lost": lambda it: it.reports.clear(),
        "failed": lambda it: report(it, final_status="FAILED"),
        "unfinished": lambda it: report(it, final_status="UNDEFINED"),
        "second attempt": lambda it: report(it, attempt=2),
        "another id": lambda it: report(it, application="app2"),
        "taken twice": lambda it: it.reports.append(replace(it.reports[0], application="app2")),
        "unacknowledged but failed": lambda it: it.reports.append(
            Report("app2", "unheard", "sc1", "FAILED", 1)
        ),
    },
    "no_false_no": {"denied": lambda it: it.denials.append("app1")},
    "one_master_at_home": {
        "two homes": lambda it: it.launches.append(Launch("app1", "c9", "far")),
        "two masters": lambda it: it.launches.append(Launch("app1", "c9", "near")),
        "away from home": lambda it: report(it, home="sc2"),
        "unlisted": lambda it: it.launches.append(Launch("app2", "c9", "far")),
    },
    "tasks_run_once": {
        "never started": lambda it: setattr(it.jobs[0], "tasks", 4),
        "killed": lambda it: it.records.pop(),
        "stopped": lambda it: record(it, -1, event="signalled"),
        "run again": lambda it: run(it, "job", 0, "c9"),
        "ended twice": lambda it: it.records.append(it.records[-1]),
        "ended elsewhere": lambda it: record(it, -1, container="c9"),
        "never asked for": lambda it: run(it, "job", 3, "c9"),
    },
    "containers_serve_once": {
        "two tasks": lambda it: run(it, "unheard", 0, "c2"),
        "two nodes": lambda it: it.launches.append(Launch("app1", "c2", "far")),
    },
    "nodes_within_size": {
        "memory": lambda it: shrink(it, Size(1023, 2)),
        "vcores": lambda it: shrink(it, Size(1024, 1)),
    },
    "queues_within_limit": {"only in sum": lambda it: it.queue_limits.update(capped=Size(1536, 2))},
    "nothing_remains": {"a file": lambda it: it.leftovers.append("near has the file c1")},
    "replicas_agree": {
        "two members": lambda it: it.digests.insert(0, Digest("sc1", "rm2", 5, "odd")),
        "one member after a restart": lambda it: it.digests.insert(0, Digest("sc1", "rm1", 5, "odd")),
    },
    "replicas_converge": {
        "behind": lambda it: it.digests.append(Digest("sc1", "rm2", 5, "old")),
        "never seen": lambda it: it.digests.clear(),
    },
    "work_goes_on": {
        "stuck": lambda it: it.stalls.append("waited for a job"),
        "idle": lambda it: it.jobs.clear(),
    },
    "nothing_crashes": {
        "exit": lambda it: it.exits.update(rm1=[0]),
        "panic": lambda it: it.logs.update(rm1="thread 'raft' panicked at src/log.rs:1:1:"),
    },
}


def test_a_sound_history_passes() -> None:
    assert checker.check(sound()) == {}


def test_room_that_a_task_has_left_may_be_used_again() -> None:
    history = sound()
    history.records.sort(key=lambda it: it.task)
    shrink(history, Size(512, 1))
    assert checker.check(history) == {}


def test_every_check_has_a_doctor() -> None:
    assert set(DOCTORS) == {each.__name__ for each in checker.CHECKS}


@pytest.mark.parametrize(("check", "case"), [(check, case) for check in DOCTORS for case in DOCTORS[check]])
def test_a_doctored_history_fails(check: str, case: str) -> None:
    history = sound()
    DOCTORS[check][case](history)
    assert check in checker.check(history)
