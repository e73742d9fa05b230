//! Which subclusters an application may use, and how it is spread over them.

mod policies;
mod reach;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::policies::{
    Confinement, HomePolicy, Policies, Profile, QueuePolicy, Restart, Rule, Settings, SplitPolicy, Weights,
};
pub use self::reach::{Berth, Division, Reach};
pub use self::reports::{
    LegReport, PolicyChange, SubclusterChange, SubclusterReport, SubclusterState, Whereabouts,
};
use crate::accounts::Day;
use crate::bursting::Money;
use crate::queues::QueueConfig;
use crate::{QueuePath, SubclusterName, SubclusterNumber};

/// All that operators have said of the subclusters. It is stored and adopted with the queue tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    /// Of `policies` alone. 0 until some have been set.
    pub version: u64,
    pub policies: Policies,
    /// Apart from the policies, so that rolling those back undoes no drain. A name may be yet to join.
    pub intents: BTreeMap<SubclusterName, Intent>,
    /// The subclusters that divide their nodes by a tree of their own, and take no part in global shares.
    pub own_queues: BTreeMap<SubclusterName, Arc<QueueConfig>>,
    /// The elastic subclusters that are not to grow.
    pub paused: BTreeSet<SubclusterName>,
    /// The queues that get nothing more on rented nodes, for as long as the month and their budget are these.
    pub over_budget: BTreeMap<QueuePath, (Day, Money)>,
}

/// Either keeps new work away, until an operator resumes the subcluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Intent {
    Drained,
    /// While this forming of it is silent, nothing waits for it.
    Lost(SubclusterNumber),
}

impl Routing {
    pub fn is_over_budget(&self, queue: &QueuePath) -> bool {
        self.over_budget.keys().any(|it| it.contains(queue))
    }

    pub fn is_declared_lost(&self, number: SubclusterNumber) -> bool {
        self.intents.values().any(|intent| *intent == Intent::Lost(number))
    }
}
