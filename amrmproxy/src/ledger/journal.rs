//! What a proxy writes down, so that a successor can carry on as if nothing had happened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use steelwool_model::queues::Terms;
use steelwool_model::stored::{Format, StoredError};
use steelwool_model::{Allocation, AskKey, ContainerId, Place, Registered};

use super::LegId;
use super::terms::Precedents;
use super::wish::{Site, Wish};

const RECORD: Format = Format { name: "the proxy's journal", version: 1 };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record(pub(super) Entry);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Entry {
    /// Stands for all the records before it.
    Checkpoint(Box<Journal>),
    Registered {
        answer: Registered,
        tracking_url: String,
    },
    Terms(Terms),
    Precedents(Precedents),
    Blacklist(BTreeSet<Place>),
    Step(Step),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    /// The asks that changed, with what each still wants after `delivery`.
    pub(super) wanted: Vec<(AskKey, Wish)>,
    pub(super) released: Vec<ContainerId>,
    pub(super) delivery: Option<Delivery>,
    pub(super) newest_call: Option<CallMark>,
}

/// An allocate call's response id and call number.
pub(super) type CallMark = (u32, Option<u64>);

/// A reply, and how far into each leg's events it reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub(super) allocation: Arc<Allocation>,
    /// Where its grants are, for the asks that name places.
    pub(super) sites: Vec<(AskKey, Site)>,
    pub(super) cursors: Vec<(LegId, u64)>,
    /// Containers that were released unseen and have ended.
    pub(super) vanished: Vec<ContainerId>,
    /// The members of incomplete gangs, which the cursors pass though the reply lacks them.
    pub(super) withheld: Vec<ContainerId>,
}

/// The sum of the records so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Journal {
    pub(super) registered: Option<Registered>,
    pub(super) tracking_url: String,
    pub(super) newest_call: Option<CallMark>,
    pub(super) last_reply: Arc<Allocation>,
    pub(super) last_sites: Vec<(AskKey, Site)>,
    pub(super) terms: Option<Terms>,
    pub(super) precedents: Precedents,
    pub(super) blacklist: BTreeSet<Place>,
    pub(super) wanted: BTreeMap<AskKey, Wish>,
    pub(super) withheld: Vec<ContainerId>,
    pub(super) cursors: BTreeMap<LegId, u64>,
    pub(super) delivered: BTreeSet<ContainerId>,
    pub(super) releasing: BTreeSet<ContainerId>,
}

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        RECORD.encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, StoredError> {
        RECORD.decode(bytes)
    }
}

impl Journal {
    pub fn add(&mut self, record: Record) {
        match record.0 {
            Entry::Checkpoint(journal) => *self = *journal,
            Entry::Terms(terms) => self.terms = Some(terms),
            Entry::Precedents(precedents) => self.precedents = precedents,
            Entry::Blacklist(blacklist) => self.blacklist = blacklist,
            Entry::Registered { answer, tracking_url } => {
                self.delivered.extend(answer.inherited.iter().map(|grant| grant.container));
                self.registered = Some(answer);
                self.tracking_url = tracking_url;
            }
            Entry::Step(Step { wanted, released, delivery, newest_call }) => {
                self.newest_call = newest_call;
                for (key, wish) in wanted {
                    if wish.is_empty() {
                        self.wanted.remove(&key);
                    } else {
                        self.wanted.insert(key, wish);
                    }
                }
                self.releasing.extend(released);
                if let Some(delivery) = delivery {
                    self.deliver(delivery);
                }
            }
        }
    }

    /// One record that stands for all so far.
    pub fn into_checkpoint(self) -> Record {
        Record(Entry::Checkpoint(Box::new(self)))
    }

    fn deliver(&mut self, Delivery { allocation, sites, cursors, vanished, withheld }: Delivery) {
        self.delivered
            .extend(allocation.granted.iter().chain(&allocation.inherited).map(|grant| grant.container));
        for container in allocation.ended.iter().map(|end| end.container).chain(vanished) {
            self.delivered.remove(&container);
            self.releasing.remove(&container);
        }
        self.cursors.extend(cursors);
        (self.last_reply, self.last_sites, self.withheld) = (allocation, sites, withheld);
    }
}
