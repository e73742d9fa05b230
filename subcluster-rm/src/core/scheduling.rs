//! Running the scheduler, and passing on what it says of each application.

use std::collections::BTreeMap;

use steelwool_model::{ApplicationId, ApplicationReport, Blocker, Preempted, Wait};
use steelwool_scheduler::{Demand, Placement, Running};

use super::Output;
use super::leader::Leader;
use crate::state::{Application, Command};

/// The most grants in one batch, which bounds the time between two looks at the inbox.
const GRANTS_PER_BATCH: usize = 2000;
const PREEMPTIONS_PER_COMMAND: usize = 10_000;
const MOST_WAITS: usize = 16;

impl Leader<'_> {
    /// Proposes what is queued, together with what the scheduler can grant, while the pipeline has room.
    pub(super) fn propose(&mut self) {
        while self.reign.pipeline.has_room() {
            let plans = self.reign.pipeline.takes_plans();
            let placements = if plans { self.plan() } else { Vec::new() };
            let entry = self.reign.pipeline.seal(self.reign.term, self.now, placements);
            for waiter in plans.then(|| self.reign.legs.take_unsettled()).into_iter().flatten() {
                if let Some(waiter) = self.reign.pipeline.after_in_flight(waiter) {
                    self.resume(waiter);
                }
            }
            match entry {
                Some(entry) => self.outputs.push(Output::Propose(entry)),
                None => return,
            }
        }
    }

    fn plan(&mut self) -> Vec<Placement> {
        let mut placements = self.scheduler.plan(self.now, GRANTS_PER_BATCH);
        let containers = |id: ApplicationId| {
            let containers = self.cluster.application(id).into_iter().flat_map(|it| &it.containers);
            containers
                .map(|(id, it)| Running {
                    id: *id,
                    demand: Demand::clone(&it.demand),
                    node: it.node,
                    stopping: it.is_stopping(),
                })
                .collect()
        };
        let review = self.scheduler.review(self.now, containers);
        review.warnings_changed.into_iter().for_each(|id| self.reign.legs.touch(id));
        for containers in review.preempt.chunks(PREEMPTIONS_PER_COMMAND) {
            self.reign.pipeline.push(Command::Preempt(containers.to_vec()));
        }
        placements.extend(self.scheduler.plan(self.now, GRANTS_PER_BATCH.saturating_sub(placements.len())));
        placements
    }

    pub(super) fn preempted(&self, application: &Application) -> Vec<Preempted> {
        let warning = |container| {
            let demand = &application.containers.get(&container)?.demand;
            Some(Preempted { container, priority: demand.priority, size: demand.size.clone() })
        };
        self.scheduler.warned(application.id()).filter_map(warning).collect()
    }

    /// Some masters make an ask for each container, so like asks are explained together, by the first.
    pub(super) fn waits(&self, application: &Application) -> Vec<Wait> {
        if self.cluster.bar_to_master(application).is_some() {
            return self.master_wait(application).into_iter().collect();
        }
        let mut kinds = BTreeMap::<_, (Demand, u64)>::new();
        for (demand, wish) in application.demands().filter(|(_, wish)| wish.count > 0) {
            let is_strict = wish.locality.is_some_and(|locality| locality.strict);
            let apart = demand.ask.filter(|_| wish.gang || is_strict);
            let kind = (!demand.is_master(), demand.size.clone(), demand.label.clone(), apart);
            let (_, count) = kinds.entry(kind).or_insert((demand, 0));
            *count = count.saturating_add(wish.count);
        }
        let (id, subcluster) = (application.id(), &self.settings.subcluster);
        let explain =
            |(demand, count)| self.scheduler.explain_fully(id, &demand, count, subcluster, self.now);
        let mut waits: Vec<_> = kinds.into_values().take(MOST_WAITS).map(explain).collect();
        let written_off =
            application.home().filter(|_| !waits.is_empty()).into_iter().flat_map(|it| &it.written_off);
        let bar = || Blocker::Barred("it lost its containers there, and never goes back".to_owned());
        let members = written_off.filter_map(|number| self.cluster.roster.member(*number));
        waits.extend(members.map(|member| Wait::note(member.name.clone(), bar())));
        waits
    }

    /// Cheap enough for a list of all applications.
    pub(super) fn master_wait(&self, application: &Application) -> Option<Wait> {
        let demand = application.master_demand()?;
        let wait = self.scheduler.explain(application.id(), &demand, 1, &self.settings.subcluster, self.now);
        let bar = self
            .cluster
            .bar_to_master(application)
            .map(|bar| Blocker::Barred(format!("it may no longer run there, since {bar}")));
        Some(Wait { blocker: bar.unwrap_or(wait.blocker), ..wait })
    }
}

/// Hadoop's clients print the diagnostics of an application that is stuck in ACCEPTED.
pub(super) fn add_to_diagnostics(report: &mut ApplicationReport, wait: &Wait) {
    if wait.blocker != Blocker::Nothing {
        report.diagnostics = format!("{wait}\n{}", report.diagnostics).trim_end().to_owned();
    }
}
