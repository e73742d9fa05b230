//! Growing and shrinking an elastic subcluster.
//!
//! [`Burster::step`] edits a [`Fleet`] and gives the calls to make. Its caller stores the fleet first and calls second,
//! so whoever takes over from the store knows of every machine that may exist.

mod backlog;
mod growth;
mod packing;
mod provider;
mod shrinkage;
mod spending;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use steelwool_model::bursting::{Decision, Fleet, Holdings, Machine, MachineState, Shape};
use steelwool_model::{Grace, NodeId, Resources, SubclusterName, Timestamp};

pub use self::backlog::{Backlog, Demand};
pub use self::spending::{Purse, exhausted, purses};

const DECISIONS_KEPT: usize = 100;

/// How long the provider's calls can take to show their effects.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// A call that is not over by then is killed.
    pub call_timeout: Duration,
    /// A list shows what happened this long ago.
    pub list_lag: Duration,
    pub list_interval: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Answer each of these three with the [`Reply`] of its name.
    Create(String, Shape),
    List,
    /// With the provider's id.
    Delete(String),
    /// For the subcluster's leader. It is repeated until it shows.
    Drain(NodeId, Grace),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// `Ok(None)` if the shape is sold out. After an error the machine may exist all the same.
    Created(String, Result<Option<String>, String>),
    Listed(Result<Vec<Listed>, String>),
    Deleted(String, Result<(), String>),
}

/// A machine as the provider lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: String,
    pub name: String,
    pub owner: String,
    pub shape: String,
    /// The provider is about to take it back.
    pub notice: bool,
}

/// A node as the subcluster's leader has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: NodeId,
    pub standing: Standing,
    pub containers: u32,
    pub free: Resources,
    /// Whether it says that anything would be lost with it. Asked of those in [`Burster::is_curious_about`].
    pub keeps: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Open,
    /// Silent or unhealthy.
    Closed,
    Draining,
    /// Lost or decommissioned.
    Left,
}

/// All that one step goes by, beside the fleet and the demand.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub now: Timestamp,
    pub is_paused: bool,
    /// By name. `None` if the leader did not answer.
    pub nodes: Option<BTreeMap<String, Node>>,
    pub holdings: Holdings,
    pub replies: Vec<Reply>,
}

/// What one Router remembers beside the fleet. Losing it only delays things.
#[derive(Debug)]
pub struct Burster {
    subcluster: SubclusterName,
    pace: Pace,
    /// By name.
    creating: BTreeSet<String>,
    /// By id, like the next.
    deleting: BTreeSet<String>,
    /// A list may go on showing these for a while.
    deleted: BTreeMap<String, Timestamp>,
    /// When the list that is under way began, and when the last that succeeded did.
    listing: Option<Timestamp>,
    listed: Option<Timestamp>,
    /// Since when each running machine has been without containers, or without a node that works.
    idle: BTreeMap<String, Timestamp>,
    ailing: BTreeMap<String, Timestamp>,
}

/// One step at work.
struct Step<'a> {
    own: &'a mut Burster,
    fleet: &'a mut Fleet,
    sight: &'a Sight,
    now: Timestamp,
    actions: Vec<Action>,
}

impl Burster {
    pub fn new(subcluster: SubclusterName, pace: Pace) -> Self {
        let (creating, deleting, deleted, listing, listed, idle, ailing) = Default::default();
        Self { subcluster, pace, creating, deleting, deleted, listing, listed, idle, ailing }
    }

    /// Takes out of `demand` what its machines will serve, and adds what they cost to `purses`.
    pub fn step(
        &mut self,
        fleet: &mut Fleet,
        sight: &Sight,
        demand: &mut Vec<Demand>,
        purses: &mut [Purse],
    ) -> Vec<Action> {
        let mut step = Step { own: self, fleet, sight, now: sight.now, actions: Vec::new() };
        step.accrue();
        sight.replies.iter().for_each(|reply| step.on_reply(reply));
        step.follow_nodes();
        step.keep_within_limits();
        step.grow(demand, purses);
        step.call_provider();
        step.actions
    }

    /// Whether the next step could delete that machine, or would like to know if it is alive.
    pub fn is_curious_about(&self, fleet: &Fleet, name: &str, node: &Node, now: Timestamp) -> bool {
        let has_idled =
            self.idle.get(name).is_some_and(|since| now.since(*since) >= fleet.settings.idle_after);
        fleet.machines.contains_key(name)
            && (node.standing != Standing::Open || (has_idled && node.containers == 0))
    }
}

impl<'a> Step<'a> {
    fn node(&self, name: &str) -> Option<&'a Node> {
        self.sight.nodes.as_ref()?.get(name)
    }

    fn note(&mut self, action: String, reason: impl Into<String>) {
        if self.fleet.decisions.len() == DECISIONS_KEPT {
            self.fleet.decisions.pop_front();
        }
        self.fleet.decisions.push_back(Decision { at: self.now, action, reason: reason.into() });
    }

    fn enter(&mut self, name: &str, state: MachineState) {
        if let Some(machine) = self.fleet.machines.get_mut(name) {
            (machine.state, machine.since) = (state, self.now);
        }
    }

    /// A copy, so that the fleet can be edited on the way.
    fn machines(&self) -> Vec<(String, Machine)> {
        self.fleet.machines.iter().map(|(name, machine)| (name.clone(), machine.clone())).collect()
    }
}

/// How many more may happen now, of `most` in a minute.
fn allowance(recent: &mut VecDeque<Timestamp>, most: u32, now: Timestamp) -> usize {
    // One from a clock that ran ahead would otherwise count until this one caught up.
    recent.retain(|at| now.since(*at).max(at.since(now)) < Duration::from_secs(60));
    (most as usize).saturating_sub(recent.len())
}
