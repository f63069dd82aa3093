"""The edges of a filter's window, measured from outside with pairs of spikes."""

import numpy as np
from numpy.typing import NDArray

from behavioral.batch import Batch
from behavioral.engine import Engine
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from circuits.variation.trials import FIRST_SPIKE

HALVINGS = 8
"""Leaves an edge known to ±0.2% when high is 1.7 times low."""
_REACH = 2.0
_MAX_SPIKES = 1000


def window_edges(
    engine: Engine,
    network: Network,
    window: tuple[float, float],
    mismatch_seeds: NDArray[np.int64] | None = None,
) -> tuple[Floats, Floats]:
    """The low and high edge of each chip, by bisection outwards from the window's centre.

    An edge is NaN if the chip fires nowhere on that side, or still fires at half the designed low
    edge or twice the high one. All chips choose from one grid of intervals, and so share stimuli.
    """
    chips = 1 if mismatch_seeds is None else len(mismatch_seeds)
    steps = 2**HALVINGS
    limits = (window[0] / _REACH, window[1] * _REACH)
    edges = []
    for limit in limits:
        grid = np.geomspace(sum(window) / 2, limit, steps + 1)
        inside, outside = np.zeros(chips, np.int64), np.full(chips, steps)
        failed = np.zeros(chips, bool)
        for _ in range(HALVINGS):
            middle = (inside + outside) // 2
            used, index = np.unique(middle, return_inverse=True)
            pairs = [
                Stimulus({network.inputs[0]: [FIRST_SPIKE, FIRST_SPIKE + grid[k]]}) for k in used
            ]
            batch = Batch(stimuli=pairs, stimulus_index=index, mismatch_seeds=mismatch_seeds)
            duration = FIRST_SPIKE + grid[used].max() + window[1]
            runs = engine.run_batch(
                network, None, duration, batch, keep="counts", max_spikes=_MAX_SPIKES
            )
            fired = runs.counts[:, runs.nodes.index(network.outputs[0])] > 0
            failed |= ~runs.ok
            inside, outside = np.where(fired, middle, inside), np.where(fired, outside, middle)
        found = (inside > 0) & (outside < steps) & ~failed
        edges.append(np.where(found, np.sqrt(grid[inside] * grid[outside]), np.nan))
    return edges[0], edges[1]
