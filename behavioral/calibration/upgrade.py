"""Calibrations of format 1, brought up to today's models and mismatch.

What a file measured stays. What it lacks comes from the shipped calibration if the cell is a
shipped one, and is otherwise set so that the cell behaves as it did.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from behavioral.calibration.cell_part import BIAS_PREFIX, CellCalibration
from behavioral.cells.neuron_model import V_KNEE
from behavioral.errors import InputError
from behavioral.stimulus import Floats

Entries = Mapping[str, CellCalibration]


def with_new_parameters(stored: Entries, shipped: Entries, same_conditions: bool) -> Entries:
    """`same_conditions` says whether the file is for the shipped calibration's conditions."""
    cells = {name: _with_knee_leak(entry) for name, entry in stored.items()}
    # Junctions leak alike in every cell, and the neuron's leak was measured.
    leakier = 1.0
    if not same_conditions and "neuron" in cells:
        leakier = _leak_at_threshold(cells["neuron"]) / _leak_at_threshold(shipped["neuron"])
    return {
        name: _completed(entry, _twin(entry, shipped), leakier) for name, entry in cells.items()
    }


def with_true_sigmas(stored: Entries, shipped: Entries) -> Entries | None:
    """Format 1 took the shipped devices' mismatch from above threshold, where it is too small.

    None if a user's cell may hold such devices, for the file does not say which they are.
    """
    bias = {
        device: sigmas[0]
        for entry in shipped.values()
        for device, sigmas in entry.sigmas.items()
        if device.startswith(BIAS_PREFIX)
    }
    cells = {}
    for name, entry in stored.items():
        twin = _twin(entry, shipped)
        true = {**bias, **(twin.sigmas_at(entry.grid_points) if twin else {})}
        own_process = entry.cell.library and entry.cell.mismatch
        if not twin and not own_process and entry.sigmas.keys() - true.keys():
            return None
        known = {device: _column(entry, true[device]) for device in entry.sigmas if device in true}
        cells[name] = replace(entry, sigmas={**entry.sigmas, **known})
    return cells


def _twin(entry: CellCalibration, shipped: Entries) -> CellCalibration | None:
    """The shipped calibration of the same cell, over the same ranges."""

    def ranges(each: CellCalibration) -> dict[str, tuple[float, float]]:
        return {name: (points[0], points[-1]) for name, points in each.grid.items()}

    twin = shipped.get(entry.cell.name)
    return twin if twin and ranges(twin) == ranges(entry) else None


def _with_knee_leak(entry: CellCalibration) -> CellCalibration:
    """A neuron's leak was ``i_leak*(1 - exp(-v/u_leak))``; it is now straight above the knee."""
    if entry.cell.model != "neuron":
        return entry
    if missing := {"i_leak", "u_leak", "v_th"} - entry.parameters.keys():
        raise InputError(
            f"the calibration of '{entry.cell.name}' lacks {', '.join(sorted(missing))}"
        )
    scale, u, v_th = (np.array(entry.parameters[name]) for name in ("i_leak", "u_leak", "v_th"))
    top = np.maximum(v_th, 1.1 * V_KNEE)
    at_knee, at_top = -scale * np.expm1(-V_KNEE / u), -scale * np.expm1(-top / u)
    leak = {"i_leak": at_knee.tolist(), "g_leak": ((at_top - at_knee) / (top - V_KNEE)).tolist()}
    return replace(entry, parameters={**entry.parameters, **leak})


def _leak_at_threshold(neuron: CellCalibration) -> float:
    values = neuron.values({})
    return float(values["i_leak"] + values["g_leak"] * (values["v_th"] - V_KNEE))


def _completed(
    entry: CellCalibration, twin: CellCalibration | None, leakier: float
) -> CellCalibration:
    if not isinstance(entry.cell.model, str):
        return entry
    known = {
        name: value for name, value in entry.cell.equations.defaults.items() if name != "noise"
    }
    if twin:
        # These are already part of what was measured: of a sink's current, and of the overshoot.
        known |= {
            n: value
            for n, value in twin.values(entry.grid_points).items()
            if n not in ("lift", "ease", "haste")
        }
    added = {
        name: _column(entry, value * (leakier if name == "i_off" else 1.0))
        for name, value in known.items()
        if name not in entry.parameters
    }
    return replace(entry, parameters={**entry.parameters, **added})


def _column(entry: CellCalibration, values: float | Floats) -> list[float]:
    return list(np.broadcast_to(values, entry.size).tolist())
