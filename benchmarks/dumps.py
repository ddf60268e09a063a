"""A synthetic running cluster, as heavy as `kubectl get -o json` prints one."""

import random
from collections.abc import Iterator

import planner
from benchmarks.cases import ZONE, Obj, services

DRIVER = "ebs.csi.aws.com"


def running_cluster(apps: int, seed: int = 0) -> list[Obj]:
    """All workloads' requests differ, each pod has a real pod's bulk, and one app in ten has volumes."""
    rng = random.Random(seed)
    objects = list(services(apps, max(3, apps * 2 // 5), as_pods=True, seed=seed))
    for owner in (o for o in objects if o["kind"] == "ReplicaSet"):
        # Its pods share this spec.
        requests = owner["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
        requests["cpu"] = f"{int(requests['cpu'][:-1]) + rng.randrange(40)}m"
        requests["memory"] = str(int(requests["memory"][:-2]) * 2**20 + rng.randrange(2**24))
    placed = {each.pod.partition("/")[2]: each.node for each in planner.schedule(objects).placements}
    zones = {o["metadata"]["name"]: o["metadata"]["labels"][ZONE] for o in objects if o["kind"] == "Node"}
    found = [o for o in objects if o["kind"] != "Pod"]
    drivers = [{"name": DRIVER, "nodeID": "i", "allocatable": {"count": 25}}]
    found += [_object("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers}) for name in zones]
    for pod in objects:
        if pod["kind"] == "Pod" and (node := placed.get(name := pod["metadata"]["name"])):
            found.append(heavy := _heavy(pod, node, f"{rng.getrandbits(128):032x}"))
            if name.split("-")[1].endswith("7"):
                heavy["spec"]["volumes"].append(
                    {"name": "data", "persistentVolumeClaim": {"claimName": name}}
                )
                found += _volume(name, zones[node])
    return found


def _object(version: str, kind: str, name: str, **fields: object) -> Obj:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def _volume(name: str, zone: str) -> Iterator[Obj]:
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
    spec = {
        "csi": {"driver": DRIVER, "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    yield _object("v1", "PersistentVolume", name, spec=spec)
    yield _object("v1", "PersistentVolumeClaim", name, spec={"volumeName": name})


def _heavy(pod: Obj, node: str, uid: str) -> Obj:
    when, token = "2026-01-01T00:00:00Z", f"kube-api-access-{uid[:5]}"
    probe = {
        "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
        "periodSeconds": 10,
        "timeoutSeconds": 1,
    }
    container = pod["spec"]["containers"][0] | {
        "env": [{"name": f"SETTING_{i}", "value": f"value-{i}"} for i in range(20)],
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": token}],
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "ca"}},
    ]
    grace = {"effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 300}
    spec = pod["spec"] | {
        "containers": [container],
        "nodeName": node,
        "priority": 0,
        "tolerations": [grace | {"key": f"node.kubernetes.io/{key}"} for key in ("not-ready", "unreachable")],
        "volumes": [{"name": token, "projected": {"sources": sources}}],
    }
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    resources = container["resources"]
    status = {
        "phase": "Running",
        "startTime": when,
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": when} for kind in kinds],
        "containerStatuses": [
            {
                "name": "main",
                "containerID": f"containerd://{uid * 2}",
                "resources": resources,
                "allocatedResources": resources["requests"],
            }
        ],
    }
    metadata = pod["metadata"] | {
        "uid": uid,
        "creationTimestamp": when,
        "annotations": {"checksum/config": uid * 2},
    }
    return pod | {"metadata": metadata, "spec": spec, "status": status}
