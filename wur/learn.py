"""Learning: from a recording to a receiver that wakes on one of its words and on nothing else."""

from collections.abc import Sequence

import numpy as np

from behavioral.calibration import Calibration, default_calibration
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from wur.captures import Capture
from wur.captures.capture import fsk_error
from wur.learning.fsk import is_fsk
from wur.learning.lesson import Lesson
from wur.learning.listening import Heard, listen
from wur.learning.part import everywhere, part_between, words_between
from wur.learning.trial import proven_receiver
from wur.learning.word import Word
from wur.learning.words import default_word, find_words
from wur.receiver import Receiver

MAX_PULSES = 220
_CONTEXT = 1.5
"""Seconds on either side of a chosen stretch in which its repeats are looked for."""
_HOPS = "its carrier stays on and hops between two frequencies"


def learn_receiver(
    capture: Capture,
    start: float | None = None,
    end: float | None = None,
    calibration: Calibration | None = None,
    progress: Progress = no_progress,
    *,
    word: int | None = None,
) -> Receiver:
    """The receiver of `learn`, without the rest of its lesson."""
    return learn(capture, start, end, calibration, progress, word=word).receiver


def learn(
    capture: Capture,
    start: float | None = None,
    end: float | None = None,
    calibration: Calibration | None = None,
    progress: Progress = no_progress,
    *,
    word: int | None = None,
) -> Lesson:
    """Find the capture's words, build the receiver for one, and check it on the capture.

    `word` chooses by number, from 1 in order of time. `start` and `end` keep to the frames
    between them, or to that part of a frame if no whole one lies there.
    """
    capture = capture.rereadable(capture.span(start, end)[1] + _CONTEXT)
    first, last = capture.span(start, end)
    scales = listen(capture, first - _CONTEXT, last + _CONTEXT, progress)
    found = find_words(scales)
    marked = start is not None or end is not None
    if not marked:
        words = [each for each in found if not each.doubt]
    elif not (words := words_between(found, first, last)):
        words = [part] if (part := part_between(scales, found, first, last)) else []
    if not words:
        where = f" from {first:g} s to {last:g} s" if marked else ""
        raise _no_frame(capture, scales, () if marked else found, where)
    if word is not None and not 1 <= word <= len(words):
        held = "1 word" if len(words) == 1 else f"{len(words)} words"
        raise InputError(f"{capture.name}: there is no word {word}; it holds {held}")
    number = word or words.index(default_word(words)) + 1
    if marked:
        words[number - 1] = everywhere(words[number - 1], found)
    chosen = words[number - 1]

    if is_fsk(capture, chosen.heard.pulses[chosen.starts[0] : chosen.starts[0] + chosen.size]):
        raise fsk_error(capture.name, _HOPS)
    frame = f"the frame at {chosen.spans[0, 0]:.4f} s"
    others = f", or another of its {len(words)} words with --word" if len(words) > 1 else ""
    if chosen.size > MAX_PULSES:
        raise InputError(
            f"{capture.name}: {frame} has {chosen.size} pulses, and a receiver holds "
            f"{MAX_PULSES}: choose a part with --start and --end{others}"
        )
    try:
        calibration = calibration or default_calibration()
        receiver, woken = proven_receiver(chosen, found, capture, calibration, progress)
    except InputError as error:
        advice = f"; choose another of its {len(words)} words with --word" if others else ""
        raise InputError(f"{capture.name}: cannot learn {frame}: {error}{advice}") from None
    return Lesson(receiver, capture, words, number, woken)


def _no_frame(
    capture: Capture, scales: Sequence[Heard], doubtful: Sequence[Word], where: str
) -> InputError:
    widths = [np.diff(heard.pulses).ravel() for heard in scales]
    bursts = [h.pulses[w > w.max(initial=0) / 3] for h, w in zip(scales, widths, strict=True)]
    if any(is_fsk(capture, pulses) for pulses in bursts[::2]):
        return fsk_error(capture.name, _HOPS)
    if not doubtful:
        return InputError(
            f"{capture.name}: found no frame{where}: no run of "
            "on-off pulses with regular timing stands out of the noise"
        )
    word = max(doubtful, key=lambda word: word.size)
    start, end = word.spans[0]
    return InputError(
        f"{capture.name}: found no whole frame: a run of {word.size} pulses is heard once, and "
        f"{word.doubt}. To learn it anyway, give --start {max(start, 0):.5f} --end {end:.5f}"
    )
