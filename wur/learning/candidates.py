"""The words that one length of filter hears: its frames, grouped where they are the same."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.alphabet import Alphabet
from wur.learning.listening import Heard
from wur.learning.pulse_timing import (
    Flags,
    alike,
    intervals_of,
    matching,
    occurrences,
    pulses_of,
    silence_before,
    typical_period,
)
from wur.learning.repeats import Piece, frames_in
from wur.learning.stretches import FEWEST_PULSES, evidence, find_stretches
from wur.learning.word import Word

_FEWEST_ALONE, _FEWEST_IN_NOISE = 8, 12
"""Pulses in a frame that is heard once. Shorter ones need repeats and silence to be believed."""
_LEAST_EVIDENCE, _EVIDENCE_IN_NOISE = 6.0, 14.0
_MOST_ODDITIES = 4
"""Intervals of a leader or a sync, in a short frame."""
_WARM_UP_WINDOWS = 5
_LONGEST_LEADER = 3
"""Pulses."""


def candidates(heard: Heard) -> Iterator[Word]:
    """Each word that is more than chance, with only the frames that were cut out as such."""
    heard, spans, glitches = find_stretches(heard)
    if not spans:
        return
    pulses, scores = heard.pulses, evidence(heard)
    pieces = list(frames_in(pulses, [_stretch(heard, *span) for span in spans]))
    taken = np.zeros(len(pulses), bool)
    for piece in pieces:
        taken[piece.low : piece.high] = True
    for intervals, group in _groups(pulses, [p for p in pieces if p.size >= FEWEST_PULSES]):
        starts, size = np.array([piece.low for piece in group]), group[0].size
        intervals = Alphabet.of(pulses_of(intervals)).tidied(intervals)
        word = Word(intervals, starts, heard, glitches, group[0].open_ends)
        support = scores[2 * starts[:, None] + np.arange(2 * size - 1)].sum()
        around = np.minimum(silence_before(pulses, starts), silence_before(pulses, starts + size))
        isolated = around > 2 * intervals[1::2].max()
        if len(group) > 1:
            believed = size >= _FEWEST_ALONE or (isolated.sum() > 1 and word.is_varied)
            if believed and support > _LEAST_EVIDENCE:
                yield _with_leader(word, taken)
        # A filter turns sliced noise into pulses like any other, and only repeats tell them apart.
        elif heard.exact or not heard.sliced:
            alone = size >= _FEWEST_ALONE and isolated[0] and support > _LEAST_EVIDENCE
            believed = alone or (size >= _FEWEST_IN_NOISE and support > _EVIDENCE_IN_NOISE)
            if believed and word.is_varied and not _has_a_better_copy(word):
                yield replace(word, doubt=_doubt(word, group[0], taken))


def _stretch(heard: Heard, low: int, high: int) -> Piece:
    """It may be cut if a gap like its own would reach the recording's start or end."""
    own = heard.pulses[low:high]
    gaps, widths = intervals_of(own)[1::2], np.diff(own)
    gap = 1.2 * min(float(gaps.max()), 2 * typical_period(own))
    # The encoder learns the noise floor first, and a pulse that the recording cuts delays that.
    deaf = 0.0 if heard.sliced else _WARM_UP_WINDOWS * heard.window + float(widths.max())
    return Piece(low, high, own[0, 0] - heard.start < gap + deaf, heard.end - own[-1, 1] < gap)


def _groups(pulses: Floats, pieces: list[Piece]) -> Iterator[tuple[Floats, list[Piece]]]:
    """The median intervals of each set of equal pieces."""
    durations = intervals_of(pulses)
    for size, open_ends in sorted({(piece.size, piece.open_ends) for piece in pieces}):
        left = [piece for piece in pieces if (piece.size, piece.open_ends) == (size, open_ends)]
        while left:
            starts = 2 * np.array([piece.low for piece in left])
            intervals = durations[starts[0] : starts[0] + 2 * size - 1]
            for _ in range(2):
                same = np.union1d(matching(durations, starts, intervals, open_ends), [0])
                rows = durations[starts[same, None] + np.arange(2 * size - 1)]
                intervals = np.median(rows, axis=0)
                if open_ends:
                    intervals[[0, -1]] = rows[:, [0, -1]].min(axis=0)
                if len(same) == 1:
                    break
            yield intervals, [left[index] for index in same]
            left = [left[index] for index in np.delete(np.arange(len(left)), same)]


def _with_leader(word: Word, taken: Flags) -> Word:
    """Add the pulses that come alike before most repeats, which noise had made doubtful."""
    pulses = word.heard.pulses
    for _ in range(_LONGEST_LEADER):
        starts = word.starts[word.starts > 0] - 1
        starts = starts[~taken[starts]]
        if len(starts) < max(2, word.repeats / 2):
            break
        rows = np.column_stack([np.diff(pulses[starts]), silence_before(pulses, starts + 1)])
        leader = np.median(rows, axis=0)
        agree = (np.abs(rows - leader) < 0.06 * leader + 0.15 * word.shortest).all(axis=1)
        near = leader[1] < max(8 * typical_period(word.pulses), 2 * leader[0])
        if agree.sum() < max(2, word.repeats / 2) or not near or leader.min() < word.shortest / 2:
            break
        word = replace(word, intervals=np.append(leader, word.intervals), starts=starts[agree])
    return word


def _has_a_better_copy(word: Word) -> bool:
    """Whether it is a burst's first frame, whose first pulse gain control has stretched."""
    pulses, start = word.heard.pulses, int(word.starts[0])
    later = occurrences(pulses[start + word.size :], word.intervals[2:]) + start + word.size - 1
    later = later[later >= start + word.size]
    gaps, before = silence_before(pulses, later + 1), silence_before(pulses, later)
    return bool(
        (alike(gaps, word.intervals[1]) & ((later == start + word.size) | (before > gaps))).any()
    )


def _doubt(word: Word, piece: Piece, taken: Flags) -> str:
    """Why a frame that is heard once may not be whole."""
    heard = word.heard
    # A list of durations begins with its first pulse, and one trimmed by hand ends with its last.
    trimmed = heard.sliced and piece.low == 0 and heard.pulses[0, 0] < word.shortest
    if piece.cut_end and not trimmed:
        return "the end of the recording cuts it"
    if piece.cut_start and not heard.sliced:
        return "the start of the recording cuts it"
    if word.oddities + word.mended > _MOST_ODDITIES + word.size / 15:
        return "its timing is too irregular"
    if not heard.sliced:
        (start, end), reach = word.spans[0], 6 * typical_period(word.pulses)
        rises = heard.pulses[:, 0]
        near = slice(*rises.searchsorted((start - reach, end + reach)))
        if (~taken[near] & (heard.heights[near] > word.height / 3)).sum() >= 3:
            return "it runs into pulses that cannot be read"
    return ""
