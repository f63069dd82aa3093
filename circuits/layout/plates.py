"""MIM capacitors over a cell's transistors.

A site keeps room for the schematic's value. The plate on it is sized last, once the wiring is
known, and shrinks towards its two terminals, which stay where the router reached them.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from circuits.layout.schematic import STRAPS, Capacitor
from circuits.layout.shapes import Box, Point, Shapes, bounding, centred, grown, on_grid
from circuits.layout.technology import Technology

_TAB = 4, 2
"""The columns and rows from the top plate's terminal to the bottom plate's."""
_LARGEST_SQUARE = 16_000
_LEAST_PIECE = 20
"""Rows. A capacitor is split only to fill a band of at least this height."""


class Site(NamedTuple):
    """Room for one plate. Columns and rows count from the corner of the cell."""

    capacitor: int
    share: float
    """Of the capacitor's value."""
    column: int
    row: int
    width: int
    """Of the plate, in nanometres."""
    rows: int
    terminal: int
    """The column of the top plate's terminal."""

    @property
    def terminals(self) -> tuple[Point, Point]:
        """Those of the top and the bottom plate, both on the second metal."""
        side = -1 if self.terminal - _TAB[0] >= max(self.column, len(STRAPS)) else 1
        return (self.terminal, self.row), (self.terminal + side * _TAB[0], self.row + _TAB[1])


class Plate(NamedTuple):
    site: Site
    width: int
    length: int
    is_mim: bool = True
    """Or else it is a bare metal over the bottom plate, or nothing if it has no width."""


def _rows(length: float, technology: Technology) -> int:
    """Of a site: its terminals, its plate, and the clearance above."""
    return technology.rules.pitches(_foot(technology) + length + technology.capacitor.clearance)


def _foot(technology: Technology) -> int:
    rules = technology.rules
    return rules.centre(0) + rules.island // 2 + technology.capacitor.clearance


def _widest(farads: float, columns: int, technology: Technology) -> int:
    kind, rules = technology.capacitor, technology.rules
    slender = kind.side(farads) * math.sqrt(kind.aspect) / 2
    return rules.snapped(min(columns * rules.pitch - 2 * kind.enclosure, slender))


def _is_square(farads: float, columns: int, technology: Technology) -> bool:
    limit = min(_LARGEST_SQUARE, columns * technology.rules.pitch / 3)
    return technology.capacitor.side(farads) <= limit


def _square(farads: float, technology: Technology) -> tuple[int, int, int]:
    """The side of a square plate, and the columns and rows of its site."""
    kind, rules = technology.capacitor, technology.rules
    side = rules.snapped(max(kind.side(farads), kind.least)) + rules.grid
    metal = max(side + 2 * kind.enclosure, (_TAB[0] + 1) * rules.pitch)
    return side, rules.pitches(metal + kind.clearance), _rows(side, technology)


def rows_needed(values: Sequence[float], columns: int, technology: Technology) -> int:
    """About how high a cell must be to hold capacitors of these farads."""
    rows, squares = 0, []
    for farads in values:
        if _is_square(farads, columns, technology):
            squares.append(_square(farads, technology))
        else:
            width = _widest(farads, columns, technology)
            rows += _rows(technology.capacitor.length(farads, width), technology)
    area = sum(across * up for _, across, up in squares)
    return rows + max([-(-area // columns), *(up for _, _, up in squares)])


def find_sites(
    capacitors: Sequence[Capacitor],
    wishes: Mapping[str, Point],
    columns: int,
    rows: int,
    technology: Technology,
) -> tuple[Site, ...]:
    """Small capacitors go nearest to the point that their net wishes for; large ones fill the rest.

    Sites lie above `rows` only where there is no room below.
    """
    rules, kind = technology.rules, technology.capacitor
    needed = rows_needed([each.farads for each in capacitors], columns, technology)
    # The clearance on a plate's right may reach into the channel.
    spill = kind.clearance // rules.pitch
    used = np.zeros((rows + 3 * needed + 1, columns + spill), bool)
    # Where capacitors set the height, each row that a small one opens is lost to the large ones.
    thrift = 4 * (needed + _LEAST_PIECE // 2 > rows)
    rows, sites = max(rows, needed), []

    def turn(number: int) -> tuple[bool, bool, float]:
        """The squares come first, and among them the largest on a quiet net."""
        _, top, _, farads = capacitors[number]
        is_square = _is_square(farads, columns, technology)
        return not is_square, top in STRAPS.values(), -farads if is_square else farads

    waiting = sorted(range(len(capacitors)), key=turn)
    while waiting:
        capacitor = capacitors[number := waiting.pop(0)]
        wish = wishes.get(capacitor.top) or wishes.get(capacitor.bottom) or (columns // 2, 0)
        if _is_square(capacitor.farads, columns, technology):
            side, across, up = _square(capacitor.farads, technology)
            column, row = _nearest_free(used, across, up, wish, rows, thrift)
            new = [Site(number, 1.0, column, row, side, up, column)]
        else:
            across = columns + spill
            later = [capacitors[other].farads for other in waiting]
            reserve = rows_needed(later, columns, technology)
            new = _poured(number, capacitor.farads, used, wish, columns, rows - reserve, technology)
        for site in new:
            left = site.column if across < columns else 0
            used[site.row : site.row + site.rows, left : left + across] = True
        sites += new
    return tuple(sites)


def _nearest_free(
    used: np.ndarray, across: int, up: int, wish: Point, rows: int, thrift: int
) -> Point:
    sums = np.pad(used.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    covered = sums[up:, across:] - sums[:-up, across:] - sums[up:, :-across] + sums[:-up, :-across]
    ys, xs = np.indices(covered.shape)
    costs = abs(xs - wish[0]) + abs(ys - wish[1]) + used.shape[1] * np.maximum(ys + up - rows, 0)
    free_rows = np.r_[0, np.cumsum(~used.any(axis=1))]
    stranded = np.where(ys < _LEAST_PIECE, free_rows[ys], 0)
    costs += thrift * (free_rows[ys + up] - free_rows[ys] + stranded)
    # No terminal may lie under a strap.
    is_free = (covered == 0) & (xs >= len(STRAPS))
    row, column = np.unravel_index(np.argmin(np.where(is_free, costs, np.inf)), costs.shape)
    return int(column), int(row)


def _poured(
    number: int,
    farads: float,
    used: np.ndarray,
    wish: Point,
    columns: int,
    rows: int,
    technology: Technology,
) -> list[Site]:
    """Plates as wide as the cell, in the free bands of rows from the bottom up."""
    rules, kind = technology.rules, technology.capacitor
    edges = np.flatnonzero(np.diff(np.r_[True, used.any(axis=1), True]))
    sites, left = [], farads
    for low, high in edges.reshape(-1, 2).tolist():
        width = _widest(left, columns, technology)
        up = _rows(max(kind.length(left, width), kind.least) + rules.grid, technology)
        piece, row = left, min(max(wish[1], low), max(min(high, rows) - up, low))
        if up > high - low:
            up, row = high - low, low
            length = up * rules.pitch - _foot(technology) - kind.clearance - rules.grid
            width = min(width, length * kind.aspect // 2)
            piece = kind.farads(width, length)
            if (
                up < _LEAST_PIECE
                or left - piece < kind.farads(_LARGEST_SQUARE, _LARGEST_SQUARE) / 4
            ):
                continue
        across = rules.pitches(width + 2 * kind.enclosure)
        column = min(max(wish[0] - across // 2, 0), columns - across)
        terminal = min(max(wish[0], column + 1, len(STRAPS)), column + across - 3)
        sites.append(Site(number, piece / farads, column, row, width, up, terminal))
        if not (left := left - piece):
            break
    return sites


def sized(site: Site, farads: float, technology: Technology) -> Plate:
    """The plate nearest to these farads that the rules and the site allow."""
    kind, rules = technology.capacitor, technology.rules
    room = site.rows * rules.pitch - _foot(technology) - kind.clearance
    width = site.width
    if kind.length(farads, width) < max(kind.least, 2 * width / kind.aspect):
        width = min(max(rules.snapped(kind.side(farads)), kind.least), width)
    length = min(max(rules.snapped(kind.length(farads, width)), kind.least), room)
    if farads >= kind.farads(kind.least, kind.least):
        return Plate(site, width, length)
    side = min(max(rules.snapped(kind.metal_side(farads)), rules.pad3), site.width, room)
    choices = Plate(site, width, length), Plate(site, side, side, False), Plate(site, 0, 0, False)
    return min(choices, key=lambda plate: abs(plate_farads(plate, technology) - farads))


def plate_farads(plate: Plate, technology: Technology) -> float:
    """With no plate, the wiring that led to it is spared as well."""
    if plate.is_mim:
        return technology.capacitor.farads(plate.width, plate.length)
    if plate.width:
        return technology.capacitor.metal_farads(plate.width)
    return -technology.capacitor.terminal


def outline(plate: Plate, technology: Technology) -> Box:
    """Of the top plate, which always lies over its terminal's column."""
    rules, site = technology.rules, plate.site
    first = rules.centre(site.column) - technology.capacitor.enclosure - rules.via3 // 2
    left = rules.snapped(rules.centre(site.terminal) - plate.width / 2)
    left = min(max(left, first), first + site.width - plate.width)
    low = site.row * rules.pitch + _foot(technology)
    return left, low, left + plate.width, low + plate.length


def draw_plate(shapes: Shapes, plate: Plate, technology: Technology) -> None:
    rules, kind, site = technology.rules, technology.capacitor, plate.site
    top, bottom = site.terminals
    shapes.add("metal2", *(on_grid(rules, point, *rules.pad2) for point in (top, bottom)))
    if not plate.width:
        return
    shapes.add("via2", *(on_grid(rules, point, rules.via2) for point in (top, bottom)))
    box = outline(plate, technology)
    shapes.add("plate" if plate.is_mim else "metal4", box)
    tab, metal = on_grid(rules, bottom, rules.pad3), grown(box, kind.enclosure)
    corner = tab[0], metal[1], tab[2], metal[1] + rules.pad3
    ledge = bounding([corner, (metal[0], metal[1], metal[2], corner[3])])
    shapes.add("metal3", metal, ledge, bounding([tab, corner]), on_grid(rules, top, rules.island))
    x = rules.centre(site.terminal)
    ends = [(x, rules.centre(site.row)), (x, box[1] + kind.enclosure + rules.via3 // 2)]
    shapes.add("via3", *(centred(*end, rules.via3) for end in ends[: 1 + plate.is_mim]))
    shapes.add("metal4", bounding(centred(*end, rules.pad3) for end in ends))
