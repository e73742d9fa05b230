//! The clock, the dice and the agenda, and how a run begins and ends.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use steelwool_model::{AttemptId, Timestamp};

use crate::Run;
use crate::checker::Checker;
use crate::clients::Job;
use crate::clocks::Clocks;
use crate::ends::Ends;
use crate::health::Health;
use crate::losses::Losses;
use crate::master::Master;
use crate::maxima::Maxima;
use crate::network::Network;
use crate::node::Node;
use crate::outages::{Actor, Outages};
use crate::proxy::{Host, Proxy};
use crate::raft::Subcluster;
use crate::replies::Replies;
use crate::router::Router;
use crate::store::Store;

/// Faults start only before this time.
pub(crate) const STORM_ENDS: Timestamp = Timestamp(20_000);
/// Of nodes, masters and legs. Only a long outage reaches it, even if short ones follow each other.
pub(crate) const EXPIRY: Duration = Duration::from_secs(35);
/// By this time all work must be done.
const DEADLINE: Timestamp = Timestamp(400_000);

type Action = Box<dyn FnOnce(&mut World)>;

pub(crate) struct World {
    seed: u64,
    /// The true time since the run began, which no core sees.
    pub(crate) now: Timestamp,
    dice: Xoshiro256PlusPlus,
    /// Each action with the process whose pause would hold it up.
    agenda: BTreeMap<(Timestamp, u64), (Option<Actor>, Action)>,
    serial: u64,
    transcript: Option<Vec<String>>,
    occurrences: BTreeMap<&'static str, u64>,
    violation: Option<String>,

    /// Whether this run has a fault that outlasts the expiries.
    pub(crate) has_long_fault: bool,
    /// Whether most tasks run long enough for others to reserve their nodes and preempt them.
    pub(crate) is_crowded: bool,
    /// The same in all of this run's trees.
    pub(crate) counts_vcores: bool,
    pub(crate) network: Network,
    pub(crate) outages: Outages,
    pub(crate) clocks: Clocks,
    pub(crate) store: Store,
    pub(crate) routers: Vec<Router>,
    pub(crate) subclusters: Vec<Subcluster>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) proxies: BTreeMap<(Host, AttemptId), Proxy>,
    pub(crate) masters: BTreeMap<AttemptId, Master>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) checker: Checker,
    pub(crate) replies: Replies,
    pub(crate) ends: Ends,
    pub(crate) health: Health,
    pub(crate) losses: Losses,
    pub(crate) maxima: Maxima,
}

/// When an actor is next due to be woken, so that only one alarm for it is live.
#[derive(Default)]
pub(crate) struct Alarm(Option<Timestamp>);

impl Alarm {
    /// Whether a wake-up has to be scheduled for `at`.
    pub(crate) fn bring_forward(&mut self, at: Timestamp) -> bool {
        let sooner = self.0.is_none_or(|set| at < set);
        if sooner {
            self.0 = Some(at);
        }
        sooner
    }

    pub(crate) fn rings(&mut self, now: Timestamp) -> bool {
        self.0.take_if(|at| *at <= now).is_some()
    }
}

impl World {
    pub(crate) fn new(seed: u64, with_transcript: bool) -> Self {
        let mut world = Self {
            seed,
            now: Timestamp(0),
            dice: Xoshiro256PlusPlus::seed_from_u64(seed),
            agenda: BTreeMap::new(),
            serial: 0,
            transcript: with_transcript.then(Vec::new),
            occurrences: BTreeMap::new(),
            violation: None,
            has_long_fault: false,
            is_crowded: false,
            counts_vcores: true,
            network: Network::default(),
            outages: Outages::default(),
            clocks: Clocks::default(),
            store: Store::default(),
            routers: Vec::new(),
            subclusters: Vec::new(),
            nodes: Vec::new(),
            proxies: BTreeMap::new(),
            masters: BTreeMap::new(),
            jobs: Vec::new(),
            checker: Checker::default(),
            replies: Replies::default(),
            ends: Ends::default(),
            health: Health::default(),
            losses: Losses::default(),
            maxima: Maxima::default(),
        };
        world.has_long_fault = world.chance(0.2);
        world.is_crowded = world.chance(0.3);
        world.counts_vcores = world.chance(0.8);
        world.network.unreliability = world.pick(&[0.0, 0.005, 0.02, 0.08]).unwrap_or_default();
        world.clocks.skew = world.pick(&[0, 50, 3000, 3_600_000]).unwrap_or_default();
        world.clocks.drift = world.pick(&[0, 1, 50]).unwrap_or_default();
        (0..world.between(1..=2)).for_each(|_| world.add_router());
        for subcluster in 0..world.between(2..=3) as usize {
            world.add_subcluster();
            (0..world.between(1..=3)).for_each(|_| world.add_node(subcluster));
        }
        (0..world.between(2..=6)).for_each(|_| world.add_job());
        world.store_new_tree();
        world.relabel();
        world.store_first_policies();
        // No Router has seen the earlier ones, so they excuse nothing.
        world.store.trees.drain(..world.store.trees.len().saturating_sub(1));
        world.plan_faults();
        world.keep_reading_books();
        world.keep_asking_why();
        world
    }

    pub(crate) fn run(mut self) -> Run {
        while self.violation.is_none() {
            self.run_for(Duration::from_secs(1));
            match self.unfinished_business() {
                None if self.now > STORM_ENDS.max(self.outages.end) => break,
                Some(business) if self.now > DEADLINE => {
                    self.violate(format!("{business}, long after the last fault"))
                }
                _ => {}
            }
        }
        if self.violation.is_none() {
            self.check_the_end();
        }
        let Self { seed, violation, occurrences, transcript, .. } = self;
        Run { seed, violation, occurrences, transcript: transcript.unwrap_or_default() }
    }

    pub(crate) fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        while self.violation.is_none()
            && let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end)
        {
            self.now = next.key().0;
            let (actor, action) = next.remove();
            match actor.and_then(|actor| self.paused_until(actor)) {
                // What has piled up is taken in any order.
                Some(until) => {
                    let time = Timestamp(until.0 + self.between(0..=5));
                    self.plan(actor, time, action);
                }
                None => action(self),
            }
        }
        self.now = end;
    }

    fn plan(&mut self, actor: Option<Actor>, time: Timestamp, action: Action) {
        let key = (time.max(self.now), self.fresh_number());
        self.agenda.insert(key, (actor, action));
    }

    pub(crate) fn at(&mut self, time: Timestamp, action: impl FnOnce(&mut Self) + 'static) {
        self.plan(None, time, Box::new(action));
    }

    /// Like [`Self::at`], for what a process does: it waits while that is paused.
    pub(crate) fn at_in(&mut self, actor: Actor, time: Timestamp, action: impl FnOnce(&mut Self) + 'static) {
        self.plan(Some(actor), time, Box::new(action));
    }

    pub(crate) fn after_in(
        &mut self,
        actor: Actor,
        millis: RangeInclusive<u64>,
        action: impl FnOnce(&mut Self) + 'static,
    ) {
        let time = self.in_about(millis);
        self.at_in(actor, time, action);
    }

    pub(crate) fn after(&mut self, millis: RangeInclusive<u64>, action: impl FnOnce(&mut Self) + 'static) {
        let time = self.in_about(millis);
        self.at(time, action);
    }

    pub(crate) fn in_about(&mut self, millis: RangeInclusive<u64>) -> Timestamp {
        Timestamp(self.now.0 + self.between(millis))
    }

    pub(crate) fn fresh_number(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(crate) fn between(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.dice.random_range(range)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.dice.random_bool(probability)
    }

    /// A chance that is zero once the faults have ended.
    pub(crate) fn mishap(&mut self, probability: f64) -> bool {
        self.now < STORM_ENDS && self.chance(probability)
    }

    /// Below `length`, which is not zero.
    pub(crate) fn index(&mut self, length: usize) -> usize {
        self.between(0..=length as u64 - 1) as usize
    }

    pub(crate) fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.index(items.len())].clone())
    }

    pub(crate) fn log(&mut self, line: fmt::Arguments<'_>) {
        if let Some(transcript) = &mut self.transcript {
            transcript.push(format!("{:>7} {line}", self.now.0));
        }
    }

    pub(crate) fn note(&mut self, what: &'static str) {
        self.log(format_args!("** {what}"));
        *self.occurrences.entry(what).or_default() += 1;
    }

    pub(crate) fn note_if(&mut self, has_happened: bool, what: &'static str) {
        if has_happened {
            self.note(what);
        }
    }

    pub(crate) fn violate(&mut self, what: String) {
        self.log(format_args!("!! {what}"));
        self.violation.get_or_insert(format!("at {} ms: {what}", self.now.0));
    }
}
