"""A catalog in the terminal, and as rows that read back as a catalog."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from planner.planning.rightsizing.lookups import Catalog, CatalogRow
from planner.report.terminal import table


def rows(catalog: Catalog) -> list[dict[str, Any]]:
    listed = [row.model_dump(by_alias=False) for row in catalog.types]
    columns = [column for column in CatalogRow.model_fields if any(column in row for row in listed)]
    return [{column: row.get(column) for column in columns} for row in listed]


def blocks(catalog: Catalog) -> Iterator[RenderableType]:
    def price(hourly: float | None) -> str:
        return "" if hourly is None else f"{catalog.currency}{hourly:,.4f}"

    yield table(
        catalog.title,
        ("Type", ">vCPU", ">GiB", "Arch", "Accelerators", ">Pods", ">An hour", ">Spot"),
        [
            (
                row.name,
                f"{row.vcpu:g}",
                f"{row.memory_gib:g}",
                row.arch,
                f"{row.gpu:g} {row.gpu_model or row.gpu_resource}" if row.gpu else "",
                str(row.max_pods or ""),
                price(row.price_hourly) or "no price",
                price(row.spot_price_hourly),
            )
            for row in catalog.types
        ],
        most=None,
    )
    yield "Save it with -o csv or -o yaml, edit it, and give it to any command as --catalog FILE."
