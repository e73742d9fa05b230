//! What the master wants, what has arrived for it, and what it holds.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::leg::AskId;
use steelwool_model::{
    Allocation, AskKey, ContainerEnd, ContainerId, ExitStatus, Grant, NodeId, NodeReport, NodeToken, Place,
    SubclusterNumber, Timestamp, Token,
};

use super::LegId;
use super::ask::Ask;
use super::journal::Delivery;
use super::shares::Share;
use super::wish::{Site, Wish};

#[derive(Default)]
pub(super) struct Inventory {
    pub(super) asks: BTreeMap<AskKey, Ask>,
    asks_made: u64,
    /// The asks whose shares may not add up to what they need.
    pub(super) unbalanced: BTreeSet<AskKey>,
    /// The asks that name places, or did.
    pub(super) with_places: BTreeSet<AskKey>,
    /// The asks whose legs must hear of their places again.
    pub(super) relocated: BTreeSet<AskKey>,
    /// What legs have yet to be told to forget.
    pub(super) forgotten: Vec<(LegId, AskId)>,

    ready: BTreeMap<ContainerId, (Grant, Token)>,
    /// Of earlier attempts, and not yet delivered.
    inherited: BTreeMap<ContainerId, (Grant, Token)>,
    updated_nodes: Vec<NodeReport>,
    /// Delivered, with their ends not yet delivered.
    delivered: BTreeSet<ContainerId>,
    ended: BTreeMap<ContainerId, ContainerEnd>,
    /// Released, seen or unseen, and not yet ended.
    pub(super) releasing: BTreeSet<ContainerId>,
    /// Releases that no leg has been handed yet.
    pub(super) unrouted: Vec<ContainerId>,
    vanished: Vec<ContainerId>,
    /// A node's token is good only in one forming of one subcluster.
    nodes_introduced: BTreeMap<NodeId, SubclusterNumber>,

    unjournalled_asks: BTreeSet<AskKey>,
    unjournalled_releases: Vec<ContainerId>,
    unjournalled_surplus: bool,
}

impl Inventory {
    /// `withheld` is what a predecessor had of incomplete gangs. No leg will tell of those grants again.
    pub(super) fn new(
        wanted: BTreeMap<AskKey, Wish>,
        delivered: BTreeSet<ContainerId>,
        releasing: BTreeSet<ContainerId>,
        withheld: Vec<ContainerId>,
    ) -> Self {
        let mut inventory = Self { delivered, releasing, ..Self::default() };
        wanted.into_iter().for_each(|(key, wish)| inventory.edit(&key, |ask| ask.wish = wish));
        inventory.unjournalled_asks.clear();
        withheld.into_iter().for_each(|container| inventory.start_releasing(container));
        inventory
    }

    /// Changes what is wanted of `key`, which is opened if need be.
    pub(super) fn edit(&mut self, key: &AskKey, change: impl FnOnce(&mut Ask)) {
        let ask = self.asks.entry(key.clone()).or_insert_with(|| {
            self.asks_made += 1;
            Ask::new(AskId(self.asks_made))
        });
        change(ask);
        if !ask.wish.places.is_empty() {
            self.with_places.insert(key.clone());
        }
        let count = ask.wish.count;
        self.release_ready(key, count);
        self.unjournalled_asks.insert(key.clone());
    }

    /// Releases unseen all but `kept` of what has arrived for an ask.
    pub(super) fn release_ready(&mut self, key: &AskKey, kept: u64) {
        for container in self.asks.get_mut(key).map(|ask| ask.shed(kept)).unwrap_or_default() {
            self.ready.remove(&container);
            self.release_unseen(container);
        }
        self.unbalanced.insert(key.clone());
    }

    /// Starts an ask afresh under a new id, so that a leg never sees one change its partition or become a gang.
    pub(super) fn renew(&mut self, key: &AskKey) {
        self.release_ready(key, 0);
        let Some(ask) = self.asks.get_mut(key) else { return };
        self.forgotten.extend(std::mem::take(&mut ask.shares).into_keys().map(|leg| (leg, ask.id)));
        self.asks_made += 1;
        ask.id = AskId(self.asks_made);
    }

    pub(super) fn renew_where(&mut self, which: impl Fn(&Wish) -> bool) {
        let keys = self.asks.iter().filter(|(_, ask)| which(&ask.wish)).map(|(key, _)| key.clone());
        keys.collect::<Vec<_>>().iter().for_each(|key| self.renew(key));
    }

    pub(super) fn forget(&mut self, key: &AskKey) {
        let Some(ask) = self.asks.remove(key) else { return };
        self.with_places.remove(key);
        self.forgotten.extend(ask.shares.into_keys().map(|leg| (leg, ask.id)));
    }

    pub(super) fn share_mut(&mut self, key: &AskKey, leg: LegId) -> Option<&mut Share> {
        self.asks.get_mut(key)?.shares.get_mut(&leg)
    }

    pub(super) fn asks_with_places(&self) -> impl Iterator<Item = &Ask> {
        self.with_places.iter().filter_map(|key| self.asks.get(key))
    }

    pub(super) fn places_named(&self) -> usize {
        self.asks_with_places().map(|ask| ask.wish.places.len()).sum()
    }

    /// Whether the master has the container, and has neither given it back nor yet to hear of its end.
    pub(super) fn is_in_use(&self, container: ContainerId) -> bool {
        self.delivered.contains(&container)
            && !self.ended.contains_key(&container)
            && !self.releasing.contains(&container)
    }

    /// The master gives a container back. It still hears of its end.
    pub(super) fn release(&mut self, container: ContainerId) {
        if self.is_in_use(container) {
            self.start_releasing(container);
        }
    }

    /// Any grant serves any ask with its key, whichever session or target it was made for.
    pub(super) fn granted(&mut self, now: Timestamp, grant: Grant, node_token: Token, places: Vec<Place>) {
        let (container, key) = (grant.container, grant.key.clone());
        let site =
            if self.with_places.contains(&key) { Site::new(&grant.node, places) } else { Site::default() };
        match self.asks.get_mut(&key) {
            Some(ask) if ask.can_use(container, &site) && !self.releasing.contains(&container) => {
                ask.add_ready(now, container, site);
                self.ready.insert(container, (grant, node_token));
            }
            _ => self.release_unseen(container),
        }
        self.unbalanced.insert(key);
    }

    /// A registration moves no cursor, so a successor hears again of those that it delivered.
    pub(super) fn inherit(&mut self, grant: Grant, node_token: Token) {
        if !self.delivered.contains(&grant.container) {
            self.inherited.insert(grant.container, (grant, node_token));
        }
    }

    pub(super) fn ended(&mut self, end: ContainerEnd) {
        let container = end.container;
        self.inherited.remove(&container);
        let was_releasing = self.releasing.remove(&container);
        if self.delivered.contains(&container) {
            self.ended.entry(container).or_insert(end);
        } else if let Some((Grant { key, .. }, _)) = self.ready.remove(&container) {
            // The master never saw it, so it is simply asked for again.
            self.asks.entry(key.clone()).and_modify(|ask| _ = ask.remove_ready(container));
            self.unbalanced.insert(key);
        } else if was_releasing {
            self.vanished.push(container);
        }
    }

    /// A leg is gone for good, and will report no more ends.
    pub(super) fn write_off(&mut self, leg: LegId, is_on_leg: impl Fn(ContainerId) -> bool, why: &str) {
        let undelivered = self.ready.keys().chain(self.inherited.keys());
        let known = self.delivered.iter().chain(undelivered).chain(&self.releasing).copied();
        for container in known.filter(|container| is_on_leg(*container)).collect::<Vec<_>>() {
            self.ended(ContainerEnd::new(container, ExitStatus::ABORTED, why));
        }
        self.drop_shares(|id| id == leg);
    }

    pub(super) fn drop_shares(&mut self, which: impl Fn(LegId) -> bool) {
        self.asks.values_mut().for_each(|ask| ask.shares.retain(|leg, _| !which(*leg)));
        self.unbalanced.extend(self.asks.keys().cloned());
    }

    fn is_withheld(&self, grant: &Grant) -> bool {
        self.asks.get(&grant.key).is_some_and(Ask::is_withheld)
    }

    /// A node may flap for as long as the master does not call, so only its last change to each state is kept.
    /// That it was unusable for a while still gets through: its containers' output may be gone.
    pub(super) fn node_changed(&mut self, report: NodeReport) {
        self.updated_nodes
            .retain(|earlier| (&earlier.info.id, earlier.state) != (&report.info.id, report.state));
        self.updated_nodes.push(report);
    }

    pub(super) fn has_news(&self) -> bool {
        self.ready.values().any(|(grant, _)| !self.is_withheld(grant))
            || !(self.inherited.is_empty() && self.ended.is_empty() && self.updated_nodes.is_empty())
    }

    /// Moves all that has arrived into a reply, but for incomplete gangs.
    pub(super) fn deliver(&mut self, mut allocation: Allocation) -> Delivery {
        let grants = self.ready.values().map(|(grant, _)| grant);
        let incomplete: BTreeSet<_> =
            grants.filter(|it| self.is_withheld(it)).map(|it| it.key.clone()).collect();
        let mut sites = Vec::new();
        allocation.granted.reserve(self.ready.len());
        for (container, (grant, token)) in std::mem::take(&mut self.ready) {
            if incomplete.contains(&grant.key) {
                self.ready.insert(container, (grant, token));
                continue;
            }
            if let Some(ask) = self.asks.get_mut(&grant.key) {
                let site = ask.remove_ready(container).unwrap_or_default();
                ask.wish.count_down(&site);
                sites.extend((site != Site::default()).then(|| (grant.key.clone(), site)));
            }
            self.unbalanced.insert(grant.key.clone());
            self.unjournalled_asks.insert(grant.key.clone());
            allocation.granted.push(self.hand_over(grant, token, &mut allocation.node_tokens));
        }
        allocation.inherited = self.deliver_inherited(&mut allocation.node_tokens);
        allocation.updated_nodes = std::mem::take(&mut self.updated_nodes);
        for (container, end) in std::mem::take(&mut self.ended) {
            self.delivered.remove(&container);
            allocation.ended.push(end);
        }
        let (vanished, withheld) = (std::mem::take(&mut self.vanished), self.ready.keys().copied().collect());
        Delivery { allocation: allocation.into(), sites, cursors: Vec::new(), vanished, withheld }
    }

    pub(super) fn deliver_inherited(&mut self, node_tokens: &mut Vec<NodeToken>) -> Vec<Grant> {
        let inherited = std::mem::take(&mut self.inherited).into_values();
        inherited.map(|(grant, token)| self.hand_over(grant, token, node_tokens)).collect()
    }

    fn hand_over(&mut self, grant: Grant, token: Token, node_tokens: &mut Vec<NodeToken>) -> Grant {
        let subcluster = grant.container.subcluster();
        if self.nodes_introduced.insert(grant.node.clone(), subcluster) != Some(subcluster) {
            node_tokens.push(NodeToken { node: grant.node.clone(), token });
        }
        self.delivered.insert(grant.container);
        grant
    }

    pub(super) fn has_unjournalled_surplus(&self) -> bool {
        self.unjournalled_surplus
    }

    /// What each changed ask wants, and the releases, since this was last called.
    pub(super) fn take_unjournalled(&mut self) -> (Vec<(AskKey, Wish)>, Vec<ContainerId>) {
        self.unjournalled_surplus = false;
        let keys = std::mem::take(&mut self.unjournalled_asks);
        let wish = |key: &AskKey| self.asks.get(key).map(|ask| ask.wish.clone()).unwrap_or_default();
        let wanted = keys.iter().map(|key| (key.clone(), wish(key))).collect();
        (wanted, std::mem::take(&mut self.unjournalled_releases))
    }

    fn release_unseen(&mut self, container: ContainerId) {
        self.unjournalled_surplus = true;
        self.start_releasing(container);
    }

    fn start_releasing(&mut self, container: ContainerId) {
        if self.releasing.insert(container) {
            self.unrouted.push(container);
            self.unjournalled_releases.push(container);
        }
    }
}
