//! The map of nodes. The more there are, the smaller each is drawn.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};

use super::links;
use super::parts::Measure;
use crate::api::node_map::{Cell, Rack, Region};
use crate::visit::Visit;
use crate::words::counted;

/// Up to so many, each node has its name on it.
const MOST_TILES: usize = 60;
/// Up to so many, each is a link. Beyond that a rack is one picture, and one link.
const MOST_CELLS: usize = 1500;
/// A dot and its gap, in pixels.
const PITCH: usize = 7;

/// The classes that the style sheet has colours for, with what they mean.
const LEGEND: [(&str, &str); 10] = [
    ("u0", "idle"),
    ("u1", "up to 25%"),
    ("u2", "50%"),
    ("u3", "75%"),
    ("u4", "95%"),
    ("u5", "full"),
    ("draining", "draining"),
    ("unhealthy", "unhealthy"),
    ("silent", "silent"),
    ("gone", "gone"),
];

pub(super) fn legend() -> Markup {
    html! { ul.legend { @for (class, meaning) in LEGEND { li { i.(class) {} (meaning) } } } }
}

pub(super) fn map(visit: &Visit, regions: &[Region], measure: &Measure) -> Markup {
    let count = |region: &Region| region.racks.iter().map(|rack| rack.nodes.len()).sum::<usize>();
    let total: usize = regions.iter().map(count).sum();
    html! {
        @for site in regions.chunk_by(|a, b| a.site == b.site) {
            div.site {
                h3 { "Site " (site[0].site) }
                div.regions { @for region in site {
                    div.region.stale[region.stale] style={ "flex-grow:" (count(region)) } {
                        h4 {
                            a href=(visit.with(&[("subcluster", &region.subcluster)])) { (region.subcluster) }
                            span.soft { " " (counted(count(region) as u64, "node")) @if region.stale { ", as last seen" } }
                        }
                        div.racks { @for it in &region.racks { (rack(visit, &region.subcluster, it, measure, total)) } }
                    }
                } }
            }
        }
    }
}

fn rack(
    visit: &Visit,
    subcluster: &str,
    Rack { name, nodes }: &Rack,
    measure: &Measure,
    total: usize,
) -> Markup {
    let address = visit.with(&[("subcluster", subcluster), ("rack", name)]);
    let label = name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name);
    let describe = |it: &Cell| {
        format!(
            "{}: {}, {}% of its memory and {}% of its vcores",
            it.name,
            it.state.to_lowercase(),
            it.memory_percent,
            it.vcores_percent
        )
    };
    // Five rows make a usual rack a neat block, and a huge one is about four times as wide as high.
    let columns = nodes.len().div_ceil(5).min((nodes.len() * 4).isqrt()).max(8);
    html! {
        @if total > MOST_CELLS {
            a.rack.dots href=(address) title={ (name) ": " (counted(nodes.len() as u64, "node")) } { (dots(nodes, columns, measure)) span { (label) } }
        } @else {
            div.rack {
                a href=(address) title=(name) { (label) }
                @if total > MOST_TILES {
                    div.cells style={ "max-width:" (columns * 16) "px" } { @for it in nodes {
                        a.(colour(it, measure)) href=(links::node(subcluster, &it.id)) title=(describe(it)) tabindex="-1" {}
                    } }
                } @else {
                    div.named { @for it in nodes {
                        a.(colour(it, measure)) href=(links::node(subcluster, &it.id)) title=(describe(it)) {
                            span { (it.name) } @if it.state == "RUNNING" { (fullness(it, measure)) "%" } @else { (it.state.to_lowercase()) }
                        }
                    } }
                }
            }
        }
    }
}

/// One path for each colour, so that ten thousand nodes are a few thousand elements.
fn dots(nodes: &[Cell], columns: usize, measure: &Measure) -> Markup {
    let mut paths = BTreeMap::<_, String>::new();
    for (at, node) in nodes.iter().enumerate() {
        let (x, y, side) = (at % columns * PITCH, at / columns * PITCH, PITCH - 1);
        let _ = write!(paths.entry(colour(node, measure)).or_default(), "M{x} {y}h{side}v{side}h-{side}z");
    }
    let (width, height) = (columns * PITCH, nodes.len().div_ceil(columns) * PITCH);
    html! { svg width=(width) viewBox={ "0 0 " (width) " " (height) } aria-hidden="true" { @for (class, outline) in paths { path.(class) d=(outline) {} } } }
}

fn fullness(node: &Cell, measure: &Measure) -> u64 {
    if *measure == Measure::Vcores { node.vcores_percent } else { node.memory_percent }
}

fn colour(node: &Cell, measure: &Measure) -> &'static str {
    match (node.state, fullness(node, measure)) {
        ("RUNNING", 0) => "u0",
        ("RUNNING", ..=25) => "u1",
        ("RUNNING", ..=50) => "u2",
        ("RUNNING", ..=75) => "u3",
        ("RUNNING", ..=95) => "u4",
        ("RUNNING", _) => "u5",
        ("DECOMMISSIONING", _) => "draining",
        ("UNHEALTHY", _) => "unhealthy",
        ("SILENT", _) => "silent",
        _ => "gone",
    }
}
