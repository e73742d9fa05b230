//! Dividing each maximum among the subclusters.
//!
//! A subcluster *holds* the most that it may be using: its slice, the one before that until it has acknowledged the
//! change, or what it has in use beyond those. A slice rises only into what nobody holds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use steelwool_model::queues::{Allotment, Amounts};
use steelwool_model::shares::{Appetite, Limit, Slices};
use steelwool_model::{Label, QueuePath, ResourceName, Resources};

use super::Party;
use super::tree::Tree;

/// A contested maximum is dealt out in about this many pieces for each subcluster.
const PIECES: u64 = 64;

/// One subcluster's stake in one maximum. Each amount has only the resources that the maximum limits.
struct Stake {
    is_live: bool,
    capacity: Resources,
    used: Resources,
    /// With as much of what waits as the subcluster could soon grant.
    wanted: Resources,
    step: Resources,
    /// What it may use by the slices that it has acknowledged.
    present: Resources,
    held: Resources,
    /// Whether something waits there, and only masters run.
    is_stalled: bool,
    /// Its slice while no subcluster wants more than its own.
    even: Resources,
}

/// `which` picks the maxima by whether they are fractions all the way up.
pub(super) fn divide(tree: &Tree<'_>, parties: &mut [Party<'_>], turn: u64, which: impl Fn(bool) -> bool) {
    // Children first, so that a parent's slices go where theirs have gone.
    let mut sums: Vec<Vec<Appetite>> = tree.nodes.iter().map(|node| node.appetites.clone()).collect();
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        let (mut appetites, limit) = (std::mem::take(&mut sums[index]), tree.limit(index));
        if !limit.is_empty() && which(tree.is_relative(index)) {
            appetites.resize(parties.len(), Appetite::default());
            Maximum { tree, index, limit }.divide(parties, &mut appetites, turn);
        }
        if let Some(sums) = node.parent.map(|parent| &mut sums[parent]).filter(|_| node.is_active) {
            sums.resize(parties.len(), Appetite::default());
            for (sum, Appetite { used, masters, waiting, step, .. }) in sums.iter_mut().zip(appetites) {
                (sum.used, sum.waiting) = (&sum.used + &used, &sum.waiting + &waiting);
                sum.masters += &masters;
                sum.step = sum.step.each_max(&step);
            }
        }
    }
}

pub(super) struct Maximum<'a> {
    pub(super) tree: &'a Tree<'a>,
    pub(super) index: usize,
    pub(super) limit: Limit,
}

impl Maximum<'_> {
    /// Cuts what waits in `appetites` down to what the slices will let in.
    fn divide(&self, parties: &mut [Party<'_>], appetites: &mut [Appetite], turn: u64) {
        let (key, whole) = (self.tree.key(self.index), self.amount(&self.limit, &Resources::ZERO));
        let (lineage, is_relative) = (self.tree.lineage(self.index), self.tree.is_relative(self.index));
        let stake = |at: usize| {
            let even = self.even(&self.tree.capacities[at], is_relative.then_some(&lineage));
            self.stake(at, &parties[at], &appetites[at], even)
        };
        let stakes: Vec<_> = (0..parties.len()).map(stake).collect();
        let mut all_held: Resources = stakes.iter().map(|it| &it.held).sum();
        for (at, (stake, target)) in stakes.iter().zip(targets(&whole, &stakes, turn)).enumerate() {
            let open = &target - &stake.used;
            let waiting = &mut appetites[at].waiting;
            *waiting = waiting
                .map(|name, all| if self.limit.contains_key(name) { all.min(open.get(name)) } else { all });
            let (party, present) = (&mut parties[at], &stake.present);
            if !stake.used.fits_in(present) {
                party.overdrawn.insert(key.clone(), self.as_limit(&stake.held));
            }
            if party.is_up_to_date() {
                // What it uses beyond its slice may be held by others too, so that alone earns it no more.
                let slice = target.each_min(&present.each_max(&(&whole - &(&all_held - &stake.held))));
                all_held += &(&slice - &stake.held);
                // Without an entry the slice follows the tree and the nodes at once, and costs no records.
                let is_default = is_relative && slice == stake.even;
                if !is_default || party.census.slices.maxima.contains_key(&key) {
                    party.held.insert(key.clone(), self.as_limit(&stake.held.each_max(&slice)));
                }
                party.maxima.extend((!is_default).then(|| (key.clone(), self.as_limit(&slice))));
            }
        }
    }

    fn stake(&self, at: usize, party: &Party<'_>, appetite: &Appetite, even: Resources) -> Stake {
        let (key, capacity) = (self.tree.key(self.index), &self.tree.capacities[at]);
        let [used, waiting, step, free] =
            [&appetite.used, &appetite.waiting, &appetite.step, &self.tree.free[at]]
                .map(|it| self.limited(it));
        let present = self.usable(&party.census.slices, &key, &even);
        let mut held = present.each_max(&used);
        if let Some(pending) = party.pending {
            held = held.each_max(&self.usable(&pending.slices, &key, &even));
            if let Some(entry) = pending.held.get(&key) {
                held = held.each_max(&self.enforced(Some(entry), &even));
            }
        }
        let due = party.dues.get(&key).map(|due| self.limited(&due.share)).unwrap_or_default();
        let soon = free.each_max(&(&due.each_max(&even) - &used)).each_max(&step);
        let wanted = &used + &waiting.each_min(&soon);
        let is_stalled = !waiting.is_zero() && used.fits_in(&appetite.masters);
        Stake {
            is_stalled,
            is_live: party.is_live,
            capacity: self.limited(capacity),
            used,
            wanted,
            step,
            present,
            held,
            even,
        }
    }

    /// What a subcluster of this capacity enforces with this entry.
    pub(super) fn slice(&self, entry: Option<&Limit>, capacity: &Resources) -> Resources {
        let lineage = self.tree.is_relative(self.index).then(|| self.tree.lineage(self.index));
        self.enforced(entry, &self.even(capacity, lineage.as_deref()))
    }

    /// Without an entry, it can use nothing beneath an amount of which it has no slice.
    fn usable(&self, slices: &Slices, key: &(Option<Label>, QueuePath), even: &Resources) -> Resources {
        let (tree, entry) = (self.tree, slices.maxima.get(key));
        let is_shut_out = |name: &ResourceName| {
            std::iter::successors(tree.nodes[self.index].parent, |it| tree.nodes[*it].parent)
                .filter(|above| tree.allotment(*above).is_some_and(|it| it.absolute_maximum(name).is_some()))
                .any(|above| {
                    slices.maxima.get(&tree.key(above)).and_then(|it| it.get(name)).is_none_or(|it| *it == 0)
                })
        };
        let has_entry = |name: &ResourceName| entry.is_some_and(|it| it.contains_key(name));
        self.enforced(entry, even)
            .map(|name, most| if most > 0 && !has_entry(name) && is_shut_out(name) { 0 } else { most })
    }

    fn enforced(&self, entry: Option<&Limit>, even: &Resources) -> Resources {
        let own = self.tree.allotment(self.index);
        let default =
            even.map(
                |name, even| {
                    if own.is_some_and(|it| it.absolute_maximum(name).is_some()) { 0 } else { even }
                },
            );
        entry.map_or(default.clone(), |entry| self.amount(entry, &default))
    }

    /// `lineage` is given for a fraction, which is rounded as the subcluster's own scheduler rounds it.
    fn even(&self, capacity: &Resources, lineage: Option<&[&Allotment]>) -> Resources {
        if let Some(lineage) = lineage {
            let beneath = |above: Amounts, allotment| {
                above.divide(capacity, &[allotment], false).pop().unwrap_or_default()
            };
            return self.limited(&lineage.iter().copied().fold(Amounts::whole(capacity), beneath).maximum);
        }
        capacity.map(|name, here| {
            let part = u128::from(self.limit.get(name).copied().unwrap_or(0)) * u128::from(here);
            part.checked_div(self.tree.total.get(name).into()).unwrap_or(0) as u64
        })
    }

    fn limited(&self, amount: &Resources) -> Resources {
        amount.map(|name, amount| if self.limit.contains_key(name) { amount } else { 0 })
    }

    fn amount(&self, entry: &Limit, default: &Resources) -> Resources {
        let one = |name| entry.get(name).copied().unwrap_or(default.get(name));
        self.limit.keys().fold(Resources::ZERO, |amount, name| amount.with(name, one(name)))
    }

    pub(super) fn as_limit(&self, amount: &Resources) -> Limit {
        self.limit.keys().map(|name| (name.clone(), amount.get(name))).collect()
    }
}

/// The slices that the subclusters should have once all cuts are acknowledged. The silent keep what they hold.
fn targets(whole: &Resources, stakes: &[Stake], turn: u64) -> Vec<Resources> {
    let live = || stakes.iter().filter(|it| it.is_live);
    let mut spare = whole - &stakes.iter().filter(|it| !it.is_live).map(|it| &it.held).sum();
    let evens: Resources = live().map(|it| &it.even).sum();
    let is_even = evens.fits_in(&spare) && live().all(|it| it.wanted.fits_in(&it.even));
    let start = |it: &Stake| match it.is_live {
        false => it.held.clone(),
        true if is_even => it.even.clone(),
        // What does not come to a whole step goes first, so that the steps after it each hold a container.
        true => {
            let odd = (&it.used - &it.step.times(it.used.slots_for(&it.step))).each_min(&spare);
            spare -= &odd;
            odd
        }
    };
    let mut targets: Vec<Resources> = stakes.iter().map(start).collect();
    if is_even {
        return targets;
    }
    match deal(stakes, &mut targets, &mut spare, turn) {
        // It may have smaller containers to grant. Divided, the rest would serve nobody.
        Some(short) => targets[short] += &spare,
        None => {
            let capacity: Resources = live().map(|it| &it.capacity).sum();
            for (stake, target) in stakes.iter().zip(&mut targets).filter(|(it, _)| it.is_live) {
                *target += &spare.map(|name, spare| {
                    let part = u128::from(spare) * u128::from(stake.capacity.get(name));
                    part.checked_div(capacity.get(name).into()).unwrap_or(0) as u64
                });
            }
        }
    }
    targets
}

/// Raises whichever target is the smallest part of its subcluster, in whole steps, until each has what it wants.
/// Gives one of those for which there was not enough.
fn deal(stakes: &[Stake], targets: &mut [Resources], spare: &mut Resources, turn: u64) -> Option<usize> {
    let count = stakes.len();
    let place = |at: usize| (at + count - (turn % count as u64) as usize) % count;
    let entry = |at: usize, target: &Resources| {
        let part = |(name, all)| (u128::from(target.get(name)) << 32).checked_div(u128::from(all));
        let fullness = stakes[at].capacity.iter().filter_map(part).max();
        // Between equals, room stays where it is in use.
        Reverse((fullness, stakes[at].used.fits_in(target), place(at), at))
    };
    // The emptiest may never use its step, as when its nodes are blacklisted, so the stalled go first in turn.
    let live = || (0..count).filter(|at| stakes[*at].is_live);
    if let Some(at) = live().filter(|at| stakes[*at].is_stalled).min_by_key(|at| place(*at)) {
        let Stake { used, step, wanted, .. } = &stakes[at];
        let piece = &(used + step).each_min(wanted) - &targets[at];
        let in_use: Resources = live()
            .filter(|it| *it != at)
            .map(|it| &stakes[it].used - &targets[it])
            .fold(Resources::ZERO, |sum, it| &sum + &it);
        if piece.fits_in(&(&*spare - &in_use)) {
            *spare -= &piece;
            targets[at] += &piece;
        }
    }
    let mut rising: BinaryHeap<_> = live().map(|at| entry(at, &targets[at])).collect();
    let (whole, mut short) = (spare.clone(), Vec::new());
    while let Some(Reverse((.., at))) = rising.pop() {
        let Stake { wanted, step, .. } = &stakes[at];
        let lacking = wanted - &targets[at];
        let step = lacking
            .map(|name, lacking| if step.get(name) == 0 { lacking } else { step.get(name).min(lacking) });
        let steps = (wanted.each_min(&whole).slots_for(&step) / PIECES).max(1).min(spare.slots_for(&step));
        if lacking.is_zero() || steps == 0 {
            short.extend((steps == 0).then_some(at));
            continue;
        }
        let piece = step.times(steps).each_min(&lacking);
        *spare -= &piece;
        targets[at] += &piece;
        rising.push(entry(at, &targets[at]));
    }
    short.into_iter().min_by_key(|at| place(*at))
}
