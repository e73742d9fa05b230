//! Dividing each ask among the legs, exactly.

use std::time::Duration;

use steelwool_model::{AskKey, Timestamp};
use steelwool_policies::{Headroom, split};

use super::ask::Ask;
use super::leg::Leg;
use super::moves::patience_of;
use super::offers::Offer;
use super::{Ledger, LegId};

/// One leg's part of one ask.
#[derive(Default)]
pub(super) struct Share {
    /// The leg's target: how many it should have granted in all.
    total: u64,
    received: u64,
    waiting_since: Timestamp,
    last_grant: Option<Timestamp>,
    /// Whether all that is outstanding is beyond what the ask needs. See [`super::moves`].
    is_scout: bool,
    /// Taken off `total`, but not placed elsewhere until the leg confirms that it has not granted them.
    withdrawing: u64,
    withdrawn_in: u64,
    /// Whether a gang has left this leg because it had the room and did not give it.
    pub(super) has_held_back: bool,
}

impl Share {
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn outstanding(&self) -> u64 {
        self.total.saturating_sub(self.received)
    }

    /// What is outstanding towards the ask's need.
    pub(super) fn counted(&self) -> u64 {
        if self.is_scout { 0 } else { self.outstanding() }
    }

    pub(super) fn is_scout(&self) -> bool {
        self.is_scout
    }

    pub(super) fn withdrawing(&self) -> u64 {
        self.withdrawing
    }

    pub(super) fn waiting_since(&self) -> Timestamp {
        self.waiting_since
    }

    /// Whether it has owed containers for this long without granting any.
    pub(super) fn has_waited(&self, now: Timestamp, time: Duration) -> bool {
        self.outstanding() > 0 && now.since(self.waiting_since) >= time
    }

    pub(super) fn has_granted_within(&self, now: Timestamp, time: Duration) -> bool {
        self.last_grant.is_some_and(|at| now.since(at) < time)
    }

    pub(super) fn count_grant(&mut self, now: Timestamp) {
        if self.outstanding() == 0 {
            self.withdrawing = self.withdrawing.saturating_sub(1);
        }
        self.received += 1;
        (self.waiting_since, self.last_grant) = (now, Some(now));
        (self.is_scout, self.has_held_back) = (false, false);
    }

    /// They take the place of a scout.
    fn raise(&mut self, now: Timestamp, count: u64) {
        if self.outstanding() == 0 {
            self.waiting_since = now;
        }
        self.total = self.received + self.counted() + count;
        self.is_scout = false;
    }

    /// Takes off up to `count`, and says how many that was.
    fn lower(&mut self, count: u64) -> u64 {
        let count = count.min(self.outstanding());
        self.total -= count;
        self.is_scout &= count == 0;
        count
    }
}

impl Ledger {
    /// Makes each changed ask's shares add up to what it needs. One that cannot be placed yet stays unbalanced.
    pub(super) fn balance_shares(&mut self, now: Timestamp) {
        self.locating_until = None;
        for key in std::mem::take(&mut self.inventory.unbalanced) {
            let Some(ask) = self.inventory.asks.get(&key) else { continue };
            let counted: u64 = ask.shares.values().map(Share::counted).sum();
            let covered = counted + ask.shares.values().map(Share::withdrawing).sum::<u64>();
            if ask.wish.is_empty() {
                self.inventory.forget(&key);
            } else if ask.needed() == 0 {
                self.cut_where(&key, |_, _| true);
            } else if covered < ask.needed() && self.is_locating(now, ask) {
                let until = ask.locating_until;
                self.locating_until = Some(self.locating_until.map_or(until, |other| other.min(until)));
                self.inventory.unbalanced.insert(key);
            } else if ask.wish.gang {
                self.balance_gang(now, &key);
            } else if counted > ask.needed() {
                self.cut(&key, counted - ask.needed());
            } else if covered < ask.needed() {
                self.place(now, &key, ask.needed() - covered);
            }
        }
    }

    /// The shares that have waited longest are the least likely to be served, so they go first.
    pub(super) fn cut(&mut self, key: &AskKey, mut count: u64) {
        let Some(ask) = self.inventory.asks.get_mut(key) else { return };
        let mut shares: Vec<_> = ask.shares.iter_mut().filter(|(_, share)| !share.is_scout).collect();
        shares.sort_by_key(|(_, share)| share.waiting_since);
        for (id, share) in shares {
            let lowered = share.lower(count);
            if let Some(leg) = self.legs.get_mut(id).filter(|_| lowered > 0) {
                leg.retarget(key);
            }
            count -= lowered;
        }
    }

    /// Takes back the whole of some legs' shares, without waiting for their word. Whatever they grant all the
    /// same is released unseen, unless the ask can use it.
    pub(super) fn cut_where(&mut self, key: &AskKey, which: impl Fn(LegId, &Share) -> bool) {
        let Some(ask) = self.inventory.asks.get_mut(key) else { return };
        for (id, share) in ask.shares.iter_mut().filter(|(id, share)| which(**id, share)) {
            share.withdrawing = 0;
            if let Some(leg) = self.legs.get_mut(id).filter(|_| share.lower(u64::MAX) > 0) {
                leg.retarget(key);
            }
        }
    }

    fn place(&mut self, now: Timestamp, key: &AskKey, count: u64) {
        let Some(ask) = self.inventory.asks.get(key) else { return };
        let offers = without_overdue(now, ask, self.offers(now, key, ask));
        if offers.is_empty() {
            self.inventory.unbalanced.insert(key.clone());
        }
        let rooms: Vec<Headroom> = offers.iter().map(|offer| offer.room).collect();
        // Only its places can serve a strict ask, whatever the policy.
        let division =
            self.terms.as_ref().filter(|_| !ask.wish.strict).map(|it| it.reach.division).unwrap_or_default();
        let turn = ask.shares.values().fold(ask.id.0, |turn, share| turn.wrapping_add(share.total));
        for (offer, count) in offers.iter().zip(split(division, count, &rooms, turn)) {
            self.assign(now, key, offer.leg, count);
        }
    }

    pub(super) fn assign(&mut self, now: Timestamp, key: &AskKey, id: LegId, count: u64) {
        let Some(ask) = self.inventory.asks.get(key).filter(|_| count > 0) else { return };
        let label = self.label_for(ask.wish.label.as_ref()).cloned();
        let room = self.footprint(&key.size).times(count);
        let leg = self.legs.entry(id).or_insert_with(|| Leg::new(now, 0));
        leg.promised_in = leg.retarget(key);
        *leg.promised.entry(label).or_default() += &room;
        if let Some(ask) = self.inventory.asks.get_mut(key) {
            ask.shares.entry(id).or_default().raise(now, count);
        }
    }

    /// `id` must have nothing outstanding.
    pub(super) fn send_scout(&mut self, now: Timestamp, key: &AskKey, id: LegId, count: u64) {
        self.assign(now, key, id, count);
        self.inventory.share_mut(key, id).into_iter().for_each(|share| share.is_scout = true);
    }

    /// Takes back up to `count`, to be placed again once the leg has confirmed it.
    pub(super) fn withdraw(&mut self, key: &AskKey, id: LegId, count: u64) {
        let (Some(share), Some(leg)) = (self.inventory.share_mut(key, id), self.legs.get_mut(&id)) else {
            return;
        };
        let counted = share.counted();
        share.withdrawing += share.lower(count).min(counted);
        share.withdrawn_in = leg.retarget(key);
        leg.withdrawals.insert(key.clone());
    }

    /// What a leg had not granted when it confirmed a withdrawal, it never will.
    pub(super) fn complete_withdrawals(&mut self, id: LegId) {
        let Some(leg) = self.legs.get_mut(&id) else { return };
        leg.withdrawals.retain(|key| {
            let Some(share) = self.inventory.share_mut(key, id) else { return false };
            let confirmed = share.withdrawn_in <= leg.confirmed;
            if confirmed {
                share.withdrawing = 0;
                self.inventory.unbalanced.insert(key.clone());
            }
            !confirmed
        });
    }
}

/// A leg that is overdue has shown that it has no room, whatever its load says, and gets no more while another
/// is not. A strict ask has no such choice.
fn without_overdue(now: Timestamp, ask: &Ask, mut offers: Vec<Offer>) -> Vec<Offer> {
    let is_overdue =
        |offer: &Offer| ask.shares.get(&offer.leg).is_some_and(|it| it.has_waited(now, patience_of(ask)));
    if !ask.wish.strict && !offers.iter().all(is_overdue) {
        offers.retain(|offer| !is_overdue(offer));
    }
    offers.iter_mut().filter(|offer| is_overdue(offer)).for_each(|offer| offer.room.free = 0);
    offers
}
