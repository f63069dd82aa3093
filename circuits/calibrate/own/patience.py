"""A model that is being tried may be so stiff that it crawls. Its run is given up in time."""

import time

from behavioral.errors import SimulationError
from behavioral.progress import Progress

_PATIENCE = 8.0
"""Seconds of CPU time, from when the compiled model has started."""


def impatient() -> Progress:
    """For the `progress` of one run."""
    deadlines: list[float] = []

    def check(label: str, done: float, total: float) -> None:
        if total and not deadlines:
            deadlines.append(time.thread_time() + _PATIENCE)
        if deadlines and time.thread_time() > deadlines[0]:
            raise SimulationError(f"the model is too stiff to run within {_PATIENCE:g} s")

    return check
