//! A ResourceManager that hands its streams to the test.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use steelwool_daemon::{Daemon, ServerConfig, bind};
use steelwool_model::leg::{JournalReply, JournalRequest, LegReply, LegRequest};
use steelwool_model::node_stream::{NodeReply, NodeRequest};
use steelwool_model::presence::{
    Admission, AdmissionAnswer, Fate, ForecastAnswer, ForecastQuery, Intervention, Listing, Presence,
    PresenceQuery,
};
use steelwool_model::queues::SubclusterQueues;
use steelwool_model::{
    ApplicationId, AttemptId, ContainerId, ContainerReport, Error, Generation, Grace, NodeId, NodeReport,
    Result, Signal, SubclusterNumber, Token,
};
use steelwool_protocol::subcluster_service::{self, Leadership, SubclusterService};
use steelwool_protocol::{Duplex, Routes, async_trait};
use tokio::sync::mpsc;

pub(crate) type NodeStream = Duplex<NodeRequest, NodeReply>;
type Leg = Duplex<LegRequest, LegReply>;

pub(crate) struct Leader {
    pub(crate) address: String,
    pub(crate) streams: mpsc::Receiver<NodeStream>,
    pub(crate) legs: mpsc::Receiver<Leg>,
    daemon: Daemon,
}

impl Leader {
    pub(crate) fn start() -> Self {
        let (daemon, server) = (Daemon::new("rm", "leader"), ServerConfig::default());
        let listener = bind(server.listen, &server).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let ((stream_sender, streams), (leg_sender, legs)) = (mpsc::channel(64), mpsc::channel(64));
        let service = Service { streams: stream_sender, legs: leg_sender };
        daemon.serve(listener, Routes::new(subcluster_service::server(Arc::new(service))));
        Self { address, streams, legs, daemon }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.daemon.stop();
    }
}

struct Service {
    streams: mpsc::Sender<NodeStream>,
    legs: mpsc::Sender<Leg>,
}

fn not_for_nodes<T>() -> Result<T> {
    Err(Error::invalid("a NodeManager has no business with this call"))
}

#[async_trait]
impl SubclusterService for Service {
    async fn leadership(&self) -> BoxStream<'static, Leadership> {
        stream::iter([Leadership { term: 1, leading: true, ..Leadership::default() }])
            .chain(stream::pending())
            .boxed()
    }

    async fn node_stream(&self, stream: NodeStream) -> Result<()> {
        self.streams.try_send(stream).map_err(|_| Error::unavailable("too many streams"))
    }

    async fn leg(&self, leg: Leg) -> Result<()> {
        self.legs.try_send(leg).map_err(|_| Error::unavailable("too many legs"))
    }

    async fn admit(&self, _: Admission) -> Result<AdmissionAnswer> {
        not_for_nodes()
    }

    async fn kill(&self, _: ApplicationId, _: String) -> Result<bool> {
        not_for_nodes()
    }

    async fn intervene(&self, _: ApplicationId, _: Intervention) -> Result<bool> {
        not_for_nodes()
    }

    async fn signal(&self, _: ContainerId, _: Signal) -> Result<bool> {
        not_for_nodes()
    }

    async fn master_token(&self, _: AttemptId, _: Generation) -> Result<Token> {
        not_for_nodes()
    }

    async fn journal(&self, _: JournalRequest) -> Result<JournalReply> {
        not_for_nodes()
    }

    async fn presence(&self, _: PresenceQuery) -> Result<Option<Presence>> {
        not_for_nodes()
    }

    async fn listing(&self) -> Result<Listing> {
        not_for_nodes()
    }

    async fn containers(&self, _: AttemptId) -> Result<Vec<ContainerReport>> {
        not_for_nodes()
    }

    async fn nodes(&self) -> Result<Vec<NodeReport>> {
        not_for_nodes()
    }

    async fn drain(&self, _: NodeId, _: Option<Grace>) -> Result<bool> {
        not_for_nodes()
    }

    async fn queues(&self) -> Result<SubclusterQueues> {
        not_for_nodes()
    }

    async fn forecast(&self, _: ForecastQuery) -> Result<ForecastAnswer> {
        not_for_nodes()
    }

    async fn members(&self) -> Result<Vec<steelwool_model::MemberReport>> {
        not_for_nodes()
    }

    async fn change_members(&self, _: steelwool_model::MemberChange) -> Result<()> {
        not_for_nodes()
    }

    async fn announce(&self, _: Vec<Fate>) -> Result<()> {
        not_for_nodes()
    }

    async fn inquire(&self, _: SubclusterNumber, _: Vec<(ApplicationId, Generation)>) -> Result<Vec<Fate>> {
        not_for_nodes()
    }
}
