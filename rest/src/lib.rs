//! Hadoop's ResourceManager REST API under `/ws/v1/cluster`, over any  [`ClientService`].

#[macro_use]
mod document;

mod call;
mod endpoints;
mod failure;
mod filter;
mod lenient;
mod markup;
mod objects;

mod shares;
mod submission;

use std::sync::Arc;

use axum::Router;
use axum::routing::any;
use steelwool_model::Timestamp;
use steelwool_protocol::client_service::ClientService;

use crate::shares::SharesCache;

const ROOT: &str = "/ws/v1/cluster";

/// Serves `/ws/v1/cluster/**`.
pub fn routes(service: Arc<dyn ClientService>) -> Router {
    Router::new()
        .route(ROOT, any(endpoints::serve))
        .route(&format!("{ROOT}/"), any(endpoints::serve))
        .route(&format!("{ROOT}/{{*path}}"), any(endpoints::serve))
        .with_state(Arc::new(Api { service, shares: SharesCache::default(), started_at: call::now() }))
}

struct Api {
    service: Arc<dyn ClientService>,
    shares: SharesCache,
    started_at: Timestamp,
}

#[cfg(test)]
mod tests;
