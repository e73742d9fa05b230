//! `/applications`.

use maud::{Markup, html};
use steelwool_model::abridge;

use super::parts::{
    Sorting, ago, badge, choices, empty, hidden_fields, lasted, pager, prose, select, subcluster_select,
    text_field,
};
use super::{Page, links};
use crate::api::applications::{self, Application, Applications, Query, Status};
use crate::failure::Result;
use crate::visit::Visit;
use crate::words::{capitalised, counted, memory, number};

const FIELDS: [&str; 5] = ["q", "user", "queue", "subcluster", "since"];

pub(super) async fn page(visit: &Visit) -> Result<Page> {
    let query: Query = visit.query()?;
    let Applications { applications, counts, next, previous } = applications::read(visit, &query).await?;
    let all: u64 = counts.each().into_iter().sum();
    let total = query.status.map_or(all, |status| counts.each()[status as usize]);
    let tab = |value, label: &str, count: u64| {
        (value, html! { (capitalised(label)) " " span.soft { (number(count)) } })
    };
    let tabs = Status::ALL.into_iter().zip(counts.each());
    let tabs = tabs.filter(|((status, ..), count)| {
        *status != Status::Unknown || *count > 0 || query.status == Some(*status)
    });
    let tabs = tabs.map(|((_, name, _), count)| tab(name, name, count));
    let sorting = Sorting { visit, default: "submitted", is_ascending: query.is_ascending() };
    let step = |parameter, cursor: Option<String>| cursor.map(|cursor| visit.with(&[(parameter, &cursor)]));
    let body = html! {
        div #heading .heading { h1 { "Applications" } (choices(visit, "Status", "status", [tab("", "all", all)].into_iter().chain(tabs))) }
        form #filters .filters action="/applications" role="search" data-filters {
            (text_field(visit, "q", "Search by name, id, user, type or tag"))
            (text_field(visit, "user", "User"))
            (text_field(visit, "queue", "Queue"))
            (subcluster_select(visit))
            (select(visit, "since", "Time", [("", "Any time"), ("1h", "Last hour"), ("24h", "Last day"), ("7d", "Last week")]))
            (hidden_fields(visit, &FIELDS))
            button.unseen tabindex="-1" { "Apply" }
        }
        section #results .card {
            @if applications.is_empty() { (nothing(visit, total)) } @else {
                div.scrolls { table {
                    thead { tr {
                        (sorting.heading("name", "Application", "")) th { "Status" }
                        (sorting.heading("user", "User", "minor")) (sorting.heading("queue", "Queue", "minor")) th.minor { "Home" }
                        th.number.minor { "Containers" } (sorting.heading("pending", "Pending", "number minor"))
                        (sorting.heading("memory", "Memory", "number minor"))
                        (sorting.heading("submitted", "Submitted", "number")) (sorting.heading("finished", "Ended", "number minor"))
                        (sorting.heading("duration", "Duration", "number minor"))
                    } }
                    tbody { @for application in &applications { (row(visit, application)) } }
                } }
                (pager(&counted(total, "application"), step("before", previous), step("after", next)))
            }
        }
    };
    Ok(Page::live("Applications", body))
}

fn nothing(visit: &Visit, total: u64) -> Markup {
    if total > 0 {
        empty(
            "This page is beyond the end of the list",
            html! { a href=(visit.with(&[])) { "Go to the first page" } },
        )
    } else if FIELDS.iter().chain(&["status"]).any(|name| visit.parameter(name).is_some()) {
        empty("No application matches", html! { a href="/applications" { "Clear the filters" } })
    } else {
        empty(
            "No applications yet",
            prose("Try `steelwool run -n 4 -- hostname`, or submit a Spark, Flink or MapReduce job."),
        )
    }
}

fn row(visit: &Visit, it: &Application) -> Markup {
    html! {
        tr id=(it.id) {
            td.wide { (name(it)) p.aside { span.id { (it.id) } @if let Some(gist) = gist(it) { span.dot { " · " } span title=(gist) { (gist) } } } }
            td { (status(it)) }
            td.minor { a.subtle href=(visit.with(&[("user", &it.user)])) { (it.user) } }
            td.minor { a.subtle href=(visit.with(&[("queue", &it.queue)])) { (it.queue.strip_prefix("root.").unwrap_or(&it.queue)) } }
            td.minor { (it.home) }
            td.number.minor { @if it.containers > 0 { (number(it.containers)) } }
            td.number.minor.warning { @if it.waiting_containers > 0 { span title=(counted(it.waiting_containers, "container")) { (memory(it.waiting.memory_mib)) } } }
            td.number.minor { @if it.containers > 0 { (memory(it.used.memory_mib)) } }
            td.number { (ago(visit, it.submitted_at_ms)) }
            td.number.minor { @if let Some(at) = it.finished_at_ms { (ago(visit, at)) } }
            td.number.minor { (lasted(visit, it.submitted_at_ms, it.finished_at_ms)) }
        }
    }
}

pub(super) fn title(application: &Application) -> &str {
    if application.name.trim().is_empty() { &application.id } else { &application.name }
}

pub(super) fn name(application: &Application) -> Markup {
    html! { a.row-link.name href=(links::application(&application.id)) { bdi { (abridge(title(application), 200)) } } }
}

pub(super) fn status(application: &Application) -> Markup {
    let has_succeeded = application.status == Status::Finished && application.final_status == "SUCCEEDED";
    badge(if has_succeeded { "succeeded" } else { application.status.name() })
}

/// The first line of why it waits or did not succeed.
pub(super) fn gist(application: &Application) -> Option<String> {
    let line = application.diagnostics.lines().find(|line| !line.trim().is_empty())?;
    // A wait begins with where and for what, and a list has no room for those.
    let reason = line
        .strip_prefix("waiting in ")
        .and_then(|rest| rest.split_once(": "))
        .map_or(line, |(_, reason)| reason);
    // So does the failure of a task of `steelwool run`.
    let reason =
        match reason.split_once(" on node ").and_then(|(what, rest)| Some((what, rest.split_once(": ")?))) {
            Some((what, (place, cause))) if place.contains(" in container_") => format!("{what}: {cause}"),
            _ => reason.to_owned(),
        };
    (!matches!(application.status, Status::Running | Status::Finished)).then(|| abridge(&reason, 400))
}
