"""The reference engine: Brian2 checks the models' text, generates its code and runs it."""

from typing import TYPE_CHECKING, Unpack

from behavioral.batch import Batch, BatchRecording
from behavioral.cells.merging import batch_with_pulse_starts
from behavioral.conditions import Conditions
from behavioral.engine import Engine, Options, Run, RunOptions, checked_tolerance
from behavioral.engine.instances import Instances
from behavioral.errors import InputError
from behavioral.network import Network
from behavioral.stimulus import Stimulus

if TYPE_CHECKING:
    from behavioral.brian2_engine.objects import BrianObjects
    from behavioral.calibration import Calibration


class Brian2Engine(Engine):
    """Runs a pinned grid in Brian2's own loop; otherwise ends every step at the next event.

    A model steps by its closed form if it declares one, and otherwise by Brian2's RK4, with a
    relative error of `tolerance` per step. ``closed_forms=False`` integrates every model.
    """

    name = "brian2"

    def __init__(
        self,
        calibration: "Calibration | None" = None,
        conditions: Conditions | None = None,
        *,
        tolerance: float = 1e-7,
        closed_forms: bool = True,
    ) -> None:
        super().__init__(calibration, conditions)
        self.tolerance = checked_tolerance(tolerance)
        self.closed_forms = closed_forms

    def objects(
        self,
        network: Network,
        stimulus: Stimulus | None = None,
        dt: float | None = None,
        batch: Batch | None = None,
        **options: Unpack[Options],
    ) -> "BrianObjects":
        """The network as clock-driven Brian2 objects, for a script of your own.

        `dt` is needed unless the network pins one. Of the options, the seeds and `device_noise`
        apply; Brian2's own ``seed`` governs the ``randn()`` of later spikes and resets.
        """
        from behavioral.brian2_engine.library import numpy_target
        from behavioral.brian2_engine.objects import BrianObjects

        dt = network.dt if dt is None else dt
        if dt is None or not dt > 0:
            raise InputError(f"Brian2's objects need a dt above 0, got {dt}")
        settings, stimulus = RunOptions(**options), stimulus or Stimulus()
        members, seed = batch or Batch(size=1), settings.noise_seed
        members.check(network)
        instances = Instances.of(self, network, settings, batch)
        members.check_stimuli(instances.network, stimulus, dt)
        stimulus, members = batch_with_pulse_starts(instances.network, stimulus, members)
        with numpy_target():
            return BrianObjects(instances, stimulus, members, dt, seed, self.closed_forms)

    def _start(self, network: Network, options: RunOptions) -> Run:
        instances = Instances.of(self, network, options)
        if network.dt is not None:
            from behavioral.brian2_engine.grid_run import GridRun

            return GridRun(instances, options, Batch(size=1), network.dt, self.closed_forms)
        from behavioral.brian2_engine.event_run import EventRun

        return EventRun(instances, options, self.tolerance, self.closed_forms)

    def _run_batch(
        self,
        network: Network,
        stimulus: Stimulus,
        duration: float,
        batch: Batch,
        options: RunOptions,
    ) -> BatchRecording:
        if network.dt is None:
            return super()._run_batch(network, stimulus, duration, batch, options)
        from behavioral.brian2_engine.grid_run import GridRun

        instances = Instances.of(self, network, options, batch)
        batch.check_stimuli(instances.network, stimulus)
        stimulus, batch = batch_with_pulse_starts(instances.network, stimulus, batch)
        run = GridRun(instances, options, batch, network.dt, self.closed_forms)
        return run.advance_all(duration, stimulus)
