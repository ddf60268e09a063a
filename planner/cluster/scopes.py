"""The selectors of `--keep` and `--evict`, which name namespaces, workloads, pools and nodes."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from planner.cluster import labels as known
from planner.cluster.errors import InputError
from planner.cluster.model import Cluster
from planner.cluster.nodes import Node
from planner.cluster.pods import Pod

_FORM = "a name, or terms such as namespace=shop,workload=web, pool=gpu, node=NAME or LABEL=VALUE"
_ANY_NAME = ""


class Scope:
    """Terms `KEY=VALUE` joined by commas, all of which must match. In a value, `*` stands for anything.

    A key is `namespace`, `workload`, `pool`, `node`, or else a label of the pod or its node. A bare name may
    be that of any of the first four.
    """

    def __init__(self, text: str, option: str) -> None:
        self.text, self._option = text, option
        self._terms = []
        for term in text.split(","):
            key, equals, value = (part.strip() for part in term.rpartition("="))
            if not value or (equals and not key) or key.endswith(("!", "=")):
                raise InputError(f"{option} {text!r}: should be {_FORM}")
            self._terms.append((key, value))

    def has_node(self, node: Node) -> bool:
        return all(_any_matches(_node_values(node, key), value) for key, value in self._terms)

    def has_pod(self, pod: Pod, node: Node) -> bool:
        return all(
            _any_matches([*_pod_values(pod, key), *_node_values(node, key)], value)
            for key, value in self._terms
        )

    def require_match(self, cluster: Cluster) -> None:
        """A selector that is misspelt must not leave what it meant unprotected."""
        nodes = cluster.node_named
        if not any(map(self.has_node, cluster.nodes)) and not any(
            self.has_pod(p, nodes[p.node or ""]) for p in cluster.bound
        ):
            raise InputError(
                f"{self._option} {self.text!r}: matches no node and no running pod; give {_FORM}"
            )


def _any_matches(values: Iterable[str | None], pattern: str) -> bool:
    return any(value is not None and fnmatchcase(value, pattern) for value in values)


def _node_values(node: Node, key: str) -> list[str | None]:
    named: dict[str, list[str | None]] = {
        "pool": [node.pool],
        "node": [node.name],
        _ANY_NAME: [node.pool, node.name],
    }
    return named.get(key) or [node.labels.get(key)]


def _pod_values(pod: Pod, key: str) -> list[str | None]:
    namespace = pod.cls.namespace
    if key == "namespace":
        return [namespace]
    if key not in ("workload", _ANY_NAME):
        return [pod.cls.labels.get(key)]
    kind, _, name = (pod.cls.owner or f"Pod/{pod.name}").partition("/")
    owners = [(kind, name)]
    # A dump of pods alone names ReplicaSets, where users think of Deployments.
    if kind == "ReplicaSet" and (revision := pod.cls.labels.get(known.TEMPLATE_HASH)):
        owners.append(("Deployment", name.removesuffix(f"-{revision}")))
    values: list[str | None] = [namespace] if key == _ANY_NAME else []
    for kind, name in owners:
        values += [name, f"{kind}/{name}", f"{namespace}/{name}", f"{namespace}/{kind}/{name}"]
    return values
