"""A model that is being tried may be so stiff that it crawls. Its runs are given up in time."""

import time

from behavioral.errors import SimulationError
from behavioral.progress import Progress

_SECONDS = 8.0


class Patience:
    """CPU time that some runs share. Each run's counts from when its compiled model has started."""

    def __init__(self) -> None:
        self._left = _SECONDS

    def of_run(self) -> Progress:
        """For the `progress` of one run."""
        last: float | None = None

        def check(label: str, done: float, total: float) -> None:
            nonlocal last
            if total or last is not None:
                now = time.thread_time()
                self._left, last = self._left - now + (last or now), now
            if self._left < 0:
                raise SimulationError(f"the model is too stiff to run within {_SECONDS:g} s")

        return check
