"""Measuring what attaches to a membrane, with the membrane held by a voltage clamp."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import curve_fit

from circuits.calibrate.bench import Bench, Parameters, transient
from circuits.ngspice import Waveforms

MEMBRANE_SWING = 0.32
"""From rest to about a neuron's threshold."""
CLAMP = MEMBRANE_SWING / 2
_SWEEP_TIME = 10e-6
MEMBRANE_PACE = 2e-3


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
    """Fit ``i_syn * (1 - exp(-v/u_sat))`` to the current drawn from the membrane.

    The clamp moves at a membrane's pace, because a moving drain lifts the shared gate voltage.
    The mean of the way up and the way down leaves out the capacitance.
    """
    net = bench.net("to_membrane")
    waves = _sweep(bench, net, MEMBRANE_SWING, MEMBRANE_PACE, sources)
    shares = np.linspace(0.02, 0.98, 49)
    up, down = (
        np.interp(MEMBRANE_PACE * times, waves.time, waves[f"i(v{net})"])
        for times in (shares, 2 - shares)
    )
    drawn = -(up + down) / 2
    if drawn[-1] <= 0:
        raise bench.error("it draws no current from the membrane")
    (scale, u_sat), _ = curve_fit(
        lambda v, scale, u: -scale * np.expm1(-v / u),
        shares * MEMBRANE_SWING,
        drawn / drawn[-1],
        p0=(1.0, 0.03),
        # Every excursion passes through low voltages, and few reach the threshold.
        sigma=(1 - shares) ** -0.25,
    )
    return {"i_syn": float(scale * drawn[-1]), "u_sat": float(u_sat)}


def measure_load(bench: Bench, swing: float = MEMBRANE_SWING, time: float = _SWEEP_TIME) -> float:
    """The mean capacitance of the membrane pin. Sweeping up and down cancels conduction."""
    net = bench.net("to_membrane", "membrane")
    waves = _sweep(bench, net, swing, time, {})
    up = waves.integral(f"i(v{net})", 0, time)
    down = waves.integral(f"i(v{net})", time)
    return (down - up) / (2 * swing)


def _sweep(
    bench: Bench, net: str, swing: float, time: float, sources: Mapping[str, str]
) -> Waveforms:
    clamp = f"pwl(0 0 {time} {swing} {2 * time} 0)"
    return bench.run(transient(2 * time), {**sources, net: clamp})
