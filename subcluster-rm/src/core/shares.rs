//! The leader's part in the federation's shares.
//!
//! Slices of maxima are logged, so they outlast any leader and any outage. Entitlements are soft, and lapse.

use std::sync::Arc;

use steelwool_model::shares::{ByQueue, Census, Due, FRESH_FOR, Share};

use super::leader::Leader;
use super::timers::TICK;
use crate::state::Command;

#[derive(Default)]
pub(super) struct Sharing {
    round: u64,
    /// Since that round came.
    ticks: u32,
    /// The version of the last slices that were proposed in this reign.
    proposed: u64,
    pub(super) dues: Arc<ByQueue<Due>>,
}

impl Sharing {
    fn has_lapsed(&self) -> bool {
        TICK * self.ticks >= FRESH_FOR
    }
}

impl Leader<'_> {
    pub(super) fn on_share(&mut self, Share { round, slices, dues }: Share) {
        let sharing = &mut self.reign.sharing;
        if slices.version > sharing.proposed.max(self.cluster.slices.version) {
            sharing.proposed = slices.version;
            self.reign.pipeline.push(Command::SetSlices(slices));
        }
        // A lower round is from a Router that lags or, if no higher one comes, from a store that was rolled back.
        if round > sharing.round || (round < sharing.round && sharing.has_lapsed()) {
            (sharing.round, sharing.ticks) = (round, 0);
            self.set_dues(dues);
        }
    }

    pub(super) fn tick_shares(&mut self) {
        if self.reign.sharing.has_lapsed() || self.cluster.is_apart() {
            self.set_dues(Arc::default());
        } else {
            self.reign.sharing.ticks += 1;
        }
    }

    fn set_dues(&mut self, dues: Arc<ByQueue<Due>>) {
        self.reign.sharing.dues = if self.cluster.is_apart() { Arc::default() } else { dues };
        self.scheduler.set_dues(&self.reign.sharing.dues);
    }

    pub(super) fn census(&self) -> Census {
        let (tree_version, slices) = (self.cluster.queues.version, Arc::clone(&self.cluster.slices));
        Census { tree_version, slices, partitions: self.scheduler.census() }
    }
}
