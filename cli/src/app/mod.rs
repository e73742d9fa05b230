//! `app list`, `status`, `why`, `logs`, `threads`, `wait`, `kill`, `move` and `priority`.

mod containers;
mod logs;
mod render;
mod threads;
pub(crate) mod why;

use std::time::Duration;

use futures::TryFutureExt;
use steelwool_client::Client;
use steelwool_model::units::{format_duration, parse_duration};
use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationReport, ApplicationState, Blocker, ContainerId, FinalStatus,
    Wait,
};

pub(crate) use self::containers::Containers;
pub(crate) use self::why::summary as situation;
use crate::failure::{Failure, Result};
use crate::target::Target;
use crate::{json, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List applications, newest first
    List(List),
    /// Show an application, its attempts, and its containers with what they really use
    Status {
        id: ApplicationId,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say what an application is waiting for, why, and what would help
    Why {
        id: ApplicationId,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print containers' logs: `stdout` files to standard output, all others to standard error
    Logs(logs::Arguments),
    /// List running containers' processes, and dump the threads of their JVMs
    Threads(threads::Arguments),
    /// Wait for an application to end, and exit with 0 only if it succeeded
    Wait {
        id: ApplicationId,
        /// Stop waiting after this long, and leave the application running
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        timeout: Option<Duration>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End applications and their containers
    Kill {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<ApplicationId>,
        /// Why, for the applications' diagnostics
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Move an application, with its containers, to another queue
    Move {
        id: ApplicationId,
        /// The queue to move to
        #[arg(long)]
        queue: String,
    },
    /// Change an application's priority
    Priority {
        id: ApplicationId,
        /// In a queue with the order fifo, higher goes first
        #[arg(value_name = "N", allow_negative_numbers = true)]
        priority: i32,
    },
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only those in these states: SUBMITTED, ACCEPTED, RUNNING, FINISHED, FAILED, KILLED
    #[arg(long, value_delimiter = ',')]
    state: Vec<ApplicationState>,
    /// Only those of these users
    #[arg(long, value_delimiter = ',')]
    user: Vec<String>,
    /// Only those in these queues
    #[arg(long, value_delimiter = ',')]
    queue: Vec<String>,
    /// Only those of these types, such as SPARK
    #[arg(long = "type", value_delimiter = ',', value_name = "TYPE")]
    kind: Vec<String>,
    /// Only those with any of these tags
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those older than this one: give the last of a page to get the next page
    #[arg(long, value_name = "ID")]
    after: Option<ApplicationId>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) async fn execute(target: &Target, command: Command) -> Result {
    let client = &target.connect().await?;
    match command {
        Command::List(arguments) => list(client, arguments).await,
        Command::Status { id, json } => status(client, id, json).await,
        Command::Why { id, json } => why::print(&client.report(id).await?, json),
        Command::Logs(arguments) => logs::print(client, arguments).await,
        Command::Threads(arguments) => threads::print(client, arguments).await,
        Command::Wait { id, timeout, json } => wait(client, id, timeout, json).await,
        Command::Kill { ids, reason } => kill(client, &ids, &reason.unwrap_or_default()).await,
        Command::Move { id, queue } => {
            output::print(&format!("{id} is now in queue {}\n", client.move_application(id, &queue).await?))
        }
        Command::Priority { id, priority } => set_priority(client, id, priority).await,
    }
}

/// Whether an application that has ended succeeded, and if not, why.
pub(crate) fn verdict(report: &ApplicationReport) -> Result {
    let ending = match (report.state, report.final_status) {
        (ApplicationState::Finished, FinalStatus::Succeeded) => return Ok(()),
        (ApplicationState::Killed, _) | (_, FinalStatus::Killed) => "was killed",
        (ApplicationState::Failed, _) | (_, FinalStatus::Failed) => "failed",
        _ => "ended without succeeding",
    };
    Err(Failure::failed(match report.diagnostics.trim() {
        "" => format!("{} {ending}", report.id),
        diagnostics => format!("{} {ending}: {diagnostics}", report.id),
    }))
}

fn check_owner(id: ApplicationId, container: ContainerId) -> Result {
    match container.application() {
        owner if owner == id => Ok(()),
        owner => Err(Failure::usage(format!("{container} belongs to {owner}, not to {id}"))),
    }
}

async fn list(client: &Client, arguments: List) -> Result {
    let mut filter = ApplicationFilter::default();
    filter.states.extend(arguments.state);
    filter.users.extend(arguments.user);
    filter.queues.extend(arguments.queue);
    filter.limit = arguments.limit;
    filter.kinds.extend(arguments.kind);
    filter.tags.extend(arguments.tag);
    if let Some(id) = arguments.after {
        filter.after = Some(client.report(id).await?.position());
    }
    let listed = client.gather_applications(&filter).await?;
    if let Some(gap) = listed.gap() {
        output::say(&format!("warning: {gap}; what runs there is shown as last known"));
    }
    let reports = listed.found;
    if arguments.json {
        return output::print_json(&reports.iter().map(json::Application::from).collect::<Vec<_>>());
    }
    output::print(&render::list(&reports))
}

async fn status(client: &Client, id: ApplicationId, as_json: bool) -> Result {
    let report = client.report(id).await?;
    // Only the home knows the rest, and the report says that it is silent.
    let (attempts, containers) =
        if report.waits.contains(&Wait::note(report.home.clone(), Blocker::SubclusterSilent)) {
            Default::default()
        } else {
            tokio::try_join!(async { Ok(client.attempts(id).await?) }, Containers::fetch(client, &report))?
        };
    if !as_json {
        return output::print(&render::status(&report, &attempts, &containers));
    }
    output::print_json(&json::ApplicationStatus {
        application: (&report).into(),
        attempts: attempts.iter().map(Into::into).collect(),
        containers: containers.each.iter().map(Into::into).collect(),
        measured: (&containers).into(),
        waits: report.waits.iter().map(Into::into).collect(),
    })
}

async fn wait(client: &Client, id: ApplicationId, timeout: Option<Duration>, as_json: bool) -> Result {
    let timeout = timeout.unwrap_or(Duration::MAX);
    let report = match tokio::time::timeout(timeout, client.wait(id)).await {
        Ok(report) => report?,
        Err(_) => client.clone().with_patience(Duration::ZERO).report(id).await?,
    };
    if !report.state.has_ended() {
        let waited = format_duration(timeout);
        return Err(Failure::failed(format!("{id} is still {} after {waited}", report.state)));
    }
    if as_json {
        output::print_json(&json::Application::from(&report))?;
    } else {
        output::print(&format!("{}\n", report.final_status))?;
    }
    verdict(&report)
}

async fn set_priority(client: &Client, id: ApplicationId, wanted: i32) -> Result {
    let priority = client.set_priority(id, wanted).await?;
    let cut = if priority < wanted { ", the highest that is allowed" } else { "" };
    output::print(&format!("{id} now has priority {priority}{cut}\n"))
}

/// One id that fails does not spare the rest.
async fn kill(client: &Client, ids: &[ApplicationId], reason: &str) -> Result {
    let mut outcome = Ok(());
    for &id in ids {
        match client.kill(id, reason).and_then(|()| client.wait(id)).await {
            Ok(report) if report.state == ApplicationState::Killed => {
                output::say(&format!("{id} was killed"))
            }
            Ok(report) => output::say(&format!("{id} had already ended: {}", report.final_status)),
            Err(error) => {
                if let Err(earlier) = std::mem::replace(&mut outcome, Err(error)) {
                    output::say(&format!("error: {earlier}"));
                }
            }
        }
    }
    Ok(outcome?)
}
