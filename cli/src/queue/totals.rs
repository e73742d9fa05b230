//! Each queue's figures, summed over subclusters and partitions.

use serde::{Serialize, Serializer};
use steelwool_model::queues::{PartitionUse, QueueOrigin, QueueStatus, QueueTree, QueueUse};
use steelwool_model::{QueuePath, QueueState, Resources};

use crate::json::Size;

#[derive(Serialize)]
pub(crate) struct Total {
    pub(crate) path: QueuePath,
    pub(super) state: QueueState,
    origin: &'static str,
    #[serde(serialize_with = "size")]
    pub(crate) guaranteed: Resources,
    #[serde(serialize_with = "size")]
    pub(crate) maximum: Resources,
    #[serde(serialize_with = "size")]
    pub(crate) used: Resources,
    #[serde(serialize_with = "size")]
    pub(crate) waiting: Resources,
    pub(crate) containers: u64,
    pub(crate) waiting_containers: u64,
    pub(crate) running_applications: u32,
    pub(crate) pending_applications: u32,
}

/// The stored queues and all others that a subcluster has, each parent followed by its children by name.
pub(crate) fn totals(status: &QueueStatus) -> Vec<Total> {
    let mut totals: Vec<_> =
        status.totals().into_values().map(|queue| Total::new(queue, &status.tree)).collect();
    totals.sort_by(|a, b| a.path.as_str().split('.').cmp(b.path.as_str().split('.')));
    totals
}

impl Total {
    fn new(queue: QueueUse, tree: &QueueTree) -> Self {
        let PartitionUse { guaranteed, maximum, used, waiting, containers, waiting_containers, .. } =
            queue.overall();
        Self {
            state: queue.state(&tree.config),
            origin: origin(&queue, tree),
            path: queue.path,
            guaranteed,
            maximum,
            used,
            waiting,
            containers,
            waiting_containers,
            running_applications: queue.running_applications,
            pending_applications: queue.pending_applications,
        }
    }

    pub(crate) fn applications(&self) -> u64 {
        u64::from(self.running_applications) + u64::from(self.pending_applications)
    }

    /// "2", or "2 + 1 pending".
    pub(crate) fn describe_applications(&self) -> String {
        describe_applications(self.running_applications, self.pending_applications)
    }

    /// "RUNNING", or "DRAINING (removed)".
    pub(super) fn describe_state(&self) -> String {
        match self.origin {
            CONFIGURED => self.state.to_string(),
            other => format!("{} ({other})", self.state),
        }
    }
}

pub(super) fn describe_applications(running: u32, pending: u32) -> String {
    match pending {
        0 => running.to_string(),
        _ => format!("{running} + {pending} pending"),
    }
}

const CONFIGURED: &str = "configured";

fn origin(queue: &QueueUse, tree: &QueueTree) -> &'static str {
    let is_in_own_tree = || tree.routing.own_queues.values().any(|own| own.get(&queue.path).is_some());
    match queue.origin {
        QueueOrigin::Configured => CONFIGURED,
        QueueOrigin::AutoCreated => "auto-created",
        QueueOrigin::Removed if is_in_own_tree() => "own-tree",
        QueueOrigin::Removed => "removed",
    }
}

fn size<S: Serializer>(size: &Resources, serializer: S) -> Result<S::Ok, S::Error> {
    Size::from(size).serialize(serializer)
}

#[cfg(test)]
mod tests {
    use steelwool_model::queues::{Policy, Queue, QueueConfig, SubclusterQueues};

    use super::*;

    fn busy(path: &str, origin: QueueOrigin) -> QueueUse {
        QueueUse {
            path: path.parse().unwrap(),
            origin,
            running_applications: 1,
            pending_applications: 0,
            partitions: vec![PartitionUse { used: Resources::new(100, 1), ..PartitionUse::default() }; 2],
            users: Vec::new(),
        }
    }

    #[test]
    fn queues_are_summed_in_the_order_of_the_tree_and_stopped_from_above() {
        let stopped = Queue { stopped: true, ..Queue::parent("a", vec![Queue::new("x"), Queue::new("y")]) };
        let config =
            QueueConfig::new(Policy::default(), Queue::root(vec![Queue::new("a-b"), stopped])).unwrap();
        let answer = |version, queues| Some(SubclusterQueues { version, queues });
        let configured = |path| busy(path, QueueOrigin::Configured);
        let subclusters = vec![
            ("sc1".parse().unwrap(), answer(1, vec![configured("root.a.x"), configured("root.old")])),
            ("sc2".parse().unwrap(), answer(2, vec![configured("root.a.x")])),
            ("sc3".parse().unwrap(), None),
        ];
        let tree = QueueTree { version: 2, config, ..QueueTree::default() }.into();
        let line = |it: &Total| format!("{} {} {}", it.path, it.used.memory_mib, it.describe_state());
        assert_eq!(
            totals(&QueueStatus { tree, subclusters }).iter().map(line).collect::<Vec<_>>(),
            [
                "root 0 RUNNING",
                "root.a 0 STOPPED",
                "root.a.x 400 DRAINING",
                "root.a.y 0 STOPPED",
                "root.a-b 0 RUNNING",
                "root.old 200 DRAINING (removed)",
            ]
        );
    }
}
