//! `steelwool-history STORE COUNT` adds applications that have ended over the last 30 days to a throwaway store.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use steelwool_federation_store::{ApplicationRow, Stage, Store};
use steelwool_model::presence::{Placed, Submission};
use steelwool_model::{
    ApplicationId, ApplicationSpec, ApplicationState, Command, FinalStatus, LaunchSpec, Resources, Result,
    SubclusterNumber, Timestamp,
};

const MONTH_MILLIS: u64 = 30 * 86_400_000;
const JOBS: [&str; 5] =
    ["warehouse-load", "fraud-features", "search-index", "ledger-export", "ranking-model"];
/// About the size of Spark's submission.
const LAUNCH_BYTES: usize = 6000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, count] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: steelwool-history STORE COUNT".into());
    };
    let (store, count, now) =
        (&Store::open(url).await?, count.parse::<u32>()?, Timestamp::from(SystemTime::now()));
    let timestamp = store.draw_id_timestamp(now).await?;
    let insert = async |number| {
        let age = MONTH_MILLIS / u64::from(count) * u64::from(count - number);
        store
            .insert(ended(ApplicationId { timestamp, number }, Timestamp(now.0.saturating_sub(age)))?)
            .await
            .map(drop)
    };
    Ok(stream::iter(1..=count).map(insert).buffer_unordered(8).try_collect().await?)
}

fn ended(id: ApplicationId, at: Timestamp) -> Result<ApplicationRow> {
    let mut dice = SmallRng::seed_from_u64(id.number.into());
    let command: String = (0..LAUNCH_BYTES).map(|_| dice.random_range('a'..='z')).collect();
    let name = format!("{}-{}", JOBS[dice.random_range(..JOBS.len())], dice.random_range(..1000_u32));
    let master_size = Resources::new(1024, 1);
    let spec =
        ApplicationSpec::new(name, master_size.clone(), LaunchSpec::new(Command::Shell(vec![command])));
    let queue =
        format!("root.team{}.queue{}", dice.random_range(..10_u32), dice.random_range(..10_u32)).parse()?;
    let submission = Submission {
        id,
        user: format!("user{}", dice.random_range(..200_u32)).parse()?,
        submitted_at: Timestamp(0) + at.since(Timestamp(0) + Duration::from_secs(dice.random_range(5..7200))),
        spec,
        placed: Placed { queue, priority: 0, lifetime: None, master_size, master_label: None },
    };
    let mut row = ApplicationRow::new(Arc::new(submission), SubclusterNumber(1), "sc1".parse()?);
    (row.stage, row.changed_at, row.report.finished_at) = (Stage::Ended, at, Some(at));
    (row.report.state, row.report.final_status) = match dice.random_range(..100_u32) {
        0..8 => (ApplicationState::Failed, FinalStatus::Failed),
        8..10 => (ApplicationState::Killed, FinalStatus::Killed),
        _ => (ApplicationState::Finished, FinalStatus::Succeeded),
    };
    Ok(row)
}
