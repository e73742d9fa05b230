//! What waits for want of nodes, for the Router that rents machines.

use std::collections::BTreeMap;

use steelwool_model::bursting::{Overflow, Unmet};
use steelwool_model::{ContainerId, Resources};

use super::leader::Leader;
use crate::state::{Application, Command};

/// Far more than any fleet could be grown for at once. Older applications come first.
const MOST_UNMET: usize = 4096;

impl Leader<'_> {
    pub(super) fn overflow(&self) -> Overflow {
        let policies = &self.cluster.queues.routing.policies;
        let applications = self.cluster.applications.values();
        let bursting = applications.clone().filter(|it| policies.may_burst(&it.position.queue));
        let mut holdings = BTreeMap::<_, Resources>::new();
        for application in applications.filter(|it| self.cluster.is_elastic() && !it.containers.is_empty()) {
            let key = (application.user.clone(), application.position.queue.clone());
            *holdings.entry(key).or_default() += application.held();
        }
        Overflow {
            unmet: bursting.flat_map(|application| self.unmet(application)).take(MOST_UNMET).collect(),
            holdings: holdings.into_iter().map(|((user, queue), held)| (user, queue, held)).collect(),
        }
    }

    fn unmet<'a>(&'a self, application: &'a Application) -> impl Iterator<Item = Unmet> + 'a {
        // No new node is one that a strict ask names, and a master that has run cannot leave its home.
        let can_use_another =
            move |is_master: bool| !is_master || self.cluster.is_elastic() || application.nominee().is_some();
        let wanted = application.demands().filter(move |(demand, wish)| {
            wish.count > 0
                && !wish.locality.as_ref().is_some_and(|it| it.strict)
                && can_use_another(demand.is_master())
        });
        wanted.filter_map(move |(demand, wish)| {
            let wait = self.scheduler.explain(
                application.id(),
                &demand,
                wish.count,
                &self.settings.subcluster,
                self.now,
            );
            wait.blocker.lacks_nodes().then(|| Unmet {
                application: application.id(),
                generation: application.generation,
                user: application.user.clone(),
                queue: application.position.queue.clone(),
                ask: demand.ask,
                size: self.cluster.queues.config.policy().sizing.counted(&demand.size),
                label: demand.label,
                count: wish.count,
                gang: wish.gang,
            })
        })
    }

    /// Their queues' maxima are 0 here by now, so nothing takes their place.
    pub(super) fn evict_those_over_budget(&mut self) {
        let routing = &self.cluster.queues.routing;
        if !self.cluster.is_elastic() || routing.over_budget.is_empty() {
            return;
        }
        for application in
            self.cluster.applications.values().filter(|it| routing.is_over_budget(&it.position.queue))
        {
            let running = application.containers.iter().filter(|(_, it)| !it.is_stopping());
            let running: Vec<ContainerId> = running.map(|(id, _)| *id).collect();
            if !running.is_empty() {
                self.reign.pipeline.push(Command::Preempt(running));
            }
        }
    }
}
