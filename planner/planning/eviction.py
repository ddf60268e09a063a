"""Which running pods may be moved: Cluster Autoscaler's rules, plus Karpenter's annotation."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, get_args

from planner.cluster import Cluster, InputError, Pod, PodClass
from planner.cluster import labels as known
from planner.cluster.budgets import DisruptionBudget
from planner.cluster.errors import suggest

Override = Literal[
    "annotated", "annotated-nodes", "budget", "custom-controller", "local-storage", "system", "unowned"
]

_RECREATING = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job", "Deployment")
_SYSTEM_GRACE = timedelta(hours=1)


class Blocker(NamedTuple):
    override: Override | None  # the name that lifts it, if any does
    reason: str


def blockers(cluster: Cluster, evict: Collection[str] = ()) -> dict[Pod, Blocker]:
    """Why each pod that cannot be moved stays. DaemonSet and mirror pods are listed only if they opt out."""
    for name in evict:
        if name not in get_args(Override):
            raise InputError(
                f"--evict {name!r}{suggest(name, get_args(Override))}: one of {get_args(Override)}"
            )
    budgets = _budgets(cluster)
    found = {}
    for pod in cluster.bound:
        for blocker in _blockers_of(pod, cluster, budgets.get(pod.cls, ())):
            if blocker.override not in evict:
                found[pod] = blocker
                break
    return found


def _budgets(cluster: Cluster) -> dict[PodClass, list[tuple[DisruptionBudget, int]]]:
    """For each class, its budgets with the evictions that they allow."""
    running = Counter(pod.cls for pod in cluster.bound if not pod.cls.terminating)
    covering = defaultdict(list)
    for budget in cluster.budgets:
        group = cluster.index.select((budget.namespace,), budget.selector)
        allowed = budget.allowed(sum(running[cls] for cls in group))
        for cls in group:
            covering[cls].append((budget, allowed))
    return covering


def _blockers_of(
    pod: Pod, cluster: Cluster, budgets: Collection[tuple[DisruptionBudget, int]]
) -> Iterator[Blocker]:
    cls = pod.cls
    if cls.annotations.get(known.DO_NOT_DISRUPT, "false") != "false":
        yield Blocker("annotated", f"it is annotated {known.DO_NOT_DISRUPT}")
    if cls.is_overhead:
        return
    if cls.terminating:
        yield Blocker(None, "it is terminating")
    if pod.fixed:
        yield Blocker(None, "its template names the node")
    if cls.unplannable:
        yield Blocker(None, cls.unplannable)
    for key in (known.SCALE_DOWN_DISABLED, known.DO_NOT_DISRUPT):
        if cluster.node_named[pod.node or ""].annotations.get(key) == "true":
            yield Blocker("annotated-nodes", f"its node is annotated {key}")
    # The eviction API enforces budgets, whatever the pod's annotations say.
    for budget, allowed in budgets:
        if allowed < 1:
            yield Blocker(
                "budget", f"PodDisruptionBudget {budget.namespace}/{budget.name} allows no disruption"
            )
    if len(budgets) > 1:
        yield Blocker("budget", "it is under several PodDisruptionBudgets, so eviction is refused")
    safe = cls.annotations.get(known.SAFE_TO_EVICT)
    if safe != "true":
        yield from _unless_safe_to_evict(pod, safe, bool(budgets))


def _unless_safe_to_evict(pod: Pod, safe: str | None, has_budget: bool) -> Iterator[Blocker]:
    cls = pod.cls
    if safe in ("false", "on-completion"):
        yield Blocker("annotated", f"it is annotated {known.SAFE_TO_EVICT}={safe}")
    if cls.controller is None:
        yield Blocker("unowned", "it has no controller to recreate it")
    elif cls.controller.kind not in _RECREATING:
        yield Blocker("custom-controller", f"its controller is a {cls.controller.kind}")
    if cls.namespace == "kube-system" and not has_budget and _is_young(pod):
        yield Blocker("system", "it is a kube-system pod under an hour old, without a PodDisruptionBudget")
    spared = cls.annotations.get(known.SAFE_LOCAL_VOLUMES, "").split(",")
    if local := [volume.name for volume in cls.volumes if volume.is_local and volume.name not in spared]:
        yield Blocker("local-storage", f"it has local storage ({', '.join(local)})")


def _is_young(pod: Pod) -> bool:
    return not pod.created or pod.created > (datetime.now(UTC) - _SYSTEM_GRACE).strftime("%Y-%m-%dT%H:%M:%SZ")
