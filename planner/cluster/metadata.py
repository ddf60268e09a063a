"""Object metadata."""

from typing import ClassVar, NamedTuple

from pydantic import Field

from planner.cluster.homes import HOMES
from planner.cluster.manifests import Manifest
from planner.cluster.schema import Labels, Schema, Text, TextMap, validate


class Owner(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class OwnerReference(Schema):
    kind: str
    name: Text
    controller: bool | None = None


class Metadata(Schema):
    misplaced: ClassVar = HOMES | {"spec": "beside metadata"}
    namespace: Text = ""
    labels: Labels = Field(default_factory=dict)
    annotations: TextMap = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    deletion_timestamp: object = None

    @property
    def controller(self) -> Owner | None:
        """The controlling owner; hand-written files often leave out the flag of the only one."""
        owners = sorted(self.owner_references, key=lambda owner: not owner.controller)
        return Owner(owners[0].kind, owners[0].name) if owners and owners[0].controller is not False else None


class WithMetadata(Schema):
    metadata: Metadata = Field(default_factory=lambda: Metadata())


def metadata_of(manifest: Manifest) -> Metadata:
    return validate(Metadata, manifest.body.get("metadata") or {}, manifest.where, "metadata")
