//! Subclusters, policies, global shares and accounts, as Routers serve them.

use std::sync::Arc;

use steelwool_model::accounts::{UsageQuery, UsageReport};
use steelwool_model::bursting::BurstReport;
use steelwool_model::routing::{Policies, PolicyChange, SubclusterChange, SubclusterReport, Whereabouts};
use steelwool_model::shares::SharesReport;
use steelwool_model::{ApplicationId, Result, SubclusterName, UserName};
use tonic::Request;

use crate::grpc::MAX_MESSAGE_BYTES;
use crate::grpc::metadata::Credential;
use crate::grpc::serve::{Reply, read_with_user, reply};
use crate::transport::{Channel, Connection};
use crate::wire::v1;
use crate::wire::v1::federation_service_client::FederationServiceClient as Stub;
use crate::wire::v1::federation_service_server as generated;
use crate::{GrpcServer, async_trait};

#[async_trait]
pub trait FederationService: Send + Sync + 'static {
    /// In order of name.
    async fn subclusters(&self, user: UserName) -> Result<Vec<SubclusterReport>>;

    /// Gives notes for the operator to read.
    async fn change_subcluster(
        &self,
        user: UserName,
        subcluster: SubclusterName,
        change: SubclusterChange,
    ) -> Result<Vec<String>>;

    /// Those of one version or, with `None`, those in force. Gives their version too.
    async fn policies(&self, user: UserName, version: Option<u64>) -> Result<(u64, Policies)>;

    /// Gives the new version. It is a `Conflict` if the one in force is not `expected`.
    async fn set_policies(&self, user: UserName, policies: Policies, expected: u64) -> Result<u64>;

    /// The versions that are kept, newest first.
    async fn policy_history(&self, user: UserName) -> Result<Vec<PolicyChange>>;

    /// As the subclusters last reported, so none is asked.
    async fn shares(&self, user: UserName) -> Result<SharesReport>;

    /// An application's home and legs.
    async fn whereabouts(&self, user: UserName, id: ApplicationId) -> Result<Whereabouts>;

    /// With the containers that still run.
    async fn accounts(&self, user: UserName, query: UsageQuery) -> Result<UsageReport>;

    /// Each elastic subcluster, in order of name.
    async fn bursts(&self, user: UserName) -> Result<Vec<BurstReport>>;
}

pub fn server(handler: Arc<dyn FederationService>) -> impl GrpcServer {
    generated::FederationServiceServer::new(Edge(handler)).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

struct Edge(Arc<dyn FederationService>);

#[async_trait]
impl generated::FederationService for Edge {
    async fn subclusters(&self, request: Request<v1::Empty>) -> Reply<v1::SubclusterReports> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.subclusters(user).await)
    }

    async fn change_subcluster(
        &self,
        request: Request<v1::ChangeSubclusterRequest>,
    ) -> Reply<v1::ChangeSubclusterReply> {
        let (user, (subcluster, change)) = read_with_user(request)?;
        reply(self.0.change_subcluster(user, subcluster, change).await)
    }

    async fn policies(&self, request: Request<v1::PoliciesRequest>) -> Reply<v1::PoliciesReply> {
        let (user, version) = read_with_user(request)?;
        reply(self.0.policies(user, version).await)
    }

    async fn set_policies(&self, request: Request<v1::SetPoliciesRequest>) -> Reply<v1::PolicyVersion> {
        let (user, (policies, expected)) = read_with_user(request)?;
        reply(self.0.set_policies(user, policies, expected).await)
    }

    async fn policy_history(&self, request: Request<v1::Empty>) -> Reply<v1::PolicyChanges> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.policy_history(user).await)
    }

    async fn shares(&self, request: Request<v1::Empty>) -> Reply<v1::SharesReply> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.shares(user).await)
    }

    async fn whereabouts(&self, request: Request<v1::WhereaboutsRequest>) -> Reply<v1::WhereaboutsReply> {
        let (user, id) = read_with_user(request)?;
        reply(self.0.whereabouts(user, id).await)
    }

    async fn bursts(&self, request: Request<v1::Empty>) -> Reply<v1::BurstReports> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.bursts(user).await)
    }

    async fn accounts(&self, request: Request<v1::AccountsRequest>) -> Reply<v1::AccountsReply> {
        let (user, query) = read_with_user(request)?;
        reply(self.0.accounts(user, query).await)
    }
}

/// Calls one Router's [`FederationService`] as one user. It never retries.
#[derive(Clone)]
pub struct FederationClient {
    channel: Channel,
    credential: Credential,
}

impl FederationClient {
    pub fn new(channel: Channel, user: &UserName) -> Self {
        Self { channel, credential: Credential::user(user) }
    }

    fn stub(&self) -> Stub<Connection> {
        Stub::new(self.channel.connection()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn subclusters(&self) -> Result<Vec<SubclusterReport>> {
        self.channel.reply(self.stub().subclusters(self.credential.request(()))).await
    }

    pub async fn change_subcluster(
        &self,
        subcluster: SubclusterName,
        change: SubclusterChange,
    ) -> Result<Vec<String>> {
        self.channel.reply(self.stub().change_subcluster(self.credential.request((subcluster, change)))).await
    }

    pub async fn policies(&self, version: Option<u64>) -> Result<(u64, Policies)> {
        self.channel.reply(self.stub().policies(self.credential.request(version))).await
    }

    pub async fn set_policies(&self, policies: Policies, expected: u64) -> Result<u64> {
        self.channel.reply(self.stub().set_policies(self.credential.request((policies, expected)))).await
    }

    pub async fn policy_history(&self) -> Result<Vec<PolicyChange>> {
        self.channel.reply(self.stub().policy_history(self.credential.request(()))).await
    }

    pub async fn shares(&self) -> Result<SharesReport> {
        self.channel.reply(self.stub().shares(self.credential.request(()))).await
    }

    pub async fn whereabouts(&self, id: ApplicationId) -> Result<Whereabouts> {
        self.channel.reply(self.stub().whereabouts(self.credential.request(id))).await
    }

    pub async fn bursts(&self) -> Result<Vec<BurstReport>> {
        self.channel.reply(self.stub().bursts(self.credential.request(()))).await
    }

    pub async fn accounts(&self, query: UsageQuery) -> Result<UsageReport> {
        self.channel.reply(self.stub().accounts(self.credential.request(query))).await
    }
}
