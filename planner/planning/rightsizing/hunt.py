"""The search for the cheapest fleet that passes: a sketch proposes, and an examiner decides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from planner.cluster import Pod
from planner.planning.rightsizing.examiner import Examiner, OutOfTime, Passed
from planner.planning.rightsizing.market import Fleet
from planner.planning.rightsizing.sketch import Mix, Sketch

# Budgets to try, as multiples of the least, until some fleet passes. A failure costs few replays.
_MARKUPS = (1, 1.03, 1.06, 1.1, 1.15, 1.22, 1.3, 1.4, 1.55, 1.75, 2, 2.4, 3, 4, 6, 9, 14, 25, 50, 200)
_LEAST_SAVING = 0.002
_MOST_TRIES = 24


class Hunt:
    def __init__(
        self,
        sketch: Sketch,
        examiner: Examiner,
        takers: Callable[[Pod], Sequence[bool]],
        deadline: float,
        on_better: Callable[[float], None] = lambda cost: None,
    ) -> None:
        """`takers` tells for each offer whether an empty node of it would take a pod."""
        self._sketch, self._examiner, self._takers = sketch, examiner, takers
        self._deadline, self._on_better = deadline, on_better
        self._tries = min(_MOST_TRIES, 2 + examiner.replays // 15)
        self._failed: list[dict[int, int]] = []
        self._seeds: list[Mix] = []
        self.best: Passed | None = None
        self.boldest: Fleet | None = None  # the last that was tried while none had passed

    @property
    def cost(self) -> float:
        return self._sketch.market.cost(self.best.layout.fleet) if self.best else float("inf")

    def run(self, tightest: Fleet, least: float, today: Fleet | None = None) -> Passed | None:
        """Starts from the `tightest` fleet known, and looks no lower than `least`. Today's wins a tie."""
        self._seeds = [self._sketch.mix(tightest)]
        start = self._sketch.market.cost(tightest) or float(self._sketch.price.min())
        with suppress(OutOfTime):
            self._climb(start, today)
            self._descend(least)
        return self.best

    def _climb(self, start: float, today: Fleet | None) -> None:
        failures = 0
        # With replays for a few trials only, the first has to be a good guess.
        for markup in _MARKUPS if self._examiner.replays >= 30 else _MARKUPS[3::2]:
            if today is not None and self._sketch.market.cost(today) <= start * markup:
                if self._accept([today]):
                    return
                today = None
            failed_before = len(self._failed)
            if self._try(start * markup, max(2, self._tries // 3)):
                if today is not None and self._sketch.market.cost(today) <= self.cost / (1 - _LEAST_SAVING):
                    self._accept([today])
                return
            failures += len(self._failed) > failed_before
            if failures and failures % 4 == 0 and len(self._failed) > failed_before and self._grow():
                return
        if self._failed:
            self._grow()

    def _descend(self, least: float) -> None:
        low = least
        while self.best and (highest := self.cost * (1 - _LEAST_SAVING)) > least:
            is_last = low > highest * 0.99
            budget = highest if is_last else (low + highest) / 2
            if self._try(budget, self._tries * (1 + is_last)):
                low = min(low, self.cost * 0.98)
            elif is_last:
                return
            else:
                low = budget

    def _try(self, budget: float, tries: int) -> bool:
        likeliest = self._sketch.likeliest(budget, self._seeds, self._deadline)
        mixes = [mix for mix, _ in zip(self._varied(likeliest), range(tries), strict=False)]
        self._seeds[1:] = [*likeliest[:1], *([self._sketch.mix(self.best.layout.fleet)] if self.best else ())]
        return self._examine(mixes)

    def _varied(self, mixes: Sequence[Mix]) -> Iterator[Mix]:
        """Without the near twins of earlier ones, and those that are part of a mix that failed."""
        seen: Counter[object] = Counter()
        for mix in mixes:
            traits = [sum(count for _, count in mix), tuple(kind for kind, _ in mix)]
            if any(seen[trait] > self._tries // 8 for trait in traits):
                continue
            if not any(all(failed.get(kind, 0) >= count for kind, count in mix) for failed in self._failed):
                seen.update(traits)
                yield mix

    def _grow(self) -> bool:
        """Add nodes for the pods that are left; some rules need more nodes, not larger ones."""
        mix: Mix | None = tuple(self._failed[-1].items())
        for step in range(12):
            if mix is None or (miss := self._examiner.last_miss) is None:
                break
            pod = self._examiner.replayer.pods[miss.pod]
            if (mix := self._sketch.grown(mix, self._takers(pod), step / 20)) and self._examine([mix]):
                return True
        return False

    def _examine(self, mixes: Sequence[Mix]) -> bool:
        fleets = [self._sketch.fleet(mix) for mix in mixes]
        if fleets and not self.best:
            self.boldest = fleets[0]
        accepted = self._accept(fleets)
        rejected = fleets.index(self.best.layout.fleet) if accepted and self.best else len(fleets)
        self._failed += map(dict, mixes[:rejected])
        return accepted

    def _accept(self, fleets: Sequence[Fleet]) -> bool:
        if passed := self._examiner.first_passing(fleets, self._deadline):
            self.best = passed
            self._on_better(self.cost)
        return passed is not None
