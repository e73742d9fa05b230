//! `federationadmin`: subclusters, policies, global shares and bursting.

mod adoption;
mod app;
mod burst;
mod list;
pub(crate) mod policy;
mod queues;
mod shares;
mod subcluster;

use std::time::Duration;

use steelwool_client::Client;
use steelwool_model::routing::SubclusterChange;
use steelwool_model::{ApplicationId, SubclusterName};

use crate::failure::Result;
use crate::target::Target;

/// An operator would rather hear that the store is down than wait for it.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the subclusters, with their states, sites and load
    #[command(visible_alias = "get-subclusters")]
    List,
    /// Keep new work away from a subcluster. What runs there goes on
    Drain {
        name: SubclusterName,
        /// Take a name that has yet to join, so that it joins drained
        #[arg(long)]
        ahead: bool,
    },
    /// Let a subcluster take new work again
    Resume { name: SubclusterName },
    /// Take a silent subcluster off the roster
    Deregister { name: SubclusterName },
    /// Give up on a silent subcluster, and start its applications again elsewhere. They may then run twice
    DeclareLost {
        name: SubclusterName,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
    /// Show, change and try out the policies that send work to subclusters
    #[command(subcommand)]
    Policy(policy::Command),
    /// Replace the federation's queues, or give one subcluster a tree of its own
    #[command(subcommand)]
    Queues(queues::Command),
    /// Show each queue's guarantee and maximum over the federation
    Shares {
        /// Show this queue's parts in each subcluster: a path, or a name that only one queue has
        queue: Option<String>,
    },
    /// Show an application's home, and what it holds in each subcluster
    App { id: ApplicationId },
    /// Show what elastic subclusters rent and spend, and pause them
    #[command(subcommand)]
    Burst(burst::Command),
}

pub(crate) async fn execute(target: &Target, Arguments { json, command }: Arguments) -> Result {
    let (name, change) = match command {
        Command::List => return list::print(&connect(target).await?, json).await,
        Command::Policy(command) => return policy::execute(target, command, json).await,
        Command::Queues(command) => return queues::execute(target, command, json).await,
        Command::Shares { queue } => {
            return shares::print(&connect(target).await?, queue.as_deref(), json).await;
        }
        Command::Burst(command) => return burst::execute(&connect(target).await?, command, json).await,
        Command::App { id } => return app::print(&connect(target).await?, id, json).await,
        Command::Drain { name, ahead } => (name, SubclusterChange::Drain { ahead }),
        Command::Resume { name } => (name, SubclusterChange::Resume),
        Command::Deregister { name } => (name, SubclusterChange::Deregister),
        Command::DeclareLost { name, yes } => {
            subcluster::confirm_loss(&name, yes)?;
            (name, SubclusterChange::DeclareLost)
        }
    };
    subcluster::change(&connect(target).await?, &name, &change, json).await
}

/// Not by the admin port, which does not serve the queue tree.
async fn connect(target: &Target) -> Result<Client> {
    Ok(target.connect().await?.with_patience(PATIENCE))
}

fn or_dash(text: Option<impl ToString>) -> String {
    text.map(|text| text.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
}
