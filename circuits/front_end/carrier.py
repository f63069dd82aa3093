"""The detector under a real carrier.

The whole pump needs some 100,000 cycles to settle. One pair of its devices needs a hundred, so
ngspice runs a pair at each amplitude and height in the pump, and those are stacked here. A strong
carrier treats the pump's two ends differently. It settles a short pump quickly, whose difference
from its own stack is added to the long one.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from behavioral.conditions import Conditions
from behavioral.front_end.design import ANTENNA_OHMS, FrontEnd, dbm_of, front_end_cells, watts_of
from behavioral.front_end.model import MAX_LEVEL_DBM
from behavioral.stimulus import Floats
from circuits.cell_circuit import cell_devices
from circuits.front_end.bench import PIVOTS, Bench
from circuits.front_end.chip import DETECTOR, ENVELOPE, PAD_NET, PUMP_PARTS, match_lines
from circuits.netlist.device import Device
from circuits.ngspice import NO_BYPASS, Waveforms, map_runs, simulate

WEAK = 6e-3
"""An amplitude, in volts, at which the pump still follows the square law."""
_AMPLITUDES = np.array([WEAK, 0.02, 0.045, 0.09, 0.17, 0.3])
_DEPTHS = np.array([0.0, 0.06, 0.12, 0.18, 0.25, 0.33, 0.43, 0.55])
"""How far below ground a pair's lower end lies."""
_STRONG = np.array([0.06, 0.13, 0.3, 0.7, 1.5, 2.4, 3.6, 5.5])
_QUIET = 0.025
"""Up to this amplitude a pump's ends are like its middle."""
_CLAMPING = 0.45, 2.4
"""Between these amplitudes its junctions take over, until its length adds nothing."""
_SHORT_PAIRS, _SHORT_CYCLES = 8, 200
_SLOW_CYCLES, _LINK = 2.0, 8.0
_PUMP_FARADS = 16e-15
_QUICKENING = 0.04
"""At this depth a channel conducts at least e times as well."""
_LEAST_LAW = 1e-4
_SLOW = 1e6
"""Enough of a carrier for the swinging gates' large capacitor."""
_STEPS_PER_CYCLE = 24
_TANK_STEPS = 64
"""A tank rings true only with this many."""
_CYCLES_READ, _RINGING_CYCLES = 4, 80
_SINKING = 1500
"""The cycles in which a pump sinks to where it loads the tank as it will in the end."""
_OPTIONS = f"{NO_BYPASS} {PIVOTS}"


Complexes = NDArray[np.complex128]


class Response(NamedTuple):
    """How far the output falls, and the load on the pad. The last axis is the amplitude."""

    drops: Floats
    admittances: Complexes


@dataclass(frozen=True)
class Pump:
    """What a pair of the pump's devices sees of the rest of the detector."""

    carrier: float
    conditions: Conditions
    gate: float
    """The gates' bias."""
    swing: float
    """The share of the carrier that reaches every other gate."""
    resistance: float
    """Of one device at rest."""
    wiring: float
    """The capacitance of the wires on a pair's moving net."""
    load: float
    """The capacitance on the pump's output."""

    def square_law(self) -> float:
        """The volts that one pair pumps for each squared volt of a weak carrier."""
        # Any frequency will do at which the channels do not load the capacitors.
        frequency = min(self.carrier, 4 / self._time_constant)
        lines = [_sine("rf", 0, WEAK, frequency), f"vgate gate 0 {self.gate}"]
        lines.append(_sine("swinging", self.gate, self.swing * WEAK, frequency))
        for number in range(3):
            ends = {"bottom": f"n{number}" if number else "0", "top": f"n{number + 1}"}
            lines += self._pair(f"p{number}", ends)
        waves = self._run(lines, ["v(n1)", "v(n2)"], frequency, 60 * self._time_constant)
        low, high = (_harmonic(waves, f"v(n{number})", frequency, 0).real for number in (1, 2))
        return (low - high) / WEAK**2

    def responses(self) -> tuple[Response, Response]:
        """Of one pair by depth and by amplitude, and of a short pump by strong amplitude."""
        gates = self.swinging_gates([*_AMPLITUDES, *_STRONG])
        weak, strong = gates[: len(_AMPLITUDES)], gates[len(_AMPLITUDES) :]
        rows = map_runs(lambda depth: self._row(depth, weak), _DEPTHS.tolist())
        pair = Response(*map(np.array, zip(*rows, strict=True)))
        own = self.in_the_pump(pair)
        starts = np.transpose([_stacked(own, k + 1, _STRONG).drops for k in range(_SHORT_PAIRS)])
        cases = list(zip(_STRONG, strong, starts, strict=True))
        shorts = map_runs(lambda case: self._short_pump(*case), cases)
        return pair, Response(*map(np.concatenate, zip(*shorts, strict=True)))

    def in_the_pump(self, pair: Response) -> Response:
        """With this chip's square law, since a slow pair was run between stiffer ends."""
        factor = self.square_law() * WEAK**2 / pair.drops[0, 0]
        return pair._replace(drops=pair.drops * np.where(self.is_slow(_DEPTHS), factor, 1)[:, None])

    def is_slow(self, depth: Any) -> Any:
        """Whether a pair's channels take so many cycles that its ends hardly swing."""
        return self._time_at(depth) * self.carrier > _SLOW_CYCLES

    def swinging_gates(self, amplitudes: Sequence[float]) -> list[float]:
        """Their mean voltage at each amplitude: the channel that biases them rectifies too."""
        passing = _detector_devices("detector", self.conditions)["xpass"]
        lines = [f"vgate gate 0 {self.gate}", f"vdd vdd 0 {self.conditions.supply}"]
        for at, amplitude in enumerate(amplitudes):
            lines += [_sine(f"a{at}", 0, self.swing * amplitude, _SLOW), f"c{at} a{at} s{at} 0.6p"]
            lines += [passing.line(f"s{at}", {"swinging": f"s{at}", "gate": "gate", "vdd": "vdd"})]
        saved = [f"v(s{at})" for at in range(len(amplitudes))]
        waves = self._run(lines, saved, _SLOW, 40 / _SLOW)
        return [_harmonic(waves, vector, _SLOW, 0).real for vector in saved]

    def _row(self, depth: float, gates: Sequence[float]) -> Response:
        """A quick pair swings with its neighbours, for which a capacitor across it stands.

        That capacitor adds a drop of its own, in inverse proportion to its size. Two sizes give
        the drop without it.
        """
        if self.is_slow(depth):
            return self._linked_row(depth, gates, 0.0)
        loose, tight = (self._linked_row(depth, gates, link) for link in (_LINK, 2 * _LINK))
        return tight._replace(drops=np.maximum(2 * tight.drops - loose.drops, 0.0))

    def _linked_row(self, depth: float, gates: Sequence[float], link: float) -> Response:
        lines, time = [], 11 * self._time_at(depth) * (link or 1)
        for at in range(len(gates)):
            lines += self._driven(at, f"b{at}", f"t{at}")
            if link:
                lines.append(f"clink{at} t{at} b{at} {link * _PUMP_FARADS}")
                lines.append(f".ic v(b{at})={-depth} v(t{at})={-depth}")
            else:
                lines.append(f"vb{at} b{at} 0 {-depth}")
        return self._response(lines, _AMPLITUDES, gates, time + 20 / self.carrier)

    def _short_pump(self, amplitude: float, gate: float, depths: Floats) -> Response:
        """It starts from its stack's `depths`, since a slow one would not get there in time."""
        nets = ["b0", *(f"n{k}" for k in range(1, _SHORT_PAIRS)), "t0"]
        lines = ["vb b0 0 0", f"cload t0 0 {self.load}"]
        for (bottom, top), depth in zip(pairwise(nets), depths, strict=True):
            lines += [*self._driven(0, bottom, top), f".ic v({top})={-depth}"]
        return self._response(lines, np.array([amplitude]), [gate], _SHORT_CYCLES / self.carrier)

    def _driven(self, at: int, bottom: str, top: str) -> list[str]:
        pins = {"rf": f"rf{at}", "swinging": f"g{at}", "bottom": bottom, "top": top}
        return self._pair(f"p{top}", pins)

    def _response(
        self, pumps: Sequence[str], amplitudes: Floats, gates: Sequence[float], time: float
    ) -> Response:
        """Each amplitude drives one of the pumps, which lies between the nets bN and tN."""
        lines = [f"vgate gate 0 {self.gate}", *pumps]
        for at, (amplitude, gate) in enumerate(zip(amplitudes, gates, strict=True)):
            lines += [_sine(f"rf{at}", 0, amplitude, self.carrier)]
            lines += [_sine(f"g{at}", gate, self.swing * amplitude, self.carrier)]
        vectors = "v(b{})", "v(t{})", "i(vrf{})", "i(vg{})"
        saved = [vector.format(at) for vector in vectors for at in range(len(gates))]
        waves = self._run(lines, saved, self.carrier, time)
        bottom, top, pumping, swinging = np.reshape(
            [_harmonic(waves, name, self.carrier, int(name[0] == "i")) for name in saved], (4, -1)
        )
        return Response((bottom - top).real, -(pumping + self.swing * swinging) / amplitudes)

    def _time_at(self, depth: Any) -> Any:
        return self._time_constant * np.exp(-depth / _QUICKENING)

    @property
    def _time_constant(self) -> float:
        return self.resistance * _PUMP_FARADS

    def _pair(self, name: str, pins: Mapping[str, str]) -> list[str]:
        nets = {pin: pin for pin in ("rf", "gate", "swinging")} | dict(pins)
        devices = _detector_devices("pump1", self.conditions)
        devices["cwire"] = replace(devices["cwire"], value=self.wiring)
        return [device.line(name, nets) for device in devices.values()]

    def _run(self, lines: list[str], saved: list[str], frequency: float, time: float) -> Waveforms:
        cycles = math.ceil(time * frequency) + _CYCLES_READ
        devices = _detector_devices("detector", self.conditions).values()
        cards = {d.card.name: d.card.text for d in devices if d.card}
        ending = [f".temp {self.conditions.temperature}", _OPTIONS, *_cycles(cycles, frequency)]
        saves = [f".save {vector}" for vector in saved]
        return simulate("\n".join(["pump", *lines, *cards.values(), *saves, *ending, ".end"]))


def level_curve(
    design: FrontEnd, pair: Response, short: Response, at_rest: complex
) -> tuple[Floats, Floats]:
    """Levels in dBm and the whole pump's drop at each.

    `at_rest` is the whole chip's admittance with no signal, to which the pairs add their changes.
    """
    pairs, amplitudes = design.detector["pairs"], np.geomspace(WEAK / 30, _STRONG[-1], 160)
    long, alike = _stacked(pair, pairs, amplitudes), _stacked(pair, _SHORT_PAIRS, _STRONG)

    def added(differences: Floats | Complexes) -> Floats:
        known = np.log([_QUIET, *_STRONG]), np.append(0, differences)
        return np.asarray(np.interp(np.log(amplitudes), *known))

    clamped = np.interp(np.log(amplitudes), np.log(_CLAMPING), [0, 1])
    drops = long.drops + added(short.drops - alike.drops)
    drops += clamped * (added(short.drops) - drops)
    admittances = at_rest + long.admittances - pairs * pair.admittances[0, 0]
    admittances += added(short.admittances - alike.admittances) * pairs / _SHORT_PAIRS
    levels = np.maximum.accumulate(dbm_of(amplitudes**2 / design.transfer(admittances)))
    wanted = np.arange(-90.0, MAX_LEVEL_DBM + 0.5, dtype=np.float64)
    logs = np.interp(wanted, levels, np.log(np.maximum.accumulate(drops)))
    return wanted, np.exp(logs + np.minimum(wanted - levels[0], 0) * math.log(10) / 10)


def _stacked(pair: Response, pairs: int, amplitudes: Floats) -> Response:
    from scipy.interpolate import PchipInterpolator

    amplitudes = np.minimum(amplitudes, _AMPLITUDES[-1])
    inside, (drops, admittances) = np.log(np.maximum(amplitudes, _AMPLITUDES[0])), pair
    # The conductance and the drop over the squared amplitude have logarithms that change slowly.
    laws = np.log(np.maximum(drops / _AMPLITUDES**2, _LEAST_LAW))
    fields = np.stack([laws, np.log(np.abs(admittances.real)), admittances.imag], axis=-1)
    fields = PchipInterpolator(np.log(_AMPLITUDES), fields, axis=1)(inside)
    by_depth = PchipInterpolator(_DEPTHS, fields, axis=0)
    depth, whole = np.zeros(len(amplitudes)), np.zeros(len(amplitudes), complex)
    for _ in range(pairs):
        law, conductance, susceptance = by_depth(depth.clip(0, _DEPTHS[-1])).diagonal()
        whole += np.exp(conductance) + 1j * susceptance
        depth += np.exp(law) * amplitudes**2
    return Response(depth, whole)


def carrier_run(bench: Bench, pump: Pump, level_dbm: float, duration: float) -> Waveforms:
    """The antenna, the match and the whole detector, with a carrier from time 0 on.

    It checks the `level_curve`. The swinging gates would take 20,000 cycles to find their mean, so
    they start from the one that the pad's amplitude in shorter runs gives.
    """
    design = bench.design
    (detector,) = (part for part in bench.flat.parts if part.name == DETECTOR)
    devices = tuple(d for d in detector.devices if d.path[0] in PUMP_PARTS)
    flat = replace(bench.flat, parts=(replace(detector, devices=devices),))
    amplitude = math.sqrt(8 * ANTENNA_OHMS * watts_of(level_dbm))
    sources = match_lines(design, f"sin(0 {amplitude} {design.carrier})")
    sources += [f"vgate {DETECTOR}.gate 0 {pump.gate}", f"cload {ENVELOPE} 0 {pump.load}"]
    step = 1 / (design.carrier * _TANK_STEPS)

    def run(swinging: float, time: float) -> Waveforms:
        ending = [_OPTIONS, f".ic v({DETECTOR}.swinging)={swinging}"]
        ending += [f".save v({ENVELOPE}) v({PAD_NET})", f".tran {step} {time} 0 {step}"]
        return bench.run(flat, sources, ending)

    swinging = pump.gate
    for time in (_RINGING_CYCLES / design.carrier, min(duration / 4, _SINKING / design.carrier)):
        waves = run(swinging, time)
        reached = abs(_harmonic(waves, f"v({PAD_NET})", design.carrier, 1))
        (swinging,) = pump.swinging_gates([reached])
    return run(swinging, duration)


def _detector_devices(subcircuit: str, conditions: Conditions) -> dict[str, Device]:
    cell = front_end_cells()["detector"]
    if subcircuit != cell.subckt:
        ports = dict.fromkeys(("top", "bottom", "rf", "gate", "swinging"), "level_in")
        cell = replace(cell, subckt=subcircuit, ports=ports, knobs={})  # type: ignore[arg-type]
    return {d.name.removesuffix(".m1"): d for d in cell_devices(cell, {}, conditions)}


def _sine(net: str, offset: float, amplitude: float, frequency: float) -> str:
    return f"v{net} {net} 0 sin({offset} {amplitude} {frequency})"


def _cycles(count: int, frequency: float) -> Sequence[str]:
    step = 1 / (frequency * _STEPS_PER_CYCLE)
    return [f".tran {step} {count / frequency} {(count - _CYCLES_READ - 1) / frequency} {step}"]


def _harmonic(waves: Waveforms, vector: str, frequency: float, order: int) -> complex:
    """The mean over the last cycles, or for order 1 the phasor against the sources' sine."""
    end = waves.time[-1]
    times = np.linspace(end - _CYCLES_READ / frequency, end, 64 * _CYCLES_READ, endpoint=False)
    weights = 2j * np.exp(-2j * np.pi * frequency * times) if order else 1.0
    return complex(np.mean(np.interp(times, waves.time, waves[vector]) * weights))
