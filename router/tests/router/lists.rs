//! Lists with a subcluster missing, and lists in pages.

use std::collections::BTreeSet;
use std::time::Duration;

use steelwool_model::ApplicationState::Running;
use steelwool_model::Coverage::{Live, Prompt};
use steelwool_model::{ApplicationFilter, ApplicationId, ContainerId, SubclusterName};
use steelwool_router::Config;

use crate::harness::{Router, Sqlite, in_time, until};
use crate::node::Node;
use crate::subcluster::Subcluster;

/// `id` has a container in each of two subclusters, and `name` is the one that does not answer.
async fn assert_missing(router: &Router, id: ApplicationId, name: &str) {
    let client = &router.client;
    let all = async {
        tokio::try_join!(
            client.list(ApplicationFilter::default()),
            client.nodes(BTreeSet::new(), Prompt),
            client.metrics(Prompt),
            client.containers(id.attempt(1), Prompt),
            client.queue_status(),
        )
    };
    let (applications, nodes, metrics, containers, queues) = in_time(all).await.unwrap();
    let name: SubclusterName = name.parse().unwrap();
    for missing in [&applications.missing, &nodes.missing, &metrics.missing, &containers.missing] {
        assert_eq!(Vec::from_iter(missing), [&name]);
    }
    let unheard = queues.subclusters.iter().filter(|(_, answer)| answer.is_none());
    assert_eq!(Vec::from_iter(unheard.map(|(name, _)| name)), [&name]);
    assert_eq!(applications.found[0].id, id);
    assert_eq!((nodes.found.len(), containers.found.len(), metrics.found.capacity.vcores), (1, 1, 64));
    assert!(nodes.found[0].subcluster != name && containers.found[0].subcluster != name);
}

#[tokio::test]
async fn a_list_answers_by_a_deadline_and_names_the_subclusters_that_are_missing() {
    let store = Sqlite::new();
    let config = Config { call_deadline: Duration::from_secs(3), ..Config::new("router", store.url()) };
    let router = Router::launch(config).ready().await;
    let (home, guest) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 8).await);
    let id = router.submit().await;
    let _nodes = [Node::granted(&home, id, 1), Node::granted(&guest, id, 1)];
    home.add_secondary(id, &guest);
    home.advance(id, Running);
    let whole = router.response("/ws/v1/cluster/nodes").await;
    assert!(whole.contains("sc2") && !whole.contains("steelwool-missing"), "{whole}");

    // It hangs, and still counts as live. A caller that would overlook the gap is told to try again.
    guest.set(|state| state.hung = true);
    let (refused, ()) =
        tokio::join!(router.client.nodes(BTreeSet::new(), Live), assert_missing(&router, id, "sc2"));
    assert!(refused.unwrap_err().is_retriable());
    assert_eq!(router.live().await, [true, true]);

    guest.set(|state| state.silent = true);
    until("the guest is silent", async || router.live().await == [true, false]).await;
    assert_missing(&router, id, "sc2").await;
    for list in ["apps", "nodes", "metrics", "scheduler"] {
        let response = router.response(&format!("/ws/v1/cluster/{list}")).await;
        assert!(
            response.contains(" 200 OK") && response.contains("steelwool-missing-subclusters: sc2\r"),
            "{response}"
        );
    }
    let (attempt, hidden) = (id.attempt(1), ContainerId::new(id.attempt(1), guest.number(), 1));
    let path = format!("/ws/v1/cluster/apps/{id}/appattempts/{attempt}/containers/{hidden}");
    assert!(router.response(&path).await.contains(" 503 "));

    guest.set(|state| (state.hung, state.silent) = (false, false));
    drop(home);
    until("the home is dead", async || router.live().await == [false, true]).await;
    assert_missing(&router, id, "sc1").await;
    assert!(router.client.containers(attempt, Live).await.unwrap_err().is_retriable());
}

#[tokio::test]
async fn pages_hold_each_live_and_ended_application_once_while_more_are_submitted() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 60).await;
    let mut submitted = Vec::new();
    for _ in 0..7 {
        submitted.insert(0, router.submit().await);
    }
    tokio::join!(home.finish(submitted[1]), home.finish(submitted[2]), home.finish(submitted[5]));

    let mut filter = ApplicationFilter::default();
    filter.limit = Some(3);
    for expected in submitted.chunks(3).chain([&[][..]]) {
        let page = router.client.list(filter.clone()).await.unwrap().found;
        assert_eq!(Vec::from_iter(page.iter().map(|report| report.id)), expected);
        filter.after = page.last().map(|report| report.position());
        router.submit().await;
    }
}
