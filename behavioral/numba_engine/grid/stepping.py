"""The time loop of one block. What depends on the models comes in as generated functions."""

from typing import Any

import numpy as np

from behavioral.jit.native import floats_at, helper, lowest_bit, merged
from behavioral.numba_engine.events.access import call
from behavioral.numba_engine.events.tables import OBSERVE
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.noise_kernel import add_noise

_FLUSH_PERIOD = 256
_SUBSTEPS_PER_CALL = 200_000  # Python sees Ctrl-C between calls.
_NEGLIGIBLE = 1e-200
u = np.uint64  # An unsigned index spares the test for a negative one.


@merged
def advance_block(
    integrate: Any,
    transmit: Any,
    receive: Any,
    reset: Any,
    publish: Any,
    structure: Any,
    state: Any,
    feed: Any,
    stop: int,
) -> None:
    """Run up to the step `stop`, or less far if the queue or the spike buffer needs room."""
    tiles, nodes, axons, links, readers, probes, lanes = structure
    memory, cursors, ring, queue, spikes, fired, changed = state
    events, noises, taps, noise_memory, normals, sample_steps, samples = feed
    cursor = cursors[0]
    lane_bits = lowest_bit(lanes)
    most_per_step = (len(axons) + len(nodes)) * lanes
    memory[t.SUBSTEPS] = 0.0
    if cursor.step == 0:
        for index in range(len(nodes) * lanes):
            publish(memory, nodes[index >> lane_bits].model, _at(nodes, index, lane_bits))
    for index in range(len(nodes) * lanes):
        _refresh_inputs(memory, nodes[index >> lane_bits], links, index & (lanes - 1))

    has_systems, written, events_before = memory[t.SYSTEM_STEPPER] != 0.0, True, cursor.event
    while True:
        if has_systems:
            call_systems(memory, OBSERVE, cursor.step + 1.0)
        while cursor.sample < len(sample_steps) and sample_steps[cursor.sample] <= cursor.step:
            _sample(memory, probes, samples, cursor.sample)
            cursor.sample += 1
        if cursor.step >= stop or cursor.spike_count + len(nodes) * lanes > len(spikes):
            return
        if memory[t.SUBSTEPS] > _SUBSTEPS_PER_CALL:
            return
        step = cursor.step + 1
        while cursor.event < len(events) and events[cursor.event].step <= step:
            if cursor.free_count < most_per_step:
                return
            _apply_event(memory, nodes, axons, links, ring, queue, cursor, events[cursor.event])
            cursor.event += 1
        if cursor.free_count < most_per_step:
            return
        cursor.step = step
        now = float(step)
        if len(noises):
            add_noise(memory, nodes, noises, taps, noise_memory, normals, lanes, step)
        if step % _FLUSH_PERIOD == 0:
            _flush_negligible(memory, tiles)
        if has_systems:
            arrives = ring[u(step & (t.RING_SIZE - 1))].first >= 0
            sampled = cursor.sample < len(sample_steps) and sample_steps[cursor.sample] <= step
            memory[t.READ] = arrives or sampled or step == stop
            memory[t.WRITTEN] = written or len(noises) > 0 or cursor.event > events_before
            written, events_before = arrives, cursor.event
        integrate(memory, tiles, fired, now)

        levels_changed = False
        due = ring[u(step & (t.RING_SIZE - 1))]
        position, due.first = due.first, -1
        while position >= 0:
            position, arrival, item = _release(queue, cursor, position)
            if arrival > step:
                _push(ring, queue, cursor, arrival, item)
                continue
            lane = item & (t.TILE - 1)
            if item < 0:
                _count_spike(memory, nodes, spikes, cursor, ~(item // t.TILE), lane)
                continue
            axon = axons[u(item // t.TILE)]
            node = nodes[u(axon.target)]
            weight = transmit(memory, axon.synapse, axon.at + lane * axon.width, now)
            crossed = receive(memory, axon.port, node.at + lane, weight, now)
            bit = node.bit + lane
            fired[u(node.tile)] = fired[u(node.tile)] & ~(1 << bit) | (crossed << bit)
            if node.has_levels:
                changed[node.tile] |= 1 << bit
                levels_changed = True

        for tile in range(len(tiles)):
            pending = fired[tile]
            written |= pending != 0
            while pending:
                bit = lowest_bit(pending)
                pending &= pending - 1
                index, lane = tiles[tile].first_node + (bit >> lane_bits), bit & (lanes - 1)
                node = nodes[u(index)]
                reset(memory, node.model, node.at + lane)
                _emit(memory, nodes, axons, ring, queue, spikes, cursor, index, lane)
                if node.has_levels:
                    changed[tile] |= 1 << bit
                    levels_changed = True

        for tile in range(len(tiles) * levels_changed):
            while changed[tile]:
                bit = lowest_bit(changed[tile])
                changed[tile] &= changed[tile] - 1
                node, lane = nodes[tiles[tile].first_node + (bit >> lane_bits)], bit & (lanes - 1)
                publish(memory, node.model, node.at + lane)
                for reader in range(node.first_reader, node.end_reader):
                    _refresh_inputs(memory, nodes[readers[reader]], links, lane)


@helper
def call_systems(memory: Any, op: int, now: float) -> None:
    """Have the systems of wired nodes take the step `now`, or show their inputs before it."""
    start = floats_at(memory.ctypes.data, 0)
    call(int(memory[t.SYSTEM_STEPPER]), op, start, start, now, 0.0, 1)


@helper
def _at(nodes: Any, index: int, lane_bits: int) -> int:
    return nodes[index >> lane_bits].at + (index & ((1 << lane_bits) - 1))


@helper
def _push(ring: Any, queue: Any, cursor: Any, step: int, item: int) -> None:
    position = cursor.free
    entry, due = queue[u(position)], ring[u(step & (t.RING_SIZE - 1))]
    cursor.free = entry.next
    cursor.free_count -= 1
    entry.next, entry.step, entry.item = -1, step, item
    if due.first < 0:
        due.first = position
    else:
        queue[u(due.last)].next = position
    due.last = position


@helper
def _release(queue: Any, cursor: Any, position: int) -> tuple[int, int, int]:
    """Free an entry; return the next one's position, and its own step and item."""
    entry = queue[u(position)]
    following, entry.next = entry.next, cursor.free
    cursor.free = position
    cursor.free_count += 1
    return following, entry.step, entry.item


@helper
def _send(
    memory: Any, axons: Any, ring: Any, queue: Any, cursor: Any, source: Any, lane: int, sent: int
) -> None:
    """Queue a spike that leaves at the step `sent` on each axon of a node or an input."""
    for index in range(source.first_axon, source.end_axon):
        axon = axons[u(index)]
        delay = int(memory[u(axon.at + lane * axon.width + t.DELAY_STEPS)])
        _push(ring, queue, cursor, max(sent + delay, cursor.step + 1), index * t.TILE + lane)


@helper
def _emit(
    memory: Any,
    nodes: Any,
    axons: Any,
    ring: Any,
    queue: Any,
    spikes: Any,
    cursor: Any,
    index: int,
    lane: int,
) -> None:
    node = nodes[u(index)]
    at = node.at + lane
    memory[u(at + t.HELD_UNTIL)] = cursor.step + memory[u(at + t.REFRACTORY_STEPS)]
    sent = cursor.step + int(memory[u(at + t.LATENCY_STEPS)])
    _send(memory, axons, ring, queue, cursor, node, lane, sent)
    if sent > cursor.step:
        _push(ring, queue, cursor, sent, ~index * t.TILE + lane)
    else:
        _count_spike(memory, nodes, spikes, cursor, index, lane)


@helper
def _count_spike(memory: Any, nodes: Any, spikes: Any, cursor: Any, index: int, lane: int) -> None:
    node = nodes[u(index)]
    memory[u(node.at + lane + t.COUNT)] += 1.0
    if node.kept:
        spike = spikes[u(cursor.spike_count)]
        spike.step, spike.node, spike.lane = cursor.step, index, lane
        cursor.spike_count += 1


@helper
def _apply_event(
    memory: Any, nodes: Any, axons: Any, links: Any, ring: Any, queue: Any, cursor: Any, event: Any
) -> None:
    for lane in range(event.first_lane, event.end_lane):
        if event.node < 0:
            _send(memory, axons, ring, queue, cursor, event, lane, event.step)
        else:
            memory[nodes[event.node].at + event.row + lane] = event.current
            _refresh_inputs(memory, nodes[event.node], links, lane)


@helper
def _refresh_inputs(memory: Any, node: Any, links: Any, lane: int) -> None:
    """Sum the wires and the stimulus afresh, so that no rounding error builds up."""
    at = node.at + lane
    for row in range(node.input_count):
        memory[u(at + node.inputs + row * t.TILE)] = 0.0
    for index in range(node.first_link, node.end_link):
        link = links[u(index)]
        memory[u(link.input + lane)] += memory[u(link.level + lane)]
    if node.current:
        stimulus = memory[u(at + t.SHARED_CURRENT)] + memory[u(at + t.OWN_CURRENT)]
        stimulus += memory[u(at + t.BATCH_CURRENT)]
        memory[u(at + t.STIMULUS)] = stimulus
        memory[u(at + node.current)] += stimulus
        memory[u(at + t.QUIET_INPUT)] = memory[u(at + node.current)]


@helper
def _sample(memory: Any, probes: Any, samples: Any, sample: int) -> None:
    for probe in range(len(probes)):
        for lane in range(samples.shape[2]):
            samples[sample, probe, lane] = memory[probes[probe] + lane]


@helper
def _flush_negligible(memory: Any, tiles: Any) -> None:
    """A decay would otherwise stick at a subnormal number, which slows processors down."""
    for tile in range(len(tiles)):
        first = u(tiles[tile].at + t.NODE_VARIABLES)
        for offset in range(tiles[tile].ode_count * t.TILE):
            value = memory[first + u(offset)]
            memory[first + u(offset)] = 0.0 if abs(value) < _NEGLIGIBLE else value
