//! `usage`: resource-seconds over a span of days.

mod days;
mod render;

use std::time::SystemTime;

use steelwool_model::accounts::{Day, Dimension, UsageQuery};

use self::render::Sheet;
use crate::failure::Result;
use crate::output;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The first day, in UTC, as 2026-01-31 [default: the first of the last day's month]
    #[arg(long, value_name = "DATE", value_parser = days::parse)]
    from: Option<Day>,
    /// The last day, which counts too [default: today]
    #[arg(long, value_name = "DATE", value_parser = days::parse)]
    to: Option<Day>,
    /// Give a row for each of these, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', default_value = "queue", ignore_case = true)]
    by: Vec<Column>,
    /// Print CSV, in seconds
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON, in seconds
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Column {
    Queue,
    User,
    Day,
    Subcluster,
}

pub(crate) async fn usage(target: &Target, Arguments { from, to, by, csv, json }: Arguments) -> Result {
    let days = days::span(from, to, Day::of(SystemTime::now().into()))?;
    let mut columns = Vec::new();
    for column in by {
        columns.extend((!columns.contains(&column)).then_some(column));
    }
    let query = UsageQuery { days, by: columns.iter().map(|column| column.dimension()).collect() };
    let report = target.connect().await?.usage(&query).await?;
    for name in &report.missing {
        output::say(&format!("warning: subcluster {name} does not answer; its latest use may be missing"));
    }
    let sheet = Sheet::new(&query.days, &columns, &report);
    match (csv, json) {
        (true, _) => output::print(&sheet.csv()),
        (_, true) => output::print_json(&sheet.json()),
        _ => output::print(&sheet.text()),
    }
}

impl Column {
    fn dimension(self) -> Dimension {
        match self {
            Self::Queue => Dimension::Queue,
            Self::User => Dimension::User,
            Self::Day => Dimension::Day,
            Self::Subcluster => Dimension::Subcluster,
        }
    }
}
