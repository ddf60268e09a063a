"""PodDisruptionBudgets."""

from dataclasses import dataclass

from pydantic import Field

from planner.cluster.manifests import Manifest
from planner.cluster.schema import Schema, Text, validate
from planner.cluster.selectors import LabelSelector, Selector, selector_of

COUNT_OR_PERCENT = r"^[0-9]{1,10}%?$"


def scaled(amount: str, total: int, round_up: bool) -> int:
    """Return a count as it is, and a percentage as that part of `total`."""
    if not amount.endswith("%"):
        return int(amount)
    hundredths = int(amount[:-1]) * total
    return (hundredths + 99) // 100 if round_up else hundredths // 100


class _Spec(Schema):
    selector: LabelSelector | None = None
    min_available: Text | None = Field(None, pattern=COUNT_OR_PERCENT)
    max_unavailable: Text | None = Field(None, pattern=COUNT_OR_PERCENT)


class _Status(Schema):
    disruptions_allowed: int | None = None
    disrupted_pods: dict[str, object] = Field(default_factory=dict)


class _Object(Schema):
    spec: _Spec
    status: _Status | None = None


@dataclass(frozen=True, slots=True, eq=False)
class DisruptionBudget:
    namespace: str
    name: str
    selector: Selector | None
    min_available: str | None
    max_unavailable: str | None
    reported: int | None  # status.disruptionsAllowed
    disrupted_pods: frozenset[str]

    def allowed(self, running: int) -> int:
        """Evictions allowed now: as reported or, for a manifest, with `running` healthy pods."""
        if self.reported is not None:
            return self.reported
        if self.max_unavailable is not None:
            return scaled(self.max_unavailable, running, round_up=True)
        return max(0, running - scaled(self.min_available or "0", running, round_up=True))


def read_budget(manifest: Manifest) -> DisruptionBudget:
    budget = validate(_Object, manifest.body, manifest.where)
    spec, status = budget.spec, budget.status or _Status()
    return DisruptionBudget(
        manifest.namespace,
        manifest.name,
        selector_of(spec.selector),
        spec.min_available,
        spec.max_unavailable,
        status.disruptions_allowed,
        frozenset(status.disrupted_pods),
    )
