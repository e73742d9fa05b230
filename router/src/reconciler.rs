//! Work that no caller waits for. Every Router does it, since doing it twice is harmless.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use steelwool_daemon::now;
use steelwool_model::{ApplicationId, Timestamp};

use crate::core::Driver;
use crate::router::Router;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const TRIM_INTERVAL: Duration = Duration::from_secs(10);
const PAGE: usize = 256;
const AT_ONCE: usize = 16;

/// Finishes the submissions that a Router's death, or a caller's deadline, left half done.
pub(crate) async fn finish_submissions(router: Arc<Router>) {
    loop {
        // A row that has changed since is probably in good hands.
        let before = now();
        tokio::time::sleep(SWEEP_INTERVAL).await;
        sweep(&router, before).await;
    }
}

async fn sweep(router: &Router, before: Timestamp) {
    let mut after = None;
    while let Ok(page) = router.query(router.store.stuck(before, after, PAGE)).await {
        let more = page.len() == PAGE;
        after = page.last().copied();
        stream::iter(page).for_each_concurrent(AT_ONCE, |application| finish(router, application)).await;
        if !more {
            return;
        }
    }
}

async fn finish(router: &Router, application: ApplicationId) {
    match router.drive(|deadline| Driver::finish(application, deadline)).await {
        Ok(()) => tracing::info!(%application, "finished a submission that was left half done"),
        Err(error) if error.is_retriable() => {
            tracing::debug!(%application, %error, "a submission has to wait")
        }
        Err(error) => tracing::warn!(%application, %error, "cannot finish a submission"),
    }
}

/// Keeps the store to its `history` most recently ended applications.
pub(crate) async fn trim_history(router: Arc<Router>, history: usize) {
    loop {
        if let Err(error) = router.query(router.store.trim(history, now())).await {
            tracing::warn!(%error, "cannot trim the history");
        }
        tokio::time::sleep(TRIM_INTERVAL).await;
    }
}
