"""Which process a MOSFET is of, and the voltage that it stands. Its model's name tells both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from behavioral.cells.cell import Cell, shipped_cells
from behavioral.cells.process import TYPICAL, Process, shipped_process_names
from behavioral.conditions import Conditions
from circuits.biases import held_pins
from circuits.errors import NetlistError
from circuits.netlist.corners import CornerChoice
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.statements import read_corner

UNKNOWN = "models of its own"


class _Rating(NamedTuple):
    process: str
    volts: float


def with_driver_for(cell: Cell, conditions: Conditions) -> Cell:
    """The cell itself, or for the input driver the process's one for this supply."""
    if cell.name == "input_driver" and cell.netlist == shipped_cells()[cell.name].netlist:
        for name, (low, high) in conditions.process.input_drivers.items():
            if low < conditions.supply <= high:
                return replace(cell, netlist=(conditions.process.library.parent / name).resolve())
    return cell


def check_ratings(cell: Cell, devices: Sequence[Device], conditions: Conditions) -> None:
    """Raise if the supply or a bias puts more on a MOSFET than its process allows."""
    held, process = held_pins(devices), conditions.process
    for pin, volts in held.items():
        if abs(volts) > process.supply_range[1]:
            raise NetlistError(
                f"cell '{cell.name}': the bias of {pin} is {volts:g} V, and {process.name} "
                f"allows {process.supply_range[1]:g} V"
            )
    held |= dict.fromkeys(map(str.lower, cell.ports_of("supply")), conditions.supply)
    for device in devices:
        if device.kind == "m" and device.card is not None:
            volts = max(abs(held.get(node, 0.0)) for node in device.nodes)
            if volts > (most := _rating(device.card.model, process).volts):
                raise NetlistError(
                    f"cell '{cell.name}' cannot run at {volts:g} V: its {device.name} is a "
                    f"{device.card.model}, which stands {most:g} V"
                )


def same_parts_suit(one: Conditions, other: Conditions) -> bool:
    """Whether no rating and no driver's range lies between the two supplies."""
    low, high = sorted((one.supply, other.supply))
    known = [one.process, *map(Process.load, shipped_process_names())]
    limits = [volts for process in known for volts in process.ratings.values()]
    limits += [volts for ends in one.process.input_drivers.values() for volts in ends]
    return not any(low <= volts < high for volts in limits)


def processes_of(devices: Sequence[Device], process: Process) -> tuple[str, ...]:
    """The names of the processes that these MOSFETs are of, in a run on `process`."""
    models: Mapping[str, None] = {d.card.model: None for d in devices if d.kind == "m" and d.card}
    return tuple(dict.fromkeys(_rating(model, process).process for model in models))


@lru_cache(maxsize=1024)
def _rating(model: str, process: Process) -> _Rating:
    known = [process, *map(Process.load, shipped_process_names())]
    matches = [
        (len(start), _Rating(each.name, volts))
        for each in known
        for start, volts in each.ratings.items()
        if model.startswith(start.lower())
    ]
    found = max(matches, key=lambda match: match[0])[1] if matches else None
    if found and found.process == process.name:
        return found
    # A user's process need not list its models, even where it takes them from a shipped one's PDK.
    is_own = process.name not in shipped_process_names() and _is_in_library(model, process)
    owner = process.name if is_own else found.process if found else UNKNOWN
    return _Rating(owner, found.volts if found else float("inf"))


def _is_in_library(model: str, process: Process) -> bool:
    top = Netlist(read_corner(process.library, CornerChoice(TYPICAL, process.corners))).top
    return any(model in block.models for block in (top, *top.subcircuits.values()))
