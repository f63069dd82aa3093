"""Calibration against the transistors."""

import importlib
from dataclasses import replace

import numpy as np
import pytest

from behavioral.calibration import Calibration, default_calibration, to_models
from behavioral.cells.cell import Cell, shipped_cells
from behavioral.conditions import Conditions
from behavioral.energy import estimate_energy
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Stimulus
from circuits.calibrate.agreement import compare
from circuits.calibrate.bench import Bench
from circuits.calibrate.calibrate import calibrate
from circuits.calibrate.cases import filter_case
from circuits.calibrate.characterise import characterise, measurement
from circuits.calibrate.fitting import fit_batch
from circuits.calibrate.held_out import missed_targets, spot_check, summarise
from circuits.calibrate.own.trials import KINDS
from circuits.ngspice_engine import NgspiceEngine

LEAKY_NEURON = """
* The shipped neuron with a resistor across its membrane.
.include "{netlist}"
.subckt leaky mem out vdd bp resistance=5e9
Xcore mem out vdd bp neuron capacitance=150e-15
Rleak mem 0 {{resistance}}
.ends
"""
DECLARATION = '''
name = "leaky"
netlist = "leaky.cir"
ports = { mem = "membrane", out = "spike_out", vdd = "supply", bp = "bias_p" }
knobs.resistance = { min = 5e9, max = 2e10, default = 1e10, points = 2 }
probes = { v = "mem" }
fit = { tau = [1e-4, 1e-2] }

[model]
name = "rc"
equations = """
net = i_in + mem_source - mem_sink*tanh(v/(35*mV)) : amp
dv/dt = net/c_mem - v/tau : volt (unless refractory)
i_in : amp
mem_source : amp
mem_sink : amp
c_mem : farad (constant)
tau : second (constant)
v_th : volt (constant)
t_latency : second (constant)
t_refractory : second (constant)
"""
inputs = ["i_in", "mem_source", "mem_sink"]
current_input = "i_in"
threshold = "v > v_th"
reset = "v = 0*volt"
latency = "t_latency"
refractory = "t_refractory"
'''


@pytest.fixture
def leaky(tmp_path):
    netlist = LEAKY_NEURON.format(netlist=shipped_cells()["neuron"].netlist)
    (tmp_path / "leaky.cir").write_text(netlist)
    (tmp_path / "leaky.toml").write_text(DECLARATION)
    return tmp_path / "leaky.toml"


@pytest.mark.ngspice
def test_calibrate_measures_fits_scores_and_is_found_again(tmp_path, monkeypatch):
    """The whole of `calibrate`, on fewer runs, with the slowest cells' grids taken as shipped."""
    shipped, module = default_calibration(), importlib.import_module("circuits.calibrate.calibrate")

    def some_measured(cell, conditions, progress):
        slow = len(cell.knobs) > 1 or cell.name == "neuron"
        return shipped.cells[cell.name] if slow else characterise(cell, conditions, progress)

    case = filter_case("slif", 0.6e-3, shipped, seed=1001, length=16)
    fewer = {"shipped_cases": lambda _: [case], "_RANDOM_SEEDS": range(10), "_KNOB_DRAWS": 1}
    monkeypatch.setattr("circuits.calibrate.paper_level._TRAINING", [(2e-3, 2)])
    for name, value in {**fewer, "characterise": some_measured}.items():
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(module, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(module, "remembered_path", lambda conditions: tmp_path / "found.json")
    result = module.calibrate()
    assert missed_targets(result.held_out["physics"]) == []
    assert "subthreshold_rms" in missed_targets(result.held_out["slif"])
    assert result.held_out["random_networks"]["spikes_matched"] >= 0.95
    assert result.parameters("leak") == pytest.approx(shipped.parameters("leak"), rel=0.05, abs=0)
    monkeypatch.setattr(Bench, "run", None)
    assert module.calibrate().held_out == Calibration.load(tmp_path / "found.json").held_out


@pytest.mark.ngspice
def test_a_users_cell_is_calibrated_though_the_cache_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPIKESMITH_CACHE", str(tmp_path / "file" / "cache"))
    cell = replace(shipped_cells()["leak"], name="own", knobs={})
    monkeypatch.setattr("circuits.calibrate.own.calibrate._MOST_ROUNDS", 1)
    monkeypatch.setattr("circuits.calibrate.own.trials._PARTNER_SPIKES", dict.fromkeys(KINDS, 1))
    result = calibrate(cell=cell)
    assert result.parameters("own")["i_syn"] == pytest.approx(
        result.parameters("leak")["i_syn"], rel=0.02, abs=0
    )


@pytest.mark.ngspice
def test_the_spot_check_catches_a_wrong_calibration():
    good = default_calibration()
    timer = good.cells["timer"]
    slower = {"c_ramp": [1.1 * value for value in timer.parameters["c_ramp"]]}
    timer = replace(timer, parameters={**timer.parameters, **slower})
    bad = replace(good, cells={**good.cells, "timer": timer})
    assert "subthreshold_rms" in missed_targets(summarise(spot_check(bad, NumbaEngine(bad))))


@pytest.mark.ngspice
@pytest.mark.parametrize("name", shipped_cells())
def test_measuring_a_cell_again_gives_the_shipped_parameters(name):
    measured = measurement(shipped_cells()[name])(Bench(shipped_cells()[name], Conditions()))
    shipped = default_calibration().parameters(name)
    checked = {"duration", "i_syn", "c_mem", "v_th", "e_start", "e_probe", "p_static"} & {*shipped}
    assert checked
    for parameter in checked:
        tolerance = 0.1 if parameter[0] in "ep" else 0.01
        assert measured[parameter] == pytest.approx(shipped[parameter], rel=tolerance, abs=1e-20)


@pytest.mark.ngspice
@pytest.mark.parametrize(("seed", "trim"), [(3, 1.0), (4, 1.0), (None, 1.4)])
def test_mismatch_and_trim_move_the_model_as_they_move_the_transistors(seed, trim):
    network, conditions = design_window(1e-3, 1.7e-3), Conditions(trim=trim)
    spikes = (
        NgspiceEngine(None, conditions)
        .run(network, Stimulus({"in": [1e-4]}), 2.5e-3, mismatch_seed=seed)
        .spikes
    )
    model = to_models(network, None, conditions, seed)
    measured = np.concatenate([spikes["early"], spikes["late"]]) - 1e-4
    predicted = [model.node(name).values["duration"] for name in ("early", "late")]
    assert predicted == pytest.approx(measured, rel=0.015)
    assert measured != pytest.approx([1e-3, 1.7e-3], rel=0.03)


@pytest.mark.ngspice
def test_energy_of_every_kind_of_cell_is_within_5_percent_of_the_supply():
    network = Network(
        [
            Node("late", "delay"),
            Node("copy", "buffer"),
            Node("up", "excitatory", values={"weight": 4}),
            Node("down", "inhibitory", values={"weight": 3, "capacitance": 30e-15}),
            Node("push", "drive", values={"weight": 0.5}),
            Node("n", "neuron"),
        ],
        [
            Axon("in", "late", "start"),
            Axon("late", "copy", "start"),
            Axon("copy", "up", "start"),
            Axon("n", "down", "start"),
        ],
        [Wire(name, "n", "mem") for name in ("up", "down", "push")],
        outputs=["n"],
    )
    stimulus = Stimulus({"in": [0.5e-3, 4e-3]}, [Current.constant("n", 30e-12, 2e-3)])
    agreement = compare(network, stimulus, 9e-3, NumbaEngine(), NgspiceEngine())
    bias = 9e-3 * default_calibration().parameters("bias")["p_static"]
    assert agreement.transistors.counts["n"] >= 5
    assert agreement.model_energy - bias == pytest.approx(
        agreement.transistors.energy - bias, rel=0.05, abs=0
    )


@pytest.mark.ngspice
def test_silence_costs_the_bias_and_leakage_alone():
    budget = estimate_energy(NumbaEngine(), design_window(1e-3, 2e-3), None, 10.0)
    assert budget.receiving == budget.firing == 0
    measured = NgspiceEngine().run(design_window(1e-3, 2e-3), None, 1e-3).energy / 1e-3
    assert budget.total / 10 == pytest.approx(measured, rel=0.01, abs=0)
    assert 0 < budget.static < 0.02 * budget.bias


@pytest.mark.ngspice
def test_the_soma_beats_4_fj_and_35_pw_at_200_mv(cli):
    result = cli(
        "neuron", "soma", "--current=1pA", "--current=10pA", "--current=50pA", "--json"
    ).json
    assert max(result["energy_per_spike_j"]) <= 4e-15
    assert max(result["power_w"]) <= 35e-12
    assert np.all(np.diff(result["rates_hz"]) > 0)


@pytest.mark.ngspice
def test_a_firing_curve_takes_an_array_of_currents():
    from circuits.calibrate.firing import find_neuron, firing_curve

    curve = firing_curve(find_neuron("neuron"), Conditions(), currents=np.array([1e-11, 2e-11]))
    assert curve.rates[1] / curve.rates[0] == pytest.approx(2, rel=0.05)


def test_a_fit_recovers_parameters_and_reports_the_one_on_a_bound():
    times = np.linspace(0, 1, 20)

    def residuals(values):
        decay = np.exp(-times / values["tau"][:, None]) + values["shift"][:, None]
        return decay - np.exp(-times / 0.3) + 0.2

    free = fit_batch(residuals, {"tau": 1, "shift": 0}, {"tau": (0.01, 10), "shift": (-1, 1)})
    assert free.values == pytest.approx({"tau": 0.3, "shift": -0.2}, rel=1e-3)
    assert free.at_bounds == []
    held = fit_batch(residuals, {"tau": 1, "shift": 0}, {"tau": (0.5, 10), "shift": (-1, 1)})
    assert held.at_bounds == ["tau"]


@pytest.mark.ngspice
def test_a_model_written_out_is_fitted_to_the_circuits_own_rc(leaky, tmp_path, monkeypatch):
    entry = characterise(Cell.load(leaky), Conditions())
    for resistance in (5e9, 12e9):
        values = entry.values({"resistance": resistance})
        assert values["tau"] == pytest.approx(resistance * 154e-15, rel=0.06)

    base = default_calibration()
    replace(base, cells={**base.cells, "leaky": entry}).save(tmp_path / "own.json")
    own = Calibration.load(tmp_path / "own.json")
    network = Network([Node("n", "leaky")], outputs=["n"])
    run = network, Stimulus(currents=[Current.constant("n", 70e-12)]), 4e-3
    spikes = NgspiceEngine(own).run(*run).output_spikes
    assert len(spikes) >= 3
    assert NumbaEngine(own).run(*run).output_spikes == pytest.approx(spikes, rel=0.03)

    monkeypatch.setattr(Bench, "run", None)
    assert characterise(Cell.load(leaky), Conditions()).parameters == entry.parameters


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("leaky.cir", "Xcore mem out", "Rout out 0 1e6\nXcore mem inner", "never spikes"),
        ("leaky.cir", "neuron.cir", "absent.cir", "absent.cir"),
        ("leaky.cir", "Rleak", "M1 mem 0 0 0 nosuch w=1u l=1u\nRleak", "model nosuch"),
        ("leaky.toml", "out = ", "axon = ", "no port 'axon'"),
        ("leaky.toml", "fit = { tau = [1e-4, 1e-2] }", "", "parameter 'tau'"),
        ("leaky.toml", 'name = "leaky"', 'name = "neuron"', "another name"),
    ],
)
def test_a_faulty_cell_gets_a_message_that_names_the_fault(cli, leaky, file, old, new, message):
    faulty = leaky.with_name(file)
    faulty.write_text(faulty.read_text().replace(old, new))
    result = cli("calibrate", "--cell", leaky, "--out", leaky.with_name("out.json"))
    assert result.status != 0
    assert message in result.err
    assert not leaky.with_name("out.json").exists()


@pytest.mark.ngspice
def test_an_idle_inhibitory_synapse_loads_the_membrane_as_the_transistors_do():
    nodes = [Node("idle", "inhibitory", values={"weight": 20}), Node("n", "neuron")]
    network = Network(nodes, wires=[Wire("idle", "n", "mem")], outputs=["n"])
    run = network, Stimulus(currents=[Current.constant("n", 100e-12)]), 1.7e-3
    (measured,) = NgspiceEngine().run(*run).output_spikes
    assert NumbaEngine().run(*run).output_spikes == pytest.approx([measured], rel=0.03)


@pytest.mark.ngspice
def test_the_largest_timer_is_measured_at_a_supply_of_1_8_volts():
    cell, knobs = shipped_cells()["delay"], {"capacitance": 4e-12, "current": 8}
    measured = measurement(cell)(Bench(cell, Conditions(supply=1.8), knobs))
    # The reference's current follows the supply, so the time is about that at 0.9 V.
    nominal = default_calibration().parameters("delay", **knobs)["duration"]
    assert measured["duration"] == pytest.approx(nominal, rel=0.1)
