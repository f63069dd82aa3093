"""Drive: the stimulus current into each node, followed forward in time.

This is the definition of how currents and noise add up, are replaced and are resumed. The kernels
of the numba engine draw from the same streams inside their loops.
"""

import math
from itertools import accumulate

import numpy as np

from behavioral.batch import Batch, Integers
from behavioral.errors import InputError
from behavioral.jit.streams import NOISE_STREAM, normal_pair, stream_keys
from behavioral.stimulus import Current, Floats, Noise, Stimulus

MAX_DRAWS_AT_A_TIME = 2_000_000
_VALUES_PER_BLOCK = 4096


class _NoiseSource:
    """One Noise, for some members. It holds the levels of a block of draws."""

    def __init__(
        self,
        noise: Noise,
        number: int,
        members: Integers,
        seeds: Integers,
        now: float,
        dt: float | None,
    ) -> None:
        self.noise, self.members = noise, members
        self._interval, self._decay, self._gain = noise.recurrence(dt)
        self._rows, self.row_of_target = np.unique(noise.target_rows, return_inverse=True)
        self._keys = stream_keys(seeds[members], NOISE_STREAM, number, self._rows[:, None])
        self._first = noise.first_draw(now, dt) - 1
        self._levels = np.zeros((1, *self._keys.shape))

    def time_of(self, draws: Integers) -> Floats:
        return self.noise.start + draws * self._interval

    def draws_at(self, times: Floats) -> Integers:
        """The draw that holds at each time, or -1 before the first."""
        nearest = np.rint((times - self.noise.start) / self._interval).astype(np.int64)
        return np.maximum(nearest - (self.time_of(nearest) > times), -1)

    def levels(self, draws: Integers) -> tuple[Floats, Integers]:
        """Levels by draw, row and member, and where these rising draws lie among them.

        No later call may ask for a draw before the first of these.
        """
        block, end = _VALUES_PER_BLOCK // self._keys.size + 1, self._first + len(self._levels)
        parts = [self._levels]
        for first in range(end, draws[-1] + 1, block):
            parts.append(self._drawn(np.arange(first, first + block), parts[-1][-1]))
            if first <= draws[0]:
                self._first, parts = first, parts[-1:]
        if end <= draws[-1]:
            self._levels = np.concatenate(parts)[draws[0] - self._first :]
            self._first = int(draws[0])
        return self._levels, draws - self._first

    def _drawn(self, draws: Integers, level: Floats) -> Floats:
        if (given := self.noise.normals) is None:
            even, odd = normal_pair(self._keys, draws[:, None, None] // 2)
            normals = np.where(draws[:, None, None] % 2, odd, even)
        else:
            normals = np.zeros((len(draws), *self._keys.shape))
            known = given[self._rows, draws[0] : draws[-1] + 1].T
            normals[: len(known)] = known[..., None]
        kicks = self._gain * normals
        if not self._decay:
            return kicks
        return np.array([*accumulate(kicks, lambda n, g: self._decay * n + g, initial=level)][1:])


class Drive:
    """The currents and noise of a run, for each member of its batch."""

    def __init__(self, batch: Batch, noise_seed: int | None, dt: float | None) -> None:
        self._batch, self._seeds, self._dt = batch, batch.seeds(noise_seed), dt
        self._currents: list[tuple[Current, Integers]] = []
        self._sources: list[_NoiseSource] = []
        self._targets = dict.fromkeys(batch.currents)

    def give(self, stimulus: Stimulus, now: float) -> None:
        """Take a stimulus, which replaces earlier ones as `Run.advance` says."""
        stimuli = stimuli_by_members(stimulus, self._batch)
        currents = [(each, members) for own, members in stimuli for each in own.currents]
        replaced = {current.target for current, _ in currents}
        self._currents = [old for old in self._currents if old[0].target not in replaced] + currents
        if any(own.noise for own, _ in stimuli):
            self._sources = [
                _NoiseSource(noise, number, members, self._seeds, now, self._dt)
                for own, members in stimuli
                for number, noise in enumerate(own.noise)
                if noise.targets
            ]
        for own, _ in stimuli:
            self._targets |= dict.fromkeys(own.current_targets)

    def next_change(self, time: float) -> float:
        """The first time after this one at which any current may change."""
        coming = [float(s.time_of(s.draws_at(np.array([time])) + 1)[0]) for s in self._sources]
        for current, _ in self._currents:
            step = int(np.searchsorted(current.times, time, side="right"))
            coming += current.times[step : step + 1].tolist()
        return min(coming, default=math.inf)

    def at(self, time: float) -> dict[str, Floats]:
        """The current into each driven node, per member. Times may only rise from call to call."""
        times = np.array([time])
        return {name: amps[0] for name, amps in self._sample(list(self._targets), times).items()}

    def stretch(self, start: float, until: float) -> dict[str, tuple[Floats, Floats]]:
        """For each driven node, `start` and the later times at which its current may change, and
        the current from each of them on, by time and member."""
        draws = {source: source.draws_at(np.array([start, until])) for source in self._sources}
        if any(last - first > MAX_DRAWS_AT_A_TIME for first, last in draws.values()):
            raise InputError(
                f"this engine takes at most {MAX_DRAWS_AT_A_TIME:,} noise draws at a time: "
                "lengthen the noise's interval, or advance in shorter stretches"
            )
        stretches = {}
        for name in self._targets:
            changes = [current.times for current, _ in self._currents if current.target == name]
            for source, (first, last) in draws.items():
                if name in source.noise.targets:
                    changes.append(source.time_of(np.arange(first + 1, last + 1)))
            times = np.concatenate([[], *changes])
            times = np.append(start, np.unique(times[(times > start) & (times < until)]))
            stretches[name] = times, self._sample([name], times)[name]
        return stretches

    def _sample(self, names: list[str], times: Floats) -> dict[str, Floats]:
        batch = self._batch
        random = {name: np.zeros((len(times), batch.size)) for name in names}
        steady = {name: zeros + batch.currents.get(name, 0) for name, zeros in random.items()}
        for current, members in self._currents:
            if current.target in steady:
                steps = np.searchsorted(current.times, times, side="right")
                amps = np.where(steps, current.values[steps - 1], 0.0)
                steady[current.target][:, members] += amps[:, None]
        for source in self._sources:
            levels, places = source.levels(source.draws_at(times))
            multiplies = source.noise.kind == "multiplicative"
            for name, row in zip(source.noise.targets, source.row_of_target, strict=True):
                if name in steady:
                    factor = steady[name][:, source.members] if multiplies else 1.0
                    random[name][:, source.members] += levels[places, row] * factor
        scales = 1.0 if batch.noise_scales is None else batch.noise_scales
        return {name: amps + random[name] * scales for name, amps in steady.items()}


def stimuli_by_members(stimulus: Stimulus, batch: Batch) -> list[tuple[Stimulus, Integers]]:
    """Each distinct stimulus of a batch, with the members that receive it."""
    if not batch.stimuli:
        return [(stimulus, np.arange(batch.size))]
    pairs = [
        (stimulus + own, np.flatnonzero(batch.stimulus_index == number))
        for number, own in enumerate(batch.stimuli)
    ]
    return [pair for pair in pairs if len(pair[1])]
