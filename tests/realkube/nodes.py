"""Adds, cordons and deletes nodes, and waits until the scheduler knows of it."""

import itertools
import re

from tests.builders import ZONE, pod
from tests.realkube.control_plane import ControlPlane, Obj, key, object_path, outcome, until
from tests.realkube.pod_view import PodView

NODE_COUNT = re.compile(r"0/(\d+) nodes are available")
CORDONED_COUNT = re.compile(r"(\d+) node\(s\) were unschedulable")


def with_cordon(node: Obj) -> Obj:
    return {**node, "spec": {**(node.get("spec") or {}), "unschedulable": True}}


class Nodes:
    def __init__(self, plane: ControlPlane, view: PodView) -> None:
        self.by_name: dict[str, Obj] = {}
        self._plane = plane
        self._view = view
        self._probe_numbers = itertools.count()

    def add(self, node: Obj) -> None:
        self.by_name[node["metadata"]["name"]] = self._plane.create(node)

    def uncordon(self, name: str) -> None:
        path = object_path(self.by_name[name])
        self.by_name[name] = self._plane.call("PATCH", path, {"spec": {"unschedulable": False}})

    def delete(self, name: str) -> Obj:
        """Delete the node and return it. Its pods remain, but the scheduler no longer counts them."""
        node = self.by_name.pop(name)
        self._plane.call("DELETE", object_path(node))
        return node

    def by_zone(self) -> dict[str, list[str]]:
        zones: dict[str, list[str]] = {}
        for name, node in self.by_name.items():
            if zone := node["metadata"].get("labels", {}).get(ZONE):
                zones.setdefault(zone, []).append(name)
        return zones

    def wait_for_scheduler(self) -> None:
        """Wait until the scheduler has seen the changes, since it watches nodes and pods separately."""
        cordoned = sum(bool(node["spec"].get("unschedulable")) for node in self.by_name.values())
        expected = (len(self.by_name), cordoned)
        until(lambda: self._probe() == expected, "the scheduler's view of the nodes", pause=0.005)

    def _probe(self) -> tuple[int, int]:
        """Read the numbers of all nodes and of cordoned nodes from the message on a pod that fits none."""
        name = f"node-probe-{next(self._probe_numbers)}"
        probe = self._plane.create(pod(name, None, None, nodeSelector={"packplan.test/no-node": "true"}))
        message = outcome(self._view.wait_for_outcome(probe))["reason"]
        self._plane.delete_pod(key(probe))
        return _number_in(message, NODE_COUNT), _number_in(message, CORDONED_COUNT)


def _number_in(message: str, pattern: re.Pattern[str]) -> int:
    found = pattern.search(message)
    return int(found[1]) if found else 0
