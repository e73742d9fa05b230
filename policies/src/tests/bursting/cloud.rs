//! An imitation provider, whose calls take time and may fail before or after their effect.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use steelwool_model::Timestamp;
use steelwool_model::bursting::{Money, Shape};

use super::OWNER;
use crate::bursting::{Action, Listed, Pace, Reply, Standing};

pub(super) const PACE: Pace = Pace {
    call_timeout: Duration::from_secs(60),
    list_lag: Duration::from_secs(30),
    list_interval: Duration::from_secs(10),
};
const BOOT: Duration = Duration::from_secs(120);
const NOTICE: Duration = Duration::from_secs(120);

pub(super) struct Instance {
    pub(super) shape: Shape,
    listed_from: Timestamp,
    /// `None` if it has, or never will.
    joins_at: Option<Timestamp>,
    reclaimed_at: Option<Timestamp>,
    /// Of its node, once that has joined.
    pub(super) standing: Option<Standing>,
    /// Its place in the scheduler's order of nodes, in which a new node takes the last place that was vacated.
    pub(super) place: usize,
    /// When each of its tasks ends, and whose it is.
    pub(super) tasks: Vec<(Timestamp, u32)>,
    pub(super) was_used: bool,
}

pub(super) struct Cloud {
    dice: Xoshiro256PlusPlus,
    /// The chance that any one thing goes wrong.
    pub(super) trouble: f64,
    /// By name, which is also the id.
    pub(super) instances: BTreeMap<String, Instance>,
    /// With when each takes effect, and whether its caller is still there to hear of it.
    calls: Vec<(Timestamp, Action, bool)>,
    vacant_places: Vec<usize>,
    pub(super) created: Vec<(Timestamp, String)>,
    /// With whether it was the provider that took it.
    pub(super) gone: Vec<(Instance, bool)>,
}

impl Cloud {
    pub(super) fn new(seed: u64, trouble: f64) -> Self {
        let (instances, calls, vacant_places, created, gone) = Default::default();
        Self {
            dice: Xoshiro256PlusPlus::seed_from_u64(seed),
            trouble,
            instances,
            calls,
            vacant_places,
            created,
            gone,
        }
    }

    pub(super) fn goes_wrong(&mut self, weight: f64) -> bool {
        self.dice.random_bool(self.trouble * weight)
    }

    fn while_up_to(&mut self, most: Duration) -> Duration {
        most.mul_f64(self.dice.random())
    }

    pub(super) fn price(&self) -> Money {
        self.instances.values().map(|it| it.shape.price).sum()
    }

    pub(super) fn call(&mut self, action: Action, now: Timestamp) {
        if let Action::Create(name, _) = &action {
            assert!(self.created.iter().all(|(_, earlier)| earlier != name), "{name} was asked for twice");
            self.created.push((now, name.clone()));
        }
        let longest = if self.goes_wrong(1.0) { PACE.call_timeout * 9 / 10 } else { Duration::from_secs(2) };
        let due = now + self.while_up_to(longest);
        self.calls.push((due, action, true));
    }

    /// The calls under way go on unheard.
    pub(super) fn lose_caller(&mut self) {
        self.calls.iter_mut().for_each(|(.., is_heard)| *is_heard = false);
    }

    pub(super) fn advance(&mut self, now: Timestamp) -> Vec<Reply> {
        for name in self.instances.keys().cloned().collect::<Vec<_>>() {
            let is_noticed = self.goes_wrong(0.01);
            if self.instances[&name].joins_at.is_some_and(|at| at <= now) {
                self.join(&name);
            }
            let instance = self.instances.get_mut(&name).unwrap();
            if is_noticed && instance.shape.spot {
                instance.reclaimed_at.get_or_insert(now + NOTICE);
            } else if instance.reclaimed_at.is_some_and(|at| at <= now) {
                self.remove(&name, true);
            }
        }
        let due: Vec<_> = self.calls.extract_if(.., |(due, ..)| *due <= now).collect();
        let answer = |(_, action, is_heard)| Some(self.answer(action, now)).filter(|_| is_heard);
        due.into_iter().filter_map(answer).collect()
    }

    fn join(&mut self, name: &str) {
        let joined = || self.instances.values().filter(|it| it.standing.is_some()).count();
        let place = self.vacant_places.pop().unwrap_or_else(joined);
        let instance = self.instances.get_mut(name).unwrap();
        (instance.joins_at, instance.standing, instance.place) = (None, Some(Standing::Open), place);
    }

    fn remove(&mut self, name: &str, is_reclaimed: bool) {
        if let Some(instance) = self.instances.remove(name) {
            self.vacant_places.extend(instance.standing.map(|_| instance.place));
            self.gone.push((instance, is_reclaimed));
        }
    }

    fn answer(&mut self, action: Action, now: Timestamp) -> Reply {
        let fails = self.goes_wrong(1.0);
        let has_effect = !fails || self.dice.random();
        let outcome = if fails { Err("it failed".to_owned()) } else { Ok(()) };
        match action {
            Action::Create(name, shape) if shape.spot && self.goes_wrong(1.0) => {
                Reply::Created(name, Ok(None))
            }
            Action::Create(name, shape) => {
                let instance = Instance {
                    shape,
                    listed_from: now + self.while_up_to(PACE.list_lag * 9 / 10),
                    joins_at: (!self.goes_wrong(0.5)).then_some(now + BOOT),
                    reclaimed_at: None,
                    standing: None,
                    place: 0,
                    tasks: Vec::new(),
                    was_used: false,
                };
                self.instances.extend(has_effect.then(|| (name.clone(), instance)));
                Reply::Created(name.clone(), outcome.map(|()| Some(name)))
            }
            Action::List => Reply::Listed(outcome.map(|()| self.list(now))),
            Action::Delete(id) => {
                assert_ne!(id, "foreign", "a machine without our tag was deleted");
                if has_effect {
                    self.remove(&id, false);
                }
                Reply::Deleted(id, outcome)
            }
            Action::Drain(..) => unreachable!("that is for the leader"),
        }
    }

    fn list(&self, now: Timestamp) -> Vec<Listed> {
        let listed = |name: &str, owner: &str, shape: &str, notice| {
            let [id, name, owner, shape] = [name, name, owner, shape].map(str::to_owned);
            Listed { id, name, owner, shape, notice }
        };
        let ours = self.instances.iter().filter(|(_, it)| it.listed_from <= now);
        let ours = ours.map(|(name, it)| listed(name, OWNER, &it.shape.name, it.reclaimed_at.is_some()));
        ours.chain([listed("foreign", "theirs", "", false)]).collect()
    }
}
