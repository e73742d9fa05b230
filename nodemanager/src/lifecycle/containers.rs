//! A container's way from its grant to its end.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use steelwool_model::stored::Format;
use steelwool_model::{
    ContainerEnd, ContainerId, ContainerStatus, Error, ErrorKind, ExitStatus, LaunchSpec, Resources, Result,
    Signal, Timestamp, UserName, units,
};

use super::{Effect, Master, Node, Start};

#[derive(Debug)]
pub(super) struct Container {
    pub(super) size: Resources,
    /// Of the launch spec that it was started with, if it was started.
    pub(super) fingerprint: Option<u64>,
    pub(super) phase: Phase,
    /// False once the leader has written it off: its end is then of interest to nobody.
    pub(super) listed: bool,
    /// These two are its start's.
    pub(super) gpus: Vec<String>,
    keep_failed: Duration,
}

#[derive(Debug)]
pub(super) enum Phase {
    Granted {
        user: UserName,
        expires: Timestamp,
    },
    Preparing,
    /// `stop` is the end to report in place of the process's own.
    Running {
        stop: Option<ContainerEnd>,
    },
    Ended(ContainerEnd),
}

/// How many containers hold room on the node, and how much.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub granted: u32,
    pub preparing: u32,
    pub running: u32,
    pub used: Resources,
}

impl Container {
    pub(super) fn new(size: Resources, phase: Phase) -> Self {
        Self { size, fingerprint: None, phase, listed: true, gpus: Vec::new(), keep_failed: Duration::ZERO }
    }

    pub(super) fn note_start(&mut self, start: &Start) {
        self.fingerprint = Some(fingerprint(&start.launch));
        self.gpus.clone_from(&start.gpus);
        self.keep_failed = start.keep_failed;
    }

    pub(super) fn end(&self) -> Option<&ContainerEnd> {
        if let Phase::Ended(end) = &self.phase { Some(end) } else { None }
    }
}

/// Never stored, so the hash need not be the same in other builds.
fn fingerprint(launch: &LaunchSpec) -> u64 {
    let mut hasher = DefaultHasher::new();
    Format { name: "a launch spec", version: 1 }.encode(launch).hash(&mut hasher);
    hasher.finish()
}

impl Node {
    /// A master's request to start a container. `None` until the grant has been heard: ask again then.
    pub fn start(&mut self, id: ContainerId, launch: &LaunchSpec, now: Timestamp) -> Option<Result<()>> {
        let (started_with, end) = match self.containers.get(&id) {
            Some(container) => (container.fingerprint, container.end()),
            None => self.recent.get(id).map(|recent| (recent.fingerprint, Some(&recent.end)))?,
        };
        Some(match (started_with, end) {
            (Some(known), _) if known == fingerprint(launch) => Ok(()),
            (Some(_), _) => Err(Error::new(
                ErrorKind::Conflict,
                format!("{id} was already started with another launch context; ask for a new container"),
            )),
            (None, Some(end)) => Err(Error::invalid(format!(
                "{id} has ended and cannot be started ({}); ask for a new container",
                end.diagnostics.lines().next().unwrap_or("no reason was given")
            ))),
            (None, None) => {
                self.begin(id, launch.clone(), None, now);
                Ok(())
            }
        })
    }

    /// A master's request to stop a container. False, with nothing done, if it has no [`Node::status`].
    pub fn stop(&mut self, id: ContainerId, now: Timestamp) -> bool {
        let is_known = self.status(id).is_some();
        if is_known {
            let reason = "stopped by its ApplicationMaster";
            self.overrule(ContainerEnd::new(id, ExitStatus::STOPPED_BY_MASTER, reason), now);
        }
        is_known
    }

    /// As in Hadoop, whose nodes hear of no grants, a container that awaits its start has no status.
    pub fn status(&self, id: ContainerId) -> Option<ContainerStatus> {
        let Some(container) = self.containers.get(&id) else {
            return self.recent.get(id).map(|recent| ContainerStatus::Ended(recent.end.clone()));
        };
        match &container.phase {
            Phase::Granted { .. } => None,
            Phase::Preparing | Phase::Running { .. } => {
                Some(ContainerStatus::Running { container: id, size: container.size.clone() })
            }
            Phase::Ended(end) => Some(ContainerStatus::Ended(end.clone())),
        }
    }

    /// The container's folders are ready. If this returns true, launch it, and answer with [`Node::exited`]
    /// or [`Node::failed`].
    #[must_use]
    pub fn prepared(&mut self, id: ContainerId, now: Timestamp) -> bool {
        let was_preparing = self.preparing.remove(&id);
        if let Some(Container { phase: phase @ Phase::Preparing, .. }) = self.containers.get_mut(&id) {
            *phase = Phase::Running { stop: None };
            return true;
        }
        if was_preparing {
            self.emit(Effect::Release(id));
            self.retire_if_idle(id.application(), now);
        }
        false
    }

    /// The container could not be prepared or launched.
    pub fn failed(&mut self, end: ContainerEnd, now: Timestamp) {
        let id = end.container;
        let _ = self.prepared(id, now);
        if let Some(Container { phase: Phase::Running { stop: None }, .. }) = self.containers.get(&id) {
            self.emit(Effect::Overrule(end.clone()));
        }
        self.exited(end, now);
    }

    /// The container's processes are gone.
    pub fn exited(&mut self, end: ContainerEnd, now: Timestamp) {
        let id = end.container;
        if let Some(Container { phase: Phase::Running { stop }, keep_failed, .. }) =
            self.containers.get_mut(&id)
        {
            let (peak, keep_failed) = (end.peak_memory_mib, *keep_failed);
            let mut end = stop.take().unwrap_or(end);
            end.peak_memory_mib = peak;
            self.release_or_keep(&end, keep_failed, now);
            self.conclude(end, now);
        }
    }

    pub fn census(&self) -> Census {
        let mut census = Census::default();
        for container in self.containers.values() {
            match container.phase {
                Phase::Granted { .. } => census.granted += 1,
                Phase::Preparing => census.preparing += 1,
                Phase::Running { .. } => census.running += 1,
                Phase::Ended(_) => continue,
            }
            census.used += &container.size;
        }
        census
    }

    /// Starts the container if it is still only granted.
    pub(super) fn begin(
        &mut self,
        id: ContainerId,
        launch: LaunchSpec,
        master: Option<Master>,
        now: Timestamp,
    ) {
        let Some(Container { phase: Phase::Granted { user, .. }, size, .. }) = self.containers.get(&id)
        else {
            return;
        };
        let Some(gpus) = self.free_gpus(size) else {
            let reason = "its GPUs are still held by containers that are ending";
            return self.conclude(ContainerEnd::new(id, ExitStatus::ABORTED, reason), now);
        };
        let keep_failed = self.settings.keep_failed_for(&launch);
        let start = Start {
            container: id,
            user: user.clone(),
            size: size.clone(),
            launch,
            master,
            gpus,
            keep_failed,
        };
        let Some(container) = self.containers.get_mut(&id) else { return };
        container.note_start(&start);
        container.phase = Phase::Preparing;
        self.preparing.insert(id);
        self.emit(Effect::Prepare(Arc::new(start)));
    }

    /// Ends the container for a reason of the cluster's. The first reason stands.
    pub fn overrule(&mut self, end: ContainerEnd, now: Timestamp) {
        let id = end.container;
        match self.containers.get_mut(&id).map(|container| &mut container.phase) {
            Some(Phase::Granted { .. }) => self.conclude(end, now),
            Some(Phase::Preparing) => {
                self.emit(Effect::Overrule(end.clone()));
                self.conclude(end, now);
            }
            Some(Phase::Running { stop: stop @ None }) => {
                *stop = Some(end.clone());
                self.emit(Effect::Overrule(end));
                self.emit(Effect::Stop(id));
            }
            Some(Phase::Running { stop: Some(_) } | Phase::Ended(_)) | None => {}
        }
    }

    /// Ends the container if it is still only granted.
    pub(super) fn revoke(&mut self, end: ContainerEnd, now: Timestamp) {
        if let Some(Container { phase: Phase::Granted { .. }, .. }) = self.containers.get(&end.container) {
            self.conclude(end, now);
        }
    }

    pub(super) fn signal(&mut self, id: ContainerId, signal: Signal) {
        if let Some(Container { phase: Phase::Running { .. }, .. }) = self.containers.get(&id) {
            self.emit(Effect::Signal(id, signal));
        }
    }

    pub(super) fn expire_grants(&mut self, now: Timestamp) {
        let is_due = |phase: &Phase| matches!(phase, Phase::Granted { expires, .. } if *expires <= now);
        let due: Vec<_> =
            self.containers.iter().filter(|(_, c)| is_due(&c.phase)).map(|(id, _)| *id).collect();
        for id in due {
            let limit = units::format_duration(self.settings.grant_expiry);
            let reason = format!("its ApplicationMaster did not start it within {limit}");
            self.conclude(ContainerEnd::new(id, ExitStatus::ABORTED, &reason), now);
        }
    }

    fn conclude(&mut self, end: ContainerEnd, now: Timestamp) {
        let id = end.container;
        let Some(container) = self.containers.get_mut(&id) else { return };
        container.phase = Phase::Ended(end.clone());
        self.emit(Effect::Ended(end));
        self.report_or_forget(id);
        self.retire_if_idle(id.application(), now);
    }
}
