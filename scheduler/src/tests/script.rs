//! The words in which scenarios are written.

use std::sync::Arc;
use std::time::Duration;

use steelwool_model::leg::{AskId, Locality};
use steelwool_model::queues::{
    Allotment, Bound, PerResource, Policy, Portion, Queue, QueueConfig, QueueTree, QueueUse,
};
use steelwool_model::{ApplicationId, Label, NodeId, NodeInfo, Place, QueuePath, ResourceName, Resources};

use super::world::World;
use crate::{Demand, Role, Standing, Wish};

/// With one vcore.
pub(crate) fn gib(memory: u64) -> Resources {
    Resources::new(memory * 1024, 1)
}

pub(crate) fn gpu() -> ResourceName {
    ResourceName::from_short("gpu").unwrap()
}

pub(crate) fn label(name: &str) -> Label {
    name.parse().unwrap()
}

pub(crate) fn path(name: &str) -> QueuePath {
    QueuePath::spelled(name).unwrap()
}

pub(crate) fn node(name: &str, capacity: Resources) -> NodeInfo {
    let (id, rack) = (NodeId::new(name, 8041).unwrap(), NodeInfo::DEFAULT_RACK.to_owned());
    NodeInfo {
        id,
        name: name.to_owned(),
        web_address: String::new(),
        capacity,
        rack,
        label: None,
        spot: false,
    }
}

/// A node with vcores to spare.
pub(crate) fn roomy(name: &str, memory: u64) -> NodeInfo {
    node(name, Resources::new(memory * 1024, memory as u32 * 2))
}

pub(crate) fn percent(name: &str, share: u32) -> Queue {
    Queue { allotment: Allotment::new(Portion::Fraction(f64::from(share) / 100.0)), ..Queue::new(name) }
}

pub(crate) fn weight(name: &str, weight: u32) -> Queue {
    Queue { allotment: Allotment::new(Portion::Weight(weight.into())), ..Queue::new(name) }
}

/// Sets its maximum, as a percentage of its parent's.
pub(crate) fn at_most(percent: u32, mut queue: Queue) -> Queue {
    queue.allotment.maximum = PerResource::all(Bound::OfParent(f64::from(percent) / 100.0));
    queue
}

pub(crate) fn above(queue: Queue, children: impl Into<Vec<Queue>>) -> Queue {
    Queue { allotment: queue.allotment, ..Queue::parent(queue.name, children.into()) }
}

pub(crate) fn tree(policy: Policy, root: Queue) -> QueueTree {
    QueueTree { version: 1, config: QueueConfig::new(policy, root).unwrap(), ..QueueTree::default() }
}

/// Wants `count` containers, at most so many on each of `hosts`, or else in `racks`.
pub(crate) fn near(count: u64, hosts: &[(&str, u32)], racks: &[&str], strict: bool) -> Wish {
    let hosts = hosts.iter().map(|(host, count)| (Place::new(host), *count)).collect();
    let racks = racks.iter().map(|rack| Place::new(rack)).collect();
    Wish { count, gang: false, locality: Some(Arc::new(Locality { hosts, racks, strict })) }
}

pub(crate) fn gang(count: u64) -> Wish {
    Wish { count, gang: true, locality: None }
}

impl World {
    pub(crate) fn new(queues: impl Into<Vec<Queue>>) -> Self {
        Self::with(Policy::default(), queues)
    }

    pub(crate) fn with(policy: Policy, queues: impl Into<Vec<Queue>>) -> Self {
        Self::of(tree(policy, Queue::root(queues.into())))
    }

    /// Adds `n1`, `n2` and so on, each of `memory` GiB.
    pub(crate) fn nodes(mut self, count: u32, memory: u64) -> Self {
        for number in 1..=count {
            self.add_node(roomy(&format!("n{number}"), memory));
        }
        self
    }

    /// An application with no master of its own to place.
    pub(crate) fn submit(&mut self, queue: &str, user: &str) -> ApplicationId {
        self.submit_as(queue, user, None)
    }

    pub(crate) fn submit_with_master(&mut self, queue: &str, user: &str, size: Resources) -> ApplicationId {
        self.submit_as(queue, user, Some(Demand { priority: 0, ask: None, size, label: None }))
    }

    /// An application of ann's that asks for containers at once.
    pub(crate) fn job(&mut self, queue: &str, count: u64, size: Resources) -> ApplicationId {
        let id = self.submit(queue, "ann");
        self.ask(id, Wish::count(count), size);
        id
    }

    /// The same, with time for them to be granted.
    pub(crate) fn run(&mut self, queue: &str, count: u64, size: Resources) -> ApplicationId {
        let id = self.job(queue, count, size);
        self.settle();
        id
    }

    pub(crate) fn ask(&mut self, id: ApplicationId, wish: Wish, size: Resources) {
        self.ask_on(None, id, wish, size);
    }

    pub(crate) fn ask_on(&mut self, on: Option<&str>, id: ApplicationId, wish: Wish, size: Resources) {
        let ask = Some(AskId(self.next_id().into()));
        self.wish(id, &Demand { priority: 0, ask, size, label: on.map(label) }, wish);
    }

    /// Ends an application's oldest containers.
    pub(crate) fn finish(&mut self, id: ApplicationId, count: usize) {
        let oldest: Vec<_> = self.facts.containers_of(id).take(count).collect();
        oldest.into_iter().for_each(|container| drop(self.end_container(container.id)));
    }

    /// Plans, reviews and grants until nothing more happens at this moment.
    pub(crate) fn settle(&mut self) {
        for _ in 0..100 {
            self.plan(1000);
            self.review();
            self.plan(1000);
            if self.facts.plans.is_empty() && self.facts.stopping.is_empty() {
                return;
            }
            while !self.facts.plans.is_empty() {
                self.commit(false);
            }
            self.reap();
        }
        panic!("the scheduler does not settle");
    }

    /// Wakes the scheduler when it asks for that, and once a second.
    pub(crate) fn pass(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        self.settle();
        while self.now < end {
            let wake_at = self.scheduler.wake_at().unwrap_or(end);
            assert!(wake_at > self.now, "the scheduler would be woken without pause");
            self.now = wake_at.min(end).min(self.now + Duration::from_secs(1));
            self.settle();
        }
        self.audit();
    }

    /// What each holds, in GiB, once all that can be granted now has been.
    pub(crate) fn held<const N: usize>(&mut self, ids: [ApplicationId; N]) -> [u64; N] {
        self.pass(0.0);
        ids.map(|id| self.facts.containers_of(id).map(|it| it.demand.size.memory_mib).sum::<u64>() / 1024)
    }

    /// The nodes of its containers, in the order of their granting.
    pub(crate) fn hosts(&mut self, id: ApplicationId) -> Vec<&str> {
        self.pass(0.0);
        self.facts.containers_of(id).map(|it| self.facts.nodes[&it.node].info.name.as_str()).collect()
    }

    /// What a user is told of an application's first ask.
    pub(crate) fn why(&mut self, id: ApplicationId) -> String {
        self.pass(0.0);
        let application = &self.facts.applications[&id];
        let first = application.wishes.iter().map(|(demand, wish)| (demand, wish.count)).next();
        let (demand, count) = first.or(application.standing.master().map(|master| (master, 1))).unwrap();
        self.scheduler.explain_fully(id, demand, count, &"east".parse().unwrap(), self.now).reason()
    }

    pub(crate) fn status(&mut self, queue: &str) -> QueueUse {
        self.pass(0.0);
        self.scheduler.status().queues.into_iter().find(|it| it.path == path(queue)).unwrap()
    }

    fn submit_as(&mut self, queue: &str, user: &str, master: Option<Demand>) -> ApplicationId {
        let role = Role::Home { master, started: false };
        self.add_application(Standing { queue: path(queue), user: user.parse().unwrap(), priority: 0, role })
    }
}
