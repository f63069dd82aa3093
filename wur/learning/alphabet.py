"""Alphabet: the few lengths of pulse and gap that one transmitter uses."""

from dataclasses import dataclass

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.pulse_timing import Classes, Flags, intervals_of, nearest_of, typical_period

PULSE, GAP = 0, 1
_NOISE_REACH = 4.5
"""In standard deviations of the jitter."""
_MOST_COMPARED = 256
_GLITCH = 0.6
"""No symbol is shorter than this share of the shortest common one, unless it stands in step."""


@dataclass(frozen=True)
class Alphabet:
    symbols: tuple[Floats, Floats]
    """The lengths of pulse and of gap that recur."""
    shortest: float
    period: float
    jitter: float

    @classmethod
    def of(cls, pulses: Floats) -> "Alphabet":
        intervals = intervals_of(pulses)
        kinds = Classes.of(intervals[::2]), Classes.of(intervals[1::2])
        shortest = min(float(classes.common(0.12)[0]) for classes in kinds)

        def recurring(classes: Classes) -> Floats:
            # Glitches resemble each other, so a short length needs more witnesses than a long one.
            needed = np.where(classes.centres < _GLITCH * shortest, 0.08 * len(pulses), 2)
            needed = np.where(classes.centres < 0.9 * shortest, np.maximum(needed, 3), needed)
            return classes.centres[classes.counts >= np.minimum(needed, classes.counts.max())]

        symbols = recurring(kinds[PULSE]), recurring(kinds[GAP])
        errors = [intervals[k::2] - nearest_of(symbols[k], intervals[k::2]) for k in (PULSE, GAP)]
        jitter = float(np.quantile(np.abs(np.concatenate(errors)), 0.6, method="lower")) / 0.84
        return cls(symbols, shortest, typical_period(pulses), jitter)

    def fits(self, kind: int, durations: Floats) -> Flags:
        """Which of these pulses, or gaps, are symbols."""
        symbols = nearest_of(self.symbols[kind], durations)
        allowed = np.clip(4 * self.jitter, 0.07 * symbols + 0.05 * self.shortest, 0.35 * symbols)
        return np.asarray(np.abs(durations - symbols) < allowed)

    def fitting(self, intervals: Floats) -> Flags:
        """`fits`, for pulses and gaps in turn."""
        result = np.empty(len(intervals), bool)
        result[::2], result[1::2] = (
            self.fits(PULSE, intervals[::2]),
            self.fits(GAP, intervals[1::2]),
        )
        return result

    def glitches(self, intervals: Floats) -> Flags:
        """Which intervals are too short for symbols. A rare short symbol has fitting neighbours."""
        fitting = self.fitting(intervals)
        in_step = np.append(fitting[1:], True) & np.append(True, fitting[:-1])
        return ~fitting & (intervals < np.where(in_step, 0.3, 0.75) * self.shortest)

    def tidied(self, intervals: Floats) -> Floats:
        """With each rare duration that only noise has moved off its symbol put back on it."""
        symbols, rare = np.empty(len(intervals)), np.empty(len(intervals), bool)
        for kind in (PULSE, GAP):
            own = intervals[kind::2]
            symbols[kind::2] = nearest_of(Classes.of(own).common(0.1), own)
            peers = np.abs(np.log(own[:, None] / own[:_MOST_COMPARED])) < 0.1
            rare[kind::2] = peers.sum(axis=1) <= 2
        errors = intervals - symbols
        size = np.abs(errors)
        jittered = size < np.minimum(_NOISE_REACH * self.jitter, 0.45 * symbols)
        # A glitch beside an edge moves that edge: one interval gains what the next loses.
        cancel = np.abs(errors[1:] + errors[:-1]) < 0.6 * np.minimum(size[1:], size[:-1])
        moved = (np.append(cancel, False) | np.append(False, cancel)) & (size < 0.6 * self.shortest)
        return np.where(rare & (jittered | moved) & (size > 0.12 * symbols), symbols, intervals)
