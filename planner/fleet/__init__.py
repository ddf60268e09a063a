"""What can be bought: catalogs, prices, allocatable formulas and pools."""

from planner.fleet.catalog import CatalogSource, load_catalog
from planner.fleet.machines import Catalog, MachineType
from planner.fleet.prices import node_prices

__all__ = ["Catalog", "CatalogSource", "MachineType", "load_catalog", "node_prices"]
