//! Dividing a leaf among its users.
//!
//! A leaf ranks groups and a group ranks its applications, so a user at their limit is passed over in one
//! step however many applications they have. A leaf with no user limits has one group for everyone.

use std::collections::BTreeMap;

use steelwool_model::queues::Queue;
use steelwool_model::{Resources, UserName};

use super::Partition;
use super::accounts::Account;
use super::measure::larger;
use crate::queues::QueueIndex;
use crate::ranking::{Entry, Ranking};

pub(super) type GroupIndex = usize;

/// Weights are summed in whole thousandths, so that the sum does not drift.
const WEIGHT_UNIT: f64 = 1000.0;

pub(super) struct Users {
    /// The minimum and the factor.
    limits: Option<(f64, Option<f64>)>,
    groups: BTreeMap<Option<UserName>, GroupIndex>,
    /// Of the users who want something.
    active_used: Resources,
    active_weight: u64,
}

pub(super) struct Group {
    pub(super) leaf: QueueIndex,
    user: Option<UserName>,
    weight: f64,
    members: usize,
    pub(super) used: Resources,
    pub(super) waiting: Ranking,
    listed: Option<Entry>,
    /// What it has put into [`Users::active_used`].
    counted: Option<Resources>,
}

impl Users {
    pub(super) fn new(queue: &Queue) -> Self {
        Self {
            limits: queue.user_limits.as_ref().map(|limits| (limits.minimum, limits.factor)),
            groups: BTreeMap::new(),
            active_used: Resources::ZERO,
            active_weight: 0,
        }
    }

    pub(super) fn are_limited(&self) -> bool {
        self.limits.is_some()
    }
}

impl Group {
    fn whole_weight(&self) -> u64 {
        u64::from((self.weight * WEIGHT_UNIT + 0.5) as u32)
    }
}

impl Partition {
    pub(super) fn join_group(&mut self, leaf: QueueIndex, user: &UserName) -> GroupIndex {
        let account = &mut self.accounts[leaf];
        let limits = account.settings.user_limits.as_ref();
        let weight =
            limits.and_then(|limits| limits.weights.get(user.as_str())).map_or(1.0, |it| it.min(1e6));
        let user = limits.map(|_| user.clone());
        let users = account.users.get_or_insert_with(|| Users::new(&account.settings));
        let group = *users.groups.entry(user.clone()).or_insert_with(|| {
            let (used, waiting) = (Resources::ZERO, Ranking::default());
            self.groups.insert(Group {
                leaf,
                user,
                weight,
                members: 0,
                used,
                waiting,
                listed: None,
                counted: None,
            })
        });
        self.groups[group].members += 1;
        group
    }

    /// The member must hold and want nothing in it by now.
    pub(super) fn leave_group(&mut self, index: GroupIndex) {
        self.groups[index].members -= 1;
        if self.groups[index].members == 0 {
            let group = self.groups.remove(index);
            if let Some(users) = &mut self.accounts[group.leaf].users {
                users.groups.remove(&group.user);
            }
        }
    }

    /// A group has the turn of its first application.
    pub(super) fn relist_group(&mut self, index: GroupIndex) {
        let group = &mut self.groups[index];
        let account = &mut self.accounts[group.leaf];
        let sizes = group.waiting.sizes();
        let mut entry = group.waiting.first(sizes).and_then(|first| Entry::new(first.turn, sizes, index));
        if let Some(users) = account.users.as_mut().filter(|users| users.are_limited()) {
            if let Some(counted) = group.counted.take() {
                users.active_used -= &counted;
                users.active_weight -= group.whole_weight();
            }
            if let Some(entry) = &mut entry {
                entry.load = load(self.scale.dominant(&group.used), group.weight) as f32;
                users.active_used += group.counted.insert(group.used.clone());
                users.active_weight += group.whole_weight();
            }
        }
        account.waiting.relist(&mut group.listed, entry);
        let leaf = group.leaf;
        self.relist_upwards(leaf);
    }

    /// The limit for a user of weight 1. As in Hadoop, only a user *above* it is stopped.
    pub(super) fn user_limit(&self, leaf: &Account) -> f64 {
        self.user_limit_with(leaf, None)
    }

    /// This group's own limit, as it would be if the group wanted something.
    pub(super) fn limit_of(&self, group: GroupIndex) -> f64 {
        let group = &self.groups[group];
        let newcomer = Some(group).filter(|group| group.counted.is_none());
        match self.user_limit_with(&self.accounts[group.leaf], newcomer) {
            f64::INFINITY => f64::INFINITY,
            limit => limit * group.weight,
        }
    }

    /// Whether a group may take `count` containers of `size`, one after the other.
    pub(super) fn is_within_user_limit(&self, index: GroupIndex, size: &Resources, count: u64) -> bool {
        let (group, leaf) = (&self.groups[index], &self.accounts[self.groups[index].leaf]);
        let Some((users, (minimum, factor))) = leaf.users.as_ref().and_then(|it| Some((it, it.limits?)))
        else {
            return true;
        };
        // The limit grows with what the user takes, so it is reckoned before the first and before the last.
        if count > 1 && !self.is_within_user_limit(index, size, 1) {
            return false;
        }
        let taken = size.times(count.saturating_sub(1));
        let mut active = (&users.active_used + &taken, users.active_weight);
        if group.counted.is_none() {
            active = (&active.0 + &group.used, active.1 + group.whole_weight());
        }
        let limit = self.limit(leaf, &(&leaf.used + &taken), active, minimum, factor);
        load(self.scale.dominant(&(&group.used + &taken)), group.weight) as f32 <= limit as f32
    }

    #[inline]
    fn user_limit_with(&self, leaf: &Account, newcomer: Option<&Group>) -> f64 {
        let Some((users, (minimum, factor))) = leaf.users.as_ref().and_then(|it| Some((it, it.limits?)))
        else {
            return f64::INFINITY;
        };
        let active = match newcomer {
            Some(group) => (&users.active_used + &group.used, users.active_weight + group.whole_weight()),
            None => (users.active_used.clone(), users.active_weight),
        };
        self.limit(leaf, &leaf.used, active, minimum, factor)
    }

    /// `active` is what the users who want something hold, and their weight.
    #[inline]
    fn limit(
        &self,
        leaf: &Account,
        used: &Resources,
        active: (Resources, u64),
        minimum: f64,
        factor: Option<f64>,
    ) -> f64 {
        let measure = |amount| self.scale.dominant(amount);
        let step = larger(measure(&self.policy.sizing.minimum), 1.0);
        let guarantee = larger(measure(&leaf.scope.guaranteed), step);
        let used = measure(used);
        let capacity = if used < guarantee { guarantee } else { used + step };
        let weights = if active.1 == 0 { 1.0 } else { active.1 as f64 / WEIGHT_UNIT };
        let share = larger((measure(&active.0) + step) / weights, capacity * minimum);
        let cap = match factor {
            Some(factor) if leaf.scope.guaranteed.memory_mib > 0 => guarantee * factor,
            _ => measure(&leaf.scope.maximum),
        };
        // `ceil` would be a library call on the hottest path.
        ((share.min(cap) / step + (1.0 - 1e-6)) as i64) as f64 * step
    }
}

fn load(used: f64, weight: f64) -> f64 {
    if used == 0.0 { 0.0 } else { (used / weight).min(f32::MAX.into()) }
}
