"""Jobs whose tasks record their starts and ends, and users who keep submitting them."""

import fcntl
import itertools
import json
import random
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .federation import QUEUE_LIMITS, Federation
from .history import History, Job, Record, Size
from .waiting import wait_for

TASK = Path(__file__).with_name("task.sh")
USERS = 4
POLL_SECONDS = 0.4
# Together these ask for more than there is, and either resource may be the one that runs out.
SIZES = (Size(128, 1), Size(256, 2), Size(768, 1))
# It takes no vcores, which leaves room for the users.
SMALL = Size(64, 0)
# Makes the Raft logs grow, so that even a short run has snapshots.
BALLAST = "BALLAST=" + "x" * 50_000


class HeldJob:
    """Its tasks run until `release`."""

    def __init__(self, job: Job, gate: Path) -> None:
        self.job = job
        self._gate = gate.open("w")
        fcntl.flock(self._gate, fcntl.LOCK_EX)

    def release(self) -> None:
        self._gate.close()


class Load:
    def __init__(self, federation: Federation, history: History, seed: int) -> None:
        self._federation = federation
        self._history = history
        self._seed = seed
        self._records = federation.folder / "records"
        self._records.touch()
        self._held: list[HeldJob] = []
        # How many jobs each user has seen to their end.
        self._turns = [0] * USERS
        self._users: list[Future[None]] = []
        self._last_orders, self._abandoned = threading.Event(), threading.Event()

    def start(self) -> None:
        pool = ThreadPoolExecutor(USERS)
        self._users = [pool.submit(self._use, user) for user in range(USERS)]
        pool.shutdown(wait=False)

    def hold(self, tasks: int, *options: str, size: Size = SMALL, started: int | None = None) -> HeldJob:
        """Returns once `started` of its tasks run, or all."""

        def submit() -> HeldJob | None:
            job = Job(f"held{len(self._held) + 1}", tasks, size)
            gate = self._federation.folder / f"{job.name}.gate"
            self._held.append(HeldJob(job, gate))
            return (
                self._held[-1]
                if self._submit(job, [*options], ["flock", "--shared", str(gate), "true"])
                else None
            )

        held = wait_for("a job to be taken", submit)
        wait_for("its tasks to start", lambda: len(self.records(held.job, "start")) >= (started or tasks))
        return held

    def await_progress(self, turns: int = 1) -> None:
        """Until each user has seen that many jobs end. All but the first of them are yet to be submitted."""
        goals = [done + turns for done in self._turns]

        def reached() -> bool:
            for user in self._users:
                if user.done():
                    user.result()
            return all(done >= goal for done, goal in zip(self._turns, goals, strict=True))

        wait_for("every user's job to end", reached)

    def finish(self) -> None:
        """Submits no more, and waits for the end of every job."""
        self._last_orders.set()
        for held in self._held:
            held.release()
        wait_for("the last jobs to end", lambda: all(user.done() for user in self._users))
        for user in self._users:
            user.result()
        for held in self._held:
            wait_for(f"{held.job.name} to end", lambda it=held.job: not it.application or self._has_ended(it))

    def run_one_more(self) -> None:
        """Runs a job that is wide enough for both subclusters."""
        held = self.hold(tasks=8)
        held.release()
        wait_for(f"{held.job.name} to end", lambda: self._has_ended(held.job))

    def abandon(self) -> None:
        self._last_orders.set()
        self._abandoned.set()

    def records(self, job: Job | None = None, event: str | None = None) -> list[Record]:
        nodes = {node.host.address: node.id for node in self._federation.nodes}
        # What follows the last newline is still being written.
        lines = map(str.split, self._records.read_text().split("\n")[:-1])
        records = (Record(what, name, int(task), id, nodes[host]) for what, name, task, id, host in lines)
        return [it for it in records if (not job or it.job == job.name) and event in (None, it.event)]

    def _use(self, user: int) -> None:
        draw = random.Random(f"{self._seed} user {user}")
        for number in itertools.count(1):
            if self._last_orders.is_set():
                return
            job = Job(f"user{user}-{number}", draw.randint(2, 6), draw.choice(SIZES))
            options = []
            if draw.random() < 0.25:
                job.queue, job.size = draw.choice(list(QUEUE_LIMITS)), SIZES[0]
            elif draw.random() < 0.15:
                job.tasks, job.size, options = 3, SIZES[0], ["--gang"]
            taken = self._submit(job, options, ["sleep", f"{draw.uniform(0.1, 2.5):.2f}"])
            while not self._abandoned.wait(POLL_SECONDS) and taken:
                if self._has_ended(job):
                    self._turns[user] += 1
                    break

    def _submit(self, job: Job, options: list[str], command: list[str]) -> bool:
        self._history.jobs.append(job)
        done = self._federation.cli(
            *("run", "--detach", "--name", job.name, "--queue", job.queue, "-n", str(job.tasks)),
            *("--memory", str(job.size.memory_mib), "--vcores", str(job.size.vcores), "--env", BALLAST),
            *(*options, "--", "sh", TASK, self._records, job.name, *command),
        )
        if done.returncode == 0:
            job.application = done.stdout.strip()
        else:
            self._history.logs[f"the submission of {job.name}"] = done.stderr
        return done.returncode == 0

    def _has_ended(self, job: Job) -> bool:
        """A job that a Router denies counts as ended, and the checker reports it."""
        router = random.choice(self._federation.routers)
        status, body = router.get(f"/ws/v1/cluster/apps/{job.application}/state", timeout=5)
        if status == 404:
            self._history.denials.append(str(job.application))
        return (
            status == 404 or status == 200 and json.loads(body)["state"] in ("FINISHED", "FAILED", "KILLED")
        )
