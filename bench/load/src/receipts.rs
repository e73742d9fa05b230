//! What a master can tell of each grant and each end by itself, and its side of the accounts.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::{ApplicationId, ContainerId, SubclusterNumber, Token};

use crate::accounts::Account;
use crate::places;
use crate::yarn::messages::Grant;

pub(crate) struct Receipts {
    application: ApplicationId,
    nodes: u32,
    /// Its master is then unmanaged, and the imitation nodes have no keys.
    is_on_hadoop: bool,
    /// On Hadoop, by the ResourceManager's epoch.
    seen: BTreeMap<SubclusterNumber, Seen>,
    pub(crate) account: Account,
}

/// Sequence numbers. They come nearly in order, so this stays small.
struct Seen {
    all_up_to: u64,
    others: BTreeSet<u64>,
}

impl Receipts {
    pub(crate) fn new(application: ApplicationId, nodes: u32, is_on_hadoop: bool) -> Self {
        Self { application, nodes, is_on_hadoop, seen: BTreeMap::new(), account: Account::default() }
    }

    /// Gives the container, and the number of its node.
    pub(crate) fn take(&mut self, grant: Grant) -> Result<(ContainerId, u32), String> {
        let container = ContainerId::from(grant.container.unwrap_or_default());
        if container.application() != self.application {
            return Err(format!("{container} is another application's"));
        }
        let node = places::node_at(&grant.node.unwrap_or_default().host).filter(|node| *node < self.nodes);
        let node = node.ok_or_else(|| format!("{container} is on no known node"))?;
        let token = Token::from(grant.token.ok_or_else(|| format!("{container} has no token"))?);

        // The first is a managed master's own.
        let first = || Seen { all_up_to: (!self.is_on_hadoop).into(), others: BTreeSet::new() };
        if !self.seen.entry(container.subcluster()).or_insert_with(first).add(container.sequence()) {
            return Err(format!("{container} was granted twice"));
        }
        self.account.grant(container, node, (!self.is_on_hadoop).then_some(&token));
        Ok((container, node))
    }
}

impl Seen {
    /// Whether it is new.
    fn add(&mut self, sequence: u64) -> bool {
        if sequence != self.all_up_to + 1 {
            return sequence > self.all_up_to && self.others.insert(sequence);
        }
        self.all_up_to = sequence;
        while self.others.remove(&(self.all_up_to + 1)) {
            self.all_up_to += 1;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yarn::messages::NodeId;

    #[test]
    fn a_repeat_a_stray_and_a_grant_that_cannot_be_used_are_each_caught() {
        let application = ApplicationId { timestamp: 1, number: 1 };
        let grant = |application: ApplicationId, sequence, node| Grant {
            container: Some(ContainerId::new(application.attempt(1), SubclusterNumber(1), sequence).into()),
            node: Some(NodeId { host: places::host(node).into(), port: 1 }),
            token: Some(Default::default()),
            request_id: 0,
        };
        let mut receipts = Receipts::new(application, 10, false);
        for sequence in [2, 4, 3, 5] {
            assert_eq!(receipts.take(grant(application, sequence, 9)).unwrap().1, 9);
            assert!(receipts.take(grant(application, sequence, 0)).unwrap_err().contains("twice"));
        }
        for (wrong, mention) in [
            (grant(application, 1, 0), "twice"),
            (grant(application, 4, 0), "twice"),
            (grant(application, 6, 10), "no known node"),
            (grant(ApplicationId { timestamp: 1, number: 2 }, 6, 0), "another application"),
            (Grant { token: None, ..grant(application, 6, 0) }, "no token"),
        ] {
            assert!(receipts.take(wrong).unwrap_err().contains(mention));
        }
        assert_eq!(receipts.account.granted.count, 4);
    }
}
