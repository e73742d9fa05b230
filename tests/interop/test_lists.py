"""Lists in pages, and lists while a subcluster hangs, for our commands and for Hadoop's."""

import json
import os
import signal

from harness import wait_for


def ids(applications):
    return [application["id"] for application in applications]


def test_pages(federation, console):
    jobs = [console.launch("paged", type=type, tags=["Paged"]).id for type in ("SPARK", "TEZ", "SPARK")]
    first = ids(federation.json("app", "list", "--tag", "paged", "--limit", "2"))
    assert first == [jobs[2], jobs[1]]
    assert ids(federation.json("app", "list", "--tag", "paged", "--after", first[-1])) == [jobs[0]]
    assert ids(federation.json("app", "list", "--type", "spark", "--user", "alice")) == [jobs[2], jobs[0]]
    federation.cli("app", "kill", *jobs)


def test_case_07_a_hung_subcluster_is_named_and_its_applications_are_still_found(federation, console):
    job = console.launch("cut off", tags=["wanted", "steelwool:subcluster=sc2"])
    warning = "no answer from subcluster sc2;"
    assert federation.cli("node", "list").stderr == ""

    manager = federation.daemon("sc2-rm1")
    os.kill(manager.pid, signal.SIGSTOP)
    try:
        nodes = federation.cli("node", "list", "--json")
        assert warning in nodes.stderr
        assert {node["subcluster"] for node in json.loads(nodes.stdout)} == {"sc1"}
        applications = federation.cli("app", "list", "--tag", "wanted", "--json")
        assert warning in applications.stderr
        assert ids(json.loads(applications.stdout)) == [job.id]
        assert "cannot tell" in federation.cli("node", "status", job.node, status=1).stderr
        assert job.id in console.yarn("application", "-list", "-appTags", "wanted").stdout
    finally:
        os.kill(manager.pid, signal.SIGCONT)
    wait_for("sc2 to answer", lambda: federation.cli("node", "list").stderr == "")
