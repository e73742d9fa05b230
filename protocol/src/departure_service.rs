//! What NodeManagers serve to the Router that is about to give their machine back.

use std::sync::Arc;

use steelwool_model::Result;
use tonic::Request;

use crate::grpc::serve::{Reply, reply};
use crate::transport::{Channel, request};
use crate::wire::internal::departure_service_client::DepartureServiceClient as Stub;
use crate::wire::internal::departure_service_server as generated;
use crate::wire::{internal, v1};
use crate::{GrpcServer, async_trait};

#[async_trait]
pub trait DepartureService: Send + Sync + 'static {
    /// Starts uploading the logs of ended containers, and says whether anything would be lost with the node: those
    /// logs, or the shuffle output of a live application. It is asked again and again, and the node may yet stay.
    async fn prepare_to_leave(&self) -> Result<bool>;
}

pub fn server(handler: Arc<dyn DepartureService>) -> impl GrpcServer {
    generated::DepartureServiceServer::new(Edge(handler))
}

struct Edge(Arc<dyn DepartureService>);

#[async_trait]
impl generated::DepartureService for Edge {
    async fn prepare_to_leave(&self, _: Request<v1::Empty>) -> Reply<internal::Keepsakes> {
        reply(self.0.prepare_to_leave().await)
    }
}

/// Calls one node's [`DepartureService::prepare_to_leave`]. It never retries.
pub async fn prepare_to_leave(node: &Channel) -> Result<bool> {
    node.reply(Stub::new(node.connection()).prepare_to_leave(request(()))).await
}
