//! Each subcluster's books, against a meter of the checker's own on the containers in its log.

use std::collections::BTreeMap;
use std::rc::Rc;

use steelwool_model::accounts::Day;
use steelwool_model::{QueuePath, ResourceName, Resources, Timestamp, UserName};
use steelwool_subcluster_rm::core::{Answer, Call, Holding};

use crate::outages::Actor;
use crate::world::World;

type Totals = BTreeMap<(UserName, QueuePath, ResourceName), u64>;

/// Runs on the times that the leaders gave their entries. It only grows, and so must books that agree with it.
#[derive(Clone, Default)]
pub(crate) struct Meter {
    totals: Totals,
    held: Vec<(UserName, QueuePath, Resources)>,
    counted_to: Timestamp,
    last_time: Timestamp,
    /// By how much the leaders' clocks have gone back in all. So much time may be counted or not.
    doubt: u64,
}

impl Meter {
    fn advance(&mut self, time: Timestamp) {
        self.doubt += std::mem::replace(&mut self.last_time, time).0.saturating_sub(time.0);
        let millis = time.0.saturating_sub(self.counted_to.0);
        self.counted_to = time.max(self.counted_to);
        for (user, queue, size) in &self.held {
            for (resource, amount) in size.iter() {
                *self.totals.entry((user.clone(), queue.clone(), resource.clone())).or_default() +=
                    amount * millis;
            }
        }
    }
}

impl World {
    /// A log has a new entry.
    pub(crate) fn meter(&mut self, subcluster: usize, time: Timestamp, holdings: &[Holding]) {
        let line = |it: &Holding| {
            Some((self.job(it.container.application())?.user.clone(), it.queue.clone(), it.size.clone()))
        };
        let held: Vec<_> = holdings.iter().filter_map(line).collect();
        let meter = self.checker.meters.entry(subcluster).or_default();
        if held != meter.held || time < meter.last_time {
            meter.advance(time);
        }
        (meter.held, meter.last_time) = (held, time);
    }

    pub(crate) fn keep_reading_books(&mut self) {
        self.after(500..=3000, Self::keep_reading_books);
        let subcluster = self.index(self.subclusters.len());
        self.check_books(subcluster);
    }

    pub(crate) fn check_books(&mut self, subcluster: usize) {
        let is_current = |id: &_| self.member(*id).applied == self.checker.log(subcluster).len();
        let leader = self.true_leader(subcluster).filter(is_current).filter(|id| !self.is_paused(id.actor()));
        let (Some(leader), Some(mut meter)) = (leader, self.checker.meters.get(&subcluster).cloned()) else {
            return;
        };
        meter.advance(self.time_of(leader.actor()));
        let capacity: Resources =
            self.nodes_of(subcluster).iter().map(|it| &self.nodes[*it].info.capacity).sum();
        let check = move |world: &mut World, answer| {
            let Ok(Answer::Books(books)) = answer else { return };
            let mut totals = Totals::new();
            for ((_, user, queue), consumed) in books.entries {
                for (resource, amount) in consumed {
                    *totals.entry((user.clone(), queue.clone(), resource)).or_default() += amount;
                }
            }
            for key in totals.keys().chain(meter.totals.keys()) {
                let [booked, held] = [&totals, &meter.totals].map(|it| it.get(key).copied().unwrap_or(0));
                // Where vcores do not count, a node may hold more of them than it has, but never more than MiB.
                let most = if world.counts_vcores { capacity.get(&key.2) } else { capacity.memory_mib };
                if booked.abs_diff(held) > meter.doubt * most {
                    return world.violate(format!(
                        "sc{subcluster} has booked {booked} for {key:?}, which held {held}"
                    ));
                }
            }
            world.note_if(meter.doubt == 0 && !totals.is_empty(), "books agreed exactly");
        };
        self.take_call_in(leader, Actor::User, Call::Books(Day(0)), Rc::new(check));
    }
}
