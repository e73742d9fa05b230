//! The load generator against a Router and three ResourceManagers, at several paces and through the loss of their leader.
#![cfg(test)]

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use steelwool_client::{Client, current_user};
use steelwool_daemon::Daemon;
use steelwool_model::{ApplicationFilter, MemberState};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

const NODES: u64 = 12;
const CONTAINERS: u64 = 40;
/// The probe is one of them.
const MASTERS: u64 = 4;

struct Rig {
    client: Client,
    /// The ResourceManagers, whose ids are their indexes.
    members: Vec<Daemon>,
    load: Child,
    reports: Lines<BufReader<ChildStdout>>,
    _folder: TempDir,
}

async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let wait = async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.expect(what)
}

/// On a loopback address of this test's own, so that nothing else takes a port before its daemon binds it.
fn free_addresses(test: u8) -> Vec<String> {
    let [.., high, low] = std::process::id().to_be_bytes();
    let host = Ipv4Addr::new(127, 100 + test, high, low);
    let listeners: Vec<_> = (0..7).map(|_| TcpListener::bind((host, 0)).unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}

fn start_daemons(folder: &Path, addresses: &[String]) -> Vec<Daemon> {
    let store = format!("sqlite://{}/store.db", folder.display());
    let router = json!({"id": "router", "store": store, "server": {"listen": addresses[6]}});
    tokio::spawn(steelwool_router::run(
        serde_json::from_value(router).unwrap(),
        Daemon::new("router", "router"),
    ));
    let member =
        |n: usize| json!({"id": n.to_string(), "address": addresses[n], "raft-address": addresses[n + 3]});
    let start = |n: usize| {
        let config = json!({
            "id": n.to_string(),
            "subcluster": "east",
            "data": folder.join(n.to_string()),
            "routers": [addresses[6]],
            "members": [member(0), member(1), member(2)],
            "server": {"listen": addresses[n]},
        });
        let daemon = Daemon::new("rm", &n.to_string());
        tokio::spawn(steelwool_subcluster_rm::run(serde_json::from_value(config).unwrap(), daemon.clone()));
        daemon
    };
    (0..3).map(start).collect()
}

impl Rig {
    /// Returns once the masters hold their containers.
    async fn start(test: u8) -> Self {
        Self::start_with(test, "--batch 2", MASTERS).await
    }

    async fn start_with(test: u8, more: &str, masters: u64) -> Self {
        let (folder, addresses) = (TempDir::new().unwrap(), free_addresses(test));
        let (members, router) = (start_daemons(folder.path(), &addresses), &addresses[6]);
        eventually("the members are ready", async || members.iter().try_for_each(Daemon::readiness).ok())
            .await;
        let client = Client::connect(&[router], current_user().unwrap()).await.unwrap();
        let options = format!(
            "--router {router} --nodes {NODES} --nodes-per-connection 2 --processes 2 --masters {} \
             --containers {CONTAINERS} --probe {more}",
            MASTERS - 1
        );
        let mut command = Command::new(env!("CARGO_BIN_EXE_steelwool-load"));
        command.args(options.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut load = command.kill_on_drop(true).spawn().unwrap();
        let reports = BufReader::new(load.stdout.take().unwrap()).lines();
        let mut rig = Self { client, members, load, reports, _folder: folder };
        assert_eq!(rig.read().await.unwrap()["full_masters"], masters);
        rig
    }

    /// What it has said, if it has ended instead.
    async fn read(&mut self) -> Result<Value, String> {
        if let Some(line) = self.reports.next_line().await.unwrap() {
            return Ok(serde_json::from_str(&line).unwrap());
        }
        let mut said = Vec::new();
        tokio::io::copy(self.load.stderr.as_mut().unwrap(), &mut said).await.unwrap();
        Err(String::from_utf8(said).unwrap())
    }

    async fn report(&mut self) -> Result<Value, String> {
        self.say("").await
    }

    async fn say(&mut self, line: &str) -> Result<Value, String> {
        self.load.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
        self.read().await
    }

    /// Gives the grants, the ends and the containers that still run.
    async fn audit(mut self) -> [u64; 3] {
        drop(self.load.stdin.take());
        let audit = self.read().await.unwrap();
        assert!(self.load.wait().await.unwrap().success());
        ["grants", "ends", "running"].map(|name| audit[name].as_u64().unwrap())
    }
}

#[tokio::test]
async fn grants_go_on_under_a_new_leader_and_pass_the_audit() {
    let mut rig = Rig::start(0).await;
    let leader = eventually("a member leads", async || {
        rig.client.members().await.unwrap().into_iter().find(|member| member.state == MemberState::Active)
    });
    let leader = &rig.members[leader.await.id.parse::<usize>().unwrap()];
    leader.stop();
    leader.wait().await.unwrap();
    let stopped = u64::try_from(std::time::UNIX_EPOCH.elapsed().unwrap().as_micros()).unwrap();
    eventually("the next leader serves everyone", async || {
        let report = rig.report().await.unwrap();
        (report["nodes"] == NODES && report["all_served_since"].as_u64() > Some(stopped)).then_some(())
    })
    .await;

    let [grants, ends, running] = rig.audit().await;
    assert_eq!((running, grants), (CONTAINERS + MASTERS, CONTAINERS + ends));
}

#[tokio::test]
async fn masters_that_poll_as_stock_ones_do_follow_each_new_pace() {
    let mut rig = Rig::start_with(2, "--batch 0 --poll 1ms --slots 20 --lone-nodes 3", MASTERS).await;
    // Only the probe is at work.
    assert!(rig.report().await.unwrap()["running"].as_u64().unwrap() < MASTERS + CONTAINERS);
    // The first wants more than the nodes hold, and the second less than is then still open.
    for pace in ["--batch 100 --top-up --poll 1ms", "--batch 5 --top-up --poll 5ms"] {
        let before = rig.say(pace).await.unwrap()["grants"].as_u64().unwrap();
        eventually(pace, async || {
            (rig.report().await.unwrap()["grants"].as_u64()? > before + 500).then_some(())
        })
        .await;
    }
    let [grants, ends, running] = rig.audit().await;
    assert_eq!((running, grants), (CONTAINERS + MASTERS, CONTAINERS + ends));
}

#[tokio::test]
async fn a_tenant_runs_each_task_of_its_day_once() {
    let job = |at_ms, nodes| json!({"at_ms": at_ms, "tasks": 2, "task_ms": 1, "nodes": nodes});
    let day = json!([{"queue": "default", "days": [[job(0, vec![3, 7]), job(150, vec![])]]}]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, day.to_string()).unwrap();
    let options = format!("--batch 0 --slots 20 --day {}", file.path().display());
    let mut rig = Rig::start_with(3, &options, MASTERS + 1).await;

    rig.say("--batch 0").await.unwrap();
    let mut totals = [0; 3];
    eventually("the day is over", async || {
        let diary = rig.report().await.unwrap()["diary"].take();
        totals[0] += diary["finished_tasks"].as_u64()?;
        totals[1] += diary["waits_ms"].as_array()?.len() as u64;
        totals[2] += diary["on_named_node"].as_u64()?;
        (totals[0] == 4).then_some(())
    })
    .await;
    assert_eq!(totals, [4, 4, 2]);
    rig.audit().await;
}

#[tokio::test]
async fn containers_that_end_unbidden_fail_the_run() {
    let mut rig = Rig::start(1).await;
    let victim = rig.client.list(&ApplicationFilter::default()).await.unwrap()[0].id;
    rig.client.kill(victim, "to be noticed").await.unwrap();
    let said = eventually("it notices", async || rig.report().await.err()).await;
    assert!(said.contains("was killed") || said.contains("to be noticed"), "{said}");
    assert!(!rig.load.wait().await.unwrap().success());
}
