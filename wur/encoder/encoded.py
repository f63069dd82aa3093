"""Encoded: the spikes that an encoder made of a stretch of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from behavioral.stimulus import Floats


@dataclass(frozen=True, eq=False)
class Encoded:
    """What the encoder made of the samples up to `stop`. Times count from the file's start."""

    stop: float
    spikes: Mapping[str, Floats]
    heights: Floats
    """The envelope power of the pulse behind each spike on `rise`."""
    trace: Floats
    """Rows of time, envelope power and slicing level, if they were asked for."""

    @classmethod
    def join(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Consecutive pieces as one."""
        spikes = {n: np.concatenate([part.spikes[n] for part in parts]) for n in parts[0].spikes}
        heights = np.concatenate([part.heights for part in parts])
        return cls(parts[-1].stop, spikes, heights, np.hstack([part.trace for part in parts]))

    def between(self, start: float, end: float) -> "Encoded":
        """With only the spikes from `start` to `end`."""
        rows = {n: slice(*times.searchsorted((start, end))) for n, times in self.spikes.items()}
        spikes = {name: times[rows[name]] for name, times in self.spikes.items()}
        return Encoded(self.stop, spikes, self.heights[rows["rise"]], self.trace)

    def thinned(self, start: float, end: float, spacing: float) -> "Encoded":
        """With only the trace from `start` to `end`, and of that the largest in each `spacing`."""
        inside = self.trace[:, (self.trace[0] >= start) & (self.trace[0] <= end)]
        firsts = np.flatnonzero(np.diff(inside[0] // spacing, prepend=-1))
        trace = np.maximum.reduceat(inside, firsts, axis=1) if len(firsts) else inside
        return replace(self, trace=trace)
