//! Calls whose answer is made of every subcluster's.

use std::collections::BTreeSet;
use std::time::Duration;

use steelwool_model::ApplicationState::{Accepted, Finished, Running};
use steelwool_model::{Coverage, NodeState};
use steelwool_router::Config;

use crate::harness::{Router, Sqlite, until};
use crate::node::Node;
use crate::subcluster::Subcluster;

#[tokio::test]
async fn metrics_cover_all_subclusters_and_the_history() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (home, guest) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 1).await);
    let [running, finished, _waiting] = [router.submit().await, router.submit().await, router.submit().await];
    let _nodes = [Node::granted(&home, running, 1), Node::granted(&guest, running, 1)];
    home.advance(running, Running);
    home.finish(finished).await;

    let metrics = router.client.metrics(Coverage::Live).await.unwrap().found;
    let counts: Vec<_> = metrics.applications.into_iter().filter(|(_, count)| *count > 0).collect();
    assert_eq!(counts, [(Accepted, 1), (Running, 1), (Finished, 1)]);
    assert_eq!((metrics.nodes[&NodeState::Running], metrics.capacity.vcores), (2, 128));
    assert_eq!(metrics.usage.containers, 2);
}

#[tokio::test]
async fn an_election_holds_a_call_or_fails_it_and_never_shortens_the_answer() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (home, guest) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 8).await);
    let id = router.submit().await;
    let _nodes = [Node::granted(&home, id, 1), Node::granted(&guest, id, 1)];
    home.add_secondary(id, &guest);
    let hasty = Config { call_deadline: Duration::from_secs(3), ..Config::new("hasty", store.url()) };
    let hasty = Router::launch(hasty).ready().await;
    until("it knows both", async || hasty.live().await == [true, true]).await;

    guest.set(|state| state.electing = true);
    let outlast = async {
        let client = &hasty.client;
        let (nodes, containers, queues, metrics) = tokio::join!(
            client.nodes(BTreeSet::new(), Coverage::Live),
            client.containers(id.attempt(1), Coverage::Live),
            client.queues(),
            client.metrics(Coverage::Live)
        );
        for error in [nodes.unwrap_err(), containers.unwrap_err(), queues.unwrap_err(), metrics.unwrap_err()]
        {
            assert!(error.is_retriable() && error.message().contains("sc2"), "{error}");
        }
        guest.set(|state| state.electing = false);
    };
    let (nodes, containers, ()) = tokio::join!(
        router.client.nodes(BTreeSet::new(), Coverage::Live),
        router.client.containers(id.attempt(1), Coverage::Live),
        outlast
    );
    assert_eq!((nodes.unwrap().found.len(), containers.unwrap().found.len()), (2, 2));
}
