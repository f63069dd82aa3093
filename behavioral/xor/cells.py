"""The five-neuron circuit from calibrated cells, sized to decide with a handful of spikes.

An input neuron's leak cancels its current up to just below b, so that at x = b its first spike
comes half-way through the trial. A saturating synapse turns any rate above that into the same
steady current. A hidden neuron needs half a trial of that current, with no inhibition from the
other input, to fire. The output repeats it: one spike means HIGH.
"""

import math

import numpy as np

from behavioral.calibration import Calibration, calibration_for
from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.xor.classifier import TRAINING, Classifier, check_boundary
from behavioral.xor.task import EDGES, INPUTS, NEURONS, OUTPUT, Trial, random_inputs, wanted

DURATION_RANGE = 1e-3, 20e-3
# How far b lies above the leak. A smaller gap costs spikes and makes the corner at (b, b) sharper.
_GAP = 0.06
# Mismatch falls with the root of a weight, and the inputs' leaks set the boundary. A long trial
# takes lighter weights, which the largest neuron can hold.
_INPUT_LEAK, _EXCITATION = 32, 6
_RESTING_LEAK = 0.25
_RELAY_WEIGHT = 4.0
_INHIBITION = 1.15
"""As a multiple of the excitation. More would disturb the gate voltage that the leaks share."""
_HOLD = 0.6
"""The share of the trial for which a spike keeps a hidden neuron's synapse on."""
_RELAY_TIME = 100e-6
_RELAY_MARGIN = 1.5
"""The charge of one hidden spike, as a multiple of what fires the output."""
_WRONG_GAINS = np.array([0.92, 1.09])
_TRAINING_INPUTS = 8192


def design_on_cells(
    b: float = 0.45, duration: float = 1e-3, engine: Engine | None = None
) -> Classifier:
    """Size the circuit from the engine's calibration, then trim the gain on training inputs."""
    check_boundary(b)
    if not DURATION_RANGE[0] <= duration <= DURATION_RANGE[1]:
        raise InputError(
            f"duration must be from {DURATION_RANGE[0]:g} to {DURATION_RANGE[1]:g} s, "
            f"got {duration:g} s"
        )
    engine = engine or NumbaEngine()
    neuron = Network([Node(OUTPUT, "neuron")], inputs=())
    sized = _sized(b, duration, calibration_for(neuron, engine.calibration, engine.conditions))
    inputs = random_inputs(_TRAINING_INPUTS, TRAINING)
    # Errors grow in proportion to the boundary's distance on either side. Half-way between those
    # two slopes, a chip can be furthest off in either direction.
    errors = [
        np.sum((sized.counts(gain * inputs, engine) > 0) != wanted(inputs, b))
        for gain in _WRONG_GAINS
    ]
    gain = sized.input_gain / np.average(1 / _WRONG_GAINS, weights=errors[::-1])
    trial = Trial(sized.network, float(f"{gain:.5g}"), duration)
    return Classifier(trial, b, h=0.5, full_scale=1)


def _sized(b: float, duration: float, calibration: Calibration) -> Trial:
    def cell(name: str, kind: str, **knobs: float) -> Node:
        return Node(name, kind, values=knobs)

    def measured(node: Node) -> dict[str, float]:
        return calibration.parameters(node.cell or "", **node.values)

    half = (duration - _RELAY_TIME) / 2
    input_leak = _weight_that_fits("leak", _INPUT_LEAK, half * _GAP / (b - _GAP), calibration)
    excitation = _weight_that_fits("excitatory", _EXCITATION, half, calibration)
    leaks = {
        name: cell(f"leak_{name}", "leak", weight=input_leak if name in INPUTS else _RESTING_LEAK)
        for name in NEURONS
    }
    synapses = {}
    for source, target in EDGES:
        kind, weight, time = "excitatory", excitation, _HOLD * duration
        if target == OUTPUT:
            weight, time = _RELAY_WEIGHT, _RELAY_TIME
        elif (source, target) in (("n2", "n3"), ("n1", "n4")):
            kind, weight = "inhibitory", float(math.ceil(_INHIBITION * excitation))
        timing = calibration.timing_knobs(kind, time)
        synapses[source, target] = cell(f"{source}_{target}", kind, weight=weight, **timing)

    leak, resting = measured(leaks["n1"])["i_syn"], measured(leaks["n3"])["i_syn"]
    gain = leak / (b - _GAP)
    steady, relay = measured(synapses["n1", "n3"]), measured(synapses["n3", OUTPUT])
    charges = dict.fromkeys(NEURONS, steady["packet"] + (steady["i_syn"] - resting) * half)
    charges |= dict.fromkeys(INPUTS, gain * _GAP * half)
    charges[OUTPUT] = (relay["packet"] + (relay["i_syn"] - resting) * _RELAY_TIME) / _RELAY_MARGIN

    neurons, wires = [], []
    for name in NEURONS:
        attached = [leaks[name], *(node for edge, node in synapses.items() if edge[1] == name)]
        load = sum(measured(node)["c_load"] for node in attached)
        capacitance = _capacitance_for(charges[name], load, calibration)
        neurons.append(cell(name, "neuron", capacitance=capacitance))
        wires += [Wire(node.name, name, "mem") for node in attached]
    network = Network(
        nodes=[*neurons, *leaks.values(), *synapses.values()],
        axons=[Axon(source, node.name, "start") for (source, _), node in synapses.items()],
        wires=wires,
        inputs=(),
        outputs=(OUTPUT,),
    )
    return Trial(network, gain, duration)


def _weight_that_fits(cell: str, most: int, time: float, calibration: Calibration) -> float:
    """The largest whole weight whose current, in this time, moves no more than a neuron holds."""
    largest = calibration.declarations["neuron"].knobs["capacitance"].max
    charge = largest * calibration.parameters("neuron", capacitance=largest)["v_th"]
    return float(min(most, charge // (calibration.parameters(cell, weight=1.0)["i_syn"] * time)))


def _capacitance_for(charge: float, load: float, calibration: Calibration) -> float:
    """The neuron's knob at which this charge takes it, and its load, to the threshold."""
    knob = calibration.declarations["neuron"].knobs["capacitance"]
    choices = np.geomspace(knob.min, knob.max, 24)
    neurons = [calibration.parameters("neuron", capacitance=float(each)) for each in choices]
    charges = [(neuron["c_mem"] + load) * neuron["v_th"] for neuron in neurons]
    return float(f"{np.interp(charge, charges, choices):.4g}")
