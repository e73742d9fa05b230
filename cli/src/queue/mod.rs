//! `queue list`, `status`, `apply` and `export`.

mod adoption;
pub(crate) mod apply;
mod list;
mod names;
mod status;
mod totals;

use std::path::Path;

use steelwool_client::Client;
use steelwool_model::queues::QueueStatus;
use steelwool_queue_files::Loaded;

pub(crate) use self::adoption::{Standing, await_adoption};
pub(crate) use self::apply::store;
pub(crate) use self::names::find;
pub(crate) use self::totals::{Total, totals};
use crate::failure::Result;
use crate::output;
use crate::target::Target;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the tree, with each queue's memory over all subclusters
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show a queue's settings, and its use by subcluster, partition and user
    Status {
        /// A path, or a name that only one queue has. The root comes with the settings of the whole tree
        #[arg(default_value = "root")]
        queue: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Replace all queues with those of a file, and show what that changes
    Apply(apply::Arguments),
    /// Print the stored queues as TOML that `apply` takes
    Export,
}

pub(crate) async fn execute(target: &Target, command: Command) -> Result {
    match command {
        Command::List { json } => list::print(&fetch(&target.connect().await?).await?, json),
        Command::Status { queue, json } => {
            status::print(&fetch(&target.connect().await?).await?, &queue, json)
        }
        Command::Apply(arguments) => apply::apply(target, arguments).await,
        Command::Export => output::print(&steelwool_queue_files::to_toml(
            &target.connect().await?.queue_tree().await?.config,
        )),
    }
}

/// With the subclusters in order of name, and not in the order in which they joined.
async fn fetch(client: &Client) -> steelwool_model::Result<QueueStatus> {
    let mut status = client.queue_status().await?;
    status.subclusters.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(status)
}

/// Reads a queue file, and prints its warnings.
pub(crate) fn read(file: &Path) -> Result<Loaded> {
    let loaded = steelwool_queue_files::read(file)?;
    loaded.warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));
    Ok(loaded)
}
