"""Calibrate: measure the cells, fit both levels of model, and score them on held-out runs."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from behavioral.calibration import Calibration, remembered_path
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import Cell, shipped_cells
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.files import PathLike
from behavioral.files.cached import cached, optional_write
from behavioral.jit.cache import cache_folder
from behavioral.numba_engine import NumbaEngine
from behavioral.progress import Progress, no_progress
from circuits.calibrate.bench import Bench
from circuits.calibrate.cases import Case, chain_case, filter_case, random_knobs
from circuits.calibrate.characterise import cache_key, characterise, measurement
from circuits.calibrate.held_out import Score, score_case, summarise
from circuits.calibrate.own.calibrate import calibrate_cell
from circuits.calibrate.paper_level import fit_paper_level
from circuits.calibrate.random_score import score_seeds, summarise_kinds
from circuits.fastspice import FastspiceEngine
from circuits.ngspice import map_runs, ngspice_version
from circuits.trim import trim_code

_CENTRES = (0.19e-3, 1.3e-3, 11e-3)
_CHAIN_CENTRE = 0.8e-3
_TRAIN = 100
_FIRST_SEED = 500
"""Seeds below this are for the paper-level fit and for developing the models."""
_RANDOM_SEEDS = range(10_000, 10_300)
_KNOB_DRAWS = 6
_CHECKED = ("duration", "i_syn")


def calibrate(
    conditions: Conditions | None = None,
    cell: PathLike | Cell | None = None,
    base: Calibration | None = None,
    progress: Progress = no_progress,
    *,
    accept_misses: bool = False,
) -> Calibration:
    """Calibrate the shipped cells or, with `cell`, add a user's cell to them.

    `base` is the calibration to add it to; by default what is known under these conditions.
    A cell whose model misses its targets runs on equations only with `accept_misses`.
    Results are cached, and runs under these conditions find the shipped cells' result unasked.
    """
    conditions = conditions or (base.conditions if base else Conditions())
    if conditions.trim is not None:
        raise InputError("calibrate with no trim: a calibration covers every trim")
    if cell is None:
        return _calibrate_shipped(conditions, progress)
    declared = cell if isinstance(cell, Cell) else Cell.load(cell)
    return calibrate_cell(declared, conditions, base, progress, accept_misses)


def shipped_cases(calibration: Calibration) -> list[Case]:
    """Both filters at three time scales, and a chain at the smallest and largest fan-out."""
    seeds = iter(range(_FIRST_SEED, 2 * _FIRST_SEED))
    # Timers are slower at a high supply, and the fastest filter must stay within their reach.
    shortest = 2.3 * calibration.timing_range("timer")[0]
    filters = [
        filter_case(kind, max(centre, shortest), calibration, next(seeds), _TRAIN)
        for kind in ("slif", "window")
        for centre in _CENTRES
    ]
    loads = (1, calibration.declarations["neuron"].max_fan_out)
    return filters + [chain_case(n, _CHAIN_CENTRE, calibration, next(seeds), _TRAIN) for n in loads]


def _calibrate_shipped(conditions: Conditions, progress: Progress) -> Calibration:
    declared = {**shipped_cells(), "bias": conditions.process.bias_cell}

    def measured() -> Calibration:
        cells = {name: characterise(c, conditions, progress) for name, c in declared.items()}
        result = Calibration(conditions, cells, None, trim_code(conditions), str(ngspice_version()))
        progress("fitting the paper's equations", 0, 0)
        result = replace(result, paper_level=fit_paper_level(result))
        held_out = _held_out(result, shipped_cases(result), list(cells.values()), progress)
        engines = NumbaEngine(result), FastspiceEngine(result)
        drawn = summarise_kinds(score_seeds(_RANDOM_SEEDS, *engines, progress))
        return replace(result, held_out={"random_networks": drawn, **held_out})

    calibration = _cached(list(declared.values()), conditions, measured)
    with optional_write("the cache"):
        calibration.save(remembered_path(conditions))
    return calibration


def _cached(
    cells: Sequence[Cell], conditions: Conditions, make: Callable[[], Calibration]
) -> Calibration:
    key = hashlib.sha256("".join(cache_key(cell, conditions) for cell in cells).encode())
    path = cache_folder() / "calibrations" / f"{key.hexdigest()[:20]}.json"
    return cached(path, make, Calibration.load, Calibration.save)


def _held_out(
    calibration: Calibration,
    cases: Sequence[Case],
    entries: Sequence[CellCalibration],
    progress: Progress,
) -> dict[str, Any]:
    from behavioral.brian2_engine import Brian2Engine

    levels: dict[str, list[Score]] = {}
    for done, case in enumerate(cases):
        progress("held-out runs", done, len(cases))
        for level, score in score_case(case, calibration, Brian2Engine(calibration)).items():
            levels.setdefault(level, []).append(score)
    progress("held-out runs", len(cases), len(cases))
    between = {entry.cell.name: _between_points(entry, calibration.conditions) for entry in entries}
    return {
        **{level: summarise(scores) for level, scores in levels.items()},
        "cases": [
            {"name": score.case.name, "centre_s": score.case.centre, **summarise([score])}
            for score in levels.get("physics", [])
        ],
        "between_grid_points": {name: error for name, error in between.items() if error},
        "at_bounds": [f"{entry.cell.name}.{name}" for entry in entries for name in entry.at_bounds]
        + [
            f"{model}.{name}"
            for model, fit in calibration.paper_level.items()
            for name in fit["at_bounds"]
            if model in levels
        ],
    }


def _between_points(entry: CellCalibration, conditions: Conditions) -> dict[str, float]:
    """The worst error of the interpolated time and current, at random knob values."""
    names = [name for name in _CHECKED if name in entry.parameters]
    generator = np.random.default_rng(_FIRST_SEED)
    draws = [random_knobs(entry.cell, generator) for _ in range(_KNOB_DRAWS if names else 0)]
    measured = map_runs(measurement(entry.cell), [Bench(entry.cell, conditions, k) for k in draws])
    pairs = list(zip(map(entry.values, draws), measured, strict=True))
    return {
        n: round(max(float(abs(fit[n] / true[n] - 1)) for fit, true in pairs), 5) for n in names
    }
