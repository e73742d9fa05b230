"""Hadoop's clients use locality, labels, GPUs, preemption, gangs and queues, over two subclusters."""

import re

import pytest
from yarn_api_client import ResourceManager

from harness import spark, wait_for
from harness.contention import QUEUE_FILES
from harness.engines import SPARK
from harness.machine import JOBS

# Every node holds 4 of the console's containers.
NODES = """
[daemon.sc1-nm1]
rack = "/sc1/a"
[daemon.sc1-nm2]
label = "gpu"
resources = { gpu = 2 }
[daemon.sc2-nm1]
rack = "/sc2/a"
"""
# The nodes of `up` all have the first host. Each subcluster gets one more, with a host and a rack of its own.
SHARED_HOST = "127.0.0.1"
HOSTS = {"sc1": "127.0.0.2", "sc2": "127.0.0.3"}
PREEMPTED = -102
NOT_THERE = "are blacklisted, or are not among those that it insists on"
HELD = "queue root.held is at its limit of 0 running applications"


@pytest.fixture(scope="module")
def federation(start_module_federation):
    federation = start_module_federation("--queues", str(QUEUE_FILES / "features.toml"), config=NODES)
    for subcluster, host in HOSTS.items():
        federation.add_daemon(f"{subcluster}-far", f"{subcluster}-nm1", host, rack=f"/{subcluster}/far")
    return federation


@pytest.fixture(autouse=True)
def empty_nodes(federation):
    for application in federation.json("app", "list", "--state", "ACCEPTED,RUNNING"):
        federation.cli("app", "kill", application["id"])
    wait_for("empty nodes", lambda: federation.json("queue", "status")["containers"] == 0)


class Master:
    """An unmanaged AM on AMRMClient. See console/Masters.java."""

    def __init__(self, federation, console, queue, tags):
        self._federation, self._console = federation, console
        self.id = console.call("register", queue=queue, tags=tags)

    def call(self, call, **arguments):
        return self._console.call(call, id=self.id, **arguments)

    def heartbeat_until(self, what, condition):
        return wait_for(what, lambda: condition(seen := self.call("heartbeat")) and seen)

    def nodes(self, count):
        """Waits for this many grants in all, and gives the names of their nodes."""
        granted = self.heartbeat_until(f"{count} grants", lambda seen: len(seen["granted"]) >= count)[
            "granted"
        ]
        names = {node.address: node.id for node in self._federation.daemons("nm")}
        return [names[container["node"]] for container in granted]

    def held_back(self, reason):
        """Waits until an ask is held back for this reason, and gives the number of grants so far."""
        self.heartbeat_until(reason, lambda _: reason in self._federation.cli("app", "why", self.id).stdout)
        return len(self.call("heartbeat")["granted"])


@pytest.fixture
def register(federation, console):
    return lambda queue="default", tags=(): Master(federation, console, queue, tags)


def places(kind, subcluster):
    return {kind: [HOSTS[subcluster] if kind == "hosts" else f"/{subcluster}/far"]}


def ask_for_known_place(master, count, kind, subcluster, held=0):
    """Only a strict ask waits however long it takes to find its place, so the first container has one."""
    master.call("ask", count=1, strict=True, **places(kind, subcluster))
    master.nodes(held + 1)
    master.call("ask", count=count - 1, **places(kind, subcluster))


@pytest.mark.parametrize("kind", ["hosts", "racks"])
def test_an_ask_gets_its_place_in_either_subcluster(kind, register):
    master = register()
    ask_for_known_place(master, 3, kind, "sc1")
    assert master.nodes(3) == ["sc1-far"] * 3
    ask_for_known_place(master, 3, kind, "sc2", held=3)
    assert master.nodes(6)[3:] == ["sc2-far"] * 3


@pytest.mark.parametrize("kind", ["hosts", "racks"])
def test_an_ask_goes_elsewhere_once_its_place_is_full(kind, register):
    master = register()
    ask_for_known_place(master, 6, kind, "sc2")
    assert master.nodes(6).count("sc2-far") == 4


@pytest.mark.parametrize("kind", ["hosts", "racks"])
def test_a_strict_ask_waits_for_its_place(kind, register):
    master = register()
    for subcluster in HOSTS:
        master.call("ask", count=5, strict=True, **places(kind, subcluster))
    assert sorted(master.nodes(8)) == ["sc1-far"] * 4 + ["sc2-far"] * 4
    assert master.held_back(NOT_THERE) == 8


def test_a_blacklist_holds_in_both_subclusters_until_it_is_lifted(register):
    master = register()
    master.call("blacklist", add=[SHARED_HOST])
    master.call("ask", count=9)
    assert sorted(master.nodes(8)) == ["sc1-far"] * 4 + ["sc2-far"] * 4
    assert master.held_back(NOT_THERE) == 8
    master.call("blacklist", remove=[SHARED_HOST])
    assert master.nodes(9)[8] in ("sc1-nm1", "sc2-nm1", "sc2-nm2")


def test_only_a_label_expression_reaches_a_labelled_node(register):
    master = register()
    master.call("ask", count=21)
    assert "sc1-nm2" not in master.nodes(20)
    master.call("ask", count=2, label="gpu")
    assert master.nodes(22)[20:] == ["sc1-nm2"] * 2


def test_gpus_are_counted(register):
    master = register()
    master.call("ask", count=3, label="gpu", resources={"yarn.io/gpu": 1})
    assert master.nodes(2) == ["sc1-nm2"] * 2
    assert master.held_back("2 of 2") == 2
    sizes = [container["resources"] for container in master.call("heartbeat")["granted"]]
    assert sizes == [{"memory-mb": 1024, "vcores": 1, "yarn.io/gpu": 1}] * 2


def test_the_preemption_message_names_the_containers_that_then_end(register):
    borrower, starved = register("default"), register("other")
    borrower.call("ask", count=4, label="gpu")
    borrower.nodes(4)
    starved.call("ask", count=2, label="gpu")
    starved.call("heartbeat")

    warning = borrower.heartbeat_until("a warning", lambda seen: len(seen["warned"]) == 2 or seen["exits"])
    assert not warning["exits"]
    after = borrower.heartbeat_until("two exits", lambda seen: len(seen["exits"]) >= 2 and not seen["warned"])
    assert after["exits"] == dict.fromkeys(warning["warned"], PREEMPTED)
    assert starved.nodes(2) == ["sc1-nm2"] * 2


def test_a_tag_makes_an_ask_a_gang(federation, register):
    first, gang = register(), register(tags=["steelwool:gang"])
    first.call("ask", count=2, label="gpu")
    first.nodes(2)
    gang.call("ask", count=3, label="gpu")
    assert gang.held_back("room for 2 so far") == 0

    federation.cli("app", "kill", first.id)
    assert len(gang.heartbeat_until("a grant", lambda seen: seen["granted"])["granted"]) == 3


def test_an_accepted_application_says_why_it_waits_and_starts_once_moved(console):
    id = console.call("submit", name="next", queue="held")
    report = console.yarn("application", "-status", id).stdout
    assert "State : ACCEPTED" in report
    assert re.search(f"Diagnostics : waiting in sc. .*{HELD}", report)

    assert console.yarn("application", "-appId", id, "-changeQueue", "other").status == 0
    wait_for("its AM", lambda: "container_" in console.yarn("applicationattempt", "-list", id).stdout)
    assert HELD not in console.yarn("application", "-status", id).stdout


@pytest.mark.full
def test_spark_submit_prints_why_it_waits(federation, programs):
    submitter = spark.submit(programs, federation, SPARK, "cluster", {}, "--queue=held", JOBS / "shuffle.py")
    submitter.wait_for("the reason", lambda: re.search(f"diagnostics: .*{HELD}", submitter.stderr))


def test_a_move_takes_the_containers_of_both_subclusters_along(console, register):
    master = register()
    for subcluster in HOSTS:
        master.call("ask", count=1, strict=True, **places("hosts", subcluster))
    master.nodes(2)

    assert "Successfully" in console.yarn("application", "-movetoqueue", master.id, "-queue", "other").stdout
    assert "Queue : root.other" in console.yarn("application", "-status", master.id).stdout

    def use(queue):
        return console.yarn("queue", "-status", queue).stdout

    # Its guarantee is half of 20 GiB.
    wait_for("the move", lambda: "Current Capacity : 20.00%" in use("other"))
    assert "Current Capacity : .00%" in use("default")
    assert console.yarn("application", "-movetoqueue", master.id, "-queue", "nowhere").status != 0


def test_a_new_priority_reaches_the_report_and_the_am(console, register):
    master = register()
    assert "Successfully" in console.yarn("application", "-appId", master.id, "-updatePriority", "7").stdout
    assert "Application Priority : 7" in console.yarn("application", "-status", master.id).stdout
    master.heartbeat_until("the priority", lambda seen: seen["priority"] == 7)


def test_the_label_calls(federation, console):
    federation.cli("node", "label", "add", "spare", "--non-exclusive")
    labelled = federation.daemon("sc1-nm2").address
    seen = console.call("labels")
    assert seen["exclusive"] == {"gpu": True, "spare": False}
    assert seen["nodes"] == {"gpu": [labelled]}
    assert seen["labels"] == {labelled: ["gpu"]}


@pytest.mark.parametrize("command", ["queue -status other", "queue -status held", "queue -list all"])
def test_both_queue_commands_print_the_same(command, federation, console):
    printed = console.yarn(*command.split())
    assert (printed.status, "root." in printed.stdout) == (0, True)
    assert federation.cli("yarn", *command.split()).stdout == printed.stdout


def test_yarn_api_client_reads_the_scheduler(federation, register):
    master = register("other")
    master.call("ask", count=5)
    master.nodes(5)
    api = ResourceManager([federation.router.web], timeout=120)

    root = api.cluster_scheduler().data["scheduler"]["schedulerInfo"]
    assert root["type"] == "capacityScheduler"
    assert [queue["queueName"] for queue in root["queues"]["queue"]] == ["default", "held", "other"]
    queue = api.cluster_scheduler_queue("other")
    assert (queue["capacity"], queue["usedCapacity"], queue["numContainers"]) == (50, 50, 5)
    assert api.cluster_queue_partition(queue, "")["absoluteUsedCapacity"] == 25
    assert api.cluster_queue_partition(queue, "gpu")["absoluteUsedCapacity"] == 0
    assert api.cluster_scheduler_queue("nowhere") is None
