//! The stream between an attempt's proxy and one subcluster's leader.
//!
//! Messages arrive in order or the stream breaks. After reopening it, the proxy says again all that it has
//! not seen confirmed, and repeating a request changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::membership::{Federation, Load};
use crate::presence::Position;
use crate::queues::Terms;
use crate::{
    AskKey, AttemptId, ContainerEnd, ContainerId, Generation, Grant, Label, NodeReport, Place, Preempted,
    Registration, SubclusterNumber, Token, UserName, Verdict,
};

/// Counts the proxies that have served an attempt, from 1. The home assigns it, and a higher one fences a
/// lower one in every subcluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Session(pub u32);

/// Names one ask from when it is first made until it is forgotten. Unique within a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AskId(pub u64);

/// The home's word that a session may open a leg in a secondary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub attempt: AttemptId,
    pub generation: Generation,
    pub session: Session,
    pub user: UserName,
    pub position: Position,
    /// Whether containers pass from one attempt to the next.
    pub keep_containers: bool,
    pub home: SubclusterNumber,
    pub secondary: SubclusterNumber,
}

/// An encoded [`Ticket`] and the home's signature over it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedTicket {
    pub ticket: Bytes,
    pub signature: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LegRequest {
    /// First on a stream to the home. Without a session, it starts a new one.
    OpenHome {
        token: Token,
        session: Option<Session>,
        cursor: u64,
    },
    /// First on a stream to a secondary.
    OpenSecondary {
        ticket: SignedTicket,
        cursor: u64,
    },
    Update(LegUpdate),
    /// Answered with [`LegReply::Located`].
    Locate(Vec<Place>),
    /// To the home, which answers with [`LegReply::Registered`].
    Register(Registration),
    /// To the home, which logs the leg and answers with [`LegReply::Ticket`].
    AddLeg(SubclusterNumber),
    /// To the home: the ApplicationMaster has called.
    Alive {
        progress: f32,
    },
    /// To the home, which answers with [`Closure::Finished`].
    Finish(Verdict),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LegUpdate {
    /// Rises within a session. An update that is not newer than the last is ignored.
    pub version: u64,
    /// Whether `targets` lists every ask, so that all others are forgotten.
    pub complete: bool,
    pub targets: Vec<Target>,
    pub forget: Vec<AskId>,
    pub release: Vec<ContainerId>,
    /// Replaces the places that new containers must avoid. A complete update with none clears them.
    pub blacklist: Option<BTreeSet<Place>>,
    /// The leg may drop its events up to this sequence number.
    pub acknowledged: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub ask: AskId,
    pub key: AskKey,
    /// How many containers this leg should have granted for the ask in all, counting from its start.
    pub total: u64,
    /// With the application's default filled in.
    pub label: Option<Label>,
    /// Whether all that is outstanding is granted in one step, or nothing.
    pub gang: bool,
    pub locality: Option<Arc<Locality>>,
}

/// Where an ask would like its outstanding containers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locality {
    /// At most how many it wants on each. Never 0.
    pub hosts: BTreeMap<Place, u32>,
    /// The racks in which it would take any node.
    pub racks: BTreeSet<Place>,
    /// Whether it takes nothing else, however long it waits.
    pub strict: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LegReply {
    /// First on a stream. Events follow from the cursor that the proxy gave.
    Opened {
        subcluster: SubclusterNumber,
        session: Session,
        terms: Terms,
    },
    /// From the home, when they change.
    Terms(Terms),
    /// Of the places in one [`LegRequest::Locate`], those where this subcluster has nodes. Answers come in order.
    Located(Vec<Place>),
    News(LegNews),
    /// From the home: the subclusters that the attempt may use.
    Federation(Arc<Federation>),
    /// From the home. After `Opened` it also sends one for each leg that the attempt already has.
    Ticket {
        secondary: SubclusterNumber,
        ticket: SignedTicket,
    },
    /// From the home, in place of a ticket: this secondary has been formed anew or given up, and its containers are gone.
    SecondaryLost(SubclusterNumber),
    Registered,
    /// Last on a stream.
    Closed(Closure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LegNews {
    /// The sequence number of the first event. A leg's events are numbered from 1.
    pub first: u64,
    pub events: Vec<LegEvent>,
    /// The update that is committed. Every grant made before it is in this message or an earlier one.
    pub confirmed: u64,
    /// The update for which the scheduler has granted what it could at once.
    pub settled: u64,
    /// The subcluster's load, with the free room cut down to what the application's queue may take.
    pub load: Load,
    /// All that are now due to be preempted here. A new leader starts the list, and the grace period, afresh.
    pub preempted: Vec<Preempted>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LegEvent {
    Granted {
        /// `None` if an earlier session asked for it.
        ask: Option<AskId>,
        grant: Grant,
        node_token: Token,
        /// Its node's name and rack, which the grant does not show.
        places: Vec<Place>,
    },
    /// A container of an earlier attempt. These come before all other events.
    Inherited {
        grant: Grant,
        node_token: Token,
    },
    Ended(ContainerEnd),
    /// A node that the application has had containers on has been lost or has failed, or is usable again.
    Node(NodeReport),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closure {
    /// The ApplicationMaster's verdict is committed.
    Finished,
    /// The attempt has ended in some other way or, in a secondary, its leg has. The text says why.
    Ended(String),
    /// A higher session has opened.
    Superseded,
    /// The token or ticket was not accepted. That may pass: a secondary may not have heard of the home yet.
    Refused(String),
}

/// A proxy that has no disk of its own keeps its journal in the home's log.
#[derive(Clone, Debug, PartialEq)]
pub enum JournalRequest {
    /// Starts a new session, which fences every earlier writer. Answered with [`JournalReply::Opened`].
    Open { token: Token },
    /// Answered with [`JournalReply::Written`] once it is committed. It may be repeated.
    Write { token: Token, session: Session, write: JournalWrite },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalWrite {
    /// Counts the session's writes, from 1.
    pub number: u64,
    /// Only the proxy can read it.
    pub record: Bytes,
    /// Whether it stands for all the records before it.
    pub replaces_all: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JournalReply {
    Opened { session: Session, records: Vec<Bytes> },
    Written,
    Closed(Closure),
}
