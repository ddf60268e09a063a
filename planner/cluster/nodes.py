"""Nodes, one by one and as columns for matching against all of them at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from planner.cluster import labels as known
from planner.cluster.manifests import Manifest
from planner.cluster.metadata import WithMetadata
from planner.cluster.quantity import Amounts
from planner.cluster.schema import ResourceList, Schema, validate
from planner.cluster.selectors import (
    CORDON,
    NodeChoice,
    NodeTerm,
    Requirement,
    Selector,
    Taint,
    Toleration,
    untolerated,
)

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    name: str
    labels: Mapping[str, str]
    allocatable: Amounts
    capacity: Amounts
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    annotations: Mapping[str, str] = field(default_factory=dict)
    images: Mapping[str, int] = field(default_factory=dict)  # name -> bytes
    provider_id: str = ""

    @property
    def zone(self) -> str | None:
        return known.first_of(self.labels, known.ZONE, known.BETA_ZONE)

    @property
    def instance_type(self) -> str | None:
        return known.first_of(self.labels, known.INSTANCE_TYPE, known.BETA_INSTANCE_TYPE)

    @property
    def pool(self) -> str | None:
        return known.first_of(self.labels, *known.POOL)

    @property
    def is_control_plane(self) -> bool:
        return any(key in self.labels for key in known.CONTROL_PLANE)


def cordoned(node: Node) -> Node:
    return replace(node, unschedulable=True, taints=(*node.taints, CORDON))


class _NodeSpec(Schema):
    misplaced: ClassVar = dict.fromkeys(("allocatable", "capacity"), "under status")
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    provider_id: str = Field("", alias="providerID")


class _NodeStatus(Schema):
    capacity: ResourceList = Field(default_factory=dict)
    allocatable: ResourceList | None = None
    images: list["_Image"] = Field(default_factory=list)


class _Image(Schema):
    names: list[str] = Field(default_factory=list)
    size_bytes: int = 0


class _NodeObject(WithMetadata):
    misplaced: ClassVar = {"taints": "under spec", "labels": "under metadata", **_NodeSpec.misplaced}
    spec: _NodeSpec | None = None
    status: _NodeStatus


def read_node(manifest: Manifest) -> Node:
    node = validate(_NodeObject, manifest.body, manifest.where)
    status, spec = node.status, node.spec
    allocatable = status.capacity if status.allocatable is None else status.allocatable
    return Node(
        manifest.name,
        node.metadata.labels,
        allocatable,
        status.capacity or allocatable,
        spec.taints if spec else (),
        spec.unschedulable if spec else False,
        node.metadata.annotations,
        {name: image.size_bytes for image in status.images for name in image.names},
        spec.provider_id if spec else "",
    )


class Column(NamedTuple):
    """A label on every node. Codes count from 0; nodes without the label have the code `len(values)`."""

    codes: Ints
    values: dict[str, int]
    present: Mask


class NodeTable:
    """Answers which nodes match, once for each distinct question. Do not change the masks that it gives."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.index = {node.name: i for i, node in enumerate(nodes)}
        self.everywhere: Mask = np.ones(len(nodes), np.bool_)
        self._columns: dict[str, Column] = {}
        self._masks: dict[Any, Mask] = {}
        self._counts: dict[Any, Ints] = {}
        taint_sets: dict[tuple[Taint, ...], int] = {}
        self._taint_codes = np.array([taint_sets.setdefault(n.taints, len(taint_sets)) for n in nodes], int)
        self._taint_sets = list(taint_sets)

    def where(self, mask: Mask) -> list[Node]:
        return list(compress(self.nodes, mask.tolist()))

    def column(self, key: str) -> Column:
        if key not in self._columns:
            labels = [node.labels.get(key) for node in self.nodes]
            values = {value: i for i, value in enumerate(v for v in dict.fromkeys(labels) if v is not None)}
            codes = np.array([len(values) if value is None else values[value] for value in labels], np.int64)
            self._columns[key] = Column(codes, values, codes < len(values))
        return self._columns[key]

    def matching(self, selector: Selector) -> Mask:
        mask = self.everywhere
        for requirement in selector:
            column = self.column(requirement.key)
            mask = mask & _accepted(requirement, column.values)[column.codes]
        return mask

    def matching_term(self, term: NodeTerm) -> Mask:
        mask = self.matching(term.labels) if term.labels or term.name else ~self.everywhere
        for requirement in term.name:
            mask = mask & _accepted(requirement, self.index)[:-1]
        return mask

    def chosen(self, choice: NodeChoice) -> Mask:
        if choice not in self._masks:
            mask = self.matching(choice.selector)
            if choice.terms is not None:
                by_term = [self.matching_term(term) for term in choice.terms]
                mask = mask & np.logical_or.reduce([~self.everywhere, *by_term])
            self._masks[choice] = mask
        return self._masks[choice]

    def untolerated_count(self, tolerations: tuple[Toleration, ...], *effects: str) -> Ints:
        if (tolerations, effects) not in self._counts:
            counts = [
                sum(taint.effect in effects for taint in untolerated(taints, tolerations))
                for taints in self._taint_sets
            ]
            self._counts[tolerations, effects] = np.array(counts, np.int64).take(self._taint_codes)
        return self._counts[tolerations, effects]

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        if tolerations not in self._masks:
            self._masks[tolerations] = self.untolerated_count(tolerations, "NoSchedule", "NoExecute") == 0
        return self._masks[tolerations]


def _accepted(requirement: Requirement, codes: Mapping[str, int]) -> Mask:
    """By code, and last for an absent label."""
    if requirement.operator not in ("In", "NotIn"):
        return np.array([requirement.accepts(value) for value in (*codes, None)])
    # Host names are as many as nodes: look only at those that are named.
    accepted = np.full(len(codes) + 1, requirement.accepts(None))
    for value in codes.keys() & requirement.values:
        accepted[codes[value]] = requirement.accepts(value)
    return accepted


def any_along(mask: Mask, axis: int) -> Mask:
    """Return `mask.any(axis)` of a table, which NumPy's types would let be a single boolean."""
    return np.asarray(mask.any(axis=axis))
