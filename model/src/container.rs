//! Containers as ApplicationMasters and clients see them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ContainerId, MAX_DIAGNOSTICS, NodeId, Resources, SubclusterName, Timestamp, abridge};

/// The process's own exit code (128 plus the signal, if one killed it), or one of Hadoop's negative reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ExitStatus(pub i32);

impl ExitStatus {
    pub const SUCCESS: Self = Self(0);
    /// Released, or its node was lost.
    pub const ABORTED: Self = Self(-100);
    pub const DISKS_FAILED: Self = Self(-101);
    pub const PREEMPTED: Self = Self(-102);
    pub const OVER_MEMORY: Self = Self(-104);
    pub const STOPPED_BY_MASTER: Self = Self(-105);
    pub const KILLED_BY_RESOURCE_MANAGER: Self = Self(-106);
    pub const KILLED_AFTER_APPLICATION_ENDED: Self = Self(-107);
    /// No process ever ran, as when a file could not be fetched.
    pub const NOT_STARTED: Self = Self(-1000);

    /// Whether the cluster ended the container through no fault of its own, so that it counts against no limit.
    pub fn is_blameless(self) -> bool {
        matches!(self, Self::ABORTED | Self::DISKS_FAILED | Self::PREEMPTED)
    }

    /// Whether its process ran and failed, as against being stopped.
    pub fn is_own_failure(self) -> bool {
        matches!(self, Self(1..) | Self::OVER_MEMORY)
    }
}

impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How a container ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContainerEnd {
    pub container: ContainerId,
    pub status: ExitStatus,
    pub diagnostics: String,
    /// The most real memory that it was seen to use, if it was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory_mib: Option<u32>,
}

impl ContainerEnd {
    /// Cuts `diagnostics` down to [`MAX_DIAGNOSTICS`].
    pub fn new(container: ContainerId, status: ExitStatus, diagnostics: &str) -> Self {
        Self { container, status, diagnostics: abridge(diagnostics, MAX_DIAGNOSTICS), peak_memory_mib: None }
    }
}

/// What a user can have sent to a container's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// QUIT to its JVMs, which print their threads, and a list of all its processes in the log `processes`.
    ThreadDump,
    /// TERM.
    Terminate,
    /// KILL.
    Kill,
}

/// A NodeManager's answer about one container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContainerStatus {
    Running { container: ContainerId, size: Resources },
    Ended(ContainerEnd),
}

/// A container that holds room on a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerReport {
    pub id: ContainerId,
    pub subcluster: SubclusterName,
    pub node: NodeId,
    pub node_web_address: String,
    pub size: Resources,
    pub priority: i32,
    pub granted_at: Timestamp,
}
