"""Which more units of a tier to ask the search for."""

from __future__ import annotations

import numpy as np

from planner.packing.problem import LEFT_OUT, BoolArray, Cap, IntArray, Spread, sides
from planner.packing.search.fleets import Layout
from planner.packing.search.workbench import Workshop


def with_more_units(
    shop: Workshop, layout: Layout, tier: int, count: int, rng: np.random.Generator
) -> tuple[Layout, IntArray]:
    """The layout without the later tiers, and the units that it should come to hold: mostly small ones."""
    item_of = shop.problem.item_of_unit
    placed = layout.slot_of != LEFT_OUT
    kept = placed & (shop.tier <= tier)
    left = np.flatnonzero(~placed & shop.placeable & (shop.tier == tier))
    bulk = (shop.size + 1e-12) * rng.lognormal(0, rng.choice([0.1, 3]), len(shop.size))
    newcomers = left[np.argsort(bulk[item_of[left]], kind="stable")[:count]]
    wanted = kept.copy()
    wanted[newcomers] = True
    for needy, providers, _ in shop.needs:
        # Providers stay whatever their tier, and a newcomer in need may bring one more.
        wanted[providers] |= placed[providers] & wanted[needy].any()
        spare = providers[~wanted[providers]]
        if len(spare) and (wanted[needy] & ~placed[needy]).any() and rng.random() < 0.5:
            wanted[rng.choice(spare)] = True
    kept = placed & wanted
    if rng.random() < 0.5:
        kept &= ~_bound_to(shop, set(item_of[newcomers].tolist()))[item_of]
    return Layout(layout.fleet, np.where(kept, layout.slot_of, LEFT_OUT)), with_providers(
        shop, np.flatnonzero(wanted)
    )


def with_providers(shop: Workshop, wanted: IntArray) -> IntArray:
    """The wanted units, and a provider for each need of theirs that would have none."""
    chosen = np.isin(np.arange(len(shop.tier)), wanted)
    for needy, providers, served in shop.needs:
        if len(providers) and not served and chosen[needy].any() and not chosen[providers].any():
            chosen[providers[0]] = True
    return np.flatnonzero(chosen)


def _bound_to(shop: Workshop, items: set[int]) -> BoolArray:
    """[item]: tied to these by a rule that is easier to keep from the start than to mend unit by unit."""
    bound = np.zeros(len(shop.size), dtype=np.bool_)
    for rule in shop.problem.rules:
        if not isinstance(rule, Cap | Spread):
            ours, theirs = sides(rule)
            if not items.isdisjoint(ours + theirs):
                bound[list(ours + theirs)] = True
    return bound
