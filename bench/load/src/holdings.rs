//! The containers that one master wants, holds and is giving back.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use steelwool_model::ContainerId;

#[derive(Default)]
pub(crate) struct Holdings {
    /// Asked for and not yet granted.
    pub(crate) wanted: u32,
    /// Hadoop takes a new count as it is, and so grants again what was already on its way.
    allows_surplus: bool,
    /// Oldest first.
    held: VecDeque<ContainerId>,
    releasing: FxHashSet<ContainerId>,
}

impl Holdings {
    pub(crate) fn new(allows_surplus: bool) -> Self {
        Self { allows_surplus, ..Self::default() }
    }

    pub(crate) fn held(&self) -> u32 {
        u32::try_from(self.held.len()).unwrap_or(u32::MAX)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.wanted == 0 && self.releasing.is_empty()
    }

    pub(crate) fn take(&mut self, container: ContainerId) -> Result<(), String> {
        if self.wanted == 0 && !self.allows_surplus {
            return Err(format!("{container} was never asked for"));
        }
        self.wanted = self.wanted.saturating_sub(1);
        self.held.push_back(container);
        Ok(())
    }

    pub(crate) fn release_all_but(&mut self, kept: u32) -> Vec<ContainerId> {
        let oldest: Vec<_> = self.held.drain(..self.held().saturating_sub(kept) as usize).collect();
        self.releasing.extend(&oldest);
        oldest
    }

    /// Whether this end was awaited.
    pub(crate) fn end(&mut self, container: ContainerId) -> bool {
        self.releasing.remove(&container)
    }
}

#[cfg(test)]
mod tests {
    use steelwool_model::{ApplicationId, SubclusterNumber};

    use super::*;

    #[test]
    fn a_surplus_and_a_loss_are_each_caught() {
        let attempt = ApplicationId { timestamp: 1, number: 1 }.attempt(1);
        let id = |sequence| ContainerId::new(attempt, SubclusterNumber(1), sequence);
        let mut holdings = Holdings { wanted: 3, ..Holdings::default() };
        for sequence in [2, 4, 3] {
            assert_eq!(holdings.take(id(sequence)), Ok(()));
        }
        assert!(holdings.take(id(5)).unwrap_err().contains("never asked for"));

        assert_eq!(holdings.release_all_but(2), [id(2)]);
        assert!(!holdings.is_settled() && !holdings.end(id(3)));
        assert!(holdings.end(id(2)) && holdings.is_settled());
        assert!(!holdings.end(id(2)));
    }
}
