"""One cell, placed and wired: straps on its left, ports on its right, capacitors on top."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from behavioral.errors import UnsupportedError
from circuits.layout.maze import Net, Node, Route, route
from circuits.layout.placement import Placement, place
from circuits.layout.plates import TAB, Site
from circuits.layout.schematic import (
    STRAP_COLUMNS,
    Capacitor,
    Instance,
    Transistors,
    followers,
    offsetting,
)
from circuits.layout.shapes import Label, Point, Shapes, add_via1, bounding, on_grid, wire
from circuits.layout.shelves import plan_floor
from circuits.layout.sites import find_sites, lattice, rows_needed
from circuits.layout.stacks import Terminal
from circuits.layout.technology import Rules, Technology

_SPACINGS = 0, 1, 2, 4, 8
_METALS = "metal1", "metal2"
_TAP_VIA_STEP = 8
_MAY_VANISH = 12e-15


class Wires(NamedTuple):
    shapes: Shapes
    nodes: dict[str, set[Node]]
    """Those that each net's metal takes."""
    features: dict[str, Counter[str]]
    ports: dict[str, int]
    """The row at which each port meets the cell's right edge. All are even."""


@dataclass(frozen=True, eq=False)
class CellLayout:
    """All but the plates of its capacitors."""

    columns: int
    rows: int
    placement: Placement
    wires: Wires
    capacitors: tuple[Capacitor, ...]
    sites: tuple[Site, ...]
    straps: tuple[str, ...]

    @property
    def ports(self) -> tuple[str, ...]:
        return *self.wires.ports, *self.straps

    def overhanging(self, most: int) -> "CellLayout":
        """The same cell, cut off so that its plates reach up to `most` rows over the next one."""
        terminals = (site.row + TAB[1] + 2 for site in self.sites)
        return replace(
            self, rows=_even(max(self.placement.floor.rows, self.rows - most, *terminals))
        )

    def shapes(self, rules: Rules) -> Shapes:
        shapes = Shapes()
        shapes.include(self.placement.shapes)
        shapes.include(self.wires.shapes)
        for name in self.straps:
            ends = [(STRAP_COLUMNS[name], row) for row in (0, self.rows - 1)]
            shapes.add("metal2", wire(rules, ends[0], ends[1], rules.strap))
            shapes.labels.append(Label(name, "metal2", on_grid(rules, ends[0], rules.strap), True))
        return shapes


Column = list[tuple[Instance, CellLayout]]
"""From the bottom up."""


def transistor_rows(instance: Instance, columns: int, technology: Technology) -> int:
    """How high a cell's transistors are at this width, without placing or wiring them."""
    return _even(plan_floor(_with_bays(instance, technology), columns, technology).rows)


def capacitor_rows(
    instance: Instance, columns: int, technology: Technology, spread: float = 0.0
) -> int:
    """About how high its capacitors are, if `spread` farads of the shared ones lie elsewhere."""
    capacitors = _with_room(instance, technology)
    kept = max(1 - spread / (sum(each.farads for each in capacitors if each.is_shared) or 1), 0)
    values = [each.farads * (kept if each.is_shared else 1.0) for each in capacitors]
    return _even(rows_needed(values, columns, technology))


def estimated_rows(instance: Instance, columns: int, technology: Technology) -> int:
    return max(rows(instance, columns, technology) for rows in (transistor_rows, capacitor_rows))


def lay_out_cell(
    instance: Instance,
    columns: int,
    technology: Technology,
    room: range | None = None,
    without: int | None = None,
) -> CellLayout:
    """Its capacitors start in the rows of `room`, and the shared ones also end there.

    The capacitor with the number `without` gets no site.
    """
    capacitors = tuple(
        each._replace(farads=0.0) if number == without else each
        for number, each in enumerate(_with_room(instance, technology))
    )
    parts = _with_bays(instance, technology), capacitors
    for spacing in _SPACINGS:
        if cell := _attempt(*parts, columns, technology, spacing, room):
            return cell
    raise UnsupportedError(f"the wires of node '{instance.name}' do not fit on two metals")


def _with_bays(instance: Instance, technology: Technology) -> Transistors:
    return replace(instance.transistors, bay=lattice(instance.capacitors, technology))


def _with_room(instance: Instance, technology: Technology) -> tuple[Capacitor, ...]:
    """The largest that each capacitor may become, as farads of MIM.

    It grows where the layout has less wiring than the schematic allows for. A timer's may shrink
    below the least MIM capacitor, and bare metals then need more room.
    """
    kind, capacitors = technology.capacitor, list(instance.capacitors)
    side = kind.metal_side(kind.farads(kind.least, kind.least))
    for name, number in offsetting(instance).items():
        farads = capacitors[number].farads + instance.wiring.get(instance.nets[name], 0.0)
        may_vanish = farads < _MAY_VANISH and followers(instance.transistors.units, name)
        room = kind.farads(side, side) if may_vanish else farads
        capacitors[number] = capacitors[number]._replace(farads=room)
    return tuple(capacitors)


def _even(rows: int) -> int:
    return rows + rows % 2


@lru_cache(maxsize=1024)
def _attempt(
    transistors: Transistors,
    capacitors: tuple[Capacitor, ...],
    columns: int,
    technology: Technology,
    spacing: int,
    room: range | None,
) -> CellLayout | None:
    placement = place(transistors, columns, technology, spacing)
    floor = placement.floor
    sites = find_sites(capacitors, _wishes(placement), columns, floor.rows, technology, room)
    ends = tuple(
        (net, point)
        for site in sites
        for net, point in zip(capacitors[site.capacitor][1:3], site.terminals, strict=True)
    )
    if (wires := _wire(transistors, ends, columns, technology, spacing)) is None:
        return None
    rows = _even(max([floor.rows, *(site.row + site.rows for site in sites)]))
    straps = tuple(name for name in STRAP_COLUMNS if name in wires.nodes)
    return CellLayout(columns, rows, placement, wires, capacitors, sites, straps)


def _wishes(placement: Placement) -> dict[str, Point]:
    """The middle of each net's terminals."""
    points: dict[str, list[Point]] = defaultdict(list)
    for terminal in placement.terminals:
        if terminal.net not in STRAP_COLUMNS:
            points[terminal.net].append(min(terminal.accesses, key=lambda point: point[1]))
    return {
        net: (median_low(x for x, _ in own), median_low(y for _, y in own))
        for net, own in points.items()
    }


@lru_cache(maxsize=256)
def _wire(
    transistors: Transistors,
    ends: tuple[tuple[str, Point], ...],
    columns: int,
    technology: Technology,
    spacing: int,
) -> Wires | None:
    """`ends` are the capacitors' terminals."""
    rules, placement = technology.rules, place(transistors, columns, technology, spacing)
    rows = max([placement.floor.rows, *(row + 2 for _, (_, row) in ends)])
    wires = Wires(Shapes(), {}, defaultdict(Counter), {})
    terminals: dict[str, list[Terminal]] = defaultdict(list)
    wired: dict[str, list[Node]] = defaultdict(list)
    for terminal in placement.terminals:
        wires.features[terminal.net].update(terminal.features)
        if terminal.net in STRAP_COLUMNS and "tap_length" in terminal.features:
            wired[terminal.net] += _draw_rail(wires.shapes, terminal, rules)
        else:
            terminals[terminal.net].append(terminal)
    pins: dict[str, list[list[Node]]] = defaultdict(list)
    for name, own in terminals.items():
        pins[name] = [[(*point, 0) for point in terminal.accesses] for terminal in own]
    for name, point in ends:
        pins[name].append([(*point, 1)])
    edge = [(columns - 1, row, 0) for row in range(0, rows, 2)]
    straps = {name: [(x, y, 1) for y in range(rows)] for name, x in STRAP_COLUMNS.items()}
    nets = {
        name: Net(
            pins[name],
            [*wired[name], *straps.get(name, ())],
            name in transistors.quiet,
            edge * (name in transistors.ports),
            _over_gates(terminals[name], rules) if name in transistors.delicate else (),
        )
        for name in dict.fromkeys([*wired, *pins])
    }
    unused = [node for name, strap in straps.items() if name not in nets for node in strap]
    if (routes := route(nets, columns, rows, unused)) is None:
        return None
    for name, found in routes.items():
        wires.nodes[name] = {*nets[name].wired, *(node for path in found.paths for node in path)}
        _draw_route(wires, name, found, terminals[name], rules)
        if name in transistors.ports:
            _draw_port(wires, name, dict(found.contacts)[len(pins[name])], rules)
        elif name not in STRAP_COLUMNS:
            wires.shapes.labels.append(_label(name, terminals[name], pins[name], rules))
    ports = {name: wires.ports[name] for name in transistors.ports}
    return wires._replace(ports=ports)


def _over_gates(terminals: Sequence[Terminal], rules: Rules) -> list[Node]:
    return [
        (x, y, metal)
        for left, bottom, right, top in (each.box for each in terminals if each.layer == "poly")
        for x in range(left // rules.pitch, rules.pitches(right))
        for y in range(bottom // rules.pitch, rules.pitches(top))
        for metal in range(len(_METALS))
    ]


def _draw_rail(shapes: Shapes, tap: Terminal, rules: Rules) -> list[Node]:
    points = list(tap.accesses)
    shapes.add("metal1", wire(rules, points[0], points[-1], rules.strap))
    shapes.add("via0", *(on_grid(rules, p, rules.contact) for p in points[::-_TAP_VIA_STEP]))
    add_via1(shapes, rules, points[STRAP_COLUMNS[tap.net]])
    return [(*point, 0) for point in points]


def _draw_route(
    wires: Wires, name: str, found: Route, terminals: Sequence[Terminal], rules: Rules
) -> None:
    shapes, features = wires.shapes, wires.features[name]
    for path in found.paths:
        corners = [
            node
            for before, node, after in zip([None, *path], path, [*path[1:], None], strict=False)
            if not (before and after) or sum(a != b for a, b in zip(before, after, strict=True)) > 1
        ]
        for one, other in pairwise(corners):
            if one[2] != other[2]:
                add_via1(shapes, rules, one[:2])
                features["via"] += 1
            else:
                shapes.add(_METALS[one[2]], wire(rules, one[:2], other[:2], rules.wire))
                features[_METALS[one[2]]] += abs(one[0] - other[0]) + abs(one[1] - other[1])
    for index, node in dict.fromkeys(found.contacts):
        if index < len(terminals):
            for layer, box in terminals[index].accesses[node[:2]]:
                shapes.add(layer, box)
            shapes.add("via0", on_grid(rules, node[:2], rules.contact))
            shapes.add("metal1", on_grid(rules, node[:2], *rules.pad1))
            features[f"{terminals[index].layer}_contact"] += 1


def _draw_port(wires: Wires, name: str, node: Node, rules: Rules) -> None:
    pad = on_grid(rules, node[:2], *rules.pad1)
    stub = on_grid(rules, node[:2], rules.wire)
    wires.shapes.add(
        "metal1", pad, bounding([stub, (*stub[:2], (node[0] + 1) * rules.pitch, stub[3])])
    )
    wires.shapes.labels.append(Label(name, "metal1", pad, True))
    wires.ports[name] = node[1]


def _label(
    name: str, terminals: Sequence[Terminal], pins: Sequence[Sequence[Node]], rules: Rules
) -> Label:
    layers: Mapping[str, Terminal] = {terminal.layer: terminal for terminal in terminals}
    if terminal := layers.get("local") or layers.get("poly"):
        return Label(name, terminal.layer, terminal.box)
    return Label(name, "metal2", on_grid(rules, pins[0][0][:2], rules.wire))
