"""Clean layouts pass, and each planted fault is caught."""

import gdstk
import pytest

import spikesmith as ss

METAL_1, VIA_1, NITRIDE_CUT, N_IMPLANT = (68, 20), (68, 44), (95, 20), (93, 44)


def edit_masks(folder, change):
    library = gdstk.read_gds(folder / "logic.gds")
    change({cell.name: cell for cell in library.cells})
    library.write_gds(folder / "logic.gds")


def on(cell, layer):
    return [each for each in cell.polygons if (each.layer, each.datatype) == layer]


def test_every_cell_passes_the_rules_and_lvs(checked):
    folder, found = checked
    assert (found.drc_violations, found.lvs_faults) == (0, ())
    report = (folder / "chip.lvs.txt").read_text()
    assert all(f"sky130_fd_pr__{kind}" in report for kind in ("nfet_05v0_nvt", "nfet_01v8_lvt"))


def test_every_cell_passes_the_second_deck(checked, mask_violations):
    assert mask_violations(checked[0] / "chip.gds") == {}


def test_the_command_gives_its_verdict(cli, tools, logic, tmp_path):
    logic.save(path := tmp_path / "a $b [c].json")
    result = cli("layout", path, "--out", tmp_path / "my chip", "--check", "--json").json
    assert (result["drc_violations"], result["lvs_matches"]) == (0, True)
    assert (tmp_path / "my chip" / "a $b [c].extracted.spice").exists()


def test_a_narrow_wire_is_caught(tools, drawn):
    edit_masks(
        drawn, lambda cells: cells["logic"].add(gdstk.rectangle((-9, 1), (-5, 1.1), *METAL_1))
    )
    found = ss.check_layout(drawn)
    ((rule, places),) = found.violations.items()
    assert "met1.1" in rule
    assert places[0][0] == pytest.approx(-9e-6, abs=0.2e-6)
    assert rule in (drawn / "logic.drc.txt").read_text()


def test_a_wrong_net_is_caught(tools, drawn):
    netlist = drawn / "logic.spice"
    netlist.write_text(netlist.read_text().replace("Xsecond b.out", "Xsecond a.out"))
    found = ss.check_layout(drawn)
    assert (found.drc_violations, found.lvs_matches) == (0, False)


def test_a_missing_via_is_caught_and_such_a_layout_is_not_simulated(tools, logic, drawn):
    def open_an_axon(cells):
        cells["logic"].remove(max(on(cells["logic"], VIA_1), key=lambda via: via.points[0, 1]))

    edit_masks(drawn, open_an_axon)
    assert not ss.check_layout(drawn).lvs_matches
    with pytest.raises(ss.SpikesmithError, match="does not match"):
        ss.make_engine("fastspice", layout=drawn).circuit(logic)


@pytest.mark.parametrize(
    ("right", "wrong"), [("w=1 l=0.25", "w=1.05 l=0.25"), ("l=0.18", "l=0.185")]
)
def test_a_wrong_size_is_caught(tools, drawn, right, wrong):
    netlist = drawn / "logic.spice"
    netlist.write_text(netlist.read_text().replace(right, wrong, 1))
    assert ss.check_layout(drawn).lvs_faults == ("the size of a device differs",)


@pytest.mark.parametrize("change", [lambda line: "", lambda line: line.replace(" l=", "5 l=")])
def test_one_unit_of_a_parallel_array_is_checked(tools, tmp_path, change):
    network = ss.Network([ss.Node("late", "delay")], [ss.Axon("in", "late", "start")])
    netlist = ss.draw_layout(network).save(tmp_path).netlist
    lines = netlist.read_text().splitlines()
    unit = next(n for n, line in enumerate(lines) if line.startswith("Xp_sense.2 cp cp"))
    netlist.write_text("\n".join([*lines[:unit], change(lines[unit]), *lines[unit + 1 :]]))
    assert not ss.check_layout(tmp_path).lvs_matches


def test_swapped_ports_are_caught(tools, drawn):
    def swap(cells):
        for label in cells["logic"].labels:
            label.text = {"a": "b", "b": "a"}.get(label.text, label.text)

    edit_masks(drawn, swap)
    found = ss.check_layout(drawn)
    assert (found.drc_violations, found.lvs_matches) == (0, False)


def test_the_second_deck_sees_masks_that_magic_derives_anew(mask_violations, drawn):
    def spoil(cells):
        gate = cells["logic_gate_1"]
        gate.remove(*on(gate, NITRIDE_CUT))
        on(gate, N_IMPLANT)[0].translate(0, 0.012)
        on(gate, VIA_1)[0].translate(0.04, 0.04)

    edit_masks(drawn, spoil)
    assert {"licon.15", "nsd.5", "x.1b nsdm", "via.4a"} <= {*mask_violations(drawn / "logic.gds")}


def test_what_is_missing_comes_with_its_install_command(cli, logic, tmp_path, monkeypatch):
    monkeypatch.delenv("PDK_ROOT", raising=False)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    logic.save(tmp_path / "logic.json")
    result = cli("layout", tmp_path / "logic.json", "--out", tmp_path / "out", "--check")
    assert result.status == 1
    for words in ("PDK_ROOT", "ciel enable", "conda-forge magic", "apt-get install netgen-lvs"):
        assert words in result.err
