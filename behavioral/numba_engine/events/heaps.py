"""The kernel's two priority queues, binary heaps of ENTRY records.

The *queue* holds spikes in flight, ordered by time and then key, so that simultaneous arrivals
always come in one order. The *agenda* holds at most one entry per node, its next crossing, which
any arrival may move. An empty heap has an infinite time at its root.
"""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined
from behavioral.numba_engine.events.access import entry_at, node_of


@inlined
def _precedes(entry: Any, time: float, key: int) -> Any:
    return (entry.time < time) | ((entry.time == time) & (entry.key < key))


@compiled
def enqueue(sim: Any, time: float, key: int) -> None:
    """Add an entry to the queue, which must have room."""
    hole = sim.queue_size
    sim.queue_size += 1
    entry = entry_at(sim.queue, hole)
    while hole > 0:
        hole = (hole - 1) >> 1
        parent = entry_at(sim.queue, hole)
        if _precedes(parent, time, key):
            break
        entry.time, entry.key = parent.time, parent.key
        entry = parent
    entry.time, entry.key = time, key


@inlined
def dequeue(sim: Any) -> Any:
    """Remove the queue's first entry and return its key."""
    entry = entry_at(sim.queue, 0)
    first = entry.key
    size = sim.queue_size - 1
    sim.queue_size = size
    last = entry_at(sim.queue, size)
    time, key = last.time, last.key
    place = 1
    while place < size:
        child = entry_at(sim.queue, place)
        # The sibling may be the entry that just left; it then stops the descent, as it should.
        place += _precedes(entry_at(sim.queue, place + 1), child.time, child.key)
        child = entry_at(sim.queue, place)
        if not _precedes(child, time, key):
            break
        entry.time, entry.key = child.time, child.key
        entry = child
        place = 2 * place + 1
    entry.time, entry.key = time, key
    last.time = math.inf
    return first


@compiled
def schedule(sim: Any, index: int, time: float) -> None:
    """Set, move or (with an infinite time) cancel a node's entry on the agenda."""
    node = node_of(sim, index)
    hole = node.place
    if time == math.inf:
        if hole < 0:
            return
        node.place = -1
        sim.agenda_size -= 1
        last = entry_at(sim.agenda, sim.agenda_size)
        time, index = last.time, last.key
        last.time = math.inf
        if hole == sim.agenda_size:
            return
    elif hole < 0:
        hole = sim.agenda_size
        sim.agenda_size += 1
    while True:
        other = (hole - 1) >> 1
        if hole == 0 or entry_at(sim.agenda, other).time <= time:
            other = 2 * hole + 1
            if other >= sim.agenda_size:
                break
            other += entry_at(sim.agenda, other + 1).time < entry_at(sim.agenda, other).time
            if entry_at(sim.agenda, other).time >= time:
                break
        moved, entry = entry_at(sim.agenda, other), entry_at(sim.agenda, hole)
        entry.time, entry.key = moved.time, moved.key
        node_of(sim, moved.key).place = hole
        hole = other
    entry = entry_at(sim.agenda, hole)
    entry.time, entry.key = time, index
    node_of(sim, index).place = hole
