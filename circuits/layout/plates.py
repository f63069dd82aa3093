"""MIM capacitors over a cell's transistors.

A site keeps room for the schematic's value. The plate on it is sized last, once the wiring is
known, and shrinks towards its two terminals, which stay where the router reached them.
"""

from typing import NamedTuple

from circuits.layout.schematic import STRAPS
from circuits.layout.shapes import Box, Point, Shapes, bounding, centred, grown, on_grid
from circuits.layout.technology import Technology

TAB = 4, 2
"""The columns and rows from the top plate's terminal to the bottom plate's."""


class Site(NamedTuple):
    """Room for one plate. Columns and rows count from the corner of the cell."""

    capacitor: int
    share: float
    """Of the capacitor's value."""
    column: int
    row: int
    width: int
    """Of the plate, in nanometres."""
    rows: int
    terminal: int
    """The column of the top plate's terminal."""

    @property
    def terminals(self) -> tuple[Point, Point]:
        """Those of the top and the bottom plate, both on the second metal."""
        side = -1 if self.terminal - TAB[0] >= max(self.column, len(STRAPS)) else 1
        return (self.terminal, self.row), (self.terminal + side * TAB[0], self.row + TAB[1])


class Plate(NamedTuple):
    site: Site
    width: int
    length: int
    is_mim: bool = True
    """Or else it is a bare metal over the bottom plate, or nothing if it has no width."""


def foot(technology: Technology) -> int:
    """From the bottom of a site to its plate."""
    rules = technology.rules
    return rules.centre(0) + rules.island // 2 + technology.capacitor.clearance


def sized(site: Site, farads: float, technology: Technology) -> Plate:
    """The plate nearest to these farads that the rules and the site allow."""
    kind, rules = technology.capacitor, technology.rules
    room = site.rows * rules.pitch - foot(technology) - kind.clearance
    widest = min(kind.length(farads, kind.least), 0.95 * kind.side(farads) * kind.aspect**0.5)
    width = min(max(rules.snapped(widest), kind.least), site.width)
    length = min(max(rules.snapped(kind.length(farads, width)), kind.least), room)
    if farads >= kind.farads(kind.least, kind.least):
        return Plate(site, width, length)
    side = min(max(rules.snapped(kind.metal_side(farads)), rules.pad3), site.width, room)
    choices = Plate(site, width, length), Plate(site, side, side, False), Plate(site, 0, 0, False)
    return min(choices, key=lambda plate: abs(plate_farads(plate, technology) - farads))


def plate_farads(plate: Plate, technology: Technology) -> float:
    """With no plate, the wiring that led to it is spared as well."""
    if plate.is_mim:
        return technology.capacitor.farads(plate.width, plate.length)
    if plate.width:
        return technology.capacitor.metal_farads(plate.width)
    return -technology.capacitor.terminal


def outline(plate: Plate, technology: Technology) -> Box:
    """Of the top plate, which always lies over its terminal's column."""
    rules, site = technology.rules, plate.site
    first = rules.centre(site.column) - technology.capacitor.enclosure - rules.via3 // 2
    left = rules.snapped(rules.centre(site.terminal) - plate.width / 2)
    left = min(max(left, first), first + site.width - plate.width)
    low = site.row * rules.pitch + foot(technology)
    return left, low, left + plate.width, low + plate.length


def draw_plate(shapes: Shapes, plate: Plate, technology: Technology) -> None:
    rules, kind, site = technology.rules, technology.capacitor, plate.site
    top, bottom = site.terminals
    shapes.add("metal2", *(on_grid(rules, point, *rules.pad2) for point in (top, bottom)))
    if not plate.width:
        return
    shapes.add("via2", *(on_grid(rules, point, rules.via2) for point in (top, bottom)))
    box = outline(plate, technology)
    shapes.add("plate" if plate.is_mim else "metal4", box)
    tab, metal = on_grid(rules, bottom, rules.pad3), grown(box, kind.enclosure)
    corner = tab[0], metal[1], tab[2], metal[1] + rules.pad3
    ledge = bounding([corner, (metal[0], metal[1], metal[2], corner[3])])
    shapes.add("metal3", metal, ledge, bounding([tab, corner]), on_grid(rules, top, rules.island))
    x = rules.centre(site.terminal)
    ends = [(x, rules.centre(site.row)), (x, box[1] + kind.enclosure + rules.via3 // 2)]
    shapes.add("via3", *(centred(*end, rules.via3) for end in ends[: 1 + plate.is_mim]))
    shapes.add("metal4", bounding(centred(*end, rules.pad3) for end in ends))
