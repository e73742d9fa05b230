//! What containers have held, and for how long.
//!
//! Each application meters its own, and posts that to the subcluster's books when it changes queue or is forgotten.
//! All of it follows from the log, so a failover loses nothing and counts nothing twice.

use std::collections::BTreeMap;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use steelwool_model::accounts::{Books, Consumption, Day};
use steelwool_model::{QueuePath, ResourceName, Resources, Timestamp, UserName};

use super::{Application, Cluster};

/// What is held, summed over time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Meter {
    pub(super) held: Resources,
    counted_to: Timestamp,
    pub(super) memory_mib_millis: u64,
    pub(super) vcore_millis: u64,
    unposted: BTreeMap<Day, Consumption>,
}

pub(super) type Posting = ((Day, UserName, QueuePath), Consumption);

/// What has been posted, for the last [`Books::DAYS_KEPT`] days.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Posted(OrdMap<(Day, UserName, QueuePath), Consumption>);

fn add<'a>(total: &mut Consumption, more: impl IntoIterator<Item = (&'a ResourceName, u64)>) {
    for (resource, amount) in more.into_iter().filter(|(_, amount)| *amount > 0) {
        let total = total.entry(resource.clone()).or_default();
        *total = total.saturating_add(amount);
    }
}

impl Meter {
    /// Call before changing `held`.
    pub(super) fn advance(&mut self, now: Timestamp) {
        let from = self.counted_to;
        self.counted_to = from.max(now);
        if now <= from || self.held.is_zero() {
            return;
        }
        let grow = |total: u64, amount: u64| total.saturating_add(amount.saturating_mul(now.0 - from.0));
        self.memory_mib_millis = grow(self.memory_mib_millis, self.held.memory_mib);
        self.vcore_millis = grow(self.vcore_millis, self.held.vcores.into());
        let oldest = Day::of(now).minus(Books::DAYS_KEPT);
        for day in (Day::of(from).max(oldest).0..=Day::of(now).0).map(Day) {
            let millis = day.end().min(now).0.saturating_sub(day.start().max(from).0);
            let consumed =
                self.held.iter().map(|(resource, amount)| (resource, amount.saturating_mul(millis)));
            add(self.unposted.entry(day).or_default(), consumed);
        }
        self.unposted.retain(|day, _| *day >= oldest);
    }
}

impl Application {
    /// Under its present queue.
    pub(super) fn take_postings(&mut self, now: Timestamp) -> impl Iterator<Item = Posting> {
        self.meter.advance(now);
        let unposted = std::mem::take(&mut self.meter.unposted);
        unposted
            .into_iter()
            .map(|(day, consumed)| ((day, self.user.clone(), self.position.queue.clone()), consumed))
    }
}

impl Posted {
    pub(super) fn post(&mut self, (key, consumed): Posting) {
        let oldest = key.0.minus(Books::DAYS_KEPT);
        add(self.0.entry(key).or_default(), consumed.iter().map(|(resource, amount)| (resource, *amount)));
        while let Some(key) = self.0.get_min().map(|(key, _)| key.clone()).filter(|key| key.0 < oldest) {
            self.0.remove(&key);
        }
    }
}

impl Cluster {
    pub(crate) fn books(&self, from: Day, now: Timestamp) -> Books {
        let posted = self.posted.0.iter().rev().take_while(|((day, ..), _)| *day >= from);
        let mut entries: BTreeMap<_, _> =
            posted.map(|(key, consumed)| (key.clone(), consumed.clone())).collect();
        for application in self.applications.values() {
            let mut meter = application.meter.clone();
            meter.advance(now);
            for (day, consumed) in meter.unposted.range(from..) {
                let key = (*day, application.user.clone(), application.position.queue.clone());
                add(
                    entries.entry(key).or_default(),
                    consumed.iter().map(|(resource, amount)| (resource, *amount)),
                );
            }
        }
        Books { subcluster: self.number, entries }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_split_at_midnight_and_a_clock_set_back_counts_nothing_twice() {
        let mut meter = Meter::default();
        meter.advance(Timestamp(Day(100).end().0 - 1000));
        meter.held = Resources::new(512, 2).with(ResourceName::gpu(), 1);
        for millis in [3000, 2000, 3000] {
            meter.advance(Timestamp(Day(101).start().0 + millis));
        }
        let of = |day, resource| meter.unposted[&Day(day)][resource];
        assert_eq!((of(100, ResourceName::memory()), of(101, ResourceName::memory())), (512_000, 1_536_000));
        assert_eq!((of(101, ResourceName::vcores()), of(101, ResourceName::gpu())), (6000, 3000));
        assert_eq!(meter.vcore_millis, 8000);

        meter.advance(Day(1000).start());
        assert_eq!(meter.unposted.keys().next(), Some(&Day(1000 - Books::DAYS_KEPT)));
    }
}
