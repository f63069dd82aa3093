"""Which cell goes where: columns of cells, in an order that keeps connected ones together."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from behavioral.progress import Progress
from circuits.layout.cell import CellLayout, Column, estimated_rows
from circuits.layout.large_cells import (
    area_of,
    column_rows,
    large_cells,
    lay_out_column,
    widths_for,
)
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shelves import least_columns
from circuits.layout.short_timers import timed_cell
from circuits.layout.spreading import Band, capacity, free_bands
from circuits.layout.technology import Technology

TILE = 334_880, 225_760
"""Tiny Tapeout's large analog tile, in nanometres. Every chip aims at its shape."""
_WIDTHS = range(40, 61, 2)
"""The widths of a column of cells that are tried, in points of the grid."""
_CHANNEL = 8
_MARGIN = 12
"""Rows for the buses and the pins."""
_ROWS_PER_CROSSING = 2
_LOOK_AHEAD = 6
_OUTSIDE = 3
"""How much more it costs to outgrow the tile than to grow inside it."""


class _Plan(NamedTuple):
    columns: tuple[tuple[Instance, ...], ...]
    rows: int
    spread: float
    """The farads of shared capacitors that fit over the columns."""


def plan_columns(schematic: Schematic, technology: Technology, progress: Progress) -> list[Column]:
    """The large cells, and then the others in a line that snakes up and down."""
    ordered = _in_line(schematic)
    large = large_cells(schematic, technology)
    small = [each for each in ordered if each not in large]
    narrowest = max(
        (least_columns(e.transistors.units, technology.rules) for e in small), default=0
    )

    def area(width: int) -> int:
        return (width + _CHANNEL) * sum(estimated_rows(each, width, technology) for each in small)

    width = min(sorted({max(width, narrowest) for width in _WIDTHS}), key=area)
    cells: dict[Instance, CellLayout] = {}
    for each in small:
        progress("layout", len(cells), len(ordered))
        cells[each] = timed_cell(each, width, technology)
    columns = _arranged(cells, large, width, technology)
    progress("layout", len(ordered), len(ordered))
    return columns


def _arranged(
    cells: Mapping[Instance, CellLayout],
    large: Sequence[Instance],
    width: int,
    technology: Technology,
) -> list[Column]:
    """The smallest chip of about the tile's shape, and one that fits the tile if any does."""
    aspect, pitch = TILE[0] / TILE[1], technology.rules.pitch
    area = (width + _CHANNEL) * sum(cell.rows for cell in cells.values())
    usual = math.sqrt((area + sum(area_of(each, technology) for each in large)) / aspect)
    limits = (usual * share / 100 for share in range(70, 125))
    plans = [*dict.fromkeys(_plan(cells, large, limit, technology) for limit in limits)]

    def cost(plan: _Plan, wide: int, rows: int) -> float:
        across = (len(plan.columns) * (width + _CHANNEL) + wide + _CHANNEL) * pitch / TILE[0]
        up = (max(plan.rows, rows) + _MARGIN) * pitch / TILE[1]
        tiles = max(across, up) ** 2
        return across * up + tiles / 4 + _OUTSIDE * max(tiles - 1, 0)

    wide, rows, first = 0, 0, []
    if large:
        options = []
        for plan, wide in product(plans, widths_for(large, usual, technology)):
            # Where the wide column is the higher, the others have room above them.
            above = column_rows(large, wide, math.inf, technology) - plan.rows
            room = [Band(0, width, 0, above)] * len(plan.columns) * (above > _MARGIN // 2)
            raised = plan._replace(spread=plan.spread + capacity(room, technology))
            options.append((raised, wide, column_rows(large, wide, raised.spread, technology)))
        plan, wide, rows = min(options, key=lambda option: cost(*option))
        first = [lay_out_column(large, wide, plan.rows, plan.spread, technology)]
        rows = sum(cell.rows for _, cell in first[0])
    plan = min(plans, key=lambda plan: cost(plan, wide, rows))
    return first + [[(each, cells[each]) for each in column] for column in plan.columns]


def _plan(
    cells: Mapping[Instance, CellLayout],
    large: Sequence[Instance],
    limit: float,
    technology: Technology,
) -> _Plan:
    heights = {each: cell.rows for each, cell in cells.items()}
    filled, rows = _fill(heights, large, max([limit, *heights.values()]))
    columns = tuple(tuple(column[:: (-1) ** number]) for number, column in enumerate(filled))
    room = []
    for column in columns:
        firsts = accumulate((heights[each] for each in column), initial=0)
        stacked = [*zip(map(cells.__getitem__, column), firsts, strict=False)]
        room += free_bands(0, stacked, rows)
    return _Plan(columns, rows, capacity(room, technology))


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
