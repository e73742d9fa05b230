//! One process of the load: its share of the nodes, and a report for each line that the conductor sends.

use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;

use steelwool_client::{Client, current_user};
use steelwool_daemon::{Daemon, LogConfig, init_logging};
use steelwool_model::node_stream::{Hello, KEEP_ALIVE_INTERVAL};
use steelwool_model::{NodeId, NodeInfo, SubclusterName};
use steelwool_protocol::leader::LeaderFinder;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::Instant;

use crate::Outcome;
use crate::host::Host;
use crate::node::Node;
use crate::plan::{Plan, SIZE};
use crate::report::micros;

/// The line after which masters ask for nothing more, and reports hold the accounts.
pub(crate) const CLOSE: &str = "close";
const NODES_PER_RACK: u32 = 40;

/// Returns when its input ends, so that no worker outlives its conductor.
pub(crate) async fn run(plan: &Plan, number: u32) -> Outcome {
    init_logging(&LogConfig { level: "warn".to_owned(), ..LogConfig::default() })?;
    let daemon = Daemon::new("load", &format!("worker{number}"));
    let outcome = tokio::select! {
        outcome = serve(plan, number, &daemon) => outcome,
        () = daemon.stopping() => Ok(()),
    };
    daemon.stop();
    daemon.wait().await?;
    outcome
}

async fn serve(plan: &Plan, number: u32, daemon: &Daemon) -> Outcome {
    let host = Host::start(daemon)?;
    start_nodes(plan, number, &host).await?;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        host.books().is_closing |= line == CLOSE;
        let report = host.books().report();
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&report)?)?;
    }
    Ok(())
}

/// Connections go to the workers in turn, and to the subclusters in turn.
async fn start_nodes(plan: &Plan, number: u32, host: &Arc<Host>) -> Outcome {
    let federation = Client::connect(&[&plan.router], current_user()?).await?.subclusters().await?;
    let subclusters = federation.members.iter().filter(|view| view.live).map(|view| &view.member);
    let connections = plan.nodes.div_ceil(plan.nodes_per_connection);
    let (start, slots) = (Instant::now(), plan.slots());
    let all = (0..connections).zip(subclusters.cycle());
    for (connection, subcluster) in all.filter(|(connection, _)| connection % plan.processes == number) {
        let leaders = LeaderFinder::new(&subcluster.addresses)?;
        let phase = start - KEEP_ALIVE_INTERVAL * connection / connections;
        for node in
            (connection * plan.nodes_per_connection..plan.nodes).take(plan.nodes_per_connection as usize)
        {
            let hello = hello(node, slots, &subcluster.name)?;
            host.daemon.spawn(Node::new(Arc::clone(host), leaders.clone(), hello, phase).run());
        }
    }
    Ok(())
}

/// Each has a loopback address of its own, at which nothing listens.
fn hello(number: u32, slots: u64, subcluster: &SubclusterName) -> Outcome<Hello> {
    let id =
        NodeId::new(&Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 0).to_bits() + number).to_string(), 1)?;
    let node = NodeInfo {
        name: format!("load{number}"),
        web_address: id.to_string(),
        id,
        capacity: SIZE.times(slots),
        rack: format!("/rack{}", number / NODES_PER_RACK),
        label: None,
        spot: false,
    };
    let (subcluster, instance) = (subcluster.clone(), micros());
    Ok(Hello { node, subcluster, instance, applications: Vec::new(), condition: Default::default() })
}
