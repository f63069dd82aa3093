"""The fast engine: kernels compiled from the same model text that Brian2 runs."""

import os
from typing import TYPE_CHECKING

from behavioral.batch import Batch, BatchRecording
from behavioral.cells.merging import batch_with_pulse_starts
from behavioral.conditions import Conditions
from behavioral.engine import Engine, Run, RunOptions, checked_tolerance
from behavioral.engine.instances import Instances
from behavioral.errors import InputError
from behavioral.jit.cache import announcing
from behavioral.network import Network
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from behavioral.calibration import Calibration


class NumbaEngine(Engine):
    """Jumps from event to event, or steps a grid if the network pins one.

    `tolerance` is the relative error allowed in each step of a model that is neither linear nor
    in closed form. `threads` share a batch; by default there is one per core.
    """

    name = "numba"
    usual_batch = 10_000

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        tolerance: float = 1e-8,
        threads: int | None = None,
    ) -> None:
        super().__init__(calibration, conditions)
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, got {threads}")
        self.tolerance = checked_tolerance(tolerance)
        self.threads = threads or _usable_cores()

    def _start(self, network: Network, options: RunOptions) -> Run:
        instances = Instances.of(self, network, options)
        with announcing(options.progress):
            if network.dt is not None:
                from behavioral.numba_engine.grid.run import GridRun

                return GridRun(instances, options)
            from behavioral.numba_engine.events.run import EventRun

            return EventRun(instances, options, self.tolerance)

    def _run_batch(
        self,
        network: Network,
        stimulus: Stimulus,
        duration: float,
        batch: Batch,
        options: RunOptions,
    ) -> BatchRecording:
        instances = Instances.of(self, network, options, batch)
        batch.check_stimuli(instances.network, stimulus)
        stimulus, batch = batch_with_pulse_starts(instances.network, stimulus, batch)
        with announcing(options.progress):
            if network.dt is not None:
                from behavioral.numba_engine.grid.run import run_grid_batch

                return run_grid_batch(instances, stimulus, duration, batch, options, self.threads)
            from behavioral.numba_engine.events.batch_run import run_event_batch
            from behavioral.numba_engine.events.layout import Layout

            layout = Layout(instances, options, self.tolerance)
            return run_event_batch(layout, stimulus, duration, batch, options, self.threads)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
