"""One step of the grid as adaptive steps, taken by the event kernel's integrator."""

import math
from typing import Any

from behavioral.jit.native import compiled, keep_small
from behavioral.numba_engine.events.access import call, integration_at
from behavioral.numba_engine.events.tables import ADVANCE, FIRE, PREDICT, RESTART, REVISIT
from behavioral.numba_engine.grid import tables as t

_MOST_SUBSTEPS = 100_000


@compiled
def take_substeps(header: Any, row: Any, work: Any, now: float, free: int) -> bool:
    """Bring the state in `row` to the end of the step `now`; return whether that succeeded."""
    keep_small()
    integrator, left = int(header[t.INTEGRATOR]), header[t.DT]
    call(integrator, RESTART, row, work, 0.0, 0.0, free)
    head = integration_at(work)
    head.proposed, head.age = left, now * left
    wait = call(integrator, PREDICT, row, work, 0.0, 0.0, free)
    for _ in range(_MOST_SUBSTEPS):
        header[t.SUBSTEPS] += 1.0
        if not abs(wait) < left:
            break
        left -= abs(wait)
        wait = call(integrator, REVISIT if wait < 0.0 else FIRE, row, work, abs(wait), 0.0, free)
    if not abs(wait) >= left:
        return False
    call(integrator, ADVANCE, row, work, left, 0.0, free)
    finite = True
    for k in range(int(head.order)):
        finite &= abs(row[k]) < math.inf
    return finite
