//! Submitting, watching, listing and killing.

use std::collections::BTreeSet;
use std::time::Duration;

use steelwool_model::ApplicationState::{Accepted, Failed, Finished, Killed, Running, Submitted};
use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationState, Coverage, ErrorKind, NodeState, WaitWhile,
};
use steelwool_router::Config;

use crate::harness::{Router, Sqlite, in_time, spec, until};
use crate::node::Node;
use crate::subcluster::Subcluster;

async fn list(router: &Router, states: &[ApplicationState]) -> Vec<(ApplicationId, ApplicationState)> {
    let mut filter = ApplicationFilter::default();
    filter.states = states.iter().copied().collect();
    router.client.list(filter).await.unwrap().found.iter().map(|report| (report.id, report.state)).collect()
}

#[tokio::test]
async fn an_application_is_seen_from_submission_to_history_with_all_its_usage() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (guest, home) =
        (Subcluster::join(&router, "sc1", 8).await, Subcluster::join(&router, "sc2", 60).await);
    let id = router.submit().await;
    let report = router.client.report(id, None).await.unwrap();
    assert_eq!(
        (report.state, report.home.as_str(), report.queue.as_str()),
        (Accepted, "sc2", "root.default")
    );

    let _nodes = [Node::granted(&home, id, 1), Node::granted(&guest, id, 1), Node::granted(&guest, id, 2)];
    home.add_secondary(id, &guest);
    home.advance(id, Running);
    assert_eq!(router.client.containers(id.attempt(1), Coverage::Live).await.unwrap().found.len(), 3);
    assert_eq!(
        router.client.containers(id.attempt(2), Coverage::Live).await.unwrap_err().kind(),
        ErrorKind::AttemptNotFound
    );
    let totals = async || {
        let report = router.client.report(id, None).await.unwrap();
        let listed = router.client.list(ApplicationFilter::default()).await.unwrap().found;
        assert_eq!(listed, std::slice::from_ref(&report));
        (report.state, report.usage.vcore_seconds)
    };
    assert_eq!(totals().await, (Running, 30));
    home.finish(id).await;
    assert_eq!(totals().await, (Finished, 30));
    guest.finish(id).await;
    assert_eq!(totals().await, (Finished, 30));
    assert_eq!(router.client.containers(id.attempt(1), Coverage::Live).await.unwrap().found, []);

    let metrics = router.page("/metrics").await;
    assert!(metrics.contains("steelwool_router_submissions_total{result=\"accepted\"} 1"), "{metrics}");
    assert!(metrics.contains("steelwool_router_live_subclusters 2"), "{metrics}");
}

#[tokio::test]
async fn a_waiting_report_returns_when_the_state_changes_or_its_time_is_up() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let id = router.submit().await;
    let wait = |timeout| router.client.report(id, Some(WaitWhile { state: Accepted, timeout }));
    assert_eq!(in_time(wait(Duration::from_millis(20))).await.unwrap().state, Accepted);

    let polls = home.state().long_polls;
    let end_and_forget = async {
        until("the Router waits at the home", async || home.state().long_polls > polls).await;
        home.finish(id).await;
    };
    let (report, ()) = tokio::join!(in_time(wait(Duration::from_secs(3600))), end_and_forget);
    assert_eq!(report.unwrap().state, Finished);
}

#[tokio::test]
async fn two_routers_on_one_store_act_as_one() {
    let store = Sqlite::new();
    let (first, second) = tokio::join!(store.router(), store.router());
    let (sc1, sc2) = (Subcluster::join(&first, "sc1", 30).await, Subcluster::join(&second, "sc2", 30).await);
    until("each leader has heard of the other", async || sc1.state().peers == ["sc1", "sc2"]).await;
    assert_ne!(first.new_id().await.timestamp, second.new_id().await.timestamp);

    let mut ids = Vec::new();
    for _ in 0..20 {
        let id = first.new_id().await;
        tokio::try_join!(first.client.submit(id, spec()), second.client.submit(id, spec())).unwrap();
        ids.insert(0, (id, Accepted));
    }
    assert_eq!(sc1.state().runs + sc2.state().runs, 20);
    assert_eq!(list(&second, &[]).await, ids);

    let mut other = spec();
    other.name = "another".into();
    assert_eq!(second.client.submit(ids[0].0, other).await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn a_finished_application_does_not_run_again_and_the_next_one_does_run() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let first = router.submit().await;
    home.finish(first).await;
    router.client.submit(first, spec()).await.unwrap();
    let second = router.submit().await;
    home.advance(second, Running);
    assert_eq!(home.state().runs, 2);
    assert_eq!(list(&router, &[]).await, [(second, Running), (first, Finished)]);
    assert_eq!(list(&router, &[Running]).await, [(second, Running)]);
    assert_eq!(list(&router, &[Accepted]).await, []);
}

#[tokio::test]
async fn a_refused_application_moves_on_and_fails_when_nobody_takes_it() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (large, small) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 8).await);
    large.set(|state| state.refusal = Some("it has too many applications"));
    let moved = router.submit().await;
    assert_eq!(router.client.report(moved, None).await.unwrap().home.as_str(), "sc2");

    small.set(|state| state.refusal = Some("it has too many applications"));
    let id = router.new_id().await;
    let error = router.client.submit(id, spec()).await.unwrap_err();
    assert!(!error.is_retriable() && error.message().contains("too many applications"), "{error}");
    let report = router.client.report(id, None).await.unwrap();
    assert_eq!((report.state, report.diagnostics.as_str()), (Failed, "it has too many applications"));
}

#[tokio::test]
async fn a_submission_is_held_until_a_subcluster_joins() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (_, home) = tokio::join!(router.submit(), Subcluster::join(&router, "sc1", 8));
    assert_eq!(home.state().runs, 1);
}

#[tokio::test]
async fn another_router_finishes_what_a_dead_one_left_half_done() {
    let store = Sqlite::new();
    let survivor = store.router().await;
    let home = Subcluster::join(&survivor, "sc1", 8).await;
    home.set(|state| state.electing = true);
    let doomed = store.router().await;
    let id = doomed.new_id().await;
    let stored = async || {
        let listed = survivor.client.list(ApplicationFilter::default()).await.unwrap().found;
        listed.iter().any(|report| (report.id, report.state) == (id, Submitted))
    };
    tokio::select! {
        result = doomed.client.submit(id, spec()) => panic!("with no leader the call ended in {result:?}"),
        () = until("the row is stored", stored) => {}
    }
    doomed.server.daemon.stop();
    doomed.run.await.unwrap().unwrap();

    home.set(|state| state.electing = false);
    until("the application runs", async || home.state().runs == 1).await;
}

#[tokio::test]
async fn a_kill_names_its_user_and_may_be_repeated() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let id = router.submit().await;
    router.client.kill(id, "wrong input".into()).await.unwrap();
    until("the home has forgotten it", async || home.state().forgotten == 1).await;
    router.client.kill(id, String::new()).await.unwrap();
    let report = router.client.report(id, None).await.unwrap();
    assert_eq!((report.state, report.diagnostics.as_str()), (Killed, "killed by user ada: wrong input"));

    let unknown = router.new_id().await;
    assert_eq!(
        router.client.kill(unknown, String::new()).await.unwrap_err().kind(),
        ErrorKind::ApplicationNotFound
    );
    assert_eq!(router.client.report(unknown, None).await.unwrap_err().kind(), ErrorKind::ApplicationNotFound);
}

#[tokio::test]
async fn a_dead_subcluster_leaves_routing_and_its_applications_stay_in_view() {
    let store = Sqlite::new();
    // No call would come back in time if it waited out this deadline.
    let config = Config { call_deadline: Duration::from_secs(3600), ..Config::new("router", store.url()) };
    let router = Router::launch(config).ready().await;
    let (doomed, survivor) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 8).await);
    let id = router.submit().await;
    doomed.advance(id, Running);
    assert_eq!(router.client.nodes(BTreeSet::new(), Coverage::Live).await.unwrap().found.len(), 2);
    doomed.set(|state| (state.electing, state.silent) = (true, true));

    let report = in_time(router.client.report(id, None)).await.unwrap();
    assert!(report.state == Accepted && report.diagnostics.contains("sc1 does not answer"), "{report:?}");
    assert_eq!(router.live().await, [false, true]);
    assert_eq!(list(&router, &[Running]).await, [(id, Accepted)]);
    assert!(in_time(router.client.attempts(id)).await.unwrap_err().is_retriable());
    assert_eq!(
        router.client.nodes([NodeState::Running].into(), Coverage::Live).await.unwrap().found[0].info.name,
        "sc2-nm1"
    );
    assert_eq!(router.client.nodes([NodeState::Lost].into(), Coverage::Live).await.unwrap().found, []);
    router.submit().await;
    assert_eq!(survivor.state().runs, 1);
}

#[tokio::test]
async fn the_history_is_trimmed_and_what_runs_is_kept() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let [running, old, recent] = [router.submit().await, router.submit().await, router.submit().await];
    home.finish(old).await;
    home.finish(recent).await;
    home.set(|state| (state.electing, state.silent) = (true, true));
    let _trimmer = Router::launch(Config { history: 1, ..Config::new("trimmer", store.url()) });
    let kept = [(recent, Finished), (running, Accepted)];
    until("the oldest is gone", async || list(&router, &[]).await == kept).await;
}
