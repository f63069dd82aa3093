"""Calibrations of formats 1 and 2, brought up to today's models.

What a file measured stays, and what it lacks is set so that a cell behaves as it did. Those formats
measured shipped cells that have since been redrawn, so runs take only users' cells from them.
"""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.netlist_hash import earlier_hash, netlist_hash, same_netlists
from behavioral.cells.neuron_model import V_KNEE
from behavioral.cells.process import Process
from behavioral.errors import InputError

Entries = Mapping[str, CellCalibration]
_SHIPPED_DIGESTS = b64decode(
    "I4Yb8rWGdWDQ3sFf4OOAPtHNrIROUz6Qkktg/XzYMq0Jyzl6fnOV+HSMIUbjDnfWzl1DZZV/P9r1h3AQ9RjSF9PM"
    "wIITksJadgleDgqD2zKTaGcbpT7cezbezXUCJvvHkmFzmN/f2YBy5XyK+bKhqH1NYWsQ7BLv6dPw4Y3ugVG/GFgF"
    "eDyjeIhj8ciH4ZYeIw79r6AuL21cZG+1ugtoeqslW3lSqz9JIfs7bgZz34jHu0SFzB1aWvVUXFErwVYXLNOHQuXx"
    "dwoGDoQwUwbCow7UpJysCnr0C7Q91qih6MJyfiZ/VuLKCTIF3VtofAAM+pgqF8QGHmobVL2xL/vVCA=="
)
"""Of the sky130 library and the bias as they were, which went into every cell's hash."""


def upgraded(stored: Entries, version: int, process: Process) -> Entries:
    """The cells of a file of this format."""
    if version == 1:
        stored = {name: _completed(_with_knee_leak(entry)) for name, entry in stored.items()}
    return {name: _rehashed(entry, process) for name, entry in stored.items()}


def _rehashed(entry: CellCalibration, process: Process) -> CellCalibration:
    """A cell whose own files have not changed still holds: the unit devices are as they were."""
    files = filter(None, (entry.cell.netlist, entry.cell.library, process.library))
    if all(path.is_file() for path in files) and same_netlists(
        earlier_hash(entry.cell, _SHIPPED_DIGESTS), entry.netlist_hash
    ):
        return replace(entry, netlist_hash=netlist_hash(entry.cell, process))
    return entry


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


def _completed(entry: CellCalibration) -> CellCalibration:
    if not isinstance(entry.cell.model, str):
        return entry
    defaults = entry.cell.equations.defaults
    added = {name: [value] * entry.size for name, value in defaults.items() if name != "noise"}
    return replace(entry, parameters={**added, **entry.parameters})
