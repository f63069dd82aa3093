"""Runs on a pinned time grid: one resumable run, or a batch on all cores."""

import copy
import itertools
import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import numpy as np

from behavioral.batch import Batch, BatchRecording
from behavioral.engine import Run, RunOptions
from behavioral.engine.instances import Instances
from behavioral.engine.time_grid import only_member, step_count
from behavioral.errors import SimulationError
from behavioral.numba_engine.grid.cohort import Cohort
from behavioral.numba_engine.grid.layout import Layout
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus

# Memory, in 8-byte values.
_COHORT_VALUES, _BLOCK_BUFFERS = 2_000_000, 20_000


class GridRun(Run):
    """One network on its grid."""

    def __init__(self, instances: Instances, options: RunOptions) -> None:
        super().__init__(instances.network, options)
        batch = Batch(size=1)
        layout = Layout(instances, options)
        self._cohort = Cohort(layout, batch, range(1), batch.seeds(options.noise_seed))

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        tally = _Tally(self.options, step_count(until - self.time, self._cohort.layout.dt))
        result = self._cohort.advance(self.time, until, stimulus, self.options, tally.add)
        return only_member(result, self.time)

    def copy(self) -> Self:
        """An independent run that goes on from the same state."""
        return copy.deepcopy(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin._cohort = self._cohort.copy()
        return twin


def run_grid_batch(
    instances: Instances,
    stimulus: Stimulus,
    duration: float,
    batch: Batch,
    options: RunOptions,
    threads: int,
) -> BatchRecording:
    """Run a batch. No member's result depends on the others or on the number of threads."""
    layout, seeds = Layout(instances, options), batch.seeds(options.noise_seed)
    blocks = math.ceil(batch.size / layout.lanes)
    tally = _Tally(options, blocks * step_count(duration, layout.dt))
    rounds = math.ceil(blocks * (layout.size + _BLOCK_BUFFERS) / (_COHORT_VALUES * threads))
    cohorts = min(rounds * threads, blocks)
    edges = [min(k * blocks // cohorts * layout.lanes, batch.size) for k in range(cohorts + 1)]

    def run(members: range) -> BatchRecording:
        cohort = Cohort(layout, batch, members, seeds)
        return cohort.advance(0.0, duration, stimulus, options, tally.add)

    ranges = list(itertools.starmap(range, itertools.pairwise(edges)))
    if min(threads, cohorts) == 1:
        return _joined([run(members) for members in ranges], edges)
    with ThreadPoolExecutor(threads) as pool:
        try:
            return _joined(list(pool.map(run, ranges)), edges)
        finally:
            tally.cancelled = True


class _Tally:
    """Adds up the threads' progress, and stops them after an error or Ctrl-C."""

    def __init__(self, options: RunOptions, total: int) -> None:
        self.cancelled = False
        self._progress, self._done, self._total = options.progress, 0, total
        self._lock = threading.Lock()

    def add(self, steps: int) -> None:
        if self.cancelled:
            raise SimulationError("the batch was cancelled")
        with self._lock:
            self._done += steps
            self._progress("simulating", self._done, self._total)


def _joined(parts: Sequence[BatchRecording], firsts: Sequence[int]) -> BatchRecording:
    if len(parts) == 1:
        return parts[0]
    placed = list(zip(parts, firsts, strict=False))
    return replace(
        parts[0],
        counts=np.concatenate([part.counts for part in parts]),
        failures={first + k: why for part, first in placed for k, why in part.failures.items()},
        spike_members=np.concatenate([part.spike_members + first for part, first in placed]),
        spike_nodes=np.concatenate([part.spike_nodes for part in parts]),
        spike_times=np.concatenate([part.spike_times for part in parts]),
        traces={key: np.concatenate([p.traces[key] for p in parts]) for key in parts[0].traces},
        final={key: np.concatenate([p.final[key] for p in parts]) for key in parts[0].final},
    )
