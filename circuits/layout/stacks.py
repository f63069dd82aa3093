"""Stacks: equal transistors, one above the other under one strip of gate.

Every unit keeps junctions of its own, so it is the device that the schematic simulates. Local
interconnect joins neighbouring terminals of one net, which wires parallel and series arrays.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from circuits.layout.schematic import STRAPS, Mosfet
from circuits.layout.shapes import Box, Point, Shapes, bounding, centred, contact_centres
from circuits.layout.technology import Rules

_ARRAY_LENGTH = 2000
"""Devices with shorter gates are switches, which are placed one by one."""
_LONG_STRING = 16


class Terminal(NamedTuple):
    """A conductor below the metals, and the shapes that bring it up at each point where it can."""

    net: str
    accesses: dict[Point, list[tuple[str, Box]]]
    box: Box
    """A piece of it, for a label."""
    layer: str
    features: dict[str, float]
    """What its capacitance grows with."""


class Strap(NamedTuple):
    """The terminals on one side of neighbouring units."""

    net: str
    is_right: bool
    units: range


@dataclass(frozen=True, eq=False)
class Stack:
    units: tuple[Mosfet, ...]
    """From the gate's contact outwards."""
    rules: Rules
    bay: Point = (0, 0)
    """The least columns and rows that it takes on its shelf."""
    sparing: frozenset[str] = frozenset()
    """Nets that get one contact to a unit, since a strap along the gate would load them."""

    @cached_property
    def room(self) -> int:
        return max(self.columns, self.bay[0])

    @cached_property
    def columns(self) -> int:
        rules = self.rules
        return rules.pitches(self.units[0].length + 2 * rules.junction + rules.diffusion_space)

    @cached_property
    def rows(self) -> int:
        rules = self.rules
        to_tap = rules.diffusion_to_tap - (rules.pitch - rules.contact) // 2
        return rules.pitches(self._span(len(self.units) - 1)[1] + to_tap)

    @cached_property
    def straps(self) -> list[Strap]:
        sides: list[tuple[str, str]] = []
        for unit in self.units:
            ends, last = (unit.source, unit.drain), sides[-1] if sides else ("", "")
            sides.append(max(ends, ends[::-1], key=lambda e: (e[0] == last[0]) + (e[1] == last[1])))
        straps = []
        for side, nets in enumerate(zip(*sides, strict=True)):
            start = 0
            for net, run in groupby(nets):
                units = range(start, start := start + len(list(run)))
                step = 2 if net in self.sparing else len(units)
                straps += [
                    Strap(net, bool(side), units[n : n + step]) for n in range(0, len(units), step)
                ]
        return straps

    def _span(self, index: int) -> tuple[int, int]:
        """The bottom and the top of a unit's diffusion."""
        rules, width = self.rules, self.units[0].width
        first = rules.centre(0) + rules.contact // 2 + rules.gate_contact_to_diffusion
        bottom = first + index * (width + rules.diffusion_space)
        return bottom, bottom + width

    def draw(
        self, shapes: Shapes, column: int, is_flipped: bool, placed: Callable[[Box], Box]
    ) -> tuple[list[Terminal], dict[str, Box]]:
        """Its terminals, and the boxes around its gates and its diffusion.

        It is worked out with the gate's contact in row 0, and `placed` moves it to its shelf.
        """
        rules, unit = self.rules, self.units[0]
        left = rules.snapped(column * rules.pitch + (self.columns * rules.pitch - unit.length) / 2)
        right, spans = left + unit.length, [self._span(n) for n in range(len(self.units))]
        gates = left, spans[0][0], right, spans[-1][1]
        diffusions = [
            placed((left - rules.junction, b, right + rules.junction, t)) for b, t in spans
        ]
        shapes.add("diffusion", *diffusions)
        terminals = [self._gate(shapes, gates, column, placed)]
        for strap in self.straps:
            is_right, gap = strap.is_right != is_flipped, rules.contact_to_gate + rules.contact // 2
            x = right + gap if is_right else left - gap
            outer = column + (self.columns - 1) * is_right
            terminals.append(self._strap(shapes, strap, x, outer, placed))
        return terminals, {"gate": placed(gates), "diffusion": bounding(diffusions)}

    def _gate(
        self, shapes: Shapes, gates: Box, column: int, placed: Callable[[Box], Box]
    ) -> Terminal:
        rules, (left, _, right, top) = self.rules, gates
        y, size = rules.centre(0), rules.contact
        long, short = size + 2 * rules.contact_enclosure, size + 2 * rules.gate_contact_enclosure
        strip = placed((left, y - short // 2, right, top + rules.poly_overhang))
        shapes.add("poly", strip)
        xs = [rules.centre(n) for n in range(column, column + self.columns)]
        inside = [x for x in xs if left + long // 2 <= x <= right - long // 2]
        accesses = {}
        for x in inside or [xs[len(xs) // 2]]:
            contact = placed(centred(x, y, size))
            accesses[_point(rules, contact)] = [
                ("poly", placed(centred(x, y, long, short))),
                ("contact", contact),
                ("local", placed(centred(x, y, long, size))),
            ]
        field = (strip[3] - strip[1] - len(self.units) * self.units[0].width) / 1000
        length = (right - left) / 1000
        features = {"poly_area": field * length, "poly_edge": field, "poly_end": length}
        return Terminal(self.units[0].gate, accesses, strip, "poly", features)

    def _strap(
        self, shapes: Shapes, strap: Strap, x: int, column: int, placed: Callable[[Box], Box]
    ) -> Terminal:
        rules, half = self.rules, self.rules.contact // 2
        spans = [self._span(index) for index in strap.units]
        if strap.net in self.sparing:
            # A pair's contacts lie where its units meet.
            short, (*lower, (low, _)) = rules.least_width, spans
            spans = [*((high - short, high) for _, high in lower), (low, low + short)]
        for span in spans:
            centres = contact_centres(rules, *span, rules.contact_enclosure)
            shapes.add("contact", *(placed(centred(x, y, rules.contact)) for y in centres))
        bottom, top = spans[0][0], spans[-1][1]
        strip = placed((x - half, bottom, x + half, top))
        shapes.add("local", strip)
        middle = (bottom + top) // 2
        ys = [rules.centre(row) for row in range(bottom // rules.pitch, rules.pitches(top))]
        inside = [y for y in ys if bottom + half <= y <= top - half]
        accesses = {}
        for y in inside or [min(ys, key=lambda y: abs(y - middle))]:
            pad = centred(rules.centre(column), y, rules.contact)
            tab = bounding([pad, centred(x, y, rules.contact)])
            stem = (x - half, min(bottom, tab[1]), x + half, max(top, tab[3]))
            extras = [tab] if inside else [tab, stem]
            accesses[_point(rules, placed(pad))] = [("local", placed(box)) for box in extras]
        features = {"strap": 1.0, "strap_length": (top - bottom) / 1000}
        return Terminal(strap.net, accesses, strip, "local", features)


def _point(rules: Rules, box: Box) -> Point:
    return box[0] // rules.pitch, box[1] // rules.pitch


def arrays_of(units: Sequence[Mosfet], quiet: Collection[str]) -> list[list[Mosfet]]:
    """The runs of units that may share a stack."""
    arrays: dict[tuple[object, ...], list[Mosfet]] = defaultdict(list)
    for unit in units:
        owner = unit.name if unit.length < _ARRAY_LENGTH else ""
        arrays[unit.kind, unit.width, unit.length, unit.gate, unit.bulk, owner].append(unit)
    return [_interleaved(_quiet_first(array, quiet)) for array in arrays.values()]


def _quiet_first(units: list[Mosfet], quiet: Collection[str]) -> list[Mosfet]:
    """The units on a quiet net, then those in series with them, and then the rest."""
    ordered: list[Mosfet] = []
    nets = {*quiet}
    while found := [unit for unit in units if {unit.drain, unit.source} & nets]:
        ordered += found
        units = [unit for unit in units if not {unit.drain, unit.source} & nets]
        nets = {net for unit in found for net in (unit.drain, unit.source)} - {*STRAPS.values()}
    return ordered + units


def _interleaved(units: list[Mosfet]) -> list[Mosfet]:
    """A mirror's outputs are spread evenly among the units of its diode, about one centroid."""
    has_diode = any(unit.drain == unit.gate for unit in units)
    if not has_diode or len({unit.source for unit in units}) > 1:
        return units
    places = [
        ((index + 0.5) / count, unit)
        for unit, count in Counter(units).items()
        for index in range(count)
    ]
    return [unit for _, unit in sorted(places)]


def stacked(
    array: Sequence[Mosfet], most: int, rules: Rules, bay: Point, sparing: frozenset[str]
) -> list[Stack]:
    """Stacks of at most `most` units. In a long string, every other one runs backwards."""
    pieces = [tuple(array[start : start + most]) for start in range(0, len(array), most)]
    turn = -1 if len({unit.drain for unit in array}) > _LONG_STRING else 1
    return [Stack(piece[:: turn**n], rules, bay, sparing) for n, piece in enumerate(pieces)]
