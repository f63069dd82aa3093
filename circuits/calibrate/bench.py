"""A test bench: one cell, the shared bias, and ideal sources on the cell's other pins."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from behavioral.calibration.cell_part import BIAS_PREFIX
from behavioral.cells.cell import Cell, Role
from behavioral.conditions import SPIKE_WIDTH, Conditions
from behavioral.errors import CalibrationError
from circuits.cell_circuit import RAILS, cell_devices, pin_roles
from circuits.errors import SpiceError
from circuits.flat import FlatCircuit, Part
from circuits.netlist.device import Device
from circuits.ngspice import Waveforms, simulate
from circuits.sources import SPIKE_EDGE
from circuits.trim import trim_code

BOLTZMANN = 1.380649e-23
_AXON_EDGES = (20e-9, 4e-9)
"""Rise and fall. The fall sets how much charge a switch leaves on its capacitor."""
_TIME_LIMIT = 300.0
_OPTIONS = ".options abstol=1e-15 chgtol=1e-16 vntol=1e-6 reltol=1e-4"
_STRONG_OPTIONS = ".options abstol=1e-13 chgtol=1e-15 vntol=1e-6 reltol=1e-4"
"""At a high supply a switch carries so much that rounding alone exceeds a femtoampere."""

Parameters = dict[str, float]


@dataclass(frozen=True)
class Bench:
    """The cell alone draws from the source ``vdd``. A pin's net is ``pin_<name>``."""

    cell: Cell
    conditions: Conditions
    knobs: Mapping[str, float] = field(default_factory=dict)
    shifts: Mapping[str, float] = field(default_factory=dict)
    """Shifts as `Device.line` takes them, by device name."""

    @property
    def supply(self) -> float:
        return self.conditions.supply

    @property
    def _faces_outside(self) -> bool:
        return self.cell.name == "input_driver"

    @property
    def devices(self) -> dict[str, Device]:
        """The cell's devices and, if it uses the bias, the bias's."""
        return {
            BIAS_PREFIX * part.is_shared_bias + device.name: device
            for part in self._circuit().parts
            for device in part.devices
        }

    def _circuit(self, driven: Iterable[str] = ()) -> FlatCircuit:
        parts = self._parts()
        return FlatCircuit(parts, self.conditions, frozenset(driven), (), ("vdd", "vbias")).merged

    def _parts(self) -> tuple[Part, ...]:
        if self.cell.ports_of("trim"):
            return (Part.shared_bias("bias", self.conditions),)
        pins = {pin: RAILS.get(role, f"pin_{pin}") for pin, role in pin_roles(self.cell).items()}
        own = Part("cell", self.cell, cell_devices(self.cell, self.knobs, self.conditions), pins)
        if not self.cell.ports_of("bias_p", "bias_n"):
            return (own,)
        return own, Part.shared_bias("bias", self.conditions, supply="vbias")

    def net(self, *roles: Role) -> str:
        """The net of the cell's first pin with one of these roles."""
        if not (ports := self.cell.ports_of(*roles)):
            raise self.error(f"its model needs a port with the role {' or '.join(roles)}")
        return f"pin_{ports[0].lower()}"

    def probe(self, variable: str) -> str:
        """The vector of the node that a model variable stands for."""
        if variable not in self.cell.probes:
            raise self.error(f"its [probes] table must name the node that '{variable}' stands for")
        return f"v(cell.{self.cell.probes[variable]})"

    def error(self, cause: str) -> CalibrationError:
        """An error that names the cell and where it was measured."""
        knobs = "".join(f", {name}={value:.3g}" for name, value in self.knobs.items())
        return CalibrationError(f"cell '{self.cell.name}' ({self.conditions}{knobs}): {cause}")

    def run(self, analysis: str, sources: Mapping[str, str], extra: str = "") -> Waveforms:
        """Simulate with a source ``v<net>`` on each net in `sources`; other inputs rest."""
        resting = {f"pin_{port.lower()}": "0" for port in self.cell.ports_of("spike_in")}
        resting |= {f"pin_{p.lower()}": f"{self.supply}" for p in self.cell.ports_of("level_in")}
        rest = f"{self.cell.resting_input(self.knobs)}"
        resting |= {f"pin_{port.lower()}": rest for port in self.cell.ports_of("voltage_in")}
        driven = {**resting, **sources}
        circuit = self._circuit(driven)
        code = trim_code(self.conditions) if circuit.trim_nets else None
        lines = [f"v{net} {net} 0 {source}" for net, source in driven.items()]
        shifts = [self.shifts.get(name, 0.0) for name in self.devices]

        def attempt(options: str) -> Waveforms:
            title = f"bench of {self.cell.name}"
            deck = circuit.deck(title, lines, [extra, analysis], shifts, options, code)
            return simulate(deck, time_limit=_TIME_LIMIT)

        with suppress(SpiceError):
            return attempt(_OPTIONS)
        try:
            return attempt(_STRONG_OPTIONS)
        except SpiceError as error:
            raise SpiceError(str(self.error(f"its bench cannot be simulated: {error}"))) from None

    def pulses(self, times: Iterable[float], width: float = SPIKE_WIDTH, low: bool = False) -> str:
        """A source of spikes with an axon's edges, or with `low` of a timer's level."""
        rest, active = (self.supply, 0.0) if low else (0.0, self.supply)
        rise, fall = (SPIKE_EDGE, SPIKE_EDGE) if self._faces_outside else _AXON_EDGES
        lead, trail = (fall / 2, rise / 2) if low else (rise / 2, fall / 2)
        corners = [(-lead, rest), (lead, active), (width - trail, active), (width + trail, rest)]
        points = [f"{time + offset:.12g} {level}" for time in times for offset, level in corners]
        return f"pwl(0 {rest} {' '.join(points)})"

    def static_power(self, waves: Waveforms) -> float:
        """The power at the operating point."""
        return float(-self.supply * waves["i(vdd)"][0])

    def energy(self, waves: Waveforms, start: float, stop: float) -> float:
        """What the cell draws above its static power, with what its inputs draw to rise.

        In a network, the cell that drives a pin takes that charge from the supply.
        """
        charge = -waves.integral("i(vdd)", start, stop)
        inside = (waves.time[1:] > start) & (waves.time[1:] <= stop)
        for port in () if self._faces_outside else self.cell.ports_of("spike_in", "level_in"):
            high = waves[f"v(pin_{port})"][1:] > self.supply / 2
            rising = np.diff(waves[f"v(pin_{port})"]) > 0
            falling = np.diff(waves[f"v(pin_{port})"]) < 0
            current = -waves[f"i(vpin_{port})"]
            steps = np.diff(waves.time) * (current[1:] + current[:-1]) / 2
            charge += steps[inside & (rising | high) & ~falling].sum()
        return float(self.supply * charge - self.static_power(waves) * (stop - start))

    @property
    def ambient(self) -> Parameters:
        """The parameters that the conditions give."""
        return {"v_dd": self.supply, "k_t": BOLTZMANN * (self.conditions.temperature + 273.15)}


def transient(stop: float, steps: int = 100) -> str:
    """A transient analysis that takes at least `steps` steps."""
    return f".tran {stop / steps:.6g} {stop:.9g} 0 {stop / steps:.6g}"
