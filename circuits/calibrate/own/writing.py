"""Writing a cell's whole model from its samples and its training runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from behavioral.model.expression import evaluate
from circuits.calibrate.own.bench import trim_step
from circuits.calibrate.own.charges import fit_voltages, linear_fit, write_rates
from circuits.calibrate.own.currents import Flow, fit_currents, into
from circuits.calibrate.own.energy import write_energy
from circuits.calibrate.own.events import Arrivals, Jumps
from circuits.calibrate.own.firing import fit_firing
from circuits.calibrate.own.flows import beside_pin
from circuits.calibrate.own.polish import polish
from circuits.calibrate.own.reduction import USUAL_CHARGE, Reduction
from circuits.calibrate.own.sheet import Scope, rms, stacked, total
from circuits.cell_circuit import RAILS


class Written(NamedTuple):
    """What the model turned out to have."""

    cell: Reduction
    flows: Sequence[Flow]
    arrivals: Sequence[Jumps]
    reset: Jumps | None


def write_model(cell: Reduction) -> Written:
    """Fill the cell's sheet."""
    bench, sheet = cell.bench, cell.sheet
    _write_inputs(cell)
    scope = fit_voltages(cell)
    flows = fit_currents(cell, scope, _finest_time(cell))
    currents = {}
    for net in cell.slow:
        wired = ["i_in"] * (not bench.takes_volts) + ["mem_current"]
        terms = wired * (net == bench.membrane) + into(net, flows)
        currents[net] = sheet.formula(f"i_{cell.labels[net]}", total(terms, "0*amp"), "amp")
    # Input spikes must reach the other nodes even while the cell is refractory.
    held = [] if cell.is_timed or not cell.fires.any() else cell.slow[: 1 if bench.ports else None]
    write_rates(cell, currents, held)
    arrivals = [Arrivals(cell, port) for port in range(len(bench.ports))]
    for each in arrivals:
        each.jumps.fit_states(each.before, each.after, "fresh*")
    if bench.pin is not None:
        _write_output(cell, scope, flows, arrivals)
    for port, each in zip(bench.ports, arrivals, strict=True):
        # Spikes that overlap make one longer pulse.
        statements = [*each.jumps.statements, "age = 0*second", *["running = 1"] * cell.is_timed]
        if any("fresh" in statement for statement in statements):
            statements.insert(0, "fresh = clip(age/t_pulse, 0, 1)")
        sheet.fields["on_spike"][port] = "\n".join(statements)
    if cell.is_polished:
        polish(cell, total(into(bench.pin or 0, flows), "0*amp"))
    reset = fit_firing(cell, held) if cell.fires.any() else None
    if bench.axon is not None and bench.axon in cell.slow:
        condition = f"{cell.names[bench.axon]} > {cell.rail(bench.index['vdd'])}/2"
        sheet.fields |= {"threshold": condition, "refractory": condition}
    write_energy(cell, scope, flows, arrivals)
    return Written(cell, flows, [each.jumps for each in arrivals], reset)


def _write_inputs(cell: Reduction) -> None:
    bench, sheet = cell.bench, cell.sheet
    if bench.takes_volts:
        rests = [point.bench.cell.resting_input(point.bench.knobs) for point in cell.points]
        sheet.fields["current_input"] = sheet.variable("v_in", "volt", is_input=True)
        sheet.formula("v_pin", f"{sheet.parameter('v_rest', 'volt', rests)} + v_in", "volt")
    elif bench.membrane is not None:
        sheet.fields["current_input"] = sheet.variable("i_in", "amp", is_input=True)
    if bench.membrane is not None:
        sheet.variable("mem_current", "amp", is_input=True)
        sheet.variable("mem_load", "farad", is_input=True)
    if bench.pin is not None:
        sheet.variable("v_post", "volt", is_input=True)
    if bench.ports:
        # A spike's map holds all that happens while it lasts, so the equations lose that time.
        sheet.parameter("t_pulse", "second", [record.pace.pulse_time for record in cell.records])
        sheet.ode("age", "1", "second")
        sheet.formula("awake", "1 - exp(-age/t_pulse)", "1")
        sheet.fields["initial"]["age"] = "1*second"


def _finest_time(cell: Reduction) -> float:
    """Anything quicker than this is as good as instant."""
    paces = [record.pace for record in cell.records]
    if cell.bench.axon in cell.slow:
        return min(pace.edge for pace in paces if pace.edge) / 100
    return min(pace.intervals[-1] / 200 if len(pace.intervals) else 1e-6 for pace in paces)


def _write_output(
    cell: Reduction, scope: Scope, flows: Sequence[Flow], arrivals: Sequence[Arrivals]
) -> None:
    """The current into the membrane: flows, what couples through capacitors, and packets."""
    sheet, pin = cell.sheet, cell.bench.pin
    assert pin is not None
    weights = cell.weights / (cell.tolerance * USUAL_CHARGE)
    charges = stacked([point.gathered(point.clamped.charges)[:, -1] for point in cell.points])
    columns = np.stack([scope[name] for name in ("v_post", *cell.states)], axis=-1)
    beside = beside_pin(cell.bench, cell.slow)
    columns *= [True, *(net in beside for net in cell.slow)]
    load, *couplings = linear_fit(columns, charges, weights, cell.leads, [0]).T[1:]
    terms = into(pin, flows)
    flowing = total(terms, "0*amp")
    for state, net, farads in zip(cell.states, cell.slow, couplings, strict=True):
        if farads.any():
            coupling = sheet.parameter(
                f"coupling_{cell.labels[net]}", "farad", -farads, is_linear=True
            )
            terms.append(f"{coupling}*{sheet.rates[state]}")
    has_packets = False
    for port, each in zip(cell.bench.ports, arrivals, strict=True):
        stored = [
            stacked(
                [point.charges_at(v)[:, -1] for point, v in zip(cell.points, volts, strict=True)]
            )
            for volts in each.volts
        ]
        coupled = np.einsum(
            "kp,prk->pr", np.reshape(couplings, (-1, len(load))), each.after - each.before
        )
        flowed = evaluate(f"t_pulse*({flowing})", each.then)
        packets = each.packets + stored[1] - stored[0] - coupled - flowed
        weights = each.weights / (0.3 * cell.tolerance * USUAL_CHARGE)
        if rms((packets * weights)[cell.leads]) > 0.1:
            amount, _ = each.jumps.amount(f"packet_{port}", "coulomb", packets, weights)
            each.jumps.reckon(f"packet = packet*(1 - awake) + fresh*{amount}")
            has_packets = True
        elif len(arrivals) > 1:
            each.jumps.reckon("packet *= 1 - awake")
            has_packets = True
    if has_packets:
        terms.append(f"{sheet.variable('packet', 'coulomb')}*(1 - awake)/t_pulse")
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
