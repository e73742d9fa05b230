//! Every end of a container must have a cause that the checker has seen for itself: invariant 5.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::node_stream::Orders;
use steelwool_model::{AttemptId, ContainerEnd, ContainerId, ExitStatus, Fitness};
use steelwool_nodemanager::lifecycle::Effect;

use crate::losses::life_of;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Ends {
    /// A node that was out of its leader's hearing for longer than the expiry.
    pub(crate) lost_node: Option<usize>,
    /// Whether a home or a secondary was out of reach for longer than the expiry.
    pub(crate) may_lose_legs: bool,
    /// How each process exited.
    pub(crate) exits: BTreeMap<ContainerId, ExitStatus>,
    /// The containers that a fault or a sound order has ended.
    explained: BTreeSet<ContainerId>,
    /// The disk that each container's node had when it heard of the grant.
    heard_with: BTreeMap<ContainerId, u64>,
    /// Those whose node heard that their attempt was over before it had started them.
    revoked: BTreeSet<ContainerId>,
    /// The latest attempt that has had each container, and the latest whose proxy has released it.
    pub(crate) holders: BTreeMap<ContainerId, AttemptId>,
    pub(crate) releasers: BTreeMap<ContainerId, AttemptId>,
}

impl World {
    /// A fault has ended the container, and its attempt if it is a master's.
    pub(crate) fn excuse(&mut self, container: ContainerId) {
        self.ends.explained.insert(container);
        self.checker.harmed.extend(container.is_master().then_some(container.attempt));
    }

    /// Whether its node outlasted the expiry, or it was granted to a node whose disk has since been lost.
    pub(crate) fn went_with_its_node(&self, container: ContainerId) -> bool {
        self.checker.granted.get(&container).is_some_and(|node| {
            let instance = self.nodes[*node].disk.instance;
            self.ends.lost_node == Some(*node)
                || (instance > 0 && self.ends.heard_with.get(&container) != Some(&instance))
        })
    }

    fn is_explained(&self, container: ContainerId) -> bool {
        self.ends.explained.contains(&container) || self.went_with_its_node(container)
    }

    pub(crate) fn check_orders(&mut self, node: usize, orders: &Orders) {
        for container in orders.grants.iter().map(|grant| grant.container) {
            if self.checker.granted.get(&container) != Some(&node) {
                self.violate(format!(
                    "invariant 4: node{node} hears of {container}, which no log gave to it"
                ));
            }
            self.ends.heard_with.entry(container).or_insert(self.nodes[node].disk.instance);
        }
        orders.stop.iter().for_each(|end| self.check_stop(end));
        for container in orders.revoke.iter().copied() {
            if self.is_live(container.attempt) {
                self.violate(format!("invariant 5: {container} is revoked, though its attempt lives"));
            } else if !self.nodes[node].disk.has_start(container) && self.ends.revoked.insert(container) {
                self.note("unstarted container revoked");
                self.ends.explained.insert(container);
            }
        }
    }

    fn check_stop(&mut self, &ContainerEnd { container, status, .. }: &ContainerEnd) {
        let AttemptId { application, number } = container.attempt;
        let has_heir = self.keeps_containers(application)
            && !container.is_master()
            && (number + 1..number + 40).any(|later| self.is_live(application.attempt(later)));
        let is_sound = match status {
            ExitStatus::PREEMPTED => {
                self.note(if container.is_master() { "master preempted" } else { "task preempted" });
                self.excuse(container);
                self.store.trees.iter().any(|tree| tree.config.policy().preemption.is_some())
            }
            // An attempt that has been replaced cannot release what its heir has taken over.
            ExitStatus::ABORTED => {
                let releaser = self.ends.releasers.get(&container);
                releaser.is_some() && releaser >= self.ends.holders.get(&container)
            }
            ExitStatus::KILLED_AFTER_APPLICATION_ENDED if self.ends.may_lose_legs => true,
            _ => !self.is_live(container.attempt) && !has_heir,
        };
        if !is_sound {
            self.violate(format!("invariant 5: {container} is stopped with status {status} for no reason"));
        }
        self.ends.explained.insert(container);
    }

    pub(crate) fn check_effect(&mut self, node: usize, effect: &Effect) {
        let (disk, fitness) = (&self.nodes[node].disk, self.nodes[node].condition.fitness);
        match *effect {
            Effect::Prepare(ref start) if self.ends.revoked.contains(&start.container) => {
                self.violate(format!("invariant 4: a fenced attempt has started {}", start.container));
            }
            Effect::Overrule(ContainerEnd { container, status: ExitStatus::ABORTED, .. })
            | Effect::Ended(ContainerEnd { container, status: ExitStatus::ABORTED, .. })
                if fitness == Fitness::Failed =>
            {
                self.note("container ended by a failed node");
                self.excuse(container);
            }
            Effect::Overrule(ref end) if !self.is_explained(end.container) => {
                self.violate(format!("invariant 5: node{node} ends a container for no reason: {end:?}"));
            }
            Effect::Forget(container) | Effect::Release(container) if disk.is_running(container) => {
                self.violate(format!("invariant 6: node{node} loses track of {container}, which still runs"));
            }
            Effect::RemoveFiles(id) if disk.running().iter().any(|it| it.application() == id) => {
                self.violate(format!("invariant 5: node{node} removes the files that {id} is using"));
            }
            _ => {}
        }
    }

    /// A log has freed the container's room.
    pub(crate) fn check_freed(&mut self, container: ContainerId) {
        let node = self.checker.granted.get(&container).copied();
        if let Some(node) = node.filter(|node| self.nodes[*node].disk.is_running(container)) {
            self.note("node written off");
            if self.ends.lost_node != Some(node) {
                self.violate(format!("invariant 5: {container} is written off while node{node} runs it"));
            }
        }
    }

    /// What a master hears must be how the process exited, unless something else is known to have ended it.
    pub(crate) fn check_delivered_end(&mut self, attempt: AttemptId, end: &ContainerEnd) {
        let subcluster = self.checker.granted.get(&end.container).map(|node| self.nodes[*node].subcluster);
        // A secondary also closes the leg of an attempt that has ended.
        let is_leg_gone = subcluster.is_some_and(|it| {
            self.checker.lost_legs.contains(&(attempt, it))
                || self.checker.written_off.contains(&(life_of(attempt), it))
        }) || !self.is_live(attempt);
        if self.ends.exits.get(&end.container) != Some(&end.status)
            && !self.is_explained(end.container)
            && !is_leg_gone
        {
            self.violate(format!("invariant 5: {attempt} hears of an end that has no cause: {end:?}"));
        }
    }

    /// Invariant 2, as the node sees it. What has been written off may still be dying.
    pub(crate) fn check_room(&mut self, node: usize) {
        let it = &self.nodes[node];
        let Some(manager) = &it.manager else { return };
        let used = &manager.core.census().used - &it.disk.overruled(|it| !self.checker.holds(it));
        if !self.store.tree().config.policy().sizing.counted(&used).fits_in(&it.info.capacity) {
            self.violate(format!("invariant 2: node{node} has been told to run {used}"));
        }
    }
}
