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
    /// Null if they cannot be read now.
    pub applications: Option<Highlights>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Highlights {
    /// Those that have ended count for an hour.
    pub counts: Counts,
    pub longest_waiting: Vec<Application>,
    /// Running, and waiting for more containers.
    pub most_pending: Vec<Application>,
    pub largest_running: Vec<Application>,
    pub latest_failed: Vec<Application>,
}

/// Get the overview
#[utoipa::path(get, path = "/api/v1/overview", responses((status = OK, description = "The overview", body = Answer<Overview>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_overview(visit: Visit) -> Reply<Overview> {
    answer(&visit, read(&visit).await?)
}

pub(crate) async fn read(visit: &Visit) -> Result<Overview> {
    let (subclusters, applications) =
        tokio::join!(subclusters::read(visit), visit.spare("the applications", highlights(visit)));
    let total = Level::sum(visit.source.pulse()?.sample.subclusters.values());
    let subclusters = subclusters?;
    Ok(Overview {
        attention: concerns(&subclusters, applications.as_ref(), visit.now),
        total,
        subclusters,
        applications,
    })
}

async fn highlights(visit: &Visit) -> Result<Highlights> {
    let first = async |status, sort| {
        let (status, sort, since) = (Some(status), Some(sort), Some("1h".to_owned()));
        applications::read(visit, &Query { status, sort, since, limit: Some(SHORT_LIST), ..Query::default() })
            .await
    };
    let (waiting, mut pending, running, failed) = tokio::try_join!(
        first(Status::Waiting, Sort::Duration),
        first(Status::Running, Sort::Pending),
        first(Status::Running, Sort::Memory),
        first(Status::Failed, Sort::Finished)
    )?;
    pending.applications.retain(|it| it.waiting_containers > 0);
    Ok(Highlights {
        counts: failed.counts,
        longest_waiting: waiting.applications,
        most_pending: pending.applications,
        largest_running: running.applications,
        latest_failed: failed.applications,
    })
}
