"""A whole study: conditions, mismatch at the worst of them, and a check in ngspice."""

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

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
from behavioral.sweep.result import SweepResult
from circuits.area import Area
from circuits.calibrate.agreement.ladder import ground_truth, on_transistors, usual_engine
from circuits.variation.bench import CODE, TransistorBench
from circuits.variation.conditions import (
    TEMPERATURES,
    Sweep,
    condition_axes,
    libraries,
    over_conditions,
    trims_of,
)
from circuits.variation.measure import Row, measure, settle
from circuits.variation.replay import (
    CONDITIONS,
    Replayer,
    Suspect,
    deciding_part,
    side_by_side,
    worst_chips,
)
from circuits.variation.result import Variation, chip_rows
from circuits.variation.trials import Job
from circuits.variation.verdict import NOT_SIMULATED

MAX_SAMPLES = 1_000_000
MANY_SAMPLES = 1000
"""Above this, mismatch runs on equations unless an engine is named."""
_REPLAYS = {"conditions": 1, "mismatch": 2}
_CHIPS_AT_A_TIME = 5000
_AnyEngine = TypeVar("_AnyEngine", bound=Engine)


def study_variation(
    network: Network,
    job: Job | None = None,
    engine: Engine | None = None,
    *,
    corners: Sequence[str] | None = None,
    capacitors: Sequence[str] | None = None,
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

    Every corner, corner of the capacitors, temperature and supply (by default ±10%) runs on
    `engine`, or on fastspice if that runs equations; no corners means none. See `engine_for` for
    the default. Mismatch runs on `engine`: on transistors at the worst of those conditions, and
    otherwise under the engine's own. With `trim`, the corners' codes are listed, and the same chips
    also run untrimmed. ngspice then runs the `replays` worst chips of each table again: by default
    one condition and two samples, unless the study is all on equations.
    """
    engine = engine or engine_for(usual_engine(network), samples)
    job, nominal = job or Job.of_filter(network), engine.conditions
    samples = engine.usual_batch if samples is None else samples
    corners = tuple(nominal.process.corners) if corners is None else corners
    _check(network, engine, samples, first_seed, corners, replays)
    axes = condition_axes(nominal, corners, capacitors, temperatures, supplies)
    seeds = range(first_seed, first_seed + samples)
    solver = on_transistors(engine)
    area, has_trim = None, True
    with suppress(InputError):  # Equations run without their cells' netlists.
        flat = _under(solver, replace(nominal, capacitors="typical")).circuit(network).flat
        area, has_trim = Area.of(flat), bool(flat.trim_nets)
    trims = _trims(nominal, trim and has_trim) if samples else {}
    tables: dict[str, SweepResult] = {}
    jobs: dict[str, Job] = {}
    left_out: list[str] = []
    if samples and not engine.solves_circuit:
        jobs["mismatch"], left_out = settle(job, engine, network)
        for name, factor in trims.items():
            chips = _under(engine, replace(nominal, trim=factor))
            tables[name] = _batched(name, jobs["mismatch"], chips, network, seeds, progress)
    study = Variation(
        engine.name, solver.name, nominal, nominal, job.window, tuple(left_out), {**tables}, area
    )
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
            bench = TransistorBench(settled, solver, network, libraries(axes))
            tables["conditions"] = over_conditions(bench, axes, run)
            if trim and CODE in tables["conditions"].arrays:
                tables["trims"] = trims_of(tables["conditions"], nominal)
            if engine.solves_circuit:
                study = replace(study, sampled_at=_worst(replace(study, tables=tables)))
        for name, factor in trims.items() if engine.solves_circuit else ():
            chips = _under(solver, replace(study.sampled_at, trim=factor))
            bench = TransistorBench(_job_of(name, settled), chips, network)
            tables[name] = run(bench, {"seed": seeds}, key=bench.key, label=name)
        study = replace(study, tables={**tables})
        if not engine.is_ground_truth and (suspects := _suspects(study, jobs, replays)):
            tables["replays"] = _replayed(suspects, engine, network, run)
    return replace(study, tables=tables)


def engine_for(usual: Engine, samples: int | None) -> Engine:
    """fastspice; but the `usual` equations if more than 1,000 samples are wanted."""
    return usual if (samples or 0) > MANY_SAMPLES else on_transistors(usual)


def _trims(nominal: Conditions, also_untrimmed: bool) -> dict[str, float | None]:
    """The tables of mismatched chips, and the trim that each has."""
    untrimmed = {"untrimmed": 1.0} if also_untrimmed and nominal.trim is None else {}
    return {"mismatch": nominal.trim, **untrimmed}


def _job_of(table: str, job: Job) -> Job:
    """Of untrimmed chips only the yield is wanted, and edges take as long again."""
    return replace(job, window=None) if table == "untrimmed" else job


def _under(engine: _AnyEngine, conditions: Conditions) -> _AnyEngine:
    if conditions != engine.conditions:
        engine = copy.copy(engine)
        engine.conditions = conditions
    return engine


def _worst(study: Variation) -> Conditions:
    """Of the conditions that could be simulated."""
    rows = study.rows("conditions")
    ranked = worst_chips(rows, study.shifts("conditions"), len(rows))
    row = next((row for row in ranked if row["outcome"] != NOT_SIMULATED), ranked[0])
    return replace(study.nominal, **{name: row[name] for name in CONDITIONS})


def _suspects(study: Variation, jobs: Mapping[str, Job], replays: int | None) -> list[Suspect]:
    engines = {"conditions": study.conditions_engine, "mismatch": study.engine}
    sampled_at = {name: getattr(study.sampled_at, name) for name in CONDITIONS}
    return [
        Suspect(name, engines[name], sampled_at | row, deciding_part(jobs[name], row))
        for name, usual in _REPLAYS.items()
        if name in study.tables
        for row in worst_chips(
            study.rows(name), study.shifts(name), usual if replays is None else replays
        )
    ]


def _replayed(
    suspects: Sequence[Suspect], engine: Engine, network: Network, run: Sweep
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


def _batched(
    table: str, job: Job, engine: Engine, network: Network, seeds: range, progress: Progress
) -> SweepResult:
    rows: list[Row] = []
    for start in range(0, len(seeds), _CHIPS_AT_A_TIME):
        progress(table, start, len(seeds))
        some = np.array(seeds[start : start + _CHIPS_AT_A_TIME])
        rows += measure(_job_of(table, job), engine, network, some)
    progress(table, len(seeds), len(seeds))
    return SweepResult.gather({"seed": seeds}, rows)
