//! Following each machine's node, and giving back the machines that are idle, broken or beyond a limit.

use std::collections::BTreeMap;
use std::time::Duration;

use steelwool_model::bursting::{Holdup, Machine, MachineState, Money};
use steelwool_model::units::format_duration;
use steelwool_model::{Grace, Timestamp};

use super::provider::CREATE;
use super::spending::notice_period;
use super::{Action, Node, Standing, Step, allowance};

/// For how long `holds` has been true without a break.
fn lasted(
    since: &mut BTreeMap<String, Timestamp>,
    name: &str,
    holds: bool,
    now: Timestamp,
) -> Option<Duration> {
    if !holds {
        since.remove(name);
        return None;
    }
    Some(now.since(*since.entry(name.to_owned()).or_insert(now)))
}

impl Step<'_> {
    pub(super) fn follow_nodes(&mut self) {
        // Time counts against a machine only while its leader could have told of it.
        let is_known = |name: &String| self.sight.nodes.is_some() && self.fleet.machines.contains_key(name);
        self.own.idle.retain(|name, _| is_known(name));
        self.own.ailing.retain(|name, _| is_known(name));
        for (name, machine) in self.machines() {
            let node = self.node(&name);
            match machine.state {
                MachineState::Draining => self.follow_drain(&name, &machine, node),
                MachineState::Deleting => self.drain(node, Grace::NONE),
                _ if self.sight.nodes.is_none() => {}
                MachineState::Requested | MachineState::Booting => self.follow_boot(&name, &machine, node),
                MachineState::Running => self.follow_work(&name, node),
            }
        }
    }

    fn follow_boot(&mut self, name: &str, machine: &Machine, node: Option<&Node>) {
        let timeout = self.fleet.settings.boot_timeout;
        let has_joined = node.is_some_and(|node| node.standing == Standing::Open);
        let waited = lasted(&mut self.own.ailing, name, !has_joined, self.now);
        if has_joined {
            let (took, usual) = (self.now.since(machine.requested_at).min(timeout), self.fleet.usual_boot);
            self.fleet.usual_boot = if usual.is_zero() { took } else { (usual * 7 + took) / 8 };
            self.fleet.troubles.remove(CREATE);
            self.fleet.machines.entry(name.to_owned()).and_modify(|it| it.deadline = None);
            self.enter(name, MachineState::Running);
        } else if machine.state == MachineState::Booting && waited >= Some(timeout) {
            let reason = format!("its node has not joined within {}", format_duration(timeout));
            self.delete(name, &reason);
            // The next would most likely fail too, and cost as much.
            self.back_off(CREATE, &format!("{name} was made, but {reason}"));
        }
    }

    fn follow_work(&mut self, name: &str, node: Option<&Node>) {
        let (settings, standing) = (&self.fleet.settings, node.map_or(Standing::Left, |node| node.standing));
        let is_empty = node.is_none_or(|node| node.containers == 0);
        let idle = lasted(&mut self.own.idle, name, is_empty, self.now);
        let ailing = lasted(&mut self.own.ailing, name, is_empty && standing != Standing::Open, self.now);
        let is_kept = node.is_some_and(|node| node.keeps == Some(true));
        if standing == Standing::Draining {
            self.send_away(name, None, "an operator is decommissioning its node");
        } else if ailing >= Some(settings.boot_timeout) && !is_kept {
            self.delete(
                name,
                &format!("its node has taken no work for {}", format_duration(settings.boot_timeout)),
            );
        } else if idle >= Some(settings.idle_after)
            && !is_kept
            && allowance(&mut self.fleet.shrinkage, settings.max_shrinkage, self.now) > 0
        {
            let reason = format!("it has been idle for {}", format_duration(settings.idle_after));
            self.fleet.shrinkage.push_back(self.now);
            self.send_away(name, None, &reason);
        }
    }

    fn follow_drain(&mut self, name: &str, machine: &Machine, node: Option<&Node>) {
        if machine.deadline.is_some_and(|deadline| deadline <= self.now) {
            return self.delete(name, "its time is up");
        }
        match node.map(|node| (node.standing, node.containers, node.keeps)) {
            None if self.sight.nodes.is_none() => {}
            // Only once the drain shows is it certain that no container is on its way.
            None | Some((Standing::Draining, 0, Some(false)) | (Standing::Left, _, None | Some(false))) => {
                self.enter(name, MachineState::Deleting);
                self.drain(node, Grace::NONE);
            }
            // No application needs it, so only its logs are left to upload.
            Some((Standing::Left, ..)) => self.hurry(name, self.now + self.fleet.settings.boot_timeout),
            Some(_) => self.drain(node, Grace::Forever),
        }
    }

    /// Limits that have been lowered, and a budget that is about to run out.
    pub(super) fn keep_within_limits(&mut self) {
        let (settings, spent) = (self.fleet.settings.clone(), self.fleet.spending.total);
        let mut present = self.machines();
        present.retain(|(_, machine)| machine.state < MachineState::Deleting);
        if let Some(budget) =
            settings.budget.filter(|it| spent + self.fleet.price().over(notice_period(self.fleet)) > *it)
        {
            for (name, _) in &present {
                self.send_away(
                    name,
                    Some(self.now + settings.wind_down),
                    &Holdup::Budget(budget).to_string(),
                );
            }
            return;
        }
        present.retain(|(_, machine)| machine.state < MachineState::Draining);
        present.sort_by_key(|(name, _)| std::cmp::Reverse(self.node(name).map_or(0, |node| node.containers)));
        let mut price = Money(0);
        for (kept, (name, machine)) in present.iter().enumerate() {
            price = price + machine.shape.price;
            if kept >= settings.max_nodes as usize || settings.max_price.is_some_and(|most| price > most) {
                self.send_away(name, None, "the fleet is above its `max-nodes` or its `max-price`");
            }
        }
    }

    /// With no deadline, its containers may take as long as they need.
    pub(super) fn send_away(&mut self, name: &str, deadline: Option<Timestamp>, reason: &str) {
        match self.fleet.machines.get_mut(name) {
            // There is nothing to delete it by yet.
            Some(machine) if machine.id.is_none() => return,
            Some(machine) if machine.state < MachineState::Draining => {
                machine.deadline = None;
                self.enter(name, MachineState::Draining);
                self.note(format!("give back {name}"), reason);
                self.drain(self.node(name), Grace::Forever);
            }
            _ => {}
        }
        deadline.into_iter().for_each(|deadline| self.hurry(name, deadline));
    }

    fn hurry(&mut self, name: &str, deadline: Timestamp) {
        self.fleet
            .machines
            .entry(name.to_owned())
            .and_modify(|it| it.deadline = it.deadline.into_iter().chain([deadline]).min());
    }

    fn delete(&mut self, name: &str, reason: &str) {
        self.enter(name, MachineState::Deleting);
        self.note(format!("delete {name}"), reason);
        self.drain(self.node(name), Grace::NONE);
    }

    fn drain(&mut self, node: Option<&Node>, grace: Grace) {
        let is_needed = |it: &&Node| {
            it.standing != Standing::Left && (it.standing != Standing::Draining || grace == Grace::NONE)
        };
        self.actions.extend(node.filter(is_needed).map(|node| Action::Drain(node.id.clone(), grace)));
    }
}
