//! Imitation leaders of large subclusters. They report to real Routers, and adopt what those send.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::try_join_all;
use serde_json::{Value, json};
use steelwool_client::Client;
use steelwool_model::membership::{
    Load, MembershipReply, MembershipRequest, Room, SUMMARY_INTERVAL, Summary,
};
use steelwool_model::shares::{Appetite, Census, PartitionCensus};
use steelwool_model::{QueuePath, Resources};
use steelwool_protocol::membership_service::MembershipClient;
use steelwool_protocol::{Duplex, transport};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval_at, sleep, timeout};

use crate::plan::SIZE;
use crate::{Outcome, places};

const NODES: u32 = 10_000;
const SLOTS: u64 = 64;
const PATIENCE: Duration = Duration::from_secs(60);

/// What one leader has been told.
#[derive(Clone, Copy, Default)]
struct Told {
    policies: u64,
    rounds: u64,
}

/// Changes the policies `changes` times, and times each until the last leader has it.
pub(super) async fn run(routers: &[String], leaders: u32, changes: u32) -> Outcome<Value> {
    let client = Client::connect(&routers[..1], "bench".parse()?).await?;
    let told = watch::Sender::new(vec![Told::default(); leaders as usize]);
    let gaps = RefCell::new(Vec::new());
    let lead = |number: u32| lead(&routers[number as usize % routers.len()], number, leaders, &told, &gaps);
    let measure = async {
        let (mut seen, mut micros) = (told.subscribe(), Vec::new());
        timeout(PATIENCE, seen.wait_for(|all| all.iter().all(|it| it.rounds >= 3))).await??;
        gaps.borrow_mut().clear();
        for change in 0..changes {
            // Out of step with the summaries and the polls.
            sleep(Duration::from_millis(1000 + u64::from(change) * 137 % 1000)).await;
            let (version, mut policies) = client.policies(None).await?;
            policies.subclusters.entry("large0".parse()?).or_default().cost = 10 + change;
            let start = Instant::now();
            let version = client.set_policies(&policies, version).await?;
            timeout(PATIENCE, seen.wait_for(|all| all.iter().all(|it| it.policies >= version))).await??;
            micros.push(start.elapsed().as_micros() as u64);
        }
        Ok(json!({"micros": micros, "micros_between_shares": gaps.take()}))
    };
    tokio::select! {
        measured = measure => measured,
        Err(error) = try_join_all((0..leaders).map(lead)) => Err(error),
    }
}

/// Ends only with an error.
async fn lead(
    router: &str,
    number: u32,
    leaders: u32,
    told: &watch::Sender<Vec<Told>>,
    gaps: &RefCell<Vec<u64>>,
) -> Outcome {
    let (mut summary, mut leaves) = (first_summary(number)?, Vec::new());
    let router = MembershipClient::new(transport::channel(router)?);
    let Duplex { mut incoming, outgoing } =
        router.open_membership(MembershipRequest::Summary(summary.clone())).await?;
    let mut beats =
        interval_at(tokio::time::Instant::now() + SUMMARY_INTERVAL * number / leaders, SUMMARY_INTERVAL);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut dice, mut last_share) = (u64::from(number), None);
    loop {
        let reply = tokio::select! {
            _ = beats.tick() => None,
            reply = incoming.next() => Some(reply.ok_or("the Router has hung up")??),
        };
        // Like a real leader, it reports at once when it has adopted a tree or slices.
        match reply {
            None => {}
            Some(MembershipReply::Queues(tree)) => {
                told.send_modify(|all| all[number as usize].policies = tree.routing.version);
                (summary.census.tree_version, leaves) = (tree.version, tree.config.leaves().collect());
            }
            Some(MembershipReply::Share(share)) => {
                told.send_modify(|all| all[number as usize].rounds += u64::from(!share.dues.is_empty()));
                let before = last_share.replace(Instant::now());
                gaps.borrow_mut().extend(before.map(|at| at.elapsed().as_micros() as u64));
                if share.slices.version <= summary.census.slices.version {
                    continue;
                }
                summary.census.slices = share.slices;
            }
            Some(MembershipReply::Federation(federation)) => {
                let own = federation.members.iter().find(|it| it.member.public_key == summary.public_key);
                summary.number = own.map(|it| it.member.number);
                continue;
            }
            Some(MembershipReply::Stored(_) | MembershipReply::Level(_)) => continue,
        }
        beats.reset();
        let census = draw_census(&leaves, &mut dice);
        summary.load.unlabelled.free = census.free.clone();
        summary.census.partitions = [(None, census)].into();
        outgoing.send(MembershipRequest::Summary(summary.clone())).await?;
    }
}

fn first_summary(number: u32) -> Outcome<Summary> {
    let (node, capacity) = (SIZE.times(SLOTS), capacity());
    let room = Room {
        nodes: NODES,
        free: capacity.clone(),
        capacity,
        largest_nodes: [&node].into_iter().collect(),
        largest_free: node,
        ..Room::default()
    };
    Ok(Summary {
        name: format!("large{number}").parse()?,
        number: None,
        addresses: vec![format!("{}:{}", places::host(number), places::PORT)],
        public_key: number.to_be_bytes().repeat(8).into(),
        term: 1,
        load: Load { unlabelled: room, ..Load::default() },
        forgotten: 0,
        highest_number: None,
        applications: 0,
        census: Census { tree_version: 0, slices: Arc::default(), partitions: BTreeMap::new() },
        nominees: Vec::new(),
    })
}

fn capacity() -> Resources {
    SIZE.times(SLOTS * u64::from(NODES))
}

/// Every leaf is busy, with 90% of its share on average, and one in four waits for more.
fn draw_census(leaves: &[QueuePath], dice: &mut u64) -> PartitionCensus {
    let share = capacity().slots_for(&SIZE) / leaves.len().max(1) as u64;
    let mut below = |bound: u64| {
        *dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (*dice >> 33) % bound.max(1)
    };
    let appetite = |leaf: &QueuePath| {
        let (used, waiting) = (1 + below(share * 9 / 5), if below(4) == 0 { below(2 * share) } else { 0 });
        (
            leaf.clone(),
            Appetite {
                used: SIZE.times(used),
                masters: SIZE,
                waiting: SIZE.times(waiting),
                step: SIZE,
                ..Appetite::default()
            },
        )
    };
    let leaves: BTreeMap<_, _> = leaves.iter().map(appetite).collect();
    let free = &capacity() - &leaves.values().map(|it| &it.used).sum();
    PartitionCensus { capacity: capacity(), free, leaves }
}
