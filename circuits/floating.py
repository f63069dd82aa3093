"""Nets that only capacitors reach, or nothing at all, which extracted netlists are full of."""

from collections.abc import Collection, Iterable, Sequence

from circuits.netlist.device import Device


def floating_groups(devices: Sequence[Device], pins: Collection[str]) -> list[list[str]]:
    """The groups of nodes that conduct to each other, but to no pin and not to ground."""
    # A MOSFET's gate is a capacitor, and its junctions join the other three.
    paths = (
        (device.nodes[0], *device.nodes[2 if device.kind == "m" else 1 :])
        for device in devices
        if device.kind != "c"
    )
    return _apart(devices, paths, pins)


def without_islands(devices: Sequence[Device], pins: Collection[str]) -> tuple[Device, ...]:
    """All but the passives that nothing joins to the rest, and so have no voltage at all."""
    active = [device.nodes[0] for device in devices if device.kind == "m"]
    groups = _apart(devices, (device.nodes for device in devices), [*pins, *active])
    islands = {node for group in groups for node in group}
    return tuple(device for device in devices if device.nodes[0] not in islands)


def _apart(
    devices: Sequence[Device], paths: Iterable[Sequence[str]], pins: Collection[str]
) -> list[list[str]]:
    neighbours: dict[str, list[str]] = {node: [] for device in devices for node in device.nodes}
    for first, *others in paths:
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
