"""When a cell fires, and what it is left with.

The model is run from the start of each measured rise, so its threshold makes up for its own errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import exprel

from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Axis, with_gaps
from circuits.calibrate.own.events import Jumps
from circuits.calibrate.own.flows import steering
from circuits.calibrate.own.player import STEP
from circuits.calibrate.own.record import FIRING, Record, watched_net
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import filled, stacked, stacked_weights, total

_SHARES = np.concatenate(
    [
        [0],
        np.geomspace(1e-3, 0.02, 4),
        np.linspace(0.04, 0.9, 40),
        np.linspace(0.91, 1.02, 20),
        [1.04, 1.08, 1.15, 1.3],
    ]
)
"""The times, as shares of a measured rise, to which the model is stepped."""
_NEAR_END = int(np.searchsorted(_SHARES, 0.9))
_NUDGE = 1e-5
_OVERSHOOT = "((pace**2 + 1e-10)/(pace**2 + 1))**0.25"
"""A trigger lags, so a node overshoots with the root of its pace. The bound lets an upswing win."""


def fit_firing(cell: Reduction, held: Sequence[int]) -> Jumps:
    """Write the threshold, the latency, the reset and the refractory time."""
    sheet, bench = cell.sheet, cell.bench
    rises = [_rises(record) for record in cell.records]
    pairs = [(record, rows) for record, (rows, _) in zip(cell.records, rises, strict=True)]
    weights = stacked_weights([np.ones(len(rows)) for _, rows in pairs])
    if not weights.any():
        raise bench.error("it fires only while an input spike lasts, which no found model follows")
    levels = stacked([record.levels[rows] for record, rows in pairs])
    lengths = stacked([record.lengths[rows] for record, rows in pairs])
    middles = stacked([record.volts[rows, len(record.times[0]) // 2] for record, rows in pairs])
    inputs = {"i_in": levels, "v_in": levels, "mem_current": 0.0, "mem_load": 0.0, "awake": 1.0}

    def variables(states: Floats) -> dict[str, Any]:
        return cell.variables(states, middles, 1 + 0 * levels) | inputs

    def rates(states: Floats) -> Floats:
        scope = sheet.scope(variables(states))
        each = [evaluate(sheet.rates[name], scope) + 0 * states[..., 0] for name in cell.states]
        return np.nan_to_num(np.stack(each, axis=-1), posinf=1e30, neginf=-1e30)

    start = cell.states_at([record.volts[rows, 0] for record, rows in pairs])
    paths, slopes = _paths(rates, start, lengths, 3 * bench.supply)
    intervals = stacked([intervals for _, intervals in rises])
    crossings = _fit_threshold(cell, paths, slopes[..., 0], lengths, intervals, weights)
    before = _at(paths, crossings)
    after = cell.states_at([record.volts[rows + 1, 0] for record, rows in pairs])
    hold = np.array([record.hold for record in cell.records])
    is_free = np.array([net not in held for net in cell.slow])
    pause = hold + sheet.values.get("t_latency", 0.0)
    after -= is_free * np.clip(rates(after) * pause[:, None, None], -0.02, 0.02)

    axes: list[Axis] = []
    if bench.has_level:
        unit, drive = ("volt", "v_in") if bench.takes_volts else ("amp", "(i_in + mem_current)")
        sheet.parameter("strongest", unit, filled(np.abs(levels).max(axis=1), cell.fires))
        drive += "/strongest"
        axes = [Axis(drive, drive, f"{(levels.T / sheet.values['strongest']).min():.1f}", "1")]
    scope = sheet.scope(variables(before))
    axes += with_gaps(
        [axis for axis in cell.axes(cell.states[1:], scope) if axis.line != "running"], scope
    )
    jumps = Jumps(cell, "reset", scope, weights, axes)
    jumps.fit_states(before, after, "", sets_main=not cell.is_timed)
    sheet.fields["reset"] = "\n".join(jumps.statements + ["running = 0"] * cell.is_timed)
    if held:
        sheet.fields["refractory"] = sheet.parameter("t_refractory", "second", pause)
    return jumps


def _rises(record: Record) -> tuple[np.ndarray, Floats]:
    """The stretches that make up much of a wait to fire, and the whole of each wait."""
    is_fresh = record.events != STEP
    began = np.maximum.accumulate(np.where(is_fresh, record.times[:, 0], 0.0))
    waits = np.minimum(record.times[:, -1] - began, np.maximum(record.spans, record.lengths))
    is_whole = record.ends_in_firing & (record.lengths > 0.25 * waits)
    rows = np.flatnonzero(is_whole & (np.roll(record.events, -1) == FIRING))
    return rows, waits[rows]


def _paths(rates: Any, start: Floats, lengths: Floats, reach: float) -> tuple[Floats, Floats]:
    """States and their slopes by step, point and rise: the exponential midpoint rule."""
    count, states, slopes = start.shape[-1], [start], []
    nudges = _NUDGE * np.eye(count + 1)[:, None, None, 1:]
    for share in np.diff(_SHARES):
        now, step = states[-1], share * lengths[..., None]
        slope, *nudged = rates(now + nudges)
        own = np.stack([each[..., k] for k, each in enumerate(nudged)], axis=-1)
        decay = np.minimum((own - slope) / _NUDGE, 0)
        half = np.clip(step / 2 * exprel(decay * step / 2) * slope, -reach, reach)
        move = step * exprel(decay * step) * (rates(now + half) - decay * half)
        states.append(np.clip(now + move, -reach, reach))
        slopes.append(slope)
    return np.array(states), np.array([*slopes, slopes[-1]])


def _at(paths: Floats, places: Floats) -> Floats:
    step = np.clip(places.astype(int), 0, len(paths) - 2)[None, ..., None]
    low, high = (np.take_along_axis(paths, step + k, axis=0)[0] for k in (0, 1))
    return np.asarray(low + (high - low) * np.clip(places[..., None] - step[0], 0, 1))


def _fit_threshold(
    cell: Reduction,
    paths: Floats,
    slopes: Floats,
    lengths: Floats,
    intervals: Floats,
    weights: Floats,
) -> Floats:
    """Returns where the model fires in each rise, in steps."""
    sheet, bench, sign = cell.sheet, cell.bench, cell.sign
    watched = watched_net(bench, cell.records[0].pace) or 0
    felt = steering(bench, cell.slow, [watched]) - bench.shared
    others = [k for k, net in enumerate(cell.slow) if k and net in felt]
    has_rises = weights.any(axis=1)
    steepest = filled(4 * np.abs(slopes[_NEAR_END]).max(axis=1), has_rises)
    overshoots = evaluate(_OVERSHOOT, {"pace": slopes / steepest[:, None]})
    centres = np.round(np.median(paths[_NEAR_END][has_rises], axis=(0, 1)), 2)
    lifts = np.concatenate(
        [np.ones((*slopes.shape, 1)), sign * overshoots[..., None], (paths - centres)[..., others]],
        -1,
    )

    def fitted(point: int, free: Sequence[int]) -> tuple[Floats, float, Floats]:
        """The values are the latency, and what multiplies each of the `lifts`."""
        rows = weights[point] > 0
        main, own, length = paths[:, point, rows, 0], lifts[:, point, rows], lengths[point, rows]
        mean_slopes = np.abs(main[_NEAR_END] - main[0]) / length + 1e-12
        # Where a node creeps to its threshold, the time says little, and the voltage counts.
        trust = np.clip(np.abs(slopes[_NEAR_END, point, rows]) / mean_slopes, 0.02, 1)
        start = np.zeros(1 + own.shape[-1])
        start[1] = np.median(main[_NEAR_END + 16])
        scales = np.array([length.min(), *[0.1] * own.shape[-1]])

        def places(values: Floats) -> Floats:
            margins = sign * (main - own @ values[1:])
            is_met = margins[1:] > 0
            step = np.where(is_met.any(axis=0), is_met.argmax(axis=0), len(margins) - 2)
            low, high = (np.take_along_axis(margins, step[None] + k, axis=0)[0] for k in (0, 1))
            return np.asarray(step + np.clip(-low / np.maximum(high - low, 1e-9), -3, 6))

        def values_of(offsets: Floats) -> Floats:
            return np.asarray(start + scales * (offsets @ np.eye(len(start))[list(free)]))

        def misses(offsets: Floats) -> Floats:
            values = values_of(offsets)
            steps = np.arange(-3, len(_SHARES) + 6)
            shares = np.interp(
                places(values), steps, [-0.3, -0.2, -0.1, *_SHARES, *np.arange(1.45, 2.3, 0.15)]
            )
            late = ((shares - 1) * length + values[0]) / intervals[point, rows]
            return np.append(trust * late, 2e-3 * offsets) / cell.tolerance

        lowest = [0.0 if k in (0, 2) else -np.inf for k in free]
        guess = [1e-3 * (k in (0, 2)) for k in free]
        best = least_squares(
            misses, guess, bounds=(lowest, np.inf), loss="soft_l1", diff_step=None, max_nfev=40
        )
        values = values_of(best.x)
        return values, float(np.sqrt(2 * best.cost / rows.sum())), places(values)

    free = [1]
    leads = [lead for lead in cell.leads if has_rises[lead]] or [int(has_rises.argmax())]
    error = max(fitted(lead, free)[1] for lead in leads)
    for added in ([0, 2], *([3 + k] for k in range(len(others)))):
        if (
            error > 0.3
            and (less := max(fitted(lead, free + added)[1] for lead in leads)) < 0.85 * error
        ):
            free, error = free + added, less
    table, places = np.zeros((len(weights), 1 + lifts.shape[-1])), np.zeros(weights.shape)
    for point in np.flatnonzero(has_rises):
        table[point], _, found = fitted(point, free)
        places[point] = np.resize(found, weights.shape[1])
    table = filled(table, has_rises)

    terms = [sheet.parameter("v_th", "volt", table[:, 1])]
    if 2 in free:
        rate = sheet.rates[cell.states[0]]
        sheet.formula("pace", f"{rate}/{sheet.parameter('steepest', 'volt/second', steepest)}", "1")
        over = sheet.parameter("v_over", "volt", table[:, 2], is_linear=True)
        terms.append(f"{'-' * (sign < 0)}{over}*{_OVERSHOOT}")
        latency = sheet.parameter("t_latency", "second", table[:, 0], is_linear=True)
        sheet.fields["latency"] = f"clip({latency}, 0*second, inf*second)"
    for place, k in enumerate(others, start=3):
        if place in free:
            lift = sheet.parameter(f"lift_{cell.labels[cell.slow[k]]}", "1", table[:, place], True)
            terms.append(f"{lift}*({cell.states[k]} - {centres[k]:g}*volt)")
    condition = f"{cell.states[0]} {'>' if sign > 0 else '<'} {total(terms, '')}"
    sheet.fields["threshold"] = "running > 0.5 and " * cell.is_timed + condition
    return places
