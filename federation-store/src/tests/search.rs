use std::collections::BTreeMap;
use std::time::Duration;

use proptest::option;
use proptest::sample::select;
use steelwool_model::FinalStatus;
use steelwool_model::search::{Order, Search, Status};
use steelwool_model::timeline::Timeline;
use steelwool_model::trend::Sample;

use super::*;
use crate::{Stage, Transition};

on_both!(
    sql_searches_and_pages_as_the_model_does,
    the_longest_texts_fit_in_the_index,
    what_no_subcluster_tells_of_is_found,
    a_timeline_is_kept_with_its_outcome,
    samples_are_thinned_and_then_deleted,
);

const NAMES: &[&str] =
    &["load", "Load 100%", "load_2", "loadx2", "Étude", "étude!", "a\\b", "_", "", "Zebra", AWKWARD];
const USERS: &[&str] = &["ada", "Ada", "björn", "b-c"];
const QUEUES: &[&str] = &["root.etl.a", "root.etl-b", "root.Z", "root.é"];
const ORDERS: &[Order] = &[
    Order::Submitted,
    Order::Finished,
    Order::Duration,
    Order::Memory,
    Order::Name,
    Order::User,
    Order::Queue,
];

async fn sql_searches_and_pages_as_the_model_does(site: Site) {
    let store = site.open().await;
    let states =
        select(&[ApplicationState::Finished, ApplicationState::Failed, ApplicationState::Killed][..]);
    let drawn = samples(
        60,
        (select(NAMES), select(USERS), select(QUEUES), states, select(FinalStatus::ALL), 1..9_u64, 1..9_u64),
    );
    let mut reports = Vec::new();
    for (number, (name, user, queue, state, final_status, start, end)) in (1..).zip(drawn) {
        let mut row = row_with(number, |it| {
            (it.spec.name, it.user, it.placed.queue) =
                (name.into(), user.parse().unwrap(), queue.parse().unwrap());
            (it.submitted_at, it.spec.tags) = (Timestamp(start), [format!("Tag{}", number % 3)].into());
        });
        (row.stage, row.report.state, row.report.final_status, row.report.finished_at) =
            (Stage::Ended, state, final_status, Some(Timestamp(end)));
        reports.push(store.insert(row).await.unwrap().report);
    }
    store.insert(row(100)).await.unwrap();

    let words = select(&["", "", "", "LOAD", "%", "d_2", "ÉTUDE", "!", "a\\b", "tag1 ada", "0007", "'"][..]);
    let status = option::of(select(&[Status::Finished, Status::Failed, Status::Killed, Status::Running][..]));
    let filters = (
        option::weighted(0.2, select(USERS)),
        option::weighted(0.2, select(&["root", "root.etl", "root.é"][..])),
        option::weighted(0.2, 1..9_u64),
    );
    let mut seen = 0;
    for (words, status, (user, queue, since), order, ascending) in
        samples(80, (words, status, filters, select(ORDERS), proptest::bool::ANY))
    {
        let (user, queue, since) =
            (user.map(|it| it.parse().unwrap()), queue.map(|it| it.parse().unwrap()), since.map(Timestamp));
        let mut search = Search {
            words: Search::words_of(words),
            status,
            user,
            queue,
            since,
            order,
            ascending,
            limit: 7,
            ..Search::default()
        };
        let mut counts = BTreeMap::new();
        let mut expected: Vec<_> = reports.iter().filter(|it| search.matches(it)).collect();
        expected.iter().for_each(|it| *counts.entry(Status::of(it)).or_default() += 1);
        assert_eq!(store.count_history(&search).await.unwrap(), counts, "{search:?}");

        expected.retain(|it| search.admits(Status::of(it), &search.rank(it)));
        expected.sort_by(|a, b| search.compare(&search.rank(a), &search.rank(b)));
        seen += expected.len();
        for page in expected.chunks(7).chain([&[][..]]) {
            let mut found = store.search_history(&search).await.unwrap();
            found.sort_by(|a, b| search.compare(&search.rank(a), &search.rank(b)));
            assert_eq!(Vec::from_iter(&found), page, "{search:?}");
            search.after = page.last().map(|last| search.rank(last));
        }
    }
    assert!(seen > 500, "{seen}");
}

async fn the_longest_texts_fit_in_the_index(site: Site) {
    let store = site.open().await;
    // PostgreSQL compresses an entry, so these must not repeat themselves.
    let mut words = samples(30, "[a-zA-Z0-9]{254}").into_iter();
    let mut word = || words.next().unwrap();
    let mut row = row_with(1, |it| {
        (it.spec.name, it.spec.kind, it.user) =
            ((0..16).map(|_| word()).collect(), word(), word().parse().unwrap());
        it.placed.queue = format!("root.{}.{}.{}.{}", word(), word(), word(), word()).parse().unwrap();
    });
    row.report.home = word().parse().unwrap();
    store.insert(row.clone()).await.unwrap();
    store.store_outcomes(&[ended(&home_presence(&row))], NOW).await.unwrap();
    let search = Search { words: Search::words_of(&row.report.name[..100]), limit: 1, ..Search::default() };
    assert_eq!(store.search_history(&search).await.unwrap().len(), 1);
}

async fn what_no_subcluster_tells_of_is_found(site: Site) {
    let store = site.open().await;
    for number in 1..=3 {
        store.insert(row(number)).await.unwrap();
    }
    store.advance(id(2), Generation::FIRST, &Transition::Accept, NOW).await.unwrap();
    store.store_outcomes(&[ended(&home_presence(&row(3)))], NOW).await.unwrap();
    let untold = async |silent: &[SubclusterNumber]| {
        Vec::from_iter(
            store
                .untold(silent, 10)
                .await
                .unwrap()
                .into_iter()
                .map(|(status, report)| (status, report.id.number)),
        )
    };
    assert_eq!(untold(&[SubclusterNumber(2)]).await, [(Status::Waiting, 1)]);
    assert_eq!(untold(&[SubclusterNumber(1)]).await, [(Status::Waiting, 1), (Status::Unknown, 2)]);
    assert_eq!(store.ended_since(NOW).await.unwrap(), [id(3)].into());
    assert_eq!(store.ended_since(Timestamp(NOW.0 + 1)).await.unwrap(), [].into());
}

async fn a_timeline_is_kept_with_its_outcome(site: Site) {
    let store = site.open().await;
    store.insert(row(1)).await.unwrap();
    let timeline = Timeline { running: 7, ..Timeline::default() };
    let presence = Presence { timeline: timeline.clone(), ..secondary_presence(id(1), 2, 0) };
    store.store_outcomes(&[ended(&presence)], NOW).await.unwrap();
    assert_eq!(
        store.timelines(id(1), Generation::FIRST).await.unwrap(),
        [(SubclusterNumber(2), timeline)].into()
    );
    assert!(store.timelines(id(1), Generation(2)).await.unwrap().is_empty());
}

async fn samples_are_thinned_and_then_deleted(site: Site) {
    let store = site.open().await;
    let at = |seconds: u64| Timestamp((1_200_000 + seconds) * 1000);
    let put =
        async |seconds| store.store_sample(&Sample { at: at(seconds), ..Sample::default() }).await.unwrap();
    let read = async |span, now| {
        let (samples, step) = store.trend(Duration::from_secs(span), at(now)).await.unwrap();
        (Vec::from_iter(samples.iter().map(|it| it.at.since(at(0)).as_secs())), step.as_secs())
    };
    for seconds in [0, 1, 5, 15, 120, 125] {
        put(seconds).await;
    }
    assert_eq!(read(900, 125).await, (vec![0, 5, 15, 120, 125], 5));
    assert_eq!(read(3600, 125).await, (vec![0, 15, 120], 15));
    put(4800).await;
    assert_eq!((read(6 * 3600, 4800).await, site.count("trend").await), ((vec![0, 120, 4800], 120), 3));
    put(86_400 + 4000).await;
    assert_eq!(site.count("trend").await, 2);
}
