"""What happens to one node at an event, and how its levels reach the others."""

import math
from typing import Any

from behavioral.jit.native import compiled, inlined, integers_at, merged
from behavioral.numba_engine.events.access import (
    axon_of,
    bundle_of,
    call,
    entry_at,
    integration_at,
    level_of,
    links_from,
    net_of,
    node_of,
    values_from,
)
from behavioral.numba_engine.events.heaps import schedule
from behavioral.numba_engine.events.tables import ADVANCE, DIVERGED, FIRE, OFFER, PREDICT, REVISIT


@inlined
def fail(sim: Any, status: int, index: int) -> None:
    """Stop the member, blaming a node."""
    sim.status, sim.culprit = status, index


@inlined
def read_inputs(sim: Any, node: Any, row: Any) -> None:
    """Copy the present value of each input into a node's row."""
    nets = links_from(sim, node.first_input)
    for number in range(node.inputs):
        row[node.states + number] = net_of(sim, nets[number]).value


@inlined
def mark_changed(sim: Any, index: int) -> None:
    """Have a node's levels published when the present instant ends."""
    node = node_of(sim, index)
    if not node.changed:
        node.changed = 1
        integers_at(sim.changed, sim.changed_count)[0] = index
        sim.changed_count += 1


@inlined
def _wake(sim: Any, first: int, end: int) -> None:
    for link in range(first, end):
        axon = axon_of(sim, links_from(sim, link)[0])
        bundle_of(sim, axon.bundle).awake |= axon.bit


@compiled
def _open_system(sim: Any, index: int) -> None:
    """Bring a system's members to the present, and have it plan anew after these spikes."""
    system = node_of(sim, index)
    if not system.opened:
        row, work = values_from(sim, system.row), values_from(sim, system.work)
        call(system.function, ADVANCE, row, work, sim.now - system.last, 0.0, 1)
        system.last, system.opened = sim.now, 1
    schedule(sim, index, sim.now)


@compiled
def touch(sim: Any, index: int, op: int, weight: float) -> None:
    """Bring a node to the present, apply `op`, and put its next event on the agenda.

    The threshold of a system's member is tested only when the system asks it to REVISIT.
    """
    node, now = node_of(sim, index), sim.now
    row, work = values_from(sim, node.row), values_from(sim, node.work)
    elapsed = now - node.last
    node.last = now
    waits = False
    if node.system:
        waits = op != REVISIT
        if waits:
            _open_system(sim, node.system)
        else:
            op = PREDICT
    elif node.pulls:
        read_inputs(sim, node, row)
        _wake(sim, node.first_guarded, node.end_guarded)
    if not node.free and now >= node.free_at:
        call(node.function, ADVANCE, row, work, elapsed, 0.0, 0)
        elapsed, node.free = 0.0, 1
    wait = call(node.function, op, row, work, elapsed, weight, node.free)
    if op == FIRE and values_from(sim, node.timing)[1] > 0.0:
        node.free, node.free_at = 0, now + values_from(sim, node.timing)[1]
        wait = call(node.function, PREDICT, row, work, 0.0, 0.0, 0)
    if math.isnan(wait):
        fail(sim, DIVERGED, index)
        return
    due = math.inf if waits else now + abs(wait)
    if node.system:
        values_from(sim, node.timing)[5] = node.free
    node.next_op = REVISIT if wait < 0.0 else FIRE
    if not node.free and node.free_at <= due:
        due, node.next_op = node.free_at, PREDICT
    if due < math.inf or node.place >= 0:
        schedule(sim, index, due)
    for number in range(node.first_level, node.end_level):
        level = level_of(sim, number)
        if level.value != values_from(sim, level.slot)[0]:
            mark_changed(sim, index)
            break


@compiled
def serve_system(sim: Any, index: int) -> None:
    """Take a system through the end of a step, a crossing, or what has befallen its members."""
    system, wait = node_of(sim, index), 0.0
    row, work = values_from(sim, system.row), values_from(sim, system.work)
    if not system.opened:
        wait = call(system.function, system.next_op, row, work, sim.now - system.last, 0.0, 1)
        system.last, system.opened = sim.now, system.next_op == FIRE
    if system.opened:
        call(int(integration_at(work).function), OFFER, row, work, 0.0, 0.0, 1)
        for link in range(system.first_member, system.end_member):
            member = node_of(sim, links_from(sim, link)[0])
            touch(sim, links_from(sim, link)[0], REVISIT, 0.0)
            if member.place >= 0 and entry_at(sim.agenda, member.place).time <= sim.now:
                wait = math.inf  # It fires first, and then puts the system back on the agenda.
        if wait == 0.0:
            wait, system.opened = call(system.function, PREDICT, row, work, 0.0, 0.0, 1), 0
    if math.isnan(wait):
        fail(sim, DIVERGED, index)
        return
    system.next_op = REVISIT if wait < 0.0 else FIRE
    schedule(sim, index, sim.now + abs(wait))


@merged
def _update_net(sim: Any, net: Any) -> None:
    total = 0.0
    for link in range(net.first_term, net.end_term):
        total += level_of(sim, links_from(sim, link)[0]).value
    if total == net.value:
        return
    net.value = total
    _wake(sim, net.first_guarded, net.end_guarded)
    for link in range(net.first_listener, net.end_listener):
        index = links_from(sim, link)[0]
        node = node_of(sim, index)
        row = values_from(sim, node.row)
        if node.system:
            _open_system(sim, node.system)
        elif node.last < sim.now:
            work = values_from(sim, node.work)
            call(node.function, ADVANCE, row, work, sim.now - node.last, 0.0, node.free)
            node.last = sim.now
        # The node predicts once, after all the nets that change at this instant.
        if not node.changed & 2:
            node.changed |= 2
            integers_at(sim.selected, sim.selected_count)[0] = index
            sim.selected_count += 1


@compiled
def publish(sim: Any) -> None:
    """Let the levels that changed in this instant reach their readers."""
    sim.selected_count = 0
    for position in range(sim.changed_count):
        node = node_of(sim, integers_at(sim.changed, position)[0])
        node.changed &= 2
        for number in range(node.first_level, node.end_level):
            level = level_of(sim, number)
            value = values_from(sim, level.slot)[0]
            if value != level.value:
                level.value = value
                for link in range(level.first_net, level.end_net):
                    _update_net(sim, net_of(sim, links_from(sim, link)[0]))
    sim.changed_count = 0
    for position in range(sim.selected_count):
        index = integers_at(sim.selected, position)[0]
        node = node_of(sim, index)
        node.changed = 0
        read_inputs(sim, node, values_from(sim, node.row))
        touch(sim, index, PREDICT, 0.0)
