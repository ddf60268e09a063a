"""A scenario to the cluster that its job runs on.

All that it brings is added first, then all that it scales or takes away. So the order of the axes does not
matter, and each selector can be checked beforehand against what there is to select.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from planner.batch.draft import Draft
from planner.batch.families import Family, families_of
from planner.batch.library import Entry, Library, at, digest
from planner.batch.new_nodes import add_daemon_pods, copy_nodes, use_fleet
from planner.batch.scaling import Scaled, check_size, scale
from planner.batch.scenarios import Scenario
from planner.batch.selection import NodeSelector, WorkloadSelector
from planner.batch.study import Scale
from planner.cluster import Cluster, InputError, load
from planner.cluster.manifests import Manifest, read_manifests
from planner.version import __version__

_MOST_STOCKS = 4


class _Stock:
    """The inputs with all that a scenario adds to them."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._picked: dict[str, list[Family]] = {}

    @cached_property
    def _families(self) -> list[Family]:
        return families_of(self.cluster)

    def pick(self, selector: WorkloadSelector, daemons: bool = True) -> list[Family]:
        if (key := repr((selector.wanted(), daemons))) not in self._picked:
            self._picked[key] = selector.pick(self._families, daemons)
        return self._picked[key]


class _Selected(NamedTuple):
    removed: set[Family]
    scaled: Scaled
    lost_nodes: set[str]


class Stage:
    def __init__(self, library: Library) -> None:
        self.library = library
        self._stocks: dict[str, _Stock] = {}

    def fingerprint(self, scenario: Scenario) -> str:
        """Of all that its result depends on. This reads the files that it names."""
        options = {name: entry.digest for name, entry in self.library.options(scenario).items()}
        cluster = [self._stock_key(scenario), _edits_key(scenario)]
        return digest([__version__, scenario.job, sorted(options.items()), cluster])

    def check(self, scenarios: Sequence[Scenario]) -> None:
        """Raises what staging would, without the work of it."""
        distinct: dict[str, dict[object, Scenario]] = defaultdict(dict)
        for each in scenarios:
            distinct[self._stock_key(each)].setdefault((_edits_key(each), each.job), each)
        for scenario in (each for alike in distinct.values() for each in alike.values()):
            stock = self._stock(scenario)
            check_size(_select(stock, scenario).scaled)
            if scenario.job in ("check", "schedule", "optimize", "compare", "consolidate"):
                stock.cluster.require_nodes()

    def cluster(self, scenario: Scenario) -> Cluster:
        stock = self._stock(scenario)
        selected, draft = _select(stock, scenario), Draft(stock.cluster)
        for family in selected.removed:
            for manifest in family.manifests:
                draft.drop(manifest)
            for pod in family.pods:
                draft.drop_pod(pod)
        scale(draft, selected.scaled)
        draft.drop_nodes(selected.lost_nodes)
        return load(draft.manifests)

    def _files(self, scenario: Scenario) -> tuple[list[Entry], list[Entry], list[Entry]]:
        """Its inputs, its fleet if it has one, and what it adds."""

        def read(role: str, sources: Sequence[tuple[str, Any]]) -> list[Entry]:
            entries = []
            for path, source in sources:
                with at(path):
                    entries.append(self.library.get(role, source))
            return entries

        (path, inputs), fleet = scenario.last("inputs"), scenario.last("fleet")
        if not inputs:
            raise InputError("inputs: missing; list the files or folders to plan for")
        return (
            read("manifests", [(f"{path}[{number}]", each) for number, each in enumerate(inputs)]),
            read("fleet", [fleet] if fleet[1] else []),
            read("manifests", scenario.entries("add")),
        )

    def _stock_key(self, scenario: Scenario) -> str:
        files = [[entry.digest for entry in entries] for entries in self._files(scenario)]
        return digest([files, [repr(entry) for _, entry in scenario.entries("add_nodes")]])

    def _stock(self, scenario: Scenario) -> _Stock:
        key = self._stock_key(scenario)
        if key not in self._stocks:
            if len(self._stocks) == _MOST_STOCKS:
                self._stocks.popitem()
            self._stocks[key] = _Stock(self._with_additions(scenario))
        return self._stocks[key]

    def _with_additions(self, scenario: Scenario) -> Cluster:
        inputs, fleets, added = self._files(scenario)
        cluster = load(_joined(inputs))
        if fleets or added:
            draft = Draft(cluster)
            for fleet in fleets:
                use_fleet(draft, fleet.content)
            for manifest in read_manifests([*draft.manifests, *_joined(added)]):
                draft.add(manifest)
            cluster = _finished(draft)
        for path, wanted in scenario.entries("add_nodes"):
            with at(f"{path}.like"):
                copy_nodes(draft := Draft(cluster), wanted)
            cluster = _finished(draft)
        return cluster


def _edits_key(scenario: Scenario) -> str:
    fields = ("remove", "scale", "lose_zone", "remove_nodes")
    return repr([[entry for _, entry in scenario.entries(field)] for field in fields])


def _joined(entries: Sequence[Entry]) -> list[Manifest]:
    return [manifest for entry in entries for manifest in entry.content]


def _finished(draft: Draft) -> Cluster:
    add_daemon_pods(draft)
    return load(draft.manifests)


def _select(stock: _Stock, scenario: Scenario) -> _Selected:
    removed: set[Family] = set()
    scaled: dict[Family, list[Scale]] = defaultdict(list)
    for path, selector in scenario.entries("remove"):
        with at(path):
            removed.update(stock.pick(selector))
    for path, entry in scenario.entries("scale"):
        with at(f"{path}.select"):
            for family in stock.pick(entry.select, daemons=bool(entry.requests or entry.cpu or entry.memory)):
                if family not in removed:
                    scaled[family].append(entry)
    return _Selected(removed, scaled, _lost_nodes(stock.cluster, scenario))


def _lost_nodes(cluster: Cluster, scenario: Scenario) -> set[str]:
    lost: set[str] = set()
    for path, zone in scenario.entries("lose_zone"):
        with at(path):
            lost.update(node.name for node in NodeSelector(zone=zone).pick(cluster.nodes))
    for path, selector in scenario.entries("remove_nodes"):
        with at(path):
            matching = selector.pick(cluster.nodes)
            if (selector.count or 0) > len(matching):
                raise InputError(f"count: {selector.count}: only {len(matching):,} nodes match")
        lost.update([node.name for node in reversed(matching) if node.name not in lost][: selector.count])
    return lost
