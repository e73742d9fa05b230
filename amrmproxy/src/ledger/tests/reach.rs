//! Where the policies let containers go.

use steelwool_model::routing::{Berth, Division, Reach};

use super::*;

/// Each subcluster with its tier.
fn reach(division: Division, tiers: &[(u32, u32)]) -> Reach {
    let berth = |&(number, tier): &(u32, u32)| (SubclusterNumber(number), Berth { tier, weight: 1 });
    Reach { division, rentable: Vec::new(), berths: Some(tiers.iter().map(berth).collect()) }
}

fn world_with(home: u64, away: u64, reach: Reach) -> World {
    let mut world = World::unregistered(home, away);
    world.terms.reach = reach;
    world.registered()
}

#[test]
fn a_subcluster_out_of_reach_is_never_called_however_long_an_ask_waits() {
    let mut world = world_with(0, 8, reach(Division::Headroom, &[(HOME, 0)]));
    world.ask([on("node2", 3), Ask::new(KEY, 3)]);
    world.pass(seconds(120));
    world.change(HOME, |it| it.is_mute = true);
    world.ask([Ask::new(KEY, 4)]);
    world.pass(seconds(120));
    assert_eq!((world.at(AWAY).link, world.poll().headroom), (None, Resources::ZERO));
}

#[test]
fn new_policies_take_what_waits_out_of_a_subcluster_and_leave_what_runs() {
    let mut world = World::new(0, 1);
    let running = world.ask([Ask::new(KEY, 9)]).granted;
    assert_eq!(world.outstanding(), [4, 4]);
    world.change_terms(|terms| terms.reach = reach(Division::Headroom, &[(HOME, 0)]));
    assert_eq!((world.outstanding(), world.at(AWAY).running().len()), (vec![8, 0], 1));
    world.change_terms(|terms| terms.reach = reach(Division::Headroom, &[(AWAY, 0)]));
    assert_eq!(world.outstanding(), [0, 8]);

    world.change_terms(|terms| terms.reach = reach(Division::Headroom, &[(HOME, 0)]));
    world.request(|it| it.release = vec![running[0].container]).unwrap();
    assert_eq!(world.at(AWAY).released, [running[0].container]);
}

#[test]
fn a_spill_leaves_the_home_only_when_that_is_full() {
    let mut world = world_with(3, 8, reach(Division::Headroom, &[(HOME, 0), (AWAY, 1)]));
    assert_eq!(sources(&world.ask([Ask::new(KEY, 2)])), [HOME, HOME]);
    assert_eq!(sources(&world.ask([Ask::new(KEY, 3)])), [HOME, AWAY, AWAY]);
}

#[test]
fn a_broadcast_is_even_and_exact_and_so_are_single_containers_over_time() {
    let mut world = world_with(80, 20, reach(Division::Even, &[(HOME, 0), (AWAY, 0)]));
    assert_eq!(sources(&world.ask([Ask::new(KEY, 4)])), [HOME, HOME, AWAY, AWAY]);
    let at_home = (0..20).filter(|_| sources(&world.ask([Ask::new(KEY, 1)])) == [HOME]).count();
    assert!((9..=11).contains(&at_home), "{at_home}");
}
