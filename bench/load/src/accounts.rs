//! Double-entry books: what nodes were told must equal what masters were given.
//!
//! The two sides of a grant may be in different processes, so each keeps sums and not lists. The cost of an audit
//! therefore does not grow with the length of the run.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use steelwool_model::{ContainerId, Token};

/// Of a set, whatever its order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sum {
    pub(crate) count: u64,
    checksum: u64,
}

/// One side's view of one application's task containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) granted: Sum,
    pub(crate) ended: Sum,
}

/// By application.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Accounts(BTreeMap<String, Account>);

impl Sum {
    fn count_in(&mut self, item: impl Hash) {
        // Its keys are fixed, so all the processes agree.
        let mut hasher = DefaultHasher::new();
        item.hash(&mut hasher);
        self.add(Self { count: 1, checksum: hasher.finish() });
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

impl Account {
    /// A master enters the token that it was given, and a node the one that its key would accept. On Hadoop neither
    /// enters one.
    pub(crate) fn grant(&mut self, container: ContainerId, node: u32, token: Option<&Token>) {
        self.granted.count_in((container, node, token.map(|token| (&token.identifier, &token.password.0))));
    }

    pub(crate) fn end(&mut self, container: ContainerId) {
        self.ended.count_in(container);
    }

    fn add(&mut self, other: Self) {
        self.granted.add(other.granted);
        self.ended.add(other.ended);
    }
}

impl Accounts {
    pub(crate) fn extend(&mut self, accounts: impl IntoIterator<Item = (String, Account)>) {
        accounts
            .into_iter()
            .for_each(|(application, account)| self.0.entry(application).or_default().add(account));
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.extend(other.0);
    }

    pub(crate) fn total(&self) -> Account {
        let mut total = Account::default();
        self.0.values().for_each(|account| total.add(*account));
        total
    }
}

/// The first application on which the two sides differ, and how.
pub(crate) fn difference(nodes: &Accounts, masters: &Accounts) -> Option<String> {
    nodes.0.keys().chain(masters.0.keys()).find_map(|application| {
        let [node, master] =
            [nodes, masters].map(|side| side.0.get(application).copied().unwrap_or_default());
        let sides = [("grants", node.granted, master.granted), ("ends", node.ended, master.ended)];
        let (what, node, master) = sides.into_iter().find(|(_, node, master)| node != master)?;
        Some(format!(
            "the {} {what} that the master of {application} has had are not the {} that its nodes know of",
            master.count, node.count
        ))
    })
}

#[cfg(test)]
mod tests {
    use steelwool_model::{ApplicationId, Secret, SubclusterNumber};

    use super::*;

    /// Each grant is a sequence number, a node and a password.
    fn books(grants: &[(u64, u32, &'static str)], ends: &[u64]) -> Accounts {
        let attempt = ApplicationId { timestamp: 1, number: 1 }.attempt(1);
        let id = |sequence| ContainerId::new(attempt, SubclusterNumber(1), sequence);
        let (mut account, mut accounts) = (Account::default(), Accounts::default());
        for (sequence, node, password) in grants {
            let token = Token { identifier: "claims".into(), password: Secret((*password).into()) };
            account.grant(id(*sequence), *node, Some(&token));
        }
        ends.iter().for_each(|sequence| account.end(id(*sequence)));
        accounts.extend([("app".to_owned(), account)]);
        accounts
    }

    #[test]
    fn books_agree_in_any_order_and_over_any_processes_but_on_nothing_else() {
        let (a, b) = ((2, 1, "right"), (3, 2, "right"));
        let mut nodes = books(&[b], &[]);
        nodes.merge(books(&[a], &[2]));
        assert_eq!(difference(&nodes, &books(&[a, b], &[2])), None);
        let wrong = [
            books(&[a], &[2]),
            books(&[a, a], &[2]),
            books(&[a, b, b], &[2]),
            books(&[a, (3, 1, "right")], &[2]),
            books(&[a, (3, 2, "forged")], &[2]),
            books(&[a, b], &[3]),
            Accounts::default(),
        ];
        for masters in wrong {
            assert!(difference(&nodes, &masters).is_some(), "{masters:?}");
        }
    }
}
