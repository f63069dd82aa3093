"""The compiled loop that follows a steady carrier and subtracts it."""

import cmath
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

_GAIN = 1 / 8
"""The share of each window's error that corrects the carrier's amplitude and phase."""
_CLIP = 2.0
"""In RMS errors. A wanted pulse is a far larger error, and must not pull the carrier along."""
_LEAST_ERROR = 1e-5
_LOST = 0.4
"""The carrier has gone once less than this share of it is heard."""


@njit(error_model="numpy")
def cancel(values: NDArray[Any], state: NDArray[Any], window: int, out: NDArray[Any]) -> None:
    """Copy interleaved samples to `out` without the carrier, until `state` has lost it."""
    s = state[0]
    tone, turn, error, phase = s.tone, s.turn, s.error, s.phase
    s.done = len(values) // 2
    for index in range(len(values) // 2):
        rest = complex(values[2 * index], values[2 * index + 1]) - tone
        out[2 * index], out[2 * index + 1] = rest.real, rest.imag
        error += (rest - s.dc) * tone.conjugate()
        tone *= turn
        phase += 1
        if phase == window:
            error *= 1 / (window * abs(tone) ** 2)
            s.heard += _GAIN * (min(max(1 + error.real, -1.0), 1.5) - s.heard)
            if s.heard < _LOST:
                s.locked, s.done = 0, index + 1
                return
            limit = _CLIP * max(np.sqrt(s.variance), _LEAST_ERROR)
            if abs(error) > limit:
                error *= limit / abs(error)
            s.variance += _GAIN / 2 * (abs(error) ** 2 - s.variance)
            tone *= 1 + _GAIN * error
            turn *= cmath.exp(1j * (_GAIN**2 / 4 * error.imag / window))
            error, phase = 0j, 0
    s.tone, s.turn, s.error, s.phase = tone, turn, error, phase
