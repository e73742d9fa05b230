"""Hadoop's RouterCLI against a Router's admin port, beside `steelwool yarn routeradmin`."""

import re

import pytest

from harness import wait_for
from harness.java import Output

QUEUES = "[queues.default]\n[queues.etl]\n[queues.etl.queues.nightly]\n"
MANAGER = "yarn.federation.policy-manager=org.apache.hadoop.yarn.server.federation.policies.manager."
DATE = re.compile(r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d UTC \d{4}")


@pytest.fixture(scope="module")
def federation(start_module_federation, tmp_path_factory):
    queues = tmp_path_factory.mktemp("files") / "queues.toml"
    queues.write_text(QUEUES)
    return start_module_federation("--subclusters", "3", "--nodes", "1", "--queues", str(queues))


@pytest.fixture(scope="module")
def tools(federation, console):
    def steelwool(*words):
        done = federation.cli("yarn", *words, status=None)
        return Output(done.returncode, done.stdout, done.stderr)

    def hadoop(command, *words):
        return console.yarn(command, "-D", "yarn.federation.enabled=true", *words)

    return {"hadoop": hadoop, "steelwool": steelwool}


@pytest.fixture(params=["hadoop", "steelwool"])
def tool(request):
    return request.param


@pytest.fixture
def routeradmin(tools, tool):
    """Runs a command with one of the two, and returns its standard output."""

    def run(*words, status=0):
        output = tools[tool]("routeradmin", *words)
        assert output.status == status, output
        return output.stdout

    return run


@pytest.fixture
def both(tools):
    """Runs a command that changes nothing with both, which must print the same. Returns the table's rows."""

    def run(line):
        hadoop, ours = (tool("routeradmin", *line.split()) for tool in tools.values())
        assert (hadoop.status, ours.status) == (0, 0), (hadoop, ours)
        assert DATE.sub("DATE", ours.stdout) == DATE.sub("DATE", hadoop.stdout)
        return rows(hadoop.stdout)

    return run


def rows(table):
    lines = [line for line in DATE.sub("DATE", table).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def weights_file(path, weights):
    def entries(text):
        pairs = (entry.split(":") for entry in text.split(","))
        return "".join(
            f"<subClusterIdInfo><id>{id}</id><weight>{weight}</weight></subClusterIdInfo>"
            for id, weight in pairs
        )

    queues = (
        f"<weight><queue><name>{name}</name><amrmPolicyWeights>{entries(amrm)}</amrmPolicyWeights>"
        f"<routerPolicyWeights>{entries(router)}</routerPolicyWeights>"
        "<headroomAlpha>1.0</headroomAlpha></queue></weight>"
        for name, amrm, router in weights
    )
    path.write_text(f"<federationWeights>{''.join(queues)}</federationWeights>")
    return str(path)


def test_a_saved_policy_steers_the_master_and_the_tasks(routeradmin, both, federation, tool):
    home, away = ("sc3", "sc2") if tool == "hadoop" else ("sc2", "sc1")
    assert routeradmin("-policy", "-s", f"nightly;{home}:1.0;{away}:1;0") == "save policy success.\n"
    assert both("-policy -l") == [["root.etl.nightly", f"{away}:1.0", f"{home}:1.0"]]

    command = ["sh", "-c", "echo in $STEELWOOL_SUBCLUSTER"]
    done = federation.cli("run", "--queue", "nightly", "-n", "3", "--", *command)
    assert re.findall(r"in (sc\d)", done.stdout) == [away] * 3
    assert federation.json("app", "list", "--limit", "1")[0]["home"] == home

    assert routeradmin("-policy", "--delete", "--queue", "nightly") == "queues = nightly delete success.\n"
    assert both("-policy --list") == []


def test_the_manager_comes_from_the_callers_configuration(routeradmin, federation):
    policy = ["-policy", "--save", "*;sc1:1;sc1:1;1"]
    routeradmin("-D", MANAGER + "CustomPolicyManager", *policy, status=255)
    assert "uses no weights" in routeradmin("-D", MANAGER + "UniformBroadcastPolicyManager", *policy)
    routeradmin("-D", MANAGER + "RejectAllPolicyManager", *policy)
    assert "rejects this application" in federation.cli("run", "--", "true", status=1).stderr
    routeradmin("-policy", "-d", "--queue", "*")
    federation.cli("run", "--dry-run", "--", "true")


def test_a_batch_is_saved_whole_or_not_at_all(routeradmin, both, tool, tmp_path):
    weights = [["*", "sc1:0.5,sc2:0.5", "sc1:1.0"], ["root.default", "sc3:1.0", "sc1:0.25,sc2:0.75"]]
    wrong = weights_file(tmp_path / "wrong.xml", [*weights, ["etl", "sc1:much", "sc1:1"]])
    assert routeradmin("-policy", "-bs", "--format", "xml", "-f", wrong, status=255) == ""
    assert both("-policy -l") == []

    # Hadoop's command exits with 255 even when it has succeeded.
    file, status = weights_file(tmp_path / "weights.xml", weights), 255 if tool == "hadoop" else 0
    said = routeradmin("-policy", "--batch-save", "--format", "xml", "--input-file", file, status=status)
    assert said == "page <1> : batch save policies success.\n"
    assert both("-policy -l") == weights
    assert both("-policy -l --pageSize 1 --currentPage 2") == weights[1:]
    assert both("-policy -l --queue default") == both("-policy -l --queues etl,default") == weights[1:]
    routeradmin("-policy", "-l", "--pageSize", "0", status=255)
    for queue, *_ in weights:
        routeradmin("-policy", "-d", "--queue", queue)


def test_an_application_cannot_be_deleted(tools):
    words = ["routeradmin", "-application", "--delete", "application_1600000000000_0007"]
    hadoop, ours = (tool(*words) for tool in tools.values())
    assert (hadoop.status, ours.status) == (255, 255)
    assert "running twice" in ours.stderr


def test_subclusters(both, tools, federation):
    names = ["sc1", "sc2", "sc3"]
    assert both("-subCluster -getSubClusters") == [[name, "SC_RUNNING", "DATE"] for name in names]
    deregister = "-subCluster -deregisterSubCluster"
    assert both(f"{deregister} -sc sc1") == [["sc1", "NONE", "DATE", "Normal Heartbeat", "SC_RUNNING"]]
    assert both(f"{deregister} --subClusterId sc9")[0][:2] == ["sc9", "FAILED"]

    def states():
        return [row[1] for row in rows(federation.cli("yarn", "routeradmin", "-getSubClusters").stdout)]

    for name in names[1:]:
        federation.daemon(f"{name}-rm1").kill()
    wait_for("them to fall silent", lambda: states() == ["SC_RUNNING", "SC_UNHEALTHY", "SC_UNHEALTHY"])
    assert [row[1] for row in both(deregister)] == ["NONE"] * 3
    for name, tool in zip(names[1:], tools.values(), strict=True):
        [row] = rows(tool("routeradmin", *deregister.split(), "-sc", name).stdout)
        assert (row[0], row[1], row[4]) == (name, "SUCCESS", "SC_LOST")
    assert states() == ["SC_RUNNING"]
