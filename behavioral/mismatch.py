"""Mismatch draws, keyed on (seed, instance, device), so that every engine gets the same chip."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    first = _mix(_mix(np.asarray(seeds, dtype=np.uint64)[..., None]) ^ keys)
    radius, angle = (((bits >> 11) + 0.5) / 2.0**53 for bits in (first, _mix(first)))
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle))


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of the SplitMix64 generator."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
