//! What the log and the leader add to the scheduler: whole gangs, whole trees, warnings and reasons.

use steelwool_model::presence::Intervention;
use steelwool_model::queues::{
    Bound, LabelChange, PerResource, Policy, Preemption, Queue, QueueConfig, QueueTree,
};

use super::*;

const OTHER: ApplicationId = ApplicationId { timestamp: 1, number: 2 };

fn tree(version: u64, policy: Policy, queues: Vec<Queue>) -> QueueTree {
    QueueTree {
        version,
        config: QueueConfig::new(policy, Queue::root(queues)).unwrap(),
        ..QueueTree::default()
    }
}

fn adopting(tree: QueueTree) -> Input {
    Input::Router(MembershipReply::Queues(Arc::new(tree)))
}

fn capped(name: &str, fraction: f64) -> Queue {
    let mut queue = Queue::new(name);
    queue.allotment.maximum = PerResource::all(Bound::OfParent(fraction));
    queue
}

fn other_in(queue: &str) -> Admission {
    let mut spec = admission().submission.spec.clone();
    spec.queue = queue.into();
    admission_of(OTHER, spec)
}

fn warnings(world: &mut World) -> Option<Vec<ContainerId>> {
    let listed = |output: &Output| match output {
        Output::Leg(LEG, LegReply::News(news)) => {
            Some(news.preempted.iter().map(|it| it.container).collect())
        }
        _ => None,
    };
    world.take(listed).pop()
}

#[test]
fn a_gang_whose_size_changes_while_it_is_proposed_is_granted_only_at_its_new_size() {
    let mut world = World::with_master();
    world.rm.handle(world.now, Input::Leg(LEG, wanting_as(1, 2, true)));
    world.advance();
    world.rm.handle(world.now, Input::Leg(LEG, wanting_as(2, 3, true)));
    world.commit();
    assert_eq!(world.orders().iter().map(|orders| orders.grants.len()).collect::<Vec<_>>(), [3]);
}

#[test]
fn nothing_is_granted_under_a_tree_that_the_log_is_about_to_replace() {
    let mut world = World::with_master();
    world.ask_while_busy(3);
    world.give(adopting(tree(1, Policy::default(), vec![capped("default", 0.5)])));
    assert_eq!(world.grants().len(), 1);
    world.give(adopting(tree(2, Policy::default(), vec![capped("default", 0.75)])));
    assert_eq!(world.grants().len(), 1);
}

#[test]
fn a_victim_is_warned_and_ends_as_preempted_after_a_whole_grace_period_under_one_leader() {
    let mut world = World::with_master();
    let preemption = Some(Preemption { grace: Duration::from_secs(3), ..Preemption::default() });
    world.give(adopting(tree(
        1,
        Policy { preemption, ..Policy::default() },
        vec![Queue::new("default"), Queue::new("b")],
    )));
    world.give(Input::Leg(LEG, wanting(1, 3)));
    let newest = world.grants().pop().unwrap().container;
    world.call(Call::Admit(other_in("b")));
    world.pass(Duration::from_secs(3), true);
    assert_eq!((warnings(&mut world), world.orders()), (Some(vec![newest]), vec![]));

    world.elect();
    world.hello(NODE, 1);
    world.orders();
    world.pass(Duration::from_secs(3), true);
    assert_eq!(world.orders(), []);
    world.pass(Duration::from_secs(1), true);
    let stops: Vec<_> = world.orders().into_iter().flat_map(|orders| orders.stop).collect();
    assert_eq!(
        stops.iter().map(|end| (end.container, end.status)).collect::<Vec<_>>(),
        [(newest, ExitStatus(-102))]
    );
    world.end(newest, ExitStatus::PREEMPTED);
    assert_eq!(world.grants()[0].container.application(), OTHER);
    let lost = world.report().usage.preempted;
    assert_eq!((lost.tasks, lost.masters, lost.resources, lost.vcore_seconds), (1, 0, GIB, 7));
}

#[test]
fn a_waiting_master_says_why_in_its_diagnostics_and_starts_once_it_is_moved() {
    let mut world = World::new();
    let closed = Queue { max_running: Some(0), ..Queue::new("default") };
    world.give(adopting(tree(1, Policy::default(), vec![closed, Queue::new("b")])));
    world.call(Call::Admit(admission()));
    assert_eq!(
        world.report().diagnostics,
        "waiting in sc1 for the ApplicationMaster of 1 GiB and 1 vcore: queue root.default is at its limit of \
         0 running applications; wait for one to end, move to another queue, or have the limit raised"
    );
    world.call(Call::Intervene(APP, Intervention::Move(QueuePath::root().child("b"))));
    assert_eq!((world.grants().len(), world.report().queue.as_str()), (1, "root.b"));
}

#[test]
fn admissions_that_share_a_batch_cannot_overfill_a_queue() {
    let mut world = World::new();
    let small = Queue { max_applications: Some(1), ..Queue::new("default") };
    world.give(adopting(tree(1, Policy::default(), vec![small])));
    world.rm.handle(world.now, Input::Call(CallId(1), Call::Admit(admission())));
    world.give(Input::Call(CallId(2), Call::Admit(other_in("default"))));
    let answers = world.take(|output| match output {
        Output::Answer(_, Ok(Answer::Admit(answer))) => Some(answer.clone()),
        _ => None,
    });
    let reason =
        "in subcluster sc1, queue root.default holds its limit of 1 applications; wait for one to end";
    assert_eq!(answers, [AdmissionAnswer::Accepted, AdmissionAnswer::Refused(reason.into())]);
}

#[test]
fn a_guest_follows_its_homes_latest_move_and_no_earlier_one() {
    let mut world = World::new();
    world.give(adopting(tree(
        1,
        Policy::default(),
        vec![capped("default", 0.25), capped("b", 0.5), Queue::new("c")],
    )));
    world.give(Input::Leg(LEG, LegRequest::OpenSecondary { ticket: keys(2).sign(&ticket()), cursor: 0 }));
    world.give(Input::Leg(LEG, wanting(1, 4)));
    for (revision, queue) in [(2, "b"), (1, "c")] {
        let position = Some(Position { revision, queue: QueuePath::root().child(queue), priority: 0 });
        world.give(Input::Fates(vec![Fate {
            application: APP,
            generation: Generation::FIRST,
            attempt: Some(1),
            position,
        }]));
    }
    assert_eq!(world.grants().len(), 2);
}

#[test]
fn a_node_that_is_given_a_label_keeps_its_containers_and_takes_no_more_unlabelled_ones() {
    let mut world = World::with_master();
    let label: steelwool_model::Label = "gpu".parse().unwrap();
    let mut labelled = tree(1, Policy::default(), vec![Queue::new("default")]);
    labelled.labels =
        (labelled.labels.changed(LabelChange::Define { label: label.clone(), exclusive: true }))
            .and_then(|labels| {
                labels.changed(LabelChange::Assign { nodes: vec!["n".into()], label: Some(label.clone()) })
            })
            .unwrap();
    world.give(adopting(labelled));
    world.give(Input::Leg(LEG, wanting(1, 1)));
    assert_eq!(world.orders(), []);
    assert_eq!(world.rm.statistics().load.labelled[&label].free, GIB.times(3));
}
