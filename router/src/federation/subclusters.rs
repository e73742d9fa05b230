//! Listing subclusters, and what operators intend for them.

use std::sync::Arc;

use steelwool_daemon::now;
use steelwool_federation_store::RosterEntry;
use steelwool_model::queues::QueueConfig;
use steelwool_model::routing::{Intent, Routing, SubclusterChange, SubclusterReport, SubclusterState};
use steelwool_model::{Error, Result, SubclusterName, SubclusterNumber, UserName};

use crate::router::Router;

impl Router {
    pub(super) async fn subcluster_reports(&self) -> Vec<SubclusterReport> {
        self.latest_view().await;
        self.known_subclusters()
    }

    /// As of the last read of the store.
    pub(crate) fn known_subclusters(&self) -> Vec<SubclusterReport> {
        let directory = self.directory();
        let routing = &directory.queues().routing;
        let present = |RosterEntry { member, beat_at, summary, .. }: &RosterEntry| SubclusterReport {
            number: Some(member.number),
            state: match directory.silence_of(member.number) {
                Some(_) if routing.is_declared_lost(member.number) => SubclusterState::Lost,
                Some(_) => SubclusterState::Silent,
                None if routing.intents.contains_key(&member.name) => SubclusterState::Drained,
                None => SubclusterState::Running,
            },
            addresses: member.addresses.clone(),
            last_heard: Some(*beat_at),
            load: summary.load.clone(),
            applications: summary.applications,
            tree_version: summary.census.tree_version,
            ..absent(routing, &member.name)
        };
        let mut reports: Vec<_> = directory.entries().map(present).collect();
        let awaited =
            routing.intents.iter().filter(|(_, intent)| **intent == Intent::Drained).map(|(name, _)| name);
        let awaited = awaited.chain(routing.policies.subclusters.keys()).chain(routing.own_queues.keys());
        reports.extend(awaited.map(|name| absent(routing, name)));
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        reports.dedup_by(|later, first| later.name == first.name);
        reports
    }

    pub(super) async fn change_subcluster(
        &self,
        user: &UserName,
        name: &SubclusterName,
        change: SubclusterChange,
    ) -> Result<Vec<String>> {
        self.require_admin(user, "change a subcluster").await?;
        let routing = Arc::clone(&self.stored_tree().await?.routing);
        let is_expected = routing.intents.contains_key(name)
            || routing.own_queues.contains_key(name)
            || routing.policies.subclusters.contains_key(name);
        let number = self.find_subcluster(name).map(|member| member.number);
        if number.is_none() && !is_expected && change != (SubclusterChange::Drain { ahead: true }) {
            return Err(Error::invalid(format!(
                "there is no subcluster {name}; see `steelwool federationadmin list`"
            )));
        }
        match (change, number) {
            (SubclusterChange::Drain { .. }, _) => {
                self.edit_routing(|it| _ = it.intents.entry(name.clone()).or_insert(Intent::Drained)).await?;
            }
            (SubclusterChange::Resume, _) => self.edit_routing(|it| _ = it.intents.remove(name)).await?,
            (SubclusterChange::PauseGrowth(true), _) if routing.policies.profile(name).elastic.is_none() => {
                return Err(Error::invalid(format!(
                    "subcluster {name} is not elastic; see `steelwool federationadmin burst status`"
                )));
            }
            (SubclusterChange::PauseGrowth(true), _) => {
                self.edit_routing(|it| _ = it.paused.insert(name.clone())).await?
            }
            (SubclusterChange::PauseGrowth(false), _) => {
                self.edit_routing(|it| _ = it.paused.remove(name)).await?
            }
            (SubclusterChange::OwnQueues(config), _) => return self.set_own_queues(name, config).await,
            (SubclusterChange::DeclareLost, Some(number)) => return self.declare_lost(name, number).await,
            (SubclusterChange::Deregister, Some(number)) => self.deregister(name, number).await?,
            (SubclusterChange::DeclareLost | SubclusterChange::Deregister, None) => {
                return Ok(vec![format!("{name} is not on the roster")]);
            }
        }
        Ok(Vec::new())
    }

    async fn edit_routing(&self, edit: impl Fn(&mut Routing)) -> Result<()> {
        let edited = self.edit_tree(|tree| {
            edit(Arc::make_mut(&mut tree.routing));
            Ok(())
        });
        edited.await.map(drop)
    }

    async fn set_own_queues(
        &self,
        name: &SubclusterName,
        config: Option<Arc<QueueConfig>>,
    ) -> Result<Vec<String>> {
        self.edit_routing(|routing| match &config {
            Some(config) => _ = routing.own_queues.insert(name.clone(), Arc::clone(config)),
            None => _ = routing.own_queues.remove(name),
        })
        .await?;
        let tree = self.view().queues;
        let strays =
            config.iter().flat_map(|it| it.leaves()).filter(|leaf| tree.config.lineage(leaf).is_none());
        let warn =
            |leaf| format!("warning: the federation's tree lacks {leaf}, so nothing can be submitted to it");
        Ok(strays.take(10).map(warn).collect())
    }

    /// Gives how many applications the store has there.
    async fn require_silent(&self, name: &SubclusterName, number: SubclusterNumber) -> Result<usize> {
        if self.directory().silence_of(number).is_none() {
            return Err(Error::invalid(format!(
                "subcluster {name} still reports; drain it, and stop its ResourceManagers once it is idle"
            )));
        }
        Ok(self.query(self.store.placings()).await?.iter().filter(|it| it.home == number).count())
    }

    async fn declare_lost(&self, name: &SubclusterName, number: SubclusterNumber) -> Result<Vec<String>> {
        let homed = self.require_silent(name, number).await?;
        self.edit_routing(|it| _ = it.intents.insert(name.clone(), Intent::Lost(number))).await?;
        Ok(vec![format!("applications that start again elsewhere: {homed}")])
    }

    async fn deregister(&self, name: &SubclusterName, number: SubclusterNumber) -> Result<()> {
        let homed = self.require_silent(name, number).await?;
        if homed > 0 && !self.view().queues.routing.is_declared_lost(number) {
            return Err(Error::invalid(format!(
                "subcluster {name} is home to applications that have not ended ({homed}); wait for it, or run \
                 `steelwool federationadmin declare-lost {name}` first"
            )));
        }
        // So that applications stop waiting for their containers there, and it is drained should it come back.
        self.edit_routing(|it| _ = it.intents.insert(name.clone(), Intent::Lost(number))).await?;
        self.query(self.store.deregister(number, now())).await?;
        self.latest_view().await;
        Ok(())
    }
}

fn absent(routing: &Routing, name: &SubclusterName) -> SubclusterReport {
    SubclusterReport {
        name: name.clone(),
        number: None,
        state: SubclusterState::Absent,
        is_drained: routing.intents.contains_key(name),
        profile: routing.policies.profile(name).clone(),
        addresses: Vec::new(),
        last_heard: None,
        load: Default::default(),
        applications: 0,
        tree_version: 0,
        has_own_queues: routing.own_queues.contains_key(name),
    }
}
