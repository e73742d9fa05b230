//! Keys with no effect, and names that the federation lacks.

use steelwool_model::queues::{Policy, Queue, QueueConfig};
use steelwool_policy_file::strays;

use crate::{SITES, load, policies};

#[test]
fn a_key_with_no_effect_is_named() {
    let cases = [
        ("[distances]\neast.west = 1", "5: the distances have no effect"),
        ("[queues.a]\nhome = 'hash'\nhome-weights.east1 = 1", "7: `home-weights` has no effect"),
        ("[queues.a]\nhome-weights = { east1 = 3, west1 = 1 }", "6: `home-weights` only rules"),
        ("[queues.a]\nsplit-weights.east1 = 1\n[queues.ab]\nsplit = 'locality'", "6: `split-weights` has no"),
        ("[queues.root]\nsplit = 'home'\n[queues.a]\ncross-sites = true", "8: `cross-sites` has no"),
        ("[[queues.a.rules]]\ntags = ['x']\nheadroom-alpha = 0", "7: `headroom-alpha` has no"),
        ("[[queues.a.rules]]\ntags = ['x']", "5: this rule has no effect, since it sets nothing"),
        (
            "[[queues.a.rules]]\ntags = ['x', 'y']\n[[queues.a.rules]]\ntags = ['x']\nhome = 'hash'",
            "7: this rule has no effect, since rule 1",
        ),
    ];
    for (text, start) in cases {
        let warnings = load(&format!("{SITES}{text}")).warnings;
        assert!(
            matches!(&warnings[..], [one] if one.starts_with(&format!("p.toml:{start}"))),
            "{warnings:?}"
        );
    }
}

#[test]
fn a_key_that_another_queue_or_a_rule_uses_passes() {
    for text in [
        "queues.root.split-weights.east1 = 1\nqueues.a.split = 'locality'",
        "queues.root.split = 'locality'\nqueues.a.headroom-alpha = 0",
        "queues.a = { headroom-alpha = 0, rules = [{ users = ['ada'], split = 'locality' }] }",
        "queues.a.home-weights = { east1 = 1, west1 = 0 }",
    ] {
        assert_eq!(load(text).warnings, [""; 0], "{text}");
    }
}

#[test]
fn names_are_compared_with_the_federations() {
    let root = Queue::root(vec![Queue::parent("etl", vec![Queue::new("nightly")])]);
    let queues = QueueConfig::new(Policy::default(), root).unwrap();
    let text = format!("{SITES}[queues.nightly]\nhome-weights.eats1 = 1\n[queues.etl]\nsites = ['west']");
    let members = ["east1", "north1"].map(|name| name.parse().unwrap()).into();
    let warnings = strays(&policies(&text), &queues, &members);
    let expected = [
        "for root.etl.nightly, write its whole path",
        "no subcluster eats1",
        "no subcluster west1",
        "north1 is not listed",
        "root.etl is confined to none",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    assert!(warnings.iter().zip(expected).all(|(warning, words)| warning.contains(words)), "{warnings:#?}");
}
