"""What the solver is given: flat devices, the nets that sources set, and where to start."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from circuits.circuit import Circuit
from circuits.fastspice.records import AMPS_PER_VOLT
from circuits.netlist.device import Device


@dataclass(frozen=True, eq=False)
class Flat:
    """A current source is a device of kind ``i``: from, the net that holds its value, and to."""

    devices: Sequence[Device]
    """With the circuit's own names for their nets. A path starts with the cell that owns it."""
    constant: Mapping[str, float]
    """The nets that keep their voltage, ``0`` and ``vdd`` among them."""
    temperature: float = 27.0
    sources: Sequence[str] = ()
    """The nets that follow corners."""
    guesses: Mapping[str, float] = field(default_factory=dict)
    held: Collection[str] = ()
    """The nets that are held at 0 V until the run starts."""


def flat_of(circuit: Circuit, current_targets: Collection[str]) -> Flat:
    """A network's circuit, with a source for each input and for each of these membranes."""
    flat = circuit.flat
    devices = [*flat.devices, Device(("_bias", "iref"), ("bp", "i.ref", "0"))]
    sources = [circuit.input_source(name)[1].split()[0] for name in circuit.network.inputs]
    for name in current_targets:
        source, nets = circuit.current_source(name)
        devices.append(Device((name, "i"), ("vdd", source, nets.split()[1])))
        sources.append(source)
    conditions = circuit.conditions
    reference = conditions.reference_current / AMPS_PER_VOLT
    constant = {"0": 0.0, "vdd": conditions.supply, "i.ref": reference}
    return Flat(devices, constant, conditions.temperature, sources, flat.guesses, flat.held)
