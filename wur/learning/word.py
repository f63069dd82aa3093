"""Word: one pattern of pulses, and the frames of a recording that carry it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.alphabet import Alphabet
from wur.learning.listening import Heard
from wur.learning.pulse_timing import (
    Flags,
    Indices,
    alike,
    pulses_of,
    shortest_symbol,
    snapped,
    surprises,
)


@dataclass(frozen=True, eq=False)
class Word:
    intervals: Floats
    """Pulse, gap, ..., pulse: the median over its frames."""
    starts: Indices
    """The first pulse of each frame, among those of `heard`."""
    heard: Heard = field(repr=False)
    glitches: Floats = field(repr=False)
    """The times of the glitches that were taken out of `heard`."""
    open_ends: bool = False
    """Its repeats run into each other, and share their first and last pulse."""
    doubt: str = ""
    """Why it may not be a whole frame."""

    @property
    def size(self) -> int:
        """Its number of pulses."""
        return len(self.intervals) // 2 + 1

    @property
    def repeats(self) -> int:
        return len(self.starts)

    @cached_property
    def pulses(self) -> Floats:
        """Rows of start and end, from 0."""
        return pulses_of(self.intervals)

    @cached_property
    def spans(self) -> Floats:
        """Rows of start and end: where each frame lies in the recording."""
        pulses = self.heard.pulses
        return np.column_stack([pulses[self.starts, 0], pulses[self.starts + self.size - 1, 1]])

    @property
    def intact(self) -> Flags:
        """Which frames have no glitch."""
        return np.asarray(np.diff(self.glitches.searchsorted(self.spans)).ravel() == 0)

    @property
    def mended(self) -> float:
        """The mean number of glitches in a frame."""
        return float(np.diff(self.glitches.searchsorted(self.spans)).mean() / 2)

    @cached_property
    def height(self) -> float:
        """The envelope power of its pulses."""
        return float(np.median(self.heard.heights[self.starts[:, None] + np.arange(self.size)]))

    @cached_property
    def shortest(self) -> float:
        return shortest_symbol(self.intervals[1:-1] if self.size > 3 else self.intervals)

    @cached_property
    def surprises(self) -> int:
        """How often it breaks its own simplest pattern."""
        return int(surprises(snapped(self.intervals)).sum())

    @property
    def is_varied(self) -> bool:
        """Whether it is more than a train of equal pulses, as a buzz or a preamble is."""
        symbols = snapped(self.intervals[1:])
        return not alike(symbols[2:], symbols[:-2]).all()

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet.of(self.pulses)

    @cached_property
    def oddities(self) -> int:
        """Its intervals of a length that occurs only once: a leader's, or a fault's."""
        return int((~self.alphabet.fitting(self.intervals)).sum())
