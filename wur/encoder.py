"""The encoder turns IQ samples into spikes. It is the only part of a receiver that is not cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal

from behavioral.errors import InputError
from wur.captures.capture import Capture
from wur.encoded import Encoded
from wur.slicer import Slicer

_LEAD_WINDOWS = 2048


@dataclass(frozen=True)
class Encoder:
    """An envelope detector, a moving sum, and a slicer that tracks the noise floor."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    window: float
    """The length of the moving sum, in seconds."""
    timing: Literal["edges", "peaks"] = "edges"
    """Edges spike on `rise` and `fall` at half height. Peaks spike on `rise` one window after each
    pulse's peak, and also on `strong` if the pulse is far above the slicing level."""
    sigmas: float = 4.0
    """The slicing level, as a normal deviate: noise passes it about as rarely."""

    def __post_init__(self) -> None:
        if not 1e-9 <= self.window <= 1:
            raise InputError(f"encoder window must be from 1 ns to 1 s, got {self.window:g} s")
        if not 0 < self.sigmas < 100:
            raise InputError(f"encoder sigmas must be between 0 and 100, got {self.sigmas:g}")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The network inputs that it feeds."""
        return ("rise", "fall") if self.timing == "edges" else ("rise", "strong")

    @property
    def latency(self) -> float:
        """From an edge on the air to its spike."""
        return (1.5 if self.timing == "edges" else 2.0) * self.window

    def stream(
        self, capture: Capture, start: float = 0.0, end: float = math.inf, trace: bool = False
    ) -> Iterator[Encoded]:
        """Encode piece by piece. It begins before `start`, to know the noise floor by then."""
        rate = capture.sample_rate
        slicer = Slicer(self, capture, trace)
        first = max(0, int((start - _LEAD_WINDOWS * self.window) * rate))
        last = (end + self.latency + self.window) * rate
        for index, values in capture.read(first - first % slicer.block):
            if index + len(values) // 2 >= last:
                yield slicer.push(index, values[: 2 * max(0, math.ceil(last) - index)])
                return
            yield slicer.push(index, values)
        yield slicer.flush()

    def encode(
        self, capture: Capture, start: float = 0.0, end: float = math.inf, trace: bool = False
    ) -> Encoded:
        """All of `stream` at once."""
        return Encoded.join(list(self.stream(capture, start, end, trace)))
