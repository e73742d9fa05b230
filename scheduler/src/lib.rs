//! The queue tree, ordering, placement, preemption and reasons for waiting.
//!
//! The [`Scheduler`] is an index over facts that live elsewhere: every ResourceManager feeds it the
//! committed ones. It only proposes. A [`Placement`] from [`Scheduler::plan`] holds its room until it is
//! confirmed or cancelled, so the next plan can be made before the last has been committed.
//!
//! It is made for one version of the tree. What it keeps beside the facts (reservations, delays, warnings)
//! may be lost at any time, at the cost of some waiting.

mod admission;
mod applications;
mod explain;
mod federation;
mod partition;
mod partitions;
mod queues;
mod ranking;
mod status;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use steelwool_model::queues::{Entitlement, Policy, QueueTree};
use steelwool_model::{ApplicationId, AttemptId, ContainerId, NodeInfo, Place, Timestamp};

use crate::admission::{Admission, Stage};
use crate::applications::Application;
use crate::partition::{Federated, Partition};
use crate::partitions::Partitions;
use crate::queues::Queues;
pub use crate::vocabulary::{
    Availability, Demand, NodeIndex, Placement, Review, Role, Running, Standing, Wish,
};

/// The room for masters follows what other queues use, which no event announces.
const ADMISSION_INTERVAL: Duration = Duration::from_secs(1);

pub struct Scheduler {
    tree: Arc<QueueTree>,
    policy: Arc<Policy>,
    queues: Queues,
    partitions: Partitions,
    /// Only ever looked up, so nothing depends on its order.
    applications: FxHashMap<ApplicationId, Application>,
    arrivals: u32,
    admission: Admission,
    next_admission: Timestamp,
    /// The partition that plans first, so that a busy one cannot use up every budget.
    first_to_plan: usize,
    federated: Federated,
}

impl Scheduler {
    pub fn new(tree: Arc<QueueTree>) -> Self {
        let (policy, queues) = (Arc::new(tree.config.policy().clone()), Queues::new(&tree.config));
        Self {
            partitions: Partitions::new(Partition::new(None, false, Arc::clone(&policy), &queues)),
            tree,
            policy,
            queues,
            applications: FxHashMap::default(),
            arrivals: 0,
            admission: Admission::default(),
            next_admission: Timestamp::default(),
            first_to_plan: 0,
            federated: Federated::default(),
        }
    }

    /// Takes a later version of the tree that has the same queues, labels and rules for nodes.
    pub fn renumber(&mut self, tree: Arc<QueueTree>) {
        self.tree = tree;
    }

    /// Adds a node, silent. False if the scheduler must be made afresh to take it in: because it is known with
    /// other details, or because it is the first of its label and there may be asks for that.
    #[must_use]
    pub fn add_node(&mut self, node: NodeIndex, info: &Arc<NodeInfo>) -> bool {
        if let Some(&(partition, slot)) = self.partitions.nodes.get(&node) {
            return self.partitions[partition].node_info(slot) == info;
        }
        let label = self.tree.labels.of(info);
        let partition = match self.partitions.index_of(label.as_ref()) {
            Some(partition) => partition,
            None if self.applications.is_empty() => {
                let lends = label.as_ref().is_some_and(|label| self.tree.labels.lends(label));
                let mut partition = Partition::new(label, lends, Arc::clone(&self.policy), &self.queues);
                partition.set_federated(&self.federated);
                self.partitions.add(partition)
            }
            None => return false,
        };
        let slot = self.partitions[partition].add_node(node, Arc::clone(info));
        self.partitions.nodes.insert(node, (partition, slot));
        true
    }

    pub fn set_availability(&mut self, node: NodeIndex, availability: Availability) {
        if let Some(&(partition, slot)) = self.partitions.nodes.get(&node) {
            self.partitions[partition].set_availability(slot, availability);
            self.admission.look_again();
        }
    }

    /// Its containers must have been released. Placements that are held for it are still to be cancelled.
    pub fn remove_node(&mut self, node: NodeIndex) {
        if let Some(&(partition, slot)) = self.partitions.nodes.get(&node)
            && self.partitions[partition].remove_node(slot)
        {
            self.partitions.nodes.remove(&node);
        }
    }

    pub fn has_place(&self, place: &Place) -> bool {
        self.partitions.iter().any(|partition| partition.has_place(place))
    }

    /// Sets what is wanted beyond the containers that have been confirmed.
    pub fn set_demand(&mut self, id: ApplicationId, demand: &Demand, wish: &Wish) {
        // A pending application's master asks when it is let in.
        if let Some(application) = self.applications.get(&id).filter(|it| it.stage != Stage::Pending) {
            self.partitions.for_each_serving(demand, |_, partition| {
                let ask = partition.ask_or_new(id, application, demand);
                partition.set_wish(ask, wish);
            });
        }
    }

    /// Proposes about `budget` containers at most, each for whoever's turn it then is. A gang is never split.
    pub fn plan(&mut self, now: Timestamp, budget: usize) -> Vec<Placement> {
        self.admit();
        let (mut placements, count) = (Vec::new(), self.partitions.len());
        self.first_to_plan = (self.first_to_plan + 1) % count;
        let round = (self.first_to_plan..count).chain(0..self.first_to_plan);
        // Nothing is borrowed that the unlabelled nodes could give.
        let (lenders, others): (Vec<_>, Vec<_>) = round.partition(|index| self.partitions[*index].lends);
        for index in others.into_iter().chain(lenders) {
            let before = placements.len();
            self.partitions[index].plan(&self.queues, now, budget, &mut placements);
            if count > 1 {
                placements[before..].iter().for_each(|placement| self.count_held(placement, Some(index)));
            }
        }
        placements
    }

    /// Does what only time brings about. Plan before and after it. It is cheap when nothing is due.
    pub fn review(&mut self, now: Timestamp, containers: impl Fn(ApplicationId) -> Vec<Running>) -> Review {
        if now >= self.next_admission {
            self.next_admission = now + ADMISSION_INTERVAL;
            self.admission.look_again();
        }
        let mut review = Review::default();
        self.partitions.review(&self.queues, now, &containers, &mut review);
        review
    }

    /// When [`Self::review`] and [`Self::plan`] are next due, beyond once a second, if nothing else happens.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.partitions.iter().filter_map(Partition::wake_at).min()
    }

    /// An application's containers that are to be preempted.
    pub fn warned(&self, id: ApplicationId) -> impl Iterator<Item = ContainerId> {
        let first = ContainerId { attempt: AttemptId { application: id, number: 0 }, number: 0 };
        let warned =
            self.partitions.iter().map(move |partition| partition.warned.range(first..).map(|(it, _)| *it));
        warned
            .flat_map(move |containers| containers.take_while(move |container| container.application() == id))
    }

    /// Counts a container that runs, without touching what is wanted.
    pub fn adopt(&mut self, placement: &Placement) {
        if let Some(&(partition, slot)) = self.partitions.nodes.get(&placement.node) {
            self.partitions[partition].occupy(slot, placement, self.applications.get(&placement.application));
        }
    }

    /// Counts a placement as if [`Self::plan`] had proposed it: how a follower learns of a grant.
    pub fn hold(&mut self, placement: &Placement) {
        if placement.demand.is_master() {
            self.start(placement.application);
        }
        self.count_held(placement, None);
        self.adopt(placement);
    }

    /// A held placement was granted. It keeps its room until [`Self::release`].
    pub fn confirm(&mut self, placement: &Placement) {
        self.partitions.for_each_serving(&placement.demand, |_, partition| partition.settle(placement, true));
    }

    /// A held placement was not granted.
    pub fn cancel(&mut self, placement: &Placement) {
        self.partitions
            .for_each_serving(&placement.demand, |_, partition| partition.settle(placement, false));
        self.release(placement);
    }

    /// A container's room is free again.
    pub fn release(&mut self, placement: &Placement) {
        if let Some(&(partition, slot)) = self.partitions.nodes.get(&placement.node)
            && self.partitions[partition].vacate(slot, placement)
        {
            self.partitions.nodes.remove(&placement.node);
        }
    }

    /// Tells every partition that knows a demand, but the one that proposed it, of a proposal.
    fn count_held(&mut self, Placement { application: id, demand, .. }: &Placement, proposer: Option<usize>) {
        let Some(application) = self.applications.get(id) else { return };
        self.partitions.for_each_serving(demand, |index, partition| {
            if Some(index) != proposer {
                let ask = partition.ask_or_new(*id, application, demand);
                partition.count_held(ask);
            }
        });
    }

    /// Brings up to date what the limits on masters are reckoned from.
    fn divide_for_masters(&mut self) {
        for partition in self.partitions.iter_mut() {
            match self.policy.entitlement {
                Entitlement::Guarantee => partition.divide(&self.queues),
                Entitlement::FairShare => partition.divide_fairly(&self.queues),
            }
        }
    }
}
