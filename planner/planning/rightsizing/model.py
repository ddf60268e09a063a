"""What `rightsize` answers: a Plan, with the fleet that it needs and what else that could have cost."""

from typing import Literal

from pydantic import Field

from planner.planning.plan import Plan
from planner.planning.result import Model

Packing = Literal["scheduler", "optimal"]
Survive = Literal["none", "node", "zone"]
Approach = Literal["today", "singleType", "karpenter", "recommended", "optimum", "bound"]


class Alternative(Model):
    cost_hourly: float | None  # without held nodes that have no price; None for today if any has none
    nodes: int | None = None
    types: dict[str, int] = Field(default_factory=dict)  # name -> nodes
    unplaced: int = 0  # pods that it leaves out and the recommendation does not


class FleetRow(Model):
    """The nodes of one pool, type and zone. Those of today that are to go have rows too."""

    pool: str
    instance_type: str | None
    zone: str | None
    spot: bool = False
    count: int
    keep: int
    add: int
    remove: int
    price_hourly: float | None  # of one node
    limiting: str | None = None  # the resource of which the largest share is requested
    utilisation: float | None = None  # that share
    disk_gib: float | None = None
    labels: dict[str, str] = Field(default_factory=dict)  # the pool's own
    nodes: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)


class Trial(Model):
    """How the fleet fared on arrival orders that the search had not seen.

    An order fits when every pod is placed in each of its replays. The cases to replay are the whole fleet and
    each distinct loss; a large cluster takes them in turn, and the gravest most often.
    """

    orders: int
    fitted: int
    survive: Survive
    cases: int
    cases_per_order: int
    # Workloads whose rules leave pods Pending in some case on a fleet of any size; they do not count.
    excused: list[str] = Field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.fitted >= 0.95 * self.orders > 0


class Assumption(Model):
    topic: str
    text: str
    option: str  # that changes it


class OverLimit(Model):
    """A pod whose memory limit, in bytes, is more than its node has."""

    pod: str
    node: str
    limit: int
    allocatable: int


class Rightsizing(Plan):
    packing: Packing = "scheduler"
    survive: Survive = "node"
    provider: str | None = None
    currency: str = "$"
    keep_today: bool = False  # the recommendation is the fleet of today
    alternatives: dict[Approach, Alternative] = Field(default_factory=dict)
    fleet: list[FleetRow] = Field(default_factory=list)
    trial: Trial | None = None  # None where the placement has to be enforced
    assumptions: list[Assumption] = Field(default_factory=list)
    stand_in_pods: int = 0  # that lack a CPU or memory request
    unpriced_nodes: list[str] = Field(default_factory=list)
    over_limit: list[OverLimit] = Field(default_factory=list)

    def cost(self, approach: Approach) -> float | None:
        return self.alternatives[approach].cost_hourly if approach in self.alternatives else None

    @property
    def saving_hourly(self) -> float | None:
        today, recommended = self.cost("today"), self.cost("recommended")
        return None if today is None or recommended is None else today - recommended

    @property
    def margin_hourly(self) -> float | None:
        """What the recommendation costs above the tightest fleet found."""
        recommended, optimum = self.cost("recommended"), self.cost("optimum")
        return None if recommended is None or optimum is None else recommended - optimum
