//! A seeded simulation of a whole federation over the production cores.
//!
//! The ResourceManager's core, the proxy's ledger, the NodeManager's life cycle and the Router's directory,
//! driver and policies are the real ones. Raft, the store, the network, disks, processes, ApplicationMasters and
//! clients are imitations. Everything follows from the seed, so a failure replays exactly.

mod attempts;
mod audit;
mod books;
mod checker;
mod clients;
mod clocks;
mod confinement;
mod containers;
mod duties;
mod ends;
mod faults;
mod health;
mod home_journal;
mod limits;
mod losses;
mod master;
mod maxima;
mod member;
mod moves;
mod needs;
mod network;
mod node;
mod operator;
mod outages;
mod partition;
mod proxy;
mod races;
mod raft;
mod replies;
mod router;
mod routing;
mod store;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::world::World;

/// What one seed did.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub seed: u64,
    /// The first invariant that was broken, if any.
    pub violation: Option<String>,
    /// How often each noteworthy thing happened.
    pub occurrences: BTreeMap<&'static str, u64>,
    /// Empty unless asked for.
    pub transcript: Vec<String>,
}

pub fn run(seed: u64, with_transcript: bool) -> Run {
    World::new(seed, with_transcript).run()
}

/// What many seeds did.
#[derive(Debug, Default)]
pub struct Survey {
    pub violations: BTreeMap<u64, String>,
    /// In how many runs each noteworthy thing happened.
    pub runs_with: BTreeMap<&'static str, u64>,
}

/// Runs the seeds on all cores.
pub fn survey(seeds: Range<u64>) -> Survey {
    let next = AtomicU64::new(seeds.start);
    let (sender, runs) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, std::thread::available_parallelism().map_or(1, usize::from))
        {
            let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|seed| *seed < seeds.end);
            scope.spawn(move || mine.map(run_catching_panics).try_for_each(|run| sender.send(run)).is_ok());
        }
    });
    let mut survey = Survey::default();
    for run in runs {
        survey.violations.extend(run.violation.map(|violation| (run.seed, violation)));
        run.occurrences.into_keys().for_each(|what| *survey.runs_with.entry(what).or_default() += 1);
    }
    survey
}

fn run_catching_panics(seed: u64) -> Run {
    std::panic::catch_unwind(|| run(seed, false)).unwrap_or_else(|_| Run {
        seed,
        violation: Some("a panic".to_owned()),
        occurrences: BTreeMap::new(),
        transcript: Vec::new(),
    })
}
