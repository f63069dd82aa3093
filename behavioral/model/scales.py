"""The size against which an error in a variable is judged, whatever its unit and magnitude."""

import ast
import math
from collections.abc import Callable, Mapping

from behavioral.model.definition import Model
from behavioral.model.expression import names_in
from behavioral.model.formula import filled

SHORTEST_STEP = 1e-300
"""An exponential upswing can reach its threshold in steps of 1e-70 s, while no time passes."""
NO_MOTION = 1e-14
"""If a step that moves the state by this share of its scale overflows, so will every other."""
INSTANT, COARSE_TOLERANCE = 1e-13, 1e-4
"""A step under this share of the time so far is lost in its rounding, and may be this coarse."""

JOLTS, JOLT_MOTION, CRAWL = 20, (1e-14, 1e-9), 1e-5
"""A variable slides along a switch, as under ``int(v < v_dd)`` against a leak, if so many steps
move it by this share of its scale and not as its slope says, while all others crawl."""
SLIDING_MOTION = 1e-3
"""It then chatters about the switch, in steps that move it by this share of its scale."""

_SMALL = (1e-4, 1e-16, 1e-4, 1.0)
"""A small voltage, current, time and temperature."""


def small_size(model: Model, variable: str) -> float:
    """A value that is small for the variable's unit in most models."""
    return 1e-3 * math.prod(map(pow, _SMALL, model.declarations[variable].dimension))


def scale_of(model: Model, variable: str, peak: ast.expr) -> ast.expr:
    """The largest of the variable, its `peak` so far, and a floor.

    A variable that starts at 0 needs the floor. It is what the terms of its derivative add in a
    microsecond, so it shrinks with a model whose numbers are tiny, and stays above their rounding.
    """
    small = small_size(model, variable)
    return filled(
        f"clip(clip(terms*1e-6, {1e-100 * small}, {small}), clip(abs(x), peak, inf), inf)",
        terms=magnitude(model.derivative(variable), {}),
        x=ast.Name(variable),
        peak=peak,
    )


def magnitude(tree: ast.expr, sizes: Mapping[str, ast.expr]) -> ast.expr:
    """What an expression would come to if no terms cancelled and all its conditions held."""
    known: dict[int, ast.expr] = {}

    def of(part: ast.expr) -> ast.expr:
        if id(part) not in known:
            known[id(part)] = _magnitude(part, sizes, of)
        return known[id(part)]

    return of(tree)


def _magnitude(
    tree: ast.expr, sizes: Mapping[str, ast.expr], of: Callable[[ast.expr], ast.expr]
) -> ast.expr:
    match tree:
        case ast.Name(id=name) if name in sizes:
            return sizes[name]
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return ast.BinOp(of(left), ast.Add(), of(right))
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return ast.BinOp(of(left), ast.Mult(), of(right))
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return ast.BinOp(of(left), ast.Div(), filled("abs(x)", x=right))
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return ast.Constant(1.0)
        case ast.UnaryOp(operand=inner):
            return of(inner)
        case ast.Call(func=ast.Name(id="abs" | "int" | "clip"), args=[inner, *_]):
            return of(inner)
        case ast.Call(func=ast.Name(id="sin" | "cos" | "sign")):
            return ast.Constant(1.0)
        case ast.Call(func=ast.Name(id="exp")) if names_in(tree):
            # The far tail of a bump need not be followed to its last digit.
            return filled("x + 1e-20", x=tree)
    return filled("abs(x)", x=tree)
