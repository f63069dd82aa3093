"""Building a word's receiver, and trying it on the recording that it was learned from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from behavioral.calibration import Calibration
from behavioral.errors import InputError
from behavioral.numba_engine import NumbaEngine
from behavioral.progress import Progress
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.detect import detect
from wur.encoder import Encoder
from wur.learning.chain import Chain
from wur.learning.plan import plan_chain, within
from wur.learning.pulse_timing import Flags, typical_period
from wur.learning.word import Word
from wur.receiver import Description, Receiver

FRAMES_TRIED = 100
_FILTER_SHARES = (0.45, 0.6, 0.75, 0.33)
"""The encoder's filter, as a share of the shortest pulse or gap. Longer ones ride over glitches."""
_APART = 2.0
"""Seconds between two frames, beyond which the samples between them are skipped."""


def proven_receiver(
    word: Word,
    words: Sequence[Word],
    capture: Capture,
    calibration: Calibration,
    progress: Progress,
) -> tuple[Receiver, Flags]:
    """A receiver that wakes on most of the word's first `FRAMES_TRIED` frames, and on which."""
    engine = NumbaEngine(calibration)
    spans, intact = word.spans[:FRAMES_TRIED], word.intact[:FRAMES_TRIED]
    wanted = intact if intact.any() else ~intact
    trials = []
    for receiver in _receivers(word, words, calibration):
        progress("checking", 0, 0)
        trials.append((receiver, _wakes_on(spans, receiver, capture, engine)))
        if trials[-1][1].all():
            break
    receiver, woken = max(trials, key=lambda trial: (trial[1][wanted].sum(), trial[1].sum()))
    if 2 * woken[wanted].sum() <= wanted.sum() - (wanted.sum() > 1):
        cause = "the signal is too weak or too unsteady" if intact.any() else "it has a glitch"
        raise InputError(
            f"its receiver wakes on {woken.sum()} of the {len(spans)} frames that were heard, "
            f"because {cause}"
        )
    for other in words:
        rival = other.repeats > 1 and other.size == word.size and not _is_among(other, word)
        if rival and _wakes_on(other.spans[:3], receiver, capture, engine).all():
            raise InputError(
                f"its receiver also wakes on the word at {other.spans[0, 0]:.4f} s, "
                "whose symbols are too close in length to tell apart"
            )
    description = replace(receiver.description, frame_times=_rows(spans[woken]))
    return Receiver.assemble(receiver.network, description), woken


def _receivers(word: Word, words: Sequence[Word], calibration: Calibration) -> Iterator[Receiver]:
    """The best design first, and then those that each give something up."""
    chain = within(plan_chain(word, words), *calibration.timing_range("timer"))
    # The slicer stays deaf to weaker transmitters for as long as the chain may be waiting.
    wait = max(float(word.intervals[1::2].max()), chain.quiet_before, chain.settle)
    hold = float(f"{1.2 * wait:.3g}")
    best, *others = (Encoder(float(f"{s * word.shortest:.3g}"), hold=hold) for s in _FILTER_SHARES)
    receiver = _assemble(word, chain, best, calibration)
    yield receiver
    for encoder in (*others, replace(best, hold=0.0)):
        yield Receiver.assemble(receiver.network, replace(receiver.description, encoder=encoder))
    if chain.quiet_before or chain.quiet_after:
        yield _assemble(word, replace(chain, quiet_before=0.0, quiet_after=0.0), best, calibration)


def _assemble(word: Word, chain: Chain, encoder: Encoder, calibration: Calibration) -> Receiver:
    network, stages = chain.build(encoder.inputs, calibration)
    description = Description("chain", encoder, _rows(word.pulses), stages, chain.settle)
    return Receiver.assemble(network, description)


def _wakes_on(spans: Floats, receiver: Receiver, capture: Capture, engine: NumbaEngine) -> Flags:
    """Which of these frames end in a wake."""
    period, settle = typical_period(receiver.pulses), receiver.description.settle
    wakes = [
        detect(receiver, capture, engine, max(0.0, group[0, 0] - 0.05), group[-1, 1] + settle).wakes
        for group in np.split(spans, np.flatnonzero(np.diff(spans[:, 0]) > _APART) + 1)
    ]
    times = np.concatenate(wakes)
    # A chain that times only rises wakes before the last pulse ends, and so does an open one.
    early = period + np.diff(receiver.pulses).max()
    late = settle + receiver.encoder.latency + period
    return np.asarray(
        times.searchsorted(spans[:, 1] + late) > times.searchsorted(spans[:, 1] - early)
    )


def _is_among(other: Word, word: Word) -> bool:
    """Whether the two name some of the same frames."""
    apart = np.abs(other.spans[:FRAMES_TRIED, :1] - word.spans[:, 0])
    return bool((apart < word.pulses[-1, 1] / 2).any())


def _rows(pairs: Floats) -> tuple[tuple[float, float], ...]:
    return tuple((start, end) for start, end in pairs.round(8).tolist())
