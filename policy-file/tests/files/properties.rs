//! Generated policies.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use proptest::array::uniform4;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use steelwool_model::bursting::{Elastic, Money, Shape};
use steelwool_model::routing::{
    Confinement, HomePolicy, Policies, Profile, QueuePolicy, Restart, Rule, Settings, SplitPolicy, Weights,
};
use steelwool_model::{QueuePath, ResourceName, Resources, SubclusterName};
use steelwool_policy_file::{diff, parse, to_toml};

const WORDS: &[&str] = &["east", "eu.west", "zürich", "7"];

fn words(choices: &'static [&'static str]) -> impl Strategy<Value = BTreeSet<String>> {
    btree_set(select(choices).prop_map(str::to_owned), 0..3)
}

fn subcluster() -> impl Strategy<Value = SubclusterName> {
    select(&["sc1", "East.1", "ü", "site", "home"][..]).prop_map(|name| name.parse().unwrap())
}

/// Some parts are also keys of the file.
fn queue() -> impl Strategy<Value = QueuePath> {
    vec(select(&["etl", "rules", "queues", "home", "home-weights", "root"][..]), 0..3)
        .prop_map(|parts| parts.iter().fold(QueuePath::root(), |path, part| path.child(part)))
}

fn weights() -> impl Strategy<Value = Option<Weights>> {
    option::of(btree_map(subcluster(), prop_oneof![1e-12..1e9, Just(1.0), Just(1e9), Just(1e-300)], 1..3))
}

prop_compose! {
    fn settings()(
        home in option::of(select({
            use HomePolicy::*;
            vec![Load, Uniform, Weighted, Priority, Hash, Locality, Reject]
        })),
        split in option::of(select({
            use SplitPolicy::*;
            vec![Headroom, Home, Broadcast, Locality, Spill]
        })),
        (home_weights, split_weights) in (weights(), weights()),
        headroom_alpha in option::of(0.0..=1.0),
        (cross_sites, move_waiting, burst) in any::<(Option<bool>, Option<bool>, Option<bool>)>(),
        burst_budget in option::of(money()),
        restart in option::of(prop_oneof![
            Just(Restart::Never),
            (10_000..1_000_000_000_u64).prop_map(|millis| Restart::After(Duration::from_millis(millis))),
        ]),
        (sites, tags, subclusters) in (words(WORDS), words(WORDS), btree_set(subcluster(), 0..3)),
    ) -> Settings {
        let confinement = Confinement { sites, subclusters, tags };
        Settings {
            home, home_weights, split, split_weights, headroom_alpha, cross_sites, move_waiting, restart, confinement,
            burst, burst_budget,
        }
    }
}

fn money() -> impl Strategy<Value = Money> {
    (0..1_000_000_000_000_000_u64).prop_map(Money)
}

prop_compose! {
    fn elastic()(
        shapes in vec((1..1_000_000_u64, 0..200_u32, 0..3_u64, money(), any::<(bool, bool)>()), 1..3),
        (max_price, budget) in (option::of(money()), option::of(money())),
        [grow_after, idle_after, boot_timeout, wind_down] in uniform4((1000..9_000_000_u64).prop_map(Duration::from_millis)),
        (max_nodes, max_growth, max_shrinkage) in (0..10_000_u32, 1..500_u32, 1..500_u32),
    ) -> Elastic {
        let shapes = shapes.into_iter().enumerate().map(|(number, (memory, vcores, gpus, price, (spot, labelled)))| {
            let size = Resources::new(memory, vcores).with(ResourceName::gpu(), gpus);
            Shape { name: format!("m7.{number}"), size, label: labelled.then(|| "gpu".parse().unwrap()), price, spot }
        });
        let (provider, shapes) = ("ec2".to_owned(), shapes.collect());
        Elastic {
            provider, shapes, max_nodes, grow_after, idle_after, boot_timeout, wind_down, max_growth, max_shrinkage,
            max_price, budget,
        }
    }
}

prop_compose! {
    fn rule()(
        users in words(&["ada", "Eve@EXAMPLE.COM"]),
        kinds in words(&["Apache Flink", "it's \"x\"\\", "a\n\u{7f}b"]),
        mut tags in words(&["nightly", "steelwool:gang"]),
        settings in settings(),
    ) -> Rule {
        tags.extend((users.is_empty() && kinds.is_empty()).then(|| "any".to_owned()));
        Rule { users, kinds, tags, settings: Settings { restart: None, burst_budget: None, ..settings } }
    }
}

prop_compose! {
    fn policies()(
        mut subclusters in btree_map(
            subcluster(),
            (select(WORDS), words(WORDS), any::<u32>(), option::of(elastic()))
                .prop_map(|(site, tags, cost, elastic)| Profile { site: site.to_owned(), tags, cost, elastic }),
            0..3,
        ),
        distances in vec((select(WORDS), select(WORDS), any::<u32>()), 0..4),
        queues in btree_map(
            queue(),
            prop_oneof![
                1 => Just(QueuePolicy::default()),
                4 => (settings(), vec(rule(), 0..3)).prop_map(|(settings, rules)| QueuePolicy { settings, rules }),
            ],
            0..4,
        ),
    ) -> Policies {
        // So that every site and tag is one that a subcluster has.
        for word in WORDS.iter().map(ToString::to_string) {
            let name = format!("in-{word}").parse().unwrap();
            subclusters.insert(name, Profile { site: word.clone(), tags: [word].into(), ..Profile::default() });
        }
        let distances = distances.into_iter().filter(|(one, other, _)| one < other);
        let distances = distances.map(|(one, other, it)| ((one.to_owned(), other.to_owned()), it)).collect();
        Policies { subclusters, distances, queues }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back_the_same(policies in policies()) {
        let read = crate::policies(&to_toml(&policies));
        prop_assert_eq!(diff(&policies, &read), []);
        prop_assert_eq!(read, policies);
    }

    #[test]
    fn a_damaged_file_is_refused_at_a_line_or_is_valid(
        policies in policies(),
        (at, length) in (any::<Index>(), 0..12_usize),
        patch in select(&["", "-", "\"", ".", "\n", "0", "[", "é"][..]),
    ) {
        let mut text: Vec<char> = to_toml(&policies).chars().collect();
        let start = at.index(text.len());
        text.splice(start..text.len().min(start + length), patch.chars());
        match parse(&String::from_iter(text), Path::new("p.toml")) {
            Ok(loaded) => prop_assert_eq!(loaded.policies.validate(), Ok(())),
            Err(error) => prop_assert!(error.line.is_some(), "{error}"),
        }
    }
}
