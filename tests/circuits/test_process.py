"""A process is data: another one changes the circuit, and a calibration records its own."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import spikesmith as ss
from behavioral.calibration import to_models
from behavioral.errors import CalibrationError, InputError
from circuits.circuit import Circuit
from circuits.trim import trim_code

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_process"
DECLARATION = (EXAMPLE / "process.toml").read_text(encoding="utf-8")
# Intervals of 0.8, 1.2, 2.0 and 1.5 ms, of which the window passes the second and the last.
TRAIN = np.cumsum([0.1e-3, 0.8e-3, 1.2e-3, 2e-3, 1.5e-3])


@pytest.fixture
def process(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    return ss.Process.load(tmp_path / "process.toml")


@pytest.fixture(scope="module")
def window():
    return ss.design_window(1e-3, 1.7e-3)


def passed(engine, network):
    return engine.run(network, ss.Stimulus({"in": TRAIN}), 6e-3).output_spikes


def test_another_process_brings_its_devices_corners_supply_and_mismatch(process, window):
    conditions = ss.Conditions("ss", process=process, trim=1)
    assert conditions.supply == 1.0
    flat = Circuit(window, conditions=conditions).flat
    mosfets = [device for device in flat.devices if device.kind == "m"]
    assert {device.card.values["vth0"] for device in mosfets} == {0.64, -0.74, 0.04}
    assert flat.sigmas.max() == pytest.approx(0.004 / (0.4 * 0.5) ** 0.5)
    assert "sky130" not in ss.export_deck(window, None, 1e-3, conditions=conditions).lower()
    with pytest.raises(InputError, match="corner must be one of tt, ss, ff, got 'sf'"):
        ss.Conditions("sf", process=process)
    with pytest.raises(InputError, match=r"supply must be from 0\.5 to 1\.3 V"):
        ss.Conditions(supply=1.8, process=process)


@pytest.mark.ngspice
def test_a_users_process_is_trimmed_at_its_corners(process):
    network = ss.Network([ss.Node("d", "delay")], [ss.Axon("in", "d", "start")], outputs=["d"])
    chips = [ss.Conditions(corner, process=process) for corner in ("tt", "ss")]
    typical, slow = (
        ss.make_engine("ngspice", conditions=chip).run(network, ss.Stimulus({"in": [0]}), 4e-3)
        for chip in chips
    )
    assert trim_code(chips[1]) > trim_code(chips[0])
    assert slow.output_spikes[0] == pytest.approx(typical.output_spikes[0], rel=0.015)


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("corner", "temperature", "supply"), [("tt", 27, 1.0), ("ss", 0, 0.9), ("ff", 70, 1.1)]
)
def test_a_filter_sized_on_sky130_works_on_gf180(window, corner, temperature, supply):
    conditions = ss.Conditions(corner, temperature, supply, process=ss.Process.load("gf180"))
    spikes = passed(ss.make_engine("ngspice", conditions=conditions), window)
    assert spikes == pytest.approx(TRAIN[[2, 4]], abs=5e-6)


@pytest.mark.ngspice
def test_the_command_line_finds_gf180s_calibration_and_refuses_any_other(cli, window, tmp_path):
    window.save(network := tmp_path / "window.json")
    (spikes := tmp_path / "in.csv").write_text("time_s\n" + "\n".join(map(str, TRAIN)))
    job = (network, "--spikes", spikes, "--duration", "6ms", "--process", "gf180")
    agreement = json.loads(cli("compare", *job, "--against", "ngspice", "--json").out)
    assert agreement["spikes_matched"] == 1
    assert abs(agreement["energy_error"]) < 0.05
    ss.default_calibration().save(other := tmp_path / "sky130.json")
    assert "not gf180 tt, 27 °C, 1 V" in cli("run", *job, "--calibration", other).err
    refused = cli("run", *job, "--capacitors", "low", "--temperature", "31")
    assert "calibrate --process gf180 --corner tt --capacitors low" in refused.err


def test_a_receiver_wakes_on_gf180s_equations():
    receiver = ss.design_receiver(address=0, slot=1e-3)
    engine = ss.make_engine("numba", ss.default_calibration("gf180"))
    air = ss.Channel(snr_db=20).receive(receiver.pulses, 8e3, duration=1.0, starts=[0.2, 0.6])
    assert len(ss.detect(receiver, air, engine).wakes) == 2


def test_a_calibration_records_its_process(process, window, tmp_path):
    conditions = ss.Conditions(process=process)
    with pytest.raises(CalibrationError, match=r"not example tt.*--process YOUR_PROCESS"):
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
        (("[0.5, 1.3]", "[1.3, 0.5]"), "the lower one first"),
        (("p_drop", "reference_current"), "remove reference_current"),
        (("supply = 1.0", "supply = 1.8"), "outside supply_range"),
        (('"example"', '"a\\nb"'), "one line"),
        (("library", "libary"), "libary"),
    ],
)
def test_a_bad_declaration_is_named(tmp_path, change, cause):
    (tmp_path / "process.toml").write_text(DECLARATION.replace(*change), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        ss.Process.load(tmp_path / "process.toml")


def test_a_batch_of_seeds_gives_each_deck_its_shifts(window):
    flat = Circuit(window).flat
    shifts = flat.shifts([3, 8])[1]
    deck = ss.export_deck(window, None, 1e-3, mismatch_seed=8).split()
    written = [float(word.removeprefix("delvto=")) for word in deck if word.startswith("delvto=")]
    assert written == pytest.approx(shifts[[d.kind == "m" for d in flat.devices]], rel=1e-9)
