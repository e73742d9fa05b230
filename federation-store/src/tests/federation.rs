//! The lease, the shares, the history of policies and the accounts.

use futures::future::join_all;
use steelwool_model::ResourceName;
use steelwool_model::accounts::{Books, Day, Dimension, UsageQuery};
use steelwool_model::bursting::{Elastic, Fleet};
use steelwool_model::queues::QueueTree;
use steelwool_model::routing::{PolicyChange, Profile};
use steelwool_model::shares::Shares;

use super::*;

on_both!(
    one_router_takes_the_lease_and_fences_the_last,
    a_fleet_changes_by_compare_and_set_under_the_lease,
    policies_enter_a_bounded_history_with_their_tree,
    books_count_once_however_late_or_often_they_come,
);

async fn one_router_takes_the_lease_and_fences_the_last(site: Site) {
    let stores = site.open_several().await;
    let (store, round) = (&stores[0], |round| Shares { round, ..Shares::default() });
    let seen = store.roster().await.unwrap().lease;
    let taken = join_all(stores.iter().map(|store| store.take_lease(&seen, AWKWARD))).await;
    assert_eq!(taken.into_iter().filter_map(Result::unwrap).collect::<Vec<_>>(), [1]);
    assert_eq!(store.replace_shares(1, &round(1)).await, Ok(true));
    assert_eq!(store.replace_shares(1, &round(1)).await, Ok(false), "a round is written once");

    let seen = store.roster().await.unwrap().lease;
    assert_eq!(store.renew_lease(1, AWKWARD).await, Ok(true));
    assert_eq!(store.take_lease(&seen, "next").await, Ok(None), "it has been renewed since");
    assert_eq!(store.take_lease(&store.roster().await.unwrap().lease, "next").await, Ok(Some(2)));
    assert_eq!(store.renew_lease(1, AWKWARD).await, Ok(false));
    assert_eq!(store.replace_shares(1, &round(2)).await, Ok(false));
    assert_eq!(store.replace_shares(2, &round(2)).await, Ok(true));
    assert_eq!((store.roster().await.unwrap().shares_round, store.shares().await), (2, Ok(round(2))));
}

async fn policies_enter_a_bounded_history_with_their_tree(site: Site) {
    let (store, mut tree) = (site.open().await, QueueTree::default());
    let change = |version| PolicyChange { version, at: NOW, user: "ada".parse().unwrap() };
    for version in [1, 2, 201] {
        let profile = Profile { cost: version as u32, ..Profile::default() };
        Arc::make_mut(&mut tree.routing).policies.subclusters.insert("east".parse().unwrap(), profile);
        tree = store.replace_queues(tree, Some(&change(version))).await.unwrap();
    }
    store.replace_queues(QueueTree::default(), Some(&change(202))).await.unwrap_err();
    assert_eq!(store.policy_history().await, Ok(vec![change(201), change(2)]));
    assert_eq!(store.past_policies(201).await, Ok(Some(tree.routing.policies.clone())));
    assert_eq!(store.past_policies(1).await, Ok(None));
}

async fn books_count_once_however_late_or_often_they_come(site: Site) {
    let store = site.open().await;
    let post = async |number, name: &str, millis: u64| {
        let entry = |n: u32| {
            let key = (Day(n % 3), format!("user{}", n / 3).parse().unwrap(), "root.a".parse().unwrap());
            (key, [(ResourceName::memory().clone(), millis)].into())
        };
        let books =
            Books { subcluster: Some(SubclusterNumber(number)), entries: (0..300).map(entry).collect() };
        store.store_books(&name.parse().unwrap(), &books).await.unwrap();
    };
    for (number, name, millis) in
        [(1, "east", 1000), (1, "east", 3000), (1, "east", 2000), (3, "east", 500), (2, "west", 1 << 60)]
    {
        post(number, name, millis).await;
    }
    let seconds = async |days, by: &[Dimension]| {
        let rows = store.usage(&UsageQuery { days, by: by.iter().copied().collect() }).await.unwrap();
        Vec::from_iter(rows.into_values().map(|it| it[ResourceName::memory()]))
    };
    let both = seconds(Day(1)..=Day(9), &[Dimension::Subcluster, Dimension::Queue]).await;
    assert_eq!((both[0], both[1] / 1000), (700, ((200u128 << 60) / 1_000_000) as u64));
    assert_eq!(seconds(Day(0)..=Day(1), &[Dimension::Day, Dimension::User]).await.len(), 200);

    store.trim_accounts(Day(2)).await.unwrap();
    assert!(seconds(Day(0)..=Day(1), &[]).await.is_empty() && seconds(Day(0)..=Day(2), &[]).await.len() == 1);
}

async fn a_fleet_changes_by_compare_and_set_under_the_lease(site: Site) {
    let (store, name) = (site.open().await, "cloud".parse().unwrap());
    let fleet = Fleet::new(AWKWARD.into(), SubclusterNumber(1), Elastic::new("aws", Vec::new(), 1));
    store.take_lease(&Default::default(), "one").await.unwrap();
    for (fence, expected, is_stored) in
        [(0, 0, false), (1, 0, true), (1, 0, false), (2, 1, false), (1, 1, true)]
    {
        assert_eq!(
            store.replace_fleet(fence, &name, expected, &fleet).await,
            Ok(is_stored),
            "{fence} {expected}"
        );
    }
    assert_eq!(
        (store.fleets().await.unwrap(), store.roster().await.unwrap().fleets_version),
        ([(name, (2, fleet))].into(), 2)
    );
}
