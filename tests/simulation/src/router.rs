//! Routers: the real directory and submission driver, with their steps carried out over the imitation network.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use steelwool_federation_store::{Roster, Stage, Transition};
use steelwool_model::membership::{MembershipReply, MembershipRequest, Outcome};
use steelwool_model::presence::AdmissionAnswer;
use steelwool_model::queues::QueueTree;
use steelwool_model::shares::Shares;
use steelwool_model::{ApplicationId, Error, ErrorKind, Result, SubclusterNumber, Timestamp};
use steelwool_router::core::{Directory, Driver, Reply, Step};
use steelwool_subcluster_rm::core::{Answer, Call, StreamId};

use crate::audit::Audit;
use crate::duties::Duties;
use crate::network::{Message, Party, Towards};
use crate::outages::Actor;
use crate::proxy::Host;
use crate::store::Store;
use crate::world::World;

const CALL_DEADLINE: Duration = Duration::from_secs(8);

type Done = Rc<dyn Fn(&mut World, Result<()>)>;

#[derive(Default)]
pub(crate) struct Router {
    /// Tells it from its predecessors. `None` while it is down.
    pub(crate) life: Option<u64>,
    pub(crate) directory: Directory,
    pub(crate) duties: Duties,
    pub(crate) audit: Audit,
    /// As last read.
    shares: Arc<Shares>,
    /// The number of the latest read of the roster that the directory has had.
    last_read: u64,
    /// By the number of the step whose reply each awaits.
    drivers: BTreeMap<u64, (Driver, Done)>,
    /// The leaders that have sent a summary, with the public key in it.
    leaders: BTreeMap<StreamId, Bytes>,
}

fn no_answer() -> Reply {
    Reply::Failed(Error::new(ErrorKind::Unreachable, "no answer"))
}

impl World {
    pub(crate) fn add_router(&mut self) {
        self.routers.push(Router::default());
        self.start_router(self.routers.len() - 1);
        self.keep_polling(self.routers.len() - 1);
    }

    fn start_router(&mut self, router: usize) {
        if self.routers[router].life.is_none() {
            self.routers[router].life = Some(self.fresh_number());
            self.start_clock(Actor::Router(router));
        }
    }

    pub(crate) fn crash_router(&mut self, router: usize, until: Timestamp) {
        self.log(format_args!("router {router} crashes"));
        self.routers[router] = Router::default();
        self.lose_streams(Towards::Party, |_, party| party == Party::Router(router));
        self.stop_proxies(Host::Router(router));
        self.outages.last_until(until);
        self.at_in(Actor::Router(router), until, move |world| world.start_router(router));
    }

    pub(crate) fn deadline_at(&self, router: usize) -> Timestamp {
        self.time_of(Actor::Router(router)) + CALL_DEADLINE
    }

    fn keep_polling(&mut self, router: usize) {
        self.after_in(Actor::Router(router), 400..=600, move |world| world.keep_polling(router));
        if self.routers[router].life.is_none() {
            return;
        }
        self.poll(router, move |world, has_read| {
            if has_read && world.chance(0.3) {
                for id in world.store.stuck(world.time_of(Actor::Router(router))) {
                    world.note("half-done submission swept up");
                    world.drive(router, Driver::finish(id, world.deadline_at(router)), Rc::new(|_, _| {}));
                }
            }
        });
    }

    /// Tells `done` whether the store could be read.
    pub(crate) fn poll(&mut self, router: usize, done: impl FnOnce(&mut Self, bool) + 'static) {
        self.transact(router, Store::read_roster, move |world, read| {
            let has_read = read.is_some();
            match read {
                Some((number, roster, tree, shares)) if number > world.routers[router].last_read => {
                    world.routers[router].last_read = number;
                    world.observe(router, roster, tree, shares);
                    world.attend_to_duties(router);
                    world.audit_if_due(router);
                }
                Some(_) => {}
                None => world.routers[router].directory.store_failed(),
            }
            done(world, has_read);
        });
    }

    fn observe(&mut self, router: usize, roster: Roster, tree: Option<Arc<QueueTree>>, shares: Arc<Shares>) {
        let now = self.time_of(Actor::Router(router));
        let directory = &mut self.routers[router].directory;
        let new_tree = tree.filter(|tree| tree.version > directory.queues().version);
        new_tree.iter().for_each(|tree| directory.adopt_queues(QueueTree::clone(tree)));
        let before = Arc::clone(directory.federation());
        directory.observe(roster, now);
        let is_new_view = *directory.federation() != before;
        let is_new_round =
            std::mem::replace(&mut self.routers[router].shares, Arc::clone(&shares)).round != shares.round;
        for leader in Vec::from_iter(self.routers[router].leaders.keys().copied()) {
            if new_tree.is_some() {
                self.send_tree(router, leader);
            }
            if is_new_view {
                self.send_view(router, leader);
            }
            if is_new_round {
                self.send_share(router, leader);
            }
        }
    }

    fn send_share(&mut self, router: usize, leader: StreamId) {
        let Router { directory, leaders, shares, .. } = &self.routers[router];
        let mut members = directory.federation().members.iter().map(|view| &view.member);
        let own = members.find(|member| Some(&member.public_key) == leaders.get(&leader));
        if let Some(share) = own.and_then(|member| shares.of(member.number)) {
            self.reply_to_leader(leader, MembershipReply::Share(share));
        }
    }

    fn send_tree(&mut self, router: usize, leader: StreamId) {
        let tree = Arc::clone(self.routers[router].directory.queues());
        self.reply_to_leader(leader, MembershipReply::Queues(tree));
    }

    fn send_view(&mut self, router: usize, leader: StreamId) {
        let federation = Arc::clone(self.routers[router].directory.federation());
        self.reply_to_leader(leader, MembershipReply::Federation(federation));
    }

    fn reply_to_leader(&mut self, leader: StreamId, reply: MembershipReply) {
        self.send(leader, Towards::Member, Message::MembershipReply(reply));
    }

    pub(crate) fn router_receives(&mut self, router: usize, leader: StreamId, message: Message) {
        let (now, is_up) = (self.time_of(Actor::Router(router)), self.routers[router].directory.is_ready());
        match message {
            Message::MembershipRequest(MembershipRequest::Summary(summary)) if is_up => {
                if self.routers[router].leaders.insert(leader, summary.public_key.clone()).is_none() {
                    self.send_tree(router, leader);
                    self.send_view(router, leader);
                    self.send_share(router, leader);
                }
                let store_it = move |store: &mut Store| store.store_summary(summary, now);
                self.transact(router, store_it, move |world, stored| match stored {
                    Some(()) => world.poll(router, |_, _| {}),
                    None => {
                        world.routers[router].directory.store_failed();
                        world.drop_leader(router, leader);
                    }
                });
            }
            Message::MembershipRequest(MembershipRequest::Outcomes(outcomes)) if is_up => {
                let store_them = move |store: &mut Store| {
                    for outcome in &outcomes {
                        let (id, generation) = outcome.key();
                        Transition::of(outcome).iter().for_each(|it| store.advance(id, generation, it, now));
                    }
                    outcomes.iter().map(Outcome::key).collect()
                };
                self.transact(router, store_them, move |world, keys| match keys {
                    Some(keys) => world.reply_to_leader(leader, MembershipReply::Stored(keys)),
                    None => world.drop_leader(router, leader),
                });
            }
            _ => self.drop_leader(router, leader),
        }
    }

    fn drop_leader(&mut self, router: usize, leader: StreamId) {
        self.routers[router].leaders.remove(&leader);
        self.hang_up(leader, Towards::Member);
    }

    /// `done` is never called if the Router goes down, or has yet to read the store.
    pub(crate) fn drive(&mut self, router: usize, driver: Driver, done: Done) {
        if self.routers[router].directory.is_ready() {
            let number = self.fresh_number();
            self.routers[router].drivers.insert(number, (driver, done));
            self.resume(router, number, Reply::Ready);
        }
    }

    /// Only the first reply to a step counts.
    fn resume(&mut self, router: usize, awaited: u64, reply: Reply) {
        let Some((mut driver, done)) = self.routers[router].drivers.remove(&awaited) else { return };
        let (actor, now) = (Actor::Router(router), self.time_of(Actor::Router(router)));
        let step = driver.next(reply, &mut self.routers[router].directory, now);
        self.log(format_args!("router {router}: {step:?}"));
        let number = self.fresh_number();
        let resume = move |world: &mut World, reply| world.resume(router, number, reply);
        match step {
            Step::Done(result) => return done(self, result),
            Step::Wait(pause) => {
                self.at_in(actor, self.now + pause, move |world| resume(world, Reply::Ready))
            }
            Step::Refresh => self.poll(router, move |world, has_read| {
                resume(world, if has_read { Reply::Ready } else { no_answer() })
            }),
            Step::Groups(_) => {
                self.at_in(actor, self.now, move |world| resume(world, Reply::Groups(Vec::new())))
            }
            Step::Locate(_) => self.violate("no master names a host here".to_owned()),
            Step::Read(id) => self.query(router, id, |_| {}, resume),
            Step::Insert(row) => self.query(router, row.id(), |store| store.insert(*row), resume),
            Step::Advance { application, generation, transition } => {
                let advance =
                    move |store: &mut Store| store.advance(application, generation, &transition, now);
                self.query(router, application, advance, resume);
            }
            Step::Admit(admission) => {
                self.perhaps_close(admission.home);
                self.call_member(actor, admission.home, Call::Admit(admission), resume);
            }
            Step::Kill { application, reason, at } => {
                for home in at {
                    self.call_member(actor, home, Call::Kill(application, reason.clone()), resume);
                }
            }
        }
        self.routers[router].drivers.insert(number, (driver, done));
        self.after_in(actor, 1000..=2000, move |world| resume(world, no_answer()));
    }

    /// Changes the store, and answers with the row as it then is.
    fn query(
        &mut self,
        router: usize,
        id: ApplicationId,
        change: impl FnOnce(&mut Store) + Clone + 'static,
        resume: impl FnOnce(&mut World, Reply) + 'static,
    ) {
        let work = move |store: &mut Store| {
            change(store);
            Reply::Row(store.rows.get(&id).cloned().map(Box::new))
        };
        self.transact(router, work, |world, reply| resume(world, reply.unwrap_or_else(no_answer)));
    }

    pub(crate) fn is_accepted(&self, id: ApplicationId) -> bool {
        self.store.rows.get(&id).is_some_and(|row| row.stage == Stage::Accepted)
    }

    pub(crate) fn subcluster_numbered(&self, number: SubclusterNumber) -> Option<usize> {
        let entry = self.store.roster.members.iter().find(|entry| entry.member.number == number)?;
        self.subcluster_at(&entry.member.addresses)
    }

    fn call_member(
        &mut self,
        from: Actor,
        number: SubclusterNumber,
        call: Call,
        resume: impl Fn(&mut World, Reply) + 'static,
    ) {
        let Some(subcluster) = self.subcluster_numbered(number) else { return };
        let caller = move |world: &mut World, answer: Result<Answer>| match answer {
            Ok(Answer::Admit(answer)) => {
                match answer {
                    AdmissionAnswer::Accepted => {}
                    AdmissionAnswer::Refused(_) => world.note("admission refused"),
                    AdmissionAnswer::Stale { .. } => world.note("admission stale"),
                }
                resume(world, Reply::Admitted(answer));
            }
            Ok(Answer::Kill(ended)) => resume(world, Reply::Killed(ended)),
            Ok(answer) => world.violate(format!("a Router's call was answered with {answer:?}")),
            Err(error) => resume(world, Reply::Failed(error)),
        };
        self.call(from, subcluster, call, Rc::new(caller));
    }
}
