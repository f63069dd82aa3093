"""The event loop. At one instant: all arrivals, then all crossings, and so on; levels last."""

from typing import Any

from behavioral.engine import MAX_SPIKES_AT_ONE_INSTANT
from behavioral.jit.native import compiled, integers_at, lowest_bit, merged
from behavioral.numba_engine.events.access import (
    axon_of,
    bundle_of,
    entry_at,
    feed_of,
    net_of,
    node_of,
    spike_of,
    values_from,
)
from behavioral.numba_engine.events.feeds import enqueue_next, step_level
from behavioral.numba_engine.events.heaps import dequeue, enqueue
from behavioral.numba_engine.events.nodes import fail, publish, serve_system, touch
from behavioral.numba_engine.events.tables import (
    DELIVERY,
    DONE,
    EMISSION,
    FEEDING,
    FIRE,
    FIRST_PORT,
    FULL,
    INDEX_MASK,
    PAUSED,
    RELEASE,
    RUNAWAY,
    SPIKES,
    STUCK,
)


@compiled
def _deliver(sim: Any, bundle: Any) -> None:
    waiting = bundle.awake
    while waiting:
        axon = axon_of(sim, bundle.first_axon + lowest_bit(waiting))
        weight = axon.weight
        if axon.synapse >= 0:
            touch(sim, axon.synapse, FIRST_PORT, weight)
            weight = values_from(sim, node_of(sim, axon.synapse).timing)[4]
        touch(sim, axon.target, axon.op, weight)
        if axon.guard >= 0 and net_of(sim, axon.guard).value == 0.0:
            bundle.awake &= ~axon.bit
        # Read the mask again: this arrival may have woken a later axon.
        waiting = bundle.awake & -(axon.bit << 1)


@merged
def _emit(sim: Any, index: int) -> None:
    """A spike starts down the axons of a node or an input."""
    node = node_of(sim, index)
    node.count += 1
    if node.kept:
        spike = spike_of(sim, sim.log_size)
        spike.member, spike.node, spike.time = sim.member, index, sim.now
        sim.log_size += 1
    for number in range(node.first_bundle, node.end_bundle):
        bundle = bundle_of(sim, number)
        if bundle.delay > 0.0:
            enqueue(sim, sim.now + bundle.delay, DELIVERY + number)
        else:
            _deliver(sim, bundle)


@merged
def _handle_arrival(sim: Any) -> None:
    key = dequeue(sim)
    index = key & INDEX_MASK
    if key >= FEEDING:
        feed = feed_of(sim, index)
        if feed.kind != SPIKES:
            step_level(sim, feed)
        feed.cursor += 1
        enqueue_next(sim, index)
        if feed.kind != SPIKES:
            return
        index = feed.target
    elif key >= DELIVERY:
        _deliver(sim, bundle_of(sim, index))
        return
    _emit(sim, index)


@merged
def _handle_crossings(sim: Any) -> None:
    """Serve every node that is due, so that none of their spikes can stop another's."""
    # The due entries form a subtree at the agenda's root. Each stays until its node is touched.
    places, count = integers_at(sim.selected, 0), 1
    places[0] = 0
    position = 0
    while position < count:
        for child in range(2 * places[position] + 1, 2 * places[position] + 3):
            if child < sim.agenda_size and entry_at(sim.agenda, child).time <= sim.now:
                places[count] = child
                count += 1
        places[position] = entry_at(sim.agenda, places[position]).key
        position += 1
    # Systems go first, so that the members that they find due fire with all the others.
    served = False
    for position in range(count if sim.system_count else 0):
        if places[position] >= sim.node_count:
            serve_system(sim, places[position])
            served = True
    for position in range(0 if served else count):
        index = places[position]
        node = node_of(sim, index)
        op = node.next_op
        if op == FIRE and not node.free:  # What has come is the end of its refractory condition.
            op, node.free = RELEASE, 1
        touch(sim, index, op, 0.0)
        if op != FIRE:
            continue
        sim.spikes += 1
        node.repeats = node.repeats + 1 if node.fired_at == sim.now else 0
        node.fired_at = sim.now
        if node.repeats > MAX_SPIKES_AT_ONE_INSTANT:
            fail(sim, STUCK, index)
        elif sim.spikes > sim.max_spikes:
            fail(sim, RUNAWAY, index)
        at_axon = sim.now + values_from(sim, node.timing)[0]
        if node.kept or node.first_bundle < node.end_bundle or at_axon >= sim.until:
            enqueue(sim, at_axon, EMISSION + index)
        else:
            node.count += 1


@compiled
def run_until(sim: Any, stop: float) -> Any:
    """Handle every event before `stop`, or return early with the reason."""
    while sim.status == DONE:
        if sim.queue_size > sim.queue_limit or sim.log_size > sim.log_limit:
            return FULL
        if sim.budget <= 0:
            return PAUSED
        sim.budget -= 1
        arrival, crossing = entry_at(sim.queue, 0).time, entry_at(sim.agenda, 0).time
        time = min(arrival, crossing)
        if time > sim.now and sim.changed_count:
            publish(sim)
        elif time >= stop:
            break
        else:
            sim.now = time
            if arrival <= crossing:
                _handle_arrival(sim)
            else:
                _handle_crossings(sim)
    return sim.status
