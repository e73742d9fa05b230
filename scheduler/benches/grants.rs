//! Grants a second of the scheduler alone, on one thread, with a full cluster and containers ending at random.
//!
//! usage: cargo bench -p steelwool-scheduler -- [NODES [GRANTS]]. There are as many applications as nodes.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use steelwool_model::leg::AskId;
use steelwool_model::queues::{Bound, Order, PerResource, Policy, Queue, QueueConfig, QueueTree, UserLimits};
use steelwool_model::{ApplicationId, Blocker, NodeId, NodeInfo, QueuePath, Resources, Timestamp};
use steelwool_scheduler::{Availability, Demand, NodeIndex, Placement, Role, Scheduler, Standing, Wish};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NODE: Resources = Resources::new(128 * 1024, 64);
const MASTER: Demand = Demand { priority: 0, ask: None, size: Resources::new(512, 1), label: None };
const LEAVES: usize = 1000;
const SIZES: u64 = 20;
const USERS_PER_LEAF: usize = 3;
const ASKS_PER_APPLICATION: usize = 2;
/// An ask is made again when this many have been granted.
const ASK_COUNT: u64 = 10;
const ENDS_PER_PLAN: usize = 100;
const LEAST_FULL: f64 = 0.95;

/// Three levels of ten. Every leaf limits its users. One in ten is held far below its guarantee, so that its
/// applications always come first in turn and cannot take it.
fn tree() -> Result<QueueTree> {
    let leaf = |index: usize| {
        let mut limits = UserLimits { minimum: 1.0, factor: None, weights: BTreeMap::new() };
        let mut leaf = Queue::new(format!("q{}", index % 10));
        leaf.order = if index.is_multiple_of(2) { Order::Dominant } else { Order::Fifo };
        match index % 30 {
            0 => leaf.allotment.maximum = PerResource::all(Bound::OfPartition(0.0001)),
            10 => limits.factor = Some(0.03),
            20 => leaf.max_running = Some(0),
            _ => {}
        }
        Queue { user_limits: Some(limits), master_share: None, ..leaf }
    };
    let ten =
        |prefix: usize, make: &dyn Fn(usize) -> Queue| (0..10).map(|last| make(prefix * 10 + last)).collect();
    let team = |index: usize| Queue::parent(format!("q{}", index % 10), ten(index, &leaf));
    let department = |index: usize| Queue::parent(format!("q{index}"), ten(index, &team));
    let config = QueueConfig::new(Policy::default(), Queue::root(ten(0, &department)))?;
    Ok(QueueTree { config, ..QueueTree::default() })
}

struct World {
    scheduler: Scheduler,
    random: Xoshiro256PlusPlus,
    now: Timestamp,
    /// By application, then by ask: the demand, and how many it still wants.
    asks: Vec<(Demand, u64)>,
    /// Each one's index in `asks`, and its node. Whole placements would crowd the scheduler out of the cache.
    tasks: Vec<(u32, NodeIndex)>,
    used_mib: u64,
}

fn id(number: usize) -> ApplicationId {
    ApplicationId { timestamp: 1, number: number as u32 }
}

impl World {
    fn new(nodes: usize) -> Result<Self> {
        let mut scheduler = Scheduler::new(Arc::new(tree()?));
        for number in 0..nodes as u32 {
            let name = format!("node{number}");
            let (id, rack) = (NodeId::new(&name, 1)?, format!("/rack{}", number / 40));
            let info = NodeInfo {
                id,
                name,
                web_address: String::new(),
                capacity: NODE,
                rack,
                label: None,
                spot: false,
            };
            scheduler
                .add_node(NodeIndex(number), &Arc::new(info))
                .then_some(())
                .ok_or("a node was refused")?;
            scheduler.set_availability(NodeIndex(number), Availability::Open);
        }
        let (mut random, mut asks) = (Xoshiro256PlusPlus::seed_from_u64(1), Vec::new());
        for number in 0..nodes {
            let leaf = number % LEAVES;
            let queue: QueuePath =
                format!("root.q{}.q{}.q{}", leaf / 100, leaf / 10 % 10, leaf % 10).parse()?;
            let user = format!("user{}", number / LEAVES % USERS_PER_LEAF).parse()?;
            let role = Role::Home { master: Some(MASTER), started: false };
            scheduler.add_application(id(number), Standing { queue, user, priority: 0, role });
            for ask in 0..ASKS_PER_APPLICATION {
                // From 1 to 10 GiB, with 1 or 2 vcores.
                let kind = random.random_range(0..SIZES);
                let size = Resources::new(1024 * (1 + kind / 2), 1 + kind as u32 % 2);
                asks.push((
                    Demand { priority: 1, ask: Some(AskId(ask as u64)), size, label: None },
                    ASK_COUNT,
                ));
            }
        }
        Ok(Self { scheduler, random, now: Timestamp(0), asks, tasks: Vec::new(), used_mib: 0 })
    }

    /// Plans and confirms all that can be granted, as a leader does, and says how many that was.
    fn grant(&mut self) -> usize {
        self.now = self.now + Duration::from_millis(1);
        let placements = self.scheduler.plan(self.now, usize::MAX);
        self.scheduler.review(self.now, |_| Vec::new());
        let count = placements.len();
        for placement in placements {
            self.scheduler.confirm(&placement);
            self.used_mib += placement.demand.size.memory_mib;
            let first = placement.application.number as usize * ASKS_PER_APPLICATION;
            let Some(AskId(ask)) = placement.demand.ask else {
                for (demand, count) in &self.asks[first..first + ASKS_PER_APPLICATION] {
                    self.scheduler.set_demand(placement.application, demand, &Wish::count(*count));
                }
                continue;
            };
            let (demand, wanted) = &mut self.asks[first + ask as usize];
            *wanted -= 1;
            if *wanted == 0 {
                *wanted = ASK_COUNT;
                self.scheduler.set_demand(placement.application, demand, &Wish::count(ASK_COUNT));
            }
            self.tasks.push(((first + ask as usize) as u32, placement.node));
        }
        count
    }

    fn end_some(&mut self) {
        for _ in 0..ENDS_PER_PLAN.min(self.tasks.len()) {
            let (ask, node) = self.tasks.swap_remove(self.random.random_range(0..self.tasks.len()));
            let (application, demand) =
                (id(ask as usize / ASKS_PER_APPLICATION), self.asks[ask as usize].0.clone());
            let ended = Placement { application, demand, node };
            self.used_mib -= ended.demand.size.memory_mib;
            self.scheduler.release(&ended);
        }
    }

    /// Gives how many were granted, and the least memory that containers held, just after some had ended.
    fn churn(&mut self, grants: usize) -> (usize, u64) {
        let (mut granted, mut least) = (0, u64::MAX);
        while granted < grants {
            self.end_some();
            least = least.min(self.used_mib);
            granted += self.grant();
        }
        (granted, least)
    }

    fn blocked_by_limits(&self) -> Result<usize> {
        let subcluster = "bench".parse()?;
        let is_blocked = |(number, asks): &(usize, &[(Demand, u64)])| {
            let blocker =
                |demand| self.scheduler.explain(id(*number), demand, 1, &subcluster, self.now).blocker;
            asks.iter().map(|(demand, _)| demand).chain([&MASTER]).map(blocker).any(|blocker| {
                matches!(
                    blocker,
                    Blocker::QueueMaximum { .. } | Blocker::UserLimit { .. } | Blocker::RunningLimit { .. }
                )
            })
        };
        Ok(self.asks.chunks(ASKS_PER_APPLICATION).enumerate().filter(is_blocked).count())
    }
}

fn main() -> Result<()> {
    let mut numbers =
        std::env::args().skip(1).filter(|argument| argument != "--bench").map(|it| it.parse::<usize>());
    let nodes = numbers.next().transpose()?.unwrap_or(10_000);
    let grants = numbers.next().transpose()?.unwrap_or(2_000_000);

    let mut world = World::new(nodes)?;
    while world.grant() > 0 {}
    // The first containers are larger and more neatly packed than later ones, so they are all replaced first.
    world.churn(4 * world.tasks.len());
    let start = Instant::now();
    let (granted, least_mib) = world.churn(grants);
    let rate = granted as f64 / start.elapsed().as_secs_f64();

    let full = least_mib as f64 / (NODE.memory_mib * nodes as u64) as f64;
    let (blocked, containers) = (world.blocked_by_limits()?, world.tasks.len());
    println!(
        r#"{{"grants_per_second": {rate:.0}, "least_full": {full:.4}, "blocked_applications": {blocked}, "containers": {containers}}}"#
    );
    if full < LEAST_FULL {
        return Err("the cluster was not kept full, so the rate means nothing".into());
    }
    Ok(())
}
