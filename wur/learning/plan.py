"""From a word to the chain of filters that wakes on it and on nothing else."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from behavioral.stimulus import Floats
from wur.learning.chain import Chain, Step
from wur.learning.pulse_timing import (
    EDGE_SLACK,
    LEAST_DIFFERENCE,
    OUTLIER,
    Classes,
    Flags,
    occurrences,
    silence_before,
)
from wur.learning.word import Word

_PERIOD_TOLERANCE = 1.25
_WIDTH_TOLERANCE = 1.4
"""Wider, because signal level and clipping move the border between a pulse and its gap."""
_LEAST_TOLERANCE = 1.15
_SHORTEST_TOLERANCE = 1.15
_QUIET_SHARE = 0.7
_CLOCK_TOLERANCE = 1.1


def plan_chain(word: Word, words: Sequence[Word] = ()) -> Chain:
    """The filters for a word, which may be a part of one of the recording's `words`."""
    widths, gaps = word.intervals[::2], word.intervals[1::2]
    periods = Classes.of((widths[:-1] + gaps)[1:])
    rises_suffice = _is_position_code(widths, periods)
    has_leader = widths[0] > 2 * np.median(widths)

    # Where a symbol is a pulse or its absence, a changed first or last one lies outside the frame.
    beats = periods.centres / periods.centres[0]
    on_off = rises_suffice and len(beats) >= 3 and np.allclose(beats, beats.round(), rtol=0.06)
    least_quiet = 1.3 * float(gaps[1:].max())
    wanted = max(least_quiet, 8 * periods.centres[0]) if on_off else least_quiet

    def quiet(pulses: np.ndarray, share: float) -> float:
        """The silence to ask for, if more than `share` of the repeats have enough of it."""
        around = _QUIET_SHARE * silence_before(word.heard.pulses, pulses)
        enough = around[around >= least_quiet]
        return min(wanted, float(enough.min())) if len(enough) > share * len(around) else 0.0

    timed_falls = np.full(word.size, not rises_suffice)
    if word.open_ends:
        # Only the inner edge of a shared pulse belongs to this frame.
        steps = _steps(widths, gaps, np.ones(word.size, bool), periods)
        return Chain(steps[1:-1], first_edge="fall")

    quiet_before = quiet(word.starts, 0.5) if on_off and not has_leader else 0.0
    quiet_after = quiet(word.starts + word.size, 0.5 if on_off else 0.999)
    timed_falls[0] |= has_leader or quiet_before > 0
    hold_off = 0.0 if quiet_after else recurrence(word, words)
    steps = _steps(widths, gaps, timed_falls, periods, periods.centres[0] if on_off else math.inf)
    return Chain(steps, quiet_before, quiet_after, hold_off)


def _is_position_code(widths: Floats, periods: Classes) -> bool:
    """Whether the pulses are all alike and the symbols are plain from their spacing alone."""
    body = widths[1:-1]
    if len(periods) < 2 or body.max() > 1.35 * body.min():
        return False
    commonest = np.argsort(-periods.counts, kind="stable")[:2]
    short, long = np.sort(periods.centres[commonest])
    return bool(periods.counts[commonest].min() >= 2 and long > 1.4 * short)


def _steps(
    widths: Floats, gaps: Floats, timed_falls: Flags, periods: Classes, beat: float = math.inf
) -> list[Step]:
    """In a code with a `beat`, every multiple of it is a symbol, even if this word has none."""
    width_classes, gap_classes = Classes.of(widths[1:]), Classes.of(gaps)
    shortest_period = widths.min() + gaps.min()

    def step(edge: str, duration: float, classes: Classes, tolerance: float) -> Step:
        low, high = _window(duration, classes, tolerance)
        if edge == "rise" and duration > 1.5 * beat:
            low = max(low, min(duration - beat / 2, duration / _LEAST_TOLERANCE))
            high = min(high, max(duration + beat / 2, duration * _LEAST_TOLERANCE))
        guarded = bool(1.15 * (duration - shortest_period) > low)
        return Step(edge, low, high, guarded, usual=float(duration))

    steps = []
    for index, width in enumerate(widths):
        if timed_falls[index]:
            steps.append(step("fall", width, width_classes, _WIDTH_TOLERANCE))
        if index < len(gaps):
            steps.append(
                step("rise", gaps[index], gap_classes, _WIDTH_TOLERANCE)
                if timed_falls[index]
                else step("rise", width + gaps[index], periods, _PERIOD_TOLERANCE)
            )
    return steps


def _window(duration: float, classes: Classes, tolerance: float) -> tuple[float, float]:
    """As wide as `tolerance`, but at most halfway, in ratio, to another symbol's duration."""
    centre = classes.nearest(duration)
    if not 1 / OUTLIER < centre / duration < OUTLIER and abs(centre - duration) > EDGE_SLACK:
        centre = duration
    ratios = classes.centres / centre
    # Classes closer than this differ by a sync's whim or by distortion, unless they are the code.
    apart = np.maximum(ratios, 1 / ratios)
    if len(classes) == 2 and 4 * classes.counts.min() >= classes.counts.max():
        distinct = apart > 1.2
    else:
        distinct = apart > OUTLIER
    distinct &= np.abs(classes.centres - centre) > min(LEAST_DIFFERENCE, 0.6 * classes.centres[0])
    reach = np.sqrt(ratios[distinct])
    # Noise costs the shortest of several symbols the largest share, and nothing lies below it.
    below = _SHORTEST_TOLERANCE * tolerance if (reach > 1).any() else tolerance
    slack = EDGE_SLACK / centre
    low = max([0.25, min(1 / below, 1 / _CLOCK_TOLERANCE - slack), *reach[reach < 1]])
    high = min([max(tolerance, _CLOCK_TOLERANCE + slack), *reach[reach > 1]])
    # Where jitter blurs two lengths into each other, this one may be either.
    blurred = ratios[np.abs(classes.centres - centre) < min(LEAST_DIFFERENCE, 0.4 * centre)]
    if len(blurred) > 1:
        low = min(low, blurred.min() / _LEAST_TOLERANCE)
        high = max(high, blurred.max() * _LEAST_TOLERANCE)
    if abs(centre - duration) > min(EDGE_SLACK, 0.1 * centre):
        # A sync gap may lie near a symbol without being one, and needs its own room for the clock.
        low = min(low, duration / centre / _LEAST_TOLERANCE)
        high = max(high, duration / centre * _LEAST_TOLERANCE)
    return float(low * centre), float(high * centre)


def recurrence(part: Word, words: Sequence[Word]) -> float:
    """The time over which a part recurs inside the whole frame that it belongs to."""
    wholes = [word.pulses for word in words if word.size > part.size]
    places = [pulses[occurrences(pulses, part.intervals), 0] for pulses in wholes]
    return 1.2 * max((float(np.ptp(starts)) for starts in places if len(starts)), default=0.0)


def within(chain: Chain, shortest: float, longest: float) -> Chain:
    """Give up spare tolerance where a timer could not be sized to it."""

    def fitted(step: Step) -> Step:
        spare = max(1.0, math.sqrt(step.high / step.low) / _LEAST_TOLERANCE)
        low = max(step.low, min(shortest, step.low * spare))
        high = min(step.high, max(longest, step.high / spare))
        # Only the shortest symbol can do without a lower edge: a shorter one would be refused.
        lowest = step.low == min(other.low for other in chain.steps if other.edge == step.edge)
        low = 0.0 if low < shortest or (lowest and step.low < shortest) else low
        return replace(step, low=low, high=high, guarded=step.guarded and 0.9 * low >= shortest)

    return replace(
        chain,
        steps=[fitted(step) for step in chain.steps],
        quiet_before=min(chain.quiet_before, longest),
        quiet_after=min(chain.quiet_after, longest / 1.5),
        hold_off=min(chain.hold_off, longest),
    )
