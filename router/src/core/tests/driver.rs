use steelwool_federation_store::Transition;
use steelwool_model::ApplicationState;

use super::*;

fn is_admit(step: &Step) -> bool {
    matches!(step, Step::Admit(_))
}

/// A Router writes the row and dies.
fn leave_half_done(world: &mut World) -> Step {
    world.run_until(&mut world.submission(), Reply::Ready, is_admit)
}

#[test]
fn the_row_is_written_before_anything_is_forwarded() {
    let mut world = World::new(&[8, 16]);
    let mut driver = world.submission();
    let admit = world.run_until(&mut driver, Reply::Ready, is_admit);
    assert_eq!(world.row(), (2, 1, Stage::Forwarding));
    let answer = world.perform(admit);
    world.resume(&mut driver, answer).unwrap();
    assert_eq!((world.row(), world.runs()), ((2, 1, Stage::Accepted), vec![0, 1]));
}

#[test]
fn a_lost_acceptance_does_not_start_a_second_copy() {
    let mut world = World::new(&[16, 8]);
    let mut driver = world.submission();
    let admit = world.run_until(&mut driver, Reply::Ready, is_admit);
    world.perform(admit);
    world.resume(&mut driver, Reply::Failed(unreachable())).unwrap();
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Accepted), vec![1, 0]));
}

#[test]
fn silence_never_moves_an_application_however_long_it_lasts() {
    let mut world = World::new(&[16, 8]);
    world.home(1).down = true;
    for _ in 0..3 {
        let error = world.submit(spec()).unwrap_err();
        assert!(error.is_retriable() && error.message().contains("is stored"), "{error}");
    }
    assert_eq!(world.live(), [false, true]);
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Forwarding), vec![0, 0]));
}

#[test]
fn a_resubmission_through_another_router_goes_to_the_stored_home() {
    let mut world = World::new(&[16, 8]);
    leave_half_done(&mut world);
    world.home(2).summary().load.unlabelled.free.memory_mib = 60 * 1024;
    world.directory = Directory::default();
    world.pass(POLL * 2);
    world.submit(spec()).unwrap();
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Accepted), vec![1, 0]));
}

#[test]
fn after_a_refusal_the_row_names_the_subcluster_that_accepted() {
    let mut world = World::new(&[16, 8]);
    world.home(1).refusal = Some("it is full");
    world.submit(spec()).unwrap();
    assert_eq!((world.row(), world.runs()), ((2, 2, Stage::Accepted), vec![0, 1]));
}

#[test]
fn two_routers_that_race_after_a_refusal_agree_on_one_home() {
    let mut world = World::new(&[16, 8, 8]);
    world.home(1).refusal = Some("it is full");
    let is_rehome = |step: &Step| matches!(step, Step::Advance { transition: Transition::Rehome { .. }, .. });
    let mut slow = world.submission();
    let to_the_second = world.run_until(&mut slow, Reply::Ready, is_rehome);
    world.submit(spec()).unwrap();
    let lost = world.perform(to_the_second);
    world.resume(&mut slow, lost).unwrap();
    assert_eq!((world.row(), world.runs()), ((3, 2, Stage::Accepted), vec![0, 0, 1]));
}

#[test]
fn a_submission_waits_for_the_only_subcluster_to_elect_a_leader() {
    let mut world = World::new(&[8]);
    world.home(1).down = true;
    world.pass(LEASE);
    let mut driver = world.submission();
    let wait = world.run_until(&mut driver, Reply::Ready, |step| matches!(step, Step::Wait(_)));
    assert!(world.rows.is_empty());
    world.home(1).down = false;
    let ready = world.perform(wait);
    world.resume(&mut driver, ready).unwrap();
    assert_eq!(world.runs(), [1]);
}

#[test]
fn with_no_subcluster_a_submission_fails_retriably_at_its_deadline() {
    let mut world = World::new(&[]);
    let deadline = world.deadline();
    let error = world.submit(spec()).unwrap_err();
    assert!(error.is_retriable() && error.message().contains("no live subcluster"), "{error}");
    assert_eq!((world.now, world.rows.len()), (deadline, 0));
}

#[test]
fn when_all_refuse_the_user_gets_the_reason_and_nobody_is_asked_twice() {
    let mut world = World::new(&[16, 8]);
    world.homes.iter_mut().for_each(|home| home.refusal = Some("the queue is stopped"));
    for _ in 0..2 {
        let error = world.submit(spec()).unwrap_err();
        assert!(!error.is_retriable() && error.message().ends_with("the queue is stopped"), "{error}");
    }
    assert_eq!(world.row(), (2, 2, Stage::GivenUp { reason: "the queue is stopped".into() }));
    assert!(world.homes.iter().all(|home| home.asked == 1));
    world.kill().unwrap();
}

#[test]
fn the_last_of_many_subclusters_gets_its_turn() {
    let mut world = World::new(&[8; 9]);
    world.homes[..8].iter_mut().for_each(|home| home.refusal = Some("the queue holds its limit"));
    world.submit(spec()).unwrap();
    assert_eq!(world.row(), (9, 9, Stage::Accepted));
}

#[test]
fn refusals_end_though_each_driver_dies_after_one() {
    let mut world = World::new(&[8; 5]);
    world.homes.iter_mut().for_each(|home| home.refusal = Some("no"));
    let mut admit = leave_half_done(&mut world);
    for _ in 0..5 {
        let reply = world.perform(admit);
        let Reply::Admitted(AdmissionAnswer::Refused(reason)) = reply else { panic!("{reply:?}") };
        let (generation, transition) = (world.rows[&APP].generation, Transition::Refuse { reason });
        world.perform(Step::Advance { application: APP, generation, transition });
        let why = why_submitted(&world.rows[&APP]).unwrap();
        assert!(why.starts_with("waiting for another home") && why.ends_with("refused it: no"), "{why}");
        let mut successor = Driver::finish(APP, world.deadline());
        admit = world
            .run_until(&mut successor, Reply::Ready, |step| is_admit(step) || matches!(step, Step::Done(_)));
    }
    assert_eq!(world.row().2, Stage::GivenUp { reason: "no".into() });
}

#[test]
fn an_unknown_queue_or_an_outsized_master_is_refused_with_nothing_stored() {
    let mut world = World::new(&[8]);
    let (mut lost, mut large) = (spec(), spec());
    lost.queue = "nowhere".into();
    large.master_size.vcores = 65;
    assert!(world.submit(lost).unwrap_err().message().contains("no queue \"nowhere\""));
    assert_eq!(world.submit(large).unwrap_err().kind(), ErrorKind::InvalidResources);
    assert!(world.rows.is_empty());
}

#[test]
fn a_repeat_succeeds_after_the_end_and_though_it_would_no_longer_be_valid() {
    let mut world = World::new(&[8]);
    world.submit(spec()).unwrap();
    world.end_and_forget(1);
    world.home(1).summary().load.unlabelled.largest_nodes = [Resources::new(1, 1)].into_iter().collect();
    world.pass(POLL);
    world.submit(spec()).unwrap();
    assert_eq!(world.runs(), [1]);
}

#[test]
fn a_known_id_with_another_spec_or_user_is_a_conflict() {
    let mut world = World::new(&[8]);
    world.submit(spec()).unwrap();
    let mut other = spec();
    other.priority = Some(1);
    assert_eq!(world.submit(other).unwrap_err().kind(), ErrorKind::Conflict);
    let by_another = Driver::submit(APP, "bob".parse().unwrap(), spec(), world.deadline());
    assert_eq!(world.run(by_another).unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn a_late_row_does_not_run_a_finished_application_again() {
    let mut world = World::new(&[8]);
    let mut slow = world.submission();
    let insert = world.run_until(&mut slow, Reply::Ready, |_| true);
    let still_forwarding = world.perform(insert);

    world.submit(spec()).unwrap();
    world.end_and_forget(1);
    world.pass(POLL);

    // The directory knows the higher count by now, but it is newer than the row and must not be used.
    world.resume(&mut slow, still_forwarding).unwrap();
    assert_eq!(world.runs(), [1]);
}

#[test]
fn a_stale_count_is_corrected_by_the_home_and_the_row_is_read_again() {
    let mut world = World::new(&[8]);
    world.home(1).summary().forgotten = 5;
    let mut driver = world.submission();
    let admit = world.run_until(&mut driver, Reply::Ready, is_admit);
    let stale = world.perform(admit);
    let read = world.run_until(&mut driver, stale, |_| true);
    assert_eq!(read, Step::Read(APP));
    let row = world.perform(read);
    world.resume(&mut driver, row).unwrap();
    assert_eq!((world.runs(), world.home(1).asked), (vec![1], 2));
}

#[test]
fn an_acceptance_counts_though_the_store_fails_to_record_it() {
    let mut world = World::new(&[8]);
    let mut driver = world.submission();
    let admit = world.run_until(&mut driver, Reply::Ready, is_admit);
    let accepted = world.perform(admit);
    world.store_down = true;
    world.resume(&mut driver, accepted).unwrap();

    world.store_down = false;
    world.run(Driver::finish(APP, world.deadline())).unwrap();
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Accepted), vec![1]));
}

#[test]
fn the_reconciler_spends_no_time_on_a_dead_home() {
    let mut world = World::new(&[8]);
    leave_half_done(&mut world);
    world.home(1).down = true;
    world.pass(LEASE);
    let now = world.now;
    assert!(world.run(Driver::finish(APP, world.deadline())).unwrap_err().is_retriable());
    assert_eq!(world.now, now);
}

#[test]
fn a_kill_completes_the_admission_so_that_a_late_one_finds_it_done() {
    let mut world = World::new(&[8]);
    let late = leave_half_done(&mut world);
    world.kill().unwrap();
    assert_eq!(world.home(1).killed_for.as_deref(), Some("killed by user ada: wrong input"));
    world.end_and_forget(1);
    world.perform(late);
    assert_eq!(world.runs(), [1]);
    world.kill().unwrap();
}

#[test]
fn only_the_store_can_say_that_there_is_nothing_to_kill() {
    let mut world = World::new(&[8, 16]);
    assert_eq!(world.kill().unwrap_err().kind(), ErrorKind::ApplicationNotFound);
    world.store_down = true;
    assert!(world.kill().unwrap_err().is_retriable());
}

#[test]
fn a_running_application_can_be_killed_while_the_store_is_down() {
    let mut world = World::new(&[8, 16]);
    world.submit(spec()).unwrap();
    world.store_down = true;
    world.kill().unwrap();
    assert!(world.home(2).killed_for.is_some());
}

#[test]
fn an_unmanaged_application_needs_no_node_for_its_master() {
    let mut world = World::new(&[8, 8]);
    world.home(1).refusal = Some("it is full");
    world.home(2).summary().load = Load::default();
    world.pass(POLL);
    let mut unmanaged = ApplicationSpec::unmanaged("driver");
    unmanaged.master_size = Resources::new(u64::MAX, u32::MAX);
    world.submit(unmanaged).unwrap();
    assert_eq!(world.row(), (2, 2, Stage::Accepted));
}

#[test]
fn a_lifetime_ends_an_application_only_once_no_home_can_have_it() {
    let mut world = World::new(&[16, 8]);
    let mut brief = spec();
    brief.lifetime = Some(Duration::from_secs(1));
    world.home(1).down = true;
    world.submit(brief).unwrap_err();
    assert_eq!(world.row(), (1, 1, Stage::Forwarding), "the silent home may be running it");

    (world.home(1).down, world.home(1).refusal) = (false, Some("it is full"));
    world.pass(POLL);
    world.run(Driver::finish(APP, world.deadline())).unwrap();
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Ended), vec![0, 0]));
    let report = &world.rows[&APP].report;
    assert_eq!((report.state, report.finished_at), (ApplicationState::Killed, Some(world.now)));
}

#[test]
fn a_caller_that_needs_the_admission_waits_for_the_home() {
    let mut world = World::new(&[8]);
    leave_half_done(&mut world);
    world.home(1).down = true;
    let mut driver = Driver::admit(APP, world.deadline());
    let wait = world.run_until(&mut driver, Reply::Ready, |step| matches!(step, Step::Wait(_)));
    world.home(1).down = false;
    let ready = world.perform(wait);
    world.resume(&mut driver, ready).unwrap();
    assert_eq!((world.row(), world.runs()), ((1, 1, Stage::Accepted), vec![1]));
}

#[test]
fn an_application_whose_home_is_formed_anew_starts_again_and_is_never_given_up() {
    let mut world = World::new(&[16, 8]);
    leave_half_done(&mut world);
    let name = world.home(1).entry.member.name.clone();
    world.homes.push(Home::new(3, 4));
    world.home(3).entry.member.name = name;
    world.homes.iter_mut().for_each(|home| home.down = true);
    world.pass(LEASE * 2);
    assert!(world.run(Driver::finish(APP, world.deadline())).is_err());
    assert_eq!(world.row().2, Stage::Lost);

    world.home(2).down = false;
    world.pass(POLL * 2);
    world.run(Driver::finish(APP, world.deadline())).unwrap();
    assert_eq!((world.row(), world.runs()), ((2, 10_001, Stage::Accepted), vec![0, 1, 0]));
}
