//! An imitation of one subcluster, as one leg sees it.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::leg::{AskId, LegEvent, Locality, Target};
use steelwool_model::membership::{Load, Room};
use steelwool_model::{ContainerEnd, ContainerId, ExitStatus, Grant, Label, Place, Preempted};

use super::world::{SIZE, grant, token};
use crate::ledger::LinkId;

/// Subcluster N has one node of 8 slots, `nodeN` in `/rackN`.
#[derive(Default)]
pub(super) struct Subcluster {
    pub(super) free: u64,
    pub(super) label: Option<Label>,
    pub(super) silent_nodes: u32,
    pub(super) is_unhealthy: bool,
    /// The most that the application's limits let it take, which only the leg's own load shows.
    pub(super) limit: Option<u64>,
    pub(super) other_places: Vec<Place>,
    /// Each stream to it breaks before it opens.
    pub(super) is_unreachable: bool,
    /// It neither grants nor speaks.
    pub(super) is_mute: bool,
    /// It grants, but sends no more events than this.
    pub(super) sends_up_to: Option<usize>,
    pub(super) preempted: Vec<Preempted>,

    pub(super) link: Option<LinkId>,
    pub(super) version: u64,
    /// Each with how many have been granted for it.
    pub(super) targets: BTreeMap<AskId, (Target, u64)>,
    pub(super) blacklist: BTreeSet<Place>,
    pub(super) events: Vec<LegEvent>,
    pub(super) sent: usize,
    pub(super) released: Vec<ContainerId>,
    pub(super) questions: Vec<Vec<Place>>,
    pub(super) unanswered: Option<Vec<Place>>,
    /// How often a target has been lowered.
    pub(super) withdrawals: u32,
}

impl Subcluster {
    pub(super) fn allowed(&self) -> u64 {
        if self.is_unhealthy { 0 } else { self.free.min(self.limit.unwrap_or(u64::MAX)) }
    }

    pub(super) fn load(&self, free: u64) -> Load {
        let (capacity, free) = (SIZE.times(8), SIZE.times(free));
        let (largest_free, largest_nodes) = (free.clone(), [&capacity].into_iter().collect());
        let room = Room { silent_nodes: self.silent_nodes, largest_nodes, ..Room::default() };
        let room = match self.is_unhealthy {
            true => Room { unhealthy_nodes: 1, ..room },
            false => Room { nodes: 1, capacity, free, largest_free, ..room },
        };
        match self.label.clone() {
            None => Load { unlabelled: room, ..Load::default() },
            Some(label) => Load { labelled: [(label, room)].into(), ..Load::default() },
        }
    }

    pub(super) fn places(&self, number: u32) -> Vec<Place> {
        let own = [format!("node{number}"), format!("/rack{number}")].map(|place| Place::new(&place));
        own.into_iter().chain(self.other_places.iter().cloned()).collect()
    }

    pub(super) fn grant_what_it_can(&mut self, number: u32) {
        let places = self.places(number);
        for id in self.targets.keys().copied().collect::<Vec<_>>() {
            let (target, granted) = self.targets[&id].clone();
            let is_named =
                |it: &Locality| places.iter().any(|at| it.hosts.contains_key(at) || it.racks.contains(at));
            let is_welcome = target.label == self.label
                && !places.iter().any(|place| self.blacklist.contains(place))
                && target.locality.is_none_or(|it| !it.strict || is_named(&it));
            let outstanding = target.total.saturating_sub(granted);
            if !is_welcome || (target.gang && outstanding > self.allowed()) {
                continue;
            }
            for _ in 0..outstanding.min(self.allowed()) {
                let grant = Grant { key: target.key.clone(), ..grant(number, self.events.len() as u64 + 2) };
                let places = places.clone();
                self.events.push(LegEvent::Granted { ask: Some(id), grant, node_token: token(), places });
                self.targets.entry(id).and_modify(|(_, granted)| *granted += 1);
                self.free -= 1;
            }
        }
    }

    /// The containers that it has granted and that have not ended.
    pub(super) fn running(&self) -> BTreeSet<ContainerId> {
        let mut running = BTreeSet::new();
        for event in &self.events {
            match event {
                LegEvent::Granted { grant, .. } => _ = running.insert(grant.container),
                LegEvent::Ended(end) => _ = running.remove(&end.container),
                _ => {}
            }
        }
        running
    }

    pub(super) fn end(&mut self, container: ContainerId) {
        if self.running().contains(&container) {
            self.events.push(LegEvent::Ended(ContainerEnd::new(container, ExitStatus::ABORTED, "")));
            self.free += 1;
        }
    }
}
