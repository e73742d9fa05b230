//! The invariants, checked against records of its own. They are numbered as in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use steelwool_federation_store::Stage;
use steelwool_model::queues::Terms;
use steelwool_model::{
    ApplicationId, ApplicationState, AttemptId, ContainerId, Generation, Resources, Timestamp,
};
use steelwool_subcluster_rm::core::{Holding, Snapshot};

use crate::books::Meter;
use crate::losses::{Life, life_of};
use crate::member::MemberId;
use crate::network::Party;
use crate::node::Node;
use crate::proxy::Host;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Checker {
    /// Each subcluster's state after each entry, as the first member to get there had it.
    states: BTreeMap<usize, Vec<Snapshot>>,
    /// By subcluster and index, how many entries the leader had applied when it proposed that one, and its time.
    pub(crate) proposals: BTreeMap<(usize, usize), (usize, Timestamp)>,
    pub(crate) meters: BTreeMap<usize, Meter>,
    /// What each subcluster's log holds now.
    holdings: BTreeMap<usize, BTreeSet<ContainerId>>,
    /// Every container that a log has ever held, with its node.
    pub(crate) granted: BTreeMap<ContainerId, usize>,
    /// The last attempt of each application that each subcluster has granted to.
    pub(crate) latest_attempts: BTreeMap<(usize, ApplicationId), u32>,
    /// The subcluster that has run each application's masters.
    pub(crate) homes: BTreeMap<Life, usize>,
    pub(crate) launched: BTreeSet<AttemptId>,
    /// The attempts whose master has asked to finish.
    pub(crate) finishing: BTreeSet<AttemptId>,
    /// The attempts whose master a fault has struck.
    pub(crate) harmed: BTreeSet<AttemptId>,
    /// Whether a home was out of the Routers' reach for longer than the expiry.
    pub(crate) may_lose_unmanaged: bool,
    /// The containers that have had a process.
    started: BTreeSet<ContainerId>,

    /// As each attempt's home last gave them.
    pub(crate) terms: BTreeMap<AttemptId, Terms>,
    /// The subclusters that will not have an attempt back.
    pub(crate) lost_legs: BTreeSet<(AttemptId, usize)>,
    /// The secondaries that a home has told a proxy it has given up.
    pub(crate) written_off: BTreeSet<(Life, usize)>,
    pub(crate) has_moves: bool,
}

impl Checker {
    pub(crate) fn holds(&self, container: ContainerId) -> bool {
        self.holdings.values().any(|held| held.contains(&container))
    }

    pub(crate) fn has_tasks(&self, application: ApplicationId) -> bool {
        self.holdings.values().flatten().any(|it| it.application() == application && !it.is_master())
    }

    pub(crate) fn home_of(&self, attempt: AttemptId) -> Option<usize> {
        self.homes.get(&life_of(attempt)).copied()
    }

    pub(crate) fn log(&self, subcluster: usize) -> &[Snapshot] {
        self.states.get(&subcluster).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn state(&self, subcluster: usize) -> Option<&Snapshot> {
        self.log(subcluster).last()
    }

    pub(crate) fn masters(&self) -> Vec<Holding> {
        let states = self.states.values().filter_map(|states| states.last());
        states.flat_map(Snapshot::holdings).filter(|it| it.container.is_master()).collect()
    }
}

impl World {
    /// Invariants 7, 2, 9 and the first half of 1, after each entry on each member.
    pub(crate) fn check_replica(&mut self, member: MemberId, index: usize, state: Snapshot) {
        let states = self.checker.states.entry(member.subcluster).or_default();
        match states.get(index - 1) {
            Some(first) if *first == state => {}
            Some(_) => self.violate(format!("invariant 7: {member} differs from its peers at index {index}")),
            None => {
                let version_before = states.last().map(|before| before.queues().version);
                states.push(state.clone());
                self.check_grants(member.subcluster, index, &state);
                let is_new_tree = version_before != Some(state.queues().version);
                self.note_if(
                    is_new_tree && state.holdings().next().is_some(),
                    "tree adopted under running containers",
                );
                let is_draining =
                    is_new_tree && state.holdings().any(|it| state.queues().config.get(&it.queue).is_none());
                self.note_if(is_draining, "removed queue still held containers");
            }
        }
    }

    fn check_grants(&mut self, subcluster: usize, index: usize, state: &Snapshot) {
        let holdings: Vec<Holding> = state.holdings().collect();
        let now: BTreeSet<_> = holdings.iter().map(|holding| holding.container).collect();
        let before = self.checker.holdings.insert(subcluster, now.clone()).unwrap_or_default();
        before.difference(&now).for_each(|container| self.check_freed(*container));
        let grants: Vec<_> = holdings.iter().filter(|it| !before.contains(&it.container)).collect();
        // An entry that slipped in from an earlier reign has no proposal here, and changes nothing.
        let proposal = self.checker.proposals.remove(&(subcluster, index));
        let planned_at = proposal.map_or(index, |(applied, _)| applied);
        proposal.into_iter().for_each(|(_, time)| self.meter(subcluster, time, &holdings));
        self.check_maxima(subcluster, planned_at, &holdings, &grants);
        for grant in grants {
            let container = grant.container;
            let Some(node) = self.node_named(&grant.node) else {
                return self.violate(format!("invariant 2: {container} is on no node"));
            };
            if self.checker.granted.insert(container, node).is_some() {
                self.violate(format!("invariant 1: {container} is granted for a second time"));
            }
            if container.is_master()
                && *self.checker.homes.entry(life_of(container.attempt)).or_insert(subcluster) != subcluster
            {
                self.violate(format!("invariant 1: {container} gives its application a second home"));
            }
            if let Some(breach) = self.breach(subcluster, planned_at, state, &holdings, grant) {
                self.violate(format!("invariant 2: {container} {breach}"));
            }
            self.check_fitness(subcluster, index, grant);
            self.check_confinement(subcluster, container);
            let has_moved = self.store.rows.get(&container.application()).is_some_and(|row| row.has_moved);
            self.note_if(
                has_moved && container.is_master(),
                "withdrawn application started in its next home",
            );
            self.check_attempt_of(subcluster, container);
            let is_lent = grant.label != state.queues().labels.of(&self.nodes[node].info);
            self.note_if(is_lent, "container granted on lent room");
            self.note_if(grant.label.is_some(), "labelled container granted");
            self.note_if(grant.size.has_others(), "container with a GPU granted");
        }
    }

    pub(crate) fn check_launch(&mut self, container: ContainerId) {
        if !self.checker.started.insert(container) {
            self.violate(format!("invariant 4: {container} is launched twice"));
        }
        self.checker.launched.extend(container.is_master().then_some(container.attempt));
    }

    /// Whether its home's log has this attempt running.
    pub(crate) fn is_live(&self, attempt: AttemptId) -> bool {
        let home = self.checker.home_of(attempt).and_then(|home| self.checker.state(home));
        home.is_some_and(|state| state.is_running(attempt))
    }

    pub(crate) fn keeps_containers(&self, application: ApplicationId) -> bool {
        self.jobs.iter().any(|job| job.id == application && job.spec.keep_containers)
    }

    /// Invariants 6 and 8, and the rest of 1 and 4: in the end all work is done and nothing of it remains.
    pub(crate) fn unfinished_business(&self) -> Option<String> {
        let unanswered = self.jobs.iter().find(|job| self.is_submitting(job));
        let unended =
            self.store.rows.values().find(|row| !matches!(row.stage, Stage::Ended | Stage::GivenUp { .. }));
        let leftover = || self.nodes.iter().find_map(|node| Some((&node.info.name, node.disk.leftover()?)));
        let is_ailing = |node: &&Node| node.manager.is_none() || !node.condition.is_fit();
        let node_proxy = self.proxies.keys().find(|(host, _)| matches!(host, Host::Node(_)));
        let open_leg = || self.streams_where(|_, party| matches!(party, Party::Proxy { .. })).pop();
        let mut members = (0..self.subclusters.len()).flat_map(|subcluster| self.members_of(subcluster));
        let busy_member =
            members.find(|id| self.core(*id).is_none_or(|core| core.statistics().applications > 0));
        let unserved = self.masters.iter().next().map(|(attempt, it)| format!("{attempt} {}", it.describe()));
        let unfinished = unserved
            .or_else(|| unanswered.map(|job| format!("the submission of {} has no answer", job.id)))
            .or_else(|| unended.map(|row| format!("{} is still {:?}", row.id(), row.stage)));
        let remains = || {
            (leftover().map(|(node, what)| format!("{node} still has {what}")))
                .or_else(|| node_proxy.map(|(host, attempt)| format!("{host:?} still serves {attempt}")))
                .or_else(|| busy_member.map(|id| format!("{id} still has applications")))
                .or_else(|| open_leg().map(|stream| format!("the leg on {stream:?} is still open")))
        };
        (unfinished.map(|what| format!("invariant 8: {what}")))
            .or_else(|| remains().map(|what| format!("invariant 6: {what}")))
            .or_else(|| self.nodes.iter().find(is_ailing).map(|node| format!("{} ails", node.info.name)))
    }

    pub(crate) fn check_the_end(&mut self) {
        for job in 0..self.jobs.len() {
            self.check_outcome(job);
        }
        (0..self.subclusters.len()).for_each(|subcluster| self.check_books(subcluster));
        // Whichever member leads next must find all the room free, by its own index.
        (0..self.subclusters.len()).for_each(|subcluster| self.depose(subcluster));
        self.run_for(Duration::from_secs(6));
        for subcluster in 0..self.subclusters.len() {
            let capacity: Resources =
                self.nodes.iter().filter(|it| it.subcluster == subcluster).map(|it| &it.info.capacity).sum();
            let load =
                self.true_leader(subcluster).and_then(|id| self.core(id)).map(|core| core.statistics().load);
            if load.as_ref().is_none_or(|load| load.total().free != capacity) {
                self.violate(format!(
                    "invariant 6: sc{subcluster} is idle with {capacity}, but its load is {load:?}"
                ));
            }
        }
    }

    fn check_outcome(&mut self, job: usize) {
        let job = &self.jobs[job];
        let (id, kill_sent, acknowledged) = (job.id, job.kill_sent, job.answer == Some(Ok(())));
        let was_refused = job.answer.as_ref().is_some_and(Result::is_err);
        let Some(row) = self.store.rows.get(&id).cloned() else {
            return self
                .violate(format!("invariant 1: {id} has no row, and its answer was {:?}", job.answer));
        };
        if row.generation > Generation::FIRST {
            self.note("application moved to another home");
        }
        let last = row.report.attempt.map(|number| id.attempt(number));
        let is_explained = match (&row.stage, row.report.state) {
            (Stage::GivenUp { .. }, _) if self.losses.given_up.contains(&id) => row.submission.spec.unmanaged,
            (Stage::GivenUp { .. }, _) => {
                !acknowledged && !row.has_moved && !self.checker.homes.contains_key(&(id, 0))
            }
            (_, ApplicationState::Killed) => {
                self.note(if kill_sent { "application killed" } else { "lifetime ran out" });
                kill_sent || row.report.expires_at.is_some_and(|at| Some(at) <= row.report.finished_at)
            }
            (_, ApplicationState::Finished) => {
                !was_refused && last.is_some_and(|last| self.checker.finishing.contains(&last))
            }
            (_, state) => state == ApplicationState::Failed && last.is_some_and(|last| self.is_harmed(last)),
        };
        if !is_explained {
            self.violate(format!("invariant 1: {id} ended as {:?} with {:?}", row.stage, row.report));
        }
    }
}
