"""The mixes that a sketch likes best within a budget, in each of several styles.

A scheduler spreads replicas over nodes whatever their size, so small nodes among large ones fill up first and
stop being of use to pods that must keep apart. A style therefore keeps the nodes of the main pool to one size
or two, and a filler. Which size is best, only trials tell.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from planner.cluster.labels import HOSTNAME
from planner.cluster.nodes import Ints, Mask
from planner.planning.rightsizing.sketch import LACKING, Mix, Sketch, Variations

_BEAM, _ROUNDS, _CELLS = 3, 60, 500_000
_KEPT_PER_STEP = 12


def styles(sketch: Sketch, tightest: Mix) -> list[Mask]:
    """Each says which kinds may be bought; the first allows all."""
    if sketch.max_types == 1:
        return [sketch.vcpu > 0]
    groups = [(offer.pool_name, offer.machine.gpu > 0) for offer in sketch.offers]
    spent = Counter[tuple[str, bool]]()
    for kind, count in tightest:
        spent[groups[kind]] += round(count * sketch.price[kind] * 1e6)
    in_main = np.array([group == max(spent, key=spent.__getitem__, default=None) for group in groups])
    vcpu = sketch.vcpu
    sizes = np.unique(vcpu[in_main]).tolist()
    found = [vcpu > 0, *(~in_main | (vcpu == size) for size in sizes)]
    found += [~in_main | (vcpu == small) | (vcpu == large) for small, large in pairwise(sizes)]
    # Spread over hosts asks the same of every node, in any pool.
    if any(
        rule.hard and rule.topology_key == HOSTNAME for cls in sketch.market.accepted for rule in cls.spread
    ):
        found += [vcpu == size for size in sizes]
    return list({style.tobytes(): style for style in found}.values())


def likeliest(
    sketch: Sketch, style: Mask, budget: float, seeds: Iterable[Mix], deadline: float
) -> dict[Mix, float]:
    """Mixes that lack nothing, with their ranks, best first: a beam search that starts at `seeds`."""
    ranks: dict[Mix, float] = {}
    beam = list(dict.fromkeys(tuple(pair for pair in mix if style[pair[0]]) for mix in ((), *seeds)))
    expanded, best, addable = set[Mix](), -np.inf, np.flatnonzero(style)
    for _ in range(_ROUNDS):
        for mix in beam:
            ranks.update(_neighbours(sketch, mix, addable, budget))
        expanded.update(beam)
        ranked = sorted(ranks, key=ranks.__getitem__, reverse=True)
        if ranks[ranked[0]] < best + 1e-3 or time.monotonic() > deadline:
            break
        best, beam = ranks[ranked[0]], _unlike([mix for mix in ranked if mix not in expanded])
    # One smaller node may take up what is left of the budget.
    if len(fillers := np.flatnonzero(~style & (sketch.vcpu < sketch.vcpu[style].max()))):
        for mix in _unlike(ranked):
            ranks.update(_neighbours(sketch, mix, fillers, budget, most_added=1))
    return {
        mix: ranks[mix] for mix in sorted(ranks, key=ranks.__getitem__, reverse=True) if ranks[mix] > LACKING
    }


def _unlike(mixes: Sequence[Mix]) -> list[Mix]:
    """The first few that differ in their kinds."""
    by_kinds: dict[object, Mix] = {}
    for mix in mixes:
        if len(by_kinds) < _BEAM:
            by_kinds.setdefault(tuple(kind for kind, _ in mix), mix)
    return list(by_kinds.values())


def _neighbours(
    sketch: Sketch, mix: Mix, addable: Ints, budget: float, most_added: int | None = None
) -> Iterator[tuple[Mix, float]]:
    """The best of: take some nodes of a kind away, and spend some of what is free on any one kind."""
    kinds, counts = np.array(mix, np.int64).reshape(-1, 2).T
    rests = _rests(counts)[: max(2 * len(mix) + 1, _CELLS // (3 * len(addable) * sketch.rows))]
    free = np.maximum(budget - rests @ sketch.price[kinds], 0)
    most = np.minimum(free[:, None] * (1 + 1e-9) // sketch.price[addable], most_added or sketch.most_nodes)
    added = np.stack([most, np.ceil(most / 3), np.minimum(most, 1)], axis=2)
    added[:, 0, 1] = 0
    ranks = sketch.rank(Variations(kinds, rests, addable, added), budget)
    # Also the best for each number of nodes, since rules that the sketch cannot see may need more.
    order = np.argsort(-ranks, axis=None, kind="stable")
    sizes = (rests.sum(axis=1)[:, None, None] + added).ravel()[order]
    firsts = np.sort(np.unique(sizes, return_index=True)[1])[:_KEPT_PER_STEP]
    chosen = np.concatenate([order[:_KEPT_PER_STEP], order[firsts]])
    rest_of, column_of, _ = np.unravel_index(chosen, ranks.shape)
    columns = (
        rests[rest_of],
        addable[column_of],
        added.ravel()[chosen].astype(np.int64),
        ranks.ravel()[chosen],
    )
    for rest, kind, more, rank in zip(*(column.tolist() for column in columns), strict=True):
        changed = {own: count for (own, _), count in zip(mix, rest, strict=True)}
        changed[kind] = changed.get(kind, 0) + more
        yield tuple(sorted(pair for pair in changed.items() if pair[1])), rank


def _rests(counts: Ints) -> Ints:
    """[rest, kind of the mix]: what is left after each way to take nodes away; the first takes none."""
    rests = [counts.tolist()]
    steps = [(n, -(-n // 2), 1, 2, -(-n // 5), -(-n // 20)) for n in rests[0]]
    for turn in range(6):
        for column, taken in enumerate(steps):
            if taken[turn] not in taken[:turn] and taken[turn] <= taken[0]:
                rests.append([n - taken[turn] * (at == column) for at, n in enumerate(rests[0])])
    if len(counts) > 1:
        rests += [counts - 1, counts * 19 // 20]
    return np.array(rests, np.int64)
