"""The EBS volumes of a StatefulSet's pods."""

from benchmarks.cases import ZONE, Obj
from benchmarks.production.cluster_scoped import STORAGE_CLASS
from benchmarks.production.dump import Dump
from benchmarks.production.identifiers import hex_digits, uid
from benchmarks.production.nodes import EBS_DRIVER
from benchmarks.production.workload import Workload


def claim_spec(workload: Workload) -> Obj:
    return {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": STORAGE_CLASS,
        "resources": {"requests": {"storage": f"{workload.volume_gibibytes}Gi"}},
    }


def add_bound_claim(dump: Dump, workload: Workload, name: str, zone: str) -> None:
    """Add a PersistentVolumeClaim, and the PersistentVolume in `zone` that it is bound to."""
    volume_name = f"pvc-{uid(dump.rng)}"
    claim = dump.add(
        "PersistentVolumeClaim",
        name,
        workload.namespace,
        labels={"app": workload.name},
        annotations={"pv.kubernetes.io/bind-completed": "yes"},
        spec={**claim_spec(workload), "volumeName": volume_name},
        status={"phase": "Bound"},
    )
    in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    spec = {
        "capacity": {"storage": f"{workload.volume_gibibytes}Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": STORAGE_CLASS,
        "csi": {"driver": EBS_DRIVER, "volumeHandle": f"vol-{hex_digits(dump.rng, 17)}"},
        "claimRef": {
            "kind": "PersistentVolumeClaim",
            "namespace": workload.namespace,
            "name": name,
            "uid": claim["metadata"]["uid"],
        },
        "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
    }
    dump.add("PersistentVolume", volume_name, spec=spec, status={"phase": "Bound"})
