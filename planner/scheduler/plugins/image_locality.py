from collections import defaultdict
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from planner.cluster import PodClass
from planner.cluster.nodes import Ints
from planner.scheduler.plugin import MAX_SCORE, Plugin, Uniform

_SMALLEST = 23 * 2**20
_LARGEST_PER_CONTAINER = 1000 * 2**20

# A byte for each node, since a large cluster runs thousands of images.
_Scores = NDArray[np.int8]


class ImageLocality(Plugin):
    """Favours nodes that hold the pod's images, discounted by how few nodes do."""

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        holders = defaultdict(list)
        for number, node in enumerate(self.state.nodes):
            for name in node.images:
                holders[name].append(number)
        return holders

    @cached_property
    def _scores(self) -> dict[tuple[str, ...], _Scores | Uniform]:
        return {}

    def pre_score(self, pod: PodClass) -> _Scores | Uniform:
        if pod.images not in self._scores:
            self._scores[pod.images] = self._scores_for(pod.images)
        return self._scores[pod.images]

    def _scores_for(self, images: tuple[str, ...]) -> _Scores | Uniform:
        tagged = [name if name.rfind(":") > name.rfind("/") else f"{name}:latest" for name in images]
        if self._holders.keys().isdisjoint(tagged):
            return Uniform(0)
        nodes = self.state.nodes
        present = np.zeros(len(nodes), np.int64)
        for name in tagged:
            if holders := self._holders.get(name):
                first = min((nodes[number] for number in holders), key=lambda node: node.name)
                present[holders] += int(first.images[name] * (len(holders) / len(nodes)))
        most = _LARGEST_PER_CONTAINER * len(images)
        scores = MAX_SCORE * (present.clip(_SMALLEST, most) - _SMALLEST) // (most - _SMALLEST)
        return np.array(scores, np.int8)

    def score(self, scores: _Scores, nodes: Ints) -> Ints:
        return scores[nodes].astype(np.int64)
