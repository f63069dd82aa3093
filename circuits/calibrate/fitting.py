"""Bounded least squares in which one batch run gives the residuals and their Jacobian."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from behavioral.stimulus import Floats

Bounds = Mapping[str, tuple[float, float]]
_STEP = 1e-4
_ON_BOUND = 5e-3


class Fit(NamedTuple):
    values: dict[str, float]
    at_bounds: list[str]


def fit_batch(
    residuals: Callable[[dict[str, Floats]], Floats],
    start: Mapping[str, float],
    bounds: Bounds,
    stiffness: Mapping[str, float] | None = None,
) -> Fit:
    """Minimise `residuals`, which maps an array per parameter to one row per member.

    Parameters with a positive lower bound move as logarithms. `stiffness` pulls those that it
    names towards `start`, so that they stay there if the data leave them free.
    """
    names = list(bounds)
    low, high = np.array([bounds[name] for name in names]).T
    logarithmic = low > 0

    def encode(values: Floats) -> Floats:
        return np.where(logarithmic, np.log(np.abs(values) + 1e-300), values / (high - low))

    def decode(points: Floats) -> Floats:
        return np.where(logarithmic, np.exp(points), points * (high - low))

    pulls = np.array([(stiffness or {}).get(name, 0.0) for name in names])
    origin = encode(np.clip([start[name] for name in names], low, high))

    @lru_cache(maxsize=1)
    def evaluated(point: tuple[float, ...]) -> Floats:
        points = np.vstack([point, point + _STEP * np.eye(len(names))])
        rows = residuals(dict(zip(names, decode(points).T, strict=True)))
        return np.hstack([rows, pulls * (points - origin)])

    # The search runs in offsets, because its first step scales with the size of its start.
    result = least_squares(
        lambda offset: evaluated(tuple(origin + offset))[0],
        np.zeros(len(names)),
        lambda offset: np.diff(evaluated(tuple(origin + offset)), axis=0).cumsum(axis=0).T / _STEP,
        bounds=(encode(low) - origin - 1e-9, encode(high) - origin + 1e-9),
        loss="soft_l1",
        f_scale=0.05,
        ftol=1e-5,
        max_nfev=60,
    )
    best = origin + result.x
    touching = np.minimum(best - encode(low), encode(high) - best) < _ON_BOUND
    return Fit(
        dict(zip(names, decode(best).tolist(), strict=True)),
        [name for name, touches in zip(names, touching, strict=True) if touches],
    )
