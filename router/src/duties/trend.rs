//! Keeping a record of the federation's use and demand, for charts.

use std::time::Duration;

use steelwool_daemon::now;
use steelwool_model::trend::{Level, Sample};

use crate::router::Router;

pub(super) async fn keep_sampling(router: &Router) {
    let interval = Sample::INTERVAL.as_millis() as u64;
    loop {
        // By the clock, so that no interval goes without one.
        tokio::time::sleep(Duration::from_millis(interval - now().0 % interval + 1)).await;
        // An outage of the store is logged elsewhere, and shows as a gap.
        let _ = router.query(router.store.store_sample(&router.sample())).await;
    }
}

impl Router {
    pub(crate) fn sample(&self) -> Sample {
        let fleets = self.view().fleets;
        let directory = self.directory();
        let live = directory.entries().filter(|entry| directory.silence_of(entry.member.number).is_none());
        Sample {
            at: now(),
            subclusters: live.map(|entry| (entry.member.name.clone(), Level::of(&entry.summary))).collect(),
            rented_machines: fleets.values().map(|(_, fleet)| fleet.machines.len() as u64).sum(),
            price: fleets.values().map(|(_, fleet)| fleet.price()).sum(),
        }
    }
}
