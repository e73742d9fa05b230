//! What proxies tell their masters and their legs, checked against records of its own: invariants 3 and 4.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_amrmproxy::ledger::{Answer, LegId};
use steelwool_model::leg::{LegEvent, LegRequest};
use steelwool_model::{
    Allocation, AskKey, AttemptId, ContainerEnd, ContainerId, Grant, Registered, Result, SubclusterNumber,
};

use crate::losses::life_of;
use crate::needs::is_at;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Replies {
    /// Each reply that a ledger has made, sent or not, with the master's number for the call.
    drafts: BTreeMap<(AttemptId, u32), Vec<(u64, Allocation)>>,
    registrations: BTreeMap<AttemptId, Registered>,
    sent: BTreeMap<(AttemptId, u32), Allocation>,
    delivered_counts: BTreeMap<(AttemptId, AskKey), u64>,
    delivered: BTreeSet<(AttemptId, ContainerId)>,
    ended: BTreeSet<(AttemptId, ContainerId)>,
    released_unseen: BTreeSet<(AttemptId, ContainerId)>,
    /// What masters have asked to give back.
    pub(crate) given_back: BTreeSet<(AttemptId, ContainerId)>,
    /// The containers that have been granted to gangs.
    gang_members: BTreeSet<ContainerId>,
    /// The containers in written-off secondaries, each with the reply that must have brought its end. A proxy that
    /// starts afresh has to be told again.
    pub(crate) ends_due: BTreeMap<AttemptId, BTreeMap<ContainerId, u32>>,
}

impl Replies {
    /// A reply may be journalled and first sent by a successor, in answer to a call with newer counts.
    pub(crate) fn drafted(&mut self, attempt: AttemptId, call: Option<u64>, answer: Answer) {
        if let (Some(call), Answer::Allocate(allocation)) = (call, answer) {
            self.drafts.entry((attempt, allocation.response_id)).or_default().push((call, allocation));
        }
    }
}

impl World {
    /// Invariants 3 and 4, on each answer as the proxy sends it.
    pub(crate) fn check_answer(&mut self, attempt: AttemptId, answer: &Result<Answer>) {
        match answer {
            Ok(Answer::Register(registered)) => {
                match self.replies.registrations.insert(attempt, registered.clone()) {
                    None => self.check_inherited(attempt, &registered.inherited),
                    Some(first) if first == *registered => {}
                    Some(_) => {
                        self.violate(format!("invariant 4: {attempt} got two different registrations"))
                    }
                }
            }
            Ok(Answer::Allocate(allocation)) => self.check_allocation(attempt, allocation),
            Ok(Answer::Finish) if self.is_live(attempt) || self.has_successor(attempt) => {
                self.violate(format!("invariant 1: {attempt} is told that it has finished, but has not"));
            }
            Ok(Answer::Finish) | Err(_) => {}
        }
    }

    fn check_allocation(&mut self, attempt: AttemptId, allocation: &Allocation) {
        let Some(master) = self.masters.get_mut(&attempt).filter(|master| !master.is_finishing) else {
            return;
        };
        let id = allocation.response_id;
        if let Some(first) = self.replies.sent.get(&(attempt, id)) {
            let is_same = first == allocation;
            self.note("reply replayed");
            if !is_same {
                self.violate(format!("invariant 4: {attempt} got two different replies numbered {id}"));
            }
            return;
        }
        master.issued_id = id;
        let drafts = self.replies.drafts.remove(&(attempt, id)).unwrap_or_default();
        let call = drafts.into_iter().find(|(_, draft)| draft == allocation).map(|(call, _)| call);
        let targets = call.and_then(|call| master.targets.get(&call)).cloned().unwrap_or_default();
        self.replies.sent.insert((attempt, id), allocation.clone());
        for grant in &allocation.granted {
            let (container, key) = (grant.container, &grant.key);
            let count = self.replies.delivered_counts.entry((attempt, key.clone())).or_default();
            *count += 1;
            if *count > targets.get(key).copied().unwrap_or(0) {
                self.violate(format!("invariant 3: {container} takes {key:?} above its target"));
            }
            self.check_delivery(attempt, container, container.attempt == attempt);
            self.check_place(attempt, grant);
        }
        self.check_gangs(attempt, allocation, &targets);
        if !allocation.inherited.is_empty() {
            self.note("container inherited after the registration");
        }
        self.check_inherited(attempt, &allocation.inherited);
        for end @ ContainerEnd { container, .. } in &allocation.ended {
            self.check_delivered_end(attempt, end);
            let key = (attempt, *container);
            if !self.replies.delivered.contains(&key) || !self.replies.ended.insert(key) {
                self.violate(format!("invariant 4: the end of {container} comes twice, or before its grant"));
            }
        }
        let mut due = self.replies.ends_due.get(&attempt).into_iter().flatten();
        if let Some((container, _)) =
            due.find(|(it, by)| **by <= id && !self.replies.ended.contains(&(attempt, **it)))
        {
            self.violate(format!("invariant 4: {container} is written off, but its master hears of no end"));
        }
        allocation.updated_nodes.iter().for_each(|node| self.check_node_update(node));
        for key in allocation.preempted.iter().map(|warning| (attempt, warning.container)) {
            self.note("warning delivered");
            if !self.replies.delivered.contains(&key) || self.replies.ended.contains(&key) {
                self.violate(format!("{attempt} is warned about {}, which it does not have", key.1));
            }
        }
    }

    fn check_place(&mut self, attempt: AttemptId, Grant { container, node, key, .. }: &Grant) {
        let Some(master) = self.masters.get(&attempt) else { return };
        let node = self.nodes.iter().map(|it| &it.info).find(|it| it.id == *node);
        let (Some(need), Some(node)) = (master.need(key), node) else { return };
        let (is_strict, shuns) = (need.strict, master.shunned.is_some());
        if !need.allows(node) || master.shunned.iter().any(|place| is_at(node, place)) {
            return self.violate(format!("{container} is on {}, which its master has ruled out", node.name));
        }
        self.note_if(is_strict, "strict ask served");
        self.note_if(shuns, "container delivered past a blacklist");
    }

    /// A reply that has any of a gang has all that is wanted, from one subcluster.
    fn check_gangs(&mut self, attempt: AttemptId, allocation: &Allocation, targets: &BTreeMap<AskKey, u64>) {
        let mut gangs = BTreeMap::<&AskKey, BTreeSet<_>>::new();
        for Grant { key, container, .. } in &allocation.granted {
            if self.masters.get(&attempt).and_then(|master| master.need(key)).is_some_and(|need| need.gang) {
                gangs.entry(key).or_default().insert(container.subcluster());
            }
        }
        for (key, subclusters) in gangs {
            self.note("gang delivered");
            if subclusters.len() > 1
                || self.replies.delivered_counts.get(&(attempt, key.clone())) != targets.get(key)
            {
                self.violate(format!(
                    "{attempt} got part of the gang {key:?}, or got it from {subclusters:?}"
                ));
            }
        }
    }

    fn check_inherited(&mut self, attempt: AttemptId, grants: &[Grant]) {
        for Grant { container, .. } in grants {
            self.note("container inherited");
            let subcluster = self.subcluster_numbered(container.subcluster());
            let is_away = subcluster != self.checker.home_of(attempt);
            self.note_if(is_away, "container inherited in a secondary");
            let is_due = container.application() == attempt.application
                && container.attempt < attempt
                && self.keeps_containers(attempt.application);
            self.check_delivery(attempt, *container, is_due);
        }
    }

    fn check_delivery(&mut self, attempt: AttemptId, container: ContainerId, is_due: bool) {
        if !is_due || !self.checker.granted.contains_key(&container) {
            self.violate(format!("invariant 4: {attempt} got {container}, which no log gave to it"));
        }
        let holder = self.ends.holders.entry(container).or_insert(attempt);
        *holder = attempt.max(*holder);
        let key = (attempt, container);
        if !self.replies.delivered.insert(key) || self.replies.released_unseen.contains(&key) {
            self.violate(format!("invariant 4: {container} is delivered again, or after its release"));
        }
    }

    pub(crate) fn check_news(&mut self, attempt: AttemptId, events: &[LegEvent]) {
        for event in events {
            let LegEvent::Granted { grant: Grant { container, key, .. }, .. } = event else { continue };
            if !self.checker.granted.contains_key(container) {
                self.violate(format!("invariant 4: a proxy hears of {container} before its commit"));
            }
            if self.masters.get(&attempt).and_then(|it| it.need(key)).is_some_and(|need| need.gang) {
                self.replies.gang_members.insert(*container);
            }
        }
    }

    /// A subcluster has told a proxy that its attempt is over there.
    pub(crate) fn check_closed_leg(&mut self, attempt: AttemptId, leg: LegId) {
        match leg {
            LegId::Secondary(number) if self.is_live(attempt) => {
                self.note("leg expired under a live attempt");
                self.checker.lost_legs.extend(self.subcluster_numbered(number).map(|it| (attempt, it)));
                if !self.ends.may_lose_legs {
                    self.violate(format!("invariant 5: {leg:?} of {attempt} is closed with no long outage"));
                }
            }
            LegId::Secondary(_) => self.note_if(self.has_successor(attempt), "zombie fenced by a secondary"),
            LegId::Home => self.note_if(self.has_successor(attempt), "zombie fenced by its home"),
        }
    }

    /// A home has told a proxy that it no longer waits for a secondary.
    pub(crate) fn check_write_off(&mut self, attempt: AttemptId, secondary: SubclusterNumber) {
        self.note("secondary written off");
        self.checker.written_off.extend(self.subcluster_numbered(secondary).map(|it| (life_of(attempt), it)));
        if !self.ends.may_lose_legs {
            self.violate(format!(
                "invariant 5: subcluster number {secondary} is written off with no long outage"
            ));
        }
        // One reply may have been made already.
        let Some(by) = self.masters.get(&attempt).map(|master| master.issued_id + 2) else { return };
        let held = self.replies.delivered.difference(&self.replies.ended);
        let held: Vec<_> = held
            .filter(|(to, it)| *to == attempt && it.subcluster() == secondary)
            .map(|(_, it)| (*it, by))
            .collect();
        self.note_if(!held.is_empty(), "secondary written off with containers in use");
        self.replies.ends_due.entry(attempt).or_default().extend(held);
    }

    pub(crate) fn check_leg_request(&mut self, attempt: AttemptId, request: &LegRequest) {
        let LegRequest::Update(update) = request else { return };
        for container in &update.release {
            let (key, releaser) =
                ((attempt, *container), self.ends.releasers.entry(*container).or_insert(attempt));
            *releaser = attempt.max(*releaser);
            if !self.replies.delivered.contains(&key) {
                self.replies.released_unseen.insert(key);
                self.note("grant released unseen");
                self.note_if(self.replies.gang_members.contains(container), "gang's member released unseen");
            } else if !self.replies.given_back.contains(&key) {
                self.violate(format!("invariant 5: {container} is released, though its master is using it"));
            }
        }
    }
}
