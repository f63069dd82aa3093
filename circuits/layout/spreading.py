"""The rest of the shared capacitors, over other cells and in the empty ends of the columns.

A capacitor between two straps may lie anywhere, since the straps run up every column. The bias
keeps what fits over its own transistors.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from circuits.layout.cell import CellLayout
from circuits.layout.schematic import STRAP_COLUMNS, Capacitor, Instance
from circuits.layout.shapes import Box, Shapes, bounding, centred, grown, on_grid
from circuits.layout.sites import bands
from circuits.layout.technology import Technology

_LEAST_ROWS = 9
_TAB_ROW = 5


class Band(NamedTuple):
    """Rows of one column of cells with no capacitor over them."""

    left: int
    columns: int
    row: int
    rows: int


class Spread(NamedTuple):
    """A piece of a shared capacitor."""

    capacitor: Capacitor
    band: Band
    plate: Box


def free_bands(
    left: int, cells: Sequence[tuple[CellLayout, int]], rows: int, lowest: int = 0
) -> list[Band]:
    """Of a column of cells, each given with its first row."""
    is_free = np.arange(rows) >= lowest
    for cell, first in cells:
        for site in cell.sites:
            is_free[first + site.row : first + site.row + site.rows] = False
    width = cells[0][0].columns
    found = (Band(left, width, low, high - low) for low, high in bands(is_free))
    return [band for band in found if band.rows >= _LEAST_ROWS]


def _room(band: Band, top: str, technology: Technology) -> Box:
    rules, kind = technology.rules, technology.capacitor
    left = rules.centre(band.left + STRAP_COLUMNS[top]) + rules.island // 2 + kind.clearance
    bottom = band.row * rules.pitch + kind.enclosure
    length = band.rows * rules.pitch - kind.enclosure - kind.clearance
    width = (band.left + band.columns) * rules.pitch - kind.enclosure - left
    width, length = min(width, length * kind.aspect), min(length, width * kind.aspect)
    return left, bottom, left + width, bottom + length


def capacity(found: Iterable[Band], technology: Technology) -> float:
    """About how many farads these bands hold."""
    rooms = (_room(band, list(STRAP_COLUMNS)[2], technology) for band in found)
    return sum(technology.capacitor.farads(r[2] - r[0], r[3] - r[1]) for r in rooms)


def leftovers(cells: Mapping[Instance, CellLayout]) -> list[Capacitor]:
    """What the cells did not take of their shared capacitors."""
    rests = [
        each._replace(
            farads=each.farads * (1 - sum(s.share for s in cell.sites if s.capacitor == n))
        )
        for instance, cell in cells.items()
        for n, each in enumerate(instance.capacitors)
    ]
    return [rest for rest in rests if rest.is_shared and rest.farads > 1e-18]


def spread(
    capacitors: Sequence[Capacitor], found: Sequence[Band], technology: Technology
) -> list[Spread] | None:
    """The pieces, in the largest bands first, unless they do not fit."""
    rules, kind = technology.rules, technology.capacitor
    waiting, pieces = sorted(found, key=lambda band: band.rows * band.columns), []
    for capacitor in capacitors:
        left, sizes = capacitor.farads, set()
        while left > kind.farads(kind.least, kind.least):
            if not waiting:
                return None
            x, y, right, top = _room(band := waiting.pop(), capacitor.top, technology)
            length = min(top - y, max(rules.snapped(kind.side(left)), kind.least))
            width = min(right - x, max(rules.snapped(kind.length(left, length)), kind.least))
            length = min(top - y, max(rules.snapped(kind.length(left, width)), kind.least))
            # Netgen pairs capacitors in parallel wrongly if some have the same size.
            while (width, length) in sizes:
                width, length = (
                    (width - rules.grid, length) if width > length else (width, length - rules.grid)
                )
            sizes.add((width, length))
            pieces.append(Spread(capacitor, band, (x, y, x + width, y + length)))
            left -= kind.farads(width, length)
    return pieces


def draw_spread(shapes: Shapes, piece: Spread, technology: Technology) -> None:
    """Both plates reach their straps on the left."""
    rules, kind, (capacitor, band, plate) = technology.rules, technology.capacitor, piece
    top = band.left + STRAP_COLUMNS[capacitor.top], band.row
    bottom = band.left + STRAP_COLUMNS[capacitor.bottom], band.row + _TAB_ROW
    metal, tab = grown(plate, kind.enclosure), on_grid(rules, bottom, rules.pad3)
    corner = metal[0], tab[1], metal[0] + rules.pad3, tab[3]
    post = bounding([corner, (metal[0], metal[1], corner[2], metal[3])])
    shapes.add("plate", plate)
    shapes.add("metal3", metal, post, bounding([tab, corner]), on_grid(rules, top, rules.island))
    for point in (top, bottom):
        shapes.add("metal2", on_grid(rules, point, *rules.pad2))
        shapes.add("via2", on_grid(rules, point, rules.via2))
    reach = kind.enclosure + rules.via3 // 2
    (x, y), (far, high) = map(rules.centre, top), (plate[0] + reach, plate[1] + reach)
    shapes.add("via3", centred(x, y, rules.via3), centred(far, high, rules.via3))
    shapes.add("metal4", bounding([centred(x, y, rules.pad3), centred(far, high, rules.pad3)]))
