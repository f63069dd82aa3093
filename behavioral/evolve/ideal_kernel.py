"""Event kernel of the ideal neuron, which has no dynamics between spikes.

A pending arrival is one integer, (tick, target, axon), so comparing two is one instruction and
simultaneous arrivals at a neuron are adjacent. The queue is a sorted array: a spike merges its
neuron's presorted axons into it from the back, which beats a heap at these sizes.
"""

import numpy as np
from numpy.typing import NDArray

from behavioral.evolve.genome import LENGTH, SOURCE, TARGET, WEIGHT, Axons
from behavioral.evolve.ideal import FLOOR, INTERVAL, REFRACTORY, THRESHOLD, IdealPhysics
from behavioral.evolve.scoring import Race, Tally, slot_cost
from behavioral.jit.native import allocating, merged

TICKS = 10**9  # per interval; whole numbers keep arrivals on a boundary exact
_REFRACTORY_TICKS = round(TICKS * REFRACTORY / INTERVAL)
_MOST_SPIKES = round(INTERVAL / REFRACTORY) + 1  # of one neuron in one interval
_AXON_BITS, _TARGET_BITS = 16, 8
_TIME_SHIFT = _AXON_BITS + _TARGET_BITS


@merged
def _sorted_arrivals(axons: Axons, neurons: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each neuron's arrivals, soonest first, for a spike at time zero; and where each begins."""
    first = np.zeros(neurons + 2, np.int64)
    for axon in range(len(axons)):
        first[int(axons[axon, SOURCE]) + 2] += 1
    for neuron in range(neurons):
        first[neuron + 2] += first[neuron + 1]
    arrivals = np.empty(len(axons), np.int64)
    for axon in range(len(axons)):
        source = int(axons[axon, SOURCE])
        ticks = max(1, int(axons[axon, LENGTH] * TICKS + 0.5))
        arrivals[first[source + 1]] = (
            ticks << _TIME_SHIFT | int(axons[axon, TARGET]) << _AXON_BITS | axon
        )
        first[source + 1] += 1
    for neuron in range(neurons):
        for unsorted in range(first[neuron] + 1, first[neuron + 1]):
            arrival, place = arrivals[unsorted], unsorted
            while place > first[neuron] and arrivals[place - 1] > arrival:
                arrivals[place] = arrivals[place - 1]
                place -= 1
            arrivals[place] = arrival
    return arrivals, first


@allocating
def run_ideal(
    physics: IdealPhysics, axons: Axons, neurons: int, race: Race, tally: Tally
) -> tuple[int, int]:
    """Return the intervals completed and the spikes fired."""
    inputs, targets, restarts, excess_cost, spike_cost, spike_limit, allowed = race
    counts, costs, raster = tally
    intervals, input_count = inputs.shape
    output_count = targets.shape[1]
    arrivals, first = _sorted_arrivals(axons, neurons)
    stimulus = len(axons)
    weights = np.ones(stimulus + 1)
    for axon in range(stimulus):
        weights[axon] = axons[axon, WEIGHT]
    potential = np.zeros(neurons)
    ready_at = np.zeros(neurons, np.int64)
    fired = np.zeros(neurons, np.int32)
    # Unsigned indices spare Numba its check for negative ones.
    u = np.uint64
    queue = np.empty(2 * _MOST_SPIKES * stimulus + input_count + 2, np.int64)
    never = np.iinfo(np.int64).max
    boundary = (TICKS + 1) << _TIME_SHIFT
    tail, spikes, cost, restart = input_count + 1, 0, 0.0, 0

    for interval in range(intervals):
        head = input_count + 1
        if interval == restarts[u(restart)]:
            tail, restart = head, restart + 1
            for index in range(neurons):
                potential[index], ready_at[index] = 0.0, 0
        for channel in range(input_count - 1, -1, -1):
            queue[u(head - 1)] = channel << _AXON_BITS | stimulus
            head -= inputs[u(interval), u(channel)]
        queue[u(tail)] = never
        start = interval * TICKS

        while queue[u(head)] < boundary:
            arrival = queue[u(head)]
            head += 1
            neuron = u(arrival >> _AXON_BITS & (1 << _TARGET_BITS) - 1)
            tick = arrival >> _TIME_SHIFT
            if start + tick < ready_at[neuron]:
                continue
            level = max(potential[neuron] + weights[u(arrival & (1 << _AXON_BITS) - 1)], FLOOR)
            potential[neuron] = level
            if level < THRESHOLD or queue[u(head)] >> _AXON_BITS == arrival >> _AXON_BITS:
                continue
            potential[neuron] = 0.0
            ready_at[neuron] = start + tick + _REFRACTORY_TICKS
            fired[neuron] += 1
            if spikes < len(raster):
                raster[spikes, 0] = interval + tick / TICKS
                raster[spikes, 1] = neuron
            spikes += 1

            # The arrival just taken precedes all new ones, so it ends the merge.
            now = tick << _TIME_SHIFT
            lowest, new = first[neuron], first[neuron + u(1)] - 1
            old = tail - 1
            tail += new - lowest + 1
            queue[u(tail)] = never
            place = tail - 1
            while new >= lowest:
                queued, fresh = queue[u(old)], now + arrivals[u(new)]
                queue[u(place)] = max(queued, fresh)
                place -= 1
                old -= queued > fresh
                new -= queued <= fresh

        for output in range(output_count):
            count = fired[u(input_count + output)]
            fired[u(input_count + output)] = 0
            counts[u(interval), u(output)] = count
            cost += slot_cost(count, targets[u(interval), u(output)], excess_cost)
        total = cost + spike_cost * spikes
        costs[u(interval)] = total
        if total > allowed[u(interval)] or spikes > spike_limit * (interval + 2):
            return interval, spikes

        pending = tail - head  # head has passed the room kept for inputs
        for index in range(pending):
            queue[u(input_count + 1 + index)] = queue[u(head + index)] - (TICKS << _TIME_SHIFT)
        tail = input_count + 1 + pending
    return intervals, spikes
