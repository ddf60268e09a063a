import re

import numpy as np
import pytest
import yaml

import planner
from planner.cluster import InputError
from planner.scheduler import load_config
from tests.builders import node, obj, pod, where, workload

HEAD = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
PACKING = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}


def profile(**fields):
    return {"profiles": [fields]}


def test_profiles_are_chosen_by_scheduler_name(save):
    config = HEAD | {
        "profiles": [
            {"schedulerName": "default-scheduler"},
            {"schedulerName": "tight", "pluginConfig": [PACKING]},
        ]
    }
    in_map = save(
        [obj("v1", "ConfigMap", "c", data={"config.yaml": yaml.safe_dump(config)}), workload("scheduler")]
    )
    objects = [
        node("busy"),
        node("idle"),
        pod("old", 2, "8Gi", on="busy"),
        pod("a", schedulerName="tight"),
        pod("b"),
    ]
    assert where(planner.schedule(objects, scheduler_config=in_map)) == {"a": "busy", "b": "idle"}


def test_other_commands_plan_a_foreign_pod_and_say_so():
    plan = planner.optimize([node("n"), pod("p", schedulerName="volcano")])
    assert plan.ok
    assert any("'volcano'" in note for note in plan.notes)


def test_plugin_lists_merge_as_upstream_does():
    plugins = {
        "multiPoint": {
            "enabled": [{"name": "TaintToleration"}],
            "disabled": [{"name": "ImageLocality"}, {"name": "Old"}],
        },
        "score": {
            "enabled": [{"name": "InterPodAffinity", "weight": 9}],
            "disabled": [{"name": "NodeAffinity"}],
        },
    }
    merged = load_config(profile(plugins=plugins)).default
    assert [(name, merged.weights[name]) for name in merged.points["score"]][:3] == [
        ("InterPodAffinity", 9),
        ("TaintToleration", 1),
        ("NodeResourcesFit", 1),
    ]
    assert "ImageLocality" not in merged.points["score"]
    assert "NodeAffinity" in merged.points["filter"]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (profile(plugins={"score": {"enabled": [{"name": "Coscheduling"}]}}), "no such plugin.*entry point"),
        (
            profile(plugins={"score": {"enabled": [{"name": "NodeResourceFit"}]}}),
            "did you mean 'NodeResourcesFit'",
        ),
        (profile(plugins={"score": {"enabled": [{"name": "NodePorts"}]}}), "does not run at this point"),
        (profile(plugins={"multiPoint": {"disabled": [{"name": "*"}]}}), "would not start"),
        (profile(plugins={"preFilter": {"disabled": [{"name": "NodePorts"}]}}), "without its preFilter"),
        (profile(pluginConfig=[PACKING, PACKING]), "configured twice"),
        (
            profile(pluginConfig=[{"name": "NodeResourcesFit", "args": {"scoringStratgy": {}}}]),
            "did you mean 'scoringStrategy'",
        ),
        (
            profile(
                pluginConfig=[
                    {
                        "name": "NodeResourcesFit",
                        "args": {"scoringStrategy": {"type": "RequestedToCapacityRatio"}},
                    }
                ]
            ),
            "needs requestedToCapacityRatio",
        ),
        ({"profiles": [{}, {}]}, "used twice"),
        ({"extenders": [{"urlPrefix": "x"}]}, "extender.*Python plugin"),
        ({"kind": "Policy", "predicates": []}, "removed in Kubernetes 1.23"),
        ({"kind": "Pod"}, "has no KubeSchedulerConfiguration"),
    ],
)
def test_refusals(config, said):
    with pytest.raises(InputError, match=said):
        load_config(config)


def test_public_configurations(public_data):
    for path in (public_data / "manifests/scheduler").iterdir():
        if path.name.startswith("plugins-"):
            with pytest.raises(InputError, match="NodeResourcesAllocatable"):
                load_config(path)
        else:
            assert planner.compare([node("a"), node("b"), workload("w", 3)], scheduler_config=path).ok


class OnePerNode(planner.Plugin):
    def filter(self, pod, nodes):
        yield (self.state.allocatable("pods") > self.state.free("pods"))[nodes], "node(s) were taken"


class PreferLast(planner.Plugin):
    default_weight = 10

    def score(self, pod, nodes):
        return np.where(nodes == nodes.max(), 100, 0)


def test_plugins_passed_in_filter_and_score_for_every_job():
    objects = [node("a"), node("b"), node("c"), workload("w", 4)]
    plan = planner.schedule(objects, plugins=[OnePerNode, PreferLast])
    assert where(plan) == {"w-0": "c", "w-1": "b", "w-2": "a"}
    assert "3 node(s) were taken" in plan.unplaced[0].reason
    assert planner.optimize(objects, plugins=[OnePerNode], time_limit=1).summary.nodes_used == 3


def test_a_registered_plugin_is_enabled_by_the_configuration(save, monkeypatch, tmp_path, instances):
    example = re.search(
        r"```python\n(import numpy.*?)```", (instances.parent / "docs/python.md").read_text(), re.DOTALL
    )[1]
    save(example, "my_plugins.py")
    save("Name: mine\nVersion: 1\n", "mine-1.dist-info/METADATA")
    save(
        "[packplan.plugins]\nPreferReserved = my_plugins:PreferReserved\n",
        "mine-1.dist-info/entry_points.txt",
    )
    monkeypatch.syspath_prepend(tmp_path)
    config = profile(plugins={"score": {"enabled": [{"name": "PreferReserved", "weight": 5}]}})
    objects = [node("big", 64, "256Gi"), node("paid", labels={"billing": "reserved"}), pod("p")]
    assert [where(planner.schedule(objects, scheduler_config=each))["p"] for each in (None, config)] == [
        "big",
        "paid",
    ]
