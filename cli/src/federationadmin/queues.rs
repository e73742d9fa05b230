//! `federationadmin queues`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::SubclusterName;
use steelwool_model::queues::{QueueConfig, QueueTree};
use steelwool_model::routing::SubclusterChange;
use steelwool_queue_files::Loaded;

use super::adoption::Adoption;
use super::{connect, subcluster};
use crate::failure::{Failure, Result};
use crate::output::{self, printable};
use crate::queue::{self, apply};
use crate::target::Target;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Replace all queues with those of a file, and show what that changes
    Apply {
        /// TOML, capacity-scheduler.xml or fair-scheduler.xml
        file: PathBuf,
        /// Make it this subcluster's own tree, which takes the subcluster out of global shares
        #[arg(long, value_name = "NAME")]
        subcluster: Option<SubclusterName>,
        /// Check the file and show what would change, but store nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the tree that a subcluster schedules by, as TOML that `apply` takes
    Export { name: SubclusterName },
    /// Put a subcluster back under the federation's tree
    Rejoin { name: SubclusterName },
}

#[derive(Serialize)]
struct Outcome<'a> {
    subcluster: &'a SubclusterName,
    stored: bool,
    warnings: &'a [String],
    changes: Vec<apply::Change<'a>>,
    #[serde(flatten)]
    adoption: Adoption,
}

pub(super) async fn execute(target: &Target, command: Command, json: bool) -> Result {
    match command {
        Command::Apply { file, subcluster: None, dry_run } => {
            apply::apply(target, apply::Arguments { file, dry_run, json }).await
        }
        Command::Apply { file, subcluster: Some(name), dry_run } => {
            apply_own(target, &file, &name, dry_run, json).await
        }
        Command::Export { .. } if json => Err(Failure::usage("`export` prints only TOML; leave out --json")),
        Command::Export { name } => {
            let tree = tree_with(&connect(target).await?, &name).await?;
            output::print(&steelwool_queue_files::to_toml(in_force(&tree, &name)))
        }
        Command::Rejoin { name } => {
            subcluster::change(&connect(target).await?, &name, &SubclusterChange::OwnQueues(None), json).await
        }
    }
}

async fn apply_own(target: &Target, file: &Path, name: &SubclusterName, dry_run: bool, json: bool) -> Result {
    let Loaded { config, mut warnings } = queue::read(file)?;
    let client = &connect(target).await?;
    let tree = tree_with(client, name).await?;
    let differences = steelwool_queue_files::diff(in_force(&tree, name), &config);
    if !json {
        output::print(&differences.iter().map(|it| printable(&it.to_string()) + "\n").collect::<String>())?;
    }
    let is_same = tree.routing.own_queues.get(name).is_some_and(|own| **own == config);
    let (stored, mut adoption) = (!dry_run && !is_same, Adoption::default());
    if stored {
        for note in client.change_subcluster(name, &SubclusterChange::OwnQueues(Some(config.into()))).await? {
            output::say(&note);
            warnings.push(note.trim_start_matches("warning: ").to_owned());
        }
        adoption = Adoption::wait(client).await;
    }
    if json {
        let changes = differences.iter().map(Into::into).collect();
        return output::print_json(&Outcome {
            subcluster: name,
            stored,
            warnings: &warnings,
            changes,
            adoption,
        });
    }
    output::print(&if stored {
        format!("{name} has queues of its own, and takes no part in global shares.{}\n", adoption.sentence())
    } else if is_same {
        format!("Nothing changes: {name} has these queues.\n")
    } else {
        "Nothing was stored, since this is a dry run.\n".to_owned()
    })
}

/// The stored tree, if there is such a subcluster.
async fn tree_with(client: &Client, name: &SubclusterName) -> Result<Arc<QueueTree>> {
    if client.subcluster_reports().await?.iter().all(|report| report.name != *name) {
        return Err(Failure::failed(format!(
            "there is no subcluster {name}; see `steelwool federationadmin list`"
        )));
    }
    Ok(client.queue_tree().await?)
}

fn in_force<'a>(tree: &'a QueueTree, name: &SubclusterName) -> &'a QueueConfig {
    tree.routing.own_queues.get(name).map_or(&tree.config, |own| own)
}
