//! `federationadmin policy`.

mod change;
mod preview;

use std::path::{Path, PathBuf};

use serde_json::json;
use steelwool_client::Client;
use steelwool_model::routing::{Policies, PolicyChange};
use steelwool_policy_file::Loaded;

pub(crate) use self::change::{store, warn_of_strays};
use super::connect;
use crate::failure::{Failure, Result};
use crate::output;
use crate::target::Target;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the policies as TOML that `set` takes
    Get {
        /// An earlier version. 0 is the defaults
        #[arg(long, value_name = "N")]
        version: Option<u64>,
    },
    /// Replace all policies with those of a file, and show what that changes
    Set {
        file: PathBuf,
        /// Check the file and show what would change, but store nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show how a file differs from the policies in force, or one version from another [default: the last change]
    Diff {
        #[arg(conflicts_with_all = ["version", "to"])]
        file: Option<PathBuf>,
        /// The version to start from
        #[arg(long, value_name = "A")]
        version: Option<u64>,
        /// The version to end at [default: the one in force]
        #[arg(long, value_name = "B", requires = "version")]
        to: Option<u64>,
    },
    /// List the versions that are kept, newest first
    History,
    /// Store an earlier version again, as a new one
    Rollback {
        /// 0 is the defaults [default: the one before that in force]
        version: Option<u64>,
        /// Show what would change, but store nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show where applications would get their homes and containers, and store nothing
    Preview(preview::Arguments),
}

pub(super) async fn execute(target: &Target, command: Command, json: bool) -> Result {
    match command {
        Command::Get { version } => get(&connect(target).await?, version, json).await,
        Command::History => history(&connect(target).await?, json).await,
        Command::Preview(arguments) => preview::print(target, arguments, json).await,
        Command::Set { file, dry_run } => {
            let new = read(&file)?;
            let client = &connect(target).await?;
            change::replace(client, client.policies(None).await?, new, dry_run, json).await
        }
        Command::Rollback { version, dry_run } => {
            let client = &connect(target).await?;
            let old = client.policies(None).await?;
            let nothing = || Failure::failed("no policies have been set, so there is nothing to roll back");
            let version = version.or(old.0.checked_sub(1)).ok_or_else(nothing)?;
            let new = Loaded { policies: client.policies(Some(version)).await?.1, warnings: Vec::new() };
            change::replace(client, old, new, dry_run, json).await
        }
        Command::Diff { file: Some(file), .. } => {
            let new = read(&file)?.policies;
            let (from, old) = connect(target).await?.policies(None).await?;
            diff((from, &old), (None, &new), json)
        }
        Command::Diff { file: None, version, to } => {
            let client = connect(target).await?;
            let (to, new) = client.policies(to).await?;
            let (from, old) = client.policies(Some(version.unwrap_or(to.saturating_sub(1)))).await?;
            diff((from, &old), (Some(to), &new), json)
        }
    }
}

/// Reads a policy file, and prints its warnings.
pub(crate) fn read(file: &Path) -> Result<Loaded> {
    let loaded = steelwool_policy_file::read(file)?;
    loaded.warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));
    Ok(loaded)
}

/// For JSON, which then has the keys of the file.
pub(crate) fn as_table(policies: &Policies) -> Result<toml::Table> {
    steelwool_policy_file::to_toml(policies).parse().map_err(Failure::cannot("write the policies"))
}

async fn get(client: &Client, version: Option<u64>, as_json: bool) -> Result {
    let (version, policies) = client.policies(version).await?;
    if as_json {
        return output::print_json(&json!({ "version": version, "policies": as_table(&policies)? }));
    }
    let text = steelwool_policy_file::to_toml(&policies);
    let rest = if text.is_empty() { ": the defaults.\n".to_owned() } else { format!(".\n\n{text}") };
    output::print(&format!("# Version {version} of the policies{rest}"))
}

async fn history(client: &Client, as_json: bool) -> Result {
    let changes = client.policy_history().await?;
    if as_json {
        let json = |it: &PolicyChange| json!({ "version": it.version, "at_ms": it.at.0, "user": it.user });
        return output::print_json(&changes.iter().map(json).collect::<Vec<_>>());
    }
    let row = |it: &PolicyChange| [it.version.to_string(), output::ago(it.at), it.user.to_string()];
    output::print(&output::table(["VERSION", "SET", "BY"], changes.iter().map(row)))
}

/// A file has no version.
fn diff((from, old): (u64, &Policies), (to, new): (Option<u64>, &Policies), as_json: bool) -> Result {
    let differences = steelwool_policy_file::diff(old, new);
    if as_json {
        return output::print_json(&json!({ "from": from, "to": to, "changes": change::json(&differences) }));
    }
    if differences.is_empty() {
        output::say("There is no difference.");
    }
    output::print(&change::text(&differences))
}
