//! Homes and secondaries telling each other which applications live.
//!
//! A home announces each ending once, which frees the secondaries at once. Secondaries also inquire, which
//! makes up for lost announcements and keeps a leg alive while its proxy is away.

use std::collections::BTreeMap;

use steelwool_model::presence::Fate;
use steelwool_model::{ApplicationId, Generation, SubclusterNumber};

use super::leader::Leader;
use super::pipeline::Waiter;
use super::timers::TICK;
use super::{Answer, CallId, Output};
use crate::state::{Application, Command, Role};

#[derive(Default)]
pub(super) struct Peers {
    unsent: BTreeMap<SubclusterNumber, Vec<Fate>>,
    /// For each subcluster that the Routers take for silent, the ticks since it last asked after its guests.
    silences: BTreeMap<SubclusterNumber, u32>,
}

impl Leader<'_> {
    pub(super) fn announce_fate(&mut self, application: &Application) {
        let fate = self.cluster.fate(application.id(), application.generation);
        for secondary in application.home().into_iter().flat_map(|home| &home.secondaries) {
            self.reign.peers.unsent.entry(*secondary).or_default().push(fate.clone());
        }
    }

    pub(super) fn send_announcements(&mut self) {
        for (secondary, fates) in std::mem::take(&mut self.reign.peers.unsent) {
            self.outputs
                .extend(self.addresses_of(secondary).map(|addresses| Output::Announce { addresses, fates }));
        }
    }

    /// Asks each home about the guests whose proxy is away or, if `all`, about every guest.
    pub(super) fn inquire(&mut self, all: bool) {
        let Some(from) = self.cluster.number else { return };
        let mut by_home = BTreeMap::<SubclusterNumber, Vec<_>>::new();
        for (id, application) in &self.cluster.applications {
            if let Role::Guest { home, ended: false } = application.role
                && (all || !self.reign.legs.is_attached(*id))
            {
                by_home.entry(home).or_default().push((*id, application.generation));
            }
        }
        for (home, applications) in by_home {
            self.outputs.extend(self.addresses_of(home).map(|addresses| Output::Inquire {
                addresses,
                from,
                applications,
            }));
        }
    }

    pub(super) fn on_inquiry(
        &mut self,
        call: CallId,
        from: SubclusterNumber,
        applications: Vec<(ApplicationId, Generation)>,
    ) {
        self.reign.peers.silences.remove(&from);
        self.reign.pipeline.then(Waiter::Inquiry(call, from, applications));
    }

    pub(super) fn answer_inquiry(
        &mut self,
        call: CallId,
        from: SubclusterNumber,
        applications: Vec<(ApplicationId, Generation)>,
    ) {
        let fate = |(id, generation)| {
            let home = self.cluster.application(id).and_then(Application::home);
            let fate = self.cluster.fate(id, generation);
            if home.is_some_and(|home| home.written_off.contains(&from)) {
                Fate { attempt: None, ..fate }
            } else {
                fate
            }
        };
        let fates = applications.into_iter().map(fate).collect();
        self.answer(call, Ok(Answer::Inquire(fates)));
    }

    pub(super) fn on_fates(&mut self, fates: Vec<Fate>) {
        for fate in fates {
            let is_guest = |it: &&Application| it.home().is_none() && !it.has_ended();
            let Some(guest) = self.cluster.application(fate.application).filter(is_guest) else { continue };
            self.reign.timers.heard_of(fate.application);
            let has_moved = fate.position.as_ref().is_some_and(|it| it.revision > guest.position.revision);
            if has_moved || fate.attempt.is_none_or(|number| number > guest.attempt.number) {
                self.reign.pipeline.push(Command::Fate(fate));
            }
        }
    }

    /// Gives up the secondaries that neither the Routers nor this home have heard from for `expiry.leg`, or that an
    /// operator has declared lost, so that masters ask for their containers again.
    pub(super) fn write_off_silent_secondaries(&mut self) {
        let (federation, silences) = (self.reign.router.federation(), &mut self.reign.peers.silences);
        let is_silent = |number: &SubclusterNumber| federation.member(*number).is_none_or(|view| !view.live);
        let mut awaited = Vec::new();
        for application in self.cluster.applications.values().filter(|it| !it.has_ended()) {
            let secondaries =
                application.home().into_iter().flat_map(|it| it.secondaries.difference(&it.written_off));
            let silent =
                secondaries.filter(|it| is_silent(it) && !self.cluster.lost_subclusters.contains(it));
            awaited.extend(silent.map(|secondary| (application.id(), *secondary)));
        }
        let before = std::mem::take(silences);
        for (id, secondary) in awaited {
            let ticks = before.get(&secondary).map_or(0, |ticks| ticks.saturating_add(1));
            silences.insert(secondary, ticks);
            if TICK * ticks >= self.settings.leg_expiry
                || self.cluster.queues.routing.is_declared_lost(secondary)
            {
                self.reign.pipeline.push(Command::WriteOff(id, secondary));
            }
        }
    }

    fn addresses_of(&self, subcluster: SubclusterNumber) -> Option<Vec<String>> {
        self.cluster.roster.member(subcluster).map(|member| member.addresses.clone())
    }
}
