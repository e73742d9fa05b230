//! A stacked area chart of a [`Trend`].

use std::fmt::Write;
use std::time::Duration;

use maud::{Markup, html};

use crate::api::trend::{Point, Trend};
use crate::words::{ago, span};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
const SPAN_STEP_MILLIS: u64 = 60_000;
/// The style sheet has a colour for each.
pub(super) const MOST_LAYERS: usize = 8;

/// A point's amounts from the bottom up, and the line above them if there is one.
type Reading = (Vec<u64>, Option<u64>);

pub(super) struct Chart<'a> {
    pub(super) title: &'a str,
    pub(super) read: &'a dyn Fn(&Point) -> Reading,
    pub(super) text: &'a dyn Fn(u64) -> String,
}

struct Column {
    at_ms: u64,
    x: f64,
    /// 0, then the top of each layer.
    edges: Vec<u64>,
    line: Option<u64>,
}

impl Column {
    fn total(&self) -> u64 {
        self.edges.last().copied().unwrap_or(0)
    }
}

impl Chart<'_> {
    pub(super) fn render(&self, trend: &Trend) -> Markup {
        let end = trend.points.last().map_or(0, |point| point.at_ms);
        // A young federation's past fills the width.
        let known = end.saturating_sub(trend.points.first().map_or(0, |point| point.at_ms));
        let span_ms = known.next_multiple_of(SPAN_STEP_MILLIS).max(SPAN_STEP_MILLIS).min(trend.span_ms);
        let column = |point: &Point| {
            let (amounts, line) = (self.read)(point);
            let tops = amounts.into_iter().scan(0_u64, |sum, amount| {
                *sum = sum.saturating_add(amount);
                Some(*sum)
            });
            let x = WIDTH * (1.0 - end.saturating_sub(point.at_ms) as f64 / span_ms as f64).max(0.0);
            Column { at_ms: point.at_ms, x, edges: [0].into_iter().chain(tops).collect(), line }
        };
        let columns: Vec<_> = trend.points.iter().map(column).collect();
        let top = columns.iter().map(|it| it.total().max(it.line.unwrap_or(0))).max().unwrap_or(0);
        let y = |amount: u64| HEIGHT - (HEIGHT - 2.0) * amount as f64 / top.max(1) as f64;
        // Nothing is drawn across a time of which nothing is known.
        let runs = columns.chunk_by(|a, b| b.at_ms.saturating_sub(a.at_ms) <= 3 * trend.step_ms);
        let area = |layer: usize| {
            let outline = |run: &[Column]| {
                let upper = run.iter().map(|it| (it.x, y(it.edges[layer + 1])));
                path(upper.chain(run.iter().rev().map(|it| (it.x, y(it.edges[layer])))))
            };
            runs.clone().map(outline).collect::<String>()
        };
        let line: String =
            runs.clone().map(|run| path(run.iter().filter_map(|it| Some((it.x, y(it.line?)))))).collect();
        let layers = columns.iter().map(|it| it.edges.len() - 1).min().unwrap_or(0);
        let reading = |it: &Column| {
            (self.text)(it.total())
                + &it.line.map(|line| format!(" of {}", (self.text)(line))).unwrap_or_default()
        };
        let (now, step) =
            (columns.last().map(reading).unwrap_or_default(), WIDTH * trend.step_ms as f64 / span_ms as f64);
        html! {
            figure.chart {
                figcaption { (self.title) strong { (now) } }
                div.plot {
                    @if top > 0 { span.peak { ((self.text)(top)) } }
                    svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label={ (self.title) ": now " (now) ", at most " ((self.text)(top)) } {
                        @for layer in 0..layers { path class={ "layer c" (layer) } d=(area(layer)) {} }
                        path.limit d=(line) {}
                        @for it in &columns {
                            rect x=(format!("{:.1}", it.x - step / 2.0)) width=(format!("{step:.1}")) height=(HEIGHT) {
                                title { (reading(it)) ", " (ago(Duration::from_millis(end.saturating_sub(it.at_ms)))) }
                            }
                        }
                    }
                }
                div.axis { span { (span(Duration::from_millis(span_ms))) " ago" } span { "now" } }
            }
        }
    }
}

fn path(points: impl Iterator<Item = (f64, f64)>) -> String {
    points.fold(String::new(), |mut path, (x, y)| {
        let command = if path.is_empty() { 'M' } else { 'L' };
        let _ = write!(path, "{command}{x:.1} {y:.1}");
        path
    })
}
