"""What is particular to the event kernel: accuracy, work done, memory, threads."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from behavioral.batch import Batch
from behavioral.cells.models import GATE
from behavioral.errors import RunawayError, SimulationError
from behavioral.jit import cache as kernel_cache
from behavioral.model import Model
from behavioral.model.analysis import guard_of
from behavioral.model.papers import LIF, SLIF
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.numba_engine.events import machine, programs
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus

MS = 1e-3
LOGISTIC = Model("logistic", "dx/dt = x*(1 - x)/ms : 1", initial={"x": "0.01"})


def alone(model, **values):
    axons = [Axon("in", "a", port) for port in model.on_spike]
    return Network([Node("a", model="m", values=values)], axons, models={"m": model})


def events_used(run):
    return machine._EVENTS_PER_CALL - int(run._machine.sim["budget"])


def logistic_error(final, time):
    return abs(final["a.x"] - 1 / (1 + 99 * math.exp(-time / MS)))


def test_adaptive_steps_converge_at_fifth_order():
    errors, steps = [], []
    for tolerance in 10.0 ** -np.arange(7, 13):
        run = NumbaEngine(tolerance=tolerance).start(alone(LOGISTIC))
        errors.append(logistic_error(run.advance(4 * MS).final, 4 * MS))
        steps.append(events_used(run))
        assert errors[-1] < 10 * tolerance
    assert -np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(5, abs=0.6)


def test_a_grid_converges_at_fourth_order():
    steps = np.array([0.2, 0.1, 0.05]) * MS
    finals = [
        NumbaEngine().run(replace(alone(LOGISTIC), dt=dt), None, 4 * MS).final for dt in steps
    ]
    errors = [logistic_error(final, 4 * MS) for final in finals]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(4, abs=0.3)


def test_an_unstable_equilibrium_stays_put():
    model = replace(LOGISTIC, initial={})
    assert NumbaEngine().run(alone(model), None, 3600.0).final == {"a.x": 0.0}


RINGING = Model(
    "ringing",
    """dx/dt = a*x + b*y + 100/second : 1
    dy/dt = c*x + d*y : 1
    top : 1 (constant)
    """
    + "".join(f"{name} : hertz (constant)\n" for name in "abcd"),
    on_spike={"kick": "y += 1"},
    threshold="x > top",
    reset="x = 0; y = 0",
    defaults={"top": 1e9},
)


@pytest.mark.parametrize(
    "matrix",
    [
        [[-100, 900], [-900, -100]],
        [[-200, 50], [0, -200]],
        [[-1e8, 1e8], [0, -10]],
        [[0, 9], [0, 0]],
    ],
    ids=["oscillating", "equal rates", "stiff", "singular"],
)
def test_a_linear_model_is_exact_at_any_tolerance(matrix):
    network = alone(RINGING, **dict(zip("abcd", np.ravel(matrix), strict=True)))
    final = NumbaEngine(tolerance=1e-2).run(network, Stimulus({"in": [0.0]}), 20 * MS).final
    whole = np.array([[*matrix[0], 100], [*matrix[1], 0], [0, 0, 0]], float)
    expected = (expm(whole * 20 * MS) @ [0, 1, 1])[:2]
    assert [final["a.x"], final["a.y"]] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("tau_s", [1e-5, 1e-3, 1.0], ids=["brief", "paper", "stiff"])
def test_a_peak_that_grazes_the_threshold_is_told_from_one_that_misses(tau_s):
    values = SLIF.defaults | {"tau_s": tau_s, "c_m": 3e-12 if tau_s < 1 else 3e-16}

    def slope(time, u):
        return (
            values["g_max"] * math.exp(-time / tau_s) * (0.065 - u) - values["g_l"] * u
        ) / values["c_m"]

    def top(time, u):
        return slope(time, u[0])

    top.terminal = True
    height = solve_ivp(slope, (0, 1), [0.0], "LSODA", events=top, rtol=1e-12, atol=1e-16).y[0, -1]
    batch = Batch(values={"a.v_th": [-0.065 + height * (1 + side * 1e-5) for side in (-1, 1)]})
    network = alone(SLIF, **(values | {"t_ref": 100.0}))
    result = NumbaEngine(tolerance=1e-10).run_batch(network, Stimulus({"in": [0.0]}), 50.0, batch)
    assert result.count("a").tolist() == [1, 0]


@pytest.mark.parametrize("model", [LIF, SLIF], ids=["closed", "integrated"])
def test_an_hour_of_silence_costs_next_to_nothing(model):
    used = []
    for duration in (1.0, 3600.0):
        run = NumbaEngine().start(alone(model))
        assert run.advance(duration, Stimulus({"in": [MS, 4 * MS]})).counts["a"] == 1
        used.append(events_used(run))
    assert used[1] <= used[0] + 15 < 300


def test_a_stream_takes_constant_memory():
    run = NumbaEngine().start(alone(LIF), keep="counts")
    sizes = []
    tracemalloc.start()
    for second in range(200):
        stimulus = Stimulus({"in": second + np.arange(1000) * MS})
        assert run.advance(second + 1, stimulus).counts["a"] >= 499
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[20] + 30_000


def noisy():
    return alone(SLIF), Stimulus({"in": [MS]}, noise=[Noise(["a"], 2e-11, interval=0.2 * MS)])


def test_neither_stretches_nor_traces_change_a_single_bit():
    network, stimulus = noisy()
    whole = NumbaEngine().run(network, stimulus, 0.2)
    run = NumbaEngine().start(network, record=["a.v"])
    parts = [run.advance(0.0123, stimulus), run.advance(0.1), run.advance(0.2)]
    assert whole.counts["a"] > 3
    assert Recording.join(parts).spikes["a"].tolist() == whole.spikes["a"].tolist()


def test_a_copy_goes_its_own_way():
    network, stimulus = noisy()
    run = NumbaEngine().start(network)
    run.advance(0.05, stimulus)
    twin, detour = run.copy(), run.copy()
    other = detour.advance(0.2, Stimulus(currents=[Current.constant("a", 5e-12)])).final
    assert twin.advance(0.2).final == run.advance(0.2).final != other


def test_a_seed_gives_the_same_result_at_any_thread_count():
    network, stimulus = noisy()
    one, three = (
        NumbaEngine(threads=threads).run_batch(
            network, stimulus, 0.05, Batch(size=99), noise_seed=7
        )
        for threads in (1, 3)
    )
    assert one.spike_times.tolist() == three.spike_times.tolist()
    assert one.spike_members.tolist() == three.spike_members.tolist()
    assert len(set(one.final["a.v"])) == 99
    assert one[40].final == NumbaEngine().run(network, stimulus, 0.05, noise_seed=47).final


def test_many_spikes_in_flight_arrive_in_order():
    random = np.random.default_rng(0)
    delays, times = np.append(random.uniform(0, 1, 100), np.zeros(150)), random.uniform(0, 1, 40)
    nodes = [Node(f"n{k}", model="lif", values={"charge": 1e-12}) for k in range(len(delays))]
    axons = [Axon("in", f"n{k}", "syn", delay=delay) for k, delay in enumerate(delays)]
    spikes = NumbaEngine().run(Network(nodes, axons), Stimulus({"in": times}), 2.0).spikes
    assert np.array_equal(list(spikes.values()), delays[:, None] + np.sort(times))


def test_closed_gates_are_skipped_only_when_that_changes_nothing():
    counting = replace(GATE, on_spike={"probe": "fired += 0.3 + allow_high"})
    assert (guard_of(GATE, "probe"), guard_of(counting, "probe")) == ("allow_high", None)
    # A closed gate clears `armed`, which another port sets: each probe after a set must arrive.
    model = Model(
        "m",
        "armed : 1\nhits : 1\nat_on : 1",
        inputs=("at_on",),
        on_spike={"probe": "armed = armed*at_on", "arm": "hits += armed; armed = 1"},
    )
    assert guard_of(model, "probe") == "at_on"
    network = Network(
        [Node("a", model="m"), Node("b", model="off")],
        [Axon("in", "a", "probe"), Axon("in", "a", "arm", delay=0.5)],
        [Wire("b", "a", "at")],
        models={"m": model, "off": Model("off", "on : 1", outputs={"on": "on"})},
    )
    assert NumbaEngine().run(network, Stimulus({"in": [1, 2, 3]}), 4).final["a.hits"] == 0


def test_too_many_kept_spikes_fail_that_member_alone(monkeypatch):
    monkeypatch.setattr(machine, "MAX_STORED_SPIKES", 1000)
    batch = Batch(currents={"a": [1e-12, 1e-9, 1e-12]})
    result = NumbaEngine(threads=1).run_batch(alone(LIF), None, 1.0, batch)
    assert list(result.failures) == [1]
    assert result[0].spikes["a"].tolist() == result[2].spikes["a"].tolist() != []
    with pytest.raises(RunawayError, match="keep fewer"):
        NumbaEngine().run(alone(LIF), batch.stimulus_of(1, Stimulus()), 1.0)


def test_a_negative_refractory_time_is_named():
    with pytest.raises(SimulationError, match="'a' has a negative"):
        NumbaEngine().run(alone(LIF, t_ref=-1.0), None, 1.0)


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_stops_a_long_batch(threads):
    def interrupt(label, done, total):
        if label == "batch":
            raise KeyboardInterrupt

    batch = Batch(currents={"a": [1e-9] * 1000})
    with pytest.raises(KeyboardInterrupt):
        NumbaEngine(threads=threads).run_batch(
            alone(LIF), None, 500.0, batch, keep="counts", progress=interrupt
        )


def test_new_wiring_and_values_compile_nothing():
    NumbaEngine().run(alone(LIF), None, 1.0)
    before = set(kernel_cache._ADDRESSES)
    programs.program_of.cache_clear()
    nodes = [Node(name, model="lif", values={"c_m": 1e-12}) for name in "abc"]
    NumbaEngine().run(Network(nodes, [Axon("a", "c", "syn", 2.0, MS)]), None, 1.0)
    assert before == set(kernel_cache._ADDRESSES)
