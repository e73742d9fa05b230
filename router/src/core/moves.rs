//! Finding another home for an application whose master has not started.

use std::collections::BTreeSet;

use steelwool_federation_store::ApplicationRow;
use steelwool_model::presence::{ForecastAnswer, ForecastQuery, Nominee};
use steelwool_model::{Blocker, SubclusterNumber};
use steelwool_policies::Needs;

use super::Directory;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Stay,
    /// Its home may no longer have it. It goes wherever the policy sends it, or waits between homes.
    Leave,
    /// Withdraw it for this subcluster, if [`would_start`] holds for that one's answer to the query.
    ///
    /// A load says nothing of the limits of the queue and the user, so only the subcluster can tell.
    Try(SubclusterNumber, Box<ForecastQuery>),
}

/// `full` are the subclusters that have just turned down an application like it.
pub fn plan_move(
    directory: &Directory,
    row: &ApplicationRow,
    nominee: &Nominee,
    full: &BTreeSet<SubclusterNumber>,
) -> Move {
    if row.generation != nominee.generation || row.is_between_homes() || row.report.state.has_ended() {
        return Move::Stay;
    }
    let (submission, placed) = (&row.submission, nominee.placed.clone());
    let needs = Needs::of(directory.queues(), &submission.user, &submission.spec, &placed);
    match needs.route.bar_to_home(&row.report.home) {
        Some(bar) if bar.is_binding() || directory.has_candidate(&needs, &BTreeSet::new()) => {
            return Move::Leave;
        }
        None if needs.route.moves_waiting() => {}
        _ => return Move::Stay,
    }
    let home = directory.home_among(row.id(), &needs, |it| {
        it.member.number != row.home && !full.contains(&it.member.number) && needs.fit_at_once(it)
    });
    let query =
        ForecastQuery { user: submission.user.clone(), placed, is_home: true, tasks: None, label: None };
    home.map_or(Move::Stay, |home| Move::Try(home.number, Box::new(query)))
}

pub fn would_start(answer: &ForecastAnswer) -> bool {
    answer.refusal.is_none() && answer.waits.iter().all(|wait| wait.blocker == Blocker::Nothing)
}
