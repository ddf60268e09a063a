"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

InputPaths = Annotated[
    list[str] | None,
    Argument(metavar="INPUT...", help="Files, folders, or - for standard input.", show_default=False),
]
PlanPath = Annotated[str, Argument(metavar="PLAN", help="A plan saved with -o json or -o yaml.")]
Output = Annotated[
    Literal["table", "json", "yaml", "csv", "html"],
    Option("--output", "-o", help="The format of the result."),
]
Live = Annotated[bool, Option("--live", help="Read the running cluster, beside any INPUT.")]
Kubeconfig = Annotated[Path | None, Option(metavar="FILE", help="As for kubectl.")]
Context = Annotated[str | None, Option(metavar="NAME", help="As for kubectl.")]
SchedulerConfig = Annotated[
    str | None, Option(metavar="FILE", help="A KubeSchedulerConfiguration, bare or in a ConfigMap.")
]
Catalog = Annotated[
    str | None, Option(metavar="NAME|FILE", help="Prices: aws, gcp, azure, or a CSV or YAML file.")
]
FromScratch = Annotated[
    bool, Option("--from-scratch", help="First unbind all but DaemonSet and mirror pods.")
]
Objective = Annotated[
    Literal["nodes", "cost"] | None, Option(help="What to minimise; cost when every node has a price.")
]
Engine = Annotated[
    Literal["auto", "cpsat", "milp"], Option(help="The portfolio, or the textbook model on CP-SAT or PuLP.")
]
Solver = Annotated[str | None, Option(metavar="NAME", help="Any solver that PuLP finds, for --engine milp.")]
TimeLimit = Annotated[float, Option(metavar="SECONDS", help="For the whole search; a proof ends it sooner.")]
Seed = Annotated[int, Option(metavar="N", help="Breaks the scheduler's ties and steers the search.")]
Evict = Annotated[
    list[str] | None,
    Option(
        metavar="BLOCKER[:SELECTOR]",
        help="Repeatable. Move pods despite: annotated, annotated-nodes, budget, custom-controller, "
        "local-storage, system or unowned; perhaps for some, as in local-storage:namespace=shop.",
    ),
]
SurviveLevel = Literal["none", "rollout", "node", "zone"]
SURVIVE_HELP = "What a trial goes through once all pods are placed; each level includes those before it."
Survive = Annotated[SurviveLevel, Option(help=SURVIVE_HELP)]
Autoscale = Annotated[
    Literal["min", "max"], Option(help="Size autoscaled workloads for at least this many replicas.")
]
StandIn = Annotated[bool, Option(help="Size a missing CPU or memory request at 100m or 200Mi.")]
