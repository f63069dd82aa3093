"""The encoder's compiled loops: envelope detector, noise-floor tracker and slicer."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Times are in windows, each one length of the envelope filter.
_WARM_UP = 3
_FLOOR_MEMORY = 512
_EDGE_STRIDE = 4
"""Edges come from strong signals, so their floor may look at one window in so many."""
_PEAK_MEMORY = 16
_SPREAD_PRIOR = 24
_EDGE_SQUELCH, _HELD_SQUELCH, _PEAK_SQUELCH = 0.15, 0.22, 0.3
"""After a pulse, the slicer ignores what stays below this share of it."""
_TAKEOVER = 3.3
"""A pulse this many times as strong as the present one is another transmitter's."""
_YOUNG_FLOOR = 64
_RECOVERY, _RECOVERY_LEVEL = 4, 0.85
"""For so long after a peak, the next must reach this share of it."""
_STRONG = 3.5
"""A strong pulse stands this many times as far above the floor as the threshold does."""
_FALL_LEVEL = 0.4
# Real noise wanders more, and has longer tails, than a long filter's statistics suggest.
_LEAST_FIRST_SPREAD = 0.04
_LEAST_EDGE_THRESHOLD, _SURELY_A_PULSE = 1.5, 2.0
"""In noise floors."""


@njit(fastmath=True)
def sum_blocks(values: NDArray[Any], block: int, sums: Floats) -> None:
    """Sum interleaved I and Q, and I² + Q², over blocks of samples, into the rows of `sums`."""
    for index in range(sums.shape[1]):
        sum_i = sum_q = power = 0.0
        for offset in range(block):
            at = np.uint64(2 * (index * block + offset))
            i, q = np.float64(values[at]), np.float64(values[at + np.uint64(1)])
            sum_i, sum_q, power = sum_i + i, sum_q + q, power + i * i + q * q
        sums[0, index], sums[1, index], sums[2, index] = sum_i, sum_q, power


@njit
def sum_eights(samples: NDArray[Any], sign_bit: int, sums: Floats) -> None:
    """The same for blocks of 8 samples, each two bytes in one word. This shape vectorises."""
    word = np.int32
    sums_i, sums_q, sums_power = sums[0], sums[1], sums[2]
    for index in range(len(sums_i)):
        sum_i = sum_q = power = word(0)
        for offset in range(8):
            both = word(samples[np.uint64(8 * index + offset)])
            i, q = word(((both & 255) ^ sign_bit) - sign_bit), word(both >> 8)
            sum_i, sum_q = word(sum_i + i), word(sum_q + q)
            power = word(power + word(i * i) + word(q * q))
        sums_i[index], sums_q[index], sums_power[index] = sum_i, sum_q, power


@njit(inline="always")
def _track(s: Any, samples: int, sigmas: float, peaks: bool, patience: int) -> None:
    """At the end of a window, update the DC offset, the noise floor and the threshold."""
    i, q, power = s.window_i / samples, s.window_q / samples, s.window_power / samples
    s.busy = s.busy + 1 if s.window_top > s.threshold else 0
    # A level that lasts is the new floor, and one far below the floor shows that it was a pulse.
    # A recording that begins inside a burst has such a floor at first.
    young = not peaks and s.windows < _YOUNG_FLOOR
    far_below = min(0.3, samples / (samples + 100)) if young else 0.02
    dropped = samples >= 8 and s.total < far_below * s.floor
    if s.windows < 0:
        s.windows += 1
    elif s.windows == 0 or s.busy > patience or dropped:
        pulse = s.floor
        s.dc_i, s.dc_q, s.spread = i, q, max(1 / samples, _LEAST_FIRST_SPREAD)
        s.floor = max(power - i * i - q * q, 0.0) * samples
        s.windows, s.busy, s.rest, s.peak, s.threshold = 1, 0, 0, 0.0, math.inf
        if dropped and not peaks:
            # The next pulse may come before the floor is known, and must not be taken into it.
            s.threshold = max(min(0.6 * pulse, 8 * s.floor), 1e-3 * pulse)
    elif s.rest:
        s.rest -= 1
    elif max(s.window_top, s.last_top) <= max(s.threshold, _SURELY_A_PULSE * s.floor):
        # The window before is the one taken in: by now it is known to hold no part of a pulse.
        memory = _FLOOR_MEMORY if peaks else _FLOOR_MEMORY // _EDGE_STRIDE
        s.windows = min(s.windows + 1, memory)
        s.rest = _EDGE_STRIDE - 1 if s.windows == memory and not peaks else 0
        gain = 1 / s.windows
        s.dc_i += gain * (s.last_i - s.dc_i)
        s.dc_q += gain * (s.last_q - s.dc_q)
        offset = s.dc_i * s.dc_i + s.dc_q * s.dc_q
        noise = (s.last_power - 2 * (s.dc_i * s.last_i + s.dc_q * s.last_q) + offset) * samples
        s.floor += gain * (max(noise, 0.0) - s.floor)
        if s.floor > 0:
            s.spread += ((noise / s.floor - 1) ** 2 - s.spread) / (s.windows + _SPREAD_PRIOR)
        if s.windows >= _WARM_UP:
            # Wilson and Hilferty's quantile of a chi-square, raised while the floor is uncertain.
            root = 1 - s.spread / 9 + sigmas * (1 + 2 * gain) * math.sqrt(s.spread) / 3
            ratio = root**3 if peaks else max(root**3, _LEAST_EDGE_THRESHOLD)
            rounding = 1e-9 * s.loudest + 1e-12 * offset * samples
            s.threshold = max(s.floor * ratio, rounding)
    s.last_i, s.last_q, s.last_power, s.last_top = i, q, power, s.window_top


@njit(error_model="numpy")
def slice_blocks(
    sums: Floats,
    state: NDArray[Any],
    history: Floats,
    settings: tuple[int, int, float, bool, int, int, bool],
    events: Floats,
    found: NDArray[np.int64],
    trace: Floats,
) -> None:
    """Filter and slice block sums. `found` takes how many spikes each of two inputs got.

    The rows of `events` take their times, in blocks since the start, and the pulses' heights.
    `history` is a ring of block powers and one of envelopes. `trace` takes the envelope and the
    threshold, unless it is empty.
    """
    block, taps, sigmas, peaks, patience, hold, sliced = settings
    s = state[0]
    powers, envelopes = history[0], history[1]
    mask = len(powers) - 1
    rises = others = index = 0
    step, total, level, high, age = s.step, s.total, s.level, s.high, s.age
    squelch = _PEAK_SQUELCH if peaks else _HELD_SQUELCH if hold else _EDGE_SQUELCH
    if sliced:
        s.threshold = (0.25 if peaks else 0.5) * block * taps
    while index < sums.shape[1]:
        count = min(taps - s.phase, sums.shape[1] - index)
        dc_i, dc_q, floor = 2 * s.dc_i, 2 * s.dc_q, s.floor
        offset = block * (s.dc_i * s.dc_i + s.dc_q * s.dc_q)
        threshold = max(s.threshold, floor + squelch * (s.peak - floor))
        window_i, window_q, window_power, top = s.window_i, s.window_q, s.window_power, s.window_top
        for k in range(np.uint64(index), np.uint64(index + count)):
            i, q, raw = sums[0, k], sums[1, k], sums[2, k]
            window_i, window_q, window_power = window_i + i, window_q + q, window_power + raw
            power = raw - dc_i * i - dc_q * q + offset
            here, back = np.uint64(step & mask), np.uint64((step - taps) & mask)
            total += power - powers[back]
            delayed = envelopes[back]
            powers[here], envelopes[here] = power, total
            top = max(top, total)
            step += 1
            if peaks:
                age += 1
                if total > threshold and total > level:
                    level, age, high = total, 0, 1
                elif age == taps and high:
                    events[0, rises], events[2, rises] = step, level
                    if sliced or level - floor > _STRONG * (s.threshold - floor):
                        events[1, others] = step
                        others += 1
                    rises, high, level = rises + 1, 0, floor + _RECOVERY_LEVEL * (level - floor)
                elif age == _RECOVERY * taps:
                    level = 0.0
            elif high:
                # Edges are taken from the envelope of one window ago, at a share of its height.
                cut = floor + _FALL_LEVEL * (level - floor)
                if delayed < cut or delayed <= floor:
                    before = envelopes[np.uint64((step - taps - 2) & mask)]
                    events[1, others] = step - _overshoot(-before, -delayed, -cut)
                    others, high = others + 1, 0
                elif total - floor > _TAKEOVER * (level - floor):
                    # A far stronger pulse is coming: end this one, so that it gets its own rise.
                    events[1, others] = step
                    others, high = others + 1, 0
                elif delayed > cut + cut - floor:
                    level += 0.05 * (delayed - level)
            elif delayed > threshold and total + floor < 2 * delayed < 4 * total - 2 * floor:
                # It is over half of the present height, which has not fallen to half of it.
                before = envelopes[np.uint64((step - taps - 2) & mask)]
                # After a short gap, one pulse's tail can lie level with the next one's start.
                if delayed >= before:
                    cut = max(threshold, 0.5 * (total + floor))
                    events[0, rises] = step - _overshoot(before, delayed, cut)
                    events[2, rises] = total
                    rises, high, level = rises + 1, 1, total
            if trace.shape[1]:
                trace[0, k], trace[1, k] = total, threshold
        index += count
        s.phase += count
        s.window_i, s.window_q, s.window_power, s.window_top = window_i, window_q, window_power, top
        if s.phase == taps:
            s.total = total
            if not sliced:
                if s.threshold < math.inf:
                    s.held = hold if top > s.peak / 2 else max(s.held - 1, 0)
                    if not 0 < s.held < hold:
                        s.peak = max(top, s.peak * (1 - 1 / _PEAK_MEMORY))
                    s.loudest = max(s.loudest, top)
                _track(s, block * taps, sigmas, peaks, patience)
            s.phase, s.window_i, s.window_q, s.window_power, s.window_top = 0, 0.0, 0.0, 0.0, 0.0
    s.step, s.total, s.level, s.high, s.age = step, total, level, high, age
    found[0], found[1] = rises, others


@njit(inline="always")
def _overshoot(before: float, after: float, level: float) -> float:
    """How much of the last block lies after a rising crossing of `level`."""
    return (after - level) / (after - before) if before < level <= after else 0.0
