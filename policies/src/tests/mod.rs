//! Scenarios of Hadoop's placement and admission rules.

mod access;
mod bursting;
mod capacity;
mod fair;
mod home;
mod properties;
mod routes;
mod shares;
mod split;
mod terms;

use steelwool_model::membership::{Federation, Load, Member, MemberView, Room};
use steelwool_model::presence::{Placed, Submission};
use steelwool_model::queues::{
    Acl, AutoCreate, Fallback, Identity, PlacementRule, Policy, Queue, QueueConfig, QueueTree, RuleAction,
    RuleFilter,
};
use steelwool_model::{
    ApplicationId, ApplicationReport, ApplicationSpec, Command, Error, ErrorKind, Label, LaunchSpec,
    Resources, SubclusterNumber, Timestamp,
};

use crate::*;

/// A user's name, then their groups, the primary one first.
fn caller(words: &str) -> Caller {
    let mut words = words.split(' ');
    let user = words.next().unwrap().parse().unwrap();
    Caller::Known(Identity { user, groups: words.map(String::from).collect() })
}

fn label(name: &str) -> Label {
    name.parse().unwrap()
}

fn spec(queue: &str) -> ApplicationSpec {
    let launch = LaunchSpec::new(Command::Shell(vec!["true".into()]));
    let mut spec = ApplicationSpec::new("job", Resources::new(512, 1), launch);
    spec.queue = queue.to_owned();
    spec
}

fn leaves(names: &[&str]) -> Vec<Queue> {
    names.iter().map(|name| Queue::new(*name)).collect()
}

/// Lets it make leaves.
fn making(parent: Queue) -> Queue {
    let auto_create = AutoCreate { leaf: Queue::new("leaf").into(), parent: None, max_queues: 1000 };
    Queue { auto_create: Some(auto_create), ..parent }
}

/// Lets it make leaves and parents.
fn making_parents(parent: Queue) -> Queue {
    let mut parent = making(parent);
    parent.auto_create.as_mut().unwrap().parent = Some(Queue::parent("parent", Vec::new()).into());
    parent
}

fn rule(filter: RuleFilter, queue: &str, create: bool, otherwise: Fallback) -> PlacementRule {
    PlacementRule { filter, action: RuleAction::Place { queue: queue.to_owned(), create, otherwise } }
}

fn only(users: &[&str], groups: &[&str]) -> Acl {
    let [users, groups] = [users, groups].map(|names| names.iter().map(|name| (*name).to_owned()).collect());
    Acl::Only { users, groups }
}

fn tree(policy: Policy, root: Queue) -> QueueTree {
    QueueTree { config: QueueConfig::new(policy, root).unwrap(), ..QueueTree::default() }
}

fn room(nodes: u32, node_gib: u64, free_gib: u64) -> Room {
    Room {
        nodes,
        capacity: Resources::new(u64::from(nodes) * node_gib * 1024, nodes * 64),
        free: Resources::new(free_gib * 1024, nodes * 64),
        largest_free: Resources::new(free_gib.min(node_gib) * 1024, 64),
        largest_nodes: [Resources::new(node_gib * 1024, 64)].into_iter().collect(),
        ..Room::default()
    }
}

fn member(name: &str, number: u32) -> Member {
    let (name, number) = (name.parse().unwrap(), SubclusterNumber(number));
    Member { name, number, addresses: Vec::new(), public_key: Default::default() }
}

/// An unlabelled node of 16 GiB, and one of 4 GiB that declares the label `gpu`.
fn federation() -> Federation {
    let member = member("sc1", 1);
    let load =
        Load { unlabelled: room(1, 16, 16), labelled: [(label("gpu"), room(1, 4, 4))].into(), lost_nodes: 0 };
    Federation { version: 1, members: vec![MemberView { member, live: true, load }] }
}

fn submit(tree: &QueueTree, who: &str, spec: &ApplicationSpec) -> Decision<Placed> {
    place(tree, &federation(), &caller(who), spec)
}

/// Where an application that names `queue` goes, or why it is refused.
fn goes(tree: &QueueTree, who: &str, queue: &str) -> String {
    match submit(tree, who, &spec(queue)) {
        Ok(placed) => placed.queue.to_string(),
        refused => refusal(refused).to_string(),
    }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(decision: Decision<T>) -> Error {
    match decision {
        Err(Objection::Refused(error)) => error,
        other => panic!("it was not refused: {other:?}"),
    }
}

/// An application of ada's that was submitted at time 0.
fn application_in(queue: &str) -> ApplicationReport {
    let (queue, master_size) = (queue.parse().unwrap(), Resources::ZERO);
    let placed = Placed { queue, priority: 0, lifetime: None, master_size, master_label: None };
    let (id, user) = (ApplicationId { timestamp: 1, number: 1 }, "ada".parse().unwrap());
    Submission { id, user, submitted_at: Timestamp(0), spec: spec("default"), placed }
        .report("sc1".parse().unwrap())
}
