//! Queue trees, and what two subclusters of 4 GiB would say of them.

use std::sync::Arc;

use steelwool_model::queues::*;
use steelwool_model::{QueuePath, Resources};

const SUBCLUSTER: Resources = Resources::new(4096, 4);

/// `root.default` and `root.etl.{daily,weekly}`, in halves, with 1 GiB reserved in one subcluster.
pub(super) fn plain() -> QueueStatus {
    let etl = Queue::parent("etl", vec![Queue::new("daily"), Queue::new("weekly")]);
    let mut status = idle(Policy::default(), vec![Queue::new("default"), etl]);
    figures(&mut status, 0, "root").partitions[0].reserved = Resources::new(1024, 1);
    let labels = &mut Arc::make_mut(&mut status.tree).labels;
    labels.exclusive.insert("ssd".parse().unwrap(), false);
    status
}

pub(super) fn idle(policy: Policy, children: Vec<Queue>) -> QueueStatus {
    let config = QueueConfig::new(policy, Queue::root(children)).unwrap();
    let mut queues = Vec::new();
    divide(QueuePath::root(), config.root(), Amounts::whole(&SUBCLUSTER), &mut queues);
    let answer = Some(SubclusterQueues { version: 1, queues });
    QueueStatus {
        tree: Arc::new(QueueTree {
            version: 1,
            config,
            routing: Default::default(),
            labels: Labels::default(),
            nodes: Default::default(),
        }),
        subclusters: ["east", "west"].map(|name| (name.parse().unwrap(), answer.clone())).into(),
    }
}

/// A queue's figures in one subcluster, which gets that queue if it has none.
pub(super) fn figures<'a>(status: &'a mut QueueStatus, subcluster: usize, path: &str) -> &'a mut QueueUse {
    let queues = &mut status.subclusters[subcluster].1.as_mut().unwrap().queues;
    if !queues.iter().any(|queue| queue.path.as_str() == path) {
        queues.push(unused(path.parse().unwrap(), Amounts::default()));
    }
    queues.iter_mut().find(|queue| queue.path.as_str() == path).unwrap()
}

fn divide(path: QueuePath, queue: &Queue, amounts: Amounts, all: &mut Vec<QueueUse>) {
    let allotments: Vec<_> = queue.children.iter().map(|child| &child.allotment).collect();
    all.push(unused(path.clone(), amounts.clone()));
    for (child, amounts) in queue.children.iter().zip(amounts.divide(&SUBCLUSTER, &allotments, false)) {
        divide(path.child(&child.name), child, amounts, all);
    }
}

fn unused(path: QueuePath, Amounts { guaranteed, maximum }: Amounts) -> QueueUse {
    QueueUse {
        path,
        origin: QueueOrigin::Configured,
        running_applications: 0,
        pending_applications: 0,
        partitions: vec![PartitionUse { guaranteed, maximum, ..PartitionUse::default() }],
        users: Vec::new(),
    }
}
