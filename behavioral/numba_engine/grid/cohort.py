"""Cohort: consecutive members of a batch, which one thread sets up, runs and reads out."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from behavioral.batch import Batch, BatchRecording, Integers
from behavioral.engine import RunOptions
from behavioral.engine.time_grid import diverged, runaway, whole_steps
from behavioral.model.expression import evaluate
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.block import Block
from behavioral.numba_engine.grid.feed import events_of, in_time_order, noise_tables
from behavioral.numba_engine.grid.layout import Layout, aligned_zeros
from behavioral.stimulus import Floats, Stimulus

# Some tens of milliseconds of work, between which Ctrl-C, progress and runaways are seen to.
_TILE_STEPS_PER_CALL = 500_000

Report = Callable[[int], None]
"""Told of each stretch of work, in steps of one block."""


class Cohort:
    def __init__(self, layout: Layout, batch: Batch, members: range, seeds: Integers) -> None:
        self.layout, self.batch, self.count = layout, batch, len(members)
        lanes = np.arange(members.start, members.stop + -len(members) % layout.lanes)
        self._members = np.minimum(lanes, members.stop - 1)
        self._seeds = seeds[self._members]
        self.memory = layout.start(self._members, self._seeds)
        for name, amps in batch.currents.items():
            at = layout.nodes["at"][[layout.index[name]]]
            layout.store(self.memory, at, {t.BATCH_CURRENT: amps[self._members]})
        self.blocks = [Block(layout, memory) for memory in self.memory]
        for spare in range(self.count, len(lanes)):
            self._silence(spare)

    def advance(
        self, start: float, until: float, stimulus: Stimulus, options: RunOptions, report: Report
    ) -> BatchRecording:
        """Take every whole step up to the time `until`."""
        layout, network = self.layout, self.layout.network
        times = options.sample_times(start, until, layout.dt)
        self._feed(stimulus)
        counters = layout.nodes["at"] + t.COUNT
        layout.store(self.memory, counters, {0: 0.0})
        sample_steps = whole_steps(times, layout.dt)
        samples = np.empty((len(self.blocks), len(times), len(layout.probed), layout.lanes))
        failures: dict[int, str] = {}
        spikes = [
            self._run_block(
                k, until, sample_steps, samples[k], options.max_spikes, failures, report
            )
            for k in range(len(self.blocks))
        ]
        final = dict(zip(layout.states, self._load(list(layout.states.values())).T, strict=True))
        in_network_order = [layout.index[name] for name in network.node_index]
        fired = np.concatenate(spikes)
        failures |= {k: why for k, why in layout.failures(self.memory).items() if k < self.count}
        return BatchRecording(
            stop=until,
            nodes=tuple(network.node_index),
            outputs=tuple(network.outputs),
            counts=self._load(counters[in_network_order]).astype(np.int64),
            failures=diverged(network, final) | failures,
            kept=options.kept(network),
            spike_members=fired["lane"],
            spike_nodes=np.argsort(in_network_order)[fired["node"]],
            spike_times=fired["step"] * layout.dt,
            times=times,
            traces={key: self._trace(key, samples) for key in options.record},
            final=final,
        )

    def copy(self) -> "Cohort":
        twin = copy.copy(self)
        twin.memory = aligned_zeros(self.memory.size).reshape(self.memory.shape)
        twin.memory[:] = self.memory
        twin.blocks = [block.copy(twin.memory[k]) for k, block in enumerate(self.blocks)]
        return twin

    def _feed(self, stimulus: Stimulus) -> None:
        layout, batch, lanes = self.layout, self.batch, self.layout.lanes
        shared = events_of(layout, stimulus)
        own_events: dict[int, Any] = {}
        for number, block in enumerate(self.blocks):
            place = slice(number * lanes, (number + 1) * lanes)
            members = self._members[place]
            scales = np.ones(lanes) if batch.noise_scales is None else batch.noise_scales[members]
            sources = [(noise, k, scales) for k, noise in enumerate(stimulus.noise)]
            events = [shared]
            chosen = batch.stimulus_index[members] if batch.stimuli else np.zeros(0, np.int64)
            for index in dict.fromkeys(chosen.tolist()):
                own = batch.stimuli[index]
                if index not in own_events:
                    own_events[index] = events_of(layout, own, t.OWN_CURRENT)
                for lane in np.flatnonzero(chosen == index):
                    events.append(own_events[index].copy())
                    events[-1]["first_lane"], events[-1]["end_lane"] = lane, lane + 1
                streams = enumerate(own.noise, len(stimulus.noise))
                sources += [(noise, k, scales * (chosen == index)) for k, noise in streams]
            block.schedule(in_time_order(events) if batch.stimuli else shared)
            if sources:
                block.noise = noise_tables(layout, sources, self._seeds[place], block.step)

    def _run_block(
        self,
        number: int,
        until: float,
        sample_steps: Integers,
        samples: Floats,
        max_spikes: int,
        failures: dict[int, str],
        report: Report,
    ) -> Any:
        layout, block = self.layout, self.blocks[number]
        stop, first = int(whole_steps(until, layout.dt)), number * layout.lanes
        stride = math.ceil(_TILE_STEPS_PER_CALL / len(layout.structure[0]))
        alive = set(range(min(layout.lanes, self.count - first)))
        parts: list[Any] = []
        taken = 0
        while not parts or (alive and block.step < stop):
            reached = min(block.step + stride, stop)
            steps = reached - block.step
            parts += block.advance(reached, sample_steps[taken:], samples[taken:])
            taken = int(np.searchsorted(sample_steps, reached, side="right"))
            totals = layout.load(block.memory[None], layout.nodes["at"] + t.COUNT).sum(axis=1)
            for lane in alive.intersection(np.flatnonzero(totals > max_spikes).tolist()):
                failures[first + lane] = runaway(max_spikes, reached * layout.dt)
                self._silence(first + lane)
                alive.remove(lane)
            report(steps)
        samples[taken:] = np.nan
        spikes = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if layout.lanes > 1:
            spikes = spikes[np.argsort(spikes["lane"].astype(np.uint8), kind="stable")]
        spikes["lane"] += first
        return spikes

    def _silence(self, member: int) -> None:
        block, lane = divmod(member, self.layout.lanes)
        self.blocks[block].memory[self.layout.nodes["at"] + t.HELD_UNTIL + lane] = np.inf

    def _load(self, at: Sequence[int] | Integers) -> Floats:
        return self.layout.load(self.memory, at)[: self.count]

    def _trace(self, key: str, samples: Floats) -> Floats:
        node, _, variable = key.partition(".")
        probed = enumerate(self.layout.probed)
        rows = {row: samples[:, :, k] for k, (name, row) in probed if name == node}
        for name in rows.keys() & self.layout.code_of(node).moving_inputs:
            rows[name] = rows[name] + rows[f"_moving_{name}"]
        values = evaluate(self.layout.network.model_of(node).expand(variable), rows)
        blocks, times, _, lanes = samples.shape
        by_lane = np.broadcast_to(values, (blocks, times, lanes)).swapaxes(1, 2)
        return np.array(by_lane, float, order="C").reshape(blocks * lanes, times)[: self.count]
