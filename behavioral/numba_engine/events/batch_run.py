"""A batch on the event kernel: threads take ranges of members, each on its own machine."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.batch import Batch, BatchRecording
from behavioral.engine import RunOptions
from behavioral.numba_engine.events import tables
from behavioral.numba_engine.events.layout import Layout
from behavioral.numba_engine.events.machine import Machine, Results, error_of
from behavioral.numba_engine.events.trains import feed_table, trains_of
from behavioral.stimulus import Floats, Stimulus

_RANGES_PER_THREAD = 16


def run_event_batch(
    layout: Layout,
    stimulus: Stimulus,
    duration: float,
    batch: Batch,
    options: RunOptions,
    threads: int,
) -> BatchRecording:
    """Run every member. The result does not depend on `threads`."""
    times = options.sample_times(0.0, duration)
    results = Results.blank(layout, options, batch.size, times)
    stimuli = [stimulus + own for own in batch.stimuli] or [stimulus]
    trains = [trains_of(each, layout.index) for each in stimuli]
    template = Machine(layout, options)
    template.bind(
        {
            "feeds": feed_table([train for group in trains for train in group]),
            "feed_ranges": np.cumsum([0, *map(len, trains)], dtype=np.int64),
            "seeds": batch.seeds(options.noise_seed),
            "noise_scales": np.ones(batch.size)
            if batch.noise_scales is None
            else batch.noise_scales,
            "stimulus_index": batch.stimulus_index
            if batch.stimuli
            else np.zeros(batch.size, np.int64),
        }
    )
    log = _share_out(template, batch, duration, results, min(threads, batch.size))
    failed = np.flatnonzero(results.outcomes[:, 0]).tolist()
    return BatchRecording(
        stop=duration,
        nodes=tuple(layout.network.node_index),
        outputs=tuple(layout.network.outputs),
        counts=results.counts,
        failures={k: str(error_of(results.outcomes[k], layout, options)) for k in failed},
        kept=options.kept(layout.network),
        spike_members=np.ascontiguousarray(log["member"]),
        spike_nodes=np.ascontiguousarray(log["node"]),
        spike_times=np.ascontiguousarray(log["time"]),
        times=times,
        traces={key: results.traces[:, k] for k, key in enumerate(options.record)},
        final=dict(zip(layout.instances.state_names, results.finals.T, strict=True)),
    )


def _share_out(
    template: Machine, batch: Batch, duration: float, results: Results, threads: int
) -> NDArray[Any]:
    length = batch.size if threads == 1 else -(-batch.size // (threads * _RANGES_PER_THREAD))
    starts = iter(range(0, batch.size, length))
    logs: dict[int, NDArray[Any]] = {}
    reached: dict[int, int] = {}
    cancelled = threading.Event()

    def report() -> None:
        template.options.progress("batch", sum(list(reached.values())), batch.size)

    def work() -> None:
        machine = _patched(template.copy(), batch)

        def on_pause() -> None:
            reached[start] = int(machine.sim["member"]) - start
            if cancelled.is_set():
                raise CancelledError
            if threads == 1:
                report()

        for start in starts:
            machine.set(stage=tables.UNBORN)
            members = range(start, min(start + length, batch.size))
            logs[start] = machine.run(members, duration, results, on_pause)
            on_pause()

    if threads == 1:
        work()
        return logs[0]
    with ThreadPoolExecutor(threads) as pool:
        try:
            workers = [pool.submit(work) for _ in range(threads)]
            while wait(workers, timeout=0.1).not_done:
                report()
        finally:
            cancelled.set()
    for worker in workers:
        worker.result()
    report()
    return np.concatenate([logs[start] for start in sorted(logs)])


def _patched(machine: Machine, batch: Batch) -> Machine:
    """Tell the machine where each of the batch's columns goes."""
    patches = [(place.ctypes.data, column.ctypes.data) for place, column in _places(machine, batch)]
    machine.bind({"patches": np.array(patches, tables.PATCH)})
    machine.set(patch_count=len(patches))
    return machine


def _places(machine: Machine, batch: Batch) -> Iterator[tuple[Floats, Floats]]:
    layout, arrays = machine.layout, machine.arrays
    instances, rows = layout.instances, arrays["nodes"]["row"]
    for key, column in instances.values.items():
        node, slot = layout.slot(key)
        yield arrays["values"][rows[node] + slot :], column
    for (axon, name), column in instances.synapse_values.items():
        node = arrays["axons"]["synapse"][layout.axon_place[axon]]
        yield arrays["values"][rows[node] + layout.programs[node].slots[name] :], column
    for axon, column in instances.weights.items():
        yield arrays["axons"]["weight"][layout.axon_place[axon] :], column
    for axon, column in instances.delays.items():
        bundle = arrays["axons"]["bundle"][layout.axon_place[axon]]
        yield arrays["bundles"]["delay"][bundle:], column
    for name, column in batch.currents.items():
        yield arrays["nodes"]["constant"][layout.index[name] :], column
