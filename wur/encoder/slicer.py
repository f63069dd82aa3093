"""Slicer: an encoder's state on one capture, which it carries from chunk to chunk."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.jit.array_kernel import ArrayKernel
from behavioral.stimulus import Floats
from wur.captures.capture import Capture
from wur.encoder.carrier import CarrierCanceller
from wur.encoder.encoded import Encoded
from wur.encoder.settings import Settings

MIN_WINDOW_SAMPLES = 4
_TAPS = {"edges": 4, "peaks": 16}
"""The filter sums at least this many blocks of samples, where it has as many samples."""
_PATIENCE_WINDOWS = 48
_LONGEST_PULSE = 0.1

_STATE = np.dtype(
    [(name, np.int64) for name in ("step", "phase", "windows", "busy", "rest", "age", "high")]
    + [("held", np.int64)]
    + [
        (name, np.float64)
        for name in (
            *("total", "window_i", "window_q", "window_power", "window_top"),
            *("last_i", "last_q", "last_power", "last_top"),
            *("dc_i", "dc_q", "floor", "spread", "threshold", "peak", "loudest", "level"),
        )
    ]
)
_sum_blocks, _sum_eights, _slice_blocks = (
    ArrayKernel(f"from wur.encoder.slicer_loops import {name} as function")
    for name in ("sum_blocks", "sum_eights", "slice_blocks")
)


class Slicer:
    """An encoder at work on one capture. How the samples are cut into chunks changes nothing."""

    def __init__(self, encoder: Settings, capture: Capture, trace: bool = False) -> None:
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
        sigmas = float(encoder.sigmas)
        hold = math.ceil(encoder.hold * capture.sample_rate / (self.block * self.taps))
        self._settings = (self.block, self.taps, sigmas, peaks, patience, hold, capture.sliced)
        # A learned frame may keep its own carrier on for most of the time, and would cancel itself.
        self._canceller = CarrierCanceller(samples) if peaks and not capture.sliced else None
        self._state = np.zeros(1, _STATE)
        self._state["threshold"] = math.inf
        self._history = np.zeros((2, 1 << (self.taps + 2).bit_length()))
        self._spare: NDArray[Any] = np.empty(0)
        self._steps = 0
        self._origin = 0
        """The sample index that step 0 would have, had no silence been left out."""

    def push(self, index: int, values: NDArray[Any]) -> Encoded:
        """Encode the interleaved samples that start at sample `index`."""
        if self._canceller is None:
            return self._encode(index, values)
        parts = []
        for part, changed in self._canceller.push(values):
            parts.append(self._encode(index, part))
            index += len(part) // 2
            if changed:
                # The noise floor is learned anew, from the first whole window after the change.
                self._state["windows"], self._state["threshold"] = -2, math.inf
        return parts[0] if len(parts) == 1 else Encoded.join(parts)

    def flush(self) -> Encoded:
        """Let the filter run empty, as if the noise floor went on after the last sample."""
        state = self._state[0]
        i, q = state["dc_i"], state["dc_q"]
        quiet = np.array([i, q, i * i + q * q]) * self.block + [0, 0, state["floor"] / self.taps]
        return self._slice(np.repeat(quiet[:, None], 2 * self.taps + 1, axis=1))

    def _encode(self, index: int, values: NDArray[Any]) -> Encoded:
        self._origin = index - self._steps * self.block - len(self._spare) // 2
        if len(self._spare):
            values = np.concatenate([self._spare, values])
        sums = _block_sums(np.ascontiguousarray(values), self.block)
        self._spare = values[2 * self.block * sums.shape[1] :]
        return self._slice(sums)

    def _slice(self, sums: Floats) -> Encoded:
        count, rate = sums.shape[1], self._capture.sample_rate
        events = np.empty((3, count // 2 + 1))
        trace = np.empty((3, count if self._tracing else 0))
        found = np.zeros(2, np.int64)
        _slice_blocks(sums, self._state, self._history, self._settings, events, found, trace[1:])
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


def _block_sums(values: NDArray[Any], block: int) -> Floats:
    """Rows of I, Q and I² + Q², summed over each whole block of interleaved samples."""
    count = len(values) // (2 * block)
    if values.itemsize > 1 or block < 8:
        _sum_blocks(values, block, sums := np.empty((3, count)))
        return sums
    kind = values.dtype.kind
    sums = np.empty((3, count * block // 8))
    _sum_eights(values.view(f"{kind}2"), 128 if kind == "i" else 0, sums)
    while sums.shape[1] > count:
        sums = sums[:, ::2] + sums[:, 1::2]
    return sums
