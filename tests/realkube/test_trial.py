"""A trial on the real control plane detects what it should."""

import pytest

from tests.builders import apart, container, node, pod, workload
from tests.realkube import play_trial, start_trial

pytestmark = pytest.mark.realkube


def events(failures):
    return [(failure.workload, failure.event, failure.pods) for failure in failures]


@pytest.mark.parametrize(("nodes", "expected"), [(3, [("default/Deployment/web", "rollout", 1)]), (4, [])])
def test_a_surge_pod_with_anti_affinity_needs_a_spare_node(nodes, expected):
    web = workload("web", 3, "500m", "512Mi", affinity=apart("web"))
    # A StatefulSet deletes a pod before it makes the new one, so it needs no spare node.
    database = workload("db", 3, "500m", "512Mi", kind="StatefulSet", affinity=apart("db"))
    fleet = [node(f"node-{index}") for index in range(nodes)]

    failures = play_trial([web, database], add=fleet, survive="rollout")

    assert events(failures) == expected
    assert all("didn't match pod anti-affinity rules" in failure.reason for failure in failures)


def test_a_loss_without_room_is_reported_and_the_placement_is_put_back():
    objects = [
        node("a", cpu=4, zone="east"),
        node("b", cpu=4, zone="east"),
        node("c", cpu=2, zone="west"),
        pod("large", cpu=3, on="a"),
        pod("small-1", cpu=1, on="b"),
        pod("small-2", cpu=1, on="b"),
    ]
    with start_trial(objects) as trial:
        assert trial.reach() == []
        node_failures = trial.lose_nodes()
        zone_failures = trial.lose_zones()
        placement = trial.placement()

    assert events(node_failures) == [("default/Pod/large", "loss", 1)]
    assert "Insufficient cpu" in node_failures[0].reason
    assert events(zone_failures) == [("default/Pod/large", "zoneLoss", 1)]
    assert placement == {"default/large": "a", "default/small-1": "b", "default/small-2": "b"}


def test_a_drain_moves_only_the_drained_pods_and_keeps_their_sidecars():
    def web_pod(name, on):
        labels = {"app": "web", "pod-template-hash": "abc"}
        made = pod(name, cpu=1, labels=labels, owner="ReplicaSet/web-abc", on=on)
        made["spec"]["containers"].append(container(cpu=1, name="sidecar"))
        return made

    dump = [
        node("kept", cpu=3),
        node("old", cpu=4),
        workload("web", 3, cpu=1),
        web_pod("web-abc-0", on="kept"),
        web_pod("web-abc-1", on="old"),
        web_pod("web-abc-2", on="old"),
        workload("logs", kind="DaemonSet", cpu="100m"),
    ]
    with start_trial(dump) as trial:
        failures = trial.reach(add=[node("new", cpu=3)], drain=["old"])
        placement = trial.placement()

    # Without their sidecars, both drained pods would fit on the new node.
    assert events(failures) == [("default/Deployment/web", "reach", 1)]
    assert placement.pop("default/web-abc-0") == "kept"
    others = sorted((name.partition("-")[0], home) for name, home in placement.items())
    assert others == [("default/logs", "kept"), ("default/logs", "new"), ("default/web", "new")]
