//! Masters that crash, hang or outlive their attempt, and what must follow.

use std::rc::Rc;
use std::time::Duration;

use steelwool_model::presence::Intervention;
use steelwool_model::{AttemptId, ContainerId, Generation, Timestamp};
use steelwool_subcluster_rm::core::Call;

use crate::losses::life_of;
use crate::member::MemberId;
use crate::outages::Actor;
use crate::world::{EXPIRY, STORM_ENDS, World};

/// By then every short fault has ended and each subcluster has a leader, yet nothing can have expired.
const SETTLED: Timestamp = Timestamp(STORM_ENDS.0 + 11_000);
/// Time for a few messages and a commit.
const AT_ONCE: Duration = Duration::from_millis(100);

impl World {
    pub(crate) fn pick_master(&mut self) -> Option<AttemptId> {
        self.pick(&self.masters.keys().copied().collect::<Vec<_>>())
    }

    pub(crate) fn crash_master(&mut self, attempt: AttemptId) {
        self.log(format_args!("the master of {attempt} crashes"));
        self.checker.harmed.insert(attempt);
        let place = self.masters.get(&attempt).and_then(|master| master.place);
        self.exit_master(attempt, 137);
        // To the federation, an unmanaged one's crash is a hang.
        let Some((node, _)) = place else { return self.expect_expiry(attempt) };
        if !self.has_long_fault {
            self.at(SETTLED, move |world| world.expect_ended(attempt, "its master crashed long ago"));
        }
        let is_calm = self.network.unreliability == 0.0 && self.outages.end + AT_ONCE < self.now;
        if is_calm && self.is_attached(node) && self.is_live(attempt) {
            let crashed_at = self.now;
            self.at(crashed_at + AT_ONCE, move |world| {
                if world.outages.end < crashed_at {
                    world.note("master's crash seen at once");
                    world.expect_ended(attempt, "its master has crashed, and nothing else is wrong");
                }
            });
        }
    }

    /// It wakes after its expiry, unless its node has stopped it by then.
    pub(crate) fn hang_master(&mut self, attempt: AttemptId) {
        self.checker.harmed.insert(attempt);
        let until = self.in_about(0..=20_000) + EXPIRY * 2;
        self.masters.entry(attempt).and_modify(|master| master.hung_until = until);
        self.expect_expiry(attempt);
    }

    fn expect_expiry(&mut self, attempt: AttemptId) {
        self.at(self.now + EXPIRY / 2, move |world| {
            world.note_if(world.is_live(attempt), "silent master left to expire");
            world.at(SETTLED.max(world.outages.end) + EXPIRY * 5 / 4, move |world| {
                let is_silent = world.masters.get(&attempt).is_none_or(|it| world.now < it.hung_until);
                if is_silent {
                    world.expect_ended(attempt, "its master has been silent for longer than the expiry");
                }
            });
        });
    }

    fn expect_ended(&mut self, attempt: AttemptId, why: &str) {
        if self.is_live(attempt) {
            self.violate(format!("{attempt} still lives, though {why}"));
        }
    }

    /// The operator fails an attempt whose node cannot hear of it, so its master goes on beside the next one.
    pub(crate) fn make_zombie(&mut self, attempt: AttemptId, until: Timestamp) {
        let Some((node, _)) = self.masters.get(&attempt).and_then(|master| master.place) else { return };
        let home = self.nodes[node].subcluster;
        let members: Vec<_> = self.members_of(home).map(MemberId::actor).collect();
        self.separate(&[Actor::Node(node)], &members, until);
        self.checker.harmed.insert(attempt);
        let failure = Intervention::FailAttempt { number: attempt.number, reason: String::new() };
        self.call(Actor::User, home, Call::Intervene(attempt.application, failure), Rc::new(|_, _| {}));
    }

    pub(crate) fn has_successor(&self, attempt: AttemptId) -> bool {
        self.checker.launched.iter().any(|it| life_of(*it) == life_of(attempt) && *it > attempt)
    }

    /// Whether some fault accounts for the attempt's failure.
    pub(crate) fn is_harmed(&self, attempt: AttemptId) -> bool {
        let is_its_master = |container: &&ContainerId| container.attempt == attempt && container.is_master();
        let master = self.checker.granted.keys().find(is_its_master);
        self.checker.harmed.contains(&attempt)
            || master.map_or(self.checker.may_lose_unmanaged, |master| self.went_with_its_node(*master))
    }

    /// A subcluster's log has a new grant.
    pub(crate) fn check_attempt_of(&mut self, subcluster: usize, container: ContainerId) {
        let attempt @ AttemptId { application, number } = container.attempt;
        let latest = self.checker.latest_attempts.entry((subcluster, application)).or_default();
        if number < std::mem::replace(latest, number) {
            self.violate(format!("invariant 4: {container} is granted to an attempt that has been replaced"));
        }
        if container.is_master() && number % Generation::LEAP > 1 {
            self.note("attempt retried");
            let earlier = (1..number).rev().map(|number| application.attempt(number));
            let last = earlier.take(1).find(|it| self.checker.launched.contains(it) && !self.is_harmed(*it));
            if let Some(last) = last {
                self.violate(format!("invariant 5: {attempt} replaces {last}, which nothing has harmed"));
            }
        }
    }
}
