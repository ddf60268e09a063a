"""Which running pods may be moved: Cluster Autoscaler's rules, plus Karpenter's annotation."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, get_args

from planner.cluster import Cluster, InputError, Node, Pod, PodClass
from planner.cluster import labels as known
from planner.cluster.budgets import DisruptionBudget
from planner.cluster.errors import suggest
from planner.cluster.selectors import Selector

Override = Literal[
    "annotated", "annotated-nodes", "budget", "custom-controller", "local-storage", "system", "unowned"
]

_RECREATING = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job", "Deployment")
_SYSTEM_GRACE = timedelta(hours=1)
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?)([hms])")


class Blocker(NamedTuple):
    override: Override | None  # the name that lifts it, if any does
    reason: str


def blockers(cluster: Cluster, evict: Collection[str] = ()) -> dict[Pod, Blocker]:
    """Why each pod that cannot be moved stays. DaemonSet and mirror pods are listed only if they opt out."""
    found: dict[Pod, Blocker] = {}
    for pod, blocker in all_blockers(cluster, evict):
        found.setdefault(pod, blocker)
    opted_out = {node.name: why for node in cluster.nodes if (why := _opt_out(node, evict))}
    on_those = {p: opted_out[p.node] for p in cluster.bound if p.node in opted_out and not p.cls.is_overhead}
    return on_those | found


def all_blockers(cluster: Cluster, evict: Collection[str] = ()) -> Iterator[tuple[Pod, Blocker]]:
    """Every reason of a pod's own to stay, but for those that `evict` overrides."""
    for name in evict:
        if name not in (known_names := get_args(Override)):
            raise InputError(f"--evict {name!r}{suggest(name, known_names)}: one of {', '.join(known_names)}")
    budgets = _budgets(cluster)
    for pod in cluster.bound:
        for blocker in _blockers_of(pod, budgets.get(pod.cls, ())):
            if blocker.override not in evict:
                yield pod, blocker


def node_blocker(node: Node, evict: Collection[str] = ()) -> Blocker | None:
    """Why a node is not drained, whatever runs on it."""
    return Blocker(None, "it is a control-plane node") if node.is_control_plane else _opt_out(node, evict)


def _opt_out(node: Node, evict: Collection[str]) -> Blocker | None:
    for key in (known.SCALE_DOWN_DISABLED, known.DO_NOT_DISRUPT):
        if node.annotations.get(key) == "true" and "annotated-nodes" not in evict:
            return Blocker("annotated-nodes", f"the node is annotated {key}")
    return None


def belongs_to_node(pod: Pod) -> bool:
    """Whether a pod goes when its node goes: a DaemonSet's, a mirror pod, or an operator's per-node agent.

    An application is none of these although it is tied to one node: without the node it would be down.
    """
    cls = pod.cls
    if cls.is_overhead:
        return True
    if not pod.node or cls.controller is None or cls.controller.kind in _RECREATING:
        return False
    if any(volume.persistent_volume_claim for volume in cls.volumes):
        return False
    selector, terms = cls.node_choice
    return (
        pod.fixed
        or any(key.endswith("/node") and value == pod.node for key, value in cls.labels.items())
        or _names_one_node(selector)
        or (terms is not None and len(terms) == 1 and _names_one_node(terms[0].labels + terms[0].name))
    )


def is_tenant(pod: Pod) -> bool:
    """Whether the pod needs another node when its own goes."""
    return not (pod.cls.terminating or belongs_to_node(pod))


def _names_one_node(selector: Selector) -> bool:
    return any(
        key in (known.HOSTNAME, "metadata.name") and operator == "In" and len(values) == 1
        for key, operator, values in selector
    )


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


def _blockers_of(pod: Pod, budgets: Collection[tuple[DisruptionBudget, int]]) -> Iterator[Blocker]:
    cls = pod.cls
    if known.DO_NOT_DISRUPT in cls.annotations and _is_protected(pod):
        yield Blocker("annotated", f"it is annotated {known.DO_NOT_DISRUPT}")
    if cls.is_overhead:
        return
    if belongs_to_node(pod):
        yield Blocker(None, "its controller made it for that node")
        return
    if cls.terminating:
        yield Blocker(None, "it is terminating")
        return
    if pod.fixed:
        yield Blocker(None, "its template names the node")
    if cls.unplannable:
        yield Blocker(None, cls.unplannable)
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
    if cls.namespace == "kube-system" and not has_budget and _is_within(pod.created, _SYSTEM_GRACE):
        yield Blocker("system", "it is a kube-system pod under an hour old, without a PodDisruptionBudget")
    spared = cls.annotations.get(known.SAFE_LOCAL_VOLUMES, "").split(",")
    if local := [volume.name for volume in cls.volumes if volume.is_local and volume.name not in spared]:
        yield Blocker("local-storage", f"it has local storage ({', '.join(local)})")


def _is_protected(pod: Pod) -> bool:
    """Karpenter's annotation is `true` or a duration from the pod's start; anything unclear protects."""
    value = pod.cls.annotations[known.DO_NOT_DISRUPT]
    if value and not _DURATION_PART.sub("", value):
        seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(value))
        return _is_within(pod.started, timedelta(seconds=min(seconds, 1e9)))
    return value != "false"


def _is_within(moment: str, span: timedelta) -> bool:
    return not moment or moment > (datetime.now(UTC) - span).strftime("%Y-%m-%dT%H:%M:%SZ")
