"""A model's expressions as Python text that Numba can compile.

Only vetted trees come in, and every name is renamed, so no user's text is ever executed.
"""

import ast
import math
from collections.abc import Callable

from behavioral.model.curve import CURVE
from behavioral.model.expression import CONSTANTS, is_boolean, names_in

Rename = Callable[[str], str]

HELPERS = """\
# Away from 0, exp loses no digits and takes half the time.
expm1 = inlined(lambda x: math.expm1(x) if abs(x) < 0.5 else math.exp(x) - 1.0)
exprel = inlined(lambda x: expm1(x) / x if x != 0.0 else 1.0)
exprel_of_log1p = inlined(lambda x: x / math.log1p(x) if x != 0.0 else 1.0)
sign = inlined(lambda x: 1.0 if x > 0.0 else -1.0 if x < 0.0 else x)
"""
PRELUDE = f"""\
import math
import numpy as np

from behavioral.jit.curves import curve_at
from behavioral.jit.native import inlined

{HELPERS}"""
"""What the generated text needs under Numba."""

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.And: "&",
    ast.Or: "|",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_CALLS = {
    "abs": "abs({0})",
    "clip": "min(max({0}, {1}), {2})",
    "int": "np.trunc({0})",
    "floor": "np.floor({0})",
    "sign": "sign({0})",
    "expm1": "expm1({0})",
    "exprel": "exprel({0})",
}


def python_source(tree: ast.expr, rename: Rename) -> str:
    """The expression as a float in SI units. ``randn()`` becomes ``rename("randn")``.

    Compile it with ``error_model="numpy"``, so that 1/0 is inf as it is in Brian2.
    """

    def source(node: ast.expr) -> str:
        return python_source(node, rename)

    if is_boolean(tree):
        return f"(1.0 * {condition_source(tree, rename)})"
    match tree:
        case ast.Constant(value=int(number) | float(number)):
            return _literal(number)
        case ast.Name(id=name):
            return _literal(CONSTANTS[name]) if name in CONSTANTS else rename(name)
        case ast.UnaryOp(op=op, operand=operand):
            return f"({_SYMBOLS[type(op)]}{source(operand)})"
        case ast.BinOp(left=left, op=ast.Mult(), right=right) if _draws(left) != _draws(right):
            # Noise that is switched off should cost nothing.
            scale, draw = map(source, (right, left) if _draws(left) else (left, right))
            return f"({scale} * {draw} if {scale} != 0.0 else 0.0)"
        case ast.BinOp(left=left, op=op, right=right):
            return f"({source(left)} {_SYMBOLS[type(op)]} {source(right)})"
        case ast.Call(func=ast.Name(id="randn")):
            return rename("randn")
        case ast.Call(func=ast.Name(id="int"), args=[argument]) if is_boolean(argument):
            return source(argument)
        case ast.Call(
            func=ast.Name(id="exprel"), args=[ast.Call(func=ast.Name(id="log1p"), args=[argument])]
        ):
            # The usual form of a crossing time, with one transcendental function in place of two.
            return f"exprel_of_log1p({source(argument)})"
        case ast.Call(func=ast.Name(id=name), args=[x, low, high, *values]) if name == CURVE:
            place = f"({source(x)} - {source(low)}) / ({source(high)} - {source(low)})"
            return f"curve_at({place}, {len(values)}.0, ({', '.join(map(source, values))}))"
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _CALLS.get(name, f"math.{name}({{0}})").format(*map(source, arguments))
    raise AssertionError(ast.dump(tree))


def condition_source(tree: ast.expr, rename: Rename) -> str:
    """The expression as a bool, without branches."""
    match tree:
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            sides = python_source(left, rename), python_source(right, rename)
            return f"({sides[0]} {_SYMBOLS[type(op)]} {sides[1]})"
        case ast.BoolOp(op=op, values=operands):
            joint = f" {_SYMBOLS[type(op)]} "
            return f"({joint.join(condition_source(part, rename) for part in operands)})"
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return f"(not {condition_source(operand, rename)})"
    return f"({python_source(tree, rename)} != 0.0)"


def _draws(tree: ast.expr) -> bool:
    return "randn" in names_in(tree)


def _literal(number: float) -> str:
    return "math.inf" if number == math.inf else repr(float(number))
