//! The federation as a whole, and its nodes.

use std::collections::BTreeSet;

use steelwool_model::{Coverage, Error, Gathered, NodeId};

use crate::call::Call;
use crate::document::{Document, Value};
use crate::failure::{Failure, Result};
use crate::filter;
use crate::objects::{cluster, node, scheduler};

/// Asks nobody, since clients probe it to choose a Router.
pub(super) fn info(call: &Call<'_>) -> Document {
    Document::wrapped("clusterInfo", cluster::info(call.api.started_at))
}

pub(super) fn user(call: &Call<'_>) -> Document {
    let body = object! {
        "rmLoginUser": std::env::var("USER").unwrap_or_default(),
        "requestedUser": call.caller.user.as_str(),
    };
    Document::bare("clusterUserInfo", body)
}

pub(super) async fn metrics(call: &Call<'_>) -> Result<Document> {
    let service = call.service();
    let (metrics, shares) =
        tokio::join!(service.metrics(call.user(), Coverage::Live), call.api.shares.get(service, call.user()));
    Ok(Document::wrapped("clusterMetrics", cluster::metrics(&call.accept(metrics?), &shares.reserved)))
}

pub(super) async fn scheduler(call: &Call<'_>) -> Result<Document> {
    let service = call.service();
    let (status, federation) =
        tokio::try_join!(service.queue_status(call.user()), service.subclusters(call.user()))?;
    if status.answered() == 0 && !status.subclusters.is_empty() {
        return Err(Error::unavailable("no subcluster has said what its queues hold; try again").into());
    }
    let unheard = status.subclusters.iter().filter(|(_, answer)| answer.is_none());
    let missing = unheard.map(|(name, _)| name.clone()).collect();
    let status = call.accept(Gathered { found: status, missing });
    Ok(Document::wrapped("scheduler", object! { "schedulerInfo": scheduler::describe(&status, &federation) }))
}

pub(super) async fn nodes(call: &Call<'_>) -> Result<Document> {
    let states = filter::node_states(&call.query())?;
    let nodes = if states.is_empty() {
        Vec::new()
    } else {
        call.accept(call.service().nodes(call.user(), states, Coverage::Live).await?)
    };
    Ok(Document::wrapped("nodes", object! { "node": Value::list(nodes.iter().map(node::describe)) }))
}

pub(super) async fn node(call: &Call<'_>, id: &str) -> Result<Document> {
    let id: NodeId = id.parse().map_err(|error: Error| Failure::illegal_argument(error.message()))?;
    let nodes = call.service().nodes(call.user(), BTreeSet::new(), Coverage::Live).await?;
    if let Some(node) = nodes.found.iter().find(|node| node.info.id == id) {
        return Ok(Document::wrapped("node", node::describe(node)));
    }
    nodes.rule_out(format_args!("node {id}"))?;
    Err(Failure::not_found(format!("nodeId, {id}, is not found")))
}
