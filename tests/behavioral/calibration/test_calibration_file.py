"""The Calibration type, with no simulator."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.calibration import Calibration, default_calibration, parameter_arrays, to_models
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import NETLISTS, Cell, Knob, shipped_cells
from behavioral.cells.mismatch import mismatch_normals
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError, InputError, SpikesmithError
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node, Wire


def test_the_shipped_calibration_is_of_the_shipped_cells():
    calibration = default_calibration()
    assert calibration.declarations == shipped_cells()
    for entry in calibration.cells.values():
        assert entry.netlist_hash == netlist_hash(entry.cell), entry.cell.name


@given(st.floats(1, 100), st.floats(1, 10))
def test_interpolation_is_exact_for_power_laws_and_cubics(a, b):
    cell = replace(shipped_cells()["leak"], knobs={"a": Knob(1, 100, 1), "b": Knob(1, 10, 1)})
    grid = {"a": np.geomspace(1, 100, 6).tolist(), "b": np.geomspace(1, 10, 3).tolist()}
    x, y = (axis.ravel() for axis in np.meshgrid(*grid.values(), indexing="ij"))
    table = {"law": x**1.5 / y, "signed": np.log(x) ** 3 - np.log(y) ** 2}
    values = CellCalibration(cell, "", grid, table).values({"a": a, "b": b})
    assert values["law"] == pytest.approx(a**1.5 / b)
    assert values["signed"] == pytest.approx(np.log(a) ** 3 - np.log(b) ** 2, abs=1e-9)


@given(st.floats(100e-6, 50e-3), st.sampled_from(["timer", "delay", "excitatory", "inhibitory"]))
def test_sizing_inverts_the_calibration(duration, cell):
    calibration = default_calibration()
    knobs = calibration.timing_knobs(cell, duration)
    assert calibration.parameters(cell, **knobs)["duration"] == pytest.approx(duration, rel=1e-3)


def test_a_saved_calibration_opens_whole(tmp_path):
    default_calibration().save(tmp_path / "a.json")
    Calibration.load(tmp_path / "a.json").save(tmp_path / "b.json")
    saved = json.loads((tmp_path / "b.json").read_text())
    assert saved == json.loads((NETLISTS / "calibration.json").read_text())


def test_a_knob_out_of_range_names_the_node_and_the_range():
    network = Network([Node("slow", "timer", values={"capacitance": 1e-9})])
    with pytest.raises(CalibrationError, match=r"'slow': capacitance is 1e-09.*1e-14 to 4e-12"):
        to_models(network)


def test_other_conditions_say_how_to_recalibrate():
    with pytest.raises(CalibrationError, match="calibrate --corner sf --temperature=-11"):
        to_models(design_window(1e-3, 2e-3), None, Conditions("sf", -11))


def test_a_changed_netlist_is_refused_but_a_changed_comment_is_not(tmp_path):
    netlist = tmp_path / "leak.cir"
    arrays = NETLISTS / "cells" / "arrays.cir"
    netlist.write_text(arrays.with_name("leak.cir").read_text().replace(arrays.name, f'"{arrays}"'))
    base = default_calibration()
    cell = replace(base.cells["leak"].cell, netlist=netlist)
    entry = replace(base.cells["leak"], cell=cell, netlist_hash=netlist_hash(cell))
    replace(base, cells={**base.cells, "leak": entry}).save(tmp_path / "own.json")
    network = Network([Node("a", "leak")])

    netlist.write_text("* a remark\n" + netlist.read_text())
    assert to_models(network, Calibration.load(tmp_path / "own.json")).node("a").values["i_syn"] > 0
    netlist.write_text(netlist.read_text().replace("{weight_whole}", "{2*weight_whole}"))
    with pytest.raises(CalibrationError, match="changed after cell 'leak' was calibrated"):
        to_models(network, Calibration.load(tmp_path / "own.json"))


def test_only_the_unit_devices_that_a_cell_uses_count_for_its_calibration(tmp_path):
    shutil.copytree(NETLISTS / "sky130", tmp_path / "sky130")
    process, cell = Conditions().process, shipped_cells()["timer"]
    copy = replace(process, library=tmp_path / "sky130" / "sky130.lib")
    units = tmp_path / "sky130" / "units.cir"
    units.write_text(units.read_text() + ".subckt spare a b\nC1 a b 1p\n.ends\n")
    assert netlist_hash(cell, copy) == netlist_hash(cell, process)
    cards = tmp_path / "sky130" / "ss.cards"
    cards.write_text(cards.read_text().replace("pfet_01v8_w4_l4 pmos", "pfet_01v8_w4_l4 pmos x=1"))
    assert netlist_hash(cell, copy) != netlist_hash(cell, process)


def test_mismatch_draws_are_independent_normals_keyed_on_their_names():
    draws = mismatch_normals(np.arange(50_000), "a", ["x", "y"])
    other = mismatch_normals(np.arange(50_000), "b", ["x"])
    assert np.cov(np.hstack([draws, other]).T) == pytest.approx(np.eye(3), abs=0.02)
    assert np.mean(np.abs(draws) > 2) == pytest.approx(0.0455, abs=0.003)
    assert mismatch_normals(17, "a", ["y"])[0] == draws[17, 1]


def test_a_batch_of_seeds_gets_the_chips_of_single_runs():
    network, conditions = design_window(1e-3, 2e-3), Conditions(trim=1.1)
    arrays = parameter_arrays(network, None, conditions, mismatch_seeds=[4, 9])
    single = to_models(network, None, conditions, mismatch_seed=9).node("late").values
    assert arrays["late.duration"][1] == pytest.approx(single["duration"], rel=1e-12)
    assert arrays["late.duration"][0] != pytest.approx(single["duration"], rel=1e-4)


TIMER, GATE = Node("t", "timer"), Node("g", "gate")


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (Network([Node("a", "resistor")]), "no cell 'resistor'"),
        (Network([Node("a", "timer", values={"tau": 1})]), "no knob 'tau'"),
        (Network([TIMER], [Axon("in", "t", "go")]), "no such port; it has start"),
        (Network([TIMER], [Axon("in", "t", "start", delay=1e-3)]), "no weight, delay"),
        (Network([TIMER, GATE], [Axon("t", "g", "probe")]), "no spike_out"),
        (Network([TIMER, GATE], [Axon("in", "t", "start"), Axon("g", "t", "start")]), "2 drivers"),
        (Network([Node("l", "leak"), GATE], wires=[Wire("l", "g", "veto")]), "no level_out"),
        (
            Network(
                [GATE, *(Node(f"b{k}", "buffer") for k in range(17))],
                [Axon("g", f"b{k}", "start") for k in range(17)],
            ),
            "drives 17 ports, at most 16",
        ),
    ],
)
def test_wiring_that_transistors_cannot_do_is_refused(network, message):
    with pytest.raises(InputError, match=message):
        to_models(network)


@given(st.data())
def test_a_damaged_declaration_is_an_error_with_a_cause(tmp_path, data):
    text = (NETLISTS / "cells" / "excitatory.toml").read_text()
    at = data.draw(st.integers(0, len(text) - 1))
    junk = data.draw(st.sampled_from(["", '"', "-", "x", "=", "[", '"3pF"', "\n"]))
    path = tmp_path / "cell.toml"
    path.write_text(text[:at] + junk + text[at + data.draw(st.integers(0, 8)) :])
    try:
        knobs = Cell.load(path).knobs.values()
    except SpikesmithError as error:
        message = str(error)
        assert str(path) in message
    else:
        assert all(0 < knob.min <= knob.default <= knob.max for knob in knobs)
