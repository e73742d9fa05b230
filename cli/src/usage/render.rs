//! A report of usage as a table, CSV or JSON.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};
use steelwool_model::ResourceName;
use steelwool_model::accounts::{Consumption, Day, UsageKey, UsageReport};
use steelwool_model::bursting::Money;

use super::{Column, days};
use crate::output;

const MIB_PER_GIB: f64 = 1024.0;
const SECONDS_PER_HOUR: f64 = 3600.0;

pub(super) struct Sheet<'a> {
    days: [String; 2],
    columns: &'a [Column],
    report: &'a UsageReport,
    /// Memory, vcores, each other that any row has, and last the cost if any has one.
    resources: Vec<&'a ResourceName>,
    /// A cell for each column, and a figure for each resource. In the order of the cells.
    rows: Vec<(Vec<String>, Vec<u64>)>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(days: &RangeInclusive<Day>, columns: &'a [Column], report: &'a UsageReport) -> Self {
        let mut resources = vec![ResourceName::memory(), ResourceName::vcores()];
        let others = report.rows.values().flat_map(Consumption::keys).filter(|it| !resources.contains(it));
        resources.extend(others.collect::<BTreeSet<_>>());
        resources.sort_by_key(|resource| is_cost(resource));
        let row = |(key, used): (&UsageKey, &Consumption)| {
            let figures = resources.iter().map(|resource| used.get(resource).copied().unwrap_or(0));
            (columns.iter().map(|column| column.cell(key)).collect(), figures.collect())
        };
        let mut rows: Vec<_> = report.rows.iter().map(row).collect();
        rows.sort();
        Self { days: [*days.start(), *days.end()].map(days::format), columns, report, resources, rows }
    }

    /// `first` are those of memory and vcores.
    fn headings(&self, first: [&str; 2], unit: &str) -> Vec<String> {
        let others =
            self.resources.iter().skip(first.len()).map(|resource| {
                if is_cost(resource) { "cost".to_owned() } else { format!("{resource}{unit}") }
            });
        self.columns.iter().map(|it| it.name()).chain(first).map(str::to_owned).chain(others).collect()
    }

    pub(super) fn text(&self) -> String {
        let [from, to] = &self.days;
        if self.rows.is_empty() {
            return format!("Nothing was used from {from} to {to} (UTC).\n");
        }
        let mut total = (vec![String::new(); self.columns.len()], vec![0_u64; self.resources.len()]);
        total.0.iter_mut().take(1).for_each(|cell| cell.push_str("(total)"));
        for (_, figures) in &self.rows {
            total.1.iter_mut().zip(figures).for_each(|(sum, figure)| *sum = sum.saturating_add(*figure));
        }
        let hours = |(resource, seconds): (&&ResourceName, &u64)| {
            let unit = if *resource == ResourceName::memory() { MIB_PER_GIB } else { 1.0 };
            match *seconds as f64 / unit / SECONDS_PER_HOUR {
                _ if is_cost(resource) => cost(*seconds).to_string(),
                hours if *seconds > 0 && hours < 0.005 => "<0.01".to_owned(),
                hours => format!("{hours:.2}"),
            }
        };
        let rows = self.rows.iter().chain((self.rows.len() > 1).then_some(&total)).map(|(cells, figures)| {
            cells.iter().cloned().chain(self.resources.iter().zip(figures).map(hours)).collect()
        });
        let headings = self.headings(["gib-hours", "vcore-hours"], "-hours");
        let headings = headings.iter().map(|it| it.to_uppercase()).collect();
        format!(
            "From {from} to {to} (UTC)\n\n{}",
            output::align([headings].into_iter().chain(rows).collect())
        )
    }

    pub(super) fn csv(&self) -> String {
        let line = |cells: &[String], figures: &[u64]| {
            let figure = |(resource, figure): (&&ResourceName, &u64)| {
                if is_cost(resource) { cost(*figure).as_f64().to_string() } else { figure.to_string() }
            };
            let fields =
                cells.iter().map(|cell| field(cell)).chain(self.resources.iter().zip(figures).map(figure));
            fields.collect::<Vec<_>>().join(",") + "\n"
        };
        let headings = line(&self.headings(["memory_mib_seconds", "vcore_seconds"], "_seconds"), &[]);
        self.rows.iter().fold(headings, |text, (cells, figures)| text + &line(cells, figures))
    }

    pub(super) fn json(&self) -> Value {
        let row = |(cells, figures): &(Vec<String>, Vec<u64>)| {
            let others = self.resources.iter().zip(figures).skip(2).filter(|(_, seconds)| **seconds > 0);
            let (costs, others): (Vec<_>, Vec<_>) = others.partition(|(resource, _)| is_cost(resource));
            let spent = costs.first().map_or(0.0, |(_, millionths)| cost(**millionths).as_f64());
            let others: Value =
                others.into_iter().map(|(resource, seconds)| (resource.as_str(), *seconds)).collect();
            let cells = self.columns.iter().zip(cells).map(|(column, cell)| (column.name(), json!(cell)));
            let figures =
                ["memory_mib_seconds", "vcore_seconds"].into_iter().zip(figures.iter().map(|it| json!(it)));
            cells.chain(figures).chain([("other_seconds", others), ("cost", json!(spent))]).collect()
        };
        let ([from, to], rows) = (&self.days, self.rows.iter().map(row).collect::<Vec<Value>>());
        json!({ "from": from, "to": to, "rows": rows, "missing": self.report.missing })
    }
}

fn is_cost(resource: &ResourceName) -> bool {
    resource == ResourceName::cost()
}

fn cost(millionths: u64) -> Money {
    Money(millionths.saturating_mul(1000))
}

impl Column {
    fn name(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::User => "user",
            Self::Day => "day",
            Self::Subcluster => "subcluster",
        }
    }

    fn cell(self, key: &UsageKey) -> String {
        let cell = match self {
            Self::Queue => key.queue.as_ref().map(ToString::to_string),
            Self::User => key.user.as_ref().map(ToString::to_string),
            Self::Day => key.day.map(days::format),
            Self::Subcluster => key.subcluster.as_ref().map(ToString::to_string),
        };
        cell.unwrap_or_default()
    }
}

/// Users choose their names, and a spreadsheet would run one that starts like a formula.
fn field(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    // Some spreadsheets split at semicolons or tabs.
    if text.contains([',', ';', '"', '\t', '\r', '\n']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_the_same_figures() {
        let row = |user: &str, day, used: &[(&ResourceName, u64)]| {
            let key = UsageKey { user: user.parse().ok(), day: Some(Day(day)), ..UsageKey::default() };
            (key, used.iter().map(|(resource, seconds)| ((*resource).clone(), *seconds)).collect())
        };
        let rows = [
            row("ada", 0, &[(ResourceName::memory(), 5_529_600), (ResourceName::gpu(), 7200)]),
            row("+eve", 1, &[(ResourceName::vcores(), 1), (ResourceName::cost(), 1_250_000)]),
        ];
        let report = UsageReport { rows: rows.into(), missing: vec!["sc2".parse().unwrap()] };
        let sheet = Sheet::new(&(Day(0)..=Day(1)), &[Column::User, Column::Day], &report);
        assert_eq!(
            sheet.text().lines().collect::<Vec<_>>(),
            [
                "From 1970-01-01 to 1970-01-02 (UTC)",
                "",
                "USER     DAY         GIB-HOURS  VCORE-HOURS  YARN.IO/GPU-HOURS  COST",
                "+eve     1970-01-02  0.00       <0.01        0.00               1.25",
                "ada      1970-01-01  1.50       0.00         2.00               0.00",
                "(total)              1.50       <0.01        2.00               1.25",
            ]
        );
        assert_eq!(
            sheet.csv(),
            "user,day,memory_mib_seconds,vcore_seconds,yarn.io/gpu_seconds,cost\n\
             '+eve,1970-01-02,0,1,0,1.25\nada,1970-01-01,5529600,0,7200,0\n"
        );
        let json = sheet.json();
        let ada = json!({
            "user": "ada", "day": "1970-01-01", "memory_mib_seconds": 5_529_600, "vcore_seconds": 0,
            "other_seconds": { "yarn.io/gpu": 7200 }, "cost": 0.0,
        });
        assert_eq!([&json["rows"][1], &json["rows"][0]["other_seconds"]], [&ada, &json!({})]);
        assert_eq!(json["rows"][0]["cost"], 1.25);
        assert_eq!(json["missing"], json!(["sc2"]));
    }

    #[test]
    fn a_field_is_quoted_and_is_never_a_formula() {
        assert_eq!(
            ["a,\"b\"", "=1;2", "@a", "a-b"].map(field),
            ["\"a,\"\"b\"\"\"", "\"'=1;2\"", "'@a", "a-b"]
        );
    }
}
