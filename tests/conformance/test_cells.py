"""What networks of cells do, on transistors and on equations alike."""

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import default_calibration, to_models
from behavioral.errors import InputError
from behavioral.network import Axon, Network, Node, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Current, Stimulus

US = 1e-6


def timed(name, cell, seconds, **knobs):
    return Node(name, cell, values=default_calibration().timing_knobs(cell, seconds) | knobs)


def delays():
    nodes = [timed("first", "delay", 200 * US), timed("second", "delay", 300 * US)]
    axons = [Axon("in", "first", "start"), Axon("first", "second", "start")]
    return Network(nodes, axons, outputs=["second"])


def window():
    nodes = [timed("early", "timer", 200 * US), timed("late", "timer", 400 * US), Node("g", "gate")]
    axons = [Axon("in", "early", "start"), Axon("in", "late", "start"), Axon("in", "g", "probe")]
    wires = [Wire("early", "g", "veto"), Wire("late", "g", "allow")]
    return Network(nodes, axons, wires, outputs=["g"])


def neuron(*sources):
    nodes = [*sources, Node("n", "neuron", values={"capacitance": 200e-15})]
    axons = [Axon(node.name + "_in", node.name, "start") for node in sources if node.cell != "leak"]
    wires = [Wire(node.name, "n", "mem") for node in sources]
    return Network(nodes, axons, wires, [axon.source for axon in axons], ["n"])


def spikes(*microseconds, name="in"):
    return Stimulus({name: np.array(microseconds) * US})


def run(contestant, network, stimulus, microseconds, **options):
    return contestant.build(network).run(network, stimulus, microseconds * US, **options)


def test_a_network_at_rest_stays_silent(contestant):
    assert set(run(contestant, window(), spikes(), 2000).counts.values()) == {0}


def test_delays_add_up_along_axons(contestant):
    recording = run(contestant, delays(), spikes(20), 600)
    assert recording.spikes["first"] == contestant.near([220 * US])
    assert recording.output_spikes == contestant.near([520 * US])


def test_a_new_start_restarts_a_delay(contestant):
    recording = run(contestant, delays(), spikes(20, 150), 450)
    lag = default_calibration().parameters("delay", **delays().node("first").values)["t_restart"]
    assert 5 * US < lag < 25 * US
    assert recording.spikes["first"] == contestant.near([350 * US + lag])


def test_a_gate_sees_its_timers_as_they_were_before_the_spike(contestant):
    # Intervals: none, too short, inside the window twice, too long.
    recording = run(contestant, window(), spikes(20, 120, 420, 720, 1320), 1400)
    assert recording.output_spikes == pytest.approx([420 * US, 720 * US], abs=3 * US)


def test_a_current_charges_a_neuron_at_the_rate_of_its_capacitance(contestant):
    amps, values = 200e-12, default_calibration().parameters("neuron", capacitance=200e-15)
    stimulus = Stimulus(currents=[Current.constant("n", amps, start=50 * US)])
    recording = run(contestant, neuron(), stimulus, 600, record=["n.v"], sample_interval=50 * US)
    assert recording.times == pytest.approx(np.arange(1, 13) * 50 * US)
    slope = (recording.traces["n.v"][3] - recording.traces["n.v"][1]) / (100 * US)
    assert slope == pytest.approx(amps / values["c_mem"], rel=0.05)
    first = 50 * US + values["c_mem"] * values["v_th"] / amps + values["t_latency"]
    assert recording.output_spikes == pytest.approx([first], rel=0.04)


@pytest.mark.parametrize(("inhibited", "fires"), [(False, True), (True, False)])
def test_inhibition_cancels_excitation(contestant, inhibited, fires):
    network = neuron(
        timed("up", "excitatory", 500 * US, weight=6.0),
        timed("down", "inhibitory", 700 * US, weight=8.0),
        Node("leak", "leak", values={"weight": 1.0}),
    )
    stimulus = Stimulus({"up_in": [40 * US], "down_in": [20 * US] * inhibited})
    assert (run(contestant, network, stimulus, 800).counts["n"] > 0) == fires


def test_advancing_in_stretches_equals_one_run(contestant):
    network = delays()
    whole = run(contestant, network, spikes(20, 400), 1000)
    with contestant.build(network).start(network) as resumable:
        parts = [
            resumable.advance(100 * US, spikes(20)),
            resumable.advance(300 * US, spikes(400)),
            resumable.advance(1000 * US),
        ]
    assert [part.counts["first"] for part in parts] == [0, 1, 1]
    assert Recording.join(parts).output_spikes == pytest.approx(whole.output_spikes, rel=2e-3)
    assert len(whole.output_spikes) == 2


def test_a_batch_equals_its_members_run_alone(contestant):
    network = delays()
    capacitance = network.node("second").values["capacitance"]
    batch = Batch(values={"second.capacitance": [capacitance, 1.3 * capacitance]})
    engine = contestant.build(network)
    result = engine.run_batch(network, spikes(20), 700 * US, batch, keep="outputs")
    alone = engine.run(batch.network_of(1, network), spikes(20), 700 * US)
    assert result.count("second").tolist() == [1, 1]
    assert result[1].output_spikes == pytest.approx(alone.output_spikes, rel=1e-6)
    assert result[1].output_spikes[0] > result[0].output_spikes[0] + 10 * US


def test_a_mismatch_seed_names_the_same_devices_on_every_engine(contestant):
    network = delays()
    durations = {
        seed: sum(node.values["duration"] for node in to_models(network, mismatch_seed=seed).nodes)
        for seed in range(100)
    }
    seed = max(durations, key=durations.__getitem__)
    assert durations[seed] > 1.04 * 500 * US
    recording = run(contestant, network, spikes(20), 700, mismatch_seed=seed)
    assert recording.output_spikes == pytest.approx([20 * US + durations[seed]], rel=0.02)


def test_a_batch_of_mismatch_seeds_equals_those_seeds_run_alone(equation_engine):
    batch = Batch(mismatch_seeds=[3, 8])
    result = equation_engine.run_batch(delays(), spikes(20), 700 * US, batch)
    alone = equation_engine.run(delays(), spikes(20), 700 * US, mismatch_seed=8)
    assert result[1].output_spikes == pytest.approx(alone.output_spikes, rel=1e-12)
    assert result[0].output_spikes != pytest.approx(alone.output_spikes, rel=1e-4)


def test_a_wrong_name_is_refused(contestant):
    with pytest.raises(InputError, match="rise"):
        run(contestant, delays(), spikes(20, name="rise"), 100)
    with pytest.raises(InputError, match="charge"):
        run(contestant, delays(), spikes(20), 100, record=["first.charge"])
