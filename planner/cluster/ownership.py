"""Which workload a pod belongs to, through whatever part of the chain of owners the input holds."""

from collections.abc import Iterable, Mapping, Sequence

from planner.cluster import labels as known
from planner.cluster.metadata import Owner
from planner.cluster.selectors import Selector, equal_to, matches
from planner.cluster.workloads import Workload

# The scheduler spreads the pods of these by default.
SPREADING_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")
_PER_POD_LABELS = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", known.REVISION_HASH)


class Ownership:
    def __init__(self, workloads: Iterable[Workload]) -> None:
        self._workloads = {(each.manifest.namespace, each.ref): each for each in workloads}
        self._custom_kinds = sorted({w.ref.kind for w in self._workloads.values() if not w.manifest.is_core})
        self._by_label: dict[tuple[str, str, str], list[Workload]] = {}
        for each in self._workloads.values():
            if first := next((part for part in each.selector if part.operator == "In"), None):
                for value in first.values:
                    self._by_label.setdefault((each.manifest.namespace, first.key, value), []).append(each)

    def chain(self, namespace: str, controller: Owner | None, labels: Mapping[str, str]) -> list[Owner]:
        """The pod's owners from its controller upwards; above the controller, only those in the input."""
        if controller is None:
            return []
        owners = [controller]
        while True:
            workload = self._workloads.get((namespace, owners[-1]))
            parent = workload.parent if workload else self._likely_parent(namespace, owners[-1], labels)
            if parent is None or parent in owners or (namespace, parent) not in self._workloads:
                return owners
            owners.append(parent)

    def adopter(self, namespace: str, labels: Mapping[str, str], images: Sequence[str]) -> Owner | None:
        """The workload of a pod that names no owner. A chart's test pods share its labels, not its image."""
        for key, value in labels.items():
            for workload in self._by_label.get((namespace, key, value), ()):
                if matches(workload.selector, labels) and _first_image(workload) in images:
                    return workload.ref
        return None

    def spreading_selector(
        self, namespace: str, controller: Owner | None, labels: Mapping[str, str]
    ) -> Selector:
        if controller is None or controller.kind not in SPREADING_KINDS:
            return ()
        if workload := self._workloads.get((namespace, controller)):
            return workload.selector
        # A controller's hash label shows that it exists, although the input lacks it.
        if known.TEMPLATE_HASH in labels or known.REVISION_HASH in labels:
            return equal_to({key: value for key, value in labels.items() if key not in _PER_POD_LABELS})
        return ()

    def _likely_parent(self, namespace: str, owner: Owner, labels: Mapping[str, str]) -> Owner | None:
        """Going by the name of an owner that the input lacks."""
        stem, _, suffix = owner.name.rpartition("-")
        if owner.kind == "ReplicaSet" and suffix == labels.get(known.TEMPLATE_HASH, suffix):
            parents = (Owner(kind, stem) for kind in ("Deployment", *self._custom_kinds))
            return next((parent for parent in parents if (namespace, parent) in self._workloads), None)
        return Owner("CronJob", stem) if owner.kind == "Job" and suffix.isdigit() else None


def _first_image(workload: Workload) -> object:
    match workload.template:
        case {"spec": {"containers": [dict(first), *_]}}:
            return first.get("image", "")
    return None
