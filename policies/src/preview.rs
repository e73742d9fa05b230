//! What the policies would do with applications of one kind, for an operator who is about to change them.

use std::collections::BTreeMap;

use steelwool_model::membership::Federation;
use steelwool_model::presence::Placed;
use steelwool_model::queues::QueueTree;
use steelwool_model::routing::{HomePolicy, SplitPolicy};
use steelwool_model::{ApplicationId, ApplicationSpec, QueuePath, Result, SubclusterName, UserName};

use crate::{Bar, HomeCandidate, Needs, choose_home};

const TRIALS: u32 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Preview {
    pub home: HomePolicy,
    pub split: SplitPolicy,
    pub subclusters: BTreeMap<SubclusterName, Prospect>,
}

/// One subcluster as a home.
#[derive(Clone, Debug, PartialEq)]
pub struct Prospect {
    pub bar: Option<Bar>,
    pub is_live: bool,
    /// The part of a burst of such applications that would go there now.
    pub share: f64,
    /// Where their containers could go, with the room that is used first coming first. Empty if it is barred.
    pub reach: Vec<Vec<SubclusterName>>,
}

/// Refuses what the policies would refuse of a submission to the leaf `queue`.
pub fn preview(
    tree: &QueueTree,
    federation: &Federation,
    queue: &QueuePath,
    user: &UserName,
    spec: &ApplicationSpec,
) -> Result<Preview> {
    let (master_size, master_label) = (spec.master_size.clone(), spec.master_label.clone());
    let placed = Placed { queue: queue.clone(), priority: 0, lifetime: None, master_size, master_label };
    let needs = Needs::of(tree, user, spec, &placed);
    let (route, members) = (&needs.route, federation.members.iter().map(|view| &view.member));
    route.check(members.clone().map(|member| &member.name))?;

    let live = federation.members.iter().filter(|view| view.live);
    let mut candidates: Vec<_> =
        live.map(|it| HomeCandidate { member: &it.member, load: &it.load, sent: 0 }).collect();
    for number in 0..TRIALS {
        let home = choose_home(ApplicationId { timestamp: 0, number }, &needs, &candidates);
        candidates.iter_mut().filter(|it| Some(it.member.number) == home).for_each(|it| it.sent += 1);
    }

    let mut subclusters = BTreeMap::new();
    for view in &federation.members {
        let (name, mut tiers) = (&view.member.name, BTreeMap::<u32, Vec<_>>::new());
        let (bar, reach) = (route.bar_to_home(name), route.reach(name, members.clone()));
        for member in members.clone().filter(|_| bar.is_none()) {
            reach
                .berth(member.number)
                .inspect(|it| tiers.entry(it.tier).or_default().push(member.name.clone()));
        }
        let sent = candidates.iter().find(|it| it.member.name == *name).map_or(0, |it| it.sent);
        let (share, reach) = (sent as f64 / f64::from(TRIALS), tiers.into_values().collect());
        subclusters.insert(name.clone(), Prospect { bar, is_live: view.live, share, reach });
    }
    Ok(Preview { home: route.home_policy(), split: route.split_policy(), subclusters })
}
