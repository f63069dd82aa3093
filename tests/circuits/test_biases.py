"""Cells as their designers drew them: bias pins and voltage inputs."""

from pathlib import Path

import numpy as np
import pytest

import spikesmith as ss
from behavioral.cells.knobs import Knob
from behavioral.errors import InputError, NetworkError
from circuits.calibrate.bench import Bench
from circuits.ngspice import simulate

DRAWN = Path(__file__).parents[2] / "examples" / "drawn_cells"
ENGINES = ("ngspice", "fastspice")
RESISTORS = """\
.subckt loads high low fed drawn vdd
R1 high low 1g
R2 fed 0 1g
R3 vdd drawn 1g
.ends
"""
BIASES = {"high": "level", "low": "0.2V", "fed": "100pA", "drawn": "-300pA"}


def cell_of(tmp_path, netlist, ports, biases=None, **more):
    name = netlist.split()[1]
    (path := tmp_path / f"{name}.cir").write_text(netlist)
    return ss.Cell(name, path, "", ports, biases=biases or {}, **more)


def alone(cell, outputs=(), **knobs):
    return ss.Network([ss.Node("n", cell, values=knobs)], inputs=(), outputs=outputs)


@pytest.fixture
def loads(tmp_path):
    knobs = {"level": Knob(0.1, 1.5, 0.5, "V")}
    return cell_of(tmp_path, RESISTORS, {"vdd": "supply"}, BIASES, knobs=knobs)


@pytest.mark.parametrize("engine", ENGINES)
def test_biases_set_their_pins_and_the_supply_pays_for_them(loads, engine):
    runner, pins = ss.make_engine(engine, cells=[loads]), [f"n.{pin}" for pin in BIASES]
    low, high = (runner.run(alone("loads", level=v), None, 1e-3, record=pins) for v in (0.2, 1.2))
    assert [high.traces[pin][-1] for pin in pins] == pytest.approx([1.2, 0.2, 0.1, 0.6], abs=1e-4)
    assert (high.energy - low.energy) / 1e-12 == pytest.approx(1, rel=1e-3)
    assert low.energy / (0.9 * 400e-15) == pytest.approx(1, rel=0.01)


def test_a_deck_and_a_bench_count_the_biases_in_the_one_supply(loads):
    watts = 0.3**2 / 1e9 + 0.9 * 400e-12
    waves = simulate(ss.export_deck(alone("loads"), None, 1e-3, cells=[loads]))
    assert -0.9 * waves["i(vdd)"][-1] / watts == pytest.approx(1, rel=0.01)
    bench = Bench(loads, ss.Conditions())
    assert bench.static_power(bench.run(".op", {})) / watts == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_voltage_adds_to_the_rest_of_its_pin_and_a_wire_hands_it_on(tmp_path, engine):
    netlist = ".subckt lag a y\nR1 a y 1meg\nC1 y 0 100p\n.ends\n"
    lag = cell_of(tmp_path, netlist, {"a": "voltage_in", "y": "voltage_out"}, {"a": "0.1V"})
    tap = cell_of(tmp_path, ".subckt tap a\nC1 a 0 100p\n.ends\n", {"a": "voltage_in"})
    nodes = [ss.Node("n", "lag"), ss.Node("t", "tap")]
    network = ss.Network(nodes, wires=[ss.Wire("n", "t", "a")], inputs=())
    runner = ss.make_engine(engine, cells=[lag, tap])
    step = ss.Stimulus(currents=[ss.Voltage.constant("n", 0.5, start=2e-4)])
    result = runner.run(network, step, 1e-3, record=["t.a"])
    expected = 0.6 - 0.5 * np.exp(-np.maximum(result.times - 2e-4, 0) / 2e-4)
    assert result.traces["t.a"] == pytest.approx(expected, abs=2e-3)
    with pytest.raises(InputError, match="node 'n' takes a Voltage"):
        runner.run(network, ss.Stimulus(currents=[ss.Current.constant("n", 1e-12)]), 1e-3)
    with pytest.raises(NetworkError, match="has 2 drivers"):
        runner.run(ss.Network(nodes, wires=[ss.Wire("n", "t", "a")] * 2), None, 1e-3)


@pytest.mark.parametrize("engine", ["numba", "fastspice"])
def test_a_neuron_that_takes_a_current_refuses_a_voltage(engine):
    step = ss.Stimulus(currents=[ss.Voltage.constant("n", 0.5)])
    with pytest.raises(InputError, match="node 'n' takes a Current"):
        ss.make_engine(engine).run(alone("neuron"), step, 1e-3)


@pytest.mark.parametrize(
    ("name", "signals"),
    [("dpi_neuron", []), ("voltage_lif", [ss.Voltage.constant("n", 0.6, 1e-3, 4e-3)])],
)
def test_drawn_neurons_fire_alike_on_both_engines_and_in_a_deck(name, signals):
    job = alone(name, ["n"]), ss.Stimulus(currents=signals), 5e-3
    cells = [DRAWN / f"{name}.toml"]
    truth, fast = (ss.make_engine(engine, cells=cells).run(*job) for engine in ENGINES)
    assert len(truth.output_spikes) >= 3
    assert fast.output_spikes == pytest.approx(truth.output_spikes, rel=0.01)
    assert fast.energy / truth.energy == pytest.approx(1, rel=0.02)
    exported = simulate(ss.export_deck(*job, cells=cells)).crossings("v(out)", 0.45)
    assert exported == pytest.approx(truth.output_spikes, rel=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"0.2V"', "0.2", 'must be a voltage such as "0.34V"'),
        ('"0.2V"', '"weight"', r"or a knob \(it has rest\)"),
        ('unit = "V", ', "", 'needs unit = "V" or unit = "A"'),
        ("vrest =", "vdd =", "has the role supply and a bias"),
        ("vrest =", "VWIDTH =", "listed twice"),
        ("vrest =", "nothing =", "has no port 'nothing'"),
        ('vrest = "0.2V"', "", r"'vrest', which needs a role .* \[biases\]"),
        ('"0.1V"', '"1nA"', "has nowhere to flow"),
    ],
)
def test_a_bad_bias_is_named(tmp_path, old, new, cause):
    text = (DRAWN / "voltage_lif.toml").read_text().replace(old, new)
    (path := tmp_path / "cell.toml").write_text(text.replace('netlist = "', f'netlist = "{DRAWN}/'))
    with pytest.raises(InputError, match=cause):
        ss.export_deck(alone("voltage_lif"), None, 1e-3, cells=[path])
