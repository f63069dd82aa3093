"""Fitting a neuron's model, whatever its equations, to the circuit's steps of current."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from behavioral.batch import Batch
from behavioral.cells.cell import Cell
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Floats, Stimulus
from circuits.calibrate.bench import Bench, Parameters
from circuits.calibrate.fitting import Bounds, Fit, fit_batch
from circuits.calibrate.neuron import ONSET, Step, estimate, fast_steps

_SAMPLES = 120
_STIFFNESS = 3e-4
_RISE_WEIGHT = 0.3
"""An error in a spike's time adds up from spike to spike, and one in the rise does not."""
_FELT = 0.05
_LEAK_BOUNDS = {"i_leak": (1e-19, 1e-6), "u_leak": (0.01, 20.0), "g_leak": (1e-19, 1e-5)}
_MEMBRANE_INPUTS = ("mem_source", "mem_sink")


def check_neuron_model(cell: Cell) -> None:
    """Raise unless the model can be fitted, and can then take synapses."""
    model = cell.equations
    needs = {
        "a variable v": "v" in model.declarations,
        "a threshold": model.threshold,
        "a current_input": model.current_input,
        "the inputs mem_source and mem_sink": {*_MEMBRANE_INPUTS} <= {*model.inputs},
    }
    for what, present in needs.items():
        if not present:
            raise InputError(f"cell '{cell.name}': a neuron's model needs {what}")
    for name, (low, high) in cell.fit.items():
        if name not in model.parameters or not low < high:
            raise InputError(f"cell '{cell.name}': [fit] {name} must be a parameter, low to high")


def fit_neuron(bench: Bench, steps: Sequence[Step]) -> Fit:
    """Start from the values read off the waveforms, and match spike times and rises."""
    model = bench.cell.equations
    read = estimate(bench, steps)
    bounds = _standard_bounds(read, bench.supply)
    # The clamp knows a leak better than steps of current do, unless it slows the slowest of them.
    if read["i_leak"] + read["g_leak"] * read["v_th"] > _FELT * steps[-1].current:
        bounds |= _LEAK_BOUNDS
    bounds |= bench.cell.fit
    bounds = {name: limits for name, limits in bounds.items() if name in model.parameters}
    middles = {n: np.sqrt(lo * hi) if lo > 0 else (lo + hi) / 2 for n, (lo, hi) in bounds.items()}
    start = middles | dict(model.defaults) | {n: read[n] for n in model.parameters if n in read}
    if unknown := [name for name in model.parameters if name not in start]:
        raise bench.error(f"give the parameter '{unknown[0]}' a default, or bounds under [fit]")

    def fitted(equations: Model, free: Bounds, shown: Sequence[Step], rises: int) -> Fit:
        network = Network([Node("n", model="m", values=start)], inputs=(), models={"m": equations})

        def residuals(values: dict[str, Floats]) -> Floats:
            batch = Batch(values={f"n.{name}": column for name, column in values.items()})
            return np.hstack([_misfit(network, batch, s, read["v_th"], rises) for s in shown])

        return fit_batch(residuals, start, free, dict.fromkeys(read, _STIFFNESS))

    # From a blind start a model may not fire at all, and spike times then point nowhere. So what
    # could not be read off is first fitted to the first rise, with the threshold out of reach.
    if blind := {name: limits for name, limits in bounds.items() if name not in read}:
        silent = replace(model, threshold="v > 1000*volt", advance={}, next_crossing=None)
        start |= fitted(silent, blind, steps, rises=1).values
    # A model with no term for the sense lag would bend its other parameters to the fast steps.
    fast = fast_steps(bench, steps[0]) if "haste" in bounds else []
    fit = fitted(model, bounds, [*steps, *fast], rises=2)
    known = {name: value for name, value in start.items() if name in read}
    return Fit(known | fit.values, fit.at_bounds)


def _standard_bounds(read: Parameters, supply: float) -> dict[str, tuple[float, float]]:
    return {
        "c_mem": (read["c_mem"] / 3, read["c_mem"] * 3),
        "v_th": (0.02, supply),
        "v_over": (1e-6, supply / 2),
        "ease": (1e-4, 10.0),
        "haste": (1e-5, 10.0),
        "v_reset": (-supply / 2, supply),
        "t_latency": (1e-9, 1e-3),
        "t_refractory": (1e-9, 2e-3),
    }


def _misfit(network: Network, batch: Batch, step: Step, threshold: float, rises: int) -> Floats:
    """Errors of the spike times, in intervals, and of the first rises, in thresholds."""
    duration = float(step.spikes[2])
    recording = NumbaEngine(threads=1).run_batch(
        network,
        Stimulus(currents=[Current.constant("n", step.current, ONSET)]),
        duration,
        batch,
        record=["n.v"],
        sample_interval=duration / _SAMPLES,
        max_spikes=1000,
    )
    members, times = recording.spikes_of("n")
    spikes = np.array([[*times[members == k], duration, duration][:2] for k in range(batch.size)])
    phase = np.interp(recording.times, [0, *step.spikes[:3]], range(4))
    rising = (phase < rises) & (np.abs(phase % 1 - 0.5) < 0.35)
    voltages = recording.traces["n.v"][:, rising] - step.voltage(recording.times[rising])
    voltages = np.nan_to_num(voltages / threshold, nan=1.0) / np.sqrt(rising.sum() / 2)
    return np.hstack([(spikes - step.spikes[:2]) / step.interval, _RISE_WEIGHT * voltages])
