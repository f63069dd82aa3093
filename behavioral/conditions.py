"""Conditions: the process, corner, temperature, supply and trim under which cells run."""

from dataclasses import dataclass, field
from typing import ClassVar

from behavioral.cells.process import TYPICAL, Process, default_process
from behavioral.errors import InputError

SPIKE_WIDTH = 5e-6
"""How long a spike stays high, on axons and on network inputs alike."""
_LIMITS = {"temperature": (-40, 125, " °C"), "trim": (0.5, 2, "")}


@dataclass(frozen=True)
class Conditions:
    """What a chip meets after it is designed. None of it resizes a device."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    corner: str = TYPICAL
    temperature: float = 27.0
    """In °C."""
    supply: float = 0.9
    trim: float = 1.0
    """Multiplies the one reference current."""
    process: Process = field(default_factory=default_process, kw_only=True)
    mix_processes: bool = field(default=False, kw_only=True, compare=False)
    """Allows one network to hold cells of several processes, which no chip could."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "corner", self.corner.lower())
        if self.corner not in self.process.corners:
            known = ", ".join(self.process.corners)
            raise InputError(f"corner must be one of {known}, got {self.corner!r:.40}")
        limits = {**_LIMITS, "supply": (*self.process.supply_range, " V")}
        for name, (low, high, unit) in limits.items():
            value = getattr(self, name)
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}{unit}, got {value:g}")
            object.__setattr__(self, name, float(value))

    @property
    def reference_current(self) -> float:
        """The trimmed reference current."""
        return self.process.bias.reference_current * self.trim

    def __str__(self) -> str:
        trim = "" if self.trim == 1 else f", trim {self.trim:g}"
        process = "" if self.process == default_process() else f"{self.process.name} "
        return f"{process}{self.corner}, {self.temperature:g} °C, {self.supply:g} V{trim}"
