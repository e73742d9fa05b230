//! `federationadmin list`.

use std::collections::BTreeSet;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::SubclusterName;
use steelwool_model::routing::{SubclusterReport, SubclusterState};
use steelwool_model::units::format_memory;

use super::or_dash;
use crate::failure::Result;
use crate::json::Size;
use crate::output;

#[derive(Serialize)]
struct Subcluster<'a> {
    name: &'a SubclusterName,
    state: SubclusterState,
    drained: bool,
    site: &'a str,
    tags: &'a BTreeSet<String>,
    cost: u32,
    addresses: &'a [String],
    last_heard_at_ms: Option<u64>,
    nodes: u32,
    capacity: Size,
    used: Size,
    applications: u64,
    current: bool,
    own_queues: bool,
}

pub(super) async fn print(client: &Client, as_json: bool) -> Result {
    // The tree is read first, so that a change in between makes no subcluster seem behind.
    let version = client.queue_tree().await?.version;
    let reports = client.subcluster_reports().await?;
    if as_json {
        return output::print_json(&reports.iter().map(|it| json(it, version)).collect::<Vec<_>>());
    }
    let heading =
        ["SUBCLUSTER", "STATE", "SITE", "TAGS", "COST", "NODES", "MEMORY", "VCORES", "APPLICATIONS", "NOTES"];
    output::print(&output::table(heading, reports.iter().map(|it| row(it, version))))
}

fn json(report: &SubclusterReport, version: u64) -> Subcluster<'_> {
    let room = report.load.total();
    Subcluster {
        name: &report.name,
        state: report.state,
        drained: report.is_drained,
        site: &report.profile.site,
        tags: &report.profile.tags,
        cost: report.profile.cost,
        addresses: &report.addresses,
        last_heard_at_ms: report.last_heard.map(|time| time.0),
        nodes: room.nodes,
        capacity: (&room.capacity).into(),
        used: (&(&room.capacity - &room.free)).into(),
        applications: report.applications,
        current: report.number.is_some() && report.tree_version >= version,
        own_queues: report.has_own_queues,
    }
}

fn row(report: &SubclusterReport, version: u64) -> [String; 10] {
    let (profile, room) = (&report.profile, report.load.total());
    let (capacity, used) = (&room.capacity, &room.capacity - &room.free);
    let is_live = matches!(report.state, SubclusterState::Running | SubclusterState::Drained);
    let notes = [
        report.last_heard.filter(|_| !is_live).map(|time| format!("last heard {}", output::ago(time))),
        (report.is_drained && !is_live).then(|| "drained".to_owned()),
        (is_live && report.tree_version < version).then(|| "lags behind".to_owned()),
        report.has_own_queues.then(|| "own queues".to_owned()),
    ];
    let reported = |figure: String| or_dash(report.number.map(|_| figure));
    [
        report.name.to_string(),
        report.state.to_string(),
        profile.site.clone(),
        or_dash(Some(Vec::from_iter(profile.tags.iter().cloned()).join(","))),
        profile.cost.to_string(),
        reported(room.nodes.to_string()),
        reported(format!("{} of {}", format_memory(used.memory_mib), format_memory(capacity.memory_mib))),
        reported(format!("{} of {}", used.vcores, capacity.vcores)),
        reported(report.applications.to_string()),
        or_dash(Some(Vec::from_iter(notes.into_iter().flatten()).join(", "))),
    ]
}
