//! The ApplicationMaster's side: its calls, the sequence of replies, and what the home must hear of it.

use std::sync::Arc;
use std::time::Duration;

use steelwool_model::leg::LegRequest;
use steelwool_model::{
    AllocateRequest, Allocation, AskKey, Error, ErrorKind, Preempted, Registered, Result, Timestamp,
};

use super::journal::{CallMark, Entry};
use super::wish::Site;
use super::{Answer, Call, CallId, Ledger, Output, Record};

/// The longest that a call which asks for containers waits for the scheduler's first answer.
const GRANT_WAIT: Duration = Duration::from_millis(250);
/// Well inside the 120 s after which Hadoop's clients give up on a call.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
const ALIVE_INTERVAL: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) enum Ending {
    Finished,
    Ended(String),
}

pub(super) struct Master {
    registered: Option<Registered>,
    pub(super) tracking_url: String,
    last_reply: Arc<Allocation>,
    /// Where the last reply's grants are, for the asks that name places.
    pub(super) last_sites: Vec<(AskKey, Site)>,
    pub(super) newest_call: Option<CallMark>,
    allocating: Option<Allocating>,
    /// A registration or a verdict on its way to the home.
    errand: Option<Errand>,
    progress: f32,
    has_called: bool,
    /// When the home was last told that the master lives, and with what progress.
    last_alive: Option<(Timestamp, f32)>,
    ending: Option<Ending>,
}

struct Allocating {
    call: CallId,
    /// Until then it waits for the grants that its own asks cause.
    grants_until: Timestamp,
    /// Until then it waits for any news at all.
    news_until: Option<Timestamp>,
}

struct Errand {
    call: CallId,
    request: LegRequest,
    sent: bool,
    /// The home has committed the registration.
    confirmed: bool,
    deadline: Timestamp,
}

impl Master {
    pub(super) fn new(
        registered: Option<Registered>,
        tracking_url: String,
        newest_call: Option<CallMark>,
        last_reply: Arc<Allocation>,
        last_sites: Vec<(AskKey, Site)>,
    ) -> Self {
        Self {
            registered,
            tracking_url,
            last_reply,
            last_sites,
            newest_call,
            allocating: None,
            errand: None,
            progress: 0.0,
            has_called: false,
            last_alive: None,
            ending: None,
        }
    }

    pub(super) fn registered(&self) -> Option<&Registered> {
        self.registered.as_ref()
    }

    pub(super) fn last_reply(&self) -> &Allocation {
        &self.last_reply
    }

    pub(super) fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    /// Nothing sent on the home's last stream is known to have arrived.
    pub(super) fn home_opened(&mut self) {
        self.last_alive = None;
        if let Some(errand) = &mut self.errand {
            errand.sent = false;
        }
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.allocating.iter().flat_map(|call| [Some(call.grants_until), call.news_until]).flatten()
    }
}

/// As in Hadoop, response ids wrap from the largest `i32` to 0.
fn next_id(response_id: u32) -> u32 {
    response_id.wrapping_add(1) & i32::MAX.unsigned_abs()
}

fn overtaken() -> Error {
    Error::unavailable("a later call has taken this one's place")
}

impl Ledger {
    pub(super) fn on_call(&mut self, now: Timestamp, id: CallId, call: Call) {
        self.master.has_called = true;
        if let Some(answer) = self.answer_after_the_end(&call) {
            return self.answer(id, answer);
        }
        match (call, &self.master.registered) {
            (Call::Register(_), Some(registered)) => {
                self.answer(id, Ok(Answer::Register(registered.clone())))
            }
            (Call::Register(registration), None) => {
                self.run_errand(now, id, LegRequest::Register(registration))
            }
            (Call::Finish(verdict), Some(_)) => self.run_errand(now, id, LegRequest::Finish(verdict)),
            (Call::Allocate(request), Some(_)) => {
                if let Err(error) = self.on_allocate(now, id, request) {
                    self.refuse(id, error);
                }
            }
            (Call::Allocate(_) | Call::Finish(_), None) => {
                let message = "the ApplicationMaster has not registered; call register first";
                self.refuse(id, Error::new(ErrorKind::NotRegistered, message));
            }
        }
    }

    fn answer_after_the_end(&self, call: &Call) -> Option<Result<Answer>> {
        let over = |why: &str| Err(Error::new(ErrorKind::AttemptNotFound, why));
        Some(match (self.master.ending.as_ref()?, call) {
            (Ending::Ended(why), _) => over(why),
            (Ending::Finished, Call::Register(_)) => over("the attempt has finished"),
            (Ending::Finished, Call::Finish(_)) => Ok(Answer::Finish),
            // A master's heartbeat may cross its own finish, and some die of any error.
            (Ending::Finished, Call::Allocate(request)) => {
                let mut allocation = Allocation::new(next_id(request.response_id));
                allocation.nodes = self.master.last_reply.nodes;
                Ok(Answer::Allocate(allocation))
            }
        })
    }

    fn run_errand(&mut self, now: Timestamp, call: CallId, request: LegRequest) {
        let errand = Errand { call, request, sent: false, confirmed: false, deadline: now + LONGEST_HOLD };
        if let Some(earlier) = self.master.errand.replace(errand) {
            self.answer(earlier.call, Err(overtaken()));
        }
    }

    /// Masters take a refusal as final, so a shared journal must first show that this ledger is still current.
    fn refuse(&mut self, call: CallId, error: Error) {
        self.journal(None);
        self.answer(call, Err(error));
    }

    pub(super) fn on_registered(&mut self) {
        self.master.errand.iter_mut().for_each(|errand| errand.confirmed = true);
    }

    /// Waits for the legs of earlier attempts, since some masters look for their containers only in this answer.
    fn answer_registration(&mut self, now: Timestamp) {
        let Some(Errand { call, request: LegRequest::Register(registration), confirmed: true, .. }) =
            &self.master.errand
        else {
            return;
        };
        let Some(terms) =
            self.terms.as_ref().filter(|_| self.legs.values().all(|leg| leg.has_caught_up(now)))
        else {
            return;
        };
        let (call, tracking_url) = (*call, registration.tracking_url.clone());
        let mut answer = Registered::new(terms.queue.clone(), self.largest_nodes());
        answer.largest_container = terms.sizing.largest(&answer.largest_nodes);
        answer.counts_vcores = terms.sizing.counts_vcores;
        answer.inherited = self.inventory.deliver_inherited(&mut answer.node_tokens);
        self.master.errand = None;
        self.master.registered = Some(answer.clone());
        self.master.tracking_url = tracking_url.clone();
        self.outputs
            .push(Output::Journal(Record(Entry::Registered { answer: answer.clone(), tracking_url })));
        self.answer(call, Ok(Answer::Register(answer)));
    }

    fn on_allocate(&mut self, now: Timestamp, call: CallId, request: AllocateRequest) -> Result<()> {
        let is_repeat = self.check_sequence(&request)?;
        self.take_asks(now, &request, is_repeat)?;
        self.master.newest_call = Some((request.response_id, request.call_number));
        self.master.progress = request.progress;
        request.release.iter().for_each(|container| self.inventory.release(*container));

        if is_repeat {
            self.journal(None);
            self.answer(call, Ok(Answer::Allocate(self.master.last_reply().clone())));
            return Ok(());
        }
        self.legs.values_mut().for_each(|leg| leg.acknowledged = leg.replied);
        let asks_for_more = request.asks.iter().any(|ask| ask.count > 0);
        let allocating = Allocating {
            call,
            grants_until: if asks_for_more { now + GRANT_WAIT } else { now },
            news_until: (!request.wait.is_zero()).then(|| now + request.wait.min(LONGEST_HOLD)),
        };
        if let Some(earlier) = self.master.allocating.replace(allocating) {
            self.answer(earlier.call, Err(overtaken()));
        }
        Ok(())
    }

    /// Whether the call repeats one that has been answered.
    fn check_sequence(&self, request: &AllocateRequest) -> Result<bool> {
        let (last, got) = (self.master.last_reply.response_id, request.response_id);
        if got != last && next_id(got) != last {
            let message =
                format!("allocate was called with response id {got}, but the last reply had {last}");
            return Err(Error::new(ErrorKind::OutOfSequence, message));
        }
        match self.master.newest_call {
            Some((newest, _)) if newest == last && got != last => Err(overtaken()),
            Some((newest, number)) if newest == got && request.call_number < number => Err(overtaken()),
            _ => Ok(got != last),
        }
    }

    pub(super) fn tell_home(&mut self, now: Timestamp) {
        let Some(link) = self.home_link() else { return };
        let master = &mut self.master;
        if let Some(errand) = master.errand.as_mut().filter(|errand| !errand.sent) {
            errand.sent = true;
            self.outputs.push(Output::Send(link, errand.request.clone()));
        }
        let is_due = master.last_alive.is_none_or(|(at, progress)| {
            now.since(at) >= if progress == master.progress { ALIVE_INTERVAL } else { PROGRESS_INTERVAL }
        });
        // A master whose call is being held cannot call again, and is not to blame for that.
        if is_due && (master.has_called || master.allocating.is_some()) {
            master.has_called = false;
            master.last_alive = Some((now, master.progress));
            self.outputs.push(Output::Send(link, LegRequest::Alive { progress: master.progress }));
        }
    }

    pub(super) fn answer_calls(&mut self, now: Timestamp) {
        self.answer_registration(now);
        if let Some(errand) = self.master.errand.take_if(|errand| now >= errand.deadline) {
            self.answer(
                errand.call,
                Err(Error::unavailable("the application's home subcluster has no leader in reach")),
            );
        }
        if self.master.allocating.is_none() {
            return;
        }
        let has_news = self.inventory.has_news() || self.has_new_warning();
        let grants_are_coming =
            self.locating_until.is_some() || self.legs.values().any(|leg| leg.is_about_to_grant(now));
        let is_due = |call: &mut Allocating| match call.news_until {
            Some(deadline) => has_news || now >= deadline,
            None => !grants_are_coming || now >= call.grants_until,
        };
        if let Some(Allocating { call, .. }) = self.master.allocating.take_if(is_due) {
            let allocation = self.next_reply(now);
            self.answer(call, Ok(Answer::Allocate(allocation)));
        }
    }

    /// The containers that the master uses and that are due to be preempted.
    fn warnings(&self) -> impl Iterator<Item = &Preempted> {
        let warnings = self.legs.values().flat_map(|leg| &leg.preempted);
        warnings.filter(|warning| self.inventory.is_in_use(warning.container))
    }

    fn has_new_warning(&self) -> bool {
        let told = &self.master.last_reply.preempted;
        self.warnings().any(|new| told.binary_search_by_key(&new.container, |old| old.container).is_err())
    }

    fn next_reply(&mut self, now: Timestamp) -> Allocation {
        let last = &self.master.last_reply;
        let mut allocation = Allocation::new(next_id(last.response_id));
        let usable = self.usable_legs(now);
        allocation.headroom = usable.iter().map(|(_, load)| self.headroom_in(load)).sum();
        allocation.priority = self.terms.as_ref().map_or(0, |terms| terms.priority);
        allocation.nodes =
            match usable.iter().fold(0u32, |sum, (_, load)| sum.saturating_add(load.total().nodes)) {
                // Being cut off is no evidence that the cluster has no nodes.
                0 => last.nodes,
                nodes => nodes,
            };
        let mut delivery = self.inventory.deliver(allocation);
        let preempted = &mut Arc::make_mut(&mut delivery.allocation).preempted;
        preempted.extend(self.warnings().cloned());
        preempted.sort_by_key(|warning| warning.container);
        for (id, leg) in self.legs.iter_mut().filter(|(_, leg)| leg.replied < leg.received) {
            leg.replied = leg.received;
            delivery.cursors.push((*id, leg.received));
        }
        (self.master.last_reply, self.master.last_sites) =
            (delivery.allocation.clone(), delivery.sites.clone());
        self.journal(Some(delivery));
        self.master.last_reply().clone()
    }

    pub(super) fn end(&mut self, now: Timestamp, ending: Ending) {
        self.drop_links(now);
        self.master.ending = Some(ending);
        if let Some(Allocating { call, .. }) = self.master.allocating.take() {
            let mut request = AllocateRequest::default();
            request.response_id = self.master.last_reply.response_id;
            self.on_call(now, call, Call::Allocate(request));
        }
        match self.master.errand.take() {
            Some(Errand { call, request: LegRequest::Finish(verdict), .. }) => {
                self.on_call(now, call, Call::Finish(verdict))
            }
            Some(Errand { call, .. }) => self.on_call(now, call, Call::Register(Default::default())),
            None => {}
        }
    }

    fn answer(&mut self, call: CallId, answer: Result<Answer>) {
        self.outputs.push(Output::Answer(call, answer));
    }
}
