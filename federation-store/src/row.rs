//! An application's row as a plain value, and the rules by which it changes.

use std::sync::Arc;

use steelwool_model::membership::Outcome;
use steelwool_model::presence::{Submission, Withdrawal};
use steelwool_model::{
    ApplicationId, ApplicationReport, ApplicationState, FinalStatus, Generation, SubclusterName,
    SubclusterNumber, Timestamp,
};

#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationRow {
    pub submission: Arc<Submission>,
    pub home: SubclusterNumber,
    pub generation: Generation,
    pub stage: Stage,
    /// Whether a home has ever withdrawn it.
    pub has_moved: bool,
    /// When it entered this stage, by the clock of the Router that wrote it.
    pub changed_at: Timestamp,
    /// The last one known. Its usage is the home's alone.
    pub report: ApplicationReport,
}

/// How far an application has come with the home of its present generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The home may or may not have it.
    Forwarding,
    Accepted,
    /// The home will never run this generation, so another may be chosen.
    Refused {
        reason: String,
    },
    /// Its home had it and has given it up before it started. There was room for it in `to`.
    Withdrawn {
        to: Option<SubclusterNumber>,
    },
    /// Its home has been formed anew or given up for lost, so it starts again wherever there is room.
    Lost,
    /// Its home has ended it, or its lifetime ran out between homes. Final.
    Ended,
    /// It has failed, since no home took it or none can say what became of it. Final.
    GivenUp {
        reason: String,
    },
}

/// A change to a row. It applies only at the generation that it is given with, and only from these stages.
#[derive(Clone, Debug, PartialEq)]
pub enum Transition {
    /// `Forwarding` to `Accepted`.
    Accept,
    /// `Forwarding` to `Refused`.
    Refuse { reason: String },
    /// `Forwarding` or `Accepted` to `Withdrawn`.
    Withdraw(Box<Withdrawal>),
    /// `Forwarding` or `Accepted` to `Lost`, at a generation that fences the old home.
    Lose,
    /// `Forwarding` or `Accepted` to `GivenUp`, once it is certain that the home does not have it.
    Abandon { reason: String },
    /// `Refused`, `Withdrawn` or `Lost` to `Forwarding`, at the next generation.
    Rehome { home: SubclusterNumber, name: SubclusterName },
    /// `Refused` to `GivenUp`. The reason becomes the report's diagnostics.
    GiveUp { reason: String },
    /// Any stage that is not final to `Ended`, with the last report.
    End(Box<ApplicationReport>),
}

impl Transition {
    /// What an outcome does to its application's row. A secondary's does nothing.
    pub fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Refused { reason, .. } => Some(Self::Refuse { reason: reason.clone() }),
            Outcome::Withdrawn(withdrawal) => Some(Self::Withdraw(withdrawal.clone())),
            Outcome::Ended(presence) => {
                presence.home.as_ref().map(|home| Self::End(home.report.clone().into()))
            }
        }
    }
}

impl ApplicationRow {
    /// The row of an application that is about to be forwarded to its first home.
    pub fn new(submission: Arc<Submission>, home: SubclusterNumber, name: SubclusterName) -> Self {
        Self {
            home,
            generation: Generation::FIRST,
            stage: Stage::Forwarding,
            has_moved: false,
            changed_at: submission.submitted_at,
            report: submission.report(name),
            submission,
        }
    }

    pub fn id(&self) -> ApplicationId {
        self.submission.id
    }

    /// Whether an earlier home may have accepted it, so that no refusal may end it.
    pub fn has_had_a_home(&self) -> bool {
        self.has_moved || self.generation.attempts_skipped() > 0
    }

    /// Whether it is certain that no subcluster is to run its present generation.
    pub fn is_between_homes(&self) -> bool {
        matches!(self.stage, Stage::Refused { .. } | Stage::Withdrawn { .. } | Stage::Lost)
    }

    /// The row after a transition, which is this one if the transition does not apply.
    ///
    /// This is the rule that [`Store::advance`](crate::Store::advance) carries out in SQL.
    #[must_use]
    pub fn advanced(&self, generation: Generation, transition: &Transition, now: Timestamp) -> Self {
        let mut row = self.clone();
        row.stage = match (&self.stage, transition) {
            _ if generation != self.generation => return row,
            (Stage::Ended | Stage::GivenUp { .. }, _) => return row,
            (Stage::Forwarding, Transition::Accept) => {
                row.report.state = ApplicationState::Accepted;
                Stage::Accepted
            }
            (Stage::Forwarding, Transition::Refuse { reason }) => Stage::Refused { reason: reason.clone() },
            (Stage::Forwarding | Stage::Accepted, Transition::Lose) => {
                row.generation = generation.after_loss();
                Stage::Lost
            }
            (Stage::Forwarding | Stage::Accepted, Transition::Withdraw(withdrawal)) => {
                let placed = &withdrawal.nominee.placed;
                Arc::make_mut(&mut row.submission).placed = placed.clone();
                (row.report.queue, row.has_moved) = (placed.queue.clone(), true);
                Stage::Withdrawn { to: withdrawal.to }
            }
            (
                Stage::Refused { .. } | Stage::Withdrawn { .. } | Stage::Lost,
                Transition::Rehome { home, name },
            ) => {
                row.home = *home;
                row.generation = generation.next();
                row.report.home = name.clone();
                Stage::Forwarding
            }
            (Stage::Refused { .. }, Transition::GiveUp { reason })
            | (Stage::Forwarding | Stage::Accepted, Transition::Abandon { reason }) => {
                give_up(&mut row.report, reason.clone(), now);
                Stage::GivenUp { reason: reason.clone() }
            }
            (_, Transition::End(report)) => {
                row.report = (**report).clone();
                Stage::Ended
            }
            _ => return row,
        };
        row.changed_at = now;
        row
    }
}

pub(crate) fn give_up(report: &mut ApplicationReport, diagnostics: String, at: Timestamp) {
    report.state = ApplicationState::Failed;
    report.final_status = FinalStatus::Failed;
    report.diagnostics = diagnostics;
    report.finished_at = Some(at);
}
