//! Measurements that need no imitation nodes. Each prints its result as one line of JSON.

mod launches;
mod leaders;
mod submissions;
mod tasks;

use clap::{Subcommand, value_parser};

use crate::Outcome;
use crate::conductor::print;
use crate::plan::{Plan, Service};

#[derive(Subcommand)]
pub(crate) enum Trial {
    /// In place of the load, time submissions until their masters' commands have run on real nodes of this machine
    Launches {
        #[arg(long, default_value_t = 10)]
        rounds: u32,
        /// How many are submitted together in each round
        #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
        at_once: u32,
    },
    /// In place of the load, time submissions until all are accepted. Their masters sleep for an hour
    Submissions {
        #[arg(long, default_value_t = 1000)]
        count: usize,
        /// How many clients share them, each on its own connection
        #[arg(long, default_value_t = 32, value_parser = value_parser!(u32).range(1..=1000))]
        clients: u32,
    },
    /// In place of the load, imitate the leaders of subclusters of 10,000 nodes, and time changes of policy
    Leaders {
        #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=1000))]
        count: u32,
        #[arg(long, default_value_t = 10)]
        changes: u32,
        /// A further Router, which takes its share of the leaders
        #[arg(long, value_name = "HOST:PORT")]
        other_router: Vec<String>,
    },
    /// In place of the load, time an unmanaged master that runs `true` in containers on real nodes
    Tasks {
        #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000_000))]
        count: u32,
    },
}

pub(crate) async fn run(plan: &Plan, trial: &Trial) -> Outcome {
    print(&match *trial {
        Trial::Launches { rounds, at_once } => launches::run(plan, rounds, at_once).await?,
        Trial::Submissions { count, clients } => submissions::run(plan, count, clients).await?,
        Trial::Leaders { count, changes, ref other_router } => {
            let routers = [plan.addresses(Service::Client), other_router.clone()].concat();
            leaders::run(&routers, count, changes).await?
        }
        Trial::Tasks { count } => tasks::run(plan, count).await?,
    })
}
