"""Networks on which simpler models fire other spikes than the transistors do."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.brian2_engine import Brian2Engine
from behavioral.model import Model
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.spikes_file import read_spikes
from behavioral.stimulus import Current, Stimulus
from circuits.calibrate.agreement import compare
from circuits.ngspice_engine import NgspiceEngine

FAULTS = Path(__file__).parents[2] / "data" / "faults"
US = 1e-6


def stored(name):
    network = Network.load(FAULTS / f"{name}.json")
    return network, read_spikes(FAULTS / f"{name}.csv", network.inputs)


def agreed(network, stimulus, duration, tolerance):
    """The transistors' counts, once both equation engines have given the same spikes."""
    measured = NgspiceEngine().run(network, stimulus, duration)
    fast = NumbaEngine().run(network, stimulus, duration)
    reference = Brian2Engine().run(network, stimulus, duration)
    for name in network.outputs:
        assert fast.spikes[name] == pytest.approx(measured.spikes[name], abs=tolerance)
        assert reference.spikes[name] == pytest.approx(fast.spikes[name], rel=1e-7)
    return [measured.counts[name] for name in network.outputs]


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("name", "duration", "count", "tolerance"),
    [
        ("gate_race", 10e-3, 2, 1 * US),
        ("slow_counter", 8.0, 2, 90 * US),
    ],
)
def test_the_equations_fire_as_the_transistors_do(name, duration, count, tolerance):
    assert agreed(*stored(name), duration, tolerance) == [count]


@pytest.mark.ngspice
def test_an_idle_inhibitory_synapse_loads_the_membrane_as_its_voltage_says():
    agreement = compare(*stored("idle_inhibitory"), 20e-3, NumbaEngine(), NgspiceEngine())
    assert agreement.model.counts["n"] == agreement.transistors.counts["n"] == 8
    # The seventh spike comes as a pulse ends, and a hair less charge leaves it to the next.
    assert agreement.matched("n", 25 * US)[0] >= 6


def test_a_pinned_grid_follows_the_events():
    network, stimulus = stored("idle_inhibitory")
    exact = NumbaEngine().run(network, stimulus, 6e-3).output_spikes
    gridded = replace(network, dt=10 * US), stimulus, 6e-3
    fast = NumbaEngine().run(*gridded).output_spikes
    assert len(exact) == 2
    assert fast == pytest.approx(exact, abs=90 * US)
    assert Brian2Engine().run(*gridded).output_spikes == pytest.approx(fast)


def gated(stages):
    """A timer allows a probe that the timer's own spike sends through buffers."""
    names = ["in", *(f"b{k}" for k in range(stages))]
    nodes = [Node("t", "timer", values={"capacitance": 20e-15}), Node("g", "gate")]
    axons = [Axon("in", "t", "start"), Axon(names[-1], "g", "probe")]
    return Network(
        [*nodes, *(Node(name, "buffer") for name in names[1:])],
        [*axons, *(Axon(names[k], names[k + 1], "start") for k in range(stages))],
        [Wire("t", "g", "allow")],
        outputs=["g", *names[-1:][:stages]],
    )


@pytest.mark.ngspice
def test_a_buffered_probe_does_not_see_the_timer_that_its_own_spike_starts():
    lone_then_pair = Stimulus({"in": np.array([100, 1000, 1200]) * US})
    assert agreed(gated(3), lone_then_pair, 1.3e-3, 1 * US) == [1, 3]


@pytest.mark.ngspice
@pytest.mark.parametrize(("lag", "count"), [(0.03 * US, 0), (0.5 * US, 1)])
def test_a_gate_heeds_a_timer_a_tenth_of_a_microsecond_after_its_start(lag, count):
    axons = [Axon("in", "t", "start"), Axon("late", "g", "probe")]
    network = replace(gated(0), axons=axons, inputs=["in", "late"])
    stimulus = Stimulus({"in": [100 * US], "late": [100 * US + lag]})
    assert agreed(network, stimulus, 200 * US, 1 * US) == [count]


BURSTS = np.array([100, 102, 106, 110, 300, 303, 310]) * US


@pytest.mark.ngspice
def test_input_spikes_that_overlap_are_one_pulse_and_a_timer_runs_from_its_end():
    network = gated(1)
    nodes = [*network.nodes, Node("d", "delay", values={"capacitance": 10e-15, "current": 4})]
    axons = [*network.axons, Axon("b0", "d", "start")]
    network = replace(network, nodes=nodes, axons=axons, outputs=["g", "b0", "d"])
    assert agreed(network, Stimulus({"in": BURSTS}), 500 * US, 1.5 * US) == [2, 3, 2]


def test_overlapping_spikes_merge_across_advances_and_in_batches():
    network, engine = gated(1), NumbaEngine()
    with engine.start(network) as run:
        parts = [run.advance(time + 2 * US, Stimulus({"in": [time]})) for time in BURSTS]
    assert sum(part.counts["b0"] for part in parts) == 3
    own = [Stimulus({"in": BURSTS[1:]}), Stimulus({"in": [200 * US]})]
    members = engine.run_batch(network, Stimulus({"in": BURSTS[:1]}), 1e-3, Batch(stimuli=own))
    assert members.count("b0").tolist() == [3, 2]


@pytest.mark.ngspice
@pytest.mark.parametrize(("weight", "count"), [(1.0, 5), (8.0, 35)])
def test_a_drive_beats_an_equal_leak_as_slowly_as_on_transistors(weight, count):
    nodes = [Node(cell, cell, values={"weight": weight}) for cell in ("drive", "leak")]
    wires = [Wire(node.name, "n", "mem") for node in nodes]
    network = Network([*nodes, Node("n", "neuron")], wires=wires, inputs=(), outputs=["n"])
    measured = NgspiceEngine().run(network, None, 0.3).output_spikes
    modelled = NumbaEngine().run(network, None, 0.3).output_spikes
    assert len(measured) == count
    # The rate is the difference of two currents that are within 2% of each other.
    assert modelled[:count] == pytest.approx(measured, rel=0.05)


def test_a_wired_current_fires_a_neuron_with_a_leaks_string_as_a_stimulus_does():
    source = Model(name="source", equations="i : amp (constant)", outputs={"current": "i"})
    nodes = [
        Node("n", "neuron", values={"capacitance": 140e-15}),
        Node("leak", "leak", values={"weight": 0.25}),
        Node("source", model="source", values={"i": 70e-12}),
    ]
    wires, ends = [Wire(n.name, "n", "mem") for n in nodes[1:]], {"inputs": (), "outputs": ["n"]}
    wired = NumbaEngine().run(
        Network(nodes, (), wires, models={"source": source}, **ends), None, 8e-3
    )
    stimulus = Stimulus(currents=[Current.constant("n", 70e-12)])
    closed = NumbaEngine().run(Network(nodes[:2], (), wires[:1], **ends), stimulus, 8e-3)
    assert len(closed.output_spikes) > 5
    assert wired.output_spikes == pytest.approx(closed.output_spikes, rel=3e-3)
