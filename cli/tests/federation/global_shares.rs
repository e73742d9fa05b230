//! Guarantees and maxima over the sum of the subclusters.

use std::fs::File;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Sandbox, until};

/// Each subcluster has one node of `places` containers, masters included.
fn federation(places: u64, more_options: &str, queues: &str, policies: &str) -> Sandbox {
    let queues = format!("containers.minimum = {{ memory = '128m', vcores = 1 }}\n{queues}");
    let size = format!("--nodes 1 --node-memory {}m --node-vcores {places}", places * 128);
    let options = format!("{size} {more_options} --queues queues.toml --policies policies.toml");
    Sandbox::with_files(&options, &[("queues.toml", &queues), ("policies.toml", policies)])
}

/// The tasks last as long as the file that it gives is open.
fn occupy(sandbox: &Sandbox, queue: &str, tasks: u64) -> File {
    let gate = File::create(sandbox.path(queue)).unwrap();
    gate.lock().unwrap();
    let options = format!("--queue {queue} -n {tasks} --memory 128m");
    sandbox.detach(&options, &format!(r#"exec flock --shared "$SANDBOX/{queue}" true"#));
    gate
}

/// How many containers a queue has in each subcluster that answers.
fn held(sandbox: &Sandbox, queue: &str) -> Vec<u64> {
    let status = sandbox.json(&format!("queue status {queue}"));
    let subclusters = status["partitions"].as_array().unwrap();
    subclusters.iter().filter_map(|it| Some(it["used"]["memory_mib"].as_u64()? / 128)).collect()
}

#[test]
fn a_queue_confined_to_one_subcluster_gets_its_half_of_both_there() {
    let queues = "preemption.grace = '1s'\nqueues.a.share = '50%'\nqueues.b.share = '50%'";
    let policies = "queues.a.subclusters = ['sc1']\nqueues.b.home-weights = { sc1 = 1 }";
    let sandbox = federation(100, "", queues, policies);
    let _b = occupy(&sandbox, "b", 199);
    until("b fills both", || held(&sandbox, "b") == [100, 100]);
    let _a = occupy(&sandbox, "a", 99);
    until("each has its half, but for b's master", || {
        held(&sandbox, "a") == [99, 0] && held(&sandbox, "b") == [1, 100]
    });
    assert!(
        sandbox.json("app list").as_array().unwrap().iter().all(|it| it["attempt"] == 1),
        "no master was preempted"
    );
}

#[test]
fn a_maximum_is_federation_wide_and_a_silent_subcluster_keeps_its_slice_of_it() {
    let queues = "queues.capped.maximum = { memory = '1536m' }\nqueues.default = {}";
    let sandbox = federation(16, "--routers 2", queues, "queues.capped.subclusters = ['sc1']");
    let gate = occupy(&sandbox, "capped", 30);
    until("one subcluster has all of it", || held(&sandbox, "capped") == [12, 0]);

    // The other Router takes the lease, and goes on from the stored round.
    let holder = sandbox.json("federationadmin shares")["router"].as_str().unwrap().to_owned();
    sandbox.daemon(&holder).kill();
    until("the lease has passed", || sandbox.json("federationadmin shares")["router"] != holder);

    let signal =
        |signal| kill_process(Pid::from_raw(sandbox.daemon("sc1-rm1").pid).unwrap(), signal).unwrap();

    signal(Signal::STOP);
    until("it counts as silent", || sandbox.json("federationadmin list")[0]["state"] == "SILENT");
    sandbox.run("federationadmin policy rollback 0").succeeds();
    let late = sandbox.hold("late", "--queue capped --memory 128m");
    assert_eq!(late.await_wait("queue_maximum")["subcluster"], "sc2");
    sandbox.run("run --memory 128m -- true").succeeds();
    assert_eq!(held(&sandbox, "capped"), [0], "though sc2 has room, and has run another queue's job");

    signal(Signal::CONT);
    drop(gate);
    late.await_starts(1);
    late.finish();
}
