//! `/nodes/<subcluster>/<id>`.

use maud::{Markup, html};

use super::parts::{Action, Measure, ago, empty, fact, lasted, size};
use super::{Page, containers, links, nodes};
use crate::api::application::Container;
use crate::api::nodes::{self as api, Node, NodeDetail};
use crate::failure::Result;
use crate::visit::Visit;
use crate::words::counted;

pub(super) async fn page(visit: &Visit, (subcluster, id): (String, String)) -> Result<Page> {
    let NodeDetail { node, containers } = api::read_one(visit, &subcluster.parse()?, &id).await?;
    let body = html! {
        div #heading .heading {
            div { h1 { (node.name) " " (nodes::state(&node)) } p.id { (node.id) } }
            div.actions { @if !node.stale && node.state != "LOST" { (action(&node)) } }
        }
        @if node.state == "DECOMMISSIONING" {
            p #draining .banner.warning {
                "It takes no new work, and leaves once nothing needs it"
                @if let Some(at) = node.drain_deadline_ms { ", or in " (lasted(visit, visit.now.0, Some(at))) " at the latest" } "."
            }
        }
        @if !node.health_report.is_empty() { section #health .card.verdict.critical { h2 { "Health" } pre { (node.health_report) } } }
        (facts(visit, &node))
        section #containers .card {
            header { h2 { "Containers" } }
            @match containers.as_deref() {
                None => (empty("Not known", html! { "Its subcluster does not answer." })),
                Some([]) => (empty("No containers", html! { "Nothing holds room on this node." })),
                Some(containers) => (table(visit, containers)),
            }
        }
    };
    Ok(Page::live(node.name, body))
}

fn action(node: &Node) -> Markup {
    let address = |verb| format!("/api/v1{}/{verb}", links::node(&node.subcluster, &node.id));
    if node.state.starts_with("DECOMMISSION") {
        let action = Action {
            label: "Recommission",
            question: "Take this node back?",
            is_destructive: false,
            address: address("recommission"),
        };
        return action.render(html! { p { strong { (node.name) } " gets new work again." } });
    }
    Action { label: "Drain", question: "Drain this node?", is_destructive: true, address: address("drain") }.render(html! {
        p { strong { (node.name) } " gets no new work, and leaves once nothing needs it. It has " (counted(node.containers, "container")) "." }
        label {
            "End what still runs after"
            select name="timeout" {
                option value="" { "Never" } option value="24h" { "A day" } option value="1h" { "An hour" }
                option value="10m" { "10 minutes" } option value="0s" { "At once" }
            }
        }
    })
}

fn facts(visit: &Visit, node: &Node) -> Markup {
    let gauge = |measure: Measure| measure.gauge(&node.used, &node.capacity);
    html! {
        dl #facts .card.facts {
            (fact("Memory", gauge(Measure::Memory)))
            (fact("Vcores", gauge(Measure::Vcores)))
            @for name in node.capacity.resources.keys() { (fact(name, gauge(Measure::Other(name.clone())))) }
            (fact("Subcluster", html! { a href=(links::subcluster(&node.subcluster)) { (node.subcluster) } span.soft { " in site " (node.site) } }))
            (fact("Rack", html! { a href=(links::nodes(&[("subcluster", &node.subcluster), ("rack", &node.rack)])) { (node.rack) } }))
            @if let Some(label) = &node.label { (fact("Label", html! { (label) })) }
            @if node.spot { (fact("Spot", html! { "It may be taken away" })) }
            @if let Some(at) = node.last_heard_at_ms { (fact("Last heard", ago(visit, at))) }
            @if !node.isolation.is_empty() { (fact("Isolation", html! { (node.isolation) })) }
        }
    }
}

fn table(visit: &Visit, all: &[Container]) -> Markup {
    html! {
        div.scrolls { table {
            thead { tr { th { "Application" } th { "Container and log" } th.minor { "Size" } th.number.minor { "Granted" } } }
            tbody { @for it in all { tr id=(it.id) {
                td { a.row-link.id href=(links::application(&it.application)) { (it.application) } }
                td { a.id href=(containers::log(&it.application, it)) { (containers::name(it)) } }
                td.minor { (size(&it.size)) }
                td.number.minor { (ago(visit, it.granted_at_ms)) }
            } } }
        } }
    }
}
