//! A mixed day: who runs which jobs, and how they fared.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Outcome;
use crate::plan::Role;
use crate::report::Micros;

#[derive(Deserialize)]
pub(crate) struct Tenant {
    pub(crate) queue: String,
    /// Each one's jobs, in order of arrival.
    pub(crate) days: Vec<Vec<Job>>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Job {
    /// From the start of the day.
    pub(crate) at_ms: u32,
    pub(crate) tasks: u32,
    pub(crate) task_ms: u32,
    /// The numbers of the nodes that it would rather run on.
    pub(crate) nodes: Vec<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Diary {
    /// From the ask to the grant, for each task and each repeat of a preempted one.
    pub(crate) waits_ms: Vec<u32>,
    pub(crate) finished_tasks: u64,
    pub(crate) last_finish: Micros,
    pub(crate) preempted_tasks: u64,
    /// Of the grants to jobs that name nodes.
    pub(crate) on_named_node: u64,
    pub(crate) on_named_rack: u64,
    pub(crate) elsewhere: u64,
}

pub(crate) fn read(file: Option<&Path>) -> Outcome<Vec<Tenant>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let tenants = || Outcome::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
    tenants().map_err(|error| format!("{}: {error}", file.display()).into())
}

pub(crate) fn queue(role: Role, tenants: &[Tenant]) -> &str {
    match role {
        Role::Tenant(number) if number < tenants.len() => &tenants[number].queue,
        _ => "default",
    }
}

impl Diary {
    pub(crate) fn merge(&mut self, other: Self) {
        self.waits_ms.extend(other.waits_ms);
        self.finished_tasks += other.finished_tasks;
        self.last_finish = self.last_finish.max(other.last_finish);
        self.preempted_tasks += other.preempted_tasks;
        self.on_named_node += other.on_named_node;
        self.on_named_rack += other.on_named_rack;
        self.elsewhere += other.elsewhere;
    }
}
