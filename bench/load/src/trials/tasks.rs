//! An unmanaged master that starts `true` in each container that it is granted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use steelwool_model::ContainerId;
use steelwool_protocol::ipc::Identity;
use tokio::task::JoinSet;

use crate::plan::{Plan, Service};
use crate::yarn::messages::{Allocate, Ask, Launch, NodeToken, Start, Started, Starts, Token};
use crate::yarn::{Applications, Link, Session};
use crate::{Outcome, master};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
const POLL: Duration = Duration::from_millis(10);
/// How long it may be between two ends.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn run(plan: &Plan, count: u32) -> Outcome<Value> {
    let applications = Applications::new(plan.addresses(Service::Client))?;
    let start = Instant::now();
    let (_, token) = applications.start_unmanaged("default").await?;
    let mut session = Session::new(plan.addresses(Service::Scheduler), token);
    session.register().await?;

    let (mut nodes, mut starts) = (HashMap::new(), JoinSet::new());
    let (mut granted, mut ended) = (HashSet::new(), HashSet::new());
    let (mut polls, mut last_end) = (master::polls(POLL), Instant::now());
    let mut request = Allocate { asks: vec![Ask::anywhere(count, 0)], ..Allocate::default() };
    while ended.len() < count as usize {
        polls.tick().await;
        let reply = session.allocate(std::mem::take(&mut request)).await?;
        nodes.extend(reply.node_tokens.into_iter().map(link));
        for grant in reply.granted {
            let container = ContainerId::from(grant.container.unwrap_or_default());
            if !granted.insert(container) || granted.len() > count as usize {
                return Err(format!("{container} was granted twice, or never asked for").into());
            }
            let node = nodes.get(&grant.node.unwrap_or_default().address());
            let node = node.ok_or_else(|| format!("{container} came without its node's token"))?;
            starts.spawn(launch(Arc::clone(node), grant.token));
        }
        for end in reply.ended {
            let container = end.container();
            if end.exit_status != Some(0) || !granted.contains(&container) || !ended.insert(container) {
                return Err(format!("{container} has failed, or ended twice: {}", end.describe()).into());
            }
            last_end = Instant::now();
        }
        while let Some(outcome) = starts.try_join_next() {
            outcome??;
        }
        if last_end.elapsed() > PATIENCE {
            return Err(format!("only {} of {count} tasks have ended", ended.len()).into());
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    session.finish().await?;
    Ok(json!({"seconds": seconds}))
}

fn link(NodeToken { node, token }: NodeToken) -> (String, Arc<Link>) {
    let (address, who) = (node.unwrap_or_default().address(), token.unwrap_or_default().into());
    (address.clone(), Arc::new(Link::new(vec![address], PROTOCOL, Identity::Holder(who))))
}

async fn launch(node: Arc<Link>, token: Option<Token>) -> Outcome {
    let start = Start { launch: Some(Launch { words: vec!["true".to_owned()] }), token };
    let reply: Started = node.call("startContainers", &Starts { starts: vec![start] }).await?;
    match reply.failed.into_iter().next() {
        Some(failed) => Err(failed.failure.unwrap_or_default().message.into()),
        None => Ok(()),
    }
}
