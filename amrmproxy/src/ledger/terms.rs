//! Holding new asks to the application's terms and to the nodes that there are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use steelwool_model::bursting::Shape;
use steelwool_model::membership::{Load, Room};
use steelwool_model::queues::Terms;
use steelwool_model::{Ask, Error, ErrorKind, Label, NodeShapes, Resources, Result, SubclusterNumber};

use super::journal::Entry;
use super::{Ledger, LegId, Output, Record};

const MAX_PRECEDENTS: usize = 1000;

/// A size and a label, as they were asked for.
type Kind = (Resources, Option<Label>);

/// The kinds of ask that have been accepted, each with its largest gang.
///
/// Masters die of a refusal, and repeat their asks long after the ledger has forgotten them. So what has
/// passed once passes again, whatever has happened to the terms or the nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Precedents(BTreeMap<Kind, u32>);

impl Ledger {
    pub(super) fn on_terms(&mut self, terms: Terms) {
        if self.terms.as_ref() == Some(&terms) {
            return;
        }
        if self.terms.as_ref().is_some_and(|old| old.default_label != terms.default_label) {
            self.inventory.renew_where(|wish| wish.label.is_none());
        }
        self.outputs.push(Output::Journal(Record(Entry::Terms(terms.clone()))));
        self.terms = Some(terms);
        self.leave_forbidden_legs();
    }

    /// What they have granted stays. What they still owe goes elsewhere.
    fn leave_forbidden_legs(&mut self) {
        let forbidden: Vec<LegId> =
            self.legs.keys().copied().filter(|id| self.berth_of(*id).is_none()).collect();
        for key in Vec::from_iter(self.inventory.asks.keys().filter(|_| !forbidden.is_empty()).cloned()) {
            self.cut_where(&key, |id, _| forbidden.contains(&id));
            self.inventory.unbalanced.insert(key);
        }
    }

    /// The partition of an ask that names `label`.
    pub(super) fn label_for<'a>(&'a self, label: Option<&'a Label>) -> Option<&'a Label> {
        label.or_else(|| self.terms.as_ref()?.default_label.as_ref())
    }

    pub(super) fn is_gang(&self, ask: &Ask) -> bool {
        ask.gang || self.terms.as_ref().is_some_and(|terms| terms.gang)
    }

    /// The room that a container of the size `asked` takes.
    pub(super) fn footprint(&self, asked: &Resources) -> Resources {
        let counted = |Terms { sizing, .. }: &Terms| sizing.counted(&sizing.granted(asked));
        self.terms.as_ref().map_or_else(|| asked.clone(), counted)
    }

    /// Includes those at registration: a size that was once valid must not turn into a fatal error because
    /// its nodes are away.
    pub(super) fn largest_nodes(&self) -> NodeShapes {
        let registered = self.master.registered().map(|registered| &registered.largest_nodes);
        let rooms = self.known_loads().flat_map(|(_, load)| load.partitions());
        let present = rooms.map(|room| &room.largest_nodes).chain(registered).flat_map(NodeShapes::iter);
        present.chain(self.rentable().map(|(shape, _)| &shape.size)).collect()
    }

    fn rentable(&self) -> impl Iterator<Item = &(Shape, u32)> {
        self.terms.iter().flat_map(|terms| &terms.reach.rentable)
    }

    /// The Routers' view of every subcluster, then what each leg says itself.
    fn known_loads(&self) -> impl Iterator<Item = (Option<SubclusterNumber>, &Load)> {
        let viewed = self.federation.members.iter().map(|view| (Some(view.member.number), &view.load));
        viewed.chain(self.legs.iter().filter_map(|(id, leg)| Some((self.number_of(*id), leg.load.as_ref()?))))
    }

    /// Accepts all of the asks that say how many are wanted in all, or none.
    pub(super) fn accept(&mut self, asks: &[Ask]) -> Result<()> {
        let mut new = BTreeMap::<Kind, u32>::new();
        for ask in asks.iter().filter(|ask| ask.place.is_none() && ask.count > 0) {
            let kind = (ask.key.size.clone(), ask.label.clone());
            let gang = if self.is_gang(ask) { ask.count } else { 0 };
            if new.get(&kind).copied().max(self.precedent(&kind, ask)) < Some(gang) {
                self.check(&kind, gang, self.precedent(&kind, ask).is_some())?;
                new.insert(kind, gang);
            }
        }
        let Precedents(known) = &mut self.precedents;
        let mut has_changed = false;
        for (kind, gang) in new {
            if known.len() < MAX_PRECEDENTS || known.contains_key(&kind) {
                known.insert(kind, gang);
                has_changed = true;
            }
        }
        if has_changed {
            self.outputs.push(Output::Journal(Record(Entry::Precedents(self.precedents.clone()))));
        }
        Ok(())
    }

    /// An ask that is still open is its own precedent, however many kinds there have been.
    fn precedent(&self, kind: &Kind, ask: &Ask) -> Option<u32> {
        let open = self.inventory.asks.get(&ask.key).map(|open| &open.wish);
        let open = open.filter(|wish| wish.count > 0 && wish.label == ask.label);
        let gang = open.map(|wish| if wish.gang { u32::try_from(wish.count).unwrap_or(u32::MAX) } else { 0 });
        self.precedents.0.get(kind).copied().max(gang)
    }

    fn check(&self, (asked, label): &Kind, gang: u32, is_known_kind: bool) -> Result<()> {
        let (size, label) = (self.footprint(asked), self.label_for(label.as_ref()));
        if let Some(terms) = self.terms.as_ref().filter(|_| !is_known_kind) {
            terms.check_size("a container", asked)?;
            terms.check_label(label)?;
        }
        let rooms: Vec<Room> = self.known_loads().map(|(_, load)| load.open_to(label)).collect();
        // The nodes of a label may be yet to come, and unlike any that there are.
        let awaits_nodes = label.is_some() && rooms.iter().all(|room| room.largest_nodes.is_empty());
        if !is_known_kind && !awaits_nodes {
            self.largest_nodes().check("a container", &size)?;
        }
        // Where not even one fits, the gang waits for its nodes as a single container would.
        let open = self.known_loads().filter(|(number, _)| number.is_none_or(|it| self.berth(it).is_some()));
        let rented = self.rentable().filter(|(shape, _)| shape.suits(&size, label, false));
        let rented = rented.map(|(shape, most)| shape.size.slots_for(&size).saturating_mul((*most).into()));
        let most = open
            .map(|(_, load)| slots_with_absent_nodes(&load.open_to(label), &size))
            .chain(rented)
            .max()
            .unwrap_or(0);
        let knows_all = self.federation.members.iter().any(|view| view.load != Load::default());
        if knows_all && (1..u64::from(gang)).contains(&most) {
            let message = format!(
                "a gang of {gang} containers of {asked} must run in one subcluster, and none that it may use has room \
                 for more than {most} even when empty; ask for fewer or smaller containers, or add nodes"
            );
            return Err(Error::new(ErrorKind::InvalidResources, message));
        }
        Ok(())
    }

    /// The room that is free in the default partition and in any other that the master has asked for.
    pub(super) fn headroom_in(&self, load: &Load) -> Resources {
        let default = self.label_for(None);
        let is_asked_for = |label: &Label| self.precedents.0.keys().any(|(_, it)| it.as_ref() == Some(label));
        let is_open = |(label, room): &(&Label, &Room)| {
            default.map_or(room.lends, |default| default == *label) || is_asked_for(label)
        };
        let labelled = load.labelled.iter().filter(is_open).map(|(_, room)| room);
        labelled.chain(default.is_none().then_some(&load.unlabelled)).map(|room| &room.free).sum()
    }
}

fn slots_on_largest(nodes: &NodeShapes, size: &Resources) -> u64 {
    nodes.iter().map(|node| node.slots_for(size)).max().unwrap_or(0)
}

/// At most how many containers of `size` the nodes that take work hold when they are empty.
pub(super) fn slots_when_empty(room: &Room, size: &Resources) -> u64 {
    room.capacity
        .slots_for(size)
        .min(slots_on_largest(room.healthy_shapes(), size).saturating_mul(room.nodes.into()))
}

/// The same once its silent and unhealthy nodes are back.
pub(super) fn slots_with_absent_nodes(room: &Room, size: &Resources) -> u64 {
    let absent = u64::from(room.silent_nodes) + u64::from(room.unhealthy_nodes);
    slots_when_empty(room, size)
        .saturating_add(slots_on_largest(&room.largest_nodes, size).saturating_mul(absent))
}
