//! A container's life: granted, perhaps told to stop, and ended. It holds room until its node confirms the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use steelwool_model::timeline::{Stint, StintEnd};
use steelwool_model::{
    ApplicationId, AttemptState, ContainerEnd, ContainerId, ExitStatus, MasterContainer, NodeInfo,
    Preemptions, SubclusterNumber, Timestamp, abridge,
};
use steelwool_scheduler::{Demand, NodeIndex, Placement};

use super::{Application, Change, Cluster, Effects, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Container {
    pub(crate) node: NodeIndex,
    /// Shared among those of one ask.
    pub(crate) demand: Arc<Demand>,
    pub(super) request_id: i64,
    pub(crate) granted_at: Timestamp,
    /// The number of the attempt that hears of its end: the one in its id, or one that has inherited it.
    pub(crate) holder: u32,
    stopping: Option<StopReason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum StopReason {
    Released,
    AttemptEnded,
    ApplicationEnded,
    ApplicationKilled,
    Preempted,
    NodeShrank,
    OverBudget,
}

impl Container {
    pub(crate) fn placement(&self, id: ContainerId) -> Placement {
        Placement { application: id.application(), demand: Demand::clone(&self.demand), node: self.node }
    }

    /// The end that its node has been told to bring about, if any.
    pub(crate) fn stop_order(&self, id: ContainerId) -> Option<ContainerEnd> {
        let (status, diagnostics) = match self.stopping? {
            StopReason::Released => (ExitStatus::ABORTED, "released by its ApplicationMaster"),
            StopReason::AttemptEnded => (ExitStatus::KILLED_BY_RESOURCE_MANAGER, "its attempt failed"),
            StopReason::ApplicationEnded => {
                (ExitStatus::KILLED_AFTER_APPLICATION_ENDED, "its application ended")
            }
            StopReason::ApplicationKilled => {
                (ExitStatus::KILLED_BY_RESOURCE_MANAGER, "its application was killed")
            }
            StopReason::Preempted => (ExitStatus::PREEMPTED, "preempted, to give another queue its share"),
            StopReason::OverBudget => {
                (ExitStatus::PREEMPTED, "preempted, since its queue's `burst-budget` is used up")
            }
            StopReason::NodeShrank => (ExitStatus::PREEMPTED, "preempted, since its node was made smaller"),
        };
        Some(ContainerEnd::new(id, status, diagnostics))
    }

    pub(super) fn stint(&self, container: ContainerId, node: &NodeInfo, end: Option<StintEnd>) -> Stint {
        Stint {
            container,
            node: node.id.clone(),
            size: self.demand.size.clone(),
            granted_at: self.granted_at,
            end,
        }
    }

    fn preemption(&self, at: Timestamp) -> Preemptions {
        let held = self.demand.size.times(at.since(self.granted_at).as_secs());
        Preemptions {
            tasks: u64::from(!self.demand.is_master()),
            masters: u64::from(self.demand.is_master()),
            resources: self.demand.size.clone(),
            memory_mib_seconds: held.memory_mib,
            vcore_seconds: held.vcores.into(),
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.is_some()
    }

    pub(super) fn stop(&mut self, id: ContainerId, reason: StopReason, effects: &mut Effects) {
        if self.stopping.is_none() {
            self.stopping = Some(reason);
            effects.push(Change::Stopping(id, self.node));
        }
    }
}

impl Cluster {
    /// The scheduler's plan may be stale, so each grant is checked again here.
    pub(super) fn grant_all(
        &mut self,
        application: ApplicationId,
        demand: &Demand,
        nodes: &[NodeIndex],
        effects: &mut Effects,
    ) {
        let gang = self.application(application).and_then(|it| it.leg.gang_size(demand));
        let is_possible = gang.is_none_or(|size| size == nodes.len() as u64 && self.all_fit(demand, nodes));
        for node in nodes {
            let placement = Placement { application, demand: demand.clone(), node: *node };
            if is_possible {
                self.grant(placement, effects)
            } else {
                effects.push(Change::Rejected(placement))
            }
        }
    }

    fn all_fit(&self, demand: &Demand, nodes: &[NodeIndex]) -> bool {
        let mut counts = BTreeMap::<NodeIndex, u64>::new();
        nodes.iter().for_each(|node| *counts.entry(*node).or_default() += 1);
        let size = self.queues.config.policy().sizing.counted(&demand.size);
        counts.iter().all(|(node, count)| {
            self.nodes.get(node).is_some_and(|node| node.free().slots_for(&size) >= *count)
        })
    }

    fn grant(&mut self, placement: Placement, effects: &mut Effects) {
        let size = self.queues.config.policy().sizing.counted(&placement.demand.size);
        let mut try_grant = || {
            let node = self.nodes.get_mut(&placement.node).filter(|node| size.fits_in(&node.free()))?;
            let application = Arc::make_mut(self.applications.get_mut(&placement.application)?);
            let container = application.take(&placement, self.number?, &node.info, effects)?;
            let node = Arc::make_mut(node);
            node.used += &placement.demand.size;
            node.containers.insert(container);
            Some(container)
        };
        let change = match try_grant() {
            Some(id) => Change::Granted(id, placement),
            None => Change::Rejected(placement),
        };
        effects.push(change);
    }

    pub(super) fn end_container(&mut self, node: NodeIndex, end: ContainerEnd, effects: &mut Effects) {
        let id = end.container;
        let Some(node) = self.nodes.get_mut(&node).filter(|node| node.containers.contains(&id)) else {
            return;
        };
        let Some(application) = self.applications.get_mut(&id.application()).map(Arc::make_mut) else {
            return;
        };
        let Some(container) = application.containers.remove(&id) else { return };
        let node = Arc::make_mut(node);
        node.containers.remove(&id);
        node.used -= &container.demand.size;
        application.meter.advance(effects.at);
        application.meter.held -= &container.demand.size;
        if end.status == ExitStatus::PREEMPTED {
            application.preempted += &container.preemption(effects.at);
        }
        application.ended.count(end.status);
        let stint_end = StintEnd {
            at: effects.at,
            status: end.status,
            peak_memory_mib: end.peak_memory_mib,
            diagnostics: abridge(&end.diagnostics, StintEnd::MAX_DIAGNOSTICS),
        };
        effects.push(Change::Ended(container.stint(id, &node.info, Some(stint_end))));
        effects.push(Change::Freed(id, container.placement(id)));

        if application.is_over() {
            application.revise(effects);
        } else if application.is_current(id.attempt) && id.is_master() {
            application.master_ended(&end, effects);
        } else if application.is_current(id.application().attempt(container.holder)) {
            application.leg.events.push_back(Event::Ended(end));
            effects.push(Change::LegChanged(id.application()));
        }
    }

    pub(crate) fn container(&self, id: ContainerId) -> Option<(&Application, &Container)> {
        let application = self.application(id.application())?;
        Some((application, application.containers.get(&id)?))
    }
}

impl Application {
    /// Takes the container if it is still wanted.
    fn take(
        &mut self,
        &Placement { application, ref demand, node: index }: &Placement,
        subcluster: SubclusterNumber,
        node: &Arc<NodeInfo>,
        effects: &mut Effects,
    ) -> Option<ContainerId> {
        let (container, shared, request_id) = if demand.is_master()
            && self.master_demand().as_ref() == Some(demand)
        {
            let container = ContainerId::new(self.attempt, subcluster, 1);
            self.home_mut()?.launched_at.get_or_insert(effects.at);
            let attempt = self.attempt_report()?;
            attempt.state = AttemptState::Launched;
            let node_web_address = node.web_address.clone();
            attempt.master = Some(MasterContainer { id: container, node: node.id.clone(), node_web_address });
            (container, Arc::new(demand.clone()), 0)
        } else {
            let (key, shared, sequence) = self.leg.count_grant(demand)?;
            let (container, request_id) =
                (ContainerId::new(self.attempt, subcluster, sequence), key.request_id);
            self.leg.events.push_back(Event::Granted {
                container,
                ask: demand.ask,
                key,
                size: demand.size.clone(),
                node: Arc::clone(node),
            });
            effects.push(Change::LegChanged(application));
            (container, shared, request_id)
        };
        let (granted_at, holder) = (effects.at, self.attempt.number);
        self.containers.insert(
            container,
            Container { node: index, demand: shared, request_id, granted_at, holder, stopping: None },
        );
        self.meter.advance(effects.at);
        self.meter.held += &demand.size;
        if self.nodes.insert(node.id.clone()) || container.is_master() {
            self.revise(effects);
        }
        Some(container)
    }

    pub(super) fn stop_container(&mut self, id: ContainerId, reason: StopReason, effects: &mut Effects) {
        if let Some(container) = self.containers.get_mut(&id) {
            container.stop(id, reason, effects);
        }
    }

    pub(super) fn stop_containers(
        &mut self,
        reason: StopReason,
        which: impl Fn(ContainerId) -> bool,
        effects: &mut Effects,
    ) {
        for id in Vec::from_iter(self.containers.keys().copied().filter(|id| which(*id))) {
            self.stop_container(id, reason, effects);
        }
    }
}
