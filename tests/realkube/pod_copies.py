"""Copies of existing pods that the API server accepts as new ones."""

import copy

from tests.realkube.control_plane import Obj


def bound_copy(pod: Obj) -> Obj:
    """Return a pod to create in the place of `pod`, on the same node."""
    return {**pod, "spec": replacement_spec(pod) | {"nodeName": pod["spec"]["nodeName"]}, "status": {}}


def replacement_spec(pod: Obj) -> Obj:
    """Return a spec for a new, unbound pod that is scheduled by the same rules as `pod`."""
    spec = copy.deepcopy(pod["spec"])
    for field in ("nodeName", "ephemeralContainers"):
        spec.pop(field, None)
    _drop_merged_label_keys([spec.get("affinity"), spec.get("topologySpreadConstraints")])
    return spec


def _drop_merged_label_keys(value: object) -> None:
    """The API server merges matchLabelKeys into a pod's selectors, and refuses to do so a second time."""
    if isinstance(value, list):
        for item in value:
            _drop_merged_label_keys(item)
    elif isinstance(value, dict):
        expressions = (value.get("labelSelector") or {}).get("matchExpressions") or []
        merged = {expression["key"] for expression in expressions}
        for field in value.keys() & {"matchLabelKeys", "mismatchLabelKeys"}:
            value[field] = [name for name in value[field] if name not in merged]
        _drop_merged_label_keys(list(value.values()))
