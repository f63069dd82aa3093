"""A network of cells as one flat transistor circuit."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from behavioral.cells.cell import NETLISTS, Cell, shipped_cells
from behavioral.cells.wiring import (
    WIRE_SOURCES,
    check_one_process,
    check_stimulus,
    check_wiring,
    uses_shared_bias,
)
from behavioral.conditions import Conditions
from behavioral.errors import InputError, UnsupportedError
from behavioral.network import Network
from behavioral.stimulus import Stimulus
from circuits.cell_circuit import RAILS, connected_pins, flatten_cell, pin_roles
from circuits.flat import FlatCircuit, Part
from circuits.netlist.device import Device
from circuits.ngspice import FINE_TOLERANCES, NO_BYPASS
from circuits.ratings import processes_of, same_parts_suit
from circuits.trim import reference_at_rest, trim_code

MAX_DEVICES = 200_000
_BIAS = "_bias"  # no node's name can start with an underscore
# An input that nothing drives never spikes, and a level that nothing drives is never "running".
_UNDRIVEN = {"spike_in": "0", "level_in": "vdd", "to_membrane": "0"}


class Circuit:
    """The cells, a driver for each input, and one shared bias if any cell uses it.

    A net is named ``instance.pin`` after the pin that drives it, in lower case. The axon of the
    first output is ``out``.
    """

    def __init__(
        self,
        network: Network,
        cells: Mapping[str, Cell] | None = None,
        conditions: Conditions | None = None,
        mismatch_seed: int | None = None,
    ) -> None:
        self.network = network
        self.conditions = conditions or Conditions()
        self.mismatch_seed = mismatch_seed
        declared = {**shipped_cells(), **(cells or {})}
        _check_only_cells(network, declared)
        self.cells: dict[str, Cell] = {}
        if uses_shared_bias(network, declared):
            self.cells[_BIAS] = self.conditions.process.bias_cell
        self.cells |= dict.fromkeys(network.inputs, declared["input_driver"])
        self.cells |= {node.name: declared[node.cell] for node in network.nodes if node.cell}
        self._flatten_cells()
        self._pins = self._connect()
        wired = {(wire.target, wire.port) for wire in network.wires}
        self.voltage_inputs: dict[str, float] = {
            node.name: self.cells[node.name].resting_input(node.values)
            for node in network.nodes
            for port in self.cells[node.name].ports_of("voltage_in")
            if (node.name, port) not in wired
        }
        """The nodes whose stimulus is a voltage, and the voltage to which it adds."""
        driven = [self.net_of(name, "spike_in") for name in network.inputs]
        driven += [self.net_of(name, "voltage_in") for name in self.voltage_inputs]
        parts = (
            Part.shared_bias(name, self.conditions)
            if name == _BIAS
            else Part(name, cell, self.devices[name], self._pins[name])
            for name, cell in self.cells.items()
        )
        self.flat = FlatCircuit(
            tuple(parts),
            self.conditions,
            driven=frozenset(filter(None, driven)),
            emptied=tuple(filter(None, (self._emptied(name) for name in self.cells))),
        )

    def _flatten_cells(self) -> None:
        knobs = {node.name: node.values for node in self.network.nodes}
        self.devices: dict[str, tuple[Device, ...]] = {}
        self._feels_conditions, count = False, 0
        flattened = {}
        for name, cell in self.cells.items():
            own = knobs.get(name, {})
            _check_knobs(name, own)
            if (key := (cell.name, *own.items())) not in flattened:
                flattened[key] = flatten_cell(cell, own, self.conditions)
            self.devices[name], feels_conditions = flattened[key]
            self._feels_conditions |= feels_conditions
            if (count := count + len(self.devices[name])) > MAX_DEVICES:
                raise InputError(f"the circuit has more than the limit of {MAX_DEVICES:,} devices")
        # An input's driver stands for the world outside, which may be of any process.
        instances = {c.name: n for n, c in self.cells.items() if n not in self.network.inputs}
        process = self.conditions.process
        processes = {cell: processes_of(self.devices[n], process) for cell, n in instances.items()}
        check_one_process(processes, self.conditions)

    def under(self, conditions: Conditions, mismatch_seed: int | None = None) -> "Circuit":
        """The same network as another chip. It reads netlists again only if its devices change."""
        own = self.conditions
        is_same_library = all(
            getattr(own, name) == getattr(conditions, name)
            for name in ("process", "corner", "capacitors")
        )
        is_same_ambient = (own.temperature, own.supply) == (
            conditions.temperature,
            conditions.supply,
        )
        is_same_library &= same_parts_suit(own, conditions)
        if not is_same_library or (self._feels_conditions and not is_same_ambient):
            cells = {cell.name: cell for cell in self.cells.values()}
            return Circuit(self.network, cells, conditions, mismatch_seed)
        other = copy.copy(self)
        other.conditions, other.mismatch_seed = conditions, mismatch_seed
        other.flat = self.flat if conditions == own else replace(self.flat, conditions=conditions)
        return other

    @property
    def schematic(self) -> FlatCircuit:
        """`flat` as it was before any layout."""
        return self.flat

    def with_wiring(self, flat: FlatCircuit) -> FlatCircuit:
        """Parts of this chip's schematic, as its layout has them if it comes from one."""
        return flat

    @property
    def shifts(self) -> list[float] | None:
        """This chip's threshold shift for each device of `flat`, unless it is the nominal one."""
        return None if self.mismatch_seed is None else self.flat.shifts(self.mismatch_seed).tolist()

    @property
    def code(self) -> int | None:
        """This chip's trim code, if it has the bias."""
        return trim_code(self.conditions, self.mismatch_seed) if self.flat.trim_nets else None

    @property
    def tolerances(self) -> str:
        """ngspice's options. The quicker ones are known to suit the shipped cells only."""
        is_shipped = all(cell.netlist.is_relative_to(NETLISTS) for cell in self.cells.values())
        return NO_BYPASS if is_shipped else FINE_TOLERANCES

    @property
    def transistor_count(self) -> int:
        """MOSFETs, bias and input drivers included. Parallel units count as one."""
        return sum(device.kind == "m" for devices in self.devices.values() for device in devices)

    def net(self, instance: str, node: str) -> str:
        """The deck's name for a pin, or an inner node, of an instance."""
        node = node.lower()
        return self._pins[instance].get(node, f"{instance.lower()}.{node}")

    def net_of(self, instance: str, *roles: str) -> str | None:
        """The net on the instance's first pin with one of these roles."""
        pins = (pin for pin, role in pin_roles(self.cells[instance]).items() if role in roles)
        return next((self.net(instance, pin) for pin in pins), None)

    def input_source(self, name: str) -> tuple[str, str]:
        """The name and the nodes of the voltage source behind a network input."""
        return f"v.{name.lower()}", f"{self.net_of(name, 'spike_in')} 0"

    def current_source(self, name: str) -> tuple[str, str]:
        """The name and the nodes of the source of a node's stimulus current, fed by the supply.

        For a voltage input it is a voltage source, which stands for a signal from outside.
        """
        if name in self.voltage_inputs:
            return f"v.{name.lower()}", f"{self.net_of(name, 'voltage_in')} 0"
        if self.cells[name].ports_of("voltage_in"):
            raise InputError(f"node '{name}' takes no stimulus: a wire drives its voltage input")
        membrane = self.net_of(name, "membrane")
        if membrane is None:
            raise InputError(f"node '{name}' takes no current: its cell has no membrane")
        return f"i.{name.lower()}", f"vdd {membrane}"

    def stimulated(self, targets: Iterable[str] | None) -> list[str]:
        """The nodes that need a source: `targets`, or else all that can take a stimulus."""
        if targets is None:
            fed = (name for name in self.cells if self.net_of(name, "membrane"))
            targets = [name for name in fed if not self.cells[name].ports_of("voltage_in")]
        names = [self.network.node(name).name for name in targets]
        return list(dict.fromkeys([*names, *self.voltage_inputs]))

    def check(self, stimulus: Stimulus) -> None:
        """Raise if a node is given a current where it takes a voltage, or the reverse."""
        check_stimulus(self.network, {cell.name: cell for cell in self.cells.values()}, stimulus)

    def deck(
        self, sources: Iterable[str], saved: Iterable[str], analysis: str, as_drawn: bool = False
    ) -> str:
        """The whole deck, around the given source lines, saved vectors and analysis line.

        Unless it is `as_drawn`, the units of the reference's resistor are merged.
        """
        flat, seed, code = (
            self.flat if as_drawn else self.flat.merged,
            self.mismatch_seed,
            self.code,
        )
        shifts = None if seed is None else flat.shifts(seed).tolist()
        chip = "nominal" if self.mismatch_seed is None else f"mismatch seed {self.mismatch_seed}"
        chip += "" if code is None else f", trim code {code}"
        title = f"Spikesmith deck: {self.conditions}, {chip}".replace("°", "")
        saves = [f".save {vector}" for vector in dict.fromkeys(("v(vdd)", "i(vdd)", *saved))]
        if code is not None and self.conditions != Conditions():
            # From a rough guess, Newton's method loses its way in a large circuit that is cold.
            rest = reference_at_rest(self.conditions, self.mismatch_seed, code)
            flat = replace(flat, known={self.net(_BIAS, node): v for node, v in rest.items()})
        return flat.deck(title, sources, [*saves, analysis], shifts, self.tolerances, code)

    def _connect(self) -> dict[str, dict[str, str]]:
        network = self.network
        self._pins = pins = {
            name: {pin: RAILS[role] for pin, role in pin_roles(cell).items() if role in RAILS}
            for name, cell in self.cells.items()
        }
        for node in network.nodes:
            roles = pin_roles(self.cells[node.name]).items()
            pins[node.name] |= {pin: _UNDRIVEN[role] for pin, role in roles if role in _UNDRIVEN}
        for name in network.outputs[:1]:
            pins[name][self._pin(name, "spike_out")] = "out"
        for axon in network.axons:
            driver = self.net(axon.source, self._pin(axon.source, "spike_out"))
            pins[axon.target][axon.port.lower()] = driver
        for wire in network.wires:
            role = self.cells[wire.target].ports[wire.port]
            if role == "membrane":
                membrane = self.net(wire.target, wire.port)
                pins[wire.source][self._pin(wire.source, "to_membrane")] = membrane
            else:
                level = self.net(wire.source, self._pin(wire.source, WIRE_SOURCES[role]))
                pins[wire.target][wire.port.lower()] = level
        return pins

    def _emptied(self, name: str) -> str | None:
        """The net that starts at 0 V: the membrane, or what must be one in a free-running cell.

        Left to its operating point, such a cell would balance at its threshold for ever.
        """
        cell = self.cells[name]
        is_free = cell.ports_of("spike_out") and (cell.biases or cell.ports_of("voltage_in"))
        if not is_free or cell.ports_of("membrane", "spike_in"):
            return self.net_of(name, "membrane")
        fixed = {"0", *connected_pins(cell)}
        farads: Counter[str] = Counter()
        for device in self.devices[name]:
            size = (device.value or 0.0) * device.parameters.get("m", 1) * (device.kind == "c")
            farads.update({node: size for node in device.nodes if size and node not in fixed})
        return next((self.net(name, node) for node, _ in farads.most_common(1)), None)

    def _pin(self, instance: str, role: str) -> str:
        return next(pin for pin, own in pin_roles(self.cells[instance]).items() if own == role)


def _check_only_cells(network: Network, cells: Mapping[str, Cell]) -> None:
    for node in network.nodes:
        if node.cell is None:
            raise UnsupportedError(
                f"ngspice cannot run node '{node.name}': the model '{node.model}' has no circuit. "
                "Use a cell, or the cosim engine"
            )
    check_wiring(network, cells)


def _check_knobs(name: str, knobs: Mapping[str, float]) -> None:
    for knob, value in knobs.items():
        if value <= 0:
            raise InputError(f"node '{name}': {knob} must be above 0, got {value:g}")
