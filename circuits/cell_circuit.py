"""A cell's declaration, netlist and process, joined into a checked list of devices."""

import math
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from behavioral.cells.biases import knob_name
from behavioral.cells.cell import Cell
from behavioral.cells.knobs import array_parameters
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.cells.process import TYPICAL, Process
from behavioral.conditions import Conditions
from circuits.biases import bias_sources
from circuits.errors import NetlistError
from circuits.floating import floating_groups, without_islands
from circuits.netlist.corners import CornerChoice
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.flatten import Flattener
from circuits.netlist.numbers import parse_number
from circuits.netlist.statements import Statement, read_corner, read_statements
from circuits.ratings import check_ratings, with_driver_for

RAILS = {"supply": "vdd", "ground": "0", "bias_p": "bp", "bias_n": "bn"}
"""The net that every pin with one of these roles joins."""

# A batch builds its decks in threads, which should not each read the same process library.
_READING = threading.Lock()
_Knobs = tuple[tuple[str, float], ...]
_Ambient = tuple[float, float]
_USUAL_AMBIENT = (Conditions.temperature, Process.supply)


class FlatCell(NamedTuple):
    """A cell's devices, with nodes named as inside its subcircuit."""

    devices: tuple[Device, ...]
    feels_conditions: bool
    """Whether a value holds only at this temperature and supply."""


class _Source(NamedTuple):
    """Everything that decides what a cell's files say."""

    cell: Cell
    process: Process
    corner: str
    capacitors: str
    content: str


def flatten_cell(cell: Cell, knobs: Mapping[str, float], conditions: Conditions) -> FlatCell:
    """The cell at these knob values, and after its own devices the sources of its biases."""
    cell, process = with_driver_for(cell, conditions), conditions.process
    for path in filter(None, (cell.netlist, cell.library, process.library)):
        if not path.is_file():
            raise NetlistError(f"cell '{cell.name}': the file {path} does not exist")
    built = cell.knob_values(knobs)
    values = tuple((built | array_parameters(cell.knobs, built)).items())
    with _READING:
        corners = conditions.corner, conditions.capacitors
        source = _Source(cell, process, *corners, netlist_hash(cell, process))
        flat = _flatten(source, values, _USUAL_AMBIENT)
        if flat.feels_conditions:
            flat = _flatten(source, values, (conditions.temperature, conditions.supply))
    if sources := bias_sources(cell, knobs, flat.devices, conditions.supply):
        flat = FlatCell((*flat.devices, *sources), feels_conditions=True)
    check_ratings(cell, flat.devices, conditions)
    return flat


def cell_devices(
    cell: Cell, knobs: Mapping[str, float] | None = None, conditions: Conditions | None = None
) -> tuple[Device, ...]:
    """The devices of `flatten_cell`, by default at the knobs' defaults and the typical corner."""
    return flatten_cell(cell, knobs or {}, conditions or Conditions()).devices


def device_sigma(cell: Cell, device: Device, process: Process) -> float:
    """The sigma of a MOSFET's threshold in volts, or of a drawn capacitor as a share of it."""
    if device.is_drawn_capacitor:
        return process.capacitors.sigma((device.value or 0.0) * device.parameters.get("m", 1.0))
    if device.kind != "m":
        return 0.0
    size = device.parameters
    area = size.get("w", 0) * size.get("l", 0) * size.get("m", 1.0)
    # A merged run counts as a share of one unit, and has the gates of all its members.
    area *= max(len(device.members), 1) ** 2
    if device.card is None or not area > 0:
        raise NetlistError(f"cell '{cell.name}': mismatch needs w and l of {device.name}")
    return process.threshold_sigma(cell, device.card.model, area)


def pin_roles(cell: Cell) -> dict[str, str]:
    """The role of each pin, by the lower-case name that the devices use."""
    return {port.lower(): role for port, role in cell.ports.items()}


def connected_pins(cell: Cell) -> list[str]:
    """The pins whose voltage something outside the cell may set."""
    wired = [pin for pin, role in pin_roles(cell).items() if role != "open"]
    return [*wired, *map(str.lower, cell.biases)]


@lru_cache(maxsize=4096)
def _flatten(source: _Source, knobs: _Knobs, ambient: _Ambient) -> FlatCell:
    cell, flattener = source.cell, _flattener(source, ambient)
    biasing = [knob_name(text).lower() for text in cell.biases.values()]
    devices = flattener.flatten(cell.subckt, dict(knobs), spare=biasing, pins=pin_roles(cell))
    _check_nodes(cell, flattener.netlist, {node for device in devices for node in device.nodes})
    devices = without_islands(devices, connected_pins(cell))
    _check_gates(cell, devices)
    _check_sizes(source, devices)
    for device in devices:
        if device.kind == "m" and device.card is not None:
            card = flattener.cards.sources[device.card.name]
            # A corner's section may set only the parameters that cards outside it read.
            reaches = (
                card.corner == source.corner
                if card.corner
                else source.corner == TYPICAL
                or (device not in _flatten(source._replace(corner=TYPICAL), knobs, ambient).devices)
            )
            if not reaches:
                raise card.error(
                    f"the corner {source.corner} does not reach the model {device.card.model} of "
                    f"cell '{cell.name}': give it a .lib section for each corner, and name them "
                    "in the cell's [corners] table unless they are called tt, ss and so on"
                )
    return FlatCell(devices, flattener.felt_conditions)


@lru_cache(maxsize=128)
def _flattener(source: _Source, ambient: _Ambient) -> Flattener:
    return Flattener(_netlist(source), *ambient)


@lru_cache(maxsize=128)
def _netlist(source: _Source) -> Netlist:
    netlist = Netlist(_units(source))
    netlist.mark_units()
    choice = CornerChoice(source.corner, source.cell.corners)
    netlist.extend(read_statements(source.cell.netlist, None, choice))
    if source.cell.library is not None:
        netlist.extend(read_corner(source.cell.library, choice))
    netlist.name_top_level(source.cell.subckt)
    return netlist


def _units(source: _Source) -> list[Statement]:
    process = source.process
    units = read_corner(process.library, CornerChoice(source.corner, process.corners))
    section = process.capacitors.corners.get(source.capacitors)
    return [*read_statements(process.library, section), *units] if section else units


@lru_cache(maxsize=128)
def _unit_sizes(source: _Source) -> dict[str, tuple[float, ...]]:
    """The width and length at which each of the process's cards holds, if it holds at one only."""
    blocks = Netlist(_units(source)).top.subcircuits.values() if source.process.fixed_sizes else ()
    lines = (element.fields for block in blocks for element in block.body)
    return {
        words[-1]: tuple(parse_number(texts.get(side, "0")) for side in "wl")
        for words, texts in lines
        if words[0][0] == "m"
    }


def _check_sizes(source: _Source, devices: tuple[Device, ...]) -> None:
    sizes = _unit_sizes(source)
    for device in devices:
        if device.card is not None and (size := sizes.get(device.card.model)):
            own = [device.parameters.get(side, 0.0) for side in "wl"]
            if not all(map(math.isclose, own, size)) or device.parameters.get("nf", 1) != 1:
                raise NetlistError(
                    f"cell '{source.cell.name}', {device.name}: the model {device.card.model} "
                    f"holds only for one finger of w={size[0]:g}, l={size[1]:g}, not w={own[0]:g}, "
                    f"l={own[1]:g}; put units in parallel with m, or include the PDK's library"
                )


def _check_gates(cell: Cell, devices: tuple[Device, ...]) -> None:
    floating = {node for group in floating_groups(devices, connected_pins(cell)) for node in group}
    for device in devices:
        if device.kind == "m":
            drain, gate, source, _ = device.nodes
            # A dummy's gate may float: no current depends on it.
            if gate in floating and drain != source and not {drain, source} <= floating:
                raise NetlistError(
                    f"cell '{cell.name}': nothing sets the voltage of the net '{gate}', which is "
                    f"the gate of {device.name}; connect it, if only through a resistor"
                )


def _check_nodes(cell: Cell, netlist: Netlist, nodes: set[str]) -> None:
    block = netlist.subcircuit(cell.subckt)
    where = f"{block.origin}: .subckt {block.name}"
    pins = [*block.ports, *sorted((netlist.global_nodes & nodes) - {*block.ports})]
    roles = [*pin_roles(cell), *map(str.lower, cell.biases)]
    for port in roles:
        # An inner net may have a role too: a membrane without a pin, or an extraction's substrate.
        if port not in pins and port not in nodes - {"0"}:
            raise NetlistError(f"{where} has no port '{port}'; it has {', '.join(pins) or 'none'}")
    for pin in pins:
        if pin not in roles and pin not in ("0", "gnd", "gnd!"):
            raise NetlistError(
                f"{where} has the port or global node '{pin}', which needs a role in the "
                f"[ports] of cell '{cell.name}', or a voltage or a current in its [biases]"
            )
    outputs = cell.ports_of("spike_out", "level_out", "membrane", "voltage_out")
    for node in (*outputs, *cell.probes.values()):
        if node.lower() not in nodes:
            raise NetlistError(f"{where} has no device on the node '{node}'")
