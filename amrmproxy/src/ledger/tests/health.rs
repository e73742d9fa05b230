use steelwool_model::{NodeInfo, NodeReport, NodeState};

use super::*;

#[test]
fn a_share_leaves_a_subcluster_whose_nodes_turn_unhealthy() {
    let mut world = World::new(0, 0);
    world.ask([Ask::new(KEY, 8)]);
    world.change(HOME, |it| (it.is_unhealthy, it.free) = (true, 8));
    world.pass(seconds(2));
    assert_eq!((world.outstanding(), world.poll().headroom), (vec![0, 8], Resources::ZERO));
}

#[test]
fn an_ask_that_only_unhealthy_nodes_could_serve_waits_in_their_subcluster() {
    let gpu: Label = "gpu".parse().unwrap();
    let labelled = |mut ask: Ask| {
        ask.label = Some(gpu.clone());
        ask
    };
    let cases = [
        (Some(gpu.clone()), vec![labelled(Ask::new(KEY, 2))]),
        (Some(gpu.clone()), vec![labelled(gang(2))]),
        (None, vec![strict(2), on("node2", 2)]),
    ];
    for (label, asks) in cases {
        let mut world = World::new(8, 8);
        world.change(AWAY, |it| (it.is_unhealthy, it.label) = (true, label));
        world.ask(asks);
        world.pass(seconds(90));
        assert_eq!((world.outstanding(), world.at(AWAY).withdrawals), (vec![0, 2], 0));
        world.change(AWAY, |it| it.is_unhealthy = false);
        assert_eq!(sources(&world.poll()), [AWAY; 2]);
    }
}

#[test]
fn a_node_that_flaps_between_two_calls_is_told_once_as_unusable_and_ends_in_its_last_state() {
    let mut world = World::new(1, 0);
    let update = |state| {
        let (name, web_address, rack) = Default::default();
        LegEvent::Node(NodeReport {
            info: NodeInfo {
                id: "node1:1".parse().unwrap(),
                name,
                web_address,
                capacity: SIZE,
                rack,
                label: None,
                spot: false,
            },
            subcluster: "sc1".parse().unwrap(),
            state,
            used: Resources::ZERO,
            containers: 0,
            last_heard: None,
            drain_deadline: None,
            condition: Default::default(),
        })
    };
    let states = [NodeState::Unhealthy, NodeState::Running];
    world.change(HOME, |it| it.events.extend(states.repeat(100).into_iter().map(update)));
    assert_eq!(world.poll().updated_nodes.iter().map(|node| node.state).collect::<Vec<_>>(), states);
}
