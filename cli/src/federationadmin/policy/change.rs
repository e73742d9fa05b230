//! Replacing the policies.

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::ErrorKind;
use steelwool_model::routing::Policies;
use steelwool_policy_file::{Difference, Loaded};

use crate::failure::{Failure, Result};
use crate::federationadmin::adoption::Adoption;
use crate::output::{self, printable};

#[derive(Serialize)]
struct Outcome<'a> {
    stored: bool,
    version: u64,
    warnings: Vec<String>,
    changes: Vec<Change<'a>>,
    #[serde(flatten)]
    adoption: Adoption,
}

#[derive(Serialize)]
pub(super) struct Change<'a> {
    subject: &'a str,
    key: &'a str,
    from: Option<&'a str>,
    to: Option<&'a str>,
}

pub(super) async fn replace(
    client: &Client,
    (old_version, old): (u64, Policies),
    Loaded { policies: new, mut warnings }: Loaded,
    dry_run: bool,
    as_json: bool,
) -> Result {
    warnings.extend(warn_of_strays(client, &new).await?);
    let differences = steelwool_policy_file::diff(&old, &new);
    if !as_json {
        output::print(&text(&differences))?;
    }
    let stored = !dry_run && old != new;
    let (version, adoption) = if stored {
        (store(client, &new, old_version).await?, Adoption::wait(client).await)
    } else {
        (old_version, Adoption::default())
    };
    if as_json {
        return output::print_json(&Outcome {
            stored,
            version,
            warnings,
            changes: json(&differences),
            adoption,
        });
    }
    output::print(&if stored {
        format!("Stored version {version}.{}\n", adoption.sentence())
    } else if old == new {
        format!("Nothing changes: version {version} has these policies.\n")
    } else {
        "Nothing was stored, since this is a dry run.\n".to_owned()
    })
}

/// Returns the version that has `policies`.
pub(crate) async fn store(client: &Client, policies: &Policies, expected: u64) -> Result<u64> {
    client.set_policies(policies, expected).await.map_err(|error| match error.kind() {
        ErrorKind::Conflict => Failure::failed(
            "someone else has just changed the policies, so nothing was stored; see \
             `steelwool federationadmin policy diff`, and try again",
        ),
        _ => error.into(),
    })
}

/// Prints a warning for each name that the federation lacks, and returns them.
pub(crate) async fn warn_of_strays(client: &Client, policies: &Policies) -> Result<Vec<String>> {
    let (tree, federation) = tokio::try_join!(client.queue_tree(), client.subclusters())?;
    let members = federation.members.into_iter().map(|view| view.member.name).collect();
    let warnings = steelwool_policy_file::strays(policies, &tree.config, &members);
    warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));
    Ok(warnings)
}

pub(super) fn text(differences: &[Difference]) -> String {
    differences.iter().map(|difference| printable(&difference.to_string()) + "\n").collect()
}

pub(super) fn json(differences: &[Difference]) -> Vec<Change<'_>> {
    let changes = differences.iter().map(|Difference { subject, key, from, to }| Change {
        subject,
        key,
        from: from.as_deref(),
        to: to.as_deref(),
    });
    changes.collect()
}
