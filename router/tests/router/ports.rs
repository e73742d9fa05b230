//! What each port serves, and which addresses a Router refuses.

use std::net::{SocketAddr, TcpListener};

use steelwool_daemon::DaemonError;
use steelwool_model::ApplicationFilter;
use steelwool_router::Config;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Router, Sqlite, in_time};
use crate::subcluster::Subcluster;

/// Short bytes behind their length, as protobuf writes both a field's and a frame's messages.
fn delimited(bytes: &[u8]) -> Vec<u8> {
    [&[u8::try_from(bytes.len()).unwrap()], bytes].concat()
}

/// `call_id` is in zigzag form.
fn frame(call_id: u8, messages: &[&[u8]]) -> Vec<u8> {
    let header = [&[0x08, 2, 0x10, 0, 0x18, call_id, 0x22], &delimited(&[7; 16])[..]].concat();
    let body: Vec<_> = [&header[..]].iter().chain(messages).flat_map(|message| delimited(message)).collect();
    [&u32::try_from(body.len()).unwrap().to_be_bytes(), &body[..]].concat()
}

/// The reply to Hadoop's `getApplications`, in which only the text can be read.
async fn hadoop_list(address: &str) -> String {
    let protocol = delimited(b"org.apache.hadoop.yarn.api.ApplicationClientProtocolPB");
    let context = [&b"\x12\x05\x0a\x03ada\x1a"[..], &protocol].concat();
    let method = [&[0x0a][..], &delimited(b"getApplications"), &[0x12], &protocol, &[0x18, 1]].concat();
    let request = [&b"hrpc\x09\0\0"[..], &frame(5, &[&context]), &frame(0, &[&method, &[]])].concat();
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(&request).await.unwrap();
    let mut reply = vec![0; in_time(socket.read_u32()).await.unwrap() as usize];
    socket.read_exact(&mut reply).await.unwrap();
    String::from_utf8_lossy(&reply).into_owned()
}

fn also_on(address: SocketAddr, store: &Sqlite) -> Config {
    Config { hadoop_listen: vec![address], ..Config::new("router", store.url()) }
}

#[tokio::test]
async fn every_port_speaks_hadoop_ipc_and_reports_lead_to_the_main_one() {
    // While this is held, no other test is given its port.
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let further = SocketAddr::from(([127, 0, 0, 2], reserved.local_addr().unwrap().port()));
    let store = Sqlite::new();
    let router = Router::launch(also_on(further, &store)).ready().await;
    let _home = Subcluster::join(&router, "sc1", 8).await;
    let id = router.submit().await;

    let url = format!("http://{}/proxy/{id}/", router.server.address);
    for address in [&router.server.address, &further.to_string()] {
        let reply = hadoop_list(address).await;
        assert!(reply.contains(&url), "{reply:?}");
    }
    let counted = r#"steelwool_requests_total{code="Ok",route="getApplications"} 2"#;
    assert!(router.page("/metrics").await.contains(counted));
    let urls = [
        router.client.report(id, None).await.unwrap().proxy_url,
        router.client.list(ApplicationFilter::default()).await.unwrap().found.remove(0).proxy_url,
        router.client.attempts(id).await.unwrap().remove(0).proxy_url,
    ];
    assert_eq!(urls.each_ref().map(Option::as_ref), [Some(&url); 3]);
    assert!(router.page("/ws/v1/cluster/apps").await.contains(&id.to_string()));
    let unknown = router.new_id().await;
    assert!(router.page(&format!("/proxy/{unknown}/")).await.contains(&unknown.to_string()));
}

#[tokio::test]
async fn a_further_address_that_is_taken_public_or_portless_stops_the_start() {
    let store = Sqlite::new();
    let failure =
        async |address| in_time(Router::launch(also_on(address, &store)).run).await.unwrap().unwrap_err();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap();
    let message = failure(taken).await.to_string();
    assert!(message.contains(&format!("`hadoop-listen`: cannot listen on {taken}")), "{message}");

    // Should the rule ever break, the holder still keeps this from being bound.
    let public = SocketAddr::from(([0, 0, 0, 0], taken.port()));
    assert!(matches!(failure(public).await, DaemonError::Config(why) if why.contains("refusing to listen")));
    let portless = SocketAddr::new(taken.ip(), 0);
    assert!(matches!(failure(portless).await, DaemonError::Config(why) if why.contains("port 0")));
}
