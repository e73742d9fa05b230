//! `app why`.

use steelwool_model::{ApplicationReport, Blocker, Wait};

use crate::failure::Result;
use crate::json;
use crate::output::{self, fields, printable};

pub(super) fn print(report: &ApplicationReport, as_json: bool) -> Result {
    let summary = summary(report);
    if as_json {
        return output::print_json(&json::Why::new(report, &summary));
    }
    let mut sections = vec![summary.lines().map(|line| printable(line) + "\n").collect::<String>()];
    sections.extend(report.waits.iter().map(explain));
    output::print(&sections.join("\n"))
}

pub(crate) fn explain(wait: &Wait) -> String {
    // Nothing is known of what waits there.
    if wait.blocker == Blocker::SubclusterSilent {
        return fields([("Warning", wait.to_string())]);
    } else if wait.count == 0 {
        return fields([("Note", wait.to_string())]);
    }
    fields([
        ("Waiting", format!("{}, in {}", wait.subject(), wait.subcluster)),
        ("Reason", wait.reason()),
        ("Remedy", wait.blocker.remedy().unwrap_or_default().to_owned()),
    ])
}

pub(crate) fn summary(report: &ApplicationReport) -> String {
    let ApplicationReport { id, state, queue, .. } = report;
    if state.has_ended() {
        let ending =
            super::verdict(report).map_or_else(|how| how.to_string(), |()| format!("{id} succeeded"));
        return format!("Nothing waits, since it has ended. {ending}");
    }
    format!("{id} is {state} in queue {queue}: {}.", report.situation())
}
