"""Measuring a neuron of any topology: its response to steps of current."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from behavioral.errors import CalibrationError
from circuits.calibrate.bench import Bench, Parameters, transient
from circuits.calibrate.membrane import measure_leakage, measure_load
from circuits.ngspice import Waveforms

ONSET = 1e-6
_INTERVALS = (0.15e-3, 0.7e-3, 4e-3, 20e-3)
"""The currents are chosen to fire about this often."""
_FAST_INTERVALS = (55e-6, 18e-6)
_SCOUT_TIME = 20e-3
_SPIKES = 3
_LOGIC_DELAY, _EASE, _HASTE = 0.3e-6, 0.3, 0.05
"""Too small to read apart from the overshoot; the fit starts here."""


@dataclass(frozen=True)
class Step:
    """The response to a constant current from `ONSET` on."""

    current: float
    waves: Waveforms
    membrane: np.ndarray
    spikes: np.ndarray

    @property
    def interval(self) -> float:
        return float(self.spikes[2] - self.spikes[1])

    def voltage(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(times, self.waves.time, self.membrane))


def current_step(bench: Bench, current: float, interval: float) -> Step:
    """Run until three spikes have come; `interval` is a guess at their spacing."""
    membrane, axon = bench.net("membrane"), bench.net("spike_out")
    source = f"iin vdd {membrane} pwl(0 0 {ONSET / 2} 0 {1.5 * ONSET} {current})"
    for patience in (1, 4, 16):
        waves = bench.run(transient(patience * (_SPIKES + 0.6) * interval, 150), {}, source)
        spikes = waves.crossings(f"v({axon})", bench.supply / 2)
        if len(spikes) >= _SPIKES:
            return Step(current, waves, waves[f"v({membrane})"], spikes)
    if waves[f"v({axon})"][-1] > bench.supply / 2:
        raise bench.error(f"its output sticks high at an input of {current:.3g} A")
    raise bench.error(f"it does not keep spiking at an input of {current:.3g} A")


def current_steps(bench: Bench, intervals: Sequence[float] = _INTERVALS) -> list[Step]:
    """Steps that fire at about these intervals, found from a slow clamp of the membrane."""
    membrane, axon = bench.net("membrane"), bench.net("spike_out")
    waves = bench.run(transient(_SCOUT_TIME), {membrane: f"pwl(0 0 {_SCOUT_TIME} {bench.supply})"})
    fired = waves.crossings(f"v({axon})", bench.supply / 2)
    if not len(fired):
        raise bench.error(
            f"it never spikes: its output does not rise through {bench.supply / 2:g} V as the "
            f"membrane goes from 0 to {bench.supply:g} V"
        )
    threshold = bench.supply * fired[0] / _SCOUT_TIME
    capacitance = measure_load(bench, threshold / 2)
    drawn = np.interp(0.85 * fired[0], waves.time, -waves[f"i(v{membrane})"])
    leak = max(drawn - capacitance * bench.supply / _SCOUT_TIME, 0.0)
    charge = capacitance * threshold
    currents = [1.5 * leak + charge / interval for interval in intervals]
    return [current_step(bench, current, charge / (current - leak)) for current in currents]


def fast_steps(bench: Bench, quickest: Step) -> list[Step]:
    """Steps so strong that the spike's width is much of the interval, if the neuron follows."""
    steps = []
    for interval in _FAST_INTERVALS:
        try:
            step = current_step(bench, quickest.current * quickest.interval / interval, interval)
        except CalibrationError:
            break
        if step.interval > 2 * interval:
            break
        steps.append(step)
    return steps


def measure_neuron(bench: Bench) -> Parameters:
    """Parameters read straight off the waveforms."""
    return estimate(bench, current_steps(bench))


def estimate(bench: Bench, steps: Sequence[Step]) -> Parameters:
    """The axon-hillock model's parameters, from the straight parts of each rise."""
    slopes, peaks, troughs, rows, currents = [], [], [], [], []
    for step in steps:
        before, after = step.spikes[1:3]
        times = before + step.interval * np.linspace(0.2, 0.9, 30)
        voltage = step.voltage(times)
        slopes.append((voltage[-1] - voltage[0]) / (times[-1] - times[0]))
        peaks.append(np.polyval(np.polyfit(times[-12:] - after, voltage[-12:], 1), 0))
        troughs.append(np.polyval(np.polyfit(times[:12] - before, voltage[:12], 1), 0))
        rows.append([slopes[-1] / step.current, voltage.mean() / step.current])
        currents.append(step.current)
    # A faster rise overshoots the threshold further, and restarts as late as the spike is wide.
    v_over, v_th = np.polyfit(np.sqrt(np.abs(slopes) / 1e3), peaks, 1)
    minus_width, v_reset = np.polyfit(slopes, troughs, 1)
    scale = np.abs(rows).max(axis=0)
    c_mem, _ = np.linalg.lstsq(np.array(rows) / scale, np.ones(len(rows)))[0] / scale
    leakage = measure_leakage(bench, 0.85 * v_th)
    return {
        "c_mem": c_mem,
        "i_leak": leakage.at_knee,
        "u_leak": leakage.u,
        "g_leak": leakage.slope,
        "v_th": v_th,
        "v_reset": v_reset,
        "v_over": max(v_over, 1e-4),
        "ease": _EASE,
        "haste": _HASTE,
        "t_latency": _LOGIC_DELAY,
        "t_refractory": max(-minus_width, 1e-8),
        **_energy(bench, steps, v_th),
        **bench.ambient,
    }


def _energy(bench: Bench, steps: Sequence[Step], v_th: float) -> Parameters:
    """Split each cycle's energy into a part per spike and a crowbar current that grows with v."""
    slowest = steps[-1]
    times = slowest.spikes[1] + slowest.interval * np.linspace(0.6, 0.9, 20)
    static = bench.static_power(slowest.waves)
    drawn = -np.interp(times, slowest.waves.time, slowest.waves["i(vdd)"])
    crowbar = np.maximum(drawn - slowest.current - static / bench.supply, 1e-16)
    u_crowbar = 1 / np.clip(np.polyfit(slowest.voltage(times), np.log(crowbar), 1)[0], 1, 100)
    exposures, energies = [], []
    for step in steps:
        # From the middle of one rise to the middle of the next.
        start = (step.spikes[0] + step.spikes[1]) / 2
        times = start + step.interval * np.linspace(0, 1, 4000)
        below = step.voltage(times) - v_th
        exposures.append(np.mean(np.exp(np.minimum(below, 0) / u_crowbar)))
        exposures[-1] *= bench.supply * step.interval
        spent = bench.energy(step.waves, start, start + step.interval)
        energies.append(spent - bench.supply * step.current * step.interval)
    i_crowbar, e_spike = np.polyfit(exposures, energies, 1, w=1 / np.abs(energies))
    return {
        "p_static": static,
        "e_spike": e_spike,
        "i_crowbar": max(i_crowbar, 0.0),
        "u_crowbar": u_crowbar,
    }
