"""Which cell goes where: columns of cells, in an order that keeps connected ones together."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from behavioral.progress import Progress
from circuits.layout.cell import CellLayout, estimated_rows, lay_out_cell
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shelves import least_columns
from circuits.layout.technology import Technology

ASPECT = 334.88 / 225.76
"""The chip's width over its height, after Tiny Tapeout's large analog tile."""
_WIDTHS = 40, 50, 60
"""The widths of a column of cells that are tried, in points of the grid."""
_CHANNEL = 7
_LARGE_AREA = 12_000
"""Points of the grid. A cell above this gets a column to itself."""
_ROWS_PER_CROSSING = 2
_LOOK_AHEAD = 6
_TOLERATED = 0.01

Column = list[tuple[Instance, CellLayout]]
"""From the bottom up."""


def plan_columns(schematic: Schematic, technology: Technology, progress: Progress) -> list[Column]:
    """The large cells, and then the others in a line that snakes up and down."""
    ordered = _in_line(schematic)
    areas = {each: _area(each, technology) for each in ordered}
    large = [each for each in ordered if areas[each] > _LARGE_AREA]
    small = [each for each in ordered if areas[each] <= _LARGE_AREA]
    narrowest = max((_narrowest(each, technology) for each in small), default=0)
    width = min(
        (max(width, narrowest) for width in _WIDTHS),
        key=lambda width: (
            (width + _CHANNEL) * sum(estimated_rows(e, width, technology) for e in small)
        ),
    )
    cells = {}
    for each in small:
        cells[each] = lay_out_cell(each, width, technology)
        progress("layout", len(cells), len(ordered))
    rows, columns = _best_columns(cells, large, sum(areas[each] for each in large), width)
    for each in sorted(large, key=areas.__getitem__):
        cells[each] = _as_narrow_as_fits(each, rows, technology)
        columns.insert(0, [each])
        progress("layout", len(cells), len(ordered))
    return [[(each, cells[each]) for each in column] for column in columns]


def _narrowest(instance: Instance, technology: Technology) -> int:
    return max(least_columns(instance.transistors.units, technology.rules), _WIDTHS[0])


def _area(instance: Instance, technology: Technology) -> int:
    columns = max(_narrowest(instance, technology), _WIDTHS[1])
    return columns * estimated_rows(instance, columns, technology)


def _as_narrow_as_fits(instance: Instance, rows: int, technology: Technology) -> CellLayout:
    narrowest = _narrowest(instance, technology)
    widths = range(narrowest, max(narrowest, 2 * _area(instance, technology) // rows))
    width = narrowest + bisect_left(
        widths, True, key=lambda w: estimated_rows(instance, w, technology) <= rows
    )
    cell = lay_out_cell(instance, width, technology)
    if cell.rows > rows * (1 + _TOLERATED):
        wider = lay_out_cell(instance, math.ceil(width * cell.rows / rows), technology)
        return min(cell, wider, key=lambda each: each.rows)
    return cell


def _best_columns(
    cells: Mapping[Instance, CellLayout], large: Sequence[Instance], large_area: int, width: int
) -> tuple[int, list[list[Instance]]]:
    """The height and the columns of the smallest chip of about the wanted shape."""
    heights = {each: cell.rows for each, cell in cells.items()}
    usual = math.sqrt(((width + _CHANNEL) * sum(heights.values()) + large_area) / ASPECT)
    best: tuple[float, int, list[list[Instance]]] = math.inf, round(usual), []
    for share in range(80, 131, 2) if cells else ():
        columns, used = _fill(heights, large, max(usual * share / 100, *heights.values()))
        rows = max(used, round(0.8 * usual))
        across = len(columns) * (width + _CHANNEL) + large_area / rows
        # Half of the cost is the area, and half that of the smallest tile around it.
        cost = across * rows + max(across, rows * ASPECT) ** 2 / ASPECT
        best = min(best, (cost, rows, columns), key=lambda found: found[0])
    return best[1], [column[:: (-1) ** number] for number, column in enumerate(best[2])]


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
    """Depth first along the nets. The cells on one membrane stay together, and come last."""
    groups: dict[str, list[Instance]] = defaultdict(list)
    for each in schematic.instances:
        shared = (net for net in _port_nets(each) if net in schematic.membranes)
        groups[next(shared, each.name)].append(each)
    nets = {name: [n for each in own for n in _port_nets(each)] for name, own in groups.items()}
    listeners: dict[str, list[str]] = defaultdict(list)
    for name, own_nets in nets.items():
        for net in own_nets:
            listeners[net].append(name)
    line: list[Instance] = []
    waiting = list(groups)[::-1]
    while waiting:
        if group := groups.pop(name := waiting.pop(), None):
            line += group
            found = [other for net in nets[name] for other in listeners.pop(net, ())]
            waiting += sorted(found, key=lambda other: len(groups.get(other, ())))[::-1]
    return line
