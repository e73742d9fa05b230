//! `/nodes`.

use maud::{Markup, html};
use steelwool_model::NodeState;

use super::parts::{
    Measure, Sorting, badge, choices, empty, hidden_fields, pager, plain_choices, prose, subcluster_select,
    text_field,
};
use super::{Page, links, node_map};
use crate::api::nodes::{Filter, Inventory, Node, Nodes, Paging, UNKNOWN};
use crate::failure::Result;
use crate::visit::Visit;
use crate::words::{capitalised, number};

const FIELDS: [&str; 3] = ["q", "subcluster", "rack"];

pub(super) async fn page(visit: &Visit) -> Result<Page> {
    let (filter, paging): (Filter, Paging) = (visit.query()?, visit.query()?);
    let inventory = Inventory::take(visit).await?;
    let (Nodes { nodes, counts, page, pages }, regions) =
        (inventory.list(&filter, &paging)?, inventory.map(&filter)?);
    let present = counts
        .iter()
        .filter(|(state, _)| !["LOST", "DECOMMISSIONED"].contains(state))
        .map(|(_, count)| count)
        .sum();
    let states: Vec<_> = NodeState::ALL
        .iter()
        .map(|state| state.as_str())
        .chain([UNKNOWN])
        .filter_map(|state| Some((state.to_lowercase(), *counts.get(state)?)))
        .collect();
    let tab = |label: &str, count: u64| html! { (capitalised(label)) " " span.soft { (number(count)) } };
    let tabs = states.iter().map(|(state, count)| (state.as_str(), tab(state, *count)));
    let sorting = Sorting { visit, default: "state", is_ascending: paging.is_ascending() };
    let step =
        |to: usize| (1..=pages).contains(&to).then(|| visit.with(&[("page", &to.to_string())]) + "#list");

    let body = html! {
        div #heading .heading { h1 { "Nodes" } (choices(visit, "State", "state", [("", tab("present", present))].into_iter().chain(tabs))) }
        form #filters .filters action="/nodes" role="search" data-filters {
            (text_field(visit, "q", "Search by name, address, rack or label"))
            (subcluster_select(visit))
            (text_field(visit, "rack", "Rack"))
            (hidden_fields(visit, &FIELDS))
            button.unseen tabindex="-1" { "Apply" }
        }
        @if nodes.is_empty() {
            section #none .card {
                @if FIELDS.iter().chain(&["state"]).any(|name| visit.parameter(name).is_some()) {
                    (empty("No node matches", html! { a href="/nodes" { "Clear the filters" } }))
                } @else { (empty("No nodes", prose("Start one with `steelwool nm --config FILE`."))) }
            }
        } @else {
            section #map .card {
                header { (plain_choices(visit, "Colour by", "resource", [("", "Memory"), ("vcores", "Vcores")])) (node_map::legend()) }
                (node_map::map(visit, &regions, &Measure::chosen(visit)))
            }
            section #list .card {
                div.scrolls { table {
                    thead { tr {
                        (sorting.heading("name", "Node", "")) (sorting.heading("state", "State", "")) th.minor { "Subcluster" }
                        (sorting.heading("rack", "Rack", "minor")) (sorting.heading("memory", "Memory", "")) (sorting.heading("vcores", "Vcores", "minor"))
                        (sorting.heading("containers", "Containers", "number minor")) th.minor { "Health" }
                    } }
                    tbody { @for node in &nodes { (row(node)) } }
                } }
                (pager(&format!("Page {page} of {pages}"), step(page - 1), step(page + 1)))
            }
        }
    };
    Ok(Page::live("Nodes", body))
}

pub(super) fn state(node: &Node) -> Markup {
    badge(if node.stale { "unknown" } else { node.state })
}

fn row(it: &Node) -> Markup {
    html! {
        tr id={ "node-" (it.subcluster) "-" (it.id) } {
            td { a.row-link href=(links::node(&it.subcluster, &it.id)) { (it.name) } @if let Some(label) = &it.label { " " span.tag { (label) } } }
            td { (state(it)) }
            td.minor { (it.subcluster) }
            td.minor { (it.rack) }
            td { (Measure::Memory.gauge(&it.used, &it.capacity)) }
            td.minor { (Measure::Vcores.gauge(&it.used, &it.capacity)) }
            td.number.minor { (number(it.containers)) }
            td.wide.minor { p.aside title=(it.health_report) { (it.health_report) } }
        }
    }
}
