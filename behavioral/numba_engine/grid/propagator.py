"""Exact steps of linear equations, ``dx/dt = A x + B u`` with u constant over a step."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from behavioral.jit.array_kernel import ArrayKernel
from behavioral.model import Model
from behavioral.model.expression import evaluate
from behavioral.model.linearity import Terms, linear_terms
from behavioral.stimulus import Floats

_integrate = ArrayKernel("from behavioral.jit.exponential import integrate_stack as function")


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
    order = matrices.shape[-1]
    stack = np.ascontiguousarray(matrices).reshape(-1, order, order)
    integrals = np.empty_like(stack)
    _integrate(stack, float(duration), integrals, np.empty(order * (3 * order + 8)))
    return integrals.reshape(matrices.shape)
