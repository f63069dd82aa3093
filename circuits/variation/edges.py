"""The edges of a filter's window, measured from outside with pairs of spikes."""

import math

import numpy as np
from numpy.typing import NDArray

from behavioral.batch import Batch, BatchRecording, Integers
from behavioral.engine import Engine
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from circuits.variation.trials import FIRST_SPIKE

STEP = 0.004
"""Between neighbouring intervals, in their logarithm. It leaves an edge known to ±0.2%."""
_REACH = 2.0
_STRIDES = (1, 2, 4)
"""The steps that are taken from a guess, before the search falls back on halving."""
_SCAN = (-1, 1, -2, 2, -3, 3)
"""Where a window that has left its centre is looked for, in halves of its designed width."""
_MAX_SPIKES = 1000
_UNTRIED, _SILENT, _FIRED = range(3)


def window_edges(
    engine: Engine,
    network: Network,
    window: tuple[float, float],
    mismatch_seeds: NDArray[np.int64] | None = None,
    guesses: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The low and high edge of each chip, wherever its window has moved to.

    An edge is NaN if the chip fires on no pair, or still fires at half the designed low edge or
    twice the high one. `guesses` holds both edges of each chip, by default from `guess_edges`.
    A right guess costs two runs, and a wrong one only a few more than none.
    """
    pairs = _Pairs(engine, network, window, mismatch_seeds)
    if guesses is None:
        batch = Batch(size=1) if mismatch_seeds is None else Batch(mismatch_seeds=mismatch_seeds)
        lone = Stimulus({network.inputs[0]: [FIRST_SPIKE]})
        runs = engine.run_batch(network, lone, _REACH * window[1], batch, max_spikes=_MAX_SPIKES)
        guesses = guess_edges(runs, FIRST_SPIKE, window)
    low, high = pairs.place(guesses[0], np.ceil), pairs.place(guesses[1], np.floor)
    half_width = math.sqrt(window[1] / window[0])
    scan = [pairs.place(sum(window) / 2 * half_width**power, np.rint) for power in (0, *_SCAN)]
    inside = np.zeros_like(low)
    for place in (low, high, *scan):
        inside = np.where(pairs.fires(place, (inside == 0) & (place > 0)), place, inside)
    # One guess for both edges only shows where the window lies.
    low, high = (np.where(guesses[0] < guesses[1], place, 0) for place in (low, high))
    return _edge(pairs, inside, low, -1), _edge(pairs, inside, high, 1)


def guess_edges(runs: BatchRecording, start: float, window: tuple[float, float]) -> Floats:
    """How long after a lone spike at `start` each chip's first and last timer runs out, or NaN."""
    waits = runs.spike_times - start
    is_near = (waits > window[0] / _REACH) & (waits < window[1] * _REACH)
    guesses = np.full((2, len(runs)), np.nan)
    for extreme, row in zip((np.fmin, np.fmax), guesses, strict=True):
        extreme.at(row, runs.spike_members[is_near], waits[is_near])
    return guesses


class _Pairs:
    """Whether chips fire on pairs. All choose from one grid of intervals, and so share stimuli."""

    def __init__(
        self, engine: Engine, network: Network, window: tuple[float, float], seeds: Integers | None
    ) -> None:
        self._engine, self._network, self._tail, self._seeds = engine, network, window[1], seeds
        ends = math.log(window[0] / _REACH), math.log(window[1] * _REACH)
        self.grid = np.exp(np.arange(*ends, STEP))
        self._known = np.full((1 if seeds is None else len(seeds), len(self.grid)), _UNTRIED, "i1")
        self.failed = np.zeros(len(self._known), bool)

    def place(self, intervals: Floats | float, rounding: np.ufunc) -> Integers:
        """Each chip's place on the grid, or 0 for an interval that is NaN or off the grid."""
        places = rounding(np.log(intervals / self.grid[0]) / STEP) + np.zeros(len(self._known))
        return np.where((places > 0) & (places < len(self.grid) - 1), places, 0).astype(np.int64)

    def fires(self, places: Integers, asked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the asked chips fire at their place. No pair is run twice."""
        own = np.arange(len(places)), places
        if len(chips := np.flatnonzero(asked & (self._known[own] == _UNTRIED) & ~self.failed)):
            network = self._network
            used, index = np.unique(places[chips], return_inverse=True)
            times = [[FIRST_SPIKE, FIRST_SPIKE + interval] for interval in self.grid[used]]
            batch = Batch(
                stimuli=[Stimulus({network.inputs[0]: pair}) for pair in times],
                stimulus_index=index,
                mismatch_seeds=None if self._seeds is None else self._seeds[chips],
            )
            duration = times[-1][1] + self._tail
            runs = self._engine.run_batch(
                network, None, duration, batch, keep="counts", max_spikes=_MAX_SPIKES
            )
            fired = runs.count(network.outputs[0]) > 0
            self._known[chips, places[chips]] = np.where(fired, _FIRED, _SILENT)
            self.failed[chips[list(runs.failures)]] = True
        return np.asarray(asked & (self._known[own] == _FIRED))


def _edge(pairs: _Pairs, inside: Integers, guess: Integers, outwards: int) -> Floats:
    """Narrow the gap between a place that fires and the end of the grid."""
    end = 0 if outwards < 0 else len(pairs.grid) - 1
    outside, is_open, strides = np.full_like(inside, end), inside > 0, iter(_STRIDES)
    guess = np.where(guess == inside, guess + outwards, guess) * (guess > 0)
    while (asked := is_open & (abs(outside - inside) > 1)).any():
        is_between = (guess - inside) * (outside - guess) > 0
        place = np.where(is_between, guess, (inside + outside) // 2)
        fired = pairs.fires(place, asked)
        inside, outside = np.where(fired, place, inside), np.where(asked & ~fired, place, outside)
        stride = outwards * next(strides, 0)
        guess = np.where(is_between, place + np.where(fired, stride, -stride), 0)
    found = is_open & (outside != end) & ~pairs.failed
    return np.where(found, np.sqrt(pairs.grid[inside] * pairs.grid[outside]), np.nan)
