"""The node labels that a cluster's pods and volumes depend on."""

from collections import defaultdict
from collections.abc import Iterator

from planner.cluster.model import Cluster
from planner.cluster.selectors import Requirement


def selected_labels(cluster: Cluster) -> dict[str, list[str]]:
    """Return each label key that a hard rule reads, with the values that such rules ask for."""
    selected: dict[str, dict[str, None]] = defaultdict(dict)
    for key, operator, values in dict.fromkeys(_requirements(cluster)):
        selected[key] |= dict.fromkeys(values if operator == "In" else ())
    return {key: list(values) for key, values in selected.items()}


def _requirements(cluster: Cluster) -> Iterator[Requirement]:
    choices = [volume.node_terms for volume in cluster.storage.volumes.values()]
    for cls in cluster.index.classes:
        yield from (*cls.node_choice.selector, *cls.volume_zone)
        keys = [term.topology_key for term in (*cls.affinity, *cls.anti_affinity)]
        keys += [rule.topology_key for rule in cls.spread if rule.hard]
        yield from (Requirement(key, "Exists") for key in keys)
        choices.append(cls.node_choice.terms)
    yield from (requirement for terms in choices for term in terms or () for requirement in term.labels)
    yield from (requirement for each in cluster.daemon_sets for requirement in each.inferred_selector)
