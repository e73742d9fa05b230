//! `/api/v1`. Programs rely on these documents: add fields, but never rename or remove one.

pub(crate) mod application;
pub(crate) mod applications;
mod attention;
mod changes;
pub(crate) mod logs;
pub(crate) mod node_map;
pub(crate) mod nodes;
pub(crate) mod overview;
pub(crate) mod policies;
pub(crate) mod queues;
pub(crate) mod subclusters;
pub(crate) mod trend;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::response::Response;
use axum::routing::{any, get};
use axum::{Json, Router, middleware};
use serde::Serialize;
use steelwool_model::Resources;
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::attention::{Concern, Severity, Subject};
use crate::Source;
use crate::failure::{Failure, Result};
use crate::visit::{Gaps, Visit};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Steelwool",
        version = "1",
        description = "What the web UI shows and does. Times are milliseconds since 1970."
    ),
    components(schemas(Failure))
)]
struct Description;

pub(crate) fn routes() -> Router<Arc<dyn Source>> {
    let (routes, description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(overview::get_overview))
        .routes(routes!(trend::get_trend))
        .routes(routes!(applications::list_applications))
        .routes(routes!(application::get_application))
        .routes(routes!(changes::kill_application))
        .routes(routes!(changes::move_application))
        .routes(routes!(logs::list_logs))
        .routes(routes!(logs::read_log))
        .routes(routes!(logs::download_log))
        .routes(routes!(logs::search_logs))
        .routes(routes!(queues::list_queues))
        .routes(routes!(nodes::list_nodes))
        .routes(routes!(node_map::get_node_map))
        .routes(routes!(nodes::get_node))
        .routes(routes!(changes::drain_node))
        .routes(routes!(changes::recommission_node))
        .routes(routes!(subclusters::list_subclusters))
        .routes(routes!(policies::get_policies))
        .split_for_parts();
    let description = Arc::new(description);
    routes
        .route("/api/v1/openapi.json", get(async move || Json(description)))
        .route(
            "/api/{*rest}",
            any(async || Failure::not_found("there is no such route; see /api/v1/openapi.json")),
        )
        .layer(middleware::map_response(async |mut response: Response| {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response
        }))
}

/// What every read answers with.
#[derive(Serialize, ToSchema)]
pub(crate) struct Answer<T> {
    /// By the Router's clock.
    at_ms: u64,
    #[serde(flatten)]
    gaps: Gaps,
    data: T,
}

type Reply<T> = Result<Json<Answer<T>>>;

fn answer<T>(visit: &Visit, data: T) -> Reply<T> {
    Ok(Json(Answer { at_ms: visit.now.0, gaps: visit.gaps().clone(), data }))
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Size {
    pub memory_mib: u64,
    pub vcores: u64,
    /// Any others, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(required = false)]
    pub resources: BTreeMap<String, u64>,
}

impl From<&Resources> for Size {
    fn from(size: &Resources) -> Self {
        let resources = size.others().map(|(name, amount)| (name.to_string(), amount)).collect();
        Self { memory_mib: size.memory_mib, vcores: size.vcores.into(), resources }
    }
}

/// How full some nodes are.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Level {
    /// These two are of the nodes that take work.
    pub capacity: Size,
    pub used: Size,
    /// What is asked for and not yet granted, in the resources that the scheduler counts.
    pub waiting: Size,
}

impl Level {
    fn sum<'a>(levels: impl Iterator<Item = &'a steelwool_model::trend::Level> + Clone) -> Self {
        Self {
            capacity: (&levels.clone().map(|it| &it.capacity).sum::<Resources>()).into(),
            used: (&levels.clone().map(|it| &it.used).sum::<Resources>()).into(),
            waiting: (&levels.map(|it| &it.waiting).sum::<Resources>()).into(),
        }
    }
}

fn page_size(limit: Option<usize>) -> Result<usize> {
    const MOST: usize = 500;
    match limit {
        None => Ok(50),
        Some(limit @ 1..=MOST) => Ok(limit),
        Some(limit) => Err(Failure::bad_request(format!("`limit` is {limit}; use 1 to {MOST}"))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Asc,
    Desc,
}
