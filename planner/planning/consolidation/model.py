"""The plan that `consolidate` gives."""

from typing import Literal

from pydantic import Field

from planner.planning.plan import Plan
from planner.planning.result import Model

Survive = Literal["none", "node", "zone"]


class Drained(Model):
    node: str
    instance_type: str | None = None
    zone: str | None = None
    provider_id: str | None = None
    price_hourly: float | None = None
    moves: int


class Blocked(Model):
    """One reason for which a node stays. A node may have several."""

    node: str
    price_hourly: float | None = None
    pod: str | None = None  # None if the cause is the node itself
    reason: str
    override: str | None = None  # the value of --evict that lifts it


class Saving(Model):
    """What a drain frees. Unlike `summary.costHourly`, this takes a spare node that stays as paid for."""

    max_moves: int | None = None
    moves: int
    nodes: int
    hourly: float | None = None  # None if a drained node has no price
    bound: int | float  # in the objective's unit: no drain within `max_moves` frees more
    orders: int  # the replays that it passed


class Safety(Model):
    """What was replayed after the search had ended."""

    survive: Survive
    orders: int  # fresh arrival orders and ties; every pod found a node in each
    survived: int = 0  # those of them after which the losses were borne too
    losses: int = 0  # nodes or zones whose loss after the drain was replayed
    losses_possible: int = 0
    fragile: list[str] = Field(default_factory=list)  # workloads that such a loss hits today as well
    stand_in_pods: int = 0  # pods with a missing request, sized at the stand-in
    budgets_seen: bool = True  # False if the input may have left out PodDisruptionBudgets


class Consolidation(Plan):
    saving: Saving
    safety: Safety
    limited_by: list[str] = Field(default_factory=list)  # the workloads that most often broke a larger drain
    drained: list[Drained] = Field(default_factory=list)  # in the order of `drain`
    blocked: list[Blocked] = Field(default_factory=list)
    savings_by_budget: list[Saving] = Field(default_factory=list)  # ascending; the last is `saving`
