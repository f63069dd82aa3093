"""Knobs: the design values of a cell."""

from dataclasses import dataclass
from typing import ClassVar

from behavioral.errors import InputError
from behavioral.files import STRICT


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

    def __post_init__(self) -> None:
        if not 0 < self.min <= self.default <= self.max:
            raise InputError(
                f"needs 0 < min <= default <= max, got {self.min:g}, {self.default:g}, {self.max:g}"
            )
        if not 2 <= self.points <= 12:
            raise InputError(f"points must be from 2 to 12, got {self.points}")
