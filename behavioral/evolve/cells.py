"""Genomes built from calibrated cells: a neuron with a leak, and a synapse for each axon.

No axon has a delay. A length sets how long its synapse stays on, and a weight how much charge
flows in that time, so the neuron's latency is the only thing that can hold a bit.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from behavioral.calibration import Calibration, default_calibration
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.evolve.genome import Genome
from behavioral.network import Axon, Network, Node, Wire

_LEAK_WEIGHT = 2.0
"""The neuron is sized so that this leak drains one threshold in one interval."""
_FULL_CHARGE = 1.4
"""The thresholds that a weight of 1 adds: surely one spike, and surely not two."""
_MOST_INHIBITION = 6.0
_LOAD_DOUBT = -0.5
"""The kernel holds a sink's capacitance constant, though it is lower while the synapse is on and
falls as the membrane rises. So a network must also work with half that load."""
_SHORTEST, _LONGEST_SHORTEST = 0.1, 0.25
_PROBE_WEIGHTS = (2.0, 20.0)
_PROBE_SLOPES = (1.0, 8.0)
_PROBE_CHIPS = 2000
_NORMALS = 8191


class CellPhysics(NamedTuple):
    """The cells as constants. Time is in intervals, voltage in thresholds, current in leaks."""

    membrane: float
    least_current: float
    most_current: float
    shortest: float
    threshold: float
    knee: float
    z_reset: float
    latency: float
    refractory: float
    packet: float
    excitatory_load: tuple[float, float]  # added to the membrane: fixed, and per unit of current
    inhibitory_load: tuple[float, float]
    current_variance: tuple[float, float]  # fixed, and times the current
    duration_sigma: float
    threshold_sigma: float
    bias_sigma: float
    fan_out: int
    normals: NDArray[np.float64]
    load_doubt: float = 0.0  # the share added to inhibitory loads on every other chip
    self_loops: bool = True


def synapse_size(physics: CellPhysics, weight: float, length: float) -> tuple[float, float]:
    """The duration and the current of an axon's synapse."""
    duration = physics.shortest + length * (1 - physics.shortest)
    most = physics.most_current if weight > 0 else _MOST_INHIBITION
    current = abs(weight) * (_FULL_CHARGE / duration + 1)  # the 1 makes up for the leak
    return duration, min(max(current, physics.least_current), most)


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """The substrate of calibrated cells.

    The fitness sees `mismatch` times the calibrated mismatch; 0 evolves for the nominal chip.
    """

    interval: float = 1e-3
    mismatch: float = 1.5
    calibration: Calibration | None = None

    name: ClassVar[str] = "cells"
    goal: ClassVar[float] = 0.9995
    evaluations: ClassVar[int] = 500_000

    def __post_init__(self) -> None:
        if not 0 <= self.mismatch <= 10:
            raise InputError(f"mismatch must be from 0 to 10, got {self.mismatch}")
        low = self._shortest_synapse / _LONGEST_SHORTEST
        high = self._cells.cells["neuron"].grid["capacitance"][-1] / self._farads_per_second
        if not low <= self.interval <= high:
            raise InputError(
                f"on cells the interval must be from {low:.3g} s to {high:.3g} s, "
                f"got {self.interval:g}"
            )

    def __repr__(self) -> str:
        digest = hashlib.sha256(repr(self._nominal).encode()).hexdigest()
        return f"Cells({self.interval}, {self.mismatch}, {digest[:16]})"

    def physics(self, rng: np.random.Generator | None) -> CellPhysics:
        if rng is None:
            return self._nominal
        normals = self.mismatch * rng.standard_normal(_NORMALS)
        return self._nominal._replace(normals=normals, load_doubt=_LOAD_DOUBT)

    def judge(self) -> Engine:
        from behavioral.numba_engine import NumbaEngine

        return NumbaEngine(self.calibration)

    def network(self, genome: Genome) -> Network:
        layout, names = genome.layout, genome.layout.names
        nodes, axons, wires = [], [], []
        for name in (names[index] for index in genome.used_neurons[layout.inputs :]):
            nodes.append(Node(name, "neuron", values={"capacitance": self._capacitance}))
            nodes.append(Node(f"{name}_leak", "leak", values={"weight": _LEAK_WEIGHT}))
            wires.append(Wire(f"{name}_leak", name, "mem"))
        for source, target, weight, length in genome.axons:
            cell = "excitatory" if weight > 0 else "inhibitory"
            duration, current = synapse_size(self._nominal, weight, length)
            knobs = self._cells.timing_knobs(cell, duration * self.interval)
            unit = self._cells.parameters(cell, **knobs, weight=1.0)["i_syn"]
            weights = self._cells.cells[cell].grid["weight"]
            knobs["weight"] = np.clip(current * self._amps / unit, weights[0], weights[-1]).round(4)
            name = f"{names[source]}_to_{names[target]}"
            nodes.append(Node(name, cell, values=knobs))
            axons.append(Axon(names[source], name, "start"))
            wires.append(Wire(name, names[target], "mem"))
        return Network(nodes, axons, wires, layout.input_names, layout.output_names)

    @property
    def _cells(self) -> Calibration:
        return self.calibration or default_calibration()

    @property
    def _shortest_synapse(self) -> float:
        return 1.02 * max(self._cells.timing_range(c)[0] for c in ("excitatory", "inhibitory"))

    @property
    def _amps(self) -> float:
        """One threshold an interval."""
        return self._cells.parameters("leak", weight=_LEAK_WEIGHT)["i_syn"]

    @property
    def _farads_per_second(self) -> float:
        return self._amps / self._cells.parameters("neuron")["v_th"]

    @property
    def _capacitance(self) -> float:
        return float(f"{self._farads_per_second * self.interval:.4g}")

    @cached_property
    def _nominal(self) -> CellPhysics:
        cells = self._cells
        neuron = cells.parameters("neuron", capacitance=self._capacitance)
        leak = cells.parameters("leak", weight=_LEAK_WEIGHT)
        typical = cells.timing_knobs("excitatory", self.interval / 2)
        excitatory = cells.parameters("excitatory", **typical, weight=4 * _LEAK_WEIGHT)
        unit_farads = self._amps * self.interval / neuron["v_th"]
        weights = cells.cells["excitatory"].grid["weight"]
        currents = np.array(_PROBE_WEIGHTS) / _LEAK_WEIGHT

        def load(cell: str) -> tuple[float, float]:
            farads = [cells.parameters(cell, weight=weight)["c_load"] for weight in _PROBE_WEIGHTS]
            return _line(currents, np.array(farads) / unit_farads)

        own = [self._variances("excitatory", "i_syn", weight=w)[0] for w in _PROBE_WEIGHTS]
        longest = cells.timing_knobs("excitatory", self.interval)
        timing, bias = self._variances("excitatory", "duration", **longest)
        floor, area = _line(1 / currents, np.array(own))
        trip = self._variances("neuron", "v_th", capacitance=self._capacitance)[0]
        # The overshoot is a power of the slope. A line through it is a higher threshold and a lag.
        slopes = np.array(_PROBE_SLOPES)
        volts_per_ms = slopes * neuron["v_th"] / (self.interval / 1e-3)
        overshoots = neuron["v_over"] / neuron["v_th"] * np.sqrt(volts_per_ms)
        excess, lag = _line(slopes, overshoots)
        return CellPhysics(
            membrane=(neuron["c_mem"] + leak["c_load"]) / unit_farads,
            least_current=weights[0] / _LEAK_WEIGHT,
            most_current=0.95 * weights[-1] / _LEAK_WEIGHT,
            shortest=max(_SHORTEST, self._shortest_synapse / self.interval),
            threshold=1 + excess,
            knee=leak["u_sat"] / neuron["v_th"],
            z_reset=float(np.exp(neuron["v_reset"] / leak["u_sat"])),
            latency=lag + neuron["t_latency"] / self.interval,
            refractory=lag + neuron["t_refractory"] / self.interval,
            packet=excitatory["packet"] / excitatory["i_syn"] / self.interval,
            excitatory_load=load("excitatory"),
            inhibitory_load=load("inhibitory"),
            current_variance=(max(floor, 0.0), max(area, 0.0)),
            duration_sigma=timing**0.5,
            threshold_sigma=trip**0.5,
            bias_sigma=bias**0.5,
            fan_out=cells.declarations["neuron"].max_fan_out,
            normals=np.zeros(1),
        )

    def _variances(self, cell: str, parameter: str, **knobs: float) -> tuple[float, float]:
        """Of the parameter's logarithm: the part that is a cell's own, and the part chip-wide."""
        entry, seeds = self._cells.cells[cell], np.arange(_PROBE_CHIPS)
        one, other = (np.log(entry.values(knobs, name, seeds)[parameter]) for name in "ab")
        own = float(np.var(one - other)) / 2
        return own, max(float(np.var(one)) - own, 0.0)


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float]:
    """The intercept and slope through two points."""
    slope = float((y[1] - y[0]) / (x[1] - x[0]))
    return float(y[0] - slope * x[0]), slope
