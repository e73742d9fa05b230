//! Mends the store from the subclusters, and starts again the applications of one that is lost.
//!
//! Every Router does it, since doing it twice is harmless.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use steelwool_daemon::now;
use steelwool_federation_store::{ApplicationRow, Placing, Stage, Transition};
use steelwool_model::backup::Record;
use steelwool_model::membership::Member;
use steelwool_model::queues::QueueTree;
use steelwool_model::{ApplicationId, ApplicationState, Generation, Result, SubclusterNumber};

use crate::core::{Repair, repairs};
use crate::router::Router;

/// For a rollback that shows none of the usual signs.
const INTERVAL: Duration = Duration::from_secs(300);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// While applications wait for a silent home that their queue will give up on.
const WATCH_PAUSE: Duration = Duration::from_secs(2);

pub(crate) async fn keep_auditing(router: Arc<Router>) {
    loop {
        let outcome = router.audit().await;
        if let Err(error) = &outcome {
            tracing::info!(%error, "cannot compare the store with the subclusters yet");
        }
        let pause = outcome.unwrap_or(RETRY_PAUSE);
        let _ = tokio::time::timeout(pause, router.doubt.notified()).await;
    }
}

/// The row of an application that `home` has.
pub(crate) fn row_of(Record { submission, generation }: Record, home: &Member) -> ApplicationRow {
    let mut row = ApplicationRow::new(submission, home.number, home.name.clone());
    (row.generation, row.stage, row.report.state) = (generation, Stage::Accepted, ApplicationState::Accepted);
    row.changed_at = now();
    row
}

/// Whether it is as in a new store, but for the lists that a Router reads unasked.
pub(crate) fn is_blank(tree: &QueueTree) -> bool {
    let blank = QueueTree::default();
    (&tree.config, &tree.labels, &tree.routing) == (&blank.config, &blank.labels, &blank.routing)
        && tree.nodes.sizes.is_empty()
        && tree.nodes.file_sizes.is_empty()
}

impl Router {
    /// Says how soon the next is due.
    async fn audit(&self) -> Result<Duration> {
        let placings = self.query(self.store.placings()).await?;
        let rolls = self.ask_all(self.all_subclusters(), |leader| async move { leader.roll().await }).await?;
        if let Some(newest) = rolls.values().map(|roll| &roll.queues).max_by_key(|tree| tree.version) {
            self.mend_queues(newest).await?;
        }
        let directory = self.directory().clone();
        // The last page of each subcluster, since its neighbours are likely to be wanted next.
        let mut pages = BTreeMap::new();
        let patience = |row: &Placing| {
            directory.silence_of(row.home).zip(directory.queues().routing.policies.restart_after(&row.queue))
        };
        let is_lost = |row: &Placing| {
            directory.has_lost(row.home, &row.home_name)
                || patience(row).is_some_and(|(silence, most)| silence >= most)
        };
        for repair in repairs(&placings, &rolls, is_lost) {
            match repair {
                Repair::PutBack(home, id) => self.put_back(home, id, pages.entry(home).or_default()).await?,
                Repair::Abandon(id, generation) => {
                    let why =
                        "it has ended, but the store was rolled back and no longer says how; see its logs";
                    self.abandon(id, generation, why).await?;
                }
                Repair::Restart(id, generation) => self.restart(id, generation).await?,
                Repair::Fence(subcluster, id, generation) => self.fence(subcluster, id, generation).await?,
            }
        }
        Ok(if placings.iter().any(|row| patience(row).is_some()) { WATCH_PAUSE } else { INTERVAL })
    }

    /// A subcluster adopts only higher versions, so a store that is behind it could never change its tree again.
    async fn mend_queues(&self, adopted: &QueueTree) -> Result<()> {
        self.refresh_within(self.call_deadline).await?;
        let stored = self.view().queues;
        let tree = match stored.version.cmp(&adopted.version) {
            std::cmp::Ordering::Less => adopted.clone(),
            // If an operator has changed it since the rollback, that change is the later one.
            std::cmp::Ordering::Equal if *stored != *adopted => {
                let later = if is_blank(&stored) && !is_blank(adopted) { adopted } else { &stored };
                QueueTree { version: stored.version.saturating_add(1), ..later.clone() }
            }
            _ => return Ok(()),
        };
        if self.query(self.store.put_back_queues(&tree)).await? {
            tracing::warn!(
                version = tree.version,
                "the store's queues were behind a subcluster's, and are mended"
            );
            self.refresh_soon();
        }
        Ok(())
    }

    async fn put_back(
        &self,
        home: SubclusterNumber,
        id: ApplicationId,
        page: &mut Vec<Record>,
    ) -> Result<()> {
        let member = self.known_member(home, self.call_deadline).await?;
        if page.last().is_none_or(|last| last.submission.id < id) {
            let fetch =
                self.ask(home, self.call_deadline, |leader| async move { leader.records(Some(id)).await });
            let fetched = fetch.await?;
            *page = if fetched.subcluster.number == home { fetched.records } else { Vec::new() };
        }
        let Some(record) = page.iter().find(|record| record.submission.id == id) else { return Ok(()) };
        if self.query(self.store.put_back(row_of(record.clone(), &member))).await? {
            tracing::warn!(application = %id, home = %member.name, "put back an application that the store had lost");
        }
        Ok(())
    }

    async fn abandon(&self, id: ApplicationId, generation: Generation, why: &str) -> Result<()> {
        let abandon = Transition::Abandon { reason: why.to_owned() };
        let row = self.query(self.store.advance(id, generation, &abandon, now())).await?;
        if row.is_some_and(|row| matches!(row.stage, Stage::GivenUp { reason } if reason == why)) {
            tracing::warn!(application = %id, why, "an application is marked as failed");
        }
        Ok(())
    }

    /// The reconciler then finds it a home.
    async fn restart(&self, id: ApplicationId, generation: Generation) -> Result<()> {
        let Some(row) = self.query(self.store.application(id)).await? else { return Ok(()) };
        let (home, is_unmanaged) =
            (&row.report.home, row.submission.spec.unmanaged && row.stage == Stage::Accepted);
        if !self.directory().has_lost(row.home, home) && (is_unmanaged || !self.has_other_home(&row)) {
            // It may well be alive, and nothing would be gained.
            return Ok(());
        }
        // The next audit ends its guests.
        self.doubt.notify_one();
        if is_unmanaged {
            let why = format!("its home {home} was lost, and its master is unmanaged; submit it again");
            return self.abandon(id, generation, &why).await;
        }
        tracing::warn!(application = %id, %home, "an application has lost its home, and starts again");
        self.query(self.store.advance(id, generation, &Transition::Lose, now())).await.map(drop)
    }

    fn has_other_home(&self, row: &ApplicationRow) -> bool {
        let directory = self.directory();
        directory.silence_of(row.home).is_some()
            && directory.has_candidate(&directory.needs_of(row), &BTreeSet::new())
    }

    async fn fence(
        &self,
        subcluster: SubclusterNumber,
        id: ApplicationId,
        generation: Generation,
    ) -> Result<()> {
        let Some(row) = self.query(self.store.application(id)).await? else { return Ok(()) };
        let by =
            if matches!(row.stage, Stage::GivenUp { .. }) { row.generation.next() } else { row.generation };
        if by <= generation {
            return Ok(());
        }
        tracing::warn!(application = %id, %subcluster, "ending a copy of an application that was given up for lost");
        self.ask(
            subcluster,
            self.call_deadline,
            |leader| async move { leader.supersede(vec![(id, by)]).await },
        )
        .await
    }
}
