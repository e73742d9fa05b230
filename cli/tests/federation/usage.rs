//! `usage`.

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually, until};
use crate::held::assert_holds;

/// A test that runs over the turn of a month must still see all that it used.
const USAGE: &str = "usage --from 2020-01-01";

fn seconds(row: &Value, key: &str) -> u64 {
    row[key].as_u64().unwrap_or(0)
}

#[test]
fn wrong_options_are_refused_before_any_call() {
    let sandbox = Sandbox::new();
    sandbox.run("usage --from 01/02/2026").fails(2, &["year-month-day"]);
    sandbox.run("usage --from 2026-02-01 --to 2026-01-31").fails_in_one_line(2, &["2026-02-01, is after"]);
    sandbox.run("usage --by queue,site").fails(2, &["site", "subcluster"]);
    sandbox.run("usage --csv --json").fails(2, &["--csv"]);
}

#[test]
fn running_jobs_count_and_the_figures_outlast_their_subcluster() {
    let sandbox = Sandbox::with_files(
        "--nodes 1 --queues queues.toml --config gpus.toml",
        &[("queues.toml", "queues = { default = {}, etl = {} }"), ("gpus.toml", "resources.gpu = 2")],
    );
    assert_holds(&sandbox.run("usage").succeeds(), &["Nothing was used from "]);
    let job = sandbox.hold("job", "--queue etl --subcluster sc2 --memory 1g --vcores 2 --resource gpu=1");
    let running = eventually("the running job is counted", || {
        Some(sandbox.json(USAGE)["rows"][0].take()).filter(|row| seconds(row, "vcore_seconds") >= 5)
    });
    assert_eq!((&running["queue"], running.get("user")), (&json!("root.etl"), None));
    assert!(seconds(&running, "memory_mib_seconds") >= 2048, "{running}");
    assert!(seconds(&running["other_seconds"], "yarn.io/gpu") >= 2, "{running}");
    job.finish();
    until("its room is free", || sandbox.queue("root").unwrap()["containers"] == 0);

    let report = sandbox.json(&format!("{USAGE} --by user,subcluster"));
    assert_eq!([&report["from"], &report["missing"]], [&json!("2020-01-01"), &json!([])]);
    let row = &report["rows"][0];
    let (memory, vcores) = (seconds(row, "memory_mib_seconds"), seconds(row, "vcore_seconds"));
    assert!(vcores.abs_diff(seconds(&job.status()["usage"], "vcore_seconds")) <= 1, "{row}");
    let csv = format!(
        "user,subcluster,memory_mib_seconds,vcore_seconds,yarn.io/gpu_seconds\ntester,sc2,{memory},{vcores},{}\n",
        row["other_seconds"]["yarn.io/gpu"]
    );
    let as_csv = format!("{USAGE} --by user,subcluster --csv");
    assert_eq!(sandbox.run(&as_csv).succeeds(), csv);
    assert_holds(&sandbox.run(USAGE).succeeds(), &["From 2020-01-01 to ", "GIB-HOURS", "\nroot.etl "]);

    let by_day = sandbox.json(&format!("{USAGE} --by day"))["rows"][0].take();
    let day = by_day["day"].as_str().unwrap();
    assert_eq!(sandbox.json(&format!("usage --from {day} --to {day} --by day"))["rows"], json!([by_day]));
    assert_eq!(sandbox.json("usage --to 2020-01-31")["rows"], json!([]));

    sandbox.daemon("sc2-rm1").kill();
    assert_eq!(sandbox.run(&as_csv).fails(0, &["subcluster sc2 does not answer"]).stdout, csv);
    assert_eq!(sandbox.json(USAGE)["missing"], json!(["sc2"]));
}
