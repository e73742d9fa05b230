//! Placing and moving a gang, which a leg is only ever asked for whole.
//!
//! It moves to a leg that says it has room, unless that has said so before in vain. If it still waits, other
//! legs are asked for it as well, as scouts: no load says which of them will ever serve it. The first to grant
//! it wins.
//!
//! A leg grants a gang in one step, but the ledger can still come to hold only part of one: the news comes in
//! pieces, the count rises, or a member ends before it is delivered. The part is withheld and the rest is asked
//! of the same leg. If that does not come promptly the part is released unseen, since gangs that held room
//! while they waited for more could deadlock.

use std::cmp::Reverse;
use std::time::Duration;

use steelwool_model::{AskKey, Timestamp};

use super::ask::Ask;
use super::leg::Leg;
use super::moves::{HELD_BACK, patience_of};
use super::offers::Offer;
use super::shares::Share;
use super::{Ledger, LegId};

/// How long part of a gang waits for its next member.
const COMPLETION_WAIT: Duration = Duration::from_secs(1);
/// How long a full leg is left to make room before another full one is asked, and keeps room idle too.
const STALLED: Duration = Duration::from_secs(60);

/// How well a leg would do for a gang. Later is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prospect {
    /// It has the room, and has not given it or says that it may not.
    Blocked,
    /// It would have to make room.
    Full,
    HasRoom,
}

fn prospect(now: Timestamp, ask: &Ask, offer: &Offer) -> Prospect {
    let share = ask.shares.get(&offer.leg);
    let has_failed = share.is_some_and(|it| it.has_held_back || it.has_waited(now, patience_of(ask)));
    if has_failed && offer.idle >= ask.needed() {
        Prospect::Blocked
    } else if offer.room.free >= ask.needed() {
        Prospect::HasRoom
    } else if offer.idle >= ask.needed() {
        Prospect::Blocked
    } else {
        Prospect::Full
    }
}

/// With room, the home wins a tie. Without, it loses one, since the master takes some of its room for good.
fn best<'a>(now: Timestamp, ask: &Ask, offers: impl Iterator<Item = &'a Offer>) -> Option<&'a Offer> {
    offers.min_by_key(|offer| {
        let prospect = prospect(now, ask, offer);
        let has_room = prospect == Prospect::HasRoom;
        let room = if has_room { offer.room.free } else { offer.room.total };
        Reverse((
            prospect,
            offer.room.named,
            Reverse(offer.room.berth.tier),
            room,
            has_room == (offer.leg == LegId::Home),
        ))
    })
}

impl Ledger {
    /// Gives all that a gang needs to one leg: that of its members so far, or the one that has it, or the best.
    pub(super) fn balance_gang(&mut self, now: Timestamp, key: &AskKey) {
        let Some(ask) = self.inventory.asks.get(key) else { return };
        let pinned = ask.pinned_to().map(|subcluster| self.leg_numbered(subcluster));
        // Its members so far are about to be released, since the rest can no longer follow them.
        if pinned.is_some_and(|id| self.standing.is_some() && self.berth_of(id).is_none()) {
            return;
        }
        if pinned.is_none() && ask.shares.values().any(|share| share.withdrawing() > 0) {
            return;
        }
        let current = ask.shares.iter().find(|(_, share)| share.counted() > 0).map(|(id, _)| *id);
        let choose = || best(now, ask, self.offers(now, key, ask).iter()).map(|offer| offer.leg);
        let Some(chosen) = pinned.or(current).or_else(choose) else {
            self.inventory.unbalanced.insert(key.clone());
            return;
        };
        let needed = ask.needed();
        let (counted, withdrawing) =
            ask.shares.get(&chosen).map_or((0, 0), |it| (it.counted(), it.withdrawing()));
        let goes_on = |share: &Share| pinned.is_none() && share.is_scout() && share.outstanding() == needed;
        self.cut_where(key, |id, share| id != chosen && !goes_on(share));
        if counted > needed {
            self.cut(key, counted - needed);
        } else if withdrawing == 0 {
            self.assign(now, key, chosen, needed - counted);
        }
    }

    pub(super) fn release_broken_gang(&mut self, now: Timestamp, key: &AskKey) {
        let is_broken = |ask: &Ask| {
            ask.is_withheld() && ask.pinned_to().is_some() && now.since(ask.last_arrival) >= COMPLETION_WAIT
        };
        if self.inventory.asks.get(key).is_some_and(is_broken) {
            self.inventory.release_ready(key, 0);
        }
    }

    pub(super) fn review_gang(&mut self, now: Timestamp, key: &AskKey, offers: &[Offer]) {
        let Some(ask) = self.inventory.asks.get(key).filter(|ask| ask.pinned_to().is_none()) else { return };
        let is_idle = |offer: &&Offer| ask.shares.get(&offer.leg).is_none_or(|it| it.outstanding() == 0);
        let is_source = |offer: &&Offer| ask.shares.get(&offer.leg).is_some_and(|it| it.counted() > 0);
        let all_have_waited =
            |time| ask.shares.values().all(|share| share.outstanding() == 0 || share.has_waited(now, time));
        let Some(source) = offers.iter().find(is_source).filter(|_| all_have_waited(patience_of(ask))) else {
            return;
        };
        let (needed, others) = (ask.needed(), offers.iter().filter(is_idle));
        let is_held_back = source.idle >= needed;
        let is_due = |other: &&Offer| match prospect(now, ask, other) {
            Prospect::HasRoom => true,
            Prospect::Full if !is_held_back => all_have_waited(STALLED),
            Prospect::Full | Prospect::Blocked => all_have_waited(HELD_BACK),
        };
        let Some(other) = best(now, ask, others.filter(is_due)) else { return };
        if prospect(now, ask, other) != Prospect::HasRoom {
            self.send_scout(now, key, other.leg, needed);
        } else if other.is_own_word {
            self.inventory
                .share_mut(key, source.leg)
                .into_iter()
                .for_each(|it| it.has_held_back |= is_held_back);
            self.withdraw(key, source.leg, u64::MAX);
        } else {
            // The Routers' view knows nothing of limits. The leg will say what it has once it is open.
            self.legs.entry(other.leg).or_insert_with(|| Leg::new(now, 0));
        }
    }
}
