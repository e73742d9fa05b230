//! The federation's recent past, for charts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bursting::Money;
use crate::membership::Summary;
use crate::{Resources, SubclusterName, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Timestamp,
    /// Those that were reporting.
    pub subclusters: BTreeMap<SubclusterName, Level>,
    pub rented_machines: u64,
    /// Of those machines, per hour.
    pub price: Money,
}

impl Sample {
    pub const INTERVAL: Duration = Duration::from_secs(5);
    pub const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
}

/// How full one subcluster is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Level {
    /// These two are of the nodes that take work.
    pub capacity: Resources,
    pub used: Resources,
    /// In the resources that count.
    pub waiting: Resources,
}

impl Level {
    pub fn of(summary: &Summary) -> Self {
        let room = summary.load.total();
        let leaves = summary.census.partitions.values().flat_map(|partition| partition.leaves.values());
        Self {
            used: &room.capacity - &room.free,
            capacity: room.capacity,
            waiting: leaves.map(|leaf| &leaf.waiting).sum(),
        }
    }
}
