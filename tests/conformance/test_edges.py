"""The rims of a run: odd names, resumed noise, failures and limits."""

import math

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.energy import estimate_energy
from behavioral.errors import InputError, RunawayError, SimulationError
from behavioral.ist import design_slif, design_window
from behavioral.model import Model
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Noise, Stimulus

MS = 1e-3
on_and_off_grid = pytest.mark.parametrize("dt", [None, 0.1 * MS], ids=["events", "grid"])


def integrator(dt, axons=()):
    """It gains 100 V a second for each amp, and w volts from a spike."""
    values = {"c_m": 1e-2, "g_l": 0.0, "v_rest": 0.0, "v_th": 1e3, "charge": 1e-2}
    return Network([Node("a", model="lif", values=values)], axons, dt=dt)


GROWING = Model(
    "growing",
    "dexc/dt = w_exc*exc/ms : 1\nw_exc : 1 (constant)\nee : 1 (constant)\nnever : second",
    initial={"exc": "ee", "never": "inf*second"},
    defaults={"ee": 2.0},
)


def test_a_grid_takes_any_names_and_tells_an_overflow_from_a_stated_infinity(equation_engine):
    node = Node("a", model="m", values={"w_exc": 0.0})
    network = Network([node], dt=0.1 * MS, models={"m": GROWING})
    result = equation_engine.run_batch(network, None, MS, Batch(values={"a.w_exc": [-1]}))
    assert result[0].final == pytest.approx({"a.exc": 2 / math.e, "a.never": math.inf}, rel=1e-5)
    batch = Batch(values={"a.w_exc": [-1, 100], "a.ee": [2, 1e295]})
    longer = equation_engine.run_batch(network, None, MS, batch)
    assert list(longer.failures) == [1] and "is not finite" in longer.failures[1]


@on_and_off_grid
def test_noise_is_the_same_whenever_it_is_given(equation_engine, dt):
    def drift():
        return Stimulus(noise=[Noise("a", 30.0, "ou", theta=500.0, interval=0.2 * MS)])

    def gained(*stimuli):
        with equation_engine.start(integrator(dt)) as run:
            early, late = map(run.advance, (2.1 * MS, 3 * MS), stimuli)
        return late.final["a.v"] - early.final["a.v"]

    expected, same = pytest.approx(gained(drift(), None)), drift()
    assert [gained(same, same), gained(drift(), drift()), gained(None, drift())] == [expected] * 3


@on_and_off_grid
def test_a_current_may_be_given_in_an_advance_of_no_length(equation_engine, dt):
    with equation_engine.start(integrator(dt)) as run:
        run.advance(MS)
        run.advance(MS, Stimulus(currents=[Current.constant("a", 10.0, stop=3 * MS)]))
        assert run.advance(5 * MS).final["a.v"] == pytest.approx(2.0)


@on_and_off_grid
def test_a_failed_run_cannot_go_on_but_a_refused_call_leaves_no_trace(equation_engine, dt):
    loop = integrator(dt, [Axon("in", "a", "syn", 600.0), Axon("a", "a", "syn", 2e3, 0.1 * MS)])
    options = {"max_spikes": 5, "record": "a.v", "sample_interval": MS}
    with equation_engine.start(loop, **options) as run:
        for until in (1e6, 1e308):
            with pytest.raises(InputError, match=r"would pass|limit"):
                run.advance(until, Stimulus({"in": [MS]}))
        assert run.advance(2 * MS, Stimulus({"in": [MS]})).final["a.v"] == pytest.approx(600)
        with pytest.raises(RunawayError):
            run.advance(5 * MS, Stimulus({"in": [3 * MS]}))
        with pytest.raises(SimulationError, match="start a new one"):
            run.advance(6 * MS)


def test_a_sample_between_grid_points_is_of_the_step_before(equation_engine):
    ramp = Stimulus(currents=[Current.constant("a", 100.0)])
    options = {"record": ["a.v"], "sample_interval": 0.07 * MS}
    with equation_engine.start(integrator(0.1 * MS), **options) as run:
        parts = run.advance(0.25 * MS, ramp), run.advance(0.36 * MS)
    assert np.concatenate([part.times for part in parts]) == pytest.approx(np.arange(1, 6) * 7e-5)
    assert np.concatenate([p.traces["a.v"] for p in parts]) == pytest.approx([0, 1, 2, 2, 3])


@on_and_off_grid
def test_a_batchs_traces_are_limited_as_a_whole(equation_engine, dt):
    with pytest.raises(InputError, match="traces would pass"):
        equation_engine.run_batch(
            integrator(dt), None, 100.0, Batch(size=10_000), record="a.v", sample_interval=MS
        )


def test_a_grid_refuses_more_steps_than_it_could_ever_take(equation_engine):
    with pytest.raises(InputError, match="limit of 100,000,000,000 steps"):
        equation_engine.run(integrator(1e-9), None, 3600.0)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (Batch(currents={"late": [0.0, 1e-12]}), "'late' takes no current"),
        (Batch(weights={2: [1.0, 0.0]}), "conductor has no weight"),
    ],
)
def test_a_batch_cannot_vary_what_a_cell_lacks(equation_engine, batch, cause):
    with pytest.raises(InputError, match=cause):
        equation_engine.run_batch(design_window(MS, 2 * MS), None, MS, batch)


def test_energy_needs_a_sample_of_the_power():
    job = NumbaEngine(), design_slif(MS, 1.7 * MS), None, 5 * MS
    with pytest.raises(InputError, match="at most the duration"):
        estimate_energy(*job, record="out.v", sample_interval=6 * MS)


def test_no_step_passes_over_a_pulse_or_a_cycle_of_a_clock(equation_engine):
    model = Model(
        "timed",
        """dclock/dt = 1 : second
        dcharge/dt = int(clock > 100*ms and clock < 102*ms)/ms : 1""",
        threshold="sin(clock/(10*ms)) > 0.9",
        refractory="30*ms",
    )
    equation_engine.tolerance = 1e-5
    recording = equation_engine.run(Network([Node("a", model="m")], models={"m": model}), None, 0.3)
    assert recording.final["a.charge"] == pytest.approx(2, rel=1e-3)
    crossings = 10 * MS * (math.asin(0.9) + math.tau * np.arange(5))
    assert recording.spikes["a"] == pytest.approx(crossings)
