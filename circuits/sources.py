"""A stimulus as the piecewise-linear waveforms of a deck's sources."""

import math
from collections.abc import Sequence

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.errors import InputError
from behavioral.stimulus import Current, Floats, Noise, Stimulus
from circuits.ngspice.messages import Corners

SPIKE_EDGE = 200e-9
"""Rise and fall time of an input pulse, before its driver. The rise is centred on the spike."""
CURRENT_EDGE = 100e-9
MAX_CURRENT_STEPS = 2_000_000
_RESOLUTION = 1e-9


def spike_corners(spikes: Floats, supply: float) -> Corners:
    """A pulse for each of the sorted spike times, from time 0. Pulses that overlap merge."""
    times, values = [0.0], [0.0]
    for start in np.maximum(spikes - SPIKE_EDGE / 2, 0.0).tolist():
        fall = start + SPIKE_WIDTH
        if len(times) > 1 and start < times[-1] + _RESOLUTION:
            times[-2:] = fall, fall + SPIKE_EDGE
            continue
        if start > _RESOLUTION:
            times.append(start)
            values.append(0.0)
        times += start + SPIKE_EDGE, fall, fall + SPIKE_EDGE
        values += supply, supply, 0.0
    return times, values


class _Draws:
    """One noise's value in one target, drawn as far as the run has come."""

    def __init__(self, noise: Noise, row: int, dt: float | None, seed: Sequence[int]) -> None:
        self.noise = noise
        self._row = 0 if noise.common else row
        self._interval, self._memory, self._gain = noise.recurrence(dt)
        self._generator = np.random.default_rng([*seed, self._row])
        self._count = 0
        self._last = 0.0

    def up_to(self, until: float) -> Current:
        """The value that holds now, then the new draws that start before `until`."""
        count = max(self._count, math.ceil((until - self.noise.start) / self._interval))
        if count - self._count > MAX_CURRENT_STEPS:
            raise InputError(f"ngspice takes at most {MAX_CURRENT_STEPS:,} noise draws at a time")
        values = [self._last]
        for normal in self._normals(count).tolist():
            values.append(self._memory * values[-1] + self._gain * normal)
        times = self.noise.start + self._interval * np.arange(self._count - 1, count)
        first = 0 if self._count else 1
        self._count, self._last = count, values[-1]
        return Current("", times[first:], values[first:])

    def _normals(self, count: int) -> Floats:
        if self.noise.normals is None:
            return self._generator.standard_normal(count - self._count)
        given = self.noise.normals[self._row, self._count : count]
        return np.pad(given, (0, count - self._count - len(given)))


class StimulusWaveforms:
    """Gathers the stimuli of a run, and gives each source's corners one stretch at a time."""

    def __init__(self, supply: float, dt: float | None, noise_seed: int | None) -> None:
        self._supply, self._dt, self._seed = supply, dt, noise_seed or 0
        self._spikes: dict[str, Floats] = {}
        self._currents: dict[str, list[Current]] = {}
        self._draws: dict[str, list[_Draws]] = {}
        self._levels: dict[str, float] = {}
        self._noises_seen = 0

    def add(self, stimulus: Stimulus, now: float = 0.0) -> None:
        """Spikes join those waiting; currents and noise replace earlier ones."""
        for name, times in stimulus.spikes.items():
            # An edge cannot start in the past.
            possible = np.maximum(times, now + SPIKE_EDGE / 2)
            self._spikes[name] = np.sort(np.append(self._spikes.get(name, []), possible))
        for name in {current.target for current in stimulus.currents}:
            self._currents[name] = [c for c in stimulus.currents if c.target == name]
        if stimulus.noise:
            self._draws = {}
        for noise in stimulus.noise:
            self._noises_seen += 1
            for row, name in enumerate(noise.targets):
                draws = _Draws(noise, row, self._dt, (self._seed, self._noises_seen))
                self._draws.setdefault(name, []).append(draws)
        self._levels = dict.fromkeys(stimulus.current_targets, 0.0) | self._levels

    def inputs(self, start: float, until: float) -> dict[str, Corners]:
        """Each input's voltage over a stretch."""
        corners = {}
        for name, times in self._spikes.items():
            reach = (start - SPIKE_WIDTH - SPIKE_EDGE, until + SPIKE_EDGE)
            first, last = np.searchsorted(times, reach, side="right")
            corners[name] = corners_from(start, spike_corners(times[first:last], self._supply))
        return corners

    def currents(self, start: float, until: float) -> dict[str, Corners]:
        """Each target's current over a stretch. Call once for each, in order."""
        return {name: self._current(name, start, until) for name in self._levels}

    def _current(self, name: str, start: float, until: float) -> Corners:
        currents = self._currents.get(name, [])
        noises = [(draws.noise.kind, draws.up_to(until)) for draws in self._draws.get(name, [])]
        steps = np.concatenate([[], *(c.times for c in currents), *(n.times for _, n in noises)])
        steps = np.append(start, np.unique(steps[(steps > start) & (steps < until)]))
        # Of steps too close for ngspice to tell apart, the last stands.
        steps = steps[np.diff(steps, append=np.inf) > _RESOLUTION]
        base = sum((current.at(steps) for current in currents), np.zeros(len(steps)))
        levels = base.copy()
        for kind, noise in noises:
            levels += noise.at(steps) * (base if kind == "multiplicative" else 1.0)
        before = np.append(self._levels[name], levels[:-1])
        self._levels[name] = float(levels[-1])
        edges = np.minimum(CURRENT_EDGE, np.diff(steps, append=np.inf) / 2)
        changed = levels != before
        changed[0] = True
        times = np.column_stack([steps, steps + edges])[changed]
        return times.ravel().tolist(), np.column_stack([before, levels])[changed].ravel().tolist()


def corners_from(start: float, corners: Corners) -> Corners:
    """The same waveform from `start` on."""
    times, values = corners
    later = int(np.searchsorted(times, start, side="right"))
    return [start, *times[later:]], [float(np.interp(start, times, values)), *values[later:]]
