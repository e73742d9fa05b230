//! Moving an application to another queue.

use steelwool_model::queues::{LabelAccess, LabelChange, Policy, Queue};
use steelwool_model::{ApplicationFilter, ApplicationId, ErrorKind, Label};

use crate::harness::{Router, Sqlite, flat};
use crate::node::Node;
use crate::subcluster::Subcluster;

async fn listed_in(router: &Router, queue: &str) -> Vec<ApplicationId> {
    let mut filter = ApplicationFilter::default();
    filter.queues.insert(queue.to_owned());
    router.client.list(filter).await.unwrap().found.iter().map(|report| report.id).collect()
}

#[tokio::test]
async fn lists_follow_a_move_while_the_home_is_silent_and_after_the_end() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    router.client.apply_queues(flat(&["default", "etl"]), 0).await.unwrap();
    let id = router.submit().await;
    for _ in 0..2 {
        assert_eq!(router.client.move_application(id, "etl".into()).await.unwrap().as_str(), "root.etl");
    }
    assert_eq!(home.state().interventions.len(), 1);
    let lists = async || tokio::join!(listed_in(&router, "default"), listed_in(&router, "etl"));
    assert_eq!(lists().await, (vec![], vec![id]));
    home.set(|state| state.electing = true);
    assert_eq!(lists().await, (vec![], vec![id]));
    home.set(|state| state.electing = false);
    home.finish(id).await;
    assert_eq!(lists().await, (vec![], vec![id]));
    let error = router.client.move_application(id, "default".into()).await.unwrap_err();
    assert!(error.message().ends_with("has ended, and stays in queue root.etl"), "{error}");
}

#[tokio::test]
async fn a_move_is_refused_for_a_stopped_or_full_queue_and_for_a_label_in_use() {
    let store = Sqlite::new();
    let router = store.router().await;
    let (home, guest) =
        (Subcluster::join(&router, "sc1", 60).await, Subcluster::join(&router, "sc2", 8).await);
    let plain = Queue { labels: LabelAccess::Only([].into()), ..Queue::new("plain") };
    let queues = vec![Queue::new("default"), plain, Queue { stopped: true, ..Queue::new("old") }];
    router.set_queues(Policy::default(), Queue::root(queues)).await;
    let id = router.submit().await;
    let moving = async |queue: &str| router.client.move_application(id, queue.to_owned()).await;
    assert!(moving("old").await.unwrap_err().message().contains("is stopped"));
    assert!(moving("nowhere").await.unwrap_err().message().contains("there is no queue"));
    home.set(|state| state.refusal = Some("the queue holds its limit"));
    assert!(moving("plain").await.unwrap_err().message().ends_with("the queue holds its limit"));
    home.set(|state| state.refusal = None);

    let (node, gpu) = (Node::granted(&guest, id, 1), "gpu".parse::<Label>().unwrap());
    home.add_secondary(id, &guest);
    guest.set(|state| state.labelled_node = Some((node.id.clone(), gpu.clone())));
    assert_eq!(moving("plain").await.unwrap_err().kind(), ErrorKind::InvalidLabel);
    assert_eq!(listed_in(&router, "default").await, [id]);

    // Now the container may be there on loan.
    router.client.change_labels(LabelChange::Define { label: gpu, exclusive: false }).await.unwrap();
    moving("plain").await.unwrap();
}
