"""A network of cells as one flat transistor circuit."""

from collections.abc import Iterable, Mapping

from behavioral.cells.cell import Cell, shipped_cells
from behavioral.cells.mismatch import BIAS_INSTANCE, mismatch_normals
from behavioral.cells.wiring import check_wiring
from behavioral.conditions import Conditions
from behavioral.errors import InputError, UnsupportedError
from behavioral.network import Network
from circuits.cell_circuit import RAILS, cell_devices, device_sigma, pin_roles
from circuits.netlist.device import Device
from circuits.netlist.numbers import format_number
from circuits.ngspice import TOLERANCES
from circuits.resting import resting_voltages

MAX_DEVICES = 200_000
_BIAS = "_bias"  # no node's name can start with an underscore
# An input that nothing drives never spikes, and a level that nothing drives is never "running".
_UNDRIVEN = {"spike_in": "0", "level_in": "vdd", "to_membrane": "0"}


class Circuit:
    """The cells, one shared bias, and a driver for each input.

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
        self.cells: dict[str, Cell] = {_BIAS: declared["bias"]}
        self.cells |= dict.fromkeys(network.inputs, declared["input_driver"])
        self.cells |= {node.name: declared[node.cell] for node in network.nodes if node.cell}
        knobs = {node.name: node.values for node in network.nodes}
        self.devices: dict[str, tuple[Device, ...]] = {}
        count = 0
        for name, cell in self.cells.items():
            _check_knobs(name, knobs.get(name, {}))
            self.devices[name] = cell_devices(cell, knobs.get(name), self.conditions.corner)
            if (count := count + len(self.devices[name])) > MAX_DEVICES:
                raise InputError(f"the circuit has more than the limit of {MAX_DEVICES:,} devices")
        self._pins = self._connect()

    @property
    def transistor_count(self) -> int:
        """MOSFETs, bias and input drivers included. Parallel units count as one."""
        return sum(device.kind == "m" for devices in self.devices.values() for device in devices)

    @property
    def total_capacitance(self) -> float:
        """The sum of the drawn capacitors, the bias's included."""
        devices = (d for devices in self.devices.values() for d in devices if d.kind == "c")
        return sum((d.value or 0.0) * d.parameters.get("m", 1.0) for d in devices)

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
        """The name and the nodes of the source of a node's stimulus current, fed by the supply."""
        membrane = self.net_of(name, "membrane")
        if membrane is None:
            raise InputError(f"node '{name}' takes no current: its cell has no membrane")
        return f"i.{name.lower()}", f"vdd {membrane}"

    def deck(self, sources: Iterable[str], saved: Iterable[str], analysis: str) -> str:
        """The whole deck, around the given source lines, saved vectors and analysis line."""
        conditions, seed = self.conditions, self.mismatch_seed
        chip = "nominal" if seed is None else f"mismatch seed {seed}"
        lines = [
            f"* Spikesmith deck: {conditions}, {chip}".replace("°", ""),
            "* Shipped model cards: sky130, Copyright SkyWater PDK Authors, Apache-2.0",
            f"vdd vdd 0 {format_number(conditions.supply)}",
            f"iref bp 0 {format_number(conditions.reference_current)}",
            *sources,
        ]
        for name, cell in self.cells.items():
            lines += ["", f"* {name}: {cell.name}", *self._device_lines(name)]
        cards = {d.card.name: d.card for ds in self.devices.values() for d in ds if d.card}
        lines += ["", *(card.text for card in cards.values()), ""]
        lines += self._starting_point()
        lines += [f".temp {format_number(conditions.temperature)}", TOLERANCES]
        lines += [f".save {vector}" for vector in dict.fromkeys(("v(vdd)", "i(vdd)", *saved))]
        return "\n".join([*lines, analysis, ".end", ""])

    def _starting_point(self) -> list[str]:
        """Membranes start empty. Guesses lead the rest to the operating point with no spike on."""
        guesses: dict[str, float] = {}
        by_cell: dict[str, dict[str, float]] = {}
        for name, cell in self.cells.items():
            if cell.name not in by_cell:
                by_cell[cell.name] = resting_voltages(
                    self.devices[name], pin_roles(cell), self.conditions
                )
            used = {node for device in self.devices[name] for node in device.nodes} - {"0"}
            guesses |= {self.net(name, n): v for n, v in by_cell[cell.name].items() if n in used}
        membranes = [net for name in self.cells if (net := self.net_of(name, "membrane"))]
        sourced = (self.net_of(name, "spike_in") for name in self.network.inputs)
        fixed = {"0", "vdd", *membranes, *sourced}
        return [f".ic v({net})=0" for net in membranes] + [
            f".nodeset v({net})={volts:.3g}" for net, volts in guesses.items() if net not in fixed
        ]

    def _device_lines(self, name: str) -> list[str]:
        devices, shifts = self.devices[name], {}
        if self.mismatch_seed is not None:
            mosfets = [device for device in devices if device.kind == "m"]
            owner = BIAS_INSTANCE if name == _BIAS else name
            normals = mismatch_normals(self.mismatch_seed, owner, [d.name for d in mosfets])
            for device, normal in zip(mosfets, normals.tolist(), strict=True):
                shifts[device.name] = normal * device_sigma(self.cells[name], device)
        return [d.line(name.lower(), self._pins[name], shifts.get(d.name, 0.0)) for d in devices]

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
            if self.cells[wire.target].ports[wire.port] == "membrane":
                membrane = self.net(wire.target, wire.port)
                pins[wire.source][self._pin(wire.source, "to_membrane")] = membrane
            else:
                level = self.net(wire.source, self._pin(wire.source, "level_out"))
                pins[wire.target][wire.port.lower()] = level
        return pins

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
