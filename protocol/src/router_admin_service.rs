//! Subclusters and policies in the terms of Hadoop's `routeradmin`.

use std::sync::Arc;

use steelwool_model::router_admin::{Deregistration, HadoopPolicy, PolicyPage, PolicyQuery, SubclusterRow};
use steelwool_model::{Result, UserName};
use tonic::Request;

use crate::grpc::MAX_MESSAGE_BYTES;
use crate::grpc::metadata::Credential;
use crate::grpc::serve::{Reply, read_with_user, reply};
use crate::transport::{Channel, Connection};
use crate::wire::v1;
use crate::wire::v1::router_admin_service_client::RouterAdminServiceClient as Stub;
use crate::wire::v1::router_admin_service_server as generated;
use crate::{GrpcServer, async_trait};

#[async_trait]
pub trait RouterAdminService: Send + Sync + 'static {
    async fn list_subclusters(&self, user: UserName) -> Result<Vec<SubclusterRow>>;

    /// `None` stands for all that have long been silent.
    async fn deregister(&self, user: UserName, name: Option<String>) -> Result<Vec<Deregistration>>;

    /// All of them or none. Gives warnings.
    async fn save_policies(&self, user: UserName, policies: Vec<HadoopPolicy>) -> Result<Vec<String>>;

    async fn list_policies(&self, user: UserName, query: PolicyQuery) -> Result<PolicyPage>;

    async fn delete_policies(&self, user: UserName, queues: Vec<String>) -> Result<()>;
}

pub fn server(handler: Arc<dyn RouterAdminService>) -> impl GrpcServer {
    generated::RouterAdminServiceServer::new(Edge(handler)).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

pub(crate) struct Edge(pub(crate) Arc<dyn RouterAdminService>);

impl Edge {
    /// Scripts look for `success`, which is Hadoop's wording.
    async fn save(
        &self,
        user: UserName,
        policies: Vec<HadoopPolicy>,
        success: &str,
    ) -> Reply<v1::Confirmation> {
        let warnings = self.0.save_policies(user, policies).await;
        reply(warnings.map(|warnings| [vec![success.to_owned()], warnings].concat().join("\n")))
    }
}

#[async_trait]
impl generated::RouterAdminService for Edge {
    async fn list_subclusters(&self, request: Request<v1::Empty>) -> Reply<v1::SubclusterRows> {
        let (user, ()) = read_with_user(request)?;
        reply(self.0.list_subclusters(user).await)
    }

    async fn deregister(&self, request: Request<v1::DeregisterRequest>) -> Reply<v1::DeregisterReply> {
        let (user, name) = read_with_user(request)?;
        reply(self.0.deregister(user, name).await)
    }

    async fn save_policy(&self, request: Request<v1::SavePolicyRequest>) -> Reply<v1::Confirmation> {
        let (user, policy) = read_with_user(request)?;
        self.save(user, vec![policy], "save policy success.").await
    }

    async fn save_policies(&self, request: Request<v1::SavePoliciesRequest>) -> Reply<v1::Confirmation> {
        let (user, policies) = read_with_user(request)?;
        self.save(user, policies, "batch save policies success.").await
    }

    async fn list_policies(&self, request: Request<v1::PolicyQuery>) -> Reply<v1::PolicyPage> {
        let (user, query) = read_with_user(request)?;
        reply(self.0.list_policies(user, query).await)
    }

    async fn delete_policies(&self, request: Request<v1::DeletePoliciesRequest>) -> Reply<v1::Confirmation> {
        let (user, queues): (_, Vec<String>) = read_with_user(request)?;
        let success = format!("queues = {} delete success.", queues.join(","));
        reply(self.0.delete_policies(user, queues).await.map(|()| success))
    }
}

/// Calls one Router's [`RouterAdminService`] as one user. It never retries. A change gives the text to print.
#[derive(Clone, Debug)]
pub struct RouterAdminClient {
    channel: Channel,
    credential: Credential,
}

impl RouterAdminClient {
    pub fn new(channel: Channel, user: &UserName) -> Self {
        Self { channel, credential: Credential::user(user) }
    }

    fn stub(&self) -> Stub<Connection> {
        Stub::new(self.channel.connection()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn list_subclusters(&self) -> Result<Vec<SubclusterRow>> {
        self.channel.reply(self.stub().list_subclusters(self.credential.request(()))).await
    }

    pub async fn deregister(&self, name: Option<String>) -> Result<Vec<Deregistration>> {
        self.channel.reply(self.stub().deregister(self.credential.request(name))).await
    }

    pub async fn save_policy(&self, policy: HadoopPolicy) -> Result<String> {
        self.channel.reply(self.stub().save_policy(self.credential.request(policy))).await
    }

    pub async fn save_policies(&self, policies: Vec<HadoopPolicy>) -> Result<String> {
        self.channel.reply(self.stub().save_policies(self.credential.request(policies))).await
    }

    pub async fn list_policies(&self, query: PolicyQuery) -> Result<PolicyPage> {
        self.channel.reply(self.stub().list_policies(self.credential.request(query))).await
    }

    pub async fn delete_policies(&self, queues: Vec<String>) -> Result<String> {
        self.channel.reply(self.stub().delete_policies(self.credential.request(queues))).await
    }
}
