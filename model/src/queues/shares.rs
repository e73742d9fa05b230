//! Dividing a parent's room among its children.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ResourceName, Resources};

/// A queue's part of one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allotment {
    pub share: PerResource<Portion>,
    /// A weighted share is raised to this.
    pub floor: Resources,
    pub maximum: PerResource<Bound>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PerResource<T> {
    pub named: BTreeMap<ResourceName, T>,
    /// For every other resource.
    pub rest: T,
}

/// Among siblings, absolute amounts are served first, fractions apply to what is left, and weights share
/// the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Portion {
    Absolute(u64),
    Fraction(f64),
    Weight(f64),
}

/// No queue's maximum exceeds its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bound {
    Absolute(u64),
    /// A fraction of the parent's maximum.
    OfParent(f64),
    /// A fraction of the whole partition.
    OfPartition(f64),
}

/// What a queue's allotment comes to, for some set of nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    pub guaranteed: Resources,
    pub maximum: Resources,
}

/// A queue's part of a partition's memory, floors aside. `None` where that depends on an absolute amount.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fractions {
    pub guaranteed: Option<f64>,
    pub maximum: Option<f64>,
}

impl<T: Copy> PerResource<T> {
    pub const fn all(value: T) -> Self {
        Self { named: BTreeMap::new(), rest: value }
    }

    pub fn of(&self, resource: &ResourceName) -> T {
        self.named.get(resource).copied().unwrap_or(self.rest)
    }

    fn values(&self) -> impl Iterator<Item = T> {
        self.named.values().copied().chain([self.rest])
    }
}

impl Default for Allotment {
    fn default() -> Self {
        Self::new(Portion::Weight(1.0))
    }
}

impl Allotment {
    /// With no floor and no maximum.
    pub const fn new(share: Portion) -> Self {
        Self {
            share: PerResource::all(share),
            floor: Resources::ZERO,
            maximum: PerResource::all(Bound::OfParent(1.0)),
        }
    }

    /// Its maximum in this resource, if that is an amount.
    pub fn absolute_maximum(&self, resource: &ResourceName) -> Option<u64> {
        if let Bound::Absolute(amount) = self.maximum.of(resource) { Some(amount) } else { None }
    }

    pub fn has_absolute_maximum(&self) -> bool {
        self.maximum.values().any(|bound| matches!(bound, Bound::Absolute(_)))
    }

    /// Of its maximum, only the amounts stay.
    pub(super) fn lift_fractions(&mut self) {
        for bound in self
            .maximum
            .named
            .values_mut()
            .chain([&mut self.maximum.rest])
            .filter(|it| !matches!(it, Bound::Absolute(_)))
        {
            *bound = Bound::OfParent(1.0);
        }
    }

    /// Whether any of it is an amount, which holds for the whole federation.
    pub fn has_amounts(&self) -> bool {
        !self.floor.is_zero()
            || self.share.values().any(|share| matches!(share, Portion::Absolute(_)))
            || self.has_absolute_maximum()
    }

    /// For a subcluster with the capacity `own`: each amount is cut down in proportion.
    #[must_use]
    pub fn local(&self, own: &Resources, elsewhere: &Resources) -> Self {
        let mut local = self.clone();
        for (resource, others) in elsewhere.iter().filter(|(_, others)| *others > 0) {
            let own = own.get(resource) as f64;
            let part = |amount: u64| (amount as f64 * own / (own + others as f64)).round() as u64;
            local.floor.set(resource, part(self.floor.get(resource)));
            if let Portion::Absolute(amount) = self.share.of(resource) {
                local.share.named.insert(resource.clone(), Portion::Absolute(part(amount)));
            }
            if let Bound::Absolute(amount) = self.maximum.of(resource) {
                local.maximum.named.insert(resource.clone(), Bound::Absolute(part(amount)));
            }
        }
        local
    }

    pub(super) fn is_sound(&self) -> bool {
        let sound_share = |share| match share {
            Portion::Absolute(_) => true,
            Portion::Fraction(fraction) => (0.0..=1.0).contains(&fraction),
            Portion::Weight(weight) => (0.0..=1e15).contains(&weight),
        };
        let sound_bound = |bound| match bound {
            Bound::Absolute(_) => true,
            Bound::OfParent(fraction) | Bound::OfPartition(fraction) => (0.0..=1.0).contains(&fraction),
        };
        self.share.values().all(sound_share) && self.maximum.values().all(sound_bound)
    }
}

impl Amounts {
    /// The root's.
    pub fn whole(partition: &Resources) -> Self {
        Self { guaranteed: partition.clone(), maximum: partition.clone() }
    }

    /// Each child's amounts. With `pass_on`, what a maximum cuts from a weighted share goes to the others.
    pub fn divide(&self, partition: &Resources, children: &[&Allotment], pass_on: bool) -> Vec<Self> {
        let mut divided = vec![Self::default(); children.len()];
        for (resource, whole) in partition.iter() {
            let reach = self.maximum.get(resource) as f64;
            let maximum = |child: &Allotment| match child.maximum.of(resource) {
                Bound::Absolute(amount) => reach.min(amount as f64),
                Bound::OfParent(fraction) => reach * fraction,
                Bound::OfPartition(fraction) => reach.min(whole as f64 * fraction),
            };
            let claim = |child: &&Allotment| Claim {
                portion: child.share.of(resource),
                floor: maximum(child).min(child.floor.get(resource) as f64),
                ceiling: if pass_on { maximum(child) } else { f64::INFINITY },
            };
            let claims: Vec<_> = children.iter().map(claim).collect();
            let shares = share_out(self.guaranteed.get(resource) as f64, &claims);
            for ((amounts, child), share) in divided.iter_mut().zip(children).zip(shares) {
                amounts.guaranteed.set(resource, whole_units(share.min(maximum(child))));
                amounts.maximum.set(resource, whole_units(maximum(child)));
            }
        }
        divided
    }
}

impl Fractions {
    pub const WHOLE: Self = Self { guaranteed: Some(1.0), maximum: Some(1.0) };

    pub fn divide(self, children: &[&Allotment]) -> Vec<Self> {
        let memory = ResourceName::memory();
        let claim = |child: &&Allotment| Claim {
            portion: child.share.of(memory),
            floor: 0.0,
            ceiling: f64::INFINITY,
        };
        let claims: Vec<_> = children.iter().map(claim).collect();
        let is_relative = !claims.iter().any(|claim| matches!(claim.portion, Portion::Absolute(1..)));
        let child = |(child, share): (&&Allotment, f64)| Self {
            guaranteed: self.guaranteed.filter(|_| is_relative).map(|whole| whole * share),
            maximum: match child.maximum.of(memory) {
                Bound::Absolute(_) => None,
                Bound::OfParent(fraction) => self.maximum.map(|reach| reach * fraction),
                Bound::OfPartition(fraction) => self.maximum.map(|reach| reach.min(fraction)),
            },
        };
        children.iter().zip(share_out(1.0, &claims)).map(child).collect()
    }
}

/// Rounds down, but not for the last bits of a float: 0.3 of 10 is 3.
fn whole_units(amount: f64) -> u64 {
    (amount * (1.0 + 1e-12) + 1e-6) as u64
}

struct Claim {
    portion: Portion,
    floor: f64,
    ceiling: f64,
}

fn share_out(room: f64, claims: &[Claim]) -> Vec<f64> {
    /// Files may be this far over 100%, from rounding.
    const SLACK: f64 = 0.0006;
    let absolute =
        |claim: &Claim| if let Portion::Absolute(amount) = claim.portion { amount as f64 } else { 0.0 };
    let absolutes: f64 = claims.iter().map(absolute).sum();
    let after_absolutes = (room - absolutes).max(0.0);
    let mut unclaimed = 1.0;
    let fixed = |claim: &Claim| match claim.portion {
        Portion::Absolute(_) if absolutes > room => absolute(claim) * room / absolutes,
        Portion::Absolute(_) => absolute(claim),
        // An auto-created queue gets its template's fraction only while the parent has that much left.
        Portion::Fraction(fraction) if fraction <= unclaimed + SLACK => {
            unclaimed -= fraction;
            after_absolutes * fraction
        }
        Portion::Fraction(_) | Portion::Weight(_) => 0.0,
    };
    let mut shares: Vec<f64> = claims.iter().map(fixed).collect();

    let left = after_absolutes * unclaimed.max(0.0);
    let weighted = |claim: &Claim, level: f64| match claim.portion {
        Portion::Weight(weight) => (weight * level).min(claim.ceiling).max(claim.floor),
        _ => 0.0,
    };
    let total_at = |level: f64| claims.iter().map(|claim| weighted(claim, level)).sum::<f64>();
    let level = level_for(left, claims, total_at);
    // Floors that add up to more than there is are all cut in proportion.
    let scale = if total_at(level) > left { left / total_at(level) } else { 1.0 };
    shares.iter_mut().zip(claims).for_each(|(share, claim)| *share += weighted(claim, level) * scale);
    shares
}

/// The amount per unit of weight at which `total_at`, which rises in straight pieces, reaches `room`.
fn level_for(room: f64, claims: &[Claim], total_at: impl Fn(f64) -> f64) -> f64 {
    let mut bends = vec![0.0];
    for claim in claims {
        if let Portion::Weight(weight) = claim.portion {
            bends.extend([claim.floor, claim.ceiling.min(room)].map(|amount| amount / weight));
        }
    }
    bends.retain(|bend| bend.is_finite());
    bends.sort_unstable_by(f64::total_cmp);
    let reached = bends.partition_point(|bend| total_at(*bend) < room);
    let below = reached.checked_sub(1).map_or(0.0, |index| bends[index]);
    match bends.get(reached) {
        Some(&above) if reached > 0 => {
            below + (above - below) * (room - total_at(below)) / (total_at(above) - total_at(below))
        }
        _ => below,
    }
}
