"""The conditions of a study, and the trim code that each corner gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from behavioral.conditions import Conditions
from behavioral.sweep.result import SweepResult
from circuits.variation.bench import CODE, TransistorBench

TEMPERATURES = (0.0, 27.0, 70.0)
SUPPLY_SHARES = (0.9, 1.0, 1.1)
Axes = Mapping[str, list[Any]]
Sweep = Callable[..., SweepResult]


def condition_axes(
    nominal: Conditions,
    corners: Sequence[str],
    capacitors: Sequence[str] | None,
    temperatures: Sequence[float],
    supplies: Sequence[float] | None,
) -> Axes:
    """Each value is checked, and written as `Conditions` writes it."""
    if supplies is None:
        low, high = nominal.process.supply_range
        shares = (round(nominal.supply * share, 6) for share in SUPPLY_SHARES)
        supplies = [supply for supply in shares if low <= supply <= high]
    if capacitors is None:
        capacitors = ("low", "high") if nominal.process.capacitors.corners else ("typical",)
    given: dict[str, Sequence[Any]] = {
        "corner": corners,
        "capacitors": capacitors,
        "temperature": temperatures,
        "supply": supplies,
    }
    return {
        name: [getattr(replace(nominal, **{name: value}), name) for value in values if corners]
        for name, values in given.items()
    }


def libraries(axes: Axes) -> list[tuple[str, str]]:
    """Each corner with each corner of the capacitors."""
    return list(product(axes["corner"], axes["capacitors"]))


def over_conditions(bench: TransistorBench, axes: Axes, run: Sweep) -> SweepResult:
    """One chip without mismatch at each condition."""
    # Supplies and capacitors share device tables. Varied slowest, no two workers measure the same.
    order = "supply", "capacitors", "corner", "temperature"
    swept = run(bench, {name: axes[name] for name in order}, key=bench.key, label="conditions")
    places = [order.index(name) for name in axes]
    return SweepResult(axes, {name: a.transpose(places) for name, a in swept.arrays.items()})


def trims_of(conditions: SweepResult, nominal: Conditions) -> SweepResult:
    """The code that each corner's chip had, and that code as a factor for `--trim`."""
    axes = {name: conditions.axes[name] for name in ("corner", "capacitors")}
    codes = np.fmax.reduce(conditions[CODE], axis=(2, 3)).ravel().tolist()
    factor = nominal.process.bias.factor
    return SweepResult.gather(axes, [{CODE: c, "trim": round(factor(c), 3)} for c in codes])
