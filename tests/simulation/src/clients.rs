//! Users, who submit until they get an answer or lose patience, and sometimes kill.

use std::rc::Rc;
use std::time::Duration;

use steelwool_federation_store::Stage;
use steelwool_model::{
    ApplicationId, ApplicationSpec, Command, ErrorKind, LaunchSpec, QueuePath, Resources, Result, UserName,
};
use steelwool_router::core::Driver;
use steelwool_subcluster_rm::core::{Answer, Call};

use crate::losses::life_of;
use crate::operator::{LEAVES, label};
use crate::outages::Actor;
use crate::proxy::Host;
use crate::world::World;

pub(crate) struct Job {
    pub(crate) id: ApplicationId,
    pub(crate) user: UserName,
    pub(crate) spec: ApplicationSpec,
    /// The first definite answer to its submission.
    pub(crate) answer: Option<Result<()>>,
    /// Whether its client leaves a stored submission to the Routers, answered or not.
    pub(crate) is_impatient: bool,
    pub(crate) kill_sent: bool,
    /// The queues that an operator has asked to move it to.
    pub(crate) moved_to: Vec<QueuePath>,
}

impl World {
    pub(crate) fn add_job(&mut self) {
        let job = self.jobs.len();
        let Ok(user) = if self.chance(0.6) { "ada" } else { "bob" }.parse() else { return };
        let launch = LaunchSpec::new(Command::Shell(vec!["master".to_owned()]));
        let mut spec = ApplicationSpec::new(format!("job {job}"), Resources::new(256, 0), launch);
        spec.queue = self.pick(&LEAVES).unwrap_or_default().to_owned();
        spec.max_attempts = self.between(1..=3) as u32;
        spec.keep_containers = self.chance(0.5);
        spec.unmanaged = self.chance(0.25);
        spec.priority = self.chance(0.3).then(|| self.between(0..=3) as i32);
        spec.label = label().filter(|_| spec.unmanaged && spec.queue == LEAVES[0] && self.chance(0.5));
        spec.tags.extend(self.chance(0.1).then(|| ApplicationSpec::GANG_TAG.to_owned()));
        spec.lifetime = self.chance(0.1).then(|| Duration::from_millis(self.between(1000..=10_000)));
        let id = ApplicationId { timestamp: 1, number: job as u32 + 1 };
        let is_impatient = !spec.unmanaged && self.chance(0.3);
        self.jobs.push(Job {
            id,
            user,
            spec,
            answer: None,
            is_impatient,
            kill_sent: false,
            moved_to: Vec::new(),
        });
        let start = if self.is_crowded { 3000..=7000 } else { 0..=12_000 };
        self.after(start, move |world| world.submit(job));
    }

    pub(crate) fn is_submitting(&self, job: &Job) -> bool {
        job.answer.is_none() && !(job.is_impatient && self.store.rows.contains_key(&job.id))
    }

    fn submit(&mut self, job: usize) {
        if !self.is_submitting(&self.jobs[job]) {
            return;
        }
        self.after(500..=5000, move |world| world.submit(job));
        let router = self.index(self.routers.len());
        self.post(Actor::User, Actor::Router(router), move |world| {
            let Job { id, user, spec, .. } = &world.jobs[job];
            let driver = Driver::submit(*id, user.clone(), spec.clone(), world.deadline_at(router));
            world.drive(router, driver, Rc::new(move |world, result| world.submitted(job, result)));
        });
    }

    fn submitted(&mut self, job: usize, result: Result<()>) {
        if result.as_ref().is_err_and(|error| error.is_retriable()) {
            return;
        }
        if result.is_ok() && self.jobs[job].answer.is_none() && self.jobs[job].spec.unmanaged {
            self.run_unmanaged_master(self.jobs[job].id);
        }
        let Job { id, answer, .. } = &mut self.jobs[job];
        if *answer.get_or_insert(result.clone()) != result && !self.losses.given_up.contains(id) {
            let complaint = format!("invariant 1: submitting {id} gave {answer:?}, and then {result:?}");
            self.violate(complaint);
        }
    }

    /// Asks the home for the token until it has it, or the application is over.
    fn run_unmanaged_master(&mut self, id: ApplicationId) {
        let row =
            self.store.rows.get(&id).filter(|row| !matches!(row.stage, Stage::Ended | Stage::GivenUp { .. }));
        let Some(row) = row else { return };
        let attempt = id.attempt(row.generation.attempts_skipped() + 1);
        if self.checker.launched.contains(&attempt) {
            return;
        }
        let (generation, Some(home)) = (row.generation, self.subcluster_numbered(row.home)) else { return };
        let caller = move |world: &mut World, answer: Result<Answer>| {
            if let Ok(Answer::MasterToken(token)) = answer
                && world.checker.launched.insert(attempt)
            {
                world.checker.homes.insert(life_of(attempt), home);
                for router in 0..world.routers.len() {
                    world.host_proxy(Host::Router(router), attempt, home, token.clone());
                }
                world.start_master(attempt, None);
            }
        };
        self.call(Actor::User, home, Call::MasterToken(attempt, generation), Rc::new(caller));
        self.after(200..=1000, move |world| world.run_unmanaged_master(id));
    }

    pub(crate) fn kill_some_job(&mut self) {
        let (job, router) = (self.index(self.jobs.len()), self.index(self.routers.len()));
        let Job { id, user, answer, kill_sent, .. } = &mut self.jobs[job];
        *kill_sent = true;
        let (id, user, was_acknowledged) = (*id, user.clone(), *answer == Some(Ok(())));
        let done = move |world: &mut World, result: Result<()>| {
            if was_acknowledged && result.is_err_and(|error| error.kind() == ErrorKind::ApplicationNotFound) {
                world.violate(format!("invariant 1: {id} was acknowledged, and then not found"));
            }
        };
        self.at_in(Actor::Router(router), self.now, move |world| {
            world.drive(router, Driver::kill(id, &user, "", world.deadline_at(router)), Rc::new(done));
        });
    }
}
