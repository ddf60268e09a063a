"""What a result says beside its plan: the fleet row by row, the alternatives, and pods to look at."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from planner.cluster import Node
from planner.cluster import labels as known
from planner.cluster.quantity import MEMORY
from planner.fleet.node_labels import POOL
from planner.fleet.offers import Offer
from planner.fleet.prices import is_spot
from planner.planning.assembly import total_price
from planner.planning.plan import PlanNode
from planner.planning.rightsizing.chooser import Choice
from planner.planning.rightsizing.delivery import Delivery
from planner.planning.rightsizing.market import Fleet, Market
from planner.planning.rightsizing.model import Alternative, Approach, FleetRow, OverLimit


class _Group(NamedTuple):
    pool: str
    instance_type: str | None
    zone: str | None
    spot: bool
    variant: int = 0


def alternatives(market: Market, choice: Choice) -> dict[Approach, Alternative]:
    def of_fleet(fleet: Fleet, unplaced: int = 0) -> Alternative:
        nodes = [*market.standing.held, *(market.offers[offer].node for offer in fleet)]
        cost = round(market.held_cost + market.cost(fleet), 6)
        return Alternative(cost_hourly=cost, nodes=len(nodes), types=_types(nodes), unplaced=unplaced)

    found: dict[Approach, Alternative] = {}
    if nodes := market.terms.nodes:
        cost = total_price(nodes, market.prices_today)
        found["today"] = Alternative(cost_hourly=cost, nodes=len(nodes), types=_types(nodes))
    if choice.single_type is not None:
        found["singleType"] = of_fleet(choice.single_type)
    if choice.karpenter is not None:
        found["karpenter"] = of_fleet(
            choice.karpenter.fleet, len(choice.layout.steps) - len(choice.karpenter.nodes)
        )
    found["recommended"] = of_fleet(choice.layout.fleet)
    found["optimum"] = of_fleet(choice.tightest.fleet)
    # A replay may put pods on nodes that were not to be bought for them, of which the bound knows nothing.
    if market.cost(choice.tightest.fleet) > choice.bound - 1e-6 * len(choice.tightest.fleet) - 1e-9:
        bound = min(choice.bound, market.cost(choice.tightest.fleet))
        found["bound"] = Alternative(cost_hourly=round(market.held_cost + bound, 6))
    return found


def _types(nodes: Sequence[Node]) -> dict[str, int]:
    return dict(Counter(node.instance_type or "unknown" for node in nodes).most_common())


def fleet_rows(market: Market, delivery: Delivery) -> list[FleetRow]:
    pool_of = {node: pool.name for pool in market.pools for node in pool.members}
    offers = {node.name: offer for node, offer in delivery.offers.items()}
    planned = {node.name: node for node in delivery.plan.nodes}
    groups: dict[_Group, list[str]] = defaultdict(list)
    offer_of: dict[_Group, Offer] = {}
    for name, offer in offers.items():
        group = _Group(offer.pool_name, offer.machine.name, offer.zone, offer.spot, offer.variant)
        groups[group].append(name)
        offer_of[group] = offer
    for node in market.terms.nodes:
        if node.name not in offers:
            machine = market.terms.catalog.find(node.instance_type)
            name = machine.name if machine else node.instance_type or ""
            groups[
                _Group(pool_of.get(node) or node.pool or "", name or None, node.zone, is_spot(node))
            ].append(node.name)
    rows = []
    for group in sorted(groups, key=lambda group: [str(part or "") for part in group]):
        names, offered = groups[group], offer_of.get(group)
        nodes = [planned[name] for name in names if name in planned]
        keep = sum(node.name in market.today.node_named for node in nodes)
        limiting, utilisation = _limiting(nodes)
        rows.append(
            FleetRow(
                pool=group.pool,
                instance_type=group.instance_type,
                zone=group.zone,
                spot=group.spot,
                count=len(nodes),
                keep=keep,
                add=len(nodes) - keep,
                remove=len(names) - len(nodes),
                price_hourly=offered.price if offered else market.prices_today.get(names[0]),
                limiting=limiting,
                utilisation=utilisation,
                disk_gib=offered.machine.disk_gib if offered else None,
                labels=_own_labels(offered) if offered else {},
                nodes=[node.name for node in nodes],
                removed=[name for name in names if name not in planned],
            )
        )
    return rows


def _own_labels(offer: Offer) -> dict[str, str]:
    keys = {POOL, *offer.pool.labels, *(each.key for each in offer.pool.requirements)} - {known.OS}
    return {key: value for key, value in offer.node.labels.items() if key in keys}


def _limiting(nodes: Sequence[PlanNode]) -> tuple[str | None, float | None]:
    shares = {
        resource: sum(node.requested.get(resource, 0) for node in nodes) / total
        for resource in (nodes[0].allocatable if nodes else ())
        if (total := sum(node.allocatable.get(resource, 0) for node in nodes))
    }
    limiting = max(shares, key=shares.__getitem__, default=None)
    return limiting, None if limiting is None else round(shares[limiting], 4)


def over_limit(delivery: Delivery) -> Iterator[OverLimit]:
    memory = {node.name: int(node.allocatable.get(MEMORY, 0)) for node in delivery.plan.nodes}
    for pod, node, _ in delivery.steps:
        if node in memory and (limit := pod.cls.demand.limits.get(MEMORY, 0)) > memory[node]:
            yield OverLimit(pod=pod.key, node=node, limit=limit, allocatable=memory[node])
