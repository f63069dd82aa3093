"""Gives a model with no closed form the same face as one that has it.

A node always has one step planned, whose error is within tolerance. If a crossing lies in it, the
step is cut there; if an arrival comes first, a shorter step is taken from the same start. Steps
are explicit while that is stable and exponential beyond, so they grow without limit at rest.
"""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined, keep_small, merged
from behavioral.model import NEVER
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.steppers import (
    ERROR,
    FLOOR,
    PLANNED,
    SCALE,
    SPARE,
    STAGES,
    START,
    linearise,
    take_step,
    vector,
)
from behavioral.numba_engine.events.tables import (
    ADVANCE,
    FIRE,
    INITIALISE,
    MARGIN,
    OBSERVE,
    PACE,
    REVISIT,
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
def _margin(row: Any, work: Any) -> Any:
    return call(int(integration_at(work).function), MARGIN, row, work, 0.0, 0.0, 1)


@compiled
def _margin_and_rise(row: Any, work: Any, slopes: Any, step: float) -> tuple[float, float]:
    """The margin at the row's state, and how much its tangent rises over `step`. Moves the row."""
    keep_small()
    margin = _margin(row, work)
    for k in range(int(integration_at(work).order)):
        row[k] += 1e-6 * step * slopes[k]
    return margin, (_margin(row, work) - margin) * 1e6


@compiled
def _plan_step(row: Any, work: Any, fastest: float, free: int) -> float:
    """Take the longest step that is accurate enough, and return its length."""
    keep_small()
    head = integration_at(work)
    start, scale, error = vector(work, START), vector(work, SCALE), vector(work, ERROR)
    first, last = vector(work, STAGES), vector(work, SPARE)
    step = head.proposed
    while step > 1e-24:
        if head.patience > 0 and step * fastest > _STABLE:
            head.patience -= 1
            step = _STABLE / fastest
            head.exponential = 0.0
        else:
            head.exponential = head.linear or step * fastest > _STABLE
        take_step(row, work, step, free)
        worst = 0.0
        for k in range(int(head.order)):
            excess = abs(error[k]) / head.tolerance
            if head.watched:
                bend = row[k] - start[k] - step * (first[k] + last[k]) / 2
                excess = max(excess, abs(bend) / _BENDING)
            excess /= max(scale[k], abs(row[k]))
            worst = max(worst, excess) if excess < math.inf else 1e9
        factor = min(max(0.9 * worst ** (-1 / 3 if head.exponential else -1 / 5), 0.1), 4.0)
        if worst <= 1.0:
            head.proposed = step * factor
            return float(step)
        step *= factor
        if head.exponential and not head.linear and step * fastest < _STABLE:
            head.patience = 20.0  # Explicit steps are the longer ones for now.
    return math.nan


@compiled
def _beyond_threshold(row: Any, work: Any, step: float, free: int) -> float:
    """A time in the step just taken at which the threshold is met, or 0 if there is none."""
    keep_small()
    head = integration_at(work)
    late, late_rise = _margin_and_rise(row, work, vector(work, SPARE), step)
    if late > 0.0:
        return step
    _copy(row, vector(work, START), int(head.order))
    early, early_rise = _margin_and_rise(row, work, vector(work, STAGES), step)
    low, high = 0.0, 1.0
    # A peak inside the step may graze the threshold: close in until its tangents rule that out.
    while early_rise > 0.0 > late_rise and high - low > 1e-7:
        if max(early, late) + 2 * (early_rise - late_rise) * (high - low) < 0.0:
            break
        middle = (low + high) / 2
        take_step(row, work, middle * step, free)
        margin, rise = _margin_and_rise(row, work, vector(work, SPARE), step)
        if margin > 0.0:
            return middle * step
        if rise > 0.0:
            low, early, early_rise = middle, margin, rise
        else:
            high, late, late_rise = middle, margin, rise
    return 0.0


@compiled
def _first_crossing(row: Any, work: Any, high: float, free: int) -> float:
    """Close in on the crossing by the Illinois method; leave the row just beyond it."""
    keep_small()
    head = integration_at(work)
    _copy(row, vector(work, START), int(head.order))
    low, below = 0.0, _margin(row, work)
    take_step(row, work, high, free)
    above, side = _margin(row, work), 0
    for attempt in range(200):
        if high - low <= 1e-13 * high:
            break
        time = low + (high - low) * below / (below - above)
        if attempt % 8 == 7 or not low < time < high:
            time = (low + high) / 2
        take_step(row, work, time, free)
        margin = _margin(row, work)
        if margin >= 0.0:
            high, above, below, side = time, margin, below / 2 if side > 0 else below, 1
            if margin == 0.0:
                break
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
    if not speed < math.inf or head.steps > _MAX_STEPS_BETWEEN_EVENTS:
        return math.nan
    if disturbed:
        head.proposed = min(head.proposed, 1 / fastest if fastest > 0.0 else 1 / speed, 1e3)
    pace = call(int(head.function), PACE, row, work, 0.0, 0.0, free)
    if pace * head.proposed > 1.0:
        head.proposed = 1 / pace
    head.still = speed == 0.0
    if head.still or head.proposed >= NEVER or (head.linear and not head.watched):
        head.exponential = 1.0
        return math.inf
    wait = -_plan_step(row, work, fastest, free)
    _copy(vector(work, PLANNED), row, order)
    if head.watched and free and wait < 0.0:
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
    if op == INITIALISE:
        head.proposed, head.patience = math.inf, 0.0
        _copy(vector(work, SCALE), vector(work, FLOOR), order)
    elif head.planned and (op == REVISIT or op == FIRE):  # noqa: SIM109
        _copy(row, vector(work, PLANNED), order)
    elif elapsed > 0.0 and not head.still:
        take_step(row, work, elapsed, free)
    head.planned = 0.0
    wait = call(int(head.function), op, row, work, 0.0, weight, free)
    if wait != math.inf or op == ADVANCE or op == OBSERVE or op == INITIALISE:  # noqa: SIM109
        return wait
    return _predict(row, work, op != REVISIT, free)
