"""The circuit of a layout, for the transistor engines.

Its MOSFETs are the schematic's, which the extracted netlist is checked to repeat one for one. They
keep their names, so corners, trim, probes and mismatch seeds mean the same on both. The
capacitors have their drawn sizes, and the extracted wiring replaces the schematic's.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from behavioral.conditions import Conditions
from behavioral.errors import UnsupportedError
from behavioral.files import PathLike
from circuits.cell_circuit import RAILS, pin_roles
from circuits.circuit import Circuit
from circuits.flat import FlatCircuit, Part
from circuits.layout.extraction import Extraction, Pair, load_extraction
from circuits.layout.schematic import WIRING, schematic_of
from circuits.layout.technology import technology_of
from circuits.netlist.device import Device

WEAK_COUPLING = 0.005
"""Of the capacitance of the lighter of its two nets. A weaker coupling goes to ground."""
_TERMINAL_FARADS = 0.7e-15
_GROUND, _SUPPLY = RAILS["ground"], RAILS["supply"]


class ExtractedCircuit(Circuit):
    """`circuit`, as the layout at `path` has it."""

    def __init__(self, circuit: Circuit, path: PathLike, weak: float = WEAK_COUPLING) -> None:
        conditions, technology = circuit.conditions, technology_of(circuit.conditions.process)
        drawn = circuit.under(replace(conditions, capacitors="typical"))
        self.extraction = load_extraction(path, schematic_of(drawn, technology), technology)
        self._weak = weak
        self._take(circuit)

    def _take(self, circuit: Circuit) -> None:
        vars(self).update(vars(circuit))
        self._schematic, self.flat = circuit.flat, self.with_wiring(circuit.flat)

    @property
    def schematic(self) -> FlatCircuit:
        return replace(self._schematic, conditions=self.conditions)

    def with_wiring(self, flat: FlatCircuit) -> FlatCircuit:
        """Wiring to a net that `flat` leaves out goes to ground."""
        loads = self.extraction.totals
        for device in flat.devices:
            for net in {*device.nodes}:
                loads[net] += device.value or _TERMINAL_FARADS
        homes, added = _homes(flat), defaultdict(list)
        for pair, farads in _thinned(flat, self.extraction, loads, self._weak).items():
            lighter = min(pair, key=lambda net: (net in (_GROUND, _SUPPLY), loads[net]))
            added[homes[lighter]].append((pair, farads))
        parts = (_part(part, added[part.name], self.extraction.scales) for part in flat.parts)
        return replace(flat, parts=tuple(parts))

    def under(self, conditions: Conditions, mismatch_seed: int | None = None) -> Circuit:
        other = super().under(conditions, mismatch_seed)
        if isinstance(other, ExtractedCircuit):
            return other
        if _names(other) != _names(self):
            raise UnsupportedError(f"at {conditions} the cells are not the ones that were drawn")
        extracted = copy.copy(self)
        extracted._take(other)
        return extracted


def _names(circuit: Circuit) -> list[tuple[str, str]]:
    mosfets = (d for devices in circuit.devices.values() for d in devices if d.card)
    return [(device.name, device.card.model) for device in mosfets if device.card]


def _homes(flat: FlatCircuit) -> dict[str, str]:
    """The part that each net belongs to: the one that it is named after, or that loads it most."""
    claims: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for device in flat.devices:
        for net in device.nodes:
            is_own = net.startswith(f"{device.path[0].lower()}.")
            claims[net][device.path[0]] += is_own + (device.value or _TERMINAL_FARADS)
    return {net: max(own, key=own.__getitem__) for net, own in claims.items()}


def _thinned(
    flat: FlatCircuit, extraction: Extraction, loads: Mapping[str, float], weak: float
) -> dict[Pair, float]:
    """Every net keeps its whole load, but only the couplings that can move it.

    The others would tie the solver's blocks together. A driver holds an axon or a level against
    its neighbours, and the inner nodes of the reference's resistor are merged away.
    """
    driven = {
        part.net(pin)
        for part in flat.parts
        for pin, role in pin_roles(part.cell).items()
        if role in ("spike_in", "spike_out", "level_out")
    }
    kept = {node for device in flat.merged.devices for node in device.nodes}
    present = {node for device in flat.devices for node in device.nodes}
    fixed = {_GROUND, _SUPPLY, *flat.trim_nets}
    wiring: dict[Pair, float] = defaultdict(float)
    for (one, other), farads in extraction.wiring.items():
        is_weak = farads < weak * min(loads[one], loads[other]) or (weak and {one, other} <= driven)
        if {one, other} & {_GROUND, _SUPPLY} or not (
            is_weak or {one, other} & fixed or {one, other} - kept
        ):
            wiring[one, other] += farads
        else:
            for net in (one, other):
                wiring[_GROUND, net] += farads
    return {
        pair: farads
        for pair, farads in wiring.items()
        if farads > 0 and {*pair} - fixed and {*pair} - fixed <= present
    }


def _part(part: Part, wiring: list[tuple[Pair, float]], scales: Mapping[Pair, float]) -> Part:
    def own_devices() -> Iterator[Device]:
        for device in part.devices:
            if device.is_drawn_capacitor:
                top, bottom = map(part.net, device.nodes)
                if scale := scales[top, bottom]:
                    yield replace(device, value=(device.value or 0.0) * scale)
            elif not device.path[-1].startswith(WIRING):
                yield device

    nodes = {part.net(node): node for device in part.devices for node in device.nodes}
    nodes[_GROUND], pins, capacitors = _GROUND, dict(part.pins), []
    for number, (pair, farads) in enumerate(wiring):
        for net in pair:
            if net not in nodes:
                # No netlist can name a node so.
                pins[nodes.setdefault(net, f"({net})")] = net
        capacitors.append(
            Device((f"{WIRING[0]}{number}",), (nodes[pair[0]], nodes[pair[1]]), farads)
        )
    return replace(part, devices=(*own_devices(), *capacitors), pins=pins)
