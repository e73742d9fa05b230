//! The services that a Router serves.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::stream::BoxStream;
use steelwool_daemon::Daemon;
use steelwool_model::membership::{Federation, MembershipReply, MembershipRequest};
use steelwool_model::queues::{LabelChange, QueueConfig, QueueStatus, QueueTree};
use steelwool_model::{
    AllocateRequest, Allocation, ApplicationFilter, ApplicationId, ApplicationReport, ApplicationSpec,
    AttemptId, AttemptReport, ClusterMetrics, ContainerId, ContainerReport, Coverage, Error, Forecast,
    Gathered, LocalFile, LogEvent, LogRequest, Measurements, MemberChange, MemberReport, NewApplication,
    NodeId, NodeReport, NodeState, Operation, QueuePath, QueueReport, Registered, Registration, Result,
    Secret, Signal, StagedName, StoragePlaces, SubclusterName, Tasks, Timestamp, Token, UserName, Verdict,
    WaitWhile,
};
use steelwool_protocol::admin_service::AdminService;
use steelwool_protocol::client_service::ClientService;
use steelwool_protocol::master_service::MasterService;
use steelwool_protocol::membership_service::MembershipService;
use steelwool_protocol::operator_service::OperatorService;
use steelwool_protocol::storage_service::{Content, StorageService};
use steelwool_protocol::{Duplex, async_trait};

use crate::core::Driver;
use crate::router::Router;
use crate::{logs, membership};

/// Listens from the start. Until the store has been read, it sends callers on to another Router.
pub(crate) struct Front {
    pub daemon: Daemon,
    /// The advertised `host:port` of the main port.
    pub web_address: String,
    pub router: OnceLock<Arc<Router>>,
}

impl Front {
    pub(crate) fn router(&self) -> Result<&Arc<Router>> {
        self.router.get().ok_or_else(|| {
            let reason = self.daemon.readiness().err().unwrap_or_default();
            Error::unavailable(format!("this Router is not ready: {reason}"))
        })
    }

    fn proxy_url(&self, application: ApplicationId) -> String {
        format!("http://{}/proxy/{application}/", self.web_address)
    }
}

#[async_trait]
impl ClientService for Front {
    async fn new_application(&self, _: UserName) -> Result<NewApplication> {
        let router = self.router()?;
        let view = router.view();
        let (present, policies) = (view.federation.largest_nodes(), &view.queues.routing.policies);
        let rentable = policies.elastic().flat_map(|(_, it)| &it.shapes).map(|shape| &shape.size);
        let largest_nodes = present.iter().chain(rentable).collect();
        let largest_container = view.queues.config.policy().sizing.largest(&largest_nodes);
        Ok(NewApplication { id: router.next_id().await?, largest_nodes, largest_container })
    }

    async fn submit(&self, user: UserName, id: ApplicationId, spec: ApplicationSpec) -> Result<()> {
        let router = self.router()?;
        let result = router.drive(|deadline| Driver::submit(id, user.clone(), spec, deadline)).await;
        let label = match &result {
            Ok(()) => "accepted",
            Err(error) if error.is_retriable() => "unavailable",
            Err(_) => "refused",
        };
        router.submissions.with_label_values(&[label]).inc();
        let error = result.as_ref().err().map(Error::message);
        tracing::info!(application = %id, %user, result = label, error, "answered a submission");
        result
    }

    async fn report(
        &self,
        user: UserName,
        id: ApplicationId,
        wait: Option<WaitWhile>,
    ) -> Result<ApplicationReport> {
        let report = self.router()?.report(&user, id, wait).await?;
        Ok(ApplicationReport { proxy_url: Some(self.proxy_url(id)), ..report })
    }

    async fn list(&self, _: UserName, filter: ApplicationFilter) -> Result<Gathered<Vec<ApplicationReport>>> {
        let mut reports = self.router()?.list(filter).await?;
        reports.found.iter_mut().for_each(|report| report.proxy_url = Some(self.proxy_url(report.id)));
        Ok(reports)
    }

    async fn kill(&self, user: UserName, id: ApplicationId, reason: String) -> Result<()> {
        let router = self.router()?;
        router.authorize_by_id(&user, id, "kill").await?;
        router.drive(|deadline| Driver::kill(id, &user, &reason, deadline)).await?;
        tracing::info!(application = %id, %user, "answered a kill");
        Ok(())
    }

    async fn attempts(&self, _: UserName, id: ApplicationId) -> Result<Vec<AttemptReport>> {
        let mut attempts = self.router()?.attempts(id).await?;
        attempts.iter_mut().for_each(|attempt| attempt.proxy_url = Some(self.proxy_url(id)));
        Ok(attempts)
    }

    async fn containers(
        &self,
        _: UserName,
        attempt: AttemptId,
        coverage: Coverage,
    ) -> Result<Gathered<Vec<ContainerReport>>> {
        self.router()?.gather_containers(attempt, coverage).await
    }

    async fn nodes(
        &self,
        _: UserName,
        states: BTreeSet<NodeState>,
        coverage: Coverage,
    ) -> Result<Gathered<Vec<NodeReport>>> {
        self.router()?.nodes(&states, coverage).await
    }

    async fn subclusters(&self, _: UserName) -> Result<Federation> {
        Ok(Federation::clone(&self.router()?.federation()))
    }

    async fn queues(&self, user: UserName) -> Result<QueueReport> {
        self.router()?.queues(&user).await
    }

    async fn queue_tree(&self, _: UserName) -> Result<Arc<QueueTree>> {
        Ok(self.router()?.latest_view().await.queues)
    }

    async fn queue_status(&self, _: UserName) -> Result<QueueStatus> {
        Ok(self.router()?.queue_status().await)
    }

    async fn apply_queues(&self, user: UserName, config: QueueConfig, expected: u64) -> Result<u64> {
        let version = self.router()?.apply_queues(&user, config, expected).await?;
        tracing::info!(%user, version, "answered a change of queues");
        Ok(version)
    }

    async fn change_labels(&self, user: UserName, change: LabelChange) -> Result<u64> {
        let version = self.router()?.change_labels(&user, change).await?;
        tracing::info!(%user, version, "answered a change of labels");
        Ok(version)
    }

    async fn move_application(&self, user: UserName, id: ApplicationId, queue: String) -> Result<QueuePath> {
        let queue = self.router()?.move_application(&user, id, &queue).await?;
        tracing::info!(application = %id, %user, %queue, "answered a move");
        Ok(queue)
    }

    async fn set_priority(&self, user: UserName, id: ApplicationId, priority: i32) -> Result<i32> {
        let priority = self.router()?.set_priority(&user, id, priority).await?;
        tracing::info!(application = %id, %user, priority, "answered a change of priority");
        Ok(priority)
    }

    async fn forecast(
        &self,
        user: UserName,
        spec: ApplicationSpec,
        tasks: Option<Tasks>,
    ) -> Result<Forecast> {
        self.router()?.forecast(&user, &spec, tasks).await
    }

    async fn metrics(&self, _: UserName, coverage: Coverage) -> Result<Gathered<ClusterMetrics>> {
        self.router()?.metrics(coverage).await
    }

    async fn set_expiry(&self, user: UserName, id: ApplicationId, at: Timestamp) -> Result<()> {
        self.router()?.set_expiry(&user, id, at).await?;
        tracing::info!(application = %id, %user, expires_at = at.0, "answered a change of lifetime");
        Ok(())
    }

    async fn fail_attempt(&self, user: UserName, attempt: AttemptId) -> Result<()> {
        self.router()?.fail_attempt(&user, attempt).await?;
        tracing::info!(%attempt, %user, "answered a request to fail an attempt");
        Ok(())
    }

    async fn signal(&self, user: UserName, container: ContainerId, signal: Signal) -> Result<()> {
        self.router()?.signal(&user, container, signal).await?;
        tracing::info!(%container, %user, ?signal, "sent a signal");
        Ok(())
    }

    async fn logs(&self, _: UserName, request: LogRequest) -> Result<BoxStream<'static, Result<LogEvent>>> {
        logs::open(self.router()?.clone(), request).await
    }

    async fn measure(&self, _: UserName, id: ApplicationId) -> Result<Measurements> {
        self.router()?.measure(id).await
    }
}

#[async_trait]
impl AdminService for Front {
    async fn members(&self, _: UserName) -> Result<Vec<MemberReport>> {
        Ok(self.router()?.members().await)
    }

    async fn change_members(
        &self,
        user: UserName,
        subcluster: SubclusterName,
        change: MemberChange,
    ) -> Result<()> {
        self.router()?.change_members(&user, &subcluster, change.clone()).await?;
        tracing::info!(%user, %subcluster, ?change, "answered a change of members");
        Ok(())
    }
}

#[async_trait]
impl OperatorService for Front {
    async fn operate(
        &self,
        user: UserName,
        only: Option<SubclusterName>,
        operation: Operation,
    ) -> Result<Vec<String>> {
        let described = steelwool_model::abridge(&format!("{operation:?}"), 1024);
        let notes = self.router()?.operate(&user, only.as_ref(), operation).await?;
        tracing::info!(%user, ?only, operation = described, ?notes, "answered an operator");
        Ok(notes)
    }

    async fn leaving(&self, _: UserName, only: Option<SubclusterName>) -> Result<Vec<NodeId>> {
        self.router()?.leaving(only.as_ref()).await
    }

    async fn groups(&self, _: UserName, only: Option<SubclusterName>, of: UserName) -> Result<Vec<String>> {
        let router = self.router()?;
        router.check_subcluster(only.as_ref())?;
        router.groups.of(&of, router.call_deadline).await
    }

    async fn check_health(&self) -> Result<()> {
        let router = self.router()?;
        router.refresh_within(router.short_patience()).await
    }
}

#[async_trait]
impl StorageService for Front {
    async fn places(&self, _: UserName) -> Result<StoragePlaces> {
        Ok(self.router()?.files.places())
    }

    async fn stage(&self, user: UserName, name: StagedName, content: Content) -> Result<LocalFile> {
        let application = name.application;
        let file = self.router()?.files.stage(user.clone(), name, content).await?;
        tracing::info!(%application, %user, url = ?file.url.to_string(), "staged a file");
        Ok(file)
    }
}

#[async_trait]
impl MasterService for Front {
    async fn password(&self, identifier: Bytes) -> Result<Secret> {
        self.router()?.master_password(&identifier).await
    }

    async fn register(&self, token: Token, registration: Registration) -> Result<Registered> {
        self.router()?.register(&token, &registration).await
    }

    async fn allocate(&self, token: Token, request: AllocateRequest) -> Result<Allocation> {
        self.router()?.allocate(&token, &request).await
    }

    async fn finish(&self, token: Token, verdict: Verdict) -> Result<()> {
        self.router()?.finish(&token, &verdict).await
    }
}

#[async_trait]
impl MembershipService for Front {
    async fn membership(&self, stream: Duplex<MembershipRequest, MembershipReply>) -> Result<()> {
        self.daemon.spawn(membership::serve(self.router()?.clone(), stream));
        Ok(())
    }
}
