"""The settings that Hadoop is tried on. Each scenario names those that bear on its figure."""

from __future__ import annotations

from dataclasses import dataclass, field

CAPACITY = "yarn.scheduler.capacity."
FAIR = "yarn.scheduler.fair."
RM = "yarn.resourcemanager."
SERVER = "org.apache.hadoop.yarn.server."


@dataclass(frozen=True)
class Settings:
    name: str
    keys: dict[str, object] = field(default_factory=dict)
    jvm: tuple[str, ...] = ()
    zookeeper_tick_ms: int = 2000

    def but(self, name: str, keys: dict[str, object]) -> Settings:
        return Settings(name, self.keys | keys, self.jvm, self.zookeeper_tick_ms)


DEFAULT = Settings("default")

# With few cores, a collector that does nothing between its pauses leaves the most for the scheduler.
TUNED = Settings(
    "tuned",
    {"yarn.nodemanager.container-monitor.enabled": "false", f"{CAPACITY}maximum-applications": 1_000_000},
    ("-XX:+UseParallelGC", "-Xmn512m"),
)

# As many grants at each heartbeat as the node has room for.
MULTIPLE = TUNED.but(
    "capacity-multiple", {f"{CAPACITY}per-node-heartbeat.maximum-offswitch-assignments": 1000}
)
FAIR_MULTIPLE = TUNED.but(
    "fair-multiple",
    {
        f"{RM}scheduler.class": f"{SERVER}resourcemanager.scheduler.fair.FairScheduler",
        f"{FAIR}assignmultiple": "true",
        f"{FAIR}dynamic.max.assign": "false",
    },
)
# Grants wait for no heartbeat.
ASYNC = MULTIPLE.but(
    "capacity-async",
    {
        f"{CAPACITY}schedule-asynchronously.enable": "true",
        f"{CAPACITY}schedule-asynchronously.scheduling-interval-ms": 1,
    },
)
# The least CPU time and memory.
FRUGAL = Settings("fair-frugal", FAIR_MULTIPLE.keys, ("-XX:+UseSerialGC", "-Xms64m"))


def beating(settings: Settings, interval_ms: int) -> Settings:
    keys: dict[str, object] = {f"{RM}nodemanagers.heartbeat-interval-ms": interval_ms}
    return settings.but(f"{settings.name}-{interval_ms}ms", keys)


def short_timers(session_ms: int) -> Settings:
    """The next ResourceManager also grants at once, without waiting for the nodes to say what they run."""
    keys = FAIR_MULTIPLE.keys | {
        "hadoop.zk.timeout-ms": session_ms,
        "hadoop.zk.retry-interval-ms": 50,
        f"{RM}zk-timeout-ms": session_ms,
        f"{RM}work-preserving-recovery.scheduling-wait-ms": 0,
    }
    return Settings(f"session-{session_ms}ms", keys, TUNED.jvm, zookeeper_tick_ms=session_ms // 10)


def preempting(settings: Settings, grace_seconds: int) -> Settings:
    """As promptly as Steelwool: four looks a second, and all that is needed in one round."""
    monitor = f"{RM}monitor.capacity.preemption."
    keys: dict[str, object] = {
        f"{monitor}monitoring_interval": 250,
        f"{monitor}max_wait_before_kill": grace_seconds * 1000,
        f"{monitor}total_preemption_per_round": 1,
        f"{monitor}natural_termination_factor": 1,
        f"{FAIR}waitTimeBeforeKill": grace_seconds * 1000,
        f"{FAIR}waitTimeBeforeNextStarvationCheck": grace_seconds * 1000,
        f"{FAIR}update-interval-ms": 250,
        # The Fair Scheduler waits for no place unless told to. These are parts of the cluster's heartbeats.
        f"{FAIR}locality.threshold.node": 0.5,
        f"{FAIR}locality.threshold.rack": 0.5,
    }
    return settings.but(settings.name, keys)
