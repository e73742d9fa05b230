//! What each key comes to, and what is refused.

use std::path::Path;
use std::time::Duration;

use steelwool_model::QueuePath;
use steelwool_model::routing::{HomePolicy, Restart, SplitPolicy};
use steelwool_policy_file::{diff, is_policy_file, parse};

use crate::{SITES, load, policies};

#[test]
fn every_key_is_read_and_sites_and_tags_are_folded() {
    let loaded = load(
        r#"
        subclusters.East1 = { site = "East", tags = ["SSD"], cost = 1_0 }
        subclusters.west1.site = "west"
        distances = { WEST = { east = 70, west = 0 }, east.west = 70 }
        [queues.root]
        home = "Weighted"
        home-weights = { East1 = 3, west1 = 0.5 }
        split = "locality"
        split-weights.west1 = 1e3
        headroom-alpha = 0.25
        cross-sites = true
        move-waiting = false
        restart-after = "5m"
        sites = ["EAST"]
        subclusters = ["East1"]
        subcluster-tags = ["Ssd"]
        [[queues.root.rules]]
        users = ["Ada"]
        types = ["Apache Flink"]
        tags = ["Nightly"]
        split = "spill"
        "#,
    );
    assert_eq!(loaded.warnings, [""; 0]);
    let (east, west) = ("East1".parse().unwrap(), "west1".parse().unwrap());
    let profile = loaded.policies.profile(&east);
    assert_eq!((&*profile.site, profile.cost, profile.tags.contains("ssd")), ("east", 10, true));
    assert_eq!(loaded.policies.distance("east", "west"), 70);
    let root = &loaded.policies.queues[&QueuePath::root()];
    let it = &root.settings;
    assert_eq!((it.home, it.split), (Some(HomePolicy::Weighted), Some(SplitPolicy::Locality)));
    assert_eq!(it.home_weights, Some([(east.clone(), 3.0), (west, 0.5)].into()));
    assert_eq!(Vec::from_iter(it.split_weights.iter().flatten().map(|it| *it.1)), [1000.0]);
    assert_eq!((it.headroom_alpha, it.cross_sites, it.move_waiting), (Some(0.25), Some(true), Some(false)));
    assert_eq!(it.restart, Some(Restart::After(Duration::from_secs(300))));
    assert!(it.confinement.admits(&east, profile) && it.confinement.sites.contains("east"));
    let rule = &root.rules[0];
    assert!(rule.tags.contains("nightly") && rule.matches("Ada", "apache flink", &rule.tags));
    assert_eq!(rule.settings.split, Some(SplitPolicy::Spill));
}

#[test]
fn all_spellings_of_a_path_name_the_same_queue() {
    let paths =
        ["'root.etl.home'", "'etl.home'", "root.etl.home", "etl.home", "etl.queues.home", "root.'etl.home'"];
    for path in paths {
        let queues = policies(&format!("[queues.{path}]\nhome = 'hash'")).queues;
        assert_eq!(Vec::from_iter(queues.keys().map(QueuePath::as_str)), ["root.etl.home"], "{path}");
    }
}

#[test]
fn a_fault_is_given_with_its_line_and_its_fix() {
    let cases = [
        ("[queue.root]", 5, "nearest known key is `queues`"),
        ("[subclusters.north]\nsit = 'x'", 6, "nearest known key is `site`"),
        ("[subclusters.north]\nsite = 'far north'", 6, "lower-case letters"),
        ("[subclusters.north]\ncost = -1", 6, "a whole number from 0"),
        ("[subclusters.'a b']", 5, "not a subcluster name"),
        ("[distances]\neast.west = 1\nwest.east = 2", 7, "is 2 here and 1 above"),
        ("[distances]\neast.East = 1", 6, "from itself"),
        ("[distances]\neast.wset = 1", 6, "\"wset\", which no subcluster has"),
        ("[distances]\neast = 1", 6, "{ west = 70 }"),
        ("[queues]\nhome = 'load'", 6, "put it under [queues.root]"),
        ("[queues.root]\nhom = 'load'", 6, "nearest known key is `home`"),
        ("[queues.root]\nhome = 'best'", 6, "use one of \"load\", \"uniform\""),
        ("[queues.root]\nhome_weights.east1 = 1", 6, "nearest known key is `home-weights`"),
        ("[queues.root]\nweights = { east1 = 1 }", 6, "unknown key `weights`"),
        ("[queues.root]\nhome-weights = { east1 = 0 }", 6, "none above 0"),
        ("[queues.root]\nsplit-weights = { east1 = nan }", 6, "a weight outside"),
        ("[queues.root]\n\nheadroom-alpha = 2", 7, "outside 0 to 1"),
        ("[queues.root]\ncross-sites = 'yes'", 6, "true or false"),
        ("[queues.root]\nrestart-after = '1s'", 6, "under 10s"),
        ("[queues.root]\nrestart-after = 300", 6, "such as \"5m\""),
        ("[queues.root]\nsites = []", 6, "`sites` is empty"),
        ("[queues.root]\nsites = 'east'", 6, "a list of names"),
        ("[queues.root]\nsites = ['north']", 6, "which no subcluster has"),
        ("[queues.root]\ntags = ['ssd']", 6, "`subcluster-tags`"),
        ("[queues.root.rules]\nusers = ['ada']", 5, "double brackets"),
        ("[[queues.root.rules]]\nhome = 'hash'", 5, "matches every application"),
        ("[[queues.root.rules]]\nuser = ['ada']", 6, "nearest known key is `users`"),
        ("[[queues.root.rules]]\ntypes = ['spark, tez']", 6, "a list of names"),
        ("[[queues.root.rules]]\nusers = [\n'*']", 7, "not a user name"),
        ("[[queues.root.rules]]\ntags = ['a']\nrestart-after = '1m'", 7, "move it up to the queue"),
        ("[queues.etl]\nhome = 'hash'\n[queues.'root.etl']\nsplit = 'home'", 7, "two tables"),
        ("[queues.'etl..x']", 5, "not a queue's path"),
    ];
    for (text, line, words) in cases {
        let error = parse(&format!("{SITES}{text}"), Path::new("p.toml")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("p.toml:{line}: ")) && error.contains(words), "{text}\n{error}");
    }
}

#[test]
fn a_diff_has_a_line_for_each_key() {
    let old = policies(&format!("{SITES}[queues.etl]\nhome = 'hash'\nsites = ['east']"));
    let new = policies(&format!("{SITES}[queues.etl]\nhome = 'load'\nrules = [{{ users = ['ada'] }}]"));
    assert_eq!(
        Vec::from_iter(diff(&old, &new).iter().map(ToString::to_string)),
        [
            r#"~ queue root.etl: home "hash" -> "load""#,
            r#"+ queue root.etl, rule 1: users ["ada"]"#,
            r#"- queue root.etl: sites ["east"]"#,
        ]
    );
}

#[test]
fn a_policy_file_is_told_from_a_queue_file() {
    let is_one = |text: &str| is_policy_file(&text.parse().unwrap());
    assert!([SITES, "queues.a.b.split = 'home'", "queues.root.hom = 'load'"].into_iter().all(is_one));
    assert!(!["", "queues.home.share = '50%'", "subcluster = 'east1'"].into_iter().any(is_one));
}
