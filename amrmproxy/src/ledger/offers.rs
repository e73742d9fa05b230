//! What each leg could do for an ask.

use steelwool_model::membership::Load;
use steelwool_model::routing::Berth;
use steelwool_model::{AskKey, SubclusterNumber, Timestamp};
use steelwool_policies::Headroom;

use super::ask::Ask;
use super::leg::Leg;
use super::terms::{slots_when_empty, slots_with_absent_nodes};
use super::{Ledger, LegId};

/// Counted in containers of the ask.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub(super) leg: LegId,
    pub(super) room: Headroom,
    /// Whether `room` is the leg's own word, which allows for the limits of the queue and the user.
    pub(super) is_own_word: bool,
    /// What is free on its nodes, whatever the limits. A leg that has enough there and still does not serve
    /// the ask is holding it back, and not making room for it.
    pub(super) idle: u64,
}

impl Ledger {
    /// `None` if the policies keep new containers out of that subcluster.
    pub(super) fn berth(&self, subcluster: SubclusterNumber) -> Option<Berth> {
        self.terms.as_ref()?.reach.berth(subcluster)
    }

    pub(super) fn berth_of(&self, id: LegId) -> Option<Berth> {
        self.berth(self.number_of(id)?)
    }

    /// The legs that take asks now and that the policies allow, open or not, with their loads. The home comes first.
    pub(super) fn usable_legs(&self, now: Timestamp) -> Vec<(LegId, &Load)> {
        let Some(standing) = &self.standing else { return Vec::new() };
        let mut usable: Vec<_> = (self.federation.members.iter())
            .filter_map(|view| {
                let number = view.member.number;
                self.berth(number)?;
                let id = if number == standing.home { LegId::Home } else { LegId::Secondary(number) };
                // What a leg says itself is fresher than the Routers' view, and allows for the queue's limits.
                match self.legs.get(&id) {
                    Some(leg) if leg.is_silent(now) => None,
                    Some(Leg { load: Some(load), .. }) => Some((id, load)),
                    _ => view.live.then_some((id, &view.load)),
                }
            })
            .collect();
        usable.sort_by_key(|(id, _)| *id);
        usable
    }

    /// Of the usable legs that could serve the ask as their nodes are. If there are none, one stands in to say why
    /// the ask waits: the first that could once its nodes mend, or else the home or what takes its place.
    pub(super) fn offers(&self, now: Timestamp, key: &AskKey, ask: &Ask) -> Vec<Offer> {
        let usable = self.usable_legs(now);
        let mut offers: Vec<_> =
            usable.iter().filter_map(|(id, load)| self.offer(*id, load, key, ask)).collect();
        if offers.is_empty() {
            let mending = usable.iter().find(|(id, load)| self.could_serve_once_mended(*id, load, key, ask));
            let stand_in = mending.or_else(|| {
                usable.first().filter(|(id, _)| *id == LegId::Home || self.berth_of(LegId::Home).is_none())
            });
            let room = Headroom { free: 0, total: 0, named: 0, berth: Berth::default() };
            offers.extend(stand_in.map(|&(leg, _)| Offer { leg, room, is_own_word: false, idle: 0 }));
        }
        offers
    }

    fn could_serve_once_mended(&self, id: LegId, load: &Load, key: &AskKey, ask: &Ask) -> bool {
        let partition = load.open_to(self.label_for(ask.wish.label.as_ref()));
        partition.unhealthy_nodes > 0
            && slots_with_absent_nodes(&partition, &self.footprint(&key.size)) >= least_of_use(ask)
            && (!ask.wish.strict || self.needed_in(id, ask) != (0, 0))
    }

    fn offer(&self, id: LegId, load: &Load, key: &AskKey, ask: &Ask) -> Option<Offer> {
        let (size, label) = (self.footprint(&key.size), self.label_for(ask.wish.label.as_ref()));
        let (leg, partition) = (self.legs.get(&id), load.open_to(label));
        let mut total = slots_when_empty(&partition, &size);
        let mut free = partition.slots_for(&size);
        if let Some(promised) = leg.and_then(|leg| leg.promised.get(&label.cloned())) {
            free = free.min((&partition.free - promised).slots_for(&size));
        }
        let viewed = self.number_of(id).and_then(|number| self.federation.member(number));
        let idle = viewed.map_or(0, |view| view.load.open_to(label).slots_for(&size)).max(free);

        let (on_hosts, in_racks) = self.needed_in(id, ask);
        let asked = ask.shares.get(&id).map_or(0, |share| share.counted());
        let named = if ask.wish.strict {
            total = total.min(on_hosts + in_racks);
            free = free.min((on_hosts + in_racks).saturating_sub(asked));
            on_hosts.max(in_racks).saturating_sub(asked)
        } else {
            // A host is worth a short wait. A rack is not, or Hadoop's default rack would hold every ask.
            // Hadoop's clients name each host's rack too, and that must not draw containers away from the host.
            let in_racks = in_racks.min(ask.needed().saturating_sub(self.needed_on_hosts_beyond(id, ask)));
            on_hosts.saturating_sub(asked).max(in_racks.saturating_sub(asked).min(free))
        };
        let is_own_word = leg.is_some_and(|leg| leg.load.is_some());
        let offer = Offer {
            leg: id,
            room: Headroom { free, total, named, berth: self.berth_of(id)? },
            is_own_word,
            idle,
        };
        (total >= least_of_use(ask)).then_some(offer)
    }

    /// How many the ask would take on the hosts of all legs but this one.
    fn needed_on_hosts_beyond(&self, id: LegId, ask: &Ask) -> u64 {
        self.legs.keys().filter(|other| **other != id).map(|other| self.needed_in(*other, ask).0).sum()
    }

    /// How many the ask would take on a leg's hosts, and in its racks.
    fn needed_in(&self, id: LegId, ask: &Ask) -> (u64, u64) {
        let here = ask.needed_places().filter(|(place, _)| self.leg_has(id, place) == Some(true));
        here.fold((0, 0), |(hosts, racks), (place, count)| match u64::from(count) {
            count if place.is_rack() => (hosts, racks + count),
            count => (hosts + count, racks),
        })
    }
}

/// The fewest containers that a leg must be able to hold, to be of any use to the ask.
fn least_of_use(ask: &Ask) -> u64 {
    if ask.wish.gang { ask.needed().max(1) } else { 1 }
}
