//! Moving applications whose masters wait to homes where they start at once.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_daemon::now;
use steelwool_daemon::prometheus::IntCounter;
use steelwool_federation_store::Transition;
use steelwool_model::presence::{Nominee, Withdrawal};
use steelwool_model::{QueuePath, Resources, Result, SubclusterNumber, UserName};

use crate::core::{Driver, Move, plan_move, would_start};
use crate::router::Router;

/// The subclusters that have turned down a master of each kind in this pass.
type Full = BTreeMap<(QueuePath, UserName, Resources), BTreeSet<SubclusterNumber>>;

pub(super) async fn keep_moving(router: &Router, moved: &IntCounter) {
    let mut reads = router.watch();
    while reads.changed().await.is_ok() {
        let (nominees, mut full) = (router.directory().take_nominees(), Full::new());
        let mut silent = BTreeSet::new();
        for (home, nominee) in nominees {
            let application = nominee.application;
            if silent.contains(&home) {
                continue;
            }
            match consider(router, nominee, &mut full).await {
                Ok(has_moved) => moved.inc_by(has_moved.into()),
                Err(error) => {
                    tracing::debug!(%application, %error, "a move has to wait");
                    silent.insert(home);
                }
            }
        }
    }
}

async fn consider(router: &Router, nominee: Nominee, full: &mut Full) -> Result<bool> {
    let Nominee { application, generation, .. } = nominee;
    let Some(row) = router.query(router.store.application(application)).await? else { return Ok(false) };
    let kind =
        (nominee.placed.queue.clone(), row.submission.user.clone(), nominee.placed.master_size.clone());
    let (full, patience) = (full.entry(kind).or_default(), router.short_patience());
    let to = loop {
        let plan = plan_move(&router.directory(), &row, &nominee, full);
        match plan {
            Move::Stay => return Ok(false),
            Move::Leave => break None,
            Move::Try(to, query) => {
                let query = &*query;
                let answer =
                    router.ask(to, patience, |leader| async move { leader.forecast(query.clone()).await });
                if answer.await.is_ok_and(|answer| would_start(&answer)) {
                    break Some(to);
                }
                full.insert(to);
            }
        }
    };
    let withdrawal = &Withdrawal { nominee, to };
    if !router
        .ask(row.home, patience, |leader| async move { leader.withdraw(withdrawal.clone()).await })
        .await?
    {
        return Ok(false);
    }
    tracing::info!(%application, from = %row.report.home, "a waiting application is leaving its home");
    // The home tells the store too, and any Router's reconciler would go on from there.
    let withdraw = Transition::Withdraw(Box::new(withdrawal.clone()));
    router.query(router.store.advance(application, generation, &withdraw, now())).await?;
    let _ = router.drive(|deadline| Driver::finish(application, deadline.min(now() + patience))).await;
    Ok(true)
}
