//! Routers comparing the store with the subclusters, as in the Router's `audit`. The store here is never rolled back,
//! so only a subcluster that is declared lost should cause a repair to change anything.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use steelwool_federation_store::{ApplicationRow, Placing, Stage, Transition};
use steelwool_model::backup::Roll;
use steelwool_model::{Generation, SubclusterNumber};
use steelwool_router::core::{Repair, repairs};
use steelwool_subcluster_rm::core::{Answer, Call};

use crate::outages::Actor;
use crate::store::Store;
use crate::world::World;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Audit {
    is_due: bool,
    is_running: bool,
}

impl World {
    /// After each read of the store.
    pub(crate) fn audit_if_due(&mut self, router: usize) {
        let it = &mut self.routers[router];
        it.audit.is_due |= it.directory.take_doubt();
        if it.audit.is_running || !it.audit.is_due {
            return;
        }
        it.audit = Audit { is_due: false, is_running: true };
        self.transact(router, Store::placings, move |world, placings| {
            let Some(placings) = placings else { return world.audit_later(router) };
            let members = &world.routers[router].directory.federation().members;
            let numbers = members.iter().map(|view| view.member.number).collect();
            world.call_rolls(router, placings, numbers, BTreeMap::new());
        });
    }

    fn audit_later(&mut self, router: usize) {
        self.routers[router].audit.is_running = false;
        self.at_in(Actor::Router(router), self.now + RETRY_PAUSE, move |world| {
            world.routers[router].audit.is_due = true
        });
    }

    fn call_rolls(
        &mut self,
        router: usize,
        placings: Vec<Placing>,
        mut unasked: Vec<SubclusterNumber>,
        mut rolls: BTreeMap<SubclusterNumber, Roll>,
    ) {
        let Some(number) = unasked.pop() else {
            let directory = &self.routers[router].directory;
            let repairs = repairs(&placings, &rolls, |row| directory.has_lost(row.home, &row.home_name));
            return self.repair(router, repairs.into());
        };
        self.ask(router, number, Call::Roll, move |world, answer| {
            if let Some(Answer::Roll(roll)) = answer {
                rolls.insert(number, roll);
            } else if world.routers[router].directory.federation().member(number).is_some_and(|it| it.live) {
                return world.audit_later(router);
            }
            world.call_rolls(router, placings, unasked, rolls);
        });
    }

    fn repair(&mut self, router: usize, mut repairs: VecDeque<Repair>) {
        let Some(repair) = repairs.pop_front() else {
            self.routers[router].audit.is_running = false;
            return;
        };
        self.log(format_args!("router {router}: {repair:?}"));
        let (Repair::PutBack(_, id)
        | Repair::Abandon(id, _)
        | Repair::Restart(id, _)
        | Repair::Fence(_, id, _)) = repair;
        let now = self.time_of(Actor::Router(router));
        let go_on = move |world: &mut World, has_worked: bool| match has_worked {
            true => world.repair(router, repairs),
            false => world.audit_later(router),
        };
        let read = move |store: &mut Store| store.rows.get(&id).cloned();
        self.transact(router, read, move |world, row| {
            let Some(Some(row)) = row else { return go_on(world, row.is_some()) };
            let abandon = Transition::Abandon { reason: "the audit gave it up".to_owned() };
            let (generation, transition) = match repair {
                Repair::Abandon(_, generation) => (generation, abandon),
                Repair::Restart(_, generation)
                    if world.routers[router].directory.has_lost(row.home, &row.report.home) =>
                {
                    world.routers[router].audit.is_due = true;
                    let is_unmanaged = row.submission.spec.unmanaged && row.stage == Stage::Accepted;
                    (generation, if is_unmanaged { abandon } else { Transition::Lose })
                }
                Repair::Fence(subcluster, _, generation) if generation < fence_of(&row) => {
                    let call = Call::Supersede(vec![(id, fence_of(&row))]);
                    return world
                        .ask(router, subcluster, call, |world, answer| go_on(world, answer.is_some()));
                }
                _ => return go_on(world, true),
            };
            let advance = move |store: &mut Store| store.advance(id, generation, &transition, now);
            world.transact(router, advance, |world, stored| go_on(world, stored.is_some()));
        });
    }
}

fn fence_of(row: &ApplicationRow) -> Generation {
    if matches!(row.stage, Stage::GivenUp { .. }) { row.generation.next() } else { row.generation }
}
