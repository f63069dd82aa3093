"""A model that is being tried may be so stiff that it crawls. Its run is given up in time."""

import time

from behavioral.errors import SimulationError
from behavioral.progress import Progress

_PATIENCE = 40.0
"""Seconds of CPU time, which leave room for the first compilation on a machine."""


def impatient() -> Progress:
    """For the `progress` of one run."""
    deadline = time.thread_time() + _PATIENCE

    def check(label: str, done: float, total: float) -> None:
        if time.thread_time() > deadline:
            raise SimulationError(f"the model is too stiff to run within {_PATIENCE:g} s")

    return check
