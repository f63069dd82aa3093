"""Block: the lanes that one call of the kernel advances, with their queue of spikes."""

import copy
from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.feed import in_time_order, noise_tables
from behavioral.numba_engine.grid.layout import Layout
from behavioral.stimulus import Floats

_LEAST_SPIKE_ROOM = 4096


class Block:
    def __init__(self, layout: Layout, memory: Floats) -> None:
        self.layout, self.memory = layout, memory
        self.noise = noise_tables(layout, (), np.zeros(0, np.int64), 0)
        self._cursors = np.zeros(1, t.CURSOR)
        self._ring = np.full(t.RING_SIZE, -1, t.RING)
        self._queue = np.zeros(0, t.QUEUE)
        self._events = np.zeros(0, t.EVENTS)
        self._spikes = np.empty(2 * len(layout.nodes) * layout.lanes + _LEAST_SPIKE_ROOM, t.SPIKES)
        self._fired, self._changed = np.zeros((2, len(layout.structure[0])), np.int64)

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return int(self._cursors["step"][0])

    def schedule(self, events: Any) -> None:
        """Add events. Their currents replace those still waiting for the same nodes."""
        waiting = self._events[self._cursors["event"][0] :]
        if len(waiting):
            replaced = np.isin(waiting["node"], events["node"][events["node"] >= 0])
            events = in_time_order([waiting[~replaced], events])
        self._events, self._cursors["event"] = events, 0

    def advance(self, stop: int, sample_steps: Integers, samples: Floats) -> list[Any]:
        """Run to the step `stop`, fill `samples` (step, probe, lane) and return kept spikes."""
        layout, cursor, spikes = self.layout, self._cursors[0], []
        cursor["sample"] = 0
        while True:
            if cursor["free_count"] < layout.most_per_step:
                self._grow_queue()
            state = self._ring, self._queue, self._spikes, self._fired, self._changed
            feed = self._events, *self.noise, sample_steps, samples
            layout.kernel.advance(
                layout.structure, (self.memory, self._cursors, *state), feed, stop
            )
            spikes.append(self._spikes[: cursor["spike_count"]].copy())
            cursor["spike_count"] = 0
            if self.step >= stop:
                return spikes

    def copy(self, memory: Floats) -> "Block":
        """The same state around a copy of the memory."""
        unchanging = {id(part): part for part in (self.layout, self._events, self.noise[-1])}
        return copy.deepcopy(self, unchanging | {id(self.memory): memory})

    def _grow_queue(self) -> None:
        cursor, size = self._cursors[0], len(self._queue)
        added = np.zeros(size + 2 * self.layout.most_per_step, t.QUEUE)
        added["next"] = np.arange(size + 1, size + len(added) + 1)
        added["next"][-1] = cursor["free"]
        self._queue = np.concatenate([self._queue, added]) if size else added
        cursor["free"] = size
        cursor["free_count"] += len(added)
