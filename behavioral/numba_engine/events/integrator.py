"""Gives a model with no closed form the same face as one that has it.

A node always has one step planned, whose error is within tolerance and which hides no feature. If
a crossing lies in it, the step is cut there; if an arrival comes first, a shorter step is taken
from the same start. Steps are explicit while that is stable and exponential beyond,
so they grow without limit at rest.
"""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined, keep_small, merged
from behavioral.model import NEVER
from behavioral.model.scales import (
    COARSE_TOLERANCE,
    CRAWL,
    INSTANT,
    JOLT_MOTION,
    JOLTS,
    NO_MOTION,
    SHORTEST_STEP,
    SLIDING_MOTION,
)
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.steppers import find_scales, linearise, take_step, vector
from behavioral.numba_engine.events.tables import (
    ADVANCE,
    CROSSED,
    ERROR,
    FIRE,
    INITIALISE,
    INTERPOLATE,
    MARGIN,
    OBSERVE,
    PEAK,
    PLANNED,
    RELEASE,
    RESTART,
    REVISIT,
    ROUGHNESS,
    SCALE,
    SPARE,
    STAGES,
    START,
)

_STABLE = 2.5
"""The largest step, in units of the fastest time constant, that is taken explicitly."""
_BENDING = 1e-3
"""How far from a parabola a watched step may stray, so that it holds one peak at most."""
_MAX_STEPS_BETWEEN_EVENTS = 5e7


@compiled
def _copy(into: Any, source: Any, order: int) -> None:
    keep_small()
    for k in range(order):
        into[k] = source[k]


@inlined
def _margin(row: Any, work: Any, free: int) -> Any:
    return call(int(integration_at(work).function), MARGIN, row, work, 0.0, 0.0, free)


@compiled
def _margin_and_rise(
    row: Any, work: Any, slopes: Any, step: float, free: int
) -> tuple[float, float]:
    """The margin at the row's state, and how much its tangent rises over `step`. Moves the row."""
    keep_small()
    margin = _margin(row, work, free)
    for k in range(int(integration_at(work).order)):
        row[k] += 1e-6 * step * slopes[k]
    return margin, (_margin(row, work, free) - margin) * 1e6


@compiled
def _excess(row: Any, work: Any, step: float) -> float:
    """The error of the step just taken, as a multiple of what is allowed."""
    keep_small()
    head = integration_at(work)
    start, scale, error = vector(work, START), vector(work, SCALE), vector(work, ERROR)
    first, last, late_scale = vector(work, STAGES), vector(work, SPARE), vector(work, PLANNED)
    asked = False
    tolerance = head.tolerance
    if step < INSTANT * head.age:
        tolerance = max(tolerance, COARSE_TOLERANCE)
    worst = 0.0
    for k in range(int(head.order)):
        excess = abs(error[k]) / tolerance
        if head.watched:
            bend = row[k] - start[k] - step * (first[k] + last[k]) / 2
            excess = max(excess, abs(bend) / _BENDING)
        size = max(scale[k], abs(row[k]))
        if excess > size:  # The variable may only now have been set going.
            if not asked:
                find_scales(row, work, late_scale)
            size, asked = max(size, late_scale[k]), True
        excess /= size
        if not excess + abs(row[k]) + abs(last[k]) < math.inf:
            return math.inf
        worst = max(worst, excess)
    return worst


@compiled
def _motion(row: Any, work: Any, step: float) -> tuple[float, bool]:
    """How far the step just taken moved the state, in its scale, and whether it was a jolt."""
    keep_small()
    most, jolt = 0.0, False
    for k in range(int(integration_at(work).order)):
        moved, ahead = row[k] - vector(work, START)[k], step * vector(work, STAGES)[k]
        farthest = max(abs(moved), abs(ahead), step * abs(vector(work, SPARE)[k]))
        motion = farthest / vector(work, SCALE)[k]
        most = max(most, farthest / max(vector(work, SCALE)[k], vector(work, PEAK)[k]))
        jolt |= JOLT_MOTION[0] < motion < JOLT_MOTION[1] and abs(moved - ahead) > 0.1 * farthest
    return most, jolt


@compiled
def _watch_for_sliding(row: Any, work: Any, step: float, fastest: float) -> None:
    """Set the least step, which is taken whatever its error, while the state slides."""
    keep_small()
    head = integration_at(work)
    motion, jolt = _motion(row, work, step)
    head.jolts = head.jolts + (jolt and step * fastest < 1e-2) if motion < CRAWL else 0.0
    if head.jolts > JOLTS:
        head.jolts, head.least = 0.0, step * SLIDING_MOTION / motion
    elif motion > 10 * SLIDING_MOTION or step > 1e4 * head.least:
        head.least = 0.0


@compiled
def _plan_step(row: Any, work: Any, fastest: float, speed: float, free: int) -> float:
    """Take the longest step that is accurate enough and hides nothing, and return its length."""
    keep_small()
    head = integration_at(work)
    step, most_growth = head.proposed, 4.0
    while step > SHORTEST_STEP:
        if step <= head.least:
            head.exponential = 0.0
            take_step(row, work, head.least, free)
            finite = _excess(row, work, head.least) < math.inf
            if finite and _motion(row, work, head.least)[0] < 30 * SLIDING_MOTION:
                head.proposed = 2 * head.least
                return float(head.least)
            head.least = 0.0
        if head.patience > 0 and step * fastest > _STABLE:
            head.patience -= 1
            step = _STABLE / fastest
            head.exponential = 0.0
        else:
            head.exponential = head.linear or step * fastest > _STABLE
        take_step(row, work, step, free)
        worst = _excess(row, work, step)
        factor = max(0.9 * worst ** (-1 / (3 + head.coupled) if head.exponential else -1 / 5), 0.1)
        if worst == math.inf and step * speed < NO_MOTION:
            break
        if worst > 1.0:
            step *= factor
            if head.exponential and not head.linear and step * fastest < _STABLE:
                head.patience = 20.0  # Explicit steps are the longer ones for now.
        elif head.featured and call(int(head.function), ROUGHNESS, row, work, step, 0.0, free):
            step, most_growth = 0.3 * step, 1.0
        else:
            head.proposed = step * min(factor, most_growth)
            if head.featured:
                _watch_for_sliding(row, work, step, fastest)
            return float(step)
    return math.nan


@compiled
def _beyond_threshold(row: Any, work: Any, step: float, free: int) -> float:
    """A time in the step just taken at which the threshold is met, or 0 if there is none."""
    keep_small()
    head = integration_at(work)
    if head.coupled:  # A system calls a step rough if it may graze a threshold.
        return float(step * call(int(head.function), CROSSED, row, work, 0.0, 0.0, free))
    late, late_rise = _margin_and_rise(row, work, vector(work, SPARE), step, free)
    if late > 0.0:
        return step
    _copy(row, vector(work, START), int(head.order))
    early, early_rise = _margin_and_rise(row, work, vector(work, STAGES), step, free)
    low, high = 0.0, 1.0
    # A peak inside the step may graze the threshold: close in until its tangents rule that out.
    while early_rise > 0.0 > late_rise and high - low > 1e-7:
        if max(early, late) + 2 * (early_rise - late_rise) * (high - low) < 0.0:
            break
        middle = (low + high) / 2
        take_step(row, work, middle * step, free)
        margin, rise = _margin_and_rise(row, work, vector(work, SPARE), step, free)
        if margin > 0.0:
            return middle * step
        if rise > 0.0:
            low, early, early_rise = middle, margin, rise
        else:
            high, late, late_rise = middle, margin, rise
    return 0.0


@compiled
def _first_crossing(row: Any, work: Any, high: float, free: int) -> float:
    """Close in on the crossing by the Illinois method; leave the row just beyond it.

    The margin there is above 0, so that a refractory condition equal to the threshold holds.
    """
    keep_small()
    head = integration_at(work)
    _copy(row, vector(work, START), int(head.order))
    low, below = 0.0, _margin(row, work, free)
    take_step(row, work, high, free)
    above, side, leap = _margin(row, work, free), 0, 1e-13
    for attempt in range(200):
        if high - low <= (1e-10 if below == 0.0 else 1e-13) * high:
            break
        time = low + (high - low) * below / (below - above)
        if below == 0.0:
            time, leap = low + leap * high, 8 * leap
        if attempt % 8 == 7 or not low < time < high:
            time = (low + high) / 2
        take_step(row, work, time, free)
        margin = _margin(row, work, free)
        if margin > 0.0:
            high, above, below, side = time, margin, below / 2 if side > 0 else below, 1
        else:
            low, below, above, side = time, margin, above / 2 if side < 0 else above, -1
    take_step(row, work, high, free)
    return high


@merged
def _predict(row: Any, work: Any, disturbed: bool, free: int) -> float:
    head = integration_at(work)
    order = int(head.order)
    fastest = linearise(row, work, free)
    speed = 0.0
    for k in range(order):
        speed += abs(vector(work, STAGES)[k]) / vector(work, SCALE)[k]
    head.steps = 0.0 if disturbed else head.steps + 1
    if math.isnan(speed) or head.steps > _MAX_STEPS_BETWEEN_EVENTS:
        return math.nan
    if disturbed:
        natural = min(1 / fastest if fastest > 0.0 else 1 / speed, 1e3)
        head.proposed = min(max(head.proposed, 1e-3 * natural), natural)
    head.still = speed == 0.0
    if head.still or head.proposed >= NEVER or (head.linear and not head.watched):
        head.exponential = 1.0
        return math.inf
    wait = -_plan_step(row, work, fastest, speed, free)
    _copy(vector(work, PLANNED), row, order)
    if head.watched and wait < 0.0:
        beyond = _beyond_threshold(row, work, -wait, free)
        if beyond > 0.0:
            wait = _first_crossing(row, work, beyond, free)
            _copy(vector(work, PLANNED), row, order)
    _copy(row, vector(work, START), order)
    head.planned = 1.0
    return float(wait)


def integrate(op: int, row: Any, work: Any, elapsed: float, weight: float, free: int) -> Any:
    """A function of MODEL_SIGNATURE, around the one named in the work area."""
    head = integration_at(work)
    order = int(head.order)
    head.age += elapsed
    if op == INITIALISE or op == RESTART:  # noqa: SIM109
        head.proposed = math.inf
        head.patience = head.age = head.planned = head.jolts = head.least = 0.0
        for k in range(order):
            vector(work, PEAK)[k] = 0.0
        if op == RESTART:
            return math.inf
    elif head.planned and (op == REVISIT or op == FIRE or op == RELEASE):  # noqa: SIM109
        _copy(row, vector(work, PLANNED), order)
    elif elapsed > 0.0 and head.planned and head.coupled:
        call(int(head.function), INTERPOLATE, row, work, elapsed, 0.0, free)
    elif elapsed > 0.0 and not head.still:
        take_step(row, work, elapsed, free)
    head.planned = 0.0
    wait = call(int(head.function), op, row, work, 0.0, weight, free)
    if wait != math.inf or op == ADVANCE or op == OBSERVE or op == INITIALISE:  # noqa: SIM109
        return wait
    return _predict(row, work, op != REVISIT, free)
