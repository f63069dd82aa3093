"""The keys of the grid's random streams, and the draws that are made before the kernel starts."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from behavioral.jit.splitmix import GOLDEN, scramble

NODE_STREAM, SYNAPSE_STREAM, NOISE_STREAM = range(3)
MANTISSA = np.uint64((1 << 52) - 1)
BITS_OF_ONE = np.float64(1.0).view(np.uint64)


def stream_keys(seeds: Any, *path: Any) -> Any:
    """Unrelated keys for each seed and place, as floats to store beside a kernel's variables."""
    keys = scramble(np.asarray(seeds).astype(np.uint64) + GOLDEN)
    for part in path:
        keys = scramble(keys + np.array(part, np.uint64, ndmin=1) * GOLDEN + GOLDEN)
    # Without the top bit of its exponent, no key is a NaN that copying could change.
    return (keys & ~np.uint64(1 << 62)).view(np.float64)


def starting_normals(keys: Any) -> Callable[[], Any]:
    """The randn() of initial values, which are computed outside the kernel."""
    draws = itertools.count()

    def uniform() -> Any:
        bits = stream_keys(keys.view(np.uint64), next(draws)).view(np.uint64)
        return 2.0 - ((bits & MANTISSA) | BITS_OF_ONE).view(np.float64)

    return lambda: np.sqrt(-2 * np.log(uniform())) * np.cos(2 * np.pi * uniform())
