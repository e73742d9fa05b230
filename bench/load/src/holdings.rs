//! One master's containers, and the checks that it can make alone.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use steelwool_model::{ContainerEnd, ContainerId, SubclusterNumber};

#[derive(Default)]
pub(crate) struct Holdings {
    /// Asked for and not yet granted.
    pub(crate) wanted: u32,
    /// Oldest first.
    held: VecDeque<ContainerId>,
    releasing: HashSet<ContainerId>,
    seen: BTreeMap<SubclusterNumber, Seen>,
}

/// Sequence numbers. They come nearly in order, so this stays small.
struct Seen {
    all_up_to: u64,
    others: BTreeSet<u64>,
}

impl Holdings {
    pub(crate) fn held(&self) -> u32 {
        u32::try_from(self.held.len()).unwrap_or(u32::MAX)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.wanted == 0 && self.releasing.is_empty()
    }

    pub(crate) fn take(&mut self, container: ContainerId) -> Result<(), String> {
        // The first is the master's own.
        let seen = self.seen.entry(container.subcluster());
        let seen = seen.or_insert_with(|| Seen { all_up_to: 1, others: BTreeSet::new() });
        if container.sequence() <= seen.all_up_to || !seen.others.insert(container.sequence()) {
            return Err(format!("{container} was granted twice"));
        }
        while seen.others.remove(&(seen.all_up_to + 1)) {
            seen.all_up_to += 1;
        }
        self.wanted = self.wanted.checked_sub(1).ok_or_else(|| format!("{container} was never asked for"))?;
        self.held.push_back(container);
        Ok(())
    }

    pub(crate) fn release_all_but(&mut self, kept: u32) -> Vec<ContainerId> {
        let oldest: Vec<_> = self.held.drain(..self.held().saturating_sub(kept) as usize).collect();
        self.releasing.extend(&oldest);
        oldest
    }

    pub(crate) fn end(
        &mut self,
        ContainerEnd { container, status, diagnostics, .. }: &ContainerEnd,
    ) -> Result<(), String> {
        match self.releasing.remove(container) {
            true => Ok(()),
            false => Err(format!("{container} was lost, or has ended twice: status {status}, {diagnostics}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use steelwool_model::{ApplicationId, ExitStatus};

    use super::*;

    #[test]
    fn a_repeat_a_surplus_and_a_loss_are_each_caught() {
        let attempt = ApplicationId { timestamp: 1, number: 1 }.attempt(1);
        let id = |sequence| ContainerId::new(attempt, SubclusterNumber(1), sequence);
        let end = |sequence| ContainerEnd::new(id(sequence), ExitStatus::ABORTED, "");
        let mut holdings = Holdings { wanted: 3, ..Holdings::default() };
        for sequence in [2, 4] {
            assert_eq!(holdings.take(id(sequence)), Ok(()));
            assert!(holdings.take(id(sequence)).unwrap_err().contains("twice"));
        }
        assert_eq!(holdings.take(id(3)), Ok(()));
        assert!(holdings.take(id(5)).unwrap_err().contains("never asked for"));

        assert_eq!(holdings.release_all_but(2), [id(2)]);
        assert!(!holdings.is_settled() && holdings.end(&end(3)).is_err());
        assert!(holdings.end(&end(2)).is_ok() && holdings.is_settled());
        assert!(holdings.end(&end(2)).is_err());
    }
}
