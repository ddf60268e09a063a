"""Pod affinity is checked only when a pod is placed. Moving the pod that it required would strand it."""

from collections.abc import Iterable

from planner.cluster import Pod
from planner.scheduler import Framework


def has_company(framework: Framework, pod: Pod) -> bool:
    """Whether a placed pod has, beside itself, the pods that it requires."""
    state = framework.state
    group, node = state.cluster.index.required_by(pod.cls), state.node_of[pod]
    return all(
        state.tally(group, term.topology_key).at(node) > (pod.cls in group) for term in pod.cls.affinity
    )


def content_pods(framework: Framework) -> list[Pod]:
    """The placed pods whose required affinity holds now."""
    return [pod for pod in framework.state.node_of if pod.cls.affinity and has_company(framework, pod)]


def stranded(framework: Framework, content: Iterable[Pod]) -> list[Pod]:
    """Those of `content` that stayed where they were bound, and have lost their company."""
    state = framework.state
    stayed = [
        pod for pod in content if pod in state.node_of and state.nodes[state.node_of[pod]].name == pod.node
    ]
    return [pod for pod in stayed if not pod.cls.is_daemon and not has_company(framework, pod)]
