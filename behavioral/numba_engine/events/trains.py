"""A Stimulus as trains, the Python side of the kernel's feeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.numba_engine.events import tables
from behavioral.stimulus import Floats, Noise, Stimulus


@dataclass(frozen=True)
class Train:
    """The fields of a FEED, holding the arrays whose addresses the feed has."""

    kind: int
    target: int
    times: Floats | None = None
    samples: Floats | None = None
    stream: int = 0
    cursor: int = 0
    timing: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    """Start, interval, decay and gain of noise."""
    level: float = 0.0


def trains_of(stimulus: Stimulus, index: Mapping[str, int], now: float = 0.0) -> list[Train]:
    """The trains of a stimulus that is given to a run at the time `now`."""
    trains = [Train(tables.SPIKES, index[name], times) for name, times in stimulus.spikes.items()]
    trains.sort(key=lambda train: train.target)
    for current in stimulus.currents:
        cursor = max(int(np.searchsorted(current.times, now, side="right")) - 1, 0)
        target = index[current.target]
        trains.append(Train(tables.CURRENT, target, current.times, current.values, cursor=cursor))
    for number, noise in enumerate(stimulus.noise):
        trains += _noise_trains(noise, number, index, now)
    return trains


def continued(old: Sequence[Train], feeds: NDArray[Any], new: Sequence[Train]) -> list[Train]:
    """What is left of the `old` trains, now at `feeds`, joined with a later stimulus's."""
    spikes = {train.target: train for train in new if train.kind == tables.SPIKES}
    replaced = {train.target for train in new if train.kind == tables.CURRENT}
    noisy = any(train.kind >= tables.NOISE for train in new)
    others = [train for train in new if train.kind != tables.SPIKES]
    for train, cursor, level in zip(old, feeds["cursor"], feeds["level"], strict=True):
        if train.kind == tables.SPIKES and train.times is not None:
            waiting = train.times[cursor:]
            fresh = spikes[train.target].times if train.target in spikes else None
            if len(waiting):
                times = waiting if fresh is None else np.sort(np.append(waiting, fresh))
                spikes[train.target] = replace(train, times=times)
        elif not (train.target in replaced if train.kind == tables.CURRENT else noisy):
            others.append(replace(train, cursor=cursor, level=level))
    return [*(spikes[target] for target in sorted(spikes)), *others]


def feed_table(trains: Sequence[Train]) -> NDArray[Any]:
    """The FEED records of the trains, which must outlive them."""
    rows = []
    for train in trains:
        arrays = train.times, train.samples
        length = max((len(array) for array in arrays if array is not None), default=0)
        addresses = [0 if array is None else array.ctypes.data for array in arrays]
        counters = length, train.stream, train.cursor, -1
        rows.append((train.kind, train.target, *addresses, *counters, *train.timing, train.level))
    return np.array(rows, tables.FEED)


def _noise_trains(noise: Noise, number: int, index: Mapping[str, int], now: float) -> list[Train]:
    interval, decay, gain = noise.recurrence(None)
    kind = tables.SCALED_NOISE if noise.kind == "multiplicative" else tables.NOISE
    cursor = noise.first_draw(now, None)
    trains = []
    for target, row in zip(noise.targets, noise.target_rows, strict=True):
        samples = None if noise.normals is None else np.ascontiguousarray(noise.normals[row])
        timing = noise.start, interval, decay, gain
        stream = (number << 32) + row
        trains.append(Train(kind, index[target], None, samples, stream, cursor, timing))
    return trains
