//! Reading attempts and their containers.

use steelwool_model::{ApplicationId, AttemptId, ContainerId, Coverage};

use crate::call::{Call, now};
use crate::document::{Document, Value};
use crate::failure::{Failure, Result};
use crate::objects::attempt;

pub(super) async fn list(call: &Call<'_>, id: &str) -> Result<Document> {
    let report = call.report(id).await?;
    let attempts = call.service().attempts(call.user(), report.id).await?;
    let described = attempts.iter().map(|it| attempt::listed(it, &report.user));
    Ok(Document::wrapped("appAttempts", object! { "appAttempt": Value::list(described) }))
}

pub(super) async fn one(call: &Call<'_>, id: &str, attempt: &str) -> Result<Document> {
    let id = attempt_of(id, attempt)?;
    let attempts = call.service().attempts(call.user(), id.application).await?;
    let found = attempts.iter().find(|attempt| attempt.id == id);
    let found = found.ok_or_else(|| Failure::not_found(format!("app attempt with id: {id} not found")))?;
    Ok(Document::bare("appAttempt", attempt::alone(found)))
}

pub(super) async fn containers(call: &Call<'_>, id: &str, attempt: &str) -> Result<Document> {
    let attempt = attempt_of(id, attempt)?;
    let owner = call.report(id).await?.user;
    let containers = call.accept(call.service().containers(call.user(), attempt, Coverage::Live).await?);
    let now = now();
    let described = containers.iter().map(|it| attempt::container(it, &owner, now));
    Ok(Document::bare("containers", object! { "container": Value::list(described) }))
}

/// The container's id need not name the attempt: a kept container names an earlier one.
pub(super) async fn container(call: &Call<'_>, id: &str, attempt: &str, container: &str) -> Result<Document> {
    let attempt = attempt_of(id, attempt)?;
    let container: ContainerId = container.parse()?;
    let owner = call.report(id).await?.user;
    let containers = call.service().containers(call.user(), attempt, Coverage::Live).await?;
    let Some(found) = containers.found.iter().find(|it| it.id == container) else {
        containers.rule_out(container)?;
        return Err(Failure::not_found(format!("container with id: {container} not found")));
    };
    Ok(Document::bare("container", attempt::container(found, &owner, now())))
}

fn attempt_of(application: &str, attempt: &str) -> Result<AttemptId> {
    let (application, attempt): (ApplicationId, AttemptId) = (application.parse()?, attempt.parse()?);
    if attempt.application != application {
        return Err(Failure::not_found(format!("{attempt} is not an attempt of {application}")));
    }
    Ok(attempt)
}
