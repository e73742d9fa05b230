//! ApplicationMasters that call a Router.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use steelwool_model::ApplicationState::Running;
use steelwool_model::{
    AllocateRequest, Allocation, ApplicationFilter, ApplicationId, ApplicationSpec, Error, ErrorKind,
    FinalStatus, Generation, NodeShapes, QueuePath, Registered, Registration, Result, Secret, Token, Verdict,
};
use steelwool_protocol::client_service::ClientServiceClient;
use steelwool_protocol::master_service::{self, MasterClient, MasterService};
use steelwool_protocol::{Routes, async_trait, transport};
use steelwool_router::Config;
use tokio::sync::watch;

use crate::harness::{Router, Server, Sqlite, in_time, until};
use crate::subcluster::Subcluster;

/// The proxy on a master's node.
#[derive(Default)]
struct NodeProxy(watch::Sender<Hosting>);

#[derive(Default)]
struct Hosting {
    token: Option<Token>,
    served: u32,
    refused: u32,
}

impl NodeProxy {
    /// Becomes the node of the application's first master, and gives its token.
    fn host(home: &Subcluster, application: ApplicationId) -> (Arc<Self>, Server, Token) {
        let token = home.master_token(application.attempt(1), Generation::FIRST);
        let proxy = Arc::new(Self::default());
        proxy.0.send_modify(|hosting| hosting.token = Some(token.clone()));
        let server = Server::start(Routes::new(master_service::server(proxy.clone())));
        home.launch_master(application, server.address.parse().unwrap());
        (proxy, server, token)
    }

    fn answer<T>(&self, token: Token, answer: T) -> Result<T> {
        if self.0.borrow().token != Some(token) {
            self.0.send_modify(|hosting| hosting.refused += 1);
            return Err(Error::new(ErrorKind::InvalidToken, "no such master runs here"));
        }
        self.0.send_modify(|hosting| hosting.served += 1);
        Ok(answer)
    }
}

#[async_trait]
impl MasterService for NodeProxy {
    async fn password(&self, _: Bytes) -> Result<Secret> {
        Err(Error::internal("no Router makes this call"))
    }

    async fn register(&self, token: Token, _: Registration) -> Result<Registered> {
        self.answer(token, Registered::new(QueuePath::root().child("relayed"), NodeShapes::default()))
    }

    async fn allocate(&self, token: Token, request: AllocateRequest) -> Result<Allocation> {
        self.answer(token, Allocation::new(request.response_id + 1))
    }

    async fn finish(&self, token: Token, _: Verdict) -> Result<()> {
        self.answer(token, ())
    }
}

fn master(router: &Router, token: &Token) -> MasterClient {
    MasterClient::new(transport::channel(&router.server.address).unwrap(), token.clone())
}

async fn allocate(master: &MasterClient, response_id: u32) -> Result<u32> {
    let mut request = AllocateRequest::default();
    request.response_id = response_id;
    Ok(in_time(master.allocate(request)).await?.response_id)
}

async fn finish(master: &MasterClient) -> Result<()> {
    let (diagnostics, tracking_url) = Default::default();
    in_time(master.finish(Verdict { status: FinalStatus::Succeeded, diagnostics, tracking_url })).await
}

async fn submit_unmanaged(router: &Router) -> (ApplicationId, Token) {
    let id = router.new_id().await;
    router.client.submit(id, ApplicationSpec::unmanaged("driver")).await.unwrap();
    (id, router.client.report(id, None).await.unwrap().master_token.unwrap())
}

#[tokio::test]
async fn only_the_owners_single_report_of_a_live_unmanaged_application_has_the_token() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let (id, token) = submit_unmanaged(&router).await;
    assert_eq!(token, home.master_token(id.attempt(1), Generation::FIRST));

    let bob =
        ClientServiceClient::new(transport::channel(&router.server.address).unwrap(), "bob".parse().unwrap());
    assert_eq!(bob.report(id, None).await.unwrap().master_token, None);
    assert_eq!(router.client.list(ApplicationFilter::default()).await.unwrap().found[0].master_token, None);
    assert_eq!(router.client.report(router.submit().await, None).await.unwrap().master_token, None);
    home.finish(id).await;
    assert_eq!(router.client.report(id, None).await.unwrap().master_token, None);
}

#[tokio::test]
async fn an_unmanaged_master_moves_between_routers_and_may_repeat_its_finish_for_ever() {
    let store = Sqlite::new();
    let (first, second) = tokio::join!(store.router(), store.router());
    let home = Subcluster::join(&first, "sc1", 8).await;
    let (_, token) = submit_unmanaged(&first).await;
    let registered = in_time(master(&first, &token).register(Registration::default())).await.unwrap();
    assert_eq!(registered.queue.as_str(), "root.default");

    let moved = master(&second, &token);
    assert_eq!(allocate(&moved, 0).await, Ok(1));
    finish(&moved).await.unwrap();
    until("the home has forgotten it", async || home.state().forgotten == 1).await;
    let newcomer = store.router().await;
    finish(&master(&newcomer, &token)).await.unwrap();
}

#[tokio::test]
async fn a_token_that_was_never_issued_hosts_nothing() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let (id, token) = submit_unmanaged(&router).await;
    let unissued = [
        Token { password: Secret(vec![0; 32].into()), ..token.clone() },
        Token { identifier: "nonsense".into(), ..token.clone() },
        home.master_token(id.attempt(1), Generation(2)),
        home.master_token(router.new_id().await.attempt(1), Generation::FIRST),
    ];
    for token in unissued {
        let error = master(&router, &token).register(Registration::default()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidToken, "{error}");
    }
    assert!(router.page("/metrics").await.contains("steelwool_proxy_attempts 0"));
    assert_eq!(home.state().journal.session.0, 0);
}

#[tokio::test]
async fn a_managed_master_is_relayed_to_its_node_through_that_nodes_restart() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let id = router.submit().await;
    let (node, _server, token) = NodeProxy::host(&home, id);
    let master = master(&router, &token);
    assert_eq!(master.register(Registration::default()).await.unwrap().queue.short_name(), "relayed");

    node.0.send_modify(|hosting| hosting.token = None);
    let recover = async {
        until("the node has refused the call", async || node.0.borrow().refused > 0).await;
        node.0.send_modify(|hosting| hosting.token = Some(token));
    };
    assert_eq!(tokio::join!(allocate(&master, 4), recover).0, Ok(5));
    finish(&master).await.unwrap();
    assert_eq!((node.0.borrow().served, home.state().journal.session.0), (3, 0));

    node.0.send_modify(|hosting| hosting.token = None);
    home.finish(id).await;
    finish(&master).await.unwrap();
}

#[tokio::test]
async fn the_master_of_a_killed_application_is_told_to_stop() {
    let store = Sqlite::new();
    let router = store.router().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let ((unmanaged, own_token), managed) = (submit_unmanaged(&router).await, router.submit().await);
    let (node, _server, token) = NodeProxy::host(&home, managed);
    node.0.send_modify(|hosting| hosting.token = None);
    for (id, token) in [(unmanaged, own_token), (managed, token)] {
        router.client.kill(id, String::new()).await.unwrap();
        let master = master(&router, &token);
        assert_eq!(allocate(&master, 0).await.unwrap_err().kind(), ErrorKind::AttemptNotFound);
        assert_eq!(finish(&master).await.unwrap_err().kind(), ErrorKind::AttemptNotFound);
    }
}

#[tokio::test]
async fn a_master_is_found_without_the_store_and_a_token_in_doubt_is_not_called_invalid() {
    let postgres = steelwool_test_postgres::Server::start().unwrap();
    let url = postgres.create_database().unwrap().url().to_owned();
    let config = Config { call_deadline: Duration::from_secs(3), ..Config::new("router", url) };
    let router = Router::launch(config).ready().await;
    let home = Subcluster::join(&router, "sc1", 8).await;
    let id = router.submit().await;
    let (_node, _server, token) = NodeProxy::host(&home, id);
    home.advance(id, Running);
    let running = master(&router, &token);

    home.set(|state| state.electing = true);
    assert!(allocate(&running, 0).await.unwrap_err().is_retriable());
    home.set(|state| state.electing = false);

    postgres.stop().unwrap();
    assert_eq!(allocate(&running, 0).await, Ok(1));
    let unknown = home.master_token(router.new_id().await.attempt(1), Generation::FIRST);
    assert!(allocate(&master(&router, &unknown), 0).await.unwrap_err().is_retriable());

    home.set(|state| state.electing = true);
    assert_eq!(allocate(&running, 1).await, Ok(2), "once found, it needs neither the store nor its home");
}
