"""Where a cell's capacitors lie.

Small ones are squares, as near to their transistors as can be. Large ones are as wide as the cell,
and fill the bands of rows that the squares leave.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from circuits.layout.plates import TAB, Site, foot
from circuits.layout.schematic import STRAPS, Capacitor
from circuits.layout.shapes import Point
from circuits.layout.technology import Technology

_LARGEST_SQUARE = 16_000
_LEAST_BAND = 20
"""Rows. A capacitor is split only to fill a band of at least this height."""
_LEAST_PIECE = 100e-15
_CROWD, _CROWD_FARADS = 8, 40e-15
"""More than so many capacitors below this value lie on a lattice."""
_THRIFT = 4


class _Square(NamedTuple):
    side: int
    columns: int
    rows: int


def _rows(length: float, technology: Technology) -> int:
    """Of a site: its terminals, its plate, and the clearance above."""
    return technology.rules.pitches(foot(technology) + length + technology.capacitor.clearance)


def _widest(farads: float, columns: int, technology: Technology) -> int:
    kind, rules = technology.capacitor, technology.rules
    slender = kind.side(farads) * math.sqrt(kind.aspect) / 2
    return rules.snapped(min(columns * rules.pitch - 2 * kind.enclosure, slender))


def _is_square(farads: float, columns: int, technology: Technology) -> bool:
    limit = min(_LARGEST_SQUARE, columns * technology.rules.pitch / 3)
    return technology.capacitor.side(farads) <= limit


def _square(farads: float, technology: Technology) -> _Square:
    kind, rules = technology.capacitor, technology.rules
    side = rules.snapped(max(kind.side(farads), kind.least)) + rules.grid
    metal = max(side + 2 * kind.enclosure, (TAB[0] + 1) * rules.pitch)
    return _Square(side, rules.pitches(metal + kind.clearance), _rows(side, technology))


def lattice(capacitors: Sequence[Capacitor], technology: Technology) -> Point:
    """The columns and rows that each of a crowd of small capacitors takes, or zeros."""
    crowd = [each.farads for each in capacitors if each.farads < _CROWD_FARADS]
    return _square(max(crowd), technology)[1:] if len(crowd) > _CROWD else (0, 0)


def rows_needed(values: Sequence[float], columns: int, technology: Technology) -> int:
    """About how high a cell must be to hold capacitors of these farads."""
    rows, squares = 0, []
    for farads in values:
        if _is_square(farads, columns, technology):
            squares.append(_square(farads, technology))
        else:
            width = _widest(farads, columns, technology)
            rows += _rows(technology.capacitor.length(farads, width), technology)
    area = sum(square.columns * square.rows for square in squares)
    return rows + max([-(-area // columns), *(square.rows for square in squares)])


def find_sites(
    capacitors: Sequence[Capacitor],
    wishes: Mapping[str, Point],
    columns: int,
    rows: int,
    technology: Technology,
    limit: int | None = None,
) -> tuple[Site, ...]:
    """Sites near the point that each net wishes for, and above `rows` only if they must be.

    A shared capacitor takes only what is free below the row `limit`.
    """
    needed = rows_needed([each.farads for each in capacitors], columns, technology)
    # The clearance on a plate's right may reach into the channel.
    beyond = technology.capacitor.clearance // technology.rules.pitch
    used = np.zeros((rows + 3 * needed + 1, columns + beyond), bool)
    # Where capacitors set the height, each row that a square opens is lost to the large ones.
    thrift = _THRIFT * (needed + _LEAST_BAND // 2 > rows)
    points = [wishes.get(c.top) or wishes.get(c.bottom) or (columns // 2, 0) for c in capacitors]
    rows, sites = max(rows, needed), _on_lattice(capacitors, points, used, technology)

    def turn(number: int) -> tuple[bool, bool, float]:
        """The squares come first, and among them the largest on a quiet net."""
        _, top, _, farads = capacitors[number]
        is_square = _is_square(farads, columns, technology)
        return not is_square, top in STRAPS.values(), -farads if is_square else farads

    waiting = sorted({*range(len(capacitors))} - {site.capacitor for site in sites})
    waiting.sort(key=turn)
    while waiting:
        capacitor = capacitors[number := waiting.pop(0)]
        if _is_square(capacitor.farads, columns, technology):
            square = _square(capacitor.farads, technology)
            column, row = _nearest_free(used, square, points[number], rows, thrift)
            sites.append(Site(number, 1.0, column, row, square.side, square.rows, column))
            used[row : row + square.rows, column : column + square.columns] = True
            continue
        top = rows - rows_needed([capacitors[n].farads for n in waiting], columns, technology)
        free = ~used.any(axis=1)[: limit if capacitor.is_shared else None]
        wish = points[number][0], min(points[number][1], top)
        for site in _poured(number, capacitor.farads, free, wish, columns, top, technology):
            sites.append(site)
            used[site.row : site.row + site.rows] = True
    return tuple(sites)


def _on_lattice(
    capacitors: Sequence[Capacitor],
    points: Sequence[Point],
    used: NDArray[np.bool_],
    technology: Technology,
) -> list[Site]:
    """A crowd of small capacitors, assigned to the places that need the least wire."""
    across, up = lattice(capacitors, technology)
    if not across:
        return []
    from scipy.optimize import linear_sum_assignment

    crowd = [number for number, each in enumerate(capacitors) if each.farads < _CROWD_FARADS]
    wished = np.array([points[number] for number in crowd])
    first = int(np.bincount(wished[:, 1] % up).argmax())
    xs = range(len(STRAPS), used.shape[1] - across + 1, across)
    places = [(x, y) for y in range(first, len(used) - up, up) for x in xs]
    distances = np.abs(wished[:, None] - np.array(places)).sum(axis=2)
    sites = []
    for number, place in zip(crowd, linear_sum_assignment(distances**2)[1], strict=True):
        (x, y), side = places[place], _square(capacitors[number].farads, technology).side
        sites.append(Site(number, 1.0, x, y, side, up, x))
        used[y : y + up, x : x + across] = True
    return sites


def _nearest_free(
    used: NDArray[np.bool_], square: _Square, wish: Point, rows: int, thrift: int
) -> Point:
    _, across, up = square
    sums = np.pad(used.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    covered = sums[up:, across:] - sums[:-up, across:] - sums[up:, :-across] + sums[:-up, :-across]
    ys, xs = np.indices(covered.shape)
    costs = abs(xs - wish[0]) + abs(ys - wish[1]) + used.shape[1] * np.maximum(ys + up - rows, 0)
    free_rows = np.r_[0, np.cumsum(~used.any(axis=1))]
    stranded = np.where(ys < _LEAST_BAND, free_rows[ys], 0)
    costs += thrift * (free_rows[ys + up] - free_rows[ys] + stranded)
    # No terminal may lie under a strap.
    is_free = (covered == 0) & (xs >= len(STRAPS))
    row, column = np.unravel_index(np.argmin(np.where(is_free, costs, np.inf)), costs.shape)
    return int(column), int(row)


def bands(is_free: NDArray[np.bool_]) -> list[list[int]]:
    """The start and the end of each run of free rows."""
    edges: list[list[int]]
    edges = np.flatnonzero(np.diff(np.r_[False, is_free, False])).reshape(-1, 2).tolist()
    return edges


def _poured(
    number: int,
    farads: float,
    is_free: NDArray[np.bool_],
    wish: Point,
    columns: int,
    rows: int,
    technology: Technology,
) -> list[Site]:
    """Plates in the free bands, from the bottom up."""
    rules, kind = technology.rules, technology.capacitor
    sites, left = [], farads
    for low, high in bands(is_free):
        width = _widest(left, columns, technology)
        up = _rows(max(kind.length(left, width), kind.least) + rules.grid, technology)
        piece, row = left, min(max(wish[1], low), max(min(high, rows) - up, low))
        if up > high - low:
            up, row = high - low, low
            length = up * rules.pitch - foot(technology) - kind.clearance - rules.grid
            width = min(width, length * kind.aspect // 2)
            piece = kind.farads(width, length)
            if up < _LEAST_BAND or left - piece < _LEAST_PIECE:
                continue
        across = rules.pitches(width + 2 * kind.enclosure)
        column = min(max(wish[0] - across // 2, 0), columns - across)
        terminal = min(max(wish[0], column + 1, len(STRAPS)), column + across - 3)
        sites.append(Site(number, piece / farads, column, row, width, up, terminal))
        if not (left := left - piece):
            break
    return sites
