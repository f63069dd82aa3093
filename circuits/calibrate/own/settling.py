"""The rate at which a neuron ends up firing, which for an adapting one takes hundreds of spikes."""

import numpy as np

from behavioral.errors import SimulationError
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.player import Beat, Player

_CYCLES = 4 * 2 ** np.arange(10)
_STILL, _LONGEST_INTERVAL = 2e-3, 1000
"""Volts between two looks at a node, and how many first intervals count as silence."""


def settled_rate(bench: CellBench, current: float, first_rate: float) -> float:
    """On fastspice. NaN if the neuron falls silent, or has not settled after some 4,000 spikes."""
    if bench.axon is None or not first_rate > 0:
        return np.nan
    player, interval = Player(bench, 0.0, [bench.axon]), 1 / first_rate
    (rises,), before = player.rises, np.full(len(bench.nets), np.inf)
    try:
        for cycles in _CYCLES.tolist():
            count = len(rises)
            player.play([Beat(cycles * interval, level=current)])
            if len(rises) < count + 2:
                if (interval := 2 * interval) * first_rate > _LONGEST_INTERVAL:
                    break
                continue
            interval = rises[-1] - rises[-2]
            # The nodes are compared at one phase of the cycle.
            wait = (rises[-1] + interval / 2 - player.now) % interval + interval
            player.play([Beat(wait, level=current)])
            if np.abs(player.volts - before).max() < _STILL:
                return 1 / interval
            before = player.volts
    except SimulationError:  # So strong a current drives the membrane past the supply.
        pass
    return np.nan
