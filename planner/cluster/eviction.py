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
from planner.cluster.scopes import Scope
from planner.cluster.selectors import Selector

Override = Literal[
    "annotated", "annotated-nodes", "budget", "custom-controller", "local-storage", "system", "unowned"
]

_RECREATING = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job", "Deployment")
_SYSTEM_GRACE = timedelta(hours=1)
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?)([hms])")


# Volumes that a service mesh injects beside its proxy. They hold sockets and certificates, and no data.
_ISTIO_VOLUMES = {"istio-data", "istio-envoy"}
_MESH_VOLUMES = {
    *_ISTIO_VOLUMES,
    "consul-connect-inject-data",
    "kuma-init-tmp",
    "kuma-sidecar-tmp",
    "linkerd-identity-end-entity",
    "linkerd-proxy-init-xtables-lock",
}
# These names are common enough to be the mesh's only beside one of Istio's own.
_ISTIO_SOCKETS = {"credential-socket", "workload-certs", "workload-socket"}


class Blocker(NamedTuple):
    cause: str  # an Override, or `kept`, `control-plane` or `pinned`
    reason: str

    @property
    def override(self) -> str | None:
        """The value of --evict that lifts it, if any does."""
        return self.cause if self.cause in get_args(Override) else None


class EvictionRules:
    """The blockers, less those that `evict` overrides, and plus all that `keep` selects.

    An entry of `evict` is an Override, perhaps with a colon and the selector that it is limited to.
    """

    def __init__(self, evict: str | Collection[str] = (), keep: str | Collection[str] = ()) -> None:
        self.evict = sorted([evict] if isinstance(evict, str) else evict)
        self.keep = sorted([keep] if isinstance(keep, str) else keep)
        self._kept = [Scope(text, "--keep") for text in self.keep]
        self._lifted: dict[str, list[Scope | None]] = defaultdict(list)
        for entry in self.evict:
            name, colon, selector = entry.partition(":")
            if name not in (names := get_args(Override)):
                raise InputError(f"--evict {name!r}{suggest(name, names)}: one of {', '.join(names)}")
            self._lifted[name].append(Scope(selector, f"--evict {name}:") if colon else None)

    def require_matches(self, cluster: Cluster) -> None:
        for scope in (*self._kept, *(scope for scopes in self._lifted.values() for scope in scopes if scope)):
            scope.require_match(cluster)

    def without_effect(self, cluster: Cluster) -> list[str]:
        """Return the entries of `evict` that are limited to pods which have no such blocker."""
        limited = [entry for entry in self.evict if ":" in entry and not entry.startswith("annotated-nodes")]
        if not limited:
            return []
        in_all = len(list(EvictionRules().pod_blockers(cluster)))
        return [entry for entry in limited if len(list(EvictionRules(entry).pod_blockers(cluster))) == in_all]

    def blockers(self, cluster: Cluster) -> dict[Pod, Blocker]:
        """Return why each pod that cannot move stays. A DaemonSet's is listed only if it opts out."""
        found: dict[Pod, Blocker] = {}
        for pod, blocker in self.pod_blockers(cluster):
            found.setdefault(pod, blocker)
        opted_out = {node.name: why for node in cluster.nodes if (why := self._opt_out(node))}
        on_those = {
            p: opted_out[p.node] for p in cluster.bound if p.node in opted_out and not p.cls.is_overhead
        }
        return on_those | found

    def pod_blockers(self, cluster: Cluster) -> Iterator[tuple[Pod, Blocker]]:
        """Yield every reason that a pod has of its own to stay."""
        budgets = _budgets(cluster)
        for pod in cluster.bound:
            node = cluster.node_named[pod.node or ""]
            for blocker in _blockers_of(pod, budgets.get(pod.cls, ())):
                if not any(
                    scope is None or scope.has_pod(pod, node) for scope in self._lifted.get(blocker.cause, ())
                ):
                    yield pod, blocker
            for scope in self._kept:
                if is_tenant(pod) and scope.has_pod(pod, node) and not scope.has_node(node):
                    yield pod, Blocker("kept", f"--keep {scope.text} selects it")

    def node_blocker(self, node: Node) -> Blocker | None:
        """Return why a node is not drained, whatever runs on it."""
        if node.is_control_plane:
            return Blocker("control-plane", "it is a control-plane node")
        return self._opt_out(node)

    def _opt_out(self, node: Node) -> Blocker | None:
        for scope in self._kept:
            if scope.has_node(node):
                return Blocker("kept", f"--keep {scope.text} selects the node")
        if any(scope is None or scope.has_node(node) for scope in self._lifted.get("annotated-nodes", ())):
            return None
        for key in (known.SCALE_DOWN_DISABLED, known.DO_NOT_DISRUPT):
            if node.annotations.get(key) == "true":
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
        yield Blocker("pinned", "its controller made it for that node")
        return
    if cls.terminating:
        yield Blocker("pinned", "it is terminating")
        return
    if pod.fixed:
        yield Blocker("pinned", "its template names the node")
    if cls.unplannable:
        yield Blocker("pinned", cls.unplannable)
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
    if local := _local_storage(cls):
        yield Blocker("local-storage", f"it has local storage ({', '.join(local)})")


def _local_storage(cls: PodClass) -> list[str]:
    """Return the volumes whose data is lost or left behind when the pod moves."""
    scratch = {volume.name for volume in cls.volumes if volume.empty_dir is not None}
    of_mesh = _MESH_VOLUMES | _ISTIO_SOCKETS if scratch & _ISTIO_VOLUMES else _MESH_VOLUMES
    spared = {*cls.annotations.get(known.SAFE_LOCAL_VOLUMES, "").split(","), *(scratch & of_mesh)}
    return [volume.name for volume in cls.volumes if volume.is_local and volume.name not in spared]


def _is_protected(pod: Pod) -> bool:
    """Karpenter's annotation is `true` or a duration from the pod's start; anything unclear protects."""
    value = pod.cls.annotations[known.DO_NOT_DISRUPT]
    if value and not _DURATION_PART.sub("", value):
        seconds = sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(value))
        return _is_within(pod.started, timedelta(seconds=min(seconds, 1e9)))
    return value != "false"


def _is_within(moment: str, span: timedelta) -> bool:
    return not moment or moment > (datetime.now(UTC) - span).strftime("%Y-%m-%dT%H:%M:%SZ")
