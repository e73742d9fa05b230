//! Days as people write them.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, NaiveDate};
use steelwool_model::accounts::Day;

use crate::failure::{Failure, Result};

const SECONDS: i64 = 86_400;

/// Only the one form, since 01/02/2026 could be in either month.
pub(super) fn parse(text: &str) -> Result<Day, &'static str> {
    let date = NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d").ok().filter(|date| date.year() <= 9999);
    let days =
        date.and_then(|date| u32::try_from((date - DateTime::UNIX_EPOCH.date_naive()).num_days()).ok());
    days.map(Day).ok_or("write a day from 1970 on as year-month-day, such as 2026-01-31")
}

fn date(day: Day) -> NaiveDate {
    DateTime::from_timestamp(i64::from(day.0) * SECONDS, 0).map_or(NaiveDate::MAX, |time| time.date_naive())
}

pub(super) fn format(day: Day) -> String {
    date(day).to_string()
}

pub(super) fn span(from: Option<Day>, to: Option<Day>, today: Day) -> Result<RangeInclusive<Day>> {
    let last = to.unwrap_or(today);
    match from.unwrap_or_else(|| last.minus(date(last).day0())) {
        first if first <= last => Ok(first..=last),
        first => Err(Failure::usage(format!(
            "the first day, {}, is after the last, {}; correct --from or --to",
            format(first),
            format(last)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_runs_from_the_first_of_its_last_days_month() {
        let day = |text| parse(text).unwrap();
        let today = day("2026-03-15");
        assert_eq!(day("1970-01-02"), Day(1));
        assert_eq!(span(None, None, today).unwrap(), day("2026-03-01")..=today);
        assert_eq!(format(*span(None, Some(day("2024-02-29")), today).unwrap().start()), "2024-02-01");
        assert_eq!(span(Some(today), None, today).unwrap(), today..=today);
        assert!(span(Some(day("2026-03-16")), None, today).is_err());
        for text in ["2026-02-30", "01/02/2026", "26-01-02", "1969-12-31", "2026-01", "+20260-01-01", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
