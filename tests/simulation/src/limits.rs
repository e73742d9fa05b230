//! What the nodes and the queues allow, worked out slowly and apart from the scheduler: invariants 2 and 8.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use steelwool_model::presence::PresenceQuery;
use steelwool_model::queues::{Amounts, Entitlement, Queue};
use steelwool_model::shares::Slices;
use steelwool_model::{ApplicationId, AttemptId, Blocker, NodeInfo, Place, QueuePath, Resources, UserName};
use steelwool_subcluster_rm::core::{Answer, Call, Holding, Snapshot};

use crate::losses::life_of;
use crate::needs::{Need, is_at};
use crate::outages::Actor;
use crate::partition::{Partition, is_beneath};
use crate::world::World;

impl World {
    fn user_of(&self, application: ApplicationId) -> Option<&UserName> {
        self.job(application).map(|job| &job.user)
    }

    /// Invariant 2: the limit that a grant of the last entry breaks, if any. `holdings` are those of `state`.
    pub(crate) fn breach(
        &self,
        subcluster: usize,
        planned_at: usize,
        state: &Snapshot,
        holdings: &[Holding],
        grant: &Holding,
    ) -> Option<String> {
        let (tree, Holding { node, queue, .. }) = (state.queues(), grant);
        let node = &self.nodes.iter().find(|it| it.info.id == *node)?.info;
        let partition = self.partition(subcluster, tree, tree.labels.of(node), holdings);
        if !partition.held(|it| it.node == node.id).fits_in(&node.capacity) {
            return Some(format!("overfills {}", node.name));
        }
        if grant.label != partition.label {
            let is_lent = grant.label.is_none() && partition.label.is_some_and(|it| tree.labels.lends(&it));
            return (!is_lent).then(|| format!("is in the wrong partition on {}", node.name));
        }
        let size = tree.config.policy().sizing.counted(&grant.size);
        // A grant may be planned while a cut is on its way into the log. The acknowledgement then counts it.
        let since_planned = self.checker.log(subcluster).iter().skip(planned_at.saturating_sub(1));
        let mut over = (since_planned.filter_map(Snapshot::slices))
            .map(|slices| partition.under(slices).queue_over_maximum(queue, &Resources::ZERO, &size));
        if let Some(queue) = over.next().flatten().filter(|_| over.all(|it| it.is_some())) {
            return Some(format!("takes {queue} over its slice of its maximum"));
        }
        if self.is_over_user_limit(subcluster, &partition, grant) {
            return Some(format!("takes its user over their limit in {queue}"));
        }
        self.broken_running_limit(state, holdings, grant)
            .map(|whose| format!("breaks the running limit of {whose}"))
    }

    /// By memory, and allowing for the one container by which a user may overshoot.
    fn is_over_user_limit(&self, subcluster: usize, partition: &Partition<'_>, grant: &Holding) -> bool {
        let (config, user) = (&partition.tree.config, self.user_of(grant.container.application()));
        let factor = config.get(&grant.queue).and_then(|leaf| leaf.user_limits.as_ref()?.factor);
        let Some(factor) = factor.filter(|_| config.policy().entitlement == Entitlement::Guarantee) else {
            return false;
        };
        let fraction =
            config.fractions(partition.label.as_ref()).get(&grant.queue).and_then(|it| it.guaranteed);
        let is_theirs = |it: &Holding| {
            (&it.queue, &it.label, self.user_of(it.container.application()))
                == (&grant.queue, &grant.label, user)
        };
        let largest = partition.holdings.iter().filter(|it| is_theirs(it)).map(|it| it.size.memory_mib).max();
        let step = config.policy().sizing.minimum.memory_mib.max(1) as f64;
        let dues = self.maxima.highest_dues.get(&subcluster);
        let due = dues.and_then(|it| it.get(&(partition.label.clone(), grant.queue.clone())));
        let guarantee = fraction.unwrap_or(1.0).max(due.map_or(0.0, |due| partition.dominant(due)))
            * partition.capacity().memory_mib as f64;
        let before = partition.held(is_theirs).memory_mib - largest.unwrap_or(0);
        // The scheduler's scale may be a hundredth out of date.
        before as f64 > guarantee.max(step) * factor * 1.02 + step
    }

    /// A moved application takes its leave to start with it, so a run with moves is not checked.
    fn broken_running_limit(
        &self,
        state: &Snapshot,
        holdings: &[Holding],
        grant: &Holding,
    ) -> Option<String> {
        if self.checker.has_moves || !grant.container.is_master() || grant.container.attempt.number > 1 {
            return None;
        }
        let running = |which: &dyn Fn(&Holding) -> bool| {
            let masters = holdings.iter().filter(|it| it.container.is_master() && which(it));
            Some(masters.filter(|it| state.is_running(it.container.attempt)).count() as u32)
        };
        let (config, user) = (&state.queues().config, self.user_of(grant.container.application()));
        let is_over = |limit: Option<u32>, running| limit.is_some() && running > limit;
        let of_user = running(&|it| self.user_of(it.container.application()) == user);
        if is_over(config.policy().max_running_per_user, of_user) {
            return Some("its user".to_owned());
        }
        let mut above = config.walk().filter(|(path, _)| is_beneath(&grant.queue, path));
        let full = above
            .find(|(path, queue)| is_over(queue.max_running, running(&|it| is_beneath(&it.queue, path))));
        full.map(|(path, _)| path.to_string())
    }

    /// Invariant 8: whether some subcluster is certain to have room within the limits for one container of
    /// `need`, or for its gang of `count`, once all tasks have ended.
    pub(crate) fn is_due(
        &self,
        attempt: AttemptId,
        need: &Need,
        count: u32,
        blacklist: &BTreeSet<Place>,
    ) -> bool {
        let (tree, Some(terms)) = (self.store.tree(), self.checker.terms.get(&attempt)) else { return true };
        let size = terms.sizing.counted(&terms.sizing.granted(&need.key.size));
        // An ask keeps the rounding of the tree that first saw it.
        let rounded =
            self.store.trees.iter().map(|it| it.config.policy().sizing.granted(&need.key.size).memory_mib);
        let size = size.each_max(&Resources::new(rounded.max().unwrap_or(0), 0));
        let count = if need.gang { count.into() } else { 1 };
        let label = need.label.clone().or(terms.default_label.clone());
        let lender = crate::operator::label().filter(|it| label.is_none() && tree.labels.lends(it));

        let has_room = |partition: &Partition<'_>| {
            let is_welcome =
                |node: &&&NodeInfo| need.allows(node) && !blacklist.iter().any(|at| is_at(node, at));
            let slots = |node: &&NodeInfo| {
                (&node.capacity - &partition.held(|it| it.node == node.id)).slots_for(&size)
            };
            partition.nodes.iter().filter(is_welcome).map(slots).sum::<u64>() >= count
        };
        let masters = self.checker.masters();
        let whole = self.whole_partition(tree, label.clone(), &masters);
        let fits_maxima =
            whole.queue_over_maximum(&terms.queue, &size.times(count), &whole.capacity()).is_none();
        let mut reachable = (0..self.subclusters.len()).filter(|it| {
            !self.checker.lost_legs.contains(&(attempt, *it))
                && !self.checker.written_off.contains(&(life_of(attempt), *it))
                && self.is_open_to(attempt, &terms.queue, *it)
        });
        reachable.any(|subcluster| {
            let own = self.partition(subcluster, tree, label.clone(), &masters);
            let lent = lender.clone().map(|label| self.partition(subcluster, tree, Some(label), &masters));
            let elsewhere = [(label.clone(), &whole.capacity() - &own.capacity())].into();
            let slices = Slices { elsewhere, ..Slices::default() };
            (has_room(&own)
                && fits_maxima
                && self.is_within_user_limits(&own.under(&slices), attempt, &terms.queue, &size, count))
                || lent.is_some_and(|lent| has_room(&lent))
        })
    }

    fn is_within_user_limits(
        &self,
        partition: &Partition<'_>,
        attempt: AttemptId,
        leaf: &QueuePath,
        size: &Resources,
        count: u64,
    ) -> bool {
        let user = self.user_of(attempt.application);
        let held = partition.held(|it| it.queue == *leaf && self.user_of(it.container.application()) == user);
        let before_last = partition.dominant(&(&held + &size.times(count - 1)));
        let is_within_user_limit = |(_, queue, amounts): (QueuePath, &Queue, Amounts)| {
            queue.user_limits.as_ref().is_none_or(|limits| {
                let lowest = limits.minimum.min(limits.factor.unwrap_or(1.0));
                before_last <= partition.dominant(&amounts.guaranteed) * lowest * 0.98
            })
        };
        partition.lineage(leaf).into_iter().all(is_within_user_limit)
    }

    /// Asks why things wait, as a user would. That shows which of the scheduler's hard cases have come up.
    pub(crate) fn keep_asking_why(&mut self) {
        self.after(100..=300, Self::keep_asking_why);
        let waiting: Vec<_> = self.jobs.iter().map(|job| job.id).filter(|id| self.is_accepted(*id)).collect();
        let Some(application) = self.pick(&waiting) else { return };
        let caller = |world: &mut World, answer| {
            let Ok(Answer::Presence(Some(presence))) = answer else { return };
            presence.waits.iter().for_each(|wait| world.check_blame(&wait.blocker));
            let is_retry = presence.home.as_ref().and_then(|it| it.report.attempt)
                > Some(presence.generation.attempts_skipped() + 1);
            if is_retry
                && presence.waits.iter().any(|it| it.master && matches!(it.blocker, Blocker::Barred(_)))
            {
                world.relent();
            }
            presence.waits.iter().filter_map(|wait| case_of(&wait.blocker)).for_each(|case| world.note(case));
        };
        let query = PresenceQuery { application, seen: u64::MAX, wait: Duration::ZERO };
        let subcluster = self.index(self.subclusters.len());
        self.call(Actor::User, subcluster, Call::Presence(query), Rc::new(caller));
    }
}

fn case_of(blocker: &Blocker) -> Option<&'static str> {
    Some(match blocker {
        Blocker::RunningLimit { .. } | Blocker::UserRunningLimit { .. } => "waited for a running limit",
        Blocker::MasterLimit { .. } | Blocker::UserMasterLimit { .. } => "waited for a limit on masters",
        Blocker::QueueMaximum { .. } => "waited for a queue's maximum",
        Blocker::UserLimit { .. } => "waited for a user limit",
        Blocker::Unhealthy { .. } => "waited for an unhealthy node",
        Blocker::Locality { .. } => "waited for a place",
        Blocker::Reserved { .. } => "waited for a reserved node",
        Blocker::Preempting { .. } => "waited for preemption",
        Blocker::Gang { .. } => "waited for a whole gang's room",
        _ => return None,
    })
}
