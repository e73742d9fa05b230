//! Each queue's part of the partition, what it holds, and its turn among its siblings.

use std::sync::Arc;

use steelwool_model::queues::{Allotment, Amounts, Order, Portion, Queue};
use steelwool_model::{ResourceName, Resources, Timestamp};

use super::Partition;
use super::measure::Scale;
use super::users::Users;
use crate::queues::{BORROWERS, QueueEntry, QueueIndex, Queues, ROOT};
use crate::ranking::{Entry, Ranking, Sizes, Turn};

pub(super) struct Account {
    pub(super) parent: Option<QueueIndex>,
    /// Granted, proposed and set aside.
    pub(super) used: Resources,
    /// For claims and for a gang.
    pub(super) set_aside: Resources,
    /// Its maximum, if that is below its parent's. Unbounded in the resources where it is not.
    pub(super) cap: Option<Resources>,
    /// Of a parent, the children that want something. Of a leaf, the groups.
    pub(super) waiting: Ranking,
    /// The sizes that something in it wants and is within all limits up to its own to get.
    pub(super) wants: Sizes,
    /// As [`Partition::user_limit`] was when `wants` was worked out.
    pub(super) load_limit: f32,
    listed: Option<Entry>,
    /// Set for a leaf.
    pub(super) users: Option<Users>,

    pub(super) order: Order,
    pub(super) sibling_order: Order,
    priority: i32,
    weight: f64,
    pub(super) floor: Resources,
    /// Its place among its siblings by guarantee, largest first.
    tie: u32,
    /// Its part of this subcluster, as if there were no other.
    pub(super) amounts: Amounts,
    /// Its part of its federation-wide entitlement, while that is fresh.
    pub(super) due: Option<Resources>,
    /// `amounts`, raised to what the federation allows it here. The limits on its users are parts of these.
    pub(super) scope: Amounts,
    /// Its share among the queues that have members.
    pub(super) fair_share: Resources,
    /// In it and beneath it.
    pub(super) members: usize,
    pub(super) below_floor_since: Option<Timestamp>,
    pub(super) below_share_since: Option<Timestamp>,
    pub(super) settings: Arc<Queue>,
}

impl Account {
    pub(super) fn new(entry: &QueueEntry) -> Self {
        let settings = Arc::clone(&entry.settings);
        Self {
            parent: entry.parent,
            used: Resources::ZERO,
            set_aside: Resources::ZERO,
            cap: None,
            waiting: Ranking::default(),
            wants: 0,
            load_limit: f32::INFINITY,
            listed: None,
            users: settings.is_leaf().then(|| Users::new(&settings)),
            order: settings.order,
            sibling_order: Order::Utilization,
            priority: settings.priority,
            weight: 0.0,
            floor: Resources::ZERO,
            tie: 0,
            amounts: Amounts::default(),
            due: None,
            scope: Amounts::default(),
            fair_share: Resources::ZERO,
            members: 0,
            below_floor_since: None,
            below_share_since: None,
            settings,
        }
    }

    #[inline]
    fn guarantee(&self) -> &Resources {
        self.due.as_ref().unwrap_or(&self.amounts.guaranteed)
    }

    pub(super) fn granted(&self) -> Resources {
        &self.used - &self.set_aside
    }

    #[inline]
    pub(super) fn turn(&self, index: QueueIndex, scale: &Scale) -> Turn {
        let order = self.sibling_order;
        // The index keeps turns apart while `tie` is out of date.
        let tie = self.tie.min(0xFFF) << 20 | index as u32;
        match order {
            _ if index == BORROWERS => Turn::new(3, 0, 0.0, tie),
            Order::Utilization | Order::PriorityUtilization if self.guarantee().memory_mib > 0 => {
                let ratio = scale.ratio(&self.used, self.guarantee(), order);
                let priority = if order == Order::Utilization { 0 } else { self.priority };
                Turn::new(u8::from(ratio >= 1.0), priority, ratio, tie)
            }
            Order::Fair | Order::Dominant => {
                match (scale.size(&self.used, order), scale.size(&self.floor, order)) {
                    (used, floor) if used < floor => Turn::new(0, 0, used / floor, tie),
                    (used, _) if self.weight > 0.0 => Turn::new(1, 0, used / self.weight, tie),
                    (used, _) => Turn::new(2, 0, used, tie),
                }
            }
            _ => Turn::new(2, 0, scale.size(&self.used, order), tie),
        }
    }
}

impl Partition {
    pub(crate) fn open_account(&mut self, index: QueueIndex, entry: &QueueEntry) {
        self.weighs_by_size |= entry.settings.size_based_weight;
        // Indexes are dense, so a new one is either the next or that of a queue that has gone.
        match self.accounts.get_mut(index) {
            Some(account) => *account = Account::new(entry),
            None => self.accounts.resize_with(index + 1, || Account::new(entry)),
        }
        self.queues_changed();
    }

    pub(crate) fn queues_changed(&mut self) {
        self.amounts_are_stale = true;
        self.awake = true;
    }

    pub(super) fn upwards(&self, index: QueueIndex) -> impl Iterator<Item = (QueueIndex, &Account)> {
        std::iter::successors(Some(index), |index| self.accounts[*index].parent)
            .map(|it| (it, &self.accounts[it]))
    }

    #[inline]
    pub(super) fn change_upwards(&mut self, index: QueueIndex, mut change: impl FnMut(&mut Account)) {
        let mut next = Some(index);
        while let Some(index) = next {
            change(&mut self.accounts[index]);
            next = self.accounts[index].parent;
        }
    }

    /// Moves a queue, and all above it, to where their turns now are.
    pub(super) fn relist_upwards(&mut self, index: QueueIndex) {
        let mut next = Some(index);
        while let Some(index) = next {
            self.relist_account(index);
            next = self.accounts[index].parent;
        }
    }

    fn relist_account(&mut self, index: QueueIndex) {
        let account = &self.accounts[index];
        let (mut wants, mut load_limit) = (account.waiting.sizes(), f32::INFINITY);
        if wants != 0 && account.users.as_ref().is_some_and(Users::are_limited) {
            load_limit = self.user_limit(account) as f32;
            wants = account.waiting.sizes_within(load_limit);
        }
        if let Some(cap) = account.cap.as_ref().filter(|_| wants != 0) {
            wants &= self.classes.fitting(&(cap - &account.used));
        }
        let account = &mut self.accounts[index];
        (account.wants, account.load_limit) = (wants, load_limit);
        if let Some(Ok([account, parent])) =
            account.parent.map(|up| self.accounts.get_disjoint_mut([index, up]))
        {
            let entry = Entry::new(account.turn(index, &self.scale), wants, index);
            parent.waiting.relist(&mut account.listed, entry);
        }
    }

    /// Whether `more` would keep a leaf and all above it within their maxima, counting what is set aside.
    pub(super) fn is_within_caps(&self, leaf: QueueIndex, more: &Resources) -> bool {
        self.upwards(leaf).all(|(_, it)| it.cap.as_ref().is_none_or(|cap| more.fits_in(&(cap - &it.used))))
    }

    /// The same for something that was set aside, and counting only what is granted.
    pub(super) fn may_grant(&self, leaf: QueueIndex, size: &Resources) -> bool {
        self.upwards(leaf)
            .all(|(_, it)| it.cap.as_ref().is_none_or(|cap| size.fits_in(&(cap - &it.granted()))))
    }

    /// What a leaf could still take, by its maxima and the nodes.
    pub(super) fn room_of(&self, leaf: QueueIndex) -> Resources {
        let capped =
            self.upwards(leaf).filter_map(|(_, account)| Some(account.cap.as_ref()? - &account.used));
        capped.fold(self.nodes.available.clone(), |room, left| room.each_min(&left))
    }

    /// Works out guarantees and maxima again, if the nodes or the queues have changed.
    pub(crate) fn divide(&mut self, queues: &Queues) {
        if !std::mem::take(&mut self.amounts_are_stale) {
            return;
        }
        let total = self.nodes.total.clone();
        self.accounts[ROOT].amounts = Amounts::whole(&total);
        self.accounts[ROOT].scope = Amounts::whole(&total);
        let order = queues.top_down();
        for parent in &order {
            self.divide_among_children(queues, *parent, &total);
        }
        self.fair_shares_are_stale = true;

        let scale = Scale::new(&total, self.scale.counts_vcores);
        // A new scale moves every application, which is not worth doing for each node that joins.
        if !scale.is_close_to(&self.scale) {
            self.scale = scale;
            let members: Vec<_> = self.members.iter().map(|(index, _)| index).collect();
            members.into_iter().for_each(|member| self.relist_member(member));
        }
        order.into_iter().rev().for_each(|index| self.relist_account(index));
    }

    fn divide_among_children(&mut self, queues: &Queues, parent: QueueIndex, total: &Resources) {
        let (label, all) = (self.label.clone(), &queues[parent].children);
        let (children, barred): (Vec<_>, Vec<_>) =
            all.iter().copied().partition(|child| self.accounts[*child].settings.may_use(label.as_ref()));
        for child in barred {
            self.accounts[child].cap = Some(Resources::ZERO);
        }
        let allotments: Vec<_> =
            children.iter().map(|child| self.allotment_of(&queues[*child].settings)).collect();
        let allotments: Vec<&Allotment> = allotments.iter().map(AsRef::as_ref).collect();
        let dues: Vec<_> = children.iter().map(|child| self.due_to(&queues[*child])).collect();
        let weight = |allotment: &Allotment| match allotment.share.of(ResourceName::memory()) {
            Portion::Weight(weight) => Some(weight),
            Portion::Absolute(_) | Portion::Fraction(_) => None,
        };
        let all_weighted = dues.iter().all(Option::is_none)
            && allotments.iter().all(|allotment| weight(allotment).is_some());
        let (above, order) = (self.accounts[parent].amounts.clone(), self.accounts[parent].order);
        let divided = above.divide(total, &allotments, self.shares_fairly());

        let reach = self.accounts[parent].scope.maximum.clone();
        for (((child, allotment), amounts), due) in children.iter().zip(allotments).zip(divided).zip(dues) {
            let cap = self.cap_of(&queues[*child], &amounts, &above);
            let account = &mut self.accounts[*child];
            let (due, floor) = due.map(|it| (it.share, it.floor)).unzip();
            account.floor = floor.unwrap_or_else(|| allotment.floor.each_min(&amounts.maximum));
            (account.cap, account.due, account.amounts) = (cap, due, amounts);
            account.scope = Amounts {
                guaranteed: account.amounts.guaranteed.each_max(account.guarantee()),
                maximum: account
                    .amounts
                    .maximum
                    .each_max(&reach.each_min(account.cap.as_ref().unwrap_or(&reach))),
            };
            account.weight =
                weight(allotment).filter(|_| all_weighted).unwrap_or(account.guarantee().memory_mib as f64);
            account.sibling_order = order;
        }
        let mut by_guarantee = children;
        by_guarantee
            .sort_by_key(|child| std::cmp::Reverse(self.accounts[*child].amounts.guaranteed.memory_mib));
        for (tie, child) in (0..).zip(by_guarantee) {
            self.accounts[child].tie = tie;
        }
    }

    /// Works out the shares among the queues that have members again, if those have changed.
    pub(crate) fn divide_fairly(&mut self, queues: &Queues) {
        self.divide(queues);
        if !std::mem::take(&mut self.fair_shares_are_stale) {
            return;
        }
        let label = self.label.as_ref();
        self.accounts[ROOT].fair_share = self.nodes.total.clone();
        for parent in queues.top_down() {
            let account = &self.accounts[parent];
            let above =
                Amounts { guaranteed: account.fair_share.clone(), maximum: account.amounts.maximum.clone() };
            let is_active = |child: &&usize| {
                self.accounts[**child].members > 0 && queues[**child].settings.may_use(label)
            };
            let (active, idle): (Vec<&usize>, Vec<&usize>) =
                queues[parent].children.iter().partition(is_active);
            let allotments: Vec<_> =
                active.iter().map(|child| self.allotment_of(&queues[**child].settings)).collect();
            let allotments: Vec<&Allotment> = allotments.iter().map(AsRef::as_ref).collect();
            for (child, amounts) in active.into_iter().zip(above.divide(&self.nodes.total, &allotments, true))
            {
                self.accounts[*child].fair_share = amounts.guaranteed;
            }
            idle.into_iter().for_each(|child| self.accounts[*child].fair_share = Resources::ZERO);
        }
    }
}
