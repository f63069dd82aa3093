"""A cell's floor plan: shelves of stacks, each with a strip of taps behind it.

NMOS shelves lie below PMOS ones. The smallest devices are in the middle and their gates face each
other, which keeps the wires of the logic short.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from circuits.layout.schematic import GROUND, SUPPLY, Mosfet, Transistors
from circuits.layout.stacks import Stack, arrays_of, stacked
from circuits.layout.technology import Rules, Technology

_ROWS_PER_COLUMN = 0.15
"""The height that is given for each column less of a delicate net."""


class Shelf(NamedTuple):
    stacks: tuple[Stack, ...]
    row: int
    rows: int

    @property
    def unit(self) -> Mosfet:
        """All of its units have this one's kind and bulk."""
        return self.stacks[0].units[0]


class Tap(NamedTuple):
    net: str
    is_in_well: bool
    row: int


class Floor(NamedTuple):
    shelves: tuple[Shelf, ...]
    taps: tuple[Tap, ...]
    rows: int


def least_columns(units: Sequence[Mosfet], rules: Rules) -> int:
    return max((Stack((unit,), rules).columns for unit in set(units)), default=0)


@lru_cache(maxsize=1024)
def plan_floor(
    transistors: Transistors, columns: int, technology: Technology, spacing: int = 0
) -> Floor:
    """The lowest floor of this width. `spacing` free rows in front of each shelf ease routing."""
    rules = technology.rules
    kinds: dict[tuple[bool, str, str], list[Mosfet]] = defaultdict(list)
    for unit in transistors.units:
        kinds[unit.is_p, unit.bulk, unit.kind].append(unit)
    wells: dict[tuple[bool, str], list[tuple[Stack, ...]]] = defaultdict(
        list, {(False, GROUND): []}
    )
    by_kind = [_lowest_shelves(own, transistors, columns, technology) for own in kinds.values()]
    for own in sorted(by_kind, key=lambda own: _rows(own[0])):
        wells[own[0][0].units[0].is_p, own[0][0].units[0].bulk] += own

    shelves: list[Shelf] = []
    taps: list[Tap] = []
    # The cell below may end in a well, from which a well or a special NMOS keeps its distance.
    lowest = wells[False, GROUND][-1:]
    row = int(not lowest or len(technology.mosfets[lowest[0][0].units[0].kind].masks) > 1)
    for is_p, bulk in sorted(wells, key=lambda well: (well[0], well[1] != SUPPLY)):
        if any(tap.is_in_well for tap in taps):
            row += rules.pitches(rules.well_space + 2 * rules.well_overhang)
        # From the middle of the cell outwards; None stands for a strip of taps.
        strips: list[tuple[Stack, ...] | None] = []
        for stacks in wells[is_p, bulk]:
            is_far = not strips and _rows(stacks) * rules.pitch > technology.taps.reach
            strips += [None, stacks, None] if is_far else [stacks, None]
        for strip in (strips or [None])[:: 1 if is_p else -1]:
            if strip is None:
                taps.append(Tap(bulk, is_p, row))
                row += 1
            else:
                free = max(spacing, min(stack.bay[1] for stack in strip) - _rows(strip) - 1)
                shelves.append(Shelf(strip, row + free * is_p, _rows(strip)))
                row += _rows(strip) + free
        row += not is_p
    return Floor(tuple(shelves), tuple(taps), row)


def _rows(stacks: Sequence[Stack]) -> int:
    return max(stack.rows for stack in stacks)


def _lowest_shelves(
    units: list[Mosfet], transistors: Transistors, columns: int, technology: Technology
) -> list[tuple[Stack, ...]]:
    """Tries each height for the stacks of the largest array, and a few for those of the rest."""
    rules, arrays = technology.rules, arrays_of(units, transistors.quiet)

    def bay(array: list[Mosfet]) -> tuple[int, int]:
        is_quiet = {array[0].drain, array[0].source} & transistors.quiet
        return transistors.bay if len(array) == 1 and is_quiet else (0, 0)

    def step(array: list[Mosfet]) -> int:
        return array[0].width + rules.diffusion_space

    largest = max(arrays, key=lambda array: len(array) * step(array) * array[0].length)
    most = min(len(largest), (2 * technology.taps.reach - 4 * rules.pitch) // step(largest))
    # Stacks that fill fewer than one shelf, or many, gain nothing.
    across = columns // Stack((largest[0],), rules).columns
    fewest = max(min(most, len(largest) // across) // 2, 1)
    sparing = transistors.quiet if transistors.quiet_stacks else frozenset()
    if on_quiet := sum(bool({unit.drain, unit.source} & sparing) for unit in largest):
        # The rest share one shelf, so that the first stacks stand side by side on the next.
        for height in range(1, max(most, 1) + 1):
            others = (array for array in arrays if array is not largest)
            rest = [
                stack for own in others for stack in stacked(own, height, rules, (0, 0), sparing)
            ]
            if sum(stack.room for stack in rest) <= columns:
                break
        count = max(min(math.ceil(on_quiet / transistors.quiet_stacks), most), 1)
        return _in_turn(rest, columns) + _in_turn(
            stacked(largest, count, rules, (0, 0), sparing), columns
        )
    best: tuple[float, list[tuple[Stack, ...]]] = math.inf, []
    for count, share in product(range(max(most, 1), fewest - 1, -1), (0, 1)[: len(arrays)]):
        stacks = []
        for array in arrays:
            is_flat = not share and len(array) <= across and array is not largest
            height = 1 if is_flat else max(count * step(largest) // step(array), 1)
            own = stacked(array, height, rules, bay(array), sparing)
            stacks += [(own[0].rows, stack) for stack in own]
        ordered = [stack for _, stack in sorted(stacks, key=lambda pair: pair[0])]
        rows, shelves = _partition(ordered, columns)
        on_delicate = (s for s in ordered if s.units[0].drain in transistors.delicate)
        cost = rows + _ROWS_PER_COLUMN * sum(stack.columns for stack in on_delicate)
        best = min(best, (cost, shelves), key=lambda found: found[0])
    return best[1]


def _in_turn(stacks: Sequence[Stack], columns: int) -> list[tuple[Stack, ...]]:
    """Each shelf is filled before the next is begun."""
    shelves: list[tuple[Stack, ...]] = []
    for stack in stacks:
        if shelves and sum(each.room for each in (*shelves[-1], stack)) <= columns:
            shelves[-1] += (stack,)
        else:
            shelves.append((stack,))
    return shelves


def _partition(stacks: list[Stack], columns: int) -> tuple[float, list[tuple[Stack, ...]]]:
    """The cuts between shelves that need the fewest rows."""
    best: list[tuple[float, int]] = [(0, 0)]
    for stop in range(1, len(stacks) + 1):
        options, width, rows = [], 0, 0
        for start in range(stop - 1, -1, -1):
            width, rows = width + stacks[start].room, max(rows, stacks[start].rows)
            if width > columns:
                break
            options.append((best[start][0] + rows + 1, -start))
        total, start = min(options)
        best.append((total, -start))
    shelves, stop = [], len(stacks)
    while stop:
        shelves.append(tuple(stacks[best[stop][1] : stop]))
        stop = best[stop][1]
    return best[-1][0], shelves[::-1]
