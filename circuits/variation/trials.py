"""A network's job: the stimuli that it is tried on, and what its outputs should do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.errors import InputError
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus

FIRST_SPIKE = 20e-6
TIMING_TOLERANCE = 0.15
_MAX_BURST_SPIKES = 100
_CLEAR_OF_EDGE = 1.3


@dataclass(frozen=True, eq=False)
class Trial:
    """One run, and the spikes that it should give."""

    name: str
    stimulus: Stimulus
    duration: float
    expected: Mapping[str, Floats] | None = None
    """Spike times by output; NaN stands for any time. None means those of the nominal chip."""
    clock: str | None = None
    """A node whose first spike shows how fast a chip's timers run. It need only come."""
    clock_time: float = math.nan
    """How long after the first input that spike comes on the nominal chip."""

    @property
    def origin(self) -> float:
        """The time of the first input spike."""
        return float(self.input_spikes[0]) if len(self.input_spikes) else 0.0

    @property
    def input_spikes(self) -> Floats:
        return np.sort(np.concatenate([[], *self.stimulus.spikes.values()]))

    @property
    def is_idle(self) -> bool:
        return not len(self.input_spikes) and not self.stimulus.current_targets


@dataclass(frozen=True, eq=False)
class Job:
    """The trials that a chip must all pass."""

    trials: tuple[Trial, ...]
    window: tuple[float, float] | None = None
    """The designed edges of a filter. With them, each chip's own edges are measured too."""
    timing_tolerance: float = TIMING_TOLERANCE
    """How far a spike may move, as a share of its time since the first input spike."""
    count_tolerance: float = 0.0
    """The share by which a spike count may differ, for networks that code in rates."""
    is_strict: bool = False
    """A trial holds even if the nominal chip fails it."""

    def __post_init__(self) -> None:
        for name in ("timing_tolerance", "count_tolerance"):
            if not getattr(self, name) >= 0:
                raise InputError(f"{name} must be at least 0, got {getattr(self, name)}")

    @classmethod
    def like_nominal(
        cls,
        stimulus: Stimulus,
        duration: float,
        timing_tolerance: float = TIMING_TOLERANCE,
        count_tolerance: float = 0.0,
    ) -> "Job":
        """Answer this stimulus as the nominal chip does, and stay as quiet without it."""
        trials = (Trial("stimulus", stimulus, duration), Trial("idle", Stimulus(), duration))
        return cls(trials, None, timing_tolerance, count_tolerance)

    @classmethod
    def of_filter(cls, network: Network) -> "Job":
        """Fire once on a pair at the window's centre, and on nothing else."""
        low, high = _designed_window(network)
        centre = (low + high) / 2
        burst = max(min(centre / 10, low / 4), 2 * SPIKE_WIDTH)
        # The burst outlasts the window, or a filter that no spike restarts would pass too.
        burst_spikes = min(math.ceil(high / burst) + 1, _MAX_BURST_SPIKES)
        patterns: dict[str, list[float]] = {
            "centre": [0, centre],
            "half the centre": [0, min(centre / 2, low / _CLEAR_OF_EDGE)],
            "twice the centre": [0, max(2 * centre, high * _CLEAR_OF_EDGE)],
            "lone spike": [0],
            "burst": [burst * k for k in range(burst_spikes)],
            "idle": [],
        }
        trials = (
            Trial(
                name,
                Stimulus({network.inputs[0]: np.add(times, FIRST_SPIKE)}),
                max(times, default=10 * high) + 2 * high,
                {network.outputs[0]: np.full(int(name == "centre"), np.nan)},
            )
            for name, times in patterns.items()
        )
        return cls(tuple(trials), (low, high))


def _designed_window(network: Network) -> tuple[float, float]:
    match network.metadata.get("window_s"):
        case [int() | float() as low, int() | float() as high] if (
            0 < low < high < math.inf and len(network.inputs) == len(network.outputs) == 1
        ):
            return low, high
    raise InputError(
        "only a filter from `ist design` and a receiver bring their own tests: "
        "for this network, give spikes and a duration"
    )
