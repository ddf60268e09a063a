"""The four managed node groups, as Nodes and CSINodes."""

from random import Random
from typing import NamedTuple

from benchmarks.cases import HOST, ZONE, ZONES, Obj
from benchmarks.production.dump import Dump
from benchmarks.production.identifiers import hex_digits

MIN_NODES = 12
REFERENCE_NODES = 60  # Counts of nodes and replicas are stated for a cluster of this size.
GPU = "nvidia.com/gpu"
EBS_DRIVER = "ebs.csi.aws.com"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
CAPACITY_TYPE = "eks.amazonaws.com/capacityType"
ZONE_IDS = ("use1-az2", "use1-az4", "use1-az6")


class InstanceType(NamedTuple):
    name: str
    vcpus: int
    allocatable_millicores: int
    capacity_kib: int
    allocatable_kib: int
    max_pods: int
    gpus: int = 0


SYSTEM_TYPES = (InstanceType("m6i.xlarge", 4, 3920, 16069040, 15052208, 58),)
GENERAL_TYPES = (InstanceType("m6i.4xlarge", 16, 15890, 64771232, 61771936, 110),)
SPOT_TYPES = (
    InstanceType("m5.2xlarge", 8, 7910, 32044520, 31027688, 58),
    InstanceType("m5a.2xlarge", 8, 7910, 32330712, 31313880, 58),
    InstanceType("m6i.2xlarge", 8, 7910, 32308552, 31291720, 58),
)
GPU_TYPES = (InstanceType("g5.2xlarge", 8, 7910, 32499872, 31483040, 58, gpus=1),)


class NodeGroup(NamedTuple):
    name: str
    size: int
    instance_types: tuple[InstanceType, ...]
    capacity_type: str = "ON_DEMAND"
    taint: str | None = None


class Node(NamedTuple):
    name: str
    group: str
    zone: str
    address: str
    instance_type: InstanceType


def in_group(fleet: list[Node], group: str) -> list[Node]:
    return [node for node in fleet if node.group == group]


def scaled(count: float, nodes: int) -> int:
    """Scale a count of the reference cluster to a cluster of `nodes` nodes. The result is at least 1."""
    return max(1, round(count * (nodes / REFERENCE_NODES)))


def add_nodes(dump: Dump, count: int) -> list[Node]:
    """Add `count` nodes, with each group spread evenly over the zones."""
    rng = dump.rng
    fleet = []
    addresses: set[str] = set()
    for group in _node_groups(count):
        launch_template = "lt-" + hex_digits(rng, 17)
        image = "ami-" + hex_digits(rng, 17)
        for index in range(group.size):
            zone_index = index % len(ZONES)
            instance_type = rng.choice(group.instance_types)
            address = _unused_address(rng, zone_index, addresses)
            addresses.add(address)
            name = f"ip-{address.replace('.', '-')}.ec2.internal"
            node = Node(name, group.name, ZONES[zone_index], address, instance_type)
            _add_node(dump, node, group, _labels(node, group, launch_template, image))
            fleet.append(node)
    return fleet


def _node_groups(nodes: int) -> list[NodeGroup]:
    system = len(ZONES) * scaled(0.7, nodes)
    gpu = max(2, scaled(4, nodes))
    spot = max(3, scaled(17, nodes))
    return [
        NodeGroup("system", system, SYSTEM_TYPES, taint="CriticalAddonsOnly"),
        NodeGroup("general", nodes - system - gpu - spot, GENERAL_TYPES),
        NodeGroup("spot", spot, SPOT_TYPES, "SPOT", taint="spot"),
        NodeGroup("gpu", gpu, GPU_TYPES, taint=GPU),
    ]


def _unused_address(rng: Random, zone_index: int, used: set[str]) -> str:
    """Draw an address from the zone's /18 subnet."""
    while True:
        address = f"10.0.{zone_index * 64 + rng.randrange(64)}.{rng.randrange(4, 250)}"
        if address not in used:
            return address


def _labels(node: Node, group: NodeGroup, launch_template: str, image: str) -> dict[str, str]:
    return {
        HOST: node.name,
        ZONE: node.zone,
        "topology.kubernetes.io/region": "us-east-1",
        EBS_ZONE: node.zone,
        "topology.k8s.aws/zone-id": ZONE_IDS[ZONES.index(node.zone)],
        "failure-domain.beta.kubernetes.io/zone": node.zone,
        "failure-domain.beta.kubernetes.io/region": "us-east-1",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": node.instance_type.name,
        "beta.kubernetes.io/instance-type": node.instance_type.name,
        "eks.amazonaws.com/nodegroup": group.name,
        CAPACITY_TYPE: group.capacity_type,
        "eks.amazonaws.com/nodegroup-image": image,
        "eks.amazonaws.com/sourceLaunchTemplateId": launch_template,
        "eks.amazonaws.com/sourceLaunchTemplateVersion": "3",
        "k8s.io/cloud-provider-aws": "5c1e0a7d3b9f4e62a8d07c4b1f3e9a55",
        "role": group.name,
    }


def _add_node(dump: Dump, node: Node, group: NodeGroup, labels: dict[str, str]) -> None:
    instance_id = "i-" + hex_digits(dump.rng, 17)
    spec: Obj = {"providerID": f"aws:///{node.zone}/{instance_id}"}
    if group.taint:
        spec["taints"] = [{"key": group.taint, "value": "true", "effect": "NoSchedule"}]
    annotations = {
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    dump.add("Node", node.name, labels=labels, annotations=annotations, spec=spec, status=_status(node))
    driver = {
        "name": EBS_DRIVER,
        "nodeID": instance_id,
        "allocatable": {"count": 25},
        "topologyKeys": ["kubernetes.io/os", EBS_ZONE, ZONE],
    }
    dump.add("CSINode", node.name, spec={"drivers": [driver]})


def _status(node: Node) -> Obj:
    machine = node.instance_type

    def resources(cpu: str, memory_kib: int, ephemeral_storage: str) -> dict[str, str]:
        amounts = {
            "cpu": cpu,
            "memory": f"{memory_kib}Ki",
            "pods": str(machine.max_pods),
            "ephemeral-storage": ephemeral_storage,
            "hugepages-1Gi": "0",
            "hugepages-2Mi": "0",
        }
        if machine.gpus:
            amounts[GPU] = str(machine.gpus)
        return amounts

    return {
        "capacity": resources(str(machine.vcpus), machine.capacity_kib, "104779756Ki"),
        "allocatable": resources(
            f"{machine.allocatable_millicores}m", machine.allocatable_kib, "95491281146"
        ),
        "addresses": [{"type": "InternalIP", "address": node.address}],
        "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        "nodeInfo": {
            "architecture": "amd64",
            "operatingSystem": "linux",
            "kubeletVersion": "v1.34.1-eks-113cf36",
            "osImage": "Amazon Linux 2023",
        },
    }
