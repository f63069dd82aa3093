"""The randn() of a node: a pure function of its stream and a count."""

from typing import Any

import numpy as np

from behavioral.jit.native import compiled
from behavioral.jit.normals import branch, normal_from


@compiled
def stream_key(seed: int, node: int) -> float:
    """53 bits, held in a float so that they can live beside a node's state."""
    return float(branch(branch(np.uint64(seed), 0), node) >> np.uint64(11))


@compiled
def next_normal(stream: Any) -> float:
    """The next draw of the stream whose key and count are the two floats at `stream`."""
    stream[1] += 1.0
    key, count = np.uint64(stream[0]), np.int64(stream[1])
    radial = (branch(key, 2 * count) >> np.uint64(11)) + 0.5
    angular = branch(key, 2 * count + 1) >> np.uint64(11)
    return float(normal_from(radial * 2.0**-53, angular * 2.0**-53))
