"""The limits, and a Router under a flood."""

import json
import re
import sys
from pathlib import Path

import grpc
import pytest

from harness import ROOT, wait_for
from harness.callers import Caller

FLAGS = ("--secure", "--subclusters", "1", "--nodes", "1")
LOW_LIMITS = "limits.requests-per-second = 40\ndaemon.router1.server.max-connections = 1000"


def peak_mib(daemon):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) >> 10


@pytest.mark.parametrize(
    ("seconds", "config"),
    [(5, LOW_LIMITS), pytest.param(30, "", marks=pytest.mark.full)],
    ids=["short", "long"],
)
def test_a_flood_keeps_nobody_else_out_and_memory_stays_bounded(
    start_federation, programs, tmp_path, seconds, config
):
    federation = start_federation(*FLAGS, config=config)
    router, ann = federation.router, Caller.user(federation, "ann")
    (tmp_path / "token").write_text(Caller.user(federation, "flo").token)
    before, ca = peak_mib(router), federation.folder / "security/ca.pem"
    flood = programs.start(
        sys.executable, "-P", ROOT / "tests/interop/harness/flood.py", router.address, ca, tmp_path / "token"
    )

    def counts():
        return [json.loads(line) for line in flood.stdout.split("\n")[:-1]]

    def has_met(what, least=1):
        return bool(counts()) and counts()[-1].get(what, 0) >= least

    flood.wait_for("the flood to build", lambda: has_met("connections", 2000) and has_met("401"))
    if config:
        flood.wait_for("the flood to be throttled", lambda: has_met("503"))
    began, jobs, statuses = len(counts()), 0, []

    def served(caller, *command):
        """The CLI gives a Router 4 s for its first answer, which a starved machine can miss."""
        done = caller.cli(*command, status=None)
        statuses.append(done.returncode)
        assert done.returncode in (0, 3), done.stderr
        return done.returncode == 0 and done.stdout

    while not jobs or len(counts()) < began + seconds:
        assert wait_for("a job", lambda: served(ann, "run", "-n", "2", "--", "echo", "done")) == "done\n" * 2
        assert "active" in wait_for("the admin port", lambda: served(federation, "rmadmin", "members"))
        assert flood.process.poll() is None, f"the flood ended early: {flood.stderr}"
        jobs += 1
    flood.kill()

    print(f"{jobs} jobs and {statuses.count(3)} timeouts")
    print(f"beside {counts()[-1]}; the Router's peak went from {before} to {peak_mib(router)} MiB")
    assert peak_mib(router) < before + 384
    assert [node["state"] for node in federation.json("node", "list")] == ["RUNNING"]


def test_each_limit_has_a_clear_refusal(start_federation):
    federation = start_federation(
        *FLAGS, config="max-applications-per-user = 1\nlimits.requests-per-second = 20"
    )
    ann, bob = Caller.user(federation, "ann"), Caller.user(federation, "bob")
    ann.run("sleep 600")
    assert "max-applications-per-user" in ann.cli("run", "--", "true", status=1).stderr
    bob.cli("run", "--", "true")

    channel = bob.channel(federation.router.address)
    large = channel.refusal("ClientService/Submit", {"submission": {"name": "x" * (65 << 20)}})
    assert large.code() == grpc.StatusCode.OUT_OF_RANGE
    assert "limit" in large.details()

    refusals = (channel.refusal("ClientService/Labels") for _ in range(100_000))
    assert "over the limit of 20 requests a second" in next(filter(None, refusals)).details()
    assert ann.fetch("/ws/v1/cluster/info").status == 200
