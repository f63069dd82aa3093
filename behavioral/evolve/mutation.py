"""Mutations of a sparse network. None knows the task.

Each takes a table of axons whose first `count` rows are in use, edits it in place, and returns
the new count.
"""

import numpy as np
from numpy.typing import NDArray

from behavioral.evolve.genome import LENGTH, SOURCE, TARGET, WEIGHT, Axons
from behavioral.jit.generator import BitSource, uniform
from behavioral.jit.native import allocating

# Cumulative shares of: new axon, new path, new gate, split, bypass, delete, rewire, reweight.
# The rest change a length.
_AXON, _PATH, _GATE, _SPLIT, _BYPASS, _DELETE, _REWIRE, _REWEIGHT = np.cumsum(
    [0.15, 0.27, 0.15, 0.04, 0.03, 0.08, 0.04, 0.12]
).tolist()
_SMALL_WEIGHT = 0.45  # just enough to lift a neuron from its floor to its threshold


@allocating
def _below(rng: BitSource, limit: int) -> int:
    return int(uniform(rng) * limit)


@allocating
def _new_weight(rng: BitSource) -> float:
    """Often decisive by itself, otherwise of a size that several must add up."""
    kind = uniform(rng)
    if kind < 0.4:
        return 1.0 if kind < 0.25 else -1.0
    return uniform(rng) * (_SMALL_WEIGHT if kind < 0.8 else -_SMALL_WEIGHT)


@allocating
def _put(axons: Axons, count: int, source: int, target: int, weight: float, length: float) -> int:
    """Add an axon, or replace the one between the same neurons."""
    row = 0
    while row < count and (axons[row, SOURCE] != source or axons[row, TARGET] != target):
        row += 1
    if row == len(axons):
        return count
    axons[row, SOURCE], axons[row, TARGET] = source, target
    axons[row, WEIGHT], axons[row, LENGTH] = weight, length
    return max(count, row + 1)


@allocating
def copy_row(origin: Axons, row: int, destination: Axons, place: int) -> None:
    for column in range(4):
        destination[place, column] = origin[row, column]


@allocating
def _source(rng: BitSource, axons: Axons, count: int, inputs: int) -> int:
    """An input, or a neuron that an axon reaches."""
    if count == 0 or uniform(rng) < 0.6:
        return _below(rng, inputs)
    return int(axons[_below(rng, count), TARGET])


@allocating
def _target(rng: BitSource, axons: Axons, count: int, inputs: int, blame: NDArray[np.int64]) -> int:
    """An output, in proportion to its errors, or a neuron that an axon reaches."""
    if count and uniform(rng) < 0.3:
        return int(axons[_below(rng, count), TARGET])
    output, ticket = 0, uniform(rng) * blame[-1]
    while ticket > blame[output]:
        output += 1
    return inputs + output


@allocating
def _spare(axons: Axons, count: int, neuron: int) -> int:
    """The first neuron from `neuron` on that has no axon."""
    row = 0
    while row < count:
        if axons[row, SOURCE] == neuron or axons[row, TARGET] == neuron:
            neuron, row = neuron + 1, 0
        else:
            row += 1
    return neuron


@allocating
def mutate(
    rng: BitSource, axons: Axons, count: int, inputs: int, neurons: int, blame: NDArray[np.int64]
) -> int:
    """Make one change. `blame` holds the outputs' errors, summed up to each."""
    source = _source(rng, axons, count, inputs)
    target = _target(rng, axons, count, inputs, blame)
    spare = _spare(axons, count, inputs + len(blame))
    kind = uniform(rng) * (1.0 if count else _GATE)

    if kind < _AXON:
        return _put(axons, count, source, target, _new_weight(rng), uniform(rng))
    if kind < _PATH:
        relays = 0
        while uniform(rng) < 0.55:
            relays += 1
        # Half of the paths are long enough to need every relay.
        length = (relays + uniform(rng)) / (relays + 1) if uniform(rng) < 0.7 else uniform(rng)
        while relays and spare < neurons:
            count = _put(axons, count, source, spare, 1.0, length)
            source, spare, relays = spare, _spare(axons, count, spare + 1), relays - 1
        weight = 1.0 if uniform(rng) < 0.7 else _new_weight(rng)
        return _put(axons, count, source, target, weight, length)
    if kind < _GATE:
        if spare >= neurons:
            return count
        reach, before = uniform(rng), count
        for _ in range(2 + _below(rng, 2)):
            count = _put(axons, count, source, spare, _new_weight(rng), uniform(rng) * reach)
            source = _source(rng, axons, before, inputs)
        for _ in range(1 + _below(rng, 2)):
            count = _put(axons, count, spare, target, _new_weight(rng), uniform(rng) * reach)
            target = _target(rng, axons, before, inputs, blame)
        return count

    row = _below(rng, count)
    start, end = int(axons[row, SOURCE]), int(axons[row, TARGET])
    weight, length = axons[row, WEIGHT], axons[row, LENGTH]
    if kind < _SPLIT:
        if spare >= neurons:
            return count
        first = length * uniform(rng)
        axons[row, TARGET], axons[row, WEIGHT], axons[row, LENGTH] = spare, 1.0, first
        second = length - first if uniform(rng) < 0.5 else uniform(rng)
        return _put(axons, count, spare, end, weight, second)
    if kind < _REWIRE:
        copy_row(axons, count - 1, axons, row)
        count -= 1
        if kind >= _DELETE:
            return _put(axons, count, source, end, weight, length)
        if kind < _BYPASS:
            for feed in range(count):
                if axons[feed, TARGET] == start:
                    # Delay that one axon cannot hold is lost, unless another mutation restores it.
                    joined = min(length + axons[feed, LENGTH], 1 - 0.05 * uniform(rng))
                    return _put(axons, count, int(axons[feed, SOURCE]), end, weight, joined)
        return count
    step, redraw = uniform(rng) - uniform(rng), uniform(rng) < 0.4
    if kind < _REWEIGHT:
        axons[row, WEIGHT] = _new_weight(rng) if redraw else min(1, max(-1, weight + 0.15 * step))
    else:
        # Reflection, unlike clipping, leaves no arrival exactly on the edge of an interval.
        axons[row, LENGTH] = uniform(rng) if redraw else 1 - abs(1 - abs(length + 0.2 * step))
    return count


@allocating
def add_clearing(rng: BitSource, axons: Axons, first: int, count: int) -> int:
    """Let each neuron that a row from `first` on excites inhibit itself when it fires.

    On cells that cancels what is left of the synapse's current.
    """
    length = 0.5 * uniform(rng)
    for row in range(first, count):
        if axons[row, WEIGHT] > 0:
            neuron = int(axons[row, TARGET])
            count = _put(axons, count, neuron, neuron, -1.0, length)
    return count


@allocating
def prune(
    axons: Axons, count: int, inputs: int, outputs: int, neurons: int, self_loops: bool
) -> int:
    """Drop the axons of neurons that nothing excites or that no other neuron hears."""
    while True:
        excited, heard = np.zeros(neurons, np.int64), np.zeros(neurons, np.int64)
        for row in range(count):
            source, target = int(axons[row, SOURCE]), int(axons[row, TARGET])
            if source != target:
                heard[source] += 1
                excited[target] += axons[row, WEIGHT] > 0
        kept = 0
        for row in range(count):
            source, target = int(axons[row, SOURCE]), int(axons[row, TARGET])
            if (
                (source < inputs or excited[source])
                and excited[target]
                and (target < inputs + outputs or heard[target])
                and (source != target or self_loops)
            ):
                copy_row(axons, row, axons, kept)
                kept += 1
        if kept == count:
            return count
        count = kept
