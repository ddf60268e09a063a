"""The commands about what to buy."""

from typing import Annotated, Literal

from typer import Argument, Option

import planner
from planner.cli import options as o
from planner.cli.io import finish, progress, sources

Types = Annotated[
    list[str] | None,
    Option(metavar="NAME,...", help="Only these types; * stands for anything, as in 'm6i.*'."),
]
Formula = Annotated[
    Literal["eks", "gke", "aks", "aks-before-1.29", "kubelet"] | None,
    Option(help="What the kubelet reserves; by default what the catalog's provider does."),
]
KubeletConfig = Annotated[
    str | None, Option(metavar="FILE", help="A KubeletConfiguration, in place of the formula.")
]
MaxPods = Annotated[int | None, Option(metavar="N", help="The pod limit of a new node.")]


def rightsize(
    inputs: o.InputPaths = None,
    catalog: o.Catalog = None,
    pools: Annotated[
        str | None,
        Option(metavar="FILE", help="Pools, or Karpenter NodePools; by default like the input's nodes."),
    ] = None,
    packing: Annotated[
        Literal["scheduler", "optimal"],
        Option(
            help="A fleet that your scheduler fills by itself, or the tightest, whose placement you enforce."
        ),
    ] = "scheduler",
    survive: Annotated[
        o.SurviveLevel | None, Option(help=f"{o.SURVIVE_HELP}  [default: node; none with --packing optimal]")
    ] = None,
    max_types: Annotated[str, Option(metavar="N|any", help="The most types in one pool.")] = "3",
    types: Types = None,
    zones: Annotated[list[str] | None, Option(metavar="NAME,...", help="The zones on offer.")] = None,
    allow: Annotated[
        list[str] | None,
        Option(
            metavar="TRAIT,...",
            help="Also offer these built-in types: arm64, spot, burstable, fractional-gpu, metal, other.",
        ),
    ] = None,
    max_vcpu: Annotated[float | None, Option(metavar="N", help="The largest node to buy.")] = None,
    headroom: Annotated[
        float, Option(metavar="PERCENT", help="Keep this share of each node's CPU and memory free.")
    ] = 0,
    autoscale: o.Autoscale = "min",
    stand_in: o.StandIn = True,
    system_pods: Annotated[
        bool, Option(help="Charge the provider's usual pods if the input has none.")
    ] = True,
    formula: Formula = None,
    kubelet_config: KubeletConfig = None,
    max_pods: MaxPods = None,
    scheduler_config: o.SchedulerConfig = None,
    time_limit: o.TimeLimit = 30,
    seed: o.Seed = 0,
    output: o.Output = "table",
    live: o.Live = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
) -> None:
    """Which node pools should I buy?"""
    with progress() as on_progress:
        plan = planner.rightsize(
            sources(inputs, live, kubeconfig, context),
            catalog=catalog,
            pools=pools,
            packing=packing,
            survive=survive,
            max_types=max_types,
            types=types or (),
            zones=zones or (),
            allow=allow or (),
            max_vcpu=max_vcpu,
            headroom=headroom,
            autoscale=autoscale,
            stand_in=stand_in,
            system_pods=system_pods,
            formula=formula,
            kubelet_config=kubelet_config,
            max_pods=max_pods,
            scheduler_config=scheduler_config,
            time_limit=time_limit,
            seed=seed,
            on_progress=on_progress,
        )
    finish(plan, output)


def catalog(
    name: Annotated[
        str | None, Argument(metavar="[NAME|FILE]", help="aws (the default), gcp, azure, or a file.")
    ] = None,
    catalog: o.Catalog = None,
    types: Types = None,
    everything: Annotated[
        bool, Option("--all", help="Also the types that are offered only on request.")
    ] = False,
    output: o.Output = "table",
) -> None:
    """Which machine types are there? With -o csv or -o yaml, a catalog to edit."""
    finish(planner.catalog(name or catalog, types=types, everything=everything), output)


def allocatable(
    instance_type: Annotated[str, Argument(metavar="TYPE", help="A machine type, such as m6i.large.")],
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT]...", help="Real nodes, which override the estimate.")
    ] = None,
    catalog: o.Catalog = None,
    formula: Formula = None,
    kubelet_config: KubeletConfig = None,
    max_pods: MaxPods = None,
    output: o.Output = "table",
) -> None:
    """How much of a machine type can pods have?"""
    result = planner.allocatable(
        instance_type,
        inputs or (),
        catalog=catalog,
        formula=formula,
        kubelet_config=kubelet_config,
        max_pods=max_pods,
    )
    finish(result, output)


COMMANDS = (rightsize, catalog, allocatable)
