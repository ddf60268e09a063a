"""Checks that a trial needs no volume to be provisioned."""

from tests.realkube.control_plane import Obj, key, namespace
from tests.realkube.workloads import Workload


def require_bound_claims(workloads: list[Workload], objects: list[Obj]) -> None:
    """Refuse a workload that needs a new volume. No provisioner runs, so its pods would never start."""
    bound = {
        key(obj)
        for obj in objects
        if obj["kind"] == "PersistentVolumeClaim" and obj["spec"].get("volumeName")
    }
    for workload in workloads:
        for claim in _claim_names(workload.controller):
            if f"{namespace(workload.controller)}/{claim}" not in bound:
                raise ValueError(f"{workload.name} needs the claim {claim}, which is not bound to a volume.")


def _claim_names(controller: Obj) -> list[str]:
    spec = controller["spec"]
    volumes = spec["template"]["spec"].get("volumes") or []
    names = [
        each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each
    ]
    first = (spec.get("ordinals") or {}).get("start", 0)
    for template in spec.get("volumeClaimTemplates") or []:
        prefix = f"{template['metadata']['name']}-{controller['metadata']['name']}"
        names += [f"{prefix}-{ordinal}" for ordinal in range(first, first + spec["replicas"])]
    return names
