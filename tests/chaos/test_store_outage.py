"""PostgreSQL is stopped for a while."""

import time
from collections.abc import Callable

from harness.federation import Federation, Layout
from harness.waiting import PATIENCE_SECONDS, wait_for


def test_jobs_run_and_are_seen_and_killed_while_the_store_is_down(
    federation_of: Callable[[Layout], Federation], full: bool
) -> None:
    federation = federation_of(Layout(members=1, nodes=1))
    starts = federation.folder / "starts"
    starts.touch()
    task = f'echo "$STEELWOOL_SUBCLUSTER" >> {starts}; sleep 0.5'
    endless = ("run", "--detach", "-n", "1000000", "--memory", "128m", "--", "sh", "-c", task)
    job = federation.insist(*endless).strip()

    def await_grants_in_both_subclusters() -> None:
        # At most 8 run at once, so these were granted after this moment.
        later = len(starts.read_text().split()) + 8
        wait_for("more tasks", lambda: set(starts.read_text().split()[later:]) == {"sc1", "sc2"})

    await_grants_in_both_subclusters()
    federation.database.stop()
    outage_ends = time.monotonic() + (60 if full else 0)
    with federation.start_cli("run", "--", "echo", "it waited") as submission:
        # Without the store a Router can say only "try again".
        status, body = federation.routers[0].get(
            "/ws/v1/cluster/apps/application_1_0001", timeout=PATIENCE_SECONDS
        )
        assert status == 503 and "store" in body, body
        await_grants_in_both_subclusters()
        while time.monotonic() < outage_ends:
            await_grants_in_both_subclusters()

        assert federation.json("app", "status", job)["state"] == "RUNNING"
        assert [it["id"] for it in federation.json("app", "list")] == [job]
        federation.insist("app", "kill", job)
        wait_for(
            "its containers to go",
            lambda: not any(it["containers"] for it in federation.json("node", "list")),
        )
        assert submission.poll() is None, "a submission waits for the store"

        federation.database.start()
        output, errors = submission.communicate(timeout=PATIENCE_SECONDS)
        assert (submission.returncode, output.strip()) == (0, "it waited"), errors
    assert federation.json("app", "status", job)["state"] == "KILLED"
