"""The search for the cheapest fleet that passes: a sketch proposes, and an examiner decides."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from planner.cluster import Pod
from planner.planning.rightsizing.examiner import Examiner, OutOfTime, Passed
from planner.planning.rightsizing.market import Fleet
from planner.planning.rightsizing.proposals import likeliest, styles
from planner.planning.rightsizing.sketch import Mix, Sketch

# Budgets to try, as multiples of the least, until some fleet passes. A failure costs few replays.
_MARKUPS = (1, 1.04, 1.08, 1.13, 1.2, 1.3, 1.4, 1.55, 1.75, 2, 2.4, 3, 4, 6, 9, 14, 25, 50, 200)
_LEAST_SAVING = 0.008
_MOST_TRIES, _ATTEMPTS, _MOST_FAILED_BUDGETS = 24, 3, 9


class Hunt:
    def __init__(
        self,
        sketch: Sketch,
        examiner: Examiner,
        takers: Callable[[Pod], Sequence[bool]],
        deadline: float,
        on_better: Callable[[float], None],
    ) -> None:
        """`takers` tells for each offer whether an empty node of it would take a pod."""
        self._sketch, self._examiner, self._takers = sketch, examiner, takers
        self._deadline, self._on_better = deadline, on_better
        self._tries = min(_MOST_TRIES, 2 + examiner.replays // 15)
        # Rounds without a cheaper fleet: one under the default time limit, and more for those who wait.
        self._patience = max(1, int(min(examiner.trial_seconds / 4, 10) ** 2))
        self._saving = _LEAST_SAVING / min(self._patience, 3)
        self._failed: list[dict[int, int]] = []
        self._passed: list[Passed] = []  # each is cheaper than the one before
        self._failed_at: dict[int, list[float]] = {}  # style -> budgets
        self._best_style: int | None = None
        self.boldest: Fleet | None = None  # the last that was tried while none had passed

    @property
    def best(self) -> Passed | None:
        return self._passed[-1] if self._passed else None

    @property
    def cost(self) -> float:
        return self._sketch.market.cost(self.best.layout.fleet) if self.best else float("inf")

    def run(self, tightest: Fleet, least: float, today: Fleet | None = None) -> None:
        """Starts from the `tightest` fleet known, and looks no lower than `least`. Today's wins a tie."""
        self._tightest = self._sketch.mix(tightest)
        self._styles = styles(self._sketch, self._tightest)
        start = self._sketch.market.cost(tightest) or float(self._sketch.price.min())
        with suppress(OutOfTime):
            self._settle(start, least)
        if today is not None and self._sketch.market.cost(today) <= self.cost / (1 - _LEAST_SAVING):
            self._keep_if_passing(today)

    def _settle(self, start: float, least: float) -> None:
        """Search on quick trials, and give the cheapest a full one. If it fails that, look on from there."""
        for attempt in range(_ATTEMPTS):
            self._examiner.in_full = attempt == _ATTEMPTS - 1
            if not self.best:
                self._climb(start)
            if self._examiner.in_full:
                return
            reserve = 0 if self.best and self.best.in_full else self._examiner.trial_seconds
            self._deadline -= reserve
            with suppress(OutOfTime):
                self._descend(least)
            self._deadline += reserve
            if (failed_cost := self._confirm()) is None or (self.cost < failed_cost * 1.04):
                return
            start = least = failed_cost

    def _climb(self, start: float) -> None:
        failures = 0
        # With replays for a few trials only, the first has to be a good guess.
        replays = self._examiner.replays
        for markup in _MARKUPS if replays >= 30 else _MARKUPS[2 if replays > 8 else 3 :: 2]:
            failed_before = len(self._failed)
            if self._try(start * markup, 1 + self._tries // 2):
                return
            failures += len(self._failed) > failed_before
            if failures == _MOST_FAILED_BUDGETS:
                break
        if self._failed:
            self._grow()

    def _descend(self, least: float) -> None:
        low, patience = least, self._patience
        while patience and self.best and (highest := self.cost * (1 - self._saving)) > least:
            is_last = low > highest * 0.98
            budget = highest if is_last else (low + highest) / 2
            if self._try(budget, self._tries * (1 + is_last)):
                low, patience = min(low, self.cost * 0.95), self._patience
            elif is_last:
                patience -= 1
            else:
                low = budget

    def _confirm(self) -> float | None:
        """The cost of the dearest fleet that fails its full trial, if any does before one passes."""
        self._examiner.in_full = True
        failed_cost = None
        while self.best and not self.best.in_full:
            fleet = self.best.layout.fleet
            passed = self._examiner.first_passing([fleet], self._deadline)
            self._passed[-1:] = [passed] if passed else []
            if not passed:
                failed_cost = self._sketch.market.cost(fleet)
                self._failed.append(dict(self._sketch.mix(fleet)))
        return failed_cost

    def _keep_if_passing(self, today: Fleet) -> None:
        self._examiner.in_full = True
        if passed := self._examiner.first_passing([today], float("inf")):
            self._passed.append(passed)

    def _try(self, budget: float, tries: int) -> bool:
        seeds = [self._tightest, *([self._sketch.mix(self.best.layout.fleet)] if self.best else ())]
        ranked = {
            number: ranks
            for number, style in enumerate(self._styles)
            if (ranks := likeliest(self._sketch, style, budget, seeds, self._deadline))
        }
        style_of = dict(islice(self._in_turn(ranked, budget), tries))
        known = len(self._examiner.left)
        failed = self._examine(mixes := list(style_of))
        self._sketch.learn(self._examiner.left[known:])
        for mix in mixes[:failed]:
            self._failed_at.setdefault(style_of[mix], []).append(budget)
        if failed < len(mixes):
            self._best_style = style_of[mixes[failed]]
        return failed < len(mixes)

    def _in_turn(self, ranked: Mapping[int, Mapping[Mix, float]], budget: float) -> Iterator[tuple[Mix, int]]:
        """A style falls behind with each mix that is tried, or has failed with as much money."""
        fresh = {style: self._untried(ranks) for style, ranks in ranked.items()}
        by_rank = sorted(ranked, key=lambda style: -next(iter(ranked[style].values())))
        behind = {
            style: place / 4 + sum(at >= budget * 0.97 for at in self._failed_at.get(style, ())) / 2
            for place, style in enumerate(by_rank)
        }
        if self._best_style in behind:
            behind[self._best_style] = min(behind.values()) - 1
        seen = set()
        while behind:
            style = min(behind, key=behind.__getitem__)
            if (mix := next((mix for mix in fresh[style] if mix not in seen), None)) is None:
                del behind[style]
            else:
                seen.add(mix)
                behind[style] += 1
                yield mix, style

    def _untried(self, ranks: Mapping[Mix, float]) -> Iterator[Mix]:
        """Without more than three of a size, and those that are part of a mix that failed."""
        sizes = Counter[int]()
        for mix in ranks:
            size = sum(count for _, count in mix)
            if sizes[size] < 3 and not any(all(each.get(k, 0) >= n for k, n in mix) for each in self._failed):
                sizes[size] += 1
                yield mix

    def _grow(self) -> bool:
        """Add nodes for the pods that are left; some rules need more nodes, not larger ones."""
        mix: Mix | None = tuple(self._failed[-1].items())
        for step in range(12):
            if mix is None or not self._examiner.left:
                break
            pod = self._examiner.left[-1]
            if (mix := self._sketch.grown(mix, self._takers(pod), step / 20)) and not self._examine([mix]):
                return True
        return False

    def _examine(self, mixes: Sequence[Mix]) -> int:
        """How many fail before one passes."""
        fleets = [self._sketch.fleet(mix) for mix in mixes]
        if fleets and not self.best:
            self.boldest = fleets[0]
        if passed := self._examiner.first_passing(fleets, self._deadline, finish=not self.best):
            self._passed.append(passed)
            self._on_better(self.cost)
        failed = fleets.index(passed.layout.fleet) if passed else len(fleets)
        self._failed += map(dict, mixes[:failed])
        return failed
