"""A network's circuit as a PySpice subcircuit, for a bench that the user writes."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from PySpice.Spice.Netlist import SubCircuit
from PySpice.Spice.NgSpice.Shared import NgSpiceShared

from behavioral.errors import InputError
from behavioral.model.equations import NAME
from circuits.circuit import Circuit
from circuits.deck import ONE_THREAD
from circuits.errors import NgspiceMissingError
from circuits.netlist.device import Card, Device
from circuits.ngspice.library import find_library

_BSIM = (8, 14, 49, 54)


def pyspice_subcircuit(circuit: Circuit, name: str) -> Any:
    """Its pins are the network's inputs, its cells' voltage inputs, its outputs, then the supply.

    It brings its model cards, its reference, its starting point and the tolerances that
    picoamperes need. The bench gives the supply, the input pulses and the temperature.
    Ground is node 0.
    """
    if not NAME.fullmatch(name):
        raise InputError(f"{name!r:.60} must be a letter, then letters, digits or _")
    # PySpice's own guess misses the library of Debian, Ubuntu and conda.
    if "{}" in NgSpiceShared.LIBRARY_PATH:
        with suppress(NgspiceMissingError):
            NgSpiceShared.LIBRARY_PATH = find_library()
    network = circuit.network
    inputs = [circuit.net_of(source, "spike_in") for source in network.inputs]
    inputs += [circuit.net_of(node, "voltage_in") for node in circuit.voltage_inputs]
    outputs = [circuit.net_of(output, "spike_out") for output in network.outputs]
    subcircuit = SubCircuit(name, *inputs, *outputs, "vdd")
    parts = (replace(p, devices=tuple(map(_quiet, p.devices))) for p in circuit.flat.parts)
    lines = replace(circuit.flat, parts=tuple(parts)).lines(circuit.shifts, code=circuit.code)
    subcircuit.raw_spice = "\n".join([*lines, circuit.tolerances, ONE_THREAD])
    return subcircuit


def _quiet(device: Device) -> Device:
    """PySpice takes the heading of BSIM's parameter warnings for a failed run."""
    if device.card is None or device.kind != "m" or device.card.values.get("level") not in _BSIM:
        return device
    return replace(device, card=_unchecked(device.card))


@lru_cache(maxsize=256)
def _unchecked(card: Card) -> Card:
    return replace(card, fields=(*card.fields, "paramchk=0"))
