//! The lease's holder moving applications whose masters wait, as in the Router's `duties`.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use steelwool_federation_store::{ApplicationRow, Transition};
use steelwool_model::SubclusterNumber;
use steelwool_model::presence::{Nominee, Withdrawal};
use steelwool_router::core::{Driver, Move, plan_move, would_start};
use steelwool_subcluster_rm::core::{Answer, Call};

use crate::duties::Tenure;
use crate::outages::Actor;
use crate::store::Store;
use crate::world::World;

/// The nominees that are yet to be considered, one after another.
struct Pass {
    tenure: Tenure,
    nominees: VecDeque<(SubclusterNumber, Nominee)>,
}

impl World {
    pub(crate) fn review_nominees(&mut self, tenure: Tenure) {
        let router = &mut self.routers[tenure.router];
        if !router.duties.is_moving {
            let nominees = router.directory.take_nominees().into();
            self.consider_next(Pass { tenure, nominees });
        }
    }

    fn consider_next(&mut self, mut pass: Pass) {
        if !self.holds(pass.tenure) {
            return;
        }
        let (router, next) = (pass.tenure.router, pass.nominees.pop_front());
        self.routers[router].duties.is_moving = next.is_some();
        let Some((_, nominee)) = next else { return };
        let id = nominee.application;
        let read = move |store: &mut Store| store.rows.get(&id).cloned();
        self.transact(router, read, move |world, row| match row.flatten() {
            Some(row) => world.seek_home(pass, row, nominee, BTreeSet::new()),
            None => world.consider_next(pass),
        });
    }

    fn seek_home(
        &mut self,
        pass: Pass,
        row: ApplicationRow,
        nominee: Nominee,
        mut full: BTreeSet<SubclusterNumber>,
    ) {
        let router = pass.tenure.router;
        match plan_move(&self.routers[router].directory, &row, &nominee, &full) {
            Move::Stay => self.consider_next(pass),
            Move::Leave => self.withdraw(pass, row.home, Withdrawal { nominee, to: None }),
            Move::Try(to, query) => self.ask(router, to, Call::Forecast(query), move |world, answer| {
                if matches!(answer, Some(Answer::Forecast(answer)) if would_start(&answer)) {
                    world.withdraw(pass, row.home, Withdrawal { nominee, to: Some(to) });
                } else {
                    world.note("move turned down by a forecast");
                    full.insert(to);
                    world.seek_home(pass, row, nominee, full);
                }
            }),
        }
    }

    fn withdraw(&mut self, pass: Pass, home: SubclusterNumber, withdrawal: Withdrawal) {
        let (router, Nominee { application: id, generation, .. }) = (pass.tenure.router, &withdrawal.nominee);
        let (id, generation) = (*id, *generation);
        self.ask(router, home, Call::Withdraw(Box::new(withdrawal.clone())), move |world, answer| {
            if !matches!(answer, Some(Answer::Withdraw(true))) {
                let has_started = answer.is_some()
                    && world.checker.home_of(id.attempt(generation.attempts_skipped() + 1)).is_some();
                world.note_if(has_started, "withdrawal racing the master's grant");
                return world.consider_next(pass);
            }
            world.note(match withdrawal.to {
                Some(_) => "application withdrawn for free room",
                None => "application withdrawn by a policy or a drain",
            });
            let (withdraw, now) =
                (Transition::Withdraw(withdrawal.into()), world.time_of(Actor::Router(router)));
            let advance = move |store: &mut Store| store.advance(id, generation, &withdraw, now);
            world.transact(router, advance, move |world, stored| {
                if stored.is_some() {
                    world.drive(router, Driver::finish(id, world.deadline_at(router)), Rc::new(|_, _| {}));
                }
                world.consider_next(pass);
            });
        });
    }

    /// Calls `done` once, unless the Router crashes. With `None`, the call may have been taken, or may be yet.
    pub(crate) fn ask(
        &mut self,
        router: usize,
        subcluster: SubclusterNumber,
        call: Call,
        done: impl FnOnce(&mut Self, Option<Answer>) + 'static,
    ) {
        let (actor, life, done) = (Actor::Router(router), self.routers[router].life, Cell::new(Some(done)));
        let finish = Rc::new(move |world: &mut Self, answer| {
            if let Some(done) = done.take().filter(|_| world.routers[router].life == life) {
                done(world, answer);
            }
        });
        let time_out = Rc::clone(&finish);
        self.after_in(actor, 1000..=2000, move |world| time_out(world, None));
        if let Some(subcluster) = self.subcluster_numbered(subcluster) {
            self.call(actor, subcluster, call, Rc::new(move |world, answer| finish(world, answer.ok())));
        }
    }
}
