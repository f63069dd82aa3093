"""Calibrating a user's cell: choose a model on fastspice, and then score it against ngspice."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from behavioral.calibration import Calibration
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import Cell, shipped_cells
from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError, InputError
from behavioral.files import load_json, save_json
from behavioral.files.cached import cached
from behavioral.jit.cache import cache_folder
from behavioral.progress import Progress, no_progress
from behavioral.recording import Recording
from circuits.calibrate.agreement import Agreement
from circuits.calibrate.characterise import cache_key, characterise
from circuits.calibrate.neuron_fit import check_neuron_model
from circuits.calibrate.own import score
from circuits.calibrate.own.finder import Finder
from circuits.calibrate.own.partners import (
    PLAIN_MEMBRANE,
    partners,
    processes,
    with_entry,
    with_needed_cells,
)
from circuits.calibrate.own.patience import Patience
from circuits.calibrate.own.reference import on_fastspice, on_ngspice
from circuits.calibrate.own.shifts import Shifts
from circuits.calibrate.own.trials import KINDS, Trial, draw_trial
from circuits.calibrate.own.written_model import check_written_model, first_guess, fit_written_model
from circuits.cell_circuit import cell_devices
from circuits.ngspice import map_runs
from circuits.ngspice.runner import start_runs

SCORED_SEED = 1000
"""The first seed of the trials that are scored. Lower ones fit models and choose among them."""
_CHOOSING_SEEDS = range(2 * len(KINDS))
_MARGIN = 0.25
"""A model is chosen if it meets targets this much tighter, so that it also will on other trials."""
_SMALL_MODEL = 800
"""Fitted values. A larger model needs less to spare: the next is slow to fit, and seldom truer."""
_MOST_ROUNDS, _EFFORT = 4, 25_000
"""Each round is one trial of each kind. Rounds are added while spikes times devices stay below."""
_SEARCH_SECONDS = 90.0
"""After this much CPU time, no further model is fitted."""
_NO_GAIN = 0.1
_FAILED = 1e6
"""The shortfall for each trial that a model does not get through."""
_NEVER_NEGATIVE = ("farad", "second", "siemens", "ohm")


def calibrate_cell(
    cell: Cell,
    conditions: Conditions,
    base: Calibration | None = None,
    progress: Progress = no_progress,
    accept_misses: bool = False,
) -> Calibration:
    """`base`, or the cells that are known under these conditions, with this one added."""
    if cell.name in (*shipped_cells(), PLAIN_MEMBRANE):
        raise InputError(f"'{cell.name}' is a shipped cell: give yours another name")
    if base is not None and base.conditions != conditions:
        raise InputError(f"the calibration to add to is for {base.conditions}, not {conditions}")
    cell_devices(cell, {}, conditions)  # Names a missing port, model or include.
    if not isinstance(cell.model, str):
        check_written_model(cell)
    others = with_needed_cells(cell, conditions, base, progress)

    def load(path: Path) -> CellCalibration:
        entry = load_json(path, CellCalibration)
        return replace(entry, cell=replace(entry.cell, netlist=cell.netlist, library=cell.library))

    path = cache_folder() / "cells" / f"{cell.name}_{_key(cell, partners(cell, others))}.json"
    entry = cached(
        path, lambda: _scored(cell, others, progress), load, lambda e, p: save_json(p, e)
    )
    held_out = {
        "physics": entry.score,
        "misses": list(entry.misses),
        "at_bounds": [f"{cell.name}.{name}" for name in entry.at_bounds],
    }
    entry = replace(entry, accepted=accept_misses and bool(entry.misses))
    return replace(with_entry(others, entry), held_out=held_out)


def worst_trial(calibration: Calibration, cell: str) -> Agreement:
    """The trial on which a user's cell did worst, on its model and on ngspice."""
    entry = calibration.cells.get(cell)
    if entry is None or not entry.score:
        raise InputError(f"the calibration holds no score for a cell {cell!r:.60}")
    others = partners(entry.cell, calibration)
    trial = draw_trial(entry.cell, others, SCORED_SEED + entry.score["worst"]["trial"])
    measured = on_ngspice(trial, entry.cell, others)
    accepted = with_entry(others, replace(entry, accepted=True))
    return replace(
        score.try_model(trial, measured, accepted).agreement, engines=("model", "ngspice")
    )


def scored_again(calibration: Calibration, cell: str, seeds: range) -> CellCalibration:
    """A user's cell's entry, with the score that its model gets on other trials."""
    entry = calibration.cells[cell]
    others = partners(entry.cell, calibration)
    trials = map_runs(partial(draw_trial, entry.cell, others), seeds)
    return _with_score(entry.cell, others, lambda: entry, trials, no_progress)


def _scored(cell: Cell, calibration: Calibration, progress: Progress) -> CellCalibration:
    make_model = _model_maker(cell, partners(cell, calibration, alone=True), progress)
    others = partners(cell, calibration)
    return _with_score(cell, others, make_model, _scored_trials(cell, others), progress)


def _with_score(
    cell: Cell,
    others: Calibration,
    make_model: Callable[[], CellCalibration],
    trials: Sequence[Trial],
    progress: Progress,
) -> CellCalibration:
    # ngspice needs no model, so it runs while one is found.
    with start_runs(partial(on_ngspice, cell=cell, others=others), trials) as runs:
        entry = replace(make_model(), processes=processes(cell, others.conditions))
        results: list[score.Result] = []
        for trial, run in zip(trials, runs, strict=True):
            progress("scoring against ngspice", len(results), len(trials))
            results.append(score.try_model(trial, run.result(), with_entry(others, entry)))
    progress("scoring against ngspice", len(trials), len(trials))
    figures = score.summarise(results, others.conditions.supply)
    misses = [*_unphysical(entry), *score.failures(results), *score.misses(figures)]
    return replace(entry, score=figures, misses=misses)


def _scored_trials(cell: Cell, others: Calibration) -> list[Trial]:
    trials: list[Trial] = []
    while len(trials) < _MOST_ROUNDS * len(KINDS):
        seeds = range(SCORED_SEED + len(trials), SCORED_SEED + len(trials) + len(KINDS))
        trials += map_runs(partial(draw_trial, cell, others), seeds)
        if sum(trial.effort for trial in trials) * (1 + len(KINDS) / len(trials)) > _EFFORT:
            break
    return trials


def _model_maker(
    cell: Cell, others: Calibration, progress: Progress
) -> Callable[[], CellCalibration]:
    """The slow part of the work. What is wrong with the cell itself is raised at once."""
    conditions = others.conditions
    if not cell.model:
        bias = others.cells["bias"] if cell.ports_of("bias_p", "bias_n") else None
        finder = Finder(cell, conditions, Shifts(cell, conditions, bias), progress)
        return lambda: finder.anchored(_chosen(cell, finder.models(), others, progress))
    if isinstance(cell.model, str):
        measured = characterise(cell, conditions, progress)
        return lambda: measured
    start = None
    if cell.ports_of("membrane") and not cell.ports_of("voltage_in") and "v" in cell.probes:
        with suppress(InputError):
            check_neuron_model(cell)
            start = characterise(cell, conditions, progress)
    guess = start or first_guess(cell, conditions)
    return partial(fit_written_model, guess, others, progress)


def _chosen(
    cell: Cell, models: Iterator[CellCalibration], others: Calibration, progress: Progress
) -> CellCalibration:
    """The first model that does well enough against fastspice, or else the best."""

    def run(seed: int) -> tuple[Trial, Recording]:
        trial = draw_trial(cell, others, seed)
        return trial, on_fastspice(trial, cell, others)

    runs = map_runs(run, _CHOOSING_SEEDS, progress=progress, label="drawing trials")
    tried: list[tuple[float, CellCalibration]] = []
    deadline = time.process_time() + _SEARCH_SECONDS
    for entry in models:
        progress(f"trying a model of {len(entry.parameters)} parameters", 0, 0)
        worst, usual = _shortfalls(runs, with_entry(others, entry))
        # One trial that no model follows must not hide how well each does on the others.
        tried.append((worst * usual, entry))
        enough = max(sum(map(len, entry.parameters.values())) / _SMALL_MODEL, 1)
        *earlier, last = (shortfall for shortfall, _ in tried)
        # If closer curves change nothing, the error lies in the form.
        is_stuck = worst < _FAILED and any(abs(last / each - 1) < _NO_GAIN for each in earlier[-1:])
        if (
            worst <= enough
            or (is_stuck and cell.ports_of("spike_out"))
            or time.process_time() > deadline
        ):
            break
    if not tried:
        raise CalibrationError(f"cell '{cell.name}': no model follows it; write a [model] table")
    return min(tried, key=lambda pair: pair[0])[1]


def _shortfalls(
    runs: Sequence[tuple[Trial, Recording]], calibration: Calibration
) -> tuple[float, float]:
    """That of all the trials together, and the geometric mean of each one's."""
    results, patience = [], Patience()
    for trial, run in runs:
        results.append(score.try_model(trial, run, calibration, _MARGIN, patience))
        if results[-1].failure:
            return _FAILED, _FAILED * (len(runs) + 1 - len(results))
    supply = calibration.conditions.supply
    each = [max(score.shortfall(own, _MARGIN), _MARGIN) for own in score.of_each(results, supply)]
    return score.shortfall(score.summarise(results, supply), _MARGIN), geometric_mean(each)


def _unphysical(entry: CellCalibration) -> list[str]:
    found, model = [], entry.cell.equations
    for name, values in entry.parameters.items():
        unit, least = model.declarations[name].unit, min(values)
        is_size = unit in _NEVER_NEGATIVE or name in ("i_syn", "i_ramp")
        if not np.isfinite(values).all() or (is_size and least < 0 and name not in entry.linear):
            found.append(f"its parameter {name} has the unphysical value {least:.3g} {unit}")
    return found


def _key(cell: Cell, others: Calibration) -> str:
    """Everything that changes the answer: the cell, the method, and the cells beside it."""
    here = Path(__file__).parent
    method = sorted([*here.glob("*.py"), *(here.parents[1] / "fastspice").glob("*.py")])
    beside = [(entry.netlist_hash, entry.parameters) for entry in others.cells.values()]
    facts = cache_key(cell, others.conditions) + repr(beside)
    return hashlib.sha256(b"".join([facts.encode(), *map(Path.read_bytes, method)])).hexdigest()[
        :20
    ]
