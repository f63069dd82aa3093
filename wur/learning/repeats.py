"""Cutting a stretch of code into frames: at the gaps between them, or by its period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.period import find_period
from wur.learning.pulse_timing import (
    Classes,
    intervals_of,
    occurrences,
    shortest_symbol,
    snapped,
    surprises,
    typical_period,
)

_FEWEST_IN_SIBLING = 8
_CLEAR_GAP, _CLEAR_JUMP = 2.0, 2.2
"""A clear gap lasts so many periods, and so many times as long as the next longest."""
_WIDE_GAP = 5.5
"""Periods. A shorter gap may part the bytes or the halves of one frame."""
_ENOUGH_RELATED = 300
"""Pulses in related parts that settle it, however long the stretch."""
_LONG_GAP = 8.0
"""Periods. A clear gap this long parts frames even if they have nothing in common."""


@dataclass(frozen=True)
class Piece:
    """The pulses from `low` to before `high`."""

    low: int
    high: int
    cut_start: bool = False
    """The recording may have begun inside it."""
    cut_end: bool = False
    open_ends: bool = False
    """It shares its first and last pulse with the repeats on either side."""

    @property
    def size(self) -> int:
        return self.high - self.low

    def part(self, low: int, high: int) -> "Piece":
        """Its own pulses from `low` to before `high`."""
        cuts = self.cut_start and low == 0, self.cut_end and high == self.size
        return Piece(self.low + low, self.low + high, *cuts)


def frames_in(pulses: Floats, parts: list[Piece]) -> Iterator[Piece]:
    """The frames of consecutive stretches. Equal ones are cut alike, and examined once."""
    known: list[Piece] | None = None
    for index, part in enumerate(parts):
        if known is None or not _same(pulses, parts[index - 1], part):
            repeated = index + 1 < len(parts) and _same(pulses, part, parts[index + 1])
            frames = _frames_in(pulses, part, repeated)
            known = [replace(f, low=f.low - part.low, high=f.high - part.low) for f in frames]
        yield from (replace(part.part(f.low, f.high), open_ends=f.open_ends) for f in known)


def are_siblings(first: Floats, second: Floats) -> bool:
    """Whether two runs of pulses could be words of one code: as many pulses, or as long."""
    if min(len(first), len(second)) < _FEWEST_IN_SIBLING:
        return False
    if len(first) == len(second):
        return True
    lengths = [pulses[-1, 1] - pulses[0, 0] for pulses in (first, second)]
    half_bit = shortest_symbol(intervals_of(first))
    as_long = abs(lengths[0] - lengths[1]) < 0.005 * lengths[0] + 1.4 * half_bit
    as_many = abs(len(first) - len(second)) <= 0.35 * max(len(first), len(second))
    return bool(as_long and as_many)


def is_part_of(part: Floats, whole: Floats) -> bool:
    """Whether a run of pulses recurs in another, but for its ends, which may be damaged."""
    inner = intervals_of(part[1:-1] if len(part) > 6 else part)
    if len(part) < 4 or len(part) > len(whole) or not len(occurrences(whole, inner)):
        return False
    return len(part) == len(whole) or surprises(snapped(inner)).sum() >= 2


def _frames_in(pulses: Floats, piece: Piece, repeated: bool = False) -> Iterator[Piece]:
    """The frames of a stretch. One that is itself `repeated` may have unlike halves."""
    own = pulses[piece.low : piece.high]
    if piece.size < _FEWEST_IN_SIBLING:
        yield piece
    elif parts := _at_gaps(pulses, piece, repeated, clear=True):
        yield from frames_in(pulses, parts)
    elif period := find_period(intervals_of(own), piece.cut_start, piece.cut_end, repeated):
        shared = int(period.shared)
        starts = range(period.first, period.last - period.size - shared + 1, period.size)
        if starts[0]:
            yield from _frames_in(pulses, piece.part(0, starts[0] + shared))
        for start in starts:
            copy = piece.part(start, start + period.size + shared)
            yield replace(copy, open_ends=period.shared)
        if (rest := starts[-1] + period.size) < piece.size:
            yield from _frames_in(pulses, piece.part(rest, piece.size))
    elif not repeated and (
        parts := _at_gaps(pulses, piece, repeated, clear=False) or _at_leaders(own, piece)
    ):
        yield from frames_in(pulses, parts)
    else:
        yield piece


def _same(pulses: Floats, first: Piece, second: Piece) -> bool:
    if first.size != second.size or first.size < 2:
        return False
    one, other = (intervals_of(pulses[piece.low : piece.high])[1:] for piece in (first, second))
    return bool((np.abs(one - other) < 0.15 * one + 0.3 * one.min()).all())


def _at_gaps(pulses: Floats, piece: Piece, repeated: bool, clear: bool) -> list[Piece]:
    """The parts between its longest gaps, if they look like frames and not like fields of one."""
    own = pulses[piece.low : piece.high]
    intervals, period = intervals_of(own), typical_period(own)
    gaps = intervals[1::2]
    ordered = np.sort(gaps)[::-1]
    jumps = ordered[:-1] / ordered[1:]
    steep = (jumps > _CLEAR_JUMP) & (ordered[:-1] > _CLEAR_GAP * period) if clear else jumps > 1.7
    share = 0.6 if clear else 0.82
    for rank in np.flatnonzero(steep[: len(gaps) // 3]).tolist():
        places = np.flatnonzero(gaps >= ordered[rank])
        # The gap after a leader is inside the frame.
        widest = Classes.of(intervals[::2]).common(0.15)[-1]
        if np.median(intervals[2 * places]) > max(2 * widest, ordered[rank] / 3):
            continue
        parts = [piece.part(*ends) for ends in pairwise([0, *(places + 1).tolist(), piece.size])]
        roomy = piece.size >= _FEWEST_IN_SIBLING * len(places)
        if clear and roomy and not repeated and ordered[rank] > _LONG_GAP * period:
            return parts
        # Strays between the frames, and a long symbol's chance runs, hold few of the pulses.
        large = [part for part in parts if part.size > 3 or part in (parts[0], parts[-1])]
        if len(large) < len(parts) / 2:
            continue
        related: set[Piece] = set()
        for pair in pairwise(large):
            related.update(pair if _related(pulses, *pair, repeated, clear) else ())
            if sum(part.size for part in related) > min(share * piece.size, _ENOUGH_RELATED):
                return parts
    return []


def _at_leaders(own: Floats, piece: Piece) -> list[Piece]:
    """The parts that begin with leaders at equal distances, as frames with a counter do."""
    widths = np.diff(own).ravel()
    long = widths > 1.4 * Classes.of(widths).common(0.15)[-1]
    starts = np.flatnonzero(long & ~np.append(False, long[:-1]))
    sizes = np.diff(starts)
    if len(sizes) < 1 + (not long[0]) or sizes.min() < 16 or np.ptp(sizes):
        return []
    if len(sizes) == 1 and abs(piece.size - 2 * sizes[0]) > 1:
        return []
    return [piece.part(*ends) for ends in pairwise(sorted({0, *starts.tolist(), piece.size}))]


def _related(pulses: Floats, first: Piece, second: Piece, repeated: bool, clear: bool) -> bool:
    short, long = sorted((pulses[part.low : part.high] for part in (first, second)), key=len)
    gap = pulses[second.low, 0] - pulses[first.high - 1, 1]
    wide = len(long) > 1 and gap > _WIDE_GAP * typical_period(long)
    if repeated and not wide:
        return len(short) >= _FEWEST_IN_SIBLING and _same(pulses, first, second)
    cut = first.cut_start if first.size < second.size else second.cut_end
    if cut and len(long) >= _FEWEST_IN_SIBLING:
        ends = slice(-len(short), None) if first.size < second.size else slice(len(short))
        if clear or len(short) < 3 or len(occurrences(long[ends], intervals_of(short), True)):
            return True
    if len(short) < (4 if clear else 12):
        # These few pulses begin a repeat that was broken off.
        return wide and second.size <= 3 < first.size / 4
    if _same(pulses, first, second) or is_part_of(short, long):
        return True
    # A preamble may by chance be as long as the word that follows it.
    telling = all(surprises(snapped(intervals_of(part))).sum() >= 2 for part in (short, long))
    siblings = are_siblings(short, long) if clear else len(short) == len(long)
    return telling and siblings and (wide or len(short) >= 12)
