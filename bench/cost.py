"""What a cluster costs in CPU time and memory: idle, and under a load that is the same on both sides."""

from __future__ import annotations

from cluster import Cluster, Layout
from figures import Figures
from generator import Shape, steady, under_load
from hadoop_settings import DEFAULT, FRUGAL
from scenario import Bench, Result
from turns import Turns, warm_up
from usage import Meter

IDLE = "idle, leader's cores"
CONTAINERS_PER_NODE = 4
# Within what Hadoop's defaults can do, which is one at each heartbeat.
GRANTS_PER_NODE_SECOND = 0.4


def measure(bench: Bench, on: Cluster, nodes: int) -> Figures:
    """Each node has its own connection, so no two keep-alives share a packet."""
    shape = Shape(nodes, containers=CONTAINERS_PER_NODE * nodes, nodes_per_connection=1, processes=2)
    figures = Figures({})
    with under_load(bench.generator, on, shape) as load:
        processes = load.processes()
        for phase in ("idle", "loaded"):
            if phase == "loaded":
                load.report(steady(GRANTS_PER_NODE_SECOND * nodes, shape.masters))
                load.watch("all is held", lambda report: report["grants"] >= shape.containers)
            warm_up(bench, on)
            whole = Meter(processes)
            for _ in range(3):
                meter, rate = Meter(processes), load.rate(bench.pick(2, 1))
                usage = meter.read()
                servers = [it for name, it in usage.items() if name != "driver"]
                for name, value in {
                    "leader's cores": usage["leader"].cores,
                    "all servers' cores": sum(it.cores for it in servers),
                    "all servers' MiB": sum(it.resident_mib for it in servers),
                    "grants a second": rate,
                }.items():
                    figures.samples.setdefault(f"{phase}, {name}", []).append(value)
            figures.usage[phase] = whole.read()
        figures.remarks.append(f"{load.audit()['grants']:,} grants audited")
    return figures


def cost(bench: Bench) -> Result:
    nodes = bench.pick(5000, 500)
    turns = Turns(bench, measure, lambda _: Layout(), "nodes", IDLE, min)
    turns.run(nodes, nodes // 10, [DEFAULT, FRUGAL])
    return turns.result(turns.against(IDLE, "at most", 0.25))
