"""The compiled loops of the digital correlators."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@njit
def add_taps(values: NDArray, offsets: NDArray[np.int64], sums: NDArray) -> None:
    """Add to each of `sums` the values that lie these offsets after it."""
    for offset in offsets:
        shifted = values[offset:]
        for index in range(len(sums)):
            sums[index] += shifted[index]


@njit
def find_peaks(scores: Floats, least: float, hold: int, found: NDArray[np.int64]) -> None:
    """Fill `found`, from its start, with where a score above `least` is unbeaten for `hold`."""
    count, best, at = 0, least, -1
    for index in range(len(scores)):
        if scores[index] > best:
            best, at = scores[index], index
        elif at >= 0 and index - at >= hold:
            found[count] = at
            count, best, at = count + 1, least, -1
