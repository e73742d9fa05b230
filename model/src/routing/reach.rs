//! What the policies come to for one application's proxy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::SubclusterNumber;
use crate::bursting::Shape;

/// Where an application's new containers may go. The default is anywhere, by headroom.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub division: Division,
    /// `None` stands for every subcluster.
    pub berths: Option<BTreeMap<SubclusterNumber, Berth>>,
    /// The nodes that could be rented for it, each with the most that there could be.
    pub rentable: Vec<(Shape, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Division {
    /// By free room, tier after tier.
    #[default]
    Headroom,
    Even,
    /// Free room counts for `alpha` thousandths, and the weights for the rest.
    Weighted {
        alpha: u32,
    },
}

/// How one subcluster ranks for an application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Berth {
    /// Room in a lower tier is used first.
    pub tier: u32,
    pub weight: u32,
}

impl Reach {
    /// `None` if it may not be used.
    pub fn berth(&self, subcluster: SubclusterNumber) -> Option<Berth> {
        self.berths.as_ref().map_or(Some(Berth::default()), |berths| berths.get(&subcluster).copied())
    }
}
