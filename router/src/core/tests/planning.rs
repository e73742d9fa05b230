use steelwool_model::queues::{Fallback, PlacementRule, Policy, Queue, QueueConfig, RuleAction, RuleFilter};

use super::*;

fn rule(filter: RuleFilter, queue: &str) -> PlacementRule {
    let action = RuleAction::Place { queue: queue.to_owned(), create: false, otherwise: Fallback::Skip };
    PlacementRule { filter, action }
}

fn store_tree(world: &mut World, placement: &[PlacementRule], leaves: &[&str]) {
    let policy = Policy { placement: placement.to_vec(), placement_overrides: true, ..Policy::default() };
    let root = Queue::root(leaves.iter().map(|name| Queue::new(*name)).collect());
    world.tree.config = QueueConfig::new(policy, root).unwrap();
}

/// The Router has this tree already.
fn world_with(placement: &[PlacementRule], leaves: &[&str]) -> World {
    let mut world = World::new(&[8]);
    store_tree(&mut world, placement, leaves);
    world.directory.adopt_queues(world.tree.clone());
    world
}

fn by_group() -> World {
    world_with(&[rule(RuleFilter::Group("eng".into()), "etl")], &["default", "etl"])
}

fn spec_for(queue: &str) -> ApplicationSpec {
    let mut spec = spec();
    spec.queue = queue.to_owned();
    spec
}

fn queue(world: &World) -> &str {
    world.rows[&APP].submission.placed.queue.as_str()
}

#[test]
fn the_usual_submission_costs_no_refresh_and_no_lookup() {
    for name in ["default", "etl", "root.etl"] {
        let mut world = world_with(&[], &["default", "etl"]);
        world.submit(spec_for(name)).unwrap();
        assert_eq!((world.refreshes, world.lookups), (0, 0));
    }
}

#[test]
fn a_queue_that_another_router_has_just_added_is_neither_refused_nor_passed_over() {
    let lenient = [rule(RuleFilter::Any, "%specified"), rule(RuleFilter::Any, "%default")];
    for rules in [&[][..], &lenient] {
        let mut world = world_with(rules, &["default"]);
        store_tree(&mut world, rules, &["default", "etl"]);
        world.submit(spec_for("etl")).unwrap();
        assert_eq!((queue(&world), world.refreshes), ("root.etl", 1));
    }
}

#[test]
fn without_the_store_there_is_no_final_refusal() {
    let mut world = World::new(&[8]);
    world.store_down = true;
    assert!(world.submit(spec_for("etl")).unwrap_err().is_retriable());
}

#[test]
fn a_failed_lookup_places_nothing_and_is_tried_again() {
    let mut world = by_group();
    let error = world.submit(spec()).unwrap_err();
    assert!(error.is_retriable() && error.message().ends_with("no groups today"), "{error}");
    assert!(world.rows.is_empty());

    let mut driver = world.submission();
    let wait = world.run_until(&mut driver, Reply::Ready, |step| matches!(step, Step::Wait(_)));
    world.groups = Some(vec!["eng".into()]);
    let ready = world.perform(wait);
    world.resume(&mut driver, ready).unwrap();
    assert_eq!(queue(&world), "root.etl");
}

#[test]
fn a_repeat_succeeds_whatever_has_become_of_the_groups_and_the_tree() {
    let mut world = by_group();
    world.groups = Some(vec!["eng".into()]);
    world.submit(spec()).unwrap();
    for groups in [None, Some(Vec::new())] {
        world.groups = groups;
        world.submit(spec()).unwrap();
    }
    store_tree(&mut world, &[], &["other"]);
    world.directory.adopt_queues(world.tree.clone());
    world.submit(spec()).unwrap();
    assert_eq!((queue(&world), world.runs()), ("root.etl", vec![1]));
}

#[test]
fn a_labelled_master_waits_for_a_subcluster_that_has_the_label() {
    let (mut world, mut labelled) = (World::new(&[60, 8]), spec());
    let gpu: steelwool_model::Label = "gpu".parse().unwrap();
    world.tree.labels.exclusive.insert(gpu.clone(), true);
    labelled.label = Some(gpu.clone());
    let error = world.submit(labelled.clone()).unwrap_err();
    assert!(error.is_retriable() && error.message().contains("a node labelled gpu"), "{error}");

    let load = &mut world.home(2).summary().load;
    load.labelled.insert(gpu, load.unlabelled.clone());
    world.submit(labelled).unwrap();
    assert_eq!(world.runs(), [0, 1]);
}
