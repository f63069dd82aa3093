"""Traits of a MOSFET that are measured only for the runs that need them: mismatch and noise."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from behavioral.stimulus import Floats
from circuits.fastspice.records import ELECTRON, NOISE_CURRENTS
from circuits.fastspice.sweeps import device_lines, polarity
from circuits.netlist.device import Device
from circuits.ngspice import Waveforms, simulate

_SHIFT = 0.01
_SATURATED = 0.4
_AMPS_PER_SQUARE = 1e-10
"""A current below threshold."""
_OPTIONS = ".options reltol=1e-7 abstol=1e-20 bypass=0"


def shift_gains(units: Sequence[Device], temperature: float) -> list[dict[str, Any]]:
    """How the current's logarithm moves, per volt of ``delvto``, when the gate follows that shift.

    The threshold also enters the mobility, so a shifted device is not quite a shifted table.
    """
    gains = []
    for unit in units:
        (gate,), amps = _gates_for(unit, temperature, np.array([_weak_current(unit)])), []
        for shift in (-_SHIFT, _SHIFT):
            moved = {**unit.parameters, "delvto": unit.parameters.get("delvto", 0.0) + shift}
            waves = _bench(replace(unit, parameters=moved), temperature, gate + shift, ".op")
            amps.append(waves["i(vd)"][0])
        gains.append({"gain": math.log(amps[1] / amps[0]) / (2 * _SHIFT)})
    return gains


def noise_levels(units: Sequence[Device], temperature: float) -> list[dict[str, Any]]:
    """What the model says of its noise in saturation.

    `white` is a share of the shot noise, at each of `NOISE_CURRENTS`. The flicker noise is a
    voltage at the gate, with a `density` in V²/Hz at 1 Hz, and an `exponent`.
    """
    levels = []
    for unit in units:
        currents = np.array([_weak_current(unit), *NOISE_CURRENTS])
        weak, *gates = _gates_for(unit, temperature, currents)
        slow = _bench(unit, temperature, weak, ".noise v(amps) vg dec 1 1e-3 1e-1")
        first, middle, last = slow["inoise_spectrum"][:3] ** 2
        density, exponent = 0.0, 1.0
        # The differences between decades leave the white noise out.
        if first - middle > 1e-3 * first:
            exponent = math.log10((first - middle) / (middle - last))
            density = (first - middle) / (1e3**exponent - 1e2**exponent)
        white = []
        for gate, amps in zip(gates, NOISE_CURRENTS, strict=True):
            fast = _bench(unit, temperature, gate, ".noise v(amps) vg dec 1 1e7 1e8")
            lower, higher = fast["onoise_spectrum"][:2] ** 2
            flicker = max(lower - higher, 0.0) / (1 - 10**-exponent)
            white.append((lower - flicker) / (2 * ELECTRON * amps))
        levels.append({"density": density, "exponent": exponent, "white": np.array(white)})
    return levels


def _weak_current(unit: Device) -> float:
    return _AMPS_PER_SQUARE * unit.parameters.get("w", 1.0) / unit.parameters.get("l", 1.0)


def _gates_for(unit: Device, temperature: float, currents: Floats) -> Floats:
    """The gate voltages at which a saturated channel carries these currents."""
    sign = polarity(unit)
    waves = _bench(unit, temperature, 0.0, f".dc vg {-sign} {2 * sign} {0.01 * sign}")
    amps = np.maximum.accumulate(np.maximum(sign * waves["i(vs)"], 1e-30))
    return np.asarray(np.interp(np.log(currents), np.log(amps), waves["v(g)"]))


def _bench(unit: Device, temperature: float, gate: float, analysis: str) -> Waveforms:
    """The device in saturation. The voltage of the net `amps` is its drain current."""
    lines = [f"vg g 0 dc {gate:.9f} ac 1", f"vd d 0 {_SATURATED * polarity(unit)}", "vs s 0 0"]
    lines += ["h1 amps 0 vd 1", *device_lines(unit, 0, ["d", "g", "s", "0"])]
    return simulate("\n".join(["trait", *lines, f".temp {temperature}", _OPTIONS, analysis]))
