"""Differential equations as sums of terms, where they are linear."""

import ast
from collections.abc import Collection

from behavioral.model.definition import Model
from behavioral.model.expression import names_in

Terms = dict[str, ast.expr]
"""Coefficients, by the text of what they multiply: an ODE variable, or something free of those."""

_ONE = ast.Constant(1)


class _NonlinearError(Exception):
    pass


def terms_of(tree: ast.expr, model: Model, constants: Collection[str]) -> Terms | None:
    """An expression's terms, or None unless all their coefficients read only the `constants`."""
    try:
        return _terms(tree, model, constants)
    except _NonlinearError:
        return None


def linear_terms(model: Model, constants: Collection[str]) -> dict[str, Terms] | None:
    """The terms of each variable's derivative, or None unless all have them."""
    found = {name: terms_of(model.derivative(name), model, constants) for name in model.odes}
    linear = {name: terms for name, terms in found.items() if terms is not None}
    return linear if len(linear) == len(found) else None


def is_linear(model: Model) -> bool:
    """Whether the ODEs are linear, with coefficients that are constant between events."""
    return linear_terms(model, model.declarations.keys() - model.odes) is not None


def is_affine(tree: ast.expr, model: Model) -> bool:
    """Whether an expression is linear in the moving variables, between events."""
    return terms_of(tree, model, model.declarations.keys() - model.moving) is not None


def _terms(tree: ast.expr, model: Model, constants: Collection[str]) -> Terms:
    def is_constant(part: ast.expr) -> bool:
        return names_in(part).issubset(constants)

    def scaled(part: ast.expr, operator: ast.operator, factor: ast.expr) -> Terms:
        return {
            t: ast.BinOp(c, operator, factor) for t, c in _terms(part, model, constants).items()
        }

    if is_constant(tree):
        return {"1": tree}
    match tree:
        case ast.Name(id=name):
            return {name: _ONE}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return scaled(operand, ast.Mult(), ast.UnaryOp(sign, _ONE))
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as operator, right=right):
            terms = _terms(left, model, constants)
            for term, coefficient in _terms(right, model, constants).items():
                terms[term] = ast.BinOp(terms.get(term, ast.Constant(0)), operator, coefficient)
            return terms
        case ast.BinOp(op=ast.Mult() | ast.Div()) if is_constant(tree.right):
            return scaled(tree.left, tree.op, tree.right)
        case ast.BinOp(op=ast.Mult()) if is_constant(tree.left):
            return scaled(tree.right, tree.op, tree.left)
    if names_in(tree).intersection(model.moving):
        raise _NonlinearError
    return {ast.unparse(tree): _ONE}
