"""Trying chips on a job, on any engine."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.batch import Batch, BatchRecording
from behavioral.cells.cell import shipped_cells
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.network import Network
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from circuits.calibrate.agreement.ladder import cells_of
from circuits.variation.edges import guess_edges, window_edges
from circuits.variation.trials import Job, Trial
from circuits.variation.verdict import (
    FREE_RUNNING,
    MISSING_SPIKE,
    NOT_SIMULATED,
    PASSED,
    STUCK_HIGH,
    judge,
    stuck_axon,
    worst,
)

Row = dict[str, Any]
EDGES = ("low_edge_s", "high_edge_s")
CLOCK = "timer_shift"
_MAX_SPIKES = 1_000_000


def settle(
    job: Job, engine: Engine, network: Network, progress: Progress = no_progress
) -> tuple[Job, list[str]]:
    """The job as the nominal chip does it, and the trials left out because that chip fails them."""
    if not network.outputs:
        raise InputError("the network names no outputs, so there is nothing to judge")
    kept, dropped = [], []
    for trial in job.trials:
        if job.is_strict and trial.expected is not None and trial.clock is None:
            kept.append(trial)
            continue
        nominal = engine.run(
            network, trial.stimulus, trial.duration, max_spikes=_MAX_SPIKES, progress=progress
        )
        spikes = {name: nominal.spikes[name] for name in network.outputs}
        expected = spikes if trial.expected is None else trial.expected
        ticks = nominal.spikes[trial.clock] if trial.clock else ()
        clock_time = float(min(ticks, default=math.nan)) - trial.origin
        outcomes = {judge(job, trial, spikes[name], times)[0] for name, times in expected.items()}
        if job.is_strict or outcomes <= {PASSED}:
            kept.append(replace(trial, expected=expected, clock_time=clock_time))
        else:
            dropped.append(trial.name)
    if not any(len(times) for trial in kept for times in (trial.expected or {}).values()):
        raise InputError(
            f"on {engine.name} the nominal network gives no expected output spike, so a dead chip "
            "would pass: give spikes and a duration that make it fire"
        )
    return replace(job, trials=tuple(kept)), dropped


def measure(
    job: Job,
    engine: Engine,
    network: Network,
    seeds: NDArray[np.int64] | None = None,
    guesses: Floats | None = None,
) -> list[Row]:
    """For each mismatch seed, or for the one unmismatched chip: its outcome and its figures.

    `guesses` are those of `window_edges`.
    """
    batch = Batch(size=1) if seeds is None else Batch(mismatch_seeds=seeds)
    axons = _axon_voltages(engine, network)
    outcomes: list[list[tuple[str, str]]] = [[] for _ in range(batch.size)]
    rows: list[Row] = [{} for _ in range(batch.size)]
    for trial in job.trials:
        shows_timers = job.window is not None and len(trial.input_spikes) == 1
        runs = engine.run_batch(
            network,
            trial.stimulus,
            trial.duration,
            batch,
            keep="all" if axons or shows_timers or trial.clock else "outputs",
            max_spikes=_MAX_SPIKES,
        )
        for chip in _in_doubt(trial, runs):
            outcomes[chip] += _judge_run(job, trial, runs, chip, rows[chip])
        for chip in np.flatnonzero(runs.ok).tolist() if axons else ():
            if stuck := stuck_axon(runs[chip], axons, engine.conditions.supply):
                outcomes[chip].append((STUCK_HIGH, f"{trial.name}: {stuck}"))
        if trial.clock in runs.kept:  # Nothing is kept if every run failed.
            for chip, shift in enumerate(_clock_shifts(trial, runs)):
                rows[chip][CLOCK] = shift
                if math.isnan(shift) and not math.isnan(trial.clock_time):
                    outcomes[chip].append((MISSING_SPIKE, f"{trial.name}: {trial.clock}"))
        if runs.energy is not None and trial.is_idle:
            for row, energy in zip(rows, runs.energy, strict=True):
                row["idle_power_w"] = energy / trial.duration
        if job.window is not None and shows_timers and guesses is None:
            guesses = guess_edges(runs, trial.input_spikes[0], job.window)
    if job.window is not None:
        edges = np.transpose(window_edges(engine, network, job.window, seeds, guesses)).tolist()
        for row, own in zip(rows, edges, strict=True):
            row.update(zip(EDGES, own, strict=True))
    return [
        dict(zip(("outcome", "where"), worst(found), strict=True)) | row
        for found, row in zip(outcomes, rows, strict=True)
    ]


def _clock_shifts(trial: Trial, runs: BatchRecording) -> list[float]:
    firsts = np.full(len(runs), np.nan)
    np.fmin.at(firsts, *runs.spikes_of(trial.clock or ""))
    return list((firsts - trial.origin) / trial.clock_time - 1)


def _in_doubt(trial: Trial, runs: BatchRecording) -> list[int]:
    """The chips that their spike counts alone do not pass."""
    doubtful = ~runs.ok
    for output, expected in (trial.expected or {}).items():
        is_timed = not np.isnan(expected).all()
        doubtful |= (runs.counts[:, runs.nodes.index(output)] != len(expected)) | is_timed
    return np.flatnonzero(doubtful).tolist()


def _judge_run(
    job: Job, trial: Trial, runs: BatchRecording, chip: int, row: Row
) -> list[tuple[str, str]]:
    """The failures of one chip in one trial. Its largest timing shift goes into `row`."""
    if chip in runs.failures:
        runaway = any(sign in runs.failures[chip] for sign in ("max_spikes", "without end"))
        return [
            (FREE_RUNNING if runaway else NOT_SIMULATED, f"{trial.name}: {runs.failures[chip]}")
        ]
    own = slice(*runs.spike_members.searchsorted([chip, chip + 1]))
    nodes, times = runs.spike_nodes[own], runs.spike_times[own]
    found = []
    for output, expected in (trial.expected or {}).items():
        outcome, shift = judge(job, trial, times[nodes == runs.nodes.index(output)], expected)
        if outcome != PASSED:
            found.append((outcome, f"{trial.name}: {output}"))
        if not math.isnan(shift):
            row["timing_shift"] = max(row.get("timing_shift", 0.0), shift, key=abs)
    return found


def _axon_voltages(engine: Engine, network: Network) -> dict[str, str]:
    """Only transistors can stick high: in equations a spike is an instant."""
    if not engine.solves_circuit:
        return {}
    cells = {**shipped_cells(), **cells_of(engine)}
    return {
        node.name: f"{node.name}.{port}"
        for node in network.nodes
        if node.cell in cells
        for port in cells[node.cell].ports_of("spike_out")
    }
