"""Systems of wired nodes on a grid.

A system takes adaptive steps of its own, which may span many of the grid's, and after each of
those shows its state in its members' tiles. When it finds the tiles changed, it plans anew.
"""

import math
from typing import Any

import numpy as np

from behavioral.jit.native import at_address, compiled, in_table, inlined, record_at, shifted
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.steppers import vector
from behavioral.numba_engine.events.tables import (
    ADVANCE,
    FIRE,
    INITIALISE,
    PLANNED,
    PREDICT,
    REVISIT,
    SPARE,
    STAGES,
    START,
)
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.systems.coupling import ask, member_of, plan_for

_MOST_SUBSTEPS = 100_000
_PACE_SIZE = t.PACE.itemsize // 8
# The cubic of a RODAS step, from its first five stages.
_STIFF_CUBIC = np.array(
    [
        [10.12623508344586, -7.487995877610167, -34.80091861555747,
         -7.992771707568823, 1.025137723295662],
        [-0.6762803392801253, 6.087714651680015, 16.43084320892478,
         24.76722511418386, -6.594389125716872],
    ]
)  # fmt: skip

_systems_at = at_address(t.SYSTEMS)
_copy_of = in_table("copies", t.SYSTEM_COPY)
_member_of = in_table("members", t.SYSTEM_MEMBER)
_pace_at = record_at(t.PACE)


@inlined
def _is_changed(memory: Any, systems: Any, system: Any, now: float) -> bool:
    """Whether anything but the system itself has written to its members."""
    row, shown = shifted(memory, system.row), shifted(memory, system.pace + _PACE_SIZE)
    changed = False
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        tile, own = shifted(memory, member.at + system.lane), shifted(row, member.row)
        changed |= own[member.freedom] != (now > tile[t.HELD_UNTIL])
        for k in range(member.odes):
            changed |= tile[t.NODE_VARIABLES + k * t.TILE] != shown[k]
        for k in range(member.odes, member.states + member.inputs):
            changed |= tile[t.NODE_VARIABLES + k * t.TILE] != own[k + (k >= member.states)]
        shown = shifted(shown, member.odes)
    return changed


@compiled
def _load(memory: Any, systems: Any, system: Any, now: float) -> None:
    """Fill the members' rows, in which the state ends with the flag of `substep_model`."""
    row = shifted(memory, system.row)
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        tile, own = shifted(memory, member.at + system.lane), shifted(row, member.row)
        own[member.freedom], own[member.states] = now > tile[t.HELD_UNTIL], 1.0
        for k in range(member.states + member.inputs):
            own[k + (k >= member.states)] = tile[t.NODE_VARIABLES + k * t.TILE]
        for k in range(member.parameters):
            own[member.states + 1 + member.inputs + k] = tile[member.constants + k * t.TILE]


@compiled
def _show_inputs(memory: Any, systems: Any, system: Any) -> None:
    """Write the moving inputs into the tiles, for rules and traces to read."""
    row = shifted(memory, system.row)
    work = shifted(row, system.order)
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        for k in range(member.odes):
            row[member.row + k] = memory[member.at + system.lane + t.NODE_VARIABLES + k * t.TILE]
    call(int(integration_at(work).function), PREDICT, row, work, 0.0, 0.0, 1)
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        tile = shifted(memory, member.at + system.lane + member.totals)
        for k in range(member.moving_count):
            tile[k * t.TILE] = row[member.row + member.moving + k]


@compiled
def _plan(memory: Any, systems: Any, system: Any, op: int, now: float) -> None:
    """Go on after a step (REVISIT), a crossing (FIRE), or a change to the members (PREDICT)."""
    row, pace = shifted(memory, system.row), _pace_at(shifted(memory, system.pace))
    order, integrator = system.order, int(memory[t.INTEGRATOR])
    work = shifted(row, order)
    if op != PREDICT:
        pace.wait = call(integrator, op, row, work, abs(pace.wait), 0.0, 1)
    if op != REVISIT:
        call(int(integration_at(work).function), PREDICT, row, work, 0.0, 0.0, 1)
        for number in range(system.first_member, system.end_member):
            own, member = (
                member_of(plan_for(row), number - system.first_member),
                _member_of(systems, number),
            )
            if own.watched and ask(row, own, PREDICT, row, 0.0) == 0.0:
                ask(row, own, FIRE, row, 0.0)
                memory[member.at + system.lane + member.crossed_at], pace.changed = now, 1.0
        pace.wait = call(integrator, PREDICT, row, work, 0.0, 0.0, 1)
    bends, stages = shifted(memory, system.pace + _PACE_SIZE + order), vector(work, STAGES)
    for k in range(order):
        rise, step = vector(work, PLANNED)[k] - vector(work, START)[k], abs(pace.wait)
        first = step * stages[k] - rise
        second = rise - step * vector(work, SPARE)[k] - first
        if integration_at(work).exponential:
            first = second = 0.0
            for stage in range(5):
                first += _STIFF_CUBIC[0, stage] * stages[(stage + 1) * order + k]
                second += _STIFF_CUBIC[1, stage] * stages[(stage + 1) * order + k]
        bends[2 * k], bends[2 * k + 1] = first, second


@inlined
def _show_state(memory: Any, systems: Any, system: Any) -> None:
    pace, work = _pace_at(shifted(memory, system.pace)), shifted(memory, system.row + system.order)
    start, end = vector(work, START), vector(work, PLANNED)
    shown = shifted(memory, system.pace + _PACE_SIZE)
    bends, share, at = shifted(shown, system.order), pace.into / abs(pace.wait), 0
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        for k in range(member.odes):
            bend = (1 - share) * (bends[2 * at] + share * bends[2 * at + 1])
            shown[at] = start[at] + share * (end[at] - start[at] + bend) if share else start[at]
            memory[member.at + system.lane + t.NODE_VARIABLES + k * t.TILE] = shown[at]
            at += 1


@inlined
def _step(memory: Any, systems: Any, system: Any, now: float) -> None:
    pace, dt = _pace_at(shifted(memory, system.pace)), memory[t.DT]
    if pace.changed:
        row = shifted(memory, system.row)
        work = shifted(row, system.order)
        head = integration_at(work)
        if now == 1.0:
            call(int(memory[t.INTEGRATOR]), INITIALISE, row, work, 0.0, 0.0, 1)
        # Under noise, a long plan would only be thrown away.
        head.proposed, head.age = min(head.proposed, 2 * (now - pace.since) * dt), now * dt
        pace.changed, pace.since, pace.into = 0.0, now, 0.0
        _plan(memory, systems, system, PREDICT, now)
        memory[t.SUBSTEPS] += system.order
    pace.into += dt
    for _ in range(_MOST_SUBSTEPS):
        if not pace.into > abs(pace.wait):
            break
        pace.into -= abs(pace.wait)
        _plan(memory, systems, system, REVISIT if pace.wait < 0.0 else FIRE, now)
        memory[t.SUBSTEPS] += system.order
    if pace.into <= abs(pace.wait):
        _show_state(memory, systems, system)
        return
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        tile = shifted(memory, member.at + system.lane)
        tile[member.failed_at], tile[t.HELD_UNTIL] = now, math.inf


def step_systems(op: int, memory: Any, _: Any, now: float, weight: float, free: int) -> Any:
    """A function of MODEL_SIGNATURE: ADVANCE through the step `now`, or OBSERVE before it."""
    systems = _systems_at(int(memory[t.SYSTEM_TABLES]), 0)
    for number in range(systems.count):
        system = _copy_of(systems, number)
        held_until = memory[
            _member_of(systems, system.first_member).at + system.lane + t.HELD_UNTIL
        ]
        if held_until == math.inf or not (op == ADVANCE or system.shows_inputs):
            continue
        pace = _pace_at(shifted(memory, system.pace))
        if pace.changed or now == 1.0 or _is_changed(memory, systems, system, now):
            pace.changed = 1.0
            _load(memory, systems, system, now)
        if op == ADVANCE:
            _step(memory, systems, system, now)
        if system.shows_inputs:
            _show_inputs(memory, systems, system)
    return 0.0
