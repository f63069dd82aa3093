"""Cancelling a steady carrier before the envelope is taken.

A carrier near our own frequency beats with each pulse, and at some phases the two cancel.
No slicing level brings such a pulse back, so the carrier has to go first.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from behavioral.jit.array_kernel import ArrayKernel

# Times are in windows, each one length of the envelope filter.
_LOOK = 48
_BETWEEN_LOOKS = 1024
_GLANCES, _GLANCE = 4, 3
_LEAST_LINE = 3.0
"""In every glance, a carrier's bin of the spectrum holds this many times the mean bin's power."""
_LEAST_STEADINESS = 3.0
"""A carrier's power over the median power of what else a window holds at its frequency."""

_STATE = np.dtype(
    [(name, np.int64) for name in ("locked", "phase", "done")]
    + [(name, np.float64) for name in ("variance", "heard")]
    + [(name, np.complex128) for name in ("tone", "turn", "error", "dc")]
)
_cancel = ArrayKernel("from wur.encoder.carrier_loop import cancel as function")


class CarrierCanceller:
    """Looks for a carrier now and then, and follows the one that it finds until it goes."""

    def __init__(self, window: int) -> None:
        """`window` is in samples."""
        self._window = window
        self._state = np.zeros(1, _STATE)
        self._wait = 0
        self._seen: list[NDArray[Any]] = []
        self._unseen = _LOOK * window

    def push(self, values: NDArray[Any]) -> Iterator[tuple[NDArray[Any], bool]]:
        """Parts of the interleaved samples, and whether cancelling starts or ends after each."""
        while True:
            if self._state["locked"][0]:
                part = np.empty(len(values), np.float32)
                _cancel(np.ascontiguousarray(values), self._state, self._window, part)
                part, changed = part[: 2 * self._state["done"][0]], not self._state["locked"][0]
            else:
                part, changed = self._search(values)
            yield part, changed
            if not len(values := values[len(part) :]):
                return

    def _search(self, values: NDArray[Any]) -> tuple[NDArray[Any], bool]:
        """The samples up to the end of the look that finds a carrier, or else all of them."""
        at, count = 0, len(values) // 2
        while at + self._wait < count:
            at, self._wait = at + self._wait, 0
            taken = min(self._unseen, count - at)
            self._seen.append(values[2 * at : 2 * (at + taken)])
            at, self._unseen = at + taken, self._unseen - taken
            if not self._unseen:
                look, self._seen, self._unseen = self._seen, [], _LOOK * self._window
                if self._lock(np.concatenate(look).reshape(_LOOK, -1)):
                    return values[: 2 * at], True
                self._wait = _BETWEEN_LOOKS * self._window
        self._wait -= count - at
        return values, False

    def _lock(self, windows: NDArray[Any]) -> bool:
        """Set the loop to the strongest carrier that lasts through these rows of samples."""
        if not _may_hold_a_line(windows):
            return False
        samples = windows.astype(float).view(complex)
        offset = samples.mean()
        size = 1 << (2 * samples.size).bit_length()
        line = np.abs(np.fft.fft((samples - offset).ravel(), size)).argmax()
        # A carrier that turns less than about once in the look cannot be told from the DC offset.
        slow = min(line, size - line) * samples.size < 1.2 * size
        if slow:
            offset = (1 + 1j) * _zero_of(windows.dtype)
            line = np.abs(np.fft.fft((samples - offset).ravel(), size)).argmax()
        step = 2 * np.pi * line / size
        time = np.arange(samples.size).reshape(samples.shape) - samples.size
        for _ in range(3):
            turning = np.exp(1j * step * time)
            phasors = ((samples - offset) * turning.conj()).mean(axis=1)
            tone = complex(np.median(phasors.real), np.median(phasors.imag))
            offset = offset if slow else (samples - tone * turning).mean()
            # Medians, because a wanted packet may lie in the look.
            drift = np.angle(phasors[_LOOK // 2 :] * phasors[: _LOOK // 2].conj())
            change = np.median(drift) / (samples.size / 2)
            step, tone = step + change, tone * np.exp(0.5j * change * samples.size)
        if not tone:
            return False
        errors = ((samples - offset) * np.exp(-1j * step * time)).mean(axis=1) / tone - 1
        variance = float(np.median(np.abs(errors) ** 2))
        if variance * _LEAST_STEADINESS > 1 or np.percentile(errors.real, 20) < -0.5:
            return False
        self._state[0] = 1, 0, 0, 1.5 * variance, 1.0, tone, np.exp(1j * step), 0, offset
        return True


def _zero_of(dtype: np.dtype) -> float:
    return np.iinfo(dtype).max / 2 if dtype.kind == "u" else 0.0


def _may_hold_a_line(windows: NDArray[Any]) -> bool:
    """A cheap test that noise and most traffic fail."""
    glances = windows.reshape(_GLANCES, -1)[:, : _GLANCE * windows.shape[1]]
    samples = glances.astype(np.float32).view(np.complex64)
    spectra = np.abs(np.fft.fft(samples - samples.mean())) ** 2
    return bool(_LEAST_LINE * spectra.mean() < spectra.min(axis=0).max())
