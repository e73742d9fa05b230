//! `/`.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::chart::{Chart, MOST_LAYERS};
use super::parts::{Measure, ago, badge, bar, empty, lasted, percent, plain_choices, prose};
use super::{Page, applications, links};
use crate::api::applications::Application;
use crate::api::overview::{self, Highlights, Overview};
use crate::api::subclusters::{Burst, Subcluster};
use crate::api::trend::{self, Point, Trend};
use crate::api::{Concern, Level, Severity, Subject};
use crate::failure::Result;
use crate::visit::Visit;
use crate::words::{counted, memory, number};

const CONCERNS_IN_VIEW: usize = 5;

pub(super) async fn page(visit: &Visit) -> Result<Page> {
    let query = visit.query()?;
    let (overview, trend) = tokio::try_join!(overview::read(visit), trend::read(visit, &query))?;
    let bursts: Vec<_> = overview.subclusters.iter().filter_map(|it| it.burst.as_ref()).collect();
    let body = html! {
        h1.unseen { "Overview" }
        @if overview.subclusters.is_empty() {
            section.card { (empty("No subcluster has joined yet", prose("Start a ResourceManager whose `routers` names this Router."))) }
        } @else {
            (attention(&overview.attention))
            (tiles(&overview, &bursts))
            (charts(visit, &trend, &overview.subclusters))
            (sites(&overview.subclusters))
            @if let Some(highlights) = &overview.applications { (short_lists(visit, highlights)) }
        }
    };
    Ok(Page::live("Overview", body))
}

fn attention(concerns: &[Concern]) -> Markup {
    let item = |concern: &Concern| {
        let subcluster = concern.subcluster.as_deref().unwrap_or_default();
        let address = match concern.about {
            Subject::Subcluster => links::subcluster(subcluster),
            Subject::Nodes => links::nodes(&[("subcluster", subcluster)]),
            Subject::Lost => links::nodes(&[("subcluster", subcluster), ("state", "lost")]),
            Subject::Waiting => links::applications(&[("status", "waiting"), ("sort", "duration")]),
        };
        let tone = match concern.severity {
            Severity::Critical => "critical",
            Severity::Warning => "warning",
            Severity::Notice => "quiet",
        };
        html! { a.banner.(tone) href=(address) { (prose(&concern.message)) } }
    };
    let (first, rest) = concerns.split_at(concerns.len().min(CONCERNS_IN_VIEW));
    html! {
        section #attention aria-label="Needs attention" {
            @if concerns.is_empty() { p.banner.good { "Nothing needs attention." } }
            @for concern in first { (item(concern)) }
            @if !rest.is_empty() { details { summary { (rest.len()) " more" } @for concern in rest { (item(concern)) } } }
        }
    }
}

fn tiles(Overview { total, subclusters, applications, .. }: &Overview, bursts: &[&Burst]) -> Markup {
    let nodes = |count: fn(&Subcluster) -> u32| {
        subclusters.iter().filter(|it| it.level.is_some()).map(|it| u64::from(count(it))).sum::<u64>()
    };
    let money = |amount: fn(&Burst) -> f64| format!("{:.2}", bursts.iter().map(|it| amount(it)).sum::<f64>());
    let resource = |name: &str, measure: Measure| {
        let [capacity, used, waiting] =
            [&total.capacity, &total.used, &total.waiting].map(|size| measure.of(size));
        html! {
            a.tile href="/queues" {
                h2 { (name) }
                strong { (format!("{:.0}%", percent(used, capacity))) (bar(used, capacity)) }
                p { (measure.text(used)) " of " (measure.text(capacity)) @if waiting > 0 { " · " b.warning { (measure.text(waiting)) " pending" } } }
            }
        }
    };
    html! {
        section #tiles .tiles aria-label="Totals" {
            (resource("Memory", Measure::Memory))
            (resource("Vcores", Measure::Vcores))
            a.tile href="/applications" {
                h2 { "Applications" }
                @if let Some(Highlights { counts, .. }) = applications {
                    strong { (number(counts.running)) small { "running" } }
                    p {
                        b.warning[counts.waiting > 0] { (number(counts.waiting)) " waiting" } " · "
                        b.critical[counts.failed > 0] { (number(counts.failed)) " failed in 1h" }
                        @if counts.unknown > 0 { " · " b.critical { (number(counts.unknown)) " unknown" } }
                    }
                } @else { p { "Not known" } }
            }
            a.tile href="/nodes" {
                h2 { "Nodes" }
                strong { (number(nodes(|it| it.nodes))) small { "take work" } }
                @let lost = nodes(|it| if it.burst.is_none() { it.lost_nodes } else { 0 });
                @let (closed, silent) = (nodes(|it| it.closed_nodes), nodes(|it| it.silent_nodes));
                p { b.warning[closed > 0] { (number(closed)) " unhealthy or draining" } " · " b.critical[silent > 0] { (number(silent)) " silent" } @if lost > 0 { " · " b.critical { (number(lost)) " lost" } } }
            }
            @if !bursts.is_empty() {
                a.tile href="/subclusters" {
                    h2 { "Burst" }
                    strong { (number(bursts.iter().map(|it| it.machines).sum::<u64>())) small { "rented, at " (money(|it| it.price_per_hour)) " an hour" } }
                    p {
                        (money(|it| it.spent_this_month))
                        @if bursts.iter().all(|it| it.budget.is_some()) { " of " (money(|it| it.budget.unwrap_or_default())) }
                        " spent this month"
                    }
                }
            }
        }
    }
}

fn charts(visit: &Visit, trend: &Trend, subclusters: &[Subcluster]) -> Markup {
    let has_burst = subclusters.iter().any(|it| it.burst.is_some());
    let names: BTreeSet<_> = trend.points.iter().flat_map(|point| point.subclusters.keys()).collect();
    // Too many to tell apart are drawn as one. The others are in the table's order, so rented nodes lie on top.
    let mut names = Vec::from_iter(names.iter().filter(|_| names.len() <= MOST_LAYERS));
    names.sort_by_key(|name| subclusters.iter().position(|it| it.name == ***name));
    let layers = |point: &Point, amount: &dyn Fn(&Level) -> u64| match names.is_empty() {
        true => vec![point.subclusters.values().map(amount).fold(0, u64::saturating_add)],
        false => names.iter().map(|name| point.subclusters.get(**name).map_or(0, amount)).collect(),
    };
    let in_use = |title, measure: Measure| {
        let capacity = |point: &Point| {
            point.subclusters.values().map(|it| measure.of(&it.capacity)).fold(0, u64::saturating_add)
        };
        let read = |point: &Point| (layers(point, &|it| measure.of(&it.used)), Some(capacity(point)));
        Chart { title, read: &read, text: &|amount| measure.text(amount) }.render(trend)
    };
    html! {
        section #charts .card {
            header {
                h2 { "Use and demand" }
                ul.legend {
                    @for (at, name) in names.iter().enumerate() { li { i class={ "c" (at) } {} (name) } }
                    li { i.limit {} "capacity" }
                }
                (plain_choices(visit, "Time span", "span", [("", "15m"), ("1h", "1h"), ("6h", "6h"), ("24h", "24h")]))
            }
            div.charts {
                (in_use("Memory in use", Measure::Memory))
                (in_use("Vcores in use", Measure::Vcores))
                (Chart { title: "Memory pending", read: &|point| (layers(point, &|it| it.waiting.memory_mib), None), text: &memory }.render(trend))
                @if has_burst {
                    div.neutral { (Chart { title: "Rented machines", read: &|point| (vec![point.rented_machines], None), text: &number }.render(trend)) }
                }
            }
        }
    }
}

fn sites(subclusters: &[Subcluster]) -> Markup {
    html! {
        section #sites .card aria-label="Sites and subclusters" {
            div.scrolls { table {
                thead { tr {
                    th.minor { "Site" } th { "Subcluster" } th { "State" } th.minor { "Leader" } th.number.minor { "Nodes" }
                    th { "Memory" } th.minor { "Vcores" } th.number.minor { "Pending" } th.number.minor { "Applications" }
                } }
                @for site in subclusters.chunk_by(|a, b| a.site == b.site) {
                    tbody { @for (at, it) in site.iter().enumerate() { tr id={ "subcluster-" (it.name) } {
                        @if at == 0 { th.minor scope="rowgroup" rowspan=(site.len()) { (it.site) } }
                        td { a.row-link href=(links::subcluster(&it.name)) { (it.name) } @if it.burst.is_some() { " " span.tag { "elastic" } } }
                        td { (badge(it.state)) }
                        td.minor { (it.leader.as_deref().unwrap_or("none")) }
                        td.number.minor { a href=(links::nodes(&[("subcluster", &it.name)])) { (number(it.nodes)) } }
                        @if let Some(level) = &it.level {
                            td { (Measure::Memory.gauge(&level.used, &level.capacity)) }
                            td.minor { (Measure::Vcores.gauge(&level.used, &level.capacity)) }
                            td.number.minor.warning[level.waiting.memory_mib > 0] { (memory(level.waiting.memory_mib)) }
                        } @else { td.soft { "not known" } td.minor {} td.minor {} }
                        td.number.minor { a href=(links::applications(&[("subcluster", &it.name)])) { (number(it.applications)) } }
                    } } }
                }
            } }
        }
    }
}

fn short_lists(visit: &Visit, highlights: &Highlights) -> Markup {
    let list = |title: &str,
                [status, sort]: [&str; 2],
                all: &[Application],
                none: &str,
                figure: &dyn Fn(&Application) -> Markup| {
        let id = if sort == "pending" { sort } else { status };
        html! {
            section.card id=(id) {
                header { h2 { (title) } a href=(links::applications(&[("status", status), ("sort", sort)])) { "See all" } }
                @if all.is_empty() { p.empty { (none) } }
                ul.rows { @for it in all { li id={ (id) "-" (it.id) } {
                    (applications::name(it)) span.figure { (figure(it)) }
                    p.aside { (applications::gist(it).unwrap_or_else(|| format!("{} in {} · {}", it.user, it.queue, counted(it.containers, "container")))) }
                } } }
            }
        }
    };
    html! {
        div #lists .columns {
            (list("Waiting longest", ["waiting", "duration"], &highlights.longest_waiting, "Every application has started.", &|it| html! { (lasted(visit, it.submitted_at_ms, None)) }))
            (list("Running, with most pending", ["running", "pending"], &highlights.most_pending, "All have what they asked for.", &|it| html! { (memory(it.waiting.memory_mib)) }))
            (list("Failed lately", ["failed", "finished"], &highlights.latest_failed, "None has failed in the last hour.", &|it| ago(visit, it.finished_at_ms.unwrap_or_default())))
            (list("Largest running", ["running", "memory"], &highlights.largest_running, "Nothing is running.", &|it| html! { (memory(it.used.memory_mib)) }))
        }
    }
}
