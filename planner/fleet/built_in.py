"""The catalogs that come with packplan, read from `tables/`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from planner.fleet.machines import Catalog, MachineType, Provider

_REGION_AND_DATE = {
    "aws": ("us-east-1", "2026-07-20"),
    "gcp": ("us-central1", "2026-07-30"),
    "azure": ("eastus", "2026-06-18"),
}


@cache
def built_in_catalog(provider: Provider) -> Catalog:
    text = (Path(__file__).parent / "tables" / f"{provider}.txt").read_text(encoding="ascii")
    types = {machine.name: machine for machine in _machines(text)}
    return Catalog(provider, types, provider, *_REGION_AND_DATE[provider])


def provider_by_spelling(name: str) -> Provider:
    return "azure" if "_" in name else "aws" if "." in name else "gcp"


def provider_of_type(name: str) -> Provider | None:
    """The provider whose built-in catalog has this type."""
    provider = provider_by_spelling(name)
    return provider if built_in_catalog(provider).find(name) else None


def built_in_type(name: str) -> MachineType | None:
    provider = provider_of_type(name)
    return built_in_catalog(provider).find(name) if provider else None


def _machines(text: str) -> Iterator[MachineType]:
    heading, *lines = (line for line in text.splitlines() if not line.startswith("#"))
    columns = heading.split()
    for line in lines:
        if not line.startswith(" "):
            pattern, kind, arch, *model = line.split()
            continue
        for entry in line.split("|"):
            row = dict(zip(columns, entry.split(), strict=False))
            yield MachineType(
                pattern.replace("*", row["size"]),
                float(row["vcpu"]),
                float(row["gib"]),
                float(row["price"]),
                float(row["spot"]) if row.get("spot", "-") != "-" else None,
                int(row["pods"]) if "pods" in row else None,
                float(row.get("gpu", 0)),
                kind,
                arch,
                "".join(model),
            )
