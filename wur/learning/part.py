"""The word that a user marks with a start and an end: a whole frame, or a part of one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wur.learning.alphabet import Alphabet
from wur.learning.listening import Heard
from wur.learning.plan import recurrence
from wur.learning.pulse_timing import Classes, intervals_of, occurrences
from wur.learning.word import Word

_FEWEST_PULSES = 3
_MOST_ADDED = 2


def words_between(words: Sequence[Word], first: float, last: float) -> list[Word]:
    """The words with a whole frame in the stretch, with those frames."""
    found = []
    for word in words:
        low, high = _pulses_between(word.heard, first, last)
        inside = word.starts[(word.starts >= low) & (word.starts + word.size <= high)]
        if len(inside) and not (word.doubt and high - low > word.size):
            found.append(replace(word, starts=inside, doubt=""))
    if len(found) == 1 and found[0].repeats == 1:
        # A leader or a stop pulse that the user has marked belongs to the frame.
        [word] = found
        low, high = _pulses_between(word.heard, first, last)
        marked = intervals_of(word.heard.pulses[low:high])
        close = marked[1::2].max() < 1.5 * max(word.intervals.max(), marked[::2].max())
        added = 0 < high - low - word.size <= _MOST_ADDED and marked.min() > word.shortest / 2
        if added and close and not _overlaps_a_frame(words, word, low, high):
            return [replace(word, intervals=marked, starts=np.array([low]), open_ends=False)]
    return found


def part_between(
    scales: Sequence[Heard], words: Sequence[Word], first: float, last: float
) -> Word | None:
    """All the pulses of a stretch but strays, through the filter that resolves them best."""
    around = [w for w in words if ((w.spans[:, 0] < last) & (w.spans[:, 1] > first)).any()]
    sources = [(word.heard, word.glitches) for word in around[:1]]
    parts = []
    for heard, glitches in sources or [(heard, np.empty(0)) for heard in scales]:
        low, high = _pulses_between(heard, first, last)
        if high - low < _FEWEST_PULSES:
            continue
        pulses = heard.pulses[low:high]
        apart = intervals_of(pulses)[1::2] > 12 * np.median(np.diff(pulses[:, 0]))
        burst = max(np.split(np.arange(low, high), np.flatnonzero(apart) + 1), key=len)
        part = Word(intervals_of(heard.pulses[burst]), burst[:1], heard, glitches)
        if part.size >= _FEWEST_PULSES and (sources or _is_regular(part)):
            parts.append(part)
    most = max((part.size for part in parts), default=0)
    return next((part for part in reversed(parts) if part.size == most), None)


def everywhere(word: Word, words: Sequence[Word]) -> Word:
    """With its first place in each frame that holds it, also outside the marked stretch."""
    pulses = word.heard.pulses
    found = np.union1d(occurrences(pulses, word.intervals, word.open_ends), word.starts)
    apart = np.diff(pulses[found, 0], prepend=-np.inf) > recurrence(word, words)
    return replace(word, starts=found[apart])


def _pulses_between(heard: Heard, first: float, last: float) -> tuple[int, int]:
    low, high = heard.pulses.mean(axis=1).searchsorted((first, last)).tolist()
    return low, high


def _overlaps_a_frame(words: Sequence[Word], word: Word, low: int, high: int) -> bool:
    start, end = word.heard.pulses[low, 0], word.heard.pulses[high - 1, 1]
    spans = np.vstack([other.spans for other in words])
    return bool(((spans[:, 0] < end) & (spans[:, 1] > start)).sum() > 1)


def _is_regular(part: Word) -> bool:
    """Whether these are a few distinct durations, as a code's are and noise's are not."""
    intervals = part.intervals
    if intervals.min() < 1.7 * part.heard.window:
        return False
    classes = len(Classes.of(intervals[::2])) + len(Classes.of(intervals[1::2]))
    tight = Alphabet.of(part.pulses).jitter < 0.15 * part.shortest or part.size <= 8
    return tight and classes <= 5 + len(intervals) / 6
