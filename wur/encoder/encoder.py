"""Encoder: runs the slicer over a capture, or over a stretch of one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from wur.captures.capture import Capture
from wur.encoder.encoded import Encoded
from wur.encoder.settings import Settings
from wur.encoder.slicer import Slicer

_LEAD_WINDOWS = 2048


@dataclass(frozen=True)
class Encoder(Settings):
    """An envelope detector, a moving sum, and a slicer that tracks the noise floor."""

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
