//! Unmanaged masters, second attempts, lifetimes and signals, through the SDK.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, SystemTime};

use steelwool_client::{Client, Event, Master};
use steelwool_model::{
    ApplicationId, ApplicationSpec, ApplicationState, AttemptState, ContainerEnd, ContainerId, ExitStatus,
    FinalStatus, Grant, LaunchSpec, Registration, Resources, Signal, Timestamp,
};

use crate::harness::{SMALL, Sandbox, eventually, is_alive, kill, until};
use crate::sdk::{KEY, exact, within_limit};

const HOUR: Duration = Duration::from_secs(3600);

/// The first Router is the one in use.
async fn connect(sandbox: &Sandbox) -> Client {
    let routers = sandbox.daemons().into_iter().filter(|daemon| daemon.role == "router");
    let routers: Vec<_> = routers.map(|router| router.web).collect();
    Client::connect(&routers, "ada".parse().unwrap()).await.unwrap()
}

async fn submit(client: &Client, spec: &ApplicationSpec) -> ApplicationId {
    let id = client.new_application().await.unwrap().id;
    client.submit(id, spec).await.unwrap();
    id
}

/// Runs `prelude` in the sandbox, writes its process id to the file `name`, and lasts until the file `go` exists.
fn waiter(sandbox: &Sandbox, prelude: &str, name: &str) -> LaunchSpec {
    let script = format!(
        r#"cd "$0"; {prelude}
           echo $$ >> "{name}"; while [ -d "$0" ] && [ ! -e go ]; do sleep 0.1; done"#
    );
    exact(&["sh", "-c", &script, sandbox.path("").to_str().unwrap()])
}

fn task(sandbox: &Sandbox) -> LaunchSpec {
    waiter(sandbox, "", "$CONTAINER_ID")
}

/// An application whose masters only hand their tokens to the test.
fn managed(sandbox: &Sandbox) -> ApplicationSpec {
    let prelude = r#"N=$(echo "$CONTAINER_ID" | cut -d_ -f5)
                     cp "$STEELWOOL_TOKEN_FILE" token$N; echo "$STEELWOOL_SCHEDULER" > scheduler$N"#;
    ApplicationSpec::new("managed", Resources::new(128, 0), waiter(sandbox, prelude, "master$N"))
}

/// It is a failure if the file has a second line, from a second start.
fn line_of(sandbox: &Sandbox, name: &str) -> String {
    let line = || Some(fs::read_to_string(sandbox.path(name)).ok()?.strip_suffix('\n')?.to_owned());
    let line = eventually(&format!("{name} is written"), line);
    assert!(!line.contains('\n'), "{name} was started twice");
    line
}

fn pid_of(sandbox: &Sandbox, name: impl ToString) -> i32 {
    line_of(sandbox, &name.to_string()).parse().unwrap()
}

fn master_pid(sandbox: &Sandbox, attempt: u32) -> i32 {
    pid_of(sandbox, format!("master{attempt:02}"))
}

async fn register(sandbox: &Sandbox, attempt: u32) -> Master {
    let scheduler = line_of(sandbox, &format!("scheduler{attempt:02}"));
    let token = sandbox.path(&format!("token{attempt:02}"));
    Master::register_at(&scheduler, &token, Registration::default()).await.unwrap()
}

async fn grants(master: &mut Master, count: usize) -> Vec<Grant> {
    let mut grants = Vec::new();
    while grants.len() < count {
        for event in master.events().await.unwrap() {
            let Event::Granted(grant) = event else { panic!("not a grant: {event:?}") };
            grants.push(grant);
        }
    }
    assert_eq!(grants.len(), count);
    grants
}

async fn ends(master: &mut Master, count: usize) -> Vec<ContainerEnd> {
    let mut ends = Vec::new();
    while ends.len() < count {
        for event in master.events().await.unwrap() {
            let Event::Ended(end) = event else { panic!("not an end: {event:?}") };
            ends.push(end);
        }
    }
    ends
}

/// Returns once they run. Nothing may happen to the master meanwhile.
async fn start(sandbox: &Sandbox, master: &mut Master, grants: &[Grant], spec: &LaunchSpec) {
    grants.iter().for_each(|grant| master.start(grant.clone(), spec.clone()));
    while !grants.iter().all(|grant| sandbox.path(&grant.container.to_string()).exists()) {
        let events = tokio::time::timeout(Duration::from_millis(25), master.events()).await;
        assert!(events.is_err(), "{events:?}");
    }
}

fn ids(grants: &[Grant]) -> BTreeSet<ContainerId> {
    grants.iter().map(|grant| grant.container).collect()
}

fn subclusters(containers: &BTreeSet<ContainerId>) -> usize {
    containers.iter().map(|container| container.subcluster()).collect::<BTreeSet<_>>().len()
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

async fn pass(time: Timestamp) {
    tokio::time::sleep(time.since(now()) + Duration::from_millis(1)).await;
}

#[test]
fn an_unmanaged_master_carries_on_through_another_router() {
    let sandbox = Sandbox::up("--routers 2 --nodes 1");
    // With the second one dead for now, the first is sure to be the one in use.
    sandbox.daemon("router2").kill();
    within_limit(async {
        let client = connect(&sandbox).await;
        let id = submit(&client, &ApplicationSpec::unmanaged("outside")).await;
        let mut master = Master::register_unmanaged(&client, id, Registration::default()).await.unwrap();
        master.ask(KEY, 3);
        let mut held = grants(&mut master, 3).await;
        start(&sandbox, &mut master, &held, &task(&sandbox)).await;
        sandbox.run("up --detach").succeeds();
        assert_eq!(sandbox.json(&format!("app status {id}"))["unmanaged"], true);

        // The Router dies with grants made that the master has yet to take.
        master.ask(KEY, 4);
        held.extend(master.events().await.unwrap().into_iter().map(|event| match event {
            Event::Granted(grant) => grant,
            other => panic!("not a grant: {other:?}"),
        }));
        sandbox.daemon("router1").kill();
        held.extend(grants(&mut master, 7 - held.len()).await);
        start(&sandbox, &mut master, &held[3..], &task(&sandbox)).await;

        let held = ids(&held);
        assert_eq!((held.len(), subclusters(&held)), (7, 2));
        assert!(held.iter().all(|container| is_alive(pid_of(&sandbox, container))));
        let listed = client.containers(id.attempt(1)).await.unwrap();
        assert_eq!(listed.iter().map(|container| container.id).collect::<BTreeSet<_>>(), held);

        sandbox.write("go", "");
        let ends = ends(&mut master, 7).await;
        assert!(ends.iter().all(|end| end.status == ExitStatus::SUCCESS), "{ends:?}");
        assert_eq!(ends.iter().map(|end| end.container).collect::<BTreeSet<_>>(), held);
        master.finish(FinalStatus::Succeeded, "").await.unwrap();
        assert_eq!(client.wait(id).await.unwrap().final_status, FinalStatus::Succeeded);
    });
}

#[test]
fn the_next_attempt_inherits_running_containers_in_both_subclusters() {
    let sandbox = Sandbox::up("--nodes 1");
    within_limit(async {
        let (client, mut spec) = (connect(&sandbox).await, managed(&sandbox));
        spec.keep_containers = true;
        let id = submit(&client, &spec).await;
        let mut first = register(&sandbox, 1).await;
        first.ask(KEY, 6);
        let held = grants(&mut first, 6).await;
        start(&sandbox, &mut first, &held, &task(&sandbox)).await;
        let held = ids(&held);
        assert_eq!(subclusters(&held), 2);
        drop(first);
        kill(master_pid(&sandbox, 1));

        let mut second = register(&sandbox, 2).await;
        assert_eq!(ids(&second.registered().inherited), held);
        assert!(held.iter().all(|container| is_alive(pid_of(&sandbox, container))));
        let status = sandbox.run(&format!("yarn container -status {}", held.first().unwrap())).succeeds();
        assert!(status.contains("\tState : RUNNING\n"), "{status}");

        second.ask(KEY, 2);
        let more = grants(&mut second, 2).await;
        assert_eq!(subclusters(&ids(&more)), 2, "its own grants can be started, in the old legs too");
        start(&sandbox, &mut second, &more, &task(&sandbox)).await;

        // The first and the last are in different subclusters.
        let stopped = [*held.first().unwrap(), *held.last().unwrap()];
        stopped.into_iter().for_each(|container| second.stop(container));
        for end in ends(&mut second, 2).await {
            assert!(
                stopped.contains(&end.container) && end.status == ExitStatus::STOPPED_BY_MASTER,
                "{end:?}"
            );
        }
        second.finish(FinalStatus::Succeeded, "").await.unwrap();
        until("the others end with it", || {
            !held.iter().any(|container| is_alive(pid_of(&sandbox, container)))
        });
        kill(master_pid(&sandbox, 2));
        assert_eq!(client.wait(id).await.unwrap().final_status, FinalStatus::Succeeded);
    });
}

#[test]
fn containers_end_with_their_attempt_unless_they_are_kept() {
    let sandbox = Sandbox::up("--nodes 1");
    within_limit(async {
        let client = connect(&sandbox).await;
        let id = submit(&client, &managed(&sandbox)).await;
        let mut first = register(&sandbox, 1).await;
        first.ask(KEY, 6);
        let held = grants(&mut first, 6).await;
        start(&sandbox, &mut first, &held, &task(&sandbox)).await;
        client.fail_attempt(id.attempt(1)).await.unwrap();

        assert_eq!(register(&sandbox, 2).await.registered().inherited, []);
        until("they have ended", || !held.iter().any(|grant| is_alive(pid_of(&sandbox, grant.container))));
        kill(master_pid(&sandbox, 2));
        assert_eq!(client.wait(id).await.unwrap().state, ApplicationState::Failed);
        let states: Vec<_> = client.attempts(id).await.unwrap().iter().map(|attempt| attempt.state).collect();
        assert_eq!(states, [AttemptState::Failed; 2]);
    });
}

#[test]
fn only_failures_within_the_window_count() {
    let sandbox = Sandbox::up(SMALL);
    within_limit(async {
        let (client, mut spec) = (connect(&sandbox).await, managed(&sandbox));
        let window = Duration::from_millis(300);
        spec.failure_window = Some(window);
        let id = submit(&client, &spec).await;
        for attempt in 1..=3 {
            let pid = master_pid(&sandbox, attempt);
            pass(now() + window).await;
            kill(pid);
        }
        master_pid(&sandbox, 4);
        client.kill(id, "").await.unwrap();

        let mut spec = ApplicationSpec::new("failing", spec.master_size, exact(&["false"]));
        (spec.max_attempts, spec.failure_window) = (3, Some(HOUR));
        let report = client.wait(submit(&client, &spec).await).await.unwrap();
        assert_eq!((report.state, report.attempt), (ApplicationState::Failed, Some(3)));
    });
}

#[test]
fn a_lifetime_runs_out_unless_it_is_extended() {
    let sandbox = Sandbox::up(SMALL);
    within_limit(async {
        let client = connect(&sandbox).await;
        let (mut extended, mut doomed) = (ApplicationSpec::unmanaged("extended"), managed(&sandbox));
        // Long enough for one call on a busy machine.
        let lifetime = Duration::from_secs(8);
        (extended.lifetime, doomed.lifetime) = (Some(lifetime), Some(lifetime));
        let extended = submit(&client, &extended).await;
        let end = now() + HOUR;
        client.set_expiry(extended, end).await.unwrap();
        let doomed = submit(&client, &doomed).await;
        let master = master_pid(&sandbox, 1);

        let report = client.wait(doomed).await.unwrap();
        assert_eq!((report.state, report.final_status), (ApplicationState::Killed, FinalStatus::Killed));
        assert_eq!(report.expires_at, Some(report.submitted_at + lifetime));
        assert!(
            report.finished_at >= report.expires_at && report.diagnostics.contains("lifetime"),
            "{report:?}"
        );
        until("its master has ended", || !is_alive(master));

        let status = sandbox.json(&format!("app status {extended}"));
        assert_eq!(
            (status["state"].as_str(), status["expires_at_ms"].as_u64()),
            (Some("ACCEPTED"), Some(end.0))
        );
        let text = sandbox.run(&format!("app status {extended}")).succeeds();
        assert!(
            ["unmanaged", "which ends in 5", "/proxy/application_"].iter().all(|part| text.contains(part)),
            "{text}"
        );
    });
}

#[test]
fn signals_reach_containers_in_both_subclusters() {
    let sandbox = Sandbox::up("--nodes 1 --node-vcores 1");
    within_limit(async {
        let client = connect(&sandbox).await;
        let id = submit(&client, &ApplicationSpec::unmanaged("signalled")).await;
        let mut master = Master::register_unmanaged(&client, id, Registration::default()).await.unwrap();
        master.ask(KEY, 2);
        let held = grants(&mut master, 2).await;
        start(&sandbox, &mut master, &held, &waiter(&sandbox, "trap 'exit 7' TERM", "$CONTAINER_ID")).await;

        for (grant, (signal, status)) in held.iter().zip([(Signal::Terminate, 7), (Signal::Kill, 137)]) {
            client.signal(grant.container, Signal::ThreadDump).await.unwrap();
            sandbox.await_process_list(&id.to_string(), &grant.container.to_string());
            client.signal(grant.container, signal).await.unwrap();
            let end = ends(&mut master, 1).await.remove(0);
            assert_eq!((end.container, end.status), (grant.container, ExitStatus(status)));
        }
    });
}

#[test]
fn containers_of_one_sequence_number_differ_by_the_number_that_the_store_gave_their_subcluster() {
    let sandbox = Sandbox::up("--nodes 1");
    within_limit(async {
        let client = connect(&sandbox).await;
        let id = submit(&client, &ApplicationSpec::unmanaged("outside")).await;
        let mut master = Master::register_unmanaged(&client, id, Registration::default()).await.unwrap();
        master.ask(KEY, 2);
        let held = ids(&grants(&mut master, 2).await);
        let members = client.subclusters().await.unwrap().members;
        assert_eq!(
            held,
            members.iter().map(|it| ContainerId::new(id.attempt(1), it.member.number, 2)).collect()
        );
    });
}
