"""The assignment model (models/assignment.md) and, with its bins pooled, the pooled bound."""

from __future__ import annotations

import numpy as np

from planner.packing.formulation import Formulation, coarsened
from planner.packing.linear import ABSENT, UNLIMITED, Sum
from planner.packing.problem import (
    EACH_BIN,
    LEFT_OUT,
    NO_DOMAIN,
    Cap,
    Conflict,
    FloatArray,
    IntArray,
    Need,
    Problem,
    Rule,
    Spread,
    Together,
    ranks,
)

# Where more units than this fit a bin, the capacity rows say nearly as much as a row of their own.
FEW_UNITS = 4


class Assignment(Formulation):
    """`units[item, place]` are the variables. Give it `problem.restricted` or `problem.relaxed`.

    It takes the first `counts` bins of each shape, by default all. `grain` and `safe` are as in `coarsened`.
    """

    def __init__(
        self,
        problem: Problem,
        counts: IntArray | None = None,
        *,
        pooled: bool = False,
        grain: int = UNLIMITED,
        safe: bool = True,
    ) -> None:
        counts = problem.shapes.count if counts is None else counts
        shape = np.flatnonzero(counts) if pooled else np.repeat(np.arange(len(counts)), counts)
        super().__init__(
            problem, shape, counts[shape] if pooled else np.ones_like(shape), whole_units=not pooled
        )
        self.pooled = pooled
        self.per_bin = problem.fits[:, shape]
        self.most = np.minimum(self.per_bin * self.size, problem.items.count[:, None])
        self.units = self.model.variables("units", self.most, integer=not pooled)

        self._place_or_leave_out()
        self._keep_capacities(grain, safe)
        self._use_bins_that_hold_units()
        self._use_like_bins_in_order()
        for index, rule in enumerate(problem.rules):
            self._keep_rule(rule, f"rule{index}")

    def packing(self, values: FloatArray) -> IntArray:
        bins = self.problem.first_bin[self.shape] + ranks(self.shape)
        held = np.rint(self.model.read(values, np.column_stack([self.units, self.left]))).astype(np.int64)
        return np.repeat(np.tile(np.append(bins, LEFT_OUT), len(held)), held.ravel())

    def exclude(self, values: FloatArray) -> None:
        """Rule out a solution: some bin must hold fewer of some item."""
        held = np.rint(self.model.read(values, self.units)).astype(np.int64)
        some = held > 0
        fewer = self.model.variables(f"fewer{len(self.model.low)}", np.ones(some.sum()))
        drop = self.most[some] - held[some] + 1
        self.model.add(Sum(self.units[some, None]) + Sum(fewer[:, None], drop[:, None]), high=self.most[some])
        self.model.add(Sum(fewer), low=1)

    def _place_or_leave_out(self) -> None:
        count = self.problem.items.count
        self.model.add(Sum(self.units) + Sum(self.left[:, None]), low=count, high=count)

    def _keep_capacities(self, grain: int, safe: bool) -> None:
        for asked, offered in zip(self.problem.items.demand.T, self.problem.shapes.capacity.T, strict=True):
            demand, capacity = coarsened(asked, offered[self.shape], grain, safe=safe)
            self.model.add(Sum(self.units.T, demand) - Sum(self.used[:, None], capacity[:, None]), high=0)

    def _use_bins_that_hold_units(self) -> None:
        held = self.per_bin > 0
        if self.pooled and held.size > 2000:
            held &= (self.per_bin <= FEW_UNITS) & (self.per_bin < self.problem.items.count[:, None])
        item, place = np.nonzero(held)
        room = Sum(self.used[place, None], self.per_bin[item, place, None])
        self.model.add(Sum(self.units[item, place, None]) - room, high=0)

    def _use_like_bins_in_order(self) -> None:
        later = np.flatnonzero(self.shape[1:] == self.shape[:-1]) + 1
        self.model.add(Sum(self.used[later, None]) - Sum(self.used[later - 1, None]), high=0)

    def _keep_rule(self, rule: Rule, name: str) -> None:
        match rule:
            case Cap():
                self._keep_cap(rule)
            case Conflict():
                self._keep_conflict(rule, name)
            case Spread():
                self._keep_spread(rule, name)
            case Need():
                self._keep_need(rule)
            case Together():
                self._keep_together(rule, name)

    def _keep_cap(self, rule: Cap) -> None:
        domains, held, _ = self._by_domain(rule.items, rule.topology)
        room = np.array(
            [max(0, rule.limit - rule.taken.get(domain, 0)) for domain in domains], dtype=np.int64
        )
        if rule.topology == EACH_BIN:
            self.model.add(held - Sum(self.used[:, None], room[:, None]), high=0)
        else:
            self.model.add(held, high=room)

    def _keep_conflict(self, rule: Conflict, name: str) -> None:
        _, held, most = self._by_domain(rule.items, rule.topology)
        _, others, most_others = self._by_domain(rule.others, rule.topology)
        size = self.size if rule.topology == EACH_BIN else np.ones_like(most)
        ours = self.model.variables(name, size)[:, None]
        self.model.add(held - Sum(ours, most[:, None]), high=0)
        if rule.topology == EACH_BIN:
            theirs = Sum(self.used[:, None], most_others[:, None]) - Sum(ours, most_others[:, None])
            self.model.add(others - theirs, high=0)
        else:
            self.model.add(others + Sum(ours, most_others[:, None]), high=most_others)

    def _keep_spread(self, rule: Spread, name: str) -> None:
        if not rule.taken:
            return
        _, held, most = self._by_domain(rule.items, rule.topology, list(rule.taken))
        taken = np.array(list(rule.taken.values()))
        lowest = self.model.variables(f"{name}_lowest", (taken + most).min(), low=taken.min())
        above_lowest = held - Sum(np.broadcast_to(lowest, (len(taken), 1)))
        self.model.add(above_lowest, low=-taken)
        # A domain that starts too high may stay so, if it receives nothing.
        excess = np.maximum(0, taken - taken.min() - rule.max_skew)
        shut = self.model.variables(f"{name}_shut", excess > 0)[:, None]
        self.model.add(above_lowest - Sum(shut, excess[:, None]), high=rule.max_skew - taken)
        if excess.any():
            self.model.add(held + Sum(shut, most[:, None]), high=most)

    def _keep_need(self, rule: Need) -> None:
        domains, held, most = self._by_domain(rule.items, rule.topology)
        providers = self._by_domain(rule.providers, rule.topology)[1]
        served = [UNLIMITED if domain in rule.served else 0 for domain in domains]
        self.model.add(held - Sum(providers.variables, most[:, None]), high=served)

    def _keep_together(self, rule: Together, name: str) -> None:
        _, held, most = self._by_domain(rule.items, rule.topology)
        chosen = self.model.variables(name, most > 0)
        self.model.add(held - Sum(chosen[:, None], most[:, None]), high=0)
        self.model.add(Sum(chosen), high=1)

    def _by_domain(
        self, items: tuple[int, ...], topology: int, domains: list[int] | None = None
    ) -> tuple[list[int], Sum, IntArray]:
        """The domains as rules name them, the items' units in each, and the most that one could hold."""
        members = np.array(items, dtype=np.int64)
        if topology == EACH_BIN:
            return self.shape.tolist(), Sum(self.units[members].T), self.per_bin[members].sum(axis=0)
        domain_of = self.problem.domains[topology, self.shape]
        if domains is None:
            domains = np.unique(domain_of[domain_of != NO_DOMAIN]).tolist()
        inside = [np.flatnonzero(domain_of == domain) for domain in domains]
        variables = np.full((len(domains), len(members) * max(map(len, inside), default=0)), ABSENT)
        most = np.zeros(len(domains), dtype=np.int64)
        for row, places in enumerate(inside):
            cells = np.ix_(members, places)
            variables[row, : len(members) * len(places)] = self.units[cells].ravel()
            most[row] = np.minimum(self.most[cells].sum(axis=1), self.problem.items.count[members]).sum()
        return domains, Sum(variables), most
