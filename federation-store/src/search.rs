//! The store's part in a [`Search`]: the history, and the live applications that no subcluster will tell of.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::search::{Order, Search, Status};
use steelwool_model::{ApplicationId, ApplicationReport, Result, SubclusterNumber, Timestamp};

use crate::Store;
use crate::applications::{REPORT_COLUMNS, read_report};
use crate::database::{Row, Statement, only};

const FAILED: &str = "(state = 'FAILED' OR (state = 'FINISHED' AND final_status = 'FAILED'))";
const KILLED: &str = "(state = 'KILLED' OR (state = 'FINISHED' AND final_status = 'KILLED'))";

impl Store {
    /// The page as it would be if all applications had ended, in no order. Usage is the homes' alone.
    pub async fn search_history(&self, search: &Search) -> Result<Vec<ApplicationReport>> {
        let status = match search.status {
            None => "TRUE".to_owned(),
            Some(Status::Failed) => FAILED.to_owned(),
            Some(Status::Killed) => KILLED.to_owned(),
            Some(Status::Finished) => format!("{FAILED} = {KILLED}"),
            Some(Status::Waiting | Status::Running | Status::Unknown) => return Ok(Vec::new()),
        };
        let mut select = Statement::new("");
        let matches = matches(search, &mut select);
        let (key, is_text) = match search.order {
            Order::Submitted | Order::Memory | Order::Pending => (None, false),
            Order::Finished => (Some("finished_at"), false),
            Order::Duration => (Some("finished_at - submitted_at"), false),
            Order::Name => (Some("searched"), true),
            Order::User => (Some("user_name || ''"), true),
            Order::Queue => (Some("queue"), true),
        };
        let collation = if is_text { self.database.bytewise() } else { "" };
        let mut rank = Vec::from_iter(key.map(|key| format!("({key}) {collation}")));
        rank.extend(["submitted_at", "id_timestamp", "id_number"].map(str::to_owned));

        let (direction, beyond) = if search.ascending { ("ASC", ">") } else { ("DESC", "<") };
        let after = match &search.after {
            None => "TRUE".to_owned(),
            // Nothing that has ended holds memory.
            Some(after) if key.is_none() && after.number != 0 => {
                format!("0 {beyond} {}", select.parameter(after.number))
            }
            Some(after) => {
                let key = key.map(|_| {
                    if is_text {
                        select.parameter(after.text.as_str())
                    } else {
                        select.parameter(after.number)
                    }
                });
                let mut values = Vec::from_iter(key);
                values.push(select.parameter(after.submitted_at));
                values.extend([
                    select.parameter(after.id.timestamp.cast_signed()),
                    select.parameter(after.id.number),
                ]);
                format!("({}) {beyond} ({})", rank.join(", "), values.join(", "))
            }
        };
        let (order, limit) = (rank.join(&format!(" {direction}, ")), select.parameter(search.limit));
        select.push(&format!(
            "SELECT {REPORT_COLUMNS} FROM (
                 SELECT id_timestamp, id_number FROM applications
                 WHERE {matches} AND CASE WHEN {status} THEN TRUE ELSE FALSE END AND {after}
                 ORDER BY {order} {direction} LIMIT {limit}) page
             JOIN applications a ON a.id_timestamp = page.id_timestamp AND a.id_number = page.id_number"
        ));
        self.database.read(&select).await?.iter().map(read_report).collect()
    }

    /// The history's part of [`Found::counts`](steelwool_model::search::Found::counts).
    pub async fn count_history(&self, search: &Search) -> Result<BTreeMap<Status, u64>> {
        let mut select = Statement::new("");
        let matches = matches(search, &mut select);
        select.push(&format!(
            "SELECT count(*) AS total, count(CASE WHEN {FAILED} THEN 1 END) AS failed,
                    count(CASE WHEN {KILLED} THEN 1 END) AS killed
             FROM applications WHERE {matches}"
        ));
        let row = only(self.database.read(&select).await?)?;
        let (total, failed, killed): (u64, _, _) =
            (row.number("total")?, row.number("failed")?, row.number("killed")?);
        let counts =
            [(Status::Finished, total - failed - killed), (Status::Failed, failed), (Status::Killed, killed)];
        Ok(counts.into_iter().filter(|(_, count)| *count > 0).collect())
    }

    /// Those whose end was stored at this time or later.
    pub async fn ended_since(&self, time: Timestamp) -> Result<BTreeSet<ApplicationId>> {
        let select = Statement::new(
            "SELECT id_timestamp, id_number FROM applications WHERE stage = 'ended' AND changed_at >= $1",
        );
        self.database.read(&select.bind(time)).await?.iter().map(Row::id).collect()
    }

    /// Up to `limit` that no home has yet, and the newest `limit` that the `silent` homes have accepted.
    pub async fn untold(
        &self,
        silent: &[SubclusterNumber],
        limit: usize,
    ) -> Result<Vec<(Status, ApplicationReport)>> {
        let homeless = Statement::new(format!(
            "SELECT {REPORT_COLUMNS} FROM applications WHERE stage IN ('forwarding', 'refused', 'withdrawn', 'lost')
             ORDER BY id_timestamp, id_number LIMIT $1"
        ));
        let mut selects = vec![(Status::Waiting, homeless.bind(limit))];
        if !silent.is_empty() {
            let mut select = Statement::new("").bind(limit);
            let homes = select.parameters(silent.iter().map(|number| number.0));
            select.push(&format!(
                "SELECT {REPORT_COLUMNS} FROM applications WHERE state = 'ACCEPTED' AND stage = 'accepted' AND home IN ({homes})
                 ORDER BY submitted_at DESC LIMIT $1"
            ));
            selects.push((Status::Unknown, select));
        }
        let mut untold = Vec::new();
        for (status, select) in selects {
            for row in self.database.read(&select).await? {
                untold.push((status, read_report(&row)?));
            }
        }
        Ok(untold)
    }
}

/// [`Search::matches`] in SQL. No test here can use another index than `applications_searched`, since that would mean
/// reading a row for each entry.
fn matches(search: &Search, select: &mut Statement) -> String {
    let mut all = vec!["stage = 'ended'".to_owned()];
    all.extend(
        search.user.iter().map(|user| format!("user_name || '' = {}", select.parameter(user.as_str()))),
    );
    all.extend(search.home.iter().map(|home| format!("home_name = {}", select.parameter(home.as_str()))));
    all.extend(search.since.map(|since| format!("finished_at >= {}", select.parameter(since))));
    if let Some(queue) = &search.queue {
        let prefix = format!("{queue}.");
        all.push(format!(
            "substr(queue || '.', 1, {}) = {}",
            prefix.chars().count(),
            select.parameter(prefix)
        ));
    }
    for word in &search.words {
        let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        all.push(format!("searched LIKE {} ESCAPE '!'", select.parameter(format!("%{literal}%"))));
    }
    all.join(" AND ")
}
