//! One partition's limits and turns, worked out from the facts in the slow and obvious way.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::queues::{Amounts, Entitlement, Order, Portion};
use steelwool_model::shares::ByQueue;
use steelwool_model::{ApplicationId, Label, NodeInfo, Place, ResourceName, Resources, UserName};

use super::facts::{Facts, Node};
use super::world::World;
use crate::partition::{Federated, Partition};
use crate::queues::{BORROWERS, QueueIndex, Queues, ROOT};
use crate::{Demand, NodeIndex, Wish};

pub(crate) struct Reference<'a> {
    pub(crate) facts: &'a Facts,
    pub(crate) queues: &'a Queues,
    /// Only asked for its label, whether it lends, and its scale.
    partition: &'a Partition,
    federated: &'a Federated,
    pub(crate) total: Resources,
    pub(crate) amounts: BTreeMap<QueueIndex, Amounts>,
    /// By application and leaf, granted or proposed.
    pub(crate) held: BTreeMap<(ApplicationId, QueueIndex), Resources>,
    pub(crate) waiting: Vec<Waiting<'a>>,
    /// Of the open nodes.
    free: Vec<(&'a NodeInfo, Resources)>,
}

pub(crate) struct Waiting<'a> {
    pub(crate) id: ApplicationId,
    pub(crate) demand: &'a Demand,
    wish: &'a Wish,
    leaf: QueueIndex,
}

/// A turn keeps all of a float but its last bit.
fn comparable(usage: f64) -> u64 {
    usage.to_bits() >> 1
}

pub(crate) fn is_named(node: &NodeInfo, place: &Place) -> bool {
    node.rack == place.as_str() || node.names().contains(&place.as_str())
}

impl<'a> Reference<'a> {
    pub(crate) fn new(world: &'a World, partition: &'a Partition) -> Self {
        let (facts, label) = (&world.facts, partition.label.as_ref());
        let open = facts.nodes_in(label).filter(|(_, node)| node.is_open());
        let shared = |(index, node): (NodeIndex, &Node)| {
            if node.is_unhealthy() { facts.used_on(index) } else { node.info.capacity.clone() }
        };
        let mut reference = Self {
            facts,
            queues: &world.scheduler.queues,
            partition,
            federated: &world.federated,
            total: facts.nodes_in(label).map(shared).sum(),
            amounts: BTreeMap::new(),
            held: BTreeMap::new(),
            waiting: Vec::new(),
            free: open.map(|(index, it)| (&*it.info, &it.info.capacity - &facts.used_on(index))).collect(),
        };
        reference.amounts = reference.divide(facts.policy().entitlement == Entitlement::FairShare, |_| true);
        for it in facts.placements_in(label).filter(|it| facts.applications.contains_key(&it.application)) {
            let leaf = reference.leaf(it.application, &it.demand);
            *reference.held.entry((it.application, leaf)).or_default() += &it.demand.size;
        }
        for (id, demand, wish) in facts.wishes() {
            if reference.serves(demand) && facts.unserved(id, demand) > 0 {
                reference.waiting.push(Waiting { id, demand, wish, leaf: reference.leaf(id, demand) });
            }
        }
        reference
    }

    pub(crate) fn label(&self) -> Option<&'a Label> {
        self.partition.label.as_ref()
    }

    pub(crate) fn serves(&self, demand: &Demand) -> bool {
        demand.label.as_ref() == self.label() || (self.partition.lends && demand.label.is_none())
    }

    pub(crate) fn leaf(&self, id: ApplicationId, demand: &Demand) -> QueueIndex {
        let own = self.queues.leaf(&self.facts.applications[&id].standing.queue).unwrap();
        if self.partition.lends && demand.label.is_none() { BORROWERS } else { own }
    }

    pub(crate) fn user(&self, id: ApplicationId) -> &'a UserName {
        &self.facts.applications[&id].standing.user
    }

    pub(crate) fn is_beneath(&self, leaf: QueueIndex, queue: QueueIndex) -> bool {
        self.queues.upwards(leaf).any(|above| above == queue)
    }

    pub(crate) fn used(&self, queue: QueueIndex) -> Resources {
        self.held.iter().filter(|((_, leaf), _)| self.is_beneath(*leaf, queue)).map(|(_, held)| held).sum()
    }

    /// Shares the partition out among the queues that `take_part`. The others get nothing.
    pub(crate) fn divide(
        &self,
        pass_on: bool,
        take_part: impl Fn(QueueIndex) -> bool,
    ) -> BTreeMap<QueueIndex, Amounts> {
        let mut all: BTreeMap<_, _> =
            self.queues.iter().map(|(index, _)| (index, Amounts::default())).collect();
        all.insert(ROOT, Amounts::whole(&self.total));
        let elsewhere = self
            .federated
            .slices
            .as_ref()
            .and_then(|it| it.elsewhere.get(&self.partition.label))
            .cloned()
            .unwrap_or_default();
        for parent in self.queues.top_down().into_iter().filter(|it| !self.queues[*it].children.is_empty()) {
            let children: Vec<_> = self.siblings(parent).filter(|child| take_part(*child)).collect();
            let allotments: Vec<_> = children
                .iter()
                .map(|it| self.queues[*it].settings.allotment_in(self.label()).local(&self.total, &elsewhere))
                .collect();
            let allotments: Vec<_> = allotments.iter().collect();
            all.extend(children.into_iter().zip(all[&parent].divide(&self.total, &allotments, pass_on)));
        }
        all
    }

    fn entry<T>(&self, entries: &'a ByQueue<T>, queue: QueueIndex) -> Option<&'a T> {
        entries.get(&(self.partition.label.clone(), self.queues[queue].path.clone()))
    }

    fn slice(&self, queue: QueueIndex, resource: &ResourceName) -> Option<u64> {
        let slice = self
            .entry(&self.federated.slices.as_ref()?.maxima, queue)
            .and_then(|it| it.get(resource).copied());
        slice.or(self.queues[queue].settings.allotment_in(self.label()).absolute_maximum(resource).map(|_| 0))
    }

    fn maximum(&self, queue: QueueIndex) -> Resources {
        self.amounts[&queue].maximum.map(|name, local| self.slice(queue, name).unwrap_or(local))
    }

    pub(crate) fn is_within_maxima(&self, leaf: QueueIndex, more: &Resources) -> bool {
        let mut queues = self.queues.upwards(leaf).filter(|queue| ![ROOT, BORROWERS].contains(queue));
        queues.all(|queue| {
            let (own, above) = (&self.amounts[&queue], &self.amounts[&self.queues[queue].parent.unwrap()]);
            let room = &self.maximum(queue) - &self.used(queue);
            // Where a maximum is the whole partition, the nodes see to it.
            let is_bound =
                |name| self.slice(queue, name).is_some() || own.maximum.get(name) < above.maximum.get(name);
            self.facts.counted(more).iter().all(|(name, amount)| amount <= room.get(name) || !is_bound(name))
        })
    }

    /// The largest fraction that `used` is of `share`, as the parent of `queue` sees it.
    pub(crate) fn ratio(&self, queue: QueueIndex, used: &Resources, share: &Resources) -> f64 {
        let is_fair = queue != BORROWERS && self.order_above(queue) == Order::Fair;
        let share = self.facts.counted(share);
        let seen =
            share.iter().filter(|(name, all)| *name == ResourceName::memory() || (*all > 0 && !is_fair));
        seen.map(|(name, all)| used.get(name) as f64 / all as f64).fold(0.0, f64::max)
    }

    /// Hadoop's formula, for a user of weight 1. `active` has what each user who wants something holds.
    pub(crate) fn user_limit(
        &self,
        leaf: QueueIndex,
        used: &Resources,
        active: &BTreeMap<&UserName, Resources>,
    ) -> f64 {
        let Some(limits) = &self.queues[leaf].settings.user_limits else { return f64::INFINITY };
        let (local, used) = (&self.amounts[&leaf], self.partition.measure(used));
        let due = self.entry(&self.federated.dues, leaf).map(|it| it.share.clone()).unwrap_or_default();
        let amounts = Amounts {
            guaranteed: local.guaranteed.each_max(&due),
            maximum: local.maximum.each_max(&self.maximum(leaf)),
        };
        let m = self.partition.measure(&self.facts.policy().sizing.minimum).max(1.0);
        let g = self.partition.measure(&amounts.guaranteed).max(m);
        let c = if used < g { g } else { used + m };
        let weights = active.keys().map(|user| self.weight(leaf, user)).reduce(|a, b| a + b).unwrap_or(1.0);
        let share = (self.partition.measure(&active.values().sum()) + m) / weights;
        let factor = limits.factor.filter(|_| amounts.guaranteed.memory_mib > 0);
        let cap = factor.map_or(self.partition.measure(&amounts.maximum), |factor| g * factor);
        (share.max(c * limits.minimum).min(cap) / m - 1e-6).ceil() * m
    }

    pub(crate) fn weight(&self, leaf: QueueIndex, user: &UserName) -> f64 {
        let limits = self.queues[leaf].settings.user_limits.as_ref();
        limits.and_then(|limits| limits.weights.get(user.as_str())).copied().unwrap_or(1.0)
    }

    /// Whether there is room for an ask within its limits, while every user who waits counts as active.
    pub(crate) fn could_grant(&self, ask: &Waiting<'_>) -> bool {
        self.fits(ask) && self.is_within_user_limit(ask, &self.waiting_users(ask.leaf))
    }

    /// The same whichever of the other users count. One who waits for certain nodes does not always.
    pub(crate) fn must_grant(&self, ask: &Waiting<'_>) -> bool {
        let mut sets = vec![BTreeSet::from([self.user(ask.id)])];
        for user in self.waiting_users(ask.leaf) {
            sets.extend(sets.clone().into_iter().map(|set| &set | &BTreeSet::from([user])));
        }
        self.fits(ask) && sets.iter().all(|active| self.is_within_user_limit(ask, active))
    }

    pub(crate) fn first_in_turn(&self) -> Option<(ApplicationId, &'a Demand)> {
        let turn = |ask: &&Waiting<'a>| {
            let above = self.queues.upwards(ask.leaf).filter(|queue| *queue != ROOT);
            let mut queues: Vec<_> = above.map(|queue| self.queue_turn(queue)).collect();
            queues.reverse();
            let demand = ask.demand;
            (queues, self.application_turn(ask), !demand.is_master(), demand.priority, demand.ask)
        };
        self.waiting.iter().filter(|ask| self.could_grant(ask)).min_by_key(turn).map(|it| (it.id, it.demand))
    }

    fn siblings(&self, parent: QueueIndex) -> impl Iterator<Item = QueueIndex> {
        let children = self.queues[parent].children.iter().copied();
        children.filter(|child| self.queues[*child].settings.may_use(self.label()))
    }

    fn order_above(&self, queue: QueueIndex) -> Order {
        self.queues[self.queues[queue].parent.unwrap()].settings.order
    }

    fn size(&self, amount: &Resources, order: Order) -> f64 {
        if order == Order::Fair { amount.memory_mib as f64 } else { self.partition.measure(amount) }
    }

    fn waiting_users(&self, leaf: QueueIndex) -> BTreeSet<&'a UserName> {
        self.waiting.iter().filter(|ask| ask.leaf == leaf).map(|ask| self.user(ask.id)).collect()
    }

    fn fits(&self, ask: &Waiting<'_>) -> bool {
        let blacklist = &self.facts.applications[&ask.id].blacklist;
        let takes = |node: &NodeInfo| {
            let insists = ask.wish.locality.as_ref().filter(|locality| locality.strict);
            !blacklist.iter().any(|place| is_named(node, place))
                && insists.is_none_or(|it| {
                    // The scheduler counts hosts down by itself, so a low count may have run out.
                    let hosts = it.hosts.iter().filter(|(_, count)| **count >= 1000).map(|(host, _)| host);
                    hosts.chain(&it.racks).any(|place| is_named(node, place))
                })
        };
        let (size, count) = (self.facts.counted(&ask.demand.size), ask.at_once());
        let room = self.free.iter().filter(|(node, _)| takes(node)).map(|(_, free)| free.slots_for(&size));
        room.sum::<u64>() >= count
            && self.queues.upwards(ask.leaf).all(|queue| self.queues[queue].settings.may_use(self.label()))
            && self.is_within_maxima(ask.leaf, &size.times(count))
    }

    /// A gang's user must be within the limit before its first container, and before its last.
    fn is_within_user_limit(&self, ask: &Waiting<'_>, active: &BTreeSet<&UserName>) -> bool {
        let held_by = |user: &UserName| -> Resources {
            let own = self.held.iter().filter(|((id, leaf), _)| *leaf == ask.leaf && self.user(*id) == user);
            own.map(|(_, held)| held).sum()
        };
        let user = self.user(ask.id);
        BTreeSet::from([0, ask.at_once() - 1]).into_iter().all(|before| {
            let taken = ask.demand.size.times(before);
            let mut active: BTreeMap<_, _> = active.iter().map(|user| (*user, held_by(user))).collect();
            *active.get_mut(user).unwrap() += &taken;
            let load = self.partition.measure(&active[user]) / self.weight(ask.leaf, user);
            load as f32 <= self.user_limit(ask.leaf, &(&self.used(ask.leaf) + &taken), &active) as f32
        })
    }

    /// A tier, a priority, a usage, and two ways to break a tie.
    fn queue_turn(&self, queue: QueueIndex) -> (u8, i32, u64, i64, usize) {
        if queue == BORROWERS {
            return (3, 0, 0, 0, 0);
        }
        let (entry, amounts, order) = (&self.queues[queue], &self.amounts[&queue], self.order_above(queue));
        let siblings: Vec<_> = self.siblings(entry.parent.unwrap()).collect();
        let allotment = |queue: QueueIndex| self.queues[queue].settings.allotment_in(self.label());
        let weight_of = |queue| match allotment(queue).share.of(ResourceName::memory()) {
            Portion::Weight(weight) => Some(weight),
            _ => None,
        };
        let guarantee = amounts.guaranteed.memory_mib;
        let all_weighted = siblings.iter().all(|sibling| weight_of(*sibling).is_some());
        let weight = weight_of(queue).filter(|_| all_weighted).unwrap_or(guarantee as f64);
        let floor = self.size(&allotment(queue).floor.each_min(&amounts.maximum), order);
        let used = self.size(&self.used(queue), order);
        let ratio = self.ratio(queue, &self.used(queue), &amounts.guaranteed);
        let (tier, priority, usage) = match order {
            Order::Utilization if guarantee > 0 => (0, 0, ratio),
            Order::PriorityUtilization if guarantee > 0 => {
                (u8::from(ratio >= 1.0), entry.settings.priority, ratio)
            }
            Order::Fair | Order::Dominant if used < floor => (0, 0, used / floor),
            Order::Fair | Order::Dominant if weight > 0.0 => (1, 0, used / weight),
            _ => (2, 0, used),
        };
        let place = siblings.iter().position(|sibling| *sibling == queue).unwrap();
        (tier, -priority, comparable(usage), -(guarantee as i64), place)
    }

    fn application_turn(&self, &Waiting { id, leaf, .. }: &Waiting<'_>) -> (i32, u64, ApplicationId) {
        let settings = &self.queues[leaf].settings;
        if settings.order == Order::Fifo {
            return (-self.facts.applications[&id].standing.priority, 0, id);
        }
        let held = self.held.get(&(id, leaf)).cloned().unwrap_or_default();
        let own = self.waiting.iter().filter(|ask| (ask.id, ask.leaf) == (id, leaf));
        let wanted: u64 = own.map(|it| it.demand.size.memory_mib * self.facts.unserved(id, it.demand)).sum();
        let weight =
            if settings.size_based_weight { ((2 + held.memory_mib + wanted) as f64).log2() } else { 1.0 };
        (0, comparable(self.size(&held, settings.order) / weight), id)
    }
}

impl Waiting<'_> {
    fn at_once(&self) -> u64 {
        if self.wish.gang { self.wish.count } else { 1 }
    }
}
