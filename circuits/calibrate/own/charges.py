"""The state of each slow node, and how its voltage follows from the states.

A state is the node's charge, and a share of its neighbours', over its mean capacitance. Currents
move charge from node to node, so none is lost however roughly a capacitance is fitted.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Fitter, with_gaps, written_sum
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope, rms, stacked, total

_CURVED = 8e-3
"""Volts off a straight line."""


def fit_voltages(cell: Reduction) -> Scope:
    """Name the states and write each voltage. Returns the model's variables at the samples."""
    sheet, slow = cell.sheet, cell.slow
    charges = stacked([point.gathered(point.clamped.charges) for point in cell.points])
    # The currents are fitted on the model's own voltages, which makes up for much of their error.
    slack = np.where(np.arange(len(slow)) == 0, 2 + 3 * cell.fires.any(), 2)
    weights = cell.weights[..., None] * (cell.importances / (slack * cell.volt_tolerance))[:, None]
    # Where a channel adds to a node's capacitance, a small error in volts is much charge.
    farads = np.abs(stacked([point.clamped.farads[:, slow] for point in cell.points]))
    weights *= np.clip(farads / np.quantile(farads, 0.1, axis=1, keepdims=True), 1, 10) ** 0.5
    if slow:
        _fit_lines(cell, charges[..., : len(slow)], weights)
    states = cell.to_states(charges)
    bends = cell.volts[..., slow] - states
    is_bent = [rms((bends * weights)[cell.leads, :, k]) > 1 for k in range(len(slow))]
    for net, bent in zip(slow, is_bent, strict=True):
        name = cell.names[net]
        charge = "u" if name == "v" else f"u_{name.removeprefix('v_')}"
        cell.states.append(charge if bent else name)
    running = stacked([point.samples.running for point in cell.points])
    variables = cell.variables(states, cell.volts, running)
    scope = sheet.scope(variables)
    fitter = Fitter(scope, cell.weights.shape, cell.leads)
    names = [*cell.states, *(cell.names[net] for net in cell.inputs)]
    axes = with_gaps(cell.axes(names, scope), scope)
    for k, net in enumerate(slow):
        if is_bent[k]:
            fit = fitter.fit(bends[..., k], weights[..., k], axes)
            bend = written_sum(sheet, f"bend_{cell.labels[net]}", fit)
            sheet.formula(cell.names[net], f"{cell.states[k]} + {bend}*volt", "volt")
    at_rest = cell.states_at([point.bench.rest[None] for point in cell.points])[:, 0]
    for state, net, start in zip(cell.states, slow, at_rest.T, strict=True):
        name = f"start_{cell.labels[net]}"
        sheet.fields["initial"][state] = sheet.parameter(name, "volt", start, is_linear=True)
    return sheet.scope(variables)


def _fit_lines(cell: Reduction, charges: Floats, weights: Floats) -> None:
    """Each state as an offset and a sum of charges: the best such guess at the node's voltage."""
    columns = np.concatenate([charges, cell.volts[..., cell.inputs]], axis=-1)
    lines = []
    for k, net in enumerate(cell.slow):
        volts = cell.volts[..., net]
        line = linear_fit(columns, volts, weights[..., k], cell.leads, [k])
        left = volts - line[:, :1] - np.sum(columns * line[:, None, 1:], axis=-1)
        if rms((left * cell.weights)[cell.leads]) > _CURVED:
            # The best line would follow the luck of each point's run, and a blend of two be wrong.
            ends = [np.quantile(each, [0.02, 0.98], axis=1) for each in (volts, charges[..., k])]
            slopes = np.exp(
                cell.smoothed(np.log(np.ptp(ends[0], axis=0) / np.ptp(ends[1], axis=0)))
            )
            line = np.outer(slopes, np.arange(line.shape[1]) == k + 1)
            line[:, 0] = cell.smoothed(ends[0].mean(axis=0) - slopes * ends[1].mean(axis=0))
        lines.append(line)
    table = np.stack(lines, axis=1)
    cell.offsets, cell.elastances = table[..., 0], table[..., 1 : len(cell.slow) + 1]


def write_rates(cell: Reduction, currents: Mapping[int, str], held: Sequence[int]) -> None:
    """Each state's equation, from the current into each slow net."""
    into = dict(currents)
    for k, net in enumerate(cell.slow):
        farads, shares = _constants(cell, k)
        terms = [into[net], *(f"{share}*{into[other]}" for other, share in shares.items())]
        amps = f"({total(terms, '')})" if shares else terms[0]
        rate = f"{amps}/{farads}"
        if net == cell.bench.membrane:  # It comes first. Its load's current reaches no other node.
            rate = f"{amps}/({farads} + mem_load)"
            into[net] = f"({into[net]} - mem_load*{rate})"
        cell.sheet.ode(
            cell.states[k], "awake*" * bool(cell.bench.ports) + rate, "volt", net in held
        )


def _constants(cell: Reduction, k: int) -> tuple[str, dict[int, str]]:
    """A node's capacitance, and the share of each other node's current that moves it."""
    own, label, sheet = cell.elastances[:, k], cell.labels[cell.slow[k]], cell.sheet
    shares = {
        net: sheet.parameter(f"share_{label}_{cell.labels[net]}", "1", own[:, j] / own[:, k], True)
        for j, net in enumerate(cell.slow)
        if j != k and own[:, j].any()
    }
    return sheet.parameter(f"c_{label}", "farad", 1 / own[:, k]), shares


def linear_fit(
    columns: Floats, target: Floats, weights: Floats, leads: Sequence[int], needed: Sequence[int]
) -> Floats:
    """At each point, a constant and a slope for each column. One that hardly counts is 0."""
    means = columns.mean(axis=1, keepdims=True)
    scales = columns.std(axis=1, keepdims=True) + 1e-30
    design = (columns - means) / scales * weights[..., None]
    design = np.concatenate([weights[..., None], design], axis=-1)
    wanted = (target * weights)[..., None]

    def solved(used: Sequence[int]) -> tuple[Floats, float]:
        chosen = design[..., [0, *(k + 1 for k in used)]]
        found = np.linalg.pinv(chosen.mT @ chosen, 1e-12) @ chosen.mT @ wanted
        return found[..., 0], rms((wanted - chosen @ found)[leads, :, 0])

    used = list(range(columns.shape[-1]))
    error = solved(used)[1]
    for column in reversed(range(columns.shape[-1])):
        fewer = [k for k in used if k != column]
        if column not in needed and solved(fewer)[1] ** 2 < 1.1 * error**2 + 0.25:
            used = fewer
    found, slopes = solved(used)[0], np.zeros(means[:, 0].shape)
    slopes[:, used] = found[:, 1:] / scales[:, 0, used]
    return np.column_stack([found[:, 0] - np.sum(slopes * means[:, 0], axis=1), slopes])
