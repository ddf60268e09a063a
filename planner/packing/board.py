"""What the searches of one solve share: the best packing, the bounds, drafts to work on and the clock."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from planner.packing.evident import Evident
from planner.packing.problem import LEFT_OUT, IntArray, Problem, Refused, Score
from planner.packing.usage import paid_for, score

# A search runs a slice at a time, and after each says whether it is only waiting for news.
Task = Iterator[bool]
BUSY, WAITING = False, True
MOST_DRAFTS = 8


@dataclass
class Candidate:
    packing: IntArray
    counts: IntArray  # [shape]: the bins paid for
    score: Score
    accepted: bool | None = None


@dataclass(frozen=True)
class Draft:
    """What a relaxation suggests for one stage: bins and units to place, some perhaps placed already."""

    score: Score  # up to its stage, if it can be carried out
    # A shape for each slot. The relaxation saw no domains, so a generator varies how bins are dealt to them.
    fleet: Callable[[np.random.Generator | None], IntArray]
    wanted: IntArray  # units
    slot_of: IntArray  # [unit]
    failures: int = 0


def appraise(problem: Problem, packing: IntArray) -> Candidate | None:
    counts = paid_for(problem, packing)
    return None if counts is None else Candidate(packing, counts, score(problem, packing, counts))


def nothing_placed(problem: Problem) -> Candidate:
    if empty := appraise(problem, np.full(len(problem.item_of_unit), LEFT_OUT)):
        return empty
    raise Refused("the minimum and maximum counts and limits cannot all be met")


class Board:
    """`leader` is the best packing that has not been turned down. The searches build on it at once, without
    waiting for the verdict, which can take longer than finding the next."""

    def __init__(self, problem: Problem, deadline: float, *, judged: bool = False) -> None:
        self.problem, self.deadline = problem, deadline
        self.judged = judged  # by the caller, who may accept a packing that breaks search rules
        self.seconds = deadline - time.monotonic()
        self.news = threading.Condition()
        self.version = 0
        self.stopped = False
        self.rejections = 0
        self.expect_first_packing = False
        self.drafts: list[Draft] = []
        # A worth for each item, and for each shape the most that a bin can hold of it.
        self.worths: list[tuple[IntArray, IntArray]] = []
        self.leader = self._accepted = nothing_placed(problem)
        self._accepted.accepted = True
        self._pending: deque[Candidate] = deque(maxlen=4)
        self._proofs: dict[Score, int] = {}
        self._cancels: dict[int, Callable[[], None]] = {}
        self._evident = Evident(problem.relaxed, self.leader.score[-1])

    @property
    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def allow(self, effort: float) -> float:
        """The time limit for work that should take so many seconds, on a core that may be shared."""
        return min(3 * effort, self.remaining)

    def submit(self, packing: IntArray) -> Candidate | None:
        """The packing as the new leader, if it is better."""
        candidate = appraise(self.problem, packing)
        with self.news:
            if candidate is None or candidate.score >= self.leader.score:
                return None
            self.leader = candidate
            self._pending.append(candidate)
            self._announce()
        return candidate

    def first_packing_made(self) -> None:
        with self.news:
            self.expect_first_packing = False
            self._announce()

    def rule_on(self, candidate: Candidate, accepted: bool) -> None:
        with self.news:
            candidate.accepted = accepted
            self.rejections += not accepted
            if accepted and candidate.score < self._accepted.score:
                self._accepted = candidate
            standing = [self._accepted, *(other for other in self._pending if other.accepted is None)]
            self.leader = min(standing, key=lambda other: other.score)
            self._announce()

    def suggest(self, draft: Draft) -> None:
        with self.news:
            self.drafts = [
                *(other for other in self.drafts[-MOST_DRAFTS:] if other.score != draft.score),
                draft,
            ]
            self._announce()

    def take_draft(self) -> Draft | None:
        """Of the drafts that would beat the leader, the least tried, for the earliest stage, and best."""
        with self.news:
            self.drafts = [draft for draft in self.drafts if self.would_lead(draft.score)]
            self.drafts.sort(key=lambda draft: (-draft.failures, -len(draft.score), -draft.score[-1]))
            return self.drafts.pop() if self.drafts else None

    def would_lead(self, score: Score) -> bool:
        """Whether a score, perhaps of the first stages only, beats the leader's and may be possible."""
        return score < self.leader.score[: len(score)] and score[-1] >= self.bound(score[:-1])

    def prove(self, held: Score, bound: float) -> None:
        """No packing that is as good as `held` in each of the first stages is below `bound` in the next."""
        with self.news:
            if np.isfinite(bound) and bound > self._proofs.get(held, 0):
                self._proofs[held] = int(bound)
                self._announce()

    def bound(self, held: Score) -> int:
        with self.news:
            proven = [
                bound
                for looser, bound in self._proofs.items()
                if len(looser) == len(held) and all(a <= b for a, b in zip(held, looser, strict=True))
            ]
        return max([self._evident.bound(held), *proven])

    def ideal(self) -> Score:
        """The fewest units that each tier may have to leave out, as far as is known."""
        held: Score = ()
        for _ in self.problem.tier_sizes:
            held += (self.bound(held),)
        return held

    def open_stages(self, score: Score) -> list[int]:
        return [stage for stage, value in enumerate(score) if value > self.bound(score[:stage])]

    def pressing_stages(self, score: Score) -> list[int]:
        """The first open stages and the last: work on the others seldom outlives a gain in the first."""
        stages = self.open_stages(score)
        return stages[:2] + stages[2:][-1:]

    def on_start(self, cancel: Callable[[], None]) -> None:
        """Note how to stop the solver that this thread is about to run."""
        self._cancels[threading.get_ident()] = cancel

    def stop(self) -> None:
        with self.news:
            self.stopped = True
            self._announce()
        for cancel in list(self._cancels.values()):
            cancel()

    def _announce(self) -> None:
        self.version += 1
        self.news.notify_all()
