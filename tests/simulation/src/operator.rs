//! An operator, who writes random queue trees and changes them, labels and drains nodes, and moves applications.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::presence::Intervention;
use steelwool_model::queues::{
    Allotment, Bound, Entitlement, LabelAccess, Labels, Order, PerResource, Policy, Portion, Preemption,
    Queue, QueueConfig, QueueTree, UserLimits,
};
use steelwool_model::{Grace, HostLists, Label, QueuePath, ResourceName, Resources, Timestamp};
use steelwool_subcluster_rm::core::{Answer, Call};

use crate::outages::Actor;
use crate::world::World;

/// The first is in every tree, and may use every label.
pub(crate) const LEAVES: [&str; 4] = ["root.a", "root.b", "root.team.c", "root.team.d"];
/// Some leaves allow no container with more memory.
pub(crate) const MAX_CONTAINER_MIB: u64 = 2048;

/// The one label that nodes have.
pub(crate) fn label() -> Option<Label> {
    "fast".parse().ok()
}

impl World {
    /// Every queue can hold a master, and no queue is removed before its submissions have been answered.
    pub(crate) fn store_new_tree(&mut self) {
        let mut leaves = LEAVES.map(|path| Some(self.draw_leaf(path)));
        let removed = self.index(LEAVES.len());
        let is_awaited =
            self.jobs.iter().any(|job| job.spec.queue == LEAVES[removed] && job.answer.is_none());
        if removed > 0 && !is_awaited {
            leaves[removed] = None;
        }
        let [a, b, c, d] = leaves;
        let team = Queue::parent("team", [c, d].into_iter().flatten().collect());
        let team = Queue { max_running: self.draw_running_limit(), allotment: self.draw_allotment(), ..team };
        let mut root = Queue::root([a, b, Some(team)].into_iter().flatten().collect());
        root.order = self.pick(&[Order::Utilization, Order::Fair, Order::Dominant]).unwrap_or(root.order);
        match QueueConfig::new(self.draw_policy(), root) {
            Ok(config) => self.store_tree(config, self.store.tree().labels.clone()),
            Err(error) => self.violate(format!("the simulation made a bad tree: {error}")),
        }
    }

    /// The first node of each subcluster stays unlabelled, for the masters.
    pub(crate) fn relabel(&mut self) {
        let Some(label) = label() else { return };
        let mut labels = Labels::default();
        labels.exclusive.insert(label.clone(), self.chance(0.6));
        let node = self.index(self.nodes.len());
        if !self.is_first_node(node) && self.chance(0.5) {
            labels.nodes.insert(self.nodes[node].info.name.clone(), label);
        }
        self.store_tree(self.store.tree().config.clone(), labels);
    }

    fn store_tree(&mut self, config: QueueConfig, labels: Labels) {
        self.store_next(QueueTree { config, labels, ..QueueTree::clone(self.store.tree()) });
        self.list_maxima();
    }

    /// The drain has no deadline, so it excuses the end of no container.
    pub(crate) fn exclude(&mut self, node: usize, until: Timestamp) {
        let name = self.nodes[node].info.name.clone();
        self.health.drained.insert(name.clone());
        self.outages.last_until(until);
        self.store_exclusions([(name, Grace::Forever)].into());
        self.at(until, |world| world.store_exclusions(BTreeMap::new()));
    }

    fn store_exclusions(&mut self, exclude: BTreeMap<String, Grace>) {
        let mut tree = QueueTree::clone(self.store.tree());
        tree.nodes.lists = Some(HostLists { include: BTreeSet::new(), exclude, grace: Grace::Forever });
        self.store_next(tree);
    }

    pub(crate) fn store_next(&mut self, mut tree: QueueTree) {
        tree.version += 1;
        self.log(format_args!("the store has {tree:?}"));
        self.store.trees.push(Arc::new(tree));
    }

    fn draw_policy(&mut self) -> Policy {
        let mut policy = Policy::default();
        policy.sizing.counts_vcores = self.counts_vcores;
        if self.chance(0.3) {
            (policy.sizing.minimum, policy.sizing.step) = (Resources::new(512, 0), Resources::new(512, 0));
        }
        if self.chance(0.3) {
            policy.entitlement = Entitlement::FairShare;
        }
        policy.max_running_per_user = self.draw_running_limit();
        policy.reservable_nodes = self.pick(&[0.0, 0.05, 1.0]).unwrap_or_default();
        let grace = Duration::from_millis(self.between(0..=1500));
        policy.preemption =
            (self.is_crowded || self.chance(0.4)).then(|| Preemption { grace, ..Preemption::default() });
        policy
    }

    fn draw_leaf(&mut self, path: &str) -> Queue {
        let mut leaf = Queue::new(path.rsplit('.').next().unwrap_or(path));
        (leaf.allotment, leaf.other_partitions) = (self.draw_allotment(), self.draw_allotment());
        leaf.order = self.pick(&[Order::Fifo, Order::Fair, Order::Dominant]).unwrap_or(leaf.order);
        leaf.master_share = self.pick(&[None, Some(0.1), Some(0.5)]).flatten();
        leaf.max_running = self.draw_running_limit();
        leaf.preemptable = self.chance(0.9);
        if self.chance(0.25) {
            let (minimum, factor) =
                self.pick(&[(1.0, Some(1.0)), (0.5, Some(2.0)), (0.25, None)]).unwrap_or_default();
            leaf.user_limits = Some(UserLimits { minimum, factor, weights: Default::default() });
        }
        if path != LEAVES[0] && self.chance(0.2) {
            leaf.labels = LabelAccess::Only(BTreeSet::new());
        }
        if self.chance(0.1) {
            leaf.max_container.insert(ResourceName::memory().clone(), MAX_CONTAINER_MIB);
        }
        leaf
    }

    fn draw_allotment(&mut self) -> Allotment {
        let shares =
            [Portion::Weight(1.0), Portion::Weight(1.0), Portion::Weight(3.0), Portion::Fraction(0.25)];
        let mut allotment = Allotment::new(self.pick(&shares).unwrap_or(shares[0]));
        match self.between(0..=9) {
            0 => allotment.maximum = PerResource::all(Bound::OfParent(0.5)),
            1 => allotment.maximum = PerResource::all(Bound::OfPartition(0.75)),
            2 => _ = allotment.maximum.named.insert(ResourceName::memory().clone(), Bound::Absolute(5120)),
            3 => _ = allotment.maximum.named.insert(ResourceName::vcores().clone(), Bound::Absolute(3)),
            _ => {}
        }
        allotment
    }

    fn draw_running_limit(&mut self) -> Option<u32> {
        self.chance(0.12).then(|| self.between(1..=2) as u32)
    }

    pub(crate) fn move_some_job(&mut self) {
        let leaves: Vec<QueuePath> = self.store.tree().config.leaves().collect();
        if let Some(leaf) = self.pick(&leaves) {
            self.checker.has_moves = true;
            self.intervene(Intervention::Move(leaf), "application moved to another queue");
        }
    }

    pub(crate) fn reprioritise_some_job(&mut self) {
        let priority = self.between(0..=3) as i32;
        self.intervene(Intervention::SetPriority(priority), "priority changed");
    }

    fn intervene(&mut self, intervention: Intervention, case: &'static str) {
        let rows: Vec<_> = self.store.rows.values().map(|row| (row.id(), row.home)).collect();
        let Some((id, home)) = self.pick(&rows) else { return };
        let Some(home) = self.subcluster_numbered(home) else { return };
        if let (Intervention::Move(queue), Some(job)) =
            (&intervention, self.jobs.iter_mut().find(|it| it.id == id))
        {
            job.moved_to.push(queue.clone());
        }
        let caller = move |world: &mut World, answer| {
            if matches!(answer, Ok(Answer::Intervene(true))) {
                world.note(case);
            }
        };
        self.call(Actor::User, home, Call::Intervene(id, intervention), Rc::new(caller));
    }
}
