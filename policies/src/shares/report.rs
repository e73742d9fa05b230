//! The shares as operators see them.

use steelwool_model::Resources;
use steelwool_model::queues::QueueConfig;
use steelwool_model::shares::{ByQueue, Limit, QueueShares, QueueSlice, Shares};

use super::maxima::Maximum;
use super::tree::Tree;
use super::{Participant, censuses, labels, owned_censuses};

/// Every configured queue and each other that has applications, in each partition that it may use.
pub fn describe_shares(
    config: &QueueConfig,
    shares: &Shares,
    participants: &[Participant<'_>],
) -> ByQueue<QueueShares> {
    let mut queues = ByQueue::<QueueShares>::new();
    for label in labels(participants) {
        let [tree, owned] = &[censuses(participants), owned_censuses(participants)]
            .map(|it| Tree::new(config, label.as_ref(), &it));
        for (index, node) in
            tree.nodes.iter().enumerate().filter(|(_, it)| it.settings.is_some() || it.is_active)
        {
            // The guarantee, and a maximum that is a fraction, are of the owned nodes.
            let (key, on_owned) =
                (tree.key(index), owned.indexes.get(&node.path).map(|it| (*it, &owned.nodes[*it])));
            let (base, at) =
                on_owned.filter(|_| tree.is_relative(index)).map_or((tree, index), |(at, _)| (owned, at));
            let maximum = Maximum { tree: base, index: at, limit: base.limit(at) };
            let (guaranteed, entitlement) = on_owned
                .map(|(_, it)| (it.amounts.guaranteed.clone(), it.entitlement.clone()))
                .unwrap_or_default();
            let slice = |(participant, capacity): (&Participant<'_>, &Resources)| {
                let issued = shares.subclusters.get(&participant.number).filter(|_| participant.is_live);
                let local = || {
                    capacity.map(|name, here| {
                        let part = u128::from(entitlement.get(name))
                            * u128::from(if participant.is_elastic { 0 } else { here });
                        part.checked_div(owned.total.get(name).into()).unwrap_or(0) as u64
                    })
                };
                let entitled =
                    issued.and_then(|it| it.dues.get(&key)).map_or_else(local, |due| due.share.clone());
                let most =
                    maximum.as_limit(&maximum.slice(participant.census.slices.maxima.get(&key), capacity));
                let most =
                    if participant.is_elastic && tree.is_relative(index) { Limit::new() } else { most };
                (participant.name.clone(), QueueSlice { entitled, maximum: most, ..QueueSlice::default() })
            };
            let subclusters = participants.iter().zip(&tree.capacities).map(slice).collect();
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

/// What each queue could still take of its maximum, in the resources where that is an amount.
pub fn absolute_room(config: &QueueConfig, participants: &[Participant<'_>]) -> ByQueue<Limit> {
    let mut rooms = ByQueue::new();
    for ((label, path), queue) in describe_shares(config, &Shares::default(), participants) {
        let settings = config.settings(&path, true).or_else(|| config.settings(&path, false));
        let Some(allotment) = settings.map(|it| it.allotment_in(label.as_ref())) else { continue };
        let used: Resources = queue.subclusters.values().map(|it| &it.used).sum();
        let left = |name: &_| {
            Some((Clone::clone(name), allotment.absolute_maximum(name)?.saturating_sub(used.get(name))))
        };
        rooms.insert((label, path), queue.maximum.keys().filter_map(left).collect());
    }
    rooms
}
