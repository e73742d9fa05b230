//! The parts of a frame, each for a given width.

use std::ops::Range;
use std::time::Duration;

use steelwool_model::routing::SubclusterState;
use steelwool_model::{ApplicationId, ApplicationReport, Gathered, QueuePath};

use super::line::{Line, Style, width};
use super::snapshot::{Snapshot, Subcluster};
use super::table::Kind::{Number, Text, Word};
use super::table::table;
use super::view::{Order, View, is_waiting};
use crate::output::{counted, span};
use crate::queue::Total;

const WIDEST_BAR: usize = 50;
/// On a narrower screen, ids go without their `application_`.
const ROOM_FOR_WHOLE_IDS: usize = 120;

pub(super) fn totals(snapshot: &Snapshot, room: usize) -> Vec<Line> {
    let total = snapshot.total();
    let mut counts = format!("  {}", counted(total.nodes, "node"));
    if let Some(root) = &snapshot.root {
        counts += &format!(", {}", counted(root.applications(), "application"));
        if root.pending_applications > 0 {
            counts += &format!(" ({} pending)", root.pending_applications);
        }
        counts +=
            &format!(", {}, {} waiting", counted(root.containers, "container"), root.waiting_containers);
    }
    let parts = [&total.used, &total.capacity, &total.waiting];
    let (mib, vcores) = (parts.map(|it| it.memory_mib), parts.map(|it| u64::from(it.vcores)));
    let caption = |[used, capacity, waiting]: [String; 3]| format!("{used} of {capacity}, {waiting} waiting");
    let captions = [caption(mib.map(memory)), caption(vcores.map(|it| it.to_string()))];
    let beside = "Memory [] 100%  ".len() + captions.iter().map(|it| width(it)).max().unwrap_or(0);
    let cells = room.saturating_sub(beside).min(WIDEST_BAR);
    vec![
        Line::new(Style::Heading, "Steelwool").and(Style::Plain, &counts),
        bar("Memory", mib[0], mib[1], cells, &captions[0]),
        bar("Vcores", vcores[0], vcores[1], cells, &captions[1]),
    ]
}

fn bar(name: &str, used: u64, capacity: u64, cells: usize, caption: &str) -> Line {
    let fraction = if capacity == 0 { 0.0 } else { (used as f64 / capacity as f64).min(1.0) };
    let mut line = Line::new(Style::Plain, name);
    if cells > 0 {
        let filled = (fraction * cells as f64).ceil() as usize;
        line = line.and(Style::Plain, " [");
        line = line.and(if fraction < 0.9 { Style::Good } else { Style::Warning }, &"|".repeat(filled));
        line = line.and(Style::Plain, &format!("{}]", " ".repeat(cells.saturating_sub(filled))));
    }
    line.and(Style::Plain, &format!(" {:3.0}%  {caption}", fraction * 100.0))
}

pub(super) fn gap(snapshot: &Snapshot) -> Option<Line> {
    let gap = Gathered { found: (), missing: snapshot.missing.clone() }.gap()?;
    Some(Line::new(Style::Bad, &format!("Incomplete: {gap}")))
}

/// With a heading, in at most `rows` lines. If not all fit, those in trouble come first.
pub(super) fn subclusters(snapshot: &Snapshot, rows: usize, room: usize) -> Vec<Line> {
    let style = |it: &Subcluster| match (it.state, &it.figures) {
        (SubclusterState::Silent | SubclusterState::Lost, _) => Style::Bad,
        _ if snapshot.missing.contains(&it.name) => Style::Bad,
        (SubclusterState::Running, Some(figures)) if figures.closed_nodes == 0 => Style::Plain,
        _ => Style::Warning,
    };
    let row = |it: &Subcluster| {
        let [nodes, used, vcores, waiting] = it.figures.as_ref().map_or(["-"; 4].map(str::to_owned), |it| {
            let all = u64::from(it.nodes) + u64::from(it.closed_nodes);
            [
                if it.closed_nodes == 0 { all.to_string() } else { format!("{}/{all}", it.nodes) },
                format!("{}/{}", memory(it.used.memory_mib), memory(it.capacity.memory_mib)),
                format!("{}/{}", it.used.vcores, it.capacity.vcores),
                memory(it.waiting.memory_mib),
            ]
        });
        (
            style(it),
            [it.name.to_string(), it.state.to_string(), it.site.clone(), nodes, used, vcores, waiting],
        )
    };
    let columns = [
        ("SUBCLUSTER", Word, 7),
        ("STATE", Word, 6),
        ("SITE", Text, 1),
        ("NODES", Number, 3),
        ("MEMORY", Number, 5),
        ("VCORES", Number, 2),
        ("WAITING", Number, 4),
    ];
    let mut all: Vec<_> = snapshot.subclusters.iter().map(row).collect();
    if all.len() >= rows {
        all.sort_by_key(|(style, _)| (*style != Style::Bad, *style != Style::Warning));
    }
    abridged(table(columns, all, room), rows)
}

/// With a heading, in at most `rows` lines.
pub(super) fn queues(snapshot: &Snapshot, rows: usize, room: usize) -> Vec<Line> {
    let row = |it: &Total| {
        let [used, guaranteed, maximum, waiting] =
            [&it.used, &it.guaranteed, &it.maximum, &it.waiting].map(|amount| memory(amount.memory_mib));
        let (vcores, applications) = (it.used.vcores.to_string(), it.describe_applications());
        (Style::Plain, [queue_name(&it.path), used, guaranteed, maximum, vcores, waiting, applications])
    };
    let columns = [
        ("QUEUE", Text, 7),
        ("MEMORY", Number, 6),
        ("GUARANTEED", Number, 4),
        ("MAXIMUM", Number, 2),
        ("VCORES", Number, 1),
        ("WAITING", Number, 5),
        ("APPLICATIONS", Word, 3),
    ];
    abridged(table(columns, snapshot.queues.iter().map(row), room), rows)
}

/// A heading alone is of no use.
fn abridged(mut lines: Vec<Line>, rows: usize) -> Vec<Line> {
    if lines.len() < 2 || (lines.len() > rows && rows < 3) {
        return Vec::new();
    }
    if lines.len() > rows {
        let left_out = lines.split_off(rows - 1).len();
        lines.push(Line::new(Style::Plain, &format!("and {left_out} more")));
    }
    lines
}

pub(super) fn applications(
    view: &View,
    window: Range<usize>,
    selected: Option<ApplicationId>,
    room: usize,
) -> Vec<Line> {
    if view.applications().len() == 0 {
        let is_filtered = !view.scope.is_empty() || !view.search.is_empty();
        let note = if is_filtered { "No live application matches." } else { "No application is live." };
        return vec![Line::new(Style::Plain, note)];
    }
    let row = |it: &ApplicationReport| {
        let style = match is_waiting(it) {
            _ if Some(it.id) == selected => Style::Selected,
            true => Style::Warning,
            false => Style::Plain,
        };
        let (id, age) = (it.id.to_string(), view.snapshot().at.since(it.submitted_at));
        let known = |figure| if view.snapshot().missing.contains(&it.home) { "-".to_owned() } else { figure };
        let cells = [
            if room < ROOM_FOR_WHOLE_IDS { id.replace("application_", "") } else { id },
            it.user.to_string(),
            queue_name(&it.queue),
            it.home.to_string(),
            view.snapshot().state_of(it).to_owned(),
            known(it.usage.containers.to_string()),
            known(memory(it.usage.resources.memory_mib)),
            known(it.usage.resources.vcores.to_string()),
            known(it.usage.waiting_containers.to_string()),
            whole_seconds(age),
            it.name.clone(),
        ];
        (style, cells)
    };
    // What the list is sorted by stays, however narrow the screen.
    let worth = |order, usual| if view.order == order { 20 } else { usual };
    let columns = [
        ("APPLICATION", Word, 21),
        ("USER", Text, 9),
        ("QUEUE", Text, 7),
        ("HOME", Text, 1),
        ("STATE", Word, 2),
        ("CONT", Number, worth(Order::Containers, 4)),
        ("MEM", Number, worth(Order::Memory, 10)),
        ("CPU", Number, worth(Order::Vcores, 3)),
        ("WAIT", Number, worth(Order::Waiting, 8)),
        ("AGE", Number, worth(Order::Age, 5)),
        ("NAME", Text, 6),
    ];
    table(columns, view.applications().skip(window.start).take(window.len()).map(row), room)
}

pub(super) fn whole_seconds(time: Duration) -> String {
    if time.as_secs() < 10 { format!("{}s", time.as_secs()) } else { span(time) }
}

fn queue_name(path: &QueuePath) -> String {
    path.as_str().strip_prefix("root.").unwrap_or(path.as_str()).to_owned()
}

/// As `run --memory` takes it, in about three digits.
fn memory(mib: u64) -> String {
    let (amount, unit) = match mib {
        0 => return "0".to_owned(),
        1..1024 => return format!("{mib}m"),
        1024..0x10_0000 => (mib as f64 / 1024.0, "g"),
        _ => (mib as f64 / 1024.0 / 1024.0, "t"),
    };
    let number = format!("{amount:.*}", usize::from(amount < 100.0));
    format!("{}{unit}", number.strip_suffix(".0").unwrap_or(&number))
}
