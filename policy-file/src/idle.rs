//! Finding the keys that can have no effect.

use std::collections::BTreeSet;

use steelwool_model::QueuePath;
use steelwool_model::routing::{HomePolicy, Policies, QueuePolicy, Rule, Settings, SplitPolicy};

use crate::keys::{BURST_BUDGET, CROSS_SITES, HEADROOM_ALPHA, HOME_WEIGHTS, SPLIT_WEIGHTS};

/// What a warning is about. Rules count from 0.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Distances,
    Rule(QueuePath, usize),
    Key(QueuePath, Option<usize>, &'static str),
}

pub(crate) fn idle_keys(policies: &Policies) -> Vec<(Place, String)> {
    let mut found = Vec::new();
    let spills = |settings: &Settings| settings.split == Some(SplitPolicy::Spill);
    if !policies.distances.is_empty() && !policies.queues.values().flat_map(layers).any(spills) {
        found
            .push((Place::Distances, "the distances have no effect until a `split` is \"spill\"".to_owned()));
    }
    for (queue, policy) in &policies.queues {
        let rules = policy.rules.iter().enumerate().map(|(index, rule)| (Some(index), &rule.settings));
        for (rule, settings) in [(None, &policy.settings)].into_iter().chain(rules) {
            let scope = Scope { policies, queue, settings, is_rule: rule.is_some() };
            let place = |(key, why)| (Place::Key(queue.clone(), rule, key), format!("`{key}` {why}"));
            found.extend(scope.idle_keys().map(place));
        }
        for index in 0..policy.rules.len() {
            found.extend(idle_rule(&policy.rules, index).map(|why| (Place::Rule(queue.clone(), index), why)));
        }
    }
    found
}

pub(crate) fn layers(policy: &QueuePolicy) -> impl Iterator<Item = &Settings> {
    [&policy.settings].into_iter().chain(policy.rules.iter().map(|rule| &rule.settings))
}

/// The settings of one queue or rule.
struct Scope<'a> {
    policies: &'a Policies,
    queue: &'a QueuePath,
    settings: &'a Settings,
    is_rule: bool,
}

impl Scope<'_> {
    fn idle_keys(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        use HomePolicy::{Load, Locality, Priority, Weighted};
        const NEEDS_LOCALITY: &str = "has no effect unless `split` is \"locality\"";
        let (it, homes, splits) = (self.settings, self.values(|it| it.home), self.values(|it| it.split));
        let ignores_sizes = !homes.iter().any(|home| matches!(home, Weighted | Priority | Locality));
        let sizes = it.home_weights.iter().flatten().filter(|(_, weight)| **weight > 0.0);
        let are_unequal = sizes.map(|(_, weight)| weight.to_bits()).collect::<BTreeSet<_>>().len() > 1;
        let (by_load, no_locality) = (homes.contains(&Load), !splits.contains(&SplitPolicy::Locality));
        let checks = [
            (
                it.home_weights.is_some() && ignores_sizes && !by_load,
                HOME_WEIGHTS,
                "has no effect unless `home` is \"weighted\", \"priority\", \"locality\" or \"load\"",
            ),
            (
                are_unequal && ignores_sizes && by_load,
                HOME_WEIGHTS,
                "only rules subclusters out while `home` is \"load\"; for the sizes to count, make it \"weighted\"",
            ),
            (
                it.burst_budget.is_some() && !self.values(|it| it.burst).contains(&true),
                BURST_BUDGET,
                "has no effect unless `burst` is true",
            ),
            (it.split_weights.is_some() && no_locality, SPLIT_WEIGHTS, NEEDS_LOCALITY),
            (it.headroom_alpha.is_some() && no_locality, HEADROOM_ALPHA, NEEDS_LOCALITY),
            (
                it.cross_sites == Some(true) && splits.iter().all(|split| *split == SplitPolicy::Home),
                CROSS_SITES,
                "has no effect while `split` is \"home\"",
            ),
        ];
        checks.into_iter().filter_map(|(is_idle, key, why)| is_idle.then_some((key, why)))
    }

    /// Each value that an application under these settings could have. It errs towards more, and so no warning.
    fn values<T: Default>(&self, get: fn(&Settings) -> Option<T>) -> Vec<T> {
        let prefix = format!("{}.", self.queue);
        let beneath = self.policies.queues.iter().filter(|(path, _)| path.as_str().starts_with(&prefix));
        let mut values: Vec<_> = beneath.flat_map(|(_, policy)| layers(policy)).filter_map(get).collect();
        if let Some(own) = get(self.settings).filter(|_| self.is_rule) {
            values.push(own);
            return values;
        }
        for (height, policy) in self.policies.along(self.queue).enumerate() {
            // Only one of a queue's rules applies to an application.
            if height > 0 || !self.is_rule {
                values.extend(policy.rules.iter().filter_map(|rule| get(&rule.settings)));
            }
            if let Some(inherited) = get(&policy.settings) {
                values.push(inherited);
                return values;
            }
        }
        values.push(T::default());
        values
    }
}

fn idle_rule(rules: &[Rule], index: usize) -> Option<String> {
    let (earlier, [rule, later @ ..]) = rules.split_at_checked(index)? else { return None };
    let covers = |wide: &BTreeSet<_>, narrow: &BTreeSet<_>| {
        wide.is_empty() || (!narrow.is_empty() && narrow.is_subset(wide))
    };
    let hides = |it: &Rule| {
        covers(&it.users, &rule.users) && covers(&it.kinds, &rule.kinds) && covers(&it.tags, &rule.tags)
    };
    match earlier.iter().position(hides) {
        Some(first) => Some(format!(
            "this rule has no effect, since rule {} matches all that it does; swap them",
            first + 1
        )),
        // An empty rule before others exempts its applications from them.
        None => (later.is_empty() && rule.settings == Settings::default())
            .then(|| "this rule has no effect, since it sets nothing".to_owned()),
    }
}
