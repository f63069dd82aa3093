"""Run a genome through a trial on its substrate's kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.evolve.genome import Axons
from behavioral.evolve.scoring import Race, Tally
from behavioral.evolve.tasks import Trial
from behavioral.jit.array_kernel import ArrayKernel

SPIKES_PER_NEURON = 2.0
"""A network that averages more in an interval is firing without end, and is cut off."""

_run_trials = ArrayKernel(
    "from behavioral.evolve.trial_kernel import run_trials as function", allocates=True
)


@dataclass(frozen=True)
class Outcome:
    """A trial's result. A network that was cut off has counts only up to there."""

    counts: NDArray[np.int32]
    spikes: int
    correct: int
    raster: NDArray[np.float64]


def new_race(
    trial: Trial, neurons: float, excess_cost: float = 1.0, spike_cost: float = 0.0
) -> Race:
    intervals = len(trial.inputs)
    restarts = np.array([*trial.restarts, intervals], np.int64)
    limit, allowed = SPIKES_PER_NEURON * neurons, np.full(intervals, np.inf)
    inputs, targets = np.ascontiguousarray(trial.inputs), np.ascontiguousarray(trial.targets)
    return Race(inputs, targets, restarts, excess_cost, spike_cost, limit, allowed)


def new_tally(trial: Trial) -> Tally:
    counts = np.zeros(trial.targets.shape, np.int32)
    return Tally(counts, np.zeros(len(counts)), np.zeros((0, 2)))


def simulate(physics: Any, axons: Axons, neurons: int, trial: Trial, **options: Any) -> Outcome:
    """Run one network through a whole trial. The options are those of `simulate_each`."""
    return simulate_each(physics, [axons], neurons, trial, **options)[0]


def simulate_each(
    physics: Any,
    population: Sequence[Axons],
    neurons: int,
    trial: Trial,
    *,
    cut_off: bool = True,
    raster_spikes: int = 0,
) -> list[Outcome]:
    """Run networks through a whole trial, keeping the times of their first `raster_spikes` spikes.

    A call of the kernel costs as much as a small network's trial, so all share one.
    """
    race, size = new_race(trial, neurons if cut_off else np.inf), len(population)
    counts = np.zeros((size, *trial.targets.shape), np.int32)
    rasters, out = np.zeros((size, raster_spikes, 2)), np.empty((size, 2), np.int64)
    ends = np.cumsum([0, *map(len, population)])
    tallies = Tally(counts, np.zeros(len(trial.inputs)), rasters)
    _run_trials(physics, np.concatenate(population), ends, neurons, race, tallies, out)
    return [
        Outcome(own[:completed], spikes, trial.correct(own[:completed]), raster[:spikes])
        for own, raster, (completed, spikes) in zip(counts, rasters, out.tolist(), strict=True)
    ]
