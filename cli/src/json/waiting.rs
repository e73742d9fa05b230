//! Reasons for waiting, as `app why`, `app status` and `run --dry-run` print them.

use std::collections::BTreeMap;

use serde::Serialize;
use steelwool_model::{self as model, Blocker, Label, Shortage};

use super::Size;

#[derive(Serialize)]
pub(crate) struct Why<'a> {
    id: String,
    state: &'static str,
    final_status: &'static str,
    queue: &'a str,
    summary: &'a str,
    waits: Vec<Wait<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Forecast<'a> {
    queue: &'a str,
    priority: i32,
    home: &'a str,
    starts_now: bool,
    tasks_at_once: BTreeMap<&'a str, u64>,
    waits: Vec<Wait<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Wait<'a> {
    subcluster: &'a str,
    master: bool,
    count: u64,
    size: Size,
    label: Option<&'a Label>,
    cause: &'static str,
    shortage: Option<&'a Shortage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holdup: Option<&'a str>,
    ahead: u32,
    reason: String,
    remedy: Option<&'static str>,
}

impl<'a> Why<'a> {
    pub(crate) fn new(report: &'a model::ApplicationReport, summary: &'a str) -> Self {
        Self {
            id: report.id.to_string(),
            state: report.state.as_str(),
            final_status: report.final_status.as_str(),
            queue: report.queue.as_str(),
            summary,
            waits: report.waits.iter().map(Into::into).collect(),
        }
    }
}

impl<'a> Forecast<'a> {
    pub(crate) fn new(forecast: &'a model::Forecast, starts_now: bool) -> Self {
        Self {
            queue: forecast.queue.as_str(),
            priority: forecast.priority,
            home: forecast.home.as_str(),
            starts_now,
            tasks_at_once: forecast
                .tasks_at_once
                .iter()
                .map(|(name, count)| (name.as_str(), *count))
                .collect(),
            waits: forecast.waits.iter().map(Into::into).collect(),
        }
    }
}

impl<'a> From<&'a model::Wait> for Wait<'a> {
    fn from(wait: &'a model::Wait) -> Self {
        let (cause, shortage) = wait.blocker.cause();
        Self {
            subcluster: wait.subcluster.as_str(),
            master: wait.master,
            count: wait.count,
            size: (&wait.size).into(),
            label: wait.label.as_ref(),
            cause,
            shortage,
            holdup: match &wait.blocker {
                Blocker::Renting { holdup, .. } => holdup.as_deref(),
                _ => None,
            },
            ahead: wait.ahead,
            reason: wait.reason(),
            remedy: wait.blocker.remedy(),
        }
    }
}
