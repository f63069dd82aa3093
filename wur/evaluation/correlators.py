"""Digital correlators on the encoder's envelope: the yardsticks for the spiking receiver."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from behavioral.stimulus import Floats


@njit(cache=True, nogil=True)
def soft_scores(envelope: Floats, offsets: NDArray[np.int64]) -> Floats:
    """The envelope summed over the packet's pulses, in standard deviations of noise."""
    scores = np.zeros(len(envelope) - offsets[-1])
    for offset in offsets:
        shifted = envelope[offset:]
        for index in range(len(scores)):
            scores[index] += shifted[index]
    scores /= np.sqrt(len(offsets))
    return scores


@njit(cache=True, nogil=True)
def hard_scores(envelope: Floats, offsets: NDArray[np.int64], votes: int, least: float) -> Floats:
    """The highest slicing level, from `least` up, at which `votes` of the pulses are heard."""
    above = envelope > least
    counts = np.zeros(len(envelope) - offsets[-1], np.uint8)
    for offset in offsets:
        shifted = above[offset:]
        for index in range(len(counts)):
            counts[index] += shifted[index]
    scores = np.zeros(len(counts))
    taps = np.empty(len(offsets))
    for index in range(len(counts)):
        if counts[index] >= votes:
            for tap, offset in enumerate(offsets):
                taps[tap] = envelope[index + offset]
            for _ in range(votes - 1):
                taps[taps.argmax()] = -np.inf
            scores[index] = taps.max()
    return scores


@njit(cache=True, nogil=True)
def peaks(scores: Floats, least: float, hold: int) -> NDArray[np.int64]:
    """Where a score above `least` is not beaten within `hold` samples."""
    found = np.empty(len(scores) // hold + 1, np.int64)
    count, best, at = 0, least, -1
    for index in range(len(scores)):
        if scores[index] > best:
            best, at = scores[index], index
        elif at >= 0 and index - at >= hold:
            found[count] = at
            count, best, at = count + 1, least, -1
    return found[:count]
