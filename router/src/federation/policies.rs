//! Reading and replacing the policies.

use std::sync::Arc;
use std::time::Instant;

use steelwool_daemon::now;
use steelwool_model::queues::QueueTree;
use steelwool_model::routing::{Policies, PolicyChange};
use steelwool_model::{Error, ErrorKind, Result, UserName};

use crate::router::Router;

impl Router {
    /// Version 0 is the defaults.
    pub(super) async fn policies(&self, version: Option<u64>) -> Result<(u64, Policies)> {
        let routing = Arc::clone(&self.latest_view().await.queues.routing);
        let version = version.unwrap_or(routing.version);
        let policies = match version {
            _ if version == routing.version => Some(routing.policies.clone()),
            0 => Some(Policies::default()),
            _ => self.query(self.store.past_policies(version)).await?,
        };
        let unknown = || {
            Error::invalid(format!(
                "the policies have no version {version}, or it is no longer kept; see `steelwool federationadmin policy history`"
            ))
        };
        Ok((version, policies.ok_or_else(unknown)?))
    }

    pub(super) async fn set_policies(
        &self,
        user: &UserName,
        policies: Policies,
        expected: u64,
    ) -> Result<u64> {
        self.require_admin(user, "change the policies").await?;
        policies.validate()?;
        let started = Instant::now();
        while started.elapsed() < self.call_deadline {
            let mut tree = QueueTree::clone(&*self.stored_tree().await?);
            let routing = Arc::make_mut(&mut tree.routing);
            let found = routing.version;
            // That covers a repeat, too.
            if routing.policies == policies {
                return Ok(found);
            }
            if found != expected {
                let message =
                    format!("the policies are at version {found}, not {expected}; read them again and retry");
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            let change = PolicyChange { version: found.saturating_add(1), at: now(), user: user.clone() };
            (routing.version, routing.policies) = (change.version, policies.clone());
            match self.store_after(tree, Some(&change)).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                stored => return stored.map(|_| change.version),
            }
        }
        Err(Error::unavailable("others keep changing the queues, the labels or the nodes; try again"))
    }
}
