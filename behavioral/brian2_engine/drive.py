"""Drive: the stimulus current into each node, followed forward in time."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from behavioral.batch import Batch, Integers
from behavioral.stimulus import Current, Floats, Noise, Stimulus

_DRAWS_PER_BLOCK = 256


class _NoiseSource:
    """One Noise, for some members. Members with one seed share a generator."""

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
        self.interval, self.decay, self.gain = noise.recurrence(dt)
        self.number = number
        self.seeds, self.which = np.unique(seeds[members], return_inverse=True)
        self.level = np.zeros((len(noise.targets), len(members)))
        self.drawn = noise.first_draw(now, dt)
        self._block: tuple[int, Any] = (-1, None)

    @property
    def next_time(self) -> float:
        return self.noise.start + self.drawn * self.interval

    def draw(self) -> None:
        rows = 1 if self.noise.common else len(self.noise.targets)
        if (given := self.noise.normals) is not None:
            normals = given[:rows, self.drawn, None] if self.drawn < given.shape[1] else 0.0
        else:
            block, column = divmod(self.drawn, _DRAWS_PER_BLOCK)
            if block != self._block[0]:
                generators = (np.random.default_rng([s, self.number, block]) for s in self.seeds)
                draws = [each.standard_normal((_DRAWS_PER_BLOCK, rows)) for each in generators]
                self._block = block, np.stack(draws, axis=-1)
            normals = self._block[1][column][:, self.which]
        self.level = self.decay * self.level + self.gain * normals
        self.drawn += 1


class Drive:
    """The currents and noise of a run, for each member of its batch."""

    def __init__(self, batch: Batch, noise_seed: int | None, dt: float | None) -> None:
        self._batch, self._seeds, self._dt = batch, batch.seeds(noise_seed), dt
        self._currents: list[tuple[Current, Integers]] = []
        self._sources: list[_NoiseSource] = []
        self._targets = set(batch.currents)
        self.next_change = 0.0

    def give(self, stimuli: list[tuple[Stimulus, Integers]], now: float) -> None:
        """Take each stimulus for its members, replacing earlier ones as `Run.advance` says."""
        currents = [(each, members) for stimulus, members in stimuli for each in stimulus.currents]
        replaced = {current.target for current, _ in currents}
        self._currents = [old for old in self._currents if old[0].target not in replaced] + currents
        self._sources = [
            _NoiseSource(noise, number, members, self._seeds, now, self._dt)
            for stimulus, members in stimuli
            for number, noise in enumerate(stimulus.noise)
        ] or self._sources
        for stimulus, _ in stimuli:
            self._targets.update(stimulus.current_targets)
        self.next_change = now

    def at(self, time: float) -> dict[str, Floats]:
        """The current into each driven node from `time` until `next_change`."""
        size, scales = self._batch.size, self._batch.noise_scales
        steady = {
            name: np.zeros(size) + self._batch.currents.get(name, 0) for name in self._targets
        }
        self.next_change = math.inf
        for current, members in self._currents:
            step = int(np.searchsorted(current.times, time, side="right"))
            steady[current.target][members] += current.values[step - 1] if step else 0.0
            if step < len(current.times):
                self.next_change = min(self.next_change, current.times[step])
        random: dict[str, Floats] = defaultdict(lambda: np.zeros(size))
        for source in self._sources:
            while source.next_time <= time:
                source.draw()
            self.next_change = min(self.next_change, source.next_time)
            for name, level in zip(source.noise.targets, source.level, strict=True):
                factor = (
                    steady[name][source.members] if source.noise.kind == "multiplicative" else 1
                )
                random[name][source.members] += level * factor
        return {
            n: amps + random[n] * (1 if scales is None else scales) for n, amps in steady.items()
        }


def stimuli_by_members(stimulus: Stimulus, batch: Batch) -> list[tuple[Stimulus, Integers]]:
    """Each distinct stimulus of a batch, with the members that receive it."""
    if not batch.stimuli:
        return [(stimulus, np.arange(batch.size))]
    pairs = [
        (stimulus + own, np.flatnonzero(batch.stimulus_index == number))
        for number, own in enumerate(batch.stimuli)
    ]
    return [pair for pair in pairs if len(pair[1])]
