"""Any solver that PuLP finds."""

from __future__ import annotations

import math
import threading
import time
from typing import Any

import highspy
import numpy as np
import pulp

from planner.packing.linear import UNLIMITED, Model, OnStart, Outcome, Sum, lowest_terms, whole_bound
from planner.packing.problem import Refused
from planner.packing.solvers.highs import proven_bound

DEFAULT_SOLVER = "HiGHS"


def find_solver(name: str | None) -> str:
    """PuLP's own spelling of an installed solver's name."""
    if name is None:
        return DEFAULT_SOLVER
    found: list[str] = pulp.listSolvers(onlyAvailable=True)
    for candidate in found:
        if candidate.lower() == name.lower():
            return candidate
    raise Refused(f"PuLP finds no solver named {name!r}; it finds {', '.join(found)}")


def solve_milp(
    model: Model,
    objective: Sum,
    *,
    seconds: float,
    solver: str = DEFAULT_SOLVER,
    on_start: OnStart | None = None,
) -> Outcome:
    deadline = time.monotonic() + seconds
    variables, costs, factor = lowest_terms(objective)
    stated, columns = _state(model, dict(zip(variables.tolist(), costs.tolist(), strict=True)))
    options: dict[str, Any] = {"msg": False, "gapRel": 0, "timeLimit": max(deadline - time.monotonic(), 0.01)}
    if solver == DEFAULT_SOLVER and on_start:
        options |= _interruptible(on_start)
    stated.solve(pulp.getSolver(solver, **options))

    if stated.status == pulp.LpStatusInfeasible and time.monotonic() < deadline:
        return Outcome(bound=math.inf, finished=True)
    values = np.array([column.varValue or 0.0 for column in columns])
    optimal = stated.sol_status == pulp.LpSolutionOptimal
    if solver == DEFAULT_SOLVER:
        bound = proven_bound(stated.solverModel)
    else:  # PuLP passes on no bound, and some of its adapters call a run that timed out optimal
        bound = (
            whole_bound(values[variables] @ costs) if optimal and time.monotonic() < deadline else -math.inf
        )
    found = optimal or stated.sol_status == pulp.LpSolutionIntegerFeasible
    return Outcome(values if found else None, bound * factor, optimal)


def _state(model: Model, costs: dict[int, int]) -> tuple[Any, list[Any]]:
    stated = pulp.LpProblem("packing", pulp.LpMinimize)
    columns = [
        stated.add_variable(f"v{index}", low, high, pulp.LpInteger if integer else pulp.LpContinuous)
        for index, (low, high, integer) in enumerate(zip(model.low, model.high, model.integer, strict=True))
    ]
    # PuLP drops a variable that appears nowhere, so the objective names them all.
    stated += pulp.LpAffineExpression([(column, costs.get(at, 0)) for at, column in enumerate(columns)])
    for variables, coefficients, low, high in model.rows().each():
        total = pulp.LpAffineExpression(
            [(columns[v], c) for v, c in zip(variables, coefficients, strict=True)]
        )
        if low == high:
            stated += total == low
            continue
        if low > -UNLIMITED:
            stated += total >= low
        if high < UNLIMITED:
            stated += total <= high
    return stated, columns


def _interruptible(on_start: OnStart) -> dict[str, Any]:
    stop = threading.Event()
    on_start(stop.set)

    def poll(_kind: int, _message: str, _progress: Any, answer: Any, _data: None) -> None:
        answer.user_interrupt = stop.is_set()

    interrupt = highspy.cb.HighsCallbackType.kCallbackMipInterrupt
    return {"callbackTuple": (poll, None), "callbacksToActivate": [interrupt]}
