//! The shell around each real ResourceManager core: its streams, its calls, its alarm and its snapshot.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use bytes::Bytes;
use steelwool_model::membership::MembershipReply;
use steelwool_model::shares::{FRESH_FOR, Share};
use steelwool_model::{Result, Secret, Timestamp};
use steelwool_subcluster_rm::core::{
    Answer, Call, CallId, Input, Output, ResourceManager, Snapshot, StreamId,
};

use crate::network::{Message, Party, Towards};
use crate::outages::Actor;
use crate::world::{Alarm, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MemberId {
    pub(crate) subcluster: usize,
    pub(crate) index: usize,
}

impl MemberId {
    pub(crate) fn actor(self) -> Actor {
        Actor::Member(self)
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sc{}-rm{}", self.subcluster, self.index)
    }
}

type Caller = Rc<dyn Fn(&mut World, Result<Answer>)>;

#[derive(Default)]
pub(crate) struct Member {
    /// `None` while it is down.
    core: Option<ResourceManager>,
    pub(crate) reign: Option<u64>,
    pub(crate) applied: usize,
    /// With its index. It survives a crash.
    pub(crate) snapshot: Option<(usize, Bytes)>,
    /// It has lost its disk, and has no vote until a leader has sent it a snapshot.
    pub(crate) is_learner: bool,
    router_stream: Option<StreamId>,
    /// The highest round of shares that it has had.
    round: u64,
    callers: BTreeMap<CallId, (Actor, Caller)>,
    alarm: Alarm,
}

impl World {
    pub(crate) fn core(&self, id: MemberId) -> Option<&ResourceManager> {
        self.member(id).core.as_ref()
    }

    pub(crate) fn member(&self, id: MemberId) -> &Member {
        &self.subclusters[id.subcluster].members[id.index]
    }

    pub(crate) fn member_mut(&mut self, id: MemberId) -> &mut Member {
        &mut self.subclusters[id.subcluster].members[id.index]
    }

    pub(crate) fn start_member(&mut self, id: MemberId) {
        if self.core(id).is_some() {
            return;
        }
        self.log(format_args!("{id} starts"));
        self.start_clock(id.actor());
        let core = ResourceManager::new(self.subclusters[id.subcluster].settings.clone());
        self.member_mut(id).core = Some(core);
        self.note_if(self.member(id).snapshot.is_some(), "member restored from a snapshot");
        self.restore(id);
        self.after_in(id.actor(), 0..=50, move |world| world.catch_up(id));
    }

    pub(crate) fn crash_member(&mut self, id: MemberId, until: Timestamp) {
        self.log(format_args!("{id} crashes"));
        let member = self.member_mut(id);
        *member =
            Member { snapshot: member.snapshot.take(), is_learner: member.is_learner, ..Member::default() };
        self.health.crashed(id);
        self.lose_streams(Towards::Member, |member, _| member == id);
        if self.true_leader(id.subcluster) == Some(id) {
            self.depose(id.subcluster);
        }
        self.watch_leader(id.subcluster);
        self.outages.last_until(until);
        self.at_in(id.actor(), until, move |world| world.start_member(id));
    }

    /// Does nothing if the other voters would be no majority: that is the loss of the subcluster.
    pub(crate) fn wipe_member(&mut self, id: MemberId, until: Timestamp) {
        let members = || self.members_of(id.subcluster);
        if 2 * members().filter(|it| *it != id && !self.member(*it).is_learner).count() > members().count() {
            self.log(format_args!("{id} loses its disk"));
            self.crash_member(id, until);
            *self.member_mut(id) = Member { is_learner: true, ..Member::default() };
        }
    }

    pub(crate) fn take_snapshot(&mut self, id: MemberId) {
        let (member, mut bytes) = (self.member_mut(id), Vec::new());
        match member.core.as_ref().map(|core| core.snapshot().write(&mut bytes)) {
            Some(Ok(())) => member.snapshot = Some((member.applied, bytes.into())),
            Some(Err(error)) => self.violate(format!("{id} cannot write its snapshot: {error}")),
            None => {}
        }
    }

    /// Replaces the member's state with that of its snapshot, if it has one.
    pub(crate) fn restore(&mut self, id: MemberId) {
        let Member { core: Some(core), snapshot: Some((index, bytes)), applied, .. } = self.member_mut(id)
        else {
            return;
        };
        match Snapshot::read(&bytes[..]) {
            Ok(snapshot) => core.restore(snapshot),
            Err(error) => return self.violate(format!("{id} cannot read its snapshot: {error}")),
        }
        *applied = *index;
        let (index, state) = (*index, core.snapshot());
        if index > 0 {
            self.check_replica(id, index, state);
        }
    }

    /// Whether the member has taken the entry.
    pub(crate) fn apply(&mut self, id: MemberId, term: u64, entry: &[u8]) -> bool {
        let now = self.time_of(id.actor());
        let Member { core: Some(core), applied, .. } = self.member_mut(id) else { return false };
        if let Err(error) = core.commit(now, term, entry) {
            self.violate(format!("{id} cannot apply its log: {error}"));
            return false;
        }
        *applied += 1;
        let (index, state) = (*applied, core.snapshot());
        self.check_replica(id, index, state);
        if self.chance(0.02) {
            self.take_snapshot(id);
        }
        self.wake_member(id, self.now);
        true
    }

    pub(crate) fn take_office(&mut self, id: MemberId, term: u64) {
        let (now, seed) = (self.time_of(id.actor()), (0..32).map(|_| self.between(0..=255) as u8).collect());
        let member = self.member_mut(id);
        member.reign = Some(term);
        if let Some(core) = &mut member.core {
            core.lead(now, term, Secret(seed));
        }
        self.connect_to_router(id, term);
    }

    pub(crate) fn step_down(&mut self, id: MemberId, term: u64) {
        let member = self.member_mut(id);
        if member.reign.take_if(|reign| *reign == term).is_none() {
            return;
        }
        member.core.iter_mut().for_each(ResourceManager::follow);
        if let Some(stream) = member.router_stream.take() {
            self.hang_up(stream, Towards::Party);
        }
        self.advance_member(id);
        self.catch_up(id);
    }

    fn connect_to_router(&mut self, id: MemberId, term: u64) {
        if self.member(id).reign != Some(term) {
            return;
        }
        let router = self.index(self.routers.len());
        let stream = self.open_stream(id, Party::Router(router));
        self.member_mut(id).router_stream = Some(stream);
        self.give(id, Input::RouterConnected);
    }

    pub(crate) fn member_receives(&mut self, id: MemberId, stream: StreamId, message: Message) {
        let from_router = self.member(id).router_stream == Some(stream);
        match message {
            Message::NodeRequest(request) => self.give(id, Input::Node(stream, request)),
            Message::LegRequest(request) => self.give(id, Input::Leg(stream, request)),
            Message::MembershipReply(reply) if from_router => {
                if let MembershipReply::Share(share) = &reply {
                    self.record_dues(id.subcluster, share);
                    self.watch_for_lapse(id, share);
                }
                self.give(id, Input::Router(reply));
            }
            Message::Closed if from_router => {
                self.hang_up(stream, Towards::Party);
                self.member_mut(id).router_stream = None;
                let term = self.member(id).reign.unwrap_or_default();
                self.after_in(id.actor(), 10..=500, move |world| world.connect_to_router(id, term));
            }
            Message::Closed => {
                self.hang_up(stream, Towards::Party);
                self.give(id, Input::StreamClosed(stream));
            }
            _ => {}
        }
    }

    fn watch_for_lapse(&mut self, id: MemberId, share: &Share) {
        let (member, round) = (self.member_mut(id), share.round);
        member.round = round.max(member.round);
        if let Some(term) = member.reign.filter(|_| !share.dues.is_empty()) {
            self.at(self.now + FRESH_FOR * 5 / 4, move |world| {
                let is_same = (world.member(id).reign, world.member(id).round) == (Some(term), round);
                world.note_if(is_same && !world.is_paused(id.actor()), "dues lapsed");
            });
        }
    }

    /// Calls a member that claims to lead. The answer may come any number of times.
    pub(crate) fn call(&mut self, from: Actor, subcluster: usize, call: Call, caller: Caller) {
        let Some(id) = self.apparent_leader(from, subcluster) else { return };
        self.post(from, id.actor(), move |world| world.take_call_in(id, from, call, caller));
    }

    pub(crate) fn take_call_in(&mut self, id: MemberId, from: Actor, call: Call, caller: Caller) {
        if self.core(id).is_some() {
            let call_id = CallId(self.fresh_number());
            self.log(format_args!("{call_id:?} to {id}: {call:?}"));
            self.member_mut(id).callers.insert(call_id, (from, caller));
            self.give(id, Input::Call(call_id, call));
        }
    }

    fn give(&mut self, id: MemberId, input: Input) {
        if self.member(id).reign.is_some() && self.true_leader(id.subcluster) != Some(id) {
            self.note("deposed leader still took input");
        }
        let (now, soon) = (self.time_of(id.actor()), self.in_about(0..=1));
        if let Some(core) = &mut self.member_mut(id).core {
            core.handle(now, input);
            self.wake_member(id, soon);
        }
    }

    fn wake_member(&mut self, id: MemberId, at: Timestamp) {
        if self.member_mut(id).alarm.bring_forward(at) {
            self.at_in(id.actor(), at, move |world| {
                let now = world.now;
                if world.member_mut(id).alarm.rings(now) {
                    world.advance_member(id);
                }
            });
        }
    }

    fn advance_member(&mut self, id: MemberId) {
        let now = self.time_of(id.actor());
        let Some(core) = &mut self.member_mut(id).core else { return };
        let (outputs, wake_at) = (core.advance(now), core.wake_at());
        outputs.into_iter().for_each(|output| self.carry_out(id, output));
        match wake_at {
            Some(at) if at <= now => {
                self.violate(format!("{id} would spin: it asks to be woken in the past"))
            }
            Some(at) => self.wake_member(id, self.when_it_shows(id.actor(), at)),
            None => {}
        }
    }

    fn carry_out(&mut self, id: MemberId, output: Output) {
        match output {
            Output::Propose(entry) => self.propose(id, entry),
            Output::Node(stream, reply) => self.send(stream, Towards::Party, Message::NodeReply(reply)),
            Output::Leg(stream, reply) => self.send(stream, Towards::Party, Message::LegReply(reply)),
            Output::Close(stream) => {
                self.health.closed(stream);
                self.hang_up(stream, Towards::Party);
            }
            Output::Fitness { node, condition } => {
                self.log(format_args!("{id} finds {node} {:?}", condition.fitness))
            }
            Output::Answer(call, answer) => {
                self.log(format_args!("{call:?} is answered: {answer:?}"));
                match self.member_mut(id).callers.remove(&call) {
                    Some((from, caller)) => self.post(id.actor(), from, move |world| caller(world, answer)),
                    None => self.violate(format!("{id} answered {call:?} twice")),
                }
            }
            Output::Router(request) => {
                if let Some(stream) = self.member(id).router_stream {
                    self.send(stream, Towards::Party, Message::MembershipRequest(request));
                }
            }
            Output::Announce { addresses, fates } => self.call_peer(id, &addresses, Call::Announce(fates)),
            Output::Inquire { addresses, from, applications } => {
                self.call_peer(id, &addresses, Call::Inquire(from, applications))
            }
        }
    }

    fn call_peer(&mut self, id: MemberId, addresses: &[String], call: Call) {
        let Some(peer) = self.subcluster_at(addresses) else { return };
        let caller = move |world: &mut World, answer: Result<Answer>| {
            if let Ok(Answer::Inquire(fates)) = answer {
                world.give(id, Input::Fates(fates));
            }
        };
        self.call(id.actor(), peer, call, Rc::new(caller));
    }
}
