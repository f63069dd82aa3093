"""Capacitors that give up as much as the wiring adds, so that times stay the schematic's."""

import math
from collections import defaultdict
from collections.abc import Mapping

from circuits.layout.cell import CellLayout
from circuits.layout.plates import Plate, plate_farads, sized
from circuits.layout.schematic import Instance, followers, offsetting
from circuits.layout.technology import Technology

_NOTABLE_FARADS, _NOTABLE_SHARE = 1e-15, 0.03


def size_plates(
    cells: Mapping[Instance, CellLayout], wiring: Mapping[str, float], technology: Technology
) -> tuple[dict[Instance, tuple[Plate, ...]], dict[str, float]]:
    """Each cell's plates, and the farads by which nets stay notably heavier than they should be."""
    excess: dict[str, float] = defaultdict(float, wiring)
    for instance in cells:
        for net, farads in instance.wiring.items():
            excess[net] -= farads
    loads: dict[str, float] = defaultdict(float)
    for instance in cells:
        for _, top, bottom, farads in instance.capacitors:
            for name in (top, bottom):
                loads[instance.nets[name]] += farads
    plates, overloads = {}, {}
    for instance, cell in cells.items():
        values = [capacitor.farads for capacitor in instance.capacitors]
        numbers = offsetting(instance)
        for name, number in numbers.items():
            values[number] = wanted_farads(instance, name, values[number], excess, technology)
        own = [sized(s, s.share * values[s.capacitor], technology) for s in cell.sites]
        for name, number in numbers.items():
            drawn = sum(plate_farads(p, technology) for p in own if p.site.capacitor == number)
            net = instance.nets[name]
            if (over := drawn - values[number]) > max(_NOTABLE_FARADS, _NOTABLE_SHARE * loads[net]):
                overloads[net] = over
        plates[instance] = tuple(own)
    return plates, overloads


def wanted_farads(
    instance: Instance,
    name: str,
    farads: float,
    excess: Mapping[str, float],
    technology: Technology,
) -> float:
    """A follower takes its charge from the net, and needs the net higher before it has moved."""
    law, units = technology.follower, instance.transistors.units
    added = max(sum(excess[instance.nets[other]] for other in followers(units, name)), 0.0)
    lateness = law.lateness * math.log1p(added / law.own)
    return farads / (1 + lateness) - excess[instance.nets[name]] - law.share * added
