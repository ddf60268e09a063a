"""A plan's placements as v1 Binding objects."""

from planner.cluster import Cluster, InputError
from planner.planning.bind import binding
from planner.report.formats import to_yaml
from planner.results.plan import Plan


def bindings(plan: Plan, cluster: Cluster) -> str:
    if not plan.placements:
        raise InputError("--as bindings: the plan places no pod")
    existing = {f"{m.namespace}/{m.name}" for m in cluster.manifests if m.is_core and m.kind == "Pod"}
    running = {pod.key for pod in cluster.bound}
    cautions = {
        "Pods that are bound already, and have to be recreated unbound first": sum(
            each.pod in running for each in plan.placements
        ),
        "Pods that a workload has yet to create, perhaps under other names": sum(
            each.pod not in existing for each in plan.placements
        ),
        "Pods that the plan preempts, and that have to be deleted first": len(plan.preempted),
        "Pods with a claim that is not bound, whose volume a Binding does not provision": sum(
            not all(cluster.storage.claims[key].is_bound for key in pod.cls.claims)
            for each in plan.placements
            if (pod := cluster.pod_named.get(each.pod))
        ),
    }
    head = "# For `kubectl create -f`. A Binding passes no filter, so use these while the input is current.\n"
    head += "".join(f"# Caution: {what}: {number:,}\n" for what, number in cautions.items() if number)
    return head + to_yaml(binding(each) for each in plan.placements)
