//! Takes one application from wherever its row stands to a home that has it.
//!
//! Any number of drivers, in any Routers, may work on one application at once, and each may stop after any
//! step. They agree because the row decides: it is written before anything is forwarded, it changes only by
//! compare-and-set, and it names another home only after the last one has logged a refusal or a withdrawal, or is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use steelwool_federation_store::{ApplicationRow, Stage, Transition};
use steelwool_model::presence::{Admission, AdmissionAnswer};
use steelwool_model::{
    ApplicationId, ApplicationReport, ApplicationSpec, ApplicationState, Error, ErrorKind, FinalStatus,
    Generation, MAX_DIAGNOSTICS, Place, Result, SubclusterNumber, Timestamp, UserName, abridge,
};

use super::planning::Applicant;
use super::{Directory, no_home};

/// An application fails once it has been refused this often, and as often as there are subclusters.
const FEWEST_TRIES: usize = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// What to do next. Any step that makes a call may also be answered with [`Reply::Failed`].
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Read the roster and the tree into the directory. Answer with [`Reply::Ready`].
    Refresh,
    /// Answer with [`Reply::Groups`].
    Groups(UserName),
    /// Ask each subcluster which of these it has. Answer with [`Reply::Located`].
    Locate(Vec<Place>),
    /// Insert this row unless the id has one. Answer with [`Reply::Row`]: the row that won.
    Insert(Box<ApplicationRow>),
    /// Answer with [`Reply::Row`].
    Read(ApplicationId),
    /// Do in the store what [`ApplicationRow::advanced`] does. Answer with [`Reply::Row`]: the row as it then is.
    Advance { application: ApplicationId, generation: Generation, transition: Transition },
    /// Send this to the leader of its `home`. Answer with [`Reply::Admitted`].
    Admit(Admission),
    /// Send the kill to the leader of each subcluster in `at`. Answer with [`Reply::Killed`].
    Kill { application: ApplicationId, reason: String, at: Vec<SubclusterNumber> },
    /// Answer with [`Reply::Ready`] after this long. Sooner does no harm.
    Wait(Duration),
    /// The caller's answer. The driver is spent.
    Done(Result<()>),
}

/// The result of the last step.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// Starts the driver, or ends a wait or a refresh.
    Ready,
    /// The primary one first.
    Groups(Vec<String>),
    /// Those that have said that they have any.
    Located(BTreeSet<SubclusterNumber>),
    Row(Option<Box<ApplicationRow>>),
    Admitted(AdmissionAnswer),
    /// Whether any of the subclusters said that the application has ended.
    Killed(bool),
    /// The step may or may not have been carried out, or may be yet.
    Failed(Error),
}

#[derive(Clone, Debug)]
enum Purpose {
    Submit(Box<Applicant>),
    Finish,
    Admit,
    Kill { reason: String },
}

/// The kind of step that is out, where its reply calls for more than the usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pending {
    Refresh,
    Groups,
    Read,
    Accept,
    Other,
}

#[derive(Clone, Debug)]
pub struct Driver {
    application: ApplicationId,
    purpose: Purpose,
    deadline: Timestamp,
    pending: Pending,
    /// As last seen.
    row: Option<ApplicationRow>,
    /// The members' counts from before the latest step on the store. See [`Admission::forgotten`].
    forgotten: BTreeMap<SubclusterNumber, u64>,
    refusers: BTreeSet<SubclusterNumber>,
    was_stale: bool,
    /// Whether it has chosen a home since it last waited.
    has_rehomed: bool,
    /// Why the application cannot be inserted, unless this is a repeat and it already has been.
    objection: Option<Error>,
    /// What last got in the way, for the error at the deadline.
    obstacle: Option<String>,
    pause: Duration,
}

impl Driver {
    /// Succeeds once a home has the application, or has had it.
    pub fn submit(id: ApplicationId, user: UserName, spec: ApplicationSpec, deadline: Timestamp) -> Self {
        Self::new(id, Purpose::Submit(Applicant::new(user, spec).into()), deadline)
    }

    /// Completes a submission that was left half done. It never waits: the reconciler comes by again.
    pub fn finish(id: ApplicationId, deadline: Timestamp) -> Self {
        Self::new(id, Purpose::Finish, deadline)
    }

    /// Like [`Self::finish`], for a caller that waits. Succeeds once a home has the application, or it has ended.
    pub fn admit(id: ApplicationId, deadline: Timestamp) -> Self {
        Self::new(id, Purpose::Admit, deadline)
    }

    /// Succeeds once the application has ended. Only a home can end it, so its admission is completed first.
    pub fn kill(id: ApplicationId, user: &UserName, reason: &str, deadline: Timestamp) -> Self {
        let reason = match reason.trim() {
            "" => format!("killed by user {user}"),
            reason => abridge(&format!("killed by user {user}: {reason}"), MAX_DIAGNOSTICS),
        };
        Self::new(id, Purpose::Kill { reason }, deadline)
    }

    fn new(application: ApplicationId, purpose: Purpose, deadline: Timestamp) -> Self {
        Self {
            application,
            purpose,
            deadline,
            pending: Pending::Other,
            row: None,
            forgotten: BTreeMap::new(),
            refusers: BTreeSet::new(),
            was_stale: false,
            has_rehomed: false,
            objection: None,
            obstacle: None,
            pause: FIRST_PAUSE,
        }
    }

    /// Takes the one reply to the last step, and gives the next step. The first reply is [`Reply::Ready`].
    pub fn next(&mut self, reply: Reply, directory: &mut Directory, now: Timestamp) -> Step {
        let pending = std::mem::replace(&mut self.pending, Pending::Other);
        if let Purpose::Submit(applicant) = &mut self.purpose {
            match &reply {
                Reply::Ready if pending == Pending::Refresh => applicant.refreshed(),
                Reply::Groups(groups) => applicant.learn_groups(groups.clone()),
                Reply::Located(near) => applicant.learn_near(near.clone()),
                _ => {}
            }
        }
        let step = match reply {
            Reply::Ready | Reply::Groups(_) | Reply::Located(_) => self.begin(directory, now),
            Reply::Failed(error) if matches!(pending, Pending::Refresh | Pending::Groups) => {
                self.object(error)
            }
            Reply::Row(Some(row)) => self.on_row(*row, directory, now),
            Reply::Row(None) => self.on_no_row(),
            Reply::Failed(_) if pending == Pending::Accept => self.admitted(),
            Reply::Admitted(answer) => self.on_answer(answer),
            Reply::Killed(true) => Step::Done(Ok(())),
            // A home forgets an application only once the store has its end, so the row will tell.
            Reply::Killed(false) => self.wait(),
            Reply::Failed(error) => self.on_failure(error, pending, directory),
        };
        match &step {
            Step::Done(_) => {}
            // A home's answer is worth recording however late it came.
            Step::Advance { transition: Transition::Accept, .. } => {}
            _ if now >= self.deadline => return Step::Done(Err(self.unfinished())),
            Step::Insert(_) | Step::Read(_) | Step::Advance { .. } => {
                for (member, count) in directory.forgotten() {
                    self.learn_forgotten(member, count);
                }
            }
            Step::Wait(pause) => return Step::Wait(self.deadline.since(now).min(*pause)),
            Step::Refresh => self.pending = Pending::Refresh,
            Step::Groups(_) => self.pending = Pending::Groups,
            Step::Locate(_) | Step::Admit(_) | Step::Kill { .. } => {}
        }
        step
    }

    fn begin(&mut self, directory: &mut Directory, now: Timestamp) -> Step {
        let (Purpose::Submit(applicant), None) = (&self.purpose, &self.row) else {
            return self.read();
        };
        match applicant.plan(self.application, directory, now) {
            Ok(step) => step,
            Err(objection) => self.object(objection),
        }
    }

    fn object(&mut self, objection: Error) -> Step {
        self.objection = Some(objection);
        self.read()
    }

    fn on_no_row(&mut self) -> Step {
        match (&self.row, self.objection.take()) {
            (None, Some(objection)) => self.retry_or_fail(objection),
            (None, None) => Step::Done(Err(not_found(self.application))),
            // Only the rows of ended applications are ever removed.
            (Some(_), _) => Step::Done(Ok(())),
        }
    }

    fn on_row(&mut self, row: ApplicationRow, directory: &mut Directory, now: Timestamp) -> Step {
        if let Purpose::Submit(applicant) = &self.purpose
            && !applicant.is_repeat_of(&row.submission)
        {
            let message = format!(
                "{} was already submitted with another specification or by another user; ask for a new id",
                self.application
            );
            return Step::Done(Err(Error::new(ErrorKind::Conflict, message)));
        }
        self.row = Some(row.clone());
        match (&row.stage, &self.purpose) {
            (Stage::Forwarding, _) if directory.has_lost(row.home, &row.report.home) => {
                self.advance(Transition::Lose)
            }
            (Stage::Forwarding, _) => self.forward(row, directory),
            (Stage::Accepted, _) => self.admitted(),
            // Only now is it certain that no home has it. At any other stage, the home enforces its lifetime.
            _ if row.is_between_homes() && row.submission.expires_at().is_some_and(|at| at <= now) => {
                self.advance(killed(row.report, "its lifetime ran out while no subcluster had it", now))
            }
            (_, Purpose::Kill { reason }) if row.is_between_homes() && row.has_had_a_home() => {
                self.advance(killed(row.report, reason, now))
            }
            (Stage::Refused { .. } | Stage::Withdrawn { .. } | Stage::Lost, _) => {
                self.rehome(&row, directory)
            }
            (Stage::GivenUp { reason }, Purpose::Submit(_)) => {
                Step::Done(Err(Error::invalid(format!("{} was refused: {reason}", self.application))))
            }
            (Stage::GivenUp { .. } | Stage::Ended, _) => Step::Done(Ok(())),
        }
    }

    fn forward(&mut self, row: ApplicationRow, directory: &Directory) -> Step {
        let ApplicationRow { mut submission, home, generation, report, .. } = row;
        // It was moved while an earlier home had it.
        if submission.placed.queue != report.queue {
            Arc::make_mut(&mut submission).placed.queue = report.queue;
        }
        let live = directory.federation().member(home).is_some_and(|view| view.live);
        if !live && matches!(self.purpose, Purpose::Finish) {
            return Step::Done(Err(Error::unavailable(format!("subcluster number {home} is not live"))));
        }
        // Too low a count is always safe: at worst the home answers `Stale`.
        let forgotten = self.forgotten.get(&home).copied().unwrap_or(0);
        Step::Admit(Admission { submission, generation, home, forgotten })
    }

    fn on_answer(&mut self, answer: AdmissionAnswer) -> Step {
        match answer {
            AdmissionAnswer::Accepted => {
                self.pending = Pending::Accept;
                self.advance(Transition::Accept)
            }
            AdmissionAnswer::Refused(reason) => self.advance(Transition::Refuse { reason }),
            AdmissionAnswer::Stale { forgotten } => {
                let Some(home) = self.row.as_ref().map(|row| row.home) else { return self.read() };
                self.learn_forgotten(home, forgotten);
                // If it is said again, the home is still ending an earlier generation.
                if std::mem::replace(&mut self.was_stale, true) { self.wait() } else { self.read() }
            }
        }
    }

    /// The home has it. Should the row not say so yet, a reconciler will see to that.
    fn admitted(&mut self) -> Step {
        match (&self.purpose, &self.row) {
            (Purpose::Kill { reason }, Some(row)) => {
                Step::Kill { application: self.application, reason: reason.clone(), at: vec![row.home] }
            }
            _ => Step::Done(Ok(())),
        }
    }

    /// One that has had a home is never given up, since its submission was acknowledged.
    fn rehome(&mut self, row: &ApplicationRow, directory: &mut Directory) -> Step {
        let needs = directory.needs_of(row);
        if let Stage::Refused { reason } = &row.stage {
            self.refusers.insert(row.home);
            let has_run_out = directory.is_ready() && !directory.has_candidate(&needs, &self.refusers);
            // A driver that takes over does not know who has refused, so the generation has to bound the tries.
            let most_tries = directory.federation().members.len().max(FEWEST_TRIES);
            let has_tried_enough =
                directory.is_ready() && row.generation.homes_tried() as usize >= most_tries;
            if !row.has_had_a_home() && (has_run_out || has_tried_enough) {
                return self.advance(Transition::GiveUp { reason: reason.clone() });
            } else if has_run_out && self.has_rehomed {
                return self.retry_or_fail(Error::unavailable(reason.clone()));
            } else if has_run_out {
                self.refusers.clear();
            }
        }
        let chosen = match row.stage {
            Stage::Withdrawn { to: Some(to) } => directory.confirm_home(to, &needs).cloned(),
            _ => None,
        };
        let Some(home) =
            chosen.or_else(|| directory.choose_home(self.application, &needs, &self.refusers).cloned())
        else {
            return self.retry_or_fail(no_home(&needs, directory.federation()));
        };
        self.has_rehomed = true;
        self.advance(Transition::Rehome { home: home.number, name: home.name })
    }

    fn on_failure(&mut self, error: Error, pending: Pending, directory: &Directory) -> Step {
        if let (Purpose::Kill { reason }, Pending::Read) = (&self.purpose, pending) {
            // With the store down, the home is whichever subcluster says so.
            self.obstacle = Some(error.to_string());
            let at = directory.federation().members.iter().map(|view| view.member.number).collect();
            return Step::Kill { application: self.application, reason: reason.clone(), at };
        }
        self.retry_or_fail(error)
    }

    fn retry_or_fail(&mut self, error: Error) -> Step {
        if !error.is_retriable() {
            return Step::Done(Err(error));
        }
        self.obstacle = Some(error.to_string());
        self.wait()
    }

    fn wait(&mut self) -> Step {
        if matches!(self.purpose, Purpose::Finish) {
            return Step::Done(Err(self.unfinished()));
        }
        self.has_rehomed = false;
        let pause = self.pause;
        self.pause = (pause * 2).min(LONGEST_PAUSE);
        Step::Wait(pause)
    }

    fn read(&mut self) -> Step {
        self.pending = Pending::Read;
        Step::Read(self.application)
    }

    fn advance(&mut self, transition: Transition) -> Step {
        let Some(row) = &self.row else { return self.read() };
        Step::Advance { application: self.application, generation: row.generation, transition }
    }

    fn learn_forgotten(&mut self, member: SubclusterNumber, count: u64) {
        let known = self.forgotten.entry(member).or_default();
        *known = count.max(*known);
    }

    fn unfinished(&self) -> Error {
        let id = self.application;
        let obstacle = self.obstacle.as_deref().unwrap_or("no answer came in time");
        Error::unavailable(match (&self.purpose, &self.row) {
            (Purpose::Kill { .. }, _) => format!("cannot kill {id} now: {obstacle}"),
            (_, None) => format!("cannot submit {id} now: {obstacle}"),
            (_, Some(_)) => format!("{id} is stored, and will start once its home takes it: {obstacle}"),
        })
    }
}

fn killed(report: ApplicationReport, why: &str, now: Timestamp) -> Transition {
    Transition::End(Box::new(ApplicationReport {
        state: ApplicationState::Killed,
        final_status: FinalStatus::Killed,
        diagnostics: why.to_owned(),
        finished_at: Some(now),
        ..report
    }))
}

/// Only to be said on the store's word.
pub(crate) fn not_found(id: ApplicationId) -> Error {
    let message = format!("there is no application {id}: it was never submitted, or has left the history");
    Error::new(ErrorKind::ApplicationNotFound, message)
}
