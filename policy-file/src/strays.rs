//! Comparing the names in the policies with a federation's.

use std::collections::BTreeSet;

use steelwool_model::SubclusterName;
use steelwool_model::queues::QueueConfig;
use steelwool_model::routing::{Policies, Profile, Settings};

use crate::idle::layers;

/// Warnings of what the policies name and the federation lacks, and the reverse. Each may be yet to come.
pub fn strays(policies: &Policies, queues: &QueueConfig, members: &BTreeSet<SubclusterName>) -> Vec<String> {
    let mut warnings = Vec::new();
    for queue in policies.queues.keys() {
        if queues.get(queue).is_none() && queues.lineage(queue).is_none() {
            let namesake = queues.walk().find(|(path, _)| path.short_name() == queue.short_name());
            let hint =
                namesake.map(|(path, _)| format!("; for {path}, write its whole path")).unwrap_or_default();
            warnings.push(format!("the federation has no queue {queue}, so its policy has no effect{hint}"));
        }
    }
    let named = policies.queues.values().flat_map(layers).flat_map(subclusters_in);
    let named: BTreeSet<_> = named.chain(policies.subclusters.keys()).collect();
    for name in named.into_iter().filter(|name| !members.contains(name)) {
        warnings.push(format!(
            "the federation has no subcluster {name}; correct the name, unless it is yet to join"
        ));
    }
    if policies.subclusters.values().any(|profile| profile.site != Profile::DEFAULT_SITE) {
        for name in members.iter().filter(|name| !policies.subclusters.contains_key(name)) {
            let site = Profile::DEFAULT_SITE;
            warnings.push(format!("subcluster {name} is not listed, so it is in the site {site:?}"));
        }
    }
    let bursts = policies.queues.values().flat_map(layers).any(|it| it.burst == Some(true));
    for (name, _) in policies.elastic().filter(|_| !bursts) {
        warnings.push(format!("no queue has `burst = true`, so the elastic subcluster {name} stays empty"));
    }
    for queue in policies.queues.keys().filter(|_| !members.is_empty()) {
        let is_open = |name| {
            policies.along(queue).all(|it| it.settings.confinement.admits(name, policies.profile(name)))
        };
        if !members.iter().any(is_open) {
            warnings.push(format!(
                "queue {queue} is confined to none of the present subclusters, so nothing starts in it"
            ));
        }
    }
    warnings
}

fn subclusters_in(settings: &Settings) -> impl Iterator<Item = &SubclusterName> {
    let weights = settings.home_weights.iter().chain(&settings.split_weights);
    weights.flat_map(|weights| weights.keys()).chain(&settings.confinement.subclusters)
}
