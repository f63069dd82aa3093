"""Reading netlists as editors and xschem save them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from behavioral.errors import InputError
from circuits.errors import NetlistError
from circuits.netlist.corners import CornerChoice
from circuits.netlist.definitions import Block, Netlist
from circuits.netlist.flatten import Flattener
from circuits.netlist.numbers import format_number, parse_number
from circuits.netlist.scope import Scope
from circuits.netlist.statements import parse_statements, read_statements
from circuits.ngspice import simulate

LIBRARY = """\
.lib tt
.param shift=0
.include devices.spice
.endl tt
.LIB ss
.param shift=0.05
.include "devices.spice"
.ENDL
"""
DEVICES = """\
.option scale=1.0u
.subckt pdk_nfet d g s b
+
.param l=1 w=1 nf=1 ad=0 mult=1
mpdk d g s b body l={l} w={w} nf={nf} ad={ad}
.model body.0 nmos level=54 version=4.8.1 lmin=1e-7 lmax=1e-6 wmin=1e-7 wmax=1e-4
+ vth0={0.4+shift+mc*agauss(0,1,1)}
.model body.1 nmos (level=54 version=4.8.1 lmin=1e-6 lmax=2e-5 wmin=1e-7 wmax=1e-4
* a comment between continuation lines
+ vth0='0.5 + shift')
.ends
.param mc=1
"""
XSCHEM = """\
** sch_path: /home/me/stage.sch
**.subckt stage IN OUT VDD
*.ipin IN
XM1 OUT IN GND GND pdk_nfet L=0.5 W=2 nf=1 ad='int((nf+1)/2) * W/nf * 0.29'
+ mult=1 m=3
XM2 net1 IN GND GND pdk_nfet L=1.5 W=2
Vmeas VDD net1 0
.save i(vmeas)
C1 OUT GND {cload} m=1 $ the knob
R1 OUT net1 1MEG ; a load
**** begin user architecture code
.lib models.lib tt
**** end user architecture code
**.ends
.GLOBAL GND
.end
"""


@pytest.fixture
def schematic(tmp_path):
    for name, text in {"models.lib": LIBRARY, "devices.spice": DEVICES, "x.spice": XSCHEM}.items():
        (tmp_path / name).write_text(text)
    return tmp_path / "x.spice"


def flatten_file(path, **options):
    devices = Flattener(Netlist(read_statements(path, **options))).flatten(
        "stage", {"cload": 1e-14}
    )
    return {device.name: device for device in devices}


def flatten_text(text, **values):
    return Flattener(Netlist(parse_statements(text, "cell.cir"))).flatten("a", values)


def test_an_xschem_netlist_on_a_binned_and_scaled_library(schematic):
    devices = flatten_file(schematic)
    short, long = devices["xm1.mpdk"], devices["xm2.mpdk"]
    assert short.nodes == ("out", "in", "0", "0")
    expected = {"l": 0.5e-6, "w": 2e-6, "nf": 1, "ad": 0.58e-12, "m": 3}
    assert short.parameters == pytest.approx(expected, rel=1e-12, abs=0)
    assert {"vth0=0.4", "version=4.8.1"} <= set(short.card.fields)
    assert "vth0=0.5" in long.card.fields
    assert short.card.name != long.card.name
    assert (devices["c1"].value, devices["r1"].value) == (1e-14, 1e6)
    assert devices["r1"].line("n", {"out": "axon"}) == "r.n.r1 axon n.net1 1000000"


def test_the_corner_named_in_a_schematic_can_be_replaced(schematic):
    assert "vth0=0.45" in flatten_file(schematic, choice=CornerChoice("ss"))["xm1.mpdk"].card.fields
    with pytest.raises(NetlistError, match=r"for the corner ff .* \(it has: tt, ss\)"):
        flatten_file(schematic, choice=CornerChoice("ff"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", " \n\n  "),
        lambda text: "My stage, version 2\n" + text.replace("**.", ".").replace("=", " = "),
        lambda text: text.upper().replace("MODELS.LIB", "'models.lib'"),
    ],
)
def test_other_ways_of_saving_give_the_same_devices(schematic, resave):
    expected = flatten_file(schematic)
    schematic.write_bytes(resave(XSCHEM).encode())
    assert flatten_file(schematic) == expected


def test_parameters_functions_and_conditionals():
    text = """
        .param base=2 twice={base*2}
        .func half(x) {x/2}
        .subckt leaf p params: r=1 c={r*1f}
        r1 p inner {r}
        .if (r > 3)
        c1 inner 0 {c}
        .elseif (r > 1)
        c2 inner 0 c={c}
        .else
        c3 inner 0 {c}
        .endif
        .ends
        .subckt a p r=5
        x1 p leaf r={twice}
        x2 p leaf r = 'half(r)'
        x3 p leaf
        .ends"""
    values = {device.name: device.value for device in flatten_text(text, r=6)}
    expected = {"x1.r1": 4, "x1.c1": 4e-15, "x2.r1": 3, "x2.c2": 3e-15, "x3.r1": 1, "x3.c3": 1e-15}
    assert values == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("m1 p p 0 0 absent", "cell.cir, line 2: m1 needs the model absent"),
        ("x1 p absent", "x1 needs the subcircuit absent"),
        ("x1 p a", "contains itself"),
        (".subckt b p q\n.ends\nx1 p b", "connects 1 nodes, but b has 2 ports: p q"),
        (".include absent.lib", "line 2: the included file absent.lib does not exist"),
        ("r1 p 0 {absent}", "parameter absent is undefined"),
        (".param u={v} v={u}\nr1 p 0 {u}", "defined by itself"),
        (".func f(x) {f(x)}\nr1 p 0 {f(1)}", "nested too deeply"),
        ("r1 p 0 {1/0}", "division by zero"),
        ("r1 p 0 {__import__('os')}", "undefined"),
        ("r1 p 0", "needs 2 nodes and then a value"),
        ("r1 p 0 1\nR1 p 0 2", "two elements are named r1"),
        ("i1 p 0 1n", "ideal source"),
        ("v1 p 0 0.3", "ideal source"),
        (".control\nshell true\n.endc", "would run commands"),
        (".subckt b p", "has no .ends"),
    ],
)
def test_errors_name_their_cause(body, cause):
    with pytest.raises(NetlistError, match=cause):
        flatten_text(f".subckt a p\n{body}\n.ends")


def test_a_knob_that_the_subcircuit_ignores_is_refused():
    with pytest.raises(NetlistError, match="has no parameter size"):
        flatten_text(".subckt a p\nr1 p 0 1\n.ends", size=2)


def test_a_hierarchy_that_doubles_at_every_level_is_refused():
    levels = "".join(f".subckt s{k} p\nx1 p s{k + 1}\nx2 p s{k + 1}\n.ends\n" for k in range(17))
    with pytest.raises(NetlistError, match="more than 100,000 elements"):
        flatten_text(levels.replace("s0", "a") + ".subckt s17 p\n.ends")


@pytest.mark.parametrize(
    ("text", "value"),
    [("1M", 1e-3), ("1Meg", 1e6), ("10pF", 1e-11), ("-.5e1k", -5e3), ("3V", 3), ("40aF", 4e-17)],
)
def test_numbers(text, value):
    assert parse_number(text) == pytest.approx(value, rel=1e-12, abs=0)


@given(st.floats(-1e300, 1e300))
def test_written_numbers_read_back(value):
    assert parse_number(format_number(value)) == pytest.approx(value, rel=1e-11, abs=1e-300)


EXPRESSIONS = st.recursive(
    st.sampled_from(["2", "0.5", "3k", "1.5m", "7", "size"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from("+-*"), inner).map(" ".join),
        inner.map("({})/4".format),
        inner.map("(-({}))".format),
        inner.map("({})**2".format),
        inner.map("sqrt(abs({}))".format),
        st.builds("max({}, {})".format, inner, inner),
        st.builds("(({}) > 1 ? ({}) : ({}))".format, inner, inner, inner),
    ),
    max_leaves=6,
)


@pytest.mark.ngspice
@given(EXPRESSIONS)
def test_expressions_agree_with_ngspice(text):
    deck = f"t\n.param size=1.25\nv1 a 0 {{{text}}}\nr1 a 0 1\n.op"
    ours = Scope(Block(), {"size": 1.25}).evaluate(text)
    assert ours == pytest.approx(simulate(deck)["v(a)"][0], rel=1e-9)


WORDS = st.sampled_from(
    [".subckt a p", ".ends", ".param", ".model n nmos", ".if (", ".else", ".endif", ".lib", ".func",
     ".options scale=", "\nx1", "\nm1", "\nc1", "\nv1", "\n+", "\n", "\n", "p", "0", "n", "a", "w=",
     "{", "}", "'", "(", ")", "1e999", "2u", "**", "=", "?", ",", "$"]
)  # fmt: skip


@given(st.lists(st.lists(WORDS, max_size=12).map(" ".join), min_size=5, max_size=5))
def test_any_text_gives_devices_or_a_message(bodies):
    for body in bodies:
        with contextlib.suppress(InputError):
            for device in flatten_text(f".subckt a p\n{body}\n.ends"):
                assert "\n" not in device.line("n", {})
