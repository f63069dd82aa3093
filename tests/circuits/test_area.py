"""Area, against sizes added up by hand and against the exported deck."""

import re
from dataclasses import replace

import pytest

import spikesmith as ss
from circuits.area import format_area


def test_a_users_cell_adds_the_area_of_its_own_devices(tmp_path):
    (tmp_path / "own.cir").write_text(
        ".subckt own start out vdd\nx1 out start 0 0 n_matched mult=3\nr1 vdd out 1e8\n"
        "c1 out 0 50f m=2\ncwire out 0 1f\n.ends\n"
    )
    ports = {"start": "spike_in", "out": "spike_out", "vdd": "supply"}
    cells = [ss.Cell("own", tmp_path / "own.cir", "buffer", ports)]
    one = ss.Network([ss.Node("a", "own")], [ss.Axon("in", "a", "start")], outputs=["a"])
    two = replace(one, nodes=[*one.nodes, ss.Node("b", "own")])
    small, large = (ss.estimate_area(network, cells=cells) for network in (one, two))
    # The unit is 1 µm by 1 µm, with 0.29 µm² of source and of drain. Capacitors hold 2 fF/µm².
    assert (large.transistors - small.transistors) * 1e12 == pytest.approx(3 * 1.58)
    assert (large.capacitors - small.capacitors) * 1e12 == pytest.approx(50)
    assert large.mosfets - small.mosfets == 3


@pytest.mark.ngspice
def test_it_is_the_area_of_the_exported_deck():
    network = ss.design_slif(1e-3, 1.7e-3)
    lines = re.findall(r"^m\..*", ss.export_deck(network, ss.Stimulus(), 1e-3), re.MULTILINE)
    sizes = [{k: float(v) for k, v in re.findall(r"(\w+)=(\S+)", line)} for line in lines]
    drawn = sum(s.get("m", 1) * (s["w"] * s["l"] + s["ad"] + s["as"]) for s in sizes)
    assert ss.estimate_area(network).transistors / drawn == pytest.approx(1)


def test_energy_gives_it_beside_the_power(cli, tmp_path):
    network = ss.design_window(1e-3, 1.7e-3)
    network.save(tmp_path / "w.json")
    (tmp_path / "s.csv").write_text("time_s\n0\n")
    arguments = "energy", tmp_path / "w.json", "--spikes", tmp_path / "s.csv", "--duration", "2ms"
    area = ss.estimate_energy(ss.make_engine("numba"), network, None, 1e-3).area
    assert area == ss.estimate_area(network)
    assert cli(*arguments, "--json").json["area_m2"] == area.transistors + area.capacitors
    assert f"Area {format_area(area.total)}" in cli(*arguments).out


def test_it_is_printed_to_three_digits():
    assert [format_area(a * 1e-12) for a in (0.12345, 41_234)] == ["0.123 µm²", "41,200 µm²"]
