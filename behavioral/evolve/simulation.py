"""Run a genome through a trial on its substrate's kernel."""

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

_run_trial = ArrayKernel(
    "from behavioral.evolve.trial_kernel import run_trial as function", allocates=True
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


def new_tally(trial: Trial, raster_spikes: int = 0) -> Tally:
    counts = np.zeros(trial.targets.shape, np.int32)
    return Tally(counts, np.zeros(len(counts)), np.zeros((raster_spikes, 2)))


def simulate(
    physics: Any,
    axons: Axons,
    neurons: int,
    trial: Trial,
    *,
    cut_off: bool = True,
    raster_spikes: int = 0,
) -> Outcome:
    """Run a whole trial, keeping the times of the first `raster_spikes` spikes."""
    race = new_race(trial, neurons if cut_off else np.inf)
    tally = new_tally(trial, raster_spikes)
    out = np.empty(2, np.int64)
    _run_trial(physics, np.ascontiguousarray(axons), neurons, race, tally, out)
    completed, spikes = out.tolist()
    counts = tally.counts[:completed]
    return Outcome(counts, spikes, trial.correct(counts), tally.raster[:spikes])
