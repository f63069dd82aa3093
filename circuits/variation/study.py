"""A whole study: conditions, a trim for each corner, mismatch, and a check in ngspice."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from behavioral.conditions import Conditions
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.executors import open_executor
from behavioral.files import PathLike
from behavioral.network import Network
from behavioral.progress import Progress, no_progress
from behavioral.sweep import sweep
from behavioral.sweep.cache import digest
from behavioral.sweep.result import FAILURE, SweepResult
from circuits.calibrate.agreement.ladder import ground_truth, on_transistors, usual_engine
from circuits.variation.bench import TransistorBench
from circuits.variation.measure import Row, measure, settle
from circuits.variation.replay import Replayer, Suspect, deciding_part, side_by_side, worst_chips
from circuits.variation.result import Variation, chip_rows
from circuits.variation.trials import Job
from circuits.variation.trim import suggest_trim

TEMPERATURES = (0.0, 27.0, 70.0)
SUPPLY_SHARES = (0.95, 1.0, 1.05)
MAX_SAMPLES = 1_000_000
MANY_SAMPLES = 1000
"""Above this, mismatch runs on equations unless an engine is named."""
_REPLAYS = {"conditions": 1, "mismatch": 2}
_CHIPS_AT_A_TIME = 5000
_Sweep = Callable[..., SweepResult]


def study_variation(
    network: Network,
    job: Job | None = None,
    engine: Engine | None = None,
    *,
    corners: Sequence[str] | None = None,
    temperatures: Sequence[float] = TEMPERATURES,
    supplies: Sequence[float] | None = None,
    samples: int | None = None,
    first_seed: int = 0,
    trim: bool = True,
    replays: int | None = None,
    executor: Executor | None = None,
    cache: bool | PathLike = True,
    progress: Progress = no_progress,
) -> Variation:
    """Try a network of cells on its job; a filter from `design_window` brings its own.

    Mismatch runs on `engine`, under its conditions; see `engine_for` for the default. Every corner,
    temperature and supply (by default ±5%) runs on that engine too, or on fastspice if it runs
    equations; no corners means none. ngspice then runs the `replays` worst chips of each table
    again: by default one condition and two samples, unless the study is all on equations.
    """
    engine = engine or engine_for(usual_engine(network), samples)
    job, nominal = job or Job.of_filter(network), engine.conditions
    samples = engine.usual_batch if samples is None else samples
    corners = tuple(nominal.process.corners) if corners is None else corners
    _check(network, engine, samples, first_seed, corners, replays)
    axes = _axes(nominal, corners, temperatures, supplies)
    seeds = range(first_seed, first_seed + samples)
    solver = on_transistors(engine)
    tables: dict[str, SweepResult] = {}
    jobs: dict[str, Job] = {}
    left_out: list[str] = []
    if samples and not engine.solves_circuit:
        jobs["mismatch"], left_out = settle(job, engine, network)
        tables["mismatch"] = _batched(jobs["mismatch"], engine, network, seeds, progress)
    study = Variation(engine.name, solver.name, nominal, job.window, tuple(left_out), {**tables})
    if not (corners or engine.solves_circuit or replays):
        return study
    with open_executor() if executor is None else nullcontext(executor) as workers:
        run = partial(sweep, executor=workers, cache=cache, progress=progress)
        if corners or engine.solves_circuit:
            progress("nominal chip", 0, 0)
            settled, dropped = settle(job, solver, network, progress)
            study = replace(study, left_out=tuple(dict.fromkeys(left_out + dropped)))
            jobs = dict.fromkeys(_REPLAYS, settled) | jobs
        if corners:
            bench = TransistorBench(settled, solver, network, axes["corner"])
            tables |= _over_conditions(bench, axes, trim, run)
        if samples and engine.solves_circuit:
            bench = TransistorBench(settled, solver, network)
            tables["mismatch"] = run(bench, {"seed": seeds}, key=bench.key, label="mismatch")
        study = replace(study, tables={**tables})
        if not engine.is_ground_truth and (suspects := _suspects(study, jobs, replays)):
            tables["replays"] = _replayed(suspects, engine, network, run)
    return replace(study, tables=tables)


def engine_for(usual: Engine, samples: int | None) -> Engine:
    """fastspice; but the `usual` equations if more than 1,000 samples are wanted."""
    return usual if (samples or 0) > MANY_SAMPLES else on_transistors(usual)


def _axes(
    nominal: Conditions,
    corners: Sequence[str],
    temperatures: Sequence[float],
    supplies: Sequence[float] | None,
) -> dict[str, list[Any]]:
    """Each value is checked, and written as `Conditions` writes it."""
    if supplies is None:
        supplies = [round(nominal.supply * share, 6) for share in SUPPLY_SHARES]
    given: dict[str, Any] = {"corner": corners, "temperature": temperatures, "supply": supplies}
    return {
        name: [getattr(replace(nominal, **{name: value}), name) for value in values if corners]
        for name, values in given.items()
    }


def _over_conditions(
    bench: TransistorBench, axes: Mapping[str, list[Any]], trim: bool, run: _Sweep
) -> dict[str, SweepResult]:
    # Supplies share their device tables. Varied slowest, no two workers measure the same ones.
    swept = run(bench, {"supply": axes["supply"], **axes}, key=bench.key, label="conditions")
    arrays = {name: np.moveaxis(array, 0, -1) for name, array in swept.arrays.items()}
    tables = {"conditions": SweepResult(axes, arrays)}
    if trim:
        trims = partial(suggest_trim, bench, untrimmed=_untrimmed(swept, bench.nominal))
        corners = {"corner": axes["corner"]}
        tables["trims"] = run(trims, corners, key=f"trim {bench.key}", label="trim")
    return tables


def _suspects(study: Variation, jobs: Mapping[str, Job], replays: int | None) -> list[Suspect]:
    engines = {"conditions": study.conditions_engine, "mismatch": study.engine}
    return [
        Suspect(name, engines[name], row, deciding_part(jobs[name], row))
        for name, usual in _REPLAYS.items()
        if name in study.tables
        for row in worst_chips(
            study.rows(name), study.shifts(name), usual if replays is None else replays
        )
    ]


def _replayed(
    suspects: Sequence[Suspect], engine: Engine, network: Network, run: _Sweep
) -> SweepResult:
    replayer = Replayer(suspects, ground_truth(engine), network)
    axis = {"replay": range(len(suspects))}
    found = run(replayer, axis, key=digest(replayer.identity), label="worst chips in ngspice")
    return SweepResult.gather(axis, list(map(side_by_side, suspects, chip_rows(found))))


def _check(
    network: Network,
    engine: Engine,
    samples: int,
    first_seed: int,
    corners: Sequence[str],
    replays: int | None,
) -> None:
    if not 0 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from 0 to {MAX_SAMPLES:,}, got {samples}")
    if not 0 <= first_seed < 2**31 - MAX_SAMPLES:
        raise InputError(f"the first seed must be from 0 to 2 billion, got {first_seed}")
    if not samples and not corners:
        raise InputError("nothing to study: ask for mismatch samples, or for corners")
    if replays is not None and replays < 0:
        raise InputError(f"replays must be at least 0, got {replays}")
    if engine.uses_transistors and not engine.solves_circuit:
        raise InputError(
            f"variation needs all cells as equations, or all as transistors: not {engine.name}"
        )
    if not any(node.cell for node in network.nodes):
        raise InputError("the network has no cells, and only cells have corners and mismatch")


def _untrimmed(conditions: SweepResult, nominal: Conditions) -> dict[str, Row]:
    return {
        row["corner"]: row
        for row in conditions.rows()
        if (row["temperature"], row["supply"]) == (nominal.temperature, nominal.supply)
        and not row[FAILURE]
    }


def _batched(
    job: Job, engine: Engine, network: Network, seeds: range, progress: Progress
) -> SweepResult:
    rows: list[Row] = []
    for start in range(0, len(seeds), _CHIPS_AT_A_TIME):
        progress("mismatch", start, len(seeds))
        rows += measure(job, engine, network, np.array(seeds[start : start + _CHIPS_AT_A_TIME]))
    progress("mismatch", len(seeds), len(seeds))
    return SweepResult.gather({"seed": seeds}, rows)
