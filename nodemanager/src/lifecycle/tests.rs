//! Scenarios. Each step's effects and requests are compared as one line of text.

mod random;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use steelwool_model::node_stream::{MasterLaunch, NodeGrant, NodeRequest, Orders};
use steelwool_model::{
    ApplicationId, Command, ContainerEnd, ContainerId, ContainerStatus, ErrorKind, ExitStatus, LaunchSpec,
    NodeInfo, Resources, Secret, Signal, SubclusterNumber, Timestamp, Token,
};

use super::{Census, Effect, Found, Node, Settings, Start};

const APPLICATION: ApplicationId = ApplicationId { timestamp: 1, number: 1 };
const SIZE: Resources = Resources::new(512, 1);
const GRANT_EXPIRY: Duration = Duration::from_secs(600);
const LOG_RETENTION: Duration = Duration::from_secs(3600);
const MAX_KEEP_FAILED: Duration = Duration::from_secs(600);
const NOW: Timestamp = Timestamp(0);

fn unconnected() -> Node {
    let id = "node:1".parse().unwrap();
    Node::new(Settings {
        info: NodeInfo {
            id,
            name: "node".into(),
            web_address: "node:1".into(),
            capacity: SIZE,
            rack: NodeInfo::DEFAULT_RACK.into(),
            label: None,
            spot: false,
        },
        subcluster: "sc1".parse().unwrap(),
        instance: 1,
        grant_expiry: GRANT_EXPIRY,
        log_retention: LOG_RETENTION,
        keep_failed: Duration::ZERO,
        max_keep_failed: MAX_KEEP_FAILED,
        gpus: ["0", "1", "2"].map(String::from).into(),
    })
}

fn id(sequence: u64) -> ContainerId {
    ContainerId::new(APPLICATION.attempt(1), SubclusterNumber(1), sequence)
}

fn spec(word: &str) -> LaunchSpec {
    LaunchSpec::new(Command::Shell(vec![word.to_owned()]))
}

fn end(sequence: u64, status: i32) -> ContainerEnd {
    ContainerEnd::new(id(sequence), ExitStatus(status), "a reason")
}

fn grant(container: ContainerId) -> NodeGrant {
    let token = Token { identifier: "id".into(), password: Secret::default() };
    let master = MasterLaunch { launch: spec("master"), token, submitted_at: NOW, max_attempts: 1 };
    let master = container.is_master().then(|| Box::new(master));
    NodeGrant { container, user: "ada".parse().unwrap(), size: SIZE, master }
}

fn grants(sequences: &[u64]) -> Orders {
    Orders { grants: sequences.iter().map(|sequence| grant(id(*sequence))).collect(), ..Orders::default() }
}

fn stop(end: ContainerEnd) -> Orders {
    Orders { stop: vec![end], ..Orders::default() }
}

fn revoke(sequences: &[u64]) -> Orders {
    Orders { revoke: sequences.iter().copied().map(id).collect(), ..Orders::default() }
}

fn forget(sequence: u64) -> Orders {
    Orders { forget: vec![id(sequence)], ..Orders::default() }
}

fn finished() -> Orders {
    Orders { finished: vec![APPLICATION], ..Orders::default() }
}

fn granted(sequences: &[u64]) -> Node {
    let mut node = unconnected();
    node.hello();
    node.welcome(grants(sequences), NOW);
    node
}

fn running(sequences: &[u64]) -> Node {
    let mut node = granted(sequences);
    for sequence in sequences {
        assert_eq!(node.start(id(*sequence), &spec("task"), NOW), Some(Ok(())));
        assert!(node.prepared(id(*sequence), NOW));
    }
    output(&mut node);
    node
}

fn output(node: &mut Node) -> String {
    let show = |end: &ContainerEnd| format!("{} with {}", end.container.sequence(), end.status);
    let mut words: Vec<String> = std::iter::from_fn(|| node.next_effect())
        .map(|effect| match effect {
            Effect::Prepare(start) => format!("prepare {}", start.container.sequence()),
            Effect::Overrule(end) => format!("overrule {}", show(&end)),
            Effect::Stop(id) => format!("stop {}", id.sequence()),
            Effect::Signal(id, signal) => format!("{signal:?} {}", id.sequence()),
            Effect::Ended(end) => format!("ended {}", show(&end)),
            Effect::Release(id) => format!("release {}", id.sequence()),
            Effect::Keep(id, until) => format!("keep {} for {} s", id.sequence(), until.since(NOW).as_secs()),
            Effect::Discard(id) => format!("discard {}", id.sequence()),
            Effect::Forget(id) => format!("forget {}", id.sequence()),
            Effect::Finished(_) => "finished".to_owned(),
            Effect::RemoveFiles(_) => "remove files".to_owned(),
            Effect::RemoveLogs(_) => "remove logs".to_owned(),
        })
        .collect();
    while let Some(request) = node.next_request() {
        match request {
            NodeRequest::Ended(ends) => words.extend(ends.iter().map(|end| format!("report {}", show(end)))),
            NodeRequest::Condition(condition) => words.push(format!("say {:?}", condition.fitness)),
            other => panic!("{other:?}"),
        }
    }
    words.join(", ")
}

#[test]
fn a_task_runs_from_its_grant_to_the_removal_of_its_logs() {
    let mut node = granted(&[]);
    assert_eq!(node.start(id(2), &spec("task"), NOW), None, "held until the grant is heard");
    node.obey(grants(&[2]), NOW);
    assert_eq!(node.start(id(2), &spec("task"), NOW), Some(Ok(())));
    assert_eq!(output(&mut node), "prepare 2");
    assert!(node.prepared(id(2), NOW));
    assert_eq!(node.census(), Census { running: 1, used: SIZE, ..Census::default() });

    node.exited(end(2, 7), NOW);
    assert_eq!(output(&mut node), "release 2, ended 2 with 7, report 2 with 7");
    node.obey(forget(2), NOW);
    node.obey(finished(), NOW);
    assert_eq!(output(&mut node), "forget 2, finished, remove files");
    node.tick(NOW + (LOG_RETENTION - Duration::from_millis(1)));
    assert_eq!(output(&mut node), "");
    node.tick(NOW + LOG_RETENTION);
    assert_eq!(output(&mut node), "remove logs");
    assert_eq!(node.progress(APPLICATION).finished, None);
}

#[test]
fn a_repeated_start_succeeds_even_after_the_end_and_another_spec_never_does() {
    let mut node = running(&[2]);
    let start_again = |node: &mut Node| {
        output(node);
        assert_eq!(node.start(id(2), &spec("task"), NOW), Some(Ok(())));
        assert_eq!(node.start(id(2), &spec("other"), NOW).unwrap().unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(output(node), "");
    };
    start_again(&mut node);
    node.exited(end(2, 0), NOW);
    start_again(&mut node);
    node.obey(forget(2), NOW);
    start_again(&mut node);
    assert_eq!(node.status(id(2)), Some(ContainerStatus::Ended(end(2, 0))));
}

#[test]
fn a_master_starts_with_its_grant_once_unless_it_is_stopped_in_the_same_orders() {
    let mut node = granted(&[1]);
    node.obey(grants(&[1]), NOW);
    assert_eq!(output(&mut node), "prepare 1");

    let mut node = granted(&[]);
    node.obey(Orders { stop: vec![end(1, -107)], ..grants(&[1]) }, NOW);
    assert_eq!(output(&mut node), "ended 1 with -107, report 1 with -107");
}

#[test]
fn a_stop_is_reported_once_the_processes_are_gone_and_with_its_first_reason() {
    let mut node = running(&[2]);
    node.stop(id(2), NOW);
    node.obey(stop(end(2, -102)), NOW);
    assert_eq!(output(&mut node), "overrule 2 with -105, stop 2");
    node.exited(end(2, 143), NOW);
    assert_eq!(output(&mut node), "release 2, ended 2 with -105, report 2 with -105");
}

#[test]
fn a_master_can_stop_and_ask_about_only_what_has_started_or_ended() {
    let mut node = granted(&[2]);
    for sequence in [2, 3] {
        assert!(!node.stop(id(sequence), NOW) && node.status(id(sequence)).is_none());
    }
    assert_eq!(node.start(id(2), &spec("task"), NOW), Some(Ok(())));
    assert!(node.stop(id(2), NOW));
    assert_eq!(output(&mut node), "prepare 2, overrule 2 with -105, ended 2 with -105, report 2 with -105");
    node.obey(forget(2), NOW);
    assert!(node.stop(id(2), NOW));
    assert_eq!(output(&mut node), "forget 2");
}

#[test]
fn the_leader_hears_an_end_even_for_a_container_that_is_news_here() {
    let mut node = granted(&[]);
    node.obey(Orders { stop: vec![end(2, -102)], ..revoke(&[3]) }, NOW);
    assert_eq!(output(&mut node), "report 2 with -102, report 3 with -100");
}

#[test]
fn a_revocation_ends_only_what_has_not_been_started() {
    let mut node = running(&[2]);
    node.obey(grants(&[3, 4]), NOW);
    assert_eq!(node.start(id(3), &spec("task"), NOW), Some(Ok(())));
    node.obey(revoke(&[2, 3, 4]), NOW);
    assert_eq!(output(&mut node), "prepare 3, ended 4 with -100, report 4 with -100");
    assert_eq!(node.start(id(4), &spec("task"), NOW).unwrap().unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_signal_goes_only_to_a_container_that_has_processes() {
    let mut node = running(&[2, 3]);
    node.exited(end(3, 0), NOW);
    node.obey(grants(&[1, 4]), NOW);
    output(&mut node);
    let signals = (1..=5).map(|sequence| (id(sequence), Signal::Terminate)).collect();
    node.obey(Orders { signals, ..Orders::default() }, NOW);
    assert_eq!(output(&mut node), "Terminate 2");
    node.exited(end(2, 143), NOW);
    assert_eq!(output(&mut node), "release 2, ended 2 with 143, report 2 with 143");
}

#[test]
fn a_stop_during_a_fetch_frees_the_room_at_once_and_the_files_after_the_fetch() {
    let mut node = granted(&[1]);
    node.obey(Orders { stop: vec![end(1, -107)], ..finished() }, NOW);
    assert_eq!(
        output(&mut node),
        "prepare 1, overrule 1 with -107, ended 1 with -107, finished, report 1 with -107"
    );
    assert!(!node.prepared(id(1), NOW));
    assert_eq!(output(&mut node), "release 1, remove files");
}

#[test]
fn a_failed_fetch_is_stored_before_it_is_reported() {
    let mut node = granted(&[1]);
    node.failed(end(1, -1000), NOW);
    let expected = "prepare 1, overrule 1 with -1000, release 1, ended 1 with -1000, report 1 with -1000";
    assert_eq!(output(&mut node), expected);
}

#[test]
fn only_a_grant_that_was_never_started_expires() {
    let mut node = running(&[2]);
    node.obey(grants(&[3]), NOW);
    node.obey(grants(&[3, 4]), NOW + Duration::from_millis(1));
    node.tick(NOW + GRANT_EXPIRY);
    assert_eq!(output(&mut node), "ended 3 with -100, report 3 with -100");
}

#[test]
fn a_welcome_gets_the_ends_that_it_lists_and_everything_else_goes() {
    let mut node = running(&[2, 3, 4, 5]);
    let NodeRequest::Hello(hello) = node.hello() else { panic!("not a hello") };
    assert_eq!(hello.applications, [APPLICATION]);
    node.exited(end(2, 0), NOW);
    node.exited(end(3, 0), NOW);
    assert_eq!(output(&mut node), "release 2, ended 2 with 0, release 3, ended 3 with 0");

    node.welcome(grants(&[2, 4]), NOW);
    assert_eq!(output(&mut node), "forget 3, overrule 5 with -106, stop 5, report 2 with 0");
    node.exited(end(5, 143), NOW);
    assert_eq!(output(&mut node), "release 5, ended 5 with -106, forget 5");
}

#[test]
fn an_application_that_comes_back_keeps_its_logs() {
    let mut node = granted(&[]);
    node.obey(finished(), NOW);
    node.obey(grants(&[1]), NOW);
    node.tick(NOW + LOG_RETENTION);
    assert_eq!(output(&mut node), "finished, remove files, prepare 1");
}

#[test]
fn a_restarted_node_takes_each_container_up_where_it_was() {
    let mut node = unconnected();
    for (sequence, found) in [
        (2, Found::Unlaunched),
        (3, Found::Running { stop: None }),
        (4, Found::Running { stop: Some(end(4, -105)) }),
        (5, Found::Ended(end(5, 7))),
    ] {
        let user = "ada".parse().unwrap();
        let start = Start {
            container: id(sequence),
            user,
            size: SIZE,
            launch: spec("task"),
            master: None,
            gpus: Vec::new(),
            keep_failed: Duration::ZERO,
        };
        node.recover(Arc::new(start), found, NOW);
    }
    node.recover_logs(APPLICATION, NOW);
    node.recover_logs(ApplicationId { timestamp: 1, number: 2 }, NOW);
    node.hello();
    node.welcome(Orders { stop: vec![end(5, -107)], ..grants(&[2, 3, 4, 5]) }, NOW);
    assert_eq!(node.start(id(3), &spec("task"), NOW), Some(Ok(())));
    node.tick(NOW + LOG_RETENTION);
    assert_eq!(output(&mut node), "prepare 2, stop 4, release 5, remove logs, report 5 with 7");
}

#[test]
fn a_container_is_forgotten_once_its_end_is_acknowledged() {
    let mut node = running(&[2]);
    let idle = node.census();
    for sequence in 3..1000 {
        node.obey(grants(&[sequence]), NOW);
        node.start(id(sequence), &spec("task"), NOW);
        assert!(node.prepared(id(sequence), NOW));
        node.exited(end(sequence, 0), NOW);
        assert!(output(&mut node).ends_with(&format!("report {sequence} with 0")));
        node.obey(forget(sequence), NOW);
        assert_eq!(output(&mut node), format!("forget {sequence}"));
    }
    assert_eq!(node.census(), idle);
    let NodeRequest::Hello(hello) = node.hello() else { panic!("not a hello") };
    node.welcome(grants(&[2]), NOW);
    assert_eq!((hello.applications, output(&mut node)), (vec![APPLICATION], String::new()));
}

#[test]
fn recent_ends_are_bounded() {
    let mut node = granted(&[]);
    for sequence in (2..).take(super::recent::CAPACITY + 1) {
        node.obey(Orders { stop: vec![end(sequence, -100)], ..forget(sequence) }, NOW);
    }
    assert!(node.status(id(2)).is_none() && node.status(id(3)).is_some());
}
