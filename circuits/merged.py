"""The reference's resistor as the simulators see it: each run of units in series is one device.

The whole string has 19 mV across it, so its units are linear and their resistances add. Merging
them spares a simulator 430 devices. An exported deck and a layout hold every unit.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from circuits.netlist.device import Device

_LONGEST_RUN = 64
"""Junctions leak along a run, which its ends stand for only while it is short."""


def merged(devices: Sequence[Device], model: str, pins: Collection[str]) -> tuple[Device, ...]:
    """The devices, with runs of MOSFETs whose model's name starts with `model` merged.

    A capacitor on an inner node of a run moves to the run's end.
    """
    units = [d for d in devices if model and d.card and d.card.model.startswith(model)]
    ends: dict[str, list[Device]] = defaultdict(list)
    for unit in units:
        for node in unit.nodes[:3:2]:
            ends[node].append(unit)
    names = {unit.name for unit in units}
    others = [device for device in devices if device.name not in names]
    tapped = {"0", *pins, *(node for d in others if d.kind != "c" for node in d.nodes)}
    inner = {node for node, pair in ends.items() if node not in tapped and _is_joint(pair)}

    runs, moved = [], {}
    for start in [node for node in ends if node not in inner]:
        for unit in ends[start]:
            run, first, node = list[Device](), start, start
            while unit.name in names:
                names.remove(unit.name)
                run.append(unit)
                node = unit.nodes[2] if unit.nodes[0] == node else unit.nodes[0]
                if node not in inner or len(run) == _LONGEST_RUN:
                    runs.append(_as_one(run, first, node))
                    run, first = [], node
                else:
                    moved[node] = first
                if node in inner:
                    unit = next(other for other in ends[node] if other is not unit)
    return (*runs, *_moved(others, moved)) if runs else tuple(devices)


def _moved(devices: Sequence[Device], ends: Mapping[str, str]) -> list[Device]:
    """A layout has a capacitor on every inner node. Those that meet on the same ends are added."""
    kept = [device for device in devices if ends.keys().isdisjoint(device.nodes)]
    joined: dict[tuple[str, ...], list[Device]] = defaultdict(list)
    for device in devices:
        if not ends.keys().isdisjoint(device.nodes):
            joined[tuple(sorted(ends.get(node, node) for node in device.nodes))].append(device)
    for nodes, own in joined.items():
        farads = sum((each.value or 0.0) * each.parameters.get("m", 1.0) for each in own)
        kept += [Device(own[0].path, nodes, farads)] * (nodes[0] != nodes[1])
    return kept


def _is_joint(units: Sequence[Device]) -> bool:
    kinds = {(d.card, d.nodes[1::2], *(d.parameters.get(p, 1) for p in "wlm")) for d in units}
    return len(units) == 2 and len(kinds) == 1


def _as_one(run: Sequence[Device], drain: str, source: str) -> Device:
    first, count = run[0], len(run)
    # One copy in `count` must have all the junctions of the run. A perimeter includes the gate.
    sizes, gate = first.parameters, {"pd": first.parameters["w"], "ps": first.parameters["w"]}
    junctions = {
        name: (sizes[name] - gate.get(name, 0)) * count**2 + gate.get(name, 0)
        for name in sizes
        if name in ("ad", "as", "pd", "ps")
    }
    return replace(
        first,
        nodes=(drain, first.nodes[1], source, first.nodes[3]),
        parameters={**first.parameters, **junctions, "m": first.parameters.get("m", 1) / count},
        members=tuple(unit.name for unit in run),
    )
