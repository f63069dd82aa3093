"""The calibrated cells as a few constants, and the sizing that kernel and network share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FULL_CHARGE = 1.4
"""The thresholds that a weight of 1 adds: surely one spike, and surely not two."""


class Margins(NamedTuple):
    """Shares by which a whole chip may lie to either side of the kernel's, mismatch apart."""

    load: float = 0.0
    threshold: float = 0.0
    duration: float = 0.0
    sinks: float = 0.0


class SynapsePhysics(NamedTuple):
    """One kind of synapse. Its weight is a whole number of units."""

    unit: float  # the current of one
    most_units: int
    load: float  # the capacitance that each adds to the membrane
    sigma: float  # of one unit's current


class CellPhysics(NamedTuple):
    """Time is in intervals, voltage in thresholds, and current in leaks."""

    membrane: float  # its capacitance, with the synapses' loads
    least_membrane: float  # what is left of it with the smallest neuron and no synapse
    shortest: float
    threshold: float
    knee: float
    z_reset: float
    latency: float
    refractory: float
    packet: float
    restart_lag: float  # a synapse that is started while it is on stays on this much longer
    excitatory: SynapsePhysics
    inhibitory: SynapsePhysics
    leak_sigma: float
    duration_sigma: float
    threshold_sigma: float
    bias_sigma: float  # of all the currents on a chip
    sink_sigma: float  # of all its sinks, against its sources
    fan_out: int
    normals: NDArray[np.float64]
    margins: Margins = Margins()
    self_loops: bool = True


def synapse_size(physics: CellPhysics, weight: float, length: float) -> tuple[float, int]:
    """The duration of an axon's synapse, and its units."""
    kind = physics.excitatory if weight > 0 else physics.inhibitory
    duration = physics.shortest + length * (1 - physics.shortest)
    # The leak drains `duration` meanwhile, and the packet is worth some time of the current.
    charge = abs(weight) * (FULL_CHARGE + duration)
    wanted = min(max(charge / (duration + physics.packet) / kind.unit, 1.0), kind.most_units)
    units = int(wanted + 0.5)
    # The time makes up for the rounding, so that a small mutation stays small.
    duration = (duration + physics.packet) * wanted / units - physics.packet
    return min(max(duration, physics.shortest), 1.0), units


def own_membrane(physics: CellPhysics, load: float) -> float:
    """A neuron's capacitor shrinks by its synapses' load, so that a weight keeps its meaning."""
    return max(physics.membrane - load, physics.least_membrane)
