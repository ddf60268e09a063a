"""Any solver that PuLP finds."""

from __future__ import annotations

import inspect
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
OPTIMAL, INFEASIBLE, MERELY_FEASIBLE = 1, -1, 2
# Allowed for where PuLP cannot tell a solver to close its gap.
USUAL_GAP = 1e-4

_expression = getattr(pulp.LpAffineExpression, "from_list", pulp.LpAffineExpression)  # PuLP 4, or 3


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
    options: dict[str, Any] = {"msg": False, "timeLimit": max(deadline - time.monotonic(), 0.01)}
    gap = USUAL_GAP
    if "gapRel" in inspect.signature(type(pulp.getSolver(solver))).parameters:
        options["gapRel"] = gap = 0
    if solver == DEFAULT_SOLVER and on_start:
        options |= _interruptible(on_start)
    try:
        result = stated.solve(pulp.getSolver(solver, **options))
    except pulp.PulpSolverError as error:
        raise Refused(f"{solver} cannot solve the model: {error}") from error

    status = getattr(result, "status", result)  # PuLP 4 wraps it
    # PuLP 3 calls a run that timed out optimal, and has CBC call one infeasible.
    complete = time.monotonic() < deadline and getattr(stated, "sol_status", None) != MERELY_FEASIBLE
    if status == INFEASIBLE and complete:
        return Outcome(bound=math.inf, finished=True)
    values = np.array([column.varValue or 0.0 for column in columns])
    optimal = status == OPTIMAL and complete
    if solver == DEFAULT_SOLVER:
        bound = proven_bound(stated.solverModel)
    else:
        bound = whole_bound(values[variables] @ costs * (1 - gap)) if optimal else -math.inf
    return Outcome(values if model.holds_for(np.rint(values)) else None, bound * factor, optimal)


def _state(model: Model, costs: dict[int, int]) -> tuple[Any, list[Any]]:
    stated = pulp.LpProblem("packing", pulp.LpMinimize)
    columns = [
        stated.add_variable(f"v{index}", low, high, pulp.LpInteger if integer else pulp.LpContinuous)
        for index, (low, high, integer) in enumerate(zip(model.low, model.high, model.integer, strict=True))
    ]
    # PuLP drops a variable that appears nowhere, so the objective names them all.
    stated += _expression([(column, costs.get(at, 0)) for at, column in enumerate(columns)])
    for variables, coefficients, low, high in model.rows().each():
        total = _expression([(columns[v], c) for v, c in zip(variables, coefficients, strict=True)])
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
