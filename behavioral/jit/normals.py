"""The random streams inside a kernel."""

from typing import Any

import numpy as np
from numba.extending import overload

from behavioral.jit.native import helper, share_with_kernels
from behavioral.jit.streams import (
    JITABLE,
    NOISE_STREAM,
    as_key,
    bits_of,
    branch,
    normal_from,
    normal_pair,
)

__all__ = ["branch", "next_normal", "noise_normal", "normal_from", "normal_pair"]

share_with_kernels(*JITABLE)
# Numba wants to see a number wrapped in its type, which NumPy would do to an array of one too.
overload(bits_of)(lambda floats: lambda floats: np.float64(floats).view(np.uint64))


@helper
def next_normal(memory: Any, key_at: int, draws_at: int) -> float:
    """The next draw of a stream whose key and count of draws lie in `memory`."""
    memory[draws_at] += 1.0
    return normal_pair(memory[key_at], int(memory[draws_at]))[0]


@helper
def noise_normal(seed: int, number: int, row: int, draw: int) -> float:
    """A draw of the stream whose key is ``stream_keys(seed, NOISE_STREAM, number, row)``."""
    key = as_key(branch(branch(branch(branch(np.uint64(seed), 0), NOISE_STREAM), number), row))
    even, odd = normal_pair(key, draw >> 1)
    return odd if draw & 1 else even
