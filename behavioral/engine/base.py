"""Engine: what every back end offers. The primitive is a run that can be resumed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypedDict, Unpack, get_args

import numpy as np

from behavioral.batch import Batch, BatchRecording
from behavioral.cells.cell import shipped_cells
from behavioral.cells.merging import with_pulse_starts
from behavioral.cells.wiring import check_stimulus
from behavioral.conditions import Conditions
from behavioral.engine.time_grid import whole_steps
from behavioral.engine.trace_units import trace_units
from behavioral.errors import InputError, SimulationError
from behavioral.network import Network
from behavioral.progress import Progress, no_progress
from behavioral.recording import Recording
from behavioral.stimulus import Floats, Noise, Stimulus

if TYPE_CHECKING:
    from behavioral.calibration import Calibration

Keep = Literal["all", "outputs", "counts"]
MAX_TRACE_SAMPLES = 100_000_000
MAX_SPIKES_AT_ONE_INSTANT = 1000
_DEFAULT_SAMPLES = 1000


class Options(TypedDict, total=False):
    """The keyword form of RunOptions."""

    record: Sequence[str]
    sample_interval: float | None
    mismatch_seed: int | None
    noise_seed: int | None
    device_noise: bool
    keep: Keep
    max_spikes: int
    progress: Progress


@dataclass(frozen=True)
class RunOptions:
    """How a network is run, and what is kept."""

    record: Sequence[str] = ()
    """Traces to take, as ``node.variable``."""
    sample_interval: float | None = None
    """By default the pinned dt, or else a thousandth of each advance."""
    mismatch_seed: int | None = None
    noise_seed: int | None = None
    """None is seed 0: a run is always repeatable."""
    device_noise: bool = False
    """Sets every model's parameter ``noise`` to 1."""
    keep: Keep = "all"
    """Whose spike times are kept; counts always are."""
    max_spikes: int = 100_000_000
    """The nodes' spikes in one advance beyond which the network is a runaway."""
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        record = (self.record,) if isinstance(self.record, str) else tuple(self.record)
        object.__setattr__(self, "record", record)
        if self.keep not in get_args(Keep):
            raise InputError(f"keep must be one of {get_args(Keep)}, got {self.keep!r}")
        if self.sample_interval is not None and not 0 < self.sample_interval < math.inf:
            raise InputError(f"sample_interval must be above 0, got {self.sample_interval}")
        for name in ("mismatch_seed", "noise_seed", "max_spikes"):
            if not 0 <= (getattr(self, name) or 0) < 2**63:
                raise InputError(f"{name} must be from 0 to 2**63 - 1, got {getattr(self, name)}")

    def kept(self, network: Network) -> tuple[str, ...]:
        """The nodes whose spike times are kept."""
        choices = {"all": network.node_index, "outputs": network.outputs, "counts": ()}
        return tuple(choices[self.keep])

    def sample_times(
        self, start: float, stop: float, dt: float | None = None, members: int = 1
    ) -> Floats:
        """When traces are sampled: after `start`, up to and including `stop`."""
        if not self.record or stop <= start:
            return np.empty(0)
        interval = self.sample_interval or dt
        count = _DEFAULT_SAMPLES if interval is None else (stop - start) / interval
        if count * len(self.record) * members > MAX_TRACE_SAMPLES + 0.5:
            raise InputError(
                f"the traces would pass {MAX_TRACE_SAMPLES:,} samples: raise sample_interval"
            )
        if interval is None:
            return np.linspace(start, stop, _DEFAULT_SAMPLES + 1)[1:]
        first, last = whole_steps([start, stop], interval)
        return np.minimum(np.arange(first + 1, last + 1) * interval, stop)


class Run(ABC):
    """A started network. Use it in a ``with`` block, or close it, to free what it holds."""

    def __init__(self, network: Network, options: RunOptions) -> None:
        self.network = network
        self.options = options
        self.time = 0.0
        self._noise: Sequence[Noise] = ()
        self._intact = True
        self._recent: dict[str, Floats] = {}
        self.units: dict[str, str] = {}
        self.check_signals: Callable[[Stimulus], None] = lambda stimulus: None

    def advance(self, until: float, stimulus: Stimulus | None = None) -> Recording:
        """Run on to the time `until`, and return only what happened since the last call.

        The stimulus's spikes join those still waiting; none may lie in the past. Its currents
        replace earlier ones into the same nodes, and its noise, if any, replaces earlier noise.
        After an InputError the run can go on; after any other error it cannot.
        """
        if not self._intact:
            raise SimulationError("this run failed or was interrupted: start a new one")
        stimulus = stimulus or Stimulus()
        if not self.time <= until < math.inf:
            raise InputError(f"cannot run to {until:g} s: the run is at {self.time:g} s")
        stimulus.check(self.network)
        self.check_signals(stimulus)
        for name, times in stimulus.spikes.items():
            if len(times) and times[0] < self.time:
                raise InputError(
                    f"a spike on '{name}' at {times[0]:g} s is before the run's {self.time:g} s"
                )
        if stimulus.noise and stimulus.noise == self._noise:
            stimulus = Stimulus(stimulus.spikes, stimulus.currents)
        recent = dict(self._recent)
        stimulus = with_pulse_starts(self.network, stimulus, recent, self.time)
        try:
            recording = self._advance(float(until), stimulus)
        except BaseException as error:
            self._intact = isinstance(error, InputError)
            raise
        self._recent = recent
        self.time, self._noise = float(until), stimulus.noise or self._noise
        return replace(recording, units=self.units) if self.units else recording

    @abstractmethod
    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        """Simulate from `self.time` to `until`. Raise any InputError before changing state."""

    def close(self) -> None:  # noqa: B027
        """Release workers or other resources."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Engine(ABC):
    """Runs networks. A back end implements `_start`, and `_run_batch` if it can beat a loop."""

    name: ClassVar[str]
    uses_transistors: ClassVar[bool] = False
    """Some cells, or all, run as transistors."""
    solves_circuit: ClassVar[bool] = False
    """All do. It then needs no calibration at any conditions, and gives the supply's energy."""
    is_ground_truth: ClassVar[bool] = False
    """Other engines are checked against it."""
    usual_batch: ClassVar[int] = 200
    """How many chips a study draws on this engine, unless it is told."""

    def __init__(
        self, calibration: "Calibration | None" = None, conditions: Conditions | None = None
    ) -> None:
        self.calibration = calibration
        self.conditions = conditions or (calibration.conditions if calibration else Conditions())

    def start(self, network: Network, **options: Unpack[Options]) -> Run:
        """Start a network at time 0."""
        run = self._start(network, RunOptions(**options))
        run.units = trace_units(network, run.options.record, self.calibration)
        run.check_signals = partial(
            _check_signals, self.calibration, self.uses_transistors, network
        )
        return run

    def run(
        self,
        network: Network,
        stimulus: Stimulus | None,
        duration: float,
        **options: Unpack[Options],
    ) -> Recording:
        """Run a network from time 0 for `duration` seconds."""
        _check_duration(duration)
        stimulus = stimulus or Stimulus()
        _check_signals(self.calibration, self.uses_transistors, network, stimulus)
        recording = self._run(network, stimulus, duration, RunOptions(**options))
        units = trace_units(network, [*recording.traces], self.calibration)
        return replace(recording, units=units)

    def run_batch(
        self,
        network: Network,
        stimulus: Stimulus | None,
        duration: float,
        batch: Batch,
        **options: Unpack[Options],
    ) -> BatchRecording:
        """Run every member of a batch. A member that fails is reported, not raised."""
        _check_duration(duration)
        stimulus, settings = stimulus or Stimulus(), RunOptions(**options)
        batch.check(network)
        batch.check_stimuli(network, stimulus)
        for each in (stimulus, *batch.stimuli):
            _check_signals(self.calibration, self.uses_transistors, network, each)
        settings.sample_times(0.0, duration, network.dt, batch.size)  # Refuses too many.
        results = self._run_batch(network, stimulus, duration, batch, settings)
        return replace(results, units=trace_units(network, settings.record, self.calibration))

    @abstractmethod
    def _start(self, network: Network, options: RunOptions) -> Run:
        """Build the run."""

    def _run(
        self, network: Network, stimulus: Stimulus, duration: float, options: RunOptions
    ) -> Recording:
        with self._start(network, options) as run:
            return run.advance(duration, stimulus)

    def _run_batch(
        self,
        network: Network,
        stimulus: Stimulus,
        duration: float,
        batch: Batch,
        options: RunOptions,
    ) -> BatchRecording:
        seeds = batch.seeds(options.noise_seed).tolist()

        def run_member(member: int) -> Recording | str:
            own = replace(options, noise_seed=seeds[member], progress=no_progress)
            if batch.mismatch_seeds is not None:
                own = replace(own, mismatch_seed=int(batch.mismatch_seeds[member]))
            variant = batch.network_of(member, network)
            try:
                return self._run(variant, batch.stimulus_of(member, stimulus), duration, own)
            except SimulationError as error:
                return str(error)

        results = self._run_members(run_member, batch.size, options.progress)
        return BatchRecording.gather(network, duration, results)

    def _run_members(
        self, run_member: Callable[[int], Recording | str], size: int, progress: Progress
    ) -> list[Recording | str]:
        """Call `run_member` for each member: in turn here, in parallel where a back end can."""
        results = []
        for member in range(size):
            results.append(run_member(member))
            progress("batch", member + 1, size)
        return results


def checked_tolerance(tolerance: float) -> float:
    """The relative error of an adaptive step, if doubles can reach it and it is of any use."""
    if not 1e-13 <= tolerance <= 1e-2:
        raise InputError(f"tolerance must be from 1e-13 to 0.01, got {tolerance}")
    return tolerance


def _check_signals(
    calibration: "Calibration | None", on_transistors: bool, network: Network, stimulus: Stimulus
) -> None:
    """Keep amperes from being taken for volts. A circuit does that itself, with its own cells."""
    if not on_transistors and any(network.node(each.target).cell for each in stimulus.currents):
        check_stimulus(
            network, calibration.declarations if calibration else shipped_cells(), stimulus
        )


def _check_duration(duration: float) -> None:
    if not 0 < duration < math.inf:
        raise InputError(f"duration must be above 0, got {duration:g} s")
