"""A process is data: another one changes the circuit, and a calibration records its own."""

import json
from dataclasses import replace

import numpy as np
import pytest

import spikesmith as ss
from behavioral.calibration import to_models
from behavioral.cells.cell import NETLISTS
from behavioral.errors import CalibrationError, InputError
from circuits.circuit import Circuit

DECLARATION = f"""\
name = "made_up"
library = "units.lib"
supply_range = [0.5, 3.3]
corners = {{ tt = "middle", worst = "lazy" }}
mismatch = {{ nch = 0.002, pch = 0.004 }}

[bias]
cell = "{NETLISTS / "cells" / "bias.toml"}"
reference_current = 20e-12
p_drop = 0.3
n_drop = 0.3
"""


@pytest.fixture
def process(tmp_path):
    units = ss.Process.load("sky130").library.with_name("units.cir").read_text().split()
    names = [units[k + 1] for k, word in enumerate(units) if word == ".subckt"]
    subcircuits = "".join(
        f".subckt {name} d g s b mult=1\nm1 d g s b {name[0]}ch w=1u l=1u m={{mult}}\n.ends\n"
        for name in names
    )
    (tmp_path / "units.lib").write_text(
        "".join(
            f".lib {section}\n.model nch nmos level=54 vth0={vth0}\n"
            f".model pch pmos level=54 vth0={-vth0}\n{subcircuits}.endl\n"
            for section, vth0 in (("middle", 0.5), ("lazy", 0.6))
        )
    )
    (tmp_path / "process.toml").write_text(DECLARATION)
    return ss.Process.load(tmp_path / "process.toml")


@pytest.fixture(scope="module")
def window():
    return ss.design_window(1e-3, 1.7e-3)


def test_another_process_brings_its_devices_corners_supply_bias_and_mismatch(process, window):
    conditions = ss.Conditions("worst", supply=3.0, process=process)
    flat = Circuit(window, conditions=conditions).flat
    mosfets = [device for device in flat.devices if device.kind == "m"]
    assert {abs(device.card.values["vth0"]) for device in mosfets} == {0.6}
    assert flat.currents == {"bp": 20e-12}
    assert flat.sigmas.max() == pytest.approx(0.004)
    assert "sky130" not in ss.export_deck(window, None, 1e-3, conditions=conditions).lower()
    with pytest.raises(InputError, match="corner must be one of tt, worst"):
        ss.Conditions("ss", process=process)
    with pytest.raises(InputError, match=r"supply must be from 0\.1 to 5\.5 V"):
        ss.Conditions(supply=6.0)


def test_a_calibration_records_its_process(process, window, tmp_path):
    conditions = ss.Conditions(process=process)
    with pytest.raises(CalibrationError, match="not made_up tt"):
        to_models(window, ss.default_calibration(), conditions)
    replace(ss.default_calibration(), conditions=conditions, process=None).save(tmp_path / "c.json")
    assert json.loads((tmp_path / "c.json").read_text())["process"]["library"] == "units.lib"
    (tmp_path / "process.toml").unlink()
    loaded = ss.Calibration.load(tmp_path / "c.json")
    assert loaded.process == loaded.conditions.process == process


def test_a_calibration_with_outdated_mismatch_runs_but_draws_no_chips(window, tmp_path):
    path = tmp_path / "old.json"
    ss.default_calibration().save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"process": "sky130"}))
    old = ss.Calibration.load(path)
    assert to_models(window, old) == to_models(window)
    with pytest.raises(CalibrationError, match="earlier release's figures for mismatch"):
        to_models(window, old, mismatch_seed=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("tt = ", "nominal = "), "must name the section of tt"),
        (("[0.5, 3.3]", "[3.3, 0.5]"), "the lower one first"),
        (("20e-12", "0"), "reference_current must be above 0"),
        (('"made_up"', '"a\\nb"'), "one line"),
        (("library", "libary"), "libary"),
    ],
)
def test_a_bad_declaration_is_named(tmp_path, change, cause):
    (tmp_path / "process.toml").write_text(DECLARATION.replace(*change))
    with pytest.raises(InputError, match=cause):
        ss.Process.load(tmp_path / "process.toml")


def test_a_batch_of_seeds_gives_each_deck_its_shifts(window):
    flat = Circuit(window).flat
    shifts = flat.shifts([3, 8])[1]
    deck = ss.export_deck(window, None, 1e-3, mismatch_seed=8).split()
    written = [float(word.removeprefix("delvto=")) for word in deck if word.startswith("delvto=")]
    assert written == pytest.approx(shifts[np.flatnonzero(flat.sigmas)], rel=1e-9)
