"""What is to be drawn: the parts of the one flat circuit, in the process's own devices."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from behavioral.errors import UnsupportedError
from circuits.cell_circuit import RAILS, pin_roles
from circuits.circuit import Circuit
from circuits.flat import FlatCircuit, Part
from circuits.front_end.chip import whole_chip
from circuits.layout.technology import NANOMETRE, Technology
from circuits.netlist.device import Device

GROUND, SUPPLY = "vss", "vdd"
STRAPS = {
    RAILS["ground"]: GROUND,
    RAILS["bias_p"]: "bp",
    RAILS["bias_n"]: "bn",
    RAILS["supply"]: SUPPLY,
}
"""The nets that run over every cell, from left to right, and their names in the layout."""
STRAP_COLUMNS = {name: column for column, name in enumerate(STRAPS.values())}
WIRING = ("cwire", "cplate")
"""The capacitors by which a schematic stands in for wiring, and which extraction replaces."""
_ANALOG_ROLES = ("membrane", "to_membrane", "voltage_in")
"""A voltage that is only read as a logic level needs no care."""
_LARGEST = 24_000


class Mosfet(NamedTuple):
    """One unit, with its size in nanometres."""

    name: str
    kind: str
    is_p: bool
    width: int
    length: int
    drain: str
    gate: str
    source: str
    bulk: str


class Capacitor(NamedTuple):
    name: str
    top: str
    bottom: str
    farads: float

    @property
    def is_shared(self) -> bool:
        """Whether it lies between two straps."""
        return self.top in STRAP_COLUMNS and self.bottom in STRAP_COLUMNS


@dataclass(frozen=True)
class Transistors:
    """A cell without its capacitors. Instances that differ only in those share their placement."""

    units: tuple[Mosfet, ...]
    ports: tuple[str, ...]
    """Those that are not straps."""
    quiet: frozenset[str]
    """The nets that hold a charge, which are kept short and away from the others."""
    delicate: frozenset[str]
    """Those of them that pass a voltage between cells with no capacitor to hold it."""
    bay: tuple[int, int] = (0, 0)
    """The columns and rows that each switch on such a net keeps free for its capacitor."""
    quiet_stacks: int = 0
    """If not 0, the large units on such a net go into this many stacks, and get few contacts."""
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Instance:
    name: str
    cell: str
    transistors: Transistors
    capacitors: tuple[Capacitor, ...]
    nets: Mapping[str, str]
    """The circuit's net for each of the cell's own names."""
    wiring: Mapping[str, float]
    """The farads of wiring that the schematic already gives each of the circuit's nets."""


@dataclass(frozen=True, eq=False)
class Schematic:
    instances: tuple[Instance, ...]
    pins: Mapping[str, str]
    """The net on each pin of the chip."""
    analog: frozenset[str]
    """The nets between cells that carry a voltage and not a spike or a level."""

    @property
    def digest(self) -> str:
        """Differs whenever a device, a size or a connection does."""
        facts = [
            (
                each.name,
                each.transistors.units,
                [(*capacitor[:3], f"{capacitor.farads:.5g}") for capacitor in each.capacitors],
                sorted(each.nets.items()),
            )
            for each in sorted(self.instances, key=lambda each: each.name)
        ]
        return hashlib.sha256(repr((facts, sorted(self.pins.items()))).encode()).hexdigest()[:16]


def schematic_of(circuit: Circuit, technology: Technology) -> Schematic:
    """`circuit` must have its typical capacitors."""
    flat = whole_chip(circuit)
    parts = flat.parts
    analog = frozenset(
        part.net(pin)
        for part in parts
        for pin, role in pin_roles(part.cell).items()
        if role in _ANALOG_ROLES and part.net(pin) not in STRAPS
    )
    held = {net for device in flat.devices if device.is_drawn_capacitor for net in device.nodes}
    instances = tuple(_instance(part, analog, analog - held, technology) for part in parts)
    return Schematic(instances, _pins(circuit, flat, instances), analog)


def offsetting(instance: Instance) -> dict[str, int]:
    """For each net, the number of its largest capacitor to a strap."""
    by_size = sorted(enumerate(instance.capacitors), key=lambda pair: pair[1].farads)
    straps = STRAPS.values()
    return {c.top: n for n, c in by_size if c.bottom in straps and c.top not in straps}


def followers(units: Sequence[Mosfet], net: str) -> list[str]:
    """The nets that `net` charges through a channel, and that go on to drive a gate."""
    joined = {end for u in units if net in (u.drain, u.source) for end in (u.drain, u.source)}
    return sorted(joined & {unit.gate for unit in units} - {net, *STRAPS.values()})


def _pins(circuit: Circuit, flat: FlatCircuit, instances: Iterable[Instance]) -> dict[str, str]:
    network, used = circuit.network, {net for each in instances for net in each.nets.values()}
    wanted = [(STRAPS[net], net) for net in (RAILS["supply"], RAILS["ground"]) if net in used]
    inputs = {circuit.net_of(name, "spike_in") or "": name for name in network.inputs}
    # A front end drives the network's inputs, and brings a pin of its own.
    wanted += [(name, net) for net, name in inputs.items() if net in flat.driven]
    wanted += [(net, net) for net in sorted(flat.driven - inputs.keys())]
    wanted += [(name, circuit.net_of(name, "spike_out") or "") for name in network.outputs]
    wanted += [
        (pin, part.net(pin.lower())) for part in flat.parts for pin in part.cell.ports_of("trim")
    ]
    # SPICE ignores case, and takes `gnd` for node 0.
    taken, pins = {"gnd", *(STRAPS[RAILS[role]] for role in ("bias_p", "bias_n"))}, {}
    for name, net in wanted:
        pins[_unique(name, taken)] = net
    return pins


def _unique(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def _instance(
    part: Part, analog: frozenset[str], bare: frozenset[str], technology: Technology
) -> Instance:
    drawn = [device for device in part.devices if not device.path[-1].startswith(WIRING)]
    taken = set(STRAPS.values())
    names = {
        node: STRAPS.get(part.net(node)) or _unique(node, taken)
        for node in dict.fromkeys(["0", *(node for device in drawn for node in device.nodes)])
    }
    units, capacitors = [], []
    for device in drawn:
        nodes = [names[node] for node in device.nodes]
        if device.is_drawn_capacitor:
            farads = (device.value or 0.0) * device.parameters.get("m", 1.0)
            capacitors.append(Capacitor(device.name, nodes[0], nodes[1], farads))
        else:
            units += _units(part, device, nodes, technology)
    nets = {name: part.net(node) for node, name in names.items()}
    pins = [names[pin] for pin in pin_roles(part.cell) if pin in names]
    quiet = {capacitor.top for capacitor in capacitors} - {*STRAPS.values()}
    quiet |= {other for name in quiet for other in followers(units, name)}
    quiet |= {name for name, net in nets.items() if net in analog}
    delicate = frozenset(name for name in quiet if nets[name] in bare)
    # What such a net steers swings far on a few picoamperes, and would pull it back.
    quiet |= {unit.drain for unit in units if unit.gate in delicate} - {*STRAPS.values()}
    ports = tuple(pin for pin in pins if nets[pin] not in STRAPS)
    wiring: Counter[str] = Counter()
    for device in part.devices:
        if device.path[-1].startswith(WIRING):
            wiring.update(dict.fromkeys(map(part.net, device.nodes), device.value))
    transistors = Transistors(tuple(units), ports, frozenset(quiet), delicate)
    return Instance(part.name.lower(), part.cell.name, transistors, tuple(capacitors), nets, wiring)


def _units(part: Part, device: Device, nodes: list[str], technology: Technology) -> list[Mosfet]:
    def refusal(reason: str) -> UnsupportedError:
        where = f"{device.name} of node '{part.name}' (cell '{part.cell.name}')"
        return UnsupportedError(f"{where} cannot be drawn: {reason}")

    card = device.card if device.kind == "m" else None
    kinds = [kind for kind in technology.mosfets if card and card.model.startswith(f"{kind}_w")]
    if card is None or not kinds:
        raise refusal("a layout holds only the process's unit MOSFETs and its unit `capacitor`")
    width, length = (technology.rules.snapped(device.parameters[s] / NANOMETRE) for s in "wl")
    count, is_p = device.parameters.get("m", 1.0), card.kind == "pmos"
    if count != round(count):
        raise refusal(f"m={count:g} is not a whole number of units")
    if width > _LARGEST:
        raise refusal(f"it is wider than {_LARGEST / 1000:g} µm")
    if not is_p and nodes[3] != GROUND:
        raise refusal("the bulk of an NMOS is the substrate, which is on ground")
    return [Mosfet(device.name, kinds[0], is_p, width, length, *nodes)] * round(count)
