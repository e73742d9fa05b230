//! An imitation ApplicationMaster: it fills up to its share, then keeps replacing its oldest containers.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::{ApplicationId, Token};
use tokio::sync::watch;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout_at};

use crate::holdings::Holdings;
use crate::host::{Cue, Host, Standing};
use crate::plan::{Pace, Role};
use crate::receipts::Receipts;
use crate::report::{Micros, micros};
use crate::yarn::messages::{Allocate, Allocation, Ask};
use crate::yarn::{NOT_REGISTERED, Session};
use crate::{Outcome, tenant};

/// The most that it asks for at a time while it fills up.
const FILL_STEP: u32 = 500;
const LONG_POLL_MS: u64 = 10_000;
const FASTEST_POLL: Duration = Duration::from_millis(1);
/// Hadoop's clients close a connection that has been idle for this long.
const IDLE: Duration = Duration::from_secs(10);
/// Well within the time after which a master is written off.
const LONGEST_SILENCE: Duration = Duration::from_secs(240);

struct Master<'a> {
    host: &'a Host,
    application: ApplicationId,
    session: Session,
    holds: u32,
    is_probe: bool,
    cues: watch::Receiver<Cue>,
    holdings: Holdings,
    receipts: Receipts,
    standing: Standing,
    /// Of its next batch.
    due: Instant,
    polls: Interval,
    /// When it last asked.
    asked: Micros,
}

/// Ends only with a fault.
pub(crate) async fn run(host: Arc<Host>, application: ApplicationId, token: Token, role: Role) {
    let mut session = Session::new(host.schedulers.clone(), token);
    let play = async {
        session.register().await?;
        match role {
            Role::Holder(holds) => Master::new(&host, application, session, holds, false).play().await,
            Role::Probe => Master::new(&host, application, session, 0, true).play().await,
            Role::Tenant(number) => Box::pin(tenant::play(&host, application, session, number)).await,
        }
    };
    let Err(fault) = play.await;
    host.books().fault(format!("the master of {application}: {fault}"));
}

/// Ticks on a fixed grid, since each sleep would be rounded up to the next millisecond.
pub(crate) fn polls(period: Duration) -> Interval {
    let mut polls = interval(period);
    polls.set_missed_tick_behavior(MissedTickBehavior::Skip);
    polls
}

/// A random part of `whole`.
pub(crate) fn part_of(whole: Duration) -> Duration {
    whole.mul_f64(f64::from(RandomState::new().hash_one(()) as u16) / f64::from(u16::MAX))
}

impl<'a> Master<'a> {
    fn new(host: &'a Host, application: ApplicationId, session: Session, holds: u32, is_probe: bool) -> Self {
        let mut cues = host.cues.subscribe();
        cues.mark_changed();
        Self {
            host,
            application,
            session,
            holds,
            is_probe,
            cues,
            holdings: Holdings::new(host.is_on_hadoop()),
            receipts: Receipts::new(application, host.nodes, host.is_on_hadoop()),
            standing: Standing::default(),
            due: Instant::now(),
            polls: polls(FASTEST_POLL),
            asked: 0,
        }
    }

    async fn play(mut self) -> Outcome<Infallible> {
        loop {
            let cue = self.cue();
            self.publish(cue.pace);
            if self.can_rest(cue) && self.rest(cue).await {
                continue;
            }
            if cue.pace.poll.is_some() {
                self.polls.tick().await;
            }
            let request = self.request(cue);
            self.publish(cue.pace);
            let is_asking = !request.asks.is_empty();
            match self.session.allocate(request).await {
                Ok(reply) => self.hear(reply, is_asking, cue.pace)?,
                Err(error) if self.host.is_on_hadoop() && error.is(NOT_REGISTERED) => {
                    self.start_afresh().await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// What is asked of this master now.
    fn cue(&mut self) -> Cue {
        let is_new = self.cues.has_changed().unwrap_or_default();
        let mut cue = *self.cues.borrow_and_update();
        let pace = &mut cue.pace;
        // Hadoop holds no call.
        pace.poll = pace.poll.or(self.host.is_on_hadoop().then_some(FASTEST_POLL));
        if self.is_probe {
            let poll = pace.poll.map(|_| FASTEST_POLL);
            *pace = Pace { batch: 1, every: Duration::ZERO, top_up: false, poll, ..*pace };
        }
        if is_new {
            self.due = Instant::now() + part_of(pace.every);
            self.polls = polls(pace.poll.unwrap_or_default().max(FASTEST_POLL));
        }
        cue
    }

    fn is_filling(&self, pace: Pace) -> bool {
        pace.batch > 0 && self.holdings.held() < self.holds
    }

    fn is_due(&self, pace: Pace) -> bool {
        pace.batch > 0 && (pace.top_up || self.is_filling(pace) || self.due <= Instant::now())
    }

    /// If no further batch is coming to replace its last, that one may hold room that another master waits for.
    fn must_shed(&self, Cue { pace, is_closing }: Cue) -> bool {
        (is_closing || pace.batch == 0) && self.holdings.held() > self.holds
    }

    fn can_rest(&self, cue @ Cue { pace, is_closing }: Cue) -> bool {
        match is_closing {
            _ if self.must_shed(cue) => false,
            // Hadoop may yet have a surplus for it.
            true => self.holdings.is_settled() && !self.host.is_on_hadoop(),
            false if pace.batch == 0 => self.holdings.is_settled(),
            false => self.holdings.wanted == 0 && !self.is_due(pace),
        }
    }

    /// Until its next batch or call is due, or a new cue comes. Gives whether one has.
    async fn rest(&mut self, Cue { pace, is_closing }: Cue) -> bool {
        let heartbeat = Instant::now() + LONGEST_SILENCE;
        let until = if is_closing || pace.batch == 0 { heartbeat } else { self.due.min(heartbeat) };
        if until > Instant::now() + IDLE {
            self.session.hang_up();
        }
        timeout_at(until, self.cues.clone().changed()).await.is_ok()
    }

    fn request(&mut self, cue @ Cue { pace, is_closing }: Cue) -> Allocate {
        let (mut request, mut kept) = (Allocate::default(), self.must_shed(cue).then_some(self.holds));
        if is_closing && self.host.is_on_hadoop() {
            // Its nodes hear of a container that was never started only when it is released.
            (self.holdings.wanted, kept) = (0, Some(0));
            request.asks.push(Ask::anywhere(0, 0));
        } else if !is_closing && self.is_due(pace) && self.lacks(pace) {
            self.holdings.wanted = match self.holds.saturating_sub(self.holdings.held()) {
                // If it lowered its count, the proxy would release grants that only the nodes had entered.
                0 => pace.batch.max(self.holdings.wanted),
                missing => missing.min(FILL_STEP),
            };
            request.asks.push(Ask::anywhere(self.holdings.wanted, 0));
            (self.asked, kept) = (micros(), Some(self.holds));
            // Turns that were missed are not made up for, but each master keeps its own phase.
            while !pace.every.is_zero() && self.due <= Instant::now() {
                self.due += pace.every;
            }
        }
        let released = kept.map(|kept| self.holdings.release_all_but(kept)).unwrap_or_default();
        request.release = released.into_iter().map(Into::into).collect();
        request.wait_ms = (pace.poll.is_none() && !self.holdings.is_settled()).then_some(LONG_POLL_MS);
        request
    }

    fn lacks(&self, pace: Pace) -> bool {
        self.holdings.wanted == 0 || (pace.top_up && self.holdings.held() > self.holds)
    }

    fn hear(&mut self, reply: Allocation, was_asking: bool, pace: Pace) -> Outcome {
        let has_grants = !reply.granted.is_empty();
        for grant in reply.granted {
            self.holdings.take(self.receipts.take(grant)?.0)?;
        }
        for end in &reply.ended {
            let container = end.container();
            if !self.holdings.end(container) {
                return Err(format!("{container} was lost, or has ended twice: {}", end.describe()).into());
            }
            self.receipts.account.end(container);
        }
        if has_grants && self.holdings.wanted == 0 {
            self.standing.served = self.asked;
            self.host.books().time(self.asked, self.is_probe, was_asking);
            if self.is_probe {
                // At random, so that it falls into step with nobody's heartbeat.
                self.due = Instant::now() + part_of(2 * pace.probe_pause);
            }
        }
        Ok(())
    }

    /// Hadoop's next ResourceManager knows nothing of asks, or of containers that were never started.
    async fn start_afresh(&mut self) -> Outcome {
        self.host.books().fresh_starts += 1;
        (self.holdings, self.due) = (Holdings::new(true), Instant::now());
        Ok(self.session.register().await?)
    }

    fn publish(&mut self, pace: Pace) {
        self.standing.account = self.receipts.account;
        self.standing.is_full = !self.is_filling(pace);
        let must_release = self.host.is_on_hadoop() && self.holdings.held() > 0;
        self.standing.is_settled = self.holdings.is_settled() && !must_release;
        self.host.books().masters.insert(self.application, self.standing);
    }
}
