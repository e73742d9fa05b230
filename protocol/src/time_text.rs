//! Times as Hadoop writes them, in its messages and its REST API.

use chrono::{DateTime, Utc};
use steelwool_model::{Error, Result, Timestamp, abridge};

/// In UTC. A time after the year 9999 is written as that year's end.
pub fn write_time(at: Timestamp) -> String {
    in_utc(at).format("%Y-%m-%dT%H:%M:%S%.3f%z").to_string()
}

/// Takes Hadoop's `+0100` as well as `+01:00` and `Z`. An error names `field`.
pub fn read_time(text: &str, field: &str) -> Result<Timestamp> {
    let time = DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z").ok();
    time.and_then(|time| time.timestamp_millis().try_into().ok()).map(Timestamp).ok_or_else(|| {
        Error::invalid(format!(
            "{field} is {:?}, which is no time since 1970; write it like 2030-01-31T23:59:00.000+0100",
            abridge(text, 64)
        ))
    })
}

/// As Java prints a `Date` in UTC.
pub fn write_date(at: Timestamp) -> String {
    in_utc(at).format("%a %b %d %H:%M:%S UTC %Y").to_string()
}

fn in_utc(at: Timestamp) -> DateTime<Utc> {
    const END_OF_YEAR_9999: u64 = 253_402_300_799_999;
    DateTime::from_timestamp_millis(at.0.min(END_OF_YEAR_9999).cast_signed()).unwrap_or_default()
}
