"""Genomes built from calibrated cells: a neuron with a leak, and a synapse for each axon.

No axon has a delay. A length sets how long its synapse stays on, and a weight how much charge
flows in that time, so the neuron's latency is the only thing that can hold a bit.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from behavioral.calibration import Calibration, default_calibration, parameter_arrays
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.evolve.cell_physics import (
    FULL_CHARGE,
    CellPhysics,
    Margins,
    SynapsePhysics,
    own_membrane,
    synapse_size,
)
from behavioral.evolve.genome import Genome
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Floats

_LEAK_WEIGHT, _LEAST_LEAK_WEIGHT = 4, 2
"""The leak drains one threshold in one interval, so its weight scales every current and
capacitor. Mismatch falls with the root of it, and energy rises in proportion."""
_TIMER_CURRENT = 2.0
"""Twice the most frugal, for matching."""
_MOST_INHIBITION = 6
"""In leaks."""
_LOAD_DOUBT = 1 / 3
"""The kernel holds a sink's capacitance constant, though it is lower while the synapse is on and
falls as the membrane rises. So a network must work with this share more of it, and less."""
_MARGINS = Margins(_LOAD_DOUBT, threshold=0.1, duration=0.03, sinks=0.1)
"""Without mismatch, nothing else would keep a network from the very edge of working. All but the
first fade as the mismatch rises to its calibrated size."""
_LONGEST_SHORTEST = 0.25
_PROBE_WEIGHT = 12.0
_PROBE_SLOPES = (1.0, 8.0)
_PROBE_CHIPS = 2000
_NORMALS = 8191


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
        low, high = self._shortest_synapse / _LONGEST_SHORTEST, self._longest(_LEAST_LEAK_WEIGHT)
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
        faded = Margins(*(margin * max(1.0 - self.mismatch, 0.0) for margin in _MARGINS))
        return self._nominal._replace(normals=normals, margins=faded._replace(load=_LOAD_DOUBT))

    def judge(self) -> Engine:
        from behavioral.numba_engine import NumbaEngine

        return NumbaEngine(self.calibration)

    def network(self, genome: Genome) -> Network:
        physics, layout, names = self._nominal, genome.layout, genome.layout.names
        synapses, axons, wires = [], [], []
        loads: dict[str, float] = defaultdict(float)
        for source, target, weight, length in genome.axons:
            cell = "excitatory" if weight > 0 else "inhibitory"
            duration, units = synapse_size(physics, weight, length)
            knobs = self._synapse_knobs(cell, duration, float(units))
            name = f"{names[source]}_to_{names[target]}"
            synapses.append(Node(name, cell, values=knobs))
            axons.append(Axon(names[source], name, "start"))
            wires.append(Wire(name, names[target], "mem"))
            loads[names[target]] += units * getattr(physics, cell).load
        nodes = []
        for name in (names[index] for index in genome.used_neurons[layout.inputs :]):
            larger = (own_membrane(physics, loads[name]) - physics.least_membrane) * self._farads
            capacitance = self._neuron_larger_by(larger)
            nodes.append(Node(name, "neuron", values={"capacitance": capacitance}))
            nodes.append(Node(f"{name}_leak", "leak", values={"weight": self._leak_weight}))
            wires.append(Wire(f"{name}_leak", name, "mem"))
        return Network(nodes + synapses, axons, wires, layout.input_names, layout.output_names)

    @property
    def _cells(self) -> Calibration:
        return self.calibration or default_calibration()

    @property
    def _shortest_synapse(self) -> float:
        return 1.02 * max(self._cells.timing_range(c)[0] for c in ("excitatory", "inhibitory"))

    @property
    def _neuron_sizes(self) -> tuple[float, float]:
        sizes = self._cells.cells["neuron"].grid["capacitance"]
        return sizes[0], sizes[-1]

    def _neuron_larger_by(self, farads: float) -> float:
        """The knob of a neuron whose membrane has so much more than the smallest one's."""
        sizes = self._neuron_sizes
        least, most = (self._cells.parameters("neuron", capacitance=c)["c_mem"] for c in sizes)
        return float(f"{np.interp(least + farads, (least, most), sizes):.4g}")

    def _longest(self, leak_weight: float) -> float:
        """The interval in which this leak drains the largest neuron."""
        charge = self._neuron_sizes[1] * self._cells.parameters("neuron")["v_th"]
        return charge / self._cells.parameters("leak", weight=leak_weight)["i_syn"]

    @cached_property
    def _leak_weight(self) -> float:
        weights = map(float, range(_LEAST_LEAK_WEIGHT, _LEAK_WEIGHT + 1))
        return max(weight for weight in weights if self.interval <= self._longest(weight))

    @property
    def _farads(self) -> float:
        """The capacitance that the leak drains by one threshold in one interval."""
        return self._neuron_sizes[1] * self.interval / self._longest(self._leak_weight)

    def _synapse_knobs(self, cell: str, intervals: float, weight: float) -> dict[str, float]:
        cells, wanted = self._cells, intervals * self.interval
        current = max(cells.timing_knobs(cell, wanted)["current"], _TIMER_CURRENT)
        # A heavy weight lengthens a short time by a few percent.
        knobs = cells.timing_knobs(cell, wanted, current) | {"weight": weight}
        aim = 2 * wanted - cells.parameters(cell, **knobs)["duration"]
        aim = float(np.clip(aim, *cells.timing_range(cell, current)))
        return knobs | cells.timing_knobs(cell, aim, current)

    @cached_property
    def _nominal(self) -> CellPhysics:
        cells, farads = self._cells, self._farads
        neuron = cells.parameters("neuron", capacitance=farads)
        smallest = cells.parameters("neuron", capacitance=self._neuron_sizes[0])
        leak = cells.parameters("leak", weight=self._leak_weight)
        knobs = {
            cell: self._synapse_knobs(cell, 0.5, _PROBE_WEIGHT)
            for cell in ("excitatory", "inhibitory")
        }
        knobs |= {"leak": {"weight": self._leak_weight}, "neuron": {"capacitance": farads}}
        one, other = (self._mismatched(knobs, name) for name in "ab")

        def own(key: str) -> float:
            return float(np.std(one[key] - other[key]) / np.sqrt(2))

        def shared(key: str, against: str = "") -> float:
            pair = [chip[key] - chip[against] for chip in (one, other)]
            return float(np.sqrt(max(np.cov(pair)[0, 1], 0.0)))

        def synapse(cell: str, most: float, share_of_load: float) -> SynapsePhysics:
            measured = cells.parameters(cell, **knobs[cell])
            return SynapsePhysics(
                unit=measured["i_syn"] / _PROBE_WEIGHT / leak["i_syn"],
                most_units=int(min(most, cells.declarations[cell].knobs["weight"].max)),
                load=share_of_load * measured["c_load"] / _PROBE_WEIGHT / farads,
                sigma=own(f"{cell}.i_syn") * _PROBE_WEIGHT**0.5,
            )

        source = cells.parameters("excitatory", **knobs["excitatory"])
        packet = source["packet"] / source["i_syn"] / self.interval
        excitatory = synapse("excitatory", np.inf, 1.0)
        strongest = excitatory.unit * excitatory.most_units
        # The overshoot is a power of the slope. A line through it is a higher threshold and a lag.
        slopes = np.array(_PROBE_SLOPES)
        volts_per_ms = slopes * neuron["v_th"] / (self.interval / 1e-3)
        overshoots = neuron["v_over"] / neuron["v_th"] * np.sqrt(volts_per_ms)
        lag, excess = np.polyfit(slopes, overshoots, 1).tolist()
        return CellPhysics(
            membrane=1 / (1 + excess),
            least_membrane=(smallest["c_mem"] + leak["c_load"]) / farads,
            shortest=max(FULL_CHARGE / (strongest - 1), self._shortest_synapse / self.interval),
            threshold=1 + excess,
            knee=leak["u_sat"] / neuron["v_th"],
            z_reset=float(np.exp(neuron["v_reset"] / leak["u_sat"])),
            latency=lag + neuron["t_latency"] / self.interval,
            refractory=lag + neuron["t_refractory"] / self.interval,
            packet=packet,
            restart_lag=source["t_restart"] / self.interval,
            excitatory=excitatory,
            # The calibrated load is the most that it can be.
            inhibitory=synapse(
                "inhibitory", _MOST_INHIBITION * self._leak_weight, 1 / (1 + _LOAD_DOUBT)
            ),
            leak_sigma=own("leak.i_syn"),
            duration_sigma=own("excitatory.duration"),
            threshold_sigma=own("neuron.v_th"),
            bias_sigma=shared("excitatory.duration"),
            sink_sigma=shared("leak.i_syn", against="excitatory.i_syn"),
            fan_out=cells.declarations["neuron"].max_fan_out,
            normals=np.zeros(1),
        )

    def _mismatched(self, knobs: dict[str, dict[str, float]], name: str) -> dict[str, Floats]:
        """The logarithm of ``cell.parameter`` on many chips, or 0 where it does not vary."""
        nodes = [Node(name + cell, cell, values=values) for cell, values in knobs.items()]
        wires = [Wire(name + cell, name + "neuron", "mem") for cell in knobs if cell != "neuron"]
        starts = [Axon("in", name + cell, "start") for cell in ("excitatory", "inhibitory")]
        network, cells = Network(nodes, starts, wires), self._cells
        chips = np.arange(_PROBE_CHIPS) if self.mismatch else None
        arrays = parameter_arrays(network, cells, cells.conditions, mismatch_seeds=chips)
        logs = {key.removeprefix(name): np.log(v) for key, v in arrays.items() if (v > 0).all()}
        return defaultdict(lambda: np.zeros(_PROBE_CHIPS), logs)
