//! What a subcluster holds that the store should hold too, for a backup or to mend a store that was rolled back.
//!
//! It has no keys, nodes or containers: those belong to one forming of the subcluster, and end with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::membership::Member;
use crate::presence::Submission;
use crate::queues::QueueTree;
use crate::{ApplicationId, Generation, SubclusterNumber};

/// Which applications a subcluster has. It follows a commit, so it has all that were accepted before the call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roll {
    /// A subcluster that was formed anew answers at the addresses of the old one.
    pub number: Option<SubclusterNumber>,
    pub queues: Arc<QueueTree>,
    /// Those whose home it is, ended or not.
    pub homed: BTreeMap<ApplicationId, Generation>,
    /// The guests that have not ended.
    pub guests: BTreeMap<ApplicationId, Generation>,
    /// Those that it has withdrawn, of which the store may have yet to hear.
    pub withdrawn: BTreeMap<ApplicationId, Generation>,
    /// The last ones whose outcome it gave to the store, as home or guest, with the highest generation of each.
    pub forgotten: BTreeMap<ApplicationId, Generation>,
}

/// An application that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// With the queue, priority and lifetime that it has now.
    pub submission: Arc<Submission>,
    pub generation: Generation,
}

/// Some of a subcluster's applications, in order of id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub subcluster: Member,
    /// On the first page only.
    pub queues: Option<Arc<QueueTree>>,
    pub records: Vec<Record>,
    /// Where the next page starts, if there is one.
    pub next: Option<ApplicationId>,
}

/// What became of a page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restored {
    /// Applications that the store lacked, and that now start again.
    pub restarted: u64,
    /// Applications that the store has. Its word on them holds.
    pub known: u64,
    /// Applications with an unmanaged master, which only their users can start again.
    pub unmanaged: u64,
    /// The version of the queue tree, if the store now has the backup's.
    pub queues: Option<u64>,
}
