//! Counting what the machines cost, and who bears it.

use std::collections::BTreeMap;
use std::time::Duration;

use steelwool_model::accounts::Day;
use steelwool_model::bursting::{Fleet, Money};
use steelwool_model::routing::Routing;
use steelwool_model::{QueuePath, Resources, Timestamp};

use super::Step;

/// For the steps and the calls between a deadline and the end of the bill.
const SLACK: Duration = Duration::from_secs(10);
/// The accounts get each day's costs many times before that.
const DAYS_KEPT: u32 = 3;

/// One queue's budget, and what it and the queues beneath it draw on that in all elastic subclusters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Purse {
    pub queue: QueuePath,
    pub budget: Money,
    pub spent: Money,
    /// Per hour.
    pub price: Money,
    /// What its machines would still cost if it stopped now.
    tail: Money,
    is_closed: bool,
}

impl Purse {
    pub(super) fn affords(&self, more: Money, lease: Duration) -> bool {
        !self.is_closed && self.spent + (self.price + more).over(lease) <= self.budget
    }
}

/// From deciding that all machines must go until they have.
pub(super) fn notice_period(fleet: &Fleet) -> Duration {
    fleet.settings.wind_down + SLACK
}

/// No machine is rented unless the budgets would pay for the whole fleet this long, so that it gets to work.
pub(super) fn least_lease(fleet: &Fleet) -> Duration {
    fleet.usual_boot + (notice_period(fleet) + fleet.settings.idle_after) * 2
}

pub fn purses<'a>(
    routing: &Routing,
    fleets: impl Iterator<Item = &'a Fleet> + Clone,
    now: Timestamp,
) -> Vec<Purse> {
    let month = Day::of(now).first_of_month();
    let purse = |(queue, budget): (&QueuePath, Money)| {
        let is_closed = routing.over_budget.get(queue) == Some(&(month, budget));
        let (spent, price, tail) = Default::default();
        let mut purse = Purse { queue: queue.clone(), budget, spent, price, tail, is_closed };
        for fleet in fleets.clone() {
            let spending = &fleet.spending;
            let spent =
                spending.by_queue.iter().filter(|(leaf, _)| spending.month == month && queue.contains(leaf));
            let price = fleet
                .prices()
                .into_iter()
                .filter(|((_, leaf), _)| queue.contains(leaf))
                .map(|(_, it)| it)
                .sum::<Money>();
            purse.spent = purse.spent + spent.map(|(_, amount)| *amount).sum();
            (purse.price, purse.tail) =
                (purse.price + price, purse.tail + price.over(fleet.settings.idle_after + SLACK));
        }
        purse
    };
    routing.policies.burst_budgets().map(purse).collect()
}

/// What [`Routing::over_budget`] should be. A queue stays there until the month or its budget changes.
pub fn exhausted(purses: &[Purse], now: Timestamp) -> BTreeMap<QueuePath, (Day, Money)> {
    let exhausted = purses.iter().filter(|it| it.is_closed || it.spent + it.tail >= it.budget);
    exhausted.map(|it| (it.queue.clone(), (Day::of(now).first_of_month(), it.budget))).collect()
}

impl Step<'_> {
    /// The machines cost money while no Router looks, so this covers all the time since the last step of any.
    pub(super) fn accrue(&mut self) {
        let (price, today) = (self.fleet.price(), Day::of(self.now));
        let prices: Vec<_> =
            self.fleet.prices().into_iter().map(|(payer, price)| (payer.clone(), price)).collect();
        let spending = &mut self.fleet.spending;
        let from = spending.counted_to.min(self.now);
        for day in (Day::of(from).max(today.minus(31)).0..=today.0).map(Day) {
            if day.first_of_month() > spending.month {
                (spending.month, spending.total, spending.by_queue) =
                    (day.first_of_month(), Money(0), BTreeMap::new());
            }
            let time = day.end().min(self.now).since(day.start().max(from));
            spending.total = spending.total + price.over(time);
            for ((user, queue), price) in &prices {
                let by_day = spending.by_day.entry((day, user.clone(), queue.clone())).or_default();
                for total in [by_day, spending.by_queue.entry(queue.clone()).or_default()] {
                    *total = *total + price.over(time);
                }
            }
        }
        // An idle fleet's record does not change, and so is not written.
        if !self.fleet.machines.is_empty() {
            spending.counted_to = spending.counted_to.max(self.now);
        }
        spending.by_day.retain(|(day, ..), _| *day >= today.minus(DAYS_KEPT));
        for (name, machine) in &mut self.fleet.machines {
            if let Some(holdings) = self.sight.holdings.get(name) {
                machine.payers = holdings
                    .iter()
                    .map(|(payer, held)| (payer.clone(), weight(held, &machine.shape.size)))
                    .collect();
            }
        }
    }
}

/// The largest part of any of a node's resources that is held, in millionths.
pub(super) fn weight(held: &Resources, node: &Resources) -> u64 {
    let part = |(name, all): (_, u64)| held.get(name).saturating_mul(1_000_000).checked_div(all);
    node.iter().filter_map(part).max().unwrap_or(0).max(1)
}
