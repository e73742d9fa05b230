//! Carries out a [`Driver`]'s steps.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use steelwool_daemon::now;
use steelwool_federation_store::ApplicationRow;
use steelwool_model::{ApplicationId, Result, SubclusterNumber, Timestamp};

use crate::core::{Driver, LEASE, Reply, Step};
use crate::router::Router;

impl Router {
    /// Runs the driver that `start` makes for this call's deadline.
    pub(crate) async fn drive(&self, start: impl FnOnce(Timestamp) -> Driver) -> Result<()> {
        let deadline = now() + self.call_deadline;
        let mut driver = start(deadline);
        let mut view = self.watch();
        let mut reply = Reply::Ready;
        loop {
            view.mark_unchanged();
            let step = driver.next(reply, &mut self.directory(), now());
            // A call is cut short now and then, since the row may have moved on meanwhile.
            let patience = deadline.since(now()).min(LEASE);
            let result = match step {
                Step::Done(result) => return result,
                Step::Refresh => self.refresh_within(patience).await.map(|()| Reply::Ready),
                Step::Groups(user) => {
                    // The rest of the time is for finding that this is a repeat, which needs no groups.
                    self.groups.of(&user, deadline.since(now()) / 2).await.map(Reply::Groups)
                }
                Step::Locate(places) => {
                    let places = &places;
                    let answers = self.ask_each(self.all_subclusters(), |leader| async move {
                        leader.locate(places.clone()).await
                    });
                    let near = answers.await.into_iter().filter(|(_, found)| !found.is_empty());
                    Ok(Reply::Located(near.map(|(subcluster, _)| subcluster).collect()))
                }
                Step::Insert(row) => self.query(self.store.insert(*row)).await.map(Some).map(row_reply),
                Step::Read(application) => {
                    self.query(self.store.application(application)).await.map(row_reply)
                }
                Step::Advance { application, generation, transition } => self
                    .query(self.store.advance(application, generation, &transition, now()))
                    .await
                    .map(row_reply),
                Step::Admit(admission) => {
                    let admission = &admission;
                    self.call(admission.home, patience, |leader| async move {
                        leader.admit(admission.clone()).await
                    })
                    .await
                    .map(Reply::Admitted)
                }
                Step::Kill { application, reason, at } => {
                    self.kill_at(&at, application, &reason, patience).await.map(Reply::Killed)
                }
                Step::Wait(pause) => {
                    let _ = tokio::time::timeout(pause, view.changed()).await;
                    Ok(Reply::Ready)
                }
            };
            reply = result.unwrap_or_else(Reply::Failed);
        }
    }

    /// True as soon as one of them says that the application has ended.
    async fn kill_at(
        &self,
        subclusters: &[SubclusterNumber],
        application: ApplicationId,
        reason: &str,
        patience: Duration,
    ) -> Result<bool> {
        let mut answers = FuturesUnordered::new();
        for subcluster in subclusters {
            answers.push(self.call(*subcluster, patience, |leader| async move {
                leader.kill(application, reason.to_owned()).await
            }));
        }
        let mut result = Ok(false);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => result = Err(error),
            }
        }
        result
    }
}

fn row_reply(row: Option<ApplicationRow>) -> Reply {
    Reply::Row(row.map(Box::new))
}
