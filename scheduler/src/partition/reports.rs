//! The partition in figures.

use steelwool_model::membership::Room;
use steelwool_model::queues::PartitionUse;
use steelwool_model::{ApplicationId, Resources};

use super::Partition;
use crate::queues::QueueIndex;

impl Partition {
    pub(crate) fn room(&self) -> Room {
        Room { lends: self.lends, ..self.nodes.room() }
    }

    /// With the free room cut down to what an application in `leaf` may take.
    pub(crate) fn room_for(&self, id: ApplicationId, leaf: QueueIndex) -> Room {
        let mut room = self.room();
        // What is lent counts against no limit.
        if !self.lends {
            room.free = self.room_of(leaf);
            if let Some(group) = self.member_as(id, false).map(|member| self.members[member].group)
                && self.limit_of(group).is_finite()
            {
                let limit = self.scale.amount(self.limit_of(group), &self.nodes.total);
                room.free = room.free.each_min(&(&limit - &self.groups[group].used));
            }
        }
        room
    }

    /// What a leaf's masters may have their part of, and its guarantee.
    pub(crate) fn base_for_masters(&self, leaf: QueueIndex) -> (Resources, &Resources) {
        let account = &self.accounts[leaf];
        let base = if self.shares_fairly() || self.label.is_some() {
            self.local_entitlement(account).clone()
        } else {
            account.amounts.guaranteed.each_max(&(&account.used + &self.room_of(leaf)))
        };
        (base, &account.amounts.guaranteed)
    }

    /// A queue's limits, with nothing counted yet.
    pub(crate) fn limits_of(&self, queue: QueueIndex) -> PartitionUse {
        let account = &self.accounts[queue];
        let user_limit = Some(self.user_limit(account)).filter(|limit| limit.is_finite());
        PartitionUse {
            label: self.label.clone(),
            guaranteed: account.amounts.guaranteed.clone(),
            fair_share: account.fair_share.clone(),
            maximum: account.amounts.maximum.clone(),
            user_limit: user_limit.map(|limit| self.scale.amount(limit, &self.nodes.total)),
            ..PartitionUse::default()
        }
    }

    /// Tells of each application's containers and of each of its asks. An ask counts only in its own partition.
    pub(crate) fn for_each_share(&self, mut tell: impl FnMut(ApplicationId, &PartitionUse)) {
        for (_, member) in &self.members {
            let (used, reserved) = (&member.used - &member.set_aside, member.set_aside.clone());
            let figures =
                &PartitionUse { used, reserved, containers: member.containers, ..PartitionUse::default() };
            tell(member.id, figures);
        }
        for (_, ask) in self.asks.iter().filter(|(_, ask)| !self.borrows(&ask.demand)) {
            let waiting_containers = ask.wanted.saturating_sub(ask.held);
            let waiting = ask.demand.size.times(waiting_containers);
            let figures = &PartitionUse { waiting, waiting_containers, ..PartitionUse::default() };
            tell(self.members[ask.member].id, figures);
        }
    }
}
