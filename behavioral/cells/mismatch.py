"""Mismatch draws, keyed on (seed, instance, device), so that every engine gets the same chip."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.jit.splitmix import GOLDEN, scramble

BIAS_INSTANCE = ".bias"
"""The shared bias. The dot keeps it apart from any node's name."""


def mismatch_normals(
    seeds: ArrayLike, instance: str, devices: Sequence[str]
) -> NDArray[np.float64]:
    """Standard normals, of shape ``(*seeds.shape, len(devices))``.

    A device's threshold shift is its normal times its own sigma. Each draw depends on its key
    alone, so adding a node or a seed leaves the others as they were.
    """
    digests = (blake2b(f"{instance}/{d}".lower().encode(), digest_size=8).digest() for d in devices)
    keys = np.frombuffer(b"".join(digests), dtype="<u8")
    chips = scramble(np.asarray(seeds, dtype=np.uint64)[..., None] + GOLDEN)
    first = scramble((chips ^ keys) + GOLDEN)
    second = scramble(first + GOLDEN)
    radius, angle = (((bits >> 11) + 0.5) / 2.0**53 for bits in (first, second))
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle))
