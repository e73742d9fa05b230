"""The invariants of docs/architecture.md, as far as they can be seen from outside. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from .history import History, Job, Record, Size

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _taken(history: History) -> list[Job]:
    """A job that was never acknowledged is held to the same rules once any trace of it is seen."""
    seen = {report.name for report in history.reports} | {record.job for record in history.records}
    return [job for job in history.jobs if job.application or job.name in seen]


def submissions_succeed(history: History) -> Iterator[str]:
    reports = _grouped(history.reports, lambda report: report.name)
    for job in _taken(history):
        found = reports[job.name]
        if len(found) != 1 or job.application not in (None, found[0].application):
            yield f"{job.name}, acknowledged as {job.application}, is listed as {found}"
        elif found[0].final_status != "SUCCEEDED" or found[0].attempt != 1:
            yield f"{job.name} did not succeed at its first attempt: {found[0]}"


def no_false_no(history: History) -> Iterator[str]:
    for application in history.denials:
        yield f"a Router said that {application} does not exist"


def one_master_at_home(history: History) -> Iterator[str]:
    tasks = {record.container for record in history.records}
    others = _grouped((it for it in history.launches if it.container not in tasks), lambda it: it.application)
    for report in history.reports:
        masters = others.pop(report.application, [])
        if [history.nodes[master.node].subcluster for master in masters] != [report.home]:
            yield f"{report.application}, at home in {report.home}, launched beside its tasks {masters}"
    for application in others:
        yield f"{application} was launched, but is not listed"


def tasks_run_once(history: History) -> Iterator[str]:
    records = _grouped(history.records, lambda record: (record.job, record.task))
    for job in _taken(history):
        for task in range(job.tasks):
            own = records.pop((job.name, task), [])
            if [it.event for it in own] != ["start", "end"] or own[0].container != own[1].container:
                yield f"task {task} of {job.name} recorded {[(it.event, it.container) for it in own]}"
    for job_name, task in records:
        yield f"task {task} of {job_name} ran, but was never asked for"


def containers_serve_once(history: History) -> Iterator[str]:
    starts = Counter(record.container for record in history.records if record.event == "start")
    launches = Counter(launch.container for launch in history.launches)
    for container, count in (starts | launches).items():
        if count > 1:
            yield f"{container} was used {count} times"


def peaks(history: History, place: Callable[[Job, Record], K]) -> dict[K, Size]:
    """The most of each resource that the tasks in each place held at one time.

    A task holds its room from before its first line until after its last, so no clock is needed.
    """
    jobs = {job.name: job for job in history.jobs}
    running: dict[K, dict[str, Size]] = defaultdict(dict)
    most: dict[K, Size] = defaultdict(Size)
    # One that was killed gave up its room unseen, and another check reports it.
    closed = {record.container for record in history.records if record.event != "start"}
    for record in history.records:
        if record.job in jobs and record.container in closed:
            key = place(jobs[record.job], record)
            if record.event == "start":
                running[key][record.container] = jobs[record.job].size
            else:
                running[key].pop(record.container, None)
            held = sum(running[key].values(), Size())
            most[key] = Size(max(most[key].memory_mib, held.memory_mib), max(most[key].vcores, held.vcores))
    return most


def nodes_within_size(history: History) -> Iterator[str]:
    for node, peak in peaks(history, lambda _, record: record.node).items():
        if not peak.fits(history.nodes[node].size):
            yield f"{node} ran {peak}, and has {history.nodes[node].size}"


def queues_within_limit(history: History) -> Iterator[str]:
    for queue, peak in peaks(history, lambda job, _: job.queue).items():
        if not peak.fits(history.queue_limits.get(queue, peak)):
            yield f"queue {queue} ran {peak} at once, and may have {history.queue_limits[queue]}"


def nothing_remains(history: History) -> Iterator[str]:
    yield from history.leftovers


def replicas_agree(history: History) -> Iterator[str]:
    for (subcluster, index), digests in _grouped(
        history.digests, lambda it: (it.subcluster, it.index)
    ).items():
        if len({digest.sha256 for digest in digests}) > 1:
            states = sorted({(digest.member, digest.sha256[:8]) for digest in digests})
            yield f"the members of {subcluster} differ at index {index}: {states}"


def replicas_converge(history: History) -> Iterator[str]:
    """Without this, members that were never seen at one index would pass for equal."""
    last = {digest.member: digest.index for digest in history.digests}
    for subcluster, members in _grouped(history.members, lambda member: history.members[member]).items():
        indexes = {member: last.get(member) for member in members}
        if len(set(indexes.values())) > 1 or None in indexes.values():
            yield f"the members of {subcluster} ended at the indexes {indexes}"


def work_goes_on(history: History) -> Iterator[str]:
    yield from history.stalls
    if not any(job.application for job in history.jobs):
        yield "no job was acknowledged"


def nothing_crashes(history: History) -> Iterator[str]:
    for daemon, statuses in history.exits.items():
        for status in statuses:
            yield f"{daemon} exited with status {status}"
    for source, log in history.logs.items():
        for line in log.splitlines():
            if "panicked" in line:
                yield f"{source}: {line}"


CHECKS = (
    nothing_crashes,
    work_goes_on,
    submissions_succeed,
    no_false_no,
    one_master_at_home,
    tasks_run_once,
    containers_serve_once,
    nodes_within_size,
    queues_within_limit,
    nothing_remains,
    replicas_agree,
    replicas_converge,
)


def check(history: History) -> dict[str, list[str]]:
    """The violations, by the name of the check that found them."""
    return {each.__name__: found for each in CHECKS if (found := list(each(history)))}
