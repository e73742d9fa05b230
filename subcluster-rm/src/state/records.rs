//! The facts that would outlast this forming of the subcluster, for backups and for mending the store.

use std::sync::Arc;

use steelwool_model::ApplicationId;
use steelwool_model::backup::{Page, Record, Roll};
use steelwool_model::presence::{Placed, Submission};

use super::{Application, Cluster, Refusal};

/// Roughly, in bytes. It bounds a message, and the pause that a page causes.
const PAGE_WEIGHT: usize = 1 << 20;

impl Cluster {
    pub(crate) fn roll(&self) -> Roll {
        let guests = self.applications.values().filter(|it| it.home().is_none() && !it.has_ended());
        let withdrawn = self.refusals.iter().filter(|(_, it)| matches!(it, Refusal::Withdrawn(_)));
        let homed = self.applications.values().filter(|it| it.home().is_some());
        Roll {
            number: self.number,
            queues: Arc::clone(self.stored_tree()),
            homed: homed.map(|it| (it.id(), it.generation)).collect(),
            guests: guests.map(|it| (it.id(), it.generation)).collect(),
            withdrawn: withdrawn.map(|(key, _)| *key).collect(),
            forgotten: self.forgotten.keys().collect(),
        }
    }

    /// `None` until the subcluster has joined the federation.
    pub(crate) fn page(&self, from: Option<ApplicationId>) -> Option<Page> {
        let subcluster = self.roster.member(self.number?)?.clone();
        let queues = from.is_none().then(|| Arc::clone(self.stored_tree()));
        let mut page = Page { subcluster, queues, records: Vec::new(), next: None };
        let mut weight = 0;
        let first = from.unwrap_or(ApplicationId { timestamp: 0, number: 0 });
        for record in self.applications.range(first..).filter_map(|(_, application)| application.record()) {
            if weight >= PAGE_WEIGHT {
                page.next = Some(record.submission.id);
                break;
            }
            weight += record.submission.spec.master.weight() + 1024;
            page.records.push(record);
        }
        Some(page)
    }
}

impl Application {
    /// With the queue, priority and lifetime that it has now. `None` in a secondary, or once it has ended.
    pub(super) fn placed(&self) -> Option<Placed> {
        let home = self.home().filter(|_| !self.has_ended())?;
        Some(Placed {
            queue: self.position.queue.clone(),
            priority: self.position.priority,
            lifetime: home.expires_at.map(|at| at.since(home.submission.submitted_at)),
            ..home.submission.placed.clone()
        })
    }

    fn record(&self) -> Option<Record> {
        let submission = Submission { placed: self.placed()?, ..Submission::clone(&self.home()?.submission) };
        Some(Record { submission: Arc::new(submission), generation: self.generation })
    }
}
