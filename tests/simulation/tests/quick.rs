//! The seeds that CI runs.

use std::collections::BTreeMap;

use steelwool_simulation::{run, survey};

#[test]
fn five_hundred_seeds_break_no_invariant_and_reach_the_hard_cases() {
    let survey = survey(0..500);
    assert_eq!(
        survey.violations,
        BTreeMap::new(),
        "replay one with: cargo run -p steelwool-simulation -- --seed N"
    );
    for case in [
        "election with batches in flight",
        "deposed leader still took input",
        "batch entered the log in a later term",
        "member restored from a snapshot",
        "proxy restart with an unacknowledged reply",
        "proxy superseded",
        "reply replayed",
        "grant released unseen",
        "share withdrawn",
        "withdrawal racing a grant",
        "paused leader replaced",
        "partitioned leader replaced",
        "wiped member rebuilt from a snapshot",
        "follower sent a snapshot",
        "whole subcluster paused beyond the expiries",
        "message lost in a one-way partition",
        "stream held up by a partition",
        "clock went back over a restart",
        "clock leapt forward",
        "store commit whose acknowledgement was lost",
        "half-done submission swept up",
        "NodeManager crashed between two effects",
        "launch resumed after a restart",
        "container adopted after a restart",
        "end collected after a restart",
        "container died in a power cut",
        "node lost its disk and its containers",
        "master's crash seen at once",
        "silent master left to expire",
        "zombie called beside its successor",
        "zombie fenced by a secondary",
        "zombie fenced by its home",
        "container inherited in a secondary",
        "attempt retried",
        "node written off",
        "leg expired under a live attempt",
        "admission refused",
        "admission stale",
        "application moved to another home",
        "application killed",
        "lifetime ran out",
        "container inherited",
        "container inherited after the registration",
        "unstarted container revoked",
        "node update delivered",
        "container ended by a failed node",
        "failed node reported to a master",
        "hello from an unhealthy node",
        "draining node reported to a master",
        "waited for an unhealthy node",
        "Router took over an unmanaged attempt",
        "Router's journal write refused",
        "tree adopted under running containers",
        "removed queue still held containers",
        "application moved to another queue",
        "priority changed",
        "terms changed under a master",
        "ask refused",
        "ask beyond its limits given up",
        "labelled container granted",
        "container granted on lent room",
        "container with a GPU granted",
        "strict ask served",
        "container delivered past a blacklist",
        "gang delivered",
        "gang's member released unseen",
        "gang moved",
        "warning delivered",
        "task preempted",
        "waited for a running limit",
        "waited for a limit on masters",
        "waited for a queue's maximum",
        "waited for a user limit",
        "waited for a place",
        "waited for a reserved node",
        "waited for preemption",
        "waited for a whole gang's room",
        "lease taken over",
        "two Routers both believed that they held the lease",
        "round of shares refused by the store",
        "slice raised after a cut",
        "slice cut below its use",
        "global maximum shared by subclusters",
        "dues lapsed",
        "container granted under a confinement",
        "container kept near its home",
        "container granted in another site",
        "application withdrawn for free room",
        "application withdrawn by a policy or a drain",
        "withdrawn application started in its next home",
        "move turned down by a forecast",
        "withdrawal racing the master's grant",
        "secondary written off with containers in use",
        "application started again after its home was lost",
        "unmanaged application failed with its lost home",
        "books agreed exactly",
    ] {
        assert!(survey.runs_with.contains_key(case), "no run had: {case}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..5 {
        let first = run(seed, true);
        assert!(first.transcript.len() > 500);
        assert!(first == run(seed, true), "seed {seed} differed between two runs");
        assert_eq!(first.occurrences, run(seed, false).occurrences, "the transcript changed seed {seed}");
        assert_ne!(first.transcript, run(seed + 1, true).transcript);
    }
}
