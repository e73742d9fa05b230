//! One queue's settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Acl, Allotment, LabelAccess};
use crate::{Label, ResourceName};

/// Shares and maxima hold over the federation. The other limits hold in each subcluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub name: String,
    pub children: Vec<Queue>,
    /// Takes no applications even while it has no children.
    pub is_parent: bool,
    pub auto_create: Option<AutoCreate>,

    /// Of the unlabelled nodes.
    pub allotment: Allotment,
    /// Of each label's nodes. With no entry, it has `other_partitions`.
    pub partitions: BTreeMap<Label, Allotment>,
    pub other_partitions: Allotment,
    pub labels: LabelAccess,
    pub default_label: Option<Label>,

    /// Among its children or its applications.
    pub order: Order,
    /// Among its siblings, if their order is [`Order::PriorityUtilization`]. Higher goes first.
    pub priority: i32,
    /// In a fair order, weighs each application by the logarithm of all that it holds and wants.
    pub size_based_weight: bool,
    pub user_limits: Option<UserLimits>,
    /// The fraction of a leaf's room that ApplicationMasters may hold, so that they cannot crowd out the
    /// tasks that they wait for. One may always run.
    pub master_share: Option<f64>,

    /// Of a leaf, running and waiting together. More are refused.
    pub max_applications: Option<u32>,
    pub max_applications_per_user: Option<u32>,
    /// In it and beneath it. More wait.
    pub max_running: Option<u32>,
    /// Lowers [`super::Sizing::maximum`] for a leaf.
    pub max_container: BTreeMap<ResourceName, u64>,
    pub default_priority: i32,
    pub default_lifetime: Option<Duration>,
    pub max_lifetime: Option<Duration>,

    /// It and all beneath it refuse new applications, and let the others finish.
    pub stopped: bool,
    /// A match here or on any ancestor grants access. An administrator may also submit.
    pub submit: Acl,
    pub administer: Acl,

    /// Whether a leaf's containers may be taken.
    pub preemptable: bool,
    pub starvation: Starvation,
}

/// Whose turn it is. Ties go to the earlier application, or to the queue with the larger guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// For a leaf: highest priority, then first to arrive.
    Fifo,
    /// Queues below their floor, then least memory for its weight.
    Fair,
    /// Like `Fair`, but by the resource of which each holds the largest part.
    Dominant,
    /// For a parent: least use for its guarantee. Queues that have none go last.
    Utilization,
    /// Like `Utilization`, but priority decides between queues on the same side of their guarantees.
    PriorityUtilization,
}

/// How a leaf is divided among its users.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserLimits {
    /// The fraction of the leaf that a user may have however many others are waiting.
    pub minimum: f64,
    /// The most that a user may have, as a multiple of the leaf's guarantee.
    pub factor: Option<f64>,
    /// Multiplies a user's limit. Other users have 1.
    pub weights: BTreeMap<String, f64>,
}

/// When a queue may have others' containers preempted. A delay of `None` means never.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Starvation {
    /// After this long below its floor, it gets its floor.
    pub floor_delay: Option<Duration>,
    /// After this long below `share_threshold` of its entitlement, it gets its entitlement.
    pub share_delay: Option<Duration>,
    pub share_threshold: f64,
}

/// The queues that a parent makes on demand. Each lasts while it has applications.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AutoCreate {
    /// The settings of a new leaf. Its name is not used.
    pub leaf: Box<Queue>,
    /// The settings of a new parent, if it makes those. That makes leaves by its own `auto_create`, or
    /// else by this one.
    pub parent: Option<Box<Queue>>,
    /// How many children it may have made at once.
    pub max_queues: u32,
}

impl Queue {
    /// A leaf of weight 1 in every partition, with no limit but on its masters.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            children: Vec::new(),
            is_parent: false,
            auto_create: None,
            allotment: Allotment::default(),
            partitions: BTreeMap::new(),
            other_partitions: Allotment::default(),
            labels: LabelAccess::All,
            default_label: None,
            order: Order::Fair,
            priority: 0,
            size_based_weight: false,
            user_limits: None,
            master_share: Some(0.5),
            max_applications: None,
            max_applications_per_user: None,
            max_running: None,
            max_container: BTreeMap::new(),
            default_priority: 0,
            default_lifetime: None,
            max_lifetime: None,
            stopped: false,
            submit: Acl::NOBODY,
            administer: Acl::NOBODY,
            preemptable: true,
            starvation: Starvation::default(),
        }
    }

    pub fn parent(name: impl Into<String>, children: Vec<Self>) -> Self {
        Self { children, is_parent: true, order: Order::Utilization, ..Self::new(name) }
    }

    /// Open to everyone.
    pub fn root(children: Vec<Self>) -> Self {
        Self { submit: Acl::Everyone, administer: Acl::Everyone, ..Self::parent("root", children) }
    }

    pub fn is_leaf(&self) -> bool {
        !self.is_parent && self.children.is_empty() && self.auto_create.is_none()
    }

    pub fn may_use(&self, label: Option<&Label>) -> bool {
        label.is_none_or(|label| self.labels.allows(label))
    }

    pub fn allotment_in(&self, label: Option<&Label>) -> &Allotment {
        label.map_or(&self.allotment, |label| self.partitions.get(label).unwrap_or(&self.other_partitions))
    }

    /// What is wrong with its own settings, worded to follow its name.
    pub fn fault(&self) -> Option<&'static str> {
        let fraction = |value: f64| (0.0..=1.0).contains(&value);
        let amount = |value: f64| value.is_finite() && value >= 0.0;
        let sound_limits = |limits: &UserLimits| {
            fraction(limits.minimum)
                && limits.factor.iter().chain(limits.weights.values()).copied().all(amount)
        };
        let mut allotments =
            [&self.allotment, &self.other_partitions].into_iter().chain(self.partitions.values());
        let orders_queues = matches!(self.order, Order::Utilization | Order::PriorityUtilization);
        Some(if !allotments.all(Allotment::is_sound) {
            "has a negative share or maximum, or one above 100%; correct it"
        } else if !self.master_share.is_none_or(fraction) {
            "gives its masters a share outside 0% to 100%; correct it"
        } else if !fraction(self.starvation.share_threshold) {
            "has a preemption threshold outside 0% to 100%; correct it"
        } else if !self.user_limits.as_ref().is_none_or(sound_limits) {
            "has a negative user limit, or a minimum above 100%; correct it"
        } else if self.is_leaf() && orders_queues {
            "is a leaf but has a parent's order; use fifo, fair or dominant"
        } else if !self.is_leaf() && self.order == Order::Fifo {
            "is a parent but has the order fifo; use utilization, fair or dominant"
        } else if !self.may_use(self.default_label.as_ref()) {
            "has a default label that it may not use; add that to its labels"
        } else if self.max_lifetime.is_some_and(|most| self.default_lifetime.is_some_and(|it| it > most)) {
            "has a default lifetime above its maximum; lower it"
        } else {
            return None;
        })
    }
}

impl Default for Starvation {
    fn default() -> Self {
        Self { floor_delay: Some(Duration::ZERO), share_delay: Some(Duration::ZERO), share_threshold: 1.0 }
    }
}
