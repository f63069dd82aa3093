import os
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import gdstk
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikesmith as ss
from circuits.layout.maze import Net, route
from circuits.layout.plates import plate_farads, sized
from circuits.layout.schematic import Capacitor
from circuits.layout.sites import find_sites

METAL_2, METAL_5, LABEL, PIN = 69, 72, 5, 16


def test_the_command_writes_a_chip_whose_pins_are_labelled(cli, every_cell, tmp_path):
    every_cell.save(tmp_path / "my-net.json")
    result = cli("layout", tmp_path / "my-net.json", "--out", tmp_path / "out", "--json").json
    library = gdstk.read_gds(tmp_path / "out" / "my-net.gds")
    (top,) = library.top_level()
    (left, bottom), (right, up) = top.bounding_box()
    assert top.name == "my-net"
    assert result["area_m2"] == pytest.approx((right - left) * (up - bottom) * 1e-12)
    assert result["mosfets"] == ss.estimate_area(every_cell).mosfets
    pins = {"vdd", "vss", "in", "sum", "repeat", "slow", *(f"t{bit}" for bit in range(8))}
    assert {label.text for label in top.labels} == pins == {*result["pins"]}
    shapes = top.get_polygons(depth=0, layer=METAL_2, datatype=PIN)
    assert all(gdstk.inside([label.origin for label in top.labels], shapes))
    assert {(label.layer, label.texttype) for label in top.labels} == {(METAL_2, LABEL)}
    assert METAL_5 not in {layer for layer, _ in library.layers_and_datatypes()}
    netlist = (tmp_path / "out" / "my-net.spice").read_text()
    assert netlist.count("sky130_fd_pr__nfet") + netlist.count("__pfet") == result["mosfets"]
    assert (tmp_path / "out" / "my-net.png").read_bytes().startswith(b"\x89PNG")


def test_another_process_of_python_draws_the_same_bytes(every_cell, tmp_path):
    every_cell.save(tmp_path / "chip.json")
    here = ss.draw_layout(every_cell, "chip").save(tmp_path / "here")
    command = [sys.executable, "-m", "spikesmith", "layout", "chip.json", "--out", "there"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    for file in (here.gds, here.netlist):
        assert file.read_bytes() == (tmp_path / "there" / file.name).read_bytes()


def test_names_that_clash_with_the_chips_own_pins_get_a_mark():
    network = ss.Network(
        [ss.Node("GND", "buffer")], [ss.Axon("VDD", "GND", "start")], [], ["VDD"], ["GND"]
    )
    assert ss.draw_layout(network).pins == ("vdd", "vss", "VDD_", "GND_")


def test_other_layouts_and_edited_masks_in_the_folder_are_kept(logic, drawn):
    ss.draw_layout(logic, "other").save(drawn)
    assert (drawn / "logic.gds").exists()
    (drawn / "logic.gds").write_bytes(b"edited")
    ss.draw_layout(logic, "logic").save(drawn)
    assert (drawn / "logic.kept-1.gds").read_bytes() == b"edited"


def test_what_cannot_be_drawn_is_refused_by_name(cli, logic, tmp_path):
    logic.save(tmp_path / "logic.json")
    refused = cli(
        "layout", tmp_path / "logic.json", "--out", tmp_path / "out", "--process", "gf180"
    )
    assert refused.status == 1
    assert "gf180 cannot be drawn" in refused.err
    assert not (tmp_path / "out").exists()
    model = ss.Model("leaky", "dv/dt = -v/ms : 1")
    mixed = replace(
        logic, nodes=[*logic.nodes, ss.Node("odd", model="leaky")], models={"leaky": model}
    )
    with pytest.raises(ss.SpikesmithError, match="node 'odd' cannot be drawn"):
        ss.draw_layout(mixed)


@given(st.lists(st.floats(-14.55, -11.3), min_size=1, max_size=6), st.integers(40, 120))
def test_plates_have_their_value_and_sites_do_not_overlap(technology, exponents, columns):
    capacitors = [Capacitor(f"c{n}", f"x{n}", "vss", 10**e) for n, e in enumerate(exponents)]
    sites = find_sites(capacitors, {"x0": (30, 12)}, columns, 40, technology)
    for number, capacitor in enumerate(capacitors):
        own = [
            sized(s, s.share * capacitor.farads, technology) for s in sites if s.capacitor == number
        ]
        drawn = sum(2e-21 * (p.width + 150) * (p.length + 150) for p in own)
        assert drawn == pytest.approx(capacitor.farads, rel=0.003, abs=0)
    taken = [
        (x, y)
        for site in sites
        for x in range(site.column, site.column + site.width // 500 + 3)
        for y in range(site.row, site.row + site.rows)
    ]
    assert len(taken) == len(set(taken))


def test_a_value_below_the_least_capacitor_is_made_of_bare_metal(technology):
    (site,) = find_sites([Capacitor("c", "x", "vss", 60e-15)], {}, 50, 40, technology)
    plates = [sized(site, farads, technology) for farads in (3e-15, 1.5e-15, -2e-15)]
    assert [(plate.is_mim, plate.width > 0) for plate in plates] == [
        (True, True),
        (False, True),
        (False, False),
    ]
    assert plate_farads(plates[1], technology) == pytest.approx(1.5e-15, rel=0.01, abs=0)


@given(st.permutations([(x, y, 0) for x in range(0, 12, 2) for y in range(0, 12, 2)]))
def test_routes_join_their_pins_and_share_no_point(points):
    nets = {f"n{n}": Net([[point] for point in points[3 * n : 3 * n + 3]]) for n in range(6)}
    routes = route(nets, 12, 12, [])
    taken = []
    for name, found in routes.items():
        reached = {found.paths[0][0]}
        for path in found.paths:
            assert path[0] in reached
            assert all(
                sum(abs(a - b) for a, b in zip(p, q, strict=True)) == 1 for p, q in pairwise(path)
            )
            reached |= {*path}
        assert {pin[0] for pin in nets[name].pins} <= reached
        taken += reached
    assert len(taken) == len(set(taken))
