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
_FIRST_PAUSE, _LONGEST_PAUSE = 256, 4096
"""Each look that finds nothing doubles the pause before the next."""
_GLANCES, _GLANCE = 4, 3
_LEAST_LINE = 3.0
"""In every glance, a carrier's bin of the spectrum holds this many times the mean bin's power."""
_FAINT = 10.0
"""A carrier is left alone while pulses have this many times its amplitude."""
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
        self._wait, self._pause = 0, _FIRST_PAUSE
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
                self._wait = self._pause * self._window
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._wait -= count - at
        return values, False

    def _lock(self, windows: NDArray[Any]) -> bool:
        """Set the loop to the strongest carrier that lasts through these rows of samples."""
        if (step := _likely_line(windows)) is None:
            return False
        samples = windows.astype(np.float32).view(np.complex64)
        offset = complex(samples.mean())
        step += _residual_step(_phasors(samples, offset, step), self._window)
        # A carrier that turns less than about once in the look cannot be told from the DC offset.
        if slow := abs(step) * samples.size < 1.2 * 2 * np.pi:
            offset = (1 + 1j) * _zero_of(windows.dtype)
            step = _residual_step(_phasors(samples, offset, 0.0), self._window)
        pulse_power = np.ptp(np.square(np.abs(samples - offset)).mean(axis=1))
        for _ in range(3):
            # Medians, because a wanted packet may lie in the look.
            phasors = _phasors(samples, offset, step)
            drift = np.angle(phasors[_LOOK // 2 :] * phasors[: _LOOK // 2].conj())
            step += float(np.median(drift)) / (samples.size / 2)
            phasors = _phasors(samples, offset, step)
            tone = complex(np.median(phasors.real), np.median(phasors.imag))
            errors = phasors / (tone or np.inf) - 1
            variance = float(np.median(np.abs(errors) ** 2))
            if variance * _LEAST_STEADINESS > 1 or np.sort(errors.real)[_LOOK // 5] < -0.5:
                return False
            # A transmitter leaks a little between its pulses, and that harms nothing.
            if pulse_power > (_FAINT * abs(tone)) ** 2:
                return False
            if not slow:
                turning = np.exp(1j * step * np.arange(-samples.size, 0))
                offset = complex(samples.mean() - tone * turning.mean())
        self._state[0] = 1, 0, 0, 1.5 * variance, 1.0, tone, np.exp(1j * step), 0, offset
        return True


def _likely_line(windows: NDArray[Any]) -> float | None:
    """A cheap test that noise and most traffic fail. It gives a line's radians a sample."""
    glances = windows.reshape(_GLANCES, -1)[:, : _GLANCE * windows.shape[1]]
    samples = glances.astype(np.float32).view(np.complex64)
    spectra = np.abs(np.fft.fft(samples - samples.mean())) ** 2
    lasting = spectra.min(axis=0)
    line = int(lasting.argmax())
    if not lasting[line] > _LEAST_LINE * spectra.mean():
        return None
    return float(2 * np.pi * ((line / len(lasting) + 0.5) % 1 - 0.5))


def _phasors(samples: NDArray[Any], offset: complex, step: float) -> NDArray[np.complex128]:
    """What each row holds at a frequency of `step`, with its phase at the end of the last row."""
    rows, window = samples.shape
    mixer = np.exp(-1j * step * np.arange(window)) / window
    sums = np.einsum("ij,j", samples, mixer.astype(np.complex64)) - offset * mixer.sum()
    return np.asarray(sums * np.exp(-1j * step * window * np.arange(-rows, 0)))


def _residual_step(phasors: NDArray[np.complex128], window: int) -> float:
    """The radians a sample by which these still turn."""
    size = 8 * len(phasors)
    return float(
        2 * np.pi * np.fft.fftfreq(size)[np.abs(np.fft.fft(phasors, size)).argmax()] / window
    )


def _zero_of(dtype: np.dtype) -> float:
    return np.iinfo(dtype).max / 2 if dtype.kind == "u" else 0.0
