"""Conditions: the corner, temperature, supply and trim under which cells run."""

from dataclasses import dataclass
from typing import ClassVar

from behavioral.errors import InputError

CORNERS = ("tt", "ss", "ff", "sf", "fs")
REFERENCE_CURRENT = 50e-12
SPIKE_WIDTH = 5e-6
"""How long a spike stays high, on axons and on network inputs alike."""
_LIMITS = {"temperature": (-40, 125, " °C"), "supply": (0.1, 1.95, " V"), "trim": (0.5, 2, "")}


@dataclass(frozen=True)
class Conditions:
    """What a chip meets after it is designed. None of it resizes a device."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    corner: str = "tt"
    temperature: float = 27.0
    """In °C."""
    supply: float = 0.9
    trim: float = 1.0
    """Multiplies the one reference current."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "corner", self.corner.lower())
        if self.corner not in CORNERS:
            raise InputError(f"corner must be one of {', '.join(CORNERS)}, got {self.corner!r:.40}")
        for name, (low, high, unit) in _LIMITS.items():
            value = getattr(self, name)
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}{unit}, got {value:g}")
            object.__setattr__(self, name, float(value))

    @property
    def reference_current(self) -> float:
        """The trimmed reference current."""
        return REFERENCE_CURRENT * self.trim

    def __str__(self) -> str:
        trim = "" if self.trim == 1 else f", trim {self.trim:g}"
        return f"{self.corner}, {self.temperature:g} °C, {self.supply:g} V{trim}"
