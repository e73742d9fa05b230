"""Three datacenters, 50 ms apart each way, one of which is cut off."""

import itertools
import subprocess
import time
from pathlib import Path

from harness.federation import Federation, Layout
from harness.history import Job, Size
from harness.network import Host, Network
from harness.trial import checked
from harness.waiting import PATIENCE_SECONDS, wait_for

HADOOP_JARS = Path(__file__).resolve().parents[2] / "target/hadoop/full"
SITES = Layout(routers=3, subclusters=("sc1", "sc2", "sc3"), members=1, nodes=2)
POLICIES = """
subclusters.sc1.site = "east"
subclusters.sc2.site = "west"
subclusters.sc3.site = "south"
[[queues.root.rules]]
tags = ["everywhere"]
cross-sites = true
split = "broadcast"
home-weights = { sc1 = 1 }
"""


def _hosts_by_site(federation: Federation) -> list[list[Host]]:
    """Each has a Router. The store and the users are in the first."""
    sites = [
        [router.host, *(daemon.host for daemon in federation.daemons if daemon.subcluster == name)]
        for router, name in zip(federation.routers, federation.subclusters, strict=True)
    ]
    sites[0] += [federation.database.host, federation.client]
    return sites


def _between(sites: list[list[Host]]) -> list[tuple[Host, Host]]:
    return [link for one, other in itertools.permutations(sites, 2) for link in itertools.product(one, other)]


def _search_with_hadoop(federation: Federation, tag: str) -> str:
    """`yarn application -list -appTags`. The client's host reaches nothing but this test's hub."""
    assert HADOOP_JARS.is_dir(), f"{HADOOP_JARS} is missing; run tests/hadoop/prepare"
    router = f"-Dyarn.resourcemanager.address={federation.routers[0].address}"
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", f"{HADOOP_JARS}/*"]
    tool = ["org.apache.hadoop.yarn.client.cli.ApplicationCLI", "application", router]
    command = federation.client.command(*java, *tool, "-list", "-appTags", tag)
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_work_in_all_sites_survives_one_being_cut_off(network: Network, seed: int, full: bool) -> None:
    with checked("sites", network, seed, SITES) as trial:
        federation, load = trial.federation, trial.load
        (federation.folder / "policies.toml").write_text(POLICIES)
        federation.insist("federationadmin", "policy", "set", federation.folder / "policies.toml")
        east, west, south = sites = _hosts_by_site(federation)

        def places(job: Job) -> list[str]:
            return [record.node.partition("-")[0] for record in load.records(job, "start")]

        with network.delayed(_between(sites), 0.05):
            spanning = load.hold(9, "--tag", "everywhere")
            assert set(places(spanning.job)) == set(SITES.subclusters)
            # Few of these fit at once, so the rest need grants while their site is cut off.
            southern = load.hold(8, "--site", "south", "--tag", "nightly", size=Size(1024, 0), started=1)

            cut = network.cut(_between([east + west, south]))
            trial.note("cut off the south")
            healed_at = time.monotonic() + (60 if full else 0)
            wait_for(
                "the south to be silent",
                lambda: federation.json("federationadmin", "list")[2]["state"] == "SILENT",
            )
            assert len(places(southern.job)) < southern.job.tasks
            southern.release()
            wait_for("the south to go on alone", lambda: len(places(southern.job)) == southern.job.tasks)
            assert set(places(southern.job)) == {"sc3"}
            assert set(places(load.hold(4, "--tag", "everywhere").job)) == {"sc1", "sc2"}
            assert str(southern.job.application) in _search_with_hadoop(federation, "nightly")

            time.sleep(max(0, healed_at - time.monotonic()))
            network.mend(cut)
            trial.note("healed")
            trial.recover()
