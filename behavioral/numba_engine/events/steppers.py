"""One step of a node's ODEs, from the state saved in its work area.

The ODE variables are the first floats of the node's row, where each step leaves its result.
"""

import math
from typing import Any

import numpy as np

from behavioral.jit.exponential import apply_phi
from behavioral.jit.native import compiled, inlined, keep_small, shifted
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.tables import (
    BALANCE,
    ERROR,
    HEAD_SIZE,
    JACOBIAN,
    LINEARISE,
    MEMORY,
    PEAK,
    SCALE,
    SCALES,
    SLOPES,
    SMALL,
    SPARE,
    STAGES,
    START,
    STIFF_STEP,
)

# Dormand and Prince's pair of orders 5 and 4.
_WEIGHTS = np.array(
    [
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_ERROR_WEIGHTS = np.array(
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
)


@inlined
def vector(work: Any, which: int) -> Any:
    """One of the vectors of a work area."""
    return shifted(work, HEAD_SIZE + which * int(integration_at(work).order))


@inlined
def _slopes(row: Any, work: Any, into: Any, free: int) -> None:
    call(int(integration_at(work).function), SLOPES, row, into, 0.0, 0.0, free)


@compiled
def find_scales(row: Any, work: Any, into: Any) -> None:
    """Write the size against which each variable's error is judged at the row's state."""
    keep_small()
    head = integration_at(work)
    for k in range(int(head.order)):
        into[k] = vector(work, MEMORY)[k] * vector(work, PEAK)[k]
    call(int(head.function), SCALES, row, into, 0.0, 0.0, 1)


@compiled
def linearise(row: Any, work: Any, free: int) -> float:
    """Save the state, its slopes and their Jacobian; return the fastest rate, per second."""
    keep_small()
    head = integration_at(work)
    order = int(head.order)
    start, scale, first = vector(work, START), vector(work, SCALE), vector(work, STAGES)
    nudged, jacobian = vector(work, SPARE), vector(work, JACOBIAN)
    peak, balance = vector(work, PEAK), vector(work, BALANCE)
    _slopes(row, work, first, free)
    find_scales(row, work, scale)
    for column in range(order):
        start[column] = row[column]
        peak[column] = max(peak[column], abs(row[column]))
        balance[column] = max(peak[column], vector(work, SMALL)[column])
        if head.coupled:
            continue
        # A linear equation's difference quotient is exact, and a large nudge saves its digits.
        row[column] += 1e9 * balance[column] if head.linear else 1e-7 * scale[column]
        _slopes(row, work, nudged, free)
        nudge, row[column] = row[column] - start[column], start[column]
        for line in range(order):
            jacobian[line * order + column] = (nudged[line] - first[line]) / nudge
    if head.coupled:
        return float(call(int(head.function), LINEARISE, row, work, 0.0, 0.0, free))
    fastest = 0.0
    for line in range(order):
        for column in range(line + 1):
            there, back = jacobian[line * order + column], jacobian[column * order + line]
            fastest = max(fastest, math.sqrt(abs(there)) * math.sqrt(abs(back)))
    return fastest


@compiled
def _explicit_step(row: Any, work: Any, step: float, free: int) -> None:
    keep_small()
    order = int(integration_at(work).order)
    start, stages, error = vector(work, START), vector(work, STAGES), vector(work, ERROR)
    for stage in range(6):
        for k in range(order):
            total = 0.0
            for earlier in range(stage + 1):
                total += _WEIGHTS[stage, earlier] * stages[earlier * order + k]
            row[k] = start[k] + step * total
        _slopes(row, work, shifted(stages, (stage + 1) * order), free)
    for k in range(order):
        error[k] = 0.0
        for stage in range(7):
            error[k] += step * _ERROR_WEIGHTS[stage] * stages[stage * order + k]
        vector(work, SPARE)[k] = stages[6 * order + k]


@compiled
def _exponential_step(row: Any, work: Any, step: float, free: int) -> None:
    """The exponential Rosenbrock pair of orders 3 and 2 (Hochbruck, Ostermann and Schweitzer)."""
    keep_small()
    head = integration_at(work)
    order = int(head.order)
    start, first, error = vector(work, START), vector(work, STAGES), vector(work, ERROR)
    scale, last, jacobian = vector(work, BALANCE), vector(work, SPARE), vector(work, JACOBIAN)
    phi = shifted(first, order)
    apply_phi(phi, jacobian, step, first, scale, order)
    for k in range(order):
        row[k], error[k] = start[k] + step * phi[3 * k], 0.0
    _slopes(row, work, last, free)
    if head.linear:
        return
    for k in range(order):
        last[k] -= first[k]
        for column in range(order):
            last[k] -= jacobian[k * order + column] * (row[column] - start[column])
    apply_phi(phi, jacobian, step, last, scale, order)
    for k in range(order):
        error[k] = 2 * step * phi[3 * k + 2]
        row[k] += error[k]
    _slopes(row, work, last, free)


@compiled
def take_step(row: Any, work: Any, step: float, free: int) -> None:
    """Leave the new state in the row, its slopes in SPARE and its error estimate in ERROR."""
    head = integration_at(work)
    head.taken = step
    if not head.exponential:
        _explicit_step(row, work, step, free)
    elif head.coupled:
        call(int(head.function), STIFF_STEP, row, work, step, 0.0, free)
    else:
        _exponential_step(row, work, step, free)
