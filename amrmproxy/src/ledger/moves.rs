//! Moving a share that is not being served.
//!
//! A load does not say whether a leg will serve an ask. Its free nodes may be blacklisted or reserved, and a
//! leg with no room may be preempting for the ask. So a share moves only to a leg that has just granted one of
//! its containers. To find one, other legs are asked for one container too many: a scout. A scout that is not
//! granted stays where it is, so nothing goes back and forth between legs that are all blocked. A share's last
//! container stays too, until a scout replaces it, so that its leg goes on making room.

use std::cmp::Reverse;
use std::time::Duration;

use steelwool_model::{AskKey, Timestamp};
use steelwool_policies::Headroom;

use super::ask::Ask;
use super::offers::Offer;
use super::shares::Share;
use super::{Ledger, LegId};

/// How long a share may go without a grant before a leg with room is tried.
const OVERDUE: Duration = Duration::from_secs(1);
/// The same for an ask that names places, whose leg is first to wait for them.
const OVERDUE_WITH_PLACES: Duration = Duration::from_secs(3);
/// How long a leg with idle nodes may hold a share back before legs without room are tried too.
pub(super) const HELD_BACK: Duration = Duration::from_secs(3);
/// The same for a full leg. It outlasts the usual grace period, so that two legs seldom preempt for one ask.
const STALLED: Duration = Duration::from_secs(20);
/// For how long a grant shows that its leg serves the ask.
const PROOF_LASTS: Duration = Duration::from_secs(2);

pub(super) fn patience_of(ask: &Ask) -> Duration {
    if ask.wish.places.is_empty() || ask.wish.strict { OVERDUE } else { OVERDUE_WITH_PLACES }
}

enum Move {
    Withdraw(LegId, u64),
    Scout(LegId),
}

impl Ledger {
    pub(super) fn review(&mut self, now: Timestamp, key: &AskKey) {
        self.release_broken_gang(now, key);
        let Some(ask) = self.inventory.asks.get(key).filter(|ask| ask.needed() > 0) else { return };
        let is_owing = |share: &Share| share.outstanding() + share.withdrawing() > 0;
        let is_silent = |id: &LegId| self.legs.get(id).is_some_and(|leg| leg.is_silent(now));
        let silent: Vec<LegId> = ask
            .shares
            .iter()
            .filter(|(id, share)| is_owing(share) && is_silent(id))
            .map(|(id, _)| *id)
            .collect();
        if silent.is_empty() && !ask.shares.values().any(|share| share.has_waited(now, OVERDUE)) {
            return;
        }
        let offers = self.offers(now, key, ask);
        if offers.is_empty() {
            return;
        }
        let is_misplaced = |(id, share): &(&LegId, &Share)| {
            share.has_waited(now, OVERDUE) && offers.iter().all(|offer| offer.leg != **id)
        };
        if !silent.is_empty() {
            // It may never confirm a withdrawal.
            self.cut_where(key, |id, _| silent.contains(&id));
            self.inventory.unbalanced.insert(key.clone());
        } else if let Some((&id, _)) = ask.shares.iter().find(is_misplaced) {
            self.withdraw(key, id, u64::MAX);
        } else if ask.shares.values().any(|share| share.withdrawing() > 0) {
            // Where those go may change everything.
        } else if ask.wish.gang {
            self.review_gang(now, key, &offers);
        } else {
            match next_move(now, ask, &offers) {
                Some(Move::Withdraw(id, count)) => self.withdraw(key, id, count),
                Some(Move::Scout(id)) => self.send_scout(now, key, id, 1),
                None => {}
            }
        }
    }
}

fn next_move(now: Timestamp, ask: &Ask, offers: &[Offer]) -> Option<Move> {
    let share_of = |offer: &Offer| ask.shares.get(&offer.leg);
    let shares = offers.iter().filter_map(|offer| Some((offer, share_of(offer)?)));
    let overdue = shares.filter(|(_, share)| share.counted() > 0 && share.has_waited(now, patience_of(ask)));
    let (source, share) = overdue.min_by_key(|(_, share)| (share.counted() == 1, share.waiting_since()))?;
    let stalls_after = if source.idle > 0 { HELD_BACK } else { STALLED };
    let has_stalled = share.has_waited(now, stalls_after);

    // A leg that still owes this ask containers has shown that it has no room for more.
    let candidates = || offers.iter().filter(|offer| share_of(offer).is_none_or(|it| it.outstanding() == 0));
    let is_proven =
        |offer: &&Offer| share_of(offer).is_some_and(|it| it.has_granted_within(now, PROOF_LASTS));
    let proven_room = candidates().filter(is_proven).map(|offer| offer.room.free).reduce(u64::saturating_add);
    // A leg that serves the ask without having room does so by preempting, or as containers end.
    let fair_part = if has_stalled { share.counted() / 2 } else { 0 };
    let movable = proven_room.map_or(0, |room| room.max(fair_part)).min(share.counted() - 1);
    if movable > 0 {
        return Some(Move::Withdraw(source.leg, movable));
    }

    let best = candidates().max_by_key(|offer| {
        let Headroom { free, total, berth, .. } = offer.room;
        (free > 0, Reverse(berth.tier), free, is_proven(offer), total)
    })?;
    let interval = if best.room.free > 0 || is_proven(&best) { OVERDUE } else { stalls_after };
    let scouts_have_failed = ask.shares.values().all(|it| !it.is_scout() || it.has_waited(now, interval));
    ((best.room.free > 0 || has_stalled) && scouts_have_failed).then_some(Move::Scout(best.leg))
}
