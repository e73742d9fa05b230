//! Use and demand over the recent past.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use steelwool_model::trend::Sample;
use steelwool_model::units::parse_duration;
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Level, Reply, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Query {
    /// How far back, from `1m` to `24h`. The default is `15m`.
    span: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Trend {
    pub span_ms: u64,
    /// Where points are much further apart than this, no Router could write to the store.
    pub step_ms: u64,
    /// Oldest first. The last is of this moment.
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Point {
    pub at_ms: u64,
    /// Those that were reporting.
    pub subclusters: BTreeMap<String, Level>,
    pub rented_machines: u64,
    pub price_per_hour: f64,
}

/// Get use and demand over time
#[utoipa::path(get, path = "/api/v1/trend", params(Query), responses((status = OK, description = "Up to about 240 points", body = Answer<Trend>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_trend(visit: Visit) -> Reply<Trend> {
    answer(&visit, read(&visit, &visit.query()?).await?)
}

pub(crate) async fn read(visit: &Visit, query: &Query) -> Result<Trend> {
    let span = parse_duration(query.span.as_deref().unwrap_or("15m"))?;
    if !(Duration::from_secs(60)..=Sample::KEPT_FOR).contains(&span) {
        return Err(Failure::bad_request("`span` is out of range; use a time from 1m to 24h"));
    }
    let stored = visit.spare("the past", visit.source.trend(&visit.caller.user, span)).await;
    let (samples, step) = stored.unwrap_or((Vec::new(), Sample::INTERVAL));
    let point = |sample: Sample| Point {
        at_ms: sample.at.0,
        subclusters: sample
            .subclusters
            .iter()
            .map(|(name, level)| (name.to_string(), Level::sum([level].into_iter())))
            .collect(),
        rented_machines: sample.rented_machines,
        price_per_hour: sample.price.as_f64(),
    };
    let points = samples.into_iter().chain([visit.source.pulse()?.sample]).map(point).collect();
    Ok(Trend { span_ms: span.as_millis() as u64, step_ms: step.as_millis() as u64, points })
}
