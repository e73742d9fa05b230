//! Restoring what starved queues are entitled to.
//!
//! Each round starts afresh. It serves starved asks in turn as planning would, but with the room of victims,
//! and claims that room for them. So nothing is taken that will not serve a starved ask, and a warning
//! lapses by itself when the ask is withdrawn or served elsewhere.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use steelwool_model::queues::Preemption;
use steelwool_model::{ContainerId, Resources, Timestamp};

use super::Partition;
use super::accounts::Account;
use super::claims::{Claim, Purpose};
use super::classes::bit;
use super::gangs::Gathering;
use super::members::AskIndex;
use super::nodes::Slot;
use super::victims::{Inventory, Victims};
use crate::queues::{BORROWERS, QueueIndex, Queues, ROOT};
use crate::ranking::{Sizes, Turn};

const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
/// A round that weighs many containers is followed by a longer pause.
const PAUSE_PER_CANDIDATE: Duration = Duration::from_micros(20);
/// Each ask that cannot be served costs a look at every candidate. After so many, one speaks for its size.
const MOST_PASSED_OVER: usize = 64;

/// What each starved queue may be brought up to.
pub(super) type Targets = BTreeMap<QueueIndex, Resources>;

impl Partition {
    /// When [`Self::review`] or [`Self::plan`] is next due if nothing else happens.
    pub(crate) fn wake_at(&self) -> Option<Timestamp> {
        let is_watching = (self.policy.preemption.is_some() && !self.asks.is_empty())
            || !self.claims.all.is_empty()
            || !self.warned.is_empty()
            || self.gathering.is_some();
        is_watching.then_some(self.next_review).into_iter().chain(self.parking.until).min()
    }

    pub(crate) fn is_due_for_review(&self, now: Timestamp) -> bool {
        now >= self.next_review
    }

    /// Does what only time brings about. Gives the containers whose grace period is over.
    pub(crate) fn review(
        &mut self,
        queues: &Queues,
        now: Timestamp,
        inventory: &Inventory<'_>,
    ) -> Vec<ContainerId> {
        self.next_review = now + REVIEW_INTERVAL;
        self.expire_reservations(now);
        self.expire_gathering(now);
        let Some(rules) = self.policy.preemption else { return Vec::new() };

        self.divide_fairly(queues);
        // An ask that only prefers other nodes is not starved, but one that cannot use the free ones is.
        let delay = self.policy.locality.anywhere;
        self.unpark(|ask| {
            ask.gang || ask.hints.as_ref().is_none_or(|it| it.is_strict() || it.has_waited(delay, now))
        });
        self.drop_claims_where(|claim| !claim.is_reservation());
        let warned_before = std::mem::take(&mut self.warned);
        let targets = self.find_starved(queues, now, rules);
        let is_over = |(index, _): (QueueIndex, _)| self.ratio(index, &self.accounts[index].used) > 1.0;
        if targets.is_empty() || !queues.iter().any(is_over) {
            return Vec::new();
        }

        let reservations = self.drop_claims_where(Claim::is_reservation);
        let mut victims = Victims::new(self, inventory, &warned_before, rules, now);
        self.next_review = self.next_review + PAUSE_PER_CANDIDATE * victims.count();
        self.serve_starved(&targets, &mut victims, now);
        reservations.into_iter().for_each(|claim| self.restore_reservation(claim));

        self.warned = victims.into_warnings();
        let upcoming = self.warned.values().copied().filter(|due| *due > now);
        self.next_review = upcoming.fold(self.next_review, Timestamp::min);
        self.warned.iter().filter(|(_, due)| **due <= now).map(|(container, _)| *container).collect()
    }

    pub(super) fn entitlement<'a>(&self, account: &'a Account) -> &'a Resources {
        account.due.as_ref().unwrap_or_else(|| self.local_entitlement(account))
    }

    pub(super) fn local_entitlement<'a>(&self, account: &'a Account) -> &'a Resources {
        if self.shares_fairly() { &account.fair_share } else { &account.amounts.guaranteed }
    }

    /// `used` as a fraction of a queue's entitlement.
    pub(super) fn ratio(&self, queue: QueueIndex, used: &Resources) -> f64 {
        let account = &self.accounts[queue];
        self.scale.ratio(used, self.entitlement(account), account.sibling_order)
    }

    /// Whether a queue with `more` is still within its target.
    pub(super) fn is_due(&self, targets: &Targets, queue: QueueIndex, more: &Resources) -> bool {
        let account = &self.accounts[queue];
        let is_within =
            |target| self.scale.ratio(&(&account.used + more), target, account.sibling_order) <= 1.0;
        targets.get(&queue).is_some_and(is_within)
    }

    fn drop_claims_where(&mut self, which: impl Fn(&Claim) -> bool) -> Vec<Claim> {
        let ids: Vec<_> =
            self.claims.all.iter().filter(|(_, claim)| which(claim)).map(|(id, _)| *id).collect();
        ids.into_iter().filter_map(|id| self.drop_claim(id)).collect()
    }

    fn find_starved(&mut self, queues: &Queues, now: Timestamp, rules: Preemption) -> Targets {
        let busy = self.scale.dominant(&self.accounts[ROOT].granted());
        let is_busy = busy >= rules.above_utilization * self.nodes.total.memory_mib as f64;
        let mut targets = Targets::new();
        for (index, _) in queues.iter().filter(|(index, _)| ![ROOT, BORROWERS].contains(index)) {
            let account = &self.accounts[index];
            let (granted, starvation) = (account.granted(), account.settings.starvation);
            // What a gang has gathered is of no use to it yet.
            let is_waiting = account.wants != 0 || !account.set_aside.is_zero();
            let is_below = |share: &Resources, part: f64| {
                is_waiting
                    && share.memory_mib > 0
                    && self.scale.ratio(&granted, share, account.sibling_order) < part
            };
            let share = self.entitlement(account).clone();
            let (below_floor, below_share) =
                (is_below(&account.floor, 1.0), is_below(&share, starvation.share_threshold));

            let account = &mut self.accounts[index];
            let has_lasted = |since: &mut Option<Timestamp>, is_below: bool, delay: Option<Duration>| {
                *since = is_below.then(|| since.unwrap_or(now));
                is_busy && since.zip(delay).is_some_and(|(since, delay)| now.since(since) >= delay)
            };
            // Floors may add up to more than there is, which the entitlement allows for.
            if has_lasted(&mut account.below_floor_since, below_floor, starvation.floor_delay) {
                targets.insert(index, account.floor.each_min(&share));
            }
            if has_lasted(&mut account.below_share_since, below_share, starvation.share_delay) {
                targets.insert(index, share);
            }
        }
        targets
    }

    /// A gang may not keep room idle beyond its side's entitlement while a starved ask could use it.
    fn disband_for(&mut self, starved: AskIndex, now: Timestamp) {
        let Some(&Gathering { ask, ref pledges, .. }) = self.gathering.as_ref() else { return };
        let is_shared = |queue| self.upwards(self.leaf_of(starved)).any(|(above, _)| above == queue);
        let is_over = self.leaf_of(ask) != self.leaf_of(starved)
            && (self.upwards(self.leaf_of(ask)).take_while(|(queue, _)| !is_shared(*queue)))
                .all(|(queue, account)| self.ratio(queue, &account.used) > 1.0);
        let size = self.classes.size(self.asks[starved].class);
        let would_serve =
            |slot: &Slot| self.accepts(starved, *slot) && size.fits_in(&self.nodes[*slot].capacity);
        // With claims, it has had victims chosen for it in this round.
        if is_over && self.claims.of(ask).next().is_none() && pledges.iter().any(would_serve) {
            self.disband(ask, now);
        }
    }

    /// Serves the least served leaf, again and again, until none can be served.
    fn serve_starved(&mut self, targets: &Targets, victims: &mut Victims, now: Timestamp) {
        let entry = |partition: &Self, leaf: QueueIndex, sizes: Sizes| {
            Reverse((Turn::new(0, 0, partition.ratio(leaf, &partition.accounts[leaf].used), 0), leaf, sizes))
        };
        let is_starved = |leaf: &QueueIndex| {
            let account = &self.accounts[*leaf];
            account.users.is_some()
                && account.wants != 0
                && self.upwards(*leaf).any(|it| targets.contains_key(&it.0))
        };
        let starved = (0..self.accounts.len()).filter(is_starved);
        let mut leaves: BinaryHeap<_> = starved.map(|leaf| entry(self, leaf, Sizes::MAX)).collect();
        let mut passed_over = Vec::new();
        while let Some(Reverse((_, leaf, mut sizes))) = leaves.pop() {
            let Some(ask) = self.next_in_leaf(leaf, sizes) else { continue };
            if !self.serve(ask, targets, victims, now) {
                if self.is_particular(ask) && passed_over.len() < MOST_PASSED_OVER {
                    self.set_parked(ask, true);
                    passed_over.push(ask);
                } else {
                    sizes &= !bit(self.asks[ask].class);
                }
            }
            leaves.push(entry(self, leaf, sizes));
        }
        passed_over.into_iter().for_each(|ask| self.set_parked(ask, false));
    }

    /// Claims room for one container of an ask, or for all the rest of a gang.
    fn serve(&mut self, ask: AskIndex, targets: &Targets, victims: &mut Victims, now: Timestamp) -> bool {
        let count = if self.asks[ask].gang { self.asks[ask].outstanding() } else { 1 };
        let all = self.asks[ask].demand.size.times(count);
        if !self.upwards(self.leaf_of(ask)).any(|(queue, _)| self.is_due(targets, queue, &all)) {
            return false;
        }
        if self.is_unformed_gang(ask) {
            let member = &self.members[self.asks[ask].member];
            // Only the room that other leaves hold beneath a maximum can be cleared.
            let own = &self.accounts[member.leaf].used;
            let mut caps = self.upwards(member.leaf).filter_map(|(_, account)| account.cap.as_ref());
            let is_within_caps = caps.all(|cap| self.policy.sizing.counted(&all).fits_in(&(cap - own)));
            drop(caps);
            if now < self.gangs_rest_until
                || !is_within_caps
                || !self.is_within_user_limit(member.group, &self.asks[ask].demand.size, count)
            {
                return false;
            }
            // A starved gang need not wait for one that is not.
            if let Some(other) = self.gathering.as_ref().map(|gathering| gathering.ask) {
                let rest = self.asks[other].demand.size.times(self.asks[other].outstanding());
                if self.upwards(self.leaf_of(other)).any(|(queue, _)| self.is_due(targets, queue, &rest)) {
                    return false;
                }
                self.disband(other, now);
            }
            if !self.start_gathering(ask, now) {
                return false;
            }
        } else {
            self.disband_for(ask, now);
        }
        let (mark, mut claims) = (victims.mark(), Vec::new());
        for _ in 0..count {
            let Some((slot, purpose)) = victims.make_room(self, ask, targets) else {
                for id in claims {
                    self.drop_claim(id);
                }
                victims.spare_since(self, mark);
                return false;
            };
            claims.push(self.add_claim(Claim { ask, slot, purpose }));
            self.note_freed(slot);
        }
        self.prolong_gathering(ask, now);
        true
    }

    fn restore_reservation(&mut self, claim @ Claim { ask, slot, .. }: Claim) {
        let is_contested =
            self.claims.are_on(slot, |claim| matches!(claim.purpose, Purpose::Preemption { .. }));
        let size = self.classes.size(self.asks[ask].class);
        if self.asks[ask].outstanding() > 0
            && !is_contested
            && !self.is_unformed_gang(ask)
            && self.is_within_caps(self.leaf_of(ask), size)
        {
            self.add_claim(claim);
        }
    }
}
