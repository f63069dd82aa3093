"""Stimulus: the spikes, currents and noise that enter a network. Times count from its start."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.errors import InputError
from behavioral.network import Network

Floats = NDArray[np.float64]
NoiseKind = Literal["additive", "multiplicative", "ou"]
_FORGOTTEN = 1e-18


@dataclass(frozen=True, eq=False, init=False)
class Current:
    """A piecewise-constant current into a node: 0, then ``values[k]`` from ``times[k]`` on."""

    target: str
    times: Floats
    values: Floats

    def __init__(self, target: str, times: ArrayLike, values: ArrayLike) -> None:
        what = f"{type(self).__name__.lower()} into '{target}'"
        object.__setattr__(self, "target", target)
        object.__setattr__(self, "times", _times(what, times))
        object.__setattr__(self, "values", np.array(values, dtype=float, ndmin=1))
        if self.values.shape != self.times.shape or not np.isfinite(self.values).all():
            raise InputError(f"{what}: needs one finite value for each time")
        if (np.diff(self.times) <= 0).any():
            raise InputError(f"{what}: times must increase")

    @classmethod
    def constant(
        cls, target: str, amps: float, start: float = 0.0, stop: float | None = None
    ) -> "Current":
        """A step, or with `stop` a pulse."""
        return cls(target, start, amps) if stop is None else cls(target, (start, stop), (amps, 0))

    @classmethod
    def sampled(
        cls, target: str, samples: ArrayLike, interval: float, start: float = 0.0
    ) -> "Current":
        """Each sample held for `interval`, then 0."""
        values = np.append(np.asarray(samples, dtype=float), 0.0)
        return cls(target, start + interval * np.arange(len(values)), values)

    def at(self, times: ArrayLike) -> Floats:
        """The current at the given times."""
        steps = np.searchsorted(self.times, np.asarray(times), side="right")
        return np.asarray(np.append(0.0, self.values)[steps])


class Voltage(Current):
    """The same in volts, which add to the resting voltage of a cell's voltage input."""


@dataclass(frozen=True, eq=False)
class Noise:
    """A random current, redrawn every `interval` (by default the network's dt) from `start` on.

    With g a standard normal and h the interval, the current n of draw k is

    * additive: ``sigma * g`` (sigma in A);
    * multiplicative: ``sigma * g`` times the target's stimulus current (sigma a plain number);
    * ou: ``(1 - theta*h) * n[k-1] + sigma * sqrt(h) * g`` (sigma in A/sqrt(s), theta in 1/s).

    `common` gives every target the same g. `normals`, of shape (targets, draws), replaces the
    seeded draws (row 0 if common); past its end g is 0. `rows` says which row of draws, seeded
    or given, each target takes; by default the first target takes row 0, and so on.
    """

    targets: Sequence[str]
    sigma: float
    kind: NoiseKind = "additive"
    common: bool = False
    theta: float = 0.0
    interval: float | None = None
    start: float = 0.0
    normals: Floats | None = None
    rows: Sequence[int] | None = None

    def __post_init__(self) -> None:
        targets = (self.targets,) if isinstance(self.targets, str) else tuple(self.targets)
        object.__setattr__(self, "targets", targets)
        if self.kind not in get_args(NoiseKind):
            raise InputError(f"noise kind must be one of {get_args(NoiseKind)}, got {self.kind!r}")
        for name in ("sigma", "theta", "start"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"noise {name} must be at least 0, got {getattr(self, name)}")
        if self.interval is not None and not 0 < self.interval < math.inf:
            raise InputError(f"noise interval must be above 0, got {self.interval}")
        if self.rows is not None and (
            len(self.rows) != len(targets) or not all(0 <= row < 2**31 for row in self.rows)
        ):
            raise InputError("noise rows must hold one number, from 0 up, for each target")
        if self.normals is not None:
            normals = np.array(self.normals, dtype=float, ndmin=2)
            rows = max(self.target_rows, default=0) + 1
            if normals.ndim != 2 or len(normals) < rows or not np.isfinite(normals).all():
                raise InputError(f"noise normals must be finite, with {rows} row(s)")
            object.__setattr__(self, "normals", normals)

    @property
    def target_rows(self) -> Sequence[int]:
        """The row of draws that each target takes."""
        if self.common:
            return [0] * len(self.targets)
        return range(len(self.targets)) if self.rows is None else self.rows

    def into(self, nodes: Container[str]) -> "Noise":
        """The part that enters these nodes, each of which keeps its draws."""
        kept = [k for k, name in enumerate(self.targets) if name in nodes]
        rows = self.target_rows
        return replace(self, targets=[self.targets[k] for k in kept], rows=[rows[k] for k in kept])

    def recurrence(self, dt: float | None) -> tuple[float, float, float]:
        """(h, a, b) such that ``n[k] = a*n[k-1] + b*g``, on a network whose grid is `dt`."""
        interval = self.interval or dt
        if interval is None:
            raise InputError("noise needs an interval, because the network pins no dt")
        if self.kind != "ou":
            return interval, 0.0, self.sigma
        if self.theta * interval >= 2:
            raise InputError(f"noise theta must be below 2/interval = {2 / interval:g} per second")
        return interval, 1 - self.theta * interval, self.sigma * math.sqrt(interval)

    def first_draw(self, now: float, dt: float | None) -> int:
        """Where to begin drawing, for noise given at `now` to be as if given at the start."""
        interval, decay, _ = self.recurrence(dt)
        if abs(decay) == 1:
            return 0
        remembered = math.log(_FORGOTTEN) / math.log(abs(decay)) if decay else 0
        return max(int((now - self.start) / interval - remembered) - 1, 0)


@dataclass(frozen=True, eq=False, init=False)
class Stimulus:
    """Spike times per network input (in any order), currents and noise."""

    spikes: Mapping[str, Floats] = field(default_factory=dict)
    currents: tuple[Current, ...] = ()
    noise: tuple[Noise, ...] = ()

    def __init__(
        self,
        spikes: Mapping[str, Any] | None = None,
        currents: Sequence[Current] = (),
        noise: Sequence[Noise] = (),
    ) -> None:
        trains = {n: _times(f"spikes on '{n}'", times) for n, times in (spikes or {}).items()}
        for times in trains.values():
            if (times[1:] < times[:-1]).any():
                times.sort()
        object.__setattr__(self, "spikes", trains)
        object.__setattr__(self, "currents", tuple(currents))
        object.__setattr__(self, "noise", tuple(noise))

    def __add__(self, other: "Stimulus") -> "Stimulus":
        spikes = dict(self.spikes)
        for name, times in other.spikes.items():
            spikes[name] = np.append(spikes[name], times) if name in spikes else times
        return Stimulus(spikes, self.currents + other.currents, self.noise + other.noise)

    @property
    def current_targets(self) -> tuple[str, ...]:
        """The nodes that receive a current or noise."""
        names = [current.target for current in self.currents]
        return tuple(dict.fromkeys(names + [n for noise in self.noise for n in noise.targets]))

    def check(self, network: Network, dt: float | None = None) -> None:
        """Raise if the stimulus names an input or a node that the network lacks."""
        for name in sorted(self.spikes.keys() - network.inputs, key=str):
            inputs = ", ".join(network.inputs) or "none"
            raise InputError(f"the network has no input {name!r:.60}; it has {inputs}")
        for signal in self.currents:
            if isinstance(signal, Voltage) and network.node(signal.target).model:
                model = network.model_of(signal.target)
                taken = model.declarations.get(model.current_input or "")
                if taken is None or taken.unit != "volt":
                    raise InputError(f"node '{signal.target}' has no current_input in volt")
        for name in self.current_targets:
            if network.node(name).model and not network.model_of(name).current_input:
                raise InputError(f"node '{name}' takes no current: its model has no current_input")
        for noise in self.noise:
            noise.recurrence(dt or network.dt)


def _times(what: str, times: ArrayLike) -> Floats:
    array = np.array(times, dtype=float, ndmin=1)
    if array.ndim != 1 or (array.size and not (array.min() >= 0 and array.max() < math.inf)):
        raise InputError(f"{what}: times must be a list of finite seconds, none below 0")
    return array
