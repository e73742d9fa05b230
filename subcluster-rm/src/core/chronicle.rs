//! The containers that have ended, for people to look back on.
//!
//! Every member keeps this as it applies the log, so it outlasts a failover. It is no part of a snapshot, which it would
//! outweigh, so a member that restarts has only what ended since its last one.

use std::collections::BTreeMap;

use steelwool_model::ApplicationId;
use steelwool_model::timeline::{EndKind, Stint};

/// Of one application's ordinary containers. A quarter as many notable ones come on top.
const MOST_EACH: usize = 256;
const MOST_IN_ALL: usize = 200_000;

pub(super) struct Chronicle {
    applications: BTreeMap<ApplicationId, Past>,
    /// [`MOST_EACH`], or less while there are very many applications.
    allowance: usize,
    total: usize,
}

#[derive(Default)]
struct Past {
    /// Masters and failures: the first few, and the latest.
    notable: Vec<Stint>,
    /// One in every `2^thinnings` of the others, so that they span the application's whole life.
    sample: Vec<Stint>,
    thinnings: u32,
    others: u64,
}

impl Past {
    fn len(&self) -> usize {
        self.notable.len() + self.sample.len()
    }

    fn add(&mut self, stint: &Stint) {
        let has_failed = stint.end.as_ref().is_some_and(|end| EndKind::of(end.status) == EndKind::Failed);
        if has_failed || stint.container.is_master() {
            return self.notable.push(stint.clone());
        }
        if self.others.trailing_zeros() >= self.thinnings {
            self.sample.push(stint.clone());
        }
        self.others += 1;
    }

    fn trim(&mut self, allowance: usize) {
        let notable = allowance.div_ceil(4);
        if let Some(excess) = self.notable.len().checked_sub(notable) {
            self.notable.drain(notable / 2..notable / 2 + excess);
        }
        while self.sample.len() > allowance {
            self.sample = std::mem::take(&mut self.sample).into_iter().step_by(2).collect();
            self.thinnings += 1;
        }
    }
}

impl Chronicle {
    pub(super) fn new() -> Self {
        Self { applications: BTreeMap::new(), allowance: MOST_EACH, total: 0 }
    }

    pub(super) fn record(&mut self, stint: &Stint) {
        let past = self.applications.entry(stint.container.application()).or_default();
        self.total -= past.len();
        past.add(stint);
        past.trim(self.allowance);
        self.total += past.len();
        if self.total > MOST_IN_ALL && self.allowance > 1 {
            self.allowance /= 2;
            self.retain(|_| true);
        }
    }

    pub(super) fn forget(&mut self, application: ApplicationId) {
        self.total -= self.applications.remove(&application).map_or(0, |past| past.len());
        if self.total < MOST_IN_ALL / 4 {
            self.allowance = MOST_EACH.min(self.allowance * 2);
        }
    }

    pub(super) fn retain(&mut self, is_known: impl Fn(ApplicationId) -> bool) {
        self.applications.retain(|id, past| {
            past.trim(self.allowance);
            is_known(*id)
        });
        self.total = self.applications.values().map(Past::len).sum();
    }

    pub(super) fn of(&self, application: ApplicationId) -> impl Iterator<Item = &Stint> {
        self.applications
            .get(&application)
            .into_iter()
            .flat_map(|past| past.notable.iter().chain(&past.sample))
    }
}

#[cfg(test)]
mod tests {
    use steelwool_model::timeline::StintEnd;
    use steelwool_model::{ContainerId, ExitStatus, Resources, SubclusterNumber, Timestamp};

    use super::*;

    fn id(number: u32) -> ApplicationId {
        ApplicationId { timestamp: 1, number }
    }

    fn stint(application: u32, sequence: u64, status: i32) -> Stint {
        let (at, status) = (Timestamp(sequence), ExitStatus(status));
        Stint {
            container: ContainerId::new(id(application).attempt(1), SubclusterNumber(1), sequence),
            node: "host:1".parse().unwrap(),
            size: Resources::ZERO,
            granted_at: at,
            end: Some(StintEnd { at, status, peak_memory_mib: None, diagnostics: String::new() }),
        }
    }

    #[test]
    fn a_large_application_keeps_its_first_and_last_failures_and_an_even_sample() {
        let mut chronicle = Chronicle::new();
        (2..10_002).for_each(|sequence| chronicle.record(&stint(1, sequence, 0)));
        (20_000..21_000).for_each(|sequence| chronicle.record(&stint(1, sequence, 1)));
        let kept: Vec<_> = chronicle.of(id(1)).map(|stint| stint.container.sequence()).collect();
        let expected = (20_000..20_032).chain(20_968..21_000).chain((2..10_002).step_by(64));
        assert_eq!(kept, Vec::from_iter(expected));
    }

    #[test]
    fn many_applications_share_the_bound_and_the_allowance_returns() {
        let mut chronicle = Chronicle::new();
        for application in 0..2000 {
            (2..202).for_each(|sequence| chronicle.record(&stint(application, sequence, 0)));
            assert!(chronicle.total <= MOST_IN_ALL);
        }
        assert_eq!(chronicle.total, (0..2000).flat_map(|it| chronicle.of(id(it))).count());
        assert!(chronicle.of(id(0)).count() >= 50);
        (0..2000).for_each(|application| chronicle.forget(id(application)));
        assert_eq!((chronicle.total, chronicle.allowance), (0, MOST_EACH));
    }
}
