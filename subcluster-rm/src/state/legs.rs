//! An attempt's targets in this subcluster, and the events that it has not yet acknowledged.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use steelwool_model::leg::{AskId, JournalWrite, LegUpdate, Locality, Session, Target};
use steelwool_model::queues::QueueConfig;
use steelwool_model::{
    ApplicationId, AskKey, AttemptId, ContainerEnd, ContainerId, Label, NodeCondition, NodeInfo, NodeState,
    Place, Resources,
};
use steelwool_scheduler::{Demand, Wish};

use super::containers::StopReason;
use super::{Application, Change, Effects, ProxyCommand};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leg {
    pub(crate) session: Session,
    /// Of the session's last update.
    pub(crate) version: u64,
    /// Boxed, since a map takes room for eleven at once.
    asks: BTreeMap<AskId, Box<Tally>>,
    pub(crate) blacklist: Arc<BTreeSet<Place>>,
    /// How many task containers the attempt has been granted here.
    grants: u64,
    /// How many events have been acknowledged and dropped.
    pub(crate) dropped: u64,
    pub(crate) events: VecDeque<Event>,
    /// At the home of an unmanaged application: its proxy's records.
    pub(crate) journal: Vec<Bytes>,
    /// How many writes to the journal the session has made.
    pub(crate) journal_writes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tally {
    key: AskKey,
    /// Its size is rounded by the tree that was in force when the ask came.
    demand: Arc<Demand>,
    gang: bool,
    locality: Option<Arc<Locality>>,
    target: u64,
    granted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    /// It carries its node, which may be written off before the proxy reads this.
    Granted {
        container: ContainerId,
        ask: Option<AskId>,
        key: AskKey,
        size: Resources,
        node: Arc<NodeInfo>,
    },
    Inherited {
        container: ContainerId,
        key: AskKey,
        node: Arc<NodeInfo>,
    },
    Ended(ContainerEnd),
    Node {
        node: Arc<NodeInfo>,
        state: NodeState,
        failure: Option<Arc<NodeCondition>>,
    },
}

fn demand_of(
    ask: AskId,
    key: &AskKey,
    label: Option<Label>,
    round: impl Fn(&Resources) -> Resources,
) -> Demand {
    Demand { priority: key.priority, ask: Some(ask), size: round(&key.size), label }
}

impl Tally {
    fn wish(&self) -> Wish {
        Wish { count: self.outstanding(), gang: self.gang, locality: self.locality.clone() }
    }

    fn outstanding(&self) -> u64 {
        self.target.saturating_sub(self.granted)
    }
}

impl Leg {
    /// The sequence number of the last event.
    pub(crate) fn last_event(&self) -> u64 {
        self.dropped + self.events.len() as u64
    }

    pub(super) fn demands(&self) -> impl Iterator<Item = (Demand, Wish)> + '_ {
        self.asks.values().map(|tally| (Demand::clone(&tally.demand), tally.wish()))
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.asks.values().any(|tally| tally.outstanding() > 0)
    }

    /// How many must be granted together, if this is a gang's demand.
    pub(super) fn gang_size(&self, demand: &Demand) -> Option<u64> {
        self.asks.get(&demand.ask?).filter(|tally| tally.gang).map(|tally| tally.outstanding())
    }

    /// Counts one grant against its ask, and gives the ask's key and demand and the container's sequence number. `None`
    /// if the target has been met.
    pub(super) fn count_grant(&mut self, demand: &Demand) -> Option<(AskKey, Arc<Demand>, u64)> {
        let ask = demand.ask?;
        let tally =
            self.asks.get_mut(&ask).filter(|tally| *tally.demand == *demand && tally.outstanding() > 0)?;
        tally.granted += 1;
        self.grants += 1;
        // Sequence 1 is the master's, in every subcluster.
        Some((tally.key.clone(), Arc::clone(&tally.demand), self.grants + 1))
    }

    fn set_target(
        &mut self,
        application: ApplicationId,
        Target { ask, key, total, label, gang, locality }: Target,
        round: impl Fn(&Resources) -> Resources,
        effects: &mut Effects,
    ) {
        let tally = self.asks.entry(ask).or_insert_with(|| {
            let demand = demand_of(ask, &key, label, round);
            Box::new(Tally { key, demand: demand.into(), gang, locality: None, target: 0, granted: 0 })
        });
        (tally.target, tally.locality) = (total, locality);
        effects.push(Change::Demand {
            application,
            demand: Demand::clone(&tally.demand),
            wish: tally.wish(),
        });
    }

    fn write_journal(&mut self, JournalWrite { number, record, replaces_all }: JournalWrite) {
        if number == self.journal_writes + 1 {
            self.journal_writes = number;
            if replaces_all {
                self.journal.clear();
            }
            self.journal.push(record);
        }
    }

    fn forget(&mut self, application: ApplicationId, ask: AskId, effects: &mut Effects) {
        if let Some(tally) = self.asks.remove(&ask) {
            effects.push(Change::Demand {
                application,
                demand: Arc::unwrap_or_clone(tally.demand),
                wish: Wish::default(),
            });
        }
    }

    fn forget_all_but(&mut self, application: ApplicationId, kept: &[Target], effects: &mut Effects) {
        let kept: BTreeSet<AskId> = kept.iter().map(|target| target.ask).collect();
        let others: Vec<AskId> = self.asks.keys().copied().filter(|ask| !kept.contains(ask)).collect();
        others.into_iter().for_each(|ask| self.forget(application, ask, effects));
    }
}

impl Application {
    pub(super) fn open_session(&mut self, attempt: AttemptId, effects: &mut Effects) {
        if self.is_current(attempt) && self.home().is_some() {
            self.raise_session(Session(self.leg.session.0.saturating_add(1)), effects);
        }
    }

    /// A session numbers its asks and updates afresh. Its predecessor's events still await delivery.
    pub(super) fn raise_session(&mut self, session: Session, effects: &mut Effects) {
        if session <= self.leg.session {
            return;
        }
        let application = self.id();
        self.leg.session = session;
        self.leg.version = 0;
        self.leg.journal_writes = 0;
        self.leg.forget_all_but(application, &[], effects);
        for event in &mut self.leg.events {
            if let Event::Granted { ask, .. } = event {
                *ask = None;
            }
        }
        effects.push(Change::LegChanged(application));
    }

    pub(super) fn obey_proxy(
        &mut self,
        attempt: AttemptId,
        session: Session,
        command: ProxyCommand,
        config: &QueueConfig,
        effects: &mut Effects,
    ) {
        if !self.is_current(attempt) || session != self.leg.session {
            return;
        }
        match command {
            ProxyCommand::Update(update) => self.update_leg(update, config, effects),
            ProxyCommand::Register(registration) => self.register(registration, effects),
            ProxyCommand::Finish(verdict) => self.finish(verdict, effects),
            ProxyCommand::Journal(write) => self.leg.write_journal(write),
            ProxyCommand::AddLeg(secondary) => {
                if self.home_mut().is_some_and(|home| home.secondaries.insert(secondary)) {
                    self.revise(effects);
                }
            }
        }
    }

    /// What an update of the current session would want if it were applied now. Nothing unless its asks are plain:
    /// applying it would start a gang, or the count for each place, afresh.
    pub(crate) fn foresee(&self, update: &LegUpdate, config: &QueueConfig) -> Vec<(Demand, Wish)> {
        let is_plain = |target: &Target| target.locality.is_none() && !target.gang;
        let only_asks = !update.complete && update.blacklist.is_none() && update.targets.iter().all(is_plain);
        if update.version <= self.leg.version || !only_asks {
            return Vec::new();
        }
        let terms = LazyCell::new(|| config.terms(&self.position.queue, self.position.priority, None, false));
        let foresee = |Target { ask, key, total, label, .. }: &Target| {
            let (demand, granted) = match self.leg.asks.get(ask).filter(|_| !update.forget.contains(ask)) {
                Some(tally) => (Demand::clone(&tally.demand), tally.granted),
                None => (demand_of(*ask, key, label.clone(), |size| terms.sizing.granted(size)), 0),
            };
            (demand, Wish::count(total.saturating_sub(granted)))
        };
        update.targets.iter().map(foresee).collect()
    }

    fn update_leg(&mut self, update: LegUpdate, config: &QueueConfig, effects: &mut Effects) {
        let (application, leg) = (self.id(), &mut self.leg);
        if update.version <= leg.version {
            return;
        }
        leg.version = update.version;
        if update.complete {
            leg.forget_all_but(application, &update.targets, effects);
        }
        update.forget.into_iter().for_each(|ask| leg.forget(application, ask, effects));
        if let Some(places) = update.blacklist.or(update.complete.then(BTreeSet::new)) {
            leg.blacklist = Arc::new(places);
            effects.push(Change::Blacklist(application));
        }
        let terms = LazyCell::new(|| config.terms(&self.position.queue, self.position.priority, None, false));
        for target in update.targets {
            leg.set_target(application, target, |size| terms.sizing.granted(size), effects);
        }
        while leg.dropped < update.acknowledged && leg.events.pop_front().is_some() {
            leg.dropped += 1;
        }
        if leg.events.is_empty() {
            leg.events.shrink_to_fit();
        }
        for container in update.release.into_iter().filter(|container| !container.is_master()) {
            if let Some(held) = self.containers.get_mut(&container) {
                held.stop(container, StopReason::Released, effects);
            }
        }
        effects.push(Change::LegChanged(application));
    }
}
