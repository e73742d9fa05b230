//! Squaring the fleet with what the provider says, and backing off from one that fails.

use std::collections::BTreeSet;
use std::time::Duration;

use steelwool_model::bursting::{Machine, MachineState, Trouble};
use steelwool_model::{Grace, Timestamp, abridge};

use super::{Action, Listed, Reply, Standing, Step};

pub(super) const CREATE: &str = "create";
pub(super) const LIST: &str = "list";
const DELETE: &str = "delete";

const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const SOLD_OUT_FOR: Duration = Duration::from_secs(300);
const LONGEST_ERROR: usize = 512;

impl Step<'_> {
    pub(super) fn on_reply(&mut self, reply: &Reply) {
        match reply {
            Reply::Created(name, result) => self.on_created(name, result),
            Reply::Listed(result) => match (self.own.listing.take(), result) {
                (Some(started), Ok(listed)) => {
                    self.fleet.troubles.remove(LIST);
                    self.own.listed = Some(started);
                    self.reconcile(started, listed);
                }
                (_, Err(error)) => self.back_off(LIST, error),
                (None, Ok(_)) => {}
            },
            Reply::Deleted(id, result) => {
                self.own.deleting.remove(id);
                if let Err(error) = result {
                    return self.back_off(DELETE, error);
                }
                self.fleet.troubles.remove(DELETE);
                self.own.deleted.insert(id.clone(), self.now);
                self.fleet.machines.retain(|_, machine| machine.id.as_ref() != Some(id));
            }
        }
    }

    fn on_created(&mut self, name: &str, result: &Result<Option<String>, String>) {
        self.own.creating.remove(name);
        let Some(machine) = self.fleet.machines.get_mut(name) else { return };
        match result {
            Ok(Some(id)) => {
                machine.id.get_or_insert(id.clone());
                if machine.state == MachineState::Requested {
                    self.enter(name, MachineState::Booting);
                }
            }
            Ok(None) if machine.id.is_none() => {
                let (shape, requested_at) = (machine.shape.name.clone(), machine.requested_at);
                self.fleet.machines.remove(name);
                if let Some(index) = self.fleet.growth.iter().position(|at| *at == requested_at) {
                    self.fleet.growth.remove(index);
                }
                if self.fleet.sold_out.insert(shape.clone(), self.now + SOLD_OUT_FOR).is_none() {
                    self.note(format!("pass over {shape} for a while"), "it is sold out");
                }
            }
            Ok(None) => {}
            Err(error) => {
                // The call is over, so the machine shows within the list's lag if it ever does.
                machine.deadline = Some(self.now + self.own.pace.list_lag);
                self.back_off(CREATE, error);
            }
        }
    }

    /// Whether asking for it failed. It counts against the limits, but no demand is left to wait for it.
    pub(super) fn is_in_doubt(&self, name: &str) -> bool {
        self.fleet
            .machines
            .get(name)
            .is_some_and(|it| it.state == MachineState::Requested && it.deadline.is_some())
    }

    pub(super) fn is_trying_one(&self) -> bool {
        self.fleet.machines.values().any(|machine| machine.state == MachineState::Booting)
    }

    fn reconcile(&mut self, started: Timestamp, listed: &[Listed]) {
        let pace = self.own.pace;
        self.own.deleted.retain(|_, at| started.since(*at) <= pace.list_lag + pace.call_timeout);
        let is_ours = |it: &&Listed| it.owner == self.fleet.owner && !self.own.deleted.contains_key(&it.id);
        let ours: Vec<&Listed> = listed.iter().filter(is_ours).collect();
        ours.iter().for_each(|listed| self.recognise(listed));

        let ids: BTreeSet<&String> = ours.iter().map(|it| &it.id).collect();
        for (name, machine) in self.machines() {
            let shows_by = match machine.id {
                Some(id) if ids.contains(&id) => continue,
                None if self.own.creating.contains(&name) => continue,
                // The Router that asked for it may have died, and left the call running.
                _ => machine.requested_at + pace.call_timeout + pace.list_lag,
            };
            let shows_by =
                machine.deadline.filter(|_| machine.state == MachineState::Requested).unwrap_or(shows_by);
            // A list can be wrong, and a node that answers exists.
            let is_alive =
                self.node(&name).is_some_and(|it| it.standing == Standing::Open || it.keeps.is_some());
            let may_be_alive = self.sight.nodes.is_none() && machine.state == MachineState::Running;
            if (started >= shows_by || machine.state == MachineState::Draining) && !is_alive && !may_be_alive
            {
                self.forget(&name, machine.state);
            }
        }
    }

    fn forget(&mut self, name: &str, state: MachineState) {
        self.fleet.machines.remove(name);
        let node = self.node(name).filter(|node| node.standing != Standing::Left);
        self.actions.extend(node.map(|node| Action::Drain(node.id.clone(), Grace::NONE)));
        match state {
            MachineState::Requested => self.note(format!("forget {name}"), "the provider never made it"),
            MachineState::Deleting => {}
            _ => self.note(format!("forget {name}"), "the provider no longer has it"),
        }
    }

    fn recognise(&mut self, listed: &Listed) {
        let Listed { id, name, .. } = listed;
        let is_known = self.fleet.machines.values().any(|machine| machine.id.as_ref() == Some(id));
        match self.fleet.machines.get_mut(name) {
            _ if is_known => {}
            Some(machine) if machine.id.is_none() => {
                (machine.id, machine.deadline) = (Some(id.clone()), None);
                if machine.state == MachineState::Requested {
                    self.enter(name, MachineState::Booting);
                }
            }
            Some(_) => self.take_in(format!("{name}/{id}"), listed, "a second machine has its name"),
            // It may be at work, and the store rolled back.
            None if self.sight.nodes.is_none() => {}
            None => self.take_in(name.clone(), listed, "it has our tag, and nobody asked for it"),
        }
        let is_in_use = |it: &Machine| it.id.as_ref() == Some(id) && it.state < MachineState::Draining;
        if listed.notice && self.fleet.machines.get(name).is_some_and(is_in_use) {
            self.send_away(name, None, "the provider is taking it back");
        }
    }

    fn take_in(&mut self, name: String, listed: &Listed, why_not_keep: &str) {
        let shapes = &self.fleet.settings.shapes;
        let shape =
            shapes.iter().find(|it| it.name == listed.shape).or(shapes.iter().max_by_key(|it| it.price));
        let Some(shape) = shape.cloned() else { return };
        let is_at_work = self.node(&name).is_some_and(|node| node.standing != Standing::Left);
        let (state, now) =
            (if is_at_work { MachineState::Running } else { MachineState::Deleting }, self.now);
        let (verb, reason) = if is_at_work {
            ("keep", "it has our tag, and its node has joined")
        } else {
            ("delete", why_not_keep)
        };
        self.note(format!("{verb} {name}"), reason);
        let id = Some(listed.id.clone());
        self.fleet.spending.counted_to = self.fleet.spending.counted_to.max(now);
        self.fleet.machines.insert(
            name,
            Machine { shape, id, state, since: now, requested_at: now, deadline: None, payers: [].into() },
        );
    }

    pub(super) fn back_off(&mut self, call: &str, error: &str) {
        // Calls that were made together fail together, and count once.
        if !self.may_call(call) {
            return;
        }
        let failures = self.fleet.troubles.get(call).map_or(0, |it| it.failures).saturating_add(1);
        let pause = Duration::from_secs(1 << failures.min(10)).min(LONGEST_BACKOFF);
        let error = abridge(error, LONGEST_ERROR);
        self.note(format!("leave `{call}` alone for {} s", pause.as_secs()), &error);
        self.fleet.troubles.insert(call.to_owned(), Trouble { failures, retry_at: self.now + pause, error });
    }

    pub(super) fn may_call(&self, call: &str) -> bool {
        let is_over = |it: &Trouble| it.retry_at <= self.now || it.retry_at.since(self.now) > LONGEST_BACKOFF;
        self.fleet.troubles.get(call).is_none_or(is_over)
    }

    pub(super) fn call_provider(&mut self) {
        self.fleet.sold_out.retain(|_, until| self.now < *until);
        // With no machines a list can only show strays, which need no hurry.
        let interval = self.own.pace.list_interval * if self.fleet.machines.is_empty() { 10 } else { 1 };
        let is_due = self.own.listed.is_none_or(|at| self.now.since(at) >= interval || at > self.now);
        if (is_due || self.fleet.troubles.contains_key(LIST))
            && self.own.listing.is_none()
            && self.may_call(LIST)
        {
            self.own.listing = Some(self.now);
            self.actions.push(Action::List);
        }
        let doomed = self
            .fleet
            .machines
            .values()
            .filter(|it| it.state == MachineState::Deleting && self.may_call(DELETE));
        for id in doomed.filter_map(|machine| machine.id.clone()).collect::<Vec<_>>() {
            if self.own.deleting.insert(id.clone()) {
                self.actions.push(Action::Delete(id));
            }
        }
    }
}
