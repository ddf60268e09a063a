"""The nodes that could be added to a cluster as it is: more of its own, and larger ones of their families."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isclose

from planner.cluster import Cluster
from planner.fleet import Catalog, MachineType
from planner.fleet.offers import Offer, Terms, offers_of
from planner.fleet.pools import lasting_taints, pools_of
from planner.fleet.prices import is_spot
from planner.planning.node_set.demand import Demand
from planner.planning.node_set.groups import NodeGroup, Restrictions, like_nodes
from planner.planning.node_set.options import NodeOptions
from planner.planning.node_set.running import running_groups
from planner.planning.rightsizing.shortlist import kind_of
from planner.planning.rightsizing.terms import node_setup, with_cluster
from planner.scheduler import SchedulerConfig
from planner.simulation.cluster import SimulatedCluster
from planner.simulation.simulator import Simulator

_LARGER_BY = (2, 4)


def with_additions(
    cluster: Cluster, config: SchedulerConfig, catalog: Catalog, prices: Mapping[str, float]
) -> tuple[Simulator, NodeOptions]:
    """Unless every node has a price, each counts as one."""
    is_priced = len(prices) == len(cluster.nodes)
    like = like_nodes(cluster, prices)
    samples = [nodes[0] for nodes in like.values()]
    # Where the control plane runs the applications too, as in k3s, the cluster grows by such nodes.
    copied = [node for node in samples if not (node.is_control_plane and lasting_taints(node))] or samples
    larger = list(_larger_offers(cluster, catalog)) if is_priced else []
    on_offer = [replace(node, taints=lasting_taints(node)) for node in copied] + [
        each.node for each in larger
    ]
    simulator = Simulator(SimulatedCluster(cluster, config, on_offer))
    templates = {node: number for number, node in enumerate(copied, len(cluster.nodes))}
    demand, costs = Demand(simulator), prices if is_priced else dict.fromkeys(cluster.node_named, 1.0)
    groups = running_groups(demand, like, costs, templates=[templates.get(node) for node in samples])
    for number, offer in enumerate(larger, len(cluster.nodes) + len(copied)):
        pool = offer.pool.members[0].pool or ""
        groups.append(
            NodeGroup(pool, kind_of(offer), offer.machine.name, offer.zone, offer.price, (), number)
        )
    return simulator, NodeOptions(demand, groups, Restrictions())


def _larger_offers(cluster: Cluster, catalog: Catalog) -> Iterator[Offer]:
    terms = with_cluster(Terms(catalog, node_setup(catalog, None, None, None, cluster.nodes)), cluster)
    for pool in pools_of(terms.nodes, terms.selected):
        running = {machine for node in pool.members if (machine := catalog.find(node.instance_type))}
        if largest := max(running, key=lambda machine: (machine.vcpu, machine.name), default=None):
            names = [each.name for each in catalog.types.values() if _is_larger_sibling(each, largest)]
            ways_to_pay = {is_spot(node) for node in pool.members}
            if names:
                yield from (
                    each for each in offers_of(pool, terms._replace(types=names)) if each.spot in ways_to_pay
                )


def _is_larger_sibling(machine: MachineType, running: MachineType) -> bool:
    """The types of one family have names that start alike, and sizes and prices in proportion."""
    factor = machine.vcpu / running.vcpu
    if factor not in _LARGER_BY or machine.gpu or machine.name[:3] != running.name[:3]:
        return False
    prices = machine.price_hourly or 0, factor * (running.price_hourly or 0)
    return machine.memory_gib == factor * running.memory_gib and isclose(*prices, rel_tol=0.005)
