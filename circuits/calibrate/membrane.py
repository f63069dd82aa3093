"""Measuring what attaches to a membrane, with the membrane held by a voltage clamp."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import curve_fit

from circuits.calibrate.bench import Bench, Parameters, transient

MEMBRANE_SWING = 0.32
"""From rest to about a neuron's threshold."""
CLAMP = MEMBRANE_SWING / 2
_SWEEP_TIME = 10e-6


def measure_leak(bench: Bench) -> Parameters:
    """A constant sink."""
    static = bench.static_power(bench.run(".op", {bench.net("to_membrane"): "0"}))
    return {**measure_sink(bench, {}), "c_load": measure_load(bench), "p_static": static}


def measure_drive(bench: Bench) -> Parameters:
    """A constant source."""
    net = bench.net("to_membrane")
    waves = bench.run(".op", {net: f"{CLAMP}"})
    return {
        "i_syn": float(waves[f"i(v{net})"][0]),
        "c_load": measure_load(bench),
        "p_static": bench.static_power(waves),
    }


def measure_sink(bench: Bench, sources: Mapping[str, str]) -> Parameters:
    """Fit ``i_syn * (1 - exp(-v/u_sat))`` to the current drawn from the membrane."""
    net = bench.net("to_membrane")
    waves = bench.run(f".dc v{net} 0 {MEMBRANE_SWING} 0.005", {**sources, net: "0"})
    drawn = -waves[f"i(v{net})"]
    if drawn[-1] <= 0:
        raise bench.error("it draws no current from the membrane")
    (scale, u_sat), _ = curve_fit(
        lambda v, scale, u: -scale * np.expm1(-v / u),
        waves[f"v({net})"],
        drawn / drawn[-1],
        p0=(1.0, 0.03),
        # Every excursion passes through low voltages, and few reach the threshold.
        sigma=(1.02 - waves[f"v({net})"] / MEMBRANE_SWING) ** -0.5,
    )
    return {"i_syn": float(scale * drawn[-1]), "u_sat": float(u_sat)}


def measure_load(bench: Bench, swing: float = MEMBRANE_SWING) -> float:
    """The mean capacitance of the membrane pin. Sweeping up and down cancels conduction."""
    net = bench.net("to_membrane", "membrane")
    sweep = f"pwl(0 0 {_SWEEP_TIME} {swing} {2 * _SWEEP_TIME} 0)"
    waves = bench.run(transient(2 * _SWEEP_TIME, 60), {net: sweep})
    up = waves.integral(f"i(v{net})", 0, _SWEEP_TIME)
    down = waves.integral(f"i(v{net})", _SWEEP_TIME)
    return (down - up) / (2 * swing)
