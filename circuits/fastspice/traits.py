"""Two traits of a MOSFET that are measured only for the runs that need them."""

import math
from collections.abc import Sequence

import numpy as np

from circuits.fastspice.sweeps import device_lines, polarity
from circuits.netlist.device import Device
from circuits.ngspice import Waveforms, simulate

_SHIFT = 0.01
_AMPS_PER_SQUARE = 1e-10
_OPTIONS = ".options reltol=1e-7 abstol=1e-20 bypass=0"
_FREQUENCIES = 1e-3, 1e-1


def shift_gains(units: Sequence[Device], temperature: float) -> list[dict[str, np.ndarray]]:
    """How the current's logarithm moves, per volt of ``delvto``, when the gate follows that shift.

    The threshold also enters the mobility, so a shifted device is not quite a shifted table.
    """
    gains = []
    for unit in units:
        gate = float(_bench(unit, temperature, ".op")["v(g)"][0])
        lines = []
        for number, shift in enumerate((-_SHIFT, _SHIFT)):
            shifted = unit.parameters.get("delvto", 0.0) + shift
            device = Device(unit.path, (), None, unit.card, {**unit.parameters, "delvto": shifted})
            lines += device_lines(device, number, [f"d{number}", f"g{number}", "0", "0"])
            lines += [f"vd{number} d{number} 0 {0.3 * polarity(unit)}"]
            lines += [f"vg{number} g{number} 0 {gate + shift:.9f}"]
        deck = ["shift", *dict.fromkeys(lines), f".temp {temperature}", _OPTIONS, ".op"]
        waves = simulate("\n".join(deck))
        ratio = waves["i(vd1)"][0] / waves["i(vd0)"][0]
        gains.append({"gain": np.array(math.log(ratio) / (2 * _SHIFT))})
    return gains


def flicker_levels(units: Sequence[Device], temperature: float) -> list[dict[str, np.ndarray]]:
    """The model's flicker noise as a voltage at the gate: V²/Hz at 1 Hz, and its exponent."""
    levels = []
    low, high = _FREQUENCIES
    for unit in units:
        waves = _bench(unit, temperature, f".noise v(g) ibias dec 1 {low} {high}")
        first, middle, last = waves["onoise_spectrum"][:3] ** 2
        # The differences between decades leave the white noise out.
        if first - middle > 1e-3 * first:
            exponent = math.log10((first - middle) / (middle - last))
            density = (first - middle) / (low**-exponent * (1 - 10**-exponent))
        else:
            density, exponent = 0.0, 1.0
        levels.append({"density": np.array(density), "exponent": np.array(exponent)})
    return levels


def _bench(unit: Device, temperature: float, analysis: str) -> Waveforms:
    """The device with its gate on its drain, at a current below threshold."""
    size = unit.parameters
    amps = polarity(unit) * _AMPS_PER_SQUARE * size.get("w", 1.0) / size.get("l", 1.0)
    lines = [f"ibias 0 g dc {amps:.6g} ac 1", *device_lines(unit, 0, ["g", "g", "0", "0"])]
    return simulate("\n".join(["trait", *lines, f".temp {temperature}", _OPTIONS, analysis]))
