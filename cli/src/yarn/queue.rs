//! `yarn queue`.

use steelwool_model::queues::{LabelAccess, Portion, Queue, QueueStatus, QueueUse, SchedulerKind};
use steelwool_model::{Label, QueueReport, ResourceName, Resources};

use super::options::{Syntax, Takes};
use super::{Context, REFUSED, java, print, refuse};
use crate::failure::{Failure, Result};

const SYNTAX: Syntax = Syntax {
    command: "queue",
    options: &[
        ("list", Takes::One("Queue Name"), "List a queue's children, or with `all` every queue"),
        ("status", Takes::One("Queue Name"), "Show a queue, over all subclusters"),
    ],
    unsupported: &["subClusterId"],
};

const HEADING: [&str; 8] = [
    "Queue Name",
    "Queue Path",
    "State",
    "Capacity",
    "Current Capacity",
    "Maximum Capacity",
    "Weight",
    "Maximum Parallel Apps",
];

pub(super) async fn execute(context: &Context, words: &[String]) -> Result {
    let options = SYNTAX.parse(words)?;
    if let Some(name) = options.value("status") {
        let (root, status) = fetch(context).await?;
        match find(&root, name) {
            Some(queue) => print(&(mode(context)?.to_owned() + &describe(queue, &status))),
            None => refuse(&format!("Cannot get queue from RM by queueName = {name}, please check.\n")),
        }
    } else if options.has("help") {
        options.help()
    } else if let Some(name) = options.value("list") {
        let root = context.connect().await?.queues().await?;
        match find(&root, name) {
            _ if name.eq_ignore_ascii_case("all") => print(&list(descendants(&root))),
            Some(parent) => print(&list(parent.children.iter().collect())),
            None => Err(Failure::failed(format!("there is no queue {name:?}; see `yarn queue -list all`"))),
        }
    } else {
        options.help().and(Err(Failure::silent(REFUSED)))
    }
}

/// Hadoop's command goes by its own configuration for this line.
fn mode(context: &Context) -> Result<&'static str> {
    let flag = context.configuration()?.get("yarn.federation.enabled")?;
    Ok(if flag.is_some_and(|it| it.trim().eq_ignore_ascii_case("true")) {
        "Using YARN Federation mode.\n"
    } else {
        ""
    })
}

async fn fetch(context: &Context) -> Result<(QueueReport, QueueStatus)> {
    let client = context.connect().await?;
    Ok(tokio::try_join!(client.queues(), client.queue_status())?)
}

/// Each parent before its children.
fn descendants(queue: &QueueReport) -> Vec<&QueueReport> {
    queue.children.iter().flat_map(|child| std::iter::once(child).chain(descendants(child))).collect()
}

/// A path wins over a short name, which must be unique.
fn find<'a>(root: &'a QueueReport, name: &str) -> Option<&'a QueueReport> {
    let all = std::iter::once(root).chain(descendants(root));
    let named: Vec<_> = all.filter(|queue| queue.path.is_named(name)).collect();
    let at = |path: &str| named.iter().copied().find(|queue| queue.path.as_str() == path);
    let only = if let [only] = named[..] { Some(only) } else { None };
    at(name).or_else(|| at(&format!("root.{name}"))).or(only)
}

fn settings<'a>(queue: &QueueReport, status: &'a QueueStatus) -> Option<&'a Queue> {
    status.tree.config.settings(&queue.path, queue.children.is_empty())
}

/// In the order of [`HEADING`]. Hadoop gives a weight of -1 to queues that show a capacity.
fn cells(queue: &QueueReport) -> [String; 8] {
    [
        queue.path.short_name().to_owned(),
        queue.path.to_string(),
        queue.state.to_string(),
        java::share(queue.capacity),
        java::share(queue.used_capacity),
        java::share(queue.maximum_capacity),
        "-1.00".to_owned(),
        queue.max_running.and_then(|it| i32::try_from(it).ok()).unwrap_or(i32::MAX).to_string(),
    ]
}

fn describe(queue: &QueueReport, status: &QueueStatus) -> String {
    let body = match status.tree.config.policy().kind {
        SchedulerKind::Capacity => {
            format!("Scheduler Name : CapacityScheduler\n{}", by_capacity(queue))
        }
        SchedulerKind::Fair => format!("Scheduler Name : FairScheduler\n{}", by_fair_share(queue, status)),
        SchedulerKind::Fifo => by_capacity(queue),
    };
    format!("Queue Information : \n{body}")
}

fn by_capacity(queue: &QueueReport) -> String {
    let mut text = String::new();
    for (label, cell) in HEADING.into_iter().zip(cells(queue)) {
        let indent = if label.starts_with("Queue") { "" } else { "\t" };
        text += &format!("{indent}{label} : {cell}\n");
    }
    let labels = match &queue.labels {
        LabelAccess::All => "*".to_owned(),
        LabelAccess::Only(labels) => {
            java::in_hash_order(labels.iter().map(Label::to_string), String::clone).join(",")
        }
    };
    text + &java::fields(&[
        ("Default Node Label expression", &java::partition(queue.default_label.as_ref())),
        ("Accessible Node Labels", &labels),
        ("Preemption", &preemption(queue)),
        ("Intra-queue Preemption", &"disabled"),
    ])
}

fn by_fair_share(queue: &QueueReport, status: &QueueStatus) -> String {
    let figures = status.totals().get(&queue.path).map(QueueUse::overall).unwrap_or_default();
    let allotment = settings(queue, status).map(|settings| &settings.allotment);
    let weight = match allotment.map(|it| it.share.of(ResourceName::memory())) {
        Some(Portion::Weight(weight)) => weight,
        _ => 0.0,
    };
    let floor = allotment.map(|it| it.floor.times(status.answered().max(1))).unwrap_or_default();
    let amount = |it: &Resources| format!("<memory : {}, vCores:{}>", it.memory_mib, it.vcores);
    let fields = java::fields(&[
        ("Weight", &format!("{weight:.2}")),
        ("State", &queue.state),
        ("MinResource", &amount(&floor)),
        ("MaxResource", &amount(&figures.maximum)),
        ("ReservedResource", &amount(&figures.reserved)),
        ("SteadyFairShare", &amount(&figures.guaranteed)),
        ("Queue Preemption", &preemption(queue)),
    ]);
    format!("Queue Name : {}\n{fields}", queue.path)
}

fn preemption(queue: &QueueReport) -> &'static str {
    if queue.preemptable { "enabled" } else { "disabled" }
}

fn list(queues: Vec<&QueueReport>) -> String {
    let (heading, rows) = (HEADING.map(str::to_owned), Vec::from_iter(queues.into_iter().map(cells)));
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| java::length(&row[column]) + 2).max();
    let widths: [usize; 8] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; 8]| {
        row.iter().zip(widths).map(|(cell, width)| format!("|{cell:^width$}")).collect::<String>() + "|\n"
    };
    let rule = format!("+{}+\n", widths.map(|width| "-".repeat(width)).join("+"));
    let (title, whole) = (format!("{} queues were found", rows.len()), rule.len() - "++\n".len());

    let mut text = format!("+{}+\n|{title:^whole$}|\n{rule}{}{rule}", "-".repeat(whole), line(&heading));
    text.extend(rows.iter().map(line));
    if rows.is_empty() { text } else { text + &rule }
}
