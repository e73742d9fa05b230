//! `federationadmin shares`.

use std::collections::BTreeSet;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::shares::{Limit, QueueShares, QueueSlice, SharesReport};
use steelwool_model::units::format_memory;
use steelwool_model::{Label, QueuePath, ResourceName, Resources, SubclusterName};

use super::or_dash;
use crate::failure::Result;
use crate::json::Size;
use crate::output::{self, table};
use crate::queue;

/// One queue in one partition.
struct Share<'a> {
    label: Option<&'a Label>,
    path: &'a QueuePath,
    shares: &'a QueueShares,
    /// The sum over the subclusters, with the federation's maximum.
    whole: QueueSlice,
}

pub(super) async fn print(client: &Client, name: Option<&str>, as_json: bool) -> Result {
    let report = client.shares().await?;
    let paths: BTreeSet<_> = report.queues.keys().map(|(_, path)| path).collect();
    let only = name.map(|name| queue::find(paths.iter().copied(), name)).transpose()?;
    let chosen = report.queues.iter().filter(|((_, path), _)| only.is_none_or(|only| only == path));
    let mut shares: Vec<_> =
        chosen.map(|((label, path), shares)| Share::new(label.as_ref(), path, shares)).collect();
    shares.sort_by_key(|it| (it.label, Vec::from_iter(it.path.as_str().split('.'))));
    if as_json {
        return output::print_json(&Json::new(&report, &shares));
    }
    for name in &report.silent {
        output::say(&format!(
            "warning: subcluster {name} is silent; its figures are the last that it reported"
        ));
    }
    for name in &report.apart {
        output::say(&format!("note: subcluster {name} has queues of its own, and is left out"));
    }
    output::print(&if only.is_some() {
        let heading =
            ["SUBCLUSTER", "LABEL", "RESOURCE", "GUARANTEED", "ENTITLED", "MAXIMUM", "USED", "WAITING"];
        table(heading, shares.iter().flat_map(Share::details))
    } else {
        let heading = ["QUEUE", "LABEL", "GUARANTEED", "ENTITLED", "USED", "WAITING", "MAXIMUM"];
        table(heading, shares.iter().map(Share::summary))
    })
}

fn amount(resource: &ResourceName, amount: u64) -> String {
    if resource == ResourceName::memory() { format_memory(amount) } else { amount.to_string() }
}

fn as_resources(limit: &Limit) -> Resources {
    limit.iter().fold(Resources::ZERO, |all, (resource, most)| all.with(resource, *most))
}

impl<'a> Share<'a> {
    fn new(label: Option<&'a Label>, path: &'a QueuePath, shares: &'a QueueShares) -> Self {
        let mut whole = QueueSlice { maximum: shares.maximum.clone(), ..QueueSlice::default() };
        for slice in shares.subclusters.values() {
            whole.entitled += &slice.entitled;
            whole.used += &slice.used;
            whole.waiting += &slice.waiting;
        }
        Self { label, path, shares, whole }
    }

    /// In memory, but for the maximum, which may be of any resource.
    fn summary(&self) -> [String; 7] {
        let QueueSlice { entitled, maximum, used, waiting } = &self.whole;
        let [guaranteed, entitled, used, waiting] =
            [&self.shares.guaranteed, entitled, used, waiting].map(|it| format_memory(it.memory_mib));
        let most = as_resources(maximum);
        let maximum = Vec::from_iter(maximum.keys().map(|resource| most.describe(resource))).join(", ");
        let name = "  ".repeat(self.path.depth()) + self.path.short_name();
        [name, or_dash(self.label), guaranteed, entitled, used, waiting, or_dash(Some(maximum))]
    }

    fn details(&self) -> Vec<[String; 8]> {
        let (whole, guaranteed) = (&self.whole, &self.shares.guaranteed);
        let relevant = [&whole.entitled, &whole.used, &whole.waiting].into_iter();
        let relevant = relevant.fold(guaranteed.clone(), |all, more| all.each_max(more));
        let resources = relevant.iter().filter(|(_, amount)| *amount > 0).map(|(resource, _)| resource);
        let resources: BTreeSet<_> =
            resources.chain(whole.maximum.keys()).chain([ResourceName::memory()]).collect();
        let parts = self.shares.subclusters.iter().map(|(name, slice)| (name.as_str(), None, slice));
        let mut rows = Vec::new();
        for (name, guaranteed, slice) in [("(all)", Some(guaranteed), whole)].into_iter().chain(parts) {
            rows.extend(resources.iter().map(|&resource| {
                let of = |resources: &Resources| amount(resource, resources.get(resource));
                [
                    name.to_owned(),
                    or_dash(self.label),
                    if resource == ResourceName::memory() { "memory" } else { resource.as_str() }.to_owned(),
                    or_dash(guaranteed.map(of)),
                    of(&slice.entitled),
                    or_dash(slice.maximum.get(resource).map(|most| amount(resource, *most))),
                    of(&slice.used),
                    of(&slice.waiting),
                ]
            }));
        }
        rows
    }
}

#[derive(Serialize)]
struct Json<'a> {
    router: Option<&'a str>,
    round: u64,
    silent: &'a [SubclusterName],
    own_queues: &'a [SubclusterName],
    queues: Vec<Queue<'a>>,
}

#[derive(Serialize)]
struct Queue<'a> {
    path: &'a QueuePath,
    label: Option<&'a Label>,
    guaranteed: Size,
    #[serde(flatten)]
    figures: Figures,
    subclusters: Vec<Part<'a>>,
}

#[derive(Serialize)]
struct Part<'a> {
    name: &'a SubclusterName,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Figures {
    entitled: Size,
    maximum: Maximum,
    used: Size,
    waiting: Size,
}

/// Like a [`Size`], with `null` for no limit.
#[derive(Serialize)]
struct Maximum {
    memory_mib: Option<u64>,
    vcores: Option<u64>,
    #[serde(skip_serializing_if = "Limit::is_empty")]
    resources: Limit,
}

impl<'a> Json<'a> {
    fn new(report: &'a SharesReport, shares: &[Share<'a>]) -> Self {
        let queue = |Share { label, path, shares, whole }: &Share<'a>| Queue {
            path,
            label: *label,
            guaranteed: (&shares.guaranteed).into(),
            figures: whole.into(),
            subclusters: shares
                .subclusters
                .iter()
                .map(|(name, it)| Part { name, figures: it.into() })
                .collect(),
        };
        Self {
            router: report.router.as_deref(),
            round: report.round,
            silent: &report.silent,
            own_queues: &report.apart,
            queues: shares.iter().map(queue).collect(),
        }
    }
}

impl From<&QueueSlice> for Figures {
    fn from(QueueSlice { entitled, maximum, used, waiting }: &QueueSlice) -> Self {
        let mut resources = maximum.clone();
        let [memory_mib, vcores] =
            [ResourceName::memory(), ResourceName::vcores()].map(|it| resources.remove(it));
        let maximum = Maximum { memory_mib, vcores, resources };
        Self { entitled: entitled.into(), maximum, used: used.into(), waiting: waiting.into() }
    }
}
