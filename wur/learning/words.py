"""The words of a recording, from those that each length of filter hears, and the one to learn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.alphabet import GAP, PULSE
from wur.learning.candidates import candidates
from wur.learning.listening import Heard
from wur.learning.pulse_timing import (
    Flags,
    alike,
    intervals_of,
    occurrences,
    snapped,
    typical_period,
)
from wur.learning.repeats import are_siblings, is_part_of
from wur.learning.word import Word

MOST_WORDS = 100
_SPOILT_AT_FIRST = 2
"""Pulses."""
_LONGEST_PAUSE = 0.15
"""Seconds between two frames of one burst."""
_WEAK = 0.25
"""A word below this share of the strongest one's power is not the default."""


def find_words(scales: Sequence[Heard]) -> list[Word]:
    """In order of time. The best explanation of each stretch of time takes it from the others."""
    found = [word for heard in scales for word in candidates(heard)]
    words: list[Word] = []
    taken = np.empty((0, 2))
    for word in sorted(found, key=_merit, reverse=True):
        if len(words) == MOST_WORDS:
            break
        if _overlapping(_inner_spans(word), taken).mean() > 0.5 or _is_blurred(word, found):
            continue
        if any(_is_remnant(word, other) for other in words):
            continue
        word = _with_all_frames(word, taken)
        if word.repeats:
            words.append(word)
            taken = np.vstack([taken, _inner_spans(word)])
    return sorted(words, key=lambda word: word.spans[0, 0])


def default_word(words: Sequence[Word]) -> Word:
    """The most repeated of the strong words, or the first word of the same transmitter.

    A button's word comes before the release word that every button sends.
    """
    telling = [word for word in words if word.is_varied and word.size * word.repeats >= 12]
    strongest = max(word.height for word in telling or words)
    strong = [word for word in words if word.height >= _WEAK * strongest]
    best = max(strong, key=_merit)
    family = [word for word in strong if word is best or _same_code(word, best)]
    leading = [
        word
        for word in family
        if not any(_precedes(other, word) and not _precedes(word, other) for other in family)
        and (word.repeats > 1 or best.repeats == 1 or _precedes(word, best))
    ]
    return leading[0] if leading else best


def _merit(word: Word) -> float:
    """Favours repeats over length, so that a frame beats a burst of its repeats."""
    repeats = float(word.repeats)
    if repeats == 1:
        # A leader and a sync explain three odd intervals. More are likely to be faults.
        repeats = 0.6 * 0.995**word.oddities * 0.9 ** max(0, word.oddities - 3)
        if word.intervals[[0, -1]].min() < 0.6 * word.alphabet.symbols[PULSE][0]:
            repeats *= 0.9
    merit = min(word.size, 440) ** 0.7 * repeats * 0.98**word.mended
    # Of the filters that see the same frames, the longest has the steadiest edges.
    merit *= word.heard.window**0.002
    return float(merit * (1.0 if word.surprises > 1 else 0.4) * (0.8 if word.doubt else 1.0))


def _inner_spans(word: Word) -> Floats:
    """Without the first and last pulse, which a neighbour may share."""
    pulses = word.heard.pulses
    return np.column_stack([pulses[word.starts + 1, 0], pulses[word.starts + word.size - 2, 1]])


def _overlapping(spans: Floats, others: Floats) -> Flags:
    starts, ends = np.sort(others.T)
    return np.asarray(starts.searchsorted(spans[:, 1]) > ends.searchsorted(spans[:, 0]))


def _with_all_frames(word: Word, taken: Floats) -> Word:
    """With the frames that noise touches, and that were therefore not cut out cleanly."""
    found = occurrences(word.heard.pulses, word.intervals, word.open_ends)
    found = found[~_overlapping(_inner_spans(replace(word, starts=found)), _inner_spans(word))]
    starts: list[int] = []
    for start in found.tolist():
        if not starts or start >= starts[-1] + word.size - word.open_ends:
            starts.append(start)
    word = replace(word, starts=np.union1d(word.starts, starts).astype(np.intp))
    return replace(word, starts=word.starts[~_overlapping(_inner_spans(word), taken)])


def _is_blurred(word: Word, found: Sequence[Word]) -> bool:
    """Whether a shorter filter resolves the same frames into many more pulses."""
    return any(
        other.heard.window < word.heard.window
        and other.size > 1.3 * word.size
        and other.shortest < 1.7 * word.heard.window
        and other.oddities <= 2 + other.size / 20
        and not other.doubt
        and _overlapping(word.spans, other.spans).any()
        for other in found
    )


def _shares_timing(word: Word, other: Word) -> bool:
    return bool(other.alphabet.fitting(word.intervals).mean() > 0.7)


def _same_code(word: Word, other: Word) -> bool:
    timed_alike = _shares_timing(word, other) or _shares_timing(other, word)
    return timed_alike and are_siblings(word.pulses, other.pulses)


def _is_remnant(word: Word, other: Word) -> bool:
    """Whether it is a part of the other word, or a damaged frame from the same burst."""
    if word.height > other.height / _WEAK or not _shares_timing(word, other):
        return False
    siblings = word.size == other.size or are_siblings(word.pulses, other.pulses)
    rare = word.repeats <= max(1, other.repeats / 3)
    if not siblings and word.size < other.size and is_part_of(word.pulses, other.pulses):
        return True
    if not siblings and rare and is_part_of(other.pulses, word.pulses):
        return True
    same = occurrences(word.pulses, other.intervals, open_ends=word.repeats == 1)
    if word.size == other.size and len(same):
        return True
    if word.repeats > 1 or not (_precedes(word, other) or _precedes(other, word)):
        return False
    # Gain control spoils the start of a burst.
    tail = intervals_of(word.pulses[_SPOILT_AT_FIRST:])
    if len(tail) > 2 * _SPOILT_AT_FIRST and len(occurrences(other.pulses[-len(tail) // 2 :], tail)):
        return True
    return bool(word.doubt) or not siblings or _has_foreign_lengths(word, other)


def _has_foreign_lengths(word: Word, other: Word) -> bool:
    """Whether it has a pulse or a gap like none of the other word's, as damage leaves."""
    return not all(
        alike(snapped(word.intervals)[kind::2, None], other.intervals[kind::2]).any(axis=1).all()
        for kind in (PULSE, GAP)
    )


def _precedes(word: Word, other: Word) -> bool:
    """Whether the other follows it within one burst."""
    if word is other:
        return False
    ends, starts = word.spans[:, 1], other.spans[:, 0]
    period = typical_period(other.pulses)
    reach = max(2 * other.pulses[-1, 1], 40 * period, _LONGEST_PAUSE)
    return bool((starts.searchsorted(ends + reach) > starts.searchsorted(ends - 8 * period)).any())
