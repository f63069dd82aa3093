from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from behavioral.batch import Batch
from behavioral.brian2_engine import Brian2Engine
from behavioral.engine import RunOptions
from behavioral.engine.instances import Instances
from behavioral.errors import InputError, RunawayError
from behavioral.model import Model
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.numba_engine.grid.layout import Layout
from behavioral.recording import Recording
from behavioral.stimulus import Current, Stimulus
from behavioral.xor.circuit import Circuit
from behavioral.xor.models import TSODYKS

DT, DURATION = 1e-4, 0.05

# Linear, with a variable that follows a held one, a wired input and a latency.
ADAPTING = Model(
    "adapting",
    """dv/dt = (drive + gate_on/2 + i_in/pA - v - a)/tau : 1 (unless refractory)
    da/dt = (v/2 - a)/(7*ms) : 1
    headroom = 1 - v : 1
    i_in : amp
    gate_on : 1
    drive : 1 (constant)
    tau : second (constant)
    lag : second (constant)""",
    inputs=("i_in", "gate_on"),
    current_input="i_in",
    on_spike={"syn": "v += w"},
    threshold="v > 1",
    reset="v = 0; a += 0.1",
    refractory="0.7*ms",
    latency="lag",
    defaults={"drive": 0.0, "tau": 3e-3, "lag": 0.0},
)
# Not linear, and with a level for wires.
TOGGLING = Model(
    "toggling",
    """dv/dt = (drive + v**2)/tau : 1
    on : 1
    drive : 1 (constant)
    tau : second (constant)
    noise : 1 (constant)""",
    on_spike={"syn": "v += w + noise*randn()"},
    threshold="v > 2",
    reset="v = -1; on = 1 - on",
    outputs={"on": "on"},
    initial={"v": "noise*randn()/10"},
    defaults={"drive": 0.5, "tau": 3e-3, "noise": 0.0},
)
MODELS = {model.name: model for model in (ADAPTING, TOGGLING, TSODYKS)}


def random_case(seed):
    random = np.random.default_rng(seed)
    adapting, toggling = [f"a{k}" for k in range(4)], ["b0", "b1"]
    lags = random.integers(0, 4, 4) * 3 * DT
    nodes = [
        Node(name, model="adapting", values={"drive": random.uniform(1.5, 3), "lag": lag})
        for name, lag in zip(adapting, lags, strict=True)
    ]
    nodes[1:1] = [Node(n, model="toggling", values={"drive": random.random()}) for n in toggling]
    sources, targets = ["in", *adapting, *toggling], adapting + toggling
    axons = [
        Axon(source, str(target), "syn", random.normal(0.1, 0.3), random.integers(0, 30) * DT)
        for source in sources
        for target in random.choice(targets, 2, replace=False)
    ]
    axons[::3] = [replace(axon, synapse="tsodyks") for axon in axons[::3]]
    wires = [Wire(source, str(random.choice(adapting)), "gate") for source in toggling * 2]
    stimulus = Stimulus(
        {"in": random.choice(500, 12, replace=False) * DT},
        [Current("a0", [0.0101, 0.0302], [1e-12, -0.5e-12]), Current.constant("a0", 0.2e-12)],
    )
    return Network(nodes, axons, wires, outputs=["a0"], dt=DT, models=MODELS), stimulus


def assert_same(ours, theirs):
    assert sum(theirs.counts.values()) > 20
    assert ours.counts == theirs.counts
    for name, times in theirs.spikes.items():
        np.testing.assert_allclose(ours.spikes[name], times, rtol=1e-12)
    for key, values in theirs.traces.items():
        np.testing.assert_allclose(ours.traces[key], values, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_random_networks_match_brian2(seed):
    network, stimulus = random_case(seed)
    ours, theirs = (
        engine.run(network, stimulus, DURATION, record=["a0.headroom", "a1.a", "b0.v"])
        for engine in (NumbaEngine(), Brian2Engine())
    )
    assert_same(ours, theirs)


@pytest.mark.parametrize("seed", range(5))
def test_a_run_can_be_paused_and_copied(seed):
    network, stimulus = random_case(seed)
    options = {"record": ["b0.v"], "device_noise": True, "noise_seed": seed}
    whole = NumbaEngine().run(network, stimulus, DURATION, **options)
    run = NumbaEngine().start(network, **options)
    parts = [run.advance(0.001, stimulus)]
    for until in [*np.sort(np.random.default_rng(seed).uniform(0.001, DURATION, 30)), DURATION]:
        run.copy().advance(DURATION, Stimulus({"in": [until]}))
        run = run.copy()
        parts.append(run.advance(until))
    assert_same(Recording.join(parts), whole)


@pytest.mark.parametrize(("size", "threads"), [(3, 1), (70, 3)])
def test_a_member_of_a_batch_equals_its_single_run(size, threads):
    network, stimulus = random_case(7)
    random = np.random.default_rng(size)
    batch = Batch(
        values={"a2.tau": random.uniform(1e-3, 7e-3, size), "b1.drive": random.random(size)},
        weights={1: random.normal(size=size)},
        delays={0: random.uniform(0, 0.01, size), 4: random.uniform(0, 0.01, size)},
        synapse_values={(3, "use_step"): random.random(size)},
        currents={"a3": random.normal(0, 1e-12, size)},
        stimuli=[
            Stimulus({"in": [0.02]}),
            Stimulus(currents=[Current.constant("a0", 1e-12, 0.02)]),
        ],
        stimulus_index=random.integers(0, 2, size),
    )
    options = {"record": ["a2.v"], "sample_interval": 2.5 * DT, "device_noise": True}
    engine = NumbaEngine(threads=threads)
    together = engine.run_batch(network, stimulus, DURATION, batch, **options)
    for k in range(size - 1, -1, -2):
        own = batch.network_of(k, network), batch.stimulus_of(k, stimulus)
        assert_same(together[k], engine.run(*own, DURATION, noise_seed=k, **options))


def without_coupling(dt):
    network, _ = random_case(0)
    axons = [replace(axon, weight=0.0) for axon in network.axons]
    nodes = [replace(node, values={"drive": 0.9}) for node in network.nodes]
    return replace(network, nodes=nodes, axons=axons, wires=(), dt=dt)


def test_linear_models_are_exact_and_others_fourth_order():
    steps, end = np.array([5e-5, 2.5e-5, 1.25e-5]), 3e-3
    finals = [NumbaEngine().run(without_coupling(dt), None, end).final for dt in steps]
    errors = [abs(final["b0.v"] - 0.9**0.5 * np.tan(0.9**0.5)) for final in finals]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(4, abs=0.3)

    def slopes(_, state):
        return (0.9 - state.sum()) / 3e-3, (state[0] / 2 - state[1]) / 7e-3

    exact = solve_ivp(slopes, (0, end), [0, 0], "DOP853", rtol=1e-13, atol=1e-15).y[0, -1]
    one_step = NumbaEngine().run(without_coupling(end), None, end).final
    assert one_step["a0.v"] == pytest.approx(exact, rel=1e-11)


def test_device_noise_is_standard_normal():
    network = without_coupling(DT)
    result = NumbaEngine().run_batch(network, None, DT, Batch(size=4000), device_noise=True)
    assert result.final["b0.v"].std() == pytest.approx(0.1, rel=0.05)
    assert abs(np.corrcoef(result.final["b0.v"], result.final["b1.v"])[0, 1]) < 0.06


def test_other_values_need_no_other_kernel():
    circuits = Circuit(), Circuit(tau_syn=10e-3, delay=3e-3, weight_gain=5e-12, dt=5e-5)
    first, second = (Layout(Instances(c.network()), RunOptions()).kernel for c in circuits)
    for circuit in circuits:
        replace(circuit, duration=0.01).trial().run([(0.5, 0.5)] * 9, keep="all", record=["n1.v"])
    assert first.advance is second.advance
    assert len(first.advance._entries) == 1


def test_failed_members_are_data_and_single_runs_raise():
    network = without_coupling(DT)
    batch = Batch(values={"a0.drive": [0.9, 1e3, 0.9], "a1.tau": [3e-3, 3e-3, 0.0]})
    result = NumbaEngine().run_batch(network, None, DURATION, batch, max_spikes=40)
    assert result.ok.tolist() == [True, False, False]
    assert "runaway" in result.failures[1] and "a1.v is not finite" in result.failures[2]
    with pytest.raises(RunawayError):
        NumbaEngine().run(batch.network_of(1, network), None, DURATION, max_spikes=40)


def test_sizes_past_the_limits_are_refused():
    network = without_coupling(DT)
    with pytest.raises(InputError, match="limit"):
        NumbaEngine().run(network, None, 1e9)


def test_delays_of_any_length_arrive_on_their_step():
    network = without_coupling(DT)
    steps = np.array([1, 1023, 1024, 1025, 5000, 1e30])
    batch = Batch(weights={0: np.full(6, 9.0)}, delays={0: steps * DT})
    relay = replace(network, axons=[Axon("in", "a0", "syn"), *network.axons])
    members, times = (
        NumbaEngine().run_batch(relay, Stimulus({"in": [0.01]}), 0.6, batch).spikes_of("a0")
    )
    assert members.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(times, 0.01 + steps[:5] * DT)
