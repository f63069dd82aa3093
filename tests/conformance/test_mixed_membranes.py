"""Shipped synapses and leaks on a user's neuron, and a user's synapse on the shipped neuron."""

from dataclasses import replace

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import Calibration, default_calibration
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import Cell
from behavioral.energy import estimate_energy
from behavioral.errors import NetworkError
from behavioral.model import Model
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Stimulus

MS = 1e-3
DECLARATION = '''
name = "decaying"
netlist = "absent.cir"
[ports]
start = "spike_in"
out = "to_membrane"
[model]
name = "decaying"
equations = """
    dx/dt = -x/ms : 1
    amps : amp (constant)"""
on_spike = { start = "x += 1" }
outputs = { current = "amps*x" }
power = "0.9*volt*amps*x"
'''


@pytest.fixture
def calibration(tmp_path):
    """The shipped one, with a cell whose current has a sigma of 10% and decays in 1 ms."""
    (tmp_path / "decaying.toml").write_text(DECLARATION)
    cell, shipped = Cell.load(tmp_path / "decaying.toml"), default_calibration()
    own = CellCalibration(cell, "", {}, {"amps": [2e-10]}, {"m": [0.01]}, {"m": {"amps": 10.0}})
    replace(shipped, cells={**shipped.cells, "decaying": own}).save(tmp_path / "own.json")
    return Calibration.load(tmp_path / "own.json")


def on_neuron(*feeds, neuron=None, **more):
    return Network(
        [neuron or Node("n", "neuron"), *feeds],
        [Axon(node.name + "_in", node.name, "start") for node in feeds if node.cell != "leak"],
        [Wire(node.name, "n", "mem") for node in feeds],
        inputs=[node.name + "_in" for node in feeds],
        outputs=["n"],
        **more,
    )


@pytest.mark.parametrize("dt", [None, 0.01 * MS], ids=["events", "grid"])
def test_an_own_synapse_drives_the_shipped_neuron(equation_engine, calibration, dt):
    """The neuron's closed form, under a fine staircase of the same current, is the reference."""
    engine, times = type(equation_engine)(calibration), np.arange(1000) * 1e-6
    network = on_neuron(Node("s", "decaying"), dt=dt)
    found = engine.run(network, Stimulus({"s_in": [0.0]}), 0.5 * MS).output_spikes
    stairs = Stimulus(currents=[Current("n", times, 2e-10 * np.exp(-(times + 5e-7) / MS))])
    expected = NumbaEngine().run(on_neuron(), stairs, 0.5 * MS).output_spikes
    assert len(expected) == 1
    assert found == pytest.approx(expected, rel=0.01, abs=2 * (dt or 0))


def test_own_cells_have_mismatch_and_energy(calibration):
    engine, network = NumbaEngine(calibration), on_neuron(Node("s", "decaying"))
    stimulus = Stimulus({"s_in": [0.0]})
    chips = Batch(mismatch_seeds=np.arange(200))
    found = engine.run_batch(network, stimulus, 1e-6, chips, record=["n.mem_current"])
    assert found.units == {"n.mem_current": "A"}
    assert np.log(found.traces["n.mem_current"][:, 0]).std() == pytest.approx(0.1, rel=0.15)
    budget = estimate_energy(engine, network, stimulus, 2 * MS)
    assert budget.by_node["s"] == pytest.approx(0.9 * 2e-10 * MS * -np.expm1(-2), rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_shipped_cells_act_on_an_integrated_neuron_as_on_the_closed_form(calibration, seed):
    """A silent synapse of one's own makes the neuron an integrated one, like a user's."""
    random = np.random.default_rng(seed)
    neuron = Node("n", "neuron", values={"capacitance": random.uniform(1e-13, 5e-13)})
    ranges = {"excitatory": (4, 9), "inhibitory": (1, 7), "leak": (1, 3)}
    feeds = [Node(c, c, values={"weight": random.integers(*span)}) for c, span in ranges.items()]
    stimulus = Stimulus({f"{cell}_in": random.uniform(0, 8 * MS, 3) for cell in [*ranges][:2]})
    closed, integrated = (
        NumbaEngine(calibration).run(
            on_neuron(*own, neuron=neuron), stimulus, 10 * MS, record=["n.v"]
        )
        for own in (feeds, [*feeds, Node("s", "decaying")])
    )
    assert closed.traces["n.v"].max() > 0.2
    assert integrated.output_spikes == pytest.approx(closed.output_spikes, abs=0.05 * MS)
    assert np.mean(abs(integrated.traces["n.v"] - closed.traces["n.v"])) < 0.009


def test_a_shipped_synapse_hands_its_whole_charge_to_a_plain_capacitor(equation_engine):
    """The capacitor has only a stimulus input, and keeps its charge rather than its voltage."""
    equations = "dq/dt = i_in : coulomb\nv = q/pF : volt\ni_in : amp"
    models = {"c": Model("capacitor", equations, ("i_in",), "i_in")}
    network = on_neuron(Node("s", "excitatory"), neuron=Node("n", model="c"), models=models)
    own = default_calibration().parameters("excitatory")
    final = equation_engine.run(network, Stimulus({"s_in": [0.0]}), 5 * MS).final
    charge = own["i_syn"] * own["duration"] + own["packet"] + own["i_off"] * 5 * MS
    assert final["n.q"] == pytest.approx(charge, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Model("m", "mem_load : farad", ("mem_load",)), "needs the input mem_current"),
        (Model("m", "mem_current : amp", ("mem_current",)), "must call its membrane's voltage v"),
    ],
)
def test_a_neuron_that_cannot_take_a_leak_says_why(model, cause):
    network = on_neuron(Node("l", "leak"), neuron=Node("n", model="m"), models={"m": model})
    with pytest.raises(NetworkError, match=f"wire l -> n.mem: .*{cause}"):
        NumbaEngine().start(network)
