//! Whose turn it is, and giving them a container.

use steelwool_model::Timestamp;

use super::Partition;
use super::members::{AskIndex, Sign};
use super::nodes::Slot;
use crate::Placement;
use crate::queues::{QueueIndex, Queues, ROOT};
use crate::ranking::{Entry, Sizes};

impl Partition {
    /// Adds to `placements` until there are `budget`, or more if that would split a gang.
    pub(crate) fn plan(
        &mut self,
        queues: &Queues,
        now: Timestamp,
        budget: usize,
        placements: &mut Vec<Placement>,
    ) {
        if self.parking.is_due(now) {
            self.unpark(|_| true);
        }
        while self.awake && placements.len() < budget {
            self.divide(queues);
            for slot in std::mem::take(&mut self.freed) {
                self.unpark_near(slot);
                self.honour_claims_on(slot, now, placements);
            }
            self.unpark_roaming();
            self.honour_claims_elsewhere(now, placements);
            self.complete_gang(placements);
            while placements.len() < budget && self.take_turn(now, placements) {}
            // A user limit may have risen since, as other users' asks were parked.
            for gang in std::mem::take(&mut self.stopped_gangs) {
                if self.asks.contains(gang) && self.gang_is_within_limits(gang) {
                    self.wake(gang);
                    while placements.len() < budget && self.take_turn(now, placements) {}
                }
            }
            self.awake = placements.len() >= budget || !self.freed.is_empty();
        }
    }

    /// Does one thing for the first in turn. False if nobody can take a turn.
    fn take_turn(&mut self, now: Timestamp, placements: &mut Vec<Placement>) -> bool {
        let Some(ask) = self.next_in_turn(self.nodes.fitting()) else { return false };
        if self.is_unformed_gang(ask) {
            self.start_gang(ask, now, placements);
        } else if !self.is_within_caps(self.leaf_of(ask), self.classes.size(self.asks[ask].class)) {
            self.park(ask, now);
        } else if let Some(slot) = self.choose_node(ask, now) {
            if !self.protect_overtaken(ask, slot, now, placements) {
                if !self.federated.packs {
                    self.nodes.move_on(slot, self.classes.size(self.asks[ask].class), placements.len());
                }
                self.give(ask, slot, now, placements);
            }
        } else if !self.reserve_named_node(ask, now) {
            self.park(ask, now);
        }
        true
    }

    /// The first ask that wants one of `sizes` and is within its limits.
    pub(super) fn next_in_turn(&self, mut sizes: Sizes) -> Option<AskIndex> {
        if let Some(gang) = self.gang_in_turn(sizes) {
            return Some(gang);
        }
        let mut index = ROOT;
        while self.accounts[index].users.is_none() {
            sizes &= self.accounts[index].wants;
            index = self.accounts[index].waiting.first(sizes)?.index();
        }
        self.next_in_leaf(index, sizes)
    }

    /// Heeds the limits of the leaf and its users, but not those of the queues above it.
    pub(super) fn next_in_leaf(&self, leaf: QueueIndex, sizes: Sizes) -> Option<AskIndex> {
        let account = &self.accounts[leaf];
        let sizes = sizes & account.wants;
        let mut best: Option<Entry> = None;
        // A group's first application may want only other sizes, and its next may come after another group's.
        account.waiting.visit(sizes, account.load_limit, |group| {
            if best.is_some_and(|best| best.turn < group.turn) {
                return false;
            }
            let first = self.groups[group.index()].waiting.first(sizes).copied();
            best = best.into_iter().chain(first).min_by_key(|entry| entry.turn);
            best.is_none_or(|best| best.turn != group.turn)
        });
        self.members[best?.index()].waiting.first(sizes).map(Entry::index)
    }

    /// Gives an ask room that is available on a node. A gang only keeps it until it has all.
    pub(super) fn give(
        &mut self,
        ask: AskIndex,
        slot: Slot,
        now: Timestamp,
        placements: &mut Vec<Placement>,
    ) {
        self.count_local_grant(ask, slot);
        if self.asks[ask].gang {
            self.pledge(ask, slot, now);
            self.complete_gang(placements);
        } else {
            self.propose(ask, slot, placements);
        }
    }

    pub(super) fn propose(&mut self, ask: AskIndex, slot: Slot, placements: &mut Vec<Placement>) {
        let (member, demand) = (self.asks[ask].member, self.asks[ask].demand.clone());
        self.change_ask(ask, |ask| ask.held += 1);
        self.count_container(slot, Some(member), &demand, Sign::Plus);
        placements.push(Placement {
            application: self.members[member].id,
            demand,
            node: self.nodes[slot].index,
        });
    }

    pub(super) fn leaf_of(&self, ask: AskIndex) -> QueueIndex {
        self.members[self.asks[ask].member].leaf
    }

    /// Gives back what is set aside for an ask, beyond `keep` containers.
    pub(super) fn give_back(&mut self, ask: AskIndex, keep: u64) {
        while self.asks[ask].set_aside > keep
            && (self.drop_last_claim_of(ask) || self.drop_last_pledge_of(ask))
        {}
        if keep == 0 {
            self.end_gathering_of(ask);
        }
    }
}
