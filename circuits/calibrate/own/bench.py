"""One cell on fastspice, with a source on each of its inputs and a clamp on any of its nets."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError
from behavioral.network import Axon, Network, Node
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from circuits.cell_circuit import RAILS
from circuits.circuit import Circuit
from circuits.fastspice.clamp import Clamped, clamp
from circuits.fastspice.flat import Flat, flat_of, trim_voltages
from circuits.fastspice.records import AMPS_PER_VOLT
from circuits.fastspice.solver import Prepared, Solver
from circuits.flat import FlatCircuit, Part
from circuits.netlist.device import Device
from circuits.trim import trim_code

NODE = "cell"
TOLERANCE = 0.03
MAX_NETS = 200
_PIN, _DRIVERS_SUPPLY = "pin", "vdd.drivers"
_BIAS_TIMES = np.array([1e-3, 30e-3])


class BiasPin(NamedTuple):
    """The shared bias as one of its pins sees it: a source behind a resistor, and a capacitor."""

    volts: float
    ohms: float
    farads: float


class CellBench:
    """Nets and devices are numbered by name. A `to_membrane` pin is on a voltage source."""

    def __init__(
        self,
        cell: Cell,
        conditions: Conditions,
        knobs: Mapping[str, float],
        progress: Progress = no_progress,
    ) -> None:
        self.cell, self.conditions, self.knobs = cell, conditions, dict(knobs)
        self.supply, self.ports = conditions.supply, cell.ports_of("spike_in")
        self.takes_volts = bool(cell.ports_of("voltage_in"))
        self.has_level = self.takes_volts or bool(cell.ports_of("membrane"))
        self.circuit = circuit = Circuit(lone_network(cell, knobs), {cell.name: cell}, conditions)
        self.prepared = Prepared(self._flat(), progress)
        self.solver = Solver(self.prepared, TOLERANCE, progress=progress)
        flat, layout = self.prepared.flat, self.prepared.layout
        self.nets = sorted(layout.nets)
        self._in_solver = np.array([layout.index[name] for name in self.nets])
        self._from_solver = np.argsort(self._in_solver)
        self.index = index = {net: int(self._from_solver[at]) for net, at in layout.index.items()}
        self._devices = [
            number
            for number, device in sorted(enumerate(layout.devices), key=lambda pair: pair[1].name)
            if device.path[0] in (NODE, "_bias") and device.path != (NODE, "i")
        ]
        self.devices = [layout.devices[number] for number in self._devices]
        """The cell's and its bias's, without the sources and drivers."""

        def net(*roles: str) -> int | None:
            return index.get(circuit.net_of(NODE, *roles) or "")

        self.membrane, self.axon = net("membrane"), net("spike_out")
        self.voltage_in, self.pin = net("voltage_in"), index.get(_PIN)
        self.spike_pins = [index[circuit.net(NODE, port)] for port in self.ports]
        self.rails = [index[name] for name in (*flat.constant, *flat.biases)]
        touched = {index[name] for device in self.devices for name in device.nodes}
        given = {*self.rails, *self.spike_pins, self.voltage_in, self.pin}
        self.inner = sorted(touched - given)
        self.has_driver = any(d.kind == "m" and d.path[0] != NODE for d in flat.devices)
        self.shared = {index[name] for name in ("bp", "bn") if name in index}
        if len(self.inner) > MAX_NETS:
            raise self.error(f"it has {len(self.inner)} nets, and the limit is {MAX_NETS}")

    def _flat(self) -> Flat:
        circuit, cell = self.circuit, self.cell
        pins = dict.fromkeys(map(str.lower, cell.ports_of("to_membrane")), _PIN)
        parts = tuple(
            replace(part, pins={**part.pins, **pins})
            if part.name == NODE
            # What a driver draws is not the cell's.
            else replace(part, pins={p: _apart(net) for p, net in part.pins.items()})
            for part in circuit.flat.parts
            if not part.is_shared_bias
        )
        driven = circuit.flat.driven | {_PIN, _DRIVERS_SUPPLY}
        circuit.flat = replace(circuit.flat, parts=parts, driven=driven)
        flat = flat_of(circuit, [NODE] * self.has_level)
        devices, guesses = list(flat.devices), dict(flat.guesses)
        constant = {**flat.constant, _DRIVERS_SUPPLY: self.supply}
        for net in {RAILS[role] for role in ("bias_p", "bias_n")} & guesses.keys():
            pin = bias_pins(self.conditions)[net]
            devices += [
                Device(("_bias", f"r{net}"), (net, f"{net}.rest"), pin.ohms),
                Device(("_bias", f"c{net}"), (net, "0"), pin.farads),
            ]
            guesses[net] = constant[f"{net}.rest"] = pin.volts
        sources = [*flat.sources, *set(pins.values())]
        return replace(flat, devices=devices, constant=constant, sources=sources, guesses=guesses)

    def changed(self, shifts: Mapping[str, float], bias: Mapping[str, float]) -> Self:
        """The same bench with these shifts of the cell's devices, and voltages of bias pins."""
        other, flat = copy.copy(self), self.prepared.flat
        own = [shifts.get(".".join(d.path[1:]), 0.0) * (d.path[0] == NODE) for d in flat.devices]
        rests = {f"{net}.rest": v for net, v in bias.items() if f"{net}.rest" in flat.constant}
        other.solver = Solver(self.prepared, TOLERANCE, np.array(own), constants=rests)
        return other

    @property
    def rest(self) -> Floats:
        """Every net's voltage at the start."""
        return np.array([self.solver.voltage(net) for net in self.nets])

    def node_name(self, net: int) -> str:
        """What the cell's own netlist calls a net, or else what the bench does."""
        return self._node_names.get(net, self.nets[net])

    @cached_property
    def _node_names(self) -> dict[int, str]:
        part = next(part for part in self.circuit.flat.parts if part.name == NODE)
        nodes = sorted({n for d in part.devices for n in d.nodes}, key=len, reverse=True)
        named = [*nodes, *self.cell.probes.values(), *self.cell.ports_of("membrane")]
        nets = ((part.net(node.lower()), node.lower()) for node in named)
        return {self.index[net]: node for net, node in nets if net in self.index}

    def level_source(self, level: float) -> tuple[str, float]:
        """The source that carries a stimulus, and its voltage for this current or voltage."""
        source, nets = self.circuit.current_source(NODE)
        if self.takes_volts:
            return nets.split()[0], level + self.circuit.voltage_inputs[NODE]
        return source, level / AMPS_PER_VOLT

    def clamp(
        self, slow: Sequence[int], volts: Floats, times: Floats, horizons: Floats | None = None
    ) -> Clamped:
        """Hold the `slow` nets. They, and then the pin if there is one, are the kept nets."""
        order = self._in_solver
        free, kept = order[self.fast(slow)].tolist(), order[self.kept(slow)].tolist()
        start = volts[:, self._from_solver]
        found = clamp(self.solver, self._devices, free, kept, start, times, horizons)
        return found._replace(
            volts=found.volts[:, order],
            charges=found.charges[:, order],
            farads=found.farads[:, order],
        )

    def at(self, volts: Floats) -> Clamped:
        """The devices at these voltages, with nothing settled."""
        return self.clamp(self.inner, volts, np.ones(len(volts)), np.zeros(len(volts)))

    def fast(self, slow: Sequence[int]) -> list[int]:
        return [net for net in self.inner if net not in slow]

    def kept(self, slow: Sequence[int]) -> list[int]:
        return [*slow, *([] if self.pin is None else [self.pin])]

    def error(self, cause: str) -> CalibrationError:
        """An error that names the cell and where it was measured."""
        knobs = "".join(f", {name}={value:.3g}" for name, value in self.knobs.items())
        return CalibrationError(f"cell '{self.cell.name}' ({self.conditions}{knobs}): {cause}")


def lone_network(cell: Cell, knobs: Mapping[str, float]) -> Network:
    """The cell as the node `NODE`, with an input ``in_PORT`` for each of its spike ports."""
    axons = [Axon(f"in_{port}", NODE, port) for port in cell.ports_of("spike_in")]
    return Network(
        [Node(NODE, cell.name, values=knobs)],
        axons,
        inputs=[axon.source for axon in axons],
        outputs=[NODE] if cell.ports_of("spike_out") else [],
    )


@lru_cache(maxsize=16)
def bias_pins(conditions: Conditions) -> dict[str, BiasPin]:
    """A cell moves the shared bias by millivolts at most, over which it is linear."""
    circuit = FlatCircuit((Part.shared_bias("bias", conditions),), conditions).merged
    constant = {"0": 0.0, "vdd": conditions.supply} | trim_voltages(circuit, trim_code(conditions))
    flat = Flat(circuit.devices, constant, conditions.temperature, (), circuit.guesses)
    prepared = Prepared(flat)
    solver, nets = Solver(prepared, TOLERANCE), prepared.layout.nets
    names = RAILS["bias_p"], RAILS["bias_n"]
    kept = [nets.index(name) for name in names]
    free = [number for number in range(len(constant), len(nets)) if number not in kept]
    volts = np.tile([solver.voltage(net) for net in nets], (2, 1))
    devices = range(len(flat.devices))
    seen = clamp(solver, devices, free, kept, volts, _BIAS_TIMES, np.zeros(2)).admittances
    siemens, farads = np.linalg.solve(np.column_stack([np.ones(2), 1 / _BIAS_TIMES]), seen)
    return {
        name: BiasPin(solver.voltage(name), 1 / siemens[k], farads[k])
        for k, name in enumerate(names)
    }


def trim_step(conditions: Conditions) -> tuple[float, dict[str, float]]:
    """The logarithm of a small factor on all currents, and the bias pins' voltages with it."""
    reference = conditions.process.bias
    tested = reference.factor(trim_code(conditions))
    other = reference.factor(reference.nearest_code(tested * (1.1 if tested < 1.2 else 1 / 1.1)))
    pins = bias_pins(replace(conditions, trim=other))
    return math.log(other / tested), {net: pin.volts for net, pin in pins.items()}


def _apart(net: str) -> str:
    return _DRIVERS_SUPPLY if net == RAILS["supply"] else net
