"""The one wide column, which holds the bias and the front end.

The bias is on top. It has many transistors and its capacitors can lie elsewhere, so the largest
capacitor of the cell below it may reach over it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from circuits.layout.cell import (
    CellLayout,
    Column,
    capacitor_rows,
    estimated_rows,
    lay_out_cell,
    transistor_rows,
)
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shelves import least_columns
from circuits.layout.technology import Technology

_USUAL_WIDTH, _STEP = 50, 10
_LARGE_AREA = 13_000
"""In points of the grid."""


def area_of(instance: Instance, technology: Technology) -> int:
    columns = max(least_columns(instance.transistors.units, technology.rules), _USUAL_WIDTH)
    return columns * estimated_rows(instance, columns, technology)


def large_cells(schematic: Schematic, technology: Technology) -> list[Instance]:
    """From the bottom up. A small cell that alone reads a large one lies just below it."""
    areas = {each: area_of(each, technology) for each in schematic.instances}
    on_net: dict[str, list[Instance]] = defaultdict(list)
    for each in areas:
        for net in sorted(schematic.analog & {*each.nets.values()}):
            on_net[net].append(each)
    found: list[Instance] = []
    for each in sorted(
        (each for each in areas if areas[each] > _LARGE_AREA), key=areas.__getitem__
    ):
        pairs = (pair for pair in on_net.values() if len(pair) == 2 and each in pair)
        found += [other for pair in pairs for other in pair if areas[other] <= _LARGE_AREA]
        found.append(each)
    return list(dict.fromkeys(found))


def _overhangs(large: Sequence[Instance]) -> bool:
    has_shared = any(each.is_shared for each in large[-1].capacitors)
    return len(large) > 1 and has_shared and bool(large[-2].capacitors)


def column_rows(
    large: Sequence[Instance], columns: int, spread: float, technology: Technology
) -> int:
    """About how high it is, if `spread` farads of the shared capacitors lie elsewhere."""
    count = 1 + _overhangs(large)
    below, (*under, top) = large[:-count], large[-count:]
    transistors = transistor_rows(top, columns, technology)
    for each in under:
        # Its largest plate reaches over the top cell, and its small ones lie beside the next.
        others = sorted(each.capacitors, key=lambda capacitor: capacitor.farads)[-2:-1]
        transistors += estimated_rows(replace(each, capacitors=tuple(others)), columns, technology)
    capacitors = sum(capacitor_rows(each, columns, technology, spread) for each in large[-count:])
    return max(transistors, capacitors) + sum(
        (estimated_rows if above.capacitors else transistor_rows)(each, columns, technology)
        for each, above in zip(below, large[1:], strict=False)
    )


def widths_for(large: Sequence[Instance], rows: float, technology: Technology) -> range:
    """The widths that are worth trying for a column of about this height."""
    usual = 4 * _USUAL_WIDTH * column_rows(large, 4 * _USUAL_WIDTH, 0.0, technology) / rows
    least = max(least_columns(each.transistors.units, technology.rules) for each in large)
    first = _STEP * math.ceil(max(least, 0.65 * usual, _USUAL_WIDTH) / _STEP)
    return range(first, max(round(1.2 * usual), first + 1), _STEP)


def lay_out_column(
    large: Sequence[Instance], columns: int, rows: int, spread: float, technology: Technology
) -> Column:
    """The shared capacitors fill it at least up to `rows`, and to the top of the transistors."""
    cells: list[CellLayout] = [lay_out_cell(each, columns, technology) for each in large[:-1]]
    for number, above in enumerate(cells[1:]):
        cells[number] = cells[number].overhanging(0 if above.sites else above.rows)
    covered = 0
    if _overhangs(large):
        whole, cells[-1] = cells[-1], cells[-1].overhanging(cells[-1].rows)
        covered = whole.rows - cells[-1].rows
    left = rows - sum(cell.rows for cell in cells)
    needed = covered + capacitor_rows(large[-1], columns, technology, spread)
    room = range(covered, max(left, needed, transistor_rows(large[-1], columns, technology)))
    return [*zip(large, [*cells, lay_out_cell(large[-1], columns, technology, room)], strict=True)]
