//! The whole federation in one document.

use serde::Serialize;
use utoipa::ToSchema;

use super::applications::{self, Application, Counts, Query, Sort, Status};
use super::attention::{Concern, concerns};
use super::subclusters::{self, Subcluster};
use super::{Answer, Level, Reply, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

const SHORT_LIST: usize = 5;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Overview {
    /// The gravest first.
    pub attention: Vec<Concern>,
    /// Of the subclusters that report.
    pub total: Level,
    pub subclusters: Vec<Subcluster>,
    /// Those that have ended count for an hour.
    pub applications: Counts,
    pub longest_waiting: Vec<Application>,
    pub largest_running: Vec<Application>,
    pub latest_failed: Vec<Application>,
}

/// Get the overview
#[utoipa::path(get, path = "/api/v1/overview", responses((status = OK, description = "The overview", body = Answer<Overview>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_overview(visit: Visit) -> Reply<Overview> {
    answer(&visit, read(&visit).await?)
}

pub(crate) async fn read(visit: &Visit) -> Result<Overview> {
    let first = async |status, sort| {
        let query = Query {
            status: Some(status),
            sort: Some(sort),
            since: Some("1h".to_owned()),
            limit: Some(SHORT_LIST),
            ..Query::default()
        };
        let read = async {
            applications::read(visit, &query)
                .await
                .map_err(|it| steelwool_model::Error::unavailable(it.message))
        };
        visit.spare("the applications", read).await.unwrap_or_default()
    };
    let (subclusters, waiting, running, failed) = tokio::join!(
        subclusters::read(visit),
        first(Status::Waiting, Sort::Duration),
        first(Status::Running, Sort::Memory),
        first(Status::Failed, Sort::Finished),
    );
    let mut overview = Overview {
        attention: Vec::new(),
        total: Level::sum(visit.source.pulse()?.sample.subclusters.values()),
        subclusters: subclusters?,
        applications: failed.counts,
        longest_waiting: waiting.applications,
        largest_running: running.applications,
        latest_failed: failed.applications,
    };
    overview.attention = concerns(&overview, visit.now);
    Ok(overview)
}
