//! `queue status`.

use std::collections::BTreeMap;

use serde::Serialize;
use steelwool_model::queues::{PartitionUse, QueueConfig, QueueStatus, QueueUse, UserUse};
use steelwool_model::{Label, QueuePath, ResourceName, Resources, SubclusterName};

use super::Standing;
use super::names::find_by;
use super::totals::{Total, describe_applications, totals};
use crate::failure::Result;
use crate::json::Size;
use crate::output::{self, fields, table};

/// One queue, and what each subcluster that has it says of it.
struct Status<'a> {
    total: &'a Total,
    version: u64,
    subclusters: Vec<Standing>,
    settings: Vec<(String, String)>,
    uses: Vec<(&'a SubclusterName, &'a QueueUse)>,
}

pub(super) fn print(all: &QueueStatus, name: &str, as_json: bool) -> Result {
    let totals = totals(all);
    let total = find_by(totals.iter(), |total| &total.path, name)?;
    let uses = all.subclusters.iter().filter_map(|(name, answer)| {
        Some((name, answer.as_ref()?.queues.iter().find(|queue| queue.path == total.path)?))
    });
    let status = Status {
        total,
        version: all.tree.version,
        subclusters: Standing::of(all).collect(),
        settings: settings(&all.tree.config, &totals, &total.path),
        uses: uses.collect(),
    };
    if as_json { output::print_json(&status.json()) } else { output::print(&status.text()) }
}

/// An auto-created queue has its template's, and a removed queue has none.
fn settings(config: &QueueConfig, totals: &[Total], path: &QueuePath) -> Vec<(String, String)> {
    let is_leaf = !totals.iter().any(|other| other.path.parent().as_ref() == Some(path));
    let queue = config.settings(path, is_leaf);
    let mut settings = queue.map(steelwool_queue_files::queue_settings).unwrap_or_default();
    if path.depth() == 0 {
        settings.extend(steelwool_queue_files::policy_settings(config.policy()));
    }
    settings
}

impl Status<'_> {
    fn partitions(&self) -> impl Iterator<Item = (&SubclusterName, &PartitionUse)> {
        self.uses
            .iter()
            .flat_map(|(name, queue)| queue.partitions.iter().map(move |partition| (*name, partition)))
    }

    fn users(&self) -> impl Iterator<Item = (&SubclusterName, &UserUse)> {
        self.uses.iter().flat_map(|(name, queue)| queue.users.iter().map(move |user| (*name, user)))
    }

    fn text(&self) -> String {
        let total = self.total;
        let complaints: Vec<_> = self.subclusters.iter().filter_map(Standing::complaint).collect();
        let notes: Vec<_> = self.subclusters.iter().filter_map(Standing::note).collect();
        let adoption =
            if complaints.is_empty() && notes.is_empty() { ", adopted by every subcluster" } else { "" };
        let mut sections = vec![fields([
            ("Queue", total.path.to_string()),
            ("State", total.describe_state()),
            ("Applications", total.describe_applications()),
            ("Containers", format!("{}, holding {}", total.containers, total.used)),
            ("Waiting", format!("{}, needing {}", total.waiting_containers, total.waiting)),
            ("Version", format!("{}{adoption}", self.version)),
            ("Warning", complaints.join("\n")),
            ("Note", notes.join("\n")),
        ])];
        if self.partitions().next().is_some() {
            let heading = [
                "SUBCLUSTER",
                "LABEL",
                "RESOURCE",
                "GUARANTEED",
                "FAIR SHARE",
                "MAXIMUM",
                "USED",
                "RESERVED",
                "WAITING",
                "MASTERS",
                "USER LIMIT",
            ];
            sections.push(table(heading, self.partitions().flat_map(partition_rows)));
        }
        if self.users().next().is_some() {
            sections.push(table(["SUBCLUSTER", "USER", "APPLICATIONS", "USED"], self.users().map(user_row)));
        }
        if !self.settings.is_empty() {
            sections.push(table(["SETTING", "VALUE"], self.settings.iter().cloned().map(Into::into)));
        }
        sections.join("\n")
    }

    fn json(&self) -> Json<'_> {
        Json {
            total: self.total,
            version: self.version,
            subclusters: &self.subclusters,
            settings: self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect(),
            partitions: self.partitions().map(Into::into).collect(),
            users: self.users().map(Into::into).collect(),
        }
    }
}

/// One for each resource that the queue may have, has or wants there.
fn partition_rows((subcluster, partition): (&SubclusterName, &PartitionUse)) -> Vec<[String; 11]> {
    let relevant = partition.maximum.each_max(&partition.used).each_max(&partition.waiting);
    let row = |resource: &ResourceName| {
        let is_memory = resource == ResourceName::memory();
        let amount =
            |of: &Resources| if is_memory { of.describe(resource) } else { of.get(resource).to_string() };
        let master_limit = partition.master_limit.as_ref().map(|limit| format!(" of {}", amount(limit)));
        [
            subcluster.to_string(),
            partition.label.as_ref().map_or("-", Label::as_str).to_owned(),
            if is_memory { "memory" } else { resource.as_str() }.to_owned(),
            amount(&partition.guaranteed),
            amount(&partition.fair_share),
            amount(&partition.maximum),
            amount(&partition.used),
            amount(&partition.reserved),
            amount(&partition.waiting),
            amount(&partition.masters) + &master_limit.unwrap_or_default(),
            partition.user_limit.as_ref().map_or_else(|| "-".to_owned(), amount),
        ]
    };
    relevant.iter().filter(|(_, amount)| *amount > 0).map(|(resource, _)| row(resource)).collect()
}

fn user_row((subcluster, user): (&SubclusterName, &UserUse)) -> [String; 4] {
    let applications = describe_applications(user.running_applications, user.pending_applications);
    [subcluster.to_string(), user.user.to_string(), applications, user.used.to_string()]
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    total: &'a Total,
    version: u64,
    subclusters: &'a [Standing],
    settings: BTreeMap<&'a str, &'a str>,
    partitions: Vec<Partition<'a>>,
    users: Vec<User<'a>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    subcluster: &'a SubclusterName,
    label: Option<&'a Label>,
    guaranteed: Size,
    fair_share: Size,
    maximum: Size,
    used: Size,
    reserved: Size,
    waiting: Size,
    containers: u64,
    waiting_containers: u64,
    masters: Size,
    master_limit: Option<Size>,
    user_limit: Option<Size>,
    user_master_limit: Option<Size>,
}

#[derive(Serialize)]
struct User<'a> {
    subcluster: &'a SubclusterName,
    user: &'a str,
    used: Size,
    running_applications: u32,
    pending_applications: u32,
}

impl<'a> From<(&'a SubclusterName, &'a PartitionUse)> for Partition<'a> {
    fn from((subcluster, partition): (&'a SubclusterName, &'a PartitionUse)) -> Self {
        Self {
            subcluster,
            label: partition.label.as_ref(),
            guaranteed: (&partition.guaranteed).into(),
            fair_share: (&partition.fair_share).into(),
            maximum: (&partition.maximum).into(),
            used: (&partition.used).into(),
            reserved: (&partition.reserved).into(),
            waiting: (&partition.waiting).into(),
            containers: partition.containers,
            waiting_containers: partition.waiting_containers,
            masters: (&partition.masters).into(),
            master_limit: partition.master_limit.as_ref().map(Into::into),
            user_limit: partition.user_limit.as_ref().map(Into::into),
            user_master_limit: partition.user_master_limit.as_ref().map(Into::into),
        }
    }
}

impl<'a> From<(&'a SubclusterName, &'a UserUse)> for User<'a> {
    fn from((subcluster, user): (&'a SubclusterName, &'a UserUse)) -> Self {
        Self {
            subcluster,
            user: user.user.as_str(),
            used: (&user.used).into(),
            running_applications: user.running_applications,
            pending_applications: user.pending_applications,
        }
    }
}
