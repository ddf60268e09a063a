"""Reads what planning needs from a running cluster."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from planner.cluster.errors import InputError
from planner.cluster.kinds import KINDS
from planner.cluster.live import ApiServer, Kubeconfig, Refusal
from planner.cluster.manifests import Manifest, Object
from planner.cluster.snapshot_fields import KEPT
from planner.cluster.snapshot_listing import listing, listing_notes

_ESSENTIAL = ("Node", "Pod")
_EXCUSES = {403: "forbidden", 404: "not served by this cluster"}


class Snapshot(BaseModel):
    """A Kubernetes List. Any job takes its `manifests`, or a file that it is saved in."""

    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)

    api_version: Literal["v1"] = Field("v1", serialization_alias="apiVersion")
    kind: Literal["List"] = "List"
    items: list[dict[str, Any]]

    @property
    def manifests(self) -> list[Manifest]:
        return [_manifest(item) for item in self.items]

    @property
    def notes(self) -> list[str]:
        return list(listing_notes(self.manifests))


def snapshot(kubeconfig: Kubeconfig = None, context: str | None = None) -> Snapshot:
    """The cluster's objects without Secrets, environment values or command lines. This only reads."""
    return read_cluster(ApiServer(kubeconfig, context))


def read_cluster(server: ApiServer) -> Snapshot:
    items: list[Object] = []
    unread: dict[str, str] = {}
    # Pods change fastest, so they are read last.
    for kind in sorted(KEPT, key=lambda kind: kind == "Pod"):
        try:
            items += server.list_all(kind)
        except Refusal as refusal:
            if refusal.status not in _EXCUSES:
                raise
            if kind in _ESSENTIAL:
                raise InputError(f"cannot plan without {KINDS[kind].plural}: {refusal}") from None
            unread[kind] = _EXCUSES[refusal.status]
    return Snapshot.model_construct(items=[listing(unread), *items, *_missing_priority_classes(items)])


def _missing_priority_classes(items: list[Object]) -> Iterator[Object]:
    """Templates may name a class that is forbidden or deleted. Its value shows in running pods, or is 0."""
    values: dict[str, int] = {}
    for item in items:
        spec = item.get("spec", {})
        spec = spec.get("jobTemplate", {}).get("spec", spec)
        spec = spec.get("template", {}).get("spec", spec)
        if name := spec.get("priorityClassName"):
            values[name] = spec.get("priority", values.get(name, 0))
    listed = {item["metadata"]["name"] for item in items if item["kind"] == "PriorityClass"}
    for name in sorted(values.keys() - listed):
        if not name.startswith("system-"):
            head = {"apiVersion": KINDS["PriorityClass"].api_version, "kind": "PriorityClass"}
            yield {**head, "metadata": {"name": name}, "value": values[name]}


def _manifest(item: Object) -> Manifest:
    metadata, group = item["metadata"], item["apiVersion"].rpartition("/")[0]
    return Manifest(item["kind"], group, metadata.get("namespace", ""), metadata["name"], item, "the cluster")
