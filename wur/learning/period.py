"""Repeats that follow each other with no clear gap: how long one is, and where it begins."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from behavioral.stimulus import Floats
from wur.learning.pulse_timing import Classes, alike, snapped, surprises

_SHORTEST, _LONGEST = 8, 450
"""Pulses in a period."""
_EXAMINED = 3 * _LONGEST
_WITH_COUNTER = 24
"""The fewest pulses in a frame whose repeats may differ in some bits."""
_MISMATCH = 4
"""What one unlike pulse costs, in surprises that recur."""
_BEYOND_DOUBT, _CONVINCING, _SUGGESTIVE = 22, 10, 3
"""Surprises that recur. The last is enough only if the whole stretch is exact repeats."""


@dataclass(frozen=True)
class Period:
    """Frames of `size` pulses begin at pulse `first`, and go on to before pulse `last`."""

    size: int
    first: int
    last: int
    shared: bool
    """Each frame ends with the carrier on, and so shares a pulse with the next."""


def find_period(intervals: Floats, cut_start: bool, cut_end: bool, repeated: bool) -> Period | None:
    """The period of a stretch, unless chance could explain what recurs in it.

    A stretch that is itself `repeated` must consist wholly of repeats.
    """
    count = len(intervals) // 2 + 1
    symbols = snapped(intervals)
    if count < 2 * _SHORTEST or not (found := _best_lag(symbols[: 2 * _EXAMINED - 1])):
        return None
    size, low, high, strength = found
    high = count if high >= _EXAMINED - 1 else high
    copies = (high - low) / size
    whole = low <= 1 and high >= count - 1
    if strength < _CONVINCING:
        believed = whole and size >= 12 and copies >= 1.9 and strength >= _SUGGESTIVE
    else:
        # Two equal fields may be all that recurs inside one frame.
        cut = (cut_start and low <= 1) or (cut_end and high >= count - 1)
        several = copies > 2.8 and (
            strength >= _BEYOND_DOUBT or (size >= 12 and high - low > count / 2)
        )
        fitting = copies >= 1.9 and (cut or count % size <= 1) and high - low > count / 3
        believed = whole or (not repeated and (several or fitting))
    if not believed or (repeated and copies < 2.8 and strength < _BEYOND_DOUBT):
        return None
    phase, shared = _phase(intervals, symbols, size, low, not cut_start, not cut_end)
    # Other words of the same length, such as a release word, lie on the same grid.
    on_grid = not phase and count % size == shared
    low, high = (0, count) if on_grid else (max(0, low - 1), min(count, high + 1))
    first = low + (phase - low) % size
    needed = 1 if strength >= _CONVINCING else 2
    return Period(size, first, high, shared) if first + needed * size + shared <= high else None


def _best_lag(symbols: Floats) -> tuple[int, int, int, float] | None:
    """The lag at which most surprises recur in a row, the pulses that this spans, and how many."""
    count = len(symbols) // 2 + 1
    lags = np.arange(_SHORTEST, min(_LONGEST, count - _SHORTEST) + 1)
    padded = np.concatenate([symbols, np.full(2 * lags[-1] + 1, np.nan)])
    later = sliding_window_view(padded, 2 * count)[2 * lags]
    unlike = ~alike(later, padded[: 2 * count]) & ~np.isnan(later)
    # The ends of a burst are where a pulse is stretched, shared with no repeat, or a stop.
    unlike[:, 0] = unlike[np.arange(len(lags)), 2 * (count - 1 - lags)] = False
    unlike = unlike[:, ::2] | unlike[:, 1::2]
    scores = np.where(unlike, -_MISMATCH, surprises(symbols) & ~np.isnan(later[:, ::2]))
    totals = np.cumsum(np.pad(scores, ((0, 0), (1, 0))), axis=1)
    gains = totals - np.minimum.accumulate(totals, axis=1)
    row, end = np.unravel_index(gains.argmax(), gains.shape)
    if not gains[row, end]:
        return None
    start = int(totals[row, : end + 1].argmin())
    faults = np.flatnonzero(unlike[row])
    low = int(faults[faults < start].max(initial=-1)) + 1
    high = int(faults[faults >= end].min(initial=count - lags[row] - 1)) + 1
    # Short frames with a few unlike bits are what chance makes of one long frame.
    if lags[row] < _WITH_COUNTER and unlike[row, low : high - 1].sum() > 0.03 * (high - low):
        return None
    return int(lags[row]), low, high + int(lags[row]), float(gains[row, end])


def _phase(
    intervals: Floats, symbols: Floats, size: int, low: int, start_seen: bool, end_seen: bool
) -> tuple[int, bool]:
    """Which pulse of the period is a frame's first, and whether two frames share it."""
    widths, count = intervals[::2], len(intervals) // 2 + 1
    low = max(0, min(low + 1, count - size - 1))
    cycle = np.roll(symbols[2 * low : 2 * (low + size)].reshape(-1, 2), low % size, axis=0)
    marker, sync_gap = _marker(*cycle.T)
    # Where only the gaps carry bits, a cut at any other gap would lose one.
    if marker is not None and sync_gap and len(Classes.of(cycle[:, 0]).common(0.2)) == 1:
        return marker, False
    # In the midst of a burst, a shared pulse is as long as the first and the last together.
    half = 0.6 * float(cycle[:, 0].min()) if _is_manchester(*cycle.T) else np.inf
    ending = (count - 1) % size
    first_shared = bool(start_seen and widths[size] - widths[0] > half)
    last_shared = bool(widths[-1 - size] - widths[-1] > half)
    if start_seen and end_seen and count % size == 0 and not first_shared:
        return 0, False
    if marker is not None:
        ends_there = end_seen and marker in (ending, count % size)
        # Gain control may have cost the first frame its leader.
        if sync_gap or size - marker <= 2 or (ends_there and (marker or not start_seen)):
            return marker, marker == ending and last_shared and not sync_gap
    if start_seen and intervals[1] > 1.5 * cycle[:, 1].max():
        return 1, False
    if start_seen:
        # Gain control may have stretched the first pulse, which then says nothing.
        stretched = widths[0] - widths[size] > half / 2
        return 0, first_shared or bool(stretched and end_seen and last_shared and not ending)
    if end_seen:
        return (ending, True) if last_shared else (count % size, False)
    return marker or 0, False


def _is_manchester(widths: Floats, gaps: Floats) -> bool:
    """Only that code may end with the carrier on. In others, a last short pulse is a stop."""
    return all((Classes.of(part).counts > 1).sum() > 1 for part in (widths, gaps, widths + gaps))


def _marker(widths: Floats, gaps: Floats) -> tuple[int | None, bool]:
    """The pulse that a leader or a sync gap marks as the first, and whether it is a sync gap."""
    common = Classes.of(widths).common(0.2)
    long = widths > 1.5 * common[-1]
    longest, second = np.sort(gaps)[:-3:-1]
    place = int(gaps.argmax())
    if longest > 1.25 * second and longest > (3 if long[place] else 0.5) * widths.max():
        return (place + 1) % len(gaps), True
    leaders = np.flatnonzero(long & ~np.roll(long, 1))
    return (int(leaders[0]) if len(leaders) == 1 else None), False
