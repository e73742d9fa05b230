//! One ledger with two imitation legs, which answer at once unless a test says otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::leg::{
    LegEvent, LegNews, LegReply, LegRequest, LegUpdate, Locality, Session, SignedTicket, Target,
};
use steelwool_model::membership::{Federation, Member, MemberView};
use steelwool_model::queues::{QueueConfig, Terms};
use steelwool_model::{
    AllocateRequest, Allocation, ApplicationId, Ask, AskKey, ContainerId, Grant, Place, QueuePath,
    Registration, Resources, Result, SubclusterNumber, Timestamp, Token,
};

use super::subcluster::Subcluster;
use crate::ledger::{
    Answer, Call, CallId, Input, Journal, Ledger, LegId, LinkId, Output, REVIEW_INTERVAL, Record,
};

pub(super) const SIZE: Resources = Resources::new(1024, 1);
pub(super) const KEY: AskKey = AskKey { priority: 0, request_id: 0, size: SIZE };
pub(super) const HOME: u32 = 1;
pub(super) const AWAY: u32 = 2;

pub(super) fn token() -> Token {
    Token { identifier: "id".into(), password: Default::default() }
}

pub(super) fn grant(subcluster: u32, sequence: u64) -> Grant {
    let attempt = ApplicationId { timestamp: 1, number: 1 }.attempt(1);
    let container = ContainerId::new(attempt, SubclusterNumber(subcluster), sequence);
    let node = format!("node{subcluster}:1").parse().unwrap();
    Grant { container, node, node_web_address: String::new(), key: KEY, size: SIZE, token: token() }
}

/// The subcluster of each grant.
pub(super) fn sources(allocation: &Allocation) -> Vec<u32> {
    allocation.granted.iter().map(|grant| grant.container.subcluster().0).collect()
}

pub(super) fn gang(count: u32) -> Ask {
    let mut ask = Ask::new(KEY, count);
    ask.gang = true;
    ask
}

pub(super) fn strict(count: u32) -> Ask {
    let mut ask = Ask::new(KEY, count);
    ask.relax = false;
    ask
}

pub(super) fn on(place: &str, count: u32) -> Ask {
    let mut ask = Ask::new(KEY, count);
    ask.place = Some(Place::new(place));
    ask
}

pub(super) struct World {
    pub(super) now: Timestamp,
    pub(super) ledger: Ledger,
    pub(super) terms: Terms,
    pub(super) records: Vec<Record>,
    subclusters: BTreeMap<u32, Subcluster>,
    pub(super) answers: Vec<Result<Answer>>,
    response_id: u32,
}

impl World {
    /// A registered master, with this many slots free at home and away.
    pub(super) fn new(home: u64, away: u64) -> Self {
        Self::unregistered(home, away).registered()
    }

    pub(super) fn unregistered(home: u64, away: u64) -> Self {
        let subclusters =
            [(HOME, home), (AWAY, away)].map(|(n, free)| (n, Subcluster { free, ..Default::default() }));
        Self {
            now: Timestamp(0),
            ledger: Ledger::new(Timestamp(0), token(), Journal::default()),
            terms: QueueConfig::default().terms(&QueuePath::root().child("default"), 0, None, false),
            records: Vec::new(),
            subclusters: subclusters.into(),
            answers: Vec::new(),
            response_id: 0,
        }
    }

    pub(super) fn registered(mut self) -> Self {
        self.call(Call::Register(Registration::default())).unwrap().unwrap();
        self
    }

    pub(super) fn at(&mut self, number: u32) -> &mut Subcluster {
        self.subclusters.get_mut(&number).unwrap()
    }

    /// Changes a subcluster, and lets the ledger hear of it.
    pub(super) fn change(&mut self, number: u32, change: impl FnOnce(&mut Subcluster)) {
        change(self.at(number));
        self.schedule(number);
        self.reply(HOME, self.federation());
        self.settle();
    }

    pub(super) fn change_terms(&mut self, change: impl FnOnce(&mut Terms)) {
        change(&mut self.terms);
        self.reply(HOME, LegReply::Terms(self.terms.clone()));
        self.settle();
    }

    pub(super) fn totals(&self) -> Vec<u64> {
        self.subclusters.values().map(|it| it.targets.values().map(|(it, _)| it.total).sum()).collect()
    }

    pub(super) fn outstanding(&self) -> Vec<u64> {
        let outstanding = |(target, granted): &(Target, u64)| target.total.saturating_sub(*granted);
        self.subclusters.values().map(|it| it.targets.values().map(outstanding).sum()).collect()
    }

    /// Of a subcluster's one target.
    pub(super) fn locality(&self, number: u32) -> Option<Locality> {
        self.subclusters[&number].targets.values().next().unwrap().0.locality.as_deref().cloned()
    }

    pub(super) fn restart(&mut self) {
        let mut journal = Journal::default();
        self.records.iter().for_each(|record| journal.add(Record::decode(&record.encode()).unwrap()));
        self.records = vec![journal.clone().into_checkpoint()];
        self.ledger = Ledger::new(self.now, token(), journal);
        self.settle();
    }

    pub(super) fn call(&mut self, call: Call) -> Option<Result<Answer>> {
        self.ledger.handle(self.now, Input::Call(CallId(0), call));
        self.settle();
        self.answers.pop()
    }

    /// `None` if the call is held.
    pub(super) fn try_allocate(
        &mut self,
        response_id: u32,
        edit: impl FnOnce(&mut AllocateRequest),
    ) -> Option<Result<Allocation>> {
        let mut request = AllocateRequest::default();
        request.response_id = response_id;
        edit(&mut request);
        self.ledger.handle(self.now, Input::Call(CallId(0), Call::Allocate(request)));
        self.settle();
        self.take_allocation()
    }

    pub(super) fn take_allocation(&mut self) -> Option<Result<Allocation>> {
        Some(self.answers.pop()?.map(|answer| {
            let Answer::Allocate(allocation) = answer else { panic!("{answer:?}") };
            self.response_id = allocation.response_id;
            allocation
        }))
    }

    pub(super) fn allocate(&mut self, response_id: u32, count: Option<u32>) -> Allocation {
        self.try_allocate(response_id, |it| it.asks.extend(count.map(|count| Ask::new(KEY, count))))
            .unwrap()
            .unwrap()
    }

    /// Makes the next call in sequence, and waits for its answer.
    pub(super) fn request(&mut self, edit: impl FnOnce(&mut AllocateRequest)) -> Result<Allocation> {
        self.try_allocate(self.response_id, edit).unwrap_or_else(|| {
            self.pass(REVIEW_INTERVAL);
            self.take_allocation().unwrap()
        })
    }

    pub(super) fn ask(&mut self, asks: impl Into<Vec<Ask>>) -> Allocation {
        self.request(|it| it.asks = asks.into()).unwrap()
    }

    pub(super) fn poll(&mut self) -> Allocation {
        self.ask([])
    }

    pub(super) fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.now = self.now + REVIEW_INTERVAL;
            self.settle();
        }
    }

    pub(super) fn reply(&mut self, number: u32, reply: LegReply) {
        if let Some(link) = self.at(number).link {
            self.ledger.handle(self.now, Input::Reply(link, reply));
        }
    }

    /// Grants what its targets and its room allow, and tells the proxy.
    pub(super) fn schedule(&mut self, number: u32) {
        let it = self.at(number);
        if it.is_mute {
            return;
        }
        it.grant_what_it_can(number);
        let end = it.events.len().min(it.sends_up_to.unwrap_or(usize::MAX)).max(it.sent);
        let (first, events) = (it.sent as u64 + 1, it.events[it.sent..end].to_vec());
        it.sent = end;
        let confirmed = if end == it.events.len() { it.version } else { 0 };
        let (load, preempted) = (it.load(it.allowed()), it.preempted.clone());
        let news = LegNews { first, events, confirmed, settled: confirmed, load, preempted };
        self.reply(number, LegReply::News(news));
        self.answer_question(number);
    }

    fn federation(&self) -> LegReply {
        let view = |(number, it): (&u32, &Subcluster)| {
            let (name, number) = (format!("sc{number}").parse().unwrap(), SubclusterNumber(*number));
            let member =
                Member { name, number, addresses: vec!["rm:1".into()], public_key: Default::default() };
            MemberView { member, live: true, load: it.load(it.free) }
        };
        let members = self.subclusters.iter().map(view).collect();
        LegReply::Federation(Arc::new(Federation { version: 1, members }))
    }

    pub(super) fn settle(&mut self) {
        for _ in 0..1000 {
            let outputs = self.ledger.advance(self.now);
            if outputs.is_empty() {
                return;
            }
            outputs.into_iter().for_each(|output| self.carry_out(output));
        }
        panic!("the ledger and its legs never fall quiet");
    }

    pub(super) fn carry_out(&mut self, output: Output) {
        let number = |link: LinkId| if link.leg == LegId::Home { HOME } else { AWAY };
        match output {
            Output::Journal(record) => self.records.push(record),
            Output::Answer(_, answer) => self.answers.push(answer),
            Output::Connect { link, .. } if self.at(number(link)).is_unreachable => {
                self.ledger.handle(self.now, Input::LinkDown(link))
            }
            Output::Connect { link, first, .. } => self.open(number(link), link, &first),
            Output::Send(link, LegRequest::Update(update)) => self.update(number(link), update),
            Output::Send(link, LegRequest::Locate(places)) => self.locate(number(link), places),
            Output::Send(_, LegRequest::Register(_)) => self.reply(HOME, LegReply::Registered),
            Output::Send(_, LegRequest::AddLeg(_)) => self.issue_ticket(),
            Output::Send(..) | Output::Disconnect(_) => {}
        }
    }

    fn issue_ticket(&mut self) {
        let ticket = SignedTicket { ticket: Default::default(), signature: Default::default() };
        self.reply(HOME, LegReply::Ticket { secondary: SubclusterNumber(AWAY), ticket });
    }

    /// Each stream is taken for a new session.
    fn open(&mut self, number: u32, link: LinkId, first: &LegRequest) {
        let (LegRequest::OpenHome { cursor, .. } | LegRequest::OpenSecondary { cursor, .. }) = first else {
            panic!()
        };
        let it = self.at(number);
        (it.link, it.sent, it.version) = (Some(link), *cursor as usize, 0);
        it.targets.clear();
        it.unanswered = None;
        for event in &mut it.events {
            if let LegEvent::Granted { ask, .. } = event {
                *ask = None;
            }
        }
        let (subcluster, terms) = (SubclusterNumber(number), self.terms.clone());
        self.reply(number, LegReply::Opened { subcluster, session: Session(1), terms });
        if number == HOME {
            self.reply(HOME, self.federation());
            if self.at(AWAY).link.is_some() || !self.at(AWAY).events.is_empty() {
                self.issue_ticket();
            }
        }
    }

    fn update(&mut self, number: u32, update: LegUpdate) {
        let it = self.at(number);
        it.version = update.version;
        it.targets.retain(|ask, _| !update.forget.contains(ask));
        for target in update.targets {
            let (old, _) = it.targets.entry(target.ask).or_insert((target.clone(), 0));
            assert_eq!((&old.label, old.gang), (&target.label, target.gang), "an ask changed its kind");
            it.withdrawals += u32::from(target.total < old.total);
            *old = target;
        }
        if update.complete || update.blacklist.is_some() {
            it.blacklist = update.blacklist.unwrap_or_default();
        }
        update.release.iter().for_each(|container| it.end(*container));
        it.released.extend(update.release);
        self.schedule(number);
    }

    fn locate(&mut self, number: u32, places: Vec<Place>) {
        self.at(number).questions.push(places.clone());
        self.at(number).unanswered = Some(places);
        self.answer_question(number);
    }

    fn answer_question(&mut self, number: u32) {
        let it = self.at(number);
        if let Some(mut places) = it.unanswered.take_if(|_| !it.is_mute) {
            places.retain(|place| it.places(number).contains(place));
            self.reply(number, LegReply::Located(places));
        }
    }
}
