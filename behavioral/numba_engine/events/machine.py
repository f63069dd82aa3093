"""The memory of one running copy of the kernel, and the calls into it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.engine import RunOptions
from behavioral.errors import RunawayError, SimulationError
from behavioral.numba_engine.events import tables
from behavioral.numba_engine.events.layout import Layout
from behavioral.numba_engine.events.programs import event_loop
from behavioral.stimulus import Floats

MAX_STORED_SPIKES = 50_000_000
"""The most spikes that one run holds, in flight or kept."""
_EVENTS_PER_CALL = 500_000
_WRITTEN = "nodes values axons bundles levels nets feeds scratch queue agenda changed selected log"


@dataclass(frozen=True)
class Results:
    """What the kernel writes, with one row per member."""

    sample_times: Floats
    counts: NDArray[np.int64]
    traces: Floats
    finals: Floats
    outcomes: Floats
    """Status, the node to blame, and the time reached."""

    @classmethod
    def blank(cls, layout: Layout, options: RunOptions, size: int, times: Floats) -> "Results":
        """Room for `size` members, sampled at `times`."""
        nodes = len(layout.network.nodes)
        states = int(layout.arrays["nodes"]["states"][:nodes].sum())
        return cls(
            sample_times=times,
            counts=np.zeros((size, nodes), np.int64),
            traces=np.full((size, len(options.record), len(times)), np.nan),
            finals=np.full((size, states), np.nan),
            outcomes=np.zeros((size, 3)),
        )


class Machine:
    """One thread's tables."""

    def __init__(self, layout: Layout, options: RunOptions) -> None:
        self.layout = layout
        self.options = options
        self._kernel = event_loop()
        self.arrays: dict[str, NDArray[Any]] = {}
        self.sim = np.zeros((), tables.SIMULATION)
        self.bind({name: array.copy() for name, array in layout.arrays.items()})
        systems = len(layout.instances.systems)
        count = len(layout.programs) + systems
        self.bind(
            {
                "scratch": np.zeros(layout.scratch_size),
                "agenda": np.array([(0, np.inf)] * (count + 2), tables.ENTRY),
                "changed": np.zeros(count, np.int64),
                "selected": np.zeros(count, np.int64),
                "probes": np.array([layout.slot(key) for key in options.record], tables.PROBE),
                "queue": np.zeros(0, tables.ENTRY),
                "log": np.zeros(0, tables.SPIKE),
            }
        )
        self.set(
            node_count=len(layout.programs),
            system_count=systems,
            reported_count=len(layout.network.nodes),
            bundle_count=len(layout.arrays["bundles"]),
            net_count=len(layout.arrays["nets"]),
            probe_count=len(options.record),
            max_spikes=options.max_spikes,
        )

    def copy(self) -> "Machine":
        """An independent machine in the same state."""
        twin = copy.copy(self)
        twin.sim, twin.arrays = self.sim.copy(), dict(self.arrays)
        twin.bind({n: self.arrays[n].copy() for n in _WRITTEN.split() if n in self.arrays})
        return twin

    def bind(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Give the kernel tables, by name."""
        self.arrays.update(arrays)
        for name, array in arrays.items():
            self.sim[name] = array.ctypes.data

    def set(self, **scalars: float) -> None:
        """Set fields of the SIMULATION record."""
        for name, value in scalars.items():
            self.sim[name] = value

    def run(
        self, members: range, until: float, results: Results, on_pause: Callable[[], None]
    ) -> NDArray[Any]:
        """Run the members and return their kept SPIKE records. `on_pause` may raise to stop."""
        self.bind(vars(results))
        self.set(member=members.start, end_member=members.stop, until=until, log_size=0)
        self.set(sample_count=len(results.sample_times), state_count=results.finals.shape[1])
        self._make_room()
        while True:
            self.set(budget=_EVENTS_PER_CALL)
            status = self._kernel(self.sim.ctypes.data)
            if status == tables.DONE:
                return self.arrays["log"][: self.sim["log_size"]].copy()
            if status == tables.FULL:
                self._make_room()
            on_pause()

    def _make_room(self) -> None:
        # One turn of the loop can queue this much before the kernel looks at its limit again.
        surge = sum(len(self.arrays[name]) for name in ("nodes", "bundles", "feeds")) + 2
        members = self.arrays["log"]["member"][: self.sim["log_size"]]
        earlier = int(np.searchsorted(members, self.sim["member"]))
        if max(len(members) - earlier, int(self.sim["queue_size"])) > MAX_STORED_SPIKES:
            self.set(status=tables.FLOODED, log_size=earlier, queue_size=0)
        for name, margin in (("queue", surge), ("log", 2)):
            array, used = self.arrays[name], int(self.sim[f"{name}_size"])
            if used + 2 * margin > len(array):
                grown = np.empty(
                    used + min(used, MAX_STORED_SPIKES // 4) + 2 * margin + 256, array.dtype
                )
                grown[: len(array)] = array
                self.bind({name: grown})
            self.sim[f"{name}_limit"] = len(self.arrays[name]) - margin


def error_of(outcome: Floats, layout: Layout, options: RunOptions) -> SimulationError:
    """Why a member failed, from its row of `Results.outcomes`."""
    status, who, time = int(outcome[0]), layout.name_of(int(outcome[1])), float(outcome[2])
    if status == tables.RUNAWAY:
        return RunawayError.capped(who, time, options.max_spikes)
    if status == tables.STUCK:
        return RunawayError.stuck(who, time)
    if status == tables.FLOODED:
        return RunawayError(
            f"more than {MAX_STORED_SPIKES:,} spikes are in flight or kept at {time:.6g} s: "
            "keep fewer (keep='outputs' or 'counts'), or advance in shorter stretches"
        )
    if status == tables.BAD_TIMING:
        return SimulationError.bad_timing(who)
    return SimulationError.diverged(who, time)
