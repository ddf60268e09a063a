"""What can be bought: catalogs, prices, allocatable formulas and pools."""

from planner.fleet.catalog import CatalogSource, load_catalog
from planner.fleet.machines import Catalog, MachineType
from planner.fleet.prices import HOURS_A_MONTH, node_prices

__all__ = ["HOURS_A_MONTH", "Catalog", "CatalogSource", "MachineType", "load_catalog", "node_prices"]
