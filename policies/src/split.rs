//! Dividing an ask among subclusters.

use std::collections::BTreeSet;

use steelwool_model::routing::{Berth, Division};

use crate::draw;

/// One subcluster's room, counted in containers of the size in question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    /// How many it could grant now.
    pub free: u64,
    /// How many it holds when empty.
    pub total: u64,
    /// How many the ask would like on the hosts and racks that are here.
    pub named: u64,
    pub berth: Berth,
}

/// Each subcluster's share of `count`. The shares sum to `count` exactly, unless there is no subcluster.
///
/// `turn` decides who gets what does not divide evenly, so that single containers spread as many would.
pub fn split(division: Division, count: u64, subclusters: &[Headroom], turn: u64) -> Vec<u64> {
    let mut shares = vec![0; subclusters.len()];
    if division != Division::Even {
        // The places that the ask names come first: those with room, then those without.
        fill(&mut shares, count, subclusters, |it| it.named.min(it.free));
        fill(&mut shares, count, subclusters, |it| it.named);
    }
    let first = subclusters.iter().map(|it| it.berth.tier).min();
    let is_first = |it: &Headroom| Some(it.berth.tier) == first;
    let weights = match division {
        Division::Headroom => return by_headroom(shares, count, subclusters),
        Division::Even => subclusters.iter().map(|it| is_first(it).into()).collect(),
        Division::Weighted { alpha } => blend(alpha, subclusters, is_first),
    };
    let drawn = deal(count - shares.iter().sum::<u64>(), &weights, turn);
    shares.into_iter().zip(drawn).map(|(share, more)| share + more).collect()
}

/// What fits now is divided in proportion to the free room, tier after tier. What is left must wait somewhere, and
/// is divided over the first tier by size, since a larger subcluster frees room sooner. Ties go to the earlier one.
fn by_headroom(mut shares: Vec<u64>, count: u64, subclusters: &[Headroom]) -> Vec<u64> {
    let tiers: BTreeSet<u32> = subclusters.iter().map(|it| it.berth.tier).collect();
    for tier in &tiers {
        fill(&mut shares, count, subclusters, |it| if it.berth.tier == *tier { it.free } else { 0 });
    }
    let size = |it: &Headroom| if Some(&it.berth.tier) == tiers.first() { it.total.max(1) } else { 0 };
    add_shares(&mut shares, count, count, &subclusters.iter().map(size).collect::<Vec<_>>());
    shares
}

/// Raises the shares towards `count`, each to no more than its limit.
fn fill(shares: &mut [u64], count: u64, subclusters: &[Headroom], limit: impl Fn(&Headroom) -> u64) {
    let unused: Vec<u64> =
        subclusters.iter().zip(&*shares).map(|(room, share)| limit(room).saturating_sub(*share)).collect();
    let fits = unused.iter().fold(0u64, |sum, unused| sum.saturating_add(*unused));
    add_shares(shares, count, fits, &unused);
}

/// Each one's part of the free room and its part of the weights, mixed. With no room anywhere, the weights decide.
fn blend(alpha: u32, subclusters: &[Headroom], takes_part: impl Fn(&Headroom) -> bool) -> Vec<u64> {
    const WHOLE: f64 = 1e9;
    let parts = |pick: fn(&Headroom) -> u64| -> Vec<f64> {
        subclusters.iter().map(|it| if takes_part(it) { pick(it) as f64 } else { 0.0 }).collect()
    };
    let (rooms, weights) = (parts(|it| it.free), parts(|it| it.berth.weight.max(1).into()));
    let (room, weight): (f64, f64) = (rooms.iter().sum(), weights.iter().sum());
    let alpha = if room > 0.0 { f64::from(alpha.min(1000)) / 1000.0 } else { 0.0 };
    let mix = |(own_room, own_weight)| alpha * own_room / room.max(1.0) + (1.0 - alpha) * own_weight / weight;
    rooms.into_iter().zip(weights).map(|own: (f64, f64)| (mix(own) * WHOLE).round() as u64).collect()
}

/// Systematic sampling: each share is its exact part rounded up or down, and is that part on average over the turns.
fn deal(count: u64, weights: &[u64], turn: u64) -> Vec<u64> {
    let sum = weights.iter().map(|weight| u128::from(*weight)).sum::<u128>().max(1);
    let (offset, mut reached, mut dealt) = (draw::point(turn, sum), 0, 0);
    let share = |weight: &u64| {
        reached += u128::from(*weight);
        // It never exceeds `count`, so the cast loses nothing.
        let so_far = ((u128::from(count) * reached + offset) / sum) as u64;
        so_far - std::mem::replace(&mut dealt, so_far)
    };
    weights.iter().map(share).collect()
}

/// Adds up to `most` of what `shares` still lack of `count`.
fn add_shares(shares: &mut [u64], count: u64, most: u64, weights: &[u64]) {
    let left = count - shares.iter().sum::<u64>();
    shares.iter_mut().zip(apportion(left.min(most), weights)).for_each(|(share, more)| *share += more);
}

/// The largest-remainder method.
fn apportion(count: u64, weights: &[u64]) -> Vec<u64> {
    let sum = weights.iter().map(|weight| u128::from(*weight)).sum::<u128>().max(1);
    let exact = |weight: u64| u128::from(count) * u128::from(weight);
    // No share exceeds `count`, so the cast loses nothing.
    let mut shares: Vec<u64> = weights.iter().map(|weight| (exact(*weight) / sum) as u64).collect();
    let left_over = count - shares.iter().sum::<u64>();
    let mut by_remainder: Vec<usize> = (0..weights.len()).collect();
    by_remainder.sort_by_key(|index| std::cmp::Reverse(exact(weights[*index]) % sum));
    for (index, _) in by_remainder.into_iter().zip(0..left_over) {
        shares[index] += 1;
    }
    shares
}
