"""Functions of a small matrix, for steps that are exact on linear equations of any stiffness."""

import math
from typing import Any

import numpy as np

from behavioral.jit.native import compiled, floats_at, keep_small, shifted

_TAYLOR_TERMS = 12
_COLUMNS = np.int64(3)


@compiled
def _multiply(result: Any, matrix: Any, other: Any, order: int, columns: int) -> None:
    keep_small()
    for row in range(order):
        for column in range(columns):
            total = 0.0
            for inner in range(order):
                total += matrix[row * order + inner] * other[inner * columns + column]
            result[row * columns + column] = total


@compiled
def apply_phi(phi: Any, jacobian: Any, step: float, vector: Any, scale: Any, order: int) -> None:
    """Write phi_k(step*jacobian) @ vector, for k = 1, 2, 3, as the columns of `phi`.

    Here phi_1(z) = (exp(z) - 1)/z, and so on. The method is scaling and squaring, on exp(z) - 1
    so that slow modes keep their digits beside fast ones. `phi` is followed by 3*order floats of
    room, and `jacobian` by two matrices.
    """
    keep_small()
    cells = order * order
    grown, spare = shifted(jacobian, cells), shifted(jacobian, 2 * cells)
    product = shifted(phi, 3 * order)
    norm = 0.0
    for row in range(order):
        for column in range(order):
            norm += abs(jacobian[row * order + column]) * scale[column] / scale[row]
    doublings = 0
    while 0.25 < norm * step < math.inf:
        step *= 0.5
        doublings += 1
    for cell in range(cells):
        grown[cell] = 0.0
    for cell in range(3 * order):
        phi[cell] = 0.0
    for term in range(_TAYLOR_TERMS, 0, -1):
        _multiply(spare, jacobian, grown, order, order)
        _multiply(product, jacobian, phi, order, _COLUMNS)
        for cell in range(cells):
            grown[cell] = (jacobian[cell] + spare[cell]) * (step / term)
        for cell in range(3 * order):
            phi[cell] = (vector[cell // 3] + product[cell] * step) / (term + cell % 3)
    for row in range(order):
        phi[3 * row + 2] *= 0.5
    for _ in range(doublings):
        _multiply(product, grown, phi, order, _COLUMNS)
        for cell in range(0, 3 * order, 3):
            first, second, third = phi[cell], phi[cell + 1], phi[cell + 2]
            phi[cell] = first + product[cell] / 2
            phi[cell + 1] = (product[cell + 1] + 2 * second + first) / 4
            phi[cell + 2] = (product[cell + 2] + 2 * third + second + first / 2) / 8
        _multiply(spare, grown, grown, order, order)
        for cell in range(cells):
            grown[cell] = 2 * grown[cell] + spare[cell]


@compiled
def integrate_stack(matrices: Any, duration: float, integrals: Any, room: Any) -> None:
    """Write the integral of exp(A s) from 0 to `duration` for each matrix A.

    `room` holds order*(3*order + 8) floats.
    """
    keep_small()
    order = matrices.shape[1]
    scale = floats_at(room.ctypes.data, 0)
    unit, phi, matrix = shifted(scale, order), shifted(scale, 2 * order), shifted(scale, 8 * order)
    for number in range(len(matrices)):
        for cell in range(order * order):
            matrix[cell] = matrices[number, cell // order, cell % order]
        for column in range(order):
            for row in range(order):
                scale[row], unit[row] = 1.0, 1.0 * (row == column)
            apply_phi(phi, matrix, duration, unit, scale, order)
            for row in range(order):
                integrals[number, row, column] = duration * phi[3 * row]
