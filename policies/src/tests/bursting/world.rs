//! Tasks of 1 GiB, owned nodes, and a Router that rents more with the production code.

use std::collections::BTreeMap;
use std::time::Duration;

use steelwool_model::bursting::{Elastic, Fleet, Money};
use steelwool_model::{Grace, NodeId, Resources, SubclusterNumber, Timestamp};

use super::cloud::{Cloud, Instance, PACE};
use super::{OWNER, START, gib, unmet};
use crate::bursting::{Action, Backlog, Burster, Node, Sight, Standing};

pub(super) struct World {
    pub(super) now: Timestamp,
    pub(super) cloud: Cloud,
    /// As stored.
    pub(super) fleet: Fleet,
    router: (Burster, Backlog),
    router_returns_at: Timestamp,
    leader_returns_at: Timestamp,
    owned_slots: usize,
    owned: Vec<Timestamp>,
    /// By job, oldest first: how long each of its waiting tasks will take.
    pub(super) waiting: BTreeMap<u32, Vec<Duration>>,
    pub(super) bill: Money,
    pub(super) node_time: Duration,
    pub(super) waiting_time: Duration,
    /// Of the machines that are gone.
    pub(super) unused: usize,
    pub(super) tasks_ended_by_us: usize,
}

fn new_router() -> (Burster, Backlog) {
    (Burster::new("cloud".parse().unwrap(), PACE), Backlog::default())
}

fn free_slots(instance: &Instance) -> u64 {
    instance.shape.size.slots_for(&gib(1)) - instance.tasks.len() as u64
}

fn node_id(name: &str) -> NodeId {
    NodeId::new(name, 1).unwrap()
}

impl World {
    pub(super) fn new(settings: Elastic, owned_slots: usize, cloud: Cloud) -> Self {
        let (owned, waiting, bill, node_time, waiting_time, unused, tasks_ended_by_us) = Default::default();
        let (fleet, router) = (Fleet::new(OWNER.to_owned(), SubclusterNumber(1), settings), new_router());
        let [now, router_returns_at, leader_returns_at] = [START; 3];
        Self {
            now,
            cloud,
            fleet,
            router,
            router_returns_at,
            leader_returns_at,
            owned_slots,
            owned,
            waiting,
            bill,
            node_time,
            waiting_time,
            unused,
            tasks_ended_by_us,
        }
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.waiting.is_empty() && self.cloud.instances.is_empty() && self.fleet.machines.is_empty()
    }

    pub(super) fn step(&mut self, time: Duration) {
        self.bill = self.bill + self.cloud.price().over(time);
        self.node_time += time * self.cloud.instances.len() as u32;
        self.waiting_time += time * self.waiting.values().map(Vec::len).sum::<usize>() as u32;
        self.now = self.now + time;
        let replies = self.cloud.advance(self.now);
        for (instance, was_reclaimed) in std::mem::take(&mut self.cloud.gone) {
            self.unused += usize::from(!instance.was_used);
            self.tasks_ended_by_us += if was_reclaimed { 0 } else { instance.tasks.len() };
            self.ask_again(instance.tasks);
        }
        if self.cloud.goes_wrong(0.02) {
            self.leader_returns_at = self.now + Duration::from_secs(45);
        }
        self.schedule();
        if self.cloud.goes_wrong(0.05) {
            self.router_returns_at = self.now + Duration::from_secs(6);
        }
        if self.now < self.router_returns_at {
            self.router = new_router();
            return self.cloud.lose_caller();
        }
        self.rent(Sight { now: self.now, nodes: self.nodes(), replies, ..Sight::default() });
    }

    fn ask_again(&mut self, tasks: Vec<(Timestamp, u32)>) {
        tasks
            .into_iter()
            .for_each(|(_, job)| self.waiting.entry(job).or_default().push(Duration::from_secs(60)));
    }

    /// As the scheduler does: owned nodes first, and then the first rented one with room.
    fn schedule(&mut self) {
        let now = self.now;
        self.owned.retain(|end| now < *end);
        self.cloud.instances.values_mut().for_each(|it| it.tasks.retain(|(end, _)| now < *end));
        while let Some(mut job) = self.waiting.first_entry() {
            let end = now + *job.get().last().unwrap();
            if self.owned.len() < self.owned_slots {
                self.owned.push(end);
            } else {
                let is_open = |it: &&mut Instance| it.standing == Some(Standing::Open) && free_slots(it) > 0;
                let open = self
                    .cloud
                    .instances
                    .values_mut()
                    .filter(is_open)
                    .filter(|_| self.leader_returns_at <= now);
                let Some(first) = open.min_by_key(|it| it.place) else { return };
                first.tasks.push((end, *job.key()));
                first.was_used = true;
            }
            if job.get_mut().pop().is_some() && job.get().is_empty() {
                job.remove();
            }
        }
    }

    fn nodes(&self) -> Option<BTreeMap<String, Node>> {
        let node = |(name, it): (&String, &Instance)| {
            let (containers, free) = (it.tasks.len() as u32, Resources::new(free_slots(it) * 1024, 64));
            let mut node = Node { id: node_id(name), standing: it.standing?, containers, free, keeps: None };
            node.keeps = self.router.0.is_curious_about(&self.fleet, name, &node, self.now).then_some(false);
            Some((name.clone(), node))
        };
        (self.leader_returns_at <= self.now).then(|| self.cloud.instances.iter().filter_map(node).collect())
    }

    fn rent(&mut self, sight: Sight) {
        let (burster, backlog) = &mut self.router;
        let waits: Vec<_> =
            self.waiting.iter().map(|(job, it)| unmet(*job, it.len() as u64, gib(1))).collect();
        backlog.observe(self.now, &waits);
        let mut demand = backlog.ripe(self.now, self.fleet.settings.grow_after, self.fleet.usual_boot);
        let before = self.cloud.goes_wrong(0.05).then(|| self.fleet.clone());
        let actions = burster.step(&mut self.fleet, &sight, &mut demand, &mut []);
        if let Some(stored) = before {
            // The write has failed or its answer was lost, so no call is made.
            self.fleet = if self.cloud.goes_wrong(2.0) { self.fleet.clone() } else { stored };
            self.router = new_router();
            return;
        }
        for action in actions {
            match action {
                Action::Drain(node, grace) => self.drain(&node, grace),
                call => self.cloud.call(call, self.now),
            }
        }
    }

    fn drain(&mut self, node: &NodeId, grace: Grace) {
        let (_, instance) = self.cloud.instances.iter_mut().find(|(name, _)| node_id(name) == *node).unwrap();
        instance.standing = Some(if grace == Grace::NONE { Standing::Left } else { Standing::Draining });
        let ended = if grace == Grace::NONE { std::mem::take(&mut instance.tasks) } else { Vec::new() };
        self.tasks_ended_by_us += ended.len();
        self.ask_again(ended);
    }
}
