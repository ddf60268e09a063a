"""Kubernetes in: quantities, objects, matching, and workloads expanded to pods."""

from planner.cluster.errors import InputError
from planner.cluster.loading import Inputs, load
from planner.cluster.model import Cluster, Sizing
from planner.cluster.nodes import Node
from planner.cluster.pods import Pod, PodClass

__all__ = ["Cluster", "InputError", "Inputs", "Node", "Pod", "PodClass", "Sizing", "load"]
