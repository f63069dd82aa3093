"""Counter-based random streams, for NumPy arrays and, through `jit.normals`, for kernels.

A draw is a pure function of a stream's key and a count, so it depends neither on the engine, the
threads or the place in a batch, nor on where a run was paused. The library's log, sin and cos
would keep a loop over streams from becoming vector code, hence the series here.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from behavioral.jit.splitmix import GOLDEN, scramble

NODE_STREAM, SYNAPSE_STREAM, NOISE_STREAM = range(3)

_MANTISSA = np.uint64((1 << 52) - 1)
_BITS_OF_ONE = np.float64(1.0).view(np.uint64)
_BITS_OF_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
# Highest power first. Each series is good to 1e-12 on its range.
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(7)))
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7)))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(7)))


def stream_keys(seeds: Any, *path: Any) -> Any:
    """Unrelated keys for each seed and place, as floats to store beside a kernel's variables."""
    bits = branch(np.array(seeds, np.uint64, ndmin=1), 0)
    for part in path:
        bits = branch(bits, np.array(part, ndmin=1))
    return as_key(bits)


def starting_normals(keys: Any) -> Callable[[], Any]:
    """The randn() of initial values, which are computed outside the kernel."""
    draws = itertools.count()

    def uniform() -> Any:
        bits = stream_keys(keys.view(np.uint64), next(draws)).view(np.uint64)
        return 2.0 - _between_one_and_two(bits)

    return lambda: normal_from(uniform(), uniform())


def bits_of(floats: Any) -> Any:
    """The same 64 bits, as unsigned integers."""
    return floats.view(np.uint64)


def branch(bits: Any, part: Any) -> Any:
    """The bits of a stream's numbered substream."""
    return scramble(bits + np.uint64(part + 1) * GOLDEN)


def as_key(bits: Any) -> Any:
    """Without the top bit of its exponent, no key is a NaN that copying could change."""
    return np.uint64(bits & ~np.uint64(1 << 62)).view(np.float64)


def normal_pair(key: Any, counter: Any) -> tuple[Any, Any]:
    """The draws ``2*counter`` and ``2*counter + 1`` of a stream of standard normals."""
    position = bits_of(key) + np.uint64(2 * counter) * GOLDEN
    radial, angular = scramble(position), scramble(position + GOLDEN)
    first, second = _box_muller(
        2.0 - _between_one_and_two(radial), _between_one_and_two(angular) - 1.5
    )
    # A spare bit picks the half of the circle.
    side = np.copysign(1.0, -np.uint64(angular).view(np.float64))
    return side * first, side * second


def normal_from(radial: Any, angular: Any) -> Any:
    """One standard normal from two uniform numbers above 0 and up to 1."""
    return _box_muller(radial, 2.0 * np.abs(angular - 0.5) - 0.5)[1]


def _box_muller(uniform: Any, half_turns: Any) -> tuple[Any, Any]:
    """The Box-Muller transform, for an angle within a quarter turn of 0."""
    radius = np.sqrt(-2.0 * _log(uniform))
    half_angle = half_turns * (math.pi / 2)
    sine = half_angle * _horner(half_angle * half_angle, _SINE)
    cosine = _horner(half_angle * half_angle, _COSINE)
    return radius * (1.0 - 2.0 * sine * sine), radius * 2.0 * sine * cosine


def _horner(x: Any, c: tuple[float, ...]) -> Any:
    return c[6] + x * (c[5] + x * (c[4] + x * (c[3] + x * (c[2] + x * (c[1] + x * c[0])))))


def _between_one_and_two(bits: Any) -> Any:
    return np.uint64((bits & _MANTISSA) | _BITS_OF_ONE).view(np.float64)


def _log(x: Any) -> Any:
    shifted = bits_of(x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    exponent = 1.0 * np.int32(np.int64(shifted >> np.uint64(52)) - 1023)
    mantissa = np.uint64((shifted & _MANTISSA) + _BITS_OF_ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * math.log(2.0) + 2.0 * ratio * _horner(ratio * ratio, _ATANH)


JITABLE = (
    *(scramble, branch, as_key, normal_pair, normal_from),
    *(_box_muller, _horner, _between_one_and_two, _log),
)
"""What Numba can compile too."""
