"""Systems of wired nodes on a grid.

A system takes adaptive steps of its own, which may span many of the grid's. It shows its state in
its members' tiles when something may read them, and plans anew when it finds them changed.
"""

import math
from typing import Any

from behavioral.jit.native import at_address, compiled, in_table, inlined, record_at, shifted
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.steppers import vector
from behavioral.numba_engine.events.tables import (
    ADVANCE,
    FIRE,
    INITIALISE,
    INTERPOLATE,
    OFFER,
    PREDICT,
    REVISIT,
    START,
)
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.systems.coupling import ask, member_of, plan_for

_MOST_SUBSTEPS = 100_000
_PACE_SIZE = t.PACE.itemsize // 8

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
    row, pace = shifted(memory, system.row), _pace_at(shifted(memory, system.pace))
    pace.held_until = math.inf
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        tile, own = shifted(memory, member.at + system.lane), shifted(row, member.row)
        own[member.freedom], own[member.states] = now > tile[t.HELD_UNTIL], 1.0
        if not own[member.freedom]:
            pace.held_until = min(pace.held_until, tile[t.HELD_UNTIL])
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
    call(int(integration_at(work).function), OFFER, row, work, 0.0, 0.0, 1)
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
        call(int(integration_at(work).function), OFFER, row, work, 0.0, 0.0, 1)
        for number in range(system.first_member, system.end_member):
            own, member = (
                member_of(plan_for(row), number - system.first_member),
                _member_of(systems, number),
            )
            if ask(row, own, PREDICT, row, 0.0) == 0.0:
                ask(row, own, FIRE, row, 0.0)
                memory[member.at + system.lane + member.crossed_at], pace.changed = now, 1.0
        pace.wait = call(integrator, PREDICT, row, work, 0.0, 0.0, 1)


@compiled
def _show_state(memory: Any, systems: Any, system: Any) -> None:
    row, pace = shifted(memory, system.row), _pace_at(shifted(memory, system.pace))
    work, shown = shifted(row, system.order), shifted(memory, system.pace + _PACE_SIZE)
    head, state, at = integration_at(work), vector(work, START), 0
    if head.planned:
        call(int(head.function), INTERPOLATE, row, work, pace.into, 0.0, 1)
        state = row
    for number in range(system.first_member, system.end_member):
        member = _member_of(systems, number)
        for k in range(member.odes):
            shown[at] = memory[member.at + system.lane + t.NODE_VARIABLES + k * t.TILE] = state[at]
            at += 1
    pace.lags = 0.0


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
        pace.lags = 1.0
        if memory[t.READ] or system.restless or pace.changed or pace.since == now:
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
        doubts = memory[t.WRITTEN] or system.restless or now > pace.held_until
        if pace.changed or (doubts and (now == 1.0 or _is_changed(memory, systems, system, now))):
            if pace.lags:  # Then only its inputs have changed, or a member has become free.
                _show_state(memory, systems, system)
            pace.changed = 1.0
            _load(memory, systems, system, now)
        if op == ADVANCE:
            _step(memory, systems, system, now)
        if system.shows_inputs:
            _show_inputs(memory, systems, system)
    return 0.0
