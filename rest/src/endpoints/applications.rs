//! Reading applications.

use std::collections::BTreeMap;

use steelwool_model::{ApplicationFilter, ApplicationReport, ApplicationState, Coverage};

use crate::call::{Call, now};
use crate::document::{Document, Value};
use crate::failure::{Failure, Result};
use crate::filter;
use crate::objects::{application, timeout};

pub(super) async fn list(call: &Call<'_>) -> Result<Document> {
    let query = call.query();
    let deselected = filter::deselected(&query)?;
    let reports = match filter::applications(&query)? {
        Some(filter) => matching(call, filter).await?,
        None => Vec::new(),
    };
    let shares = call.api.shares.for_reports(call.service(), call.user(), &reports).await;
    let now = now();
    let described = reports.iter().map(|report| application::describe(report, &shares, &deselected, now));
    Ok(Document::wrapped("apps", object! { "app": Value::list(described) }))
}

/// A queue that is gone is known only by its applications.
async fn matching(call: &Call<'_>, filter: ApplicationFilter) -> Result<Vec<ApplicationReport>> {
    let queue = filter.queues.first().cloned();
    let reports = call.accept(call.service().list(call.user(), filter).await?);
    if let Some(name) = queue.filter(|_| reports.is_empty())
        && !filter::has_queue(&call.service().queues(call.user()).await?, &name)
    {
        return Err(Failure::bad_request(format!("there is no queue {name:?}")));
    }
    Ok(reports)
}

pub(super) async fn one(call: &Call<'_>, id: &str) -> Result<Document> {
    let report = call.report(id).await?;
    let deselected = filter::deselected(&call.query())?;
    let shares =
        call.api.shares.for_reports(call.service(), call.user(), std::slice::from_ref(&report)).await;
    Ok(Document::wrapped("app", application::describe(&report, &shares, &deselected, now())))
}

pub(super) async fn statistics(call: &Call<'_>) -> Result<Document> {
    let query = call.query();
    let mut states = filter::application_states(&query, "states")?;
    if states.is_empty() {
        states = filter::APPLICATION_STATES.to_vec();
    }
    let mut kinds = query.choices("applicationTypes")?;
    let kind = kinds.pop_first().unwrap_or_else(|| "*".to_owned());
    if !kinds.is_empty() {
        return Err(Failure::bad_request("applicationTypes takes one type here; ask for each in turn"));
    }

    let counts = if kind == "*" {
        call.accept(call.service().metrics(call.user(), Coverage::Live).await?).applications
    } else {
        let mut filter = ApplicationFilter::default();
        filter.kinds.insert(kind.clone());
        filter.states = states.iter().filter_map(|state| state.parse().ok()).collect();
        let mut counts = BTreeMap::<ApplicationState, u64>::new();
        for report in call.accept(call.service().list(call.user(), filter).await?) {
            *counts.entry(report.state).or_default() += 1;
        }
        counts
    };
    let item = |state: &str| {
        let count = state.parse().ok().and_then(|state| counts.get(&state).copied());
        object! { "state": state, "type": &kind, "count": count.unwrap_or(0) }
    };
    Ok(Document::wrapped("appStatInfo", object! { "statItem": Value::list(states.into_iter().map(item)) }))
}

pub(super) fn state(report: &ApplicationReport) -> Document {
    Document::bare("appstate", object! { "state": report.state.as_str() })
}

pub(super) fn queue(report: &ApplicationReport) -> Document {
    Document::bare("appqueue", object! { "queue": report.queue.as_str() })
}

pub(super) fn priority(report: &ApplicationReport) -> Document {
    Document::bare("applicationpriority", object! { "priority": report.priority })
}

pub(super) fn timeouts(report: &ApplicationReport) -> Document {
    Document::wrapped("timeouts", timeout::all(report, now()))
}

pub(super) fn timeout(report: &ApplicationReport, kind: &str) -> Result<Document> {
    timeout::check_kind(kind)?;
    Ok(Document::wrapped("timeout", timeout::lifetime(report, now())))
}
