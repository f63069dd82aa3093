"""`--cell`: a user's cell runs on transistors with no calibration."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from circuits.ngspice import simulate

EXAMPLES = Path(__file__).parents[2] / "examples" / "own_cells"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def job(name, *cells, duration="20ms"):
    declarations = [word for cell in cells or [name] for word in ("--cell", f"{cell}.toml")]
    return f"{name}_network.json", "--spikes", "burst.csv", "--duration", duration, *declarations


@pytest.mark.ngspice
def test_a_synapse_runs_and_its_exported_deck_does_the_same(cli, folder):
    spikes = cli("run", *job("dpi", "dpi", "adapting"), "--engine", "ngspice", "--json").json
    assert len(spikes["output_spikes_s"]) == 11
    assert cli("export", *job("dpi", duration="8.5ms"), "--out", "deck.cir").status == 0
    waves = simulate((folder / "deck.cir").read_text())
    assert waves.crossings("v(out)", 0.45) == pytest.approx(spikes["output_spikes_s"][:3], rel=0.02)


@pytest.mark.ngspice
def test_an_adapting_neuron_slows_down_and_needs_no_model(cli, folder):
    result = cli("run", *job("adapting"), "--engine", "ngspice", "--json").json
    intervals = np.diff(result["output_spikes_s"])
    assert intervals[-1] > 1.01 * intervals[0]


def test_equations_need_the_calibration(cli, folder):
    result = cli("run", *job("dpi"))
    assert result.status == 1
    assert "cell 'dpi' is not calibrated" in result.err


def test_two_cells_of_one_name_are_refused(cli, folder):
    (folder / "other.toml").write_text((folder / "dpi.toml").read_text().replace("128", "256"))
    result = cli("export", *job("dpi", "dpi", "other"), "--out", "deck.cir")
    assert "two different cells are named 'dpi'" in result.err


@pytest.mark.parametrize("name", ["dpi.toml", "dpi.spice"])
def test_a_cells_files_are_not_overwritten(cli, folder, name):
    assert cli("export", *job("dpi"), "--out", name).status == 1
    assert (folder / name).read_bytes() == (EXAMPLES / name).read_bytes()
