//! The SQL store, in memory and across the network. Rows change by the rule that the store's own tests hold SQL to.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use steelwool_federation_store::{ApplicationRow, Lease, Placing, Roster, RosterEntry, Stage, Transition};
use steelwool_model::membership::{Member, Summary};
use steelwool_model::queues::QueueTree;
use steelwool_model::{ApplicationId, Generation, SubclusterNumber, Timestamp};

use steelwool_model::shares::Shares;

use crate::maxima::Basis;
use crate::outages::Actor;
use crate::world::World;

/// A row that has changed more lately than this is left to whoever changed it.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Store {
    down_until: Timestamp,
    pub(crate) rows: BTreeMap<ApplicationId, ApplicationRow>,
    pub(crate) roster: Roster,
    /// Every one that has been stored, oldest first.
    pub(crate) trees: Vec<Arc<QueueTree>>,
    no_tree: QueueTree,
    pub(crate) shares: Arc<Shares>,
    /// Of a round that the checker has yet to hear of.
    basis: Option<Basis>,
    /// The same for rows that have changed their stage, before and after.
    advances: Vec<(ApplicationRow, ApplicationRow)>,
    /// How many times a row has changed, and how many times the roster has been read.
    changes: u64,
    reads: u64,
}

impl Store {
    pub(crate) fn tree(&self) -> &QueueTree {
        self.trees.last().map_or(&self.no_tree, Arc::as_ref)
    }

    /// With a number that orders the reads.
    pub(crate) fn read_roster(&mut self) -> (u64, Roster, Option<Arc<QueueTree>>, Arc<Shares>) {
        self.reads += 1;
        (self.reads, self.roster.clone(), self.trees.last().cloned(), Arc::clone(&self.shares))
    }

    pub(crate) fn take_lease(&mut self, seen: &Lease, holder: String) -> Option<u64> {
        let lease = &mut self.roster.lease;
        ((lease.fence, lease.renewals) == (seen.fence, seen.renewals)).then(|| {
            *lease = Lease { holder, fence: seen.fence + 1, renewals: 0 };
            lease.fence
        })
    }

    pub(crate) fn renew_lease(&mut self, fence: u64, holder: &str) -> bool {
        let lease = &mut self.roster.lease;
        let is_held = lease.fence == fence && lease.holder == holder;
        lease.renewals += u64::from(is_held);
        is_held
    }

    pub(crate) fn replace_shares(&mut self, fence: u64, shares: Arc<Shares>, basis: Basis) -> bool {
        let is_next = self.roster.lease.fence == fence && self.shares.round + 1 == shares.round;
        if is_next {
            (self.shares, self.basis) = (shares, Some(basis));
        }
        is_next
    }

    pub(crate) fn store_summary(&mut self, summary: Summary, now: Timestamp) {
        let members = &mut self.roster.members;
        match members.iter_mut().find(|entry| entry.member.public_key == summary.public_key) {
            Some(entry) if summary.term < entry.summary.term => {}
            Some(entry) => {
                (entry.beats, entry.beat_at, entry.summary) = (entry.beats + 1, now, summary.into())
            }
            None => {
                let member = Member {
                    name: summary.name.clone(),
                    number: SubclusterNumber(members.len() as u32 + 1),
                    addresses: summary.addresses.clone(),
                    public_key: summary.public_key.clone(),
                };
                members.push(RosterEntry { member, beats: 1, beat_at: now, summary: summary.into() });
                self.roster.version = now.0.max(self.roster.version + 1);
            }
        }
    }

    pub(crate) fn insert(&mut self, row: ApplicationRow) {
        self.changes += u64::from(!self.rows.contains_key(&row.id()));
        self.rows.entry(row.id()).or_insert(row);
    }

    pub(crate) fn advance(
        &mut self,
        id: ApplicationId,
        generation: Generation,
        transition: &Transition,
        now: Timestamp,
    ) {
        if let Some(row) = self.rows.get_mut(&id) {
            let next = row.advanced(generation, transition, now);
            if next.stage != row.stage {
                self.changes += 1;
                self.advances.push((row.clone(), next.clone()));
            }
            *row = next;
        }
    }

    pub(crate) fn placings(&mut self) -> Vec<Placing> {
        let placing = |row: &ApplicationRow| Placing {
            application: row.id(),
            generation: row.generation,
            home: row.home,
            home_name: row.report.home.clone(),
            queue: row.report.queue.clone(),
            accepted: row.stage == Stage::Accepted,
        };
        self.rows
            .values()
            .filter(|row| matches!(row.stage, Stage::Forwarding | Stage::Accepted))
            .map(placing)
            .collect()
    }

    pub(crate) fn stuck(&self, now: Timestamp) -> Vec<ApplicationId> {
        let is_stuck = |row: &&ApplicationRow| {
            (row.stage == Stage::Forwarding || row.is_between_homes())
                && (row.changed_at + SWEEP_INTERVAL < now || row.changed_at > now + SWEEP_INTERVAL * 4)
        };
        self.rows.values().filter(is_stuck).map(ApplicationRow::id).collect()
    }
}

impl World {
    pub(crate) fn stop_store(&mut self, until: Timestamp) {
        self.log(format_args!("the store is down until {}", until.0));
        self.store.down_until = self.store.down_until.max(until);
        self.outages.last_until(until);
    }

    /// Calls `done` once, unless the Router crashes. With `None`, the work may have been done, or may be yet.
    pub(crate) fn transact<T: Clone + 'static>(
        &mut self,
        router: usize,
        work: impl FnOnce(&mut Store) -> T + Clone + 'static,
        done: impl FnOnce(&mut Self, Option<T>) + 'static,
    ) {
        let (actor, life) = (Actor::Router(router), self.routers[router].life);
        let (done, has_committed) = (Rc::new(Cell::new(Some(done))), Rc::new(Cell::new(false)));
        let finish = {
            let has_committed = Rc::clone(&has_committed);
            move |world: &mut Self, result: Option<T>| {
                if let Some(done) = done.take().filter(|_| world.routers[router].life == life) {
                    let is_lost = result.is_none() && has_committed.get();
                    world.note_if(is_lost, "store commit whose acknowledgement was lost");
                    done(world, result);
                }
            }
        };
        let time_out = finish.clone();
        self.after_in(actor, 1000..=2000, move |world| time_out(world, None));
        self.post(actor, Actor::Store, move |world| {
            let before = world.store.changes;
            let result = (world.now >= world.store.down_until).then(|| work(&mut world.store));
            world.store.basis.take().into_iter().for_each(|basis| world.weigh_round(basis));
            std::mem::take(&mut world.store.advances)
                .iter()
                .for_each(|(before, after)| world.check_row(before, after));
            has_committed.set(has_committed.get() || world.store.changes > before);
            // The connection may break after the commit.
            let result = result.filter(|_| !world.mishap(world.network.unreliability));
            world.post(Actor::Store, actor, move |world| finish(world, result));
        });
    }
}
