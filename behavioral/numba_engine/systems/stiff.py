"""A system's steps where it is stiff or at rest, at a cost in proportion to its size.

The matrix has a row for each ODE variable and each moving input, so it is as sparse as the wiring.
The method is RODAS (Hairer and Wanner), a Rosenbrock pair of orders 4 and 3.
"""

from typing import Any

import numpy as np

from behavioral.jit.native import compiled, keep_small, shifted
from behavioral.numba_engine.events.access import integration_at
from behavioral.numba_engine.events.steppers import vector
from behavioral.numba_engine.events.tables import ERROR, OFFER, SCALE, SLOPES, SPARE, STAGES, START
from behavioral.numba_engine.systems.coupling import (
    ask,
    entry_of,
    find_slopes,
    member_of,
    memo_at,
    others_from,
    pivot_of,
    plan_for,
    spread,
    unknown_of,
    updates_from,
)

_GAMMA = 0.25
_LAST = (1.221224509226641, 6.019134481288629, 12.53708332932087, -0.687886036105895)
_REACH = np.array(
    [
        [1.544, 0, 0, 0, 0, 0],
        [0.9466785280815826, 0.2557011698983284, 0, 0, 0, 0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0, 0],
        [*_LAST, 0, 0],
        [*_LAST, 1, 0],
        [*_LAST, 1, 1],
    ]
)
"""The state after each stage, as a sum of the stages so far."""
_PULL = np.array(
    [
        [0, 0, 0, 0, 0],
        [-5.6688, 0, 0, 0, 0],
        [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.7089089320616, 0],
        [8.083246795921522, -7.981132988064893, -31.52159432874371,
         16.31930543123136, -6.058818238834054],
    ]
)  # fmt: skip
_REUSES = 8
"""Explicit steps need the fastest rate only roughly, so this many share one Jacobian."""


@compiled
def _respond(row: Any, member: Any) -> None:
    keep_small()
    ask(row, member, SLOPES, shifted(row, member.slopes), 0.0)
    ask(row, member, OFFER, row, 0.0)


@compiled
def _find_jacobian(row: Any, work: Any) -> None:
    """At the step's start. Each member is nudged alone, with its other inputs held."""
    keep_small()
    plan = plan_for(row)
    spread(row, vector(work, START), row, 0.0)
    jacobian = shifted(row, plan.jacobian)
    for number in range(plan.member_count):
        member = member_of(plan, number)
        _respond(row, member)
        for column in range(member.first_unknown, member.end_unknown):
            unknown = unknown_of(plan, column)
            for k in range(unknown.first_entry, unknown.end_entry):
                jacobian[k] = row[entry_of(plan, k).place]
        for column in range(member.first_unknown, member.end_unknown):
            unknown = unknown_of(plan, column)
            value = row[unknown.place]
            if unknown.ode >= 0:
                row[unknown.place] += 1e-7 * vector(work, SCALE)[unknown.ode]
            else:
                row[unknown.place] += 1e-7 * abs(value) + unknown.nudge
            _respond(row, member)
            nudge, row[unknown.place] = row[unknown.place] - value, value
            for k in range(unknown.first_entry, unknown.end_entry):
                jacobian[k] = (row[entry_of(plan, k).place] - jacobian[k]) / nudge
    memo = memo_at(shifted(row, plan.memo))
    memo.fresh, memo.reuses = 1.0, 0.0


@compiled
def _factor(row: Any, rate: float) -> None:
    """Factor ``rate - Jacobian``. How far that moves the pivots tells the system's fastest rate."""
    keep_small()
    plan = plan_for(row)
    cells, jacobian = shifted(row, plan.cells), shifted(row, plan.jacobian)
    for cell in range(plan.cell_count):
        cells[cell] = 0.0
    for k in range(plan.entry_count):
        cells[entry_of(plan, k).cell] -= jacobian[k]
    updates, done, fastest = updates_from(plan, 0), 0, 0.0
    for number in range(plan.unknown_count):
        pivot = pivot_of(plan, number)
        plain = rate if unknown_of(plan, pivot.unknown).ode >= 0 else 1.0
        fastest = max(fastest, abs(cells[pivot.cell]) * rate / plain)
        cells[pivot.cell] = 1 / (cells[pivot.cell] + plain)
        for lower in range(pivot.cell + 1, pivot.first_upper):
            cells[lower] *= cells[pivot.cell]
            for upper in range(pivot.first_upper, pivot.end_upper):
                cells[updates[done]] -= cells[lower] * cells[upper]
                done += 1
    memo_at(shifted(row, plan.memo)).fastest = fastest


@compiled
def _solve(row: Any, values: Any) -> None:
    """Divide a vector of the system's order by the factored matrix."""
    keep_small()
    plan = plan_for(row)
    cells, solution = shifted(row, plan.cells), shifted(row, plan.solution)
    others = others_from(plan, 0)
    for number in range(plan.unknown_count):
        ode = unknown_of(plan, number).ode
        solution[number] = values[ode] if ode >= 0 else 0.0
    for number in range(plan.unknown_count):
        pivot = pivot_of(plan, number)
        for cell in range(pivot.cell + 1, pivot.first_upper):
            solution[others[cell]] -= cells[cell] * solution[pivot.unknown]
    for number in range(plan.unknown_count - 1, -1, -1):
        pivot = pivot_of(plan, number)
        total = solution[pivot.unknown]
        for cell in range(pivot.first_upper, pivot.end_upper):
            total -= cells[cell] * solution[others[cell]]
        solution[pivot.unknown] = total * cells[pivot.cell]
        ode = unknown_of(plan, pivot.unknown).ode
        if ode >= 0:
            values[ode] = solution[pivot.unknown]


@compiled
def fastest_rate(row: Any, work: Any) -> Any:
    """Per second, at the start of a new step."""
    keep_small()
    memo = memo_at(shifted(row, plan_for(row).memo))
    memo.fresh, memo.reuses = 0.0, memo.reuses + 1
    if memo.reuses > _REUSES or not memo.fastest > 0.0:
        _find_jacobian(row, work)
        _factor(row, 1 / min(max(integration_at(work).proposed, 1e-15), 1e3))
    return memo.fastest


@compiled
def stiff_step(row: Any, work: Any, step: float) -> None:
    """As `take_step`. The stages follow the slopes at the start, in STAGES."""
    keep_small()
    order = int(integration_at(work).order)
    start, first, late = vector(work, START), vector(work, STAGES), vector(work, SPARE)
    stages = shifted(first, order)
    if not memo_at(shifted(row, plan_for(row).memo)).fresh:
        _find_jacobian(row, work)
    _factor(row, 1 / (_GAMMA * step))
    for stage in range(6):
        own = shifted(stages, stage * order)
        for k in range(order):
            pull = 0.0
            for earlier in range(stage):
                pull += _PULL[stage, earlier] * stages[earlier * order + k]
            own[k] = (late[k] if stage else first[k]) + pull / step
        _solve(row, own)
        for k in range(order):
            reach = 0.0
            for earlier in range(stage + 1):
                reach += _REACH[stage, earlier] * stages[earlier * order + k]
            row[k], vector(work, ERROR)[k] = start[k] + reach, own[k]
        find_slopes(row, late)
