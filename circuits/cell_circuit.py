"""A cell's declaration, netlist and process, joined into a checked list of devices."""

import threading
from collections.abc import Mapping
from functools import lru_cache

from behavioral.calibration.cell_part import netlist_hash
from behavioral.cells.cell import PROCESS_LIBRARY, Cell, threshold_sigma
from behavioral.conditions import CORNERS
from circuits.errors import NetlistError
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.flatten import Flattener
from circuits.netlist.statements import Statement, read_statements, section_names

RAILS = {"supply": "vdd", "ground": "0", "bias_p": "bp", "bias_n": "bn"}
"""The net that every pin with one of these roles joins."""

# A batch builds its decks in threads, which should not each read the same process library.
_READING = threading.Lock()


def cell_devices(
    cell: Cell, knobs: Mapping[str, float] | None = None, corner: str = "tt"
) -> tuple[Device, ...]:
    """The cell's devices at these knob values, with nodes named as inside its subcircuit."""
    for path in filter(None, (cell.netlist, cell.library)):
        if not path.is_file():
            raise NetlistError(f"cell '{cell.name}': the file {path} does not exist")
    values = tuple(cell.knob_values(knobs or {}).items())
    with _READING:
        return _devices(cell, values, corner, netlist_hash(cell))


def device_sigma(cell: Cell, device: Device) -> float:
    """The sigma of a MOSFET's threshold, in volts."""
    size = device.parameters
    if device.card is None or not size.get("w", 0) > 0 or not size.get("l", 0) > 0:
        raise NetlistError(f"cell '{cell.name}': mismatch needs w and l of {device.name}")
    return threshold_sigma(cell, device.card.model, size["w"] * size["l"] * size.get("m", 1.0))


def pin_roles(cell: Cell) -> dict[str, str]:
    """The role of each pin, by the lower-case name that the devices use."""
    return {port.lower(): role for port, role in cell.ports.items()}


@lru_cache(maxsize=4096)
def _devices(
    cell: Cell, knobs: tuple[tuple[str, float], ...], corner: str, content: str
) -> tuple[Device, ...]:
    flattener = _flattener(cell, corner, content)
    devices = flattener.flatten(cell.subckt, dict(knobs))
    _check_nodes(cell, flattener.netlist, {node for device in devices for node in device.nodes})
    return devices


@lru_cache(maxsize=128)
def _flattener(cell: Cell, corner: str, _content: str) -> Flattener:
    netlist = Netlist(_process(corner))
    netlist.mark_in_metres()
    # A schematic names one corner of its library; the run's corner takes its place.
    netlist.extend(read_statements(cell.netlist, renamed=dict.fromkeys(CORNERS, corner)))
    if cell.library is not None:
        sectioned = bool(section_names(cell.library))
        statements = read_statements(cell.library, corner if sectioned else None)
        if not sectioned and corner != "tt" and any(s.keyword == ".model" for s in statements):
            raise NetlistError(f"{cell.library} has no .lib sections, so no corner {corner}")
        netlist.extend(statements)
    return Flattener(netlist)


@lru_cache(maxsize=len(CORNERS))
def _process(corner: str) -> list[Statement]:
    return read_statements(PROCESS_LIBRARY, corner)


def _check_nodes(cell: Cell, netlist: Netlist, nodes: set[str]) -> None:
    block = netlist.subcircuit(cell.subckt)
    where = f"{block.origin}: .subckt {block.name}"
    pins = [*block.ports, *sorted((netlist.global_nodes & nodes) - {*block.ports})]
    roles = pin_roles(cell)
    for port in roles:
        if port not in pins:
            raise NetlistError(f"{where} has no port '{port}'; it has {', '.join(pins) or 'none'}")
    for pin in pins:
        if pin not in roles:
            raise NetlistError(
                f"{where} has the port or global node '{pin}', which needs a role in the "
                f"[ports] of cell '{cell.name}'"
            )
    outputs = cell.ports_of("spike_out", "level_out", "membrane")
    for node in (*outputs, *cell.probes.values()):
        if node.lower() not in nodes:
            raise NetlistError(f"{where} has no device on the node '{node}'")
