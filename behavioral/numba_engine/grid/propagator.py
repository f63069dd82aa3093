"""Exact steps of linear equations, ``dx/dt = A x + B u`` with u constant over a step."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from behavioral.model import Model
from behavioral.model.expression import evaluate
from behavioral.model.linearity import Terms, linear_terms
from behavioral.stimulus import Floats

_SERIES_TERMS = 14
_SERIES_RANGE = 0.25


@dataclass(frozen=True)
class LinearSystem:
    """Each variable's derivative as a sum of terms."""

    derivatives: Mapping[str, Terms]

    @classmethod
    def of(cls, model: Model) -> "LinearSystem | None":
        """The model's equations, or None unless they are linear with constant coefficients."""
        derivatives = linear_terms(model, model.parameters)
        return None if derivatives is None else cls(derivatives)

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
