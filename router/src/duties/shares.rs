//! Working out the global shares, round after round.

use std::time::{Duration, Instant};

use steelwool_daemon::now;
use steelwool_daemon::prometheus::Histogram;
use steelwool_model::shares::Shares;
use steelwool_model::{Error, Result};
use steelwool_policies::next_shares;

use crate::router::Router;

/// Summaries come at any time, and those that come within this share a round.
const LEAST_PAUSE: Duration = Duration::from_millis(100);
/// A round is written this often even if nothing changes. That keeps entitlements fresh, and shows whether the store
/// still has the slices that await an acknowledgement.
const REISSUE_AFTER: Duration = Duration::from_secs(1);
/// For so long the same subcluster gets what cannot be divided.
const TURN_MILLIS: u64 = 10_000;

pub(super) async fn keep_dividing(router: &Router, fence: u64, rounds: &Histogram) {
    loop {
        if let Err(error) = divide(router, fence, rounds).await {
            tracing::debug!(%error, "the shares have to be read again");
        }
        tokio::time::sleep(REISSUE_AFTER).await;
    }
}

async fn divide(router: &Router, fence: u64, rounds: &Histogram) -> Result<()> {
    // In this order, so that no summary is older than those that the stored round was made from.
    let mut last = router.query(router.store.shares()).await?;
    router.refresh().await?;
    let (mut reads, mut written) = (router.watch(), None::<Instant>);
    loop {
        let (directory, started) = (router.directory().clone(), Instant::now());
        let round = tokio::task::spawn_blocking(move || {
            let next = next_shares(
                &directory.queues().config,
                &last,
                &directory.participants(),
                now().0 / TURN_MILLIS,
            );
            (last, next)
        });
        let (before, next): (Shares, Shares) =
            round.await.map_err(|error| Error::internal(error.to_string()))?;
        let pause = LEAST_PAUSE.max(started.elapsed() * 4);
        let is_active = next.subclusters.values().any(|it| !it.dues.is_empty() || !it.held.is_empty());
        let is_stale = is_active && written.is_none_or(|at| at.elapsed() >= REISSUE_AFTER);
        last = if next.subclusters != before.subclusters || is_stale {
            if !router.query(router.store.replace_shares(fence, &next)).await? {
                return Err(Error::unavailable("the stored round or the lease has changed"));
            }
            written = Some(Instant::now());
            rounds.observe(started.elapsed().as_secs_f64());
            router.refresh_soon();
            next
        } else {
            before
        };
        tokio::time::sleep(pause).await;
        let _ = reads.changed().await;
    }
}
