//! A bounded number of queues, each summed over subclusters and partitions.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::queues::QueueConfig;
use steelwool_model::shares::{ByQueue, QueueShares};
use steelwool_model::{QueuePath, Resources};
use steelwool_policies::Participant;

/// A parent's use and demand include those of all queues beneath it.
#[derive(Default)]
pub(crate) struct QueueTotal {
    pub guaranteed: Resources,
    /// The least of its own maximum, its ancestors' and the nodes' capacity.
    pub maximum: Resources,
    pub used: Resources,
    pub waiting: Resources,
}

/// The `most` configured queues that are nearest to the root, and how many queues that leaves out.
///
/// The choice follows from the tree alone. Users make the auto-created queues, and load would swap them in and out.
pub(crate) fn queue_totals(
    config: &QueueConfig,
    shares: &ByQueue<QueueShares>,
    participants: &[Participant<'_>],
    most: usize,
) -> (BTreeMap<QueuePath, QueueTotal>, usize) {
    let mut configured: Vec<_> = config.walk().map(|(path, _)| path).collect();
    let all = configured.iter().chain(shares.keys().map(|(_, path)| path)).collect::<BTreeSet<_>>().len();
    configured.sort_by_key(QueuePath::depth);
    let mut totals: BTreeMap<_, _> =
        configured.into_iter().take(most).map(|path| (path, QueueTotal::default())).collect();
    for ((label, path), queue) in shares {
        let Some(total) = totals.get_mut(path) else { continue };
        let partitions = participants.iter().filter_map(|it| it.census.partitions.get(label));
        let capacity: Resources = partitions.map(|partition| &partition.capacity).sum();
        let lineage = std::iter::successors(Some(path.clone()), QueuePath::parent);
        let limits: Vec<_> = lineage.filter_map(|path| shares.get(&(label.clone(), path))).collect();
        total.maximum += &capacity.map(|name, whole| {
            limits.iter().filter_map(|it| it.maximum.get(name).copied()).fold(whole, u64::min)
        });
        total.guaranteed += &queue.guaranteed;
        for slice in queue.subclusters.values() {
            total.used += &slice.used;
            total.waiting += &slice.waiting;
        }
    }
    let folded = all - totals.len();
    (totals, folded)
}
