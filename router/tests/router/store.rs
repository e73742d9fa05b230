//! Starting, and living with a store that is down.

use std::path::Path;
use std::time::Duration;

use steelwool_daemon::DaemonError;
use steelwool_model::ApplicationFilter;
use steelwool_model::ApplicationState::{Killed, Running};
use steelwool_router::Config;
use steelwool_test_postgres::Server;

use crate::harness::{Router, Sqlite, flat, in_time, spec, until};
use crate::subcluster::Subcluster;

#[test]
fn a_configuration_needs_only_an_id_and_a_store_and_does_not_show_the_store() {
    let parse = |text: &str| steelwool_daemon::config::parse::<Config>(text, Path::new("router.toml"));
    let least = "id = \"router1\"\nstore = \"postgres://ada:sesame@127.0.0.1/db\"\n";
    assert_eq!(parse(least).unwrap(), Config::new("router1", "postgres://ada:sesame@127.0.0.1/db"));
    let full = parse(&format!("{least}history = 5\ncall-deadline = \"90s\"")).unwrap();
    assert_eq!((full.history, full.call_deadline), (5, Duration::from_secs(90)));
    let ports = parse(&format!("{least}hadoop-listen = [\"127.0.0.1:8032\"]")).unwrap().hadoop_listen;
    assert_eq!(ports, [([127, 0, 0, 1], 8032).into()]);
    let groups = parse(&format!("{least}[user-groups]\nada = [\"eng\", \"ops\"]")).unwrap().user_groups;
    assert_eq!(groups[&"ada".parse().unwrap()], ["eng", "ops"]);
    assert!(!format!("{full:?}").contains("sesame"));
}

#[tokio::test]
async fn a_bad_url_or_setting_is_fatal() {
    let store = Sqlite::new();
    for config in
        [Config::new("router", "federation.db"), Config { history: 0, ..Config::new("router", store.url()) }]
    {
        let result = in_time(Router::launch(config).run).await.unwrap();
        assert!(matches!(result, Err(DaemonError::Config(_))), "{result:?}");
    }
}

#[tokio::test]
async fn a_router_waits_for_its_store_and_serves_what_runs_through_an_outage() {
    let postgres = Server::start().unwrap();
    let url = postgres.create_database().unwrap().url().to_owned();
    postgres.stop().unwrap();
    let router =
        Router::launch(Config { call_deadline: Duration::from_secs(3), ..Config::new("router", url) });
    until("/readyz names the store", async || router.page("/readyz").await.contains("127.0.0.1")).await;
    assert!(router.client.new_application().await.unwrap_err().is_retriable());
    assert!(router.page("/metrics").await.contains("\nsteelwool_router_store_up 0\n"));
    postgres.restart().unwrap();
    let router = router.ready().await;
    assert!(router.page("/").await.contains("No subcluster has joined yet"));

    let (_other, home) =
        (Subcluster::join(&router, "sc1", 8).await, Subcluster::join(&router, "sc2", 60).await);
    let id = router.submit().await;
    home.advance(id, Running);

    postgres.stop().unwrap();
    assert_eq!(router.client.report(id, None).await.unwrap().state, Running);
    assert_eq!(router.client.list(ApplicationFilter::default()).await.unwrap().found[0].id, id);
    assert_eq!(router.client.queues().await.unwrap().children.len(), 1);
    assert_eq!(router.client.queue_tree().await.unwrap().version, 0);
    assert!(router.client.apply_queues(flat(&["etl"]), 0).await.unwrap_err().is_retriable());
    assert!(router.client.metrics(steelwool_model::Coverage::Live).await.unwrap_err().is_retriable());
    let unknown = router.new_id().await;
    assert!(router.client.report(unknown, None).await.unwrap_err().is_retriable());
    router.client.kill(id, String::new()).await.unwrap();
    assert!(router.client.submit(unknown, spec()).await.unwrap_err().is_retriable());
    assert!(router.client.list(ApplicationFilter::default()).await.unwrap_err().is_retriable());
    assert_eq!((router.live().await, home.state().forgotten), (vec![true, true], 0));
    assert!(!router.page("/metrics").await.contains("steelwool_router_store_errors_total 0"));
    let shows_the_federation = async |is_up: bool| {
        let page = router.page("/metrics").await;
        page.contains(&format!("\nsteelwool_router_store_up {}\n", u8::from(is_up)))
            && page.contains("steelwool_federation_") == is_up
    };
    until("stale figures are left out", async || shows_the_federation(false).await).await;

    postgres.restart().unwrap();
    until("the figures are back", async || shows_the_federation(true).await).await;
    until("the outcome is stored", async || home.state().forgotten == 1).await;
    assert_eq!(router.client.report(id, None).await.unwrap().state, Killed);
}
