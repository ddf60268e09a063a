"""HiGHS, called directly: for bounds, and to write model files."""

from __future__ import annotations

import math
import threading
import time
from pathlib import Path

import highspy
import numpy as np

from planner.packing.linear import UNLIMITED, Model, OnStart, Outcome, Sum, lowest_terms, whole_bound
from planner.packing.problem import FloatArray, IntArray, Refused

Status = highspy.HighsModelStatus
SLICE_SECONDS = 0.1


def load(
    model: Model, variables: IntArray, costs: IntArray | FloatArray, *, integer: bool = True
) -> highspy.Highs:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("parallel", "off")
    count, rows = len(model.low), model.rows()
    highs.addVars(count, np.array(model.low, dtype=float), np.array(model.high, dtype=float))
    highs.changeColsCost(len(variables), variables.astype(np.int32), costs.astype(float))
    if integer:
        highs.changeColsIntegrality(
            count, np.arange(count, dtype=np.int32), np.array(model.integer, np.uint8)
        )
    added = highs.addRows(
        len(rows.low),
        np.where(rows.low <= -UNLIMITED, -np.inf, rows.low),
        np.where(rows.high >= UNLIMITED, np.inf, rows.high),
        len(rows.variables),
        rows.start[:-1].astype(np.int32),
        rows.variables.astype(np.int32),
        rows.coefficients.astype(float),
    )
    if added == highspy.HighsStatus.kError:
        raise Refused("an amount is too large for HiGHS")
    return highs


def solve_highs(
    model: Model, objective: Sum, *, seconds: float, integer: bool = True, on_start: OnStart | None = None
) -> Outcome:
    variables, costs, factor = lowest_terms(objective)
    highs = load(model, variables, costs, integer=integer)
    stop = threading.Event()
    if on_start:
        on_start(stop.set)
    if integer:
        highs.setOptionValue("time_limit", float(seconds))
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("mip_heuristic_run_feasibility_jump", False)  # costs more than most solves here
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))
        highs.run()
    else:
        deadline = time.monotonic() + seconds
        while not run_simplex(highs) and not stop.is_set() and time.monotonic() < deadline:
            pass
    status, info = highs.getModelStatus(), highs.getInfo()
    if status == Status.kInfeasible:
        return Outcome(bound=math.inf, finished=True)
    found = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    values = np.array(highs.getSolution().col_value) if found else None
    return Outcome(values, proven_bound(highs) * factor, status not in (Status.kTimeLimit, Status.kInterrupt))


def run_simplex(highs: highspy.Highs) -> bool:
    """Go on with a linear program for a moment; says whether it has come to an end."""
    highs.setOptionValue("presolve", "off")  # it cannot be stopped, and takes longer than it saves here
    highs.setOptionValue("time_limit", highs.getRunTime() + SLICE_SECONDS)
    highs.run()
    return highs.getModelStatus() != Status.kTimeLimit


def proven_bound(highs: highspy.Highs) -> float:
    status, info = highs.getModelStatus(), highs.getInfo()
    if info.mip_node_count < 0:  # no variable was an integer
        return whole_bound(info.objective_function_value) if status == Status.kOptimal else -math.inf
    trusted = status in (Status.kOptimal, Status.kTimeLimit, Status.kInterrupt)
    return whole_bound(info.mip_dual_bound) if trusted else -math.inf


def write(model: Model, objective: Sum, path: Path) -> None:
    highs = load(model, *objective.terms())
    for column, name in enumerate(model.names()):
        highs.passColName(column, name)
    path.touch()  # HiGHS does not say why it cannot write
    highs.writeModel(str(path))
