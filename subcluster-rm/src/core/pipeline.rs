//! Commands on their way into the log, and what waits for them.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use steelwool_model::leg::Session;
use steelwool_model::node_stream::Hello;
use steelwool_model::presence::{Admission, Withdrawal};
use steelwool_model::{ApplicationId, AttemptId, Generation, NodeId, SubclusterNumber, Timestamp};
use steelwool_scheduler::Placement;

use super::{CallId, StreamId};
use crate::state::{BATCH, Batch, Command};

/// While this many batches await their commit, the next one grows instead.
const MAX_IN_FLIGHT: usize = 4;
const MAX_BATCH_WEIGHT: usize = 2 << 20;

/// A reply that is due once everything queued before it has been applied.
///
/// It is worked out from the state at that point. That commit also proves that this member still led, so
/// even a "no" is never a stale one.
pub(super) enum Waiter {
    Welcome(StreamId, Box<Hello>),
    /// `session` is `None` if the command before this waiter opens a new one.
    OpenLeg {
        stream: StreamId,
        attempt: AttemptId,
        generation: Generation,
        session: Option<Session>,
        cursor: u64,
    },
    Registered(StreamId),
    Ticket(StreamId, SubclusterNumber),
    /// The scheduler has had its turn at this update of the leg, and what it granted is committed.
    Settled(StreamId, u64),
    Admission(CallId, Admission),
    Kill(CallId, ApplicationId),
    Intervention(CallId, ApplicationId),
    Drain(CallId, NodeId),
    Inquiry(CallId, SubclusterNumber, Vec<(ApplicationId, Generation)>),
    Withdrawal(CallId, Box<Withdrawal>),
    Supersession(CallId),
    Roll(CallId),
    Records(CallId, Option<ApplicationId>),
    /// `write` is the session and number of a write, or `None` if the command before this waiter opens a session.
    Journal {
        call: CallId,
        attempt: AttemptId,
        generation: Generation,
        write: Option<(Session, u64)>,
    },
}

impl Waiter {
    pub(super) fn call(&self) -> Option<CallId> {
        match self {
            Self::Admission(call, _)
            | Self::Kill(call, _)
            | Self::Intervention(call, _)
            | Self::Drain(call, _)
            | Self::Inquiry(call, ..)
            | Self::Withdrawal(call, _)
            | Self::Supersession(call)
            | Self::Roll(call)
            | Self::Records(call, _)
            | Self::Journal { call, .. } => Some(*call),
            _ => None,
        }
    }
}

enum Step {
    Command(Command),
    Waiter(Waiter),
}

/// Each with the number of the batch's commands that precede it.
pub(super) type Waiters = VecDeque<(usize, Waiter)>;

struct InFlight {
    commands: usize,
    waiters: Waiters,
    placements: Vec<Placement>,
    limit_changes: usize,
}

#[derive(Default)]
pub(super) struct Pipeline {
    queued: VecDeque<Step>,
    queued_weight: usize,
    in_flight: VecDeque<InFlight>,
    /// How many commands that change limits are queued or in flight.
    limit_changes: usize,
}

impl Step {
    fn weight(&self) -> usize {
        match self {
            Self::Command(command) => command.weight(),
            Self::Waiter(Waiter::Welcome(_, hello)) => 1024 + 16 * hello.applications.len(),
            Self::Waiter(_) => 64,
        }
    }
}

impl Pipeline {
    pub(super) fn push(&mut self, command: Command) {
        self.limit_changes += usize::from(command.changes_limits());
        self.queue(Step::Command(command));
    }

    pub(super) fn then(&mut self, waiter: Waiter) {
        self.queue(Step::Waiter(waiter));
    }

    /// Waits only for the batches already proposed. Gives the waiter back if there are none.
    pub(super) fn after_in_flight(&mut self, waiter: Waiter) -> Option<Waiter> {
        let Some(last) = self.in_flight.iter_mut().rev().find(|batch| !batch.placements.is_empty()) else {
            return Some(waiter);
        };
        last.waiters.push_back((last.commands, waiter));
        None
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queued.is_empty() && self.in_flight.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.in_flight.len() < MAX_IN_FLIGHT
    }

    /// A plan enters the log after all that is queued, so it must be made under the limits that those leave.
    pub(super) fn takes_plans(&self) -> bool {
        self.has_room() && self.limit_changes == 0
    }

    /// Proposed and not yet committed.
    pub(super) fn placements(&self) -> impl Iterator<Item = &Placement> {
        self.in_flight.iter().flat_map(|batch| &batch.placements)
    }

    pub(super) fn is_congested(&self) -> bool {
        self.queued_weight > 2 * MAX_BATCH_WEIGHT
    }

    /// The next entry to propose: the queue's head, then these placements. `None` if both are empty.
    pub(super) fn seal(&mut self, term: u64, at: Timestamp, placements: Vec<Placement>) -> Option<Bytes> {
        if self.queued.is_empty() && placements.is_empty() {
            return None;
        }
        let (mut commands, mut waiters, mut weight) = (Vec::new(), Waiters::new(), 0);
        // A waiter stays in the batch of the command before it, since it reads that command's result.
        while let Some(step) =
            self.queued.pop_front_if(|step| weight < MAX_BATCH_WEIGHT || matches!(step, Step::Waiter(_)))
        {
            weight += step.weight();
            match step {
                Step::Command(command) => commands.push(command),
                Step::Waiter(waiter) => waiters.push_back((commands.len(), waiter)),
            }
        }
        self.queued_weight -= weight;

        let mut grants = BTreeMap::<_, Vec<_>>::new();
        for placement in &placements {
            grants.entry((placement.application, &placement.demand)).or_default().push(placement.node);
        }
        commands.extend(grants.into_iter().map(|((application, demand), nodes)| Command::Grant {
            application,
            demand: demand.clone(),
            nodes,
        }));
        let limit_changes = commands.iter().filter(|command| command.changes_limits()).count();
        self.in_flight.push_back(InFlight { commands: commands.len(), waiters, placements, limit_changes });
        Some(BATCH.encode(&Batch { term, at, commands }).into())
    }

    /// The oldest batch in flight is committed.
    pub(super) fn land(&mut self) -> Waiters {
        let Some(batch) = self.in_flight.pop_front() else { return Waiters::new() };
        self.limit_changes -= batch.limit_changes;
        batch.waiters
    }

    /// Gives up on everything, and gives the waiters that will never resume.
    pub(super) fn abandon(&mut self) -> Vec<Waiter> {
        let Self { queued, in_flight, .. } = std::mem::take(self);
        let mut waiters: Vec<_> =
            in_flight.into_iter().flat_map(|batch| batch.waiters).map(|(_, it)| it).collect();
        waiters.extend(queued.into_iter().filter_map(|step| match step {
            Step::Waiter(waiter) => Some(waiter),
            Step::Command(_) => None,
        }));
        waiters
    }

    fn queue(&mut self, step: Step) {
        self.queued_weight += step.weight();
        self.queued.push_back(step);
    }
}
