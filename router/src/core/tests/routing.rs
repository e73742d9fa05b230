//! Policies at submission, moves, the lease and lost subclusters.

use std::sync::Arc;

use steelwool_federation_store::Transition;
use steelwool_model::presence::{Nominee, Withdrawal};
use steelwool_model::routing::{HomePolicy, Intent, Routing, Settings};
use steelwool_model::{Place, QueuePath};

use super::*;

impl World {
    fn route(&mut self, edit: impl FnOnce(&mut Routing)) {
        edit(Arc::make_mut(&mut self.tree.routing));
        self.directory.adopt_queues(self.tree.clone());
    }

    fn set(&mut self, edit: impl FnOnce(&mut Settings)) {
        self.route(|it| edit(&mut it.policies.queues.entry(QueuePath::root()).or_default().settings));
    }

    fn nominee(&self) -> Nominee {
        Nominee {
            application: APP,
            generation: self.rows[&APP].generation,
            placed: placed_in("root.default"),
        }
    }

    fn planned(&self, full: &[u32]) -> Move {
        let full = full.iter().copied().map(SubclusterNumber).collect();
        plan_move(&self.directory, &self.rows[&APP], &self.nominee(), &full)
    }

    fn withdraw(&mut self, to: u32) {
        let (nominee, home) = (self.nominee(), self.row().0);
        self.home(home).has.clear();
        let (generation, to) = (nominee.generation, Some(SubclusterNumber(to)));
        self.perform(Step::Advance {
            application: APP,
            generation,
            transition: Transition::Withdraw(Withdrawal { nominee, to }.into()),
        });
    }

    fn with_one_at_home(free_gib: &[u64]) -> Self {
        let mut world = Self::new(free_gib);
        world.submit(spec()).unwrap();
        world
    }
}

#[test]
fn a_master_that_names_a_host_is_homed_with_it_only_under_the_locality_policy() {
    for (policy, expected) in [(HomePolicy::Locality, 3), (HomePolicy::Load, 1)] {
        let (mut world, mut spec) = (World::new(&[16, 8, 4]), spec());
        world.set(|it| it.home = Some(policy));
        spec.master_hosts = [Place::new("host3")].into();
        world.submit(spec).unwrap();
        assert_eq!(world.row().0, expected);
    }
}

#[test]
fn with_every_subcluster_drained_a_submission_is_told_so_and_may_try_again() {
    let mut world = World::new(&[16]);
    world.route(|it| it.intents = [("sc1".parse().unwrap(), Intent::Drained)].into());
    let error = world.submit(spec()).unwrap_err();
    assert!(
        error.is_retriable() && error.message().contains("sc1: it is drained") && world.rows.is_empty(),
        "{error}"
    );
}

#[test]
fn a_move_tries_each_subcluster_with_room_that_the_policies_allow() {
    let mut world = World::with_one_at_home(&[16, 0, 8, 4]);
    assert!(matches!(world.planned(&[]), Move::Try(SubclusterNumber(3), _)));
    assert!(matches!(world.planned(&[3]), Move::Try(SubclusterNumber(4), _)));
    assert_eq!(world.planned(&[3, 4]), Move::Stay);
    world.set(|it| it.confinement.subclusters = ["sc1", "sc2"].map(|it| it.parse().unwrap()).into());
    assert_eq!(world.planned(&[]), Move::Stay);
    world.set(|it| it.confinement.subclusters = ["sc2".parse().unwrap()].into());
    assert_eq!(world.planned(&[]), Move::Leave);
    world.set(|it| *it = Settings { move_waiting: Some(false), ..Settings::default() });
    assert_eq!(world.planned(&[]), Move::Stay);
}

#[test]
fn an_application_that_was_withdrawn_goes_where_there_was_room_and_no_refusal_ends_it() {
    let mut world = World::with_one_at_home(&[16, 8, 4]);
    world.withdraw(3);
    world.run(Driver::finish(APP, world.deadline())).unwrap();
    assert_eq!((world.row(), world.runs()), ((3, 2, Stage::Accepted), vec![1, 0, 1]));

    world.withdraw(2);
    world.homes.iter_mut().for_each(|home| home.refusal = Some("full"));
    for _ in 0..3 {
        assert!(world.run(Driver::finish(APP, world.deadline())).unwrap_err().is_retriable());
    }
    world.home(2).refusal = None;
    world.run(Driver::finish(APP, world.deadline())).unwrap();
    assert_eq!((world.row().0, world.row().2), (2, Stage::Accepted));
}

#[test]
fn an_application_between_homes_is_killed_without_being_started() {
    let mut world = World::with_one_at_home(&[16, 8]);
    world.withdraw(2);
    world.kill().unwrap();
    assert_eq!((world.row().2, world.runs()), (Stage::Ended, vec![1, 0]));
}

#[test]
fn a_subcluster_that_is_declared_lost_counts_as_lost_only_while_it_is_silent() {
    let (mut world, name) = (World::new(&[16, 8]), "sc1".parse().unwrap());
    world.route(|it| it.intents = [(Clone::clone(&name), Intent::Lost(SubclusterNumber(1)))].into());
    let standing = |world: &World| {
        (world.directory.has_lost(SubclusterNumber(1), &name), world.directory.participants().len())
    };
    assert_eq!(standing(&world), (false, 2));
    world.home(1).down = true;
    world.pass(LEASE * 3);
    assert_eq!(standing(&world), (true, 1));

    world.store_down = true;
    world.pass(POLL);
    assert_eq!(
        world.directory.silence_of(SubclusterNumber(1)),
        Some(LEASE),
        "an outage starts the count again"
    );
}

#[test]
fn the_lease_is_free_once_it_has_stood_still_while_the_store_was_up() {
    let mut world = World::new(&[16]);
    assert!(world.directory.lease_is_free(), "nobody has had it");
    let watch = |world: &mut World, renewals, reads| {
        for _ in 0..reads {
            let mut roster = world.roster();
            (roster.lease.holder, roster.lease.renewals, world.now) =
                ("other".to_owned(), renewals, world.now + POLL);
            world.directory.observe(roster, world.now);
        }
        world.directory.lease_is_free()
    };
    assert!(!watch(&mut world, 1, 5) && !watch(&mut world, 2, 5));
    world.directory.store_failed();
    assert!(!watch(&mut world, 2, 5) && watch(&mut world, 2, 1));
}
