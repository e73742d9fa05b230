use steelwool_policies::Needs;

use super::*;

fn next_home(world: &mut World) -> Option<u32> {
    let needs = Needs::of(&world.tree, &ada(), &spec(), &placed_in("root.default"));
    world.directory.choose_home(APP, &needs, &BTreeSet::new()).map(|home| home.number.0)
}

#[test]
fn a_dead_subcluster_leaves_routing_within_the_lease_and_returns_with_one_summary() {
    let mut world = World::new(&[60, 1]);
    world.home(1).down = true;
    world.pass(LEASE - POLL);
    assert_eq!(world.live(), [true, true]);
    world.pass(POLL);
    assert_eq!((world.live(), next_home(&mut world)), (vec![false, true], Some(2)));

    world.home(1).down = false;
    world.pass(POLL);
    assert_eq!((world.live(), next_home(&mut world)), (vec![true, true], Some(1)));
}

#[test]
fn a_store_outage_restarts_the_count_of_the_live_and_revives_nobody() {
    let mut world = World::new(&[8, 8]);
    world.home(2).down = true;
    world.pass(LEASE);
    world.home(1).down = true;
    world.pass(LEASE - POLL);

    world.store_down = true;
    world.pass(LEASE * 20);
    assert_eq!(world.live(), [true, false]);
    world.store_down = false;
    world.pass(LEASE / 2);
    assert_eq!(world.live(), [true, false]);
    world.pass(LEASE / 2);
    assert_eq!(world.live(), [false, false]);
}

#[test]
fn a_router_that_was_frozen_does_not_blame_the_subclusters() {
    let mut world = World::new(&[8]);
    world.directory.observe(world.roster(), world.now + LEASE * 20);
    assert_eq!(world.live(), [true]);
}

#[test]
fn a_starting_router_calls_nobody_dead_but_routes_only_to_those_it_hears() {
    let mut world = World::new(&[60, 1]);
    world.home(1).down = true;
    world.directory = Directory::default();
    world.pass(POLL);
    assert_eq!((world.live(), next_home(&mut world)), (vec![true, true], None));
    world.pass(POLL);
    assert_eq!(next_home(&mut world), Some(2));
}

#[test]
fn a_store_that_was_restored_from_a_backup_is_followed() {
    let mut world = World::new(&[8]);
    world.pass(LEASE * 20);
    world.home(1).entry.beats = 1;
    world.pass(LEASE * 2);
    assert_eq!(world.live(), [true]);
}

#[test]
fn a_burst_between_summaries_is_shared_out() {
    let mut world = World::new(&[40, 30]);
    assert_eq!([(); 4].map(|()| next_home(&mut world).unwrap()), [1, 2, 1, 2]);
    assert_eq!(next_home(&mut world), Some(1));
    world.pass(POLL);
    assert_eq!(next_home(&mut world), Some(1), "a summary restarts the count");
}
