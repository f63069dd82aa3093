"""Recognising frequency-shift keying, whose bursts an envelope detector takes for long pulses."""

import numpy as np
from numpy.typing import NDArray

from behavioral.stimulus import Floats
from wur.captures import Capture

_BURSTS_TRIED = 5
_MOST_SAMPLES = 1 << 17
_FEWEST_SHIFTS = 16
_LEAST_SEPARATION = 5.0
"""The distance between the two frequencies, in standard deviations of either."""


def is_fsk(capture: Capture, pulses: Floats) -> bool:
    """Whether the carrier hops between two frequencies inside most of the longest pulses."""
    if capture.sliced or not len(pulses):
        return False
    longest = np.argsort(-np.diff(pulses).ravel())[:_BURSTS_TRIED]
    return bool(np.mean([_hops(_samples(capture, *pulses[row])) for row in longest]) >= 0.5)


def _samples(capture: Capture, start: float, end: float) -> NDArray[np.complex128]:
    """Those of a pulse, without its edges, around the zero of their number format."""
    margin = 0.05 * (end - start)
    first = max(0, int((start + margin) * capture.sample_rate))
    last = min(int((end - margin) * capture.sample_rate), first + _MOST_SAMPLES)
    parts = [np.empty(0)]
    for index, values in capture.read(first):
        if index >= last:
            break
        zero = np.iinfo(values.dtype).max / 2 if values.dtype.kind == "u" else 0.0
        parts.append(values[2 * max(0, first - index) : 2 * (last - index)] - np.float64(zero))
    return np.concatenate(parts).view(complex)


def _hops(samples: NDArray[np.complex128]) -> bool:
    length = 2
    while length * 4 * _FEWEST_SHIFTS < len(samples):
        # A narrow shift shows only in the phase over several samples.
        for lag in {1, max(1, length // 2)}:
            if _two_frequencies(samples, lag, length):
                return True
        length *= 2
    return False


def _two_frequencies(samples: NDArray[np.complex128], lag: int, length: int) -> bool:
    sums = np.cumsum(samples[lag:] * samples[:-lag].conj())
    turns = sums[length:] - sums[:-length]
    # On-off keying that the filter has blurred has silences, in which the phase is random.
    if np.quantile(np.abs(turns), 0.1) < 0.25 * np.median(np.abs(turns)):
        return False
    frequency = np.angle(turns * turns.mean().conjugate())
    upper = frequency > np.quantile(frequency, (0.1, 0.9)).mean()
    if not 0.15 < upper.mean() < 0.85:
        return False
    tones = frequency[upper], frequency[~upper]
    centres = [np.median(tone) for tone in tones]
    spread = max(1.48 * np.median(np.abs(t - c)) for t, c in zip(tones, centres, strict=True))
    runs = np.diff(np.flatnonzero(np.diff(upper)))
    if (
        centres[0] - centres[1] < max(_LEAST_SEPARATION * spread, 0.05)
        or len(runs) < _FEWEST_SHIFTS
    ):
        return False
    # Clipping and beats swing the frequency too, but at one pace, where bits come in runs.
    paces = [np.quantile(runs[kind::2], (0.25, 0.9)) for kind in (0, 1)]
    return all(short >= max(2, length / 2) and long > 1.6 * short for short, long in paces)
