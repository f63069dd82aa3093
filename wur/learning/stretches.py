"""Telling a transmitter's pulses from noise: a code keeps to a few lengths, and noise does not."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.alphabet import GAP, PULSE, Alphabet
from wur.learning.ends import SILENCE, glitch_edges, true_ends
from wur.learning.listening import NEAR, WEAK, Heard
from wur.learning.pulse_timing import intervals_of, silence_before, typical_period

FEWEST_PULSES = 4
_RESOLVED, _OVERSAMPLED = 1.7, 9.0
"""The shortest symbol that a filter is used for, and the longest, in filter lengths."""
_NEIGHBOURS = 12
_NARROW, _BROAD = 0.06, 0.6
"""The spreads, as logarithms, of a code's durations around each other and of noise's."""
_LIST_RESOLUTION = 17e-6
"""The Flipper Zero's durations come in steps of 33 µs, which would pass for symbols."""
_CHANCE, _WORST = 0.35, -1.5
_SMOOTHED, _HOLE = 9, 14
"""In intervals: the evidence is averaged over so many, and a stretch outlasts so many bad ones."""
_LEAST_EVIDENCE = 3.0
_REACH = 24
"""Pulses on either side of a stretch that are examined for its true ends."""
_MOST_STRETCHES = 400


class _Run(NamedTuple):
    """Pulses from `low` to before `high`, which no silence parts from those up to two limits."""

    low: int
    high: int
    earliest: int
    latest: int


def evidence(heard: Heard) -> Floats:
    """For each interval, the log of how much better than chance its neighbours predict it."""
    intervals = intervals_of(heard.pulses)
    slack = max(0.2 * heard.window, _LIST_RESOLUTION * heard.sliced)
    result = np.empty(len(intervals))
    for kind in (PULSE, GAP):
        durations = np.maximum(intervals[kind::2], 1e-9).astype(np.float32)
        logs, spread = np.log(durations), np.minimum(np.hypot(_NARROW, slack / durations), 0.3)
        narrow, broad = np.ones((2, len(logs)), np.float32)
        for step in range(1, min(_NEIGHBOURS + 1, len(logs))):
            apart, width = -0.5 * (logs[step:] - logs[:-step]) ** 2, spread[step:]
            for total, scale in ((narrow, width), (broad, _BROAD)):
                density = np.exp(np.maximum(apart / scale**2, -30)) / scale
                total[step:] += density
                total[:-step] += density
        result[kind::2] = np.maximum(np.log(narrow / broad) - _CHANCE, _WORST)
    return np.where(intervals < 1.4 * heard.window, _WORST, result)


def find_stretches(heard: Heard) -> tuple[Heard, list[tuple[int, int]], Floats]:
    """The pulses with glitches mended, each code's first and past-last, and the glitches' times.

    Codes that a longer filter resolves too are left to that one.
    """
    pulses = heard.pulses
    spans: list[tuple[int, int]] = []
    removed = np.zeros(pulses.size, bool)
    scores = evidence(heard)
    runs = _regular_runs(heard, scores)
    for run, following in zip(runs, [*(run.low for run in runs[1:]), len(pulses)], strict=False):
        taken = spans[-1][1] if spans else 0
        low, high = max(run.low, taken), run.high
        if high - low < FEWEST_PULSES:
            continue
        alphabet = Alphabet.of(_heart(pulses, scores, low, high))
        windows = alphabet.shortest / heard.window
        if windows < _RESOLVED or (windows > _OVERSAMPLED and not heard.takes_slow_codes):
            continue
        first, last = (
            max(taken, run.earliest, low - _REACH),
            min(run.latest, high + _REACH, following),
        )
        ends = true_ends(pulses[first:last], alphabet, (low + high) // 2 - first)
        low, high = first + ends[0], first + ends[1]
        if high - low >= FEWEST_PULSES:
            removed[2 * low : 2 * high] = glitch_edges(pulses[low:high], alphabet)
            # Two stretches that reach each other are one.
            joined = run.earliest < taken == low and alphabet.fits(
                GAP, silence_before(pulses, np.array(low))
            )
            spans.append((spans.pop()[0] if joined else low, high))
        if len(spans) == _MOST_STRETCHES:
            break
    before = np.concatenate([[0], np.cumsum(removed)])[::2] // 2
    spans = [(low - int(before[low]), high - int(before[high])) for low, high in spans]
    return heard.without(removed), spans, pulses.ravel()[removed]


def _regular_runs(heard: Heard, scores: Floats) -> list[_Run]:
    """Roughly where the evidence is for a code, parted at silences and between transmitters."""
    if len(heard.pulses) < FEWEST_PULSES:
        return []
    smoothed = np.convolve(scores, np.ones(_SMOOTHED) / _SMOOTHED)[_SMOOTHED // 2 :]
    good = np.flatnonzero((smoothed[: len(scores)] > 0.1) & (scores > 0))
    if not len(good):
        return []
    breaks = np.flatnonzero(np.diff(good) > _HOLE)
    firsts, lasts = good[np.append(0, breaks + 1)], good[np.append(breaks, -1)]
    total = np.concatenate([[0], np.cumsum(np.maximum(scores, -0.5))])
    believed = total[lasts + 1] - total[firsts] > _LEAST_EVIDENCE
    bounds = zip(
        (firsts[believed] // 2).tolist(), ((lasts[believed] + 3) // 2).tolist(), strict=True
    )
    runs = (run for ends in bounds for run in _parted(heard, _Run(*ends, 0, len(heard.pulses))))
    return [run for run in runs if total[2 * run.high - 1] - total[2 * run.low] > _LEAST_EVIDENCE]


def _parted(heard: Heard, run: _Run) -> Iterator[_Run]:
    own, heights = heard.pulses[run.low : run.high], heard.heights[run.low : run.high]
    if len(own) < FEWEST_PULSES:
        return
    gaps = intervals_of(own)[1::2]
    silent = gaps > max(SILENCE * typical_period(own), gaps.max() / 4)
    ratios = heights[1:] / heights[:-1]
    silent |= (gaps > NEAR / 2) & (np.minimum(ratios, 1 / ratios) < WEAK)
    if not silent.any():
        yield run
        return
    breaks = (run.low + 1 + np.flatnonzero(silent)).tolist()
    bounds, limits = [run.low, *breaks, run.high], [run.earliest, *breaks, run.latest]
    for ends, reach in zip(pairwise(bounds), pairwise(limits), strict=True):
        yield from _parted(heard, _Run(*ends, *reach))


def _heart(pulses: Floats, scores: Floats, low: int, high: int) -> Floats:
    """A run without its least convincing ends, where noise would add lengths to its alphabet."""
    own = scores[2 * low : 2 * high - 1]
    totals = np.cumsum(np.append(0.0, own - 0.4 * np.quantile(own, 0.75, method="lower")))
    last = int((totals - np.minimum.accumulate(totals)).argmax())
    first = int(totals[: last + 1].argmin())
    first, last = low + first // 2, low + last // 2 + 1
    # An end that silence bounds, and that is regular on the whole, holds rare symbols and no noise.
    gaps = silence_before(pulses, np.array([[low - 1, low, low + 1], [high - 1, high, high + 1]]))
    quiet = gaps.max(axis=1) > SILENCE * typical_period(pulses[low:high])
    quiet &= [
        part.sum() > 0.15 * len(part)
        for part in (own[: 2 * (first - low)], own[2 * (last - low) :])
    ]
    first, last = low if quiet[0] else first, high if quiet[1] else min(last, high)
    return pulses[first:last] if last - first >= max(8, (high - low) / 2) else pulses[low:high]
