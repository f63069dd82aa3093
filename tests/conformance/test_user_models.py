"""Models as users write them, against closed forms and against SciPy's tight solvers."""

import math
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from behavioral.batch import Batch
from behavioral.brian2_engine import Brian2Engine
from behavioral.errors import ModelError, SimulationError
from behavioral.model import Model
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus

MS = 1e-3
SEEDS = int(os.environ.get("SPIKESMITH_RANDOM_MODELS", 5))
on_and_off_grid = pytest.mark.parametrize("dt", [None, 0.1 * MS], ids=["events", "grid"])


def alone(model, dt=None, **values):
    return Network([Node("n", model="m", values=values)], outputs=["n"], dt=dt, models={"m": model})


def solved_spikes(slopes, state, level, reset, duration, **options):
    """When SciPy finds the first variable rising through `level`."""

    def crossing(time, y):
        return y[0] - level

    crossing.terminal, crossing.direction = reset is not None, 1
    options = {"method": "DOP853", "rtol": 1e-10, "atol": 1e-12} | options
    spikes = []
    while True:
        span = spikes[-1] if spikes else 0.0, duration
        solution = solve_ivp(slopes, span, state, events=crossing, **options)
        assert solution.success
        spikes += solution.t_events[0].tolist()
        if solution.status == 0:
            return np.array(spikes)
        state = reset(solution.y[:, -1])


@pytest.mark.parametrize(
    ("name", "duration", "count", "first"),
    [
        ("decay_window", 0.1, 9, MS + 20 * MS * math.log(1 / 0.55) + 0.5 * MS * math.log(1.5)),
        ("adex_pinned", 0.15, 15, None),
        ("stiff_pinned", 0.06, 4, None),
        ("adex_slope1mV", 0.15, 18, None),
        ("scale_1e-12", 1.0, 99, None),
    ],
)
def test_models_that_once_gave_wrong_counts(
    equation_engine, data_folder, name, duration, count, first
):
    network = Network.load(data_folder / "models" / f"{name}.json")
    stimulus = Stimulus({"in": [MS]}) if network.axons else None
    spikes = NumbaEngine().run(network, stimulus, duration).output_spikes
    assert len(spikes) == count
    assert spikes[0] == pytest.approx(first or spikes[0], rel=1e-7)
    # Brian2 is slow, so it runs only as far as the second spike.
    found = equation_engine.run(network, stimulus, spikes[1:3].mean()).output_spikes
    assert found == pytest.approx(spikes[:2], rel=1e-5)


ADEX = Model(
    "adex",
    """dv/dt = (-70*mV - v + slope*exp((v + 50*mV)/slope) + drive - u)/(20*ms) : volt
    du/dt = (0.2*(v + 70*mV) - u)/(30*ms) : volt
    slope : volt (constant)
    drive : volt (constant)""",
    threshold="v > 20*mV",
    reset="v = -58*mV; u += 2*mV",
    initial={"v": "-70*mV"},
)


def adex_spikes(slope, drive, duration):
    """In millivolts. From 18 slopes above -50 mV the rest of the upswing takes 0.3 ns."""

    def slopes(time, y):
        upswing = slope * math.exp(min((y[0] + 50) / slope, 50))
        return (-70 - y[0] + upswing + drive - y[1]) / 0.02, (0.2 * (y[0] + 70) - y[1]) / 0.03

    return solved_spikes(slopes, [-70, 0], -50 + 18 * slope, lambda y: [-58, y[1] + 2], duration)


@on_and_off_grid
def test_an_adex_upswing_of_half_a_millivolt(equation_engine, dt):
    """The neuron that starts more slowly must not stop while the other takes tiny steps."""
    drives = {"fast": 50, "slow": 40}
    nodes = [
        Node(n, model="m", values={"slope": 5e-4, "drive": d * 1e-3}) for n, d in drives.items()
    ]
    spikes = equation_engine.run(Network(nodes, dt=dt, models={"m": ADEX}), None, 21 * MS).spikes
    for name, drive in drives.items():
        expected = adex_spikes(0.5, drive, 21 * MS)
        assert len(expected) == 1 + (name == "fast")
        assert spikes[name] == pytest.approx(expected, abs=2 * (dt or 1e-7))


@on_and_off_grid
def test_adex_neurons_of_any_slope(dt):
    random = np.random.default_rng(0)
    slopes, drives = random.uniform(0.2, 3, 6), random.uniform(35, 80, 6)
    batch = Batch(values={"n.slope": slopes * 1e-3, "n.drive": drives * 1e-3})
    result = NumbaEngine().run_batch(alone(ADEX, dt, slope=1, drive=0), None, 0.1, batch)
    for member, slope, drive in zip(result, slopes, drives, strict=True):
        expected = adex_spikes(slope, drive, 0.09)
        # A grid resets at the end of a step, which delays all later spikes.
        lag = (dt or 1e-8) * np.arange(1, len(expected) + 1)
        assert (abs(member.output_spikes[: len(expected)] - expected) < lag).all()


HODGKIN_HUXLEY = Model(
    "hh",
    """dv/dt = (10 - 120*m**3*h*(x - 50) - 36*n**4*(x + 77) - 0.3*(x + 54.4))*mV/ms : volt
    dm/dt = (0.1*(x + 40)/(1 - exp(-(x + 40)/10))*(1 - m) - 4*exp(-(x + 65)/18)*m)/ms : 1
    dh/dt = (0.07*exp(-(x + 65)/20)*(1 - h) - h/(1 + exp(-(x + 35)/10)))/ms : 1
    dn/dt = (0.1/exprel(-(x + 55)/10)*(1 - n) - 0.125*exp(-(x + 65)/80)*n)/ms : 1
    x = v/mV : 1""",
    threshold="v > -20*mV",
    refractory="v > -20*mV",
    initial={"v": "-65*mV", "m": "0.05", "h": "0.6", "n": "0.32"},
)


@on_and_off_grid
def test_hodgkin_huxley_with_a_refractory_condition(equation_engine, dt):
    def slopes(time, y):
        x, m, h, n = y
        opening = 0.1 * (x + 40) / -math.expm1(-(x + 40) / 10)
        delayed = 0.01 * (x + 55) / -math.expm1(-(x + 55) / 10)
        return 1e3 * np.array([
            10 - 120 * m**3 * h * (x - 50) - 36 * n**4 * (x + 77) - 0.3 * (x + 54.4),
            opening * (1 - m) - 4 * math.exp(-(x + 65) / 18) * m,
            0.07 * math.exp(-(x + 65) / 20) * (1 - h) - h / (1 + math.exp(-(x + 35) / 10)),
            delayed * (1 - n) - math.exp(-(x + 65) / 80) * n / 8,
        ])  # fmt: skip

    expected = solved_spikes(slopes, [-65, 0.05, 0.6, 0.32], -20, None, 17 * MS, max_step=5e-5)
    assert len(expected) == 2
    equation_engine.tolerance = 1e-6
    found = equation_engine.run(alone(HODGKIN_HUXLEY, dt), None, 17 * MS).output_spikes
    assert found == pytest.approx(expected + (dt or 0) / 2, abs=0.55 * (dt or 1e-6))


def test_a_refractory_condition_may_wait_for_a_spike(equation_engine):
    model = Model(
        "armed",
        "x : 1\nbusy : 1",
        on_spike={"kick": "x = 1", "arm": "busy = 0"},
        threshold="x > 0.5",
        reset="x = 0; busy = 1",
        refractory="busy > 0.5",
    )
    axons = [Axon(name, "n", name) for name in ("kick", "arm")]
    network = replace(alone(model), axons=axons, inputs=("kick", "arm"))
    recording = equation_engine.run(network, Stimulus({"kick": [1, 2, 6], "arm": [3, 5]}), 7.0)
    assert recording.output_spikes.tolist() == [1, 3, 6]
    with pytest.raises(ModelError, match="where no variable may be read"):
        replace(model, refractory="busy*ms")


DECAY = "da/dt = -a/(20*ms) : 1"
CIRCLE = "da/dt = b/ms : 1\ndb/dt = -a/ms : 1"
FEATURES = {
    "window": ("int(a > 0.5 and a < 0.5001)", DECAY, 20 * math.log(1.0002)),
    "bump": ("exp(-((a - 0.5)/1e-4)**2)", DECAY, 4e-3 * math.sqrt(math.pi)),
    "expanded bump": ("exp(-(a*a - a + 0.25)/1e-6)", DECAY, 4e-2 * math.sqrt(math.pi)),
    "resonance": ("1e-12/(1e-6 + (a - 0.5)*(a - 0.5))**2", DECAY, 2e-2 * math.pi),
    "triangle": ("clip(1 - abs(a - 0.4)/1e-4, 0, inf)", DECAY, 5e-3),
    "far down": ("int(a > 1e-9 and a < 1.1e-9)", DECAY, 20 * math.log(1.1)),
    "crest": ("int(a < -0.9999)", CIRCLE, 2 * math.acos(0.9999)),
}


@pytest.mark.parametrize(
    ("engine", "name", "dt"),
    [(NumbaEngine, name, None) for name in FEATURES]
    + [(NumbaEngine, "bump", MS), (Brian2Engine, "bump", MS), (Brian2Engine, "window", None)],
)
def test_no_step_passes_over_a_narrow_feature(engine, name, dt):
    feature, background, area = FEATURES[name]
    model = Model("m", f"dq/dt = {feature}/ms : 1\n{background}", initial={"a": "1"})
    duration = 6 * MS if background == CIRCLE else 20 * MS if dt else 5.0
    final = engine().run(alone(model, dt), None, duration).final
    assert final["n.q"] == pytest.approx(area, rel=2e-4)


@on_and_off_grid
def test_a_threshold_that_holds_only_briefly_is_met(equation_engine, dt):
    threshold = "a > 0.8 and a < 0.80001 or abs(a - 0.5) < 1e-6"
    model = Model("m", DECAY, initial={"a": "1"}, threshold=threshold, refractory="2*ms")
    expected = -20 * MS * np.log([0.80001, 0.500001])
    found = equation_engine.run(alone(model, dt), None, 15 * MS).output_spikes
    assert found == pytest.approx(np.ceil(expected / dt) * dt if dt else expected, rel=1e-6)


def test_a_state_slides_along_a_switch(equation_engine):
    model = Model("m", f"dv/dt = (50*int(v < 1 and a > 0.96) - v)/(10*ms) : 1\n{DECAY}")
    final = equation_engine.run(alone(replace(model, initial={"a": "1"})), None, 2 * MS).final
    assert final["n.v"] == pytest.approx(math.exp(-0.2 - 2 * math.log(0.96)), rel=2e-3)


def test_a_pinned_step_is_right_for_a_stiff_synapse_and_refuses_an_overflow(equation_engine):
    """A later spike wipes the overflow out, and the member must still fail."""
    synapse = Model(
        "cubic",
        "dx/dt = rate*x**3 : 1\nrate : hertz (constant)",
        on_spike={"pre": "w *= x; x = 1"},
        defaults={"rate": 0.0},
    )
    node = Model("last", "seen : 1", on_spike={"syn": "seen = w"})
    axons = [Axon("in", "n", "syn", synapse="cubic")]
    network = Network(
        [Node("n", model="m")], axons, dt=0.1 * MS, models={"m": node, "cubic": synapse}
    )
    batch = Batch(synapse_values={(0, "rate"): [-1e6, 1e6]})
    result = equation_engine.run_batch(network, Stimulus({"in": [MS, 2 * MS]}), 2.1 * MS, batch)
    assert result[0].final["n.seen"] == pytest.approx(2001**-0.5, rel=1e-3)
    with pytest.raises(SimulationError, match=r"synapse on .* cannot be integrated past 0.001 s"):
        result[1]


def random_model(seed):
    """A neuron in random units, and the same equations as plain Python in units of 1."""
    random = np.random.default_rng(seed)

    def number(low, high):
        return f"{low * (high / low) ** random.random():.4g}"

    centre, width = number(0.3, 0.8), number(0.003, 0.03)
    membrane = random.choice(
        ["-V", "V*V - V", f"-V - {number(0.1, 1)}*V**3", "-V + 0.1*exp((V - 0.6)/0.1)", "-tanh(V)"]
    )
    feature = random.choice(
        [
            f"int(A > {centre} and A < {centre} + {width})",
            f"exp(-((A - {centre})/{width})**2)",
            f"1/(1 + ((A - {centre})/{width})**2)",
            f"clip(1 - abs(A - {centre})/{width}, 0, 1)",
            f"(tanh((A - {centre})/{width}) - tanh((A - {centre})/{width} - 2))",
            f"exp((cos(6*A - 3) - 1)/(6*{width})**2)",
        ]
    )
    slow = random.choice(["-A", "-A*A - A/2", "-0.6", "-sin(A)", "-A*(1 + U*U/9)"])
    bias, gain = random.uniform(-0.3, 1), number(1, 2)
    slopes = {
        "V": f"({membrane} - U + {bias:.3f} + {gain}/{width}/9*{feature})",
        "U": f"({number(0.05, 0.5)}*V - U)/{number(0.05, 10)}",
        "A": f"({slow})/{number(15, 25)}",
    }
    tau, sizes = float(number(1e-7, 1.0)), [number(1e-15, 1e6) for _ in slopes]
    lines = [
        f"d{name.lower()}/dt = {size}*{slope}/({tau}*second) : 1\n"
        f"{name}0 = {name.lower()}/{size} : 1"
        for (name, slope), size in zip(slopes.items(), sizes, strict=True)
    ]
    text = "\n".join(lines)
    for name in slopes:
        text = text.replace(f"{name}0", name).replace(name, f"{name}0")
    model = Model(
        "random",
        text,
        threshold="V0 > 1.2",
        reset=f"v = 0; u += 0.1*{sizes[1]}",
        initial={"a": sizes[2]},
    )
    names = vars(math) | {"clip": lambda x, low, high: min(max(x, low), high)}
    names["exp"] = lambda x: math.exp(min(x, 50))  # SciPy's rejected trials reach further.
    plain = eval(f"lambda V, U, A: ({', '.join(slopes.values())})", names)
    return model, tau, lambda time, y: plain(*y), float(width)


@pytest.mark.parametrize(
    ("engine", "seed"),
    [(NumbaEngine, seed) for seed in range(SEEDS)]
    + [(Brian2Engine, seed) for seed in range(SEEDS // 5)],
)
def test_random_nonlinear_models_fire_when_scipy_says(engine, seed):
    model, tau, slopes, width = random_model(seed)
    expected = solved_spikes(
        slopes, [0, 0, 1], 1.2, lambda y: [0, y[1] + 0.1, y[2]], 30.0, max_step=4 * width
    )
    found = engine().run(alone(model), None, 30 * tau).output_spikes
    assert len(expected)
    assert found / tau == pytest.approx(expected, abs=1e-4)
