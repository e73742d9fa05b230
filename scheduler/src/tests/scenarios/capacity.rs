//! Trees as a `capacity-scheduler.xml` gives them.

use std::collections::BTreeMap;

use steelwool_model::Resources;
use steelwool_model::leg::AskId;
use steelwool_model::queues::{Allotment, AutoCreate, Order, Policy, Portion, Queue, Sizing, UserLimits};

use crate::tests::script::{above, at_most, gib, gpu, node, path, percent, tree, weight};
use crate::tests::world::World;
use crate::{Demand, Wish};

/// Hadoop's defaults: steps of 1 GiB, and only memory counts.
fn hadoop() -> Policy {
    let sizing = Sizing { minimum: gib(1), step: gib(1), counts_vcores: false, ..Sizing::default() };
    Policy { sizing, ..Policy::default() }
}

fn limiting_users(minimum: f64, factor: f64, queue: Queue) -> Queue {
    let user_limits = Some(UserLimits { minimum, factor: Some(factor), weights: BTreeMap::new() });
    Queue { user_limits, order: Order::Fifo, ..queue }
}

/// 400 GiB, of which `team` is guaranteed 100.
fn team_of_100_gib(minimum: f64, factor: f64) -> World {
    World::with(hadoop(), [limiting_users(minimum, factor, percent("team", 25)), percent("rest", 75)])
        .nodes(1, 400)
}

#[test]
fn guarantees_and_maxima_multiply_down_the_tree() {
    let dev =
        above(at_most(75, percent("dev", 60)), [at_most(80, percent("eng", 50)), percent("science", 50)]);
    let mut world = World::new([dev, percent("prod", 40)]).nodes(1, 100);
    let eng = world.run("dev.eng", 100, gib(1));
    assert_eq!(world.held([eng]), [60]);

    let (science, prod) = (world.job("dev.science", 100, gib(1)), world.job("prod", 100, gib(1)));
    world.finish(eng, 60);
    assert_eq!(world.held([eng, science, prod]), [30, 30, 40]);
}

#[test]
fn weights_of_3_2_and_5_get_as_many_tenths() {
    let mut world = World::new([weight("a", 3), weight("b", 2), weight("c", 5)]).nodes(2, 10);
    let jobs = ["a", "b", "c"].map(|queue| world.job(queue, 20, gib(1)));
    assert_eq!(world.held(jobs), [6, 4, 10]);
}

#[test]
fn absolute_amounts_come_first_then_percentages_then_weights() {
    let absolute = Queue { allotment: Allotment::new(Portion::Absolute(16 * 1024)), ..Queue::new("a") };
    let mut world = World::with(hadoop(), [absolute, percent("b", 75), weight("c", 1)]).nodes(4, 8);
    let jobs = ["a", "b", "c"].map(|queue| world.job(queue, 32, gib(1)));
    assert_eq!(world.held(jobs), [16, 12, 4]);
}

#[test]
fn a_tie_goes_to_the_larger_guarantee_and_a_queue_without_one_goes_last() {
    let mut world = World::new([percent("none", 0), percent("small", 30), percent("large", 70)]).nodes(1, 1);
    let [none, small, large] = ["none", "small", "large"].map(|queue| world.job(queue, 1, gib(1)));
    assert_eq!(world.held([none, small, large]), [0, 0, 1]);
    world.finish(large, 1);
    assert_eq!(world.held([none, small]), [0, 1]);
    world.finish(small, 1);
    assert_eq!(world.held([none]), [1]);
}

#[test]
fn a_queues_priority_decides_only_on_the_same_side_of_the_guarantee() {
    let queues =
        vec![percent("plain", 25), Queue { priority: 1, ..percent("urgent", 25) }, percent("idle", 50)];
    let root = Queue { order: Order::PriorityUtilization, ..Queue::root(queues) };
    let mut world = World::of(tree(Policy::default(), root)).nodes(1, 8);
    let jobs = ["plain", "urgent"].map(|queue| world.job(queue, 8, gib(1)));
    assert_eq!(world.held(jobs), [2, 6]);
}

#[test]
fn a_fifo_leaf_serves_the_higher_priority_and_then_the_earlier_arrival() {
    let mut world = World::new([Queue { order: Order::Fifo, ..Queue::new("q") }]).nodes(1, 6);
    let [first, second, third] = [(); 3].map(|()| world.job("q", 4, gib(1)));
    world.reposition(third, path("q"), 5);
    assert_eq!(world.held([first, second, third]), [2, 0, 4]);
}

#[test]
fn within_an_application_the_lower_priority_number_goes_first() {
    let mut world = World::new([Queue::new("q")]).nodes(1, 3);
    let job = world.submit("q", "ann");
    for (ask, priority) in [(1, 20), (2, 5), (3, 10)] {
        let demand = Demand { priority, ask: Some(AskId(ask)), size: gib(1), label: None };
        world.wish(job, &demand, Wish::count(2));
    }
    world.settle();
    assert_eq!(world.facts.containers_of(job).map(|it| it.demand.priority).collect::<Vec<_>>(), [5, 5, 10]);
}

#[test]
fn vcores_limit_a_node_unless_only_memory_counts() {
    for (policy, expected) in [(Policy::default(), 2), (hadoop(), 8)] {
        let mut world = World::with(policy, [Queue::new("q")]);
        world.add_node(node("n1", Resources::new(8192, 2)));
        let job = world.job("q", 10, gib(1));
        assert_eq!(world.held([job]), [expected]);
    }
}

#[test]
fn a_further_resource_is_counted_like_the_others() {
    let mut world = World::new([Queue::new("q")]).nodes(1, 8);
    world.add_node(node("cuda", Resources::new(8192, 8).with(&gpu(), 2)));
    let job = world.job("q", 3, gib(1).with(&gpu(), 1));
    assert_eq!(world.hosts(job), ["cuda", "cuda"]);
    assert_eq!(world.why(job), "no node has that much free, with 2 of 2 yarn.io/gpu in use");
}

#[test]
fn the_user_limit_is_41_for_two_who_hold_40_and_26_for_five_who_hold_20() {
    for (users, each, limit) in [(2, 40, 41), (5, 20, 26)] {
        let mut world = team_of_100_gib(0.25, 2.0);
        world.run("rest", 1, gib(400 - users * each));
        for user in 0..users {
            let job = world.submit("team", &format!("user{user}"));
            world.ask(job, Wish::count(2), gib(each));
        }
        let team = &world.status("team").partitions[0];
        assert_eq!(team.used.memory_mib, users * each * 1024);
        assert_eq!(team.user_limit.as_ref().unwrap().memory_mib, limit * 1024);
    }
}

#[test]
fn a_lone_user_stops_one_container_past_the_guarantee_times_the_factor() {
    for (factor, limit) in [(2.0, 200), (1.0, 100)] {
        let mut world = team_of_100_gib(0.25, factor);
        let job = world.job("team", 40, gib(10));
        assert_eq!(world.held([job]), [limit + 10]);
    }
}

#[test]
fn a_user_at_their_limit_is_passed_over_for_a_later_one() {
    let mut world = World::with(hadoop(), [limiting_users(0.5, 1.0, percent("q", 100))]).nodes(1, 20);
    let jobs = ["ann", "ann", "bob"].map(|user| world.submit("q", user));
    jobs.iter().for_each(|job| world.ask(*job, Wish::count(20), gib(1)));
    assert_eq!(world.held(jobs), [11, 0, 9]);
}

#[test]
fn masters_of_2_gib_make_five_applications_in_a_queue_of_40_percent_and_two_for_a_user() {
    let team = Queue { master_share: Some(0.1), ..limiting_users(1.0, 1.0, percent("team", 40)) };
    let mut world = World::with(hadoop(), [team, percent("rest", 60)]).nodes(10, 10);
    let jobs = ["ann", "ann", "ann", "bob", "bob", "cat", "cat"]
        .map(|it| world.submit_with_master("team", it, gib(2)));
    assert_eq!(world.held(jobs), [2, 2, 0, 2, 2, 2, 0]);
    let team = &world.status("team").partitions[0];
    assert_eq!(
        [&team.master_limit, &team.user_master_limit].map(|it| it.as_ref().unwrap().memory_mib),
        [10_240, 4096]
    );

    world.end(jobs[0]);
    assert_eq!(world.held([jobs[2], jobs[6]]), [2, 0]);
}

#[test]
fn the_first_master_of_a_queue_always_starts() {
    let mut world = World::new([Queue { master_share: Some(0.1), ..Queue::new("q") }]).nodes(1, 10);
    let jobs = [(); 2].map(|()| world.submit_with_master("q", "ann", gib(4)));
    assert_eq!(world.held(jobs), [4, 0]);
}

#[test]
fn the_lowest_running_limit_on_the_path_holds() {
    let parent = Queue { max_running: Some(2), ..Queue::parent("p", vec![Queue::new("a"), Queue::new("b")]) };
    let mut world = World::new([parent]).nodes(1, 100);
    let jobs = ["p.a", "p.a", "p.b"].map(|queue| world.submit_with_master(queue, "ann", gib(1)));
    assert_eq!(world.held(jobs), [1, 1, 0]);
    world.end(jobs[0]);
    assert_eq!(world.held([jobs[2]]), [1]);
}

#[test]
fn applications_beyond_a_queues_limits_are_refused() {
    let limited =
        Queue { max_applications: Some(1000), max_applications_per_user: Some(600), ..percent("q", 10) };
    let mut world = World::new([limited]);
    let (queue, ann, bob) = (path("q"), "ann".parse().unwrap(), "bob".parse().unwrap());
    (0..600).for_each(|_| _ = world.submit_with_master("q", "ann", gib(1)));
    let refusal =
        |user, promised| world.scheduler.refusal(&queue, user, std::iter::repeat_n((&queue, &bob), promised));
    assert_eq!(
        refusal(&ann, 0).unwrap(),
        "user ann has their limit of 600 applications in queue root.q; wait for one to end"
    );
    assert_eq!(refusal(&bob, 399), None);
    assert_eq!(
        refusal(&bob, 400).unwrap(),
        "queue root.q holds its limit of 1000 applications; wait for one to end"
    );
}

#[test]
fn a_parent_makes_so_many_queues_and_each_lasts_while_it_has_applications() {
    let auto_create = Some(AutoCreate { leaf: Box::new(Queue::new("")), parent: None, max_queues: 2 });
    let mut world = World::new([Queue { auto_create, ..Queue::parent("users", Vec::new()) }]).nodes(1, 8);
    let jobs = ["users.ann", "users.bob"].map(|queue| world.job(queue, 8, gib(1)));
    assert_eq!(world.held(jobs), [4, 4]);

    let refusal =
        |world: &World| world.scheduler.refusal(&path("users.cat"), &"cat".parse().unwrap(), [].into_iter());
    assert_eq!(
        refusal(&world).unwrap(),
        "queue root.users has made its limit of 2 queues, so not root.users.cat; wait for one to empty"
    );
    world.remove(jobs[0]);
    assert_eq!(refusal(&world), None);
}

#[test]
fn a_removed_queue_drains_on_room_that_no_other_wants() {
    let mut world = World::new([Queue::new("kept")]).nodes(1, 8);
    let (removed, kept) = (world.job("removed", 8, gib(1)), world.job("kept", 6, gib(1)));
    assert_eq!(world.held([removed, kept]), [2, 6]);
}

#[test]
fn a_moved_application_takes_its_containers_along_and_obeys_its_new_queue() {
    let mut world = World::new([at_most(50, percent("a", 50)), at_most(25, percent("b", 25))]).nodes(1, 8);
    let (moved, left) = (world.run("a", 8, gib(1)), world.run("a", 8, gib(1)));
    world.reposition(moved, path("b"), 0);
    assert_eq!(world.held([moved, left]), [4, 4]);
    world.finish(moved, 3);
    assert_eq!(world.held([moved]), [2]);
}

#[test]
fn a_users_early_application_does_not_bring_their_later_one_forward() {
    let mut world = World::with(hadoop(), [limiting_users(1.0, 1.0, percent("q", 100))]).nodes(1, 4);
    let jobs = ["ann", "bob", "ann"].map(|user| world.submit("q", user));
    jobs.iter().zip([8, 4, 4]).for_each(|(job, size)| world.ask(*job, Wish::count(1), gib(size)));
    assert_eq!(world.held(jobs), [0, 4, 0]);
}

#[test]
fn a_maximum_holds_with_more_sizes_than_the_index_tells_apart() {
    let mut world = World::new([at_most(50, percent("q", 50))]).nodes(1, 16);
    let job = world.submit("q", "ann");
    (0..100).for_each(|odd| world.ask(job, Wish::count(1), Resources::new(9 * 1024 + odd, 1)));
    world.ask(job, Wish::count(10), gib(1));
    assert_eq!(world.held([job]), [8]);
}

#[test]
fn a_small_ask_is_spread_and_a_large_one_goes_in_short_runs() {
    let most_on_a_node = |node_gib, count| {
        let mut world = World::new([Queue::new("q")]).nodes(200, node_gib);
        let (id, mut counts) = (world.job("q", count, gib(1)), BTreeMap::<_, u64>::new());
        world.hosts(id).into_iter().for_each(|host| *counts.entry(host).or_default() += 1);
        assert_eq!(counts.values().sum::<u64>(), count);
        counts.into_values().max().unwrap()
    };
    assert_eq!([most_on_a_node(100, 32), most_on_a_node(100, 600), most_on_a_node(12, 300)], [1, 16, 3]);
}
