use std::collections::BTreeSet;
use std::sync::Arc;

use steelwool_model::queues::{Bound, Policy, Portion, Preemption, Queue, UserLimits};
use steelwool_model::shares::{Appetite, Due, Slices};
use steelwool_model::{NodeInfo, ResourceName, Resources};

use crate::Wish;
use crate::tests::script::{at_most, gang, gib, path, percent, roomy};
use crate::tests::world::World;

/// Each queue's slice, in GiB.
fn slice(world: &mut World, maxima: &[(&str, u64)], elsewhere: u64) {
    let entry = |&(queue, most): &(&str, u64)| {
        ((None, path(queue)), [(ResourceName::memory().clone(), most * 1024)].into())
    };
    let elsewhere = [(None, Resources::new(elsewhere * 1024, 0))].into();
    let slices = Slices { version: 1, maxima: maxima.iter().map(entry).collect(), elsewhere };
    world.scheduler.set_slices(world.federated.slices.insert(Arc::new(slices)));
}

fn entitle(world: &mut World, dues: &[(&str, u64)]) {
    let entry = |&(queue, due): &(&str, u64)| {
        ((None, path(queue)), Due { share: gib(1).times(due), ..Due::default() })
    };
    world.federated.dues = Arc::new(dues.iter().map(entry).collect());
    world.scheduler.set_dues(&world.federated.dues);
}

#[test]
fn a_slice_takes_the_place_of_the_local_maximum_and_a_cut_ends_nothing() {
    let mut world = World::new([at_most(50, percent("a", 50)), percent("b", 50)]).nodes(2, 5);
    let job = world.run("a", 20, gib(1));
    slice(&mut world, &[], 0);
    assert_eq!(world.held([job]), [5]);
    slice(&mut world, &[("a", 8)], 0);
    assert_eq!(world.held([job]), [8]);
    slice(&mut world, &[("a", 2)], 0);
    world.finish(job, 1);
    assert_eq!(world.held([job]), [7]);
    assert_eq!(world.why(job), "queue root.a is at its maximum, 7 of 2 GiB");
}

#[test]
fn an_absolute_maximum_allows_nothing_without_a_slice_and_an_absolute_share_is_cut_down() {
    let mut a = Queue::new("a");
    a.allotment.share.named.insert(ResourceName::memory().clone(), Portion::Absolute(8 * 1024));
    a.allotment.maximum.named.insert(ResourceName::memory().clone(), Bound::Absolute(12 * 1024));
    let mut world = World::new([a, Queue::new("b")]).nodes(2, 5);
    slice(&mut world, &[], 30);
    let job = world.job("a", 20, gib(1));
    assert_eq!(world.held([job]), [0]);
    let local = world.status("a").partitions.remove(0);
    assert_eq!((local.guaranteed.memory_mib, local.maximum.memory_mib), (2 * 1024, 3 * 1024));
    slice(&mut world, &[("a", 9)], 30);
    assert_eq!(world.held([job]), [9]);
}

#[test]
fn preemption_restores_the_federations_entitlement_and_the_local_one_once_that_lapses() {
    let policy = Policy { preemption: Some(Preemption::default()), ..Policy::default() };
    let one_guarantee = Some(UserLimits { minimum: 1.0, factor: Some(1.0), weights: Default::default() });
    let mut world =
        World::with(policy, [Queue { user_limits: one_guarantee, ..percent("a", 50) }, percent("b", 50)])
            .nodes(2, 5);
    let b = world.run("b", 20, gib(1));
    let a = world.job("a", 20, gib(1));
    entitle(&mut world, &[("a", 9), ("b", 1)]);
    world.pass(16.0);
    assert_eq!(world.held([a, b]), [9, 1], "its one user may have all of it");
    entitle(&mut world, &[]);
    world.pass(16.0);
    assert_eq!(world.held([a, b]), [5, 5]);
}

#[test]
fn a_census_has_what_each_leaf_holds_and_wants_and_the_step_that_is_of_use_to_it() {
    let mut world = World::new([percent("a", 50), percent("b", 50), percent("idle", 0)]).nodes(1, 4);
    world.run("a", 2, gib(2));
    let job = world.submit("b", "ann");
    world.ask(job, gang(3), gib(1));
    let census = world.scheduler.census().remove(&None).unwrap();
    let a = Appetite { used: gib(2).times(2), step: gib(2), ..Appetite::default() };
    let b = Appetite { waiting: gib(1).times(3), step: gib(1).times(3), ..Appetite::default() };
    assert_eq!(census.leaves, [(path("a"), a), (path("b"), b)].into());
}

#[test]
fn a_census_says_what_preemption_is_clearing_until_that_is_granted() {
    let policy = Policy { preemption: Some(Preemption::default()), ..Policy::default() };
    let mut world = World::with(policy, [percent("a", 50), percent("b", 50)]).nodes(2, 4);
    world.run("a", 8, gib(1));
    world.job("b", 8, gib(1));
    for (seconds, expected) in [(1.0, [0, 8, 4]), (15.0, [4, 4, 0])] {
        world.pass(seconds);
        let b = &world.scheduler.census()[&None].leaves[&path("b")];
        assert_eq!([&b.used, &b.waiting, &b.clearing].map(|it| it.memory_mib / 1024), expected);
    }
}

#[test]
fn rented_nodes_are_filled_one_at_a_time() {
    let mut world = World::new([Queue::new("q")]).nodes(3, 2);
    world.scheduler.pack();
    let job = world.job("q", 3, gib(1));
    assert_eq!(world.hosts(job), ["n1", "n1", "n2"]);
}

#[test]
fn a_master_stays_off_a_spot_node_and_its_tasks_do_not() {
    let mut world = World::new([Queue::new("q")]);
    world.add_node(NodeInfo { spot: true, ..roomy("spot", 64) });
    let job = world.submit_with_master("q", "ann", gib(1));
    assert_eq!(world.held([job]), [0]);
    world.add_node(roomy("steady", 1));
    world.settle();
    world.ask(job, Wish::count(1), gib(1));
    assert_eq!(BTreeSet::from_iter(world.hosts(job)), ["spot", "steady"].into());
}
