//! `app` and `node`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{SMALL, Sandbox, is_alive, sorted_lines, until};

fn keys(object: &Value) -> String {
    let keys: BTreeSet<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    Vec::from_iter(keys).join(" ")
}

#[test]
fn a_kill_frees_containers_in_every_subcluster() {
    let sandbox = Sandbox::up("");
    let id = sandbox.detach("-n 16", "gate never");
    let starts = sandbox.await_starts(16);
    assert_eq!(starts.iter().filter(|start| start.subcluster == "sc1").count(), 8);
    let held = || -> u64 {
        let nodes = sandbox.json("node list");
        nodes.as_array().unwrap().iter().map(|node| node["containers"].as_u64().unwrap()).sum()
    };
    until("the nodes list the tasks and the master", || held() == 17);

    sandbox.run(&format!("app kill {id} --reason enough")).succeeds();
    until("every container is freed", || held() == 0);
    assert!(starts.iter().all(|start| !is_alive(start.pid)));
    assert_eq!(sandbox.run(&format!("app wait {id}")).fails(1, &["was killed", "enough"]).stdout, "KILLED\n");
    sandbox.run(&format!("app kill {id}")).succeeds();
}

#[test]
fn a_detached_job_can_be_followed_awaited_and_read_afterwards() {
    let sandbox = Sandbox::up(SMALL);
    let id = sandbox.detach("-n 2", "echo before$I; echo warning$I >&2; gate go; echo after$I");
    let follower = sandbox.start(&format!("app logs --follow {id}"), &[]);
    until("the first lines are shown", || follower.stdout().lines().count() == 2);
    sandbox.run(&format!("app wait --timeout 100ms {id}")).fails_in_one_line(1, &["still RUNNING"]);
    let containers = sandbox.latest()["containers"].take();
    let task = containers.as_array().unwrap().iter().find(|container| container["master"] == false).unwrap();
    let task = task["id"].as_str().unwrap();

    sandbox.write("go", "");
    assert_eq!(sandbox.run(&format!("app wait {id}")).succeeds(), "SUCCEEDED\n");
    for ended in [follower.wait(), sandbox.run(&format!("app logs {id}"))] {
        assert!(ended.stderr.contains("warning1\n"), "{ended:#?}");
        assert_eq!(sorted_lines(&ended.succeeds()), ["after0", "after1", "before0", "before1"]);
    }
    let one = sandbox.run(&format!("app logs {id} --prefix --container {task}")).succeeds();
    assert_eq!(
        one.lines().map(|line| line.starts_with(&format!("{task}/stdout: "))).collect::<Vec<_>>(),
        [true; 2]
    );
}

#[test]
fn lists_filter_and_keep_odd_names_on_one_line() {
    let sandbox = Sandbox::up(SMALL);
    let name = "two\nlines \x1b[2J'; DROP TABLE applications; --";
    sandbox.start("run --name", &[name.as_ref(), "true".as_ref()]).wait().succeeds();
    let running = sandbox.detach("", "gate never");
    sandbox.await_starts(1);

    let table = sandbox.run("app list").succeeds();
    assert_eq!(table.lines().count(), 3, "{table}");
    assert!(table.contains("two\\nlines") && !table.contains('\x1b'), "{table}");

    let names = |options: &str| -> Vec<Value> {
        let list = sandbox.json(&format!("app list {options}"));
        list.as_array().unwrap().iter().map(|application| application["name"].clone()).collect()
    };
    assert_eq!(names("--user tester --queue default"), ["sh", name]);
    assert_eq!(names("--state finished,killed"), [name]);
    assert_eq!(names("--limit 1"), ["sh"]);
    assert_eq!(names("--user nobody").len(), 0);

    let status = sandbox.run(&format!("app status {running}")).succeeds();
    assert!(["RUNNING", "appattempt_", "container_"].iter().all(|word| status.contains(word)), "{status}");
}

#[test]
fn json_keeps_its_shape() {
    let sandbox = Sandbox::up(SMALL);
    let id = sandbox.detach("--memory 1g", "gate go");
    sandbox.await_starts(1);

    let application = "attempt diagnostics expires_at_ms final_status finished_at_ms home id label \
                       launched_at_ms name original_tracking_url priority progress queue state submitted_at_ms tags \
                       tracking_url type unmanaged usage user";
    assert_eq!(keys(&sandbox.json("app list")[0]), application);
    let status = sandbox.latest();
    let details = application.replace("attempt ", "attempt attempts containers ");
    assert_eq!(keys(&status), details.replace(" name ", " measured name ") + " waits");
    assert_eq!(
        keys(&status["usage"]),
        "containers memory_mib memory_mib_seconds preempted_containers vcore_seconds vcores waiting_containers"
    );
    assert_eq!(
        keys(&status["attempts"][0]),
        "diagnostics finished_at_ms id master_container master_node started_at_ms state"
    );
    assert_eq!(keys(&status["containers"][0]), "granted_at_ms id master node size subcluster used");
    assert_eq!([&status["id"], &status["user"], &status["queue"]], [&id, "tester", "root.default"]);

    let node = sandbox.json("node status sc1-nm1");
    assert_eq!(
        keys(&node),
        "capacity containers drain_deadline_ms fitness health_report id isolation label last_heard_at_ms name rack state \
         subcluster used web"
    );
    assert_eq!(node["capacity"], json!({"memory_mib": 4096, "vcores": 4}));
    assert_eq!(node["used"], json!({"memory_mib": 1024 + 64, "vcores": 1}));
    assert_eq!(sandbox.json("node list")[0]["web"], sandbox.daemon("sc1-nm1").web);
    assert_eq!(sandbox.json("node list --state lost"), json!([]));

    sandbox.write("go", "");
    assert_eq!(sandbox.json(&format!("app wait {id}"))["final_status"], "SUCCEEDED");
}

#[test]
fn users_who_have_gone_idle_cost_a_router_no_threads_and_no_files() {
    let sandbox = Sandbox::up("--subclusters 1 --nodes 0");
    let router = sandbox.daemon("router1");
    let held = || {
        ["task", "fd"].map(|what| std::fs::read_dir(format!("/proc/{}/{what}", router.pid)).unwrap().count())
    };
    let call_as = |users: std::ops::Range<u32>| {
        crate::sdk::within_limit(async {
            for user in users.map(|number| format!("user{number}").parse().unwrap()) {
                let client = steelwool_client::Client::connect(&[&router.web], user).await.unwrap();
                client.list(&Default::default()).await.unwrap();
            }
        });
    };
    call_as(0..5);
    let before = held();
    call_as(5..205);
    until("it is as small as before", || held().iter().zip(before).all(|(now, before)| *now <= before + 10));
}
