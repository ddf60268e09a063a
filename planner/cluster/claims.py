"""Reads the storage objects, and decides what a pod's claims mean when the input does not show them all."""

from collections.abc import Mapping, Sequence

from planner.cluster.manifests import Manifest
from planner.cluster.podspec import PodSpec
from planner.cluster.schema import Count, Schema, Text, validate
from planner.cluster.storage import Claim, PersistentVolume, Storage, StorageCapacity, StorageClass


class _Allocatable(Schema):
    count: Count | None = None


class _Driver(Schema):
    name: str
    allocatable: _Allocatable | None = None


class _VolumeSource(Schema):
    persistent_volume_name: Text = ""


class _CsiNodeSpec(Schema):
    drivers: tuple[_Driver, ...] = ()


class _CsiDriverSpec(Schema):
    storage_capacity: bool = False


class _AttachmentSpec(Schema):
    node_name: Text
    source: _VolumeSource


def read_storage(by_kind: Mapping[str, Sequence[Manifest]]) -> Storage:
    storage = Storage(
        {
            f"{m.namespace}/{m.name}": validate(Claim, m.body, m.where)
            for m in by_kind["PersistentVolumeClaim"]
        },
        {m.name: validate(PersistentVolume, m.body, m.where) for m in by_kind["PersistentVolume"]},
        {m.name: validate(StorageClass, m.body, m.where) for m in by_kind["StorageClass"]},
        [validate(StorageCapacity, m.body, m.where) for m in by_kind["CSIStorageCapacity"]],
    )
    for manifest in by_kind["CSIDriver"]:
        if manifest.spec_as(_CsiDriverSpec).storage_capacity:
            storage.drivers_with_capacity.add(manifest.name)
    for manifest in by_kind["CSINode"]:
        storage.attach_limits[manifest.name] = {
            driver.name: driver.allocatable.count
            for driver in manifest.spec_as(_CsiNodeSpec).drivers
            if driver.allocatable and driver.allocatable.count is not None
        }
    for manifest in by_kind["VolumeAttachment"]:
        spec = manifest.spec_as(_AttachmentSpec)
        volume = storage.volumes.get(spec.source.persistent_volume_name)
        if volume and volume.attachment:
            storage.attached.setdefault(spec.node_name, set()).add(volume.attachment)
    return storage


def claims_of(spec: PodSpec, pod: str, storage: Storage, where: str) -> list[str]:
    """The keys of the pod's claims; those of ephemeral volumes are created as their controller would."""
    namespace, keys = pod.partition("/")[0], []
    for volume in spec.volumes:
        if volume.persistent_volume_claim:
            keys.append(f"{namespace}/{volume.persistent_volume_claim.claim_name}")
        elif volume.ephemeral:
            keys.append(key := f"{pod}-{volume.name}")
            if key not in storage.claims:
                template = volume.ephemeral.get("volumeClaimTemplate")
                storage.claims[key] = validate(Claim, template, where, "ephemeral.volumeClaimTemplate")
    return keys


def shown_claims(keys: Sequence[str], storage: Storage, running: bool) -> tuple[str, ...]:
    """The claims of which the input shows enough to tell where they can go.

    The others must not hold a pod back: those of a running pod evidently work, and controllers that are not
    part of the input will bind those of a workload.
    """

    def is_shown(claim: Claim) -> bool:
        if claim.is_bound:
            return claim.spec.volume_name in storage.volumes
        return storage.waits_for_consumer(claim) and not running

    for key in keys:
        claim = storage.claims.get(key)
        if claim and not claim.is_bound and claim.spec.volume_name in storage.volumes:
            storage.claims[key] = claim.bound(claim.spec.volume_name)
        elif claim and not running and not is_shown(claim) and "ReadWriteOncePod" in claim.spec.access_modes:
            # Wherever its volume will be, only one pod can use it.
            storage.volumes[key] = PersistentVolume.model_validate({"spec": {}})
            storage.claims[key] = claim.bound(key)
    return tuple(key for key in keys if key in storage.claims and is_shown(storage.claims[key]))
