"""The encoder turns IQ samples into spikes. It is the only part of a receiver that is not cells."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.stimulus import Floats
from wur.captures.capture import Capture

MIN_WINDOW_SAMPLES = 4
_TAPS = {"edges": 4, "peaks": 16}
"""The filter sums at least this many blocks of samples, where it has as many samples."""
_PATIENCE_WINDOWS = 48
_LONGEST_PULSE = 0.1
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
    ) -> Iterator["Encoded"]:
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
    ) -> "Encoded":
        """All of `stream` at once."""
        return Encoded.join(list(self.stream(capture, start, end, trace)))


@dataclass(frozen=True, eq=False)
class Encoded:
    """What the encoder made of the samples up to `stop`. Times count from the file's start."""

    stop: float
    spikes: Mapping[str, Floats]
    heights: Floats
    """The envelope power of the pulse behind each spike on `rise`."""
    trace: Floats
    """Rows of time, envelope power and slicing level, if they were asked for."""

    @classmethod
    def join(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Consecutive pieces as one."""
        spikes = {n: np.concatenate([part.spikes[n] for part in parts]) for n in parts[0].spikes}
        heights = np.concatenate([part.heights for part in parts])
        return cls(parts[-1].stop, spikes, heights, np.hstack([part.trace for part in parts]))

    def between(self, start: float, end: float) -> "Encoded":
        """With only the spikes from `start` to `end`."""
        rows = {n: slice(*times.searchsorted((start, end))) for n, times in self.spikes.items()}
        spikes = {name: times[rows[name]] for name, times in self.spikes.items()}
        return Encoded(self.stop, spikes, self.heights[rows["rise"]], self.trace)


class Slicer:
    """An encoder at work on one capture. How the samples are cut into chunks changes nothing."""

    def __init__(self, encoder: Encoder, capture: Capture, trace: bool = False) -> None:
        from wur.slicer import STATE

        samples = int(encoder.window * capture.sample_rate + 0.01)
        if samples < (MIN_WINDOW_SAMPLES if encoder.timing == "peaks" else 1):
            raise InputError(
                f"{capture.name}: {capture.sample_rate:g} samples a second are too few for this "
                f"receiver, which needs {2 * MIN_WINDOW_SAMPLES / encoder.window:.3g}"
            )
        self.block = 1 << max(0, (samples // _TAPS[encoder.timing]).bit_length() - 1)
        self.taps = samples // self.block
        self._encoder, self._capture, self._tracing = encoder, capture, trace
        peaks = encoder.timing == "peaks"
        patience = max(_PATIENCE_WINDOWS, 0 if peaks else int(_LONGEST_PULSE / encoder.window))
        self._settings = (self.block, self.taps, encoder.sigmas, peaks, patience, capture.sliced)
        self._state = np.zeros(1, STATE)
        self._state["threshold"] = math.inf
        self._history = np.zeros((2, 1 << (self.taps + 2).bit_length()))
        self._spare: NDArray[Any] = np.empty(0)
        self._steps = 0
        self._origin = 0
        """The sample index that step 0 would have, had no silence been left out."""

    def push(self, index: int, values: NDArray[Any]) -> Encoded:
        """Encode the interleaved samples that start at sample `index`."""
        from wur.slicer import block_summer

        self._origin = index - self._steps * self.block - len(self._spare) // 2
        if len(self._spare):
            values = np.concatenate([self._spare, values])
        sums = np.empty((3, len(values) // (2 * self.block)))
        self._spare = values[2 * self.block * sums.shape[1] :]
        narrow = values.itemsize == 1 and self.block <= 8192
        block_summer(narrow)(values, self.block, sums)
        return self._slice(sums)

    def flush(self) -> Encoded:
        """Let the filter run empty, as if the noise floor went on after the last sample."""
        state = self._state[0]
        i, q = state["dc_i"], state["dc_q"]
        quiet = np.array([i, q, i * i + q * q]) * self.block + [0, 0, state["floor"] / self.taps]
        return self._slice(np.repeat(quiet[:, None], 2 * self.taps + 1, axis=1))

    def _slice(self, sums: Floats) -> Encoded:
        from wur.slicer import slice_blocks

        count, rate = sums.shape[1], self._capture.sample_rate
        events = np.empty((3, count // 2 + 1))
        trace = np.empty((3, count if self._tracing else 0))
        found = slice_blocks(sums, self._state, self._history, self._settings, events, trace[1:])
        offset, tick = self._origin / rate, self.block / rate
        if self._tracing:
            trace[0] = offset + (self._steps + 1 + np.arange(count)) * tick
            trace[1:] /= self.block * self.taps
        self._steps += count
        # The filter is a whole number of blocks; waiting out the rest keeps the latency as stated.
        wait = self._encoder.latency * max(0.0, 1 - self.taps * tick / self._encoder.window)
        names = enumerate(self._encoder.inputs)
        spikes = {name: offset + wait + events[row, : found[row]] * tick for row, name in names}
        heights = events[2, : found[0]] / (self.block * self.taps)
        return Encoded(offset + self._steps * tick, spikes, heights, trace)
