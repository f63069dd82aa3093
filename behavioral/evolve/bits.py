"""Bits in and counts out, for an evolved network on any engine."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.errors import InputError
from behavioral.evolve.tasks import Bits
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus

_ROUNDING = 1e-7
"""Of an interval: a spike this close after a boundary is on it."""


def parse_bits(bits: str | ArrayLike, inputs: int) -> Bits:
    """Text such as "110 001", or an array, as one row per interval; zeros fill the last."""
    if isinstance(bits, str):
        if stray := re.search(r"[^01\s,_]", bits):
            raise InputError(f"bits must be 0 or 1, but character {stray.end()} is {stray[0]!r}")
        flat = np.frombuffer(re.sub("[^01]", "", bits).encode(), np.int8) - ord("0")
    else:
        array = np.asarray(bits)
        if not np.isin(array, (0, 1)).all() or array.shape[1:] not in ((), (inputs,)):
            raise InputError(f"bits must be 0 or 1, in a flat list or in rows of {inputs}")
        flat = array.ravel()
    if not flat.size:
        raise InputError("bits is empty")
    return np.pad(flat.astype(np.int8), (0, -flat.size % inputs)).reshape(-1, inputs)


def bit_stimulus(network: Network, bits: Bits, interval: float) -> tuple[Stimulus, float]:
    """The spikes that stand for `bits`, and the duration to run.

    One idle interval comes first, since no engine can deliver a spike before time zero.
    """
    spikes = {
        name: (np.flatnonzero(column) + 1) * interval
        for name, column in zip(network.inputs, bits.T, strict=True)
    }
    return Stimulus(spikes), (len(bits) + 1 + _ROUNDING) * interval


def count_spikes(trains: Sequence[Floats], intervals: int, interval: float) -> NDArray[np.int32]:
    """Spikes of each train in each interval. One on a boundary counts in the earlier interval."""
    edges = (np.arange(1, intervals + 2) + _ROUNDING) * interval
    counts = [np.diff(np.searchsorted(train, edges, side="right")) for train in trains]
    return np.array(counts, np.int32).T
