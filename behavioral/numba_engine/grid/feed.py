"""A stimulus as the tables that the kernel reads: events in time order, and noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from behavioral.batch import Integers
from behavioral.engine.time_grid import nearest_steps
from behavioral.jit.streams import NOISE_STREAM, stream_keys
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.layout import Layout, aligned_zeros
from behavioral.stimulus import Floats, Noise, Stimulus


def events_of(layout: Layout, stimulus: Stimulus, row: int = t.SHARED_CURRENT) -> Any:
    """The spikes and the changes of current, for every lane. Currents set the row `row`."""
    parts = [np.zeros(0, t.EVENTS)]
    for name, times in stimulus.spikes.items():
        events = np.zeros(len(times), t.EVENTS)
        events["step"], events["node"] = nearest_steps(times, layout.dt), -1
        events["first_axon"], events["end_axon"] = layout.axon_ranges.get(name, (0, 0))
        parts.append(events)
    into: dict[str, list[Any]] = {}
    for current in stimulus.currents:
        into.setdefault(current.target, []).append(current)
    for name, currents in into.items():
        # An event at 0 ends whatever current an earlier stimulus left flowing.
        times = np.unique(np.concatenate([[0.0], *(current.times for current in currents)]))
        events = np.zeros(len(times), t.EVENTS)
        events["step"], events["node"] = nearest_steps(times, layout.dt) + 1, layout.index[name]
        events["row"], events["current"] = row, sum(current.at(times) for current in currents)
        parts.append(events)
    events = in_time_order(parts)
    events["end_lane"] = layout.lanes
    return events


def in_time_order(parts: Sequence[Any]) -> Any:
    events = np.concatenate(parts)
    return events[np.argsort(events["step"], kind="stable")]


def noise_tables(
    layout: Layout, sources: Sequence[tuple[Noise, int, Floats]], seeds: Integers, step: int
) -> tuple[Any, Any, Floats, Floats]:
    """The noise of one block from `step` on. A source is (noise, its stream, scale per lane)."""
    lanes, dt = layout.lanes, layout.dt
    noises, taps, tiles, normals = [], [], [np.zeros(0)], [np.zeros(0)]
    at = given = 0
    touched: set[int] = set()
    for noise, stream, scales in sources:
        interval, decay, gain = noise.recurrence(dt)
        rows = np.array([0] if noise.common else noise.target_rows, np.int64)[:, None]
        if noise.normals is None:
            keys, count = stream_keys(seeds, NOISE_STREAM, stream, rows), -1
        else:
            count = noise.normals.shape[1]
            keys = given + count * rows
            normals.append(noise.normals.ravel())
            given += noise.normals.size
        elements = np.zeros((t.NOISE_TILE_SIZE // t.TILE, -(-len(rows) * lanes // t.TILE) * t.TILE))
        for row, values in (t.NOISE_KEY, keys), (t.NOISE_GAIN, gain * scales):
            elements[row // t.TILE, : len(rows) * lanes] = np.broadcast_to(
                values, (len(rows), lanes)
            ).ravel()
        tiles.append(elements.reshape(len(elements), -1, t.TILE).swapaxes(0, 1).ravel())
        draw = noise.first_draw(step * dt, dt) // 2 * 2  # Normals are drawn in pairs.
        noises.append((at, at + elements.size, draw, count, noise.start / dt, interval / dt, decay))
        for position, name in enumerate(noise.targets):
            tile, element = divmod(0 if noise.common else position * lanes, t.TILE)
            node = layout.index[name]
            base = layout.nodes["current"][node] if node in touched else t.QUIET_INPUT
            value = at + tile * t.NOISE_TILE_SIZE + t.NOISE_VALUE + element
            taps.append((value, node, base, noise.kind == "multiplicative"))
            touched.add(node)
        at += elements.size
    memory = np.concatenate(tiles, out=aligned_zeros(at))
    return np.array(noises, t.NOISES), np.array(taps, t.TAPS), memory, np.concatenate(normals)
