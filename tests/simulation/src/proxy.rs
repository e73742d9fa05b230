//! Real ledgers, hosted on nodes and Routers. A crash can fall between any two of a ledger's outputs.

use std::collections::{BTreeMap, VecDeque};

use steelwool_amrmproxy::ledger::{Call, CallId, Input, Journal, Ledger, LegId, LinkId, Output, Record};
use steelwool_model::leg::{Closure, LegReply, LegRequest};
use steelwool_model::{AttemptId, Timestamp, Token};
use steelwool_subcluster_rm::core::StreamId;

use crate::home_journal::Writer;
use crate::network::{Message, Party, Towards};
use crate::outages::Actor;
use crate::races::Shares;
use crate::world::{Alarm, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Host {
    /// The journal is on its disk.
    Node(usize),
    /// The journal is in the home's log.
    Router(usize),
}

impl Host {
    pub(crate) fn actor(self) -> Actor {
        match self {
            Self::Node(node) => Actor::Node(node),
            Self::Router(router) => Actor::Router(router),
        }
    }
}

pub(crate) struct Proxy {
    pub(crate) token: Token,
    pub(crate) home: usize,
    /// Unused on a Router.
    file: Vec<Vec<u8>>,
    /// `None` while its NodeManager is down or, on a Router, until it is called.
    process: Option<Process>,
}

pub(crate) struct Process {
    /// Tells it from its predecessors, whose connections never reach it.
    number: u64,
    ledger: Ledger,
    /// On a Router.
    pub(crate) writer: Option<Writer>,
    /// While the first of these is being written to the home's log, the ledger waits.
    pub(crate) outputs: VecDeque<Output>,
    /// `None` until a leader has been found.
    links: BTreeMap<LinkId, Option<StreamId>>,
    /// The master's number for each call.
    calls: BTreeMap<CallId, u64>,
    alarm: Alarm,
    shares: Shares,
}

/// One life of one proxy.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) host: Host,
    pub(crate) attempt: AttemptId,
    process: u64,
}

impl World {
    pub(crate) fn host_proxy(&mut self, host: Host, attempt: AttemptId, home: usize, token: Token) {
        self.proxies.insert((host, attempt), Proxy { token, home, file: Vec::new(), process: None });
        if let Host::Node(node) = host {
            self.restart_proxies(node);
        }
    }

    pub(crate) fn dismiss_proxy(&mut self, host: Host, attempt: AttemptId) {
        self.stop_proxy(host, attempt);
        self.proxies.remove(&(host, attempt));
    }

    pub(crate) fn stop_proxies(&mut self, host: Host) {
        self.hosted_on(host).into_iter().for_each(|attempt| self.stop_proxy(host, attempt));
    }

    pub(crate) fn stop_proxy(&mut self, host: Host, attempt: AttemptId) {
        self.proxies.entry((host, attempt)).and_modify(|proxy| proxy.process = None);
        let is_its = |party| matches!(party, Party::Proxy { host: at, attempt: it, .. } if (at, it) == (host, attempt));
        self.lose_streams(Towards::Party, |_, party| is_its(party));
    }

    pub(crate) fn hosted_on(&self, host: Host) -> Vec<AttemptId> {
        self.proxies.keys().filter(|(at, _)| *at == host).map(|(_, attempt)| *attempt).collect()
    }

    pub(crate) fn restart_proxies(&mut self, node: usize) {
        let host = Host::Node(node);
        for attempt in self.hosted_on(host) {
            let Some(proxy) = self.proxies.get(&(host, attempt)).filter(|it| it.process.is_none()) else {
                continue;
            };
            let (token, file) = (proxy.token.clone(), proxy.file.clone());
            let journal = self.read_journal(&file);
            let folded = vec![journal.clone().into_checkpoint().encode()];
            self.proxies.entry((host, attempt)).and_modify(|proxy| proxy.file = folded);
            self.start_process(host, attempt, Ledger::new(self.time_of(host.actor()), token, journal), None);
        }
    }

    pub(crate) fn read_journal(&mut self, records: &[impl AsRef<[u8]>]) -> Journal {
        let mut journal = Journal::default();
        for record in records {
            match Record::decode(record.as_ref()) {
                Ok(record) => journal.add(record),
                Err(error) => self.violate(format!("a journal cannot be read: {error}")),
            }
        }
        journal
    }

    pub(crate) fn start_process(
        &mut self,
        host: Host,
        attempt: AttemptId,
        ledger: Ledger,
        writer: Option<Writer>,
    ) {
        let number = self.fresh_number();
        self.replies.ends_due.remove(&attempt);
        let is_owed_a_reply = self.masters.get(&attempt).is_some_and(|master| master.has_missed_a_reply());
        self.note_if(is_owed_a_reply, "proxy restart with an unacknowledged reply");
        let (outputs, links, calls, alarm, shares) = Default::default();
        let process = Process { number, ledger, writer, outputs, links, calls, alarm, shares };
        self.proxies.entry((host, attempt)).and_modify(|proxy| proxy.process = Some(process));
        self.wake_proxy(Address { host, attempt, process: number }, self.now);
    }

    pub(crate) fn address(&self, host: Host, attempt: AttemptId) -> Option<Address> {
        let process = self.proxies.get(&(host, attempt))?.process.as_ref()?.number;
        Some(Address { host, attempt, process })
    }

    pub(crate) fn process(&mut self, at: Address) -> Option<&mut Process> {
        self.proxies.get_mut(&(at.host, at.attempt))?.process.as_mut().filter(|it| it.number == at.process)
    }

    /// A late call dies with the NodeManager that it was sent to, but can make a Router take an attempt back.
    pub(crate) fn call_proxy(&mut self, host: Host, attempt: AttemptId, number: u64, call: Call) {
        let addressed = self.address(host, attempt);
        self.post(Actor::Master(attempt), host.actor(), move |world| {
            match (host, world.address(host, attempt)) {
                (Host::Node(_), _) => {
                    addressed.into_iter().for_each(|at| world.take_call(at, number, call.clone()))
                }
                (Host::Router(_), Some(at)) => world.take_call(at, number, call),
                (Host::Router(router), None) if world.routers[router].life.is_none() => {}
                (Host::Router(_), None) => world.take_over(host, attempt, number, call),
            }
        });
    }

    pub(crate) fn take_call(&mut self, at: Address, number: u64, call: Call) {
        let id = CallId(self.fresh_number());
        self.log(format_args!("{id:?} from {} to {:?}: {call:?}", at.attempt, at.host));
        if let Some(process) = self.process(at) {
            process.calls.insert(id, number);
            process.shares.called(&call);
            self.give_proxy(at, Input::Call(id, call));
        }
    }

    pub(crate) fn proxy_receives(
        &mut self,
        host: Host,
        attempt: AttemptId,
        link: LinkId,
        stream: StreamId,
        message: Message,
    ) {
        let Some(at) = self.address(host, attempt) else { return };
        let Message::LegReply(reply) = message else {
            self.hang_up(stream, Towards::Member);
            return self.give_proxy(at, Input::LinkDown(link));
        };
        match &reply {
            LegReply::News(news) => {
                self.check_news(attempt, &news.events);
                let has_raced =
                    self.process(at).is_some_and(|it| it.shares.has_raced(link.leg, &news.events));
                self.note_if(has_raced, "withdrawal racing a grant");
            }
            LegReply::SecondaryLost(number) => self.check_write_off(attempt, *number),
            LegReply::Closed(Closure::Superseded) => self.note("proxy superseded"),
            LegReply::Closed(Closure::Ended(_)) => self.check_closed_leg(attempt, link.leg),
            LegReply::Opened { terms, .. } | LegReply::Terms(terms) if link.leg == LegId::Home => {
                let before = self.checker.terms.insert(attempt, terms.clone());
                if before.is_some_and(|before| before != *terms) {
                    self.note("terms changed under a master");
                }
            }
            _ => {}
        }
        self.give_proxy(at, Input::Reply(link, reply));
    }

    fn give_proxy(&mut self, at: Address, input: Input) {
        let (now, soon) = (self.time_of(at.host.actor()), self.in_about(0..=1));
        if let Some(process) = self.process(at) {
            process.ledger.handle(now, input);
            self.wake_proxy(at, soon);
        }
    }

    pub(crate) fn wake_proxy(&mut self, at: Address, time: Timestamp) {
        if self.process(at).is_some_and(|process| process.alarm.bring_forward(time)) {
            self.at_in(at.host.actor(), time, move |world| world.advance_proxy(at));
        }
    }

    fn advance_proxy(&mut self, at: Address) {
        let (true_time, now) = (self.now, self.time_of(at.host.actor()));
        let Some(process) = self.process(at) else { return };
        if !process.alarm.rings(true_time) || !process.outputs.is_empty() {
            return;
        }
        let (outputs, wake_at) = (process.ledger.advance(now), process.ledger.wake_at(now));
        if process.ledger.is_superseded() {
            return self.stop_proxy(at.host, at.attempt);
        }
        process.outputs = outputs.iter().cloned().collect();
        let (calls, mut shares) = (process.calls.clone(), std::mem::take(&mut process.shares));
        for output in outputs {
            match output {
                Output::Answer(call, Ok(answer)) => {
                    self.replies.drafted(at.attempt, calls.get(&call).copied(), answer)
                }
                Output::Send(link, LegRequest::Update(update)) => {
                    let master = self.masters.get(&at.attempt);
                    let cases =
                        shares.sent(link.leg, &update, |key| master.is_some_and(|it| it.wants(key) > 0));
                    cases.into_iter().for_each(|case| self.note(case));
                }
                _ => {}
            }
        }
        shares.turn_is_over();
        if let Some(process) = self.process(at) {
            process.shares = shares;
        }
        wake_at.into_iter().for_each(|time| self.wake_proxy(at, self.when_it_shows(at.host.actor(), time)));
        self.carry_out_outputs(at);
    }

    pub(crate) fn carry_out_outputs(&mut self, at: Address) {
        while let Some(output) = self.process(at).and_then(|process| process.outputs.front().cloned()) {
            if self.mishap(self.network.unreliability / 6.0) {
                let until = self.in_about(0..=1500);
                return match at.host {
                    Host::Node(node) => self.crash_node_manager(node, until),
                    Host::Router(_) => self.stop_proxy(at.host, at.attempt),
                };
            }
            if let (Output::Journal(record), Host::Router(_)) = (&output, at.host) {
                return self.write_to_home(at, record.clone());
            }
            self.process(at).map(|process| process.outputs.pop_front());
            self.carry_out_for_proxy(at, output);
        }
    }

    fn carry_out_for_proxy(&mut self, at: Address, output: Output) {
        let Some(process) = self.process(at) else { return };
        match output {
            Output::Journal(record) => {
                self.proxies
                    .entry((at.host, at.attempt))
                    .and_modify(|proxy| proxy.file.push(record.encode()));
            }
            Output::Answer(call, answer) => {
                let Some(number) = process.calls.remove(&call) else {
                    return self.violate(format!("the proxy of {} answered {call:?} twice", at.attempt));
                };
                self.log(format_args!("{call:?} is answered: {answer:?}"));
                self.check_answer(at.attempt, &answer);
                let hear = move |world: &mut Self| world.master_hears(at.attempt, number, answer);
                self.post(at.host.actor(), Actor::Master(at.attempt), hear);
            }
            Output::Connect { link, addresses, first } => {
                process.links.insert(link, None);
                let home = self.proxies.get(&(at.host, at.attempt)).map(|proxy| proxy.home);
                if let Some(subcluster) = self.subcluster_at(&addresses).or(home) {
                    self.connect(at, link, subcluster, first);
                }
            }
            Output::Send(link, request) => {
                if let Some(&Some(stream)) = process.links.get(&link) {
                    self.check_leg_request(at.attempt, &request);
                    self.send(stream, Towards::Member, Message::LegRequest(request));
                }
            }
            Output::Disconnect(link) => {
                if let Some(stream) = process.links.remove(&link).flatten() {
                    self.hang_up(stream, Towards::Member);
                }
            }
        }
    }

    fn connect(&mut self, at: Address, link: LinkId, subcluster: usize, first: LegRequest) {
        if self.process(at).is_none_or(|process| !process.links.contains_key(&link)) {
            return;
        }
        let Some(leader) = self.apparent_leader(at.host.actor(), subcluster) else {
            return self.after_in(at.host.actor(), 50..=200, move |world| {
                world.connect(at, link, subcluster, first)
            });
        };
        let stream = self.open_stream(leader, Party::Proxy { host: at.host, attempt: at.attempt, link });
        self.process(at).map(|process| process.links.insert(link, Some(stream)));
        self.send(stream, Towards::Member, Message::LegRequest(first));
    }
}
