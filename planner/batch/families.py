"""A workload together with all that descends from it, which is what a scenario scales or removes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from planner.cluster import Cluster, Pod
from planner.cluster import labels as known
from planner.cluster.custom_resources import custom_workloads
from planner.cluster.kinds import is_built_in
from planner.cluster.manifests import Manifest
from planner.cluster.metadata import Owner, metadata_of
from planner.cluster.workloads import WORKLOAD_KINDS, Workload, read_workload

_Key = tuple[str, Owner]


@dataclass(eq=False)
class Family:
    namespace: str
    owners: list[Owner]  # by which it can be selected, from the top down
    labels: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    manifests: list[Manifest] = field(default_factory=list)  # without those of its pods
    workloads: list[Workload] = field(default_factory=list)  # those that say how many pods there are to be
    pods: list[Pod] = field(default_factory=list)  # that exist or are still to be made
    is_daemon: bool = False

    def add(self, owner: Owner, labels: Mapping[str, str]) -> None:
        if owner not in self.owners:
            self.owners.append(owner)
        for key, value in labels.items():
            self.labels[key].add(value)
        self.is_daemon |= owner.kind == "DaemonSet"


def families_of(cluster: Cluster) -> list[Family]:
    """A pod without an owner is a family of its own. Mirror pods belong to their node, and so to none."""
    makers = {
        (m.namespace, Owner(m.kind, m.name)): m
        for m in cluster.manifests
        if (m.kind in WORKLOAD_KINDS if m.is_core else not is_built_in(m.group) and custom_workloads(m) != [])
    }
    parents = {key: parent for key, m in makers.items() if (parent := metadata_of(m).controller)}
    families: dict[_Key, Family] = {}

    def family(namespace: str, owner: Owner) -> Family:
        seen = {owner}
        while (parent := parents.get((namespace, owner))) and parent not in seen:
            seen.add(owner := parent)
        return families.setdefault((namespace, owner), Family(namespace, [owner]))

    for pod in cluster.pods:
        if not pod.cls.is_mirror:
            owner = _owner(pod, makers)
            home = family(pod.cls.namespace, owner)
            if not home.pods or home.pods[-1].cls is not pod.cls:
                home.add(pod.cls.controller or owner, pod.cls.labels)
            home.pods.append(pod)
    operated = {(namespace, parent) for (namespace, _), parent in parents.items()}
    for (namespace, owner), manifest in makers.items():
        home = family(namespace, owner)
        home.add(owner, metadata_of(manifest).labels)
        home.manifests.append(manifest)
        if manifest.is_core:
            parent = parents.get((namespace, owner))
            if not (parent and parent.kind == "Deployment" and (namespace, parent) in makers):
                home.workloads.append(read_workload(manifest))
        elif (namespace, owner) not in operated:
            home.workloads += custom_workloads(manifest) or []
    return list(families.values())


def _owner(pod: Pod, makers: Mapping[_Key, Manifest]) -> Owner:
    """A dump of pods alone names ReplicaSets, where users think of Deployments."""
    if pod.cls.owner is None:
        return Owner("Pod", pod.name)
    owner = Owner(*pod.cls.owner.split("/", 1))
    stem, _, suffix = owner.name.rpartition("-")
    is_revision = owner.kind == "ReplicaSet" and suffix == pod.cls.labels.get(known.TEMPLATE_HASH)
    return Owner("Deployment", stem) if is_revision and (pod.cls.namespace, owner) not in makers else owner
