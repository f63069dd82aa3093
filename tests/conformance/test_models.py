"""What networks of models do on the equation engines, against answers worked out by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.errors import InputError, RunawayError, SimulationError
from behavioral.model import Model
from behavioral.model.papers import LIF
from behavioral.network import Axon, Network, Node, Wire
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus

MS = 1e-3
# A 10 ms membrane that fires at 1 V, and gains w volts from a spike.
UNIT = {"c_m": 1e-2, "g_l": 1.0, "v_rest": 0.0, "v_th": 1.0, "charge": 1e-2}
INTEGRATED_LIF = replace(LIF, advance={}, next_crossing=None)

on_and_off_grid = pytest.mark.parametrize("dt", [None, 0.1 * MS], ids=["events", "grid"])


def lif(name, **values):
    return Node(name, model="lif", values=UNIT | values)


@pytest.mark.parametrize("model", [LIF, INTEGRATED_LIF], ids=["closed", "integrated"])
def test_firing_rate_and_refractory_time(equation_engine, model):
    network = Network([lif("a", t_ref=2 * MS)], models={"lif": model})
    stimulus = Stimulus(currents=[Current.constant("a", 1.5, start=MS, stop=45 * MS)])
    recording = equation_engine.run(network, stimulus, 3600.0)
    climb = 10 * MS * math.log(3)
    expected = MS + climb + (climb + 2 * MS) * np.arange(3)
    assert recording.spikes["a"] == pytest.approx(expected, rel=1e-6)
    assert recording.final["a.v"] == pytest.approx(0, abs=1e-6)


@on_and_off_grid
def test_simultaneous_arrivals_are_summed_before_the_threshold(equation_engine, dt):
    axons = [Axon("in", "a", "syn", 1.5), Axon("in", "a", "syn", -1.0), Axon("in", "b", "syn", 0.6)]
    network = Network([lif("a"), lif("b")], axons, dt=dt)
    recording = equation_engine.run(network, Stimulus({"in": [MS]}), 2 * MS)
    assert recording.counts == {"a": 0, "b": 0}
    assert recording.final["a.v"] == pytest.approx(0.5 * math.exp(-0.1))
    doubled = equation_engine.run(network, Stimulus({"in": [MS, MS]}), 2 * MS)
    assert doubled.spikes["b"] == pytest.approx([MS])


@on_and_off_grid
def test_a_refractory_neuron_ignores_input(equation_engine, dt):
    network = Network([lif("a", t_ref=2 * MS)], [Axon("in", "a", "syn", 2.0)], dt=dt)
    recording = equation_engine.run(network, Stimulus({"in": [MS, 2.9 * MS, 3.1 * MS]}), 6 * MS)
    assert recording.spikes["a"] == pytest.approx([MS, 3.1 * MS])


@on_and_off_grid
def test_no_spike_is_lost_to_a_reset(equation_engine, dt):
    network = Network([lif("a")], [Axon("in", "a", "syn", 2.0)], dt=dt)
    times = np.arange(1, 8) * 0.1 * MS
    assert equation_engine.run(network, Stimulus({"in": times}), MS).spikes["a"] == pytest.approx(
        times
    )


@on_and_off_grid
def test_latency_and_delay_add_up_with_no_lag(equation_engine, dt):
    names = [f"n{k}" for k in range(12)]
    axons = [Axon(a, b, "syn", 2.0, 0.3 * MS) for a, b in zip(["in", *names], names, strict=False)]
    models = {"lif": replace(LIF, latency="0.2*ms")}
    network = Network(
        [lif(name) for name in names], axons, outputs=names[-1:], dt=dt, models=models
    )
    with equation_engine.start(network, keep="outputs") as run:
        # The last crossing falls in the first stretch, and its spike in the second.
        before, after = run.advance(6.9 * MS, Stimulus({"in": [MS]})), run.advance(8 * MS)
    assert before.counts["n11"] == 0
    assert after.output_spikes == pytest.approx([7 * MS])
    assert list(after.spikes) == ["n11"]


LATCH = Model("latch", "on : 1", on_spike={"set": "on = w"}, outputs={"level": "2*on"})
SAMPLER = Model(
    "sampler",
    "seen : 1\nat_level : 1",
    inputs=("at_level",),
    on_spike={"look": "seen = 10*seen + at_level"},
)


@on_and_off_grid
def test_wires_sum_and_spikes_see_earlier_levels(equation_engine, dt):
    nodes = [Node("p", model="latch"), Node("q", model="latch"), Node("s", model="sampler")]
    axons = [Axon("in", "p", "set"), Axon("in", "q", "set", 3.0, MS), Axon("in", "s", "look")]
    wires = [Wire("p", "s", "at"), Wire("q", "s", "at")]
    network = Network(nodes, axons, wires, dt=dt, models={"latch": LATCH, "sampler": SAMPLER})
    recording = equation_engine.run(network, Stimulus({"in": [MS, 1.5 * MS, 4 * MS]}), 5 * MS)
    assert recording.final["s.seen"] == 28  # The digits 0, 2 and 8.


DEPRESSING = Model(
    "depressing",
    "dx/dt = (1 - x)/tau : 1\ntau : second (constant)",
    on_spike={"pre": "w *= x; x *= 0.5"},
    initial={"x": "1"},
    advance={"x": "1 + (x - 1)*exp(-elapsed/tau)"},
)


@on_and_off_grid
@pytest.mark.parametrize(
    "model", [DEPRESSING, replace(DEPRESSING, advance={})], ids=["closed", "ode"]
)
def test_a_synapse_with_state_scales_the_weight(equation_engine, dt, model):
    axon = Axon("in", "a", "syn", 0.4, MS, "depressing", {"tau": 5 * MS})
    network = Network([lif("a", g_l=0.0)], [axon], dt=dt, models={"depressing": model})
    recording = equation_engine.run(network, Stimulus({"in": [MS, 4 * MS]}), 6 * MS)
    assert recording.final["a.v"] == pytest.approx(0.4 * (2 - 0.5 * math.exp(-0.6)), rel=1e-6)


@on_and_off_grid
def test_given_noise_follows_its_recurrence(equation_engine, dt):
    step, normals = 0.2 * MS, np.random.default_rng(0).standard_normal((1, 20))
    shared = {"interval": step, "normals": normals, "start": step}
    noise = [
        Noise(["a"], 0.5, **shared),
        Noise(["b"], 0.5, "multiplicative", **shared),
        Noise(["c"], 30.0, "ou", theta=1000.0, **shared),
    ]
    network = Network([lif(name, g_l=0.0, v_th=1e3) for name in "abc"], dt=dt)
    stimulus = Stimulus(currents=[Current.constant("b", 2.0)], noise=noise)
    final = equation_engine.run(network, stimulus, 21 * step).final
    level, charge = 0.0, 0.0
    for normal in normals[0]:
        level = 0.8 * level + 30.0 * math.sqrt(step) * normal
        charge += level * step
    assert final["a.v"] == pytest.approx(0.5 * normals.sum() * step / 1e-2)
    assert final["b.v"] == pytest.approx((42 + normals.sum()) * step / 1e-2)
    assert final["c.v"] == pytest.approx(charge / 1e-2)


@on_and_off_grid
def test_seeded_noise_repeats_and_has_its_stated_size(equation_engine, dt):
    own, common = [f"own{k}" for k in range(300)], ["p", "q"]
    network = Network([lif(name, g_l=0.0, v_th=1e3) for name in own + common], dt=dt)
    noise = [Noise(own, 2.0, interval=0.1 * MS), Noise(common, 2.0, common=True, interval=0.1 * MS)]
    whole = equation_engine.run(network, Stimulus(noise=noise), 2.5 * MS, noise_seed=5).final
    other = equation_engine.run(network, Stimulus(noise=noise), 2.5 * MS, noise_seed=6).final
    with equation_engine.start(network, noise_seed=5) as run:
        run.advance(1.03 * MS, Stimulus(noise=noise))
        assert run.advance(2.5 * MS).final == pytest.approx(whole)
    assert whole["p.v"] == whole["q.v"] != other["p.v"]
    # 25 draws of 2 A for 0.1 ms into 10 mF; the sample of 300 is good to 4%.
    assert np.std([whole[f"{name}.v"] for name in own]) == pytest.approx(0.1, rel=0.15)


JITTERY = Model(
    "jittery",
    "x : 1\nnoise : 1 (constant)",
    on_spike={"kick": "x += noise*(3*randn() + 4*randn())"},
    defaults={"noise": 0.0},
)


@on_and_off_grid
def test_device_noise_is_off_until_asked_for(equation_engine, dt):
    names = [f"n{k}" for k in range(300)]
    nodes, axons = [Node(n, model="jittery") for n in names], [Axon("in", n, "kick") for n in names]
    network = Network(nodes, axons, dt=dt, models={"jittery": JITTERY})
    quiet, noisy = (
        equation_engine.run(network, Stimulus({"in": [0.1 * MS]}), MS, device_noise=on).final
        for on in (False, True)
    )
    assert set(quiet.values()) == {0.0}
    assert np.std(list(noisy.values())) == pytest.approx(5.0, rel=0.15)


@on_and_off_grid
def test_later_currents_replace_earlier_ones(equation_engine, dt):
    network = Network([lif(name, g_l=0.0) for name in "ab"], dt=dt)
    with equation_engine.start(network, record=["a.v"], sample_interval=MS) as run:
        first = run.advance(2 * MS, Stimulus(currents=[Current.constant(n, 1.0) for n in "ab"]))
        second = run.advance(5 * MS, Stimulus(currents=[Current.constant("a", -2.0, 3 * MS)]))
        with pytest.raises(InputError, match="before"):
            run.advance(6 * MS, Stimulus({"in": [4 * MS]}))
    joined = Recording.join([first, second])
    assert joined.traces["a.v"] == pytest.approx([0.1, 0.2, 0.2, 0.0, -0.2], abs=1e-12)
    assert joined.final["b.v"] == pytest.approx(0.5)


@on_and_off_grid
def test_a_batch_varies_everything_it_names(equation_engine, dt):
    axon = Axon("in", "a", "syn", 1.0, 0.0, "depressing", {"tau": MS})
    network = Network(
        [lif("a", g_l=0.0, v_th=9.0)], [axon], dt=dt, models={"depressing": DEPRESSING}
    )
    batch = Batch(
        values={"a.c_m": [1e-2, 2e-2, 1e-2]},
        weights={0: [1.0, 2.0, 3.0]},
        delays={0: [0.0, MS, 4.5 * MS]},
        synapse_values={(0, "tau"): [MS, 2 * MS, MS]},
        currents={"a": [0.0, 1.0, 2.0]},
        stimuli=[Stimulus(), Stimulus({"in": [2 * MS]})],
        stimulus_index=[0, 1, 1],
    )
    result = equation_engine.run_batch(network, Stimulus({"in": [MS]}), 5 * MS, batch)
    assert result.final["a.v"] == pytest.approx([1.0, 2 - 0.5 * math.exp(-0.5) + 0.25, 1.0])


@on_and_off_grid
def test_a_runaway_is_an_error_alone_and_data_in_a_batch(equation_engine, dt):
    axons = [Axon("in", "a", "syn", 2.0), Axon("a", "a", "syn", 2.0, 0.1 * MS)]
    network, stimulus = Network([lif("a")], axons, dt=dt), Stimulus({"in": [MS]})
    with pytest.raises(RunawayError, match="max_spikes = 20"):
        equation_engine.run(network, stimulus, 10 * MS, max_spikes=20)
    batch = Batch(weights={1: [2.0, 0.0]})
    result = equation_engine.run_batch(network, stimulus, 10 * MS, batch, max_spikes=20)
    assert result.ok.tolist() == [False, True]
    assert result[1].counts == {"a": 1}
    with pytest.raises(SimulationError, match="member 0"):
        result[0]


def test_a_loop_with_no_delay_is_named(equation_engine):
    network = Network([lif("a")], [Axon("in", "a", "syn", 2.0), Axon("a", "a", "syn", 2.0)])
    with pytest.raises(RunawayError, match="'a' fires without end"):
        equation_engine.run(network, Stimulus({"in": [MS]}), 1.0)


def test_a_state_that_blows_up_is_named(equation_engine):
    model = Model("burst", "dx/dt = x**2/ms : 1", initial={"x": "1"})
    network = Network([Node("a", model="burst")], models={"burst": model})
    equation_engine.tolerance = 1e-3
    with pytest.raises(SimulationError, match="'a' cannot be integrated"):
        equation_engine.run(network, None, 1.0)


def test_a_model_that_no_engine_has_seen(equation_engine):
    """A quadratic neuron, whose variables bear names that Python or Brian2 use themselves."""
    model = Model(
        "quadratic",
        "drow/dt = (row**2 + i)/name : 1\ni : 1 (constant)\nname : second (constant)",
        threshold="row > 5 and not row > 1e6",
        reset="op = -1; row = 2*op",
    )
    network = Network([Node("a", model="q", values={"i": 1, "name": MS})], models={"q": model})
    first, period = math.atan(5) * MS, (math.atan(5) + math.atan(2)) * MS
    recording = equation_engine.run(network, None, 5 * MS)
    assert recording.spikes["a"] == pytest.approx([first, first + period], rel=1e-5)
