//! The shares as operators see them.

use steelwool_model::Resources;
use steelwool_model::queues::QueueConfig;
use steelwool_model::shares::{ByQueue, QueueShares, QueueSlice, Shares};

use super::maxima::Maximum;
use super::tree::Tree;
use super::{Participant, labels};

/// Every configured queue and each other that has applications, in each partition that it may use.
pub fn describe_shares(
    config: &QueueConfig,
    shares: &Shares,
    participants: &[Participant<'_>],
) -> ByQueue<QueueShares> {
    let censuses: Vec<_> = participants.iter().map(|it| Some(it.census)).collect();
    let mut queues = ByQueue::<QueueShares>::new();
    for label in labels(participants) {
        let tree = &Tree::new(config, label.as_ref(), &censuses);
        for (index, node) in
            tree.nodes.iter().enumerate().filter(|(_, it)| it.settings.is_some() || it.is_active)
        {
            let (key, maximum) = (tree.key(index), Maximum { tree, index, limit: tree.limit(index) });
            let slice = |(participant, capacity): (&Participant<'_>, &Resources)| {
                let issued = shares.subclusters.get(&participant.number).filter(|_| participant.is_live);
                let local = || {
                    capacity.map(|name, here| {
                        let part = u128::from(node.entitlement.get(name)) * u128::from(here);
                        part.checked_div(tree.total.get(name).into()).unwrap_or(0) as u64
                    })
                };
                let entitled =
                    issued.and_then(|it| it.dues.get(&key)).map_or_else(local, |due| due.share.clone());
                let most =
                    maximum.as_limit(&maximum.slice(participant.census.slices.maxima.get(&key), capacity));
                (participant.name.clone(), QueueSlice { entitled, maximum: most, ..QueueSlice::default() })
            };
            let subclusters = participants.iter().zip(&tree.capacities).map(slice).collect();
            let guaranteed = node.amounts.guaranteed.clone();
            queues.insert(key, QueueShares { guaranteed, maximum: maximum.limit, subclusters });

            for above in std::iter::successors(Some(index), |it| tree.nodes[*it].parent) {
                let Some(queue) = queues.get_mut(&tree.key(above)) else { continue };
                for (participant, appetite) in participants.iter().zip(&node.appetites) {
                    let slice = queue.subclusters.entry(participant.name.clone()).or_default();
                    slice.used += &appetite.used;
                    slice.waiting += &appetite.waiting;
                }
            }
        }
    }
    queues
}
