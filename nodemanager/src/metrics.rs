use steelwool_daemon::Daemon;
use steelwool_daemon::prometheus::{Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use steelwool_model::{ContainerId, ExitStatus, Measurement, Resources};

use crate::Config;
use crate::lifecycle::Census;

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) streams: IntCounter,
    pub(crate) adopted: IntCounter,
    pub(crate) fetch_seconds: Histogram,
    pub(crate) launch_seconds: Histogram,
    pub(crate) healthy: IntGauge,
    pub(crate) cache_bytes: IntGauge,
    pub(crate) log_uploads: IntCounterVec,
    pub(crate) log_uploads_pending: IntGauge,
    pub(crate) shuffle_requests: IntCounterVec,
    pub(crate) shuffle_bytes: IntCounterVec,
    pub(crate) service_failures: IntCounterVec,
    ended: IntCounterVec,
    containers: IntGaugeVec,
    granted_memory: IntGauge,
    granted_vcores: IntGauge,
    used_memory: IntGauge,
    used_millicores: IntGauge,
    /// In the order of [`EACH_CONTAINER`]. Empty unless asked for, since every container makes new series.
    each_container: Vec<IntGaugeVec>,
}

const EACH_CONTAINER: [(&str, &str); 5] = [
    ("nm_container_granted_memory_bytes", "Memory granted to a running container."),
    ("nm_container_used_memory_bytes", "Real memory that it uses."),
    ("nm_container_peak_memory_bytes", "The most that it has used."),
    ("nm_container_granted_vcores", "Vcores granted to it."),
    ("nm_container_used_millicores", "Thousandths of a core that it used in the last second."),
];

impl Metrics {
    pub(crate) fn new(daemon: &Daemon, config: &Config, capacity: &Resources, isolation: &str) -> Self {
        let help = "One for what holds containers to their memory.";
        daemon.gauge_vec("nm_isolation", help, &["kind"]).with_label_values(&[isolation]).set(1);
        daemon.gauge("nm_capacity_memory_bytes", "Memory offered to containers.").set(memory_bytes(capacity));
        daemon.gauge("nm_capacity_vcores", "Vcores offered to containers.").set(capacity.vcores.into());
        let each_container = EACH_CONTAINER.iter().filter(|_| config.containers.own_metrics);
        let metrics = Self {
            streams: daemon.counter("nm_streams_total", "Streams on which a leader welcomed this node."),
            adopted: daemon.counter("nm_containers_adopted_total", "Running containers taken over at start."),
            fetch_seconds: daemon.histogram("nm_fetch_seconds", "Time to fetch and unpack one file."),
            launch_seconds: daemon
                .histogram("nm_launch_seconds", "Time from a start to its process running."),
            cache_bytes: daemon.gauge("nm_cache_bytes", "What public and private files take."),
            log_uploads: daemon.counter_vec("nm_log_uploads_total", "Tries at uploading logs.", &["outcome"]),
            log_uploads_pending: daemon
                .gauge("nm_log_uploads_pending", "Applications with logs yet to upload."),
            shuffle_requests: daemon.counter_vec(
                "nm_shuffle_requests_total",
                "Requests to a built-in shuffle service.",
                &["service", "outcome"],
            ),
            shuffle_bytes: daemon.counter_vec("nm_shuffle_bytes_total", "Map output sent.", &["service"]),
            service_failures: daemon.counter_vec(
                "nm_service_failures_total",
                "Times that an external service ended or failed to start.",
                &["service"],
            ),
            ended: daemon.counter_vec(
                "nm_containers_ended_total",
                "Containers that have ended.",
                &["outcome"],
            ),
            containers: daemon.gauge_vec("nm_containers", "Containers that hold room.", &["phase"]),
            healthy: daemon.gauge("nm_healthy", "One while the node takes work."),
            used_memory: daemon.gauge("nm_used_memory_bytes", "Real memory that containers use."),
            used_millicores: daemon.gauge("nm_used_millicores", "Thousandths of a core that containers use."),
            each_container: each_container
                .map(|(name, help)| daemon.gauge_vec(name, help, &["container"]))
                .collect(),
            granted_memory: daemon.gauge("nm_granted_memory_bytes", "Memory granted to containers."),
            granted_vcores: daemon.gauge("nm_granted_vcores", "Vcores granted to containers."),
        };
        metrics.start_counts(config);
        metrics
    }

    /// A rate misses the step with which a series appears, so these start at zero.
    fn start_counts(&self, config: &Config) {
        for outcome in ["succeeded", "failed", "not_started", "over_memory", "preempted", "stopped"] {
            self.ended.with_label_values(&[outcome]);
        }
        for outcome in ["uploaded", "failed", "given_up"] {
            self.log_uploads.with_label_values(&[outcome]);
        }
        for (name, service) in config.services.iter().filter(|(_, service)| service.enabled) {
            self.service_failures.with_label_values(&[name]);
            if !service.is_external() {
                self.shuffle_bytes.with_label_values(&[name]);
                for outcome in ["served", "refused", "busy", "failed"] {
                    self.shuffle_requests.with_label_values(&[name, outcome]);
                }
            }
        }
    }

    pub(crate) fn count_end(&self, status: ExitStatus) {
        let outcome = match status {
            ExitStatus::SUCCESS => "succeeded",
            ExitStatus::NOT_STARTED => "not_started",
            ExitStatus::OVER_MEMORY => "over_memory",
            ExitStatus::PREEMPTED => "preempted",
            ExitStatus(1..) => "failed",
            _ => "stopped",
        };
        self.ended.with_label_values(&[outcome]).inc();
    }

    pub(crate) fn show(&self, census: Census) {
        let Census { granted, preparing, running, used } = census;
        for (phase, count) in [("granted", granted), ("preparing", preparing), ("running", running)] {
            self.containers.with_label_values(&[phase]).set(count.into());
        }
        self.granted_memory.set(memory_bytes(&used));
        self.granted_vcores.set(used.vcores.into());
    }

    pub(crate) fn show_use<'a>(&self, containers: impl Iterator<Item = &'a Measurement> + Clone) {
        self.used_memory.set(signed(containers.clone().map(|used| used.memory_bytes).sum()));
        self.used_millicores.set(containers.map(|used| i64::from(used.millicores)).sum());
    }

    pub(crate) fn show_container(&self, used: &Measurement, size: &Resources) {
        let (memory, peak) = (signed(used.memory_bytes), signed(used.peak_memory_bytes));
        let values = [memory_bytes(size), memory, peak, size.vcores.into(), used.millicores.into()];
        let label = [used.container.to_string()];
        self.each_container
            .iter()
            .zip(values)
            .for_each(|(gauge, value)| gauge.with_label_values(&label).set(value));
    }

    pub(crate) fn hide_container(&self, container: ContainerId) {
        let label = [container.to_string()];
        self.each_container.iter().for_each(|gauge| drop(gauge.remove_label_values(&label)));
    }
}

fn signed(amount: u64) -> i64 {
    amount.try_into().unwrap_or(i64::MAX)
}

fn memory_bytes(amount: &Resources) -> i64 {
    signed(amount.memory_mib.saturating_mul(1 << 20))
}
