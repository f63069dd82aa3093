"""Digital correlators on the encoder's envelope: the yardsticks for the spiking receiver."""

import numpy as np
from numpy.typing import NDArray

from behavioral.jit.array_kernel import ArrayKernel
from behavioral.stimulus import Floats

_add_taps, _find_peaks = (
    ArrayKernel(f"from wur.evaluation.correlator_loops import {name} as function")
    for name in ("add_taps", "find_peaks")
)


def soft_scores(envelope: Floats, offsets: NDArray[np.int64]) -> Floats:
    """The envelope summed over the packet's pulses, in standard deviations of noise."""
    _add_taps(envelope, offsets, scores := np.zeros(len(envelope) - offsets[-1]))
    return np.asarray(scores / np.sqrt(len(offsets)))


def hard_scores(envelope: Floats, offsets: NDArray[np.int64], votes: int, least: float) -> Floats:
    """The highest slicing level, from `least` up, at which `votes` of the pulses are heard."""
    counts = np.zeros(len(envelope) - offsets[-1], np.uint8)
    _add_taps((envelope > least).view(np.uint8), offsets, counts)
    heard = np.flatnonzero(counts >= votes)
    scores = np.zeros(len(counts))
    scores[heard] = np.sort(envelope[heard[:, None] + offsets], axis=1)[:, -votes]
    return scores


def peaks(scores: Floats, least: float, hold: int) -> NDArray[np.int64]:
    """Where a score above `least` is not beaten within `hold` samples."""
    _find_peaks(scores, float(least), hold, found := np.full(len(scores) // hold + 1, -1))
    return np.asarray(found[found >= 0])
