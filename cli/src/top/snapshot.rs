//! Reading the federation, and the figures of one reading.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use steelwool_client::Client;
use steelwool_model::queues::QueueStatus;
use steelwool_model::routing::{SubclusterReport, SubclusterState};
use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationReport, ApplicationState, Gathered, QueuePath, Resources,
    SubclusterName, Timestamp,
};

use crate::failure::{Failure, Result};
use crate::queue::{Total, totals};
use crate::target::Routers;

/// Longer than a Router waits for a subcluster and then for the store.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Snapshot {
    pub(super) at: Timestamp,
    pub(super) subclusters: Vec<Subcluster>,
    /// Those that had no say in some of this.
    pub(super) missing: BTreeSet<SubclusterName>,
    pub(super) root: Option<Total>,
    /// The leaves that have applications or hold something, busiest first.
    pub(super) queues: Vec<Total>,
    pub(super) applications: Vec<ApplicationReport>,
}

pub(super) struct Subcluster {
    pub(super) name: SubclusterName,
    pub(super) state: SubclusterState,
    pub(super) site: String,
    /// `None` unless it reports.
    pub(super) figures: Option<Figures>,
}

/// Of the nodes that take work.
#[derive(Default)]
pub(super) struct Figures {
    pub(super) nodes: u32,
    /// The silent and the unhealthy ones.
    pub(super) closed_nodes: u32,
    pub(super) capacity: Resources,
    pub(super) used: Resources,
    pub(super) waiting: Resources,
}

impl Snapshot {
    fn new(
        reports: Vec<SubclusterReport>,
        status: &QueueStatus,
        Gathered { found: applications, mut missing }: Gathered<Vec<ApplicationReport>>,
    ) -> Self {
        missing
            .extend(status.subclusters.iter().filter(|(_, it)| it.is_none()).map(|(name, _)| name.clone()));
        let mut queues = totals(status);
        let parents: BTreeSet<_> = queues.iter().filter_map(|queue| queue.path.parent()).collect();
        let root = queues.iter().position(|it| it.path == QueuePath::root()).map(|at| queues.remove(at));
        queues.retain(|it| {
            !parents.contains(&it.path)
                && (it.applications() > 0 || it.containers + it.waiting_containers > 0)
        });
        queues.sort_by_key(|it| std::cmp::Reverse((it.used.memory_mib, it.waiting.memory_mib)));
        let subclusters = reports.into_iter().map(|report| Subcluster::new(report, status)).collect();
        Self { at: SystemTime::now().into(), subclusters, missing, root, queues, applications }
    }

    /// A Router gives a silent home's applications as they were submitted.
    pub(super) fn state_of(&self, report: &ApplicationReport) -> &'static str {
        if self.missing.contains(&report.home) { "UNKNOWN" } else { report.state.as_str() }
    }

    pub(super) fn total(&self) -> Figures {
        let all = self.subclusters.iter().filter_map(|it| it.figures.as_ref());
        all.fold(Figures::default(), |sum, it| Figures {
            nodes: sum.nodes.saturating_add(it.nodes),
            closed_nodes: sum.closed_nodes.saturating_add(it.closed_nodes),
            capacity: &sum.capacity + &it.capacity,
            used: &sum.used + &it.used,
            waiting: &sum.waiting + &it.waiting,
        })
    }
}

impl Subcluster {
    fn new(report: SubclusterReport, status: &QueueStatus) -> Self {
        let room = report.load.total();
        let queues = status.subclusters.iter().find(|(name, _)| *name == report.name);
        let root = queues.and_then(|(_, queues)| queues.as_ref()?.queues.first());
        let is_live = matches!(report.state, SubclusterState::Running | SubclusterState::Drained);
        let figures = is_live.then(|| Figures {
            nodes: room.nodes,
            closed_nodes: room.silent_nodes.saturating_add(room.unhealthy_nodes),
            used: &room.capacity - &room.free,
            capacity: room.capacity,
            waiting: root.map(|root| root.overall().waiting).unwrap_or_default(),
        });
        Self { name: report.name, state: report.state, site: report.profile.site, figures }
    }
}

pub(super) struct Source {
    routers: Routers,
    client: RefCell<Client>,
    filter: ApplicationFilter,
}

impl Source {
    pub(super) async fn connect(routers: Routers, mut filter: ApplicationFilter) -> Result<Self> {
        filter.states.extend(ApplicationState::ALL.iter().filter(|state| !state.has_ended()));
        Ok(Self { client: connect(&routers).await?.into(), routers, filter })
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let client = self.client.borrow().clone();
        let read = async {
            tokio::try_join!(
                client.subcluster_reports(),
                client.queue_status(),
                client.gather_applications(&self.filter)
            )
        };
        let (reports, status, applications) = self.in_time(read).await?;
        Ok(Snapshot::new(reports, &status, applications))
    }

    /// A list leaves out what an application waits for.
    pub(super) async fn reasons(&self, id: ApplicationId) -> Result<Vec<String>> {
        let client = self.client.borrow().clone();
        let report = self.in_time(client.report(id)).await?;
        Ok(match &report.waits[..] {
            [] => vec![crate::app::situation(&report)],
            waits => waits.iter().map(ToString::to_string).collect(),
        })
    }

    async fn in_time<T>(&self, call: impl Future<Output = steelwool_model::Result<T>>) -> Result<T> {
        let Ok(answer) = tokio::time::timeout(PATIENCE, call).await else {
            // A client stays with a Router that hangs, and a new one takes the first that answers.
            self.client.replace(connect(&self.routers).await?);
            return Err(Failure::unreachable("a Router has stopped answering"));
        };
        Ok(answer?)
    }
}

/// A failure is to be shown at once. The next refresh is the retry.
async fn connect(routers: &Routers) -> Result<Client> {
    Ok(routers.connect().await?.with_patience(Duration::ZERO))
}
