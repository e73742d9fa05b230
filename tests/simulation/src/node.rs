//! The shell around each real NodeManager core: its stream, its ticks, its crash and its recovery.

use std::time::Duration;

use steelwool_model::node_stream::{NodeReply, NodeRequest};
use steelwool_model::{NodeCondition, NodeId, NodeInfo, ResourceName, Resources, Timestamp};
use steelwool_nodemanager::lifecycle::{self, Settings};
use steelwool_subcluster_rm::core::StreamId;

use crate::containers::Disk;
use crate::needs::with_gpus;
use crate::network::{Message, Party, Towards};
use crate::operator::label;
use crate::outages::Actor;
use crate::proxy::Host;
use crate::world::World;

/// Longer than any run, so that no expiry can hide a grant that has been leaked.
const GRANT_EXPIRY: Duration = Duration::from_hours(1);
const KEEP_FAILED: Duration = Duration::from_secs(2);

pub(crate) struct Node {
    pub(crate) subcluster: usize,
    pub(crate) info: NodeInfo,
    /// What its checks would find.
    pub(crate) condition: NodeCondition,
    pub(crate) disk: Disk,
    /// `None` while it is down.
    pub(crate) manager: Option<Manager>,
    down_until: Timestamp,
}

pub(crate) struct Manager {
    /// Tells it from its predecessors, whose tasks died with them.
    pub(crate) life: u64,
    pub(crate) core: lifecycle::Node,
    stream: Option<StreamId>,
    is_welcome: bool,
}

impl World {
    pub(crate) fn add_node(&mut self, subcluster: usize) {
        let node = self.nodes.len();
        let name = format!("node{node}");
        let Ok(id) = NodeId::new(&format!("host{node}"), 1) else { return };
        let capacity = if self.chance(0.3) { Resources::new(8192, 4) } else { Resources::new(4096, 2) };
        let capacity = with_gpus(capacity, if self.chance(0.25) { 2 } else { 0 });
        // A rack may span subclusters.
        let rack = format!("/rack{}", self.between(0..=3));
        let label =
            label().filter(|_| self.nodes.iter().any(|it| it.subcluster == subcluster) && self.chance(0.3));
        self.nodes.push(Node {
            subcluster,
            info: NodeInfo { id, web_address: format!("{name}:2"), name, capacity, rack, label, spot: false },
            condition: NodeCondition::default(),
            disk: Disk::default(),
            manager: None,
            down_until: Timestamp(0),
        });
        self.start_node_manager(node);
        self.keep_ticking(node);
    }

    pub(crate) fn is_first_node(&self, node: usize) -> bool {
        self.nodes_of(self.nodes[node].subcluster).first() == Some(&node)
    }

    pub(crate) fn nodes_of(&self, subcluster: usize) -> Vec<usize> {
        (0..self.nodes.len()).filter(|node| self.nodes[*node].subcluster == subcluster).collect()
    }

    pub(crate) fn node_named(&self, id: &NodeId) -> Option<usize> {
        self.nodes.iter().position(|node| node.info.id == *id)
    }

    /// Whether the true leader has welcomed it on its present stream.
    pub(crate) fn is_attached(&self, node: usize) -> bool {
        let Some(Manager { stream: Some(stream), is_welcome: true, .. }) = &self.nodes[node].manager else {
            return false;
        };
        let leader = self.true_leader(self.nodes[node].subcluster);
        self.streams_where(|member, _| Some(member) == leader).contains(stream)
    }

    fn start_node_manager(&mut self, node: usize) {
        if self.nodes[node].manager.is_some() || self.now < self.nodes[node].down_until {
            return;
        }
        self.log(format_args!("node{node} starts"));
        self.start_clock(Actor::Node(node));
        let (life, Node { subcluster, info, disk, .. }) = (self.fresh_number(), &self.nodes[node]);
        // A kept folder's time is stored by the wall clock, and a run cannot wait out a step of hours.
        let keep_failed = if self.clocks.skew < 10_000 { KEEP_FAILED } else { Duration::ZERO };
        let core = lifecycle::Node::new(Settings {
            info: info.clone(),
            subcluster: self.subclusters[*subcluster].settings.subcluster.clone(),
            instance: disk.instance,
            grant_expiry: GRANT_EXPIRY,
            log_retention: Duration::from_secs(5),
            keep_failed,
            max_keep_failed: keep_failed,
            gpus: (0..info.capacity.get(ResourceName::gpu())).map(|gpu| gpu.to_string()).collect(),
        });
        self.nodes[node].manager = Some(Manager { life, core, stream: None, is_welcome: false });
        if self.recover(node).and_then(|()| self.tell_condition(node)).is_some() {
            self.restart_proxies(node);
            self.say_hello(node);
        }
    }

    /// Its containers run on.
    pub(crate) fn crash_node_manager(&mut self, node: usize, until: Timestamp) {
        self.log(format_args!("node{node} crashes"));
        let it = &mut self.nodes[node];
        (it.manager, it.down_until) = (None, it.down_until.max(until));
        self.lose_streams(Towards::Party, |_, party| party == Party::Node(node));
        self.stop_proxies(Host::Node(node));
        self.outages.last_until(until);
        self.at_in(Actor::Node(node), until, move |world| world.start_node_manager(node));
    }

    /// Whether the NodeManager has crashed, as it may between any two of its actions.
    pub(crate) fn stumbles(&mut self, node: usize) -> bool {
        let has_crashed = self.mishap(self.network.unreliability / 12.0);
        if has_crashed {
            self.note("NodeManager crashed between two effects");
            let until = self.in_about(0..=1500);
            self.crash_node_manager(node, until);
        }
        has_crashed
    }

    /// Gives the core an input and carries out its effects. `None` if the NodeManager is or goes down.
    pub(crate) fn give_node<T>(
        &mut self,
        node: usize,
        input: impl FnOnce(&mut lifecycle::Node, Timestamp) -> T,
    ) -> Option<T> {
        let now = self.time_of(Actor::Node(node));
        let output = input(&mut self.nodes[node].manager.as_mut()?.core, now);
        while let Some(effect) = self.nodes[node].manager.as_mut()?.core.next_effect() {
            if !self.stumbles(node) {
                self.carry_out_effect(node, effect);
            }
        }
        while let Some(Manager { core, stream: Some(stream), .. }) = &mut self.nodes[node].manager
            && let Some(request) = core.next_request()
        {
            let stream = *stream;
            self.send(stream, Towards::Member, Message::NodeRequest(request));
        }
        Some(output)
    }

    fn keep_ticking(&mut self, node: usize) {
        self.after_in(Actor::Node(node), 900..=1000, move |world| world.keep_ticking(node));
        if !self.nodes[node].condition.is_fit() {
            self.check_health(node, self.nodes[node].condition.fitness);
        }
        self.give_node(node, lifecycle::Node::tick);
        match self.nodes[node].manager.as_ref().and_then(|manager| manager.stream) {
            Some(stream) => self.send(stream, Towards::Member, Message::NodeRequest(NodeRequest::KeepAlive)),
            None => self.say_hello(node),
        }
    }

    pub(crate) fn tell_condition(&mut self, node: usize) -> Option<()> {
        let condition = self.nodes[node].condition.clone();
        self.give_node(node, |core, now| core.set_condition(condition, now))
    }

    fn say_hello(&mut self, node: usize) {
        let Node { subcluster, manager: Some(Manager { stream: None, .. }), .. } = self.nodes[node] else {
            return;
        };
        let Some(leader) = self.apparent_leader(Actor::Node(node), subcluster) else { return };
        let stream = self.open_stream(leader, Party::Node(node));
        let Some(manager) = &mut self.nodes[node].manager else { return };
        (manager.stream, manager.is_welcome) = (Some(stream), false);
        let hello = manager.core.hello();
        self.note_if(!self.nodes[node].condition.is_fit(), "hello from an unhealthy node");
        self.send(stream, Towards::Member, Message::NodeRequest(hello));
    }

    pub(crate) fn node_receives(&mut self, node: usize, stream: StreamId, message: Message) {
        let Some(manager) = &mut self.nodes[node].manager else { return };
        match message {
            Message::NodeReply(NodeReply::Welcome { orders, .. }) => {
                manager.is_welcome = true;
                self.check_orders(node, &orders);
                self.give_node(node, |core, now| core.welcome(orders, now));
            }
            Message::NodeReply(NodeReply::Orders(orders)) => {
                self.check_orders(node, &orders);
                self.give_node(node, |core, now| core.obey(orders, now));
            }
            _ => {
                manager.stream = None;
                self.hang_up(stream, Towards::Member);
                self.after_in(Actor::Node(node), 0..=200, move |world| world.say_hello(node));
            }
        }
        self.check_room(node);
    }
}
