//! Holding the queues' guarantees and maxima over the sum of the subclusters.
//!
//! Each leader reports a [`Census`]. One Router turns those into [`Shares`], and each leader enforces its [`Share`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Label, QueuePath, ResourceName, Resources, SubclusterName, SubclusterNumber};

/// After so long without a new round, a subcluster goes back to its local guarantees.
pub const FRESH_FOR: Duration = Duration::from_secs(5);

/// By partition, then by queue.
pub type ByQueue<T> = BTreeMap<(Option<Label>, QueuePath), T>;

/// The most of each resource that it names.
pub type Limit = BTreeMap<ResourceName, u64>;

/// What a subcluster's queues hold and want.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    pub tree_version: u64,
    /// As committed. The figures were taken under these, so this is their acknowledgement.
    pub slices: Arc<Slices>,
    pub partitions: BTreeMap<Option<Label>, PartitionCensus>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionCensus {
    /// What the queues' shares are of.
    pub capacity: Resources,
    pub free: Resources,
    /// Those that have applications here.
    pub leaves: BTreeMap<QueuePath, Appetite>,
}

/// Of one queue in one subcluster, in the resources that count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appetite {
    pub used: Resources,
    /// What ApplicationMasters hold or wait for. They could not start again elsewhere.
    pub masters: Resources,
    pub waiting: Resources,
    /// The largest container or gang that waits, or else the average container. A slice is of use in these steps.
    pub step: Resources,
    /// The part of `waiting` for which preemption is clearing room.
    #[serde(default)]
    pub clearing: Resources,
}

/// A subcluster's parts of the maxima. They are logged, and stay until others come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slices {
    pub version: u64,
    /// Without an entry, a fraction is taken of the subcluster's own nodes, and an absolute amount allows nothing.
    pub maxima: ByQueue<Limit>,
    /// The other subclusters' capacity, by which absolute amounts are cut down to local ones.
    pub elsewhere: BTreeMap<Option<Label>, Resources>,
}

/// A queue's part, in one subcluster, of what preemption restores to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Due {
    pub share: Resources,
    pub floor: Resources,
}

/// What one subcluster is to enforce.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub round: u64,
    pub slices: Arc<Slices>,
    /// A queue without an entry has its local entitlement.
    pub dues: Arc<ByQueue<Due>>,
}

/// What the store holds in one row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shares {
    pub round: u64,
    pub subclusters: BTreeMap<SubclusterNumber, Issued>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issued {
    pub slices: Arc<Slices>,
    /// The most that the subcluster may hold until it has acknowledged `slices`, and after that what it uses beyond them.
    /// The next round may be made by a Router whose last report is from before either.
    pub held: ByQueue<Limit>,
    pub dues: Arc<ByQueue<Due>>,
}

impl Shares {
    pub fn of(&self, subcluster: SubclusterNumber) -> Option<Share> {
        let Issued { slices, dues, .. } = self.subclusters.get(&subcluster)?.clone();
        Some(Share { round: self.round, slices, dues })
    }
}

/// For operators.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharesReport {
    /// The Router that last held the lease.
    pub router: Option<String>,
    pub round: u64,
    /// Every configured queue, and each other that has applications.
    pub queues: ByQueue<QueueShares>,
    /// These keep their slices, and have gone back to local guarantees.
    pub silent: Vec<SubclusterName>,
    /// These have a tree of their own.
    pub apart: Vec<SubclusterName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueShares {
    /// Of the federation.
    pub guaranteed: Resources,
    /// Empty if only its parent limits it.
    pub maximum: Limit,
    pub subclusters: BTreeMap<SubclusterName, QueueSlice>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSlice {
    pub entitled: Resources,
    /// As the subcluster last acknowledged it.
    pub maximum: Limit,
    pub used: Resources,
    pub waiting: Resources,
}
