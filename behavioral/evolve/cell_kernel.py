"""Event kernel that screens candidate networks of cells.

Building a Network for each of a million candidates would cost far more than running it. This
kernel takes the genome itself, and runs a plainer neuron than the calibrated one: its loads are
constant, and each cell's parameters are reduced to a few constants. No reported figure comes
from it.

The units are those of CellPhysics. With sinks that follow
I*(1 - exp(-v/u)), z = exp(v/u) obeys dz/dt = growth*z + inflow.
"""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from behavioral.evolve.cell_physics import CellPhysics, own_membrane, synapse_size
from behavioral.evolve.genome import LENGTH, SOURCE, TARGET, WEIGHT, Axons
from behavioral.evolve.scoring import Race, Tally, slot_cost
from behavioral.jit.native import allocating, inlined, merged

INTERVALS_PER_CHIP = 8
_POSITION_MASK = 0xFFFF

register_jitable(synapse_size)
register_jitable(own_membrane)

_Z, _SINCE, _SOURCE, _SINK, _GAIN, _LEAK, _Z_TRIP = range(7)  # columns for neurons
_DURATION, _CURRENT, _FLOWING = range(3)  # columns for axons
_DESIGNED_DURATION, _DESIGNED_CURRENT, _CURRENT_SIGMA = range(3)  # columns for their sizes
_EXCITATORY_LOAD, _INHIBITORY_LOAD = range(2)


@merged
def _size(physics: CellPhysics, axons: Axons, sizes: Axons, loads: Axons) -> None:
    for axon in range(len(axons)):
        weight = axons[axon, WEIGHT]
        kind = physics.excitatory if weight > 0 else physics.inhibitory
        duration, units = synapse_size(physics, weight, axons[axon, LENGTH])
        sizes[axon, _DESIGNED_DURATION] = duration
        sizes[axon, _DESIGNED_CURRENT] = units * kind.unit
        sizes[axon, _CURRENT_SIGMA] = kind.sigma / np.sqrt(units)
        column = _EXCITATORY_LOAD if weight > 0 else _INHIBITORY_LOAD
        loads[int(axons[axon, TARGET]), column] += units * kind.load


@inlined
def _side(chip: int, bit: int) -> int:
    return 2 * (chip >> bit & 1) - 1


@merged
def _new_chip(
    physics: CellPhysics,
    chip: int,
    axons: Axons,
    sizes: Axons,
    loads: Axons,
    synapses: Axons,
    membranes: Axons,
) -> None:
    """Draw every cell. Draws are keyed on the neurons, so parent and child get the same chip."""
    normals, size = physics.normals, len(physics.normals)
    base = chip * 1021
    # Sixteen chips in a row visit every corner of the margins.
    doubt = physics.margins.load * _side(chip, 0)
    higher = physics.margins.threshold * _side(chip, 1)
    longer = physics.margins.duration * _side(chip, 2)
    stronger = physics.margins.sinks * _side(chip, 3)
    bias = physics.bias_sigma * normals[base % size]
    sinks = bias + stronger + physics.sink_sigma * normals[(base + 1) % size]
    for neuron in range(len(membranes)):
        draw = base + 2 * neuron + 2
        leak = np.exp(sinks + physics.leak_sigma * normals[draw % size])
        membranes[neuron, _SINK] += leak - membranes[neuron, _LEAK]
        membranes[neuron, _LEAK] = leak
        offset = higher + physics.threshold_sigma * normals[(draw + 1) % size]
        membranes[neuron, _Z_TRIP] = np.exp((physics.threshold + offset) / physics.knee)
        load = loads[neuron, _EXCITATORY_LOAD] + loads[neuron, _INHIBITORY_LOAD]
        farads = own_membrane(physics, load) + load + doubt * loads[neuron, _INHIBITORY_LOAD]
        membranes[neuron, _GAIN] = 1 / (farads * physics.knee)
    for axon in range(len(axons)):
        draw = base + 64 * (int(axons[axon, SOURCE]) + 1) + 2 * int(axons[axon, TARGET])
        stretch = longer + physics.duration_sigma * normals[draw % size] - bias
        synapses[axon, _DURATION] = sizes[axon, _DESIGNED_DURATION] * np.exp(stretch)
        error = sizes[axon, _CURRENT_SIGMA] * normals[(draw + 1) % size]
        error += bias if axons[axon, WEIGHT] > 0 else sinks
        synapses[axon, _CURRENT] = sizes[axon, _DESIGNED_CURRENT] * np.exp(error)


@allocating
def _retime(
    membranes: Axons, neuron: int, now: float, source: float, sink: float, packet: float
) -> float:
    """Bring a neuron up to `now`, change its currents, and return when it will next fire."""
    z, gain = membranes[neuron, _Z], membranes[neuron, _GAIN]
    elapsed = now - membranes[neuron, _SINCE]
    growth = gain * (membranes[neuron, _SOURCE] - membranes[neuron, _SINK]) + 1e-9
    if elapsed > 0:
        z += (z + gain * membranes[neuron, _SINK] / growth) * (np.exp(growth * elapsed) - 1)
        membranes[neuron, _SINCE] = now
    if packet:
        z *= np.exp(gain * packet)
    membranes[neuron, _Z] = z
    membranes[neuron, _SOURCE] += source
    membranes[neuron, _SINK] += sink
    if z >= membranes[neuron, _Z_TRIP]:
        return membranes[neuron, _SINCE]
    growth = gain * (membranes[neuron, _SOURCE] - membranes[neuron, _SINK]) + 1e-9
    inflow = gain * membranes[neuron, _SINK]
    at_trip = growth * membranes[neuron, _Z_TRIP] + inflow
    if at_trip <= 0:
        return np.inf
    return membranes[neuron, _SINCE] + np.log(at_trip / (growth * z + inflow)) / growth


@merged
def _soonest(due: NDArray[np.float64]) -> tuple[int, float]:
    """The position and value of the least time, found without a branch.

    Positive floats order as their bits do, so the position can ride in the lowest ones.
    """
    bits = due.view(np.int64)
    least = np.iinfo(np.int64).max
    for position in range(len(bits)):
        least = min(least, bits[position] & ~_POSITION_MASK | position)
    return least & _POSITION_MASK, due[least & _POSITION_MASK]


@allocating
def run_cells(
    physics: CellPhysics, axons: Axons, neurons: int, race: Race, tally: Tally
) -> tuple[int, int]:
    """Return the intervals completed and the spikes fired."""
    inputs, targets, restarts, excess_cost, spike_cost, spike_limit, allowed = race
    counts, costs, _ = tally
    intervals, input_count = inputs.shape
    output_count = targets.shape[1]
    fan_out = np.zeros(neurons, np.int64)
    used = input_count + output_count
    for axon in range(len(axons)):
        origin = int(axons[axon, SOURCE])
        used = max(used, origin + 1, int(axons[axon, TARGET]) + 1)
        fan_out[origin] += 1
        if fan_out[origin] > physics.fan_out:
            return 0, 0
    membranes, synapses = np.zeros((used, 7)), np.zeros((len(axons), 3))
    sizes, loads = np.zeros((len(axons), 3)), np.zeros((used, 2))
    _size(physics, axons, sizes, loads)
    fired = np.zeros(used, np.int64)
    # When each neuron's spike reaches its axon, when it crosses, and when each synapse ends.
    due = np.full(2 * used + len(axons), np.inf)
    spikes, cost, restart = 0, 0.0, 0

    for interval in range(intervals):
        from_rest = interval == 0 or interval == restarts[restart]
        if from_rest:
            restart += interval == restarts[restart]
            due.fill(np.inf)
            synapses.fill(0.0)
            membranes.fill(0.0)
            for neuron in range(used):
                membranes[neuron, _Z], membranes[neuron, _SINCE] = 1.0, interval
        if from_rest or (len(physics.normals) > 1 and interval % INTERVALS_PER_CHIP == 0):
            for neuron in range(input_count, used):
                _retime(membranes, neuron, float(interval), 0.0, 0.0, 0.0)
            chip = interval // INTERVALS_PER_CHIP
            _new_chip(physics, chip, axons, sizes, loads, synapses, membranes)
            for neuron in range(input_count, used):
                due[used + neuron] = _retime(membranes, neuron, float(interval), 0.0, 0.0, 0.0)
        for neuron in range(input_count):
            if inputs[interval, neuron]:
                due[neuron] = interval

        while spikes <= spike_limit * (interval + 2):
            event, now = _soonest(due)
            if now >= interval + 1:
                break
            due[event] = np.inf
            if event < used:
                spikes += 1
                fired[event] += 1
                for axon in range(len(axons)):
                    if axons[axon, SOURCE] != event:
                        continue
                    lag = physics.restart_lag * (synapses[axon, _FLOWING] != 0)
                    due[2 * used + axon] = now + synapses[axon, _DURATION] + lag
                    if synapses[axon, _FLOWING] == 0:
                        target, current = int(axons[axon, TARGET]), synapses[axon, _CURRENT]
                        synapses[axon, _FLOWING] = current
                        source = current * (axons[axon, WEIGHT] > 0)
                        due[used + target] = _retime(
                            membranes,
                            target,
                            now,
                            source,
                            current - source,
                            source * physics.packet,
                        )
            elif event < 2 * used:
                neuron = event - used
                due[neuron] = min(due[neuron], now + physics.latency)
                membranes[neuron, _Z] = physics.z_reset
                membranes[neuron, _SINCE] = now + physics.refractory
                due[event] = _retime(membranes, neuron, now, 0.0, 0.0, 0.0)
            else:
                axon = event - 2 * used
                target, current = int(axons[axon, TARGET]), synapses[axon, _FLOWING]
                synapses[axon, _FLOWING] = 0.0
                source = current * (axons[axon, WEIGHT] > 0)
                due[used + target] = _retime(membranes, target, now, -source, source - current, 0.0)

        for output in range(output_count):
            count = fired[input_count + output]
            fired[input_count + output] = 0
            counts[interval, output] = count
            cost += slot_cost(count, targets[interval, output], excess_cost)
        costs[interval] = cost + spike_cost * spikes
        if costs[interval] > allowed[interval] or spikes > spike_limit * (interval + 2):
            return interval, spikes
    return intervals, spikes
