"""What the solver is given: flat devices, the nets that sources set, and where to start."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from circuits.biases import BiasSource, held_pins
from circuits.circuit import Circuit
from circuits.fastspice.records import AMPS_PER_VOLT
from circuits.flat import FlatCircuit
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
    biases: Mapping[str, float] = field(default_factory=dict)
    """The voltages of those sources whose energy counts with the supply's."""


def with_biases(flat: Flat) -> Flat:
    """The same circuit with each `BiasSource` in the solver's terms, in its place in the list."""
    devices, constant, biases = list(flat.devices), dict(flat.constant), held_pins(flat.devices)
    for number, device in enumerate(devices):
        if isinstance(device, BiasSource) and device.kind == "v":
            devices[number] = Device((*device.path, "c"), device.nodes, 0.0)
        elif isinstance(device, BiasSource):
            start, end = device.ends(device.nodes[0])
            devices[number] = Device(device.path, (start, f"i.{device.name}", end))
            constant[f"i.{device.name}"] = abs(device.value or 0.0) / AMPS_PER_VOLT
    sources, guesses = [*flat.sources, *biases], {**flat.guesses, **biases}
    return replace(
        flat, devices=devices, constant=constant, sources=sources, guesses=guesses, biases=biases
    )


def trim_voltages(circuit: FlatCircuit, code: int | None) -> dict[str, float]:
    """The constant nets that hold a trim code."""
    return {net: bit * circuit.conditions.supply for net, bit in circuit.bits(code).items()}


def flat_of(circuit: Circuit, current_targets: Collection[str]) -> Flat:
    """A network's circuit, with a source for each input and for each of these membranes."""
    flat = circuit.flat.merged
    devices = list(flat.devices)
    sources = [circuit.input_source(name)[1].split()[0] for name in circuit.network.inputs]
    guesses = dict(flat.guesses)
    for name in current_targets:
        source, nets = circuit.current_source(name)
        if name in circuit.voltage_inputs:
            sources.append(nets.split()[0])
            guesses[sources[-1]] = circuit.voltage_inputs[name]
            continue
        devices.append(Device((name, "i"), ("vdd", source, nets.split()[1])))
        sources.append(source)
    conditions = circuit.conditions
    constant = {"0": 0.0, "vdd": conditions.supply} | trim_voltages(flat, 0)
    return with_biases(Flat(devices, constant, conditions.temperature, sources, guesses, flat.held))
