"""What a found model draws from the supply: a power, and a sum for each event."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from behavioral.model.curve import curve_basis
from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.charges import linear_fit
from circuits.calibrate.own.currents import Flow, fit_exponential, into
from circuits.calibrate.own.curves import Fitter, voltage_axis
from circuits.calibrate.own.events import Arrivals
from circuits.calibrate.own.flows import net_currents
from circuits.calibrate.own.output import PACKET_CURRENT
from circuits.calibrate.own.record import FIRING, LAST_CALM
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope, filled, rms, stacked, total
from circuits.calibrate.own.threshold import HASTE, MOST_HASTE, haste

_GAINS, _PULL, _SPARE = 4, 0.03, 3
_TOLERANCE, _POWER_TOLERANCE = 0.02, 0.005
_FLOOR = 0.005
"""Of the mean power. A long rest at a small share of it can still be most of the energy."""
_DRIVER = 20e-15
"""About what an axon costs, beside which a cell's own toll for a spike is judged."""
_MOST_STORED = 0.02
"""Of the energy in a node's swing. Less than this on capacitors to the supply is left out."""


def write_energy(
    cell: Reduction, scope: Scope, flows: Sequence[Flow], arrivals: Sequence[Arrivals]
) -> None:
    """The flows draw their power from the rails, and the rest of the cell gets a curve."""
    bench, sheet = cell.bench, cell.sheet
    paying = [bench.index[net] for net in ("vdd", *bench.prepared.flat.biases)]
    volts = cell.volts[:, :1, paying]
    drawn = stacked([net_currents(point.bench, point.clamped)[:, paying] for point in cell.points])
    whole = np.sum(volts * drawn, axis=-1)
    rest, terms = whole.copy(), []
    for place, net in enumerate(paying):
        if leaving := [f"-{term}".removeprefix("--") for term in into(net, flows)]:
            terms.append(f"{cell.rail(net)}*({total(leaving, '')})")
            signed = (flow.amps * ((flow.start == net) - (flow.end == net)) for flow in flows)
            rest -= volts[..., place] * sum(signed)
    laws = _rest(cell, scope, rest, whole)
    if cell.fires.any():
        laws = _write_firing(cell, total(terms, "0*watt"), laws)
    terms += laws
    if arrivals and terms:  # What flows during an input spike is part of its energy.
        terms = [f"awake*({total(terms, '')})"]

    def stored(charges: Sequence[Floats]) -> Floats:
        """The energy that the rails have put into capacitors."""
        return np.asarray(np.sum(volts * stacked(charges)[..., paying], axis=-1))

    slopes = np.zeros((len(rest), 1))
    if cell.slow:
        main, energies = scope[cell.states[0]], stored([p.clamped.charges for p in cell.points])
        swing = np.ptp(main, axis=1, keepdims=True) / cell.elastances[:, :1, 0] * bench.supply
        weights = cell.weights / (_MOST_STORED * swing)
        slopes = linear_fit(main[..., None], energies, weights, cell.leads, [])[:, 1:]
    moved = ""
    if slopes.any():
        coulombs = sheet.parameter("q_supply", "coulomb", np.abs(slopes[:, 0]))
        coulombs = "-" * bool(slopes.mean() < 0) + coulombs
        terms.append(f"{coulombs}*{sheet.rates[cell.states[0]]}")
        moved = f"{coulombs}*{cell.states[0]}" * bool(arrivals)
    if sheet.fields.get("current_input") == "i_in":
        terms.append(f"{cell.rail(paying[0])}*i_in")

    packet_volts = np.zeros((len(rest), 1))
    if sum(each.packets.sum() for each in arrivals) > 0:
        feeding = (flow.start for flow in flows if flow.end == bench.pin and flow.start in paying)
        source = next(feeding, paying[0])
        packet_volts = cell.volts[:, :1, source]
        terms.append(f"{cell.rail(source)}*{PACKET_CURRENT}")

    tolls = {}
    for port, net, each in zip(bench.ports, bench.spike_pins, arrivals, strict=True):
        before, after = (
            stored([p.bench.at(v).charges for p, v in zip(cell.points, side, strict=True)])
            for side in each.volts
        )
        # Whatever drives the pin takes its charge from the supply, unless it is a mere conductor.
        farads = np.array([[np.median(point.clamped.farads[:, net])] for point in cell.points])
        spent = each.energies - (after - before) + farads * bench.supply**2 * bench.has_driver
        spent -= packet_volts * each.packets
        usual = np.sum(each.weights**2 * spent, axis=1, keepdims=True)
        sheet.parameter(f"e_{port}", "joule", usual[:, 0], is_linear=True)
        # The cheap spikes set the tolerance, since a run may consist of those alone.
        cycles = [[np.quantile(record.energies.sum(axis=1), 0.05)] for record in cell.records]
        weights = each.weights / (_TOLERANCE * (np.abs(cycles) + _DRIVER * bench.has_driver))
        if rms(((spent - usual) * weights)[cell.leads]) > 1:
            tolls[port] = each.jumps.amount(f"toll_{port}", "joule", spent - usual, weights)[0]
    if tolls or moved:  # What a spike costs depends on the state that it meets.
        terms.append(f"{sheet.variable('toll', 'joule')}*(1 - awake)/t_pulse")
        for port, rule in sheet.fields["on_spike"].items():
            toll = f"toll = toll*clip(1 - age/t_pulse, 0, 1) + {tolls.get(port, '0*joule')}"
            lines = [toll + f" - {moved}" * bool(moved), rule, f"toll += {moved}" * bool(moved)]
            sheet.fields["on_spike"][port] = "\n".join(lines).strip()
        if cell.is_timed:
            sheet.fields["reset"] += "\ntoll = 0*joule"
    sheet.fields["power"] = total(terms, "0*watt")


def _rest(cell: Reduction, scope: Scope, rest: Floats, whole: Floats) -> list[str]:
    """The power that is in none of the flows, if it counts."""
    mean = np.sum(cell.weights**2 * np.abs(whole), axis=1, keepdims=True) + 1e-15
    weights = cell.weights / (_POWER_TOLERANCE * (np.abs(whole) + _FLOOR * mean))
    if rms((rest.clip(min=0) * weights)[cell.leads]) < 0.5:
        return []
    axes = cell.axes([cell.names[net] for net in (*cell.slow, *cell.inputs)], scope)
    if cell.fires.any() and not cell.is_timed:  # A trigger's current grows no more once it trips.
        name = cell.names[cell.slow[0]]
        limits = "-inf*volt, v_top" if cell.sign > 0 else "v_top, inf*volt"
        axes[0] = voltage_axis(f"clip({name}, {limits})", scope[name], "v_top" * (cell.sign > 0))
    fitter, most = Fitter(scope, rest.shape, cell.leads), np.full(len(rest), np.inf)
    law = fit_exponential(cell, fitter, "rest", "watt", rest, 1 + 0 * rest, weights, axes, most)
    if len(axes) == 1 or not law[1]:
        return [law[0]]
    # Several nodes can meet in a state that was never sampled, where the law is any number.
    largest = _SPARE * cell.rough(
        np.max(rest * (cell.weights > 0), axis=1), np.asarray(cell.weights.any(axis=1))
    )
    return [f"clip({law[0]}, 0*watt, {cell.sheet.parameter('most_rest', 'watt', largest)})"]


def _write_firing(cell: Reduction, flowing: str, rest: Sequence[str]) -> list[str]:
    """What the waits in which the cell fires draw beyond those powers. Returns the `rest`, mended.

    Part is the same for each firing. Part follows the haste, since a trigger that lags draws
    another current than one that has settled.
    """
    sheet, bench = cell.sheet, cell.bench
    volts = stacked([record.volts for record in cell.records])
    running = stacked([record.running for record in cell.records])[..., None] + 0 * volts[..., 0]
    named = {cell.names[net]: volts[..., net] for net in (*cell.slow, *cell.inputs)}
    named["running"] = running
    scope = sheet.scope({name: each.reshape(len(volts), -1) for name, each in named.items()})
    watts = [
        (evaluate(power, scope) + 0 * scope["running"]).reshape(running.shape)
        for power in (flowing, total(rest, "0*watt"))
    ]
    found = np.full((len(volts), _GAINS), np.nan)
    for point, record in enumerate(cell.records):
        times, main = record.times[:, LAST_CALM - 6 : LAST_CALM - 1], cell.slow[0]
        rises = np.ptp(record.volts[:, LAST_CALM - 6 : LAST_CALM - 1, main], axis=1)
        hastes = evaluate(
            HASTE, {"pace": rises / np.ptp(times, axis=1) / sheet.values["steepest"][point]}
        )
        flowed, rested = (np.trapezoid(w[point, : len(times)], record.times, axis=1) for w in watts)
        fed = bench.supply * record.levels * record.lengths * (not bench.takes_volts)
        lagging = rested * curve_basis(hastes, 0, MOST_HASTE, _GAINS).T[1:]
        columns = flowed + rested + fed - lagging.sum(axis=0), record.events == FIRING, *lagging
        modelled, *design = (np.bincount(record.beats, c, len(record.energies)) for c in columns)
        if (fired := design[0] > 0).any():
            drawn = np.abs(record.energies[:, 1]) + 1e-18
            used = fired | (drawn > 0.3 * np.median(drawn))
            usual = np.median(drawn[fired] / design[0][fired])
            scales = np.array([usual, *[1.0] * (_GAINS - 1)])
            pulls = _PULL * (np.arange(_GAINS) > 0)
            rows = [*(np.transpose(design) * scales / drawn[:, None])[used], *np.diag(pulls)]
            left = [*((record.energies[:, 1] - modelled) / drawn)[used], *pulls]
            found[point] = nnls(rows, left)[0] * scales
    each_spike, *gains = filled(found, np.isfinite(found[:, 0])).T
    sheet.parameter("e_spike", "joule", each_spike, is_linear=True)
    if not rest:
        return []
    names = ", ".join(sheet.parameter(f"lag_{k}", "1", g, True) for k, g in enumerate(gains, 1))
    return [f"{rest[0]}*curve({haste(cell)}, 0, {MOST_HASTE}, 1, {names})"]
