//! The lease on the duties that need one owner, and the shares and fleets that its holder keeps.

use std::collections::BTreeMap;

use steelwool_model::bursting::Fleet;
use steelwool_model::shares::Shares;
use steelwool_model::stored::Format;
use steelwool_model::{Result, SubclusterName};

use crate::Store;
use crate::database::{Statement, only};

const SHARES: Format = Format { name: "the stored shares", version: 1 };

const FLEET: Format = Format { name: "a stored fleet", version: 1 };

/// Each with its version.
pub type Fleets = BTreeMap<SubclusterName, (u64, Fleet)>;

/// It has no expiry, since clocks disagree. Whoever has seen it stand still for long enough may take it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lease {
    /// A Router's id, or empty.
    pub holder: String,
    pub fence: u64,
    pub renewals: u64,
}

impl Store {
    /// Takes the lease if it is still as it was `seen`. Gives the new fence.
    pub async fn take_lease(&self, seen: &Lease, holder: &str) -> Result<Option<u64>> {
        let take = Statement::new(
            "UPDATE lease SET holder = $1, fence = fence + 1, renewals = 0 WHERE fence = $2 AND renewals = $3
             RETURNING fence",
        );
        let taken = self.database.write(&take.bind(holder).bind(seen.fence).bind(seen.renewals)).await?;
        taken.first().map(|row| row.number("fence")).transpose()
    }

    /// False if another has taken it.
    pub async fn renew_lease(&self, fence: u64, holder: &str) -> Result<bool> {
        // A store that was rolled back may give a fence twice, though not to the same Router.
        let renew = Statement::new(
            "UPDATE lease SET renewals = renewals + 1 WHERE fence = $1 AND holder = $2 RETURNING fence",
        );
        Ok(!self.database.write(&renew.bind(fence).bind(holder)).await?.is_empty())
    }

    pub async fn fleets(&self) -> Result<Fleets> {
        let rows =
            self.database.read(&Statement::new("SELECT subcluster, version, fleet FROM fleets")).await?;
        rows.iter()
            .map(|row| Ok((row.parse("subcluster")?, (row.number("version")?, row.record("fleet", FLEET)?))))
            .collect()
    }

    /// Stores the version after `expected`, which is 0 for a new fleet. False if that or the lease has moved on.
    pub async fn replace_fleet(
        &self,
        fence: u64,
        name: &SubclusterName,
        expected: u64,
        fleet: &Fleet,
    ) -> Result<bool> {
        let replace = Statement::new(
            "INSERT INTO fleets SELECT $1, $2 + 1, $3 FROM lease WHERE fence = $4
             ON CONFLICT (subcluster) DO UPDATE SET version = $2 + 1, fleet = $3 WHERE fleets.version = $2
             RETURNING version",
        );
        let replace = replace.bind(name.as_str()).bind(expected).bind(FLEET.encode(fleet)).bind(fence);
        Ok(!self.database.write(&replace).await?.is_empty())
    }

    pub async fn shares(&self) -> Result<Shares> {
        let row = only(self.database.read(&Statement::new("SELECT shares FROM shares")).await?)?;
        Ok(row.optional_record("shares", SHARES)?.unwrap_or_default())
    }

    /// False unless the lease has this fence and the stored round is the one before.
    pub async fn replace_shares(&self, fence: u64, shares: &Shares) -> Result<bool> {
        let replace = Statement::new(
            "UPDATE shares SET round = $1, shares = $2 WHERE round = $1 - 1 AND (SELECT fence FROM lease) = $3
             RETURNING round",
        );
        let replace = replace.bind(shares.round).bind(SHARES.encode(shares)).bind(fence);
        Ok(!self.database.write(&replace).await?.is_empty())
    }
}
