import re

import pytest


@pytest.mark.ngspice
def test_the_demo_wakes_on_the_right_packet_alone_and_writes_one_page(cli, tmp_path):
    result = cli("demo", "--out", tmp_path / "demo", "--json").json
    right, wrong = result["trials"]["right packet"], result["trials"]["wrong packet"]
    (wake,) = right["wakes_s"]["ngspice"]
    assert right["wakes_s"]["brian2"] == pytest.approx([wake], abs=100e-6)
    assert wrong["wakes_s"] == {"numba": [], "brian2": [], "fastspice": []}
    assert right["wakes_s"]["fastspice"] == pytest.approx([wake], abs=10e-6)
    antenna = result["antenna_wakes_s"]
    assert len(antenna["numba"]) == 1
    assert antenna["fastspice"] == pytest.approx(antenna["numba"], abs=100e-6)
    assert result["confirmed_in_ngspice"]
    assert right["energy_j"]["model"] == pytest.approx(
        right["energy_j"]["ngspice"], rel=0.05, abs=0
    )

    (page,) = (tmp_path / "demo").glob("[!.]*")
    sources = re.findall(r'(?:src|href)="(.{5})', page.read_text(encoding="utf-8"))
    assert sources == ["data:"] * 7


def test_without_ngspice_the_demo_gives_the_install_command(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", str(tmp_path / "absent.so"))
    result = cli("demo", "--out", tmp_path / "demo")
    assert result.status == 1
    assert "apt install libngspice0" in result.err
    assert not (tmp_path / "demo").exists()
