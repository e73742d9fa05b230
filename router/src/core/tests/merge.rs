use steelwool_federation_store::Listed;
use steelwool_model::ApplicationState::{Accepted, Finished, Running};
use steelwool_model::presence::Listing;
use steelwool_model::queues::{Policy, Queue, QueueConfig};
use steelwool_model::search::{Found, Order, Search, Status};
use steelwool_model::{ApplicationFilter, ApplicationState, FinalStatus, Usage};

use super::*;
use crate::core::{Stored, merge_search};

const ONE: SubclusterNumber = SubclusterNumber(1);
const TWO: SubclusterNumber = SubclusterNumber(2);
const THREE: SubclusterNumber = SubclusterNumber(3);

fn usage(vcore_seconds: u64) -> Usage {
    Usage { vcore_seconds, ..Usage::default() }
}

fn report(number: u32, state: ApplicationState) -> ApplicationReport {
    ApplicationReport { state, usage: usage(1), ..submitted(number) }
}

fn stored(number: u32, state: ApplicationState) -> Listed {
    Listed { home: ONE, report: report(number, state), secondaries: BTreeMap::new() }
}

fn home_lists(reports: &[(u32, ApplicationState)]) -> BTreeMap<SubclusterNumber, Listing> {
    let reports = reports.iter().map(|(number, state)| report(*number, *state)).collect();
    [(ONE, Listing { reports, guests: Vec::new() })].into()
}

/// Lists as a Router does, from a store that holds `rows`, newest first.
fn list(
    states: &[ApplicationState],
    limit: Option<usize>,
    listings: BTreeMap<SubclusterNumber, Listing>,
    rows: &[Listed],
) -> Vec<(u32, ApplicationState)> {
    let mut filter = ApplicationFilter::default();
    (filter.states, filter.limit) = (states.iter().copied().collect(), limit);
    list_by(&filter, listings, rows)
}

fn list_by(
    filter: &ApplicationFilter,
    listings: BTreeMap<SubclusterNumber, Listing>,
    rows: &[Listed],
) -> Vec<(u32, ApplicationState)> {
    let wider = stored_filter(filter, &listings);
    let rows = rows.iter().filter(|row| wider.matches(&row.report)).take(wider.limit.unwrap_or(usize::MAX));
    let merged = merge_lists(filter, listings, rows.cloned().collect());
    merged.iter().map(|report| (report.id.number, report.state)).collect()
}

#[test]
fn each_application_is_listed_once_in_its_latest_state() {
    let rows = [stored(4, Accepted), stored(3, Accepted), stored(2, Finished), stored(1, Finished)];
    let listed = list(&[], None, home_lists(&[(2, Running), (3, Running)]), &rows);
    assert_eq!(listed, [(4, Accepted), (3, Running), (2, Finished), (1, Finished)]);
}

#[test]
fn rows_that_turn_out_to_be_running_do_not_use_up_the_limit() {
    let rows = [stored(3, Accepted), stored(2, Accepted), stored(1, Accepted)];
    let listings = || home_lists(&[(3, Running), (2, Running)]);
    assert_eq!(list(&[Accepted], Some(1), listings(), &rows), [(1, Accepted)]);
    assert_eq!(list(&[Running], Some(1), listings(), &rows), [(3, Running)]);
    assert_eq!(list(&[Running], None, listings(), &rows), [(3, Running), (2, Running)]);
}

#[test]
fn rows_that_turn_out_to_have_ended_do_not_use_up_the_limit() {
    let rows = [stored(2, Accepted), stored(1, Accepted)];
    let mut listings = home_lists(&[(2, Finished)]);
    let ended = &mut listings.get_mut(&ONE).unwrap().reports;
    (ended[0].final_status, ended[0].finished_at) = (FinalStatus::Succeeded, Some(Timestamp(9)));
    let (mut undecided, mut unfinished) = (ApplicationFilter::default(), ApplicationFilter::default());
    undecided.final_statuses.insert(FinalStatus::Undefined);
    unfinished.finished = Some(Timestamp(0)..=Timestamp(5));
    for mut filter in [undecided, unfinished] {
        filter.limit = Some(1);
        assert_eq!(list_by(&filter, listings.clone(), &rows), [(1, Accepted)]);
    }
}

#[test]
fn a_silent_homes_applications_stay_among_the_running_and_name_it() {
    let rows = [stored(2, Accepted), stored(1, Finished)];
    assert_eq!(list(&[Running], None, BTreeMap::new(), &rows), [(2, Accepted)]);
    let all = merge_lists(&ApplicationFilter::default(), BTreeMap::new(), rows.to_vec());
    assert!(all[0].diagnostics.contains("sc1 does not answer") && all[1].diagnostics.is_empty());
}

#[test]
fn a_secondary_that_is_both_listed_and_stored_counts_once() {
    let mut listings = home_lists(&[(1, Running)]);
    listings.insert(TWO, Listing { reports: Vec::new(), guests: vec![(APP, usage(10))] });
    listings.insert(THREE, Listing { reports: Vec::new(), guests: vec![(APP, usage(300))] });
    for state in [Accepted, Finished] {
        let mut row = Listed { secondaries: [(TWO, usage(20))].into(), ..stored(1, state) };
        row.report.usage += &usage(20);
        let merged = merge_lists(&ApplicationFilter::default(), listings.clone(), vec![row]);
        assert_eq!(merged[0].usage, usage(321), "with the row {state}");
    }
}

#[test]
fn a_move_that_the_store_has_missed_is_followed_and_does_not_use_up_the_limit() {
    let rows = [stored(2, Accepted), stored(1, Finished)];
    let mut listings = home_lists(&[(2, Running)]);
    listings.get_mut(&ONE).unwrap().reports[0].queue = "root.etl".parse().unwrap();
    for (queue, expected) in [("default", (1, Finished)), ("etl", (2, Running))] {
        let mut filter = ApplicationFilter::default();
        (filter.queues, filter.limit) = ([queue.to_owned()].into(), Some(1));
        assert_eq!(list_by(&filter, listings.clone(), &rows), [expected]);
    }
}

#[test]
fn a_parent_queue_stands_for_its_leaves() {
    let etl = Queue::parent("etl", vec![Queue::new("daily"), Queue::new("weekly")]);
    let queues = QueueConfig::new(Policy::default(), Queue::root(vec![etl, Queue::new("etl2")])).unwrap();
    let widened = |name: &str| {
        let mut filter = ApplicationFilter::default();
        filter.queues.insert(name.to_owned());
        Vec::from_iter(with_leaves(filter, &queues).queues)
    };
    assert_eq!(widened("etl"), ["etl", "root.etl."]);
    assert_eq!(widened("root"), ["root", "root."]);
    assert_eq!(widened("daily"), ["daily"]);
    assert_eq!(widened("gone"), ["gone"]);
    assert!(with_leaves(ApplicationFilter::default(), &queues).queues.is_empty());
}

fn holding(memory_mib: u64) -> Usage {
    Usage { resources: Resources::new(memory_mib, 1), ..Usage::default() }
}

#[test]
fn a_search_counts_each_application_once_by_the_best_word_on_it() {
    let running =
        |number, mib| ApplicationReport { usage: holding(mib), ..report(number, ApplicationState::Running) };
    let (small, large, over, off_page) = (running(1, 100), running(2, 200), running(3, 900), running(4, 900));
    let home =
        Listing { reports: vec![small.clone(), large.clone(), over, off_page.clone()], guests: Vec::new() };
    let secondary = Listing { reports: Vec::new(), guests: vec![(small.id, holding(500))] };
    let stored = Stored {
        page: vec![report(3, ApplicationState::Failed)],
        counts: [(Status::Failed, 2)].into(),
        just_ended: [off_page.id].into(),
        untold: vec![
            (Status::Waiting, report(2, ApplicationState::Submitted)),
            (Status::Unknown, report(5, ApplicationState::Accepted)),
        ],
    };
    let search = Search { order: Order::Memory, limit: 9, ..Search::default() };
    let Found { page, counts } = merge_search(&search, &[&home, &secondary], stored);
    let page: Vec<_> =
        page.iter().map(|(status, it)| (it.id.number, *status, it.usage.resources.memory_mib)).collect();
    assert_eq!(
        page,
        [
            (1, Status::Running, 600),
            (2, Status::Running, 200),
            (5, Status::Unknown, 0),
            (3, Status::Failed, 0)
        ]
    );
    assert_eq!(counts, [(Status::Running, 2), (Status::Unknown, 1), (Status::Failed, 2)].into());
}
