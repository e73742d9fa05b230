//! From the size that is asked for to the size that is granted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::LabelAccess;
use crate::routing::Reach;
use crate::{Error, ErrorKind, Label, NodeShapes, QueuePath, ResourceName, Resources, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizing {
    pub minimum: Resources,
    /// Each amount is rounded up to a multiple of this, where it is not 0.
    pub step: Resources,
    /// A request for more is refused.
    pub maximum: BTreeMap<ResourceName, u64>,
    /// If not, every container gets 1 vcore, and no limit or node is ever short of vcores.
    pub counts_vcores: bool,
}

/// Sizes are granted as asked.
impl Default for Sizing {
    fn default() -> Self {
        Self {
            minimum: Resources::ZERO,
            step: Resources::ZERO,
            maximum: BTreeMap::new(),
            counts_vcores: true,
        }
    }
}

impl Sizing {
    /// Every container takes some memory, or a node could be given any number of them.
    pub fn granted(&self, asked: &Resources) -> Resources {
        let mut size = asked.each_max(&self.minimum).map(|resource, amount| {
            let rounded = amount.checked_next_multiple_of(self.step.get(resource)).unwrap_or(amount);
            self.maximum.get(resource).map_or(rounded, |most| rounded.min(amount.max(*most)))
        });
        size.memory_mib = size.memory_mib.max(1);
        if !self.counts_vcores {
            size.vcores = 1;
        }
        size
    }

    /// The part of a granted size that needs room.
    pub fn counted(&self, size: &Resources) -> Resources {
        let mut counted = size.clone();
        if !self.counts_vcores {
            counted.vcores = 0;
        }
        counted
    }

    /// Hadoop's "maximum capability": the most of each resource that may be asked for and that a node has.
    pub fn largest(&self, nodes: &NodeShapes) -> Resources {
        nodes
            .maximum()
            .map(|resource, amount| self.maximum.get(resource).map_or(amount, |most| amount.min(*most)))
    }
}

/// What an application's asks are held to. It follows the application's queue and the tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub queue: QueuePath,
    pub priority: i32,
    /// With the queue's own maximum.
    pub sizing: Sizing,
    pub labels: LabelAccess,
    /// For an ask that names none: the application's, or else its queue's.
    pub default_label: Option<Label>,
    /// Whether every ask is a gang. See [`crate::ApplicationSpec::GANG_TAG`].
    pub gang: bool,
    /// Only the home knows it.
    pub reach: Reach,
}

impl Terms {
    /// Refuses a size above the maximum. `what` starts the message: "a task", "the ApplicationMaster".
    pub fn check_size(&self, what: &str, asked: &Resources) -> Result<()> {
        let Some((resource, most)) = self.sizing.maximum.iter().find(|(name, most)| asked.get(name) > **most)
        else {
            return Ok(());
        };
        let (asked, most) =
            (asked.describe(resource), Resources::ZERO.with(resource, *most).describe(resource));
        let queue = &self.queue;
        let message = format!(
            "{what} of {asked} is above the largest container that queue {queue} allows, {most}; ask for less"
        );
        Err(Error::new(ErrorKind::InvalidResources, message))
    }

    /// Refuses a label that the queue may not use.
    pub fn check_label(&self, label: Option<&Label>) -> Result<()> {
        let Some(label) = label.filter(|label| !self.labels.allows(label)) else { return Ok(()) };
        let message =
            format!("queue {} may not use nodes labelled {label}; use a queue that may", self.queue);
        Err(Error::new(ErrorKind::InvalidLabel, message))
    }
}
