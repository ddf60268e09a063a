"""How each workload replaces its pods when its template changes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from planner.cluster import labels as known
from planner.cluster.budgets import COUNT_OR_PERCENT, scaled
from planner.cluster.manifests import Manifest
from planner.cluster.pods import PodClass
from planner.cluster.schema import Count, Schema, Text, field_error
from planner.cluster.selectors import Selector

# A real hash is hexadecimal or alphanumeric, so no running pod has a value that ends like this.
_NEXT_REVISION = "-next"
_REVISION_LABELS = (known.TEMPLATE_HASH, known.REVISION_HASH, known.ARGO_ROLLOUT_HASH)


class Strategy(NamedTuple):
    """A workload's update strategy. The limits are counts or percentages, as in a manifest.

    `rolling` is a Deployment's RollingUpdate, and `ordered` a StatefulSet's: it replaces pods under their own
    names, from the last down to `partition`. `blueGreen` deletes no old pod until all new ones are ready.
    `none` is for pods that no change of a template replaces.
    """

    kind: Literal["rolling", "blueGreen", "recreate", "ordered", "none"]
    max_surge: str = "0"
    max_unavailable: str = "1"
    partition: int = 0

    def limits(self, replicas: int) -> tuple[int, int]:
        """Return the surge and the unavailable pods, rounded as the Deployment controller rounds them."""
        surge = scaled(self.max_surge, replicas, round_up=True)
        unavailable = scaled(self.max_unavailable, replicas, round_up=False)
        if surge == 0 and unavailable == 0:
            unavailable = 1
        return min(surge, replicas), min(unavailable, replicas)


NO_ROLLOUT = Strategy("none")
ONE_AT_A_TIME = Strategy("ordered")
DEPLOYMENT_DEFAULT = Strategy("rolling", "25%", "25%")


class _RollingUpdate(Schema):
    max_surge: Text | None = Field(None, pattern=COUNT_OR_PERCENT)
    max_unavailable: Text | None = Field(None, pattern=COUNT_OR_PERCENT)
    partition: Count = 0


class _StrategySpec(Schema):
    type: Literal["", "RollingUpdate", "Recreate", "OnDelete"] = ""
    rolling_update: _RollingUpdate | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_no_bare_limits(cls, data: Self) -> Self:
        for key in ("maxSurge", "maxUnavailable", "partition"):
            if isinstance(data, dict) and key in data:
                raise field_error(key, "has no effect here; it belongs under rollingUpdate")
        return data


class _DeploymentSpec(Schema):
    strategy: _StrategySpec | None = None


class _UpdatedSpec(Schema):
    update_strategy: _StrategySpec | None = None


class _Canary(_RollingUpdate):
    traffic_routing: object = None
    dynamic_stable_scale: bool = False


class _ArgoStrategy(Schema):
    canary: _Canary | None = None


class _ArgoRolloutSpec(Schema):
    strategy: _ArgoStrategy | None = None


def _argo_strategy(manifest: Manifest) -> Strategy:
    """A canary that routes traffic keeps its old pods at full scale, as blue-green does."""
    strategy = manifest.spec_as(_ArgoRolloutSpec).strategy
    canary = strategy.canary if strategy else _Canary()
    if canary is None or (canary.traffic_routing and not canary.dynamic_stable_scale):
        return Strategy("blueGreen", "100%", "0")
    limits = canary.model_dump(include={"max_surge", "max_unavailable"}, exclude_none=True)
    return DEPLOYMENT_DEFAULT._replace(**limits)


def read_strategy(manifest: Manifest) -> Strategy:
    """Read the strategy of a workload object."""
    if (manifest.group, manifest.kind) == ("argoproj.io", "Rollout"):
        return _argo_strategy(manifest)
    if not manifest.is_core:
        return ONE_AT_A_TIME  # The operator's way is unknown, and most do not surge.
    if manifest.kind == "Deployment":
        spec, default = manifest.spec_as(_DeploymentSpec).strategy, DEPLOYMENT_DEFAULT
    elif manifest.kind == "StatefulSet":
        spec, default = manifest.spec_as(_UpdatedSpec).update_strategy, ONE_AT_A_TIME
    elif manifest.kind == "DaemonSet":
        spec, default = manifest.spec_as(_UpdatedSpec).update_strategy, Strategy("rolling")
    else:
        return NO_ROLLOUT
    if spec is None:
        return default
    if spec.type == "Recreate":
        return Strategy("recreate")
    if spec.type == "OnDelete":
        return NO_ROLLOUT
    limits = spec.rolling_update.model_dump(exclude_none=True) if spec.rolling_update else {}
    return default._replace(**limits)


def strategy_of(cls: PodClass, strategies: Mapping[str, Strategy]) -> Strategy:
    """Return the strategy of a pod's workload, or its kind's default if the input lacks the workload."""
    if cls.controller is None:
        return NO_ROLLOUT
    stated = strategies.get(f"{cls.namespace}/{cls.owner}")
    owner_kind = (cls.owner or "").partition("/")[0]
    if owner_kind == "ReplicaSet" and (stated is None or known.TEMPLATE_HASH in cls.labels):
        return DEPLOYMENT_DEFAULT
    if stated is None and owner_kind == "StatefulSet":
        return ONE_AT_A_TIME
    return stated or NO_ROLLOUT


def next_revision(cls: PodClass) -> PodClass:
    """Return the class of the pods that a rollout creates in place of those of `cls`.

    They differ in their revision label, so default spreading and `matchLabelKeys` count them apart from the
    old ones. If none of the pod's selectors reads that label, the result is `cls` itself.
    """
    keys = [key for key in _REVISION_LABELS if key in cls.labels]
    if not keys:
        return cls
    key = keys[0]
    old, new = cls.labels[key], cls.labels[key] + _NEXT_REVISION

    def renewed(selector: Selector | None) -> Selector | None:
        if selector is None:
            return None
        return tuple(
            [p._replace(values=(new,)) if p.key == key and p.values == (old,) else p for p in selector]
        )

    changes = {
        "controller_selector": renewed(cls.controller_selector),
        "spread": tuple([rule._replace(selector=renewed(rule.selector)) for rule in cls.spread]),
        "affinity": tuple([term._replace(selector=renewed(term.selector)) for term in cls.affinity]),
        "anti_affinity": tuple(
            [term._replace(selector=renewed(term.selector)) for term in cls.anti_affinity]
        ),
        "preferred_pods": tuple(
            [(weight, term._replace(selector=renewed(term.selector))) for weight, term in cls.preferred_pods]
        ),
    }
    if all(getattr(cls, field) == value for field, value in changes.items()):
        return cls
    return replace(cls, labels={**cls.labels, key: new}, **changes)  # type: ignore[arg-type]
