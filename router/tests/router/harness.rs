use std::net::TcpListener;
use std::time::Duration;

use steelwool_daemon::{Daemon, DaemonError, ServerConfig};
use steelwool_model::queues::{Policy, Queue, QueueConfig};
use steelwool_model::{ApplicationId, ApplicationSpec, Command, LaunchSpec, Resources};
use steelwool_protocol::client_service::ClientServiceClient;
use steelwool_protocol::{Routes, transport};
use steelwool_router::Config;
use tempfile::TempDir;
use tokio::task::JoinHandle;

/// Shorter than the Router's long polls, so that a test fails if the Router sits one out.
const PATIENCE: Duration = Duration::from_secs(18);

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap()
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    assert!(tokio::time::timeout(PATIENCE, poll).await.is_ok(), "gave up waiting until {what}");
}

pub(crate) fn spec() -> ApplicationSpec {
    ApplicationSpec::new("job", Resources::new(512, 1), LaunchSpec::new(Command::Shell(vec!["true".into()])))
}

pub(crate) fn spec_for(queue: &str) -> ApplicationSpec {
    let mut spec = spec();
    spec.queue = queue.to_owned();
    spec
}

/// A tree of these leaves.
pub(crate) fn flat(names: &[&str]) -> QueueConfig {
    let leaves = names.iter().map(|name| Queue::new(*name)).collect();
    QueueConfig::new(Policy::default(), Queue::root(leaves)).unwrap()
}

/// A daemon on a loopback port, which stops when this is dropped.
pub(crate) struct Server {
    pub daemon: Daemon,
    pub address: String,
}

impl Server {
    fn bind() -> (Self, TcpListener) {
        let config = ServerConfig::default();
        let listener = steelwool_daemon::bind(config.listen, &config).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        (Self { daemon: Daemon::new("test", &address), address }, listener)
    }

    pub(crate) fn start(routes: Routes) -> Self {
        let (server, listener) = Self::bind();
        server.daemon.serve(listener, routes);
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.daemon.stop();
    }
}

pub(crate) struct Sqlite(TempDir);

impl Sqlite {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn url(&self) -> String {
        format!("sqlite://{}/federation.db", self.0.path().display())
    }

    pub(crate) async fn router(&self) -> Router {
        Router::launch(Config::new("router", self.url())).ready().await
    }
}

pub(crate) struct Router {
    pub server: Server,
    pub client: ClientServiceClient,
    pub run: JoinHandle<Result<(), DaemonError>>,
}

impl Router {
    pub(crate) fn launch(config: Config) -> Self {
        let (server, listener) = Server::bind();
        let run = tokio::spawn(steelwool_router::run_on(listener, config, server.daemon.clone()));
        let client =
            ClientServiceClient::new(transport::channel(&server.address).unwrap(), "ada".parse().unwrap());
        Self { server, client, run }
    }

    pub(crate) async fn ready(self) -> Self {
        until("the Router is ready", async || self.server.daemon.readiness().is_ok()).await;
        self
    }

    /// The `client` field is ada's.
    pub(crate) fn client_of(&self, user: &str) -> ClientServiceClient {
        ClientServiceClient::new(transport::channel(&self.server.address).unwrap(), user.parse().unwrap())
    }

    /// Stores the first tree.
    pub(crate) async fn set_queues(&self, policy: Policy, root: Queue) {
        self.client.apply_queues(QueueConfig::new(policy, root).unwrap(), 0).await.unwrap();
    }

    pub(crate) async fn new_id(&self) -> ApplicationId {
        self.client.new_application().await.unwrap().id
    }

    pub(crate) async fn submit(&self) -> ApplicationId {
        let id = self.new_id().await;
        self.client.submit(id, spec()).await.unwrap();
        id
    }

    pub(crate) async fn live(&self) -> Vec<bool> {
        self.client.subclusters().await.unwrap().members.iter().map(|view| view.live).collect()
    }

    /// The body of one of its pages.
    pub(crate) async fn page(&self, path: &str) -> String {
        self.response(path).await.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// With its status line and headers.
    pub(crate) async fn response(&self, path: &str) -> String {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let mut socket = tokio::net::TcpStream::connect(&self.server.address).await.unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        response
    }
}
