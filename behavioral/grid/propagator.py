"""Exact steps of linear equations, ``dx/dt = A x + B u`` with u constant over a step."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from behavioral.expression import evaluate, names_in
from behavioral.model import Model
from behavioral.stimulus import Floats

Terms = dict[str, ast.expr]
"""Coefficients, which read only parameters, by the text of what they multiply."""

_ONE = ast.Constant(1)
_SERIES_TERMS = 14
_SERIES_RANGE = 0.25


@dataclass(frozen=True)
class LinearSystem:
    """Each variable's derivative as a sum of terms."""

    derivatives: Mapping[str, Terms]

    @classmethod
    def of(cls, model: Model) -> "LinearSystem | None":
        """The model's equations, or None unless they are linear with constant coefficients."""
        try:
            return cls({name: _terms(model.derivative(name), model) for name in model.odes})
        except _NonlinearError:
            return None

    def holding(self, held: Collection[str]) -> "LinearSystem":
        """The system while the `held` variables stand still."""
        return LinearSystem({x: {} if x in held else t for x, t in self.derivatives.items()})

    def reach(self, variable: str) -> list[str]:
        """The terms that change a variable within a step, directly or through others."""
        found = list(self.derivatives[variable])
        for term in found:
            found += [other for other in self.derivatives.get(term, ()) if other not in found]
        return found

    def increments(self, values: Mapping[str, Any], dt: float) -> dict[tuple[str, str], Floats]:
        """What one step adds to each variable per unit of each term that reaches it.

        Increments, unlike factors close to 1, do not round a resting level: a neuron driven
        exactly at rheobase stays below its threshold.
        """
        order = list(self.derivatives)
        rates = {
            (row, term): evaluate(coefficient, values)
            for row, terms in enumerate(self.derivatives.values())
            for term, coefficient in terms.items()
        }
        coupling = {(row, order.index(x)): rate for (row, x), rate in rates.items() if x in order}
        shape = np.broadcast_shapes(*(np.shape(rate) for rate in coupling.values()))
        matrix = np.zeros((*shape, len(order), len(order)))
        for (row, column), rate in coupling.items():
            matrix[..., row, column] = rate
        with np.errstate(all="ignore"):
            integral = exponential_integral(matrix, dt)
            return {
                (variable, term): np.asarray(
                    sum(integral[..., row, k] * rate for (k, t), rate in rates.items() if t == term)
                )
                for row, variable in enumerate(order)
                for term in self.reach(variable)
            }


def exponential_integral(matrices: Floats, duration: float) -> Floats:
    """The integral of exp(A s) from 0 to `duration`, for a stack of matrices.

    A series and doublings need neither eigenvalues nor an inverse, so equal time constants and
    perfect integrators are not special cases.
    """
    norms = np.abs(matrices).sum(axis=-1, keepdims=True).max(axis=-2, keepdims=True)
    doublings = np.maximum(np.frexp(norms * duration / _SERIES_RANGE)[1], 0)
    step = np.ldexp(duration, -doublings)
    identity = np.eye(matrices.shape[-1])
    series = np.broadcast_to(identity, matrices.shape)
    for order in range(_SERIES_TERMS, 1, -1):
        series = identity + (matrices * (step / order)) @ series
    integral = series * step
    for count in range(doublings.max()):
        doubled = 2 * integral + integral @ matrices @ integral
        integral = np.where(count < doublings, doubled, integral)
    return integral


class _NonlinearError(Exception):
    pass


def _terms(tree: ast.expr, model: Model) -> Terms:
    def is_constant(part: ast.expr) -> bool:
        return names_in(part).issubset(model.parameters)

    def scaled(part: ast.expr, operator: ast.operator, factor: ast.expr) -> Terms:
        return {t: ast.BinOp(c, operator, factor) for t, c in _terms(part, model).items()}

    if is_constant(tree):
        return {"1": tree}
    match tree:
        case ast.Name(id=name):
            return {name: _ONE}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return scaled(operand, ast.Mult(), ast.UnaryOp(sign, _ONE))
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as operator, right=right):
            terms = _terms(left, model)
            for term, coefficient in _terms(right, model).items():
                terms[term] = ast.BinOp(terms.get(term, ast.Constant(0)), operator, coefficient)
            return terms
        case ast.BinOp(op=ast.Mult() | ast.Div()) if is_constant(tree.right):
            return scaled(tree.left, tree.op, tree.right)
        case ast.BinOp(op=ast.Mult()) if is_constant(tree.left):
            return scaled(tree.right, tree.op, tree.left)
    if names_in(tree).intersection(model.odes):
        raise _NonlinearError
    return {ast.unparse(tree): _ONE}
