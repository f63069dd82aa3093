"""Where a cell's capacitors lie.

Small ones are squares, as near to their transistors as can be. Large ones are wide,
and lie beside the squares or above them, whichever leaves more rows free for the bias's capacitors.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from circuits.layout.plates import TAB, Site, foot
from circuits.layout.schematic import STRAP_COLUMNS, STRAPS, Capacitor
from circuits.layout.shapes import Point
from circuits.layout.technology import Technology

_HIGHEST_SQUARE = 8_000
"""A larger one is stretched sideways."""
_LEAST_BAND = 20
"""Rows. A capacitor is split only to fill a band of at least this height."""
_LEAST_PIECE = 100e-15
_CROWD, _CROWD_FARADS = 8, 40e-15
"""More than so many capacitors below this value lie on a lattice."""
_THRIFT = 4
"""What it costs a square to open a row, against a step of wire."""
_SLENDER = 0.7
"""Of the aspect ratio that the rules allow."""
_LEAST_COLUMNS = 20
_FARADS_PER_STEP = 0.1e-15
"""A capacitor must lie near enough to give up what the wire to it adds."""


class _Square(NamedTuple):
    side: int
    columns: int
    rows: int


def _rows(length: float, technology: Technology) -> int:
    """Of a site: its terminals, its plate, and the clearance above."""
    return technology.rules.pitches(foot(technology) + length + technology.capacitor.clearance)


def _widest(farads: float, columns: int, technology: Technology) -> int:
    kind, rules = technology.capacitor, technology.rules
    slender = kind.side(farads) * math.sqrt(kind.aspect * _SLENDER)
    return rules.snapped(min(columns * rules.pitch - 2 * kind.enclosure, slender))


def _is_square(farads: float, columns: int, technology: Technology) -> bool:
    limit = min(
        columns * technology.rules.pitch / 3, _HIGHEST_SQUARE * technology.capacitor.aspect / 2
    )
    return _square(farads, technology).side <= limit


def _square(farads: float, technology: Technology) -> _Square:
    kind, rules = technology.capacitor, technology.rules
    side = rules.snapped(max(kind.side(farads), kind.least)) + rules.grid
    length = min(side, _HIGHEST_SQUARE)
    side = max(side, rules.snapped(kind.length(farads, length)) + rules.grid)
    metal = max(side + 2 * kind.enclosure, (TAB[0] + 1) * rules.pitch)
    return _Square(side, rules.pitches(metal + kind.clearance), _rows(length, technology))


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
    room: range | None = None,
) -> tuple[Site, ...]:
    """Sites near the point that each net wishes for, in few rows, and below `rows` if they can be.

    None lies below the rows of `room`, and a shared capacitor takes only what is free in them.
    """
    needed = rows_needed([each.farads for each in capacitors], columns, technology)
    # The clearance on a plate's right may reach into the channel.
    beyond = technology.capacitor.clearance // technology.rules.pitch
    low, limit = (0, None) if room is None else (room.start, room.stop)
    empty = np.zeros((low + rows + 3 * needed + 1, columns + beyond), bool)
    empty[:low] = True
    points = [wishes.get(c.top) or wishes.get(c.bottom) or (columns // 2, 0) for c in capacitors]
    crowd = _on_lattice(capacitors, points, empty, technology)
    rest = sorted(
        {n for n, each in enumerate(capacitors) if each.farads} - {site.capacitor for site in crowd}
    )
    rest.sort(key=lambda n: (capacitors[n].top in STRAP_COLUMNS, -capacitors[n].farads))
    squares = [n for n in rest if _is_square(capacitors[n].farads, columns, technology)]
    large = sorted((n for n in rest if n not in squares), key=lambda n: capacitors[n].farads)

    def attempt(is_beside: bool, is_split: bool) -> tuple[Site, ...]:
        used, sites, edge = empty.copy(), list(crowd), columns
        for number in squares:
            square = _square(capacitors[number].farads, technology)
            wish = (columns, low) if is_beside else points[number]
            thrift = 0 if is_beside else _THRIFT if large else 1
            column, row = _nearest_free(used, square, wish, max(rows, needed), thrift, is_beside)
            sites.append(Site(number, 1.0, column, row, square.side, square.rows, column))
            used[row : row + square.rows, column : column + square.columns] = True
            edge = min(edge, column - beyond - 1) if is_beside else edge
        for number in large:
            top = limit if capacitors[number].is_shared else None
            is_free, is_open = (used[:top, :stop].sum(axis=1) == 0 for stop in (None, max(edge, 0)))
            spans = [(*band, columns) for band in bands(is_free)]
            if is_beside and edge >= _LEAST_COLUMNS and is_open[low] and not is_free[low]:
                first = bands(is_open & ~is_free if is_split else is_open)[0]
                spans = [(*first, edge), *(span for span in spans if span[0] >= first[1])]
            for site in _poured(
                number, capacitors[number].farads, spans, points[number][0], technology
            ):
                sites.append(site)
                used[site.row : site.row + site.rows] = True
        return tuple(sites)

    def cost(sites: Sequence[Site]) -> tuple[int, ...]:
        left = sum(each.farads for each in capacitors)
        left -= sum(site.share * capacitors[site.capacitor].farads for site in sites)
        taken = {row for site in sites for row in range(site.row, site.row + site.rows)}
        too_far = sum(
            math.dist(site.terminals[0], points[site.capacitor]) * _FARADS_PER_STEP
            > capacitors[site.capacitor].farads
            for site in sites
            if capacitors[site.capacitor].top not in STRAP_COLUMNS
        )
        return too_far, round(left / _LEAST_PIECE), max([*taken, rows]), len(taken) + len(sites)

    ways = [
        (False, False),
        *([(True, False), (True, True)] if squares and large and not crowd else []),
    ]
    return min((attempt(*way) for way in ways), key=cost) if capacitors else ()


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
    used: NDArray[np.bool_], square: _Square, wish: Point, rows: int, thrift: int, is_strip: bool
) -> Point:
    _, across, up = square
    sums = np.pad(used.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    covered = sums[up:, across:] - sums[:-up, across:] - sums[up:, :-across] + sums[:-up, :-across]
    ys, xs = np.indices(covered.shape)
    sideways = len(used) if is_strip else 1
    costs = sideways * abs(xs - wish[0]) + abs(ys - wish[1])
    costs += used.shape[1] * np.maximum(ys + up - rows, 0)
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
    number: int, farads: float, spans: Sequence[tuple[int, ...]], wish: int, technology: Technology
) -> list[Site]:
    """Plates from the bottom up. Each span is a first row, a last one and a number of columns."""
    rules, kind = technology.rules, technology.capacitor
    sites, left = [], farads
    for low, high, columns in spans:
        width, piece = _widest(left, columns, technology), left
        up = _rows(max(kind.length(left, width), kind.least) + rules.grid, technology)
        if up > high - low:
            up = high - low
            length = up * rules.pitch - foot(technology) - kind.clearance - rules.grid
            width = min(width, rules.snapped(length * kind.aspect * _SLENDER))
            piece = kind.farads(width, length)
            if up < _LEAST_BAND or left - piece < _LEAST_PIECE:
                continue
        across = rules.pitches(width + 2 * kind.enclosure)
        column = min(max(wish - across // 2, 0), columns - across)
        terminal = min(max(wish, column + 1, len(STRAPS)), column + across - 3)
        sites.append(Site(number, piece / farads, column, low, width, up, terminal))
        if not (left := left - piece):
            break
    return sites
