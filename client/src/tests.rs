//! The SDK against scripted servers, over loopback.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use steelwool_model::membership::Federation;
use steelwool_model::queues::{LabelChange, Policy, Queue, QueueConfig, QueueStatus, QueueTree};
use steelwool_model::*;
use steelwool_protocol::client_service::{self, ClientService};
use steelwool_protocol::master_service::{self, MasterService};
use steelwool_protocol::{BoxStream, Routes, async_trait};
use tonic::transport::server::TcpIncoming;

use crate::{Client, Event, Master};

pub(crate) fn container(number: u64) -> ContainerId {
    format!("container_e01_1_0001_01_{number}").parse().unwrap()
}

fn token() -> Token {
    Token { identifier: "identifier".into(), password: Secret("password".into()) }
}

pub(crate) fn grant(number: u64, request_id: i64) -> Grant {
    let size = Resources::new(512, 1);
    Grant {
        container: container(number),
        node: "host:1".parse().unwrap(),
        node_web_address: String::new(),
        key: AskKey { priority: 0, request_id, size: size.clone() },
        size,
        token: token(),
    }
}

#[derive(Default)]
struct Router {
    tree: Mutex<QueueTree>,
    /// One for each allocate call, in turn.
    allocations: Mutex<VecDeque<Allocation>>,
}

impl Router {
    /// Serves until the test ends.
    async fn connect(self) -> Client {
        let router = Arc::new(self);
        let routes =
            Routes::new(client_service::server(router.clone())).add_service(master_service::server(router));
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = incoming.local_addr().unwrap().to_string();
        tokio::spawn(tonic::transport::Server::builder().add_routes(routes).serve_with_incoming(incoming));
        Client::connect(&[address], "ada".parse().unwrap()).await.unwrap()
    }
}

/// Implements a service: the methods that are written out, and a refusal for each that is only listed.
macro_rules! scripted {
    ($service:ident { $($method:ident($($argument:ty),*) -> $reply:ty;)+ } $($written:tt)+) => {
        #[async_trait]
        impl $service for Router {
            $(async fn $method(&self, $(_: $argument),*) -> Result<$reply> {
                Err(Error::invalid(concat!(stringify!($method), " is not in the script")))
            })+
            $($written)+
        }
    };
}

scripted!(ClientService {
    new_application(UserName) -> NewApplication;
    submit(UserName, ApplicationId, ApplicationSpec) -> ();
    forecast(UserName, ApplicationSpec, Option<Tasks>) -> Forecast;
    measure(UserName, ApplicationId) -> Measurements;
    list(UserName, ApplicationFilter) -> Gathered<Vec<ApplicationReport>>;
    kill(UserName, ApplicationId, String) -> ();
    attempts(UserName, ApplicationId) -> Vec<AttemptReport>;
    containers(UserName, AttemptId, Coverage) -> Gathered<Vec<ContainerReport>>;
    nodes(UserName, BTreeSet<NodeState>, Coverage) -> Gathered<Vec<NodeReport>>;
    subclusters(UserName) -> Federation;
    queues(UserName) -> QueueReport;
    queue_status(UserName) -> QueueStatus;
    change_labels(UserName, LabelChange) -> u64;
    metrics(UserName, Coverage) -> Gathered<ClusterMetrics>;
    set_expiry(UserName, ApplicationId, Timestamp) -> ();
    move_application(UserName, ApplicationId, String) -> QueuePath;
    set_priority(UserName, ApplicationId, i32) -> i32;
    fail_attempt(UserName, AttemptId) -> ();
    signal(UserName, ContainerId, Signal) -> ();
    logs(UserName, LogRequest) -> BoxStream<Result<LogEvent>>;
}
    async fn report(&self, user: UserName, id: ApplicationId, _: Option<WaitWhile>) -> Result<ApplicationReport> {
        let placed = presence::Placed {
            queue: QueuePath::root(),
            priority: 0,
            lifetime: None,
            master_size: Resources::ZERO,
            master_label: None,
        };
        let spec = ApplicationSpec::unmanaged("test");
        let submission = presence::Submission { id, user, submitted_at: Timestamp(1), spec, placed };
        let report = submission.report("east".parse()?);
        Ok(ApplicationReport { state: ApplicationState::Accepted, master_token: Some(token()), ..report })
    }

    async fn queue_tree(&self, _: UserName) -> Result<Arc<QueueTree>> {
        Ok(Arc::new(self.tree.lock().unwrap().clone()))
    }

    /// Loses the answer to every change that it makes.
    async fn apply_queues(&self, _: UserName, config: QueueConfig, expected: u64) -> Result<u64> {
        let mut tree = self.tree.lock().unwrap();
        if tree.version != expected {
            return Err(Error::new(ErrorKind::Conflict, "the tree has changed"));
        }
        (tree.version, tree.config) = (expected + 1, config);
        Err(Error::unavailable("the store hung up"))
    }
);

scripted!(MasterService {
    password(Bytes) -> Secret;
    finish(Token, Verdict) -> ();
}
    async fn register(&self, _: Token, _: Registration) -> Result<Registered> {
        Ok(Registered::new(QueuePath::root(), NodeShapes::default()))
    }

    async fn allocate(&self, _: Token, _: AllocateRequest) -> Result<Allocation> {
        self.allocations.lock().unwrap().pop_front().ok_or_else(|| Error::invalid("the script is over"))
    }
);

#[tokio::test]
async fn a_repeated_change_of_the_queues_conflicts_only_with_someone_elses() {
    let client = Router::default().connect().await;
    let config = |name| QueueConfig::new(Policy::default(), Queue::root(vec![Queue::new(name)])).unwrap();
    assert_eq!(client.apply_queues(&config("etl"), 0).await, Ok(1));
    assert_eq!(client.apply_queues(&config("web"), 0).await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn a_master_is_warned_once_each_time_that_a_container_becomes_due() {
    let victim =
        |number| Preempted { container: container(number), priority: 0, size: Resources::new(512, 1) };
    let due = |numbers: &[u64]| {
        let mut allocation = Allocation::default();
        allocation.preempted = numbers.iter().copied().map(victim).collect();
        allocation.priority = 7;
        allocation
    };
    let mut first = due(&[]);
    first.granted = vec![grant(2, 0), grant(3, 0)];
    let script = [first, due(&[2]), due(&[2]), due(&[2, 3, 99]), due(&[3]), due(&[2, 3])];
    let client = Router { allocations: Mutex::new(script.into()), ..Router::default() }.connect().await;
    let id = container(2).application();
    let mut master = Master::register_unmanaged(&client, id, Registration::default()).await.unwrap();

    assert_eq!(master.events().await.unwrap().len(), 2);
    for number in [2, 3, 2] {
        assert_eq!(master.events().await, Ok(vec![Event::Preempting(victim(number))]));
    }
    assert_eq!((master.preempted(), master.priority()), (&[victim(2), victim(3)][..], 7));
}
