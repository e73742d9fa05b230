//! Nodes joining, failing and being written off.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use steelwool_model::{
    ContainerEnd, ContainerId, ExitStatus, NodeCondition, NodeId, NodeInfo, NodeState, Resources, Timestamp,
};
use steelwool_scheduler::NodeIndex;

use super::drains::{Drain, Resizing};
use super::{Change, Cluster, Effects, Event};

/// Lost and decommissioned nodes are kept mainly to be listed, and rented ones never return.
const LOST_NODES_KEPT: usize = 1000;
const LATELY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) info: Arc<NodeInfo>,
    pub(crate) instance: u64,
    pub(crate) used: Resources,
    pub(crate) containers: BTreeSet<ContainerId>,
    /// What it said when it failed, until it is fit again. Its applications take it to be unusable meanwhile.
    pub(crate) failure: Option<Arc<NodeCondition>>,
    #[serde(default)]
    pub(crate) drain: Option<Drain>,
    /// Set while `info` has the capacity that an operator gave it.
    #[serde(default)]
    pub(super) resizing: Option<Resizing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LostNode {
    pub(crate) info: Arc<NodeInfo>,
    at: Timestamp,
    #[serde(default)]
    pub(super) instance: u64,
    #[serde(default)]
    pub(super) is_decommissioned: bool,
    /// Set if a command, and not only the lists, sent it away.
    #[serde(default)]
    pub(super) barred_instance: Option<u64>,
}

impl LostNode {
    pub(crate) fn state(&self) -> NodeState {
        if self.is_decommissioned { NodeState::Decommissioned } else { NodeState::Lost }
    }
}

impl Node {
    /// What may be granted.
    pub(super) fn free(&self) -> Resources {
        let is_closed = self.failure.is_some() || self.drain.is_some();
        if is_closed { Resources::ZERO } else { &self.info.capacity - &self.used }
    }
}

impl Cluster {
    pub(crate) fn nodes_lost_lately(&self, now: Timestamp) -> u32 {
        self.lost_nodes.values().filter(|it| !it.is_decommissioned && now.since(it.at) < LATELY).count()
            as u32
    }

    pub(crate) fn node_named(&self, id: &NodeId) -> Option<(NodeIndex, &Node)> {
        let index = *self.node_indexes.get(id)?;
        Some((index, self.nodes.get(&index)?))
    }

    /// A node that has forgotten its containers, or was written off, comes back under a fresh index, so that
    /// no plan made for its former self can land on it.
    pub(super) fn register_node(
        &mut self,
        info: NodeInfo,
        instance: u64,
        failure: Option<Arc<NodeCondition>>,
        effects: &mut Effects,
    ) {
        if let Some((index, _)) = self.node_named(&info.id).filter(|(_, node)| node.instance != instance) {
            self.remove_node(index, NodeState::Lost, "came back without its state", effects);
        }
        let info = Arc::new(info);
        if !self.node_indexes.contains_key(&info.id) && self.bars(&info, instance) {
            let barred_instance = self.lost_nodes.get(&info.id).and_then(|node| node.barred_instance);
            let at = effects.at;
            return self.remember(LostNode { info, at, instance, is_decommissioned: true, barred_instance });
        }
        self.lost_nodes.remove(&info.id);
        if !self.node_indexes.contains_key(&info.id) && failure.is_none() {
            self.tell_users_of(&info, NodeState::Running, None, effects);
        }
        let index = *self.node_indexes.entry(info.id.clone()).or_insert_with(|| {
            self.nodes_registered = self.nodes_registered.wrapping_add(1);
            NodeIndex(self.nodes_registered)
        });
        let empty = || Node {
            info: Arc::clone(&info),
            instance,
            used: Resources::ZERO,
            containers: BTreeSet::new(),
            failure,
            drain: None,
            resizing: None,
        };
        let node = Arc::make_mut(self.nodes.entry(index).or_insert_with(|| Arc::new(empty())));
        node.info = Arc::new(NodeInfo { capacity: node.info.capacity.clone(), ..NodeInfo::clone(&info) });
        let ordered = node.drain.and_then(|drain| drain.ordered);
        self.resize(index, Some(info.capacity.clone()), effects);
        effects.push(Change::NodeSized(index));
        // It may have taken a name that the lists treat differently.
        self.set_drain(index, ordered, effects);
    }

    pub(super) fn set_failure(
        &mut self,
        index: NodeIndex,
        failure: Option<Arc<NodeCondition>>,
        effects: &mut Effects,
    ) {
        let node = self.nodes.get_mut(&index).filter(|node| node.failure.is_some() != failure.is_some());
        let Some(node) = node.map(Arc::make_mut) else { return };
        node.failure = failure.clone();
        let (info, state) = (Arc::clone(&node.info), node.told_state());
        self.tell_users_of(&info, state, failure, effects);
    }

    /// One that was draining counts as decommissioned, whatever ended it.
    pub(super) fn lose_node(&mut self, index: NodeIndex, effects: &mut Effects) {
        let Some(&Node { instance, drain, .. }) = self.nodes.get(&index).map(Arc::as_ref) else { return };
        let (state, what_happened) = match drain {
            Some(_) => (NodeState::Decommissioned, "was decommissioned"),
            None => (NodeState::Lost, "was lost"),
        };
        let Some(info) = self.remove_node(index, state, what_happened, effects) else { return };
        let barred_instance = drain.and_then(|drain| drain.ordered).map(|_| instance);
        let (at, is_decommissioned) = (effects.at, drain.is_some());
        self.remember(LostNode { info, at, instance, is_decommissioned, barred_instance });
    }

    fn remember(&mut self, node: LostNode) {
        if self.lost_nodes.len() >= LOST_NODES_KEPT
            && !self.lost_nodes.contains_key(&node.info.id)
            && let Some(oldest) = self
                .lost_nodes
                .values()
                .min_by_key(|node| (node.barred_instance.is_some(), node.at))
                .map(|node| node.info.id.clone())
        {
            self.lost_nodes.remove(&oldest);
        }
        self.lost_nodes.insert(node.info.id.clone(), node);
    }

    fn remove_node(
        &mut self,
        index: NodeIndex,
        state: NodeState,
        what_happened: &str,
        effects: &mut Effects,
    ) -> Option<Arc<NodeInfo>> {
        let Node { info, containers, .. } = Node::clone(self.nodes.get(&index)?);
        let diagnostics = format!("node {} {what_happened}", info.name);
        for container in containers {
            self.end_container(
                index,
                ContainerEnd::new(container, ExitStatus::ABORTED, &diagnostics),
                effects,
            );
        }
        self.nodes.remove(&index);
        self.node_indexes.remove(&info.id);
        self.tell_users_of(&info, state, None, effects);
        effects.push(Change::NodeRemoved(index));
        Some(info)
    }

    /// An application may have left output on a node where it no longer has a container.
    pub(super) fn tell_users_of(
        &mut self,
        node: &Arc<NodeInfo>,
        state: NodeState,
        failure: Option<Arc<NodeCondition>>,
        effects: &mut Effects,
    ) {
        for (id, application) in &mut self.applications {
            if application.nodes.contains(&node.id) && !application.has_ended() {
                Arc::make_mut(application).leg.events.push_back(Event::Node {
                    node: Arc::clone(node),
                    state,
                    failure: failure.clone(),
                });
                effects.push(Change::LegChanged(*id));
            }
        }
    }
}
