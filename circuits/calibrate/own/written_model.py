"""Fitting the `[fit]` parameters of a model that a user wrote, for any kind of cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from behavioral.batch import Batch
from behavioral.calibration import Calibration, to_models
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import Cell
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.model import Model
from behavioral.numba_engine import NumbaEngine
from behavioral.progress import Progress
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.calibrate.fitting import Fit, fit_batch
from circuits.calibrate.own.bench import NODE
from circuits.calibrate.own.finder import grid_points
from circuits.calibrate.own.partners import with_entry
from circuits.calibrate.own.reference import on_fastspice
from circuits.calibrate.own.score import try_model, with_model_names
from circuits.calibrate.own.shifts import rounded
from circuits.calibrate.own.trials import KINDS, Trial, draw_trial

_SEEDS = range(200, 200 + len(KINDS))
_SAMPLES, _GUESSES = 200, 48
_Runs = Sequence[tuple[Trial, Recording]]


def check_written_model(cell: Cell) -> None:
    """Raise unless the model can stand for a cell with these ports."""
    model, has_input = cell.equations, cell.ports_of("membrane", "voltage_in")
    needs = {
        "a threshold": model.threshold or not cell.ports_of("spike_out"),
        "a current_input": model.current_input or not has_input,
        "outputs": model.outputs or not cell.ports_of("to_membrane"),
        **{
            f"an on_spike rule for {port}": port in model.on_spike
            for port in cell.ports_of("spike_in")
        },
        **{f"the variable {name} of [probes]": name in model.declarations for name in cell.probes},
    }
    for what, is_met in needs.items():
        if not is_met:
            raise InputError(f"cell '{cell.name}': its model needs {what}")
    for name, (low, high) in cell.fit.items():
        if name not in model.parameters or not low < high:
            raise InputError(f"cell '{cell.name}': [fit] {name} must be a parameter, low to high")


def first_guess(cell: Cell, conditions: Conditions) -> CellCalibration:
    """The model at its defaults, or in the middle of its bounds. A knob sets its namesake."""
    model = cell.equations
    grid = {
        name: sorted({*rounded(np.geomspace(knob.min, knob.max, knob.points), 12)})
        for name, knob in cell.knobs.items()
    }
    middles = {n: np.sqrt(lo * hi) if lo > 0 else (lo + hi) / 2 for n, (lo, hi) in cell.fit.items()}
    given = {"v_dd": conditions.supply, **dict.fromkeys(_energy_units(cell), 0.0)}
    points = [given | middles | dict(model.defaults) | knobs for knobs in grid_points(grid)]
    if unknown := [name for name in model.parameters if name not in points[0]]:
        raise InputError(
            f"cell '{cell.name}': give the parameter '{unknown[0]}' a default, "
            "or bounds under [fit]"
        )
    parameters = {name: [float(point[name]) for point in points] for name in model.parameters}
    return CellCalibration(cell, netlist_hash(cell, conditions.process), grid, parameters)


def fit_written_model(
    start: CellCalibration, others: Calibration, progress: Progress
) -> CellCalibration:
    """At each grid point, match the spikes and traces of one trial of each kind, on fastspice."""
    cell, size = start.cell, start.size
    start = _metered(start, others.conditions)
    points = [
        {
            **start.cell.equations.defaults,
            **{name: each[k] for name, each in start.parameters.items()},
        }
        for k in range(size)
    ]
    last, at_bounds = None, set(start.at_bounds) - set(cell.fit)

    def entry() -> CellCalibration:
        parameters = {name: rounded([point[name] for point in points], 7) for name in points[0]}
        return replace(start, parameters=parameters, at_bounds=sorted(at_bounds))

    for number, knobs in enumerate(grid_points(start.grid)):
        progress(f"fitting {cell.name}", number, size)
        trials = [draw_trial(cell, others, seed, knobs) for seed in _SEEDS]
        runs = [(trial, on_fastspice(trial, cell, others)) for trial in trials]
        if cell.fit:
            last, touching = _fitted(runs, with_entry(others, entry()), cell, points[number], last)
            points[number] |= last
            at_bounds |= set(touching)
        free = [name for name in _energy_units(cell) if name not in cell.fit]
        points[number] |= dict.fromkeys(free, 0.0)
        points[number] |= _energies(runs, with_entry(others, entry()), free)
    progress(f"fitting {cell.name}", size, size)
    return entry()


def _energy_units(cell: Cell) -> dict[str, str]:
    events = [*cell.ports_of("spike_in"), *["spike"] * bool(cell.ports_of("spike_out"))]
    return {"p_static": "watt"} | {f"e_{event}": "joule" for event in events}


def _metered(entry: CellCalibration, conditions: Conditions) -> CellCalibration:
    """With the parameters of energy and the power of its current, where it lacks them."""
    cell, model = entry.cell, entry.cell.equations
    added = {
        name: unit for name, unit in _energy_units(cell).items() if name not in model.declarations
    }
    equations = "\n".join(
        [model.equations, *(f"{n} : {unit} (constant)" for n, unit in added.items())]
    )
    model = replace(
        model, equations=equations, power=model.power or _power(cell, model, conditions)
    )
    parameters = {**entry.parameters, **{name: [0.0] * entry.size for name in added}}
    return replace(entry, cell=replace(cell, model=model), parameters=parameters)


def _power(cell: Cell, model: Model, conditions: Conditions) -> str | None:
    amps = model.outputs.get("current", model.outputs.get("source"))
    if cell.ports_of("membrane") and not cell.ports_of("voltage_in"):
        amps = model.current_input
    return amps and f"{conditions.supply:g}*volt*clip({amps}, 0*amp, inf*amp)"


def _fitted(
    runs: _Runs,
    calibration: Calibration,
    cell: Cell,
    start: Mapping[str, float],
    last: Mapping[str, float] | None,
) -> Fit:
    """From the best of the given values, the last point's, and some drawn within the bounds."""
    engine = NumbaEngine(tolerance=1e-7)
    jobs = [
        (t, to_models(t.network, calibration), with_model_names(t, run, calibration))
        for t, run in runs
    ]

    def residuals(values: dict[str, Floats]) -> Floats:
        batch, rows = Batch(values={f"{NODE}.{name}": each for name, each in values.items()}), []
        for trial, network, measured in jobs:
            spikes = measured.spikes[NODE] if cell.ports_of("spike_out") else None
            run = engine.run_batch(
                *(network, trial.stimulus, trial.duration, batch),
                record=list(measured.traces),
                sample_interval=trial.duration / _SAMPLES,
                max_spikes=20 * measured.counts[NODE] + 1000,
            )
            for name, trace in measured.traces.items():
                wanted = np.interp(run.times, measured.times, trace)
                until = (
                    np.append(spikes, np.inf)[0]
                    if spikes is not None and name == f"{NODE}.v"
                    else np.inf
                )
                misses = (run.traces[name] - wanted) / max(np.ptp(trace), 0.03)
                rows.append(np.nan_to_num(misses[:, run.times < 0.97 * until], nan=1.0) / 4)
            if spikes is not None and len(spikes):
                members, times = run.spikes_of(NODE)
                phases = [_phase(times[members == k], run.times) for k in range(batch.size)]
                rows.append((phases - _phase(spikes, run.times)) / np.sqrt(len(spikes)) / 4)
        return np.hstack(rows)

    low, high = np.array(list(cell.fit.values())).T
    shares = np.random.default_rng(0).random((_GUESSES if last is None else 0, len(low)))
    drawn = np.where(
        low > 0,
        low * np.abs(high / np.where(low > 0, low, 1)) ** shares,
        low + (high - low) * shares,
    )
    known = [[each[name] for name in cell.fit] for each in (start, last or start)]
    guesses = np.clip([*known, *drawn], low, high)
    errors = np.abs(residuals(dict(zip(cell.fit, guesses.T, strict=True)))).sum(axis=1)
    return fit_batch(
        residuals, dict(zip(cell.fit, guesses[errors.argmin()], strict=True)), cell.fit
    )


def _phase(spikes: Floats, times: Floats) -> Floats:
    """The count of spikes, rising evenly between them. Unlike a count it has a slope to follow."""
    return np.interp(times, [0, *spikes], np.arange(len(spikes) + 1))


def _energies(runs: _Runs, calibration: Calibration, free: Sequence[str]) -> dict[str, float]:
    """Share out what the model's own power leaves unexplained."""
    rows, left = [], []
    for trial, measured in runs:
        counts = {"p_static": trial.duration, "e_spike": measured.counts[NODE]}
        counts |= {f"e_{name[3:]}": len(times) for name, times in trial.stimulus.spikes.items()}
        whole = measured.energy or 1.0
        rows.append([counts[name] / whole for name in free])
        left.append(-(try_model(trial, measured, calibration).agreement.energy_error or 0.0))
    scales = np.abs(rows).max(axis=0) + 1e-30
    return dict(zip(free, nnls(rows / scales, left)[0] / scales, strict=True)) if free else {}
