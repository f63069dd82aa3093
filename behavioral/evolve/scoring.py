"""How a kernel scores a trial while it runs, so that a losing network is dropped early."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from behavioral.evolve.tasks import UNSCORED
from behavioral.jit.native import merged

TRIAL_INTERVALS = 400
"""An evaluation is one network on a trial of up to this length; longer trials count as several."""


class Race(NamedTuple):
    """A trial, the price of each kind of error, and how much error is allowed so far."""

    inputs: NDArray[np.int8]  # (intervals, inputs)
    targets: NDArray[np.int8]  # (intervals, outputs); UNSCORED slots are free
    restarts: NDArray[np.int64]  # intervals that begin from rest, rising; then one past the end
    excess_cost: float  # of a slot with too many spikes; one with too few costs 1
    spike_cost: float
    spike_limit: float  # the run stops once it averages more spikes an interval
    allowed: NDArray[np.float64]  # the run stops once its cost passes this, by interval


class Tally(NamedTuple):
    """What a kernel writes as it runs."""

    counts: NDArray[np.int32]  # (intervals, outputs)
    cost: NDArray[np.float64]  # cumulative, by interval
    raster: NDArray[np.float64]  # (spikes, 2): time in intervals and neuron, while there is room


@merged
def slot_cost(count: int, target: int, excess_cost: float) -> float:
    return (target != UNSCORED) * ((count < target) + excess_cost * (count > target))
