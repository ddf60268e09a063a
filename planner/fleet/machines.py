"""Machine types, and catalogs of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from planner.cluster.errors import InputError, suggest

Provider = Literal["aws", "gcp", "azure"]
PROVIDERS: tuple[Provider, ...] = ("aws", "gcp", "azure")

NVIDIA_GPU = "nvidia.com/gpu"
# How the names of other vendors' accelerators start, by the resource that their device plugin reports.
_ACCELERATORS = {
    "amd.com/gpu": ("amd", "radeon", "instinct", "mi2", "mi3", "v520", "v620", "v710"),
    "aws.amazon.com/neuron": ("inferentia", "trainium"),
    "habana.ai/gaudi": ("gaudi",),
    "google.com/tpu": ("tpu",),
}


class MachineType(NamedTuple):
    """Sizes are nominal: what the vendor advertises, not what a kubelet reports."""

    name: str
    vcpu: float
    memory_gib: float
    price_hourly: float | None
    spot_price_hourly: float | None = None
    max_pods: int | None = None
    gpu: float = 0  # below one for a slice of a GPU
    kind: str = ""  # general, compute, memory, burstable, gpu or other
    arch: str = "amd64"
    gpu_model: str = ""
    gpu_resource: str = ""  # empty: that of the model's vendor
    disk_gib: float = 100
    allocatable_cpu: int | None = None  # millicores; this and the next override any formula
    allocatable_memory: int | None = None  # bytes

    @property
    def accelerator(self) -> str:
        """The resource by which pods ask for its accelerators."""
        model = self.gpu_model.lower()
        vendors = (resource for resource, starts in _ACCELERATORS.items() if model.startswith(starts))
        return self.gpu_resource or next(vendors, NVIDIA_GPU)

    def price(self, spot: bool) -> float | None:
        return self.spot_price_hourly if spot else self.price_hourly


@dataclass(frozen=True, eq=False)
class Catalog:
    name: str  # a provider, or the user's file
    types: Mapping[str, MachineType]
    provider: Provider | None = None  # whose allocatable formula and labels its nodes get
    region: str | None = None
    priced_on: str | None = None  # only built-in catalogs have a date
    currency: str = "$"

    @property
    def built_in(self) -> bool:
        return self.priced_on is not None

    @property
    def title(self) -> str:
        return f"{self.name} {self.region}, list prices of {self.priced_on}" if self.built_in else self.name

    def named(self, name: str) -> MachineType:
        if name not in self.types:
            raise InputError(f"the catalog {self.name} has no type {name!r}{suggest(name, self.types)}")
        return self.types[name]
