"""Co-simulation against runs in which every cell is transistors."""

from itertools import pairwise

import numpy as np
import pytest

from behavioral.calibration import default_calibration
from behavioral.errors import InputError
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus
from circuits.cosim import CosimEngine
from circuits.ngspice_engine import NgspiceEngine
from circuits.partition import side_of, wired_group

pytestmark = pytest.mark.ngspice

KICK = Stimulus(currents=[Current.constant("soma", 1e-9, 10e-6, 60e-6)])
DURATION = 4.4e-3


@pytest.fixture(scope="module")
def loop():
    """A neuron, once kicked, excites itself through a delay, a buffer and a synapse."""
    sized = default_calibration().timing_knobs
    nodes = [
        Node("soma", "neuron", values={"capacitance": 60e-15}),
        Node("wait", "delay", values=sized("delay", 900e-6)),
        Node("relay", "buffer"),
        Node("synapse", "excitatory", values=sized("excitatory", 100e-6) | {"weight": 6}),
        Node("leak", "leak", values={"weight": 1}),
    ]
    path = ["soma", "wait", "relay", "synapse"]
    axons = [Axon(a, b, "start") for a, b in pairwise(path)]
    wires = [Wire("synapse", "soma", "mem"), Wire("leak", "soma", "mem")]
    return Network(nodes, axons, wires, inputs=(), outputs=["soma"])


@pytest.fixture(scope="module")
def truth(loop):
    return NgspiceEngine().run(loop, KICK, DURATION)


def test_wires_are_never_cut():
    window = design_window(1e-3, 2e-3)
    assert wired_group(window, ["early"]) == {"early", "late", "out"}
    with pytest.raises(InputError, match="no node 'absent'"):
        CosimEngine(transistors=["absent"]).run(window, None, 1e-3)


def test_the_sides_of_a_cut_are_networks(loop):
    side = side_of(loop, {"wait", "relay"})
    assert (side.inputs, side.outputs) == (("soma",), ("relay",))


@pytest.mark.parametrize("transistors", [["wait"], ["relay"], ["soma", "wait"], ["soma", "relay"]])
def test_a_feedback_loop_across_the_cut_agrees_with_transistors(loop, truth, transistors):
    recording = CosimEngine(transistors=transistors).run(loop, KICK, DURATION)
    assert truth.counts["wait"] >= 4
    for name in ("soma", "wait", "relay"):
        assert recording.spikes[name] == pytest.approx(truth.spikes[name], rel=0.03, abs=10e-6)


def test_no_spike_is_lost_or_doubled_at_a_pause_or_in_a_tight_loop():
    """The echo answers in no time at all, so the equations have no lead on ngspice."""
    lif = {"c_m": 1e-12, "charge": 1e-12, "v_rest": 0.0, "v_th": 0.5}
    network = Network(
        [Node("first", "buffer"), Node("echo", model="lif", values=lif), Node("second", "buffer")],
        [
            Axon("in", "first", "start"),
            Axon("first", "echo", "syn"),
            Axon("echo", "second", "start"),
        ],
        outputs=["second"],
    )
    times = np.cumsum(np.random.default_rng(0).uniform(12e-6, 60e-6, 12))
    pauses = [*(times + np.linspace(-0.2e-6, 0.4e-6, len(times))), 1e-3]
    with CosimEngine(transistors=["first", "second"]).start(network) as run:
        run.advance(0.0, Stimulus({"in": times}))
        recording = Recording.join([run.advance(pause) for pause in pauses])
    for name in network.node_index:
        assert recording.spikes[name] == pytest.approx(times, abs=1e-6)


def test_traces_currents_and_noise_reach_their_own_side(loop):
    noisy = KICK + Stimulus(noise=[Noise("soma", 1e-12, interval=1e-4)])
    recording = CosimEngine(transistors=["wait"]).run(
        loop, noisy, 0.3e-3, record=["soma.v", "wait.x"]
    )
    assert recording.times.shape == recording.traces["soma.v"].shape == (1000,)
    emptied = recording.times[np.argmax(recording.traces["wait.x"] < 0.45)]
    assert emptied == pytest.approx(recording.spikes["soma"][0], abs=2e-6)
    assert recording.traces["soma.v"].max() > 0.25
    assert recording.energy is None
    CosimEngine(transistors=["soma"]).run(loop, noisy, 0.1e-3)
