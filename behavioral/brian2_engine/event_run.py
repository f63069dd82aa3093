"""Runs with no grid: every step ends at the next event, so silence is free and nothing lags."""

import heapq
import math
from collections import Counter, defaultdict

import numpy as np

from behavioral.batch import Batch
from behavioral.brian2_engine.event_nodes import EventNodes
from behavioral.brian2_engine.library import drawing_from, numpy_target, seeded
from behavioral.engine import MAX_SPIKES_AT_ONE_INSTANT, Run, RunOptions
from behavioral.engine.drive import Drive
from behavioral.engine.instances import Instances
from behavioral.errors import RunawayError
from behavioral.recording import Recording
from behavioral.stimulus import Stimulus


class EventRun(Run):
    """Keeps the spikes in flight, and tells the nodes how far to step."""

    def __init__(
        self, instances: Instances, options: RunOptions, tolerance: float, closed_forms: bool
    ) -> None:
        super().__init__(instances.network, options)
        self._state_names = instances.state_names
        self._random = seeded(options.noise_seed or 0)
        with numpy_target():
            self._nodes = EventNodes(instances, self._random, tolerance, closed_forms)
        self._drive = Drive(Batch(size=1), options.noise_seed, None)
        self._axons_from: dict[str, list[int]] = defaultdict(list)
        for at, axon in enumerate(self.network.axons):
            self._axons_from[axon.source].append(at)
        self._arrivals: list[tuple[float, int]] = []
        self._spikes: dict[str, list[float]] = {name: [] for name in self.network.node_index}
        self._fired = 0

    def _advance(self, until: float, stimulus: Stimulus) -> Recording:
        options, nodes = self.options, self._nodes
        sample_times = options.sample_times(self.time, until)
        for name, times in stimulus.spikes.items():
            for time in times.tolist():
                self._send(name, time)
        self._drive.give(stimulus, self.time)
        self._next_change = self.time
        self._fired = 0
        samples = np.empty((len(options.record), len(sample_times)))
        with numpy_target(), drawing_from(self._random):
            for number, time in enumerate(sample_times.tolist()):
                self._run_to(time, until)
                samples[:, number] = [nodes.read(key) for key in options.record]
            self._run_to(until, until)
        done = {n: np.array([t for t in own if t < until]) for n, own in self._spikes.items()}
        self._spikes = {name: own[len(done[name]) :] for name, own in self._spikes.items()}
        return Recording(
            start=self.time,
            stop=until,
            outputs=tuple(self.network.outputs),
            spikes={name: done[name] for name in options.kept(self.network)},
            counts={name: len(times) for name, times in done.items()},
            times=sample_times,
            traces=dict(zip(options.record, samples, strict=True)),
            final={key: nodes.read(key) for key in self._state_names},
        )

    def _run_to(self, stop: float, until: float) -> None:
        while self._nodes.now < stop:
            self._settle_instant()
            arrival = self._arrivals[0][0] if self._arrivals else math.inf
            self._nodes.step_towards(min(stop, arrival, self._next_change))
            self.options.progress("simulating", self._nodes.now - self.time, until - self.time)

    def _settle_instant(self) -> None:
        nodes, now = self._nodes, self._nodes.now
        if self._next_change <= now:
            nodes.set_currents({name: amps[0] for name, amps in self._drive.at(now).items()})
            self._next_change = self._drive.next_change(now)
        repeats: Counter[str] = Counter()
        while True:
            arrived = []
            while self._arrivals and self._arrivals[0][0] <= now:
                arrived.append(heapq.heappop(self._arrivals)[1])
            nodes.deliver(arrived)
            fired = nodes.fire()
            for name, latency in fired:
                self._spikes[name].append(now + latency)
                self._send(name, now + latency)
                repeats[name] += 1
                self._count(name, repeats[name])
            if not fired and not nodes.publish():
                return

    def _send(self, source: str, time: float) -> None:
        for at in self._axons_from[source]:
            heapq.heappush(self._arrivals, (time + self.network.axons[at].delay, at))

    def _count(self, name: str, repeats: int) -> None:
        self._fired += 1
        if repeats > MAX_SPIKES_AT_ONE_INSTANT:
            raise RunawayError.stuck(f"node '{name}'", self._nodes.now)
        if self._fired > self.options.max_spikes:
            raise RunawayError.capped(f"node '{name}'", self._nodes.now, self.options.max_spikes)
