"""A circuit as a chip: its cells in columns, wired together, with their capacitors sized."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from behavioral.progress import Progress
from circuits.layout.cell import CellLayout, Column
from circuits.layout.channels import FIRST_ROW, Wiring, wire_columns
from circuits.layout.floorplan import plan_columns
from circuits.layout.plates import Plate, draw_plate
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shapes import Point, Shapes
from circuits.layout.sizing import size_plates
from circuits.layout.spreading import Spread, draw_spread, free_bands, leftovers, spread
from circuits.layout.technology import Technology
from circuits.layout.wiring import Covers, Features, chip_features, estimate


@dataclass(frozen=True, eq=False)
class Master:
    """A cell of the GDS, and a subcircuit of the netlist."""

    name: str
    example: Instance
    cell: CellLayout
    plates: tuple[Plate, ...]
    shapes: Shapes


class Placed(NamedTuple):
    instance: Instance
    master: Master
    x: int
    y: int


@dataclass(frozen=True, eq=False)
class Chip:
    """Lengths are in nanometres."""

    schematic: Schematic
    technology: Technology
    cells: tuple[Placed, ...]
    pieces: tuple[Spread, ...]
    shapes: Shapes
    """The top cell's own."""
    width: int
    height: int
    features: Features
    overloads: Mapping[str, float]

    @property
    def masters(self) -> list[Master]:
        return list(dict.fromkeys(placed.master for placed in self.cells))


def draw_chip(schematic: Schematic, technology: Technology, progress: Progress) -> Chip:
    rules, columns = technology.rules, plan_columns(schematic, technology, progress)
    cells = dict(pair for column in columns for pair in column)
    wiring, pieces = _wired_with_room(columns, schematic, technology)
    for piece in pieces:
        draw_spread(wiring.shapes, piece, technology)
    covers = {
        each: _covers(cells[each], at, pieces, rules.pitch) for each, at in wiring.origins.items()
    }
    features = chip_features(cells, wiring.features, covers, technology)
    plates, overloads = size_plates(cells, estimate(features, technology), technology)

    masters: dict[object, Master] = {}
    counts: Counter[str] = Counter()
    placed = []
    for instance in schematic.instances:
        cell, own = cells[instance], plates[instance]
        if (key := (instance.cell, instance.transistors, cell.sites, own)) not in masters:
            shapes = cell.shapes(rules)
            for plate in own:
                draw_plate(shapes, plate, technology)
            counts[instance.cell] += 1
            name = f"{instance.cell}_{counts[instance.cell]}"
            masters[key] = Master(name, instance, cell, own, shapes)
        x, y = (index * rules.pitch for index in wiring.origins[instance])
        placed.append(Placed(instance, masters[key], x, y))
    width, height = (count * rules.pitch for count in wiring.size)
    wiring.shapes.add("outline", (0, 0, width, height))
    return Chip(
        schematic,
        technology,
        tuple(placed),
        tuple(pieces),
        wiring.shapes,
        width,
        height,
        features,
        overloads,
    )


def _wired_with_room(
    columns: Sequence[Column], schematic: Schematic, technology: Technology
) -> tuple[Wiring, list[Spread]]:
    """The chip grows upwards until it holds the rest of the shared capacitors."""
    rests, spare = leftovers(dict(pair for column in columns for pair in column)), 0
    while True:
        wiring, room = wire_columns(columns, schematic, technology.rules, spare), []
        for column in columns:
            cells = [(cell, wiring.origins[each][1]) for each, cell in column]
            left = wiring.origins[column[0][0]][0]
            room += free_bands(left, cells, wiring.size[1] - 1, FIRST_ROW)
        if (pieces := spread(rests, room, technology)) is not None:
            return wiring, pieces
        spare += 1


def _covers(cell: CellLayout, origin: Point, pieces: Sequence[Spread], pitch: int) -> Covers:
    own = (piece.plate for piece in pieces if piece.band.left == origin[0])
    spans = ((plate[1] // pitch - origin[1], plate[3] // pitch + 1 - origin[1]) for plate in own)
    return tuple(
        (max(low, 0), min(high, cell.rows)) for low, high in spans if high > 0 and low < cell.rows
    )
