//! What waits for want of nodes, for the Router that rents machines.

use steelwool_model::bursting::{Holdings, Overflow, Unmet};
use steelwool_model::queues::SubclusterQueues;
use steelwool_model::{ContainerId, QueuePath};

use super::leader::Leader;
use crate::state::{Application, Command};

/// Far more than any fleet could be grown for at once. Older applications come first.
const MOST_UNMET: usize = 4096;
/// The Router reads a row for each, at every step.
const MOST_RETRYING: usize = 32;

impl Leader<'_> {
    pub(super) fn overflow(&self) -> Overflow {
        let policies = &self.cluster.queues.routing.policies;
        let applications = self.cluster.applications.values();
        let bursting = applications.clone().filter(|it| policies.may_burst(&it.position.queue));
        let mut holdings = Holdings::new();
        for application in applications.clone().filter(|_| self.cluster.is_elastic()) {
            for container in application.containers.values() {
                let Some(node) = self.cluster.nodes.get(&container.node) else { continue };
                let payer = (application.user.clone(), application.position.queue.clone());
                *holdings.entry(node.info.name.clone()).or_default().entry(payer).or_default() +=
                    &container.demand.size;
            }
        }
        let retrying = applications.filter(|it| it.master_demand().is_some() && it.nominee().is_none());
        Overflow {
            unmet: bursting.flat_map(|application| self.unmet(application)).take(MOST_UNMET).collect(),
            holdings,
            retrying: retrying.map(|it| (it.id(), it.generation)).take(MOST_RETRYING).collect(),
        }
    }

    /// Rented nodes add nothing to the guarantee or the maximum of a queue that may not use them.
    pub(super) fn queue_status(&mut self) -> SubclusterQueues {
        let mut status = self.scheduler.status();
        let policies = &self.cluster.queues.routing.policies;
        let is_open = |path: &QueuePath| {
            policies.may_burst(path)
                || policies.queues.keys().any(|it| path.contains(it) && policies.may_burst(it))
        };
        let closed = status.queues.iter_mut().filter(|it| self.cluster.is_elastic() && !is_open(&it.path));
        for partition in closed.flat_map(|it| &mut it.partitions) {
            (partition.guaranteed, partition.maximum) = Default::default();
        }
        status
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
            let overflows = if self.cluster.is_elastic() {
                wait.blocker.lacks_nodes()
            } else {
                wait.blocker.is_lifted_by_renting()
            };
            overflows.then(|| Unmet {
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
                self.reign.pipeline.push(Command::Evict(running));
            }
        }
    }
}
