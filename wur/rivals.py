"""The packets that are most like a receiver's own, and that must not wake it."""

import math

import numpy as np

from behavioral.stimulus import Floats
from wur.addresses import GAPS
from wur.learning.pulse_timing import LEAST_DIFFERENCE, pulses_of
from wur.receiver import Receiver
from wur.voting import Voting

_TIME_BASES = 0.97, 1.0, 1.03
_CHARGING = 0.25
"""Slots of a window that the neuron needs to charge."""
_LEAST_RATIO = 1.3
"""Two symbols that differ by less than this cannot be told apart."""


def nearest_address(receiver: Receiver) -> int:
    """The other address that wins the most votes, at any instant and with a time base 3% off."""
    slot = receiver.encoder.window
    taps = receiver.pulses[:, 0] / slot
    reach = (np.array([window for _, window in receiver.description.stages]) / slot - _CHARGING) / 2
    starts = np.cumsum(np.pad(GAPS, ((0, 0), (1, 0))), axis=1)
    # The axes are address, time base, instant, pulse and tap. A fit begins as a window opens.
    offsets = np.multiply.outer(starts, _TIME_BASES).swapaxes(1, 2)[:, :, None, :, None] - taps
    instants = (offsets - 0.999 * reach).reshape(*offsets.shape[:2], -1, 1, 1)
    offsets = offsets - instants
    votes = ((np.abs(offsets) < reach).any(axis=3) * Voting().votes(2 * reach + _CHARGING)).sum(
        axis=-1
    )
    is_stray = (np.abs(offsets) > reach + _CHARGING + Voting.margin).all(axis=-1)
    is_stray &= (offsets[..., 0] > -Voting.tail) & (offsets[..., -1] < 0)
    fits = (votes - Voting.stray * is_stray.sum(axis=-1)).max(axis=(1, 2))
    fits[(np.abs(starts - taps) < 0.5).all(axis=1)] = -math.inf
    return int(fits.argmax())


def near_words(pulses: Floats) -> list[Floats]:
    """The word with one of its commonest symbol changed to the next commonest, and the reverse.

    A symbol is a pulse and the gap after it. A word of one symbol gets one gap that is too long.
    """
    intervals = np.diff(pulses.ravel())
    symbols = intervals[:-1].reshape(-1, 2)
    larger, smaller = (pick(symbols[:, None], symbols) for pick in (np.maximum, np.minimum))
    alike = ((larger < _LEAST_RATIO * smaller) | (larger - smaller < LEAST_DIFFERENCE)).all(axis=-1)
    counts = alike.sum(axis=1)
    common = int(counts.argmax())
    other = int((counts * ~alike[common]).argmax())
    changes = [(common, symbols[other]), (other, symbols[common])]
    if alike[common, other] or counts[other] < 2:
        changes = [(common, symbols[common] + [0, symbols[common].sum()])]
    words = []
    for kind, replacement in changes:
        places, changed = np.flatnonzero(alike[kind]), symbols.copy()
        changed[places[np.abs(places - len(symbols) / 2).argmin()]] = replacement
        words.append(pulses_of(np.append(changed, intervals[-1])))
    return words
