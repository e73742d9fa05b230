//! The policies in force or of an earlier version, and their history.

use serde::{Deserialize, Serialize};
use steelwool_model::ErrorKind;
use steelwool_policy_file::{Difference, diff, to_toml};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Reply, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Query {
    /// The default is the one in force. 0 is the defaults.
    version: Option<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Policies {
    pub version: u64,
    pub version_in_force: u64,
    /// As a policy file.
    pub toml: String,
    /// From the version before. Null if that is no longer kept.
    pub changes: Option<Vec<Change>>,
    /// Newest first.
    pub history: Vec<Revision>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Change {
    pub subject: String,
    pub key: String,
    /// These two are in TOML, and null where the key is not set.
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Revision {
    pub version: u64,
    pub at_ms: u64,
    pub user: String,
}

/// Get the policies
#[utoipa::path(get, path = "/api/v1/policies", params(Query), responses((status = OK, description = "One version", body = Answer<Policies>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_policies(visit: Visit) -> Reply<Policies> {
    answer(&visit, read(&visit, &visit.query()?).await?)
}

pub(crate) async fn read(visit: &Visit, query: &Query) -> Result<Policies> {
    let reader = visit.reader()?;
    let (version, policies) = reader.policies(visit.user(), query.version).await?;
    let earlier = async {
        match reader.policies(visit.user(), Some(version.saturating_sub(1))).await {
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
            found => found.map(|(_, earlier)| Some(earlier)),
        }
    };
    let (earlier, history) = tokio::join!(
        visit.spare("the changes", earlier),
        visit.spare("the history", reader.policy_history(visit.user()))
    );
    let change = |Difference { subject, key, from, to }| Change { subject, key, from, to };
    let history = history.into_iter().flatten().map(|it| Revision {
        version: it.version,
        at_ms: it.at.0,
        user: it.user.to_string(),
    });
    Ok(Policies {
        version,
        version_in_force: visit.source.pulse()?.tree.routing.version,
        toml: to_toml(&policies),
        changes: earlier.flatten().map(|earlier| diff(&earlier, &policies).into_iter().map(change).collect()),
        history: history.collect(),
    })
}
