//! Elastic subclusters, whose nodes are rented while work overflows.

mod fleet;
mod money;
mod settings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::fleet::{Decision, Fleet, Holdup, Machine, MachineState, Spending, Trouble};
pub use self::money::Money;
pub use self::settings::{Elastic, Shape};
use crate::leg::AskId;
use crate::{ApplicationId, Generation, Label, QueuePath, Resources, SubclusterName, UserName};

/// Who is charged: a user in a queue.
pub type Payer = (UserName, QueuePath);

/// What each payer holds, by the name of the node.
pub type Holdings = BTreeMap<String, BTreeMap<Payer, Resources>>;

/// What one subcluster tells the Router that rents machines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overflow {
    /// In the queues that may burst.
    pub unmet: Vec<Unmet>,
    /// In an elastic subcluster.
    pub holdings: Holdings,
    /// Those whose masters have run here, and wait to run again.
    pub retrying: Vec<(ApplicationId, Generation)>,
}

/// Containers that wait for want of nodes, and not for a limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unmet {
    pub application: ApplicationId,
    pub generation: Generation,
    pub user: UserName,
    pub queue: QueuePath,
    /// `None` for the ApplicationMaster.
    pub ask: Option<AskId>,
    /// In the resources that count.
    pub size: Resources,
    pub label: Option<Label>,
    pub count: u64,
    pub gang: bool,
}

/// For operators.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BurstReport {
    pub subcluster: SubclusterName,
    pub is_paused: bool,
    pub fleet: Fleet,
    /// Each queue that has a budget, in order.
    pub budgets: Vec<QueueBudget>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueBudget {
    pub queue: QueuePath,
    pub budget: Money,
    /// This month, in all elastic subclusters.
    pub spent: Money,
    pub is_exhausted: bool,
}
