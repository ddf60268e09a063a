"""Keeps the compiled scheduler's free amounts, tallies and claims current as pods come and go."""

from typing import Any

from planner.runtime.compiling import helper, inlined
from planner.simulation.cluster import NO_NODE
from planner.simulation.compiled.arrays import BY_NODE, NONE, Cache, Nodes, Tables, entries
from planner.simulation.script import Records


@inlined
def account(tables: Tables, nodes: Nodes, cache: Cache, cls: Any, node: int, pods: int) -> None:
    """Add one pod of a class to a node's books, or with `pods` at -1 take one off.

    The pod's own entry of `node_of` must be NO_NODE meanwhile.
    """
    for holding in tables.holdings[entries(cls.holdings)]:
        cache.free[holding.row, node] -= holding.amount * pods
    for entry in tables.counted_in[entries(cls.counted_in)]:
        tally = tables.tallies[entry.tally]
        if nodes.masks[tally.counted, node]:
            cache.totals[entry.tally] += pods
            if tally.topology != BY_NODE:
                cache.domain_counts[tally.offset + nodes.domains[tally.topology, node]] += pods
            elif tally.offset != NONE:
                cache.node_counts[tally.offset, node] += pods
    for attachment in tables.attachments[entries(cls.attachments)]:
        if _others_on(tables, cache, tables.tallies[attachment.users], node, pods) == 0:
            cache.free[attachment.row, node] -= pods


@inlined
def _others_on(tables: Tables, cache: Cache, tally: Any, node: int, pods: int) -> int:
    """Count a tally's pods on a node, but for the one that has just been accounted for."""
    if tally.offset != NONE:
        return int(cache.node_counts[tally.offset, node]) - max(pods, 0)
    count = 0
    for pod in tables.members[tally.first_member : tally.end_member]:
        if cache.node_of[pod] == node:
            count += 1
    return count


@inlined
def counts_line(tables: Tables, nodes: Nodes, cache: Cache, tally: Any, start: int, end: int) -> int:
    """Return a line of `node_counts` that has the tally's count in each node's domain.

    It holds for the nodes from `start` to `end`, until the next call.
    """
    if tally.topology == BY_NODE and tally.offset != NONE:
        return int(tally.offset)
    line = len(cache.node_counts) - 1
    counts = cache.node_counts[line][start:end]
    if tally.topology != BY_NODE:
        by_domain, domains = cache.domain_counts[tally.offset :], nodes.domains[tally.topology][start:end]
        for node in range(len(counts)):
            counts[node] = by_domain[domains[node]]
        return line
    for node in range(len(counts)):
        counts[node] = 0
    for pod in tables.members[tally.first_member : tally.end_member]:
        node = cache.node_of[pod]
        if start <= node < end and nodes.masks[tally.counted, node]:
            counts[node - start] += 1
    return line


@helper
def bind_claims(
    claims: Records, volumes: Records, nodes: Nodes, cache: Cache, node: int, keeps: bool
) -> bool:
    """Return whether each of a pod's waiting claims has or can get a volume on the node.

    With `keeps`, the claims keep those volumes. The choice follows the plugin VolumeBinding.
    """
    fits = True
    for position, claim in enumerate(claims):
        cache.chosen[position] = NONE
        if cache.volume_of[claim.claim] != NONE:
            fits &= nodes.masks[volumes[cache.volume_of[claim.claim]].reach, node]
        elif cache.provisioned_on[claim.claim] != NO_NODE:
            fits &= _reaches_new_volume(nodes, cache, claim, node)
        else:
            for entry in range(claim.first_volume, claim.end_volume):
                if not cache.is_taken[volumes[entry].volume] and nodes.masks[volumes[entry].reach, node]:
                    cache.is_taken[volumes[entry].volume] = True
                    cache.chosen[position] = entry
                    break
            if cache.chosen[position] == NONE:
                fits &= nodes.masks[claim.provisionable, node]
                if keeps and not claim.is_shareable:
                    cache.provisioned_on[claim.claim] = node
    for position, claim in enumerate(claims):
        if cache.chosen[position] == NONE:
            continue
        if keeps:
            cache.volume_of[claim.claim] = cache.chosen[position]
        else:
            cache.is_taken[volumes[cache.chosen[position]].volume] = False
    return fits


@inlined
def _reaches_new_volume(nodes: Nodes, cache: Cache, claim: Any, node: int) -> bool:
    first = cache.provisioned_on[claim.claim]
    if claim.topology == BY_NODE or not cache.cycle[0].is_provisioned:
        return bool(node == first)
    domains = nodes.domains[claim.topology]
    return bool(domains[node] == domains[first] or not nodes.masks[claim.has_key, first])
