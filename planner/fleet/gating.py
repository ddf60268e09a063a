"""Which types of a catalog a pool may buy, and for which pods."""

from collections.abc import Collection, Iterator, Sequence

from planner.cluster import Node
from planner.fleet.machines import Catalog, MachineType, Trait
from planner.fleet.node_labels import type_labels
from planner.fleet.pools import Pool

# A pod may not survive these, so that other pods run on them says nothing about this one.
_PER_POD: frozenset[Trait] = frozenset({"arm64", "spot"})


class Gate:
    """A built-in type with a trait is on offer if the trait is asked for or running already.

    To name types asks for the traits that all of them have: `t3.*` for burstable ones, but `m6i.*` not for
    metal. Every row of a user's catalog is on offer.
    """

    def __init__(
        self,
        pool: Pool,
        catalog: Catalog,
        types: Sequence[str],
        allow: frozenset[Trait],
        nodes: Sequence[Node],
        resources: Collection[str],
    ) -> None:
        self._pool, self._catalog, self._allow, self._resources = pool, catalog, allow, resources
        self._running = {machine for node in pool.members if (machine := catalog.find(node.instance_type))}
        self._running_traits = frozenset(t for machine in self._running for t in machine.traits) - {"other"}
        self._models = {m.gpu_model for node in nodes if (m := catalog.find(node.instance_type)) and m.gpu}
        self.machines = list(catalog.types.values())
        choices = list(self._required())
        for patterns in filter(None, (pool.types, types)):
            named = [catalog.matching(pattern) for pattern in patterns]
            listed = {machine for machines in named for machine in machines}
            self.machines = [machine for machine in self.machines if machine in listed]
            choices += named
        self._asked: dict[MachineType, frozenset[Trait]] = {}
        self._accelerators_asked: set[MachineType] = set()
        for machines in filter(None, choices):
            shared = frozenset.intersection(*map(self._traits, machines))
            self._asked |= {machine: self._asked.get(machine, shared) | shared for machine in machines}
            self._accelerators_asked.update(machines if all(each.gpu for each in machines) else ())

    def _required(self) -> Iterator[list[MachineType]]:
        """The types that each value of the pool's requirements stands for."""
        wanted = [(r.key, value) for r in self._pool.requirements if r.operator == "In" for value in r.values]
        labels = [(m, type_labels(m, self._catalog.provider)) for m in self.machines] if wanted else []
        for key, value in wanted:
            yield [machine for machine, own in labels if own.get(key) == value]

    def _traits(self, machine: MachineType) -> frozenset[Trait]:
        # Pods ask for a GPU by count, yet may need the model that they have today.
        is_other_model = machine.gpu and self._models and machine.gpu_model not in self._models
        return machine.traits | {"other"} if is_other_model else machine.traits

    def gated(self, machine: MachineType, spot: bool) -> frozenset[Trait] | None:
        """The traits that a pod has to accept for itself; None if the pool cannot have this at all."""
        pool = self._pool
        if spot not in pool.spot and not (spot and pool.inferred):
            return None
        gated: frozenset[Trait] = frozenset({"spot"} if spot and pool.inferred else ())
        if self._catalog.built_in:
            wanted = machine.accelerator in self._resources or machine in self._accelerators_asked
            if machine.gpu and not wanted and machine not in self._running:
                gated |= {"other"}
            if {each.arch for each in self._running} == {"arm64"} != {machine.arch}:
                return None
            running = machine.traits if machine in self._running else self._running_traits
            gated |= self._traits(machine) - self._asked.get(machine, frozenset()) - (running - _PER_POD)
        return gated - self._allow

    def is_open(self, machine: MachineType, spot: bool) -> bool:
        """Whether it is on offer without a pod's selecting it."""
        running = self._running_traits | ({"spot"} if True in self._pool.spot else set())
        return (self.gated(machine, spot) or frozenset()) <= running

    def suffix(self, machine: MachineType, spot: bool) -> str:
        """Nodes that an inferred pool has none like form a pool of their own, as they do in every cloud."""
        if not self._pool.inferred:
            return ""
        unlike = {
            "gpu": machine.gpu
            and machine.accelerator in self._resources
            and not any(m.gpu for m in self._running),
            "arm64": self._catalog.built_in
            and machine.arch == "arm64"
            and "arm64" not in self._running_traits,
            "spot": spot and True not in self._pool.spot,
        }
        return "".join(f"-{name}" for name in unlike if unlike[name])
