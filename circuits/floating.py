"""Nets that only capacitors reach, which extracted netlists are full of."""

from collections.abc import Collection, Sequence

from circuits.netlist.device import Device


def floating_groups(devices: Sequence[Device], pins: Collection[str]) -> list[list[str]]:
    """The groups of nodes that conduct to each other, but to no pin and not to ground."""
    neighbours: dict[str, list[str]] = {node: [] for device in devices for node in device.nodes}
    for device in devices:
        if device.kind != "c":
            # A MOSFET's gate is a capacitor, and its junctions join the other three.
            first, *others = (device.nodes[0], *device.nodes[2 if device.kind == "m" else 1 :])
            for other in others:
                neighbours[first].append(other)
                neighbours[other].append(first)

    def take(starts: Sequence[str]) -> list[str]:
        reached, waiting = [], list(starts)
        while waiting:
            if (node := waiting.pop()) in neighbours:
                reached.append(node)
                waiting += neighbours.pop(node)
        return reached

    take(["0", *pins])
    return [group for node in list(neighbours) if (group := take([node]))]
