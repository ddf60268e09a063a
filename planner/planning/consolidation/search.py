"""Looks for the drain that saves most and that the replayed scheduler carries out every time."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, count

import numpy as np

from planner.cluster import PodClass
from planner.cluster.nodes import Ints, Mask
from planner.planning.consolidation.model import Survive
from planner.planning.consolidation.pooled import Pooled, Style
from planner.planning.consolidation.rehearsal import Rehearsal, Trial
from planner.planning.consolidation.site import Site
from planner.planning.ordering import find_order
from planner.planning.stranding import content_pods, stranded
from planner.scheduler import Framework, Step

_STYLES = (
    Style(0.12, 0.9, 0.3),
    Style(0.06, 0.9),
    Style(0.06, 0.97, 3),
    Style(0.03, 0.85, 0.3),
    Style(0.3, 0.9),
    Style(0.1, 0.7),
    Style(0, 0.95),
    Style(0.2, 0),
    Style(0.05, 0),
    Style(0.5, 0.9),
    Style(0, 0),
    Style(1, 0.9),
)
_REVISIONS = 3  # how often a suggestion is made anew around the nodes that it turned out to need
_SCREENING_ORDERS, _FRESH_ORDERS = 24, 200
# With time for fewer fresh orders than this, up to this share more of the capacity stays instead.
_FEW_ORDERS, _CUSHION = 40, 0.03
_MOST_SAMPLES = 16  # of the nodes on each side that are tried in exchanges
_LOSS_SECONDS = 0.25
_MISSED_LOSSES = 0.05  # the share of fresh orders after which a loss may leave a pod Pending
_PROMISING = 0.6  # of the bound


@dataclass
class Drain:
    order: list[int] = field(default_factory=list)
    passes: int = 0
    survived: int = 0  # the passes in which every loss was borne too
    steps: list[Step] = field(default_factory=list)
    losses: set[int] = field(default_factory=set)
    fragile: set[PodClass] = field(default_factory=set)


class DrainSearch:
    def __init__(self, site: Site, costs: Ints, survive: Survive, seed: int) -> None:
        self._site, self._costs, self._survive = site, costs, survive
        self.pooled = Pooled(site, costs, survive)
        self.rehearsal = Rehearsal(site, costs, survive)
        self._seeds = count(seed * 2**20 + 1)
        bulks = [[site.bulk[pod.cls] for pod in pods] for pods in site.tenants]
        # Of like nodes, those with small pods are the easiest to drain, and those with few the least trouble.
        weight = np.array([sum(size * size for size in each) for each in bulks])
        self._reluctance = weight / (weight.sum() or 1) + site.moves / max(site.moves.sum(), 1)
        # Nodes with the hardest pods are drained first, while there is room; failures move a node up.
        self._urgency = np.array([max(each, default=0.0) for each in bulks])
        self._replay_seconds = self._seconds_per_move = 0.0
        # What a replay costs whatever it drains, in moves.
        self._fixed_moves = (
            1 + len(site.cluster.pods) // 30 + (survive != "none") * min(len(site.cluster.pods), 4000)
        )
        self.troubles: Counter[PodClass] = Counter()  # the failed trials that each class had a part in
        self.cut_short = False  # the drain is smaller so that it could be replayed in time
        self._screening = _SCREENING_ORDERS
        self.best = Drain()

    def saving(self, drain: Drain) -> int:
        return int(self._costs[drain.order].sum())

    def improve(self, max_moves: int | None, bound: int, until: float, report: Callable[[], None]) -> None:
        """Keeps `best` up to date, so that it can be interrupted."""
        seconds = until - time.monotonic()
        for style in self._styles(max_moves, bound):
            suggestion = self._revised(style, max_moves, until)
            if found := self._mended(suggestion, self.saving(self.best), until, seconds):
                self.best = found
                report()
            if self.saving(self.best) >= bound or (self.best.order and not self._has_time(until)):
                return
        while self.saving(self.best) < bound:
            tried = (self._screened(nodes) for nodes in self._neighbours(max_moves) if self._has_time(until))
            if (found := next(filter(None, tried), None)) is None:
                return
            self.best = found
            report()

    def within(self, whole: Drain, max_moves: int, until: float) -> Drain:
        """A quick answer for a smaller budget: the better of a fresh suggestion and a part of `whole`."""
        nodes, moves, seconds = np.array(whole.order, np.int64), self._site.moves, until - time.monotonic()
        nodes = nodes[np.argsort(moves[nodes] / (self._costs[nodes] + 1e-9), kind="stable")]
        part = self._site.mask_of(nodes[np.cumsum(moves[nodes]) <= max_moves].tolist())
        options = [part, self.pooled.suggest(_STYLES[0], self._site.drainable, max_moves, self._reluctance)]
        best = Drain()
        for option in sorted(options, key=lambda mask: -self._costs[mask].sum()):
            # What claims as much as `whole` would have to pass as long a check.
            is_modest = self._costs[option].sum() < self.saving(whole)
            if is_modest and self._affordable(np.flatnonzero(option).tolist(), until) >= 1:
                found = self._mended(option, self.saving(best), until, seconds * 4)
                best = found if found and found.passes else best
        return best

    def confirm(self, until: float, grace: float, *, interrupted: bool = False) -> Drain:
        """Replay `best` on fresh orders. At a failure it gives up nodes, and the count starts again.

        While it has passed few orders, it goes on for `grace` seconds past `until`.
        """
        if interrupted:  # perhaps half-way through a change of state
            self.rehearsal = Rehearsal(self._site, self._costs, self._survive)
        late = 0
        drain = self._fitted(self.best.order, until, grace, 1)
        while drain.order and drain.passes < _FRESH_ORDERS:
            if (
                drain.passes
                and self._affordable(drain.order, until + grace * (drain.passes < _FEW_ORDERS)) < 1
            ):
                break
            trial = self._confirm_once(drain, until)
            if not trial.passed:
                late += self._affordable(drain.order, until) < _FEW_ORDERS / 2
                needed = set(trial.needed or drain.order[:1])
                rest = [node for node in drain.order if node not in needed]
                drain = self.best = self._fitted(rest, until, grace / max(late, 1), (2**late - 1) / 2)
        return drain

    def _confirm_once(self, drain: Drain, until: float) -> Trial:
        # The first order tries every loss, if there is time.
        spare = until - time.monotonic() - 3 * self._seconds_for(drain.order)
        trial = self._run(drain.order, next(self._seeds), True, None if drain.passes else spare / 2)
        if trial.passed and not drain.passes:
            drain.steps = self._ordered(drain.order, trial)
        if trial.drained and drain.passes - drain.survived + 1 <= _MISSED_LOSSES * (drain.passes + 1):
            drain.survived -= not trial.passed
            trial.passed = True
        if trial.passed:
            drain.passes += 1
            drain.survived += 1
            drain.losses |= trial.losses
            drain.fragile |= trial.fragile
        return trial

    def _fitted(self, order: list[int], until: float, grace: float, caution: float) -> Drain:
        """Less the best buys: a cushion if few orders can be tried, and more if not even one can."""
        nodes, worth = self._best_buys(order), self.pooled.worth
        share = caution * _CUSHION * max(0, 1 - self._affordable(order, until) / _FEW_ORDERS)
        drained = worth[nodes].sum()
        cushion = min(share * (worth.sum() - drained), min(3 * share, 0.4) * drained)
        moves_left = np.cumsum(self._site.moves[nodes][::-1])[::-1]
        too_slow = moves_left * self._seconds_per_move > max(until - time.monotonic(), grace, 0.5)
        spared = set(nodes[(np.cumsum(worth[nodes]) <= cushion) | too_slow].tolist())
        self.cut_short |= bool(too_slow.any())
        return Drain([node for node in order if node not in spared])

    def _best_buys(self, order: list[int]) -> Ints:
        """The drained nodes, starting with those that give the most room for their cost by staying."""
        nodes = np.array(order, np.int64)
        return nodes[np.lexsort((-self._reluctance[nodes], self._costs[nodes] / self.pooled.worth[nodes]))]

    def _seconds_for(self, order: list[int]) -> float:
        return self._seconds_per_move * (int(self._site.moves[order].sum()) + self._fixed_moves)

    def _affordable(self, order: list[int], until: float) -> float:
        return max(until - time.monotonic(), 0) / max(self._seconds_for(order), 1e-9)

    def _has_time(self, until: float) -> bool:
        return time.monotonic() + self._replay_seconds < until

    def _run(self, order: list[int], seed: int, mend: bool, loss_seconds: float | None = None) -> Trial:
        started = time.monotonic()
        trial = self.rehearsal.run(order, seed, mend, max(loss_seconds or 0, _LOSS_SECONDS))
        if (trial.passed or mend) and loss_seconds is None:
            self._replay_seconds = time.monotonic() - started
            self._seconds_per_move = self._replay_seconds / (len(trial.targets) + self._fixed_moves)
        self.troubles.update({pod.cls for pod in trial.troubled})
        for pod in () if trial.drained else trial.troubled:
            if pod.node:
                self._urgency[self._site.index[pod.node]] *= 1.5
        return trial

    def _styles(self, max_moves: int | None, bound: int) -> Iterator[Style]:
        """Those that promise little come last, as a large cluster has time for one or two."""
        timid = []
        for style in _STYLES:
            nodes = self.pooled.suggest(style, self._site.drainable, max_moves, self._reluctance)
            if self._costs[nodes].sum() >= _PROMISING * bound:
                yield style
            else:
                timid.append(style)
        yield from timid

    def _order(self, nodes: Mask) -> list[int]:
        numbers = np.flatnonzero(nodes)
        empty_first = np.where(self._site.moves[numbers], -self._urgency[numbers], -np.inf)
        order: list[int] = numbers[np.argsort(empty_first, kind="stable")].tolist()
        return order

    def _screen(self, order: list[int], mend: bool, seconds: float | None = None) -> tuple[Trial, int]:
        """The first trial that fails, or the last; and how many passed."""
        passes = 0
        while (trial := self._run(order, next(self._seeds) if passes else 0, mend)).passed:
            passes += 1
            if seconds is not None:
                self._screening = int(np.clip(seconds / 12 / self._replay_seconds, 1, _SCREENING_ORDERS))
            if passes >= self._screening:
                break
        return trial, passes

    def _screened(self, nodes: Mask) -> Drain | None:
        for _ in range(2):
            trial, passes = self._screen(order := self._order(nodes), mend=False)
            if trial.passed:
                return Drain(order, passes)
            if order == self._order(nodes):
                break
        return None

    def _revised(self, style: Style, max_moves: int | None, until: float) -> Mask:
        drainable = self._site.drainable.copy()
        nodes = self.pooled.suggest(style, drainable, max_moves, self._reluctance)
        for _ in range(_REVISIONS):
            is_quick = self._has_time(until - 10 * self._replay_seconds) and self._replay_seconds > 0
            if not is_quick or self._costs[nodes].sum() <= self.saving(self.best):
                break
            if len(needed := self._run(self._order(nodes), 0, mend=True).needed) < 3:
                break
            drainable[needed] = False
            nodes = self.pooled.suggest(style, drainable, max_moves, self._reluctance)
        return nodes

    def _mended(self, nodes: Mask, to_beat: int, until: float, seconds: float) -> Drain | None:
        """Gives up nodes until the rest pass, unless that leaves no more than `to_beat`."""
        nodes, misses = nodes.copy(), 0
        while self._costs[nodes].sum() > to_beat:
            trial, passes = self._screen(order := self._order(nodes), True, seconds)
            if trial.passed:
                return Drain(order, passes)
            nodes[trial.needed or order[:1]] = False
            # Room for a loss is eaten up by the next replay's spreading, so single nodes may never catch up.
            if trial.drained and (misses := misses + 1) > 2:
                nodes[self._best_buys(order)[: int(len(order) * min(0.01 * 2 ** (misses - 2), 0.15))]] = False
            if not self._has_time(until):
                # Unproven: confirming it may cost more nodes, and any number if a loss has failed it.
                is_worth_trying = self._costs[nodes].sum() > 1.25 * to_beat and not (misses and to_beat)
                return Drain(self._order(nodes)) if is_worth_trying else None
        return None

    def _neighbours(self, max_moves: int | None) -> Iterator[Mask]:
        """Drain one or two nodes more and keep up to two instead, where that saves; the roomiest first."""
        site, drain = self._site, self._site.mask_of(self.best.order)
        going = self._samples(site.drainable & ~drain, self._reluctance)
        staying = self._samples(drain, -self._reluctance)
        outs = [(node, -1) for node in going] + list(combinations(going, 2))
        ins = [(-1, -1), *((node, -1) for node in staying), *combinations(staying, 2)]
        changes = np.array([out + back for out in outs for back in ins], np.int64).reshape(-1, 4)
        signs = np.array([1, 1, -1, -1])
        gain, moves = (np.append(each, 0)[changes] @ signs for each in (self._costs, site.moves))
        # Two more with none back is two single steps, and the first of those would have to pass.
        useful = (gain > 0) & ((changes[:, 1] < 0) | (changes[:, 2] >= 0))
        if max_moves is not None:
            useful &= moves <= max_moves - site.moves[drain].sum()
        changes, gain = changes[useful], gain[useful]
        slack = self.pooled.slack(drain, changes)
        ranked = np.lexsort((-gain, -slack.round(3), (changes >= 0).sum(axis=1)))
        for change in changes[ranked[slack[ranked] >= 0]][: 10 * _MOST_SAMPLES]:
            yield drain ^ site.mask_of(change[change >= 0].tolist())

    def _samples(self, nodes: Mask, rank: np.ndarray) -> list[int]:
        """The first of each kind of node by `rank`, then the second, and so on."""
        numbers = np.flatnonzero(nodes)
        seen: dict[int, int] = {}
        turn = {}
        for node in numbers[np.argsort(rank[numbers], kind="stable")].tolist():
            turn[node] = seen[self.pooled.kinds.item(node)] = seen.get(self.pooled.kinds.item(node), 0) + 1
        return sorted(turn, key=turn.__getitem__)[:_MOST_SAMPLES]

    def _ordered(self, order: list[int], trial: Trial) -> list[Step]:
        """The trial's moves as a plan states them, all lifted first. Fails the trial if there is none."""
        site = self._site
        framework = Framework(site.cluster, site.config)
        framework.state.place_bound(site.cluster.bound)
        content = content_pods(framework)
        for pod in trial.targets:
            if pod.node:
                framework.state.lift(pod)
        steps, stuck = find_order(framework, trial.targets)
        if left := stuck or stranded(framework, content):
            trial.passed = trial.drained = False
            trial.needed = sorted({site.index[pod.node] for pod in left if pod.node} & set(order))
        return steps
