//! `app why`.

use steelwool_model::{ApplicationReport, ApplicationState, Blocker, Wait};

use crate::failure::Result;
use crate::json;
use crate::output::{self, counted, fields, printable};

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

fn summary(report: &ApplicationReport) -> String {
    let ApplicationReport { id, state, queue, home, .. } = report;
    if state.has_ended() {
        let ending =
            super::verdict(report).map_or_else(|how| how.to_string(), |()| format!("{id} succeeded"));
        return format!("Nothing waits, since it has ended. {ending}");
    }
    let held = counted(report.usage.containers, "container");
    let notes = || report.waits.iter().map(|wait| (&wait.subcluster, &wait.blocker));
    let situation = match state {
        _ if notes().any(|note| note == (home, &Blocker::SubclusterSilent)) => format!(
            "its home {home} does not answer, and it waits for that; if {home} is gone for good, an operator can \
             run `steelwool federationadmin declare-lost {home}`"
        ),
        _ if notes().any(|(_, blocker)| matches!(blocker, Blocker::Homeless(_))) => {
            "it has no home".to_owned()
        }
        _ if report.waits.iter().any(|wait| wait.master) => {
            "its ApplicationMaster has not started".to_owned()
        }
        _ if report.waits.iter().any(|wait| wait.count > 0) => format!("it holds {held} and waits for more"),
        _ if notes().any(|(_, blocker)| matches!(blocker, Blocker::Barred(_))) => {
            format!("it holds {held}, and the policies now limit where it can get more")
        }
        _ if !report.waits.is_empty() => "not all is known of it".to_owned(),
        ApplicationState::Submitted => format!("it is stored, and waits for subcluster {home} to take it"),
        ApplicationState::Accepted if report.unmanaged => {
            "it waits for its submitter to start and register its ApplicationMaster".to_owned()
        }
        ApplicationState::Accepted => {
            format!("its ApplicationMaster has yet to register; if that lasts, see `steelwool app logs {id}`")
        }
        _ => format!("it holds {held} and waits for nothing"),
    };
    format!("{id} is {state} in queue {queue}: {situation}.")
}
