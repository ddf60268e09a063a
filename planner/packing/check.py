"""Whether a packing keeps the constraints, by plain counting that shares nothing with the searches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    NO_DOMAIN,
    Cap,
    Conflict,
    IntArray,
    Need,
    Problem,
    Rule,
    Spread,
    Together,
    sides,
)
from planner.packing.usage import occupied


def violations(problem: Problem, packing: IntArray) -> list[str]:
    """What the packing breaks. A quota's `least` is no fault of a packing: empty bins make it up."""
    if packing.shape != problem.item_of_unit.shape:
        return [f"the packing has {len(packing)} units, not {len(problem.item_of_unit)}"]
    if len(unknown := packing[(packing < LEFT_OUT) | (packing >= problem.first_bin[-1])]):
        return [f"there is no bin {unknown[0]}"]
    checks = (_masks, _capacities, _quotas, _rules)
    return [message for check in checks for message in check(problem, packing)]


def _masks(problem: Problem, packing: IntArray) -> Iterator[str]:
    units = np.flatnonzero(packing != LEFT_OUT)
    masks = problem.items.mask[problem.item_of_unit[units]]
    for unit in units[~problem.allowed[masks, problem.shape_of(packing[units])]]:
        yield f"unit {unit} is not allowed in bin {packing[unit]}"


def _capacities(problem: Problem, packing: IntArray) -> Iterator[str]:
    placed = packing != LEFT_OUT
    bins, row = np.unique(packing[placed], return_inverse=True)
    free = problem.shapes.capacity[problem.shape_of(bins)]
    np.subtract.at(free, row, problem.items.demand[problem.item_of_unit[placed]])
    for at, resource in np.argwhere(free < 0):
        yield f"bin {bins[at]} is over its capacity of resource {resource} by {-free[at, resource]}"


def _quotas(problem: Problem, packing: IntArray) -> Iterator[str]:
    for index, weight in enumerate(problem.quota_weights @ occupied(problem, packing)):
        if weight > (most := problem.quotas[index].most):
            yield f"quota {index} allows {most}, and the bins in use weigh {weight}"


def _rules(problem: Problem, packing: IntArray) -> Iterator[str]:
    bins, shapes = packing.tolist(), problem.shape_of(packing).tolist()
    first, domains = problem.first_unit.tolist(), problem.domains.tolist()

    def census(items: tuple[int, ...], topology: int) -> Counter[tuple[int, int]]:
        """Units by domain, as rules name it, and by the bin too where each is a domain."""
        units = [u for item in items for u in range(first[item], first[item + 1]) if bins[u] != LEFT_OUT]
        if topology == EACH_BIN:
            return Counter((shapes[unit], bins[unit]) for unit in units)
        return Counter(
            (domain, 0) for unit in units if (domain := domains[topology][shapes[unit]]) != NO_DOMAIN
        )

    for name, rules in (("rule", problem.rules), ("search rule", problem.search_rules)):
        for index, rule in enumerate(rules):
            for domain, bin_ in _breaches(rule, *(census(side, rule.topology) for side in sides(rule))):
                where = f"bin {bin_}" if rule.topology == EACH_BIN else f"domain {domain}"
                yield f"{name} {index} ({type(rule).__name__}) is broken in {where}"


def _breaches(
    rule: Rule, held: Counter[tuple[int, int]], others: Counter[tuple[int, int]]
) -> list[tuple[int, int]]:
    match rule:
        case Cap():
            return [at for at, units in held.items() if units + rule.taken.get(at[0], 0) > rule.limit]
        case Conflict():
            return [at for at in held if at in others]
        case Need():
            return [at for at in held if at not in others and at[0] not in rule.served]
        case Together():
            return list(held)[1:]
        case Spread():
            totals = {domain: taken + held[domain, 0] for domain, taken in rule.taken.items()}
            highest = min(totals.values(), default=0) + rule.max_skew
            return [at for at in held if totals.get(at[0], 0) > highest]
