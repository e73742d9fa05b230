//! Waiting for the subclusters to act on what has just been stored.

use std::time::Duration;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::SubclusterName;
use steelwool_model::routing::{SubclusterReport, SubclusterState};
use tokio::time::Instant;

use crate::output;

const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

/// Of the subclusters that are on the roster, and not declared lost.
#[derive(Default, Serialize)]
pub(super) struct Adoption {
    adopted: Vec<SubclusterName>,
    not_adopted: Vec<SubclusterName>,
}

impl Adoption {
    /// Gives the live subclusters a moment, and warns of each that has not adopted the change.
    ///
    /// It is stored by now, so nothing here is a failure.
    pub(super) async fn wait(client: &Client) -> Self {
        let reports = poll(&client.clone().with_patience(Duration::ZERO)).await;
        let (version, reports) = match reports {
            Ok(found) => found,
            Err(error) => {
                output::say(&format!("warning: the change is stored, but no more is known: {error}"));
                return Self::default();
            }
        };
        let mut adoption = Self::default();
        for SubclusterReport { name, state, tree_version, .. } in reports {
            let fault = match state {
                SubclusterState::Lost | SubclusterState::Absent => continue,
                _ if tree_version >= version => {
                    adoption.adopted.push(name);
                    continue;
                }
                SubclusterState::Silent => "is silent",
                SubclusterState::Running | SubclusterState::Drained => "lags behind",
            };
            output::say(&format!(
                "warning: subcluster {name} {fault}; it adopts the change once it reaches a Router"
            ));
            adoption.not_adopted.push(name);
        }
        adoption
    }

    pub(super) fn sentence(&self) -> String {
        match self.adopted.len() + self.not_adopted.len() {
            0 => String::new(),
            all => format!(" Subclusters that have adopted it: {} of {all}.", self.adopted.len()),
        }
    }
}

/// Policies and drains are stored with the queue tree, so its version is the one to wait for.
async fn poll(client: &Client) -> steelwool_model::Result<(u64, Vec<SubclusterReport>)> {
    let deadline = Instant::now() + PATIENCE;
    let version = client.queue_tree().await?.version;
    let lags = |it: &SubclusterReport| {
        matches!(it.state, SubclusterState::Running | SubclusterState::Drained) && it.tree_version < version
    };
    loop {
        let reports = client.subcluster_reports().await;
        if Instant::now() >= deadline || reports.as_ref().is_ok_and(|reports| !reports.iter().any(lags)) {
            return Ok((version, reports?));
        }
        tokio::time::sleep(PAUSE).await;
    }
}
