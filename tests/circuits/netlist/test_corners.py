"""A run's corner reaches the user's library, whatever its sections are called, or is refused."""

import pytest

from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from circuits.cell_circuit import cell_devices
from circuits.errors import NetlistError

VTO = {"tt": 0.5, "ss": 0.6, "ff": 0.4, "sf": 0.55}
BODY = ".subckt own a\nm1 a a 0 0 n w=1u l=1u\n.ends\n"


def library(names):
    return "".join(
        f".LIB {name}\n.model n nmos vto={vto}\n.ENDL\n"
        for name, vto in zip(names.split(), VTO.values(), strict=False)
    )


@pytest.fixture
def cell_of(tmp_path):
    def make(header, files, body=BODY, **declared):
        for name, text in {"own.cir": f"{header}\n{body}", **files}.items():
            (tmp_path / name).write_text(text)
        cell = Cell("own", "own.cir", "buffer", {"a": "spike_in"}, **declared)
        return cell.with_paths_from(tmp_path)

    return make


def thresholds(cell, corners=VTO):
    return {c: cell_devices(cell, {}, Conditions(c))[0].card.values["vto"] for c in corners}


@pytest.mark.parametrize(
    "names",
    [
        "typical ss ff sf",
        "tt_mm ss_mm ff_mm sf_mm",
        "MOS_TT MOS_SS MOS_FF MOS_SF",
        "nom slow fast slowfast",
        "nmos_3p3_t nmos_3p3_s nmos_3p3_f nmos_3p3_sf",
        "ll ss_ll ff_ll sf_ll",
    ],
)
@pytest.mark.parametrize("called", [0, 1])
def test_sections_of_other_names(cell_of, names, called):
    cell = cell_of(f".lib pdk.lib {names.split()[called]}", {"pdk.lib": library(names)})
    assert thresholds(cell) == VTO


def test_a_section_called_from_an_included_file(cell_of):
    files = {"pdk.lib": library("tt ss ff sf"), "all.lib": ".lib all\n.lib pdk.lib tt\n.endl"}
    assert thresholds(cell_of(".include top.inc", files | {"top.inc": ".lib all.lib all"})) == VTO


def test_a_file_for_each_corner(cell_of):
    files = {f"models_{c}.spice": f".model n nmos vto={vto}" for c, vto in VTO.items()}
    assert thresholds(cell_of(".include models_ss.spice", files)) == VTO


def test_sections_that_set_only_parameters(cell_of):
    sections = "".join(f".lib {c}\n.param vto={vto}\n.endl\n" for c, vto in VTO.items())
    assert thresholds(cell_of(".lib p.lib tt\n.model n nmos vto={vto}", {"p.lib": sections})) == VTO


@pytest.mark.parametrize("in_declaration", [False, True])
def test_a_declaration_names_unusual_sections(cell_of, in_declaration):
    names = dict(zip(VTO, ["tm", "WS", "wp", "wz"], strict=True))
    files = {"pdk.lib": library(" ".join(names.values()))}
    header, own = ("", "pdk.lib") if in_declaration else (".lib pdk.lib tm", None)
    assert thresholds(cell_of(header, files, library=own, corners=names)) == VTO
    with pytest.raises(NetlistError, match=r"\[corners\] table"):
        thresholds(cell_of(header, files, library=own))


def test_passives_follow_the_corner_and_stay_typical_when_it_is_skewed(cell_of):
    values = {"typical": 2, "ss": 3, "ff": 1}
    text = "".join(f".lib cap_{name}\n.param c={c}\n.endl\n" for name, c in values.items())
    cell = cell_of(".lib c.lib cap_typical", {"c.lib": text}, ".subckt own a\nc1 a 0 {c}\n.ends")
    assert [cell_devices(cell, {}, Conditions(c))[0].value for c in VTO] == [2, 3, 1, 2]


@pytest.mark.parametrize(
    ("header", "corner", "cause"),
    [
        (".model n nmos vto=0.5", "ss", "the corner ss does not reach the model n"),
        (".lib pdk.lib mos_tt", "ff", "no .lib section for the corner ff"),
        (".lib pdk.lib mos_tt", "sf", "the corner sf does not reach the model n"),
        (".include only_ss.inc", "tt", "the corner tt does not reach the model n"),
    ],
)
def test_a_corner_that_is_out_of_reach_is_refused(cell_of, header, corner, cause):
    files = {"pdk.lib": library("mos_tt mos_ss"), "only_ss.inc": ".model n nmos vto=0.6"}
    with pytest.raises(NetlistError, match=cause):
        thresholds(cell_of(header, files), [corner])
