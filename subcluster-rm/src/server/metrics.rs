//! What a ResourceManager shows on `/metrics`.

use std::collections::VecDeque;
use std::time::Instant;

use steelwool_consensus::{Standing, Status};
use steelwool_daemon::Daemon;
use steelwool_daemon::prometheus::{Histogram, IntCounter, IntGauge, IntGaugeVec};

use crate::core::Statistics;

pub(super) struct Metrics {
    batch_bytes: IntCounter,
    commit_seconds: Histogram,
    leader_changes: IntCounter,
    follower_lag: IntGaugeVec,
    leading: IntGauge,
    term: IntGauge,
    indexes: IntGaugeVec,
    applications: IntGauge,
    grants: IntCounter,
    nodes: IntGaugeVec,
    mass_silence: IntGauge,
    memory: IntGaugeVec,
    vcores: IntGaugeVec,
}

impl Metrics {
    pub(super) fn new(daemon: &Daemon) -> Self {
        let of_open_nodes = |name, what| {
            daemon.gauge_vec(
                name,
                &format!("{what} of the nodes that take work. Zero on a follower."),
                &["part"],
            )
        };
        Self {
            batch_bytes: daemon
                .counter("rm_proposed_bytes_total", "Bytes that this member has proposed to the log."),
            commit_seconds: daemon
                .histogram("rm_commit_seconds", "Time from proposing a batch until it is committed."),
            leader_changes: daemon
                .counter("rm_leader_changes_total", "New leaders that this member has seen since its first."),
            follower_lag: daemon.gauge_vec(
                "rm_follower_lag_entries",
                "On the leader, the entries of the log that another member lacks.",
                &["member"],
            ),
            leading: daemon.gauge("rm_leading", "1 while this member leads its subcluster."),
            term: daemon.gauge("rm_raft_term", "The Raft term."),
            indexes: daemon.gauge_vec(
                "rm_raft_index",
                "How far the log is written, applied and snapshotted.",
                &["stage"],
            ),
            applications: daemon.gauge("rm_applications", "Applications here, at home or as guests."),
            grants: daemon
                .counter("rm_grants_total", "Grants applied from the log since this member started."),
            nodes: daemon.gauge_vec(
                "rm_nodes",
                "Nodes by state. Only the leader counts the running, silent and unhealthy ones.",
                &["state"],
            ),
            mass_silence: daemon
                .gauge("rm_mass_silence", "1 while so many nodes are silent that expiries run slowly."),
            memory: of_open_nodes("rm_memory_bytes", "Memory"),
            vcores: of_open_nodes("rm_vcores", "Vcores"),
        }
    }

    pub(super) fn step_aside(&self) {
        self.leading.set(0);
    }

    pub(super) fn update(&self, leading: bool, status: &Status, statistics: &Statistics) {
        let set = |family: &IntGaugeVec, label: &str, value: u64| {
            family.with_label_values(&[label]).set(gauge(value))
        };
        self.leading.set(leading.into());
        self.term.set(gauge(status.term));
        set(&self.indexes, "written", status.last_log_index);
        set(&self.indexes, "applied", status.applied_index);
        set(&self.indexes, "snapshot", status.snapshot_index);
        self.applications.set(gauge(statistics.applications));
        self.grants.inc_by(statistics.grants_applied.saturating_sub(self.grants.get()));

        self.mass_silence.set(statistics.in_mass_silence.into());
        let load = statistics.load.total();
        set(&self.nodes, "known", statistics.nodes as u64);
        set(&self.nodes, "running", load.nodes.into());
        // The scheduler counts a draining node among the unhealthy ones.
        let draining = statistics.decommissioning_nodes as u64;
        let unhealthy = u64::from(load.unhealthy_nodes).saturating_sub(draining);
        // To a follower every node is silent.
        for (state, count) in [("unhealthy", unhealthy), ("silent", load.silent_nodes.into())] {
            set(&self.nodes, state, if leading { count } else { 0 });
        }
        set(&self.nodes, "decommissioning", draining);
        set(&self.nodes, "decommissioned", statistics.decommissioned_nodes as u64);
        set(&self.nodes, "lost", statistics.lost_nodes as u64);
        for (part, amount) in [("total", load.capacity), ("free", load.free)] {
            set(&self.memory, part, amount.memory_mib.saturating_mul(1 << 20));
            set(&self.vcores, part, amount.vcores.into());
        }
    }
}

/// The metrics of Raft that need a memory of what went before.
pub(super) struct RaftMeter<'a> {
    metrics: &'a Metrics,
    /// When each batch in flight was proposed. A reign's batches commit in order.
    proposed_at: VecDeque<Instant>,
    /// The last term that was seen to have a leader.
    led_term: Option<u64>,
    followers: Vec<String>,
}

impl<'a> RaftMeter<'a> {
    pub(super) fn new(metrics: &'a Metrics) -> Self {
        Self { metrics, proposed_at: VecDeque::new(), led_term: None, followers: Vec::new() }
    }

    pub(super) fn proposed(&mut self, bytes: usize) {
        self.metrics.batch_bytes.inc_by(bytes as u64);
        self.proposed_at.push_back(Instant::now());
    }

    pub(super) fn committed(&mut self) {
        if let Some(proposed_at) = self.proposed_at.pop_front() {
            self.metrics.commit_seconds.observe(proposed_at.elapsed().as_secs_f64());
        }
    }

    pub(super) fn reign_changed(&mut self) {
        self.proposed_at.clear();
    }

    pub(super) fn update(&mut self, leading: bool, status: &Status, members: &[Standing]) {
        if status.leader.is_some() && self.led_term.replace(status.term).is_some_and(|it| it != status.term) {
            self.metrics.leader_changes.inc();
        }
        let is_follower =
            |it: &&Standing| leading && status.leader.as_ref().is_some_and(|own| *own != it.member.id);
        let mut gone = std::mem::take(&mut self.followers);
        for Standing { member, lag, .. } in members.iter().filter(is_follower) {
            // One that has not answered this leader is not known to have anything.
            let lag = lag.unwrap_or(status.last_log_index);
            self.metrics.follower_lag.with_label_values(&[&member.id]).set(gauge(lag));
            self.followers.push(member.id.clone());
        }
        gone.retain(|id| !self.followers.contains(id));
        gone.iter().for_each(|id| drop(self.metrics.follower_lag.remove_label_values(&[id])));
    }
}

impl Drop for RaftMeter<'_> {
    fn drop(&mut self) {
        self.metrics.follower_lag.reset();
    }
}

fn gauge(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}
