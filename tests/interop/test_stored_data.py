"""What a release has stored opens whole, and what a later one has stored is left alone."""

import fcntl
import hashlib
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import Federation, tasks, wait_for
from harness.aggregated_logs import wait_for_last_uploads
from harness.machine import STEELWOOL
from harness.released import IS_BLESSING, RELEASED

# Nodes store whole paths, so a federation is opened where it was written.
PLACE = Path("/tmp/steelwool-stored-data")
# Nothing in it may run out, however late it is opened.
CONFIG = f"""
usage-days = 36500
raft.snapshot-after = "1m"
isolation.mode = "watch"
containers = {{ log-retention = "36500d", max-keep-failed = "36500d", keep-failed = "36500d" }}
log-aggregation.url = "file://{PLACE}/aggregated"
"""
QUEUES = """
[queues.default]
share = "3w"
[queues.stopped]
share = "1w"
maximum = "50%"
stopped = true
"""
VIEWS = ["node label list", "federationadmin policy get", "federationadmin policy history"]
LEFT_OUT = ("daemon.log", "config.toml", "overlay.toml")


@pytest.fixture
def federation():
    with open(f"{PLACE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(PLACE, ignore_errors=True)
        PLACE.mkdir()
        with Federation(PLACE, {"PATH": "/usr/bin:/bin", "JAVA_HOME": ""}) as federation:
            yield federation
        shutil.rmtree(PLACE)


def fill(federation):
    """Leaves ended, running and waiting jobs, and gives what must be shown of them."""
    (PLACE / "queues.toml").write_text(QUEUES)
    (PLACE / "policies.toml").write_text('subclusters.sc1.site = "here"\nsubclusters.sc2.site = "here"')
    files = ("--queues", f"{PLACE}/queues.toml", "--policies", f"{PLACE}/policies.toml")
    federation.up("--nodes", "1", *files, config=CONFIG)
    federation.cli("node", "label", "add", "gpu")
    ended = [
        tasks.start(federation, "echo out; echo err >&2", "-n", "2"),
        tasks.start(federation, "echo why; exit 3"),
    ]
    list(map(federation.wait_for_end, ended))
    gated = (
        f"touch {PLACE}/task-$STEELWOOL_TASK_INDEX; until [ -e {PLACE}/go ]; do sleep 0.1; done; echo resumed"
    )
    unfinished = [tasks.start(federation, gated, "-n", "4")]
    wait_for("the tasks", lambda: len(list(PLACE.glob("task-*"))) == 4)

    def has_snapshot(member):
        return member.metrics().get('steelwool_rm_raft_index{stage="snapshot"}')

    def grow_the_log():
        federation.wait_for_end(tasks.start(federation, f"true {'x' * 100_000}"))
        return all(map(has_snapshot, federation.daemons("rm")))

    wait_for("a snapshot at every member", grow_the_log)
    # This one is in a log, after the snapshot.
    unfinished.append(tasks.start(federation, gated, "-n", "4", "--gang"))
    wait_for("the logs' upload", lambda: all(list(PLACE.glob(f"aggregated/*/*/*/{id}/*")) for id in ended))
    queues = [
        {key: it[key] for key in ("path", "state", "maximum")} for it in federation.json("queue", "list")
    ]
    commands = [*VIEWS, *(f"app status {id}" for id in ended)]
    return {
        "shown": {command: federation.json(*command.split()) for command in commands}
        | {"queue list": queues},
        "logs": {id: federation.cli("app", "logs", id).stdout for id in ended},
        "unfinished": dict.fromkeys(unfinished, 4),
        "applications": len(federation.json("app", "list")),
    }


def test_this_level_has_a_fixture(federation):
    federation.up(*tasks.ONE_NODE)
    fixture = RELEASED / f"level-{federation.json('upgrade', 'status')['level']}.tar.xz"
    if IS_BLESSING and not fixture.exists():
        federation.cli("down")
        shutil.rmtree(PLACE)
        PLACE.mkdir()
        (PLACE / "expected.json").write_text(json.dumps(fill(federation), indent=1))
        for daemon in federation.daemons():
            daemon.kill()
        federation.cli("down")
        with tarfile.open(fixture, "w:xz") as archive:
            archive.add(PLACE, ".", filter=lambda entry: None if entry.name.endswith(LEFT_OUT) else entry)
    assert fixture.exists(), "run this test with STEELWOOL_BLESS=1"


def holds(found, expected):
    """Whether `found` has all of `expected`. Later releases may add keys."""
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(holds(found.get(key), it) for key, it in expected.items())
    if isinstance(expected, list):
        return isinstance(found, list) and len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize("fixture", sorted(RELEASED.glob("level-*.tar.xz")), ids=lambda it: it.name)
def test_a_stored_federation_opens_whole(federation, fixture):
    with tarfile.open(fixture) as archive:
        archive.extractall(PLACE, filter="tar")
    expected = json.loads((PLACE / "expected.json").read_text())
    assert len(list(PLACE.glob("*-rm1/data/raft/snapshot*"))) == 2
    (PLACE / "go").touch()
    federation.up()
    assert len(federation.json("app", "list")) == expected["applications"]
    for id, count in expected["unfinished"].items():
        assert tasks.output(federation, id) == "resumed\n" * count
    for command, shown in expected["shown"].items():
        found = federation.json(*command.split())
        assert holds(found, shown), f"{command} gives {found}, not {shown}"

    def logs():
        return {id: federation.cli("app", "logs", id).stdout for id in expected["logs"]}

    assert logs() == expected["logs"]
    wait_for_last_uploads(federation)
    # A daemon sets aside what it cannot read, and goes on.
    assert [log for log in PLACE.glob("*/daemon.log") if "damaged" in log.read_text()] == []
    federation.destroy_nodes()
    assert logs() == expected["logs"]


def contents(folder):
    """SQLite's readers may leave an index and an empty log beside a database."""
    files = (it for it in folder.rglob("*") if it.is_file() and not it.name.endswith(("-shm", "-wal")))
    return {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def test_each_daemon_refuses_a_later_level_and_changes_nothing(start_federation, programs):
    federation = start_federation(*tasks.ONE_NODE)
    tasks.output(federation, tasks.start(federation, "true"))
    status = federation.json("upgrade", "status")
    assert [it["id"] for it in status["daemons"]] == ["router1", "sc1-rm1", "sc1-nm1"]
    assert f"level {status['level']}." in federation.cli("upgrade", "finalize").stdout
    daemons, later = federation.daemons(), status["level"] + 1
    federation.cli("down")
    with closing(sqlite3.connect(federation.folder / "store/federation.db")) as store, store:
        store.execute("INSERT INTO schema_versions VALUES (?)", [later])
    for file in federation.folder.glob("*/data/format-level"):
        file.write_text(f"{later}\n")

    before = contents(federation.folder)
    for daemon in daemons:
        config = federation.folder / daemon.id / "config.toml"
        refusal = programs.run(STEELWOOL, daemon.role, "--config", config, status=1).stderr
        assert f"format level {later}" in refusal and "run a newer Steelwool" in refusal
    assert contents(federation.folder) == before
    assert federation.cli("doctor", status=1).stdout.count(f"format level {later}") == 3
    (federation.folder / "cluster.json").unlink()
