//! From the call that submits an application until its master's command has run.

use std::path::Path;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use steelwool_model::ApplicationId;
use tokio::time::{Instant, sleep};

use crate::plan::{Plan, Service};
use crate::report::{Micros, micros};
use crate::yarn::Applications;
use crate::{Outcome, master};

const LOOK: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn run(plan: &Plan, rounds: u32, at_once: u32) -> Outcome<Value> {
    let applications = Applications::new(plan.addresses(Service::Client))?;
    let folder = tempfile::Builder::new().prefix("steelwool-load-").tempdir()?;
    let mut times = Vec::new();
    for _ in 0..rounds {
        // The last round ended at a node's heartbeat, and this one must fall anywhere between two.
        sleep(master::part_of(plan.pace.every)).await;
        let ids = try_join_all((0..at_once).map(|_| applications.new_id())).await?;
        times.extend(try_join_all(ids.iter().map(|id| launch(&applications, *id, folder.path()))).await?);
        for id in ids {
            applications.ended(id).await?;
            started(&folder.path().join(id.to_string()))?;
        }
    }
    Ok(json!({"micros": times}))
}

/// The command itself reads the clock. It never registers, so its application then fails.
async fn launch(applications: &Applications, id: ApplicationId, folder: &Path) -> Outcome<Micros> {
    let file = folder.join(id.to_string());
    let command = format!("date +%s%6N >>'{}'", file.display());
    let (submitted, deadline) = (micros(), Instant::now() + PATIENCE);
    applications.submit(id, "default", Some(command)).await?;
    while Instant::now() < deadline {
        if let Some(started) = started(&file)? {
            return Ok(started.saturating_sub(submitted));
        }
        sleep(LOOK).await;
    }
    Err(format!("the master of {id} has not started").into())
}

fn started(file: &Path) -> Outcome<Option<Micros>> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let time = text.strip_suffix('\n').map(str::parse).transpose();
    time.map_err(|_| format!("{} does not hold one time, so a master ran twice", file.display()).into())
}
