"""A fitted curve: a cubic B-spline on even steps, which runs straight on beyond both ends.

It is the polygon through its control values, with each corner rounded over the two steps beside it.
"""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

CURVE = "_curve"
"""The name of ``curve`` in a parsed tree, so that a model may still call a variable so."""
MAX_CONTROL_VALUES = 64


def curve(x: Any, low: Any, high: Any, *values: Any) -> Any:
    """The curve's value. All arguments may be arrays that broadcast together."""
    steps = np.divide(x - low, high - low) * (len(values) - 1)
    if np.ndim(steps) and not any(map(np.ndim, values)):
        return _looked_up(steps, np.array(values))
    total = values[0] + (values[1] - values[0]) * steps
    for k in range(1, len(values) - 1):
        total = total + (values[k - 1] - 2 * values[k] + values[k + 1]) * _corner(steps - k)
    return total


def curve_basis(x: ArrayLike, low: float, high: float, count: int) -> NDArray[np.float64]:
    """The matrix that turns `count` control values into the curve at each `x`, for a fit."""
    steps = (np.asarray(x, float)[..., None] - low) / (high - low) * (count - 1)
    unit = np.eye(count)
    corners = _corner(steps - np.arange(1, count - 1)) @ np.diff(unit, 2, axis=0)
    return np.asarray(unit[0] + (unit[1] - unit[0]) * steps + corners)


def _looked_up(steps: Any, values: Any) -> Any:
    """One curve at many places, each of which feels only the two corners beside it."""
    first = np.clip(np.nan_to_num(steps), 0, len(values) - 2).astype(int)
    bends, part = np.pad(np.diff(values, 2), 1) / 6, steps - first
    rest = 1 - part
    rounding = bends[first] * rest * rest * rest + bends[first + 1] * part * part * part
    is_inside = (part >= 0) & (part <= 1)
    return values[first] + np.diff(values)[first] * part + np.where(is_inside, rounding, 0)


def _corner(steps: Any) -> Any:
    near = np.maximum(1 - np.abs(steps), 0)
    return np.maximum(steps, 0) + near * near * near / 6


def written_out(arguments: Sequence[ast.expr]) -> str:
    """The same curve in the functions that Brian2 has built in."""
    x, low, high, *values = (f"({ast.unparse(argument)})" for argument in arguments)
    steps = f"{len(values) - 1}*({x} - {low})/({high} - {low})"
    terms = [values[0], f"({values[1]} - {values[0]})*{steps}"]
    for k in range(1, len(values) - 1):
        corner = f"clip({steps} - {k}, 0, inf) + clip(1 - abs({steps} - {k}), 0, inf)**3/6"
        terms.append(f"({values[k - 1]} - 2*{values[k]} + {values[k + 1]})*({corner})")
    return _balanced_sum(terms)


def _balanced_sum(terms: Sequence[str]) -> str:
    """A long chain of additions would nest deeper than an expression may."""
    if len(terms) <= 16:
        return " + ".join(terms)
    half = len(terms) // 2
    return f"({_balanced_sum(terms[:half])}) + ({_balanced_sum(terms[half:])})"
