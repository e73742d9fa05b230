//! What the federation's shares change in a partition, and what it tells the federation.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use steelwool_model::Resources;
use steelwool_model::queues::{Allotment, Amounts, Bound, Queue, QueueOrigin};
use steelwool_model::shares::{Appetite, ByQueue, Due, PartitionCensus, Slices};

use super::Partition;
use crate::queues::{BORROWERS, QueueEntry, QueueIndex, Queues};

/// The default is for a subcluster on its own.
#[derive(Clone, Default)]
pub(crate) struct Federated {
    pub(crate) slices: Option<Arc<Slices>>,
    pub(crate) dues: Arc<ByQueue<Due>>,
    pub(crate) packs: bool,
}

impl Partition {
    pub(crate) fn set_federated(&mut self, federated: &Federated) {
        self.federated = federated.clone();
        self.queues_changed();
    }

    /// With its amounts cut down to this subcluster's part of the federation.
    pub(super) fn allotment_of<'a>(&self, queue: &'a Queue) -> Cow<'a, Allotment> {
        let allotment = queue.allotment_in(self.label.as_ref());
        match self.federated.slices.as_ref().and_then(|slices| slices.elsewhere.get(&self.label)) {
            Some(elsewhere) if allotment.has_amounts() => {
                Cow::Owned(allotment.local(&self.nodes.total, elsewhere))
            }
            _ => Cow::Borrowed(allotment),
        }
    }

    pub(super) fn due_to(&self, queue: &QueueEntry) -> Option<Due> {
        // A leaf that drains beneath the parent that it has become has that parent's path.
        let due = self.federated.dues.get(&(self.label.clone(), queue.path.clone()));
        due.filter(|_| queue.origin != QueueOrigin::Removed).cloned()
    }

    /// Its slice of its maximum, or else its local maximum. Unbounded in the resources where only its parent limits it.
    pub(super) fn cap_of(&self, queue: &QueueEntry, own: &Amounts, above: &Amounts) -> Option<Resources> {
        let slices = self.federated.slices.as_ref().filter(|_| queue.origin != QueueOrigin::Removed);
        let slice = slices.and_then(|it| it.maxima.get(&(self.label.clone(), queue.path.clone())));
        let allotment = queue.settings.allotment_in(self.label.as_ref());
        let mut is_bounded = false;
        let cap = above.maximum.map(|name, most| {
            // Other subclusters may hold all of an amount, until the federation says otherwise.
            let unsliced = || slices.and(allotment.absolute_maximum(name)).map(|_| 0);
            let local = || Some(own.maximum.get(name)).filter(|own| *own < most);
            let closed = matches!(allotment.maximum.of(name), Bound::OfParent(0.0)).then(local).flatten();
            let bound = closed.or_else(|| slice?.get(name).copied()).or_else(unsliced).or_else(local);
            is_bounded |= bound.is_some();
            bound.unwrap_or(u64::MAX)
        });
        is_bounded.then_some(cap)
    }

    /// `masters` gives what a leaf's masters hold or wait for here. What is lent counts against no queue.
    pub(crate) fn census(
        &self,
        queues: &Queues,
        masters: impl Fn(QueueIndex) -> Resources,
    ) -> PartitionCensus {
        let counted = |amount: &Resources| self.policy.sizing.counted(amount);
        let mut leaves = BTreeMap::<QueueIndex, (Appetite, u64)>::new();
        for (_, member) in self.members.iter().filter(|(_, member)| member.leaf != BORROWERS) {
            let (appetite, containers) = leaves.entry(member.leaf).or_default();
            appetite.used += &counted(&(&member.used - &member.set_aside));
            *containers += member.containers;
        }
        for (_, ask) in self.asks.iter().filter(|(_, ask)| ask.unserved() > 0) {
            let Some((appetite, _)) = leaves.get_mut(&self.members[ask.member].leaf) else { continue };
            let size = counted(&ask.demand.size);
            appetite.waiting += &size.times(ask.unserved());
            appetite.step = appetite.step.each_max(&size.times(if ask.gang { ask.unserved() } else { 1 }));
        }
        for claim in self.claims.all.values().filter(|claim| !claim.is_reservation()) {
            let ask = &self.asks[claim.ask];
            let Some((appetite, _)) = leaves.get_mut(&self.members[ask.member].leaf) else { continue };
            appetite.clearing += &counted(&ask.demand.size);
        }
        let finish = |(leaf, (mut appetite, containers)): (QueueIndex, (Appetite, u64))| {
            appetite.masters = counted(&masters(leaf));
            if appetite.waiting.is_zero() {
                appetite.step = appetite.used.map(|_, used| used.div_ceil(containers.max(1)));
            }
            (queues[leaf].path.clone(), appetite)
        };
        let (capacity, free) = (self.nodes.total.clone(), self.nodes.available.clone());
        PartitionCensus { capacity, free, leaves: leaves.into_iter().map(finish).collect() }
    }
}
