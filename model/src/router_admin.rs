//! What Hadoop's `routeradmin` sends and is told. Values are text, as Hadoop writes them.

use crate::{Error, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubclusterRow {
    pub name: String,
    /// Such as `SC_RUNNING`.
    pub state: String,
    pub last_heard: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deregistration {
    /// As it is afterwards.
    pub subcluster: SubclusterRow,
    /// `SUCCESS`, `FAILED`, or `NONE` if there was no cause.
    pub outcome: String,
    pub reason: String,
}

/// One queue's policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HadoopPolicy {
    /// A path, a short name, or `*`.
    pub queue: String,
    /// The name of a Java class.
    pub manager: String,
    /// These two look like `east:0.7,west:0.3`.
    pub router_weights: String,
    pub amrm_weights: String,
    pub headroom_alpha: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyQuery {
    /// Empty for all.
    pub queues: Vec<String>,
    /// From 1.
    pub page: u32,
    pub page_size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyPage {
    pub policies: Vec<HadoopPolicy>,
    pub page: u32,
    pub page_size: u32,
    /// These two count all that match.
    pub total: u32,
    pub pages: u32,
}

/// The answer to `-application --delete`.
pub fn refusal_to_delete() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "Steelwool does not support deleteFederationApplication, since an application's record is what keeps it from \
         running twice; end it with `yarn application -kill`, and it leaves the history in its turn",
    )
}
