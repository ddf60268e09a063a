"""The object by which a live read says which kinds it was refused, so that absent is not taken for none."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import Field

from planner.cluster.kinds import KINDS
from planner.cluster.manifests import Manifest, Object
from planner.cluster.schema import Schema, TextMap

COLLECT_BUDGETS = "kubectl get poddisruptionbudgets --all-namespaces -o json > budgets.json"


class _Spec(Schema):
    unread: TextMap = Field(default_factory=dict)  # kind -> why


def listing(unread: Mapping[str, str]) -> Object:
    metadata = {"name": "cluster"}
    return {"apiVersion": "packplan/v1", "kind": "Listing", "metadata": metadata, "spec": {"unread": unread}}


def unread_kinds(manifests: Iterable[Manifest]) -> Mapping[str, str] | None:
    """Kind -> why it is missing; None unless the input comes from a live read."""
    found = next((m for m in manifests if m.kind == "Listing" and m.group == "packplan"), None)
    return None if found is None else found.spec_as(_Spec).unread


def listing_notes(manifests: Iterable[Manifest]) -> Iterator[str]:
    unread = unread_kinds(manifests) or {}
    for why in dict.fromkeys(unread.values()):
        kinds = ", ".join(KINDS[kind].plural for kind in KINDS if unread.get(kind) == why)
        yield f"Could not list {kinds} ({why}); the result is as if there were none"


def shows_all(manifests: Iterable[Manifest], kind: str) -> bool:
    """Whether the objects of `kind` were collected. Of plain files, only having some can tell."""
    manifests = list(manifests)
    unread = unread_kinds(manifests)
    return (unread is not None and kind not in unread) or any(m.kind == kind for m in manifests)
