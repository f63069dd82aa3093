"""A circuit as a chip: its cells in columns, wired together, with their capacitors sized."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from behavioral.progress import Progress
from circuits.layout.cell import CellLayout
from circuits.layout.channels import wire_columns
from circuits.layout.floorplan import plan_columns
from circuits.layout.plates import Plate, draw_plate
from circuits.layout.schematic import Instance, Schematic
from circuits.layout.shapes import Shapes
from circuits.layout.sizing import size_plates
from circuits.layout.technology import Technology
from circuits.layout.wiring import Features, chip_features, estimate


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
    wiring = wire_columns(columns, schematic, rules)
    features = chip_features(cells, wiring.features, technology)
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
        schematic, technology, tuple(placed), wiring.shapes, width, height, features, overloads
    )
