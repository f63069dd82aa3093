"""SplitMix64, on which every counter-based random stream is built. Numba can compile it too."""

from typing import Any

import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""The generator's state rises by this much at each draw."""


def scramble(state: Any) -> Any:
    """The generator's output for a state, or an array of states, of 64 unsigned bits."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
