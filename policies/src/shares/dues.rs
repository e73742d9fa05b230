//! Dividing what each queue is entitled to among the live subclusters.
//!
//! An amount of several resources is reckoned as one number: its largest part of any of a subcluster's resources,
//! as that part of the memory. So a queue never gets its memory in one subcluster and its vcores in another.

use steelwool_model::Resources;
use steelwool_model::queues::Order;
use steelwool_model::shares::{Appetite, Due};

use super::Party;
use super::flow::{self, Claim, minus, sum, within};
use super::tree::{Node, Tree};

/// By node of the tree, then by subcluster.
type Parts = Vec<Vec<u64>>;

pub(super) fn divide(tree: &Tree<'_>, parties: &mut [Party<'_>]) {
    // A queue with no rival has everything everywhere, which is what it has locally.
    if tree.total.memory_mib == 0
        || tree.nodes.iter().all(|node| node.children.len() < 2 && node.entitlement == tree.total)
    {
        return;
    }
    let capacities: Vec<u64> = tree.capacities.iter().map(|it| it.memory_mib).collect();
    let is_claimant = |node: &Node<'_>| node.children.is_empty() && node.is_active;
    let claimants: Vec<usize> = (0..tree.nodes.len()).filter(|it| is_claimant(&tree.nodes[*it])).collect();
    let claims: Vec<Claim> = claimants.iter().map(|it| claim(&tree.nodes[*it], &tree.capacities)).collect();

    let mut parts: Parts = vec![vec![0; capacities.len()]; tree.nodes.len()];
    let mut unmet = parts.clone();
    for ((leaf, claim), placed) in claimants.iter().zip(&claims).zip(flow::place(&capacities, &claims)) {
        for index in std::iter::successors(Some(*leaf), |it| tree.nodes[*it].parent) {
            add(&mut unmet[index], &minus(&claim.wanted, &placed));
            add(&mut parts[index], &placed);
        }
    }
    parts[0] = capacities;
    for (index, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.is_active) {
        hand_down(tree, index, &mut parts, &unmet);
        if node.parent.is_none() || node.entitlement.memory_mib == 0 {
            continue;
        }
        let floor = tree.allotment(index).map(|it| it.floor.each_min(&node.entitlement)).unwrap_or_default();
        for ((party, capacity), part) in parties.iter_mut().zip(&tree.capacities).zip(&parts[index]) {
            let fraction = *part as f64 / node.entitlement.memory_mib as f64;
            let [share, floor] =
                [&node.entitlement, &floor].map(|it| local(it, fraction, capacity, &tree.total));
            if capacity.memory_mib > 0 {
                party.dues.insert(tree.key(index), Due { share, floor });
            }
        }
    }
}

fn add(sums: &mut [u64], amounts: &[u64]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum = sum.saturating_add(*amount));
}

fn claim(node: &Node<'_>, capacities: &[Resources]) -> Claim {
    let measure = |amount: &Resources, capacity: &Resources| {
        let seen = capacity.iter().take(if node.sibling_order == Order::Fair { 1 } else { usize::MAX });
        let part = |(resource, all)| {
            (u128::from(amount.get(resource)) * u128::from(capacity.memory_mib)).checked_div(u128::from(all))
        };
        seen.filter_map(part).max().unwrap_or(0).min(capacity.memory_mib.into()) as u64
    };
    let list = |pick: fn(&Appetite) -> Resources| -> Vec<u64> {
        node.appetites
            .iter()
            .zip(capacities)
            .map(|(appetite, capacity)| measure(&pick(appetite), capacity))
            .collect()
    };
    let (used, is_preemptable) = (list(|it| it.used.clone()), node.settings.is_some_and(|it| it.preemptable));
    let entitlement = node.entitlement.memory_mib;
    let mut expected = vec![0; used.len()];
    if node.appetites.iter().any(|it| !it.clearing.is_zero()) {
        let gains = minus(&list(|it| &it.used + &it.clearing.each_min(&it.waiting)), &used);
        expected = within(entitlement.saturating_sub(sum(&used)), &gains);
        add(&mut expected, &used);
    }
    Claim {
        entitlement,
        expected,
        pinned: if is_preemptable {
            list(|it| it.masters.each_min(&(&it.used + &it.waiting)))
        } else {
            used.clone()
        },
        used,
        wanted: list(|it| &it.used + &it.waiting),
    }
}

/// Gives the children what their leaves have left of their entitlements, out of the parent's parts: first where
/// other leaves beneath them want more, then in proportion to what is spare.
fn hand_down(tree: &Tree<'_>, parent: usize, parts: &mut Parts, unmet: &Parts) {
    let children = &tree.nodes[parent].children;
    let left = |parts: &Parts, child: usize| {
        tree.nodes[child].entitlement.memory_mib.saturating_sub(sum(&parts[child]))
    };
    let mut spare = children.iter().fold(parts[parent].clone(), |spare, child| minus(&spare, &parts[*child]));
    for child in children.iter().filter(|child| tree.nodes[**child].is_active) {
        let open: Vec<u64> =
            unmet[*child].iter().zip(&spare).map(|(unmet, spare)| *unmet.min(spare)).collect();
        let more = within(left(parts, *child), &open);
        add(&mut parts[*child], &more);
        spare = minus(&spare, &more);
    }
    for child in children.iter().filter(|child| tree.nodes[**child].is_active) {
        let more = within(left(parts, *child), &spare);
        add(&mut parts[*child], &more);
        spare = minus(&spare, &more);
    }
}

/// That fraction of `amount`, in the proportions of one subcluster's nodes.
fn local(amount: &Resources, fraction: f64, capacity: &Resources, total: &Resources) -> Resources {
    let part_of_memory = capacity.memory_mib as f64 / total.memory_mib as f64;
    capacity.map(|resource, here| {
        let richness = here as f64 / total.get(resource) as f64 / part_of_memory;
        ((amount.get(resource) as f64 * fraction * richness).round() as u64).min(here)
    })
}
