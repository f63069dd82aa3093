"""The whole chip on transistors, with the detector's output as its source.

No simulator can follow a carrier for a packet, so the pump gives way to its measured equivalent:
a source behind a noisy resistance. Everything else is the chip's own devices.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from behavioral.engine import RunOptions
from behavioral.front_end import FrontEndModel
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.circuit import Circuit
from circuits.deck import pwl_line, transient_line
from circuits.fastspice.engine import TOLERANCE
from circuits.fastspice.flat import Flat, trim_voltages, with_biases
from circuits.fastspice.solver import Prepared, Solver
from circuits.flat import Part
from circuits.front_end.bench import resting_deck, resting_nets
from circuits.front_end.chip import AMPLIFIED, DETECTOR, PUMP_PARTS, edge_of, spike_net, whole_chip
from circuits.netlist.device import Device
from circuits.ngspice import simulate
from circuits.ngspice.messages import Corners
from circuits.probes import Probes

_SOURCE = "pumped"
_NOISE_STEPS = 5
"""In the amplifier's time constant."""
_STRETCH = 25
"""So many of those time constants are solved at a time."""


class Heard(NamedTuple):
    """What the chip did in one stretch."""

    recording: Recording
    edges: Mapping[str, Floats]
    """The slicer's spikes, for each edge that the network hears."""
    outputs: Floats
    """The amplifier's output above its rest, at the times that were asked for."""


class Baseband:
    """One chip, which starts at rest."""

    def __init__(self, circuit: Circuit, model: FrontEndModel, options: RunOptions) -> None:
        self._circuit, self._model, self._options = circuit, model, options
        chip = whole_chip(circuit)
        parts = (_equivalent(part, model) if part.name == DETECTOR else part for part in chip.parts)
        chip = replace(chip, parts=tuple(parts), driven=frozenset({_SOURCE}))
        self.flat = circuit.with_wiring(chip).merged
        self._probes = Probes(circuit, options)
        self._edges = {edge: spike_net(edge) for edge in map(edge_of, circuit.network.inputs)}
        self._solver: Solver | None = None
        self._time = 0.0
        self._response = model.amplifier.capacitance / model.amplifier.conductance

    def advance(self, until: float, times: Floats, drops: Floats, sampled: Floats) -> Heard:
        """Run on in fastspice, while the detector's drop goes in straight lines through `drops`."""
        count = math.ceil((until - self._time) / (_STRETCH * self._response))
        ends = np.linspace(self._time, until, count + 1)[1:]
        parts = []
        for end, samples in zip(
            ends, np.split(sampled, sampled.searchsorted(ends[:-1])), strict=True
        ):
            inside = times[times.searchsorted(self._time, "right") : times.searchsorted(end)]
            corners = np.concatenate([[self._time], inside, [end]])
            source = corners.tolist(), (-np.interp(corners, times, drops)).tolist()
            parts.append(self._stretch(float(end), source, samples))
            self._options.progress("fastspice", end, until)
        return Heard(
            Recording.join([part.recording for part in parts]),
            {edge: np.concatenate([part.edges[edge] for part in parts]) for edge in self._edges},
            np.concatenate([part.outputs for part in parts]),
        )

    def _stretch(self, until: float, source: Corners, sampled: Floats) -> Heard:
        solver = self._solver or self._start()
        watched = [*self._probes.spike_nets.values(), *self._edges.values()]
        rises, traces, energy = solver.advance(
            until, {_SOURCE: source}, watched, [AMPLIFIED], sampled
        )
        start, self._time, self._solver = self._time, until, solver
        return Heard(
            self._probes.assemble(start, until, rises, {}, energy, solver.voltage),
            {edge: rises[net] for edge, net in self._edges.items()},
            traces[AMPLIFIED] - self._model.amplifier.rest,
        )

    def in_ngspice(self, until: float, times: Floats, drops: Floats, sampled: Floats) -> Heard:
        """The same from time 0, with no noise."""
        source = pwl_line(f"v{_SOURCE}", f"{_SOURCE} 0", (times.tolist(), (-drops).tolist()))
        saved = [*self._probes.vectors, *(f"v({n})" for n in (AMPLIFIED, *self._edges.values()))]
        analysis = transient_line(until)
        waves = simulate(resting_deck(self._circuit, self.flat, [source], saved, analysis))
        half = self._probes.half_supply
        return Heard(
            self._probes.recording(waves, 0.0, until),
            {edge: waves.crossings(f"v({net})", half) for edge, net in self._edges.items()},
            np.interp(sampled, waves.time, waves[f"v({AMPLIFIED})"]) - self._model.amplifier.rest,
        )

    def _start(self) -> Solver:
        flat, circuit, options = self.flat, self._circuit, self._options
        conditions, seed = flat.conditions, circuit.mismatch_seed
        constant = {"0": 0.0, "vdd": conditions.supply} | trim_voltages(flat, circuit.code)
        guesses = flat.guesses | resting_nets(circuit, flat)
        whole = Flat(flat.devices, constant, conditions.temperature, [_SOURCE], guesses, flat.held)
        return Solver(
            Prepared(with_biases(whole), options.progress),
            TOLERANCE,
            None if seed is None else flat.shifts(seed),
            self._response / _NOISE_STEPS if options.device_noise else 0.0,
            options.noise_seed or 0,
            options.progress,
        )


def _equivalent(part: Part, model: FrontEndModel) -> Part:
    """The detector's bias, which draws power, and the pump as its output sees it."""
    kept = [d for d in part.devices if d.path[0] not in PUMP_PARTS]
    kept.append(Device(("rpump",), (_SOURCE, "out"), model.detector.resistance))
    kept.append(Device(("cpump",), ("out", "0"), model.detector.capacitance))
    return replace(part, devices=tuple(kept), pins={**part.pins, _SOURCE: _SOURCE})
