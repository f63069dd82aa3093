"""The wires between cells.

Each column of cells has a channel on its right, whose tracks run up and down on the second metal.
Ports reach them on the first. A net crosses a column in a slot between two cells. Neighbouring
columns use alternate rows, so their wires never meet in the channel that they share. Analog nets,
such as membranes, run on tracks of their own, behind a grounded one.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

from circuits.layout.cell import Column
from circuits.layout.schematic import GROUND, STRAPS, Instance, Schematic
from circuits.layout.shapes import Label, Point, Shapes, add_via1, on_grid, wire
from circuits.layout.technology import Rules

_BUS_ROWS = {name: 2 + row for row, name in enumerate(STRAPS.values())}
FIRST_ROW = 2 * len(STRAPS)


class Wiring(NamedTuple):
    shapes: Shapes
    origins: dict[Instance, Point]
    size: Point
    features: dict[str, Counter[str]]


class _Stub(NamedTuple):
    """A wire on the first metal into a channel."""

    net: str
    row: int
    start: int
    """The column from which it comes."""


def wire_columns(
    columns: Sequence[Column], schematic: Schematic, rules: Rules, spare: int
) -> Wiring:
    """`spare` more rows are left free at the top."""
    origins, crossings, heights = _stack_up(columns, schematic)
    top = max(heights) + 2 + spare
    wiring = Wiring(Shapes(), {}, (0, 0), defaultdict(Counter))
    pins = {net: name for name, net in schematic.pins.items()}
    on_grounds: list[Point] = []
    # Wells reach a little beyond their cells, so the first column is one point in.
    lefts, x, tracks = [], 1, dict[str, int]()
    for number, cells in enumerate(columns):
        lefts.append(x)
        edge = x + cells[0][1].columns
        stubs = [_Stub(net, row, tracks[net]) for net, row in crossings[number].items()]
        for instance, cell in cells:
            wiring.origins[instance] = x, origins[instance]
            for port, row in cell.wires.ports.items():
                stubs.append(_Stub(instance.nets[port], origins[instance] + row, edge - 1))
        rows: dict[str, list[int]] = defaultdict(list)
        for net, row in (*(stub[:2] for stub in stubs), *crossings[number + 1].items()):
            rows[net].append(row)
        exits = {net: _exit(rows[net], top) for net in rows if net in pins}
        spans = {
            net: (min(ys), max(ys))
            for net, own in rows.items()
            if len(ys := [*own, *([exits[net]] if net in exits else [])]) > 1
        }
        tracks, shields, width = _assign_tracks(spans, schematic.analog, edge)
        for net, track in tracks.items():
            low, high = spans[net]
            wiring.shapes.add("metal2", wire(rules, (track, low), (track, high), rules.wire))
            wiring.features[net]["shielded" if net in schematic.analog else "channel"] += high - low
            for row in rows[net]:
                add_via1(wiring.shapes, rules, (track, row))
                wiring.features[net]["via"] += 1
        for net, row, start in stubs:
            if net in tracks:
                wiring.shapes.add(
                    "metal1", wire(rules, (start, row), (tracks[net], row), rules.wire)
                )
                wiring.features[net]["crossing"] += tracks[net] - start
        for net, row in exits.items():
            _draw_pin(wiring.shapes, pins.pop(net), (tracks[net], row), rules)
        on_grounds += shields
        x = edge + max(width, rules.pitches(rules.channel))
    used = {name for cells in columns for _, cell in cells for name in cell.straps}
    _draw_straps(wiring.shapes, lefts, on_grounds, used, top, schematic, rules)
    return wiring._replace(size=(x, top + 1))


def _exit(rows: Sequence[int], top: int) -> int:
    """A pin lies on the nearer edge of the chip."""
    return 0 if min(rows) < top - max(rows) else top


def _draw_pin(shapes: Shapes, name: str, point: Point, rules: Rules) -> None:
    box = on_grid(rules, point, rules.strap, rules.pitch)
    shapes.add("metal2", box)
    shapes.labels.append(Label(name, "metal2", box, True))


def _draw_straps(
    shapes: Shapes,
    lefts: Sequence[int],
    shields: Sequence[Point],
    used: set[str],
    top: int,
    schematic: Schematic,
    rules: Rules,
) -> None:
    """Each runs up every column, from a bus along the bottom of the chip."""
    for offset, name in enumerate(STRAPS.values()):
        if name not in used:
            continue
        row = _BUS_ROWS[name]
        ends = [(left + offset, top - 1) for left in lefts] + [*shields] * (name == GROUND)
        xs = [x for x, _ in ends]
        shapes.add("metal1", wire(rules, (min(xs), row), (max(xs), row), rules.strap))
        for x, end in ends:
            shapes.add("metal2", wire(rules, (x, row), (x, end), rules.strap))
            add_via1(shapes, rules, (x, row))
        if name in schematic.pins:
            shapes.add("metal2", wire(rules, (xs[0], 0), (xs[0], row), rules.strap))
            _draw_pin(shapes, name, (xs[0], 0), rules)


def _assign_tracks(
    spans: Mapping[str, tuple[int, int]], analog: frozenset[str], edge: int
) -> tuple[dict[str, int], list[Point], int]:
    """Each net's column, the top ends of the grounded tracks, and the channel's width."""
    plain = _left_edge({net: span for net, span in spans.items() if net not in analog})
    quiet = _left_edge({net: span for net, span in spans.items() if net in analog})
    end = max((spans[net][1] for net in quiet), default=0)
    first = edge + max(
        (track + 1 for net, track in plain.items() if spans[net][0] <= end + 2), default=0
    )
    shields = [(first + 4 * track, end) for track in range(max(quiet.values(), default=-1) + 1)]
    tracks = {net: edge + track for net, track in plain.items()}
    tracks |= {net: shields[track][0] + 2 for net, track in quiet.items()}
    return tracks, shields, max([first + 4 * len(shields) - 1, *tracks.values()]) + 1 - edge


def _left_edge(spans: Mapping[str, tuple[int, int]]) -> dict[str, int]:
    """The fewest tracks that hold these spans of rows."""
    tracks: dict[str, int] = {}
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for net in sorted(spans, key=spans.__getitem__):
        while busy and busy[0][0] < spans[net][0] - 1:
            heappush(free, heappop(busy)[1])
        tracks[net] = heappop(free) if free else len(busy)
        heappush(busy, (spans[net][1], tracks[net]))
    return tracks


def _stack_up(
    columns: Sequence[Column], schematic: Schematic
) -> tuple[dict[Instance, int], list[dict[str, int]], list[int]]:
    """Each cell's first row, the row at which each net crosses each column, and their heights."""
    # Before any slot is cut: the rows of each net's ports, by column.
    ports: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    bounds = [[0, *accumulate(cell.rows for _, cell in cells)] for cells in columns]
    for number, cells in enumerate(columns):
        for (instance, cell), bottom in zip(cells, bounds[number], strict=False):
            for port, row in cell.wires.ports.items():
                ports[instance.nets[port]][number].append(bottom + row)
    slots: list[dict[int, list[tuple[int, str]]]] = [defaultdict(list) for _ in columns]
    for net, by_column in ports.items():
        reached = by_column[min(by_column)]
        for number in range(min(by_column) + 1, max(by_column) + 1):
            ahead = by_column[min(other for other in by_column if other >= number)]
            row = (max(min(reached), min(ahead)) + min(max(reached), max(ahead))) // 2
            after = min(bisect_left(bounds[number], row), len(bounds[number]) - 1)
            slot = min(after, max(after - 1, 0), key=lambda n: abs(bounds[number][n] - row))
            slots[number][slot].append((row, net))
            reached = [bounds[number][slot], *by_column.get(number, ())]

    origins, crossings, heights = {}, [], []
    for number, cells in enumerate(columns):
        row, rows = FIRST_ROW + number % 2, {}
        for slot in range(len(cells) + 1):
            for _, net in sorted(slots[number][slot]):
                # An analog net keeps a free row on each side.
                apart = 2 * (net in schematic.analog and len(slots[number][slot]) > 1)
                rows[net], row = row + apart, row + 2 + 2 * apart
            if slot < len(cells):
                origins[cells[slot][0]], row = row, row + cells[slot][1].rows
        crossings.append(rows)
        heights.append(row)
    return origins, [*crossings, {}], heights
