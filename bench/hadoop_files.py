"""The configuration of Hadoop's daemons. Every address in it is on loopback."""

from __future__ import annotations

import ipaddress
from pathlib import Path
from xml.sax.saxutils import escape

from cluster import Layout
from hadoop_settings import CAPACITY, FAIR, RM, SERVER, Settings

# The network is the benchmark's own, so no port is taken. Steelwool's start at 20000.
ZOOKEEPER_PORT = 10_000
SERVICES = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")
# As in bench/load/src/places.rs.
FIRST_NODE = ipaddress.IPv4Address("127.1.0.0")
NODES_PER_RACK = 40

# At its default of INFO, Hadoop writes several lines for each container.
LOGGING = """log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


def manager_address(number: int, service: str) -> str:
    return f"127.0.0.1:{10_000 + 10 * number + SERVICES.index(service)}"


def write_xml(file: Path, keys: dict[str, object]) -> None:
    properties = "".join(
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in keys.items()
    )
    file.write_text(f"<configuration>\n{properties}</configuration>\n")


def manager_keys(number: int, layout: Layout) -> dict[str, object]:
    if not layout.fails_over:
        return {f"{RM}{service}address": manager_address(1, service) for service in SERVICES}
    return {
        **{f"{RM}{it}address.rm{n}": manager_address(n, it) for it in SERVICES for n in (1, 2)},
        f"{RM}ha.enabled": "true",
        f"{RM}ha.rm-ids": "rm1,rm2",
        f"{RM}ha.id": f"rm{number}",
        f"{RM}cluster-id": "bench",
        f"{RM}recovery.enabled": "true",
        f"{RM}store.class": f"{SERVER}resourcemanager.recovery.ZKRMStateStore",
        f"{RM}zk-address": f"127.0.0.1:{ZOOKEEPER_PORT}",
        "hadoop.zk.address": f"127.0.0.1:{ZOOKEEPER_PORT}",
    }


def node_keys(folder: Path, number: int, layout: Layout) -> dict[str, object]:
    ports = enumerate(("", "localizer.", "webapp."), 11_000 + 10 * number)
    keys = {
        **{f"{service}address": f"127.0.0.1:{port}" for port, service in ports},
        "hostname": "127.0.0.1",
        "log-dirs": folder / "logs",
        "resource.memory-mb": 1024 * layout.slots,
        "resource.cpu-vcores": layout.slots,
        "disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
    }
    return {f"yarn.nodemanager.{key}": value for key, value in keys.items()}


def capacity_queues(layout: Layout) -> dict[str, object]:
    leaves = dict(layout.queues) or {"default": 100}
    keys: dict[str, object] = {"root.queues": ",".join(leaves)}
    for name, share in leaves.items():
        # As on Steelwool, a queue's one user may borrow the whole cluster.
        keys |= {f"root.{name}.capacity": share, f"root.{name}.user-limit-factor": 100 / share}
    return {CAPACITY + key: value for key, value in keys.items()}


def fair_queues(layout: Layout) -> str:
    leaves = dict(layout.queues) or {"default": 100}
    queues = "".join(
        f'<queue name="{name}"><weight>{share}</weight></queue>' for name, share in leaves.items()
    )
    return (
        f"<allocations>{queues}"
        "<defaultFairSharePreemptionTimeout>0</defaultFairSharePreemptionTimeout>"
        "<defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>"
        '<queuePlacementPolicy><rule name="specified"/><rule name="default"/></queuePlacementPolicy>'
        "</allocations>"
    )


def write_configuration(folder: Path, number: int, settings: Settings, layout: Layout) -> None:
    """For the ResourceManager or the NodeManager with this number."""
    keys = manager_keys(number, layout) | node_keys(folder, number, layout)
    keys |= {
        "hadoop.tmp.dir": folder / "tmp",
        "yarn.node-attribute.fs-store.root-dir": f"file://{folder}/attributes",
        # Or a node that starts before the ResourceManager waits for 30 s.
        f"{RM}connect.retry-interval.ms": 200,
    }
    if layout.queues:
        is_fair = f"{RM}scheduler.class" in settings.keys
        keys[f"{FAIR}preemption" if is_fair else f"{RM}scheduler.monitor.enable"] = "true"
    if layout.racked_nodes:
        racks = (f"{FIRST_NODE + n} /rack{n // NODES_PER_RACK}\n" for n in range(layout.racked_nodes))
        (folder / "racks").write_text("".join(racks))
        keys["net.topology.node.switch.mapping.impl"] = "org.apache.hadoop.net.TableMapping"
        keys["net.topology.table.file.name"] = folder / "racks"
    keys |= settings.keys

    write_xml(folder / "core-site.xml", {key: it for key, it in keys.items() if not key.startswith("yarn.")})
    write_xml(folder / "yarn-site.xml", keys)
    tuning = {key: value for key, value in keys.items() if key.startswith(CAPACITY)}
    write_xml(folder / "capacity-scheduler.xml", capacity_queues(layout) | tuning)
    (folder / "fair-scheduler.xml").write_text(fair_queues(layout))
    (folder / "log4j.properties").write_text(LOGGING)
    # The counters that the audit reads are this many seconds old at most.
    (folder / "hadoop-metrics2.properties").write_text("*.period=2\n")


def write_zookeeper(folder: Path, settings: Settings) -> Path:
    (folder / "log4j.properties").write_text(LOGGING)
    (folder / "zoo.cfg").write_text(
        f"dataDir={folder}/data\nclientPortAddress=127.0.0.1\nclientPort={ZOOKEEPER_PORT}\n"
        f"tickTime={settings.zookeeper_tick_ms}\nadmin.enableServer=false\n"
    )
    return folder / "zoo.cfg"
