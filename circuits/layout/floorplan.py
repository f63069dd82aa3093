"""Which cell goes where: columns of cells, in an order that keeps connected ones together."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from behavioral.progress import Progress
from circuits.layout.cell import CellLayout, estimated_rows, lay_out_cell
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shelves import least_columns
from circuits.layout.spreading import capacity, free_bands
from circuits.layout.technology import Technology

TILE = 334_880, 225_760
"""Tiny Tapeout's large analog tile, in nanometres. Every chip aims at its shape."""
_WIDTHS = 40, 44, 50, 60
"""The widths of a column of cells that are tried, in points of the grid."""
_CHANNEL = 8
_MARGIN = 12
"""Rows for the buses and the pins."""
_LARGE_AREA = 24_000
"""Points of the grid. A cell above this gets a column to itself."""
_ROWS_PER_CROSSING = 2
_LOOK_AHEAD = 6
_SPREAD_SHARE = 0.9
"""Of the free room over the columns, what the bias's capacitors count on."""

Column = list[tuple[Instance, CellLayout]]
"""From the bottom up."""


class _Plan(NamedTuple):
    columns: list[list[Instance]]
    rows: int
    spread: float
    """The farads of shared capacitors that fit over the columns."""


def plan_columns(schematic: Schematic, technology: Technology, progress: Progress) -> list[Column]:
    """The large cells, and then the others in a line that snakes up and down."""
    ordered = _in_line(schematic)
    large = [each for each in ordered if _area(each, technology) > _LARGE_AREA]
    small = [each for each in ordered if each not in large]
    narrowest = max((_narrowest(each, technology) for each in small), default=0)

    def area(width: int) -> int:
        return (width + _CHANNEL) * sum(estimated_rows(each, width, technology) for each in small)

    width, cells = min(sorted({max(width, narrowest) for width in _WIDTHS}), key=area), {}
    for each in small:
        cells[each] = lay_out_cell(each, width, technology)
        progress("layout", len(cells), len(ordered))
    columns, rows, spread = _best_plan(cells, large, width, technology)
    for each in sorted(large, key=lambda each: _area(each, technology)):
        cells[each] = _as_narrow_as_fits(each, rows, _kept(each, spread), technology)
        columns.insert(0, [each])
        progress("layout", len(cells), len(ordered))
    return [[(each, cells[each]) for each in column] for column in columns]


def _narrowest(instance: Instance, technology: Technology) -> int:
    return max(least_columns(instance.transistors.units, technology.rules), _WIDTHS[0])


def _area(instance: Instance, technology: Technology, kept: float = 1.0) -> int:
    columns = max(_narrowest(instance, technology), _WIDTHS[2])
    return columns * estimated_rows(instance, columns, technology, kept)


def _kept(instance: Instance, spread: float) -> float:
    shared = sum(each.farads for each in instance.capacitors if each.is_shared)
    return max(1 - spread / shared, 0.0) if shared else 1.0


def _as_narrow_as_fits(
    instance: Instance, rows: int, kept: float, technology: Technology
) -> CellLayout:
    def fits(width: int) -> bool:
        return estimated_rows(instance, width, technology, kept) <= rows

    narrowest = _narrowest(instance, technology)
    widths = range(narrowest, max(narrowest, 2 * _area(instance, technology) // rows))
    width = narrowest + bisect_left(widths, True, key=fits)
    cell = lay_out_cell(instance, width, technology, rows)
    if cell.rows > rows:
        wider = lay_out_cell(instance, math.ceil(width * cell.rows / rows), technology, rows)
        return min(cell, wider, key=lambda each: each.rows)
    return cell


def _best_plan(
    cells: Mapping[Instance, CellLayout],
    large: Sequence[Instance],
    width: int,
    technology: Technology,
) -> _Plan:
    """The smallest chip of about the tile's shape, and one that fits the tile if any does."""
    heights, pitch = {each: cell.rows for each, cell in cells.items()}, technology.rules.pitch
    aspect, large_area = TILE[0] / TILE[1], sum(_area(each, technology) for each in large)
    usual = math.sqrt(((width + _CHANNEL) * sum(heights.values()) + large_area) / aspect)

    def plan(limit: float) -> _Plan:
        columns, used = _fill(heights, large, max(limit, *heights.values(), 0))
        rows = max(used, round(0.8 * usual))
        columns = [column[:: (-1) ** number] for number, column in enumerate(columns)]
        room = []
        for column in columns:
            firsts = accumulate((heights[each] for each in column), initial=0)
            room += free_bands(
                0, [*zip(map(cells.__getitem__, column), firsts, strict=False)], rows
            )
        return _Plan(columns, rows, _SPREAD_SHARE * capacity(room, technology))

    def cost(plan: _Plan) -> tuple[bool, float]:
        areas = (_area(each, technology, _kept(each, plan.spread)) for each in large)
        across = len(plan.columns) * (width + _CHANNEL) + sum(
            a / plan.rows + _CHANNEL for a in areas
        )
        up = plan.rows + _MARGIN
        is_outside = across * pitch > TILE[0] or up * pitch > TILE[1]
        return is_outside, across * up + max(across, up * aspect) ** 2 / aspect / 4

    return min((plan(usual * share / 100) for share in range(80, 125)), key=cost)


def _fill(
    heights: Mapping[Instance, int], before: Sequence[Instance], rows: float
) -> tuple[list[list[Instance]], int]:
    """Columns in the cells' order, each topped up from the next few, and the highest one's rows."""
    waiting = list(heights)[::-1]
    unreached = Counter(net for each in waiting for net in _port_nets(each))
    crossing = {net for each in before for net in _port_nets(each) if unreached[net]}
    columns: list[list[Instance]] = []
    highest = 0
    while waiting:
        column, used = [waiting.pop()], _ROWS_PER_CROSSING * len(crossing)
        used += heights[column[0]]
        while fitting := [e for e in waiting[-_LOOK_AHEAD:] if used + heights[e] <= rows]:
            column.append(waiting.pop(-1 - waiting[: -_LOOK_AHEAD - 1 : -1].index(fitting[-1])))
            used += heights[column[-1]]
        nets = [net for each in column for net in _port_nets(each)]
        unreached.subtract(nets)
        crossing = {net for net in (*crossing, *nets) if unreached[net]}
        columns.append(column)
        highest = max(highest, used)
    return columns, highest


def _port_nets(instance: Instance) -> list[str]:
    return [instance.nets[port] for port in instance.transistors.ports]


def _in_line(schematic: Schematic) -> list[Instance]:
    """Depth first from the pins. The cells on one membrane stay together, and come last."""
    groups: dict[str, list[Instance]] = defaultdict(list)
    for each in schematic.instances:
        shared = (net for net in _port_nets(each) if net in schematic.analog)
        groups[next(shared, each.name)].append(each)
    nets = {name: [n for each in own for n in _port_nets(each)] for name, own in groups.items()}
    listeners: dict[str, list[str]] = defaultdict(list)
    for name, own_nets in nets.items():
        for net in own_nets:
            listeners[net].append(name)
    line: list[Instance] = []
    at_pins = [name for net in schematic.pins.values() for name in listeners.get(net, ())]
    waiting = [*at_pins, *groups][::-1]
    while waiting:
        if group := groups.pop(name := waiting.pop(), None):
            line += group
            found = [other for net in nets[name] for other in listeners.pop(net, ())]
            waiting += sorted(found, key=lambda other: len(groups.get(other, ())))[::-1]
    return line
