//! The calls that change something.
//!
//! Each takes a JSON body. A browser sends that type to another site only after the site has agreed by CORS, and we
//! never do.

use axum::Json;
use axum::extract::Path;
use axum::extract::rejection::JsonRejection;
use serde::{Deserialize, Serialize};
use steelwool_model::units::parse_duration;
use steelwool_model::{Grace, Operation};
use utoipa::ToSchema;

use crate::failure::{Failure, Result};
use crate::visit::Visit;

type Body<T> = Result<Json<T>, JsonRejection>;

#[derive(Serialize, ToSchema)]
pub(super) struct Done {
    /// What was done, and any warnings, for people.
    notes: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Kill {
    /// It goes into the diagnostics.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    /// A leaf's path or short name.
    queue: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Drain {
    /// How long its containers may go on, such as `1h`. Without it they run to their end.
    timeout: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// Kill an application
#[utoipa::path(post, path = "/api/v1/applications/{id}/kill", params(("id" = String, Path)), request_body = Kill, responses((status = OK, description = "It has ended", body = Done), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn kill_application(
    visit: Visit,
    Path(id): Path<String>,
    body: Body<Kill>,
) -> Result<Json<Done>> {
    let reason = body?.0.reason.unwrap_or_default();
    visit.source.patient().kill(visit.user(), id.parse()?, reason).await?;
    Ok(Json(Done { notes: vec![format!("{id} has ended")] }))
}

/// Move an application to another queue
#[utoipa::path(post, path = "/api/v1/applications/{id}/move", params(("id" = String, Path)), request_body = Move, responses((status = OK, description = "It has moved", body = Done), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn move_application(
    visit: Visit,
    Path(id): Path<String>,
    body: Body<Move>,
) -> Result<Json<Done>> {
    let queue = visit.source.patient().move_application(visit.user(), id.parse()?, body?.0.queue).await?;
    Ok(Json(Done { notes: vec![format!("{id} is now in queue {queue}")] }))
}

/// Drain a node
#[utoipa::path(post, path = "/api/v1/nodes/{subcluster}/{id}/drain", params(("subcluster" = String, Path), ("id" = String, Path)), request_body = Drain, responses((status = OK, description = "It takes no new work", body = Done), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn drain_node(
    visit: Visit,
    Path(node): Path<(String, String)>,
    body: Body<Drain>,
) -> Result<Json<Done>> {
    let timeout = body?.0.timeout.as_deref().map(parse_duration).transpose()?;
    set_drain(&visit, node, Some(timeout.map_or(Grace::Forever, Grace::For))).await
}

/// Take a drained node back
#[utoipa::path(post, path = "/api/v1/nodes/{subcluster}/{id}/recommission", params(("subcluster" = String, Path), ("id" = String, Path)), request_body = Nothing, responses((status = OK, description = "It may take work again", body = Done), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn recommission_node(
    visit: Visit,
    Path(node): Path<(String, String)>,
    body: Body<Nothing>,
) -> Result<Json<Done>> {
    let Json(Nothing {}) = body?;
    set_drain(&visit, node, None).await
}

async fn set_drain(
    visit: &Visit,
    (subcluster, node): (String, String),
    grace: Option<Grace>,
) -> Result<Json<Done>> {
    let done =
        format!("node {node} {}", if grace.is_some() { "takes no new work" } else { "may take work again" });
    let operation = Operation::Drain { node, grace };
    let warnings = visit.source.patient().operate(visit.user(), Some(subcluster.parse()?), operation).await?;
    Ok(Json(Done { notes: [done].into_iter().chain(warnings).collect() }))
}
