//! Where and when an application's containers ran.

use serde::{Deserialize, Serialize};

use crate::{ContainerId, ExitStatus, NodeId, Resources, Timestamp};

/// In one subcluster. A large application's is a sample, which favours its masters and its failures.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    pub stints: Vec<Stint>,
    /// These two count all containers, whether or not they are among the stints.
    pub running: u64,
    pub ended: Tally,
}

/// One container's time on its node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stint {
    pub container: ContainerId,
    pub node: NodeId,
    pub size: Resources,
    pub granted_at: Timestamp,
    pub end: Option<StintEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StintEnd {
    pub at: Timestamp,
    pub status: ExitStatus,
    pub peak_memory_mib: Option<u32>,
    /// At most [`Self::MAX_DIAGNOSTICS`] bytes.
    pub diagnostics: String,
}

impl StintEnd {
    pub const MAX_DIAGNOSTICS: usize = 600;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndKind {
    Succeeded,
    Failed,
    /// Released, preempted, lost with its node or ended with its application.
    Stopped,
}

impl EndKind {
    pub fn of(status: ExitStatus) -> Self {
        match status {
            ExitStatus::SUCCESS => Self::Succeeded,
            _ if status.is_own_failure() || status == ExitStatus::NOT_STARTED => Self::Failed,
            _ => Self::Stopped,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub succeeded: u64,
    pub failed: u64,
    pub stopped: u64,
}

impl Tally {
    pub fn count(&mut self, status: ExitStatus) {
        let count = match EndKind::of(status) {
            EndKind::Succeeded => &mut self.succeeded,
            EndKind::Failed => &mut self.failed,
            EndKind::Stopped => &mut self.stopped,
        };
        *count = count.saturating_add(1);
    }
}
