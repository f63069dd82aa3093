"""A user's netlist means what it means to ngspice, or is refused by name."""

import pytest

from circuits.errors import NetlistError
from circuits.netlist.definitions import Netlist
from circuits.netlist.flatten import Flattener
from circuits.netlist.statements import read_statements

SQUARE = ".model n nmos level=1 vto=0.2 kp=1m"
BINS = """\
.model n.0 nmos level=54 version=4.8 lmin=.5u lmax=2u wmin=.1u wmax=2u vth0=.6
.model n.1 nmos level=54 version=4.8 lmin=.5u lmax=2u wmin=2u wmax=9u vth0=.4"""
LEAF = ".subckt s a p=1 q=2\nr1 a 0 {100*p+q}\n.ends"


def devices_of(path):
    return Flattener(Netlist(read_statements(path))).flatten("c")


@pytest.fixture
def written(tmp_path):
    def write(body, outside=""):
        path = tmp_path / "cell.cir"
        path.write_text(f"* cell\n{outside}\n.subckt c a\n{body}\n.ends\n")
        return path

    return write


@pytest.mark.ngspice
@pytest.mark.parametrize(
    "name",
    [
        "bin_border",
        "comparison_in_braces",
        "defined_twice",
        "diode_scale",
        "if_subckt",
        "tnom_option",
    ],
)
def test_small_netlists_draw_the_same_current_both_ways(both_ways, data_folder, name):
    path = data_folder / "netlists" / f"{name}.cir"
    volts = -0.3 if name == "diode_scale" else 1
    theirs = both_ways.direct(path, volts=volts)
    assert both_ways.flattened(path, volts=volts) == pytest.approx(theirs, rel=1e-6, abs=1e-20)


@pytest.mark.parametrize("name", ["comparison_in_braces", "defined_twice", "if_subckt"])
def test_the_first_definition_and_the_true_branch_count(data_folder, name):
    assert [d.value for d in devices_of(data_folder / "netlists" / f"{name}.cir")] == [1e3]


def test_cards_keep_their_bin_scale_and_nominal_temperature(data_folder):
    border, diode, warm = (
        devices_of(data_folder / "netlists" / f"{name}.cir")[0]
        for name in ("bin_border", "diode_scale", "tnom_option")
    )
    assert border.card.values["vth0"] == 0.6
    assert diode.parameters["area"] == pytest.approx(1)
    assert warm.card.values["tnom"] == 60


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("body", "outside", "ohms"),
    [
        (".param s=1\n.if (s=1)\nr1 a 0 1k\n.else\nr1 a 0 2k\n.endif", "", 1e3),
        ("r1 a \\\\\n0 1k// note", "", 1e3),
        ("r1 (a 0) {1k*arctan(1)/atan(1)*asinh(sinh(2))}", "", 2e3),
        ("r1 a 0 {7\\2*1k}", "", 3e3),
        ("x1 a t p=3", ".param p=5\n.subckt t a q=1\nr1 a 0 {p}\n.ends", 5),
        (".param p=3\nx1 a s q={p}", LEAF, 101),
        (".param p=3\nx1 a s p={2*p} q={p}", LEAF, 606),
        ("x1 a s m=3", LEAF, 34),
        (".model m r r=2\nx1 a t", ".model m r r=1\n.subckt t a\nr1 a 0 m\n.ends", 1),
        ("r1 a 0 m", ".if (0)\n.model m r r=1\n.else\n.model m r r=2\n.endif", 2),
        ("x1 a b t\nr1 b 0 5", ".subckt t a gnd\nr1 a gnd 12\n.ends", 12),
        ("r1 a 0 m l=20 w=2", ".option scale=1u\n.model m r rsh=100 dw=0.5u", 2e3),
        ("r1 a 0 1k tc1=0.01", ".option tnom=17", 1100),
        (".param hot='1k+temper'\nr1 a 0 r='2*hot'", "", 2054),
        ("r1 a 0 {pow(-2,3)+100+0*v(a)}", "", 108),
        ("m1 a a 0 0 n", f".option defw=3u defl=2u\n{SQUARE}", 1 / (1.5e-3 * 0.5)),
    ],
)
def test_known_resistances(both_ways, written, body, outside, ohms):
    path = written(body, outside)
    for measure in (both_ways.direct, both_ways.flattened):
        assert 1 / measure(path)[0, 0] == pytest.approx(ohms, rel=1e-6)


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("value", "farads"),
    [
        ("c='1p*(1+v(a))'", 1.7e-12),
        ("q='1p*v(a)**2' m=2", 2.8e-12),
        ("c='1p*swell(v(a,0))'", 2.4e-12),
        ("plate l=10u w=5u", 1.3e-13),
    ],
)
def test_known_capacitances(both_ways, written, value, farads):
    path = written(f"c1 a 0 {value}", ".func swell(x) {1+2*x}\n.model plate c cox=2m capsw=1n")
    for measure in (both_ways.direct, both_ways.flattened):
        assert measure(path)[0, 1] == pytest.approx(farads, rel=1e-6, abs=0)


def test_a_value_that_hardly_depends_on_its_voltage_is_a_number(written):
    flat, steep = devices_of(written("r1 a 0 '1k*(1+1e-4*v(a))'\nr2 a b '1k*(1+v(a,b))'"))
    assert (flat.value, flat.law) == (1e3, None)
    assert (steep.value, steep.law.nodes, steep.law.at({"a": 0.5})) == (1e3, ("a", "b"), 1500)


@pytest.mark.parametrize(
    ("option", "own", "vth0"), [("", "", 0.4), (".option wnflag=1", "", 0.6), ("", "wnflag=1", 0.6)]
)
def test_fingers_choose_the_bin_only_when_asked(written, option, own, vth0):
    (device,) = devices_of(written(f"m1 a a 0 0 n w=3u l=1u nf=2 {own}", f"{option}\n{BINS}"))
    assert device.card.values["vth0"] == vth0


@pytest.mark.parametrize(
    "path", ["$PDK_ROOT/r.inc", "${PDK_ROOT}//r.inc $ note", "'$PDK_ROOT/r.inc'"]
)
def test_an_include_may_start_with_a_variable(written, tmp_path, monkeypatch, path):
    (tmp_path / "pdk").mkdir()
    (tmp_path / "pdk" / "r.inc").write_text(".param r=7")
    cell = written("r1 a 0 {r}", f".include {path}")
    monkeypatch.delenv("PDK_ROOT", raising=False)
    with pytest.raises(NetlistError, match="needs the environment variable PDK_ROOT"):
        devices_of(cell)
    monkeypatch.setenv("PDK_ROOT", str(tmp_path / "pdk"))
    assert devices_of(cell)[0].value == 7


@pytest.mark.parametrize(
    ("body", "outside", "cause"),
    [
        ("l1 a 0 1n", "", "l1 is an inductor"),
        ("q1 a a 0 npn", "", "q1 is a bipolar transistor"),
        ("n1 a a 0 0 psp", "", r"n1 is a compiled \(OSDI\) device"),
        ("b1 a 0 i=1", "", "b1 is an ideal source"),
        ("r1 a b 1\n.ic v(b)=1", "", r"\.ic is not supported inside a cell"),
        ("r1 a 0 1", ".option rshunt=1e12", "the option rshunt"),
        ("r1 a gnd! 1", "", "gnd! is not ground"),
        ("r1 a 0 1 tc3=1", "", "unknown parameter tc3"),
        ("r1 a 0 {2*-3**2}", "", "add brackets"),
        ("r1 a 0 {1mil}", "", "mils or as milli"),
        ("r1 a 0 '1+time+v(a)'", "", "parameter time is undefined"),
        ("m1 a a 0 0 n w={v(a)}", SQUARE, r"may depend on v\(a\)"),
        ("d1 a 0 n", SQUARE, "needs a model of type d"),
        ("x1 a t p=3", ".subckt t a\nr1 a 0 1\n.ends", "t has no parameter p"),
        ("x1 a s", f".if (0)\n{LEAF}\n.endif", r"would take \.subckt s from here"),
        ("r1 a 0 {r}", ".if (1)\n.param r=1\n.else\n.param r=2\n.endif", "take parameter r from"),
        ("x1 a t m=3", ".subckt t a\nr1 a 0 1 m=2\n.ends", "would drop the m=2 of r1"),
        ("x1 a t m=3", f"{LEAF}\n.subckt t a\nx2 a s\n.ends", "would not hand the m=3 of t"),
        (".param q=5\nx1 a s p={q} q={2*q}", LEAF, "q may be this level's or that of s"),
        (".if (1)\nr1 a 0 1", "", r"has no \.endif"),
    ],
)
def test_what_ngspice_would_misread_is_refused_by_name(written, body, outside, cause):
    with pytest.raises(NetlistError, match=cause):
        devices_of(written(body, outside))
