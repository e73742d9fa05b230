//! Finding a node with room, without visiting them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use slab::Slab;
use steelwool_model::membership::Room;
use steelwool_model::{NodeInfo, NodeShapes, Place, Resources};

use super::classes::{ClassIndex, Classes, bit};
use crate::NodeIndex;
use crate::ranking::Sizes;

pub(crate) type Slot = usize;

const GRANTS_PER_STEP: u64 = 32;
const LONGEST_RUN: u64 = 16;

pub(super) struct Node {
    pub(super) index: NodeIndex,
    pub(super) capacity: Resources,
    /// By containers, proposed or granted, and by a gang that is gathering.
    pub(super) used: Resources,
    pub(super) masters: Resources,
    /// Kept for asks that do not fit yet.
    pub(super) claimed: Resources,
    pub(super) open: bool,
    pub(super) is_unhealthy: bool,
    /// What any ask may take.
    pub(super) available: Resources,
    /// It has left, and stays only until the placements that were proposed for it are cancelled.
    retired: bool,
    pub(super) info: Arc<NodeInfo>,
}

impl Node {
    /// What would be available if its tasks ended. Masters are no use to wait for: they wait for tasks.
    pub(super) fn attainable(&self) -> Resources {
        if self.open { &(&self.capacity - &self.masters) - &self.claimed } else { Resources::ZERO }
    }

    pub(super) fn is_among(&self, places: &BTreeSet<Place>) -> bool {
        places_of(&self.info).any(|place| places.contains(place))
    }
}

fn places_of(info: &NodeInfo) -> impl Iterator<Item = &str> {
    info.names().into_iter().chain([info.rack.as_str()])
}

/// What is available on some range of nodes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Summary {
    fitting: Sizes,
    most_memory: u32,
    most_vcores: u32,
}

#[derive(Default)]
pub(super) struct Nodes {
    slots: Slab<Node>,
    /// A binary tree in an array, rooted at 1, whose second half is the slots.
    summaries: Vec<Summary>,
    /// Where the next search starts. Going round spreads containers over the nodes.
    cursor: Slot,
    /// How many containers in a row the node at the cursor has been given.
    run: u64,
    by_place: BTreeMap<Place, BTreeSet<Slot>>,
    /// Rises whenever `by_place` changes.
    pub(super) revision: u64,
    capacities: BTreeMap<Resources, usize>,
    pub(super) shapes: NodeShapes,
    /// The unhealthy nodes, by capacity, each with its reason.
    pub(super) faults: BTreeMap<Resources, BTreeMap<Slot, String>>,
    /// Kept only while there are faults.
    pub(super) healthy_shapes: NodeShapes,
    /// Silent nodes count here, since their containers do. Limits would otherwise collapse at each election.
    /// Of an unhealthy node, which may stay so for days, only the containers count.
    pub(super) total: Resources,
    pub(super) has_had_spot: bool,
    pub(super) open: u32,
    pub(super) open_capacity: Resources,
    pub(super) available: Resources,
}

impl std::ops::Index<Slot> for Nodes {
    type Output = Node;

    fn index(&self, slot: Slot) -> &Node {
        &self.slots[slot]
    }
}

impl Nodes {
    pub(super) fn get(&self, slot: Slot) -> Option<&Node> {
        self.slots.get(slot)
    }

    /// It starts closed.
    pub(super) fn add(&mut self, index: NodeIndex, info: Arc<NodeInfo>, classes: &Classes) -> Slot {
        let slot = self.slots.insert(Node {
            index,
            capacity: info.capacity.clone(),
            used: Resources::ZERO,
            masters: Resources::ZERO,
            claimed: Resources::ZERO,
            open: false,
            is_unhealthy: false,
            available: Resources::ZERO,
            retired: false,
            info: Arc::clone(&info),
        });
        for place in places_of(&info) {
            self.by_place.entry(Place::new(place)).or_default().insert(slot);
        }
        self.revision += 1;
        self.total += &info.capacity;
        self.has_had_spot |= info.spot;
        *self.capacities.entry(info.capacity.clone()).or_default() += 1;
        if !self.shapes.can_hold(&info.capacity) {
            self.shapes = self.capacities.keys().collect();
        }
        self.find_healthy_shapes();
        if slot >= self.width() {
            self.summaries = vec![Summary::default(); 2 * (slot + 1).next_power_of_two()];
            self.summarise_all(classes);
        }
        slot
    }

    /// It must be closed, and have no fault.
    pub(super) fn retire(&mut self, slot: Slot) {
        let info = Arc::clone(&self.slots[slot].info);
        self.slots[slot].retired = true;
        for place in places_of(&info) {
            if self.by_place.get_mut(place).is_some_and(|slots| slots.remove(&slot) && slots.is_empty()) {
                self.by_place.remove(place);
            }
        }
        self.revision += 1;
        self.total -= &info.capacity;
        self.capacities.entry(info.capacity.clone()).and_modify(|count| *count -= 1);
        if self.capacities.get(&info.capacity) == Some(&0) {
            self.capacities.remove(&info.capacity);
            self.shapes = self.capacities.keys().collect();
        }
        self.find_healthy_shapes();
    }

    /// Says whether that changed its health, and not only the words for it.
    pub(super) fn set_fault(&mut self, slot: Slot, fault: Option<String>) -> bool {
        let node = &mut self.slots[slot];
        let was_unhealthy = std::mem::replace(&mut node.is_unhealthy, fault.is_some());
        if let Some(reason) = fault {
            self.faults.entry(node.capacity.clone()).or_default().insert(slot, reason);
        } else if let Some(alike) = self.faults.get_mut(&node.capacity)
            && alike.remove(&slot).is_some()
            && alike.is_empty()
        {
            self.faults.remove(&node.capacity);
        }
        let (before, after) = match (was_unhealthy, node.is_unhealthy) {
            (false, true) => (&node.capacity, &node.used),
            (true, false) => (&node.used, &node.capacity),
            _ => return false,
        };
        self.total -= before;
        self.total += after;
        self.find_healthy_shapes();
        true
    }

    fn find_healthy_shapes(&mut self) {
        let is_healthy = |(capacity, count): &(&Resources, &usize)| {
            self.faults.get(*capacity).is_none_or(|alike| alike.len() < **count)
        };
        self.healthy_shapes = if self.faults.is_empty() {
            NodeShapes::default()
        } else {
            self.capacities.iter().filter(is_healthy).map(|(capacity, _)| capacity).collect()
        };
    }

    /// Frees the slot of a retired node that holds nothing, and says whether it did.
    pub(super) fn forget_if_gone(&mut self, slot: Slot) -> bool {
        let is_gone = self.slots[slot].retired && self.slots[slot].used.is_zero();
        if is_gone {
            self.slots.remove(slot);
        }
        is_gone
    }

    pub(super) fn update(&mut self, slot: Slot, classes: &Classes, change: impl FnOnce(&mut Node)) {
        let node = &mut self.slots[slot];
        let was_open = node.open;
        self.available -= &node.available;
        change(node);
        node.available = if node.open { node.capacity.clone() } else { Resources::ZERO };
        node.available -= &node.used;
        node.available -= &node.claimed;
        self.available += &node.available;
        let mut summary = Summary::of(&node.available, classes);
        if node.open && !was_open {
            self.open += 1;
            self.open_capacity += &node.capacity;
        } else if was_open && !node.open {
            self.open -= 1;
            self.open_capacity -= &node.capacity;
        }

        let mut entry = self.width() + slot;
        while entry > 0 && self.summaries[entry] != summary {
            self.summaries[entry] = summary;
            summary = summary.with(self.summaries[entry ^ 1]);
            entry /= 2;
        }
    }

    /// Needed when there is a new class.
    pub(super) fn summarise_all(&mut self, classes: &Classes) {
        let width = self.width();
        for (slot, node) in &self.slots {
            self.summaries[width + slot] = Summary::of(&node.available, classes);
        }
        for entry in (1..width).rev() {
            self.summaries[entry] = self.summaries[2 * entry].with(self.summaries[2 * entry + 1]);
        }
    }

    /// The sizes that some node has room for.
    pub(super) fn fitting(&self) -> Sizes {
        self.summaries.get(1).map_or(0, |all| all.fitting)
    }

    /// The nodes with room for one of this class, going round from the cursor.
    pub(super) fn with_room<'a>(
        &'a self,
        class: ClassIndex,
        classes: &'a Classes,
    ) -> impl Iterator<Item = Slot> {
        let from = move |start: Slot| {
            let mut next = start;
            std::iter::from_fn(move || self.next_fitting(next, bit(class)).inspect(|slot| next = slot + 1))
        };
        let round = from(self.cursor).chain(from(0).take_while(|slot| *slot < self.cursor));
        round.filter(move |slot| classes.size(class).fits_in(&self.slots[*slot].available))
    }

    pub(super) fn start_after(&mut self, slot: Slot) {
        (self.cursor, self.run) = (slot + 1, 0);
    }

    /// The node is about to get a container of `size`, after `planned` others in this plan.
    ///
    /// The further a plan has got, the longer it stays on each node: one message then tells a node of several grants.
    pub(super) fn move_on(&mut self, slot: Slot, size: &Resources, planned: usize) {
        let run = if slot == self.cursor { self.run + 1 } else { 1 };
        let longest = LONGEST_RUN.min(1 + planned as u64 / GRANTS_PER_STEP);
        if run < longest && size.times(4 * (run + 1)).fits_in(&self.slots[slot].capacity) {
            (self.cursor, self.run) = (slot, run);
        } else {
            self.start_after(slot);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Node)> {
        self.slots.iter()
    }

    pub(super) fn at(&self, place: &Place) -> impl Iterator<Item = Slot> {
        self.by_place.get(place).into_iter().flatten().copied()
    }

    pub(super) fn count_at(&self, place: &Place) -> usize {
        self.by_place.get(place).map_or(0, BTreeSet::len)
    }

    pub(super) fn room(&self) -> Room {
        let all = self.summaries.get(1).copied().unwrap_or_default();
        // For further resources this is only an upper bound.
        let mut largest_free = self.available.each_min(&self.shapes.maximum());
        (largest_free.memory_mib, largest_free.vcores) = (all.most_memory.into(), all.most_vcores);
        let unhealthy_nodes = self.faults.values().map(BTreeMap::len).sum::<usize>() as u32;
        Room {
            nodes: self.open,
            unhealthy_nodes,
            largest_healthy: self.healthy_shapes.clone(),
            silent_nodes: self.capacities.values().sum::<usize>() as u32 - self.open - unhealthy_nodes,
            capacity: self.open_capacity.clone(),
            free: self.available.clone(),
            largest_free,
            largest_nodes: self.shapes.clone(),
            lends: false,
        }
    }

    fn width(&self) -> usize {
        self.summaries.len() / 2
    }

    fn next_fitting(&self, from: Slot, sizes: Sizes) -> Option<Slot> {
        let (width, fits) = (self.width(), |entry: usize| self.summaries[entry].fitting & sizes != 0);
        let mut entry = (from < width).then_some(width + from)?;
        while !fits(entry) {
            // Climb while this is a right child, then step to the range on its right.
            entry >>= entry.trailing_ones();
            entry = (entry > 0).then_some(entry + 1)?;
        }
        while entry < width {
            entry = if fits(2 * entry) { 2 * entry } else { 2 * entry + 1 };
        }
        Some(entry - width)
    }
}

impl Summary {
    fn of(available: &Resources, classes: &Classes) -> Self {
        Self {
            fitting: classes.fitting(available),
            most_memory: u32::try_from(available.memory_mib).unwrap_or(u32::MAX),
            most_vcores: available.vcores,
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            fitting: self.fitting | other.fitting,
            most_memory: self.most_memory.max(other.most_memory),
            most_vcores: self.most_vcores.max(other.most_vcores),
        }
    }
}
