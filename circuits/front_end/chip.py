"""The front end's cells on a chip, and the matching network outside it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from behavioral.cells.process import default_process
from behavioral.conditions import Conditions
from behavioral.errors import UnsupportedError
from behavioral.front_end.design import ANTENNA_OHMS, FrontEnd, front_end_cells
from circuits.cell_circuit import RAILS, cell_devices, pin_roles
from circuits.circuit import Circuit
from circuits.flat import FlatCircuit, Part
from circuits.netlist.numbers import format_number

PAD_NET = "rf"
"""The chip's pin for the antenna."""
ENVELOPE, AMPLIFIED, HIGH = "envelope", "amplified", "slice_high"
# No node's name can start with an underscore.
DETECTOR, AMPLIFIER, SLICER = "_detector", "_amplifier", "_slicer"
PUMP_PARTS = "xpump", "xswing", "xpass"
"""The detector's instances that carry the carrier."""
_LOW = "slice_low"
_LEVELS = {"rise": _LOW, "fall": HIGH}
"""The level whose fall makes each kind of spike."""


def edge_of(network_input: str) -> str:
    """The edge of a pulse that an input hears. The slicer cannot tell a strong pulse."""
    return "fall" if network_input == "fall" else "rise"


def spike_net(edge: str) -> str:
    return f"slice_{edge}"


def front_parts(design: FrontEnd, conditions: Conditions, edges: Iterable[str]) -> list[Part]:
    """The detector, the amplifier, the slicer, and a spike maker for each edge."""
    if conditions.process != default_process():
        raise UnsupportedError(
            f"the front end is drawn for {default_process().name}, not {conditions.process.name}"
        )

    def part(name: str, kind: str, knobs: Mapping[str, int], pins: dict[str, str]) -> Part:
        cell = front_end_cells()[kind]
        rails = {pin: RAILS[role] for pin, role in pin_roles(cell).items() if role in RAILS}
        return Part(name, cell, cell_devices(cell, knobs, conditions), rails | pins)

    return [
        part(DETECTOR, "detector", design.detector, {"rf": PAD_NET, "out": ENVELOPE}),
        part(AMPLIFIER, "amplifier", design.amplifier, {"in": ENVELOPE, "out": AMPLIFIED}),
        part(SLICER, "slicer", design.slicer, {"in": AMPLIFIED, "high": HIGH, "low": _LOW}),
        *(part(f"_{e}", "edge", {}, {"level": _LEVELS[e], "out": spike_net(e)}) for e in edges),
    ]


def whole_chip(circuit: Circuit) -> FlatCircuit:
    """All that is on the chip: the network, and the front end if it has one.

    The front end then drives the network's inputs, and `PAD_NET` is the only input pin.
    """
    network, flat = circuit.network, circuit.schematic
    if (design := FrontEnd.of(network)) is None:
        return flat
    if not flat.trim_nets:
        raise UnsupportedError("a front end needs the shared bias, which this network leaves out")
    fed = {circuit.net_of(name, "spike_in"): spike_net(edge_of(name)) for name in network.inputs}
    parts = [
        replace(part, pins={**part.pins, "start": fed[part.net("start")]})
        if part.name in network.inputs
        else part
        for part in flat.parts
    ]
    parts += front_parts(design, flat.conditions, dict.fromkeys(map(edge_of, network.inputs)))
    return replace(flat, parts=tuple(parts), driven=flat.driven - fed.keys() | {PAD_NET})


def match_lines(design: FrontEnd, source: str = "pwl(0 0 1 0)") -> list[str]:
    """The deck's lines from the antenna to the pad. `source` is the antenna's open voltage."""
    values = ANTENNA_OHMS, design.shunt, design.inductance, design.loss, design.pad
    elements = (
        "rantenna air antenna",
        "cmatch antenna 0",
        "lmatch antenna coil",
        f"rcoil coil {PAD_NET}",
        f"cpad {PAD_NET} 0",
    )
    lines = (f"{line} {format_number(v)}" for line, v in zip(elements, values, strict=True))
    return ["* Off the chip: the antenna and its match", f"vantenna air 0 {source}", *lines]
