"""The whole study: conditions on transistors, mismatch on any engine, and a trim per corner."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from behavioral.conditions import Conditions
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.executors import open_executor
from behavioral.files import PathLike
from behavioral.network import Network
from behavioral.progress import Progress, no_progress
from behavioral.sweep import sweep
from behavioral.sweep.result import FAILURE, SweepResult
from circuits.ngspice_engine import NgspiceEngine
from circuits.variation.bench import TransistorBench
from circuits.variation.measure import Row, measure, settle
from circuits.variation.result import Variation
from circuits.variation.trials import Job
from circuits.variation.trim import suggest_trim

TEMPERATURES = (0.0, 27.0, 70.0)
SUPPLY_SHARES = (0.95, 1.0, 1.05)
MAX_SAMPLES = 1_000_000
_DEFAULT_SAMPLES = {"numba": 10_000}
_SLOW_SAMPLES = 200
_CHIPS_AT_A_TIME = 5000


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
    executor: Executor | None = None,
    cache: bool | PathLike = True,
    progress: Progress = no_progress,
) -> Variation:
    """Try a network of cells on its job; a filter from `design_window` brings its own.

    Every corner, temperature and supply (by default the engine's ±5%) runs in ngspice; no corners
    means none. Mismatch runs on `engine`, by default numba, under the engine's conditions.
    """
    if engine is None:
        from behavioral.numba_engine import NumbaEngine

        engine = NumbaEngine()
    job = job or Job.of_filter(network)
    samples = _DEFAULT_SAMPLES.get(engine.name, _SLOW_SAMPLES) if samples is None else samples
    corners = tuple(engine.conditions.process.corners) if corners is None else corners
    _check(network, engine, samples, first_seed, corners)
    nominal = engine.conditions
    if supplies is None:
        supplies = [round(nominal.supply * share, 6) for share in SUPPLY_SHARES]
    corners = [replace(nominal, corner=corner).corner for corner in corners]
    axes: dict[str, Sequence[str | float]] = {
        "corner": corners,
        "temperature": [replace(nominal, temperature=t).temperature for t in temperatures],
        "supply": [replace(nominal, supply=supply).supply for supply in supplies],
    }
    seeds = range(first_seed, first_seed + samples)
    tables: dict[str, SweepResult] = {}
    left_out: list[str] = []
    if samples and engine.name != NgspiceEngine.name:
        settled, left_out = settle(job, engine, network)
        tables["mismatch"] = _batched(settled, engine, network, seeds, progress)
    if corners or engine.name == NgspiceEngine.name:
        spice = (
            engine
            if isinstance(engine, NgspiceEngine)
            else NgspiceEngine(engine.calibration, nominal)
        )
        progress("nominal chip", 0, 0)
        settled, dropped = settle(job, spice, network)
        left_out = list(dict.fromkeys(left_out + dropped))
        bench = TransistorBench(settled, spice, network, corners)
        with open_executor() if executor is None else nullcontext(executor) as workers:
            run = partial(sweep, executor=workers, cache=cache, progress=progress)
            key = bench.key
            if corners:
                tables["conditions"] = run(bench, axes, key=key, label="conditions")
            if corners and trim:
                known = _untrimmed(tables["conditions"], nominal)
                trims = partial(suggest_trim, bench, untrimmed=known)
                tables["trims"] = run(trims, {"corner": corners}, key=f"trim {key}", label="trim")
            if samples and engine is spice:
                tables["mismatch"] = run(bench, {"seed": seeds}, key=key, label="mismatch")
    return Variation(engine.name, nominal, job.window, tuple(left_out), tables)


def _check(
    network: Network, engine: Engine, samples: int, first_seed: int, corners: Sequence[str]
) -> None:
    if not 0 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from 0 to {MAX_SAMPLES:,}, got {samples}")
    if not 0 <= first_seed < 2**31 - MAX_SAMPLES:
        raise InputError(f"the first seed must be from 0 to 2 billion, got {first_seed}")
    if not samples and not corners:
        raise InputError("nothing to study: ask for mismatch samples, or for corners")
    if engine.name == "cosim":
        raise InputError("variation runs mismatch on numba, brian2 or ngspice, not on cosim")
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
