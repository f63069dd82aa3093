"""The stimulus inside the kernel: spike trains, current steps and noise draws."""

import math
from typing import Any

from behavioral.jit.native import compiled, floats_at, inlined, keep_small
from behavioral.jit.normals import noise_normal
from behavioral.numba_engine.events.access import feed_of, node_of, values_from
from behavioral.numba_engine.events.heaps import enqueue
from behavioral.numba_engine.events.nodes import mark_changed
from behavioral.numba_engine.events.tables import CURRENT, FEEDING, NOISE, SCALED_NOISE, SPIKES


@inlined
def enqueue_next(sim: Any, number: int) -> None:
    """Queue a feed's next event, unless it belongs to a later advance."""
    feed = feed_of(sim, number)
    if feed.kind >= NOISE:
        time = feed.start + feed.cursor * feed.interval
    else:
        time = floats_at(feed.times, feed.cursor)[0] if feed.cursor < feed.length else math.inf
    time = max(time, sim.now)
    if time < sim.until:
        enqueue(sim, time, FEEDING + number)


@compiled
def update_drive(sim: Any, index: int) -> None:
    """Sum the currents and the noise that enter a node."""
    node = node_of(sim, index)
    current, added, factor = node.constant, 0.0, 1.0
    number = node.feed
    while number >= 0:
        feed = feed_of(sim, number)
        if feed.kind == CURRENT:
            current += feed.level
        elif feed.kind == SCALED_NOISE:
            factor += feed.level
        else:
            added += feed.level
        number = feed.next
    drive = values_from(sim, node.drive)
    if drive[0] != current * factor + added:
        drive[0] = current * factor + added
        mark_changed(sim, index)


@compiled
def step_level(sim: Any, feed: Any) -> None:
    """Give a current or a noise feed its next value."""
    if feed.samples:
        sample = floats_at(feed.samples, feed.cursor)[0] if feed.cursor < feed.length else 0.0
    else:
        sample = noise_normal(sim.seed, feed.stream >> 32, feed.stream & 0xFFFFFFFF, feed.cursor)
    if feed.kind == CURRENT:
        feed.level = sample
    else:
        feed.level = feed.decay * feed.level + feed.gain * sim.noise_scale * sample
    update_drive(sim, feed.target)


@compiled
def attach_feeds(sim: Any) -> None:
    """Connect the feeds that Python set for this advance."""
    keep_small()
    for index in range(sim.reported_count):
        node_of(sim, index).feed = -1
    for number in range(sim.first_feed, sim.end_feed):
        feed = feed_of(sim, number)
        if feed.kind != SPIKES:
            node = node_of(sim, feed.target)
            feed.next, node.feed = node.feed, number
        enqueue_next(sim, number)
    for index in range(sim.reported_count):
        if node_of(sim, index).drive >= 0:
            update_drive(sim, index)
