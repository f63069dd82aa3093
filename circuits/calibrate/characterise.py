"""One cell's calibration: measure it across its knobs, then once per mismatched device."""

import hashlib
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from behavioral.calibration.cell_part import (
    ARRAY_DEVICES,
    BIAS_PREFIX,
    TRIM,
    CellCalibration,
    array_knob,
)
from behavioral.calibration.weights import weights_to_measure
from behavioral.cells import models as cell_models
from behavioral.cells.cell import Cell
from behavioral.cells.knobs import Knob, lattice
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.files import load_json, save_json
from behavioral.files.cached import cached
from behavioral.jit.cache import cache_folder
from behavioral.progress import Progress, no_progress
from circuits.calibrate.bench import Bench, Parameters
from circuits.calibrate.logic import measure_bias, measure_buffer, measure_gate
from circuits.calibrate.membrane import measure_drive, measure_leak, with_strings
from circuits.calibrate.neuron import current_steps, measure_neuron
from circuits.calibrate.neuron_fit import check_neuron_model, fit_neuron
from circuits.calibrate.ramp import measure_timer
from circuits.cell_circuit import device_sigma
from circuits.ngspice import map_runs, ngspice_version
from circuits.trim import trim_code

_MEASUREMENTS: Mapping[str, Callable[[Bench], Parameters]] = {
    "bias": measure_bias,
    "buffer": measure_buffer,
    "gate": measure_gate,
    "leak": measure_leak,
    "drive": measure_drive,
    **dict.fromkeys(("timer", "delay", "excitatory", "inhibitory"), measure_timer),
}
_TRIM_STEP = 1.1
_NEGLIGIBLE = 3e-4
"""A relative change per sigma below this is within the simulator's own error."""
_SENSITIVE = {"duration", "i_ramp", "i_syn", "packet", "v_th", "v_over", "t_refractory"}
_SENSITIVE_TO_TRIM = {*_SENSITIVE, "p_static", "e_spike", "e_start"}
_UNIT_CURRENTS = {"i_source", "i_sink"}
_OF_THE_TIMER = {"i_ramp", "c_ramp", "t_hold", "v_knee", "u_knee", "v_dd", "k_t"}
_OF_THE_TIMER |= {"t_restart", "t_settle", "e_refill", "e_edge"}


def characterise(
    cell: Cell, conditions: Conditions, progress: Progress = no_progress
) -> CellCalibration:
    """Calibrate one cell, or fetch the result of the last time that nothing differed."""
    Bench(cell, conditions).devices  # noqa: B018 (names a missing port, model or include)
    path = cache_folder() / "cells" / f"{cell.name}_{cache_key(cell, conditions)}.json"
    return cached(
        path,
        lambda: _characterise(cell, conditions, progress),
        lambda path: replace(load_json(path, CellCalibration), cell=cell),
        lambda entry, path: save_json(path, entry),
    )


def _characterise(cell: Cell, conditions: Conditions, progress: Progress) -> CellCalibration:
    measure = measurement(cell)
    grid = {name: _axis(knob) for name, knob in cell.knobs.items()}
    benches = [
        Bench(cell, conditions, dict(zip(grid, point, strict=True)))
        for point in itertools.product(*grid.values())
    ]
    at_bounds: list[str] = []
    if measure is measure_neuron:
        steps = map_runs(current_steps, benches, progress=progress, label=cell.name)
        progress(f"fitting {cell.name}", 0, 0)
        fits = list(map(fit_neuron, benches, steps))
        measured = [parameters for parameters, _ in fits]
        at_bounds = sorted({name for _, names in fits for name in names})
    else:
        measured = map_runs(measure, benches, progress=progress, label=cell.name)
    names = [name for name in cell.equations.parameters if name in measured[0]]
    sensitivities = _sensitivities(Bench(cell, conditions), measure, names, progress)
    usual = _sigmas(Bench(cell, conditions))
    sigmas = [usual | _sigmas(bench) for bench in benches]
    return CellCalibration(
        cell=cell,
        netlist_hash=netlist_hash(cell, conditions.process),
        grid=grid,
        parameters={name: _rounded([point[name] for point in measured]) for name in names},
        sigmas={
            device: _rounded([point[device] for point in sigmas], 4)
            for device in sensitivities
            if device != TRIM
        },
        sensitivities=sensitivities,
        at_bounds=at_bounds,
        by_weight=_by_weight(Bench(cell, conditions), measure, names, progress),
    )


def _axis(knob: Knob) -> list[float]:
    if knob.array:
        return lattice(knob.array).tolist() if knob.array == "current" else [1.0]
    return _rounded(np.unique(np.geomspace(knob.min, knob.max, knob.points)), 12)


def _by_weight(
    bench: Bench, measure: Callable[[Bench], Parameters], names: Sequence[str], progress: Progress
) -> dict[str, list[float]]:
    if not array_knob(bench.cell, "xweight"):
        return {}
    weights = weights_to_measure()
    benches = [replace(bench, knobs={"weight": weight}) for weight in weights]
    measured = map_runs(measure, benches, progress=progress, label=f"{bench.cell.name} weights")
    # A source's weight delays its end only where the ramp is so slow that it does not matter.
    unchanged = _OF_THE_TIMER | ({"duration"} if "packet" in names else set())
    changed = (name for name in names if name not in unchanged)
    columns = {name: _rounded([point[name] for point in measured]) for name in changed}
    if "q_channel" in columns:
        columns = {name: _rounded(each) for name, each in with_strings(weights, columns).items()}
    return {"weight": weights} | columns


def measurement(cell: Cell) -> Callable[[Bench], Parameters]:
    """The function that reads this cell's parameters off a bench."""
    model = cell.equations
    if cell.ports_of("membrane"):
        check_neuron_model(cell)
        return measure_neuron
    if isinstance(cell.model, str) and model.name in _MEASUREMENTS:
        return _MEASUREMENTS[model.name]
    raise InputError(
        f"cell '{cell.name}': a neuron needs a port with the role membrane, and any other cell "
        f"needs one of the models {', '.join(_MEASUREMENTS)}"
    )


def _sigmas(bench: Bench) -> dict[str, float]:
    """By device. An array counts as one device, with the sigma of one unit."""
    sigmas = {}
    for name, device in bench.devices.items():
        sigma = device_sigma(bench.cell, device, bench.conditions.process)
        if (array := _array_of(bench.cell, name)) is not None:
            sigmas[array] = sigma * device.parameters.get("m", 1.0) ** 0.5
        elif sigma and not device.members:
            sigmas[name] = sigma
    return sigmas


def _array_of(cell: Cell, device: str) -> str | None:
    instances = (device.removesuffix(f".{ending}") for ending in ARRAY_DEVICES)
    return next((name for name in instances if array_knob(cell, name)), None)


def _felt(bench: Bench) -> dict[str, float]:
    """The sigmas of the devices to shift. Most of the bias's move all currents, as a trim does."""
    sigmas, conditions = _sigmas(bench), bench.conditions
    if bench.cell.ports_of("trim"):
        return sigmas
    apart = set()
    if bench.cell.ports_of("bias_n"):
        bias = characterise(conditions.process.bias_cell, conditions).sensitivities
        apart = {name for name, slopes in bias.items() if slopes.keys() == {"i_sink"}}
    return {n: sigma for n, sigma in sigmas.items() if n in apart or not n.startswith(BIAS_PREFIX)}


def _sensitivities(
    bench: Bench, measure: Callable[[Bench], Parameters], names: Sequence[str], progress: Progress
) -> dict[str, dict[str, float]]:
    """Shift each device by its sigma in turn, and then the trim, at the default knobs."""
    varying = [name for name in names if name in _SENSITIVE | _UNIT_CURRENTS]
    sigmas = _felt(bench) if varying else {}
    bias = bench.conditions.process.bias
    tested = bias.factor(trim_code(bench.conditions))
    other = bias.factor(bias.nearest_code(tested * _TRIM_STEP ** (1 if tested < 1.2 else -1)))
    trimmed = replace(bench, conditions=replace(bench.conditions, trim=other))
    shifted = [
        replace(bench, shifts={d: sigma for d in bench.devices if f"{d}.".startswith(f"{name}.")})
        for name, sigma in sigmas.items()
    ]
    nominal, after_trim, *after_shift = map_runs(
        measure, [bench, trimmed, *shifted], progress=progress, label=f"{bench.cell.name} mismatch"
    )

    def slopes(changed: Parameters, step: float, wanted: Sequence[str]) -> dict[str, float]:
        positive = [name for name in wanted if min(nominal[name], changed[name]) > 0]
        changes = {name: math.log(changed[name] / nominal[name]) for name in positive}
        return {n: _rounded([c / step], 4)[0] for n, c in changes.items() if abs(c) > _NEGLIGIBLE}

    to_trim = [name for name in names if name in _SENSITIVE_TO_TRIM]
    found = {TRIM: slopes(after_trim, math.log(other / tested), to_trim)}
    for (device, sigma), changed in zip(sigmas.items(), after_shift, strict=True):
        found[device] = slopes(changed, sigma, varying)
    return {device: own for device, own in found.items() if own}


def _rounded(values: Sequence[float] | np.ndarray, digits: int = 6) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def cache_key(cell: Cell, conditions: Conditions) -> str:
    """Everything that changes the answer: the circuit, the simulator and the method."""
    method = [
        *sorted(Path(__file__).parent.glob("*.py")),
        *sorted(Path(cell_models.__file__).parent.glob("*.py")),
    ]
    declaration = replace(cell, netlist=Path(), library=None)
    facts = repr(
        (declaration, netlist_hash(cell, conditions.process), conditions, ngspice_version())
    )
    content = b"".join([facts.encode(), *map(Path.read_bytes, method)])
    return hashlib.sha256(content).hexdigest()[:20]
