"""A second look at cells whose timing capacitor is hardly larger than its wiring.

The lowest floor may scatter a timer's source. Such a cell is drawn in several ways, with and
without that capacitor, and the one that comes nearest to the schematic's time is kept.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product

from circuits.layout.cell import CellLayout, lay_out_cell
from circuits.layout.schematic import Instance, followers, offsetting
from circuits.layout.sizing import wanted_farads
from circuits.layout.technology import Technology
from circuits.layout.wiring import cell_features, estimate

_STACKS = 2, 1, 3
"""Into how many stacks the units on the timing node go."""
_SEEDS = range(8)
_NEAR_ENOUGH = 0.1e-15


def timed_cell(instance: Instance, columns: int, technology: Technology) -> CellLayout:
    """The cell's usual layout, unless another keeps its time better."""
    best, units = lay_out_cell(instance, columns, technology), instance.transistors.units
    timed = [pair for pair in offsetting(instance).items() if followers(units, pair[0])]
    if not timed:
        return best
    name, number = min(timed, key=lambda pair: instance.capacitors[pair[1]].farads)

    def error(cell: CellLayout) -> float:
        excess: dict[str, float] = defaultdict(float)
        for own, farads in estimate(cell_features(cell, (), technology), technology).items():
            excess[instance.nets[own]] = farads - instance.wiring.get(instance.nets[own], 0.0)
        wanted = wanted_farads(
            instance, name, instance.capacitors[number].farads, excess, technology
        )
        has_site = any(site.capacitor == number for site in cell.sites)
        return max(-wanted - technology.capacitor.terminal, 0.0) if has_site else abs(wanted)

    for seed, stacks in product(_SEEDS, _STACKS):
        if error(best) < _NEAR_ENOUGH:
            break
        transistors = replace(instance.transistors, quiet_stacks=stacks, seed=seed)
        others = (
            lay_out_cell(
                replace(instance, transistors=transistors), columns, technology, without=gone
            )
            for gone in (None, number)
        )
        best = min(best, *others, key=error)
    return best
