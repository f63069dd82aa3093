"""A synapse's current into the membrane: flows, what couples through capacitors, and packets."""

from collections.abc import Sequence

import numpy as np

from behavioral.model.expression import evaluate
from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import trim_step
from circuits.calibrate.own.charges import linear_fit
from circuits.calibrate.own.currents import Flow, into
from circuits.calibrate.own.events import Arrivals
from circuits.calibrate.own.flows import beside_pin
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope, rms, stacked, total
from circuits.calibrate.own.slow_nodes import USUAL_CHARGE
from circuits.cell_circuit import RAILS

PACKET_CURRENT = "1.189*packet*(1 - awake)**2/t_pulse"
"""A *packet* is the charge that leaves while an input spike lasts, without its slow end."""
_SMALL_PACKET = 0.1 * USUAL_CHARGE


def write_output(
    cell: Reduction, scope: Scope, flows: Sequence[Flow], arrivals: Sequence[Arrivals]
) -> None:
    sheet, pin = cell.sheet, cell.bench.pin
    assert pin is not None
    weights = cell.weights / (cell.tolerance * USUAL_CHARGE)
    charges = stacked([point.gathered(point.clamped.charges)[:, -1] for point in cell.points])
    columns = np.stack([scope[name] for name in ("v_post", *cell.states)], axis=-1)
    beside = beside_pin(cell.bench, cell.slow)
    columns *= [True, *(net in beside for net in cell.slow)]
    load, *couplings = linear_fit(columns, charges, weights, cell.leads, [0]).T[1:]
    flowing = total(into(pin, flows), "0*amp")
    terms = [flowing]
    if arrivals:
        terms = [f"awake*({flowing})", PACKET_CURRENT]
        sheet.variable("packet", "coulomb")
    for state, net, farads in zip(cell.states, cell.slow, couplings, strict=True):
        if farads.any():
            coupling = sheet.parameter(f"coupling_{cell.labels[net]}", "farad", -farads, True)
            terms.append(f"{coupling}*{sheet.rates[state]}")
    for port, each in zip(cell.bench.ports, arrivals, strict=True):
        before, after = (
            stacked([p.charges_at(v)[:, -1] for p, v in zip(cell.points, volts, strict=True)])
            for volts in each.volts
        )
        # The equations couple only what the states do between spikes, and a jump is in the packet.
        coupled = np.einsum(
            "kp,prk->pr", np.reshape(couplings, (-1, len(load))), each.after - each.before
        )
        _write_packet(cell, port, each, each.packets + after - before - coupled, flowing)
    sheet.formula("i_out", total(terms, ""), "amp")
    sheet.fields["outputs"] = {"current": "i_out", "load": sheet.parameter("c_load", "farad", load)}
    sinks = cell.bench.index.get(RAILS["bias_n"])
    if sinks is not None and sinks in cell.slow:  # It moves the gates of the leaks beside it.
        factor, moved = trim_step(cell.bench.conditions)
        rest = cell.bench.index[f"{RAILS['bias_n']}.rest"]
        steepness = factor / (moved[RAILS["bias_n"]] - cell.volts[0, 0, rest])
        sheet.fields["outputs"]["sink_gain"] = (
            f"{steepness:.3g}*({cell.names[sinks]} - {cell.rail(rest)})/volt"
        )


def _write_packet(
    cell: Reduction, port: str, arrivals: Arrivals, packets: Floats, flowing: str
) -> None:
    """A share of what the current after the spike would carry in that time, and a sum beside it.

    That current spans decades, over which the share changes slowly.
    """
    jumps, terms = arrivals.jumps, []
    weights = arrivals.weights / (cell.tolerance * (_SMALL_PACKET + np.abs(packets) / 2))
    carried = evaluate(f"t_pulse*({flowing})", arrivals.then) + 0 * packets
    if rms((carried * weights)[cell.leads]) > 0.1:
        where_little = weights**2 / (1 + (carried * weights) ** 2)
        beside = np.sum(where_little * packets, axis=1) / (where_little.sum(axis=1) + 1e-30)
        shares = np.clip((packets - beside[:, None]) / (carried + 1e-40), 0, 50)
        share, fitted = jumps.shape(f"carried_{port}", shares, weights * np.abs(carried))
        jumps.reckon(f"carried = {share}")
        terms.append(f"carried*t_pulse*({flowing})")
        packets = packets - fitted * carried
    if rms((packets * weights)[cell.leads]) > 0.1:
        jumps.reckon(f"beside = {jumps.amount(f'packet_{port}', 'coulomb', packets, weights)[0]}")
        terms.append("beside")
    jumps.conclude(f"packet = packet*(1 - fresh) + fresh*({total(terms, '0*coulomb')})")
