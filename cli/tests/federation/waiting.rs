//! Reasons for waiting: `app why`, what `run` prints, and `run --dry-run`.

use serde_json::{Value, json};

use crate::harness::{SMALL, Sandbox, until};
use crate::held::assert_holds;

/// Masters are as large as tasks here, so `small` holds a master and three tasks.
const QUEUES: &str = r#"
    containers.minimum = { memory = "512m" }
    max-priority = 5
    queues.small.maximum = { memory = "2g" }
    queues.single.max-running = 1
    queues.crowded.master-share = "1%"
"#;

#[test]
fn tasks_that_wait_for_a_queues_maximum_say_so_once() {
    let sandbox = Sandbox::with_queues(SMALL, QUEUES);
    let run = sandbox.job("--queue small -n 5", "gate go");
    let reason = "queue root.small is at its maximum, 2 of 2 GiB";
    until("`run` gives the reason", || run.stderr().contains(reason));

    let id = sandbox.latest()["id"].as_str().unwrap().to_owned();
    let why = sandbox.json(&format!("app why {id}"));
    assert_eq!(
        why["waits"],
        json!([{
            "subcluster": "sc1", "master": false, "count": 2, "size": {"memory_mib": 512, "vcores": 1},
            "label": null, "cause": "queue_maximum", "ahead": 0, "reason": reason,
            "shortage": {"resource": "memory-mb", "used": 2048, "limit": 2048},
            "remedy": "ask for less, move to another queue, or have its maximum raised",
        }])
    );
    assert_eq!(sandbox.latest()["waits"], why["waits"]);
    for verb in ["why", "status"] {
        let text = sandbox.run(&format!("app {verb} {id}")).succeeds();
        assert_holds(
            &text,
            &["2 containers of 512 MiB and 1 vcore, in sc1", reason, "have its maximum raised"],
        );
    }

    sandbox.write("go", "");
    let ended = run.wait().fails(0, &[&id, "2 containers", "have its maximum raised"]);
    assert_eq!(ended.stderr.matches(reason).count(), 1, "{ended:#?}");
    assert_holds(&sandbox.run(&format!("app why {id}")).succeeds(), &["it has ended", "succeeded"]);
}

#[test]
fn a_master_that_a_limit_holds_back_says_which() {
    let sandbox = Sandbox::with_queues(SMALL, QUEUES);
    let first = sandbox.hold("first", "--queue single");
    first.await_starts(1);
    assert_holds(&sandbox.run(&format!("app why {}", first.id)).succeeds(), &["waits for nothing"]);

    let run = sandbox.job("--queue single", "true");
    let reason = "queue root.single is at its limit of 1 running application";
    until("`run` gives the reason", || run.stderr().contains(reason));
    let status = sandbox.latest();
    assert_eq!([&status["state"], &status["waits"][0]["cause"]], ["ACCEPTED", "running_limit"]);
    assert_holds(status["diagnostics"].as_str().unwrap(), &[reason]);
    let why = sandbox.run(&format!("app why {}", status["id"].as_str().unwrap())).succeeds();
    assert_holds(&why, &["its ApplicationMaster has not started", reason, "wait for one to end"]);
    assert_eq!(sandbox.queue("root.single").unwrap()["pending_applications"], 1);
    first.finish();
    run.wait().fails(0, &["for the ApplicationMaster"]);

    sandbox.hold("one", "--queue crowded").await_starts(1);
    let other = sandbox.hold("other", "--queue crowded");
    let wait = other.await_wait("master_limit");
    assert_eq!((&wait["master"], &wait["shortage"]["used"]), (&json!(true), &json!(512)));
    sandbox.run(&format!("app kill {} --reason enough", other.id)).succeeds();
    assert_holds(&sandbox.run(&format!("app why {}", other.id)).succeeds(), &["was killed", "enough"]);
}

#[test]
fn a_dry_run_tells_what_would_happen_and_submits_nothing() {
    let sandbox = Sandbox::with_queues(SMALL, QUEUES);
    let dry_run = |options: &str| sandbox.run(&format!("run --dry-run {options} -- true"));
    let json = |options: &str| -> Value {
        serde_json::from_str(&dry_run(&format!("--json {options}")).succeeds()).unwrap()
    };
    until("its maximum has a slice", || json("--queue small")["starts_now"] == true);
    assert_eq!(
        json("--queue small -n 2 --priority 9"),
        json!({
            "queue": "root.small", "priority": 5, "home": "sc1", "starts_now": true,
            "tasks_at_once": {"sc1": 2}, "waits": [],
        })
    );
    let partly = dry_run("--queue small -n 5").succeeds();
    assert_holds(&partly, &["root.small", "yes, with 3 of its 5 tasks", "3 tasks in sc1", "maximum"]);
    assert_eq!(json("--queue small -n 4 --gang")["starts_now"], false);
    dry_run("--queue nightly").fails_in_one_line(1, &["nightly"]);
    dry_run("--queue small --memory 64g").fails_in_one_line(1, &["64 GiB"]);
    assert_eq!(sandbox.json("app list"), json!([]));

    sandbox.hold("first", "--queue single").await_starts(1);
    let held = dry_run("--queue single").succeeds();
    assert_holds(&held, &["no, its ApplicationMaster would wait", "limit of 1 running application"]);
}
