"""Writing a cell's whole model from its samples and its training runs."""

from collections.abc import Sequence
from typing import NamedTuple

from circuits.calibrate.own.charges import fit_voltages, write_rates
from circuits.calibrate.own.currents import Flow, fit_currents, into
from circuits.calibrate.own.energy import write_energy
from circuits.calibrate.own.events import Arrivals, Jumps
from circuits.calibrate.own.firing import fit_firing
from circuits.calibrate.own.output import write_output
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import total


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
        write_output(cell, scope, flows, arrivals)
    for port, each in zip(bench.ports, arrivals, strict=True):
        # Spikes that overlap make one longer pulse.
        statements = [*each.jumps.statements, "age = 0*second", *["running = 1"] * cell.is_timed]
        if any("fresh" in statement for statement in statements):
            statements.insert(0, "fresh = clip(age/t_pulse, 0, 1)")
        sheet.fields["on_spike"][port] = "\n".join(statements)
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
        sheet.formula("awake", "1 - exp(-0.675*(age/t_pulse)**4)", "1")  # It loses `t_pulse`.
        sheet.fields["initial"]["age"] = "1*second"


def _finest_time(cell: Reduction) -> float:
    """Anything quicker than this is as good as instant."""
    paces = [record.pace for record in cell.records]
    if cell.bench.axon in cell.slow:
        return min(pace.edge for pace in paces if pace.edge) / 100
    return min(pace.intervals[-1] / 200 if len(pace.intervals) else 1e-6 for pace in paces)
