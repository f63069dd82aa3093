"""The capacitance of a chip's wiring, estimated from its geometry, with no extractor.

It is a sum of features, each times a coefficient that was fitted to extractions. A feature is a
length, a number of contacts, or how often a net lies on or beside a conductor on the grid.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from circuits.layout.cell import CellLayout
from circuits.layout.plates import outline, sized
from circuits.layout.schematic import STRAPS, Instance
from circuits.layout.shapes import Box
from circuits.layout.technology import Technology

Features = Mapping[str, Counter[str]]
Covers = tuple[tuple[int, int], ...]
"""The rows of a cell that lie under pieces of the shared capacitors."""
_LEVELS = "poly", "local", "metal1", "metal2", "metal3"
_REACH = 2
_STEPS = [[(0, 0)], *([(n, 0), (-n, 0), (0, n), (0, -n)] for n in range(1, _REACH + 1))]


def chip_features(
    cells: Mapping[Instance, CellLayout],
    channels: Features,
    covers: Mapping[Instance, Covers],
    technology: Technology,
) -> Features:
    """The features of each of the circuit's nets, but for the straps."""
    features: dict[str, Counter[str]] = defaultdict(Counter)
    for net, own in channels.items():
        features[net].update(own)
    for instance, cell in cells.items():
        for name, own in cell_features(cell, covers[instance], technology).items():
            features[instance.nets[name]].update(own)
    return {net: own for net, own in features.items() if net not in STRAPS}


def estimate(features: Features, technology: Technology) -> dict[str, float]:
    """Each net's wiring in farads."""
    return {
        net: max(sum(technology.wiring.get(name, 0.0) * n for name, n in own.items()), 0.0)
        for net, own in features.items()
    }


@lru_cache(maxsize=1024)
def cell_features(cell: CellLayout, covers: Covers, technology: Technology) -> Features:
    names = list(cell.wires.nodes)
    features = {name: Counter(cell.wires.features[name]) for name in names}
    owners = _owners(cell, {name: number for number, name in enumerate(names)}, technology)
    for low, high in covers:
        owners[-1, low:high, len(STRAPS) : cell.columns] = len(names)
    is_wanted = np.array([*(name not in STRAPS.values() for name in names), False, False])
    for (level, own), (other_level, other) in product(enumerate(_LEVELS), repeat=2):
        ys, xs = np.nonzero(is_wanted[owners[level]])
        mine = owners[level, ys, xs]
        for apart in range(_REACH + 1 if level == other_level else 2):
            theirs = np.array([owners[other_level, ys + y, xs + x] for x, y in _STEPS[apart]])
            for whose, found in (
                ("own", theirs == mine),
                ("other", (theirs != mine) & (theirs >= 0)),
            ):
                counts = np.bincount(mine, found.sum(axis=0), len(names))
                for number in np.flatnonzero(counts):
                    features[names[number]][f"{own}_{whose}_{other}_{apart}"] = int(counts[number])
    for site in cell.sites:
        features[cell.capacitors[site.capacitor].top]["top_terminal"] += 1
    return features


def _owners(
    cell: CellLayout, numbers: Mapping[str, int], technology: Technology
) -> NDArray[np.int32]:
    """The number of the net at each level and point of the grid, or -1. A border lies behind."""
    pitch = technology.rules.pitch
    rows = max([cell.rows, *(site.row + site.rows for site in cell.sites)])
    owners = np.full((len(_LEVELS), rows + _REACH, cell.columns + _REACH), -1, np.int32)

    def paint(level: str, box: Box, net: str) -> None:
        left, bottom = max(box[0], 0) // pitch, box[1] // pitch
        area = slice(bottom, (box[3] - 1) // pitch + 1), slice(left, (box[2] - 1) // pitch + 1)
        owners[_LEVELS.index(level)][area] = numbers[net]

    for terminal in cell.placement.terminals:
        paint(terminal.layer, terminal.box, terminal.net)
    for name, nodes in cell.wires.nodes.items():
        xs, ys, metals = np.array([*nodes], int).reshape(-1, 3).T
        owners[_LEVELS.index("metal1") + metals, ys, xs] = numbers[name]
    for site in cell.sites:
        _, top, bottom, farads = cell.capacitors[site.capacitor]
        plate = sized(site, site.share * farads, technology)
        paint("metal3", outline(plate, technology), bottom)
        owners[-1, site.row, site.terminal] = numbers[top]
    return owners
