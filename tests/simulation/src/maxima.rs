//! Invariant 2 over the whole federation: a queue's slices and its use, summed, stay within its maximum.
//!
//! A subcluster's *stake* is the greater of its slice and its use. A maximum is watched from the moment that every log
//! has the tree and the slices add up to no more than it. From then on the stakes must. That excuses only:
//! - the time after a change of the queues or labels, or after a round that was made without knowing of it;
//! - for a fraction, a round that was made while nodes were missing, since they bring room with them when they return;
//! - containers from before the watch, and those that came with an application from another queue;
//! - all that follows giving up a subcluster for lost, since it may go on using its slices.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::shares::{ByQueue, Share, Slices};
use steelwool_model::{ContainerId, Label, QueuePath, ResourceName, Resources};
use steelwool_subcluster_rm::core::Holding;

use crate::partition::is_beneath;
use crate::world::World;

type Key = (Option<Label>, QueuePath, ResourceName);

#[derive(Default)]
pub(crate) struct Maxima {
    /// The version of the last tree that changed the queues or the labels.
    version: u64,
    limits: BTreeMap<Key, Maximum>,
    /// The subclusters whose slices have been cut.
    cuts: BTreeSet<(Key, usize)>,
    /// The most that each subcluster has been told a queue is entitled to.
    pub(crate) highest_dues: BTreeMap<usize, ByQueue<Resources>>,
}

struct Maximum {
    amount: u64,
    is_absolute: bool,
    watch: Option<Watch>,
}

struct Watch {
    /// The length of each log when it began.
    since: Vec<usize>,
    /// Those granted in the queue since, each with its subcluster and its amount.
    containers: BTreeMap<ContainerId, (usize, u64)>,
}

/// What a Router knew when it made a round.
#[derive(Clone, Copy)]
pub(crate) struct Basis {
    /// The oldest among its own tree and those of the summaries.
    tree_version: u64,
    has_all_nodes: bool,
}

impl World {
    pub(crate) fn basis_of(&self, router: usize) -> Basis {
        let directory = &self.routers[router].directory;
        let censuses = || directory.participants().into_iter().map(|it| it.census);
        let known: Resources = censuses().flat_map(|it| it.partitions.values()).map(|it| &it.capacity).sum();
        Basis {
            tree_version: censuses().map(|it| it.tree_version).fold(directory.queues().version, u64::min),
            has_all_nodes: known == self.nodes.iter().map(|it| &it.info.capacity).sum(),
        }
    }

    /// The store has a tree with other queues or labels.
    pub(crate) fn list_maxima(&mut self) {
        let (tree, mut limits) = (self.store.tree(), BTreeMap::new());
        for label in [None, crate::operator::label()] {
            let whole = self.whole_partition(tree, label.clone(), &[]);
            for (path, queue) in tree.config.walk().filter(|(_, queue)| queue.may_use(label.as_ref())) {
                let [.., above, own] = &whole.lineage(&path)[..] else { continue };
                for (name, _) in whole.capacity().iter().filter(|(_, all)| *all > 0) {
                    let absolute = queue.allotment_in(label.as_ref()).absolute_maximum(name);
                    let fraction = Some(own.2.maximum.get(name)).filter(|it| *it < above.2.maximum.get(name));
                    if let Some(amount) = absolute.or(fraction) {
                        let maximum = Maximum { amount, is_absolute: absolute.is_some(), watch: None };
                        limits.insert((label.clone(), path.clone(), name.clone()), maximum);
                    }
                }
            }
        }
        (self.maxima.version, self.maxima.limits) = (tree.version, limits);
    }

    /// The store has taken a round.
    pub(crate) fn weigh_round(&mut self, basis: Basis) {
        for maximum in self.maxima.limits.values_mut() {
            if basis.tree_version < self.maxima.version || !(maximum.is_absolute || basis.has_all_nodes) {
                maximum.watch = None;
            }
        }
    }

    pub(crate) fn record_dues(&mut self, subcluster: usize, share: &Share) {
        let highest = self.maxima.highest_dues.entry(subcluster).or_default();
        for (key, due) in share.dues.iter() {
            let highest = highest.entry(key.clone()).or_default();
            *highest = highest.each_max(&due.share);
        }
    }

    fn slice(&self, subcluster: usize, slices: &Slices, (label, queue, resource): &Key) -> u64 {
        let partition = self.partition(subcluster, self.store.tree(), label.clone(), &[]);
        partition.under(slices).slice(queue, resource)
    }

    /// A log has a new entry, which its leader planned when it had applied `planned_at` of them.
    pub(crate) fn check_maxima(
        &mut self,
        subcluster: usize,
        planned_at: usize,
        holdings: &[Holding],
        grants: &[&Holding],
    ) {
        let all = 0..self.subclusters.len();
        let is_adopted =
            |it| self.checker.state(it).is_some_and(|it| it.queues().version >= self.maxima.version);
        if self.losses.declared.is_some() || !all.clone().all(is_adopted) {
            return;
        }
        let has_new_slices = match self.checker.log(subcluster) {
            [.., before, now] => before.slices().map(|it| it.version) != now.slices().map(|it| it.version),
            _ => false,
        };
        let mut limits = std::mem::take(&mut self.maxima.limits);
        for (key @ (label, queue, resource), maximum) in &mut limits {
            let tree = self.store.tree();
            let is_in = |it: &Holding| {
                let node = self.node_named(&it.node).map(|node| &self.nodes[node].info);
                it.label == *label
                    && is_beneath(&it.queue, queue)
                    && node.is_some_and(|it| tree.labels.of(it) == *label)
            };
            let Some(watch) = &mut maximum.watch else {
                if has_new_slices || !grants.is_empty() {
                    maximum.watch = self.begin_watch(key, maximum.amount);
                }
                continue;
            };
            watch.containers.retain(|id, (at, _)| {
                *at != subcluster || holdings.iter().any(|it| it.container == *id && is_in(it))
            });
            let mut has_grant = false;
            for grant in grants.iter().filter(|it| is_in(it) && planned_at >= watch.since[subcluster]) {
                let amount = tree.config.policy().sizing.counted(&grant.size).get(resource);
                watch.containers.insert(grant.container, (subcluster, amount));
                has_grant |= amount > 0;
            }
            if has_grant || has_new_slices {
                self.check_stakes(key, maximum.amount, watch);
            }
            if has_new_slices {
                self.note_new_slice(subcluster, key);
            }
        }
        self.maxima.limits = limits;
    }

    fn slice_in_force(&self, subcluster: usize, key: &Key) -> u64 {
        self.checker
            .state(subcluster)
            .and_then(|it| it.slices())
            .map_or(0, |it| self.slice(subcluster, it, key))
    }

    /// The slices in the store count too, since they may be on their way.
    fn begin_watch(&self, key: &Key, amount: u64) -> Option<Watch> {
        let mut slices: Vec<u64> =
            (0..self.subclusters.len()).map(|it| self.slice_in_force(it, key)).collect();
        for (number, issued) in &self.store.shares.subclusters {
            let at = self.subcluster_numbered(*number)?;
            slices[at] = slices[at].max(self.slice(at, &issued.slices, key));
        }
        let since = (0..slices.len()).map(|it| self.checker.log(it).len()).collect();
        (slices.into_iter().fold(0, u64::saturating_add) <= amount)
            .then(|| Watch { since, containers: BTreeMap::new() })
    }

    fn check_stakes(&mut self, key @ (label, queue, resource): &Key, amount: u64, watch: &Watch) {
        let used_in =
            |it| watch.containers.values().filter(|(at, _)| *at == it).map(|(_, amount)| amount).sum();
        let stakes: Vec<(u64, u64)> =
            (0..self.subclusters.len()).map(|it| (self.slice_in_force(it, key), used_in(it))).collect();
        if stakes.iter().map(|(slice, used)| *slice.max(used)).fold(0, u64::saturating_add) > amount {
            self.violate(format!(
                "invariant 2: {queue} may have {amount} {resource} of {label:?}, but its slices and uses are {stakes:?}"
            ));
        }
        let is_spread = stakes.iter().filter(|(_, used)| *used > 0).count() > 1;
        self.note_if(is_spread, "global maximum shared by subclusters");
        self.note_if(stakes.iter().any(|(slice, used)| used > slice), "slice cut below its use");
    }

    fn note_new_slice(&mut self, subcluster: usize, key: &Key) {
        let [.., before, _] = self.checker.log(subcluster) else { return };
        let before = before.slices().map_or(0, |it| self.slice(subcluster, it, key));
        let now = self.slice_in_force(subcluster, key);
        let follows_cut = self.maxima.cuts.iter().any(|(it, at)| it == key && *at != subcluster);
        self.note_if(now > before && follows_cut, "slice raised after a cut");
        self.maxima.cuts.extend((now < before).then(|| (key.clone(), subcluster)));
    }
}
