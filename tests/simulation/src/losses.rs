//! An operator who declares a silent subcluster lost, and what must follow: the one exception to invariant 1.

use std::collections::BTreeSet;
use std::time::Duration;

use steelwool_federation_store::{ApplicationRow, Stage};
use steelwool_model::routing::Intent;
use steelwool_model::{ApplicationId, AttemptId, Generation, Timestamp};

use crate::world::World;

/// Time for a leader to find a Router, and for an audit and its retry.
const ON_CONTACT: Duration = Duration::from_secs(25);

/// An application between two losses of its home. The checker takes each for an application with one home.
pub(crate) type Life = (ApplicationId, u32);

pub(crate) fn life_of(attempt: AttemptId) -> Life {
    (attempt.application, attempt.number / Generation::LEAP)
}

#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) declared: Option<usize>,
    /// The applications that the store has given up together with that home.
    pub(crate) given_up: BTreeSet<ApplicationId>,
}

impl World {
    /// As soon as a Router allows it, and before the subcluster is back.
    pub(crate) fn declare_lost(&mut self, subcluster: usize, back_at: Timestamp) {
        let name = self.name_of(subcluster).clone();
        let mut views = self.routers.iter().flat_map(|it| &it.directory.federation().members);
        let Some(number) = views.find(|it| it.member.name == name && !it.live).map(|it| it.member.number)
        else {
            if self.now < back_at {
                self.after(500..=1500, move |world| world.declare_lost(subcluster, back_at));
            }
            return;
        };
        self.note("subcluster declared lost");
        self.losses.declared = Some(subcluster);
        self.edit_routing(|routing| _ = routing.intents.insert(name.clone(), Intent::Lost(number)));
        let resumed_at = back_at + Duration::from_millis(self.between(0..=5000));
        self.outages.last_until(resumed_at);
        self.at(resumed_at, move |world| world.edit_routing(|routing| _ = routing.intents.remove(&name)));
        self.at(back_at + ON_CONTACT, Self::expect_no_old_copy);
    }

    /// The store has changed a row.
    pub(crate) fn check_row(&mut self, before: &ApplicationRow, after: &ApplicationRow) {
        let id = after.id();
        match (&before.stage, &after.stage) {
            (_, Stage::Lost) => self.note("application started again after its home was lost"),
            (Stage::Accepted, Stage::GivenUp { .. }) if after.submission.spec.unmanaged => {
                self.note("unmanaged application failed with its lost home")
            }
            (Stage::Accepted | Stage::Forwarding, Stage::GivenUp { .. }) => {
                return self.violate(format!("invariant 1: {id} is failed by an audit"));
            }
            _ => return,
        }
        self.losses.given_up.insert(id);
        if self.losses.declared != self.subcluster_numbered(before.home) {
            self.violate(format!("invariant 1: {id} is given up, though nobody declared its home lost"));
        }
    }

    fn expect_no_old_copy(&mut self) {
        let is_old = |attempt: &&AttemptId| {
            self.store.rows.get(&attempt.application).is_some_and(|row| {
                attempt.number < row.generation.attempts_skipped()
                    || matches!(row.stage, Stage::GivenUp { .. })
            })
        };
        if let Some(old) = self.checker.launched.iter().filter(is_old).find(|it| self.is_live(**it)) {
            self.violate(format!("invariant 1: {old} still lives, long after its lost home came back"));
        }
    }
}
