//! Renting machines for the demand that no node will serve, within every limit.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::bursting::{Holdup, Machine, MachineState, Money, Payer, Shape};

use super::packing::{cheapest, fill, sort, take_out};
use super::provider::{CREATE, LIST};
use super::spending::{Purse, least_lease, weight};
use super::{Action, Demand, Standing, Step, allowance};

/// Each creation starts at once, so that the time within which its machine shows counts from the request.
const CREATIONS_AT_ONCE: usize = 16;

/// Machines to be rented, and the limits as they would then stand.
#[derive(Clone)]
struct Order {
    /// Each with the first demand that it is for, and who is to pay.
    machines: Vec<(Shape, Demand, BTreeMap<Payer, u64>)>,
    nodes: usize,
    price: Money,
    purses: Vec<Purse>,
}

impl Step<'_> {
    pub(super) fn grow(&mut self, demand: &mut Vec<Demand>, purses: &mut [Purse]) {
        let shapes = self.fleet.settings.shapes.clone();
        let is_ours =
            |it: &Demand| shapes.iter().any(|shape| shape.suits(&it.size, it.label.as_ref(), it.is_master));
        let mut wanted: Vec<Demand> = demand.extract_if(.., |it| is_ours(it)).collect();
        sort(&mut wanted);
        self.fleet.short_queues.clear();
        // Without its leader there is no telling what is free, and no new node could join.
        if self.sight.nodes.is_none() {
            return demand.append(&mut wanted);
        }
        let for_gangs = self.count_on_present_machines(&mut wanted);
        let holdup = if wanted.is_empty() {
            None
        } else {
            self.obstacle().or_else(|| self.rent_for(&mut wanted, purses))
        };
        if let Some(holdup) =
            holdup.as_ref().filter(|new| self.fleet.holdup.as_ref().map(Holdup::name) != Some(new.name()))
        {
            self.note("rent nothing more".to_owned(), holdup.to_string());
        }
        // The first of a gang's machines would otherwise be given back before its last has come.
        if self.fleet.booting() > 0 || matches!(holdup, Some(Holdup::MaxGrowth(_))) {
            self.own.idle.retain(|name, _| !for_gangs.contains(name));
        }
        self.fleet.holdup = holdup;
        demand.extend(wanted.into_iter().filter(|it| it.count > 0));
    }

    /// Gives the machines that gangs count on.
    fn count_on_present_machines(&self, wanted: &mut Vec<Demand>) -> BTreeSet<String> {
        let mut for_gangs = BTreeSet::new();
        for (name, machine) in &self.fleet.machines {
            let open = self.node(name).filter(|node| node.standing == Standing::Open);
            let free = match (machine.state, open) {
                (MachineState::Requested | MachineState::Booting, _) if !self.is_in_doubt(name) => {
                    &machine.shape.size
                }
                (MachineState::Running, Some(node)) => &node.free,
                _ => continue,
            };
            let counts = fill(&machine.shape, free, wanted);
            if wanted.iter().zip(&counts).any(|(it, count)| it.gang.is_some() && *count > 0) {
                for_gangs.insert(name.clone());
            }
            take_out(wanted, &counts);
            wanted.retain(|it| it.count > 0);
        }
        for_gangs
    }

    fn obstacle(&self) -> Option<Holdup> {
        if self.sight.is_paused {
            return Some(Holdup::Paused);
        }
        // While lists fail, nothing that was rented could be accounted for.
        let trouble = self.fleet.troubles.get(LIST).or(self
            .fleet
            .troubles
            .get(CREATE)
            .filter(|_| !self.may_call(CREATE)));
        trouble.map(|trouble| Holdup::Provider(trouble.error.clone()))
    }

    fn rent_for(&mut self, wanted: &mut [Demand], purses: &mut [Purse]) -> Option<Holdup> {
        // The first list may show machines that the store has lost.
        self.own.listed?;
        let settings = &self.fleet.settings;
        let mut allowed = allowance(&mut self.fleet.growth, settings.max_growth, self.now);
        let mut holdup = (allowed == 0).then_some(Holdup::MaxGrowth(settings.max_growth));
        if let Some(trouble) = self.fleet.troubles.get(CREATE) {
            // One at a time, until a machine comes up.
            allowed = allowed.min(usize::from(self.own.creating.is_empty() && !self.is_trying_one()));
            holdup = Some(Holdup::Provider(trouble.error.clone()));
        }
        let (nodes, price) = (self.fleet.machines.len(), self.fleet.price());
        let mut order = Order { machines: Vec::new(), nodes, price, purses: purses.to_vec() };
        let gangs = wanted.iter().take_while(|it| it.gang.is_some()).count();
        let (gangs, singles) = wanted.split_at_mut(gangs);
        for gang in gangs {
            let (mut with_it, mut rest) = (order.clone(), [gang.clone()]);
            match self.extend(&mut with_it, &mut rest, usize::MAX) {
                None if rest[0].count == 0 => (order, gang.count) = (with_it, 0),
                limit => holdup = limit.or(holdup),
            }
        }
        holdup = self.extend(&mut order, singles, allowed.saturating_add(1)).or(holdup);
        if order.machines.len() > allowed {
            holdup.get_or_insert(Holdup::MaxGrowth(self.fleet.settings.max_growth));
        }
        purses.clone_from_slice(&order.purses);
        order.machines.truncate(allowed.min(CREATIONS_AT_ONCE.saturating_sub(self.own.creating.len())));
        self.request(order.machines);
        holdup
    }

    /// Adds machines until `wanted` is served or the order has `most`. Gives the subcluster's limit that stopped it.
    fn extend(&mut self, order: &mut Order, wanted: &mut [Demand], most: usize) -> Option<Holdup> {
        let (settings, now) = (self.fleet.settings.clone(), self.now);
        let lease = least_lease(self.fleet);
        while order.machines.len() < most && wanted.iter().any(|it| it.count > 0) {
            if order.nodes >= settings.max_nodes as usize {
                return Some(Holdup::MaxNodes(settings.max_nodes));
            }
            let bar = |shape: &Shape| {
                let price = order.price + shape.price;
                let budget =
                    settings.budget.filter(|most| self.fleet.spending.total + price.over(lease) > *most);
                let sold_out = self.fleet.sold_out.get(&shape.name).is_some_and(|until| now < *until);
                (budget.map(Holdup::Budget))
                    .or(settings.max_price.filter(|most| price > *most).map(Holdup::MaxPrice))
                    .or(sold_out.then_some(Holdup::SoldOut))
            };
            let open: Vec<&Shape> = settings.shapes.iter().filter(|shape| bar(shape).is_none()).collect();
            let Some((shape, counts)) = cheapest(&open, wanted) else {
                let (first, _) = cheapest(&settings.shapes.iter().collect::<Vec<_>>(), wanted)?;
                return bar(first);
            };
            // Each queue that it is for must be able to pay for all of it, since the others may leave.
            let pays = |purse: &Purse| {
                wanted.iter().zip(&counts).any(|(it, count)| *count > 0 && purse.queue.contains(&it.queue))
            };
            if let Some(short) =
                order.purses.iter().find(|purse| pays(purse) && !purse.affords(shape.price, lease))
            {
                self.fleet.short_queues.insert(short.queue.clone(), short.budget);
                let is_whole_gang = wanted.iter().all(|it| it.gang.is_some());
                if is_whole_gang {
                    return None;
                }
                wanted.iter_mut().filter(|it| short.queue.contains(&it.queue)).for_each(|it| it.count = 0);
                continue;
            }
            order
                .purses
                .iter_mut()
                .filter(|purse| pays(purse))
                .for_each(|purse| purse.price = purse.price + shape.price);
            let first = wanted.iter().zip(&counts).find(|(_, count)| **count > 0)?.0.clone();
            let mut payers = BTreeMap::<Payer, u64>::new();
            for (it, count) in wanted.iter().zip(&counts).filter(|(_, count)| **count > 0) {
                *payers.entry((it.user.clone(), it.queue.clone())).or_default() +=
                    weight(&it.size.times(*count), &shape.size);
            }
            take_out(wanted, &counts);
            (order.nodes, order.price) = (order.nodes + 1, order.price + shape.price);
            order.machines.push((shape.clone(), first, payers));
        }
        None
    }

    fn request(&mut self, machines: Vec<(Shape, Demand, BTreeMap<Payer, u64>)>) {
        let mut batches = BTreeMap::<String, (usize, Demand)>::new();
        for (shape, cause, payers) in machines {
            self.fleet.serial += 1;
            // The time keeps names apart even after the store was rolled back.
            let name = format!("{}-{}-{}", self.own.subcluster, self.now.0 / 1000, self.fleet.serial);
            batches.entry(shape.name.clone()).or_insert((0, cause)).0 += 1;
            self.own.creating.insert(name.clone());
            self.actions.push(Action::Create(name.clone(), shape.clone()));
            let (state, now) = (MachineState::Requested, self.now);
            self.fleet.machines.insert(
                name,
                Machine { shape, id: None, state, since: now, requested_at: now, deadline: None, payers },
            );
            self.fleet.growth.push_back(now);
            self.fleet.spending.counted_to = self.fleet.spending.counted_to.max(now);
        }
        for (shape, (machines, Demand { application, queue, count, size, .. })) in batches {
            let reason =
                format!("{application} in {queue}, among any others, waits for {count} more of {size}");
            self.note(format!("rent {machines} of {shape}"), reason);
        }
    }
}
