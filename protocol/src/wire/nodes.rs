//! Reports of nodes.

use steelwool_model::{Fitness, NodeCondition, NodeInfo, NodeReport, NodeState, Result};

use super::field::{required, saturate_32, unknown, unsigned};
use super::{Wire, v1};

enumeration!(Fitness <=> v1::Fitness { Fit, Closed, Failed });

impl Wire<v1::NodeCondition> for NodeCondition {
    fn to_wire(self) -> v1::NodeCondition {
        let Self { fitness, report, isolation } = self.tidied();
        v1::NodeCondition { fitness: fitness.to_wire(), report, isolation }
    }

    fn from_wire(v1::NodeCondition { fitness, report, isolation }: v1::NodeCondition) -> Result<Self> {
        Ok(Self { fitness: Wire::from_wire(fitness)?, report, isolation }.tidied())
    }
}

/// To Hadoop a silent node is running until it expires. `UNHEALTHY` would say that its containers are gone.
impl Wire<i32> for NodeState {
    fn to_wire(self) -> i32 {
        match self {
            Self::Running | Self::Silent => v1::NodeState::Running.into(),
            Self::Unhealthy => v1::NodeState::Unhealthy.into(),
            Self::Lost => v1::NodeState::Lost.into(),
            Self::Decommissioning => v1::NodeState::Draining.into(),
            Self::Decommissioned => v1::NodeState::Drained.into(),
        }
    }

    fn from_wire(wire: i32) -> Result<Self> {
        match v1::NodeState::try_from(wire) {
            Ok(v1::NodeState::Running) => Ok(Self::Running),
            Ok(v1::NodeState::Unhealthy) => Ok(Self::Unhealthy),
            Ok(v1::NodeState::Lost) => Ok(Self::Lost),
            Ok(v1::NodeState::Draining) => Ok(Self::Decommissioning),
            Ok(v1::NodeState::Drained) => Ok(Self::Decommissioned),
            _ => Err(unknown(wire, "NodeState")),
        }
    }
}

impl Wire<v1::NodeReport> for NodeReport {
    fn to_wire(self) -> v1::NodeReport {
        let (silent, health) = (self.state == NodeState::Silent, self.health_report());
        v1::NodeReport {
            id: Some(self.info.id.to_wire()),
            web_address: Some(self.info.web_address),
            rack: Some(self.info.rack),
            used: Some(self.used.to_wire()),
            capacity: Some(self.info.capacity.to_wire()),
            containers: Some(saturate_32(self.containers)),
            state: Some(self.state.to_wire()),
            health: Some(health),
            last_heard: self.last_heard.to_wire(),
            labels: self.info.label.into_iter().map(Wire::to_wire).collect(),
            update: None,
            name: Some(self.info.name),
            subcluster: Some(self.subcluster.to_wire()),
            silent: Some(silent),
            spot: self.info.spot.then_some(true),
            fitness: Some(self.condition.fitness.to_wire()),
            isolation: Some(self.condition.isolation),
            drain_deadline: self.drain_deadline.to_wire(),
        }
    }

    fn from_wire(wire: v1::NodeReport) -> Result<Self> {
        let report =
            wire.health().strip_prefix(Self::SILENCE).filter(|_| wire.silent()).unwrap_or(wire.health());
        let condition = v1::NodeCondition {
            fitness: wire.fitness.unwrap_or_default(),
            report: report.to_owned(),
            isolation: wire.isolation().to_owned(),
        };
        Ok(Self {
            condition: Wire::from_wire(condition)?,
            containers: unsigned(wire.containers(), "NodeReport.containers")?,
            state: match required(wire.state, "NodeReport.state")? {
                NodeState::Running if wire.silent() => NodeState::Silent,
                state => state,
            },
            info: NodeInfo {
                id: required(wire.id, "NodeReport.id")?,
                name: wire.name.unwrap_or_default(),
                web_address: wire.web_address.unwrap_or_default(),
                capacity: required(wire.capacity, "NodeReport.capacity")?,
                rack: required(wire.rack, "NodeReport.rack")?,
                label: Wire::from_wire(wire.labels.into_iter().next())?,
                spot: wire.spot.unwrap_or_default(),
            },
            subcluster: required(wire.subcluster, "NodeReport.subcluster")?,
            used: required(wire.used, "NodeReport.used")?,
            last_heard: Wire::from_wire(wire.last_heard)?,
            drain_deadline: Wire::from_wire(wire.drain_deadline)?,
        })
    }
}

/// A report that tells an ApplicationMaster of a change.
pub(super) fn write_update(node: NodeReport) -> v1::NodeReport {
    let update = match node.state {
        NodeState::Running | NodeState::Silent => v1::NodeUpdate::Usable,
        NodeState::Unhealthy | NodeState::Lost | NodeState::Decommissioned => v1::NodeUpdate::Unusable,
        NodeState::Decommissioning => v1::NodeUpdate::Decommissioning,
    };
    v1::NodeReport { update: Some(update.into()), ..node.to_wire() }
}
