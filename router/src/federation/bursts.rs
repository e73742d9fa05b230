//! Telling operators and users what the elastic subclusters are doing.

use steelwool_daemon::now;
use steelwool_model::accounts::Books;
use steelwool_model::bursting::{BurstReport, Fleet, Holdup, QueueBudget};
use steelwool_model::units::format_duration;
use steelwool_model::{Blocker, ResourceName, SubclusterName, Wait};
use steelwool_policies::Route;
use steelwool_policies::bursting::purses;

use crate::router::Router;

impl Router {
    pub(super) async fn burst_reports(&self) -> Vec<BurstReport> {
        let view = self.latest_view().await;
        let routing = &view.queues.routing;
        let budgets =
            purses(routing, view.fleets.values().map(|(_, fleet)| fleet), now()).into_iter().map(|it| {
                QueueBudget {
                    is_exhausted: routing.over_budget.contains_key(&it.queue),
                    queue: it.queue,
                    budget: it.budget,
                    spent: it.spent,
                }
            });
        let budgets: Vec<_> = budgets.collect();
        let is_of_note = |(name, (_, fleet)): &(&SubclusterName, &(u64, Fleet))| {
            routing.policies.profile(name).elastic.is_some() || !fleet.machines.is_empty()
        };
        let report = |(name, (_, fleet)): (&SubclusterName, &(u64, Fleet))| BurstReport {
            subcluster: name.clone(),
            is_paused: routing.paused.contains(name),
            fleet: fleet.clone(),
            budgets: budgets.clone(),
        };
        view.fleets.iter().filter(is_of_note).map(report).collect()
    }

    /// What each elastic subcluster that an application may use is doing about its waits.
    pub(crate) fn renting_on(&self, route: &Route, home: &SubclusterName, waits: &[Wait]) -> Vec<Wait> {
        let view = self.view();
        let routing = &view.queues.routing;
        let open = view.fleets.iter().filter(|(name, _)| {
            waits.iter().filter(|wait| wait.count > 0).any(|wait| {
                route.may_rent(name, home, wait.master)
                    && route
                        .shapes(name)
                        .any(|shape| shape.suits(&wait.size, wait.label.as_ref(), wait.master))
            })
        });
        let explain = |(name, (_, fleet)): (&SubclusterName, &(u64, Fleet))| {
            let spent = routing.over_budget.iter().map(|(queue, (_, budget))| (queue, budget));
            let short = spent.chain(&fleet.short_queues).find(|(queue, _)| queue.contains(route.queue()));
            let holdup = short
                .map(|(queue, budget)| Holdup::QueueBudget(queue.clone(), *budget))
                .or(fleet.holdup.clone());
            let booting =
                (fleet.booting() > 0).then(|| format!("machines that are booting: {}", fleet.booting()));
            let state = holdup
                .iter()
                .map(Holdup::to_string)
                .chain(booting)
                .reduce(|all, more| format!("{all}; {more}"));
            let patience = || {
                format!(
                    "machines are rented for what waits over {}",
                    format_duration(fleet.settings.grow_after)
                )
            };
            let state = state
                .or_else(|| waits.iter().any(|wait| wait.blocker.is_lifted_by_renting()).then(patience))?;
            let blocker = Blocker::Renting { holdup: holdup.map(|it| it.name().to_owned()), state };
            Some(Wait::note(name.clone(), blocker))
        };
        open.filter_map(explain).collect()
    }
}

/// A fleet's costs, as entries of its subcluster's accounts.
pub(crate) fn costs(fleet: &Fleet) -> Books {
    let entries = fleet
        .spending
        .by_day
        .iter()
        .map(|(key, cost)| (key.clone(), [(ResourceName::cost().clone(), cost.0)].into()));
    Books { subcluster: Some(fleet.number), entries: entries.collect() }
}
