"""Mending a synapse's fitted functions together, so that its whole runs come out right.

Each function was fitted by itself, but their errors add up from spike to spike. `drift` gives a
run's error as a quadratic form of the functions' values, so no model needs to be simulated.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Piece
from circuits.calibrate.own.drift import Drift
from circuits.calibrate.own.reduction import TOLERANCES, Reduction
from circuits.ngspice import map_runs

_ROUNDS, _MOST_ROUNDS, _DAMPING = 4, 8, 0.15
_ROUGH = 5.0
"""An error, in tolerances, above which further rounds are worth their time."""
_HOPELESS = 100.0
"""An error, in tolerances, at which the drift is too far from linear to be mended."""
_TRUST = 0.1
"""How much the functions' own fits still count."""


class TooRough(Exception):
    """Functions of this tolerance cannot be mended, and closer ones should be tried."""


def polish(cell: Reduction, output: str) -> None:
    """Mend the grid's points. `output` is the text of the current into the membrane.

    Each value becomes a cubic in the knobs. Were each point mended alone, it would settle what
    its run leaves open in a way of its own, and a blend of two would be wrong.
    """
    lead = Drift(cell, output, cell.leads[0])
    if not lead.squared_error()[0, 0] < _HOPELESS**2 and cell.tolerance > TOLERANCES[-1]:
        raise TooRough
    # A voltage's curve steers stiff currents, which a change could make unstable: it is not mended.
    for piece in cell.sheet.pieces:
        _Values(cell, [piece]).smooth()
    values = _Values(cell, lead.pieces)
    runs = map_runs(lambda point: Drift(cell, output, point), range(cell.grid_size))

    def squared_errors() -> Floats:
        return np.nan_to_num(np.array(map_runs(Drift.squared_error, runs)), nan=_HOPELESS**4)

    squares, caution = squared_errors(), 1.0
    for number in range(_MOST_ROUNDS):
        errors = np.sqrt(squares[:, 0, 0])
        is_linear = errors < 2 * _HOPELESS
        if not is_linear.any() or (number >= _ROUNDS and np.median(errors) < _ROUGH):
            break
        damping = caution * (1 + (_DAMPING * np.median(errors[is_linear])) ** 2)
        before = values.improve(squares * is_linear[:, None, None], damping)
        if _badness(tried := squared_errors()) < _badness(squares):
            squares, caution = tried, max(caution / 4, 1)
        else:
            values.adopt(before)
            caution *= 10


def _badness(squares: Floats) -> float:
    """One hopeless point must not hide what happens to the others."""
    return float(np.log1p(squares[:, 0, 0]).sum() + np.log1p(squares[:, 0, 0].max()))


class _Values:
    """Those of some pieces at the grid's points, with sizes as logarithms."""

    def __init__(self, cell: Reduction, pieces: Sequence[Piece]) -> None:
        self._sheet, self._basis = cell.sheet, cell.polynomials(3)[: cell.grid_size]
        self._names = [name for piece in pieces for name in piece.parameters]
        self._is_size = np.array([name not in cell.sheet.linear for name in self._names])
        values = np.array([cell.sheet.values[name][: cell.grid_size] for name in self._names]).T
        values[:, self._is_size] = np.log(values[:, self._is_size])
        self._fitted = self._now = values
        each = (block_diag(*(p.fit.firmness[k] for p in pieces)) for k in range(cell.grid_size))
        self._firmness = _TRUST**2 * np.array(list(each))

    def smooth(self) -> None:
        pulls = (self._firmness @ self._fitted[..., None])[..., 0]
        self.adopt(_smoothest(self._basis, self._firmness, pulls))

    def improve(self, squares: Floats, damping: float) -> Floats:
        """One Gauss-Newton step on each point's `Drift.squared_error`. Returns the old values."""
        pulls = squares[:, 1:, 0] + (self._firmness @ (self._now - self._fitted)[..., None])[..., 0]
        damped = squares[:, 1:, 1:] + damping * self._firmness
        before = self._now
        self.adopt(before - _smoothest(self._basis, damped, pulls))
        return before

    def adopt(self, values: Floats) -> None:
        self._now = values
        for name, column, is_size in zip(self._names, values.T, self._is_size, strict=True):
            self._sheet.values[name][: len(values)] = np.exp(column) if is_size else column


def _smoothest(basis: Floats, squares: Floats, pulls: Floats) -> Floats:
    """The polynomials x that minimise the sum over the points of x·squares·x - 2·pulls·x."""
    (points, powers), count = basis.shape, pulls.shape[1]
    pairs = (basis[:, :, None] * basis[:, None]).reshape(points, -1)
    blocks = (pairs.T @ squares.reshape(points, -1)).reshape(powers, powers, count, count)
    whole = blocks.swapaxes(1, 2).reshape(powers * count, -1)
    scales = np.diag(whole) ** -0.5
    whole *= scales * scales[:, None]
    whole[np.diag_indices_from(whole)] += 1e-12
    found = scales * cho_solve(cho_factor(whole), scales * (basis.T @ pulls).ravel())
    return np.asarray(basis @ found.reshape(powers, -1))
