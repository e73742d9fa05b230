//! Calls to the subclusters' leaders.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use steelwool_model::membership::Member;
use steelwool_model::presence::{Presence, PresenceQuery};
use steelwool_model::{Coverage, Error, Gathered, Result, SubclusterName, SubclusterNumber};
use steelwool_protocol::subcluster_service::SubclusterClient;

use crate::router::{Router, View};

/// How long an answer waits for one of many subclusters: enough for an election.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);

impl Router {
    /// `None` only on the store's word: the number was never drawn, or its subcluster has been formed anew.
    pub(crate) async fn member(
        &self,
        number: SubclusterNumber,
        patience: Duration,
    ) -> Result<Option<Member>> {
        if self.federation().member(number).is_none() {
            // Another Router may have met it since the last poll.
            self.refresh_within(patience).await?;
        }
        Ok(self.federation().member(number).map(|view| view.member.clone()))
    }

    /// For a number that has been drawn.
    pub(crate) async fn known_member(&self, number: SubclusterNumber, patience: Duration) -> Result<Member> {
        self.member(number, patience).await?.ok_or_else(|| formed_anew(number))
    }

    /// Calls a subcluster's leader, live or not. For calls that have nothing to fall back on.
    pub(crate) async fn call<T, F>(
        &self,
        subcluster: SubclusterNumber,
        patience: Duration,
        call: impl Fn(SubclusterClient) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let member = self.known_member(subcluster, patience).await?;
        let answer = self.finders.get(&member.addresses)?.call(patience, call).await;
        answer.map_err(|error| Error::new(error.kind(), format!("subcluster {}: {error}", member.name)))
    }

    /// Like [`Self::call`], but gives up as soon as the subcluster is not live, so a dead one costs no time.
    pub(crate) async fn ask<T, F>(
        &self,
        subcluster: SubclusterNumber,
        patience: Duration,
        call: impl Fn(SubclusterClient) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut view = self.watch();
        let is_silent = |view: &View| view.federation.member(subcluster).is_some_and(|member| !member.live);
        let silence = async {
            let federation = view.wait_for(is_silent).await.ok()?.federation.clone();
            let name = &federation.member(subcluster)?.member.name;
            Some(Error::unavailable(format!("subcluster {name} is silent; check its ResourceManagers")))
        };
        tokio::select! {
            biased;
            Some(error) = silence => Err(error),
            answer = self.call(subcluster, patience, call) => answer,
        }
    }

    /// The answers of all that are live, for a caller that would take a missing one for a "no".
    ///
    /// One that is in an election holds the call until it answers, counts as silent, or the deadline fails it.
    pub(crate) async fn ask_all<T, F>(
        &self,
        subclusters: Vec<SubclusterNumber>,
        call: impl Fn(SubclusterClient) -> F,
    ) -> Result<BTreeMap<SubclusterNumber, T>>
    where
        F: Future<Output = Result<T>>,
    {
        let ask = |one| {
            let answer = self.ask(one, self.call_deadline, &call);
            async move {
                match answer.await {
                    Ok(answer) => Ok(Some((one, answer))),
                    Err(error) if self.federation().member(one).is_some_and(|view| view.live) => Err(error),
                    Err(_) => Ok(None),
                }
            }
        };
        let calls: Vec<_> = subclusters.into_iter().map(ask).collect();
        Ok(try_join_all(calls).await?.into_iter().flatten().collect())
    }

    /// The answers of those that gave one in time, for a caller that has the store to fall back on.
    pub(crate) async fn ask_each<T, F>(
        &self,
        subclusters: Vec<SubclusterNumber>,
        call: impl Fn(SubclusterClient) -> F,
    ) -> BTreeMap<SubclusterNumber, T>
    where
        F: Future<Output = Result<T>>,
    {
        let calls: Vec<_> =
            subclusters.iter().map(|one| self.ask(*one, self.short_patience(), &call)).collect();
        let answers = subclusters.into_iter().zip(join_all(calls).await);
        answers.filter_map(|(subcluster, answer)| Some((subcluster, answer.ok()?))).collect()
    }

    /// The answers that `coverage` calls for, and the names of those that gave none.
    pub(crate) async fn survey<T, F>(
        &self,
        subclusters: Vec<SubclusterNumber>,
        coverage: Coverage,
        call: impl Fn(SubclusterClient) -> F,
    ) -> Result<Gathered<BTreeMap<SubclusterNumber, T>>>
    where
        F: Future<Output = Result<T>>,
    {
        let found = match coverage {
            Coverage::Live => self.ask_all(subclusters.clone(), call).await?,
            Coverage::Prompt => self.ask_each(subclusters.clone(), call).await,
        };
        // One that has left the roster has taken all that it had with it.
        let federation = self.federation();
        let unheard = subclusters.into_iter().filter(|one| !found.contains_key(one));
        let missing = unheard.filter_map(|one| Some(federation.member(one)?.member.name.clone())).collect();
        Ok(Gathered { found, missing })
    }

    /// `patience` is on top of the query's own wait.
    pub(crate) async fn presence(
        &self,
        subcluster: SubclusterNumber,
        query: PresenceQuery,
        patience: Duration,
    ) -> Result<Option<Presence>> {
        self.ask(subcluster, query.wait + patience, |leader| async move { leader.presence(query).await })
            .await
    }

    pub(crate) fn all_subclusters(&self) -> Vec<SubclusterNumber> {
        self.subclusters_in(None)
    }

    pub(crate) fn subclusters_in(&self, only: Option<&SubclusterName>) -> Vec<SubclusterNumber> {
        let federation = self.federation();
        let members = federation.members.iter().map(|view| &view.member);
        members.filter(|it| only.is_none_or(|only| *only == it.name)).map(|it| it.number).collect()
    }

    pub(crate) fn short_patience(&self) -> Duration {
        SHORT_PATIENCE.min(self.call_deadline)
    }
}

fn formed_anew(subcluster: SubclusterNumber) -> Error {
    Error::unavailable(format!(
        "subcluster number {subcluster} has been formed anew, without its applications"
    ))
}
