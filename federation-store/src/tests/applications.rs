use std::collections::HashSet;
use std::mem::discriminant;

use futures::future::join_all;
use proptest::collection::vec;
use steelwool_model::ErrorKind;
use steelwool_model::presence::{Nominee, Withdrawal};

use super::*;
use crate::{Stage, Transition};

on_both!(
    sql_follows_the_reference_rule,
    one_of_many_racing_inserts_wins,
    one_of_many_racing_homes_wins,
    outcomes_come_in_any_order_and_any_number_of_times,
    a_batch_of_outcomes_is_stored_whole_or_not_at_all,
    routers_store_overlapping_batches_while_another_trims,
    stuck_rows_are_found_page_by_page,
    trimming_takes_only_the_oldest_ended,
    a_restarted_application_outlasts_the_history_by_30_days,
    a_record_from_a_newer_build_is_refused,
    only_what_is_newer_is_put_back,
);

fn rehome(home: u32) -> Transition {
    Transition::Rehome { home: SubclusterNumber(home), name: format!("sc{home}").parse().unwrap() }
}

fn refuse() -> Transition {
    Transition::Refuse { reason: AWKWARD.into() }
}

fn withdraw(row: &ApplicationRow) -> Transition {
    let placed =
        Placed { queue: "root.other".parse().unwrap(), priority: 7, ..row.submission.placed.clone() };
    let nominee = Nominee { application: row.id(), generation: row.generation, placed };
    Transition::Withdraw(Withdrawal { nominee, to: Some(SubclusterNumber(9)) }.into())
}

fn end(row: &ApplicationRow) -> Transition {
    Transition::End(last_report(row).into())
}

async fn advance(store: &Store, number: u32, transition: Transition, at: u64) -> Option<ApplicationRow> {
    store.advance(id(number), Generation::FIRST, &transition, Timestamp(at)).await.unwrap()
}

async fn sql_follows_the_reference_rule(site: Site) {
    let store = site.open().await;
    let mut tried = HashSet::new();
    for (number, steps) in (1..).zip(samples(600, vec((0..11, 0..6u32), 8))) {
        let mut expected = store.insert(row(number)).await.unwrap();
        for (now, (kind, drift)) in (100..).map(Timestamp).zip(steps) {
            let transition = match kind {
                0 => Transition::Accept,
                1..=3 => refuse(),
                4 | 5 => rehome(drift + 2),
                6 => Transition::GiveUp { reason: format!("no home: {AWKWARD}") },
                7 => Transition::Lose,
                8 => Transition::Abandon { reason: AWKWARD.into() },
                9 => withdraw(&expected),
                _ => end(&expected),
            };
            let generation = match drift {
                0 => Generation(expected.generation.0 - 1),
                1 => expected.generation.next(),
                _ => expected.generation,
            };
            tried.insert((
                discriminant(&expected.stage),
                discriminant(&transition),
                generation == expected.generation,
            ));
            expected = expected.advanced(generation, &transition, now);
            let found = store.advance(id(number), generation, &transition, now).await.unwrap();
            assert_eq!(found.as_ref(), Some(&expected), "after {transition:?} at {generation:?}");
        }
        assert_eq!(store.application(id(number)).await.unwrap(), Some(expected));
    }
    assert_eq!(
        tried.len(),
        7 * 8 * 2,
        "each transition must meet each stage, at the right generation and a wrong one"
    );
    assert_eq!(advance(&store, 999, Transition::Accept, 0).await, None);
}

#[test]
fn the_reference_rule_allows_only_its_own_steps() {
    let (first, second) = (Generation::FIRST, Generation(2));
    let give_up = Transition::GiveUp { reason: "full".into() };
    let forwarding = row(1);
    let accepted = forwarding.advanced(first, &Transition::Accept, NOW);
    let refused = forwarding.advanced(first, &refuse(), NOW);
    let moved = refused.advanced(first, &rehome(7), NOW);
    let failed = refused.advanced(first, &give_up, NOW);

    assert_eq!((&accepted.stage, accepted.report.state), (&Stage::Accepted, ApplicationState::Accepted));
    assert_eq!((&moved.stage, moved.generation, moved.home.0), (&Stage::Forwarding, second, 7));
    assert_eq!((failed.report.state, failed.report.finished_at), (ApplicationState::Failed, Some(NOW)));
    for (row, transition) in [
        (&forwarding, rehome(7)),
        (&forwarding, give_up),
        (&accepted, refuse()),
        (&accepted, rehome(7)),
        (&refused, Transition::Accept),
        (&moved, Transition::Accept),
        (&moved, end(&moved)),
        (&failed, rehome(7)),
    ] {
        assert_eq!(&row.advanced(first, &transition, Timestamp(9999)), row, "{transition:?}");
    }
}

async fn only_what_is_newer_is_put_back(site: Site) {
    let store = site.open().await;
    let accepted = |row: ApplicationRow| row.advanced(row.generation, &Transition::Accept, NOW);
    assert!(store.put_back(accepted(row(1))).await.unwrap());
    store.insert(row(2)).await.unwrap();
    let mut placings = store.placings().await.unwrap();
    placings.sort_by_key(|it| it.application);
    assert_eq!(Vec::from_iter(placings.iter().map(|it| it.accepted)), [true, false]);

    advance(&store, 1, Transition::Abandon { reason: "unknown".into() }, 5).await;
    assert!(!store.put_back(accepted(row(1))).await.unwrap(), "an end is final for its generation");
    assert_eq!(store.placings().await.unwrap().len(), 1);
    let moved = accepted(ApplicationRow { generation: Generation(2), home: SubclusterNumber(7), ..row(1) });
    assert!(store.put_back(moved.clone()).await.unwrap());
    assert_eq!(store.application(id(1)).await.unwrap(), Some(moved));

    for (version, stored) in [(0, false), (4, true), (4, false), (3, false), (6, true)] {
        let tree = steelwool_model::queues::QueueTree { version, ..Default::default() };
        assert_eq!(store.put_back_queues(&tree).await.unwrap(), stored, "{version}");
    }
    assert_eq!(store.queues().await.unwrap().version, 6);
}

async fn one_of_many_racing_inserts_wins(site: Site) {
    let stores = site.open_several().await;
    for number in 1..=20 {
        let rival = |index: usize| {
            row_with(number, |submission| {
                submission.spec.name = format!("rival {index}");
                submission.spec.tags.extend((number % 2 == 0).then(|| format!("tag {index}")));
            })
        };
        let winners =
            join_all(stores.iter().enumerate().map(|(index, store)| store.insert(rival(index)))).await;
        let stored = stores[0].application(id(number)).await.unwrap().unwrap();
        assert!(winners.iter().all(|winner| winner.as_ref() == Ok(&stored)), "{winners:?}");
    }
    assert_eq!(
        site.count("applications WHERE stage = 'forwarding' AND generation = 1 AND user_name = 'ada'").await,
        20
    );
    assert_eq!(site.count("application_tags").await, 10);
}

async fn one_of_many_racing_homes_wins(site: Site) {
    let stores = site.open_several().await;
    for number in 1..=10 {
        stores[0].insert(row(number)).await.unwrap();
        advance(&stores[0], number, refuse(), 1).await;
        let seen =
            join_all((2..).zip(&stores).map(|(home, store)| advance(store, number, rehome(home), 2))).await;
        assert!(seen.iter().all(|row| *row == seen[0]), "{seen:?}");
    }
    assert_eq!(site.count("applications WHERE generation = 2 AND home > 1 AND reason IS NULL").await, 10);
}

async fn outcomes_come_in_any_order_and_any_number_of_times(site: Site) {
    let store = site.open().await;
    let first = store.insert(row(1)).await.unwrap();
    let (home, early, late) =
        (home_presence(&first), secondary_presence(id(1), 3, 10), secondary_presence(id(1), 2, 100));

    store.store_outcomes(&[ended(&early), ended(&home_presence(&row(9)))], NOW).await.unwrap();
    assert_eq!(
        store.application_with_presences(id(1)).await.unwrap(),
        Some((first.clone(), vec![early.clone()]))
    );
    assert_eq!(store.application_with_presences(id(9)).await.unwrap(), None);

    store.store_outcomes(&[ended(&home)], NOW).await.unwrap();
    store.store_outcomes(&[&late, &home, &early, &late].map(ended), Timestamp(9999)).await.unwrap();
    let last = first.advanced(Generation::FIRST, &end(&first), NOW);
    assert_eq!(store.application_with_presences(id(1)).await.unwrap(), Some((last, vec![home, late, early])));
    assert_eq!(site.count("presences").await, 3);

    // What an earlier home says does not touch an application that has moved.
    let second = store.insert(row(2)).await.unwrap();
    let refusal =
        Outcome::Refused { application: id(2), generation: Generation::FIRST, reason: AWKWARD.into() };
    store.store_outcomes(std::slice::from_ref(&refusal), NOW).await.unwrap();
    assert_eq!(
        store.application(id(2)).await.unwrap().unwrap().stage,
        Stage::Refused { reason: AWKWARD.into() }
    );
    let moved = advance(&store, 2, rehome(2), 1).await.unwrap();
    store.store_outcomes(&[refusal, ended(&home_presence(&second))], NOW).await.unwrap();
    assert_eq!(store.application_with_presences(id(2)).await.unwrap(), Some((moved, vec![])));
}

async fn a_batch_of_outcomes_is_stored_whole_or_not_at_all(site: Site) {
    let store = site.open().await;
    let outcome = ended(&home_presence(&store.insert(row(1)).await.unwrap()));
    site.execute("ALTER TABLE presences RENAME TO hidden").await;
    assert_eq!(store.store_outcomes(&[outcome], NOW).await.unwrap_err().kind(), ErrorKind::Internal);
    store.insert(row(2)).await.unwrap();
    assert_eq!(site.count("applications WHERE stage = 'forwarding'").await, 2);
}

async fn routers_store_overlapping_batches_while_another_trims(site: Site) {
    let stores = site.open_several().await;
    let mut forwards = Vec::new();
    for number in 1..=40 {
        forwards.push(ended(&home_presence(&stores[0].insert(row(number)).await.unwrap())));
    }
    let backwards: Vec<_> = forwards.iter().rev().cloned().collect();
    let secondaries: Vec<_> = (1..=40).map(|number| ended(&secondary_presence(id(number), 2, 1))).collect();
    tokio::try_join!(stores[0].store_outcomes(&forwards, NOW), stores[1].store_outcomes(&backwards, NOW))
        .unwrap();
    assert_eq!(site.count("applications WHERE stage = 'ended' AND state = 'FINISHED'").await, 40);
    tokio::try_join!(
        stores[0].store_outcomes(&secondaries, NOW),
        stores[1].trim(5, NOW),
        stores[2].trim(5, NOW)
    )
    .unwrap();
    assert_eq!((site.count("applications").await, site.count("presences").await), (5, 10));
}

async fn stuck_rows_are_found_page_by_page(site: Site) {
    let store = site.open().await;
    for number in [1, 2, 3, 4, 5, 6, 50] {
        store.insert(row(number)).await.unwrap();
    }
    advance(&store, 1, Transition::Accept, 10).await;
    advance(&store, 2, refuse(), 10).await;
    advance(&store, 3, refuse(), 60).await;
    advance(&store, 4, end(&row(4)), 10).await;
    assert_eq!(store.stuck(Timestamp(50), None, 2).await.unwrap(), [id(2), id(5)]);
    assert_eq!(store.stuck(Timestamp(50), Some(id(5)), 2).await.unwrap(), [id(6)]);
    assert_eq!(store.stuck(Timestamp(u64::MAX), None, usize::MAX).await.unwrap(), [2, 3, 5, 6, 50].map(id));
    advance(&store, 50, refuse(), 3_600_000).await;
    assert_eq!(store.stuck(Timestamp(50), Some(id(6)), 2).await.unwrap(), [id(50)], "its clock was fast");
}

async fn trimming_takes_only_the_oldest_ended(site: Site) {
    let store = site.open().await;
    let mut outcomes = Vec::new();
    for number in 1..=300 {
        let row =
            store.insert(row_with(number, |it| it.spec.tags = ["nightly".into()].into())).await.unwrap();
        outcomes.push(ended(&home_presence(&row)));
    }
    // The first is still running, and the second ends last.
    store.store_outcomes(&outcomes[2..], Timestamp(1000)).await.unwrap();
    store.store_outcomes(&outcomes[1..2], Timestamp(2000)).await.unwrap();
    assert_eq!((store.trim(2, NOW).await.unwrap(), store.trim(2, NOW).await.unwrap()), (297, 0));
    assert_eq!(site.count("applications WHERE id_number IN (1, 2, 300)").await, 3);
    assert_eq!((site.count("application_tags").await, site.count("presences").await), (3, 2));
}

async fn a_record_from_a_newer_build_is_refused(site: Site) {
    let store = site.open().await;
    store.insert(row(1)).await.unwrap();
    let bytes = if matches!(site, Site::Sqlite(_)) { "x'63'" } else { r"'\x63'" };
    site.execute(&format!("UPDATE applications SET submission = {bytes}")).await;
    let error = store.application(id(1)).await.unwrap_err();
    assert!(error.message().contains("version 99") && error.message().contains("run a newer"), "{error}");
    // A listing never decodes a submission.
    assert_eq!(store.list(&Default::default()).await.unwrap().len(), 1);
}

async fn a_restarted_application_outlasts_the_history_by_30_days(site: Site) {
    let store = site.open().await;
    store.insert(row(1)).await.unwrap();
    let lost = advance(&store, 1, Transition::Lose, 10).await.unwrap();
    store.advance(id(1), lost.generation, &end(&lost), Timestamp(20)).await.unwrap();
    assert_eq!(store.trim(0, Timestamp(29 * 86_400_000)).await, Ok(0));
    assert_eq!(store.trim(0, Timestamp(31 * 86_400_000)).await, Ok(1));
}
