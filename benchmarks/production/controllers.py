"""A workload's own object, and the objects that its controller has made from it."""

from benchmarks.cases import ZONES, Obj
from benchmarks.production.companions import add_companions
from benchmarks.production.dump import Dump
from benchmarks.production.identifiers import name_suffix
from benchmarks.production.nodes import Node, in_group
from benchmarks.production.pods import PodFactory
from benchmarks.production.templates import labels_of, pod_template, selector_of
from benchmarks.production.volumes import add_bound_claim, claim_spec
from benchmarks.production.workload import Workload

# A CronJob names each Job after its scheduled time, in minutes since 1970.
LAST_RUN_MINUTE = 29980000
MINUTES_PER_DAY = 1440


def add_workload(dump: Dump, pods: PodFactory, workload: Workload, fleet: list[Node]) -> None:
    match workload.kind:
        case "DaemonSet":
            _add_daemon_set(dump, pods, workload)
        case "Deployment":
            _add_deployment(dump, pods, workload)
        case "StatefulSet":
            _add_stateful_set(dump, pods, workload)
        case "CronJob":
            _add_cron_job(dump, pods, workload, fleet)
    add_companions(dump, workload)


def _add_owner(dump: Dump, workload: Workload, spec: Obj, status: Obj) -> Obj:
    labels = labels_of(workload)
    return dump.add(workload.kind, workload.name, workload.namespace, labels, spec=spec, status=status)


def _replica_status(workload: Workload) -> Obj:
    return {"replicas": workload.replicas, "readyReplicas": workload.ready_replicas}


def _add_daemon_set(dump: Dump, pods: PodFactory, workload: Workload) -> None:
    spec = {"selector": selector_of(workload), "template": pod_template(workload)}
    status = {"desiredNumberScheduled": workload.ready_replicas, "numberReady": workload.ready_replicas}
    daemon_set = _add_owner(dump, workload, spec, status)
    labels = {"controller-revision-hash": name_suffix(dump.rng, 10), "pod-template-generation": "1"}
    for node in workload.placement:
        pods.add(workload, daemon_set, node, labels)


def _add_deployment(dump: Dump, pods: PodFactory, workload: Workload) -> None:
    spec = {
        "replicas": workload.replicas,
        "selector": selector_of(workload),
        "template": pod_template(workload),
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
    }
    deployment = _add_owner(dump, workload, spec, _replica_status(workload))
    old_revisions = dump.rng.randint(0, 2)
    for revision in range(1, old_revisions + 1):
        _add_replica_set(dump, workload, deployment, revision, replicas=0)
    replica_set = _add_replica_set(dump, workload, deployment, old_revisions + 1, workload.replicas)
    for node in workload.placement:
        pods.add(workload, replica_set, node, replica_set["metadata"]["labels"])


def _add_replica_set(dump: Dump, workload: Workload, deployment: Obj, revision: int, replicas: int) -> Obj:
    template_hash = name_suffix(dump.rng, 10)
    template, selector = pod_template(workload), selector_of(workload)
    template["metadata"]["labels"]["pod-template-hash"] = template_hash
    selector["matchLabels"]["pod-template-hash"] = template_hash
    if replicas == 0:
        template["spec"]["containers"][0]["image"] += f"-old{revision - 1}"
    return dump.add(
        "ReplicaSet",
        f"{workload.name}-{template_hash}",
        workload.namespace,
        template["metadata"]["labels"],
        owner=deployment,
        annotations={"deployment.kubernetes.io/revision": str(revision)},
        spec={"replicas": replicas, "selector": selector, "template": template},
        status={"replicas": replicas},
    )


def _add_stateful_set(dump: Dump, pods: PodFactory, workload: Workload) -> None:
    revision = f"{workload.name}-{name_suffix(dump.rng, 10)}"
    spec = {
        "replicas": workload.replicas,
        "serviceName": workload.name,
        "selector": selector_of(workload),
        "template": pod_template(workload),
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec(workload)}],
    }
    stateful_set = _add_owner(dump, workload, spec, _replica_status(workload))
    for ordinal, node in enumerate(workload.placement):
        name = f"{workload.name}-{ordinal}"
        claim = f"data-{name}"
        add_bound_claim(dump, workload, claim, node.zone if node else ZONES[ordinal % len(ZONES)])
        labels = {
            "controller-revision-hash": revision,
            "statefulset.kubernetes.io/pod-name": name,
            "apps.kubernetes.io/pod-index": str(ordinal),
        }
        pods.add(workload, stateful_set, node, labels, name=name, claim=claim)


def _add_cron_job(dump: Dump, pods: PodFactory, workload: Workload, fleet: list[Node]) -> None:
    """Add the CronJob, its finished Job of last night, and the Job that runs now if there is one."""
    rng = dump.rng
    spec = {
        "schedule": f"{rng.randrange(60)} {rng.randrange(24)} * * *",
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {"spec": {"template": pod_template(workload)}},
    }
    cron_job = _add_owner(dump, workload, spec, status={})

    def add_job(name: str, status: Obj) -> Obj:
        spec = {"parallelism": 1, "completions": 1, "template": pod_template(workload)}
        return dump.add(
            "Job", name, workload.namespace, labels_of(workload), cron_job, spec=spec, status=status
        )

    name = f"{workload.name}-{LAST_RUN_MINUTE}"
    job = add_job(name, {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]})
    pod_name = f"{name}-{name_suffix(rng, 5)}"
    last_node = rng.choice(in_group(fleet, workload.node_group))
    pods.add(workload, job, last_node, {"job-name": name}, name=pod_name, phase="Succeeded")

    if workload.placement:
        name = f"{workload.name}-{LAST_RUN_MINUTE + MINUTES_PER_DAY}"
        job = add_job(name, {"active": 1})
        reference = {
            "kind": "Job",
            "name": name,
            "namespace": workload.namespace,
            "uid": job["metadata"]["uid"],
        }
        cron_job["status"]["active"] = [reference]
        pods.add(workload, job, workload.placement[0], {"job-name": name})
