//! Resource-seconds by day, user, queue and subcluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike};
use serde::{Deserialize, Serialize};

use crate::{QueuePath, ResourceName, SubclusterName, SubclusterNumber, Timestamp, UserName};

/// Whole days since the Unix epoch, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Day(pub u32);

impl Day {
    const MILLIS: u64 = 86_400_000;

    pub fn of(time: Timestamp) -> Self {
        Self(u32::try_from(time.0 / Self::MILLIS).unwrap_or(u32::MAX))
    }

    pub fn start(self) -> Timestamp {
        Timestamp(u64::from(self.0) * Self::MILLIS)
    }

    pub fn end(self) -> Timestamp {
        Timestamp(self.start().0 + Self::MILLIS)
    }

    #[must_use]
    pub fn first_of_month(self) -> Self {
        let time = DateTime::from_timestamp_millis(self.start().0.cast_signed()).unwrap_or_default();
        self.minus(time.day0())
    }

    #[must_use]
    pub fn minus(self, days: u32) -> Self {
        Self(self.0.saturating_sub(days))
    }
}

/// Each resource's amount times the time for which it was held. Memory is in MiB.
pub type Consumption = BTreeMap<ResourceName, u64>;

/// One subcluster's totals so far, in milliseconds. They only grow, so storing them twice changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Books {
    pub subcluster: Option<SubclusterNumber>,
    pub entries: BTreeMap<(Day, UserName, QueuePath), Consumption>,
}

impl Books {
    /// How long a subcluster keeps a day, and so how long the store may go without hearing from it.
    pub const DAYS_KEPT: u32 = 35;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dimension {
    Day,
    User,
    Queue,
    Subcluster,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageQuery {
    pub days: RangeInclusive<Day>,
    /// With none, there is one row for everything.
    pub by: BTreeSet<Dimension>,
}

/// Has the dimensions that were asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UsageKey {
    pub day: Option<Day>,
    pub user: Option<UserName>,
    pub queue: Option<QueuePath>,
    pub subcluster: Option<SubclusterName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageReport {
    /// In seconds.
    pub rows: BTreeMap<UsageKey, Consumption>,
    /// These did not answer, so their figures are the last that were stored.
    pub missing: Vec<SubclusterName>,
}
