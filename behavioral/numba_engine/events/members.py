"""The kernel's entry: run members of a batch one after another, and write down their results."""

import math
from typing import Any

from behavioral.jit.native import compiled, floats_at, integers_at, keep_small, merged, shifted
from behavioral.numba_engine.events.access import (
    bundle_of,
    call,
    entry_at,
    feed_of,
    level_of,
    net_of,
    node_of,
    patch_of,
    probe_of,
    simulation_at,
    values_from,
)
from behavioral.numba_engine.events.draws import stream_key
from behavioral.numba_engine.events.feeds import attach_feeds
from behavioral.numba_engine.events.loop import run_until
from behavioral.numba_engine.events.nodes import fail, mark_changed, publish, read_inputs, touch
from behavioral.numba_engine.events.tables import (
    BAD_TIMING,
    DONE,
    FULL,
    INITIALISE,
    OBSERVE,
    PAUSED,
    PREDICT,
    RESUMING,
    RUNNING,
    UNBORN,
)


@compiled
def _choose_member(sim: Any) -> None:
    keep_small()
    for number in range(sim.patch_count):
        patch = patch_of(sim, number)
        floats_at(patch.address, 0)[0] = floats_at(patch.column, sim.member)[0]
    sim.seed = integers_at(sim.seeds, sim.member)[0]
    sim.noise_scale = floats_at(sim.noise_scales, sim.member)[0]
    feeds = integers_at(sim.feed_ranges, integers_at(sim.stimulus_index, sim.member)[0])
    sim.first_feed, sim.end_feed = feeds[0], feeds[1]
    for number in range(sim.first_feed, sim.end_feed):
        feed_of(sim, number).cursor, feed_of(sim, number).level = 0, 0.0


@compiled
def _begin(sim: Any) -> None:
    """Put every table into its state at time 0."""
    keep_small()
    sim.now, sim.status = 0.0, DONE
    sim.queue_size = sim.agenda_size = sim.changed_count = 0
    entry_at(sim.queue, 0).time = math.inf
    for number in range(sim.bundle_count):
        bundle = bundle_of(sim, number)
        bundle.awake = (1 << (bundle.end_axon - bundle.first_axon)) - 1
    for number in range(sim.net_count):
        net_of(sim, number).value = 0.0
    for index in range(sim.node_count):
        entry_at(sim.agenda, index).time = math.inf
        node = node_of(sim, index)
        node.free, node.place, node.changed, node.last, node.fired_at = 1, -1, 0, 0.0, -1.0
        row, timing = values_from(sim, node.row), values_from(sim, node.timing)
        timing[-1], timing[2], timing[3], timing[5] = 0.0, stream_key(sim.seed, index), 0.0, 1.0
        read_inputs(sim, node, row)
        call(node.function, INITIALISE, row, values_from(sim, node.work), 0.0, 0.0, 1)
        if not (0.0 <= timing[0] < math.inf and timing[1] >= 0.0):
            fail(sim, BAD_TIMING, index)
        for number in range(node.first_level, node.end_level):
            level_of(sim, number).value = 0.0
        mark_changed(sim, index)
    for index in range(sim.node_count, sim.node_count + sim.system_count):
        entry_at(sim.agenda, index).time = math.inf
        node = node_of(sim, index)
        node.place, node.last, node.opened, node.seen_at = -1, 0.0, 1, -1.0
        call(
            node.function,
            INITIALISE,
            values_from(sim, node.row),
            values_from(sim, node.work),
            0.0,
            0.0,
            1,
        )
    publish(sim)
    for index in range(sim.node_count):
        touch(sim, index, PREDICT, 0.0)


@compiled
def _system_at(sim: Any, index: int, time: float) -> Any:
    """A copy of a system and of its members' rows at `time`, which all its members share."""
    keep_small()
    system = node_of(sim, index)
    row, copy = values_from(sim, system.row), floats_at(sim.scratch, system.copy)
    if system.seen_at != time:
        system.seen_at = time
        for slot in range(-1, system.size):
            copy[slot] = row[slot]
        work = shifted(copy, system.work - system.row)
        call(system.function, OBSERVE, copy, work, time - system.last, 0.0, 1)
    return copy


@compiled
def _observe(sim: Any, index: int, time: float) -> Any:
    """A node's row at `time`, worked out on a copy so that looking changes nothing."""
    keep_small()
    node = node_of(sim, index)
    row, copy = values_from(sim, node.row), floats_at(sim.scratch, 0)
    if node.system:
        row = shifted(_system_at(sim, node.system, time), node.row - node_of(sim, node.system).row)
    for slot in range(node.size):
        copy[slot] = row[slot]
    read_inputs(sim, node, copy)
    work = shifted(copy, node.work - node.row)
    call(node.function, OBSERVE, copy, work, time - node.last, 0.0, node.free)
    return copy


@merged
def _run_and_sample(sim: Any) -> Any:
    while True:
        sampling = sim.next_sample < sim.sample_count
        stop = floats_at(sim.sample_times, sim.next_sample)[0] if sampling else sim.until
        status = run_until(sim, stop)
        if status != DONE or not sampling:
            return status
        for number in range(sim.probe_count):
            probe = probe_of(sim, number)
            trace = floats_at(
                sim.traces, (sim.member * sim.probe_count + number) * sim.sample_count
            )
            trace[sim.next_sample] = _observe(sim, probe.node, stop)[probe.slot]
        sim.next_sample += 1
        sim.budget -= sim.probe_count


@compiled
def _report(sim: Any) -> None:
    keep_small()
    outcome = floats_at(sim.outcomes, 3 * sim.member)
    outcome[0], outcome[1], outcome[2] = sim.status, sim.culprit, sim.now
    counts = integers_at(sim.counts, sim.member * sim.reported_count)
    final = floats_at(sim.finals, sim.member * sim.state_count)
    for index in range(sim.reported_count):
        node = node_of(sim, index)
        counts[index] = node.count
        if sim.status == DONE:
            row = _observe(sim, index, sim.until)
            for slot in range(node.states):
                final[slot] = row[slot]
            final = shifted(final, node.states)
    sim.now = sim.until


def run_members(address: int) -> Any:
    """Return DONE after the last member, PAUSED when the budget is spent, or FULL for memory."""
    sim = simulation_at(address, 0)
    while sim.member < sim.end_member:
        if sim.stage == UNBORN:
            _choose_member(sim)
            _begin(sim)
        if sim.stage != RUNNING:
            sim.stage, sim.spikes, sim.next_sample = RUNNING, 0, 0
            sim.budget -= sim.node_count
            for index in range(sim.node_count):
                node_of(sim, index).count = 0
            attach_feeds(sim)
        status = _run_and_sample(sim)
        if status == PAUSED or status == FULL:  # noqa: SIM109
            return status
        _report(sim)
        sim.member += 1
        sim.stage = UNBORN
    sim.stage = RESUMING
    return DONE
