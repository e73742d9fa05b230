//! The lease, and the rounds of shares that its holder works out, as in the Router's `duties`.

use std::sync::Arc;
use std::time::Duration;

use steelwool_model::Timestamp;
use steelwool_model::shares::Shares;
use steelwool_policies::next_shares;

use crate::outages::Actor;
use crate::store::Store;
use crate::world::World;

const LEAST_PAUSE: Duration = Duration::from_millis(100);
const REISSUE_AFTER: Duration = Duration::from_secs(1);
const TURN_MILLIS: u64 = 10_000;

#[derive(Default)]
pub(crate) struct Duties {
    has_tried: bool,
    is_acquiring: bool,
    tenure: Option<Tenure>,
    /// `None` while it waits for the store.
    divider: Option<Divider>,
    pub(crate) is_moving: bool,
}

/// One Router's unbroken belief that it holds the lease.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tenure {
    pub(crate) router: usize,
    fence: u64,
}

struct Divider {
    last: Arc<Shares>,
    written_at: Option<Timestamp>,
    rests_until: Timestamp,
}

fn id_of(router: usize) -> String {
    format!("router{router}")
}

impl World {
    pub(crate) fn holds(&self, tenure: Tenure) -> bool {
        self.routers[tenure.router].duties.tenure == Some(tenure)
    }

    pub(crate) fn lease_holder(&self) -> Option<usize> {
        (0..self.routers.len()).find(|router| id_of(*router) == self.store.roster.lease.holder)
    }

    /// Each read of the store wakes them.
    pub(crate) fn attend_to_duties(&mut self, router: usize) {
        match self.routers[router].duties.tenure {
            Some(tenure) => {
                self.divide(tenure);
                self.review_nominees(tenure);
            }
            None => self.acquire(router),
        }
    }

    fn acquire(&mut self, router: usize) {
        let it = &mut self.routers[router];
        let seen = it.directory.lease().clone();
        let is_own = !std::mem::replace(&mut it.duties.has_tried, true) && seen.holder == id_of(router);
        if it.duties.is_acquiring || !(is_own || it.directory.lease_is_free()) {
            return;
        }
        it.duties.is_acquiring = true;
        let is_anothers = !seen.holder.is_empty() && seen.holder != id_of(router);
        let take = move |store: &mut Store| store.take_lease(&seen, id_of(router));
        self.transact(router, take, move |world, fence| {
            world.routers[router].duties.is_acquiring = false;
            let Some(fence) = fence.flatten() else { return };
            world.note_if(is_anothers, "lease taken over");
            let has_rival = world.routers.iter().any(|it| it.duties.tenure.is_some());
            world.note_if(has_rival, "two Routers both believed that they held the lease");
            let tenure = Tenure { router, fence };
            world.routers[router].duties.tenure = Some(tenure);
            world.in_a_second(tenure, Self::renew);
            world.read_shares(tenure);
        });
    }

    fn in_a_second(&mut self, tenure: Tenure, act: fn(&mut Self, Tenure)) {
        self.after_in(Actor::Router(tenure.router), 1000..=1000, move |world| {
            if world.holds(tenure) {
                act(world, tenure);
            }
        });
    }

    fn renew(&mut self, tenure @ Tenure { router, fence }: Tenure) {
        let renew = move |store: &mut Store| store.renew_lease(fence, &id_of(router));
        self.transact(router, renew, move |world, is_held| match is_held {
            Some(false) => world.routers[router].duties = Duties { has_tried: true, ..Duties::default() },
            _ => world.in_a_second(tenure, Self::renew),
        });
    }

    /// And then the roster, so that no summary is older than those that the stored round was made from.
    fn read_shares(&mut self, tenure: Tenure) {
        let read = |store: &mut Store| Arc::clone(&store.shares);
        self.transact(tenure.router, read, move |world, last| {
            let Some(last) = last else { return world.in_a_second(tenure, Self::read_shares) };
            world.poll(tenure.router, move |world, has_read| {
                if has_read && world.holds(tenure) {
                    let divider = Divider { last, written_at: None, rests_until: world.now };
                    world.routers[tenure.router].duties.divider = Some(divider);
                    world.divide(tenure);
                } else {
                    world.in_a_second(tenure, Self::read_shares);
                }
            });
        });
    }

    fn divide(&mut self, tenure @ Tenure { router, fence }: Tenure) {
        let (now, turn) = (self.now, self.time_of(Actor::Router(router)).0 / TURN_MILLIS);
        let it = &mut self.routers[router];
        let Some(divider) = it.duties.divider.take_if(|it| it.rests_until <= now) else { return };
        let (config, participants) = (&it.directory.queues().config, it.directory.participants());
        let next = Arc::new(next_shares(config, &divider.last, &participants, turn));
        let is_active = next.subclusters.values().any(|it| !it.dues.is_empty() || !it.held.is_empty());
        let is_stale = is_active && divider.written_at.is_none_or(|at| now.since(at) >= REISSUE_AFTER);
        if next.subclusters == divider.last.subclusters && !is_stale {
            it.duties.divider = Some(Divider { rests_until: now + LEAST_PAUSE, ..divider });
            return;
        }
        let (basis, last) = (self.basis_of(router), Arc::clone(&next));
        let replace = move |store: &mut Store| store.replace_shares(fence, next, basis);
        self.transact(router, replace, move |world, is_written| {
            world.note_if(is_written == Some(false), "round of shares refused by the store");
            if is_written != Some(true) {
                world.in_a_second(tenure, Self::read_shares);
            } else if world.holds(tenure) {
                let divider =
                    Divider { last, written_at: Some(world.now), rests_until: world.now + LEAST_PAUSE };
                world.routers[router].duties.divider = Some(divider);
                world.poll(router, |_, _| {});
            }
        });
    }
}
