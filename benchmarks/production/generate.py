"""Generates the parts of the cluster in order."""

from random import Random
from typing import NamedTuple

from benchmarks.cases import Obj
from benchmarks.production.cluster_scoped import add_cluster_scoped_objects
from benchmarks.production.controllers import add_workload
from benchmarks.production.dump import Dump
from benchmarks.production.gitops import gitops_files
from benchmarks.production.microservices import microservices
from benchmarks.production.nodes import MIN_NODES, add_nodes
from benchmarks.production.placement import place_pods
from benchmarks.production.pods import MeshEmptyDir, PodFactory
from benchmarks.production.standard_workloads import standard_workloads


class Production(NamedTuple):
    objects: list[Obj]  # the items of `kubectl get ... -A -o json`
    pod_metrics: Obj  # the PodMetricsList of metrics.k8s.io
    gitops: dict[str, list[Obj]]  # the manifests of a GitOps repository, by file stem


def production(
    nodes: int = 60, seed: int = 1, cpu: float = 0.52, mesh_empty_dir: MeshEmptyDir = "disk"
) -> Production:
    """Generate a running cluster of `nodes` nodes, but at least 12.

    `cpu` is the share of the general and spot nodes' CPU that pods should request. `mesh_empty_dir` is
    the medium of the emptyDirs that come with the Istio sidecar.
    """
    rng = Random(seed)
    dump = Dump(rng)
    fleet = add_nodes(dump, max(MIN_NODES, nodes))
    add_cluster_scoped_objects(dump)
    workloads = standard_workloads(rng, fleet)
    workloads += microservices(rng, fleet, workloads, cpu)
    place_pods(rng, fleet, workloads)

    pods = PodFactory(dump, mesh_empty_dir)
    for workload in workloads:
        add_workload(dump, pods, workload, fleet)
    pod_metrics = {
        "kind": "PodMetricsList",
        "apiVersion": "metrics.k8s.io/v1beta1",
        "metadata": {},
        "items": pods.metrics,
    }
    return Production(dump.objects, pod_metrics, gitops_files(dump.objects))
