"""Networks: nodes, axons and wires, and the rules that they keep."""

from behavioral.network.definition import FORMAT_VERSION, Network
from behavioral.network.parts import Axon, Node, Wire

__all__ = ["FORMAT_VERSION", "Axon", "Network", "Node", "Wire"]
