//! Samples of the federation's use and demand.

use std::time::Duration;

use steelwool_model::stored::Format;
use steelwool_model::trend::Sample;
use steelwool_model::{Result, Timestamp};

use crate::Store;
use crate::database::Statement;

const SAMPLE: Format = Format { name: "a stored sample", version: 1 };

/// Every sample of the last hour is kept, and before that one in so many.
const THINNING: u64 = 24;
const DETAILED_FOR: Duration = Duration::from_secs(3600);
const MOST_POINTS: u64 = 240;

fn slots(time: Duration) -> u64 {
    time.as_secs() / Sample::INTERVAL.as_secs()
}

fn slot(at: Timestamp) -> u64 {
    slots(at.since(Timestamp(0)))
}

impl Store {
    /// The first sample of each interval stays. It also deletes those that are no longer wanted.
    pub async fn store_sample(&self, sample: &Sample) -> Result<()> {
        let (now, kept) = (slot(sample.at), slots(Sample::KEPT_FOR));
        let insert = Statement::new("INSERT INTO trend VALUES ($1, $2) ON CONFLICT DO NOTHING");
        // A clock that was far ahead may have left some in the future.
        let delete = Statement::new(
            "DELETE FROM trend WHERE slot < $1 OR slot > $2 OR (slot < $3 AND slot % $4 <> 0)",
        )
        .bind(now.saturating_sub(kept))
        .bind(now + kept)
        .bind(now.saturating_sub(slots(DETAILED_FOR)))
        .bind(THINNING);
        self.database.write_all(&[insert.bind(now).bind(SAMPLE.encode(sample)), delete]).await
    }

    /// Enough samples for a chart of the `span` before `now`, oldest first, and the time between two of them.
    pub async fn trend(&self, span: Duration, now: Timestamp) -> Result<(Vec<Sample>, Duration)> {
        let span = span.min(Sample::KEPT_FOR);
        let step = slots(span).div_ceil(MOST_POINTS).max(1);
        let step = if span > DETAILED_FOR { step.next_multiple_of(THINNING) } else { step };
        let select = Statement::new(
            "SELECT sample FROM trend WHERE slot BETWEEN $1 AND $2 AND slot % $3 = 0 ORDER BY slot",
        );
        let select = select.bind(slot(now).saturating_sub(slots(span))).bind(slot(now)).bind(step);
        let samples = self
            .database
            .read(&select)
            .await?
            .iter()
            .map(|row| row.record("sample", SAMPLE))
            .collect::<Result<_>>()?;
        Ok((samples, Duration::from_secs(step * Sample::INTERVAL.as_secs())))
    }
}
