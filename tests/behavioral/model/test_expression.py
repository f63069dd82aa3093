"""The expression language: what it refuses, and that its three readers agree with Python."""

import ast
import ctypes
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from behavioral.errors import ModelError
from behavioral.jit import machine_code, scalar
from behavioral.jit.curves import curve_at
from behavioral.jit.source import HELPERS, PRELUDE, python_source
from behavioral.model.curve import curve_basis
from behavioral.model.equations import parse_equations
from behavioral.model.expression import evaluate, parse_expression, parse_statements

IN_PYTHON = {
    "tanh": math.tanh,
    "sin": math.sin,
    "expm1": math.expm1,
    "log1p": math.log1p,
    "floor": math.floor,
    "sign": lambda x: (x > 0) - (x < 0),
    "clip": lambda x, low, high: min(max(x, low), high),
    "exprel": lambda x: math.expm1(x) / x if x else 1.0,
    "mV": 1e-3,
}
IN_KERNELS = {}
exec(PRELUDE, IN_KERNELS)
IN_KERNELS |= {name: getattr(value, "py_func", value) for name, value in IN_KERNELS.items()}
FORMS = [
    *("({} + {})", "({} - {})", "{}*{}", "({})/(1 + abs({}))", "-{}", "({})**2", "tanh({})"),
    *("sin({})", "floor({})", "int({})", "sign({})", "clip({}, -1, 2)", "exprel(sin({}))"),
    *("exprel(log1p(abs({})))", "expm1(sin({}))"),
    *("({} < {})", "({} >= 1 and {} != 2)", "(not {} > 0 or {} == 1)"),
]
expressions = st.recursive(
    st.sampled_from(["x", "y", "0", "1", "2.5", "mV"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=8,
)


@given(expressions, st.floats(-3, 3), st.floats(-3, 3))
def test_the_evaluator_the_kernel_and_brian2_get_what_python_gets(text, x, y):
    from behavioral.brian2_engine.text import expression_text

    values = {"x": x, "y": y}
    expected = pytest.approx(float(eval(text, IN_PYTHON | values)), rel=1e-9)
    assert evaluate(text, values) == expected
    assert eval(python_source(parse_expression(text), str), IN_KERNELS | values) == expected
    assert eval(expression_text(text), IN_PYTHON | values) == expected
    assert translated(text)(x, y) == expected


def translated(text, numbers=itertools.count()):  # noqa: B008
    name, result = f"expression_{next(numbers)}", python_source(parse_expression(text), str)
    source = f"{HELPERS}def f(x: float, y: float): return {result}"
    address = machine_code.link(machine_code.emit_text(scalar.llvm_text(source, name)), name)
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)(address)


@pytest.mark.parametrize("count", [2, 3, 7, 64])
def test_a_curve_is_a_b_spline_that_runs_straight_on_beyond_its_ends(count):
    from behavioral.brian2_engine.text import expression_text

    values, places = np.random.default_rng(count).normal(size=count), np.linspace(-0.4, 1.3, 35)
    padded = np.pad(values, 1, "reflect", reflect_type="odd")
    spline = BSpline(np.arange(-3, count + 3) / (count - 1), padded, 3)
    inside = places.clip(0, 1)
    expected = pytest.approx(spline(inside) + spline(inside, 1) * (places - inside))
    text, known = f"curve(x, 1, 3, {', '.join(map(str, values))})", {"x": 1 + 2 * places}
    assert evaluate(text, known) == expected
    assert evaluate(expression_text(text), known) == expected
    assert curve_basis(places, 0, 1, count) @ values == expected
    assert [curve_at.py_func(place, count, values) for place in places] == expected


def test_a_variable_may_still_be_called_curve():
    assert evaluate("curve(curve, 0, 1, 2, 4)", {"curve": 0.5}) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("open('f')", "only functions"),
        ("x.real", "Attribute"),
        ("[x]", "List"),
        ("'x'", "not allowed"),
        ("x if y else 0", "IfExp"),
        ("0 < x < 1", "a < b and b < c"),
        ("x^2", "powers"),
        ("clip(x, 0)", "takes 3"),
        ("curve(x, 0, 1, 2)", "2 to 64 values"),
        ("exp", "is a function"),
        ("x = 1", "not one expression"),
        ("1 +", "cannot parse"),
        ("-" * 100 + "x", "deeper"),
        ("x+" * 20_000 + "x", "longer"),
    ],
    ids=lambda value: value[:16],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(ModelError, match=cause):
        parse_expression(text)


def test_statements_may_be_indented_and_augmented():
    statements = parse_statements("\n   a += 2*w; b = a  # why\r\n      c /= 1 + b\n")
    assert [(s.target, ast.unparse(s.value)) for s in statements] == [
        ("a", "a + 2 * w"),
        ("b", "a"),
        ("c", "c / (1 + b)"),
    ]


def test_a_declaration_may_span_lines():
    lines = parse_equations(
        "dv / dt = (a -  # leak\r\n  v)/ms : volt (unless refractory)\n\na : volt"
    )
    assert [(d.name, d.kind, d.text, d.unless_refractory) for d in lines.values()] == [
        ("v", "ode", "(a - v)/ms", True),
        ("a", "plain", "", False),
    ]


PIECES = [
    "dv/dt",
    "v",
    "=",
    ":",
    "volt",
    "(constant)",
    "(",
    ")",
    "*",
    "**",
    "1",
    "\n",
    "#",
    ";",
    "é",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join) | st.text(max_size=20))
def test_any_text_is_parsed_or_refused_cleanly(text):
    for parse in (parse_expression, parse_statements, parse_equations):
        try:
            assert parse(text) is not None
        except ModelError as error:
            assert len(str(error)) < 300
