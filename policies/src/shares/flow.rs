//! Fitting the queues' entitlements into the subclusters where they have demand: a maximum flow, in MiB.

use std::collections::VecDeque;

/// Queues that cannot all be served rise together in this many steps, which bounds the unfairness between them.
const STEPS: u64 = 256;

/// One queue. Its lists are by subcluster, and none exceeds `wanted`.
pub(super) struct Claim {
    pub(super) entitlement: u64,
    /// Not to be moved for another's sake.
    pub(super) pinned: Vec<u64>,
    /// What it will hold once its victims have gone, or nothing if it has none. This is placed before what others
    /// use: a part that moved during a grace period would let the warnings lapse, and start new ones elsewhere.
    pub(super) expected: Vec<u64>,
    pub(super) used: Vec<u64>,
    pub(super) wanted: Vec<u64>,
}

/// By claim, then by subcluster.
pub(super) type Placed = Vec<Vec<u64>>;

struct Flow<'a> {
    claims: &'a [Claim],
    placed: Placed,
    room: Vec<u64>,
    /// What each claim keeps, whatever the others need.
    kept: Placed,
    /// No path to free room leads from these, and none will while `kept` stays as it is.
    closed: Vec<bool>,
}

pub(super) fn sum(amounts: &[u64]) -> u64 {
    amounts.iter().fold(0, |sum, amount| sum.saturating_add(*amount))
}

/// `amounts`, all cut in proportion if they add up to more than `most`.
pub(super) fn within(most: u64, amounts: &[u64]) -> Vec<u64> {
    let total: u128 = amounts.iter().map(|it| u128::from(*it)).sum();
    let cut = |amount: &u64| (u128::from(*amount) * u128::from(most) / total) as u64;
    if total <= u128::from(most) { amounts.to_vec() } else { amounts.iter().map(cut).collect() }
}

pub(super) fn minus(amounts: &[u64], others: &[u64]) -> Vec<u64> {
    amounts.iter().zip(others).map(|(amount, other)| amount.saturating_sub(*other)).collect()
}

/// Gives each claim what it wants of its entitlement, and moves as little as that takes of what others use.
///
/// Claims that want more of some subclusters than those have get equal parts of their entitlements.
pub(super) fn place(capacities: &[u64], claims: &[Claim]) -> Placed {
    let quotas: Vec<u64> = claims.iter().map(|claim| claim.entitlement.min(sum(&claim.wanted))).collect();
    let placed = place_quotas(capacities, claims, &quotas);
    if placed.iter().zip(&quotas).all(|(placed, quota)| sum(placed) == *quota) {
        return placed;
    }
    let mut flow = Flow::new(capacities, claims, &quotas);
    let mut rising: Vec<usize> = (0..claims.len()).collect();
    for step in 1..=STEPS {
        rising.retain(|claim| {
            let level =
                (u128::from(claims[*claim].entitlement) * u128::from(step) / u128::from(STEPS)) as u64;
            flow.raise(*claim, level.min(quotas[*claim]))
        });
    }
    place_quotas(capacities, claims, &flow.placed.iter().map(|placed| sum(placed)).collect::<Vec<_>>())
}

fn place_quotas(capacities: &[u64], claims: &[Claim], quotas: &[u64]) -> Placed {
    let mut flow = Flow::new(capacities, claims, quotas);
    let pinned = flow.placed.clone();
    flow.spread(quotas, |claim| &claim.expected);
    flow.spread(quotas, |claim| &claim.used);
    let used = flow.placed.clone();
    flow.spread(quotas, |claim| &claim.wanted);
    for kept in [used, pinned] {
        (flow.kept, flow.closed) = (kept, vec![false; capacities.len()]);
        quotas.iter().enumerate().for_each(|(claim, quota)| _ = flow.raise(claim, *quota));
    }
    flow.placed
}

impl<'a> Flow<'a> {
    /// With what is pinned in place.
    fn new(capacities: &[u64], claims: &'a [Claim], quotas: &[u64]) -> Self {
        let (placed, closed) = (vec![vec![0; capacities.len()]; claims.len()], vec![false; capacities.len()]);
        let mut flow = Self { claims, placed, room: capacities.to_vec(), kept: Placed::new(), closed };
        flow.spread(quotas, |claim| &claim.pinned);
        flow.kept = flow.placed.clone();
        flow
    }

    /// Raises each claim towards its quota in proportion to its `limits`, as far as there is room.
    fn spread(&mut self, quotas: &[u64], limits: fn(&Claim) -> &Vec<u64>) {
        for ((claim, placed), quota) in self.claims.iter().zip(&mut self.placed).zip(quotas) {
            let parts = within(quota.saturating_sub(sum(placed)), &minus(limits(claim), placed));
            for ((placed, room), part) in placed.iter_mut().zip(&mut self.room).zip(parts) {
                let part = part.min(*room);
                (*placed, *room) = (*placed + part, *room - part);
            }
        }
    }

    /// Says whether the claim now has `level` in all.
    fn raise(&mut self, claim: usize, level: u64) -> bool {
        let mut lacking = level.saturating_sub(sum(&self.placed[claim]));
        while lacking > 0 {
            let Some(path) = self.find_path(claim) else { return false };
            let mut amount = lacking.min(self.room[path[0].1]);
            for (index, &(mover, to)) in path.iter().enumerate() {
                amount = amount.min(self.claims[mover].wanted[to] - self.placed[mover][to]);
                if let Some(&(_, from)) = path.get(index + 1) {
                    amount = amount.min(self.placed[mover][from] - self.kept[mover][from]);
                }
            }
            for (index, &(mover, to)) in path.iter().enumerate() {
                self.placed[mover][to] += amount;
                path.get(index + 1).inspect(|(_, from)| self.placed[mover][*from] -= amount);
            }
            self.room[path[0].1] -= amount;
            lacking -= amount;
        }
        true
    }

    /// The shortest chain of claims and the subclusters that they would take more of. The first takes free room,
    /// each next one takes the room that the one before it leaves, and the last is `claim`.
    fn find_path(&mut self, claim: usize) -> Option<Vec<(usize, usize)>> {
        let mut entered_by: Vec<Option<(usize, Option<usize>)>> = vec![None; self.room.len()];
        let mut is_queued = vec![false; self.claims.len()];
        let (mut movers, mut full) = (VecDeque::from([(claim, None)]), VecDeque::new());
        is_queued[claim] = true;
        loop {
            while let Some((mover, from)) = movers.pop_front() {
                for to in 0..self.room.len() {
                    if self.closed[to]
                        || entered_by[to].is_some()
                        || self.placed[mover][to] >= self.claims[mover].wanted[to]
                    {
                        continue;
                    }
                    entered_by[to] = Some((mover, from));
                    if self.room[to] > 0 {
                        let chain = std::iter::successors(Some(to), |at| entered_by[*at]?.1);
                        return chain.map(|at| Some((entered_by[at]?.0, at))).collect();
                    }
                    full.push_back(to);
                }
            }
            let Some(from) = full.pop_front() else { break };
            for (other, is_queued) in is_queued.iter_mut().enumerate() {
                if !*is_queued && self.placed[other][from] > self.kept[other][from] {
                    *is_queued = true;
                    movers.push_back((other, Some(from)));
                }
            }
        }
        self.closed.iter_mut().zip(entered_by).for_each(|(closed, entered)| *closed |= entered.is_some());
        None
    }
}
