//! The federation in figures.

use steelwool_model::{ApplicationState, ClusterMetrics, NodeState, Result};

use super::field::{required, saturate_32, unsigned};
use super::{Wire, v1};

tuple!(v1::ApplicationCount {
    #[required]
    state: ApplicationState,
    #[required]
    count: u64
});

impl Wire<v1::Metrics> for ClusterMetrics {
    fn to_wire(self) -> v1::Metrics {
        let count = |state| self.nodes.get(&state).copied().unwrap_or(0);
        let active = saturate_32(count(NodeState::Running).saturating_add(count(NodeState::Silent)));
        let unhealthy = saturate_32(count(NodeState::Unhealthy));
        let decommissioning = saturate_32(count(NodeState::Decommissioning));
        v1::Metrics {
            nodes: Some(active.saturating_add(unhealthy).saturating_add(decommissioning)),
            decommissioning_nodes: Some(decommissioning),
            decommissioned_nodes: Some(saturate_32(count(NodeState::Decommissioned))),
            active_nodes: Some(active),
            lost_nodes: Some(saturate_32(count(NodeState::Lost))),
            unhealthy_nodes: Some(unhealthy),
            silent_nodes: Some(count(NodeState::Silent)),
            applications: self.applications.to_wire(),
            capacity: Some(self.capacity.to_wire()),
            usage: Some(self.usage.to_wire()),
        }
    }

    fn from_wire(wire: v1::Metrics) -> Result<Self> {
        let active: u32 = unsigned(wire.active_nodes(), "Metrics.active_nodes")?;
        let nodes = [
            (NodeState::Running, active.saturating_sub(wire.silent_nodes())),
            (NodeState::Silent, wire.silent_nodes()),
            (NodeState::Unhealthy, unsigned(wire.unhealthy_nodes(), "Metrics.unhealthy_nodes")?),
            (NodeState::Lost, unsigned(wire.lost_nodes(), "Metrics.lost_nodes")?),
            (
                NodeState::Decommissioning,
                unsigned(wire.decommissioning_nodes(), "Metrics.decommissioning_nodes")?,
            ),
            (
                NodeState::Decommissioned,
                unsigned(wire.decommissioned_nodes(), "Metrics.decommissioned_nodes")?,
            ),
        ];
        Ok(Self {
            applications: Wire::from_wire(wire.applications)?,
            nodes: nodes.into_iter().filter(|(_, count)| *count > 0).collect(),
            capacity: required(wire.capacity, "Metrics.capacity")?,
            usage: required(wire.usage, "Metrics.usage")?,
        })
    }
}
