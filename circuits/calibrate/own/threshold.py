"""The threshold at which a model's rises end when the measured ones do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from behavioral.model.curve import curve_basis
from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import filled, total

STEPS = np.concatenate(
    [
        [0, *np.geomspace(1e-3, 0.02, 4), *np.linspace(0.04, 0.9, 40)],
        [*np.linspace(0.91, 1.02, 20), 1.04, 1.08, 1.15, 1.3],
    ]
)
"""The times, as shares of a measured rise, to which the model is stepped."""
HASTE = "((pace**2 + 1e-12)/(pace**2 + 1))**0.125"
"""A trigger lags, so a node overshoots by about the square of this. It is bounded, so that even an
exponential upswing gets there."""
_NEAR_END, _END = STEPS.searchsorted([0.9, 0.99])
_HASTES, MOST_HASTE = 6, 0.75
_LATENCY, _LEVEL, _OVERSHOOT = range(3)
_SLUGGISH, _MOST_UNDERSHOOT = 0.012, 0.1
"""Of a node's swing."""
_ROUNDS, _OUTLIER, _PULL = 12, 2.0, 0.02


class Rises(NamedTuple):
    """The model's run through each measured rise. Arrays are by step, point, rise and state."""

    paths: Floats
    slopes: Floats
    lengths: Floats
    intervals: Floats
    """The whole wait to fire, of which a rise may be a part."""
    weights: Floats


def fit_threshold(cell: Reduction, rises: Rises, lingering: Callable[[], Floats]) -> Floats:
    """Write the threshold and the latency. Returns where each rise ends, in steps.

    `lingering` gives the main state at which each point can just rest without firing.
    """
    sheet, bench, sign = cell.sheet, cell.bench, cell.sign
    others = [k for k, net in enumerate(cell.slow) if k and net not in bench.shared]
    has_rises, slopes = np.asarray(rises.weights.any(axis=1)), rises.slopes[..., 0]
    steepest = cell.rough(4 * np.abs(slopes[_NEAR_END]).max(axis=1), has_rises)
    sheet.parameter("steepest", "volt/second", steepest)
    hastes = evaluate(HASTE, {"pace": slopes / steepest[:, None]})[..., None]
    centres = np.round(np.median(rises.paths[_NEAR_END][has_rises], axis=(0, 1)), 2)
    bends = curve_basis(hastes[..., 0], 0, MOST_HASTE, _HASTES)[..., 1:]
    columns = [0 * hastes, 1 + 0 * hastes, hastes**2, (rises.paths - centres)[..., others], bends]
    lifts = np.concatenate(columns, axis=-1)
    curved = list(range(3 + len(others), lifts.shape[-1]))
    leads = [lead for lead in cell.leads if has_rises[lead]] or [int(has_rises.argmax())]

    def error_with(free: Sequence[int]) -> float:
        return max(_fitted(cell, rises, lifts, lead, free)[1] for lead in leads)

    free, error = [_LEVEL], error_with([_LEVEL])
    for added in (
        [_OVERSHOOT],
        [_LATENCY] * (bench.axon is not None),
        *([3 + k] for k in range(len(others))),
        curved,
    ):
        if error > 0.15 and (less := error_with(free + added)) < 0.8 * error:
            free, error = free + added, less
    table: Floats = np.zeros((len(has_rises), lifts.shape[-1]))
    places = np.zeros(rises.weights.shape)
    for point in np.flatnonzero(has_rises).tolist():
        table[point], _, found = _fitted(cell, rises, lifts, point, free)
        places[point] = np.resize(found, len(places[point]))
    table = filled(table, has_rises)

    # How much further the node overshoots at e times the pace, over the usual rises.
    usual = np.median(np.abs(slopes[_END, leads[0]])) / steepest[leads[0]]
    steps = evaluate(HASTE, {"pace": usual * np.exp([0, 1])})
    by_haste = (
        table[:, _OVERSHOOT, None] * steps**2
        + table[:, curved] @ curve_basis(steps, 0, MOST_HASTE, _HASTES)[:, 1:].T
    )
    lags = sign * np.diff(by_haste)[:, 0]
    swing = np.ptp(rises.paths[:_END, leads[0], :, 0])
    if is_sluggish := not cell.is_timed and lags[leads[0]] > _SLUGGISH * swing:
        # So slow a trigger goes on after its input has stopped, and fires later.
        sheet.parameter("v_lag", "volt", cell.rough(lags / steps.mean(), has_rises))
        rate = sheet.rates[cell.states[0]]
        sheet.formula("haste", HASTE, "1")
        sheet.ode("pace", f"(({rate}/steepest)**2 - pace**2)*steepest/(v_lag*haste)", "1")

    def parameter(name: str, unit: str, column: int) -> str:
        return sheet.parameter(name, unit, table[:, column], is_linear=True)

    terms = [parameter("v_th", "volt", _LEVEL)]
    if _OVERSHOOT in free:
        terms.append(f"{parameter('v_over', 'volt', _OVERSHOOT)}*{haste(cell)}**2")
    if curved[0] in free:
        values = ", ".join(parameter(f"v_over_{n}", "volt", k) for n, k in enumerate(curved, 1))
        terms.append(f"curve({haste(cell)}, 0, {MOST_HASTE}, 0*volt, {values})")
    for column, k in enumerate(others, start=3):
        if column in free:
            lift = parameter(f"lift_{cell.labels[cell.slow[k]]}", "1", column)
            terms.append(f"{lift}*({cell.states[k]} - {centres[k]:g}*volt)")
    if _LATENCY in free:
        latency = parameter("t_latency", "second", _LATENCY)
        sheet.fields["latency"] = f"clip({latency}, 0*second, inf*second)"
    level = total(terms, "")
    if is_sluggish and bench.has_level and not others:
        # It cannot rest beyond where it usually fires.
        tops = np.median(sign * rises.paths[STEPS.searchsorted(1), ..., 0], axis=1)
        rests = sign * np.minimum(sign * lingering(), tops)
        nearest = sheet.parameter("v_linger", "volt", rests, is_linear=True)
        level = f"clip({level}, {f'{nearest}, inf*volt' if sign > 0 else f'-inf*volt, {nearest}'})"
    condition = f"{cell.states[0]} {'>' if sign > 0 else '<'} {level}"
    sheet.fields["threshold"] = "running > 0.5 and " * cell.is_timed + condition
    return places


def haste(cell: Reduction) -> str:
    """The variable that says how fast the main node moves: 0 at rest, and at most 1."""
    if "pace" not in cell.sheet.rates:
        cell.sheet.formula("pace", f"{cell.sheet.rates[cell.states[0]]}/steepest", "1")
    return cell.sheet.formula("haste", HASTE, "1")


def _fitted(
    cell: Reduction, rises: Rises, lifts: Floats, point: int, free: Sequence[int]
) -> tuple[Floats, float, Floats]:
    """One point's latency and what multiplies each lift, the error, and where each rise ends."""
    rows = np.flatnonzero(rises.weights[point])
    main, own = rises.paths[:, point, rows, 0], lifts[:, point, rows]
    lengths, shares = rises.lengths[point, rows], rises.weights[point, rows]
    mean_slopes = np.abs(main[_NEAR_END] - main[0]) / lengths + 1e-12
    # Where a node creeps to its threshold, the time says little, and the voltage counts.
    trust = np.clip(np.abs(rises.slopes[_NEAR_END, point, rows, 0]) / mean_slopes, 0.02, 1)
    weights = trust / (rises.intervals[point, rows] * cell.tolerance)
    values, each = np.zeros(own.shape[-1]), np.arange(len(rows))
    values[_LEVEL] = np.median(main[_END])
    start, free, swing = values.copy(), list(free), np.ptp(main[:_END])
    scales = np.where(np.arange(len(values)) == _LATENCY, lengths.min(), 0.1)
    for number in range(_ROUNDS + 1):
        margins = cell.sign * (main - own @ values)
        is_met = margins[1:] > 0
        step = np.where(is_met.any(axis=0), is_met.argmax(axis=0), len(margins) - 2)
        low, high = margins[step, each], margins[step + 1, each]
        span = np.diff(STEPS)[step] * lengths
        closing = np.maximum((high - low) / span, 0.02 * mean_slopes)
        part = np.clip(-low / closing / span, -2, 4)
        late = weights * (STEPS[step] * lengths + part * span + values[_LATENCY] - lengths)
        counts = shares / np.hypot(1, late / (_OUTLIER * max(np.quantile(np.abs(late), 0.8), 0.3)))
        if number == _ROUNDS:
            break
        gains = cell.sign * own[step, each] / closing[:, None]
        gains[:, _LATENCY] = 1
        design = np.vstack(
            [(counts * weights)[:, None] * gains * scales, _PULL * np.eye(len(values))]
        )
        wanted = -np.append(counts * late, _PULL * (values - start) / scales)
        change = np.linalg.lstsq(design[:, free], wanted)[0]
        values[free] += scales[free] * change / max(np.abs(change).max() / 2, 1)
        if values[_LATENCY] < 0:
            values[_LATENCY], free = 0, [k for k in free if k != _LATENCY]
        # A threshold that fell far with the pace would fire on any quick input.
        if cell.sign * values[_OVERSHOOT] < -_MOST_UNDERSHOOT * swing:
            values[_LEVEL], values[_OVERSHOOT] = start[_LEVEL], 0
            free = [k for k in free if k != _OVERSHOOT]
    return (
        values,
        float(np.linalg.norm(shares * np.minimum(np.abs(late), np.quantile(np.abs(late), 0.9)))),
        step + part,
    )
