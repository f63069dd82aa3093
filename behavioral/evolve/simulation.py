"""Run a genome through a trial on its substrate's kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from behavioral.evolve.cell_kernel import run_cells
from behavioral.evolve.genome import Axons
from behavioral.evolve.ideal import IdealPhysics
from behavioral.evolve.ideal_kernel import run_ideal
from behavioral.evolve.scoring import Race, Tally
from behavioral.evolve.tasks import Trial

SPIKES_PER_NEURON = 2.0
"""A network that averages more in an interval is firing without end, and is cut off."""


def run_kernel(
    physics: Any, axons: Axons, neurons: int, race: Race, tally: Tally
) -> tuple[int, int]:
    """Return the intervals completed and the spikes fired. Compiled code may call this too."""
    return _kernel_for(type(physics))(physics, axons, neurons, race, tally)  # type: ignore[no-any-return]


def _kernel_for(kind: type) -> Any:
    return run_ideal if kind is IdealPhysics else run_cells


@overload(run_kernel, strict=False)
def _compile_run_kernel(physics: Any, axons: Any, neurons: Any, race: Any, tally: Any) -> Any:
    kernel = _kernel_for(physics.instance_class)
    return lambda physics, axons, neurons, race, tally: kernel(physics, axons, neurons, race, tally)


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
    return Race(trial.inputs, trial.targets, restarts, excess_cost, spike_cost, limit, allowed)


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
    completed, spikes = run_kernel(physics, axons, neurons, race, tally)
    counts = tally.counts[:completed]
    return Outcome(counts, spikes, trial.correct(counts), tally.raster[:spikes])
