"""Gives a system the face of one model, by calling the functions of its members."""

import math
from typing import Any

import numpy as np

from behavioral.jit.native import compiled, keep_small, shifted
from behavioral.model.features import RESOLUTION
from behavioral.numba_engine.events.access import integration_at
from behavioral.numba_engine.events.steppers import vector
from behavioral.numba_engine.events.tables import (
    CROSSED,
    FIRE,
    INITIALISE,
    INTERPOLATE,
    LINEARISE,
    MARGIN,
    OFFER,
    PREDICT,
    REVISIT,
    ROUGHNESS,
    SCALE,
    SCALES,
    SLOPES,
    SPARE,
    STAGES,
    START,
    STIFF_STEP,
)
from behavioral.numba_engine.systems.between import state_within
from behavioral.numba_engine.systems.coupling import (
    ask,
    ask_all,
    couple,
    find_slopes,
    gather,
    member_of,
    memo_at,
    plan_for,
    spread,
    unknown_of,
)
from behavioral.numba_engine.systems.stiff import fastest_rate, stiff_step
from behavioral.numba_engine.systems.tables import HULL

_WIDTH = len(HULL)
_START, _EARLY, _SCALE, _LATE = np.arange(_WIDTH)
_NUDGE = 1e-3
"""The share of a step over which the slopes of moving inputs and of margins are taken."""


@compiled
def _note(row: Any, role: int) -> None:
    """Write down every unknown and every margin, as they stand in the members' rows."""
    keep_small()
    plan = plan_for(row)
    for number in range(plan.unknown_count):
        row[plan.hull + _WIDTH * number + role] = row[unknown_of(plan, number).place]
    for number in range(plan.member_count):
        member = member_of(plan, number)
        if member.watched:
            row[plan.margins + _WIDTH * number + role] = ask(row, member, MARGIN, row, 0.0)


@compiled
def _is_rough(row: Any, work: Any, step: float) -> bool:
    """Whether the step just taken may hide a feature of any member, or graze a threshold.

    The members are at the step's end, and its start has been noted.
    """
    keep_small()
    plan, start, scale = plan_for(row), vector(work, START), vector(work, SCALE)
    # An input that jumps would make every step rough, however short.
    moved = False
    for k in range(int(integration_at(work).order)):
        reach = max(abs(row[k] - start[k]), step * abs(vector(work, STAGES)[k]))
        moved |= reach > RESOLUTION * scale[k]
    if not moved:
        return False
    brief = _NUDGE * step
    _note(row, _SCALE)
    spread(row, start, vector(work, STAGES), brief)
    _note(row, _EARLY)
    spread(row, row, vector(work, SPARE), -brief)
    _note(row, _LATE)
    spread(row, row, row, 0.0)
    for number in range(plan.unknown_count):
        hull, ode = shifted(row, plan.hull + _WIDTH * number), unknown_of(plan, number).ode
        hull[_EARLY] = (hull[_EARLY] - hull[_START]) / brief
        hull[_LATE] = (hull[_SCALE] - hull[_LATE]) / brief
        hull[_SCALE] = scale[ode] if ode >= 0 else abs(hull[_SCALE])
    for number in range(plan.member_count):
        member, margins = member_of(plan, number), shifted(row, plan.margins + _WIDTH * number)
        hull = shifted(row, plan.hull + _WIDTH * member.first_unknown)
        if member.rough and ask(row, member, ROUGHNESS, hull, step):
            return True
        early, late = margins[_START], margins[_SCALE]
        rise, fall = (margins[_EARLY] - early) / _NUDGE, (margins[_LATE] - late) / _NUDGE
        if rise > 0.0 and fall > 0.0 and late <= 0.0 < max(early, late) + rise + fall:
            return True
    return False


@compiled
def _margin(row: Any, chooses: bool) -> float:
    """The largest margin of the members that were beyond their threshold when it last chose.

    It chooses where a step has ended, and the members are there already.
    """
    keep_small()
    plan, largest = plan_for(row), -math.inf
    if not chooses:
        spread(row, row, row, 0.0)
    for number in range(plan.member_count):
        member, chosen = member_of(plan, number), shifted(row, plan.margins + _WIDTH * number)
        if member.watched and (chooses or chosen[_EARLY]):
            margin = ask(row, member, MARGIN, row, 0.0)
            largest = max(largest, margin)
            if chooses:
                chosen[_EARLY] = margin > 0.0
    return largest


def system(op: int, row: Any, work: Any, elapsed: float, weight: float, free: int) -> Any:
    """A function of MODEL_SIGNATURE. It leaves the rules to the members, so never predicts."""
    if op == SLOPES:
        find_slopes(row, work)
    elif op == SCALES:  # The members are where the last slopes were taken.
        ask_all(row, op, work)
    elif op == LINEARISE:
        _note(row, _START)
        return fastest_rate(row, work)
    elif op == INTERPOLATE:
        state_within(row, work, elapsed)
    elif op == STIFF_STEP:
        stiff_step(row, work, elapsed)
    elif op == ROUGHNESS:
        return 1.0 * _is_rough(row, work, elapsed)
    elif op == MARGIN or op == CROSSED:  # noqa: SIM109
        margin = _margin(row, op == CROSSED)
        return margin if op == MARGIN else 1.0 * (margin > 0.0)
    elif op == PREDICT:
        gather(row)
    elif op == INITIALISE or op == OFFER:  # noqa: SIM109
        gather(row)
        couple(row)
        if op == INITIALISE:
            memo_at(shifted(row, plan_for(row).memo)).fastest = 0.0
    elif op != REVISIT:
        spread(row, row, row, 0.0)
    return 0.0 if op == FIRE else math.inf
