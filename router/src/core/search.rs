//! Puts a page of a search together from the subclusters' listings and the store.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::presence::Listing;
use steelwool_model::search::{Found, Search, Status};
use steelwool_model::{ApplicationId, ApplicationReport, Usage};

use super::last_known;

/// What the store said, after the listings were made.
#[derive(Default)]
pub(crate) struct Stored {
    /// As if there were only the history.
    pub page: Vec<ApplicationReport>,
    pub counts: BTreeMap<Status, u64>,
    /// Those in the history that a listing may still have.
    pub just_ended: BTreeSet<ApplicationId>,
    /// Live ones that no listing need have, whether or not they match.
    pub untold: Vec<(Status, ApplicationReport)>,
}

pub(crate) fn merge_search(search: &Search, listings: &[&Listing], stored: Stored) -> Found {
    let Stored { page, mut counts, just_ended, untold } = stored;
    let mut elsewhere = BTreeMap::<ApplicationId, Usage>::new();
    for (guest, usage) in listings.iter().flat_map(|listing| &listing.guests) {
        *elsewhere.entry(*guest).or_default() += usage;
    }
    let mut untold: BTreeMap<_, _> =
        untold.into_iter().map(|(status, report)| (report.id, (status, report))).collect();
    let mut live = Vec::new();
    for report in listings.iter().flat_map(|listing| &listing.reports) {
        untold.remove(&report.id);
        live.push((Status::of(report), Cow::Borrowed(report)));
    }
    live.extend(untold.into_values().map(|(status, report)| {
        (status, Cow::Owned(if status == Status::Unknown { last_known(report) } else { report }))
    }));
    let is_history = |id: ApplicationId| just_ended.contains(&id) || page.iter().any(|it| it.id == id);
    live.retain(|(_, report)| search.matches(report) && !is_history(report.id));
    for (status, report) in &mut live {
        *counts.entry(*status).or_default() += 1;
        elsewhere.get(&report.id).inspect(|usage| report.to_mut().usage += usage);
    }

    let all = live.into_iter().chain(page.iter().map(|report| (Status::of(report), Cow::Borrowed(report))));
    let ranked = all.map(|(status, report)| (search.rank(&report), status, report));
    let mut ranked: Vec<_> = ranked.filter(|(rank, status, _)| search.admits(*status, rank)).collect();
    ranked.sort_unstable_by(|(one, ..), (other, ..)| search.compare(one, other));
    let page = ranked.into_iter().take(search.limit).map(|(_, status, report)| (status, report.into_owned()));
    Found { page: page.collect(), counts }
}
