"""How often an adaptive integrator must look, so as not to step over a pulse or a cycle.

A clock is integrated without error by steps of any length. So error control alone would never see
``int(clock > t_on and clock < t_off)`` in an equation, or ``sin(clock/ms)`` in a threshold.
"""

import ast
from collections.abc import Iterator
from functools import reduce

from behavioral.model.definition import Model
from behavioral.model.expression import names_in, parse_expression, substitute

_ZERO = ast.Constant(0.0)
_CYCLE = "2*abs(rate)"
# The step ends just beyond the meeting, by more than rounding could hide.
_MEETING = "clip(-rate*sign(a - b), 0, inf)/(abs(a - b) + 1e-9*(abs(a) + abs(b)) + 1e-300)"


def pace_of(model: Model) -> ast.expr:
    """An expression for the least number of steps a second, from the present state."""
    trees = [*map(model.derivative, model.odes), model.expand(model.threshold or "0")]
    parts = {ast.dump(part): part for tree in trees for part in ast.walk(tree)}
    paces = [pace for part in parts.values() for pace in _paces(part, model)]
    return reduce(lambda a, b: _filled("clip(a, b, inf)", a=a, b=b), paces or [_ZERO])


def _paces(part: ast.AST, model: Model) -> Iterator[ast.expr]:
    match part:
        case ast.Call(func=ast.Name(id="sin" | "cos"), args=[phase]):
            yield _filled(_CYCLE, rate=_rate(phase, model))
        case ast.Call(func=ast.Name(id="floor" | "int"), args=[value]):
            for whole in ("floor(x)", "floor(x) + 1"):
                yield from _meeting(value, _filled(whole, x=value), model)
        case ast.Call(func=ast.Name(id="clip"), args=[value, *limits]):
            for limit in limits:
                yield from _meeting(value, limit, model)
        case ast.Compare(left=left, comparators=[right]):
            yield from _meeting(left, right, model)
        case ast.Call(args=[value]) | ast.BinOp(left=value, op=ast.Pow()):
            yield from _meeting(value, _ZERO, model)


def _meeting(a: ast.expr, b: ast.expr, model: Model) -> Iterator[ast.expr]:
    """Stop where two values meet, if they close at a steady rate; others might close for ever."""
    rate = _rate(ast.BinOp(a, ast.Sub(), b), model)
    if rate is not _ZERO and names_in(rate).isdisjoint(model.odes):
        yield _filled(_MEETING, rate=rate, a=a, b=b)


def _rate(tree: ast.expr, model: Model) -> ast.expr:
    """How fast the terms of a sum move, of those that are proportional to an ODE variable."""

    def scaled(moving: ast.expr, operator: ast.operator, factor: ast.expr) -> ast.expr:
        rate = _rate(moving, model)
        return rate if rate is _ZERO else ast.BinOp(rate, operator, factor)

    match tree:
        case ast.Name(id=name) if name in model.odes:
            return model.derivative(name)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return scaled(operand, ast.Mult(), ast.UnaryOp(sign, ast.Constant(1)))
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as operator, right=right):
            first, second = _rate(left, model), _rate(right, model)
            return first if second is _ZERO else ast.BinOp(first, operator, second)
        case ast.BinOp(op=ast.Mult() | ast.Div()) if names_in(tree.right).isdisjoint(model.odes):
            return scaled(tree.left, tree.op, tree.right)
        case ast.BinOp(op=ast.Mult()) if names_in(tree.left).isdisjoint(model.odes):
            return scaled(tree.right, tree.op, tree.left)
    return _ZERO


def _filled(template: str, **parts: ast.expr) -> ast.expr:
    return substitute(parse_expression(template), parts)
