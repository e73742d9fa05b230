//! Gathering what waits for want of nodes, and finding which elastic subclusters may serve it.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_daemon::now;
use steelwool_federation_store::Fleets;
use steelwool_model::bursting::{Fleet, Holdings, Overflow};
use steelwool_model::queues::QueueTree;
use steelwool_model::shares::{ByQueue, Limit};
use steelwool_model::{ApplicationId, Generation, QueuePath, Result, SubclusterName, SubclusterNumber};
use steelwool_policies::bursting::{Backlog, Demand};
use steelwool_policies::{Route, absolute_room};

use crate::router::Router;

/// What the policies go by, that only an application's row has.
struct Facts {
    generation: Generation,
    home: SubclusterName,
    kind: String,
    tags: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Demands {
    backlog: Backlog,
    facts: BTreeMap<ApplicationId, Facts>,
    overflows: BTreeMap<SubclusterNumber, Overflow>,
    /// These two change within a step, as each fleet takes its part.
    room: ByQueue<Limit>,
    served: BTreeMap<Demand, u64>,
}

impl Demands {
    pub(super) async fn gather(&mut self, router: &Router, tree: &QueueTree, fleets: &Fleets) -> Result<()> {
        let directory = router.directory().clone();
        let policies = &tree.routing.policies;
        let has_news = directory.entries().filter(|entry| {
            let mut leaves = entry.summary.census.partitions.values().flat_map(|it| &it.leaves);
            // An ask for a label that has no nodes is in no partition's census.
            let has_labels = policies.elastic().flat_map(|(_, it)| &it.shapes).any(|it| it.label.is_some());
            fleets.contains_key(&entry.member.name)
                || has_labels
                || leaves.any(|(queue, it)| !it.waiting.is_zero() && policies.may_burst(queue))
        });
        let asked = has_news.map(|entry| entry.member.number).collect();
        self.overflows = router.ask_each(asked, |leader| async move { leader.overflow().await }).await;
        let unmet: Vec<_> =
            self.overflows.values_mut().flat_map(|it| std::mem::take(&mut it.unmet)).collect();

        let waiting: BTreeMap<_, _> = unmet.iter().map(|it| (it.application, it.generation)).collect();
        self.facts
            .retain(|id, facts| waiting.get(id).is_some_and(|generation| *generation <= facts.generation));
        for id in waiting.into_keys().filter(|id| !self.facts.contains_key(id)).collect::<Vec<_>>() {
            if let Some(row) = router.query(router.store.application(id)).await? {
                let (generation, report) = (row.generation, row.report);
                self.facts.insert(
                    id,
                    Facts { generation, home: report.home, kind: report.kind, tags: report.tags },
                );
            }
        }
        self.backlog.observe(now(), &unmet);
        self.room = if unmet.is_empty() {
            ByQueue::new()
        } else {
            absolute_room(&tree.config, &directory.participants())
        };
        self.served.clear();
        Ok(())
    }

    pub(super) fn holdings(&self, subcluster: SubclusterNumber) -> Holdings {
        self.overflows.get(&subcluster).map(|it| it.holdings.clone()).unwrap_or_default()
    }

    pub(super) fn retrying(&self, subcluster: SubclusterNumber) -> &[(ApplicationId, Generation)] {
        self.overflows.get(&subcluster).map_or(&[], |it| &it.retrying)
    }

    /// Lets `serve` take its part of what the elastic subcluster `name` may grow for.
    pub(super) fn offer<T>(
        &mut self,
        tree: &QueueTree,
        name: &SubclusterName,
        fleet: &mut Fleet,
        serve: impl FnOnce(&mut Fleet, &mut Vec<Demand>) -> T,
    ) -> T {
        let (mut offered, mut room) =
            (self.backlog.ripe(now(), fleet.settings.grow_after, fleet.usual_boot), self.room.clone());
        offered.retain_mut(|demand| {
            let Some(Facts { home, kind, tags, .. }) = self.facts.get(&demand.application) else {
                return false;
            };
            let route = Route::of(&tree.routing, &demand.queue, &demand.user, kind, tags);
            demand.count = demand.count.saturating_sub(self.served.get(&demand.kind()).copied().unwrap_or(0));
            route.may_rent(name, home, demand.is_master) && clip(demand, &mut room)
        });
        let mut left = offered.clone();
        let result = serve(fleet, &mut left);
        let left: BTreeMap<_, _> = left.into_iter().map(|it| (it.kind(), it.count)).collect();
        for mut demand in offered {
            demand.count -= left.get(&demand.kind()).copied().unwrap_or(0);
            *self.served.entry(demand.kind()).or_default() += demand.count;
            clip(&mut demand, &mut self.room);
        }
        result
    }
}

/// Cuts it down to what its queues' absolute maxima have room for, and takes that room. False if nothing is left.
fn clip(demand: &mut Demand, room: &mut ByQueue<Limit>) -> bool {
    let above: Vec<_> = std::iter::successors(Some(demand.queue.clone()), QueuePath::parent)
        .map(|it| (demand.label.clone(), it))
        .collect();
    let limits = above.iter().filter_map(|key| room.get(key)).flatten();
    let most = limits
        .filter_map(|(resource, left)| left.checked_div(demand.size.get(resource)))
        .min()
        .unwrap_or(u64::MAX);
    demand.count = if demand.gang.is_some() && most < demand.count { 0 } else { demand.count.min(most) };
    for key in &above {
        for (resource, left) in room.get_mut(key).into_iter().flatten() {
            *left = left.saturating_sub(demand.size.get(resource).saturating_mul(demand.count));
        }
    }
    demand.count > 0
}
