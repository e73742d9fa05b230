//! Choosing a node for an ask, and letting an ask wait for the nodes that it wants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::leg::Locality;
use steelwool_model::{Place, Timestamp};

use super::Partition;
use super::members::{Ask, AskIndex};
use super::nodes::{Node, Nodes, Slot};

/// Every parked ask is looked at again this often, whatever else has changed.
const LONGEST_PARK: Duration = Duration::from_secs(1);
/// Delays that end at about the same time share one look.
const PARK_STEP_MILLIS: u64 = 50;
/// An ask that names more hosts is woken by room on any node.
const MOST_HOSTS_WATCHED: usize = 64;

/// An ask's locality, in terms of this partition's nodes.
pub(super) struct Hints {
    locality: Arc<Locality>,
    /// Of the nodes, when the rest was worked out.
    revision: u64,
    /// In order of place.
    hosts: Vec<Host>,
    /// The host that is tried first, so that those found full are not tried at every grant.
    cursor: usize,
    nodes_in_racks: usize,
    /// When it was first passed over since it last got one of its hosts.
    missed_at: Option<Timestamp>,
}

struct Host {
    place: Place,
    slots: Vec<Slot>,
    wanted: u32,
}

impl Hints {
    fn new(locality: Arc<Locality>, nodes: &Nodes, missed_at: Option<Timestamp>) -> Self {
        let host = |(place, wanted): (&Place, &u32)| Host {
            place: place.clone(),
            slots: nodes.at(place).collect(),
            wanted: *wanted,
        };
        Self {
            revision: nodes.revision,
            hosts: locality.hosts.iter().map(host).filter(|host| !host.slots.is_empty()).collect(),
            cursor: 0,
            nodes_in_racks: locality.racks.iter().map(|rack| nodes.count_at(rack)).sum(),
            missed_at,
            locality,
        }
    }

    pub(super) fn is_strict(&self) -> bool {
        self.locality.strict
    }

    pub(super) fn has_waited(&self, delay: Duration, now: Timestamp) -> bool {
        self.missed_at.is_some_and(|since| since + delay <= now)
    }

    fn names(&self, node: &Node) -> bool {
        self.locality.racks.contains(node.info.rack.as_str())
            || node.info.names().into_iter().any(|name| self.locality.hosts.contains_key(name))
    }

    /// Whether it names this node only as a host that has given it enough.
    fn has_had_enough_of(&self, node: &Node) -> bool {
        let mut wanted = self.hosts_of(node).map(|host| self.hosts[host].wanted);
        wanted.next().is_some_and(|first| first == 0 && wanted.all(|other| other == 0))
            && !self.locality.racks.contains(node.info.rack.as_str())
            && self.hosts.iter().any(|host| host.wanted > 0)
    }

    fn hosts_of(&self, node: &Node) -> impl Iterator<Item = usize> {
        let find = |name| self.hosts.binary_search_by(|host| host.place.as_str().cmp(name)).ok();
        node.info.names().into_iter().filter_map(find)
    }

    /// The nodes of the hosts that it still wants, each with its host's index.
    fn wanted_slots(&self) -> impl Iterator<Item = (usize, Slot)> {
        // A strict ask would otherwise wait for ever once a grant that it had counted was cancelled.
        let takes_any = self.is_strict() && self.hosts.iter().all(|host| host.wanted == 0);
        let round = (self.cursor..self.hosts.len()).chain(0..self.cursor);
        let wanted = round.filter(move |index| takes_any || self.hosts[*index].wanted > 0);
        wanted.flat_map(|index| self.hosts[index].slots.iter().map(move |slot| (index, *slot)))
    }
}

/// Parked asks, by what could wake them. The lists may also hold asks that have been woken or are gone.
#[derive(Default)]
pub(super) struct Parking {
    asks: BTreeSet<AskIndex>,
    near: BTreeMap<Slot, Vec<AskIndex>>,
    /// Woken by any change.
    roaming: Vec<AskIndex>,
    pub(super) until: Option<Timestamp>,
}

impl Parking {
    pub(super) fn is_empty(&self) -> bool {
        self.asks.is_empty()
    }

    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

impl Partition {
    pub(super) fn set_hints(&mut self, ask: AskIndex, locality: Option<&Arc<Locality>>) {
        let hints = &mut self.asks[ask].hints;
        if hints.as_ref().map(|hints| &hints.locality) != locality {
            let missed_at = hints.as_ref().and_then(|hints| hints.missed_at);
            *hints =
                locality.map(|locality| Box::new(Hints::new(Arc::clone(locality), &self.nodes, missed_at)));
        }
    }

    /// Whether an ask would take this node in the end.
    pub(super) fn accepts(&self, ask: AskIndex, slot: Slot) -> bool {
        let (ask, node) = (&self.asks[ask], &self.nodes[slot]);
        let strict = ask.hints.as_ref().filter(|hints| hints.is_strict());
        !(node.info.spot && ask.demand.is_master())
            && strict.is_none_or(|hints| hints.names(node) && (ask.gang || !hints.has_had_enough_of(node)))
            && self.members[ask.member].blacklist.as_ref().is_none_or(|places| !node.is_among(places))
    }

    /// Whether an ask may refuse room that another of its size would take.
    pub(super) fn is_particular(&self, ask: AskIndex) -> bool {
        let ask = &self.asks[ask];
        ask.gang
            || ask.hints.as_ref().is_some_and(|it| it.is_strict())
            || (ask.demand.is_master() && self.nodes.has_had_spot)
            || self.members[ask.member].blacklist.is_some()
    }

    /// The nodes that have room for an ask and that it would take in the end.
    pub(super) fn acceptable_nodes(&self, ask: AskIndex) -> impl Iterator<Item = Slot> {
        self.nodes.with_room(self.asks[ask].class, &self.classes).filter(move |slot| self.accepts(ask, *slot))
    }

    /// The best node with room that an ask would take now.
    pub(super) fn choose_node(&mut self, index: AskIndex, now: Timestamp) -> Option<Slot> {
        let Some(hints) = &mut self.asks[index].hints else { return self.acceptable_nodes(index).next() };
        if hints.revision != self.nodes.revision {
            **hints = Hints::new(Arc::clone(&hints.locality), &self.nodes, hints.missed_at);
        }
        let size = self.classes.size(self.asks[index].class);
        let suits = |slot: &Slot| size.fits_in(&self.nodes[*slot].available) && self.accepts(index, *slot);
        let hints = self.asks[index].hints.as_ref()?;
        let on_host = hints.wanted_slots().find(|(_, slot)| suits(slot));
        if let Some((host, slot)) = on_host {
            self.asks[index].hints.as_mut()?.cursor = host;
            return Some(slot);
        }

        let (rack_at, anywhere_at) = self.relaxes_at(index, now);
        let in_rack = || match hints.nodes_in_racks {
            0 => None,
            few if few <= self.nodes.open as usize / 4 => {
                hints.locality.racks.iter().flat_map(|rack| self.nodes.at(rack)).find(suits)
            }
            _ => self.acceptable_nodes(index).find(|slot| self.nodes[*slot].is_among(&hints.locality.racks)),
        };
        let anywhere =
            || self.acceptable_nodes(index).next().filter(|_| anywhere_at.is_some_and(|at| at <= now));
        let slot = if rack_at <= now { in_rack().or_else(anywhere) } else { None };
        self.asks[index].hints.as_mut()?.missed_at.get_or_insert(now);
        slot
    }

    /// From when an ask takes its racks, and from when any node. It never waits for a host that is not here,
    /// or is unhealthy.
    pub(super) fn relaxes_at(&self, index: AskIndex, now: Timestamp) -> (Timestamp, Option<Timestamp>) {
        let ask = &self.asks[index];
        let Some(hints) = &ask.hints else { return (now, Some(now)) };
        let (since, delays) = (hints.missed_at.unwrap_or(now), self.policy.locality);
        // The hints may be older than a node's departure.
        let is_healthy = |(_, slot)| self.nodes.get(slot).is_some_and(|node| !node.is_unhealthy);
        // A gang has enough to wait for. A borrower's hosts may well be in its own partition.
        let has_hosts = !ask.gang && (self.borrows(&ask.demand) || hints.wanted_slots().any(is_healthy));
        let has_racks = !ask.gang && hints.nodes_in_racks > 0 && hints.hosts.is_empty();
        let rack_at = if has_hosts { since + delays.rack.min(delays.anywhere) } else { now };
        let anywhere_at = if has_hosts || has_racks { since + delays.anywhere } else { now };
        (rack_at, (!hints.is_strict()).then_some(anywhere_at))
    }

    pub(super) fn count_local_grant(&mut self, ask: AskIndex, slot: Slot) {
        let Some(hints) = &mut self.asks[ask].hints else { return };
        let host = hints.hosts_of(&self.nodes[slot]).find(|host| hints.hosts[*host].wanted > 0);
        if let Some(host) = host {
            hints.hosts[host].wanted -= 1;
            hints.missed_at = None;
        }
    }

    /// The nodes that a strict ask names and would take.
    pub(super) fn named_nodes(&self, ask: AskIndex) -> impl Iterator<Item = Slot> {
        let strict = self.asks[ask].hints.iter().filter(|hints| hints.is_strict());
        let places = strict.flat_map(|hints| hints.locality.hosts.keys().chain(&hints.locality.racks));
        places.flat_map(|place| self.nodes.at(place)).filter(move |slot| self.accepts(ask, *slot))
    }

    /// Takes an ask out of the rankings until there is new room that it might take, or its delay is over.
    pub(super) fn park(&mut self, ask: AskIndex, now: Timestamp) {
        let (rack_at, anywhere_at) = self.relaxes_at(ask, now);
        let only_hosts = |hints: &&Hints| {
            let takes_more = rack_at <= now && (hints.nodes_in_racks > 0 || !hints.is_strict());
            !takes_more && hints.hosts.len() <= MOST_HOSTS_WATCHED
        };
        match self.asks[ask].hints.as_deref().filter(only_hosts) {
            Some(hints) => hints
                .wanted_slots()
                .for_each(|(_, slot)| self.parking.near.entry(slot).or_default().push(ask)),
            None => self.parking.roaming.push(ask),
        }
        let relaxes_at = [rack_at].into_iter().chain(anywhere_at).filter(|at| *at > now).min();
        self.park_until(ask, relaxes_at.unwrap_or(Timestamp(u64::MAX)).min(now + LONGEST_PARK));
    }

    /// Parks an ask for which new room would change nothing.
    pub(super) fn park_for_a_while(&mut self, ask: AskIndex, now: Timestamp) {
        self.park_until(ask, now + LONGEST_PARK);
    }

    fn park_until(&mut self, ask: AskIndex, until: Timestamp) {
        let until = Timestamp(until.0.next_multiple_of(PARK_STEP_MILLIS));
        self.parking.until = Some(self.parking.until.map_or(until, |earlier| earlier.min(until)));
        self.parking.asks.insert(ask);
        self.set_parked(ask, true);
    }

    pub(super) fn unpark(&mut self, which: impl Fn(&Ask) -> bool) {
        let chosen = self.parking.asks.iter().filter(|ask| self.asks.get(**ask).is_none_or(&which));
        chosen.copied().collect::<Vec<_>>().into_iter().for_each(|ask| self.wake(ask));
        if self.parking.is_empty() {
            self.parking = Parking::default();
        }
    }

    pub(super) fn unpark_near(&mut self, slot: Slot) {
        self.parking.near.remove(&slot).into_iter().flatten().for_each(|ask| self.wake(ask));
    }

    pub(super) fn unpark_roaming(&mut self) {
        std::mem::take(&mut self.parking.roaming).into_iter().for_each(|ask| self.wake(ask));
    }

    pub(super) fn wake(&mut self, ask: AskIndex) {
        if self.parking.asks.remove(&ask) && self.asks.contains(ask) {
            self.set_parked(ask, false);
            self.awake = true;
        }
    }

    pub(super) fn set_parked(&mut self, ask: AskIndex, parked: bool) {
        if self.change_ask(ask, |ask| ask.parked = parked) {
            self.relist_member(self.asks[ask].member);
        }
    }
}
