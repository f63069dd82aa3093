"""The rules that a network of cells must keep in order to be a circuit."""

from collections import Counter
from collections.abc import Collection, Mapping

from behavioral.cells.cell import MAX_INPUT_FAN_OUT, Cell, Role
from behavioral.conditions import Conditions
from behavioral.errors import InputError, NetworkError
from behavioral.network import Axon, Network, Wire
from behavioral.stimulus import Stimulus, Voltage

WIRE_SOURCES: dict[Role, Role] = {
    "level_in": "level_out",
    "membrane": "to_membrane",
    "voltage_in": "voltage_out",
}
"""For each role that a wire may enter, the role that it leaves from."""


def check_wiring(network: Network, cells: Mapping[str, Cell]) -> None:
    """Raise unless transistors can do what the axons and wires of the network's cells ask."""
    cell_of: dict[str, Cell] = {}
    for node in network.nodes:
        if node.cell is None:
            continue
        if node.cell not in cells:
            raise NetworkError(
                f"node '{node.name}': no cell '{node.cell}'. The cells are {', '.join(cells)}; "
                "for your own, pass its declaration with --cell on a transistor engine, or the "
                "calibration that `spikesmith calibrate --cell` wrote"
            )
        cell_of[node.name] = cells[node.cell]
        cells[node.cell].knob_values(node.values, node.name)

    driven: list[Axon | Wire] = []
    for axon in network.axons:
        _check_source(axon, cell_of, "spike_out")
        if axon.target in cell_of:
            _check_port(axon, cell_of[axon.target], "spike_in")
            if axon.weight != 1 or axon.delay != 0 or axon.synapse:
                raise NetworkError(f"{axon}: a plain conductor has no weight, delay or synapse")
            driven.append(axon)
    for wire in network.wires:
        if wire.target in cell_of:
            role = _check_port(wire, cell_of[wire.target], *WIRE_SOURCES)
            _check_source(wire, cell_of, WIRE_SOURCES[role])
            driven += [] if role == "membrane" else [wire]
    for name in network.outputs:
        if name in cell_of and not cell_of[name].ports_of("spike_out"):
            raise NetworkError(f"output '{name}': cell '{cell_of[name].name}' has no axon")

    for (target, port), count in Counter((link.target, link.port) for link in driven).items():
        if count > 1:
            raise NetworkError(f"{target}.{port} has {count} drivers, which would short; use one")
    for source, count in Counter(link.source for link in driven).items():
        limit = cell_of[source].max_fan_out if source in cell_of else MAX_INPUT_FAN_OUT
        if count > limit:
            raise NetworkError(f"'{source}' drives {count} ports, at most {limit}: add buffers")
    levels = set(map(id, driven))
    feeding = (wire.source for wire in network.wires if id(wire) not in levels)
    for source, count in Counter(feeding).items():
        if count > 1 and source in cell_of and cell_of[source].ports_of("to_membrane"):
            raise NetworkError(f"'{source}' is wired to {count} membranes; it can feed only one")


def check_one_process(processes: Mapping[str, Collection[str]], conditions: Conditions) -> None:
    """Raise if the cells, given by name with their processes, could not share a chip."""
    examples = {name: cell for cell, names in processes.items() for name in names}
    if len(examples) > 1 and not conditions.mix_processes:
        found = ", and ".join(f"cell '{cell}' uses {name}" for name, cell in examples.items())
        raise NetworkError(
            f"the network mixes processes, so no chip could hold it: {found}. Put the shipped "
            "cells on your cell's process with --process, or allow the mix with --mix-processes"
        )


def uses_shared_bias(network: Network, cells: Mapping[str, Cell]) -> bool:
    """Whether the circuit needs the process's bias, and so pays for it."""
    return any(cells[node.cell].ports_of("bias_p", "bias_n") for node in network.nodes if node.cell)


def check_stimulus(network: Network, cells: Mapping[str, Cell], stimulus: Stimulus) -> None:
    """Raise unless voltages go to the cells that have a voltage input, and currents to the rest."""
    for signal in stimulus.currents:
        if cell := cells.get(network.node(signal.target).cell or ""):
            takes_volts = bool(cell.ports_of("voltage_in"))
            if takes_volts != isinstance(signal, Voltage):
                right, has = ("Voltage", "a") if takes_volts else ("Current", "no")
                raise InputError(
                    f"node '{signal.target}' takes a {right}: cell '{cell.name}' has {has} "
                    "port with the role voltage_in"
                )


def _check_source(link: Axon | Wire, cell_of: Mapping[str, Cell], role: Role) -> None:
    if link.source in cell_of and not cell_of[link.source].ports_of(role):
        raise NetworkError(f"{link}: cell '{cell_of[link.source].name}' has no {role} port")


def _check_port(link: Axon | Wire, cell: Cell, *roles: Role) -> Role:
    if link.port not in cell.ports_of(*roles):
        choices = ", ".join(cell.ports_of(*roles)) or "none"
        raise NetworkError(f"{link}: cell '{cell.name}' has no such port; it has {choices}")
    return cell.ports[link.port]
