"""The detector under a real carrier.

The whole pump needs some 100,000 cycles to settle. One pair of its devices needs a hundred, so
ngspice runs a pair at each amplitude and height in the pump, and those are stacked here.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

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
from circuits.ngspice import TOLERANCES, Waveforms, simulate

WEAK = 6e-3
"""An amplitude, in volts, at which the pump still follows the square law."""
_AMPLITUDES = np.array([WEAK, 0.02, 0.045, 0.09, 0.17, 0.3, 0.55, 1.0])
_DEPTHS = np.array([0.0, 0.06, 0.12, 0.18, 0.25, 0.33, 0.43, 0.55])
"""How far below ground a pair's lower end lies."""
_PUMP_FARADS = 16e-15
_QUICKENING = 0.04
"""At this depth a channel conducts at least e times as well."""
_SLOW = 1e6
"""Enough of a carrier for the swinging gates' large capacitor."""
_STEPS_PER_CYCLE = 16
_CYCLES_READ = 4
_OPTIONS = f"{TOLERANCES.replace('bypass=1', 'bypass=0')} {PIVOTS}"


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

    def table(self) -> tuple[Floats, NDArray[np.complex128]]:
        """A pair's drop and its admittance, by depth and by amplitude."""
        gates = self._swinging_gates()
        drops, admittances = zip(*(self._row(depth, gates) for depth in _DEPTHS), strict=True)
        return np.array(drops), np.array(admittances)

    def _swinging_gates(self) -> list[float]:
        """Their mean voltage at each amplitude: the channel that biases them rectifies too."""
        passing = _detector_devices("detector", self.conditions)["xpass"]
        lines = [f"vgate gate 0 {self.gate}", f"vdd vdd 0 {self.conditions.supply}"]
        for at, amplitude in enumerate(_AMPLITUDES):
            lines += [_sine(f"a{at}", 0, self.swing * amplitude, _SLOW), f"c{at} a{at} s{at} 0.6p"]
            lines += [passing.line(f"s{at}", {"swinging": f"s{at}", "gate": "gate", "vdd": "vdd"})]
        saved = [f"v(s{at})" for at in range(len(_AMPLITUDES))]
        waves = self._run(lines, saved, _SLOW, 40 / _SLOW)
        return [_harmonic(waves, vector, _SLOW, 0).real for vector in saved]

    def _row(self, depth: float, gates: Sequence[float]) -> tuple[Floats, NDArray[np.complex128]]:
        lines = [f"vgate gate 0 {self.gate}", f"vbottom bottom 0 {-depth}"]
        for at, (amplitude, gate) in enumerate(zip(_AMPLITUDES, gates, strict=True)):
            lines += [_sine(f"rf{at}", 0, amplitude, self.carrier)]
            lines += [_sine(f"g{at}", gate, self.swing * amplitude, self.carrier)]
            pins = {"rf": f"rf{at}", "swinging": f"g{at}", "bottom": "bottom", "top": f"t{at}"}
            lines += self._pair(f"p{at}", pins)
        vectors = "v(t{})", "i(vrf{})", "i(vg{})"
        saved = [vector.format(at) for vector in vectors for at in range(len(gates))]
        settling = 11 * self._time_constant * math.exp(-depth / _QUICKENING) + 20 / self.carrier
        waves = self._run(lines, saved, self.carrier, settling)
        top, pumping, swinging = np.reshape(
            [_harmonic(waves, name, self.carrier, int(name[0] == "i")) for name in saved], (3, -1)
        )
        return -top.real - depth, -(pumping + self.swing * swinging) / _AMPLITUDES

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


def stacked(
    design: FrontEnd, drops: Floats, admittances: NDArray[np.complex128], at_rest: complex
) -> tuple[Floats, Floats]:
    """Levels in dBm and the whole pump's drop at each, from a pair's table.

    `at_rest` is the whole chip's admittance with no signal, to which the pairs add their changes.
    """
    from scipy.interpolate import PchipInterpolator

    amplitudes = np.geomspace(_AMPLITUDES[0] / 30, _AMPLITUDES[-1], 120)
    inside = np.log(np.maximum(amplitudes, _AMPLITUDES[0]))
    # The drop over the squared amplitude, and the conductance's logarithm, change slowly.
    fields = np.stack(
        [drops / _AMPLITUDES**2, np.log(np.abs(admittances.real)), admittances.imag], axis=-1
    )
    fields = PchipInterpolator(np.log(_AMPLITUDES), fields, axis=1)(inside)
    by_depth = PchipInterpolator(_DEPTHS, fields, axis=0)
    depth, whole = np.zeros(len(amplitudes)), np.full(len(amplitudes), at_rest)
    for _ in range(design.detector["pairs"]):
        law, conductance, susceptance = by_depth(depth.clip(0, _DEPTHS[-1])).diagonal()
        whole += np.exp(conductance) + 1j * susceptance - admittances[0, 0]
        depth += law * amplitudes**2
    levels = np.maximum.accumulate(dbm_of(amplitudes**2 / design.transfer(whole)))
    wanted = np.arange(-90.0, MAX_LEVEL_DBM + 0.5, dtype=np.float64)
    logs = np.interp(wanted, levels, np.log(np.maximum.accumulate(depth)))
    return wanted, np.exp(logs + np.minimum(wanted - levels[0], 0) * math.log(10) / 10)


def carrier_run(bench: Bench, level_dbm: float, duration: float) -> Waveforms:
    """The antenna, the match and the whole detector, with a carrier from time 0 on.

    It checks the stacked pairs. Its cost grows with the cube of the pump's length.
    """
    design = bench.design
    (detector,) = (part for part in bench.flat.parts if part.name == DETECTOR)
    pump = tuple(d for d in detector.devices if d.path[0] in PUMP_PARTS)
    flat = replace(bench.flat, parts=(replace(detector, devices=pump),))
    amplitude = math.sqrt(8 * ANTENNA_OHMS * watts_of(level_dbm))
    sources = match_lines(design, f"sin(0 {amplitude} {design.carrier})")
    gate = f"{DETECTOR}.gate"
    sources.append(f"vgate {gate} 0 {bench.rest[gate]}")
    # The tank rings true only with many steps in a cycle.
    step = 1 / (design.carrier * 4 * _STEPS_PER_CYCLE)
    ending = [_OPTIONS, f".save v({ENVELOPE}) v({PAD_NET})", f".tran {step} {duration} 0 {step}"]
    return bench.run(flat, sources, ending)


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
