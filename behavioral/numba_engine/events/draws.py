"""Random numbers as a pure function of (stream, count), so no order of work can change them."""

import math
from typing import Any

import numpy as np

from behavioral.jit.splitmix import GOLDEN, scramble
from behavioral.numba_engine.events.native import compiled, inlined

_scramble = inlined(scramble)


@compiled
def _output(key: Any, count: Any) -> Any:
    """Output `count` of the SplitMix64 generator that starts at `key`."""
    return _scramble(key + np.uint64(count + 1) * GOLDEN)


@compiled
def stream_key(seed: int, stream: int) -> float:
    """53 bits, held in a float so that they can live beside a node's state."""
    return float(_output(_output(np.uint64(seed), np.int64(0)), stream) >> np.uint64(11))


@compiled
def normal(key: float, count: int) -> float:
    """Draw `count` of a stream, by the Box-Muller transform."""
    radius = (_output(np.uint64(key), 2 * count) >> np.uint64(11)) + 0.5
    angle = _output(np.uint64(key), 2 * count + 1) >> np.uint64(11)
    return math.sqrt(-2.0 * math.log(radius * 2.0**-53)) * math.cos(angle * (math.tau * 2.0**-53))


@compiled
def next_normal(stream: Any) -> float:
    """The next draw of the stream whose key and count are the two floats at `stream`."""
    stream[1] += 1.0
    return float(normal(stream[0], np.int64(stream[1])))
