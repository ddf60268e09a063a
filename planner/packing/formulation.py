"""What all formulations share: units left out, bins in use, quotas and the objective of each stage."""

from __future__ import annotations

import numpy as np

from planner.packing.linear import Model, Sum
from planner.packing.problem import FloatArray, IntArray, Problem, Score


class Formulation:
    """A *place* is `size` bins of one `shape` that the model does not tell apart."""

    def __init__(self, problem: Problem, shape: IntArray, size: IntArray, *, whole_units: bool) -> None:
        self.problem, self.shape, self.size = problem, shape, size
        self.model = Model()
        self.used = self.model.variables("used", size, low=size * problem.shapes.always_used[shape])
        self.left = self.model.variables("left", problem.items.count, integer=whole_units)
        for quota in problem.quotas:
            self.model.add(Sum(self.used, quota.weight[shape]), low=quota.least, high=quota.most)

    def objective(self, stage: int) -> Sum:
        """The units left out in that tier or, after the last tier, the cost."""
        if stage < len(self.problem.tier_sizes):
            return Sum(self.left[self.problem.items.tier == stage])
        return Sum(self.used, self.problem.shapes.cost[self.shape])

    def hold(self, score: Score) -> None:
        """Do no worse than this in each of the first stages."""
        for stage, value in enumerate(score):
            self.model.add(self.objective(stage), high=value)

    def bins_by_shape(self, values: FloatArray) -> IntArray:
        used = np.ceil(self.model.read(values, self.used) - 1e-4)
        return np.bincount(self.shape, used, len(self.problem.shapes.count)).astype(np.int64)


def coarsened(demand: IntArray, capacity: IntArray, grain: int, *, safe: bool) -> tuple[IntArray, IntArray]:
    """Demands [row, item] and capacities [row] in units that keep each capacity within `grain`.

    If `safe`, what fits afterwards fitted before; otherwise, what fitted before fits afterwards. Both hold
    for the floor of a capacity, because demands that were rounded add up to a whole number.
    """
    unit = np.maximum(1, -(-capacity // grain))
    return -(-demand // unit[:, None]) if safe else demand // unit[:, None], capacity // unit
