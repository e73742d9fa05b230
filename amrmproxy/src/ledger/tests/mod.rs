//! Scenarios for one ledger, whose legs are played by hand. The simulation covers it under faults.

mod gangs;
mod health;
mod moves;
mod places;
mod properties;
mod reach;
mod subcluster;
mod terms;
mod world;

use steelwool_model::leg::{LegEvent, LegReply};
use steelwool_model::{
    AllocateRequest, Ask, ContainerEnd, ErrorKind, ExitStatus, Label, Preempted, Registration, Resources,
};

use self::world::*;
use super::*;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A short life, for the tests of the journal's file.
pub(crate) fn sample_records() -> Vec<Record> {
    let mut world = World::new(2, 2);
    world.allocate(0, Some(5));
    world.allocate(1, Some(0));
    world.records
}

#[test]
fn an_ask_is_split_by_headroom_and_granted_in_the_call_that_makes_it() {
    let mut world = World::new(2, 4);
    let allocation = world.allocate(0, Some(3));
    assert_eq!(sources(&allocation), [HOME, AWAY, AWAY]);
    assert_eq!(allocation.node_tokens.len(), 2);
    assert_eq!((allocation.response_id, allocation.nodes, allocation.headroom), (1, 2, SIZE.times(3)));
    assert_eq!(world.totals(), [0, 0], "a settled ask is forgotten");
}

#[test]
fn lowering_an_ask_lowers_it_in_every_subcluster() {
    let mut world = World::new(0, 0);
    world.allocate(0, Some(10));
    assert_eq!(world.totals(), [5, 5]);
    world.allocate(1, Some(10));
    assert_eq!(world.totals(), [5, 5], "saying it again changes nothing");
    world.allocate(2, Some(1));
    assert_eq!(world.totals(), [0, 1]);
}

#[test]
fn a_count_of_0_cancels_an_ask_in_every_subcluster() {
    let mut world = World::new(0, 0);
    world.allocate(0, Some(10));
    world.allocate(1, Some(0));
    assert_eq!(world.totals(), [0, 0]);
}

#[test]
fn a_repeated_call_gets_the_same_reply_and_its_newer_count_allows_for_that_reply() {
    let mut world = World::new(8, 0);
    let lost = world.allocate(0, Some(3));
    assert_eq!(world.allocate(0, Some(4)), lost);
    assert_eq!(sources(&world.allocate(1, None)), [HOME]);
    assert_eq!(world.try_allocate(7, |_| {}).unwrap().unwrap_err().kind(), ErrorKind::OutOfSequence);
}

#[test]
fn a_successor_replays_the_last_reply_and_goes_on_from_there() {
    let mut world = World::new(1, 1);
    let lost = world.allocate(0, Some(3));
    assert_eq!(sources(&lost), [HOME, AWAY]);
    world.at(HOME).free = 5;
    world.restart();
    assert_eq!(world.allocate(0, Some(3)), lost);
    assert_eq!(sources(&world.allocate(1, None)), [HOME]);
    assert_eq!(world.allocate(2, None).granted, []);
}

#[test]
fn a_leg_that_has_ended_ends_its_containers_and_takes_no_more_asks() {
    for (from, reply, why) in [
        (AWAY, LegReply::Closed(Closure::Ended("it expired".into())), "it expired"),
        (HOME, LegReply::SecondaryLost(SubclusterNumber(AWAY)), "it was lost"),
    ] {
        let mut world = World::new(0, 1);
        let container = world.allocate(0, Some(1)).granted[0].container;
        world.reply(from, reply);
        let why = format!("subcluster number 2 gave up the application's containers: {why}");
        let end = ContainerEnd::new(container, ExitStatus::ABORTED, &why);
        assert_eq!(world.allocate(1, Some(4)).ended, [end]);
        assert_eq!(world.totals()[0], 4);
    }
}

#[test]
fn a_size_that_fits_no_node_is_refused_and_changes_nothing() {
    let mut world = World::new(8, 8);
    let huge = AskKey { size: SIZE.times(9), ..KEY };
    let error =
        world.try_allocate(0, |it| it.asks = vec![Ask::new(KEY, 1), Ask::new(huge, 1)]).unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidResources);
    assert_eq!(world.allocate(0, None).granted, []);
}

#[test]
fn a_long_poll_is_held_until_there_is_news_or_the_attempt_ends() {
    let mut world = World::new(0, 0);
    assert_eq!(world.try_allocate(0, |it| it.wait = Duration::from_secs(20)), None);
    world.pass(Duration::from_secs(10));
    assert_eq!(world.answers, []);
    world.reply(HOME, LegReply::Closed(Closure::Ended("killed by user ada".into())));
    world.settle();
    let error = world.answers.pop().unwrap().unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::AttemptNotFound, "killed by user ada"));
}

/// An attempt whose predecessor left one container in each subcluster.
fn heir() -> World {
    let mut world = World::unregistered(0, 0);
    for number in [HOME, AWAY] {
        world.at(number).events.push(LegEvent::Inherited { grant: grant(number, 2), node_token: token() });
    }
    world
}

#[test]
fn a_registration_gives_the_containers_of_every_leg_and_a_successor_does_not_repeat_them() {
    let mut world = heir();
    let registration = Registration { tracking_url: "http://am:4040".into(), ..Registration::default() };
    let Some(Ok(Answer::Register(registered))) = world.call(Call::Register(registration)) else { panic!() };
    assert_eq!(
        (registered.inherited, registered.node_tokens.len()),
        (vec![grant(HOME, 2), grant(AWAY, 2)], 2)
    );

    world.restart();
    assert_eq!(world.ledger.tracking_url(), "http://am:4040");
    let end = ContainerEnd::new(grant(AWAY, 2).container, ExitStatus::SUCCESS, "");
    world.at(AWAY).events.push(LegEvent::Ended(end.clone()));
    world.schedule(AWAY);
    let allocation = world.allocate(0, None);
    assert_eq!((allocation.inherited, allocation.ended), (vec![], vec![end]));
}

#[test]
fn a_silent_leg_delays_a_registration_only_briefly_and_its_containers_follow() {
    let mut world = heir();
    world.at(AWAY).is_mute = true;
    assert_eq!(world.call(Call::Register(Registration::default())), None);
    world.pass(Duration::from_secs(2));
    let Some(Ok(Answer::Register(registered))) = world.answers.pop() else { panic!() };
    assert_eq!(registered.inherited, [grant(HOME, 2)]);

    world.at(AWAY).is_mute = false;
    world.schedule(AWAY);
    assert_eq!(world.allocate(0, None).inherited, [grant(AWAY, 2)]);
}

#[test]
fn a_ledger_that_shares_its_journal_writes_before_it_refuses_and_gives_way_when_superseded() {
    let mut world = World::unregistered(1, 1);
    world.ledger = Ledger::sharing(world.now, token(), Journal::default(), Session(1));
    world.ledger.handle(world.now, Input::Call(CallId(0), Call::Allocate(AllocateRequest::default())));
    let outputs = world.ledger.advance(world.now);
    assert!(matches!(outputs[..], [Output::Journal(_), Output::Answer(_, Err(_)), ..]), "{outputs:?}");

    outputs.into_iter().for_each(|output| world.carry_out(output));
    world.reply(HOME, LegReply::Closed(Closure::Superseded));
    assert!(world.ledger.is_superseded());
    assert!(!world.ledger.advance(world.now).iter().any(|output| matches!(output, Output::Connect { .. })));
}

#[test]
fn warnings_from_all_legs_are_merged_and_only_a_new_one_ends_a_long_poll() {
    let mut world = World::new(1, 1);
    let granted = world.allocate(0, Some(2)).granted;
    let warn = |container| Preempted { container, priority: 0, size: SIZE };
    let (home, away) = (warn(granted[0].container), warn(granted[1].container));
    let poll_long = |world: &mut World, id| world.try_allocate(id, |it| it.wait = seconds(20));

    assert_eq!(poll_long(&mut world, 1), None);
    world.change(AWAY, |it| it.preempted = vec![warn(grant(AWAY, 99).container)]);
    assert_eq!(world.answers, [], "the master does not have that container");
    world.change(AWAY, |it| it.preempted.push(away.clone()));
    assert_eq!(world.take_allocation().unwrap().unwrap().preempted, std::slice::from_ref(&away));

    world.restart();
    assert_eq!(poll_long(&mut world, 2), None, "it has been told of that one");
    world.change(HOME, |it| it.preempted.push(home.clone()));
    assert_eq!(world.take_allocation().unwrap().unwrap().preempted, [home.clone(), away]);

    world.change(AWAY, |it| it.preempted.clear());
    assert_eq!(world.poll().preempted, std::slice::from_ref(&home));
    world.change(HOME, |it| it.end(home.container));
    assert_eq!(world.poll().preempted, []);
}

#[test]
fn a_master_that_resends_everything_after_a_failover_gets_no_more_than_it_asked_for() {
    let mut world = World::new(0, 0);
    world.ask([Ask::new(KEY, 10)]);
    let link = world.at(AWAY).link.unwrap();
    world.ledger.handle(world.now, Input::LinkDown(link));
    world.ask([Ask::new(KEY, 10)]);
    assert_eq!(world.totals(), [5, 5]);
    [HOME, AWAY].into_iter().for_each(|number| world.change(number, |it| it.free = 8));
    assert_eq!((world.poll().granted.len(), world.outstanding()), (10, vec![0, 0]));
}

#[test]
fn the_asks_of_a_leg_that_never_opens_go_to_another_subcluster() {
    let mut world = World::new(2, 8);
    world.at(AWAY).is_unreachable = true;
    assert!(world.ask([Ask::new(KEY, 2)]).granted.is_empty());
    world.pass(seconds(3));
    assert_eq!(sources(&world.poll()), [HOME, HOME]);
}

#[test]
fn a_merged_reply_has_every_field_that_one_resource_managers_has() {
    let mut world = World::new(1, 3);
    world.change_terms(|terms| terms.priority = 7);
    let first = world.ask([Ask::new(KEY, 3)]);
    assert_eq!((sources(&first), first.node_tokens.len()), (vec![HOME, AWAY, AWAY], 2));
    assert_eq!((first.response_id, first.priority, first.nodes, &first.headroom), (1, 7, 2, &SIZE));

    let [home, away, warned] = [0, 1, 2].map(|index| first.granted[index].container);
    world.change(HOME, |it| it.end(home));
    world.change(AWAY, |it| {
        it.end(away);
        it.preempted = vec![Preempted { container: warned, priority: 0, size: SIZE }];
    });
    let second = world.poll();
    assert_eq!((second.ended.len(), second.preempted.len(), second.priority, second.nodes), (2, 1, 7, 2));
}
