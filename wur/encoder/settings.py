"""Settings: the numbers that describe an encoder, as a receiver's file stores them."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from behavioral.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The filter, the slicing level, and which moments of a pulse become spikes."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    window: float
    """The length of the moving sum, in seconds."""
    timing: Literal["edges", "peaks"] = "edges"
    """Edges spike on `rise` and `fall` at half height. Peaks spike on `rise` one window after each
    pulse's peak, and also on `strong` if the pulse is far above the slicing level."""
    sigmas: float = 4.0
    """The slicing level, as a normal deviate: noise passes it about as rarely."""
    hold: float = 0.0
    """For so many seconds after a pulse, much weaker ones are taken for another transmitter's."""

    def __post_init__(self) -> None:
        if not 1e-9 <= self.window <= 1:
            raise InputError(f"encoder window must be from 1 ns to 1 s, got {self.window:g} s")
        if not 0 < self.sigmas < 100:
            raise InputError(f"encoder sigmas must be between 0 and 100, got {self.sigmas:g}")
        if not 0 <= self.hold <= 10:
            raise InputError(f"encoder hold must be from 0 to 10 s, got {self.hold:g} s")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The network inputs that it feeds."""
        return ("rise", "fall") if self.timing == "edges" else ("rise", "strong")

    @property
    def latency(self) -> float:
        """From an edge on the air to its spike."""
        return (1.5 if self.timing == "edges" else 2.0) * self.window
