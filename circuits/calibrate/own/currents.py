"""A law for each current that matters: a size, an exponent, and how it fades near 0 V across it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Axis, Fitter, Term, with_gaps, written
from circuits.calibrate.own.flows import THERMAL_VOLTAGE, Route, flows, net_currents
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope, rms, stacked, total
from circuits.calibrate.own.slow_nodes import sensitivities

_FADINGS = {
    "(1 - exp(-{gap}/u_t))": "amp",  # A channel below threshold, or a junction.
    "{gap}": "siemens",
    "tanh({gap}/(2*u_t))": "amp",
    "": "amp",  # An ideal source.
}
_HEADROOM, _SPARE, _HURRY = 200, 5, 1.0
_OUT_OF_REACH = 3.0
"""In tolerances."""
_GUIDE = 0.05
"""In tolerances: what an error by a factor of e counts for even where a current is negligible."""


class Flow(NamedTuple):
    """A current in the model, from one net to another."""

    name: str
    start: int
    end: int
    amps: Floats
    """Its measured values, at the samples."""
    terms: Sequence[Term]
    steering: frozenset[int]


def fit_currents(cell: Reduction, scope: Scope, finest_time: float) -> list[Flow]:
    """Write each flow. None may move a node by a thermal voltage in less than `finest_time`."""
    bench, sheet, slow = cell.bench, cell.sheet, cell.slow
    thermal = THERMAL_VOLTAGE * (bench.conditions.temperature + 273.15)
    sheet.parameter("u_t", "volt", thermal)
    measured = [flows(point.bench, slow, point.clamped) for point in cell.points]
    drawn = [point.gathered(net_currents(point.bench, point.clamped)) for point in cell.points]
    felt = [sensitivities(p, slow, amps) for p, amps in zip(cell.points, drawn, strict=True)]
    by_net = dict(zip(bench.kept(slow), np.moveaxis(stacked(felt), -1, 0), strict=True))
    if cell.is_polished:  # Its runs will mend the laws, which are simpler in the true voltages.
        scope = sheet.scope({**scope, **{cell.names[net]: cell.volts[..., net] for net in slow}})
    fitter, found = Fitter(scope, cell.weights.shape, cell.leads), []
    counts: dict[str, int] = defaultdict(int)
    for route in dict.fromkeys(route for each in measured for route in each):
        pairs = zip(measured, cell.points, strict=True)
        amps = stacked([each.get(route, 0 * point.weights) for each, point in pairs])
        ends = [net for net in route[:2] if net in by_net]
        weights = cell.weights * np.sqrt(sum(by_net[net] ** 2 for net in ends)) / cell.tolerance
        if rms((amps * weights)[cell.leads]) < 0.7:
            continue
        if np.sum(amps * np.abs(amps) * weights**2) < 0:
            route, amps = route._replace(start=route.end, end=route.start), -amps
        name = f"{cell.labels[route.start]}_{cell.labels[route.end]}"
        counts[name] += 1
        name += f"_{'abcdefghijklmnopqrstuvwxyz'[counts[name] % 26 - 1]}" * (counts[name] > 1)
        voltages = [
            cell.names[net] for net in (*slow, *cell.inputs) if net in {*route[:2], *route.steering}
        ]
        axes = with_gaps(cell.axes(voltages, scope), scope)
        gap = cell.volts[..., route.start] - cell.volts[..., route.end]
        fading, factor = _fading(fitter, amps, weights, axes, {"gap": gap, "u_t": thermal})
        unit = _FADINGS[fading]
        scale = thermal if unit == "siemens" else 1
        sizes = scale * _sizes(amps, factor, weights)
        most = _most(cell, route, amps, sizes, stacked(drawn), thermal / finest_time) / scale
        if runs_away := _runs_away(cell, route, sizes):
            # The faster it drives the membrane, the less time an error in it costs.
            weights = weights / (1 + _HURRY * np.abs(amps * by_net[route.end]))
        size, terms, is_capped = fit_exponential(
            cell, fitter, name, unit, amps, factor, weights, axes, most
        )
        if runs_away:
            # It would grow without end before the threshold, where nothing was measured.
            is_capped, most = (
                True,
                np.minimum(most, _SPARE * cell.rough(sizes.max(1), cell.fires) / scale),
            )
        if is_capped:
            size = f"clip({size}, 0*{unit}, {sheet.parameter(f'most_{name}', unit, most)})"
        across = f"({cell.rail(route.start)} - {cell.rail(route.end)})".replace(" - 0*volt", "")
        across = across if " " in across else across.strip("()")
        text = "*".join(filter(None, (size, fading.format(gap=across))))
        sheet.formula(f"i_{name}", text, "amp")
        found.append(Flow(f"i_{name}", route.start, route.end, amps, terms, route.steering))
    return found


def _most(
    cell: Reduction, route: Route, amps: Floats, sizes: Floats, drawn: Floats, slew: float
) -> Floats:
    """The size above which a flow is a closed switch. A larger one would only be stiffer."""
    ends = [k for k, net in enumerate(cell.slow) if net in route[:2]]
    if not ends:
        return np.full(len(amps), np.inf)
    k = max(ends, key=lambda k: cell.elastances[0, k, k])
    most = slew / cell.elastances[:, k, k]
    is_saturated = (np.abs(amps) > 0.9 * sizes) & (cell.weights > 0)  # And so no closed switch.
    most = np.maximum(most, _SPARE * np.quantile(np.abs(amps) * is_saturated, 0.995, axis=1))
    # It must still drop next to nothing under the current that the node passes on to it.
    passed = np.abs(drawn[..., k] - amps * (1 if route.start == cell.slow[k] else -1))
    if cell.slow[k] == cell.bench.membrane and not cell.bench.takes_volts:
        passed += np.array([[np.median(record.pace.levels)] for record in cell.records])
    is_closed = sizes > most[:, None]
    return np.asarray(
        np.maximum(most, _HEADROOM * np.median(passed[is_closed]) if is_closed.any() else 0)
    )


def _runs_away(cell: Reduction, route: Route, sizes: Floats) -> bool:
    """Whether the flow feeds a neuron's membrane, ever more as that nears its threshold."""
    if not cell.fires.any() or cell.is_timed or route.end != cell.slow[0]:
        return False
    lead = int(cell.fires.argmax())
    known = sizes[lead] > 0
    rising = sizes[lead, known][cell.volts[lead, known, route.end].argsort()]
    return bool(known.sum() > 10 and rising[-5:].mean() > 3 * np.median(rising))


def into(net: int, found: Sequence[Flow]) -> list[str]:
    """The terms of the current into a net."""
    arriving = [flow.name for flow in found if flow.end == net]
    return arriving + [f"-{flow.name}" for flow in found if flow.start == net]


def fit_exponential(
    cell: Reduction,
    fitter: Fitter,
    name: str,
    unit: str,
    measured: Floats,
    factor: Floats,
    weights: Floats,
    axes: Sequence[Axis],
    most: Floats,
) -> tuple[str, list[Term], bool]:
    """Text which, times `factor`, gives what was measured. Also whether it reaches `most`."""
    sizes, weights = _sizes(measured, factor, weights), weights * np.abs(factor)
    is_capped = bool((sizes > most[:, None]).mean() > 0.002)
    ceiling = np.log(most)[:, None] + 1 if is_capped else np.inf
    guide = _GUIDE * cell.weights * (sizes > 0)
    # Where nothing flows that way, the law must still be small.
    least = np.divide(_GUIDE * cell.weights, weights, out=0 * weights, where=weights > 0)
    sizes = np.where((sizes > 0) | (np.abs(factor) < 0.1 * np.abs(factor).max()), sizes, least)
    target = np.log(sizes + 1e-30)
    by_log = np.where(target < ceiling, np.hypot(weights * sizes, guide), guide)
    terms: list[Term] = []
    for attempt in range(4):
        if attempt < 3:
            terms = fitter.choose(target, by_log, axes)
        fit = fitter.solve(terms, target, by_log)
        # Far from its tolerance, a fit would chase a few samples with huge terms that cancel.
        error = rms(((fitter.value(fit) - target) * by_log)[cell.leads])
        if error > _OUT_OF_REACH:
            fit = fitter.solve(terms, target, by_log * _OUT_OF_REACH / error)
        # A fit to logarithms underrates a value that is far too high, so those are made to count.
        excess = np.clip(np.minimum(fitter.value(fit), ceiling) - target, 1e-9, 12)
        raised = np.where(
            sizes > 0, np.maximum(by_log, weights * sizes * np.expm1(excess) / excess), 0
        )
        if rms(((raised - by_log) * excess)[cell.leads]) < 0.5:
            break
        by_log = np.sqrt(by_log * raised)
    is_capped |= bool((fitter.value(fit) > np.log(most)[:, None])[cell.weights > 0].any())
    prefix = {"amp": "i0", "siemens": "g", "watt": "p0"}[unit]
    size = cell.sheet.parameter(
        f"{prefix}_{name}", unit, np.exp(np.clip(fit.values[:, 0], -300, 300))
    )
    exponent = total(written(cell.sheet, f"k_{name}", fit, size), "")
    return f"{size}*exp({exponent})" if terms else size, terms, is_capped


def _sizes(measured: Floats, factor: Floats, weights: Floats) -> Floats:
    """What multiplies the factor, or 0 where that cannot be told."""
    is_clear = (measured * factor > 0) & (np.abs(factor) > 1e-4) & (weights > 0)
    return np.asarray(np.divide(measured, factor, out=np.zeros(measured.shape), where=is_clear))


def _fading(
    fitter: Fitter,
    amps: Floats,
    weights: Floats,
    axes: Sequence[Axis],
    volts: dict[str, Floats | float],
) -> tuple[str, Floats]:
    """The fading that leaves the least to the exponent. Of those that suffice, the simplest."""
    lines, factors = [Term(axis) for axis in axes if not axis.is_gap], {}
    errors: dict[str, tuple[bool, float]] = {}
    for fading in _FADINGS:
        factors[fading] = factor = evaluate(fading.format(gap="gap") or "1 + 0*gap", volts)
        sizes = _sizes(amps, factor, weights)
        target, by_log = np.log(sizes + 1e-30), weights * np.abs(factor) * sizes
        if not by_log[fitter.leads].any():
            continue
        missed = []
        for terms in ([], lines):
            model = factor * np.exp(fitter.value(fitter.solve(terms, target, by_log)).clip(max=0))
            missed.append(
                rms((weights * np.clip(model - amps, -np.abs(amps), np.abs(amps)))[fitter.leads])
            )
        errors[fading] = missed[0] > 1, max(missed[1], 1) * (1.5 if errors else 1)
    best = min(errors, key=errors.__getitem__)
    return best, factors[best]
