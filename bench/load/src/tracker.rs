//! An imitation of Hadoop's NodeManager. It beats as often as it is told to, and enters what it is told to clean up.
//!
//! Nobody starts a container on it, so it lists none in its heartbeats. That spares the ResourceManager some work.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::{ContainerId, Resources};
use tokio::time::{Instant, sleep_until};

use crate::host::Host;
use crate::yarn::Link;
use crate::yarn::messages::{
    Health, Heartbeat, HeartbeatReply, NodeId, NodeRegistered, NodeStatus, RegisterNode,
};
use crate::{Outcome, places};

pub(crate) const PROTOCOL: &str = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB";
const VERSION: &str = "3.4.2";
/// What a ResourceManager tells a node to do.
const CARRY_ON: i32 = 0;
const REGISTER_AGAIN: i32 = 1;

pub(crate) struct Tracker {
    pub(crate) host: Arc<Host>,
    pub(crate) link: Arc<Link>,
    pub(crate) number: u32,
    pub(crate) capacity: Resources,
    /// Of its next heartbeat. Those of all nodes are spread evenly, which is what serves Hadoop best.
    pub(crate) due: Instant,
}

impl Tracker {
    /// Ends only with a fault.
    pub(crate) async fn run(mut self) {
        let Err(fault) = self.serve().await;
        self.host.books().fault(format!("node {}: {fault}", self.number));
    }

    async fn serve(&mut self) -> Outcome<Infallible> {
        sleep_until(self.due).await;
        loop {
            let registered = self.register().await?;
            self.host.books().welcome();
            self.beat(registered).await?;
            self.host.books().welcomed_nodes -= 1;
        }
    }

    fn status(&self, response_id: i32) -> NodeStatus {
        let node = NodeId { host: places::host(self.number).into(), port: places::PORT.into() };
        let health = Health { is_healthy: true, report: String::new() };
        NodeStatus { node: Some(node), response_id, health: Some(health) }
    }

    async fn register(&self) -> Outcome<NodeRegistered> {
        let request = RegisterNode {
            node: self.status(0).node,
            web_port: places::PORT.into(),
            capacity: Some(self.capacity.clone().into()),
            version: VERSION.to_owned(),
            status: Some(self.status(0)),
        };
        let reply: NodeRegistered = self.link.call("registerNodeManager", &request).await?;
        match reply.action {
            CARRY_ON => Ok(reply),
            _ => Err(format!("it was refused: {}", reply.diagnostics).into()),
        }
    }

    /// Until it has to register again. Like a real node, it beats at once after registering.
    async fn beat(&mut self, NodeRegistered { container_key, node_key, .. }: NodeRegistered) -> Outcome {
        let mut request = Heartbeat { status: Some(self.status(0)), container_key, node_key };
        loop {
            let reply: HeartbeatReply = self.link.call("nodeHeartbeat", &request).await?;
            match reply.action {
                CARRY_ON => request.status.get_or_insert_default().response_id = reply.response_id,
                REGISTER_AGAIN => return Ok(()),
                _ => return Err(format!("it was shut down: {}", reply.diagnostics).into()),
            }
            for container in reply.clean_up.into_iter().map(ContainerId::from) {
                let mut books = self.host.books();
                let account = books.on_nodes.entry(container.application()).or_default();
                account.grant(container, self.number, None);
                account.end(container);
            }
            while self.due <= Instant::now() {
                self.due += Duration::from_millis(reply.interval_ms.clamp(1, 600_000));
            }
            sleep_until(self.due).await;
        }
    }
}
