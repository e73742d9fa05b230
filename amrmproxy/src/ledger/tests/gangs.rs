use super::*;

/// A gang of 4 that the home has granted, though the ledger has heard of only 2.
fn half_heard() -> World {
    let mut world = World::new(4, 0);
    world.at(HOME).sends_up_to = Some(2);
    assert_eq!(world.ask([gang(4)]).granted, []);
    world
}

#[test]
fn a_gang_goes_whole_to_a_leg_with_room_and_is_never_split() {
    let mut world = World::new(3, 4);
    assert_eq!(sources(&world.ask([gang(4)])), [AWAY; 4]);
    world.change(AWAY, |it| it.free = 3);
    assert_eq!(world.ask([gang(5)]).granted, []);
    world.pass(seconds(59));
    assert_eq!(world.outstanding(), [0, 5]);
    world.pass(seconds(1));
    assert_eq!(
        (world.outstanding(), world.at(AWAY).withdrawals),
        (vec![5, 5], 0),
        "that leg may never fit it"
    );
    world.change(HOME, |it| it.free = 5);
    assert_eq!((sources(&world.poll()), world.outstanding()), (vec![HOME; 5], vec![0, 0]));
}

#[test]
fn the_applications_tag_makes_every_ask_a_gang() {
    let mut world = World::new(4, 5);
    world.change_terms(|terms| terms.gang = true);
    assert_eq!(sources(&world.ask([Ask::new(KEY, 5)])), [AWAY; 5]);
}

#[test]
fn a_gang_moves_only_once_its_withdrawal_is_confirmed() {
    let mut world = World::new(0, 0);
    world.ask([gang(4)]);
    world.change(HOME, |it| it.free = 4);
    world.at(AWAY).is_mute = true;
    world.pass(seconds(2));
    assert_eq!(world.totals(), [0, 0]);
    world.change(AWAY, |it| it.is_mute = false);
    assert_eq!(sources(&world.poll()), [HOME; 4]);
}

#[test]
fn a_gang_stays_with_a_full_leg_when_the_other_has_room_that_it_may_not_give() {
    let mut world = World::new(0, 0);
    world.ask([gang(4)]);
    world.change(HOME, |it| (it.free, it.limit) = (8, Some(3)));
    world.pass(seconds(120));
    assert_eq!((world.outstanding(), world.at(AWAY).withdrawals), (vec![4, 4], 0));
}

#[test]
fn a_gang_that_is_held_back_is_also_put_to_a_leg_that_could_make_room() {
    let mut world = World::new(0, 8);
    world.at(AWAY).limit = Some(0);
    world.ask([gang(4)]);
    world.pass(seconds(3));
    assert_eq!(world.outstanding(), [4, 4]);
    world.ask([gang(2)]);
    assert_eq!(world.outstanding(), [0, 2], "no leg goes on gathering for the old count");
}

#[test]
fn a_gang_moves_at_most_once_to_each_leg_that_only_claims_room() {
    let mut world = World::new(8, 8);
    let blacklist = ["node1", "node2"].map(Place::new).to_vec();
    world.request(|it| (it.asks, it.blacklist) = (vec![gang(4)], blacklist)).unwrap();
    world.pass(seconds(600));
    assert_eq!((world.at(HOME).withdrawals, world.at(AWAY).withdrawals), (1, 0));
    world.request(|it| it.unblacklist.push(Place::new("node1"))).unwrap();
    assert_eq!(sources(&world.poll()), [HOME; 4]);
}

#[test]
fn a_gang_whose_news_comes_in_pieces_is_delivered_in_one_reply() {
    let mut world = half_heard();
    assert_eq!(world.try_allocate(1, |it| it.wait = seconds(20)), None, "half a gang is no news");
    world.change(HOME, |it| it.sends_up_to = None);
    assert_eq!(sources(&world.take_allocation().unwrap().unwrap()), [HOME; 4]);
}

#[test]
fn a_successor_releases_what_its_predecessor_withheld_and_delivers_a_whole_gang() {
    let mut world = half_heard();
    world.at(HOME).sends_up_to = None;
    world.restart();
    world.pass(seconds(2));
    let granted: BTreeSet<_> = world.poll().granted.iter().map(|grant| grant.container).collect();
    assert_eq!((granted.len(), granted), (4, world.at(HOME).running()));
}

#[test]
fn a_gang_leaves_a_silent_leg_and_no_member_from_there_is_delivered() {
    let mut world = half_heard();
    world.change(AWAY, |it| it.free = 4);
    world.pass(seconds(3));
    world.change(HOME, |it| it.sends_up_to = None);
    assert_eq!(sources(&world.poll()), [AWAY; 4]);
    assert_eq!(world.at(HOME).running(), BTreeSet::new());
}

#[test]
fn a_member_that_ends_before_delivery_is_replaced_or_else_the_rest_are_released() {
    for has_room in [true, false] {
        let mut world = World::new(0, 0);
        world.ask([gang(4)]);
        world.change(AWAY, |it| it.free = 4);
        world.change(AWAY, |it| {
            it.end(grant(AWAY, 2).container);
            it.free = has_room.into();
        });
        let allocation = world.poll();
        assert_eq!((allocation.granted.len(), allocation.ended.len()), (if has_room { 4 } else { 0 }, 0));
        world.pass(seconds(1));
        let expected = if has_room { (4, vec![0, 0]) } else { (0, vec![0, 4]) };
        assert_eq!((world.at(AWAY).running().len(), world.outstanding()), expected);
    }
}

#[test]
fn a_change_of_count_applies_to_a_gang_that_is_granted_but_not_delivered() {
    for (count, delivered, running) in [(2, 2, 2), (5, 5, 5), (6, 0, 0), (0, 0, 0)] {
        let mut world = World::new(0, 0);
        world.ask([gang(4)]);
        world.change(AWAY, |it| it.free = 5);
        assert_eq!(sources(&world.ask([gang(count)])), vec![AWAY; delivered]);
        world.pass(seconds(1));
        assert_eq!(world.at(AWAY).running().len(), running);
    }
}

#[test]
fn a_gang_that_no_subcluster_could_hold_is_refused_but_silent_nodes_count() {
    let mut world = World::new(8, 8);
    let error = world.request(|it| it.asks.push(gang(9))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidResources);
    assert_eq!(
        error.message(),
        "a gang of 9 containers of 1 GiB and 1 vcore must run in one subcluster, and none that it may use has room for more \
         than 8 even when empty; ask for fewer or smaller containers, or add nodes"
    );
    world.change(AWAY, |it| it.silent_nodes = 1);
    world.ask([gang(9)]);
    world.change(AWAY, |it| it.silent_nodes = 0);
    world.ask([gang(9)]);
    assert_eq!(world.outstanding(), [9, 0], "it was accepted once, and waits where it is explained");
}
