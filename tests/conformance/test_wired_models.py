"""Nodes that wires couple between events, against closed forms and against SciPy's solvers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import BSpline

from behavioral.batch import Batch
from behavioral.brian2_engine import Brian2Engine
from behavioral.errors import NetworkError, SimulationError
from behavioral.model import Model
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.recording import Recording
from behavioral.stimulus import Current, Stimulus

MS = 1e-3
DT = 0.02 * MS
on_and_off_grid = pytest.mark.parametrize("dt", [None, DT], ids=["events", "grid"])

# A spike opens a switch for `width`, which charges a gate. The current follows the gate and a
# fitted curve over the membrane, whose capacitance the synapse adds to.
SYNAPSE = Model(
    name="pulsed",
    equations="""
        dage/dt = high : second
        dx/dt = high*(1 - x)/tau_up - x/tau : 1
        high : 1
        v_post : volt
        width : second (constant)
        tau_up : second (constant)
        tau : second (constant)
        gain : amp (constant)""",
    inputs=("v_post",),
    on_spike={"start": "high = 1; age = 0*second"},
    threshold="high > 0.5 and age >= width",
    reset="high = 0",
    outputs={
        "current": "gain*x**2*curve(v_post, 0*volt, 0.3*volt, 1, 1.1, 0.6, 0)",
        "load": "20*fF*(1 + v_post/volt)",
    },
    defaults={"width": 0.199 * MS, "tau_up": 0.1 * MS, "tau": 2 * MS, "gain": 1e-10},
)
NEURON = Model(
    name="soma",
    equations="""
        dv/dt = (i_in + mem_current - g*v)/(c + mem_load) : volt (unless refractory)
        i_in : amp
        mem_current : amp
        mem_load : farad
        c : farad (constant)
        g : siemens (constant)
        v_th : volt (constant)""",
    inputs=("i_in", "mem_current", "mem_load"),
    current_input="i_in",
    threshold="v > v_th",
    reset="v = 0*volt",
    refractory="0.1*ms",
    defaults={"c": 2e-13, "g": 1e-10, "v_th": 0.15},
)
SHAPE = BSpline(np.arange(-5, 9) * 0.1, [0.7, 0.8, 0.9, 1, 1.1, 0.6, 0, -0.6, -1.2, -1.8], 3)


def star(synapses, dt=None, **neuron):
    """Synapse k, with these values, listens to the input ``in<k>``."""
    names = [f"s{k}" for k in range(len(synapses))]
    return Network(
        [Node("n", model="n", values=neuron)]
        + [Node(name, model="s", values=own) for name, own in zip(names, synapses, strict=True)],
        [Axon(f"in{k}", name, "start") for k, name in enumerate(names)],
        [Wire(name, "n", "mem") for name in names],
        inputs=[f"in{k}" for k in range(len(names))],
        outputs=["n"],
        dt=dt,
        models={"s": SYNAPSE, "n": NEURON},
    )


def spikes_into(*trains):
    return Stimulus({f"in{k}": train for k, train in enumerate(trains)})


def solved(network, trains, duration, times=()):
    """SciPy's spikes of a `star`, and its membrane and synaptic current at `times`."""
    own = {**NEURON.defaults, **network.node("n").values}
    given = [{**SYNAPSE.defaults, **node.values} for node in network.nodes[1:]]
    width, tau_up, tau, gain = (np.array([s[p] for s in given]) for p in SYNAPSE.parameters)

    def current(y):
        return gain @ y[1:] ** 2 * SHAPE(y[0])

    def slopes(time, y, high, free):
        rise = (current(y) - own["g"] * y[0]) / (own["c"] + len(given) * 20e-15 * (1 + y[0]))
        return [rise * free, *(high * (1 - y[1:]) / tau_up - y[1:] / tau)]

    def crossing(time, y, *_):
        return y[0] - own["v_th"]

    crossing.terminal = True
    trains = [np.asarray(train) for train in trains]
    edges = np.concatenate([*trains, *map(np.add, trains, width), [duration]])
    now, state, spikes, samples = 0.0, np.zeros(1 + len(given)), [], []
    while now < duration:
        release = spikes[-1] + 0.1 * MS if spikes else 0.0
        stop = min(edge for edge in (*edges, release) if edge > now)
        high = np.array(
            [((t <= now) & (now < t + w)).any() for t, w in zip(trains, width, strict=True)]
        )
        options = {"rtol": 1e-11, "atol": 1e-13, "dense_output": True, "events": crossing}
        found = solve_ivp(
            slopes, (now, stop), state, "LSODA", args=(high, now >= release), **options
        )
        samples += [found.sol(t) for t in times if now < t <= found.t[-1]]
        now, state = found.t[-1], found.y[:, -1]
        if found.status == 1:
            spikes.append(now)
            state[0] = 0.0
    return np.array(spikes), [y[0] for y in samples], [current(y) for y in samples]


def test_synapses_and_their_membrane_are_integrated_together(equation_engine):
    network = star([{}, {"gain": 2e-10, "tau": 0.5 * MS}])
    trains, record = ([0.1 * MS], [0.2 * MS, 1.1 * MS]), ["n.v", "n.mem_current", "s1.v_post"]
    found = equation_engine.run(
        network, spikes_into(*trains), 1.6 * MS, record=record, sample_interval=0.16 * MS
    )
    spikes, volts, amps = solved(network, trains, 1.6 * MS, found.times)
    assert len(spikes) == 2
    assert found.output_spikes == pytest.approx(spikes, rel=1e-5)
    assert found.traces["n.v"] == pytest.approx(volts, abs=1e-6)
    assert found.traces["s1.v_post"] == pytest.approx(volts, abs=1e-6)
    assert found.traces["n.mem_current"] == pytest.approx(amps, rel=1e-5, abs=0)
    assert found.counts == {"n": 2, "s0": 1, "s1": 2}


@pytest.mark.parametrize(("c", "g"), [(2e-13, 1e-9), (1e-15, 1e-8)])
def test_a_grid_integrates_them_together_however_long_its_step(equation_engine, c, g):
    """A pulse ends at a step's end, so these last ten steps. The larger leak is stiff."""
    synapses, values = [{}, {"gain": 3e-10}], {"c": c, "g": g, "v_th": 1.0}
    trains, record = ([2 * DT], [5 * DT]), ["n.v", "n.mem_current"]
    found = equation_engine.run(
        star(synapses, DT, **values), spikes_into(*trains), 20 * DT, record=record
    )
    whole = star([{**own, "width": 10 * DT} for own in synapses], **values)
    _, volts, amps = solved(whole, trains, 20 * DT, found.times)
    assert found.traces["n.v"] == pytest.approx(volts, abs=2e-5 * max(volts))
    assert found.traces["n.mem_current"] == pytest.approx(amps, abs=2e-5 * max(amps))


def test_both_grids_fire_in_the_same_steps(equation_engine):
    network, stimulus = star([{"gain": 8e-10}, {}], DT), spikes_into([DT], [5 * DT])
    found = equation_engine.run(network, stimulus, 30 * DT).output_spikes
    exact = solved(
        star([{"gain": 8e-10, "width": 10 * DT}, {"width": 10 * DT}]), ([DT], [5 * DT]), 30 * DT
    )[0]
    assert found[0] == pytest.approx(np.ceil(exact[0] / DT) * DT)
    assert len(found) == len(exact) == 3
    assert found == pytest.approx(NumbaEngine().run(network, stimulus, 30 * DT).output_spikes)


@pytest.mark.parametrize("seed", range(4))
def test_random_stars_fire_when_scipy_says(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 12))
    synapses = [
        {"gain": random.uniform(-0.3, 1) * 4e-10, "tau": 10 ** random.uniform(-5.5, -2.5)}
        for _ in range(count)
    ]
    synapses[0] = {"gain": 4e-10}
    network = star(synapses, c=10 ** random.uniform(-14, -12))
    trains = [np.sort(random.uniform(0, 10 * MS, 2)) for _ in synapses]
    exact = solved(network, trains, 15 * MS)[0]
    assert len(exact) > 1
    found = NumbaEngine().run(network, spikes_into(*trains), 15 * MS).output_spikes
    assert found == pytest.approx(exact, rel=1e-5)


def test_a_threshold_that_is_only_grazed_fires():
    trains, times = ([0.1 * MS],), np.linspace(0, 3 * MS, 3001)
    peak = max(solved(star([{}], v_th=1.0), trains, 3 * MS, times)[1])
    levels = Batch({"n.v_th": peak * np.array([1 - 1e-6, 1 + 1e-6])})
    found = NumbaEngine().run_batch(star([{}]), spikes_into(*trains), 3 * MS, levels)
    assert found.count("n").tolist() == [1, 0]


def test_a_year_of_rest_is_crossed_at_once_and_forgets_everything():
    year = 3e7
    found = NumbaEngine().run(star([{"gain": 2e-10}]), spikes_into([MS, year + MS]), year + 1)
    early, late = np.split(found.output_spikes, 2)
    assert len(early) > 0
    assert late - year == pytest.approx(early, abs=1e-7)


@on_and_off_grid
def test_batches_pauses_and_traces_change_no_bit(dt):
    engine, gains = NumbaEngine(threads=2), np.linspace(1e-10, 4e-10, 5)
    stimulus = spikes_into([MS, 4 * MS], [2 * MS]) + Stimulus(
        currents=[Current("n", 3 * MS, 5e-12)]
    )
    batch = engine.run_batch(star([{}, {}], dt), stimulus, 8 * MS, Batch({"s0.gain": gains}))
    assert (np.diff(batch.count("n")) > 0).all()
    traced = itertools.cycle(["n.mem_current", "n.v"])
    for member, gain in zip(batch, gains, strict=True):
        with engine.start(star([{"gain": gain}, {}], dt), record=[next(traced)]) as run:
            parts = [run.advance(2.5 * MS, stimulus), run.copy().advance(8 * MS)]
        assert Recording.join(parts).output_spikes.tolist() == member.output_spikes.tolist()
        assert parts[-1].final == member.final


JOINED = Model(
    name="joined",
    equations="""
        dv/dt = (i_in + g*(gap_v - v))/pF : volt
        gap_v : volt
        i_in : amp
        g : siemens (constant)""",
    inputs=("gap_v", "i_in"),
    current_input="i_in",
    outputs={"v": "v"},
)


@on_and_off_grid
@pytest.mark.parametrize("g", [1e-9, 3e-7])
def test_a_gap_junction_shares_charge(equation_engine, dt, g):
    nodes = [Node(name, model="j", values={"g": g}) for name in "ab"]
    wires = [Wire("a", "b", "gap"), Wire("b", "a", "gap")]
    network = Network(nodes, wires=wires, dt=dt, models={"j": JOINED})
    final = equation_engine.run(network, Stimulus(currents=[Current("a", 0, 1e-9)]), 5 * DT).final
    assert final["a.v"] + final["b.v"] == pytest.approx(1e3 * 5 * DT)
    gap = -1e-9 / (2 * g) * np.expm1(-2e12 * g * 5 * DT)
    assert final["a.v"] - final["b.v"] == pytest.approx(gap, abs=5e-6)


def test_a_window_on_another_nodes_ramp_is_not_missed(equation_engine):
    ramp = Model("ramp", "dx/dt = 1/second : 1", outputs={"x": "x"})
    window = Model(
        "window",
        "dopen/dt = int(of_x > 0.5 and of_x < 0.501) : second\nof_x : 1",
        inputs=("of_x",),
        threshold="of_x > 0.7",
        refractory="1*second",
    )
    nodes = [Node("r", model="r"), Node("w", model="w")]
    network = Network(nodes, wires=[Wire("r", "w", "of")], models={"r": ramp, "w": window})
    found = equation_engine.run(network, None, 1.0)
    assert found.final["w.open"] == pytest.approx(1e-3, rel=1e-5)
    assert found.spikes["w"] == pytest.approx([0.7])


@on_and_off_grid
def test_nodes_with_no_equations_of_their_own_pass_levels_on_at_once(equation_engine, dt):
    """A sine runs through two amplifiers into a comparator. Another is driven by the stimulus."""
    sine = Model("sine", "dx/dt = 2*pi/(0.2*ms) : 1", outputs={"x": "sin(x)"})
    amplifier = Model("amplifier", "of_x : 1", ("of_x",), "of_x", outputs={"x": "2*of_x"})
    above = "of_x > 2"
    comparator = Model(
        "comparator",
        "of_x : 1\nseen : 1",
        ("of_x",),
        threshold=above,
        refractory=above,
        reset="seen = of_x",
    )
    models = {"s": sine, "a": amplifier, "c": comparator}
    nodes = [Node(name, model=name[0]) for name in ("c1", "a2", "a1", "s", "a3", "c2")]
    wires = [Wire(*ends, "of") for ends in (("a2", "c1"), ("a1", "a2"), ("s", "a1"), ("a3", "c2"))]
    stimulus = Stimulus(currents=[Current("a3", [0.1 * MS, 0.2 * MS, 0.3 * MS], [3, 0, 2])])
    found = equation_engine.run(
        Network(nodes, wires=wires, dt=dt, models=models), stimulus, 0.5 * MS
    )
    crossings = (np.arange(3) + 1 / 12) * 0.2 * MS
    assert found.spikes["c1"] == pytest.approx(np.ceil(crossings / dt) * dt if dt else crossings)
    assert found.spikes["c2"] == pytest.approx(np.array([0.1, 0.3]) * MS + (dt or 0))
    assert found.final["c1.seen"] == pytest.approx(4 * np.sin(np.pi / 5) if dt else 2, rel=1e-5)
    assert found.final["c2.seen"] == 4


@on_and_off_grid
def test_a_system_that_diverges_is_named(dt):
    network = star([{"tau": -1e-3 * MS}], dt, v_th=1e300)
    with pytest.raises(SimulationError, match="the wired nodes 'n', 's0'"):
        NumbaEngine().run(network, spikes_into([DT]), 10 * MS)


def test_wires_that_cannot_work_are_refused():
    network = star([{}])
    circular = Model("ohmic", "v = mem_current/nS : volt\nmem_current : amp", ("mem_current",))
    with pytest.raises(NetworkError, match=r"no differential equation in it: .*s0\.v_post"):
        NumbaEngine().start(replace(network, models={"s": SYNAPSE, "n": circular}))
    with pytest.raises(NetworkError, match="has 2 wires, but its v_post can read only one"):
        replace(network, wires=network.wires * 2)
    blind = Model("blind", "mem_current : amp", inputs=("mem_current",))
    with pytest.raises(NetworkError, match="'blind' has no variable v in volt"):
        replace(network, models={"s": SYNAPSE, "n": blind})


def test_brian2s_own_objects_pass_moving_levels_once_a_step():
    from behavioral.brian2_engine.library import brian2, numpy_target

    network = star([{"gain": 1e-9}])
    objects = Brian2Engine().objects(network, spikes_into([0.0]), dt=1e-6)
    objects.network.add(monitor := brian2.SpikeMonitor(objects["n"]))
    with numpy_target():
        objects.network.run(0.2 * brian2.ms, namespace={})
    assert len(monitor.t) == 1
    assert monitor.t_[:] == pytest.approx(solved(network, ([0.0],), 0.2 * MS)[0], abs=2e-6)


def test_the_printed_scripts_run_in_plain_brian2():
    from behavioral.brian2_engine.library import numpy_target
    from behavioral.brian2_engine.script import brian2_script

    values = {"gain": 1e-9, "width": 0.0995 * MS}
    script = f"""{brian2_script(SYNAPSE, values)}{brian2_script(NEURON)}
defaultclock.dt = 1*us
source = SpikeGeneratorGroup(1, [0], [0*ms])
axon, wire, monitor = connect_pulsed_start(source), wire_pulsed(soma), SpikeMonitor(soma)
Network(pulsed, soma, source, axon, wire, monitor).run(0.5*ms)
defaultclock.dt = 0.1*ms"""
    assert "spikesmith" not in script
    with numpy_target():
        exec(script, names := {})
    exact = solved(star([values]), ([0.0],), 0.5 * MS)[0]
    assert len(exact) == 2
    assert names["monitor"].t_[:] == pytest.approx(exact, abs=4e-6)
