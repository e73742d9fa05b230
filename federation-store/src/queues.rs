//! The queue tree, which is one versioned row, and the past versions of the policies in it.

use steelwool_model::queues::QueueTree;
use steelwool_model::routing::{Policies, PolicyChange};
use steelwool_model::stored::Format;
use steelwool_model::{Error, ErrorKind, Result, Timestamp};

use crate::Store;
use crate::database::{Row, Statement};

pub(crate) const TREE: Format = Format { name: "the stored queue tree", version: 1 };
const POLICIES: Format = Format { name: "the stored policies", version: 1 };

/// A tree travels to each leader, and through its log, in one message. One that could not would cut them off.
const MAX_TREE_MIB: usize = 16;
const POLICY_VERSIONS_KEPT: u64 = 200;

impl Store {
    /// The default tree, at version 0, until one has been stored.
    pub async fn queues(&self) -> Result<QueueTree> {
        let rows = self.database.read(&Statement::new("SELECT tree FROM queue_tree")).await?;
        rows.first().map_or_else(|| Ok(QueueTree::default()), |row| row.record("tree", TREE))
    }

    /// Stores an edited tree under the version after its own. `Conflict` if the stored one has moved on.
    ///
    /// With a `change`, the tree's policies enter the history in the same step.
    pub async fn replace_queues(
        &self,
        edited: QueueTree,
        change: Option<&PolicyChange>,
    ) -> Result<QueueTree> {
        let expected = edited.version;
        let tree = QueueTree { version: expected.saturating_add(1), ..edited };
        let record = TREE.encode(&tree);
        if record.len() > MAX_TREE_MIB << 20 {
            return Err(Error::invalid(format!(
                "the queues, policies, labels and lists of nodes would take over {MAX_TREE_MIB} MiB; have fewer, or let \
                 nodes declare labels"
            )));
        }
        let write = Statement::new(match expected {
            0 => "INSERT INTO queue_tree VALUES (1, $1, $2) ON CONFLICT DO NOTHING RETURNING version",
            _ => "UPDATE queue_tree SET version = $1, tree = $2 WHERE version = $1 - 1 RETURNING version",
        });
        let write = &write.bind(tree.version).bind(record);
        let history = &change.map(|change| add_to_history(change, &tree.routing.policies));
        let both = self.database.transaction(|session| {
            Box::pin(async move {
                let is_written = !session.run(write).await?.is_empty();
                for statement in history.iter().flatten().filter(|_| is_written) {
                    session.run(statement).await?;
                }
                Ok(is_written)
            })
        });
        if both.await? {
            return Ok(tree);
        }
        // The same write may have gone through before, and its answer been lost.
        let current = self.queues().await?;
        if current == tree {
            return Ok(tree);
        }
        let found = current.version;
        let message = format!("the queues are at version {found}, not {expected}; read them again and retry");
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Newest first.
    pub async fn policy_history(&self) -> Result<Vec<PolicyChange>> {
        let select = Statement::new(
            "SELECT version, changed_at, user_name FROM policy_versions ORDER BY version DESC",
        );
        let read = |row: &Row| {
            let (version, at) = (row.number("version")?, Timestamp(row.number("changed_at")?));
            Ok(PolicyChange { version, at, user: row.parse("user_name")? })
        };
        self.database.read(&select).await?.iter().map(read).collect()
    }

    pub async fn past_policies(&self, version: u64) -> Result<Option<Policies>> {
        let select = Statement::new("SELECT policies FROM policy_versions WHERE version = $1").bind(version);
        self.database.read(&select).await?.first().map(|row| row.record("policies", POLICIES)).transpose()
    }
}

/// A tree restored from a backup may count from lower down, and then the versions above it are void.
fn add_to_history(change: &PolicyChange, policies: &Policies) -> [Statement; 2] {
    let trim = Statement::new("DELETE FROM policy_versions WHERE version >= $1 OR version <= $1 - $2");
    let insert = Statement::new("INSERT INTO policy_versions VALUES ($1, $2, $3, $4)");
    [
        trim.bind(change.version).bind(POLICY_VERSIONS_KEPT),
        insert
            .bind(change.version)
            .bind(change.at)
            .bind(change.user.as_str())
            .bind(POLICIES.encode(policies)),
    ]
}
