"""Finds the pod classes that a selector matches, without trying it on all of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from planner.cluster.pods import AffinityTerm, PodClass
from planner.cluster.selectors import Selector, matches

Group = frozenset[PodClass]
NOBODY: Group = frozenset()


class Aim(NamedTuple):
    """A term of other pods, seen from a class that it matches."""

    carriers: Group
    topology_key: str
    weight: int


class PodIndex:
    def __init__(
        self, classes: Iterable[PodClass], namespace_labels: Mapping[str, Mapping[str, str]]
    ) -> None:
        self.classes = list(dict.fromkeys(classes))
        self._by_label: dict[tuple[str, str], list[PodClass]] = defaultdict(list)
        self._by_namespace: dict[str, list[PodClass]] = defaultdict(list)
        for cls in self.classes:
            self._by_namespace[cls.namespace].append(cls)
            for label in cls.labels.items():
                self._by_label[label].append(cls)
        self._namespace_labels = {
            name: {**namespace_labels.get(name, {}), "kubernetes.io/metadata.name": name}
            for name in self._by_namespace
        }
        self._selected: dict[tuple[tuple[str, ...], Selector], Group] = {}
        self._required: dict[tuple[AffinityTerm, ...], Group] = {}
        self._terminating = frozenset(cls for cls in self.classes if cls.terminating)
        self._lasting: dict[Group, Group] = {}

    def with_classes(self, classes: Iterable[PodClass]) -> "PodIndex":
        """Return an index that has these classes too. They must be in namespaces that this one knows."""
        return PodIndex([*self.classes, *classes], self._namespace_labels)

    def select(self, namespaces: tuple[str, ...], selector: Selector | None) -> Group:
        if selector is None:
            return NOBODY
        if (group := self._selected.get((namespaces, selector))) is None:
            group = self._selected[namespaces, selector] = frozenset(
                cls
                for classes in self._shortlist(namespaces, selector)
                for cls in classes
                if cls.namespace in namespaces and matches(selector, cls.labels)
            )
        return group

    def matched_by(self, term: AffinityTerm, incoming: bool = False) -> Group:
        """`incoming` is for the terms of the pod being placed, which the scheduler reads more widely.

        It also tries their namespace selector on no labels at all, so one made only of NotIn and DoesNotExist
        takes in every namespace.
        """
        namespaces = term.namespaces
        if (selector := term.namespace_selector) is not None:
            everywhere = incoming and matches(selector, {})
            spaces = self._namespace_labels.items()
            namespaces += tuple(name for name, labels in spaces if everywhere or matches(selector, labels))
        return self.select(namespaces, term.selector)

    def required_by(self, cls: PodClass) -> Group:
        """Only pods that match all of its required affinity terms at once count for any of them."""
        if cls.affinity not in self._required:
            groups = [self.matched_by(term, incoming=True) for term in cls.affinity]
            self._required[cls.affinity] = frozenset.intersection(*groups)
        return self._required[cls.affinity]

    def without_terminating(self, group: Group) -> Group:
        if self._terminating and group not in self._lasting:
            self._lasting[group] = group - self._terminating
        return self._lasting.get(group, group)

    @cached_property
    def repelling(self) -> Mapping[PodClass, Sequence[Aim]]:
        """For each class, the required anti-affinity terms that match it."""
        return self._aims((cls, 0, term) for cls in self.classes for term in cls.anti_affinity)

    @cached_property
    def requiring(self) -> Mapping[PodClass, Sequence[Aim]]:
        """For each class, the required affinity terms that match it."""
        return self._aims((cls, 0, term) for cls in self.classes for term in cls.affinity)

    @cached_property
    def preferring(self) -> Mapping[PodClass, Sequence[Aim]]:
        """For each class, the preferred affinity and anti-affinity terms that match it."""
        return self._aims((cls, *weighted) for cls in self.classes for weighted in cls.preferred_pods)

    def _aims(self, terms: Iterable[tuple[PodClass, int, AffinityTerm]]) -> Mapping[PodClass, Sequence[Aim]]:
        carriers: dict[tuple[AffinityTerm, int, int], list[PodClass]] = defaultdict(list)
        repeats: Counter[tuple[PodClass, int, AffinityTerm]] = Counter()
        for cls, weight, term in terms:
            repeats[cls, weight, term] += 1  # a term that a pod lists twice scores twice
            carriers[term, weight, repeats[cls, weight, term]].append(cls)
        aims: dict[PodClass, list[Aim]] = defaultdict(list)
        for (term, weight, _), classes in carriers.items():
            aim = Aim(frozenset(classes), term.topology_key, weight)
            for target in self.matched_by(term):
                aims[target].append(aim)
        return dict(aims)

    def _shortlist(self, namespaces: tuple[str, ...], selector: Selector) -> Collection[list[PodClass]]:
        options = [[self._by_namespace.get(name, []) for name in namespaces]]
        for key, operator, values in selector:
            if operator == "In":
                options.append([self._by_label.get((key, value), []) for value in values])
        return min(options, key=lambda lists: sum(map(len, lists)))
