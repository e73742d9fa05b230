//! Bringing the store up to what the subclusters hold, after it was rolled back or made afresh.

use steelwool_model::queues::QueueTree;
use steelwool_model::{
    ApplicationId, ApplicationState, Generation, QueuePath, Result, SubclusterName, SubclusterNumber,
};

use crate::applications::REPORT;
use crate::database::{Row, Statement};
use crate::queues::TREE;
use crate::{ApplicationRow, Store};

/// Where the store has sent an application that has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placing {
    pub application: ApplicationId,
    pub generation: Generation,
    pub home: SubclusterNumber,
    pub home_name: SubclusterName,
    pub queue: QueuePath,
    /// Otherwise it is `Forwarding`.
    pub accepted: bool,
}

impl Store {
    pub async fn placings(&self) -> Result<Vec<Placing>> {
        // The states are named for their index.
        let select = Statement::new(
            "SELECT id_timestamp, id_number, generation, home, home_name, queue, stage FROM applications
             WHERE state IN ($1, $2) AND stage IN ('forwarding', 'accepted')",
        )
        .bind(ApplicationState::Submitted.as_str())
        .bind(ApplicationState::Accepted.as_str());
        let read = |row: &Row| {
            Ok(Placing {
                application: row.id()?,
                generation: Generation(row.number("generation")?),
                home: SubclusterNumber(row.number("home")?),
                home_name: row.parse("home_name")?,
                queue: row.parse("queue")?,
                accepted: row.parse::<String>("stage")? == "accepted",
            })
        };
        self.database.read(&select).await?.iter().map(read).collect()
    }

    /// Stores an `Accepted` row, unless its id has one of the same generation or a later. Says whether it did.
    pub async fn put_back(&self, row: ApplicationRow) -> Result<bool> {
        let found = self.insert(row.clone()).await?;
        if found.generation >= row.generation {
            return Ok(found == row);
        }
        let update = Statement::new(
            "UPDATE applications
             SET generation = $3, home = $4, home_name = $5, changed_at = $6, state = $7, final_status = $8,
                 report = $9, stage = 'accepted', reason = NULL, finished_at = 0
             WHERE id_timestamp = $1 AND id_number = $2 AND generation < $3 RETURNING id_number",
        )
        .bind_id(row.id())
        .bind(row.generation.0)
        .bind(row.home.0)
        .bind(row.report.home.as_str())
        .bind(row.changed_at)
        .bind(row.report.state.as_str())
        .bind(row.report.final_status.as_str())
        .bind(REPORT.encode(&row.report));
        Ok(!self.database.write(&update).await?.is_empty())
    }

    /// Stores the tree under its own version, unless the store has that one or a later. Says whether it did.
    pub async fn put_back_queues(&self, tree: &QueueTree) -> Result<bool> {
        let upsert = Statement::new(
            "INSERT INTO queue_tree VALUES (1, $1, $2)
             ON CONFLICT (singleton) DO UPDATE SET version = $1, tree = $2 WHERE queue_tree.version < $1
             RETURNING version",
        );
        let upsert = upsert.bind(tree.version).bind(TREE.encode(tree));
        Ok(tree.version > 0 && !self.database.write(&upsert).await?.is_empty())
    }
}
