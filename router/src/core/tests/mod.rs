//! Scenarios over the cores, in a world whose store and homes are plain maps.

mod directory;
mod driver;
mod figures;
mod forecast;
mod merge;
mod planning;
mod queues;
mod routing;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use steelwool_federation_store::{ApplicationRow, Roster, RosterEntry, Stage};
use steelwool_model::membership::{Load, Member, Room, Summary};
use steelwool_model::presence::{Admission, AdmissionAnswer, Placed, Submission};
use steelwool_model::queues::QueueTree;
use steelwool_model::{
    ApplicationId, ApplicationReport, ApplicationSpec, Command, Error, ErrorKind, LaunchSpec, Resources,
    Result, SubclusterNumber, Timestamp, UserName,
};

use super::*;

const APP: ApplicationId = ApplicationId { timestamp: 1, number: 1 };
const POLL: Duration = Duration::from_millis(500);

fn ada() -> UserName {
    "ada".parse().unwrap()
}

fn spec() -> ApplicationSpec {
    ApplicationSpec::new("job", Resources::new(512, 1), LaunchSpec::new(Command::Shell(vec!["true".into()])))
}

fn placed_in(queue: &str) -> Placed {
    let (queue, master_size) = (queue.parse().unwrap(), spec().master_size);
    Placed { queue, priority: 0, lifetime: None, master_size, master_label: None }
}

/// Of an application that was submitted at the time `number`.
fn submitted(number: u32) -> ApplicationReport {
    let (id, submitted_at) = (ApplicationId { number, ..APP }, Timestamp(number.into()));
    let submission =
        Submission { id, user: ada(), submitted_at, spec: spec(), placed: placed_in("root.default") };
    submission.report("sc1".parse().unwrap())
}

fn unreachable() -> Error {
    Error::new(ErrorKind::Unreachable, "no answer")
}

/// A subcluster, with its row in the roster.
struct Home {
    entry: RosterEntry,
    down: bool,
    refusal: Option<&'static str>,
    has: BTreeSet<ApplicationId>,
    /// How often it has started an application.
    runs: u32,
    asked: u32,
    killed_for: Option<String>,
}

impl Home {
    fn summary(&mut self) -> &mut Summary {
        std::sync::Arc::make_mut(&mut self.entry.summary)
    }
    fn new(number: u32, free_gib: u64) -> Self {
        let (node, free) = (Resources::new(64 * 1024, 64), Resources::new(free_gib * 1024, 64));
        let member = Member {
            name: format!("sc{number}").parse().unwrap(),
            number: SubclusterNumber(number),
            addresses: Vec::new(),
            public_key: Default::default(),
        };
        let largest_nodes = [&node].into_iter().collect();
        let room = Room {
            nodes: 1,
            capacity: node,
            free: free.clone(),
            largest_free: free,
            largest_nodes,
            ..Room::default()
        };
        let load = Load { unlabelled: room, ..Load::default() };
        let summary = Summary {
            name: member.name.clone(),
            number: Some(member.number),
            addresses: Vec::new(),
            public_key: Default::default(),
            term: 1,
            load,
            forgotten: 0,
            highest_number: None,
            applications: 0,
            census: Default::default(),
            nominees: Vec::new(),
        };
        let entry = RosterEntry { member, summary: summary.into(), beats: 1, beat_at: Timestamp(0) };
        Self { entry, down: false, refusal: None, has: BTreeSet::new(), runs: 0, asked: 0, killed_for: None }
    }

    /// It keeps no ids of what it forgot, so it trusts only its very latest count.
    fn admit(&mut self, admission: &Admission) -> AdmissionAnswer {
        self.asked += 1;
        if self.has.contains(&admission.submission.id) {
            AdmissionAnswer::Accepted
        } else if admission.forgotten < self.entry.summary.forgotten {
            AdmissionAnswer::Stale { forgotten: self.entry.summary.forgotten }
        } else if let Some(reason) = self.refusal {
            AdmissionAnswer::Refused(reason.to_owned())
        } else {
            self.has.insert(admission.submission.id);
            self.runs += 1;
            AdmissionAnswer::Accepted
        }
    }
}

#[derive(Default)]
struct World {
    now: Timestamp,
    store_down: bool,
    rows: BTreeMap<ApplicationId, ApplicationRow>,
    /// As stored. The directory gets it only by a refresh.
    tree: QueueTree,
    refreshes: u32,
    /// `None` while the user database fails.
    groups: Option<Vec<String>>,
    lookups: u32,
    homes: Vec<Home>,
    directory: Directory,
}

impl World {
    /// Subclusters 1, 2, ... with this much free, all of which the Router has heard from.
    fn new(free_gib: &[u64]) -> Self {
        let homes = (1..).zip(free_gib).map(|(number, free)| Home::new(number, *free)).collect();
        let mut world = Self { homes, ..Self::default() };
        world.pass(POLL * 2);
        world
    }

    fn home(&mut self, number: u32) -> &mut Home {
        &mut self.homes[number as usize - 1]
    }

    fn runs(&self) -> Vec<u32> {
        self.homes.iter().map(|home| home.runs).collect()
    }

    fn live(&self) -> Vec<bool> {
        self.directory.federation().members.iter().map(|view| view.live).collect()
    }

    /// The home, generation and stage in the application's row.
    fn row(&self) -> (u32, u32, Stage) {
        let row = &self.rows[&APP];
        (row.home.0, row.generation.0, row.stage.clone())
    }

    fn roster(&self) -> Roster {
        let members = self.homes.iter().map(|home| home.entry.clone()).collect();
        Roster { version: self.homes.len() as u64, members, ..Roster::default() }
    }

    /// Lets time pass while leaders send summaries and the Router polls.
    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.now = end.min(self.now + POLL);
            if self.store_down {
                self.directory.store_failed();
                continue;
            }
            self.homes.iter_mut().filter(|home| !home.down).for_each(|home| home.entry.beats += 1);
            self.directory.observe(self.roster(), self.now);
        }
    }

    /// The application ends, the store is told, and then its home forgets it.
    fn end_and_forget(&mut self, home: u32) {
        self.rows.get_mut(&APP).unwrap().stage = Stage::Ended;
        assert!(self.home(home).has.remove(&APP));
        self.home(home).summary().forgotten += 1;
    }

    fn deadline(&self) -> Timestamp {
        self.now + Duration::from_secs(10)
    }

    fn submission(&self) -> Driver {
        Driver::submit(APP, ada(), spec(), self.deadline())
    }

    fn submit(&mut self, spec: ApplicationSpec) -> Result<()> {
        self.run(Driver::submit(APP, ada(), spec, self.deadline()))
    }

    fn kill(&mut self) -> Result<()> {
        self.run(Driver::kill(APP, &ada(), "wrong input", self.deadline()))
    }

    fn run(&mut self, mut driver: Driver) -> Result<()> {
        self.resume(&mut driver, Reply::Ready)
    }

    fn resume(&mut self, driver: &mut Driver, reply: Reply) -> Result<()> {
        match self.run_until(driver, reply, |step| matches!(step, Step::Done(_))) {
            Step::Done(result) => result,
            _ => unreachable!(),
        }
    }

    /// Stops before the first step that `stop` picks.
    fn run_until(&mut self, driver: &mut Driver, mut reply: Reply, stop: impl Fn(&Step) -> bool) -> Step {
        for _ in 0..1000 {
            let step = driver.next(reply, &mut self.directory, self.now);
            if stop(&step) {
                return step;
            }
            reply = self.perform(step);
        }
        panic!("the driver goes round in circles: {driver:?}");
    }

    fn perform(&mut self, step: Step) -> Reply {
        match step {
            Step::Refresh | Step::Insert(_) | Step::Read(_) | Step::Advance { .. } if self.store_down => {
                Reply::Failed(Error::unavailable("the store is down"))
            }
            Step::Refresh => {
                self.refreshes += 1;
                self.directory.adopt_queues(self.tree.clone());
                Reply::Ready
            }
            Step::Groups(_) => {
                self.lookups += 1;
                self.groups
                    .clone()
                    .map_or(Reply::Failed(Error::unavailable("no groups today")), Reply::Groups)
            }
            Step::Locate(places) => {
                let has_one = |home: &&Home| {
                    places.iter().any(|it| it.as_str() == format!("host{}", home.entry.member.number))
                };
                Reply::Located(
                    self.homes.iter().filter(has_one).map(|home| home.entry.member.number).collect(),
                )
            }
            Step::Insert(row) => Reply::Row(Some(self.rows.entry(row.id()).or_insert(*row).clone().into())),
            Step::Read(id) => Reply::Row(self.rows.get(&id).cloned().map(Box::new)),
            Step::Advance { application, generation, transition } => {
                let now = self.now;
                self.rows
                    .entry(application)
                    .and_modify(|row| *row = row.advanced(generation, &transition, now));
                self.perform(Step::Read(application))
            }
            Step::Admit(admission) => match self.home(admission.home.0) {
                Home { down: true, .. } => Reply::Failed(unreachable()),
                home => Reply::Admitted(home.admit(&admission)),
            },
            Step::Kill { application, reason, at } => {
                let mut reached =
                    self.homes.iter_mut().filter(|h| !h.down && at.contains(&h.entry.member.number));
                let home = reached.find(|home| home.has.contains(&application));
                Reply::Killed(home.map(|home| home.killed_for = Some(reason)).is_some())
            }
            Step::Wait(time) => {
                self.pass(time);
                Reply::Ready
            }
            Step::Done(result) => panic!("the driver ended early with {result:?}"),
        }
    }
}
