//! Requests and replies of the calls that a Router puts to several subclusters.

use steelwool_model::{
    ApplicationReport, AttemptId, ClusterMetrics, ContainerReport, Coverage, Gathered, NodeReport, Result,
};

use super::{Wire, internal, v1};

impl Wire<Option<bool>> for Coverage {
    fn to_wire(self) -> Option<bool> {
        (self == Self::Prompt).then_some(true)
    }

    fn from_wire(prompt: Option<bool>) -> Result<Self> {
        Ok(if prompt == Some(true) { Self::Prompt } else { Self::Live })
    }
}

tuple!(v1::ContainersRequest {
    #[required]
    attempt: AttemptId,
    prompt: Coverage
});
tuple!(v1::MetricsRequest { prompt: Coverage });

tuple!(internal::ContainerReports { containers: Vec<ContainerReport> });
tuple!(internal::NodeReports { nodes: Vec<NodeReport> });

macro_rules! gathered {
    ($($message:ident { $(#[$check:ident])? $field:ident: $type:ty })+) => {$(
        impl Wire<v1::$message> for Gathered<$type> {
            fn to_wire(self) -> v1::$message {
                v1::$message { $field: write_field!(self.found $(, $check)?), missing: self.missing.to_wire() }
            }

            fn from_wire(wire: v1::$message) -> Result<Self> {
                let found = read_field!(wire, $message.$field $(, $check)?);
                Ok(Self { found, missing: Wire::from_wire(wire.missing)? })
            }
        }
    )+};
}

gathered! {
    ListReply { reports: Vec<ApplicationReport> }
    ContainersReply { containers: Vec<ContainerReport> }
    NodesReply { nodes: Vec<NodeReport> }
    MetricsReply { #[required] metrics: ClusterMetrics }
}
