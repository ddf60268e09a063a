"""The commands that place pods on the nodes at hand, and check such plans."""

from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from planner.cli import options as o
from planner.cli.io import finish, progress, sources


def schedule(
    inputs: o.InputPaths = None,
    explain: Annotated[
        str | None, Option(metavar="NS/POD|all", help="Show each node's failing filter or scores.")
    ] = None,
    events: Annotated[bool, Option("--events", help="Show the run as `kubectl get events` would.")] = False,
    from_scratch: o.FromScratch = False,
    scheduler_config: o.SchedulerConfig = None,
    catalog: o.Catalog = None,
    seed: o.Seed = 0,
    output: o.Output = "table",
    live: o.Live = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
) -> None:
    """Where will kube-scheduler put these pods, and why is one Pending?"""
    plan = planner.schedule(
        sources(inputs, live, kubeconfig, context),
        scheduler_config=scheduler_config,
        catalog=catalog,
        from_scratch=from_scratch,
        explain=explain,
        events=events,
        seed=seed,
    )
    finish(plan, output)


def optimize(
    inputs: o.InputPaths = None,
    objective: o.Objective = None,
    engine: o.Engine = "auto",
    solver: o.Solver = None,
    from_scratch: o.FromScratch = False,
    evict: o.Evict = None,
    write_model: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the textbook model, as .lp or .mps.")
    ] = None,
    scheduler_config: o.SchedulerConfig = None,
    catalog: o.Catalog = None,
    time_limit: o.TimeLimit = 30,
    seed: o.Seed = 0,
    output: o.Output = "table",
    live: o.Live = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
) -> None:
    """What is the best placement on these nodes, and how sure is that?"""
    with progress() as on_progress:
        plan = planner.optimize(
            sources(inputs, live, kubeconfig, context),
            objective=objective,
            engine=engine,
            solver=solver,
            from_scratch=from_scratch,
            evict=evict or (),
            write_model=write_model,
            scheduler_config=scheduler_config,
            catalog=catalog,
            time_limit=time_limit,
            seed=seed,
            on_progress=on_progress,
        )
    finish(plan, output)


def compare(
    inputs: o.InputPaths = None,
    objective: o.Objective = None,
    engine: o.Engine = "auto",
    solver: o.Solver = None,
    scheduler_config: o.SchedulerConfig = None,
    catalog: o.Catalog = None,
    time_limit: o.TimeLimit = 30,
    seed: o.Seed = 0,
    output: o.Output = "table",
    live: o.Live = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
) -> None:
    """How far is the scheduler from the best placement?"""
    with progress() as on_progress:
        comparison = planner.compare(
            sources(inputs, live, kubeconfig, context),
            objective=objective,
            engine=engine,
            solver=solver,
            scheduler_config=scheduler_config,
            catalog=catalog,
            time_limit=time_limit,
            seed=seed,
            on_progress=on_progress,
        )
    finish(comparison, output)


def verify(
    plan: o.PlanPath,
    inputs: o.InputPaths = None,
    scheduler_config: o.SchedulerConfig = None,
    output: o.Output = "table",
    live: o.Live = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
) -> None:
    """Does the scheduler accept this plan, and does it keep its job's rules?"""
    verdict = planner.verify(
        plan, sources(inputs, live, kubeconfig, context), scheduler_config=scheduler_config
    )
    finish(verdict, output)


COMMANDS = (compare, schedule, optimize, verify)
