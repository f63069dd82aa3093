import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from behavioral.files import validate
from behavioral.xor.circuit import Circuit
from behavioral.xor.config import GridConfig


def test_grid_takes_the_reference_settings(cli, tmp_path, data_folder):
    settings = json.loads((data_folder / "nest" / "params.json").read_text())["defaults"]
    (tmp_path / "c.json").write_text("\ufeff" + json.dumps(settings | {"grid": 11}))
    result = cli(
        "xor", "grid", "--config", tmp_path / "c.json", "--plot", tmp_path / "m.png", "--json"
    )
    expected = np.loadtxt(data_folder / "nest" / "grid_tau1.csv", delimiter=",")[::5, ::5]
    assert result.json["counts"] == expected.tolist()
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tau_sin": 1}', "tau_sin"),
        ('{"tau_m": -1}', "tau_m"),
        ('{"C_m": NaN}', "C_m"),
        ('{"weights": [1, 2]}', "weights"),
        ('{"grid": 100000}', "grid"),
        ('{"T": 1e15}', "limit"),
        ('{"delay": 0.001}', "delay must be at least one step"),
        ('{"V_reset": 25}', "V_reset"),
        ('{"y": 0.5}', "x + y"),
        ('{"synapse": "stdp"}', "synapse"),
        ("[]", "c.json"),
    ],
)
def test_a_bad_config_names_its_cause(cli, tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    result = cli("xor", "grid", "--config", tmp_path / "c.json")
    assert result.status != 0 and cause in result.err and "c.json" in result.err


@given(
    st.dictionaries(
        st.sampled_from(list(GridConfig.model_fields)),
        st.floats(1e-3, 1) | st.floats() | st.text(max_size=3) | st.lists(st.floats(), max_size=6),
        max_size=2,
    )
)
def test_any_config_is_a_network_or_a_clear_error(values):
    try:
        network = validate(values, GridConfig, "config").circuit().network()
    except InputError as error:
        assert "config" in str(error) or "must be" in str(error)
    else:
        assert len(network.nodes) == 5


def test_paper_writes_every_figure(cli, tmp_path):
    size = "--duration", "200ms", "--runs", 2, "--grid", 11
    claims = cli("xor", "paper", "--out", tmp_path, *size, "--json").json["claims"]
    page = (tmp_path / "report.html").read_text()
    for number in range(2, 10):
        assert f"Figure {number}." in page
        assert str(number) in {claim["figure"] for claim in claims}


def test_cells_then_score(cli, tmp_path):
    out = tmp_path / "cells.json"
    made = cli("xor", "cells", "--out", out, "--chips", 3, "--json").json
    assert made["yield"]["trials"] == 3
    assert 0.5e-12 < made["energy_per_decision_j"] < 5e-12
    assert cli("xor", "score", out, "--json").json["accuracy"] == made["held_out_accuracy"]


@pytest.mark.ngspice
def test_cells_are_checked_on_fastspice(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("behavioral.xor.cell_study.GRID", 3)
    size = "--chips", 1, "--noise-inputs", 4
    made = cli("xor", "cells", "--out", tmp_path / "xor.json", *size, "--fastspice", "--json").json
    assert made["fastspice_agreement"]["count"] == 9
    assert made["fastspice_energy_per_decision_j"] == pytest.approx(
        made["energy_per_decision_j"], rel=0.05, abs=0
    )


def test_bad_options_write_nothing(cli, tmp_path):
    out = tmp_path / "found.json"
    assert "b must be from 0.3" in cli("xor", "search", "--out", out, "--boundary", 0.1).err
    assert "duration must be" in cli("xor", "cells", "--out", out, "--duration", "1us").err
    assert not out.exists()
    Circuit().network().save(out)
    assert "not an XOR network" in cli("xor", "score", out).err
