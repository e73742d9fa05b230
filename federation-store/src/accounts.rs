//! Resource-seconds by day, user, queue and subcluster.

use std::collections::BTreeMap;

use steelwool_model::accounts::{Books, Consumption, Day, Dimension, UsageKey, UsageQuery};
use steelwool_model::{Result, SubclusterName};

use crate::Store;
use crate::database::{Row, Statement};

/// Keeps a statement within either database's limit on parameters.
const ROWS_PER_STATEMENT: usize = 256;

impl Store {
    /// Raises each total to what the books say, so books that are late or repeated change nothing.
    pub async fn store_books(&self, name: &SubclusterName, books: &Books) -> Result<()> {
        let Some(number) = books.subcluster else { return Ok(()) };
        // Every Router locks rows in this order, so two cannot deadlock.
        let rows = books.entries.iter().flat_map(|(key, consumed)| consumed.iter().map(move |it| (key, it)));
        for rows in rows.collect::<Vec<_>>().chunks(ROWS_PER_STATEMENT) {
            let mut upsert = Statement::new("").bind(number.0).bind(name.as_str());
            let mut values = Vec::new();
            for ((day, user, queue), (resource, millis)) in rows {
                let texts = upsert.parameters([user.as_str(), queue.as_str(), resource.as_str()].into_iter());
                values.push(format!(
                    "($1, $2, {texts}, {}, {})",
                    upsert.parameter(day.0),
                    upsert.parameter(**millis)
                ));
            }
            upsert.push(&format!(
                "INSERT INTO accounts (subcluster, subcluster_name, user_name, queue, resource, day, millis) VALUES {}
                 ON CONFLICT (day, subcluster, user_name, queue, resource)
                 DO UPDATE SET millis = excluded.millis WHERE accounts.millis < excluded.millis",
                values.join(", ")
            ));
            self.database.write(&upsert).await?;
        }
        Ok(())
    }

    /// In seconds.
    pub async fn usage(&self, query: &UsageQuery) -> Result<BTreeMap<UsageKey, Consumption>> {
        let columns: Vec<_> = query.by.iter().map(|it| column(*it)).chain(["resource"]).collect();
        // A year of a large federation's milliseconds would overflow a sum of integers.
        let select = Statement::new(format!(
            "SELECT {0}, CAST(ROUND(SUM(CAST(millis AS DOUBLE PRECISION)) / 1000) AS BIGINT) AS seconds
             FROM accounts WHERE day BETWEEN $1 AND $2 GROUP BY {0}",
            columns.join(", ")
        ));
        let mut rows = BTreeMap::<UsageKey, Consumption>::new();
        for row in self.database.read(&select.bind(query.days.start().0).bind(query.days.end().0)).await? {
            rows.entry(read_key(&row, query)?)
                .or_default()
                .insert(row.parse("resource")?, row.number("seconds")?);
        }
        Ok(rows)
    }

    pub async fn trim_accounts(&self, first_kept: Day) -> Result<()> {
        self.database
            .write(&Statement::new("DELETE FROM accounts WHERE day < $1").bind(first_kept.0))
            .await
            .map(drop)
    }
}

fn column(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Day => "day",
        Dimension::User => "user_name",
        Dimension::Queue => "queue",
        Dimension::Subcluster => "subcluster_name",
    }
}

fn read_key(row: &Row, query: &UsageQuery) -> Result<UsageKey> {
    let mut key = UsageKey::default();
    for dimension in &query.by {
        let column = column(*dimension);
        match dimension {
            Dimension::Day => key.day = Some(Day(row.number(column)?)),
            Dimension::User => key.user = Some(row.parse(column)?),
            Dimension::Queue => key.queue = Some(row.parse(column)?),
            Dimension::Subcluster => key.subcluster = Some(row.parse(column)?),
        }
    }
    Ok(key)
}
