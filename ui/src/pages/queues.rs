//! `/queues`.

use maud::{Markup, html};

use super::parts::{Measure, badge, hidden_fields, percent, plain_choices, select, size, subcluster_select};
use super::{Page, links};
use crate::api::queues::{self, Queue, QueueUser, Queues};
use crate::failure::Result;
use crate::visit::Visit;
use crate::words::{counted, number};

const MOST_ROWS: usize = 400;

pub(super) async fn page(visit: &Visit) -> Result<Page> {
    let Queues { labels, queues, subclusters, users, .. } = queues::read(visit, &visit.query()?).await?;
    let (top, measure) = (&queues[0], Measure::chosen(visit));
    let others = top.maximum.resources.keys().map(|name| (name.as_str(), name.as_str()));
    let depth = |queue: &Queue| queue.path[top.path.len()..].matches('.').count();
    // A large tree is cut at the deepest level that fits.
    let fits = |limit: &usize| queues.iter().filter(|it| depth(it) <= *limit).count() <= MOST_ROWS;
    let deepest = (1..=queues.iter().map(depth).max().unwrap_or(0)).take_while(fits).last().unwrap_or(1);
    let shown: Vec<_> = queues.iter().filter(|it| depth(it) <= deepest).collect();
    let in_subclusters: Vec<_> = subclusters.iter().filter_map(|it| it.queue.as_ref()).collect();

    let body = html! {
        div #heading .heading {
            h1 { a href=(visit.with(&[("queue", "")])) { "Queues" } (trail(visit, &top.path)) }
            div.filters {
                form action="/queues" data-filters {
                    (subcluster_select(visit))
                    @if !labels.is_empty() { (select(visit, "label", "Partition", [("", "All partitions")].into_iter().chain(labels.iter().map(|it| (it.as_str(), it.as_str()))))) }
                    (hidden_fields(visit, &["subcluster", "label"]))
                }
                (plain_choices(visit, "Resource", "resource", [("", "Memory"), ("vcores", "Vcores")].into_iter().chain(others)))
            }
        }
        section #tree .card {
            header {
                h2 { @match visit.parameter("subcluster") { Some(name) => { "In " (name) }, None => "Over all subclusters" } }
                ul.legend { li { i.used {} "used" } li { i.pending {} "pending" } li { i.guarantee {} "guaranteed" } li { i.maximum {} "maximum" } }
            }
            (table("Queue", html! { @let scale = scale(&shown, &measure); @for it in &shown {
                tr id={ "queue-" (it.path) } {
                    td style={ "padding-left:" (1 + depth(it)) "em" } {
                        a.row-link href=(visit.with(&[("queue", &it.path)])) title=(it.path) { (it.path.rsplit('.').next().unwrap_or_default()) }
                        @if it.state != "RUNNING" { " " (badge(it.state)) }
                        @if it.auto_created { " " span.tag { "automatic" } }
                    }
                    (cells(it, &measure, scale))
                }
            } }))
            @if shown.len() < queues.len() { p.pager.soft { (counted((queues.len() - shown.len()) as u64, "deeper queue")) " not shown. Open a queue to see what is beneath it." } }
        }
        section #by-subcluster .card {
            header { h2 { (top.path) " in each subcluster" } }
            (table("Subcluster", html! { @let scale = scale(&in_subclusters, &measure); @for it in &subclusters {
                tr {
                    td { a.row-link href=(visit.with(&[("subcluster", &it.subcluster)])) { (it.subcluster) } }
                    @match &it.queue { Some(queue) => (cells(queue, &measure, scale)), None => td.soft colspan="6" { "It does not answer, or does not have this queue." } }
                }
            } }))
        }
        @if !users.is_empty() { (users_of(top, &users)) }
    };
    Ok(Page::live("Queues", body))
}

fn trail(visit: &Visit, path: &str) -> Markup {
    let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]).skip(1);
    html! { @for end in ends { " / " a href=(visit.with(&[("queue", &path[..end])])) { (path[..end].rsplit('.').next().unwrap_or_default()) } } }
}

fn table(subject: &str, rows: Markup) -> Markup {
    html! {
        div.scrolls { table.shares {
            thead { tr {
                th { (subject) } th { span.unseen { "Shares" } } th.number { "Used" } th.number.minor { "Pending" } th.number.minor { "Guaranteed" }
                th.number.minor { "Maximum" } th.number.minor { "Applications" }
            } }
            tbody { (rows) }
        } }
    }
}

/// What a whole bar stands for. Demand may be many times the capacity, so it gets at most a quarter on top.
fn scale(queues: &[&Queue], measure: &Measure) -> u64 {
    let room = queues.iter().map(|it| measure.of(&it.maximum).max(measure.of(&it.used))).max().unwrap_or(0);
    let demand = queues
        .iter()
        .map(|it| measure.of(&it.used).saturating_add(measure.of(&it.waiting)))
        .max()
        .unwrap_or(0);
    demand.clamp(room, room.saturating_add(room / 4))
}

fn cells(queue: &Queue, measure: &Measure, scale: u64) -> Markup {
    let [used, waiting, guaranteed, maximum] =
        [&queue.used, &queue.waiting, &queue.guaranteed, &queue.maximum].map(|it| measure.of(it));
    let width = |amount| format!("width:{:.2}%", percent(amount, scale));
    html! {
        td.wide { div.share aria-hidden="true" {
            i.maximum style=(width(maximum)) {}
            @if waiting > 0 { i.pending style=(width(used.saturating_add(waiting))) {} }
            i.used style=(width(used)) {}
            @if guaranteed > 0 { i.guarantee style=(width(guaranteed)) {} }
        } }
        td.number { (measure.text(used)) }
        td.number.minor.warning[waiting > 0] { (measure.text(waiting)) }
        td.number.minor { (measure.text(guaranteed)) }
        td.number.minor { (measure.text(maximum)) }
        td.number.minor { (applications(&[("queue", &queue.path)], queue.running_applications, queue.pending_applications)) }
    }
}

fn applications(filters: &[(&str, &str)], running: u32, pending: u32) -> Markup {
    html! { a href=(links::applications(filters)) { (number(running)) } @if pending > 0 { " " span.warning title="Held back by a limit" { "+" (number(pending)) } } }
}

fn users_of(queue: &Queue, users: &[QueueUser]) -> Markup {
    html! {
        section #users .card {
            header { h2 { "Users of " (queue.path) } }
            div.scrolls { table {
                thead { tr { th { "User" } th { "Used" } th.number { "Applications" } } }
                tbody { @for it in users { tr {
                    td { (it.user) } td { (size(&it.used)) }
                    td.number { (applications(&[("queue", &queue.path), ("user", &it.user)], it.running_applications, it.pending_applications)) }
                } } }
            } }
        }
    }
}
