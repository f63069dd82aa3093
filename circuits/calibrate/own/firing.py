"""When a cell fires, and what it is left with.

The model is run from the start of each measured rise, so its threshold makes up for its own errors.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from behavioral.errors import SimulationError
from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Axis, with_gaps
from circuits.calibrate.own.drift import step_gains
from circuits.calibrate.own.events import Jumps
from circuits.calibrate.own.lingering import longest_quiet_drive
from circuits.calibrate.own.player import STEP
from circuits.calibrate.own.record import FIRING, LAST_CALM, Record
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import stacked, stacked_weights
from circuits.calibrate.own.threshold import STEPS, Rises, fit_threshold
from circuits.ngspice import map_runs

_NUDGE, _LARGEST_HALF = 1e-5, 0.015
_MOST_PARTS, _MOST_IN_ALL = 100, 1000
"""Into which a step of the rises is cut, and all their steps together."""
_FAR_PAST = 0.4
"""Of the main node's swing: beyond its trip by this much, it has surely fired."""


def fit_firing(cell: Reduction, held: Sequence[int]) -> Jumps:
    """Write the threshold, the latency, the reset and the refractory time."""
    sheet, bench = cell.sheet, cell.bench
    rises = [_rises(record, cell.slow[0]) for record in cell.records]
    pairs = [(record, rows) for record, (rows, _) in zip(cell.records, rises, strict=True)]
    # A long drive repeats one rise many times.
    alike = (
        np.unique(r.levels[rows], return_inverse=True, return_counts=True) for r, rows in pairs
    )
    weights = stacked_weights([np.float_power(counts[level], -0.5) for _, level, counts in alike])
    if not weights.any():
        raise bench.error("it fires only while an input spike lasts, which no found model follows")
    levels = stacked([record.levels[rows] for record, rows in pairs])
    lengths = stacked([record.lengths[rows] for record, rows in pairs])
    middles = stacked([record.volts[rows, len(record.times[0]) // 2] for record, rows in pairs])
    inputs = {"i_in": levels, "v_in": levels, "mem_current": 0.0, "mem_load": 0.0, "awake": 1.0}

    def variables(states: Floats) -> dict[str, Any]:
        return cell.variables(states, middles, 1 + 0 * levels) | inputs

    def rates(states: Floats, drive: Floats = levels) -> Floats:
        given = variables(states) | {"i_in": drive, "v_in": drive}
        if bench.voltage_in is not None:
            pin = cell.names[bench.voltage_in]
            given[pin] = given[pin] + drive - levels
        scope = sheet.scope(given)
        each = [evaluate(sheet.rates[name], scope) + 0 * states[..., 0] for name in cell.states]
        return np.nan_to_num(np.stack(each, axis=-1), posinf=1e30, neginf=-1e30).clip(-1e30, 1e30)

    def lingering() -> Floats:
        """The model takes the same drive, so that its own errors cancel."""
        states = cell.states_at([record.bench.rest[None] for record in cell.records]) + 0 * start
        for beats in zip(*map_runs(longest_quiet_drive, cell.records), strict=True):
            times, drives = np.array([(b.wait, b.level) for b in beats]).T[..., None] + 0 * levels
            driven = partial(rates, drive=drives)
            states = _paths(driven, states, times / STEPS[-1], lambda _: np.False_)[0][-1]
        return states[:, 0, 0]

    start = cell.states_at([record.volts[rows, 0] for record, rows in pairs])
    ends = cell.states_at([record.volts[rows, LAST_CALM] for record, rows in pairs])[..., 0]
    far = ends + cell.sign * _FAR_PAST * np.abs(ends - start[..., 0]).max(axis=1, keepdims=True)
    paths, slopes = _paths(rates, start, lengths, lambda now: cell.sign * (now[..., 0] - far) > 0)
    intervals = stacked([intervals for _, intervals in rises])
    crossings = fit_threshold(cell, Rises(paths, slopes, lengths, intervals, weights), lingering)
    before = _at(paths, crossings)
    after = cell.states_at([record.volts[rows + 1, 0] for record, rows in pairs])
    hold = np.array([record.hold for record in cell.records])
    is_free = np.array([net not in held for net in cell.slow])
    pause = hold + sheet.values.get("t_latency", 0.0)
    if not cell.is_timed:
        after -= is_free * np.clip(rates(after) * pause[:, None, None], -0.02, 0.02)

    axes: list[Axis] = []
    if bench.has_level:
        unit, drive = ("volt", "v_in") if bench.takes_volts else ("amp", "(i_in + mem_current)")
        fires = np.asarray(weights.any(axis=1))
        sheet.parameter("strongest", unit, cell.rough(np.abs(levels).max(axis=1), fires))
        drive += "/strongest"
        shares = levels.T / sheet.values["strongest"]
        axes = [Axis(drive, drive, f"{shares.min():.1f}", f"{shares.max():.1f}")]
    scope = sheet.scope(variables(before))
    axes += with_gaps(
        [axis for axis in cell.axes(cell.states[1:], scope) if axis.line != "running"], scope
    )
    jumps = Jumps(cell, "reset", scope, weights, axes)
    jumps.fit_states(before, after, "", sets_main=not cell.is_timed)
    # A timer's end, like an input spike, takes a time that the equations lose.
    ending = ["running = 0", "age = 0*second", *["packet = 0*coulomb"] * sheet.has("packet")]
    sheet.fields["reset"] = "\n".join(jumps.statements + ending * cell.is_timed)
    if held:
        sheet.fields["refractory"] = sheet.parameter("t_refractory", "second", pause)
    return jumps


def _rises(record: Record, main: int) -> tuple[np.ndarray, Floats]:
    """The stretches that make up much of a wait to fire, and the whole of each wait."""
    is_fresh = record.events != STEP
    began = np.maximum.accumulate(np.where(is_fresh, record.times[:, 0], 0.0))
    waits = np.minimum(record.times[:, -1] - began, np.maximum(record.spans, record.lengths))
    is_whole = record.ends_in_firing & (record.lengths > 0.25 * waits)
    moves = np.abs(record.volts[:, LAST_CALM // 2, main] - record.volts[:, 0, main])
    is_whole &= moves > 0.1 * moves[is_whole].max(initial=0)
    rows = np.flatnonzero(is_whole & (np.roll(record.events, -1) == FIRING))
    return rows, waits[rows]


def _paths(rates: Any, start: Floats, lengths: Floats, is_over: Any) -> tuple[Floats, Floats]:
    """States and their slopes by step, point and rise. A rise stands still once it `is_over`."""
    count, states, slopes = start.shape[-1], [start], []
    nudges, parts = _NUDGE * np.eye(count + 1)[:, None, None, 1:], 0
    for share in np.diff(STEPS):
        now, left = states[-1], share * lengths
        for part in range(_MOST_PARTS):
            slope, *nudged = rates(now + nudges)
            slopes += [slope] * (not part)
            left = left * ~is_over(now)
            jacobians = (np.stack(nudged, axis=-1) - slope[..., None]) / _NUDGE
            # A step ends before an exponential law has changed by much.
            step = np.minimum(left, 1 / (np.einsum("...ii->...i", jacobians).max(-1).clip(1e-30)))
            for _ in range(6):
                half = _times(step_gains(jacobians, step / 2), slope)
                step = step / np.maximum(np.abs(half).max(axis=-1) / _LARGEST_HALF, 1) ** 1.2
                if np.abs(half).max() <= _LARGEST_HALF:
                    break
            half = half.clip(-_LARGEST_HALF, _LARGEST_HALF)
            middle = rates(now + half) - _times(jacobians, half)
            move = _times(step_gains(jacobians, step), middle)
            now, left = now + move.clip(-4 * _LARGEST_HALF, 4 * _LARGEST_HALF), left - step
            if not left.any():
                break
        if (parts := parts + part + 1) > _MOST_IN_ALL:
            raise SimulationError("the model is too stiff to follow a rise")
        states.append(now)
    return np.array(states), np.array([*slopes, slopes[-1]])


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def _at(paths: Floats, places: Floats) -> Floats:
    step = np.clip(places.astype(int), 0, len(paths) - 2)[None, ..., None]
    low, high = (np.take_along_axis(paths, step + k, axis=0)[0] for k in (0, 1))
    return np.asarray(low + (high - low) * np.clip(places[..., None] - step[0], 0, 1))
