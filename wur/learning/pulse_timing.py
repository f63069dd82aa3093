"""Durations of pulses and gaps: their classes, and whether two runs of them are the same.

Pulses are rows of start and end. Intervals are their durations in turn: pulse, gap, ..., pulse.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from behavioral.stimulus import Floats

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

OUTLIER = 1.3
"""A rare duration within this ratio of a common one is the same symbol."""
EDGE_SLACK = 45e-6
"""Jitter and signal level move an edge by a time, which matters most to the shortest symbols."""
LEAST_DIFFERENCE = 75e-6
"""Two lengths closer than this cannot carry a bit through such jitter."""
_SAME = 1.22
_SAME_FIRST_PULSE = 1.45
"""Gain control and a transmitter's start-up stretch the first pulse."""
_BIN = 0.02
_SMOOTHING = np.exp(-0.5 * (np.arange(-10, 11) / 2.8) ** 2)
_VALLEY = 0.6
"""Between two classes, the density of durations falls below this share of the lower peak."""
_LONGEST_PATTERN = 4


@dataclass(frozen=True)
class Classes:
    """Durations grouped around the peaks of their density."""

    centres: Floats
    counts: Indices

    @classmethod
    def of(cls, durations: Floats) -> "Classes":
        ordered = np.sort(durations)
        if not len(ordered):
            return cls(ordered, np.empty(0, np.intp))
        # Jitter spreads short durations by a large ratio, so all count as a little longer.
        scale = np.log(ordered + min(EDGE_SLACK, 0.5 * ordered[len(ordered) // 4]))
        bins = ((scale - scale[0]) / _BIN).astype(np.intp)
        density = np.convolve(np.bincount(bins), _SMOOTHING)[len(_SMOOTHING) // 2 :]
        inner = density[1:-1]
        lows = np.flatnonzero((inner < density[:-2]) & (inner <= density[2:])) + 1
        peaks = np.maximum.reduceat(density, np.concatenate([[0], lows])).tolist()
        valleys, peak = [], peaks[0]
        for low, following in zip(lows.tolist(), peaks[1:], strict=True):
            if density[low] < _VALLEY * min(peak, following):
                valleys.append(low)
                peak = 0.0
            peak = max(peak, following)
        bounds = np.unique([0, *bins.searchsorted(valleys), len(ordered)]).tolist()
        # Under jitter, the tails of a class break away from it.
        for index in range(len(bounds) - 2, 0, -1):
            low, border, high = bounds[index - 1 : index + 2]
            lopsided = max(border - low, high - border) > 4 * min(border - low, high - border)
            short, long = ordered[(low + border) // 2], ordered[(border + high) // 2]
            if lopsided and long < max(OUTLIER * short, min(short + EDGE_SLACK, 1.6 * short)):
                del bounds[index]
        ends = np.array(bounds)
        return cls(ordered[(ends[:-1] + ends[1:]) // 2], np.diff(ends))

    def __len__(self) -> int:
        return len(self.centres)

    def nearest(self, duration: float) -> float:
        """The centre of the class that a duration is closest to."""
        return float(nearest_of(self.centres, np.array(duration)))

    def common(self, share: float) -> Floats:
        """The centres of the commonest class, and of all that hold this share of the durations."""
        return self.centres[self.counts >= min(self.counts.max(), share * self.counts.sum())]


def nearest_of(centres: Floats, durations: Floats) -> Floats:
    """For each duration, the closest in ratio of the sorted `centres`."""
    return np.asarray(centres[np.sqrt(centres[:-1] * centres[1:]).searchsorted(durations)])


def intervals_of(pulses: Floats) -> Floats:
    return np.diff(pulses.ravel())


def pulses_of(intervals: Floats) -> Floats:
    """The inverse of `intervals_of`, from time 0."""
    return np.concatenate([[0.0], np.cumsum(intervals)]).reshape(-1, 2)


def silence_before(pulses: Floats, indices: Indices) -> Floats:
    """The gap before each of these pulses. It is infinite before the first and after the last."""
    inside = (indices > 0) & (indices < len(pulses))
    gaps = pulses[indices % len(pulses), 0] - pulses[(indices - 1) % len(pulses), 1]
    return np.where(inside, gaps, np.inf)


def shortest_symbol(intervals: Floats) -> float:
    """The typical length of the shortest kind of pulse or gap."""
    return float(min(Classes.of(part).centres[0] for part in (intervals[::2], intervals[1::2])))


def typical_period(pulses: Floats) -> float:
    """The time from one rise to the next of a long symbol, which a preamble does not hide."""
    periods = np.sort(np.diff(pulses[:, 0]))
    return float(periods[(4 * len(periods) - 1) // 5])


def alike(first: Floats, second: Floats) -> Flags:
    return np.asarray((first < _SAME * second) & (second < _SAME * first))


def snapped(intervals: Floats) -> Floats:
    """Each duration as the centre of its class, which takes the jitter out of comparisons."""
    result = np.empty_like(intervals)
    for kind in range(min(2, len(intervals))):
        result[kind::2] = nearest_of(Classes.of(intervals[kind::2]).centres, intervals[kind::2])
    return result


def surprises(symbols: Floats) -> Flags:
    """Which pulses of these snapped intervals break the short pattern that fits them best.

    A preamble or a buzz has none, and random bits have about one in two.
    """
    best = np.ones(len(symbols) // 2 + 1, bool)
    for lag in range(2, min(2 * _LONGEST_PATTERN, len(symbols) // 2) + 1, 2):
        unlike = np.zeros(len(symbols) + 1, bool)
        unlike[lag:-1] = ~alike(symbols[lag:], symbols[:-lag])
        broken = unlike[::2] | unlike[1::2]
        best = broken if broken.sum() < best.sum() else best
    return best


def occurrences(pulses: Floats, frame: Floats, open_ends: bool = False) -> Indices:
    """The index of each pulse at which the intervals `frame` begin.

    With `open_ends`, the first and last pulse may have any length, as when they are shared.
    """
    intervals = intervals_of(pulses)
    starts = np.arange(0, len(intervals) - len(frame) + 1, 2)
    return starts[matching(intervals, starts, frame, open_ends)] // 2


def matching(intervals: Floats, starts: Indices, frame: Floats, open_ends: bool) -> Indices:
    """Which of `starts` are followed by intervals that spell the same symbols as `frame`."""
    found = np.arange(len(starts))
    # Most places fail within a few intervals, by far more than the exact limits would ask.
    for offset in range(1, len(frame) - 1, 12):
        if not len(found):
            return found
        rows = np.arange(offset, min(offset + 12, len(frame) - 1))
        errors = np.abs(np.log(intervals[starts[found, None] + rows] / frame[rows]))
        found = found[(errors < np.log(1.7 + EDGE_SLACK / frame[rows])).all(axis=1)]
    if not len(found):
        return found
    low, high = _limits(frame, open_ends)
    tried = intervals[starts[found, None] + np.arange(len(frame))]
    return found[((tried > low) & (tried < high)).all(axis=1)]


def _limits(frame: Floats, open_ends: bool = False) -> tuple[Floats, Floats]:
    """The shortest and the longest durations that spell the same symbols as `frame`."""
    ratios = np.full(len(frame), _SAME)
    ratios[0] = _SAME_FIRST_PULSE
    # Noise moves an edge by the same time, however long the interval that it ends.
    slack = np.clip(EDGE_SLACK, 0.2 * frame.min(), 0.35 * frame.min())
    centred = snapped(frame)
    low = np.minimum(frame, centred) / ratios - slack
    high = np.maximum(frame, centred) * ratios + slack
    for kind in range(min(2, len(frame))):
        own = centred[kind::2]
        for other in Classes.of(frame[kind::2]).common(0.15):
            border = np.sqrt(own * other)
            distinct = ~alike(own, other) & (np.abs(own - other) > LEAST_DIFFERENCE)
            np.maximum(low[kind::2], border, out=low[kind::2], where=distinct & (other < own))
            np.minimum(high[kind::2], border, out=high[kind::2], where=distinct & (other > own))
    low, high = np.minimum(low, 0.99 * frame), np.maximum(high, 1.01 * frame)
    if open_ends:
        low[[0, -1]], high[[0, -1]] = 0.0, np.inf
    return low, high
