"""Finding, scoring and refusing models of users' cells."""

from dataclasses import replace

import numpy as np
import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.brian2_engine.script import brian2_script
from behavioral.calibration import Calibration
from behavioral.cells.cell import Cell
from behavioral.errors import CalibrationError
from behavioral.network import Axon, Network, Node, Wire
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus, Voltage
from circuits.calibrate.calibrate import calibrate

pytestmark = pytest.mark.ngspice

# A membrane of 500 fF, charged through 1 GΩ and discharged through 4 GΩ.
NETLIST = """
.subckt rc vin vwidth out mem vdd
Rin vin mem 1g
Rleak mem 0 4g
Cmem mem 0 450f
Cfeedback fired mem 50f
Xn1 below mem 0 0 n_matched
Xp1 below mem vdd vdd p_weak
Xn2 fired below 0 0 n_logic
Xp2 fired below vdd vdd p_logic
Xtrigger ready fired 0 0 n_logic
Xwidth ready vwidth vdd vdd p_pulse
Cwidth ready 0 10f
Xn3 out ready 0 0 n_logic
Xp3 out ready vdd vdd p_driver
Xreset mem out 0 0 n_logic
.ends
.subckt decaying pre post vweight vdd
Xset gate pre vweight 0 n_sense
Cgate gate vdd 300f
Rgate gate vdd 5g
Xout post gate vdd vdd p_weak
.ends
.subckt drain mem
Rleak mem 0 2g
.ends
"""
NEURON = """
name = "rc"
netlist = "rc.cir"
ports = { vin = "voltage_in", mem = "membrane", out = "spike_out", vdd = "supply" }
biases = { vwidth = "0.1V" }
"""
SYNAPSE = """
name = "decaying"
netlist = "rc.cir"
ports = { pre = "spike_in", post = "to_membrane", vdd = "supply" }
biases = { vweight = "0.1V" }
"""
DRAIN = """
name = "drain"
netlist = "rc.cir"
ports = { mem = "to_membrane" }
[model]
name = "drain"
equations = "v_post : volt\\ng : siemens (constant)"
inputs = ["v_post"]
outputs = { current = "-g*v_post" }
"""


def declared(folder, text):
    (folder / "rc.cir").write_text(NETLIST)
    (folder / "cell.toml").write_text(text)
    return folder / "cell.toml"


def found_quickly(file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("circuits.calibrate.own.calibrate._MOST_ROUNDS", 1)
        patch.setattr("circuits.calibrate.own.calibrate._CHOOSING_SEEDS", range(1))
        patch.setattr("circuits.calibrate.own.finder.TOLERANCES", (1e-3,))
        patch.setattr("circuits.calibrate.own.trials._LONG_DRIVE", 8)
        patch.setattr("circuits.calibrate.own.shifts.Shifts._own_sigmas", lambda *_: {})
        return calibrate(cell=file, accept_misses=True)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return found_quickly(declared(tmp_path_factory.mktemp("rc"), NEURON))


def test_a_leaky_neuron_is_found_with_its_own_resistors_and_capacitor(found, tmp_path):
    found.save(tmp_path / "own.json")
    entry = Calibration.load(tmp_path / "own.json").cells["rc"]
    values = entry.values({})
    assert (entry.form, dict(entry.cell.probes)) == ("leaky neuron", {"v": "mem"})
    assert values["c_mem"] == pytest.approx(505e-15, rel=0.02, abs=0)
    conductances = sorted(value for name, value in values.items() if name.startswith("g_"))
    assert conductances == pytest.approx([0.25e-9, 1e-9], rel=0.01, abs=0)
    assert found.held_out["physics"]["spikes_matched"] > 0.9


def test_the_printed_model_fires_in_brian2_as_it_does_on_numba(found):
    network = Network([Node("n", "rc")], inputs=(), outputs=["n"])
    step = Stimulus(currents=[Voltage("n", [0.0], [0.8])])
    expected = NumbaEngine(found).run(network, step, 0.7e-3).output_spikes
    script = brian2_script(found.cells["rc"].cell.equations, found.parameters("rc"))
    # Brian2 has a name `rc` of its own.
    script += "prefs.codegen.target = 'numpy'\nrc_.v_in = 0.8*volt\nseen = SpikeMonitor(rc_)\n"
    names = {}
    exec(script, names)
    clock = names["rc_"].clock
    clock.dt, old = 1 * names["us"], clock.dt
    try:
        names["Network"](names["rc_"], names["seen"]).run(0.7 * names["ms"], namespace=names)
    finally:
        clock.dt = old
    assert len(expected) == 2
    assert np.asarray(names["seen"].t) == pytest.approx(expected, rel=0.04)


def test_a_found_synapse_has_its_own_time_constant_and_runs_in_brian2(tmp_path):
    found = found_quickly(declared(tmp_path, SYNAPSE))
    values = found.parameters("decaying")
    (conductance,) = (value for name, value in values.items() if name.startswith("g_"))
    assert values["c_gate"] / conductance == pytest.approx(1.5e-3, rel=0.02)
    nodes = [Node("s", "decaying"), Node("n", "neuron")]
    network = Network(nodes, [Axon("in", "s", "pre")], [Wire("s", "n", "mem")], outputs=["n"])
    burst = Stimulus({"in": [10e-6, 40e-6]})
    ours, brian2 = (
        engine(found).run(network, burst, 65e-6).output_spikes
        for engine in (NumbaEngine, Brian2Engine)
    )
    assert len(ours) >= 2
    assert brian2 == pytest.approx(ours, abs=0.3e-6)


def test_a_model_that_blows_up_is_a_miss(tmp_path):
    rising = DRAIN.replace("v_post : volt", "dx/dt = (1 + x**2)/us : 1\\nv_post : volt", 1)
    entry = calibrate(cell=declared(tmp_path, rising + "defaults = { g = 0.5e-9 }")).cells["drain"]
    assert entry.misses[0].startswith("the model fails on")


def test_a_written_model_gets_its_parameter_fitted(tmp_path):
    cell = replace(Cell.load(declared(tmp_path, DRAIN)), fit={"g": (1e-11, 1e-8)})
    assert calibrate(cell=cell).parameters("drain")["g"] == pytest.approx(0.5e-9, rel=0.01, abs=0)


def test_a_model_that_misses_says_so_first_and_runs_only_if_accepted(cli, tmp_path):
    wrong, out = declared(tmp_path, DRAIN + "defaults = { g = 0.2e-9 }"), tmp_path / "own.json"
    assert "MISSES" in cli("calibrate", "--cell", wrong, "--out", out).out.splitlines()[0]
    assert (tmp_path / "own_worst_trial.png").is_file()
    network = Network([Node("d", "drain")], inputs=())
    with pytest.raises(CalibrationError, match="--accept-misses"):
        Calibration.load(out).check_covers(network, Calibration.load(out).conditions)
    accepted = calibrate(cell=wrong, accept_misses=True)
    accepted.check_covers(network, accepted.conditions)


def test_a_slow_node_sets_the_settled_rate_apart_from_the_first(cli, tmp_path):
    netlist = NETLIST.replace("Rin vin mem 1g", "Rslow slow mem 1g\nCslow slow 0 5p")
    netlist = netlist.replace("rc vin", "rc").replace("Rleak mem 0 4g", "")
    file = declared(tmp_path, NEURON.replace('vin = "voltage_in", ', ""))
    (tmp_path / "rc.cir").write_text(netlist)
    result = cli("neuron", file, "--current=600pA", "--json").json
    # The slow capacitor takes a quarter of the current at first, and none in the end.
    assert result["settled_rates_hz"][0] > 1.2 * result["first_rates_hz"][0]
