//! Fitting the demand into nodes, largest containers first.

use steelwool_model::Resources;
use steelwool_model::bursting::Shape;

use super::Demand;

/// Gangs first, since part of one is worth nothing, then the largest.
pub(super) fn sort(demand: &mut [Demand]) {
    demand.sort_by_key(|it| {
        (it.gang.is_none(), std::cmp::Reverse((it.size.has_others(), it.size.memory_mib, it.size.vcores)))
    });
}

/// How many of each would go into the room that is `free` on a node of this shape.
pub(super) fn fill(shape: &Shape, free: &Resources, demand: &[Demand]) -> Vec<u64> {
    let mut free = free.clone();
    let take = |it: &Demand| {
        let suits = it.count > 0 && shape.suits(&it.size, it.label.as_ref(), it.is_master);
        let count = if suits { free.slots_for(&it.size).min(it.count) } else { 0 };
        free -= &it.size.times(count);
        count
    };
    demand.iter().map(take).collect()
}

pub(super) fn take_out(demand: &mut [Demand], counts: &[u64]) {
    demand.iter_mut().zip(counts).for_each(|(demand, count)| demand.count -= count);
}

/// The shape on which the most of the demand fits for its price, with how many of each that is.
///
/// A container is worth the least that it could cost on a full node. So a large node is rented only if it is filled
/// well enough to beat several small ones, and a costly one with GPUs only for what needs them.
pub(super) fn cheapest<'a>(shapes: &[&'a Shape], demand: &[Demand]) -> Option<(&'a Shape, Vec<u64>)> {
    let price = |shape: &Shape| shape.price.0.max(1) as f64;
    let worth = |it: &Demand| {
        let suited = shapes.iter().filter(|shape| shape.suits(&it.size, it.label.as_ref(), it.is_master));
        suited
            .map(|shape| price(shape) / shape.size.slots_for(&it.size) as f64)
            .reduce(f64::min)
            .unwrap_or(0.0)
    };
    let worths: Vec<f64> = demand.iter().map(worth).collect();
    let mut best = None;
    for shape in shapes {
        let counts = fill(shape, &shape.size, demand);
        let value = counts.iter().zip(&worths).map(|(count, worth)| *count as f64 * worth).sum::<f64>()
            / price(shape);
        if value > best.as_ref().map_or(0.0, |(best, _)| *best * (1.0 + 1e-9)) {
            best = Some((value, (*shape, counts)));
        }
    }
    best.map(|(_, choice)| choice)
}
