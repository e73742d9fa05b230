//! The nodes of one label, and everything that wants or holds room on them.
//!
//! Queues, users, applications and asks form a tree of [`crate::ranking::Ranking`]s. Each entry carries the
//! sizes that something beneath it wants and is within its limits to get, one bit for each, and the nodes'
//! index knows which sizes fit. So finding whose turn it is never visits anyone who could not take it.

mod accounts;
#[cfg(test)]
mod audit;
mod claims;
mod classes;
mod federation;
mod gangs;
mod health;
mod locality;
mod lookup;
mod measure;
mod members;
mod nodes;
mod obstacles;
mod planning;
mod preemption;
mod reports;
mod users;
mod victims;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slab::Slab;
use steelwool_model::queues::{Entitlement, Policy};
use steelwool_model::{ContainerId, Label, NodeInfo, Place, Resources, Timestamp};

use self::accounts::Account;
use self::claims::Claims;
use self::classes::Classes;
pub(crate) use self::federation::Federated;
use self::gangs::Gathering;
use self::locality::Parking;
use self::lookup::Lookup;
use self::measure::Scale;
pub(crate) use self::measure::shortage;
use self::members::{Ask, AskIndex, Member, MemberIndex, Sign};
use self::nodes::Nodes;
pub(crate) use self::nodes::Slot;
use self::users::Group;
use crate::applications::Application;
use crate::queues::Queues;
use crate::{Availability, Demand, NodeIndex, Placement};

pub(crate) struct Partition {
    pub(crate) label: Option<Label>,
    pub(crate) lends: bool,
    policy: Arc<Policy>,
    federated: Federated,
    weighs_by_size: bool,
    /// Whether anything has happened that could make a placement possible.
    awake: bool,

    nodes: Nodes,
    classes: Classes,
    scale: Scale,

    /// By queue index.
    accounts: Vec<Account>,
    amounts_are_stale: bool,
    fair_shares_are_stale: bool,
    groups: Slab<Group>,
    members: Slab<Member>,
    members_by_id: Lookup,
    asks: Slab<Ask>,
    asks_by_demand: Lookup,

    /// The nodes with new room that a claim or a parked ask may be waiting for.
    freed: BTreeSet<Slot>,
    parking: Parking,
    claims: Claims,
    gathering: Option<Gathering>,
    gangs_rest_until: Timestamp,
    /// The gangs that were over a limit at their turn, since planning last looked at them again.
    stopped_gangs: Vec<AskIndex>,
    /// The containers that are to be preempted, and when.
    pub(crate) warned: BTreeMap<ContainerId, Timestamp>,
    next_review: Timestamp,
}

impl Partition {
    pub(crate) fn new(label: Option<Label>, lends: bool, policy: Arc<Policy>, queues: &Queues) -> Self {
        let mut partition = Self {
            label,
            lends,
            scale: Scale::new(&Resources::ZERO, policy.sizing.counts_vcores),
            policy,
            federated: Federated::default(),
            weighs_by_size: false,
            awake: false,
            nodes: Nodes::default(),
            classes: Classes::default(),
            accounts: Vec::new(),
            amounts_are_stale: true,
            fair_shares_are_stale: true,
            groups: Slab::new(),
            members: Slab::new(),
            members_by_id: Lookup::default(),
            asks: Slab::new(),
            asks_by_demand: Lookup::default(),
            freed: BTreeSet::new(),
            parking: Parking::default(),
            claims: Claims::default(),
            gathering: None,
            gangs_rest_until: Timestamp::default(),
            stopped_gangs: Vec::new(),
            warned: BTreeMap::new(),
            next_review: Timestamp::default(),
        };
        queues.iter().for_each(|(index, entry)| partition.open_account(index, entry));
        partition
    }

    pub(crate) fn add_node(&mut self, index: NodeIndex, info: Arc<NodeInfo>) -> Slot {
        self.queues_changed();
        self.nodes.add(index, info, &self.classes)
    }

    pub(crate) fn node_info(&self, slot: Slot) -> &Arc<NodeInfo> {
        &self.nodes[slot].info
    }

    pub(crate) fn has_place(&self, place: &Place) -> bool {
        self.nodes.count_at(place) > 0
    }

    pub(crate) fn set_availability(&mut self, slot: Slot, availability: Availability) {
        let open = availability == Availability::Open;
        if !open {
            self.drop_claims_on(slot);
            self.drop_pledges_on(slot);
        }
        self.nodes.update(slot, &self.classes, |node| node.open = open);
        if open {
            self.note_freed(slot);
        }
        let fault = if let Availability::Unhealthy(reason) = availability { Some(reason) } else { None };
        if self.nodes.set_fault(slot, fault) {
            self.queues_changed();
        }
    }

    /// Says whether its slot is free at once.
    pub(crate) fn remove_node(&mut self, slot: Slot) -> bool {
        self.set_availability(slot, Availability::Silent);
        self.nodes.retire(slot);
        self.queues_changed();
        self.nodes.forget_if_gone(slot)
    }

    /// Counts a container against its node, its user and its queues.
    pub(crate) fn occupy(&mut self, slot: Slot, placement: &Placement, application: Option<&Application>) {
        let member =
            application.map(|application| self.join(placement.application, application, &placement.demand));
        self.count_container(slot, member, &placement.demand, Sign::Plus);
    }

    /// Undoes [`Self::occupy`], and says whether that freed the slot of a node that has left.
    pub(crate) fn vacate(&mut self, slot: Slot, placement: &Placement) -> bool {
        let member = self.member(placement.application, &placement.demand);
        self.count_container(slot, member, &placement.demand, Sign::Minus);
        self.note_freed(slot);
        self.nodes.forget_if_gone(slot)
    }

    /// Counts a proposal against its ask, wherever its node is.
    pub(crate) fn count_held(&mut self, ask: AskIndex) {
        self.recount(ask, |ask| ask.held += 1);
        // If its user wants nothing more, the limit of the others has risen.
        self.awake = true;
    }

    /// A proposal was granted, or was not.
    pub(crate) fn settle(&mut self, placement: &Placement, granted: bool) {
        let Some(ask) = self.ask(placement.application, &placement.demand) else { return };
        self.awake |= !granted || self.asks[ask].gang;
        self.recount(ask, |ask| {
            ask.held = ask.held.saturating_sub(1);
            ask.wanted = ask.wanted.saturating_sub(granted.into());
        });
    }

    fn count_container(&mut self, slot: Slot, member: Option<MemberIndex>, demand: &Demand, sign: Sign) {
        let counted = self.policy.sizing.counted(&demand.size);
        self.nodes.update(slot, &self.classes, |node| {
            sign.apply(&mut node.used, &counted);
            if demand.is_master() {
                sign.apply(&mut node.masters, &counted);
            }
        });
        if self.nodes[slot].is_unhealthy {
            sign.apply(&mut self.nodes.total, &counted);
            self.queues_changed();
        }
        if let Some(member) = member {
            sign.count(&mut self.members[member].containers);
            self.charge(member, &demand.size, sign);
            self.relist_member(member);
        }
    }

    fn note_freed(&mut self, slot: Slot) {
        self.awake = true;
        if !self.nodes[slot].claimed.is_zero() || !self.parking.is_empty() {
            self.freed.insert(slot);
        }
    }

    fn shares_fairly(&self) -> bool {
        self.policy.entitlement == Entitlement::FairShare
    }
}
