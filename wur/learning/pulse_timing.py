"""Durations of pulses and gaps: their classes, and whether two runs of them are the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from behavioral.stimulus import Floats

OUTLIER = 1.3
"""A rare duration within this ratio of a common one is the same symbol."""
EDGE_SLACK = 45e-6
"""Jitter and signal level move an edge by a time, which matters most to the shortest symbols."""
_CLASS_BREAK = 1.12
_SAME = 1.22
_SAME_FIRST_PULSE = 1.45
"""Gain control and a transmitter's start-up stretch the first pulse."""


@dataclass(frozen=True)
class Classes:
    """Durations grouped wherever their sorted values lie close together."""

    centres: Floats
    counts: NDArray[np.intp]
    widest: float
    """The largest ratio of two durations in the middle three quarters of one class."""

    @classmethod
    def of(cls, durations: Floats) -> "Classes":
        ordered = np.sort(durations)
        breaks = np.flatnonzero(ordered[1:] > _CLASS_BREAK * ordered[:-1]) + 1
        groups = [group for group in np.split(ordered, breaks) if len(group)]
        # Under jitter, the tails of a class break away from it.
        for index in range(len(groups) - 1, 0, -1):
            lower, upper = groups[index - 1 : index + 1]
            lopsided = max(len(lower), len(upper)) > 4 * min(len(lower), len(upper))
            short, long = lower[len(lower) // 2], upper[len(upper) // 2]
            if lopsided and long < max(OUTLIER * short, min(short + EDGE_SLACK, 1.6 * short)):
                groups[index - 1 : index + 1] = [np.concatenate([lower, upper])]
        return cls(
            np.array([group[len(group) // 2] for group in groups]),
            np.array([len(group) for group in groups], dtype=np.intp),
            max(map(_spread, groups), default=1.0),
        )

    def __len__(self) -> int:
        return len(self.centres)

    def nearest(self, duration: float) -> float:
        """The centre of the class that a duration is closest to."""
        return float(self.centres[np.argmin(np.abs(np.log(self.centres / duration)))])


def _spread(ordered: Floats) -> float:
    """Jitter alone spreads short durations by a large ratio, so all count as a little longer."""
    tail = len(ordered) // 8
    return float((ordered[-1 - tail] + EDGE_SLACK) / (ordered[tail] + EDGE_SLACK))


def intervals_of(pulses: Floats) -> Floats:
    """Pulse, gap, pulse, ..., pulse, from rows of start and end."""
    return np.diff(pulses.ravel())


def pulses_of(intervals: Floats) -> Floats:
    """The inverse of `intervals_of`, from time 0."""
    return np.concatenate([[0.0], np.cumsum(intervals)]).reshape(-1, 2)


def silence_before(pulses: Floats, indices: NDArray[np.intp]) -> Floats:
    """The gap before each of these pulses. It is infinite before the first and after the last."""
    inside = (indices > 0) & (indices < len(pulses))
    gaps = pulses[indices % len(pulses), 0] - pulses[indices - 1, 1]
    return np.where(inside, gaps, np.inf)


def shortest_symbol(intervals: Floats) -> float:
    """The typical length of the shortest kind of pulse or gap."""
    return float(min(Classes.of(part).centres[0] for part in (intervals[::2], intervals[1::2])))


def is_code(intervals: Floats) -> bool:
    """Whether most pulses and gaps lie close to a few lengths. Sliced noise spreads out."""
    close = 0
    for part in (intervals[::2], intervals[1::2]):
        classes = Classes.of(part)
        common = classes.centres[np.argsort(-classes.counts)[: 2 + len(part) // 24]]
        near = np.abs(part[:, None] - common) < np.clip(0.2 * common, None, 0.08 * common + 12e-6)
        close += int(near.any(axis=1).sum())
    return close >= 0.85 * len(intervals)


def same_frame(candidates: Floats, frame: Floats) -> NDArray[np.bool_]:
    """Which rows of intervals spell the same symbols as `frame`."""
    ratios = np.full(len(frame), _SAME)
    ratios[0] = _SAME_FIRST_PULSE
    # Noise moves an edge by the same time, however long the interval that it ends.
    slack = np.clip(EDGE_SLACK / 2, 0.15 * frame.min(), 0.3 * frame.min())
    alike = (candidates < frame * ratios + slack) & (candidates > frame / ratios - slack)
    return np.asarray(alike.all(axis=1))


def occurrences(pulses: Floats, frame: Floats) -> NDArray[np.intp]:
    """The index of each pulse at which the intervals `frame` begin."""
    rows = np.lib.stride_tricks.sliding_window_view(intervals_of(pulses), len(frame))[::2]
    return np.flatnonzero(same_frame(rows, frame))


def period_of(intervals: Floats, longest: int) -> int:
    """The fewest pulses, up to `longest`, after which nearly all intervals recur. Else 0."""
    logs = np.log(intervals[: 6 * longest])
    unlike = np.array(
        [
            np.mean(np.abs(logs[2 * period :] - logs[: -2 * period]) > np.log(OUTLIER))
            for period in range(1, longest + 1)
        ]
    )
    # A multiple of the period fits as well, and by luck a little better.
    return int(np.argmax(unlike <= unlike.min() + 0.004)) + 1 if unlike.min() < 0.01 else 0
