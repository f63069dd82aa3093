"""The front end's equations, compiled. Every voltage is a distance from its rest."""

import math
from typing import Any

from numba import njit

_SMALL_SIGNAL = 3e-3
"""Volts on the amplifier's gate, beyond which its output slews and needs shorter steps."""
_SUBSTEPS = 16
_LONGEST_MOVE = 0.04
_CLAMP = 0.33
"""The height at which the clamp takes the amplifier's whole current."""
_BODY_EFFECT = 1.28
"""How much more a channel feels its source than its gate."""
_FOLLOWING = 0.65
"""The share of the detector's movement that the restoring gate follows at first."""


@njit(inline="always")
def _exp(z: float) -> float:
    return 1 + z * (1 + z * (0.5 + z / 6)) if abs(z) < 0.1 else math.exp(min(z, 30.0))


@njit(inline="always")
def _step(p: Any, s: Any, source: float, step: float, share: float, kicks: Any) -> None:
    slope, inverse = p.slope, 1 / p.slope
    gate, scale = (
        s.envelope + s.coupled,
        p.restoring * slope / _BODY_EFFECT * _exp(s.lift * inverse),
    )
    back = scale * _exp(-s.out * _BODY_EFFECT * inverse)
    restored = scale * _exp(-gate * _BODY_EFFECT * inverse) - back
    moved = (source + p.resistance * restored - s.envelope) * share + kicks[0]
    s.envelope += moved
    s.coupled += restored * step * p.per_coupling
    s.lift += _FOLLOWING * moved + step * p.lift_rate * (1 - _exp(s.lift * inverse / 2.3))

    sunk = p.current * _exp((gate + moved / 2 + kicks[1]) * inverse)
    amps = p.current - sunk - p.conductance * s.out - restored
    siemens = (p.conductance + back * _BODY_EFFECT * inverse) / 2
    if s.out < -p.rest / 4:
        unsaturated = sunk * (
            _exp(-(s.out + p.rest) / p.thermal) - _exp(-0.75 * p.rest / p.thermal)
        )
        amps, siemens = amps + unsaturated, 2 * siemens + unsaturated / p.thermal
    elif s.out > _CLAMP / 3:
        clamped = p.current * _exp((s.out - _CLAMP) * _BODY_EFFECT * inverse)
        amps, siemens = amps - clamped, siemens + clamped * _BODY_EFFECT * inverse
    move = amps * step / (p.capacitance + siemens * step)
    s.out += min(max(move, -_LONGEST_MOVE), _LONGEST_MOVE)


@njit
def follow(
    parameters: Any, state: Any, drops: Any, normals: Any, edges: Any, found: Any, trace: Any
) -> None:
    """Take a step for each of the detector's `drops`, and list the rises and falls, in steps."""
    p, s = parameters[0], state[0]
    for index in range(len(drops)):
        source = -drops[index]
        reach = max(abs(s.envelope + s.coupled), abs(source + s.coupled))
        count = _SUBSTEPS if reach > _SMALL_SIGNAL else 1
        step, share = (p.step, p.share) if count == 1 else (p.step / count, p.small_share)
        kicks = p.detector_noise * normals[index, 0], p.amplifier_noise * normals[index, 1]
        for part in range(count):
            before = s.out
            _step(p, s, source, step, share, kicks)
            kicks = 0.0 * kicks[0], kicks[1]
            out, was = (before + s.out) / 2, s.progress
            if s.is_high:
                s.progress = min(was + step * (_exp((out - p.release) / p.slope) - 1) / p.fall, 1.0)
                end = 0.0
            elif was > 0 or out > p.threshold:
                s.progress = max(
                    was + step * (_exp((out - p.threshold) / p.slope) - 1) / p.rise, 0.0
                )
                end = 1.0
            else:
                continue
            if (s.progress <= 0) if s.is_high else (s.progress >= 1):
                at = index + (part + (end - was) / (s.progress - was)) / count
                if found[s.is_high] < edges.shape[1]:
                    edges[s.is_high, found[s.is_high]] = at
                    found[s.is_high] += 1
                s.progress, s.is_high = end, 1 - s.is_high
        if len(trace):
            trace[index] = s.out
