//! The calls that read: each gathers from the subclusters first, and from the store second.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use steelwool_model::presence::{Listing, Presence};
use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationReport, AttemptId, AttemptReport, Blocker, ClusterMetrics,
    ContainerReport, Error, NodeReport, NodeState, Result, SubclusterNumber, Token, Usage, UserName, Wait,
    WaitWhile,
};
use steelwool_policies::Route;
use steelwool_protocol::subcluster_service::SubclusterClient;

use crate::core::{cluster_metrics, merge_lists, silent_wait, stored_filter, total_usage, with_leaves};
use crate::router::Router;
use crate::sighting::{Sighting, Source, glance};

impl Router {
    pub(crate) async fn report(
        &self,
        user: &UserName,
        id: ApplicationId,
        wait: Option<WaitWhile>,
    ) -> Result<ApplicationReport> {
        let started = Instant::now();
        let mut sighting = self.find(id).await?;
        while let Some(WaitWhile { state, timeout }) = wait
            && sighting.facts.report.state == state
            && !state.has_ended()
            && started.elapsed() < timeout
        {
            sighting = self.find_next(&sighting, timeout.saturating_sub(started.elapsed())).await?;
        }
        let (usage, mut waits) = self.gather(&sighting).await;
        waits.extend(self.renting_for(&sighting.facts.report, &waits));
        waits.extend(self.bars_to(&sighting.facts.report, &waits));
        let master_token = self.token_for(user, &sighting).await?;
        Ok(ApplicationReport { usage, waits, master_token, ..sighting.facts.report })
    }

    /// The first few subclusters that the policies keep an application from, if it lacks room or a home.
    fn bars_to(&self, report: &ApplicationReport, waits: &[Wait]) -> Vec<Wait> {
        const MOST: usize = 3;
        let is_homeless = waits.iter().any(|it| matches!(it.blocker, Blocker::Homeless(_)));
        if !is_homeless && !waits.iter().any(|it| it.blocker.lacks_nodes()) {
            return Vec::new();
        }
        let view = self.view();
        let route = Route::of(&view.queues.routing, &report.queue, &report.user, &report.kind, &report.tags);
        let needs_home = is_homeless || waits.iter().any(|it| it.master);
        let federation = self.federation();
        let barred = federation.members.iter().map(|view| &view.member.name).filter_map(|name| {
            let bar = match name == &report.home && !is_homeless {
                true => None,
                false if needs_home => route.bar_to_home(name),
                false => route.bar_to_tasks(name, &report.home),
            };
            Some(Wait::note(name.clone(), Blocker::Barred(bar?.to_string())))
        });
        barred.take(MOST).collect()
    }

    /// The AM token of a live unmanaged application, if `user` submitted it.
    async fn token_for(&self, user: &UserName, sighting: &Sighting) -> Result<Option<Token>> {
        let report = &sighting.facts.report;
        match report.attempt {
            Some(number) if report.unmanaged && report.user == *user && !sighting.has_ended() => {
                self.master_token(sighting, report.id.attempt(number)).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The usage and the waits in all subclusters that can be heard from, now or through the store.
    pub(crate) async fn gather(&self, sighting: &Sighting) -> (Usage, Vec<Wait>) {
        let (id, unsettled) = (sighting.application(), sighting.unsettled());
        let answers =
            self.ask_each(unsettled.clone(), |leader| async move { leader.presence(glance(id)).await }).await;
        let mut silent: Vec<_> = unsettled.iter().copied().filter(|one| !answers.contains_key(one)).collect();
        let mut presences: Vec<Presence> = answers.into_values().flatten().collect();
        if presences.len() < unsettled.len() {
            presences.extend(self.settled(id).await.unwrap_or_default());
        }
        silent.retain(|one| presences.iter().all(|presence| presence.subcluster != *one));

        let secondaries = &sighting.facts.secondaries;
        let all = presences.iter().chain(secondaries.iter().filter_map(|one| sighting.settled(*one)));
        let guests = all.filter(|presence| presence.subcluster != sighting.home);
        let used = guests.clone().map(|presence| (presence.subcluster, presence.usage.clone()));
        let usage = total_usage(sighting.facts.report.usage.clone(), used);
        if sighting.has_ended() {
            return (usage, Vec::new());
        }
        let federation = self.federation();
        let told = sighting.waits.iter().chain(guests.flat_map(|presence| &presence.waits)).cloned();
        let silent = silent.into_iter().filter_map(|one| federation.member(one));
        (usage, told.chain(silent.map(|view| silent_wait(view.member.name.clone()))).collect())
    }

    pub(crate) async fn list(&self, filter: ApplicationFilter) -> Result<Vec<ApplicationReport>> {
        let filter = &with_leaves(filter, &self.watch().borrow().queues.config);
        let listings =
            self.ask_each(self.all_subclusters(), |leader| async move { leader.listing().await }).await;
        match self.query(self.store.list(&stored_filter(filter, &listings))).await {
            Ok(stored) => Ok(merge_lists(filter, listings, stored)),
            Err(error) if !error.is_retriable() => Err(error),
            // What runs can still be shown, but only the store could say that there is nothing.
            Err(outage) => {
                let known = merge_lists(filter, listings, Vec::new());
                if known.iter().all(|report| report.state.has_ended()) { Err(outage) } else { Ok(known) }
            }
        }
    }

    pub(crate) async fn attempts(&self, id: ApplicationId) -> Result<Vec<AttemptReport>> {
        Ok(self.find(id).await?.answered()?.facts.attempts)
    }

    /// The home has to answer. A silent secondary is left out.
    pub(crate) async fn containers(&self, attempt: AttemptId) -> Result<Vec<ContainerReport>> {
        let sighting = self.find(attempt.application).await?;
        sighting.check_has_begun(attempt)?;
        let call = |leader: SubclusterClient| async move { leader.containers(attempt).await };
        let mut containers = match &sighting.source {
            Source::Home { .. } => self.ask(sighting.home, self.call_deadline, call).await?,
            Source::Silent(error) => return Err(error.clone()),
            Source::History(_) | Source::Unadmitted => Vec::new(),
        };
        containers.extend(self.ask_all(sighting.unsettled(), call).await?.into_values().flatten());
        containers.sort_by_key(|container| container.id);
        Ok(containers)
    }

    /// Of the live subclusters. No states means all.
    pub(crate) async fn nodes(&self, states: &BTreeSet<NodeState>) -> Result<Vec<NodeReport>> {
        let subclusters = self.all_subclusters();
        let answers = self.ask_all(subclusters.clone(), |leader| async move { leader.nodes().await }).await?;
        if answers.is_empty() && !subclusters.is_empty() {
            return Err(Error::unavailable("no subcluster answers; check the ResourceManagers"));
        }
        let mut nodes: Vec<_> = answers.into_values().flatten().collect();
        nodes.retain(|node| states.is_empty() || states.contains(&node.state));
        nodes.sort_by(|a, b| (&a.subcluster, &a.info.name).cmp(&(&b.subcluster, &b.info.name)));
        Ok(nodes)
    }

    pub(crate) async fn metrics(&self) -> Result<ClusterMetrics> {
        let all = BTreeSet::new();
        let (nodes, listings) = tokio::try_join!(self.nodes(&all), self.live_listings())?;
        let census = self.query(self.store.census()).await?;
        Ok(cluster_metrics(&nodes, listings, census))
    }

    async fn live_listings(&self) -> Result<BTreeMap<SubclusterNumber, Listing>> {
        self.ask_all(self.all_subclusters(), |leader| async move { leader.listing().await }).await
    }
}
