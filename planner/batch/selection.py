"""Which workloads and nodes a scenario means."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, Field

from planner.batch.families import Family
from planner.batch.fields import Strict
from planner.cluster import InputError, Node
from planner.cluster.errors import suggest
from planner.cluster.schema import Labels, Text
from planner.report.words import listing

T = TypeVar("T")
# A field of a selector -> the values that an object has for it.
Traits = Mapping[str, Iterable[str | None]]
_MOST_COMPARED = 2000


class _Selector(Strict):
    misplaced: ClassVar = {"matchLabels": "to Kubernetes selectors; here it is `labels`"}
    name: Text | None = None
    """In this and the other fields, * stands for anything."""
    labels: Labels = Field(default_factory=dict)

    def wanted(self) -> dict[str, str]:
        fields = self.model_dump(exclude={"labels", "count"}, exclude_none=True)
        return fields | {f"label {key}": value for key, value in self.labels.items()}

    def _pick(self, objects: Sequence[T], traits: Callable[[T], Traits], noun: str) -> list[T]:
        wanted = self.wanted()
        found = [each for each in objects if not wanted or _has_all(traits(each), wanted)]
        if not found:
            raise InputError(f"matches no {noun}: {_why_none(wanted, [traits(each) for each in objects])}")
        return found


class WorkloadSelector(_Selector):
    """Workloads, and pods without one, that have all of these. `labels` are theirs or their pods'."""

    namespace: Text | None = None
    kind: Text | None = None

    def pick(self, families: Sequence[Family], daemons: bool = True) -> list[Family]:
        """There has to be one. DaemonSets are never meant by a selector that says nothing."""
        if daemons and self.wanted():
            return self._pick(families, _family_traits, "workload")
        others = [family for family in families if not family.is_daemon]
        return self._pick(others, _family_traits, "workload with replicas")


class NodeSelector(_Selector):
    """Nodes that have all of these."""

    zone: Text | None = None
    type: Text | None = None
    pool: Text | None = None

    def pick(self, nodes: Sequence[Node]) -> list[Node]:
        """There has to be one."""
        return self._pick(nodes, _node_traits, "node")


def by_name(selector: Any) -> BeforeValidator:
    """For a selector that may be just a name."""
    return BeforeValidator(
        lambda value: {"name": value} if isinstance(value, str | int) else value,
        json_schema_input_type=selector | str,
    )


Workloads = Annotated[WorkloadSelector, by_name(WorkloadSelector)]
Nodes = Annotated[NodeSelector, by_name(NodeSelector)]


def _family_traits(family: Family) -> Traits:
    names = [owner.name for owner in family.owners]
    return {
        "namespace": [family.namespace],
        "kind": [owner.kind for owner in family.owners],
        "name": names + [f"{family.namespace}/{name}" for name in names],
        **{f"label {key}": values for key, values in family.labels.items()},
    }


def _node_traits(node: Node) -> Traits:
    labels = {f"label {key}": [value] for key, value in node.labels.items()}
    return {
        "name": [node.name],
        "zone": [node.zone],
        "type": [node.instance_type],
        "pool": [node.pool],
        **labels,
    }


def _has_all(traits: Traits, wanted: Mapping[str, str]) -> bool:
    return all(
        any(value is not None and fnmatchcase(value, pattern) for value in traits.get(field, ()))
        for field, pattern in wanted.items()
    )


def _why_none(wanted: Mapping[str, str], everything: Sequence[Traits]) -> str:
    if not everything:
        return "the input has none"
    for field, pattern in wanted.items():
        if any(_has_all(traits, {field: pattern}) for traits in everything):
            continue
        values = list(dict.fromkeys(v for traits in everything for v in traits.get(field, ()) if v))
        if not values:
            keys = {key.removeprefix("label ") for traits in everything for key in traits if " " in key}
            return f"none has a {field}{suggest(field[6:], sorted(keys)) if ' ' in field else ''}"
        hint = suggest(pattern, values[:_MOST_COMPARED]) or f" (there are {listing(values, 6)})"
        return f"none has the {field} {pattern!r}{hint}"
    return f"none has {' together with '.join(f'the {field} {value!r}' for field, value in wanted.items())}"
