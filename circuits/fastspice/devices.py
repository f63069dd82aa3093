"""A device's charges and currents at given voltages, and their derivatives. Compiled."""

import math
from typing import Any

from behavioral.jit.native import compiled, helper, mix, put_quad, quad_at
from circuits.fastspice.records import (
    AMPS_PER_VOLT,
    BRANCH,
    BRANCH_STEP,
    CURRENT,
    DRAIN_OFFSET,
    DRAIN_STEP,
    ELECTRON,
    FLICKER_BANDS,
    GATE_STEP,
    MOSFET,
    NOISE_CURRENTS,
    STAMP,
)

_VALUES = 32
_AMPS = 4
_STEEP_SPAN = 10e-3
"""Within this many volts of zero across a channel, its charge bends ten times as sharply."""
_FIRST_ROOT, _ROOTS = DRAIN_OFFSET**0.5, 1 / DRAIN_STEP


@helper
def _place(position: float, size: int, scale: float) -> Any:
    """The first of three spline coefficients, their weights, and the weights' derivatives."""
    inside = -0.5 <= position < size - 2.5
    position = position if inside else (size - 3.0 if position > 0 else 0.0)
    first = int(position + 0.5)
    part = position - first
    below, above = 0.5 - part, 0.5 + part
    weights = 0.5 * below * below, 0.75 - part * part, 0.5 * above * above
    return first, weights, (-below * scale, -2 * part * scale, above * scale), inside


@helper
def _line(splines: Any, row: int, place: Any) -> Any:
    a, b, c = quad_at(splines, row), quad_at(splines, row + 1), quad_at(splines, row + 2)
    return mix(place[1], a, b, c), mix(place[2], a, b, c)


@helper
def _plane(splines: Any, row: int, stride: int, gate: Any, drain: Any) -> Any:
    a, da = _line(splines, row, gate)
    b, db = _line(splines, row + stride, gate)
    c, dc = _line(splines, row + 2 * stride, gate)
    return mix(drain[1], a, b, c), mix(drain[1], da, db, dc), mix(drain[2], a, b, c)


@helper
def _volume(splines: Any, row: int, channel: Any, gate: Any, drain: Any, bulk: Any) -> Any:
    """Values, and their derivatives by the gate, drain and bulk axes."""
    stride = channel.gates * channel.drains
    a = _plane(splines, row + bulk[0] * stride, channel.gates, gate, drain)
    b = _plane(splines, row + (bulk[0] + 1) * stride, channel.gates, gate, drain)
    c = _plane(splines, row + (bulk[0] + 2) * stride, channel.gates, gate, drain)
    weights = bulk[1]
    return (
        mix(weights, a[0], b[0], c[0]),
        mix(weights, a[1], b[1], c[1]),
        mix(weights, a[2], b[2], c[2]),
        mix(bulk[2], a[0], b[0], c[0]),
    )


@helper
def _put(stamps: Any, at: Any, high: Any, scale: float, charges: Any, amps: float) -> None:
    low = 2 - high
    first, gate, third = scale * charges[0], scale * charges[1], scale * charges[2]
    stamps[at + high], stamps[at + 1], stamps[at + low] = first, gate, third
    stamps[at + 3] = -(first + gate + third)
    stamps[at + _AMPS + high], stamps[at + _AMPS + low] = amps, -amps
    stamps[at + _AMPS + 1] = stamps[at + _AMPS + 3] = 0.0


@helper
def _add_leak(stamps: Any, at: Any, high: Any, scale: float, amps: Any) -> None:
    stamps[at + _AMPS + high] += scale * amps[0]
    stamps[at + _AMPS + 1] += scale * amps[1]
    stamps[at + _AMPS + 2 - high] += scale * amps[2]
    stamps[at + _AMPS + 3] -= scale * (amps[0] + amps[1] + amps[2])


@helper
def _add_branch(stamps: Any, at: Any, pin: int, value: float, slope: float) -> None:
    """A charge, or with `at` moved by `_AMPS` a current, from a terminal to terminal 3."""
    stamps[at + _VALUES + pin] += value
    stamps[at + _VALUES + 3] -= value
    stamps[at + 9 * pin] += slope
    stamps[at + 8 * pin + 3] -= slope
    stamps[at + 24 + pin] -= slope
    stamps[at + 27] += slope


@helper
def _branch(m: Any, device: Any, at: Any, pin: int) -> Any:
    """A junction, or a whole diode. Returns whether its voltage is within its table."""
    volts = device.sign * (m.volts[device.terminals[pin]] - m.volts[device.terminals[3]])
    position = (volts - device.branch_low) * (1 / BRANCH_STEP)
    place = _place(position, device.branch_size, device.count * (1 / BRANCH_STEP))
    values, slopes = _line(m.splines, device.branch + place[0], place)
    scale = device.sign * device.count
    _add_branch(m.stamps, at, pin, scale * values[pin], slopes[pin])
    _add_branch(m.stamps, at + _AMPS, pin, scale * values[pin + 1], slopes[pin + 1])
    return place[3]


@helper
def _shot_share(m: Any, device: int, amps: float, specific: float) -> float:
    """A saturated channel's white noise over its current's shot noise: by theory, or by its model.

    Theory gives 1 far below the `specific` current, where each carrier crosses alone.
    Models that were fitted at microamperes give picoamperes far less than that theory allows.
    """
    weak = 2 / (1 + math.sqrt(1 + 4 * amps / specific))
    place = 2 * math.log10(max(amps / NOISE_CURRENTS[0], 1.0))
    below = min(int(place), len(NOISE_CURRENTS) - 2)
    low, high = m.bands[device, FLICKER_BANDS + below], m.bands[device, FLICKER_BANDS + below + 1]
    return max(weak * (4 - weak) / 3, low + min(place - below, 1.0) * (high - low))


@helper
def _mosfet(m: Any, device: Any, at: Any) -> Any:
    pins, sign, count, stamps = device.terminals, device.sign, device.count, m.stamps
    reverse = sign * (m.volts[pins[0]] - m.volts[pins[2]]) < 0
    high, channel = 2 * reverse, m.channels[device.channels[1 * reverse]]
    low = 2 - high
    source = m.volts[pins[low]]
    across = sign * (m.volts[pins[high]] - source)
    control = sign * (m.volts[pins[1]] - source - device.shift)
    root = math.sqrt(across + DRAIN_OFFSET)
    gate = _place((control - channel.gate_low) * (1 / GATE_STEP), channel.gates, 1 / GATE_STEP)
    drain = _place((root - _FIRST_ROOT) * _ROOTS, channel.drains, 0.5 * _ROOTS / root)
    row, inside = drain[0] * channel.gates + gate[0], gate[3] & drain[3]
    if pins[low] == pins[3] and not channel.leakage:
        value, by_gate, by_drain = _plane(
            m.splines, channel.plane + row, channel.gates, gate, drain
        )
        by_bulk = 0.0, 0.0, 0.0, 0.0
        bulk = gate
    else:
        lifted = sign * (source - m.volts[pins[3]]) - channel.bulk_low
        bulk = _place(lifted * channel.bulk_scale, channel.bulks, channel.bulk_scale)
        inside &= bulk[3]
        value, by_gate, by_drain, by_bulk = _volume(
            m.splines, channel.start + row, channel, gate, drain, bulk
        )
    conductance = device.gain * math.exp(value[3])
    amps, forward = conductance * across, conductance * (1 + across * by_drain[3])
    noise = amps * by_gate[3] * device.drift
    if device.white:
        density = amps * _shot_share(m, at // STAMP, amps / count, channel.specific)
        density += 2 * m.solver[0].thermal_voltage * forward
        noise += device.white * math.sqrt(2 * ELECTRON * max(density, 0.0))
    by_source = mix((-1.0, -1.0, 1.0), by_gate, by_drain, by_bulk)
    _put(stamps, at + _VALUES, high, sign * count, value, sign * amps + (1 - high) * noise)
    _put(stamps, at + 8 * high, high, count, by_drain, forward)
    _put(stamps, at + 8, high, count, by_gate, amps * by_gate[3])
    _put(stamps, at + 8 * low, high, count, by_source, amps * by_source[3] - conductance)
    _put(stamps, at + 24, high, -count, by_bulk, -amps * by_bulk[3])
    if channel.leakage:
        leak = _volume(m.splines, channel.leakage + row, channel, gate, drain, bulk)
        _add_leak(stamps, at + _VALUES, high, sign * count, leak[0])
        _add_leak(stamps, at + 8, high, count, leak[1])
        _add_leak(stamps, at + 8 * high, high, count, leak[2])
        _add_leak(stamps, at + 8 * low, high, -count, mix((1.0, 1.0, -1.0), *leak[1:]))
        _add_leak(stamps, at + 24, high, -count, leak[3])
    if pins[0] != pins[3]:
        inside &= _branch(m, device, at, 0)
    if pins[2] != pins[3]:
        inside &= _branch(m, device, at, 2)
    return inside


@helper
def _two_terminal(m: Any, device: Any, at: Any) -> Any:
    stamps, inside = m.stamps, True
    for place in range(STAMP):
        stamps[at + place] = 0.0
    across = m.volts[device.terminals[0]] - m.volts[device.terminals[3]]
    if device.kind == CURRENT:
        _add_branch(stamps, at + _AMPS, 0, AMPS_PER_VOLT * m.volts[device.terminals[1]], 0.0)
        stamps[at + 8 + _AMPS], stamps[at + 8 + _AMPS + 3] = AMPS_PER_VOLT, -AMPS_PER_VOLT
        return inside
    if device.kind == BRANCH:
        inside = _branch(m, device, at, 0)
    else:
        _add_branch(stamps, at, 0, device.capacitance * across, device.capacitance)
        _add_branch(stamps, at + _AMPS, 0, device.conductance * across, device.conductance)
    if device.white:
        # Thermal noise, of which a diode's is shot noise: that is half as much far forwards.
        density = 2 * m.solver[0].thermal_voltage * stamps[at + _AMPS]
        if device.is_diode:
            density = max(density / 2, abs(stamps[at + _VALUES + _AMPS]))
        noise = device.white * math.sqrt(2 * ELECTRON * max(density, 0.0))
        _add_branch(stamps, at + _AMPS, 0, noise, 0.0)
    return inside


@helper
def _follows_tangent(m: Any, device: Any, at: Any, reach: float) -> Any:
    """Move a device's values along their derivatives, if it is that near where it was evaluated."""
    pins, seen, first = device.terminals, device.seen, device.evaluated
    a, b, c, d = m.volts[pins[0]], m.volts[pins[1]], m.volts[pins[2]], m.volts[pins[3]]
    moved = max(abs(a - first[0]), abs(b - first[1]), abs(c - first[2]), abs(d - first[3]))
    if abs(a - c) < _STEEP_SPAN:
        moved = max(moved, 10 * abs(a - c - first[0] + first[2]))
    if (a - c) * (first[0] - first[2]) < 0:  # Past the kink, the capacitance is another.
        moved = max(moved, 1000 * abs(a - c))
    if not moved < reach:
        seen[0], seen[1], seen[2], seen[3] = first[0], first[1], first[2], first[3] = a, b, c, d
        return False
    moves = a - seen[0], b - seen[1], c - seen[2], d - seen[3]
    seen[0], seen[1], seen[2], seen[3] = a, b, c, d
    for row in (at >> 2, (at >> 2) + 1):
        columns = quad_at(m.stamps, row), quad_at(m.stamps, row + 2), quad_at(m.stamps, row + 4)
        rest = quad_at(m.stamps, row + 6), quad_at(m.stamps, row + 8)
        put_quad(m.stamps, row + 8, mix((1.0, moves[3], 1.0), mix(moves[:3], *columns), *rest))
    return True


@compiled
def evaluate(m: Any, block: Any, reach: float) -> bool:
    """Fill a block's entries at its `volts`. False if a device lies outside its tables.

    A device that has moved by less than `reach` volts is not looked up again.
    """
    inside = True
    for index in range(block.first_device, block.last_device):
        device, at = m.devices[index], STAMP * index & 0xFFFFFFF8
        if _follows_tangent(m, device, at, reach if device.is_known else 0.0):
            continue
        is_mosfet = device.kind == MOSFET
        device.is_known = _mosfet(m, device, at) if is_mosfet else _two_terminal(m, device, at)
        if not device.is_known:
            inside, m.solver[0].culprit = False, index
    for index in range(block.first_entry, block.last_entry):
        m.entries[index].capacitance = m.entries[index].conductance = 0.0
    for index in range(block.first_stamp, block.last_stamp):
        at, entry = m.gather[index, 0], m.entries[m.gather[index, 1]]
        entry.capacitance += m.stamps[at]
        entry.conductance += m.stamps[at + _AMPS]
    m.solver[0].evaluations += block.last_device - block.first_device
    return inside
