//! A whole subcluster falls silent. Its ResourceManager is paused, so that its containers run on unseen.

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Sandbox, is_alive, until};
use crate::held::assert_holds;

const QUEUES: &str = "queues.default = {}\nqueues.restarts = {}\nqueues.spans = {}";
const POLICIES: &str = "
    [queues.root]
    home = 'priority'
    home-weights = { sc1 = 2, sc2 = 1 }
    split = 'home'
    [queues.restarts]
    restart-after = '10s'
    [queues.spans]
    home-weights = { sc2 = 1 }
    split = 'broadcast'
";

fn signal_first(sandbox: &Sandbox, signal: Signal) {
    kill_process(Pid::from_raw(sandbox.daemon("sc1-rm1").pid).unwrap(), signal).unwrap();
}

fn await_state(sandbox: &Sandbox, state: &str) {
    until(&format!("sc1 is {state}"), || sandbox.json("federationadmin list")[0]["state"] == state);
}

fn alive_in(sandbox: &Sandbox, subcluster: &str) -> usize {
    sandbox.starts().iter().filter(|it| it.subcluster == subcluster && is_alive(it.pid)).count()
}

fn federation() -> Sandbox {
    let options = "--nodes 1 --node-vcores 16 --queues queues.toml --policies policies.toml";
    Sandbox::with_files(options, &[("queues.toml", QUEUES), ("policies.toml", POLICIES)])
}

#[test]
fn applications_wait_for_a_silent_home_unless_their_queue_restarts_them() {
    let sandbox = federation();
    let (waits, restarts) = (sandbox.hold("waits", ""), sandbox.hold("restarts", "--queue restarts"));
    sandbox.await_starts(2);
    signal_first(&sandbox, Signal::STOP);
    await_state(&sandbox, "SILENT");
    let later = sandbox.hold("later", "");
    later.await_starts(1);
    assert_eq!(later.status()["home"], "sc2");
    assert_holds(
        &sandbox.run(&format!("app why {}", waits.id)).succeeds(),
        &["its home sc1 does not answer", "declare-lost"],
    );

    assert_eq!(waits.status()["waits"][0]["cause"], "subcluster_silent");

    restarts.await_starts(2);
    assert_eq!((&restarts.status()["home"], &restarts.status()["attempt"]), (&"sc2".into(), &10_001.into()));
    signal_first(&sandbox, Signal::CONT);
    until("the old copy is ended", || alive_in(&sandbox, "sc1") == 1);
    for job in [&waits, &restarts, &later] {
        job.finish();
    }
    assert_eq!([waits.started(), restarts.started(), later.started()], [1, 2, 1]);
}

#[test]
fn a_subcluster_that_is_declared_lost_gives_up_its_work_and_comes_back_empty_and_drained() {
    let sandbox = federation();
    let (homed, spans) = (sandbox.hold("homed", ""), sandbox.hold("spans", "--queue spans -n 2"));
    sandbox.await_starts(3);
    sandbox.run("federationadmin declare-lost sc1 --yes").fails(1, &["still reports"]);
    signal_first(&sandbox, Signal::STOP);
    await_state(&sandbox, "SILENT");
    sandbox.run("federationadmin deregister sc1").fails(1, &["declare-lost sc1"]);
    sandbox.run("federationadmin declare-lost sc1 --yes").succeeds();
    homed.await_starts(2);
    spans.await_starts(3);
    assert_eq!([alive_in(&sandbox, "sc1"), alive_in(&sandbox, "sc2")], [2, 3]);
    sandbox.run("federationadmin deregister sc1").succeeds();

    signal_first(&sandbox, Signal::CONT);
    await_state(&sandbox, "DRAINED");
    until("what it still ran is ended", || alive_in(&sandbox, "sc1") == 0);
    homed.finish();
    spans.finish();
    sandbox.run("federationadmin resume sc1").succeeds();
    assert_eq!(sandbox.job("", "echo $STEELWOOL_SUBCLUSTER").wait().succeeds().trim(), "sc1");
}

#[test]
fn app_why_names_what_keeps_an_application_from_room_and_from_a_home() {
    let policies = "queues.root.subclusters = ['sc1']";
    let sandbox = Sandbox::with_files("--nodes 1 --policies policies.toml", &[("policies.toml", policies)]);
    let job = sandbox.hold("job", "-n 8");
    assert_eq!(job.await_wait("barred")["subcluster"], "sc2");
    signal_first(&sandbox, Signal::STOP);
    await_state(&sandbox, "SILENT");
    assert_holds(
        &sandbox.run("yarn federationadmin -subCluster -getSubClusters").succeeds(),
        &["SC_UNHEALTHY"],
    );
    sandbox.run("yarn federationadmin declare-lost sc1 --yes").succeeds();
    job.await_wait("homeless");
    let why = sandbox.run(&format!("app why {}", job.id)).succeeds();
    assert_holds(
        &why,
        &["it has no home", "sc1 was lost", "may not use sc2: the queue is confined to others"],
    );
}
