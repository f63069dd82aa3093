"""Learning: from a recorded frame to the chain of filters that wakes on it and on nothing else."""

import math
from dataclasses import replace

import numpy as np

from behavioral.calibration import Calibration, default_calibration
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.encoder import Encoder
from wur.learning.chain import Chain, Step
from wur.learning.frames import MAX_PULSES, Frame, find_frame, repeated_frame
from wur.learning.pulse_timing import (
    EDGE_SLACK,
    OUTLIER,
    Classes,
    occurrences,
    pulses_of,
    shortest_symbol,
    silence_before,
)
from wur.receiver import Description, Receiver

_PERIOD_TOLERANCE = 1.25
_WIDTH_TOLERANCE = 1.4
"""Wider, because signal level and clipping move the border between a pulse and its gap."""
_LEAST_TOLERANCE = 1.15
_SHORTEST_TOLERANCE = 1.15
_FILTER_SHARE = 0.45
"""The encoder's filter, as a share of the shortest pulse or gap."""
_QUIET_SHARE = 0.7
_CLOCK_TOLERANCE = 1.1
_FRAME_TIMES_KEPT = 100


def learn_receiver(
    capture: Capture,
    start: float | None = None,
    end: float | None = None,
    calibration: Calibration | None = None,
    progress: Progress = no_progress,
) -> Receiver:
    """A receiver for the capture's repeated frame, or for the pulses from `start` to `end`."""
    frame = find_frame(capture, start, end, progress)
    if frame.size > MAX_PULSES:
        raise InputError(
            f"{capture.name}: the frame at {frame.heard[frame.first, 0]:.4f} s has {frame.size} "
            f"pulses, and a receiver holds {MAX_PULSES}: choose a part with --start and --end"
        )
    calibration = calibration or default_calibration()
    found = np.union1d(occurrences(frame.heard, frame.intervals), [frame.first])
    chain = _within(plan_chain(frame, found), *calibration.timing_range("timer"))
    try:
        network, stages = chain.build(frame.encoder.inputs, calibration)
    except InputError as error:
        raise InputError(f"{capture.name}: cannot time the frame: {error}") from None
    spans = np.column_stack([frame.heard[found, 0], frame.heard[found + frame.size - 1, 1]])
    description = Description(
        "chain",
        Encoder(float(f"{_FILTER_SHARE * shortest_symbol(frame.intervals):.3g}")),
        _rows(pulses_of(frame.intervals)),
        stages,
        chain.settle,
        frame_times=_rows(spans[:_FRAME_TIMES_KEPT]),
    )
    return Receiver.assemble(network, description)


def plan_chain(frame: Frame, found: np.ndarray) -> Chain:
    """The filters for a frame that begins at the pulses `found` of its recording."""
    widths, gaps = frame.intervals[::2], frame.intervals[1::2]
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
        around = _QUIET_SHARE * silence_before(frame.heard, pulses)
        enough = around[around >= least_quiet]
        return min(wanted, float(enough.min())) if len(enough) > share * len(around) else 0.0

    quiet_before = quiet(found, 0.5) if on_off and not has_leader else 0.0
    quiet_after = quiet(found + frame.size, 0.5 if on_off else 0.999)

    timed_falls = np.full(frame.size, not rises_suffice)
    timed_falls[0] |= has_leader or quiet_before > 0
    hold_off = 0.0 if quiet_after else _recurrence(frame, found)
    return Chain(_steps(widths, gaps, timed_falls, periods), quiet_before, quiet_after, hold_off)


def _is_position_code(widths: Floats, periods: Classes) -> bool:
    """Whether the pulses are all alike and the symbols are plain from their spacing alone."""
    body = widths[1:-1]
    if len(periods) < 2 or body.max() > 1.35 * body.min():
        return False
    commonest = np.argsort(-periods.counts, kind="stable")[:2]
    short, long = np.sort(periods.centres[commonest])
    return bool(periods.counts[commonest].min() >= 2 and long > 1.4 * short)


def _steps(widths: Floats, gaps: Floats, timed_falls: np.ndarray, periods: Classes) -> list[Step]:
    width_classes, gap_classes = Classes.of(widths[1:]), Classes.of(gaps)
    shortest_period = widths.min() + gaps.min()

    def step(edge: str, duration: float, classes: Classes, tolerance: float) -> Step:
        low, high = _window(duration, classes, tolerance)
        return Step(edge, low, high, bool(1.15 * (duration - shortest_period) > low))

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
        distinct = (apart > OUTLIER) & (np.abs(classes.centres - centre) > EDGE_SLACK)
    reach = np.sqrt(ratios[distinct])
    # Noise costs the shortest of several symbols the largest share, and nothing lies below it.
    below = _SHORTEST_TOLERANCE * tolerance if (reach > 1).any() else tolerance
    slack = EDGE_SLACK / centre
    low = max([0.25, min(1 / below, 1 / _CLOCK_TOLERANCE - slack), *reach[reach < 1]])
    high = min([max(tolerance, _CLOCK_TOLERANCE + slack), *reach[reach > 1]])
    return float(low * centre), float(high * centre)


def _recurrence(frame: Frame, found: np.ndarray) -> float:
    """The time over which a part recurs inside the whole frame that it belongs to."""
    if len(found) < 2 or frame.repeats > 1:
        return 0.0
    whole = repeated_frame(frame.heard, frame.encoder, 0, len(frame.heard))
    if whole is None or whole.size <= frame.size:
        return 0.0
    pulses = pulses_of(whole.intervals)
    starts = pulses[occurrences(pulses, frame.intervals), 0]
    return 1.2 * float(np.ptp(starts)) if len(starts) else 0.0


def _within(chain: Chain, shortest: float, longest: float) -> Chain:
    """Give up spare tolerance where a timer could not be sized to it."""

    def fitted(step: Step) -> Step:
        spare = max(1.0, math.sqrt(step.high / step.low) / _LEAST_TOLERANCE)
        low = max(step.low, min(shortest, step.low * spare))
        high = min(step.high, max(longest, step.high / spare))
        # Only the shortest symbol can do without a lower edge: a shorter one would be refused.
        lowest = step.low == min(other.low for other in chain.steps if other.edge == step.edge)
        low = 0.0 if low < shortest or (lowest and step.low < shortest) else low
        return Step(step.edge, low, high, step.guarded and 0.9 * low >= shortest)

    return replace(
        chain,
        steps=[fitted(step) for step in chain.steps],
        quiet_before=min(chain.quiet_before, longest),
        quiet_after=min(chain.quiet_after, longest / 1.5),
        hold_off=min(chain.hold_off, longest),
    )


def _rows(pairs: Floats) -> tuple[tuple[float, float], ...]:
    return tuple((start, end) for start, end in pairs.round(8).tolist())
