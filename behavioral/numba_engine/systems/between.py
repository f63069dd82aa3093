"""A system's state within the step last taken, from that step's stages and with no new slopes."""

from typing import Any

import numpy as np

from behavioral.jit.native import compiled, keep_small
from behavioral.numba_engine.events.access import integration_at
from behavioral.numba_engine.events.steppers import vector
from behavioral.numba_engine.events.tables import PLANNED, STAGES, START

# The quartic term of Dormand and Prince's step, and the cubic of a RODAS step.
_QUARTIC = np.array(
    [
        *(-12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072),
        *(701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423),
    ]
)
_STIFF_CUBIC = np.array(
    [
        [10.12623508344586, -0.6762803392801253],
        [-7.487995877610167, 6.087714651680015],
        [-34.80091861555747, 16.43084320892478],
        [-7.992771707568823, 24.76722511418386],
        [1.025137723295662, -6.594389125716872],
    ]
)


@compiled
def state_within(row: Any, work: Any, elapsed: float) -> None:
    """Write the state at this time after the planned step's start into the row."""
    keep_small()
    head = integration_at(work)
    order, step, share = int(head.order), head.taken, elapsed / head.taken
    start, end, stages = vector(work, START), vector(work, PLANNED), vector(work, STAGES)
    for k in range(order):
        rise, first, second = end[k] - start[k], 0.0, 0.0
        if head.exponential:
            for stage in range(5):
                first += _STIFF_CUBIC[stage, 0] * stages[(stage + 1) * order + k]
                second += _STIFF_CUBIC[stage, 1] * stages[(stage + 1) * order + k]
        else:
            first = step * stages[k] - rise
            for stage in range(7):
                second += _QUARTIC[stage] * stages[stage * order + k]
            second = rise - first + step * ((1 - share) * second - stages[6 * order + k])
        row[k] = start[k] + share * (rise + (1 - share) * (first + share * second))
