"""A cell's transistors, wells, implants and taps: everything below the metals."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from circuits.layout.ordering import arrange
from circuits.layout.schematic import STRAPS, Transistors
from circuits.layout.shapes import Box, Shapes, bounding, centred, contact_centres, grown
from circuits.layout.shelves import Floor, Shelf, Tap, plan_floor
from circuits.layout.stacks import Terminal
from circuits.layout.technology import Technology

_ANALOG_WEIGHT, _QUIET_WEIGHT, _INNER_WEIGHT, _PORT_WEIGHT = 27, 9, 3, 1


class Placement(NamedTuple):
    floor: Floor
    shapes: Shapes
    terminals: list[Terminal]


@lru_cache(maxsize=256)
def place(
    transistors: Transistors, columns: int, technology: Technology, spacing: int
) -> Placement:
    floor = plan_floor(transistors, columns, technology, spacing)
    placement = Placement(floor, Shapes(), [])
    weights = _weights(transistors)
    ports = [port for port in transistors.ports if port in weights]
    rules, shapes = technology.rules, placement.shapes
    for shelf, places in zip(
        floor.shelves,
        arrange(floor.shelves, columns, weights, ports, transistors.seed),
        strict=True,
    ):
        placed, outlines = _onto(shelf, rules.pitch), []
        for stack, column, is_flipped in places:
            terminals, outline = stack.draw(shapes, column, is_flipped, placed)
            placement.terminals.extend(terminals)
            outlines.append(outline)
        for name in technology.mosfets[shelf.unit.kind].masks:
            mask = technology.masks[name]
            shapes.add(name, grown(bounding(each[mask.around] for each in outlines), mask.by))
        cut = centred(0, rules.centre(0), rules.contact + 2 * rules.cut_enclosure)
        shapes.add("nitride_cut", placed((0, cut[1], columns * rules.pitch, cut[3])))
    placement.terminals.extend(_draw_tap(shapes, tap, columns, technology) for tap in floor.taps)
    _draw_wells(shapes, floor, columns, technology)
    return placement


def _weights(transistors: Transistors) -> dict[str, int]:
    nets = dict.fromkeys(n for u in transistors.units for n in (u.drain, u.gate, u.source))
    weights = {net: _INNER_WEIGHT for net in nets if net not in STRAPS.values()}
    weights |= {net: _PORT_WEIGHT for net in transistors.ports if net in weights}
    weights |= {net: _QUIET_WEIGHT for net in weights if net in transistors.quiet}
    # No capacitor in this cell can make up for the wiring of a voltage that leaves it.
    return weights | {n: _ANALOG_WEIGHT for n in weights if n in transistors.delicate}


def _onto(shelf: Shelf, pitch: int) -> Callable[[Box], Box]:
    """NMOS shelves hang upside down, with their gates' contacts towards the PMOS."""
    bottom, top = shelf.row * pitch, (shelf.row + shelf.rows) * pitch
    if shelf.unit.is_p:
        return lambda box: (box[0], bottom + box[1], box[2], bottom + box[3])
    return lambda box: (box[0], top - box[3], box[2], top - box[1])


def _tap_box(tap: Tap, columns: int, technology: Technology) -> Box:
    rules = technology.rules
    y, half = rules.centre(tap.row), rules.contact // 2
    return rules.centre(0) - half, y - half, rules.centre(columns - 1) + half, y + half


def _draw_tap(shapes: Shapes, tap: Tap, columns: int, technology: Technology) -> Terminal:
    rules, box = technology.rules, _tap_box(tap, columns, technology)
    implant = technology.taps.well if tap.is_in_well else technology.taps.substrate
    shapes.add("tap", box)
    shapes.add("local", box)
    shapes.add(implant, grown(box, technology.masks[implant].by))
    centres = contact_centres(rules, box[0], box[2], rules.tap_enclosure)
    shapes.add("contact", *(centred(x, rules.centre(tap.row), rules.contact) for x in centres))
    accesses: dict[tuple[int, int], list[tuple[str, Box]]]
    accesses = {(column, tap.row): [] for column in range(columns)}
    return Terminal(tap.net, accesses, box, "local", {"tap_length": (box[2] - box[0]) / 1000})


def _draw_wells(shapes: Shapes, floor: Floor, columns: int, technology: Technology) -> None:
    rules = technology.rules
    for net in dict.fromkeys(tap.net for tap in floor.taps if tap.is_in_well):
        taps = [tap for tap in floor.taps if tap.is_in_well and tap.net == net]
        rows = [s.row for s in floor.shelves if s.unit.is_p and s.unit.bulk == net]
        bottom = min(*rows, taps[0].row) * rules.pitch - rules.well_overhang
        top = _tap_box(taps[-1], columns, technology)[3] + rules.well_enclosure
        right = columns * rules.pitch + rules.well_overhang
        shapes.add("well", (-rules.well_overhang, bottom, right, top))
