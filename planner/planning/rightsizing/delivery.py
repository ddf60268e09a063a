"""A layout as a Plan on real names: nodes of today are kept where they are what the fleet needs."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from planner.cluster import Cluster, Node, Pod
from planner.fleet.offers import Offer
from planner.fleet.pools import lasting_taints
from planner.planning.assembly import assemble
from planner.planning.plan import Basis, Plan
from planner.planning.rightsizing.admissible import PoolLimit, stage_fleet
from planner.planning.rightsizing.market import Layout, Market, node_name
from planner.planning.rightsizing.shortlist import named
from planner.planning.verify import ensure_admissible, violations
from planner.scheduler import Framework, Step
from planner.scheduler.framework import count_reasons

_LONGEST_STEM = 55  # a node's name is also a label's value


class Delivery(NamedTuple):
    plan: Plan
    offers: Mapping[Node, Offer]  # of each node of the fleet that is not held
    steps: Sequence[Step]


def deliver(market: Market, layout: Layout) -> Delivery:
    """The plan is admissible."""
    unfit = {
        node.name for node in market.terms.nodes if node.unschedulable or node.taints != lasting_taints(node)
    }
    while True:
        delivery = _delivery(market, layout, unfit)
        kept = {node.name for node in delivery.offers if node.name in market.today.node_named}
        if not kept:
            ensure_admissible(delivery.plan, market.today, market.config)
            return delivery
        if not (found := violations(delivery.plan, market.today, market.config)):
            return delivery
        # A node with a label or a pod of its own may not take what a new one does.
        unfit |= kept.intersection(each.node for each in found) or kept


def _delivery(market: Market, layout: Layout, unfit: Collection[str]) -> Delivery:
    today, held = market.today, market.standing.held
    nodes = list(_nodes(market, layout, unfit))
    offers = {node: market.offers[offer] for node, offer in zip(nodes, layout.fleet, strict=True)}
    fleet = sorted([*held, *nodes], key=lambda node: node.name)
    bought = [node for node in nodes if node.name not in today.node_named]
    staged = stage_fleet(today, {node.name for node in fleet}, bought)
    names = {node_name(position): node.name for position, node in enumerate(nodes)}
    steps = [*market.standing.residents, *(Step(pod, names.get(node, node)) for pod, node, _ in layout.steps)]
    daemons, stuck = _daemon_steps(staged, market, {step.node for step in steps})
    placed = {step.pod for step in steps}
    left = [pod for pod in market.pods if pod not in placed]
    basis = Basis(
        job="rightsize",
        from_scratch=True,
        autoscale=today.sizing.autoscale,
        zones=sorted({offer.zone for offer in market.offers if offer.zone}),
        pool_limits=[limit.model_dump(exclude_defaults=True) for limit in _pool_limits(market, offers)],
    )
    plan = assemble(
        staged,
        daemons + steps,
        {**market.standing.unplaced, **_why_left(market, layout, left), **stuck},
        basis=basis,
        prices=market.prices_today | {node.name: offer.price for node, offer in offers.items()},
        today=today,
        fleet=fleet,
        objective="cost",
    )
    return Delivery(plan, offers, steps)


def _nodes(market: Market, layout: Layout, unfit: Collection[str]) -> Iterator[Node]:
    """For each node of the fleet; of today's, the busiest are kept."""
    today, load = market.today, Counter(pod.node for pod in market.today.bound)
    reusable = defaultdict(list)
    for name in sorted(market.offer_of_node.keys() - set(unfit), key=lambda name: (load[name], name)):
        reusable[market.offer_of_node[name]].append(today.node_named[name])
    numbers = Counter[str]()
    for number in layout.fleet:
        if reusable[number]:
            yield reusable[number].pop()
            continue
        offer = market.offers[number]
        words = f"{offer.pool_name}-{offer.machine.name}".lower().replace("standard_", "")
        stem = re.sub(r"[^a-z0-9]+", "-", words)[:_LONGEST_STEM].strip("-")
        numbers[stem] += 1
        while f"{stem}-{numbers[stem]}" in today.node_named:
            numbers[stem] += 1
        yield named(offer.node, f"{stem}-{numbers[stem]}")


def _daemon_steps(staged: Cluster, market: Market, busy: set[str]) -> tuple[list[Step], dict[Pod, str]]:
    """A control-plane node gets the DaemonSet pods that it lacks only if it runs other pods."""
    framework = Framework(staged, market.config)
    state = framework.state
    state.place_bound(staged.bound)
    busy = busy | {pod.node or "" for pod in staged.bound if not pod.cls.is_overhead}
    steps, stuck = [], {}
    for pod in sorted(staged.pending, key=lambda pod: -pod.cls.priority):
        name = pod.only_node or ""
        if not pod.cls.is_daemon or (staged.node_named[name].is_control_plane and name not in busy):
            continue
        if framework.fits(pod, node := state.table.index[name]):
            framework.assign(pod, node)
            steps.append(Step(pod, name))
        else:
            stuck[pod] = f"Its node does not take it: {', '.join(framework.reasons_at(pod, node))}."
    return steps, stuck


def _why_left(market: Market, layout: Layout, pods: Sequence[Pod]) -> dict[Pod, str]:
    """Asks whether one more node of any offer would take each pod."""
    if not pods:
        return {}
    framework = market.framework((*layout.fleet, *range(len(market.offers))))
    state = framework.state
    for pod, node, _ in layout.steps:
        state.place(pod, state.table.index[node])
    is_new = [node.name >= node_name(len(layout.fleet)) for node in state.nodes]
    said = {}
    for cls, pod in {pod.cls: pod for pod in pods}.items():
        if (~framework.failing(framework.route(cls)) & is_new).any():
            said[cls] = "It needs a node more than the pools' limits or the time limit allowed."
        else:
            reasons = count_reasons(
                each._replace(nodes=each.nodes & is_new) for each in framework.failures(pod)
            )
            main = [reason for reason in reasons if not reason.startswith("Insufficient")] or reasons
            said[cls] = f"No further node would take it: {'; '.join(main)}."
    return {pod: said[pod.cls] for pod in pods}


def _pool_limits(market: Market, offers: Mapping[Node, Offer]) -> Iterator[PoolLimit]:
    pools = {offer.pool_name: offer.pool for offer in market.offers}
    for name, pool in pools.items():
        members = [node for node, offer in offers.items() if offer.pool_name == name]
        held = market.held_in(pool)
        if members or pool.min_nodes:
            yield PoolLimit(
                pool=name,
                nodes=[node.name for node in members if node.pool != name],
                zones=sorted({o.zone for o in market.offers if o.pool_name == name and o.zone}),
                min=pool.min_nodes,
                max=pool.max_nodes and max(pool.max_nodes, len(held)),
                limits=dict(pool.limits),
            )
