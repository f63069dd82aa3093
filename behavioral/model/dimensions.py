"""Dimensional analysis of expressions, by Brian2's rules but without its import time."""

import ast
from collections.abc import Mapping

from behavioral.errors import ModelError
from behavioral.model.curve import CURVE
from behavioral.model.expression import evaluate, names_in
from behavioral.model.units import BASE_UNITS, DIMENSIONLESS, UNITS, Dimension


def dimension_of(tree: ast.expr, known: Mapping[str, Dimension]) -> Dimension:
    """The dimension of an expression whose variables have the `known` dimensions."""
    match tree:
        case ast.Name(id=name) if name in UNITS:
            return BASE_UNITS[UNITS[name].base]
        case ast.Name(id=name):
            return known.get(name, DIMENSIONLESS)
        case ast.UnaryOp(operand=operand):
            return dimension_of(operand, known)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as op, right=right):
            power = 1 if isinstance(op, ast.Mult) else -1
            return product(dimension_of(left, known), dimension_of(right, known), power)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            require(right, DIMENSIONLESS, known)
            if names_in(right):
                return require(left, DIMENSIONLESS, known)
            return product(DIMENSIONLESS, dimension_of(left, known), float(evaluate(right, {})))
        case ast.BinOp(left=left, right=right):
            return require(right, dimension_of(left, known), known)
        case ast.Compare(left=left, comparators=[right]):
            require(right, dimension_of(left, known), known)
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
            return product(DIMENSIONLESS, dimension_of(argument, known), 0.5)
        case ast.Call(func=ast.Name(id="abs" | "floor" | "clip"), args=arguments):
            return _shared(arguments, known)
        case ast.Call(func=ast.Name(id=name), args=arguments) if name == CURVE:
            _shared(arguments[:3], known)
            return _shared(arguments[3:], known)
        case ast.Call(func=ast.Name(id="sign"), args=[argument]):
            dimension_of(argument, known)
        case ast.Call(args=operands) | ast.BoolOp(values=operands):
            for operand in operands:
                require(operand, DIMENSIONLESS, known)
    return DIMENSIONLESS


def _shared(trees: list[ast.expr], known: Mapping[str, Dimension]) -> Dimension:
    dimension = dimension_of(trees[0], known)
    for other in trees[1:]:
        require(other, dimension, known)
    return dimension


def require(tree: ast.expr, wanted: Dimension, known: Mapping[str, Dimension]) -> Dimension:
    """Raise unless the expression has the wanted dimension."""
    found = dimension_of(tree, known)
    if found != wanted:
        raise ModelError(
            f"'{ast.unparse(tree):.80}' is in {describe(found)} where {describe(wanted)} is needed"
        )
    return found


def product(left: Dimension, right: Dimension, power: float = 1) -> Dimension:
    """The dimension of ``left * right**power``."""
    return tuple(round(a + b * power, 9) for a, b in zip(left, right, strict=True))


def describe(dimension: Dimension) -> str:
    """A dimension as a unit expression."""
    for name, candidate in BASE_UNITS.items():
        if candidate == dimension:
            return name
    factors = [
        name if power == 1 else f"{name}**{power:g}"
        for name, power in zip(BASE_UNITS, dimension, strict=False)
        if power
    ]
    return "*".join(factors) or "1"
