//! The queue tree with what each queue holds, wants and may have.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use steelwool_model::queues::{QueueConfig, QueueOrigin, QueueStatus, QueueUse};
use steelwool_model::{Label, QueuePath, SubclusterName};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Reply, Size, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Query {
    /// The top of the tree. The default is `root`.
    pub queue: Option<String>,
    /// The default is the sum of all.
    pub subcluster: Option<String>,
    /// One partition. The default is the sum of all.
    pub label: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Queues {
    pub version: u64,
    pub labels: BTreeSet<String>,
    /// The top queue, and each parent followed by its children.
    pub queues: Vec<Queue>,
    /// The top queue in each subcluster.
    pub subclusters: Vec<QueueInSubcluster>,
    /// Of the top queue, if it is a leaf, in all partitions.
    pub users: Vec<QueueUser>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Queue {
    pub path: String,
    /// `RUNNING`, `DRAINING` or `STOPPED`.
    pub state: &'static str,
    pub auto_created: bool,
    pub guaranteed: Size,
    pub maximum: Size,
    pub used: Size,
    pub waiting: Size,
    pub containers: u64,
    pub waiting_containers: u64,
    pub running_applications: u32,
    pub pending_applications: u32,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct QueueInSubcluster {
    pub subcluster: String,
    /// Null if the subcluster does not answer, or does not have the queue.
    pub queue: Option<Queue>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct QueueUser {
    pub user: String,
    pub used: Size,
    pub running_applications: u32,
    pub pending_applications: u32,
}

/// List the queues
#[utoipa::path(get, path = "/api/v1/queues", params(Query), responses((status = OK, description = "The tree", body = Answer<Queues>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn list_queues(visit: Visit) -> Reply<Queues> {
    answer(&visit, read(&visit, &visit.query()?).await?)
}

pub(crate) async fn read(visit: &Visit, query: &Query) -> Result<Queues> {
    let top = QueuePath::spelled(query.queue.as_deref().unwrap_or("root"))?;
    let label: Option<Label> = query.label.as_deref().map(str::parse).transpose()?;
    let only: Option<SubclusterName> = query.subcluster.as_deref().map(str::parse).transpose()?;
    let QueueStatus { tree, subclusters: mut answers } = visit.source.queues(&visit.caller.user).await?;
    answers.sort_by(|(one, _), (other, _)| one.cmp(other));
    visit
        .gaps()
        .missing
        .extend(answers.iter().filter(|(_, answer)| answer.is_none()).map(|(name, _)| name.clone()));

    let describe = |queue: &QueueUse| Queue::new(queue, label.as_ref(), &tree.config);
    let subclusters = answers.iter().map(|(name, answer)| QueueInSubcluster {
        subcluster: name.to_string(),
        queue: answer.iter().flat_map(|it| &it.queues).find(|it| it.path == top).map(describe),
    });
    let subclusters = subclusters.collect();
    if let Some(only) = only {
        answers.retain(|(name, _)| *name == only);
        if answers.is_empty() {
            return Err(Failure::not_found(format!("there is no subcluster {only}")));
        }
    }
    let totals = QueueStatus { tree: tree.clone(), subclusters: answers }.totals();
    let users =
        &totals.get(&top).ok_or_else(|| Failure::not_found(format!("there is no queue {top}")))?.users;
    let partitions = totals.values().flat_map(|queue| &queue.partitions);
    let mut queues: Vec<_> =
        totals.values().filter(|queue| top.contains(&queue.path)).map(describe).collect();
    queues.sort_by(|a, b| a.path.split('.').cmp(b.path.split('.')));
    let users = users.iter().map(|it| QueueUser {
        user: it.user.to_string(),
        used: (&it.used).into(),
        running_applications: it.running_applications,
        pending_applications: it.pending_applications,
    });
    Ok(Queues {
        version: tree.version,
        labels: partitions.filter_map(|partition| Some(partition.label.as_ref()?.to_string())).collect(),
        queues,
        subclusters,
        users: users.collect(),
    })
}

impl Queue {
    fn new(queue: &QueueUse, label: Option<&Label>, config: &QueueConfig) -> Self {
        let part = match label {
            None => queue.overall(),
            label => {
                queue.partitions.iter().find(|it| it.label.as_ref() == label).cloned().unwrap_or_default()
            }
        };
        Self {
            path: queue.path.to_string(),
            state: queue.state(config).as_str(),
            auto_created: queue.origin == QueueOrigin::AutoCreated,
            guaranteed: (&part.guaranteed).into(),
            maximum: (&part.maximum).into(),
            used: (&part.used).into(),
            waiting: (&part.waiting).into(),
            containers: part.containers,
            waiting_containers: part.waiting_containers,
            running_applications: queue.running_applications,
            pending_applications: queue.pending_applications,
        }
    }
}
