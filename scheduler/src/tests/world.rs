//! A scheduler, driven as a ResourceManager drives it. Every plan and every review is checked.

use std::collections::BTreeSet;
use std::sync::Arc;

use steelwool_model::queues::QueueTree;
use steelwool_model::{ApplicationId, AttemptId, ContainerId, NodeInfo, Place, QueuePath, Timestamp};

use super::facts::{Application, Facts, Node};
use crate::admission::Stage;
use crate::partition::Federated;
use crate::{Availability, Demand, NodeIndex, Placement, Role, Scheduler, Standing, Wish};

pub(crate) struct World {
    pub(crate) scheduler: Scheduler,
    pub(crate) facts: Facts,
    pub(crate) now: Timestamp,
    /// Whether turns alone decide: nothing uses locality, blacklists, gangs, reservations or preemption.
    pub(crate) is_plain: bool,
    /// What the scheduler has been told of the federation.
    pub(crate) federated: Federated,
    pub(crate) grants: u64,
    pub(crate) preempted: Vec<Placement>,
    last_id: u32,
}

impl World {
    pub(crate) fn of(tree: QueueTree) -> Self {
        let tree = Arc::new(tree);
        Self {
            scheduler: Scheduler::new(Arc::clone(&tree)),
            facts: Facts { tree, ..Facts::default() },
            now: Timestamp(1_000_000),
            is_plain: false,
            federated: Federated::default(),
            grants: 0,
            preempted: Vec::new(),
            last_id: 0,
        }
    }

    pub(crate) fn next_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn add_node(&mut self, info: NodeInfo) -> NodeIndex {
        let (index, info) = (NodeIndex(self.next_id()), Arc::new(info));
        let is_added = self.scheduler.add_node(index, &info);
        self.facts.nodes.insert(index, Node { info, availability: Availability::Silent, gone: false });
        if !is_added {
            self.rebuild(Arc::clone(&self.facts.tree));
        }
        self.set_open(index, true);
        index
    }

    pub(crate) fn set_open(&mut self, node: NodeIndex, open: bool) {
        self.set_availability(node, if open { Availability::Open } else { Availability::Silent });
    }

    pub(crate) fn set_availability(&mut self, node: NodeIndex, availability: Availability) {
        self.facts.nodes.get_mut(&node).unwrap().availability = availability.clone();
        self.scheduler.set_availability(node, availability);
    }

    pub(crate) fn remove_node(&mut self, index: NodeIndex) {
        self.end_containers(|placement| placement.node == index);
        let node = self.facts.nodes.get_mut(&index).unwrap();
        (node.availability, node.gone) = (Availability::Silent, true);
        self.scheduler.remove_node(index);
    }

    pub(crate) fn add_application(&mut self, standing: Standing) -> ApplicationId {
        let id = ApplicationId { timestamp: 1, number: self.next_id() };
        self.scheduler.add_application(id, standing.clone());
        let pending = standing.master().is_some();
        let (blacklist, wishes) = Default::default();
        self.facts
            .applications
            .insert(id, Application { standing, pending, ended: false, blacklist, wishes });
        id
    }

    pub(crate) fn wish(&mut self, id: ApplicationId, demand: &Demand, wish: Wish) {
        self.scheduler.set_demand(id, demand, &wish);
        let wishes = &mut self.application(id).wishes;
        wishes.insert(demand.clone(), wish);
        wishes.retain(|_, wish| wish.count > 0);
    }

    pub(crate) fn blacklist(&mut self, id: ApplicationId, places: &[&str]) {
        let places = Arc::new(places.iter().map(|place| Place::new(place)).collect::<BTreeSet<_>>());
        self.scheduler.set_blacklist(id, &places);
        self.application(id).blacklist = places;
    }

    pub(crate) fn reposition(&mut self, id: ApplicationId, queue: QueuePath, priority: i32) {
        self.scheduler.reposition(id, &queue, priority);
        let standing = &mut self.application(id).standing;
        (standing.queue, standing.priority) = (queue, priority);
    }

    pub(crate) fn withdraw(&mut self, id: ApplicationId) {
        let demands: Vec<_> = self.application(id).wishes.keys().cloned().collect();
        demands.iter().for_each(|demand| self.wish(id, demand, Wish::default()));
    }

    /// Its containers run on.
    pub(crate) fn end(&mut self, id: ApplicationId) {
        self.withdraw(id);
        self.scheduler.end_application(id);
        let application = self.application(id);
        (application.pending, application.ended) = (false, true);
    }

    pub(crate) fn remove(&mut self, id: ApplicationId) {
        self.end_containers(|placement| placement.application == id);
        self.scheduler.remove_application(id);
        self.facts.applications.remove(&id);
    }

    pub(crate) fn end_container(&mut self, id: ContainerId) -> Placement {
        let placement = self.facts.containers.remove(&id).unwrap();
        self.facts.stopping.remove(&id);
        self.scheduler.release(&placement);
        placement
    }

    pub(crate) fn end_containers(&mut self, which: impl Fn(&Placement) -> bool) {
        let ending = self.facts.containers.iter().filter(|(_, it)| which(it)).map(|(id, _)| *id);
        ending.collect::<Vec<_>>().into_iter().for_each(|id| drop(self.end_container(id)));
    }

    /// Ends the containers that are stopping. Their applications ask for them again.
    pub(crate) fn reap(&mut self) {
        while let Some(container) = self.facts.stopping.first().copied() {
            let placement = self.end_container(container);
            let (id, demand) = (placement.application, &placement.demand);
            if !self.application(id).ended {
                let wish = self.application(id).wishes.get(demand).cloned().unwrap_or_default();
                self.wish(id, demand, Wish { count: wish.count + 1, ..wish });
            }
            self.preempted.push(placement);
        }
    }

    /// Says how many containers were proposed.
    pub(crate) fn plan(&mut self, budget: usize) -> usize {
        let plan = self.scheduler.plan(self.now, budget);
        self.note_admissions();
        self.check_gangs_are_whole(&plan);
        self.facts.plans.push_back(Vec::new());
        for placement in &plan {
            self.check_placement(placement);
            self.facts.plans.back_mut().unwrap().push(placement.clone());
        }
        self.facts.plans.retain(|plan| !plan.is_empty());
        plan.len()
    }

    pub(crate) fn review(&mut self) {
        let before = self.warned();
        let review = self.scheduler.review(self.now, |id| self.facts.containers_of(id).collect());
        self.check_review(&before, &review);
        self.facts.stopping.extend(review.preempt);
    }

    pub(crate) fn warned(&self) -> BTreeSet<ContainerId> {
        self.facts.applications.keys().flat_map(|id| self.scheduler.warned(*id)).collect()
    }

    /// Grants what is still wanted of the oldest plan, unless that `is_lost`, and cancels the rest.
    pub(crate) fn commit(&mut self, is_lost: bool) {
        let plan = self.facts.plans.pop_front().unwrap_or_default();
        for batch in plan.chunk_by(|a, b| (a.application, &a.demand) == (b.application, &b.demand)) {
            let wish = self.wish_for(&batch[0]);
            let is_whole = wish.count == batch.len() as u64 && batch.iter().all(|it| self.has_node(it));
            for placement in batch {
                let is_possible = self.has_node(placement) && self.wish_for(placement).count > 0;
                if is_possible && !is_lost && (is_whole || !wish.gang) {
                    self.grant(placement);
                } else {
                    self.scheduler.cancel(placement);
                }
            }
        }
    }

    /// Makes the scheduler afresh from the facts.
    pub(crate) fn rebuild(&mut self, tree: Arc<QueueTree>) {
        let (facts, mut scheduler) = (&mut self.facts, Scheduler::new(Arc::clone(&tree)));
        facts.tree = tree;
        facts.nodes.retain(|_, node| !node.gone);
        for (index, node) in &facts.nodes {
            assert!(scheduler.add_node(*index, &node.info));
            scheduler.set_availability(*index, node.availability.clone());
        }
        for (id, application) in &mut facts.applications {
            scheduler.add_application(*id, application.standing.clone());
            if application.ended {
                scheduler.end_application(*id);
            } else if let Role::Home { master: Some(_), started: false } = application.standing.role {
                application.pending = true;
                application.wishes.clear();
            }
            scheduler.set_blacklist(*id, &application.blacklist);
            application.wishes.iter().for_each(|(demand, wish)| scheduler.set_demand(*id, demand, wish));
        }
        facts.containers.values().for_each(|placement| scheduler.adopt(placement));
        facts.plans.iter().flatten().for_each(|placement| scheduler.hold(placement));
        self.scheduler = scheduler;
        self.newly_admitted().into_iter().for_each(|id| self.note_admission(id));
    }

    pub(crate) fn wish_for(&self, placement: &Placement) -> Wish {
        let application = self.facts.applications.get(&placement.application);
        application.and_then(|it| it.wishes.get(&placement.demand)).cloned().unwrap_or_default()
    }

    fn has_node(&self, placement: &Placement) -> bool {
        self.facts.nodes.get(&placement.node).is_some_and(|node| !node.gone)
    }

    fn application(&mut self, id: ApplicationId) -> &mut Application {
        self.facts.applications.get_mut(&id).unwrap()
    }

    fn grant(&mut self, placement: &Placement) {
        self.scheduler.confirm(placement);
        self.grants += 1;
        let attempt = AttemptId { application: placement.application, number: 1 };
        self.facts.containers.insert(ContainerId { attempt, number: self.grants }, placement.clone());
        let application = self.application(placement.application);
        application.wishes.get_mut(&placement.demand).unwrap().count -= 1;
        application.wishes.retain(|_, wish| wish.count > 0);
        if let Role::Home { started, .. } = &mut application.standing.role {
            *started |= placement.demand.is_master();
        }
    }

    /// The one fact that the scheduler decides by itself.
    fn newly_admitted(&self) -> Vec<ApplicationId> {
        let pending = self.facts.applications.iter().filter(|(_, it)| it.pending).map(|(id, _)| *id);
        pending.filter(|id| self.scheduler.applications[id].stage != Stage::Pending).collect()
    }

    fn note_admissions(&mut self) {
        for id in self.newly_admitted() {
            assert!(self.is_within_running_limits(id), "{id} started beyond a limit on running applications");
            self.note_admission(id);
        }
    }

    fn note_admission(&mut self, id: ApplicationId) {
        let application = self.application(id);
        application.pending = false;
        application.wishes.insert(application.standing.master().unwrap().clone(), Wish::count(1));
    }
}
