"""Counter-based normal deviates, written so that a loop over streams becomes vector code.

A deviate is a pure function of (stream key, counter), so it does not depend on the thread
count, on the place in the batch or on where a run was paused. The library's log, sin and cos
would be called one lane at a time, hence the series here.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from behavioral.jit.splitmix import GOLDEN, scramble
from behavioral.numba_engine.grid.streams import BITS_OF_ONE, MANTISSA

_BITS_OF_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
# Highest power first. Each series is good to 1e-12 on its range.
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(7)))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7)))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(7)))

KERNEL_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
"""Kernels allocate nothing, so they need not count references."""
helper = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **KERNEL_OPTIONS)
_scramble = helper(scramble)


@helper
def _horner(x: float, c: tuple[float, ...]) -> float:
    return c[6] + x * (c[5] + x * (c[4] + x * (c[3] + x * (c[2] + x * (c[1] + x * c[0])))))


@helper
def _between_one_and_two(bits: np.uint64) -> float:
    return np.uint64((bits & MANTISSA) | BITS_OF_ONE).view(np.float64)


@helper
def _log(x: float) -> float:
    shifted = np.float64(x).view(np.uint64) + (BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    exponent = np.float64(np.int32(np.int64(shifted >> np.uint64(52)) - 1023))
    mantissa = np.uint64((shifted & MANTISSA) + _BITS_OF_ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * math.log(2.0) + 2.0 * ratio * _horner(ratio * ratio, _ATANH)


@helper
def normal_pair(key: float, counter: int) -> tuple[float, float]:
    """Two independent standard normals, by the Box-Muller transform."""
    position = np.float64(key).view(np.uint64) + np.uint64(2 * counter) * GOLDEN
    radial, angular = _scramble(position), _scramble(position + GOLDEN)
    radius = math.sqrt(-2.0 * _log(2.0 - _between_one_and_two(radial)))
    # Doubling an angle within 45 degrees covers half the circle; a spare bit picks the half.
    half_angle = (_between_one_and_two(angular) - 1.5) * (math.pi / 2)
    sine = half_angle * _horner(half_angle * half_angle, _SINE)
    cosine = _horner(half_angle * half_angle, _COSINE)
    radius = radius if np.int64(angular) < 0 else -radius
    return radius * (1.0 - 2.0 * sine * sine), radius * 2.0 * sine * cosine


@helper
def next_normal(memory: Any, key_at: int, draws_at: int) -> float:
    """The next deviate of a stream whose key and count of draws lie in `memory`."""
    memory[draws_at] += 1.0
    return normal_pair(memory[key_at], int(memory[draws_at]))[0]
