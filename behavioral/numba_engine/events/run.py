"""A resumable run on the event kernel."""

import copy
from typing import Any

import numpy as np

from behavioral.batch import split_by_node
from behavioral.engine import Run, RunOptions
from behavioral.engine.instances import Instances
from behavioral.numba_engine.events.layout import Layout
from behavioral.numba_engine.events.machine import Machine, Results, error_of
from behavioral.numba_engine.events.trains import Train, continued, feed_table, trains_of
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus


class EventRun(Run):
    """Holds only the nodes' states and the spikes in flight, however long it has run."""

    def __init__(self, instances: Instances, options: RunOptions, tolerance: float) -> None:
        super().__init__(instances.network, options)
        self._layout = Layout(instances, options, tolerance)
        self._state_names = instances.state_names
        self._trains: list[Train] = []
        self._machine = Machine(self._layout, options)
        self._machine.bind(
            {
                "feeds": feed_table([]),
                "seeds": np.array([options.noise_seed or 0], np.int64),
                "noise_scales": np.ones(1),
                "stimulus_index": np.zeros(1, np.int64),
            }
        )

    def copy(self) -> "EventRun":
        """An independent run in the same state, noise included."""
        twin = copy.copy(self)
        twin._machine = self._machine.copy()
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "EventRun":
        return self.copy()

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        layout, machine, options = self._layout, self._machine, self.options
        results = Results.blank(layout, options, 1, options.sample_times(self.time, until))
        new = trains_of(stimulus, layout.index, self.time)
        self._trains = continued(self._trains, machine.arrays["feeds"], new)
        feed_range = np.array([0, len(self._trains)], np.int64)
        machine.bind({"feeds": feed_table(self._trains), "feed_ranges": feed_range})
        machine.set(first_feed=0, end_feed=len(self._trains))

        log = machine.run(range(1), until, results, lambda: self._report(until))
        if results.outcomes[0, 0]:
            raise error_of(results.outcomes[0], layout, options)
        options.progress("simulating", until - self.time, until - self.time)

        names = self.network.node_index
        trains = split_by_node(log["node"], log["time"], len(names))
        return Recording(
            start=self.time,
            stop=until,
            outputs=tuple(self.network.outputs),
            spikes={name: trains[names[name]] for name in options.kept(self.network)},
            counts=dict(zip(names, results.counts[0].tolist(), strict=True)),
            times=results.sample_times,
            traces=dict(zip(options.record, results.traces[0], strict=True)),
            final=dict(zip(self._state_names, results.finals[0].tolist(), strict=True)),
        )

    def _report(self, until: float) -> None:
        done = float(self._machine.sim["now"]) - self.time
        self.options.progress("simulating", done, until - self.time)
