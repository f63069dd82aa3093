"""Knobs: the design values of a cell, and how they snap to values that can be built."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from behavioral.cells.arrays import Kind, array_of, buildable
from behavioral.errors import InputError
from behavioral.files import STRICT
from behavioral.stimulus import Floats

_TIMER_WIRING = 4e-15
"""The part of a timer's capacitance that is neither drawn nor grows with its source."""


@dataclass(frozen=True)
class Knob:
    """A subcircuit parameter that a designer may choose, and the range that is calibrated."""

    __pydantic_config__: ClassVar = STRICT

    min: float
    max: float
    default: float
    unit: str = ""
    points: int = 5
    """How many values, spaced evenly in the logarithm, the calibration measures."""
    array: Kind | None = None
    """It sizes a mirror of whole units: a timer's ``current``, or a ``weight``."""
    is_least: bool = False
    """Nothing below `min` can be built."""

    def __post_init__(self) -> None:
        if not 0 < self.min <= self.default <= self.max:
            raise InputError(
                f"needs 0 < min <= default <= max, got {self.min:g}, {self.default:g}, {self.max:g}"
            )
        if not 2 <= self.points <= 12:
            raise InputError(f"points must be from 2 to 12, got {self.points}")


def snapped(knobs: Mapping[str, Knob], values: dict[str, Any], owner: str) -> dict[str, Any]:
    """The nearest values that can be built. They may be arrays that broadcast together."""
    for name, knob in knobs.items():
        value = values[name]
        if knob.array and not (isinstance(value, float | int) and value in buildable(knob.array)):
            _check_least(owner, name, value, knob.min if knob.is_least else 0.0)
            if knob.array == "weight":
                values = values | {name: _plain(_nearest_weight(value))}
            else:
                timer = _same_time(values["capacitance"], value, knobs["capacitance"])
                values = values | dict(zip(("capacitance", name), map(_plain, timer), strict=True))
    for name, knob in knobs.items():
        if knob.is_least:
            _check_least(owner, name, values[name], knob.min)
    return values


def array_parameters(knobs: Mapping[str, Knob], values: Mapping[str, float]) -> dict[str, float]:
    """What a netlist is told of each mirror, beside its snapped knob."""
    parameters = {}
    for name, knob in knobs.items():
        if knob.array:
            array = array_of(knob.array, values[name])
            parameters[f"{name}_whole"] = float(array.whole)
            parameters[f"{name}_string"] = float(array.string[::-1] or 0)
            if knob.array == "current":
                parameters[f"{name}_built"] = array.current
            else:
                parameters[f"{name}_units"] = float(array.whole + sum(map(int, array.string)))
    return parameters


@cache
def lattice(kind: Kind) -> Floats:
    """The values that can be built, from the least."""
    return np.array(list(buildable(kind)))


def nearest_place(kind: Kind, value: Any) -> Any:
    """Where in the `lattice` the value with the nearest ratio is."""
    values = lattice(kind)
    return np.searchsorted(np.sqrt(values[1:] * values[:-1]), value)


def _nearest_weight(weight: Any) -> Floats:
    weights = lattice("weight")
    nearest = weights[nearest_place("weight", weight)]
    return np.where(np.greater(weight, weights[-1]), np.round(weight), nearest)


def _same_time(capacitance: Any, current: Any, limits: Knob) -> tuple[Floats, Floats]:
    """A current that can be built, and the capacitance that keeps the timer's time with it."""
    currents, place = lattice("current"), nearest_place("current", current)

    def following(place: Any) -> Floats:
        ratio = currents[place] / current
        return np.asarray(capacitance * ratio + _TIMER_WIRING * (ratio - 1))

    moved = currents[place] != current
    step = (following(place) < limits.min).astype(int) - (following(place) > limits.max)
    place = np.clip(place + moved * step, 0, len(currents) - 1)
    return following(place), currents[place]


def _check_least(owner: str, name: str, value: Any, least: float) -> None:
    smallest = value if isinstance(value, float) else np.min(value)
    if smallest <= 0 or smallest < least * (1 - 1e-9):
        limit = f"at least {least:g} to be built" if smallest > 0 else "above 0"
        raise InputError(f"node '{owner}': {name} must be {limit}, got {smallest:g}")


def _plain(value: Floats) -> Any:
    return value if np.ndim(value) else float(value)
