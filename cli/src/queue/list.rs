//! `queue list`.

use steelwool_model::Resources;
use steelwool_model::queues::QueueStatus;
use steelwool_model::units::format_memory;

use super::Standing;
use super::totals::{Total, totals};
use crate::failure::Result;
use crate::output;

pub(super) fn print(status: &QueueStatus, as_json: bool) -> Result {
    for complaint in Standing::of(status).filter_map(|standing| standing.complaint()) {
        output::say(&format!("warning: {complaint}"));
    }
    for note in Standing::of(status).filter_map(|standing| standing.note()) {
        output::say(&format!("note: {note}"));
    }
    let totals = totals(status);
    if as_json {
        return output::print_json(&totals);
    }
    let whole = totals.first().map_or(0, |root| root.maximum.memory_mib);
    let share = |part: &Resources| match whole {
        0 => "-".to_owned(),
        _ => format!(
            "{} ({:.0}%)",
            format_memory(part.memory_mib),
            part.memory_mib as f64 * 100.0 / whole as f64
        ),
    };
    let row = |queue: &Total| {
        [
            "  ".repeat(queue.path.depth()) + queue.path.short_name(),
            share(&queue.guaranteed),
            share(&queue.maximum),
            format_memory(queue.used.memory_mib),
            format_memory(queue.waiting.memory_mib),
            queue.describe_applications(),
            queue.describe_state(),
        ]
    };
    let heading = ["QUEUE", "GUARANTEED", "MAXIMUM", "USED", "WAITING", "APPLICATIONS", "STATE"];
    output::print(&output::table(heading, totals.iter().map(row)))
}
