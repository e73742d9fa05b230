//! Whether each subcluster schedules by the stored tree.

use std::time::Duration;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::SubclusterName;
use steelwool_model::queues::QueueStatus;

use crate::output;

/// How long subclusters that answer with an older version are asked again.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Serialize)]
pub(crate) struct Standing {
    pub(crate) name: SubclusterName,
    /// Of the tree that it has adopted. `None` if it did not answer.
    pub(super) version: Option<u64>,
    pub(super) current: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) own_queues: bool,
}

impl Standing {
    pub(crate) fn of(status: &QueueStatus) -> impl Iterator<Item = Self> {
        Self::against(status, status.tree.version)
    }

    fn against(status: &QueueStatus, wanted: u64) -> impl Iterator<Item = Self> {
        status.subclusters.iter().map(move |(name, answer)| {
            let version = answer.as_ref().map(|answer| answer.version);
            let own_queues = status.tree.routing.own_queues.contains_key(name);
            Self { name: name.clone(), version, current: version >= Some(wanted), own_queues }
        })
    }

    pub(super) fn note(&self) -> Option<String> {
        let name = &self.name;
        self.own_queues.then(|| {
            format!("subcluster {name} schedules by a tree of its own; see `steelwool federationadmin queues export {name}`")
        })
    }

    pub(crate) fn complaint(&self) -> Option<String> {
        let name = &self.name;
        match self.version {
            _ if self.current => None,
            Some(version) => {
                Some(format!("subcluster {name} lags behind, with version {version} of the queues"))
            }
            None => Some(format!("subcluster {name} does not answer")),
        }
    }
}

/// Gives the subclusters a moment to adopt `version`, and warns of each that has not.
///
/// The change is stored by now, so nothing here is a failure.
pub(crate) async fn await_adoption(client: &Client, version: u64) -> Vec<Standing> {
    let client = client.clone().with_patience(Duration::ZERO);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        let status = super::fetch(&client).await;
        let is_late = tokio::time::Instant::now() >= deadline;
        match status.map(|status| Standing::against(&status, version).collect::<Vec<_>>()) {
            Ok(standings) if is_late || standings.iter().all(|standing| standing.current) => {
                for complaint in standings.iter().filter_map(Standing::complaint) {
                    output::say(&format!("warning: {complaint}; it adopts version {version} once it can"));
                }
                return standings;
            }
            Err(error) if is_late => {
                output::say(&format!("warning: version {version} is stored, but no more is known: {error}"));
                return Vec::new();
            }
            _ => tokio::time::sleep(PAUSE).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use steelwool_model::queues::{QueueTree, SubclusterQueues};

    use super::*;

    #[test]
    fn a_subcluster_that_lags_or_is_silent_is_named() {
        let answers = [("same", Some(4)), ("newer", Some(5)), ("older", Some(3)), ("silent", None)];
        let subclusters = answers.map(|(name, version)| {
            (name.parse().unwrap(), version.map(|version| SubclusterQueues { version, queues: Vec::new() }))
        });
        let tree = QueueTree { version: 4, ..QueueTree::default() };
        let status = QueueStatus { tree: tree.into(), subclusters: subclusters.into() };
        assert_eq!(
            Standing::of(&status).filter_map(|standing| standing.complaint()).collect::<Vec<_>>(),
            [
                "subcluster older lags behind, with version 3 of the queues",
                "subcluster silent does not answer"
            ]
        );
    }
}
