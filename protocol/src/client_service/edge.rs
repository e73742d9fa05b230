//! The server's side. Calls that the trait has no method for are worked out from those that it has.

use std::sync::Arc;

use steelwool_model::{
    ApplicationFilter, ApplicationState, AttemptId, AttemptReport, ContainerId, Coverage, Error, ErrorKind,
    Gathered, NodeReport, NodeState, Result, UserName,
};
use tonic::Request;

use super::ClientService;
use crate::async_trait;
use crate::grpc::serve::{Replies, Reply, read_with_user, reply, reply_stream, respond};
use crate::wire::v1::client_service_server as generated;
use crate::wire::{self, NodeFilter, QueueAnswer, QueueQuery, Selection, Wire, v1};

/// Turns wire messages into calls of a handler, for both transports.
pub(crate) struct Edge(pub(crate) Arc<dyn ClientService>);

impl Edge {
    async fn find_attempt(&self, user: UserName, id: AttemptId) -> Result<AttemptReport> {
        let attempts = self.0.attempts(user, id.application).await?;
        attempts.into_iter().find(|attempt| attempt.id == id).ok_or_else(|| {
            let message = format!("there is no attempt {id}; list the application's attempts to see its ids");
            Error::new(ErrorKind::AttemptNotFound, message)
        })
    }

    async fn list_containers(
        &self,
        user: UserName,
        attempt: AttemptId,
        coverage: Coverage,
    ) -> Result<v1::ContainersReply> {
        // Together, so that a home that hangs costs one deadline.
        let (application, Gathered { found, missing }) = futures::try_join!(
            self.0.report(user.clone(), attempt.application, None),
            self.0.containers(user, attempt, coverage)
        )?;
        let containers = found.into_iter().map(|report| wire::write_container(report, &application.user));
        Ok(v1::ContainersReply { containers: containers.collect(), missing: missing.to_wire() })
    }

    async fn find_container(&self, user: UserName, id: ContainerId) -> Result<v1::ContainerReply> {
        let application = self.0.report(user.clone(), id.application(), None).await?;
        // A kept container has passed from the attempt in its id to the latest one.
        let heir = application.attempt.filter(|latest| *latest > id.attempt.number);
        let mut searched = Gathered::whole(());
        for number in heir.into_iter().chain([id.attempt.number]) {
            let reports =
                self.0.containers(user.clone(), application.id.attempt(number), Coverage::Live).await?;
            searched.missing.extend(reports.missing);
            if let Some(report) = reports.found.into_iter().find(|report| report.id == id) {
                return Ok(v1::ContainerReply {
                    container: Some(wire::write_container(report, &application.user)),
                });
            }
        }
        searched.rule_out(id)?;
        let message = format!("container {id} has ended or was never granted; only live ones are reported");
        Err(Error::new(ErrorKind::ContainerNotFound, message))
    }

    async fn find_queue(&self, user: UserName, query: QueueQuery) -> Result<Option<QueueAnswer>> {
        let root = self.0.queues(user.clone()).await?;
        let Some(queue) = query.find(&root) else { return Ok(None) };
        let mut applications = Vec::new();
        if query.with_applications {
            let mut live = ApplicationFilter::default();
            live.states = ApplicationState::ALL.iter().copied().filter(|state| !state.has_ended()).collect();
            applications = self.0.list(user, live).await?.found;
        }
        Ok(Some(query.answer(queue, applications)))
    }

    /// Those that the tree names, and those that any node has.
    async fn list_resource_types(&self, user: UserName) -> Result<v1::ResourceTypesReply> {
        let tree = self.0.queue_tree(user.clone()).await?;
        let most = self.0.subclusters(user).await?.largest_nodes().maximum();
        let names = tree.config.policy().resource_types.iter().chain(most.others().map(|(name, _)| name));
        Ok(v1::ResourceTypesReply { types: wire::resource_types(names) })
    }

    async fn list_labels(&self, user: UserName) -> Result<v1::LabelsReply> {
        let tree = self.0.queue_tree(user.clone()).await?;
        Ok(wire::labels(&tree.labels, &self.0.subclusters(user).await?))
    }

    async fn active_nodes(&self, user: UserName) -> Result<Vec<NodeReport>> {
        Ok(self.0.nodes(user, NodeState::PRESENT.into(), Coverage::Live).await?.found)
    }
}

#[async_trait]
impl generated::ClientService for Edge {
    type LogsStream = Replies<v1::LogEvent>;

    async fn new_application(&self, request: Request<v1::Empty>) -> Reply<v1::NewApplicationReply> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.new_application(user).await)
    }

    async fn submit(&self, request: Request<v1::SubmitRequest>) -> Reply<v1::Empty> {
        let (user, (id, spec)) = read_with_user(request)?;
        reply(self.0.submit(user, id, spec).await)
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Reply<v1::ReportReply> {
        let (user, (id, wait)) = read_with_user(request)?;
        reply(self.0.report(user, id, wait).await)
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Reply<v1::ListReply> {
        let (user, selection) = read_with_user(request)?;
        let filter = Selection::for_caller(selection, &user);
        reply(self.0.list(user, filter).await)
    }

    async fn kill(&self, request: Request<v1::KillRequest>) -> Reply<v1::KillReply> {
        let (user, (id, reason)) = read_with_user(request)?;
        reply(self.0.kill(user, id, reason).await)
    }

    async fn set_expiry(&self, request: Request<v1::SetExpiryRequest>) -> Reply<v1::SetExpiryReply> {
        // Hadoop's CLI compares the text, so it must come back in the caller's own time zone.
        let expiries = request.get_ref().expiries.clone();
        let (user, (id, at)) = read_with_user(request)?;
        respond(self.0.set_expiry(user, id, at).await.map(|()| v1::SetExpiryReply { expiries }))
    }

    async fn move_application(&self, request: Request<v1::MoveRequest>) -> Reply<v1::MoveReply> {
        let (user, (id, queue)) = read_with_user(request)?;
        reply(self.0.move_application(user, id, queue).await)
    }

    async fn set_priority(&self, request: Request<v1::SetPriorityRequest>) -> Reply<v1::SetPriorityReply> {
        let (user, (id, priority)) = read_with_user(request)?;
        reply(self.0.set_priority(user, id, priority).await)
    }

    async fn attempts(&self, request: Request<v1::AttemptsRequest>) -> Reply<v1::AttemptsReply> {
        let (user, id) = read_with_user(request)?;
        reply(self.0.attempts(user, id).await)
    }

    async fn attempt(&self, request: Request<v1::AttemptRequest>) -> Reply<v1::AttemptReply> {
        let (user, id) = read_with_user(request)?;
        reply(self.find_attempt(user, id).await)
    }

    async fn fail_attempt(&self, request: Request<v1::FailAttemptRequest>) -> Reply<v1::Empty> {
        let (user, attempt) = read_with_user(request)?;
        reply(self.0.fail_attempt(user, attempt).await)
    }

    async fn containers(&self, request: Request<v1::ContainersRequest>) -> Reply<v1::ContainersReply> {
        let (user, (attempt, coverage)) = read_with_user(request)?;
        respond(self.list_containers(user, attempt, coverage).await)
    }

    async fn container(&self, request: Request<v1::ContainerRequest>) -> Reply<v1::ContainerReply> {
        let (user, id) = read_with_user(request)?;
        respond(self.find_container(user, id).await)
    }

    async fn signal(&self, request: Request<v1::SignalRequest>) -> Reply<v1::Empty> {
        let (user, (container, signal)) = read_with_user(request)?;
        reply(self.0.signal(user, container, signal).await)
    }

    async fn nodes(&self, request: Request<v1::NodesRequest>) -> Reply<v1::NodesReply> {
        reply(match read_with_user(request)? {
            (user, (NodeFilter::States(states), coverage)) => self.0.nodes(user, states, coverage).await,
            (_, (NodeFilter::Nothing, _)) => Ok(Gathered::default()),
        })
    }

    async fn metrics(&self, request: Request<v1::MetricsRequest>) -> Reply<v1::MetricsReply> {
        let (user, coverage) = read_with_user(request)?;
        reply(self.0.metrics(user, coverage).await)
    }

    async fn resource_types(&self, request: Request<v1::Empty>) -> Reply<v1::ResourceTypesReply> {
        let (user, ()) = read_with_user(request)?;
        respond(self.list_resource_types(user).await)
    }

    async fn queue(&self, request: Request<v1::QueueRequest>) -> Reply<v1::QueueReply> {
        let (user, query) = read_with_user(request)?;
        reply(self.find_queue(user, query).await)
    }

    async fn queue_rights(&self, request: Request<v1::Empty>) -> Reply<v1::QueueRightsReply> {
        let (user, ()) = read_with_user(request)?;
        respond(self.0.queues(user).await.map(|root| wire::rights(&root)))
    }

    async fn labels(&self, request: Request<v1::Empty>) -> Reply<v1::LabelsReply> {
        let (user, ()) = read_with_user(request)?;
        respond(self.list_labels(user).await)
    }

    async fn labels_by_node(&self, request: Request<v1::Empty>) -> Reply<v1::LabelsByNodeReply> {
        let (user, ()) = read_with_user(request)?;
        respond(self.active_nodes(user).await.map(wire::labels_by_node))
    }

    async fn nodes_by_label(
        &self,
        request: Request<v1::NodesByLabelRequest>,
    ) -> Reply<v1::NodesByLabelReply> {
        let (user, wanted) = read_with_user(request)?;
        respond(self.active_nodes(user).await.map(|nodes| wire::nodes_by_label(nodes, &wanted)))
    }

    async fn forecast(&self, request: Request<v1::ForecastRequest>) -> Reply<v1::Forecast> {
        let (user, (spec, tasks)) = read_with_user(request)?;
        reply(self.0.forecast(user, spec, tasks).await)
    }

    async fn queue_tree(&self, request: Request<v1::Empty>) -> Reply<v1::QueueTreeReply> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.queue_tree(user).await)
    }

    async fn queue_status(&self, request: Request<v1::Empty>) -> Reply<v1::QueueStatusReply> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.queue_status(user).await)
    }

    async fn apply_queues(&self, request: Request<v1::ApplyQueuesRequest>) -> Reply<v1::TreeVersion> {
        let (user, (config, expected)) = read_with_user(request)?;
        reply(self.0.apply_queues(user, config, expected).await)
    }

    async fn change_labels(&self, request: Request<v1::LabelChange>) -> Reply<v1::TreeVersion> {
        let (user, change) = read_with_user(request)?;
        reply(self.0.change_labels(user, change).await)
    }

    async fn subclusters(&self, request: Request<v1::Empty>) -> Reply<v1::Federation> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.subclusters(user).await)
    }

    async fn logs(&self, request: Request<v1::LogRequest>) -> Reply<Self::LogsStream> {
        let (user, request) = read_with_user(request)?;
        reply_stream(self.0.logs(user, request).await)
    }

    async fn measure(&self, request: Request<v1::MeasureRequest>) -> Reply<v1::Measurements> {
        let (user, id) = read_with_user(request)?;
        reply(self.0.measure(user, id).await)
    }
}
