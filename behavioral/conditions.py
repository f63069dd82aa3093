"""Conditions: the process, corner, temperature, supply and trim under which cells run."""

from dataclasses import dataclass, field
from typing import ClassVar

from behavioral.cells.process import LAST_CODE, TYPICAL, Process, default_process
from behavioral.errors import InputError

SPIKE_WIDTH = 5e-6
"""How long a spike stays high, on axons and on network inputs alike."""
_TEMPERATURES = -40, 125
_NOMINAL = float("nan")


@dataclass(frozen=True)
class Conditions:
    """What a chip meets after it is designed. None of it resizes a device."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    corner: str = TYPICAL
    temperature: float = 27.0
    """In °C."""
    supply: float = _NOMINAL
    """In volts; by default the process's nominal supply."""
    trim: float | None = None
    """A factor on the untrimmed reference current. By default a chip has its own tested code."""
    capacitors: str = field(default="typical", kw_only=True)
    """The corner of the drawn capacitors: ``typical``, ``low`` or ``high``."""
    process: Process = field(default_factory=default_process, kw_only=True)
    mix_processes: bool = field(default=False, kw_only=True, compare=False)
    """Allows one network to hold cells of several processes, which no chip could."""

    def __post_init__(self) -> None:
        if self.supply is _NOMINAL:
            object.__setattr__(self, "supply", self.process.supply)
        bias = self.process.bias
        choices = {
            "corner": self.process.corners,
            "capacitors": self.process.capacitors.corners or ("typical",),
        }
        for name, known in choices.items():
            object.__setattr__(self, name, chosen := getattr(self, name).lower())
            if chosen not in known:
                raise InputError(f"{name} must be one of {', '.join(known)}, got {chosen!r:.40}")
        limits = {
            "temperature": (*_TEMPERATURES, " °C"),
            "supply": (*self.process.supply_range, " V"),
            "trim": (round(bias.factor(0), 3), round(bias.factor(LAST_CODE), 3), ""),
        }
        for name, (low, high, unit) in limits.items():
            if (value := getattr(self, name)) is None and name == "trim":
                continue
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}{unit}, got {value:g}")
            object.__setattr__(self, name, float(value))

    def __str__(self) -> str:
        process = "" if self.process == default_process() else f"{self.process.name} "
        capacitors = "" if self.capacitors == "typical" else f", {self.capacitors} capacitors"
        trim = "" if self.trim is None else f", trim {self.trim:g}"
        return (
            f"{process}{self.corner}, {self.temperature:g} °C, {self.supply:g} V{capacitors}{trim}"
        )
