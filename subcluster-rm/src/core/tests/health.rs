use steelwool_model::Fitness::{self, Closed, Failed, Fit};
use steelwool_model::NodeReport;

use super::*;

const NODE_AGAIN: StreamId = StreamId(3);

impl World {
    /// The node changes, and has yet to say so.
    fn turn(&mut self, fitness: Fitness, report: &str) {
        self.condition = NodeCondition { fitness, report: report.into(), isolation: "cgroups v2".into() };
    }

    /// Says how many entries that added to the log.
    fn say(&mut self, stream: StreamId, fitness: Fitness, report: &str) -> usize {
        self.turn(fitness, report);
        self.rm.handle(self.now, Input::Node(stream, NodeRequest::Condition(self.condition.clone())));
        std::iter::from_fn(|| self.commit_one().then_some(())).count()
    }

    fn node(&mut self) -> NodeReport {
        let Answer::Nodes(mut nodes) = self.call(Call::Nodes) else { panic!() };
        nodes.remove(0)
    }

    fn node_updates(&mut self) -> Vec<(NodeState, String)> {
        let update = |event| match event {
            LegEvent::Node(node) => Some((node.state, node.condition.report)),
            _ => None,
        };
        self.events().into_iter().filter_map(update).collect()
    }
}

#[test]
fn a_node_that_is_not_fit_gets_nothing_and_is_blamed_until_it_mends() {
    for fitness in [Closed, Failed] {
        let mut world = World::new();
        world.say(NODE, fitness, "disk full\nfan dead");
        assert!(matches!(world.call(Call::Admit(admission())), Answer::Admit(AdmissionAnswer::Accepted)));
        assert_eq!(world.grants(), []);
        let (node, load) = (world.node(), world.rm.statistics().load.total());
        assert_eq!((node.state, &node.condition), (NodeState::Unhealthy, &world.condition));
        assert_eq!((load.nodes, load.unhealthy_nodes, load.free), (0, 1, Resources::ZERO));
        assert_eq!(
            world.report().diagnostics,
            "waiting in sc1 for the ApplicationMaster of 1 GiB and 1 vcore: node n could take it, but is \
             unhealthy: disk full; fan dead; mend what `steelwool node list --state unhealthy` shows, and the \
             nodes return by themselves"
        );

        world.say(NODE, Fit, "one disk of four is bad");
        assert_eq!(world.grants().len(), 1);
        let node = world.node();
        assert_eq!((node.state, &node.condition), (NodeState::Running, &world.condition));
    }
}

#[test]
fn a_condition_holds_from_the_hello_on_and_across_elections() {
    let mut world = World::with_master();
    world.turn(Closed, "hot");
    world.ask_while_busy(1);
    world.rm.handle(world.now, world.hello_on(NODE_AGAIN, 1));
    world.commit();
    let tasks = |world: &mut World| world.grants().iter().filter(|it| !it.container.is_master()).count();
    assert_eq!(tasks(&mut world), 0, "the earlier stream must not take work while the welcome waits");

    world.elect();
    world.hello(StreamId(4), 1);
    assert_eq!((tasks(&mut world), world.node_state()), (0, NodeState::Unhealthy));
    world.say(StreamId(4), Fit, "");
    assert_eq!(tasks(&mut world), 1);
}

#[test]
fn only_a_failure_and_its_end_are_logged_and_told_to_applications() {
    let mut world = World::with_master();
    let steps =
        [(Closed, 0), (Fit, 0), (Failed, 1), (Failed, 0), (Closed, 0), (Failed, 0), (Fit, 1), (Fit, 0)];
    for (step, (fitness, entries)) in steps.into_iter().enumerate() {
        assert_eq!(world.say(NODE, fitness, &format!("run {step}")), entries, "step {step}");
        assert_eq!(world.node().condition.report, format!("run {step}"));
    }
    assert_eq!(
        world.node_updates(),
        [(NodeState::Unhealthy, "run 2".into()), (NodeState::Running, "".into())]
    );
    let logged = |output: &Output| match output {
        Output::Fitness { condition, .. } => Some(condition.fitness),
        _ => None,
    };
    assert_eq!(world.take(logged), [Closed, Fit, Failed, Closed, Failed, Fit]);
}

#[test]
fn a_new_leader_knows_of_a_failure_and_tells_nobody_twice() {
    let mut world = World::with_master();
    world.say(NODE, Failed, "dead disk");
    world.elect();
    assert_eq!(
        (world.node_state(), world.rm.statistics().load.total().unhealthy_nodes),
        (NodeState::Unhealthy, 1)
    );
    let before = world.rm.snapshot();
    world.turn(Failed, "still dead");
    world.hello(NODE_AGAIN, 1);
    assert_eq!(world.rm.snapshot(), before);

    world.elect();
    world.turn(Fit, "");
    world.hello(StreamId(4), 1);
    world.events();
    let token = keys(1).master_token(APP.attempt(1), Generation::FIRST);
    world.give(Input::Leg(StreamId(5), LegRequest::OpenHome { token, session: None, cursor: 0 }));
    assert_eq!(
        world.node_updates(),
        [(NodeState::Unhealthy, "dead disk".into()), (NodeState::Running, "".into())]
    );
}

#[test]
fn a_lost_node_that_returns_failed_is_not_called_usable() {
    let mut world = World::new();
    world.give(Input::Leg(LEG, LegRequest::OpenSecondary { ticket: keys(2).sign(&ticket()), cursor: 0 }));
    world.give(Input::Leg(LEG, wanting(1, 1)));
    world.turn(Failed, "dead disk");
    world.hello(NODE_AGAIN, 2);
    assert_eq!(world.node_updates(), [(NodeState::Lost, "".into())]);
    world.say(NODE_AGAIN, Fit, "");
    assert_eq!(world.node_updates(), [(NodeState::Running, "".into())]);
}

#[test]
fn an_unhealthy_node_that_falls_silent_stays_unhealthy_until_it_is_lost() {
    let mut world = World::new();
    world.say(NODE, Closed, "hot");
    world.pass(EXPIRY * 2, true);
    world.pass(EXPIRY / 2, false);
    assert_eq!(world.node_state(), NodeState::Unhealthy);
    world.pass(EXPIRY, false);
    assert_eq!((world.node_state(), world.rm.statistics().load), (NodeState::Lost, Load::default()));
}
