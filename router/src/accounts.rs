//! Bringing the subclusters' books into the store, and answering from there.

use std::collections::BTreeMap;
use std::time::Duration;

use steelwool_daemon::now;
use steelwool_model::accounts::{Day, UsageQuery, UsageReport};
use steelwool_model::{Error, Result, SubclusterName, SubclusterNumber};

use crate::federation::costs;
use crate::router::Router;

/// A subcluster that is lost for good takes at most this much of its accounts with it.
const POSTING_INTERVAL: Duration = Duration::from_secs(30);
/// Every so many postings are of all days, which mends a store that was rolled back.
const FULL_POSTING_EVERY: u32 = 720;

/// The first day that may have changed, for each subcluster whose books have been stored.
type Posted = BTreeMap<SubclusterNumber, Day>;

pub(crate) async fn keep_posting(router: &Router, days_kept: u32) {
    let mut posted = Posted::new();
    for turn in (0..FULL_POSTING_EVERY).cycle() {
        tokio::time::sleep(POSTING_INTERVAL).await;
        let oldest = Day::of(now()).minus(days_kept);
        if turn == 0 {
            posted.clear();
            let _ = router.query(router.store.trim_accounts(oldest)).await;
        }
        if let Err(error) = router.post_books(oldest, &mut posted).await {
            tracing::debug!(%error, "the accounts have to wait");
        }
    }
}

impl Router {
    /// Gives the subclusters that did not answer.
    async fn post_books(&self, oldest: Day, posted: &mut Posted) -> Result<Vec<SubclusterName>> {
        let federation = self.federation();
        let fetches = federation.members.iter().map(|view| {
            let from = posted.get(&view.member.number).map_or(oldest, |day| oldest.max(*day));
            self.ask(view.member.number, self.short_patience(), move |leader| async move {
                leader.books(from).await
            })
        });
        let (answers, mut missing) = (futures::future::join_all(fetches).await, Vec::new());
        for (member, answer) in federation.members.iter().map(|view| &view.member).zip(answers) {
            let Ok(books) = answer else {
                missing.push(member.name.clone());
                continue;
            };
            self.query(self.store.store_books(&member.name, &books)).await?;
            // Its clock may still be in yesterday.
            posted.insert(member.number, Day::of(now()).minus(1));
        }
        for (name, (_, fleet)) in self.view().fleets.iter() {
            self.query(self.store.store_books(name, &costs(fleet))).await?;
        }
        missing.sort();
        Ok(missing)
    }

    pub(crate) async fn usage(&self, query: &UsageQuery) -> Result<UsageReport> {
        if query.days.is_empty() {
            return Err(Error::invalid("the span ends before it begins; swap its days"));
        }
        // Earlier days were stored long ago.
        let from = *query.days.start().max(&Day::of(now()).minus(1));
        let is_recent = from <= *query.days.end();
        let mut missing =
            if is_recent { self.post_books(from, &mut Posted::new()).await? } else { Vec::new() };
        if !is_recent {
            let federation = self.federation();
            missing.extend(
                federation.members.iter().filter(|view| !view.live).map(|view| view.member.name.clone()),
            );
        }
        Ok(UsageReport { rows: self.query(self.store.usage(query)).await?, missing })
    }
}
