"""Runs on a time grid, in Brian2's own simulation loop. A batch is one larger network."""

from dataclasses import replace
from typing import Any

import numpy as np

from behavioral.batch import Batch, BatchRecording, Integers
from behavioral.brian2_engine.library import brian2, drawing_from, event_space, numpy_target, read
from behavioral.brian2_engine.objects import BrianObjects
from behavioral.brian2_engine.step_guard import StepGuard
from behavioral.brian2_engine.text import brian_name
from behavioral.brian2_engine.wired_guard import WiredGuard
from behavioral.engine import Run, RunOptions
from behavioral.engine.instances import Instances
from behavioral.engine.time_grid import (
    diverged,
    nearest_steps,
    only_member,
    runaway,
    step_count,
    whole_steps,
)
from behavioral.recording import Recording
from behavioral.stimulus import Floats, Stimulus

_SPARE_LANES = 2


class GridRun(Run):
    """`advance` serves one instance, and `advance_all` a batch."""

    def __init__(
        self, instances: Instances, options: RunOptions, batch: Batch, dt: float, closed_forms: bool
    ) -> None:
        super().__init__(instances.network, options)
        self._instances, self._batch, self._dt = instances, batch, dt
        self._closed_forms = closed_forms
        self._objects: BrianObjects | None = None
        self._steps = 0
        self._spikes: list[Integers] = [np.empty((3, 0), np.int64)]
        self._samples: dict[int, Floats] = {}
        self._wanted: set[int] = set()

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        return only_member(self.advance_all(until, stimulus), self.time)

    def advance_all(self, until: float, stimulus: Stimulus) -> BatchRecording:
        """Take the steps that end by `until`."""
        last = step_count(until, self._dt)
        times = self.options.sample_times(self.time, until, self._dt)
        sampled = whole_steps(times, self._dt).tolist()
        self._samples, self._wanted = {}, set(sampled)
        with numpy_target():
            objects = self._prepare(stimulus)
            self._sample()
            with drawing_from(objects.random):
                objects.network.run(
                    (last - self._steps) * objects.clock.dt,
                    namespace={},
                    report=lambda _, done, *__: self.options.progress("simulating", done, 1.0),
                    report_period=0.2 * brian2.second,
                )
        traces = np.array([self._samples[step] for step in sampled])
        return replace(
            self._collect(until),
            times=times,
            traces={
                key: traces[:, k].T if sampled else np.empty((self._batch.size, 0))
                for k, key in enumerate(self.options.record)
            },
        )

    def _prepare(self, stimulus: Stimulus) -> BrianObjects:
        if self._objects is not None:
            self._objects.give(stimulus, self._steps)
            return self._objects
        network = self.network
        stateful = any(axon.synapse and axon.source in network.inputs for axon in network.axons)
        spare = 0 if stateful or self._batch.size > 1 else _SPARE_LANES
        self._objects = objects = BrianObjects(
            self._instances,
            stimulus,
            self._batch,
            self._dt,
            self.options.noise_seed,
            self._closed_forms,
            spare,
            steps_wired=False,
        )
        self._watched = [
            (
                event_space(objects.groups[each], "spike"),
                np.array([network.node_index[name] for name in each.names]),
                nearest_steps(each.evaluate(each.model.latency), self._dt),
            )
            for each in objects.populations
            if each.model.threshold
        ]
        objects.network.add(brian2.NetworkOperation(self._watch, clock=objects.clock, when="end"))
        self._guards: list[StepGuard | WiredGuard] = (
            [WiredGuard(objects)] if self._instances.systems else []
        )
        self._guards += [StepGuard(*each, objects.clock) for each in objects.integrated]
        objects.network.add(*(step for guard in self._guards for step in guard.operations))
        return objects

    def _watch(self) -> None:
        """Note the step's spikes, as rows of member, node and step at the axon, and its samples."""
        self._steps += 1
        for space, nodes, latencies in self._watched:
            if space[-1]:
                fired = space[: space[-1]]
                positions, members = np.divmod(fired, self._batch.size)
                self._spikes.append(
                    np.stack([members, nodes[positions], self._steps + latencies[fired]])
                )
        self._sample()

    def _sample(self) -> None:
        if self._steps in self._wanted:
            self._samples[self._steps] = np.array([self._read(key) for key in self.options.record])

    def _read(self, key: str) -> Any:
        assert self._objects
        node, _, variable = key.partition(".")
        population = self._objects.place[node][0]
        group, elements = self._objects.groups[population], self._objects.elements(node)
        return read(group, brian_name(variable))[elements]

    def _collect(self, until: float) -> BatchRecording:
        network, size = self.network, self._batch.size
        spikes = np.hstack(self._spikes)
        self._spikes = [spikes[:, spikes[2] > self._steps]]
        spikes = spikes[:, spikes[2] <= self._steps]
        members, nodes, steps = spikes[:, np.argsort(spikes[0], kind="stable")]
        counts = np.bincount(
            members * len(network.nodes) + nodes, minlength=size * len(network.nodes)
        )
        counts = counts.reshape(size, -1)
        kept = self.options.kept(network)
        chosen = np.isin(nodes, [network.node_index[name] for name in kept])
        final = {key: self._read(key) for key in self._instances.state_names}
        failures = diverged(network, final)
        for member in np.flatnonzero(counts.sum(axis=1) > self.options.max_spikes).tolist():
            failures[member] = runaway(self.options.max_spikes, until)
        for guard in self._guards:
            failures |= guard.failures
        return BatchRecording(
            stop=until,
            nodes=tuple(network.node_index),
            outputs=tuple(network.outputs),
            counts=counts,
            failures=failures,
            kept=kept,
            spike_members=members[chosen],
            spike_nodes=nodes[chosen],
            spike_times=steps[chosen] * self._dt,
            final=final,
        )
