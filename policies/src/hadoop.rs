//! Hadoop's queue policies, as ours and back.
//!
//! One of Hadoop's is five of a queue's settings: the home and the split, their weights, and the alpha.

use std::collections::BTreeSet;

use steelwool_model::queues::QueueConfig;
use steelwool_model::router_admin::{HadoopPolicy, PolicyPage, PolicyQuery};
use steelwool_model::routing::{HomePolicy, Policies, QueuePolicy, Settings, SplitPolicy, Weights};
use steelwool_model::{Error, QueuePath, Result, SubclusterName, abridge};

use crate::lookup::{Miss, Name};

const PACKAGE: &str = "org.apache.hadoop.yarn.server.federation.policies.manager.";
const SUFFIX: &str = "PolicyManager";

/// The first is for a policy that names none. `RejectAll` leaves running applications the split that they inherit.
const MANAGERS: [(&str, HomePolicy, Option<SplitPolicy>); 7] = [
    ("WeightedLocality", HomePolicy::Locality, Some(SplitPolicy::Locality)),
    ("WeightedHome", HomePolicy::Weighted, Some(SplitPolicy::Home)),
    ("PriorityBroadcast", HomePolicy::Priority, Some(SplitPolicy::Broadcast)),
    ("UniformBroadcast", HomePolicy::Uniform, Some(SplitPolicy::Broadcast)),
    ("HashBroadcast", HomePolicy::Hash, Some(SplitPolicy::Broadcast)),
    ("Home", HomePolicy::Uniform, Some(SplitPolicy::Home)),
    ("RejectAll", HomePolicy::Reject, None),
];

/// `policies` with all of `saved` in them, and warnings. `known` are the subclusters that have joined or are expected.
pub fn save_hadoop_policies(
    mut policies: Policies,
    queues: &QueueConfig,
    known: &BTreeSet<SubclusterName>,
    saved: &[HadoopPolicy],
) -> Result<(Policies, Vec<String>)> {
    let mut warnings = BTreeSet::new();
    for policy in saved {
        let queue = path_of(&policy.queue, queues)?;
        let said =
            read(policy).map_err(|why| Error::invalid(format!("the policy of queue {queue}: {why}")))?;
        if queues.get(&queue).is_none() && queues.lineage(&queue).is_none() {
            warnings.insert(format!("warning: there is no queue {queue} now; check the name"));
        }
        let named = said.home_weights.iter().chain(&said.split_weights).flat_map(Weights::keys);
        let strangers = named.filter(|name| !known.contains(name));
        warnings.extend(
            strangers.map(|name| format!("warning: there is no subcluster {name} now; check the name")),
        );
        if matches!(said.home, Some(HomePolicy::Uniform | HomePolicy::Hash)) {
            warnings.insert(format!(
                "warning: {} uses no weights; for them, set yarn.federation.policy-manager to {PACKAGE}{}{SUFFIX}",
                policy.manager.trim().trim_start_matches(PACKAGE),
                MANAGERS[0].0
            ));
        }
        overwrite(&mut policies.queues.entry(queue).or_default().settings, said);
    }
    policies.validate()?;
    Ok((policies, warnings.into_iter().collect()))
}

/// A queue with no policy is no error, so that the call can be repeated.
pub fn delete_hadoop_policies(
    mut policies: Policies,
    queues: &QueueConfig,
    names: &[String],
) -> Result<Policies> {
    for name in names {
        let queue = path_of(name, queues)?;
        let Some(mut policy) = policies.queues.remove(&queue) else { continue };
        overwrite(&mut policy.settings, Settings::default());
        if policy != QueuePolicy::default() {
            policies.queues.insert(queue, policy);
        }
    }
    Ok(policies)
}

/// The queues that have any of the five settings themselves, in order of path.
pub fn list_hadoop_policies(
    policies: &Policies,
    queues: &QueueConfig,
    query: &PolicyQuery,
) -> Result<PolicyPage> {
    let wanted = query.queues.iter().map(|name| path_of(name, queues)).collect::<Result<BTreeSet<_>>>()?;
    let matching = policies.queues.iter().filter(|(queue, _)| wanted.is_empty() || wanted.contains(queue));
    let all: Vec<_> = matching.filter_map(|(queue, policy)| write(queue, &policy.settings)).collect();
    let (total, page_size) = (u32::try_from(all.len()).unwrap_or(u32::MAX), query.page_size.max(1));
    let skipped = query.page.saturating_sub(1).saturating_mul(page_size);
    let policies = all.into_iter().skip(skipped as usize).take(page_size as usize).collect();
    Ok(PolicyPage { policies, page: query.page, page_size, total, pages: total.div_ceil(page_size) })
}

/// A name means what it does in a submission. It may also be that of a parent, or of a queue that is yet to come.
fn path_of(name: &str, queues: &QueueConfig) -> Result<QueuePath> {
    match name.trim() {
        "*" => Ok(QueuePath::root()),
        name => match Name::written(name).leaf(queues, true) {
            Ok(path) | Err(Miss::Parent(path)) => Ok(path),
            Err(Miss::Absent(name)) => QueuePath::spelled(&name),
            Err(miss) => Err(miss.explain(queues)),
        },
    }
}

fn overwrite(settings: &mut Settings, said: Settings) {
    let Settings { home, home_weights, split, split_weights, headroom_alpha, .. } = said;
    *settings =
        Settings { home, home_weights, split, split_weights, headroom_alpha, ..std::mem::take(settings) };
}

fn read(policy: &HadoopPolicy) -> Result<Settings, String> {
    let class = policy.manager.trim();
    let short = class.trim_start_matches(PACKAGE).trim_end_matches(SUFFIX);
    let (_, home, split) =
        MANAGERS.into_iter().find(|(name, ..)| class.is_empty() || *name == short).ok_or_else(|| {
            let names = MANAGERS.map(|(name, ..)| format!("{name}{SUFFIX}")).join(", ");
            format!(
                "there is no policy manager {}; set yarn.federation.policy-manager to one of {names}",
                quoted(class)
            )
        })?;
    let alpha = policy.headroom_alpha.trim();
    let alpha = alpha
        .parse()
        .map_err(|_| format!("{} is no headroom alpha; give a number from 0 to 1", quoted(alpha)))?;
    Ok(Settings {
        home: Some(home),
        home_weights: Some(read_weights(&policy.router_weights)?),
        split,
        split_weights: Some(read_weights(&policy.amrm_weights)?),
        headroom_alpha: Some(alpha),
        ..Settings::default()
    })
}

fn read_weights(text: &str) -> Result<Weights, String> {
    let mut weights = Weights::new();
    for entry in text.split_terminator(',') {
        let parse =
            |(name, weight): (&str, &str)| Some((name.trim().parse().ok()?, weight.trim().parse().ok()?));
        let (name, weight): (SubclusterName, f64) = (entry.split_once(':').and_then(parse))
            .ok_or_else(|| format!("{} is no weight; write them like east:0.7,west:0.3", quoted(entry)))?;
        if weights.insert(name.clone(), weight).is_some() {
            return Err(format!("subcluster {name} has two weights in one list; remove one"));
        }
    }
    Ok(weights)
}

/// What the queue inherits, or what no manager stands for, is left empty.
fn write(queue: &QueuePath, settings: &Settings) -> Option<HadoopPolicy> {
    let mut said = Settings::default();
    overwrite(&mut said, settings.clone());
    let manager = MANAGERS.iter().find(|(_, home, split)| (Some(*home), *split) == (said.home, said.split));
    let weights = |weights: &Option<Weights>| {
        let entries = weights.iter().flatten().map(|(name, weight)| format!("{name}:{weight:?}"));
        entries.collect::<Vec<_>>().join(",")
    };
    (said != Settings::default()).then(|| HadoopPolicy {
        queue: if queue.depth() == 0 { "*".to_owned() } else { queue.to_string() },
        manager: manager.map(|(name, ..)| format!("{PACKAGE}{name}{SUFFIX}")).unwrap_or_default(),
        router_weights: weights(&said.home_weights),
        amrm_weights: weights(&said.split_weights),
        headroom_alpha: said.headroom_alpha.map(|alpha| format!("{alpha:?}")).unwrap_or_default(),
    })
}

fn quoted(text: &str) -> String {
    format!("{:?}", abridge(text, 200))
}

#[cfg(test)]
mod tests {
    use steelwool_model::queues::{Policy, Queue};
    use steelwool_model::routing::Rule;

    use super::*;

    fn tree() -> QueueConfig {
        let parent = |name: &str, leaves: [&str; 2]| {
            let mut parent = Queue::new(name);
            parent.children = leaves.map(Queue::new).into();
            parent
        };
        let root = Queue::root(vec![parent("etl", ["adhoc", "nightly"]), parent("web", ["adhoc", "api"])]);
        QueueConfig::new(Policy::default(), root).unwrap()
    }

    fn policy(queue: &str, manager: &str) -> HadoopPolicy {
        HadoopPolicy {
            queue: queue.into(),
            manager: format!("{PACKAGE}{manager}{SUFFIX}"),
            router_weights: "east:0.7,west:0.3".into(),
            amrm_weights: "east:0.0,west:1.0".into(),
            headroom_alpha: "0.5".into(),
        }
    }

    fn save(policies: Policies, saved: &[HadoopPolicy]) -> Result<(Policies, Vec<String>)> {
        save_hadoop_policies(policies, &tree(), &["east", "west"].map(|it| it.parse().unwrap()).into(), saved)
    }

    fn list(policies: &Policies, queues: &[&str], page: u32, page_size: u32) -> PolicyPage {
        let queues = queues.iter().map(|name| name.to_string()).collect();
        list_hadoop_policies(policies, &tree(), &PolicyQuery { queues, page, page_size }).unwrap()
    }

    #[test]
    fn every_manager_is_listed_as_it_was_saved() {
        for (manager, home, _) in MANAGERS {
            let saved = [policy("root.etl", manager)];
            let (policies, warnings) = save(Policies::default(), &saved).unwrap();
            assert_eq!(list(&policies, &[], 1, 10).policies, saved);
            let is_unweighted = matches!(home, HomePolicy::Uniform | HomePolicy::Hash);
            assert_eq!(warnings.len(), usize::from(is_unweighted), "{manager}: {warnings:?}");
        }
    }

    #[test]
    fn names_become_paths_and_lists_have_pages() {
        let saved = ["nightly", "*", "web", "later"].map(|queue| policy(queue, "WeightedHome"));
        let (policies, _) = save(Policies::default(), &saved).unwrap();
        let names = |page: PolicyPage| Vec::from_iter(page.policies.into_iter().map(|it| it.queue));
        assert_eq!(names(list(&policies, &[], 1, 3)), ["*", "root.etl.nightly", "root.later"]);
        let last = list(&policies, &[], 2, 3);
        assert_eq!((last.total, last.pages, names(last)), (4, 2, vec!["root.web".to_owned()]));
        assert_eq!(names(list(&policies, &["nightly", "api"], 1, 3)), ["root.etl.nightly"]);
        assert!(list(&policies, &[], u32::MAX, u32::MAX).policies.is_empty());
    }

    #[test]
    fn what_hadoop_cannot_say_outlasts_a_save_and_a_delete() {
        let mut ours = QueuePolicy::default();
        ours.settings.confinement.subclusters.insert("east".parse().unwrap());
        ours.settings.cross_sites = Some(true);
        ours.rules.push(Rule { users: ["ada".to_owned()].into(), ..Rule::default() });
        let before = Policies { queues: [("root.etl".parse().unwrap(), ours)].into(), ..Policies::default() };
        assert_eq!(list(&before, &[], 1, 10).total, 0);

        let (saved, _) =
            save(before.clone(), &["etl", "web"].map(|it| policy(it, "WeightedLocality"))).unwrap();
        assert_eq!(list(&saved, &[], 1, 10).total, 2);
        assert_eq!(
            delete_hadoop_policies(saved, &tree(), &["etl", "web", "api"].map(String::from)),
            Ok(before)
        );
    }

    #[test]
    fn mistakes_are_named() {
        let sound = || policy("etl", "WeightedLocality");
        let weighted = |text: &str| HadoopPolicy { router_weights: text.into(), ..sound() };
        for (wrong, cause) in [
            (policy("adhoc", "Home"), "several queues are named"),
            (policy("", "Home"), "is not a queue's name"),
            (policy("etl", "Custom"), "there is no policy manager"),
            (weighted("east=1"), "is no weight"),
            (weighted("east:1,east:2"), "two weights"),
            (weighted("east:NaN"), "has a weight outside"),
            (weighted(""), "none above 0"),
            (HadoopPolicy { headroom_alpha: "2".into(), ..sound() }, "alpha outside 0 to 1"),
        ] {
            let error = save(Policies::default(), &[wrong]).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
        let (_, warnings) = save(Policies::default(), &[weighted("SC-1:1")]).unwrap();
        assert_eq!(warnings, ["warning: there is no subcluster SC-1 now; check the name"]);
    }
}
