import math
import re
import shutil
import subprocess

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import Calibration
from behavioral.ist import design_window
from behavioral.model import Model
from behavioral.network import Network, Node
from behavioral.recording import Recording
from behavioral.spikes_file import read_spikes
from spikesmith.engines import make_engine

# The intervals are 1.3 ms, 0.7 ms, 3 ms and 1.2 ms; the window is 1 to 1.7 ms.
SPIKES = "time_s\n0.0023\n0.001\n0.003\n0.006\n0.0072\n"
PASSED = [0.0023, 0.0072]


@pytest.fixture
def job(tmp_path):
    design_window(1e-3, 1.7e-3).save(tmp_path / "filter.json")
    (tmp_path / "in.csv").write_text(SPIKES)
    return tmp_path / "filter.json", "--spikes", tmp_path / "in.csv", "--duration", "8ms"


@pytest.mark.parametrize(
    "engine", ["numba", "brian2", pytest.param("ngspice", marks=pytest.mark.ngspice)]
)
def test_run_prints_the_spikes_that_end_an_interval_in_the_window(cli, job, engine):
    found = cli("run", *job, "--engine", engine, "--json").json["output_spikes_s"]
    assert found == pytest.approx(PASSED, abs=20e-6)


def test_run_writes_spikes_and_a_plot(cli, job, tmp_path):
    files = "--out", tmp_path / "out.csv", "--plot", tmp_path / "run.png"
    assert "out: 2 spikes at 2.3" in cli("run", *job, "--record", "early.x", *files).out
    assert read_spikes(tmp_path / "out.csv", ["out"]).spikes["out"] == pytest.approx(
        PASSED, abs=2e-5
    )
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--temperature", "300K"], "--temperature.*Celsius"),
        (["--supply", "1A"], "--supply.*in V"),
        (["--engine", "spectre"], "--engine"),
        (["--engine", "cosim"], "--transistors"),
        (["--mismatch-seed=-1"], "--mismatch-seed"),
        (["--calibration", "absent.json"], "absent.json"),
        (["--plot", "run.bmp"], r"\.png"),
        (["--record", "nowhere.v"], "nowhere"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(cli, job, tmp_path, options, cause):
    result = cli("run", *job, *options, "--out", tmp_path / "out.csv", "--json")
    assert result.status != 0
    assert re.search(cause, result.err)
    assert result.out == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["filter.json", "in.csv"]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs the ngspice program")
def test_an_exported_deck_runs_alone_in_batch_mode(cli, job, tmp_path):
    folder = tmp_path / "elsewhere"
    assert cli("export", *job, "--corner", "ss", "--out", folder / "deck.cir").status == 0
    subprocess.run(
        ["ngspice", "-b", "-r", "out.raw", "deck.cir"], cwd=folder, check=True, capture_output=True
    )
    header, values = (folder / "out.raw").read_bytes().split(b"Binary:\n", 1)
    names = re.findall(r"^\t\d+\t(\S+)", header.decode(), re.MULTILINE)
    columns = dict(zip(names, np.frombuffer(values).reshape(-1, len(names)).T, strict=True))
    high = columns["v(out)"] > columns["v(vdd)"] / 2
    assert columns["time"][1:][high[1:] & ~high[:-1]] == pytest.approx(PASSED, abs=20e-6)
    assert np.trapezoid(columns["i(vdd)"], columns["time"]) < 0


def test_files_of_format_version_1_still_open(data_folder):
    network = Network.load(data_folder / "formats" / "network_v1.json")
    calibration = Calibration.load(data_folder / "formats" / "calibration_v1.json")
    early = network.node("early")
    assert math.isclose(
        calibration.parameters("timer", **early.values)["duration"], 1e-3, rel_tol=0.02
    )


@pytest.mark.parametrize("engine", ["numba", pytest.param("ngspice", marks=pytest.mark.ngspice)])
def test_trace_axes_carry_their_units(engine):
    network, record = design_window(1e-3, 1.7e-3), ["early.x", "early.high"]
    _, ramp, level = make_engine(engine).run(network, None, 1e-4, record=record).plot().axes
    assert ramp.yaxis.get_major_formatter()(0.2) == "200 mV"
    assert level.yaxis.get_major_formatter()(0.25) == "0.25"


def test_a_resumed_run_and_a_batch_know_their_units_too():
    model = Model("ramp", "di/dt = slope : amp\nslope : amp/second")
    network = Network([Node("n", model="ramp")], models={"ramp": model})
    engine, units = make_engine("numba"), {"n.i": "A", "n.slope": "A·s^-1"}
    with engine.start(network, record=[*units]) as run:
        assert Recording.join([run.advance(1e-3), run.advance(2e-3)]).units == units
    batch = engine.run_batch(network, None, 1e-3, Batch(noise_seeds=[0]), record=[*units])
    assert batch[0].units == units


@pytest.mark.ngspice
@pytest.mark.parametrize("engine", ["fastspice", "ngspice"])
def test_energy_is_checked_against_the_supply_on_any_transistor_engine(cli, job, engine):
    found = cli("energy", *job, "--engine", engine, "--json").json
    assert found["total_j"] == pytest.approx(found["supply_integral_j"], rel=0.05, abs=0)
