"""Mismatch and trim: the cell is measured again with each device shifted, at its default knobs."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from behavioral.calibration.cell_part import BIAS_PREFIX, TRIM, CellCalibration
from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.errors import InputError
from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench, trim_step
from circuits.cell_circuit import RAILS, cell_devices, device_sigma


class Shifts:
    """`bias` is the shared bias's calibration, if the cell uses it."""

    def __init__(self, cell: Cell, conditions: Conditions, bias: CellCalibration | None) -> None:
        self._cell, self._conditions, self._bias = cell, conditions, bias
        try:
            self._own = self._own_sigmas({})
        except InputError:  # With no figures for mismatch, only the nominal chip can be run.
            self._own = {}
        self._trim = 0.0
        self._moved_bias: list[dict[str, float]] = []
        if bias is not None:
            self._trim, pins = trim_step(conditions)
            sinks = {RAILS["bias_n"]: pins[RAILS["bias_n"]]}
            self._moved_bias = [pins, *[sinks] * bool(cell.ports_of("bias_n"))]

    def benches(self, usual: CellBench) -> list[CellBench]:
        """The nominal one, one for each device, one trimmed, and one with only the sinks moved."""
        shifted = [usual.changed({name: sigma}, {}) for name, sigma in self._own.items()]
        return [usual, *shifted, *(usual.changed({}, volts) for volts in self._moved_bias)]

    def sigmas(self, points: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
        each = [self._own_sigmas(knobs) for knobs in points] if self._own else []
        own = {name: rounded([sigmas[name] for sigmas in each], 4) for name in self._own}
        return own | {name: [sigma] * len(points) for name, (sigma, _) in self._of_sinks().items()}

    def sensitivities(
        self, values: Mapping[str, Floats], linear: Collection[str]
    ) -> dict[str, dict[str, float]]:
        """From each parameter's values on the `benches`."""

        def slopes(bench: int, step: float) -> dict[str, float]:
            changes = {
                name: each[bench] - each[0] if name in linear else math.log(each[bench] / each[0])
                for name, each in values.items()
                if name in linear or each[bench] * each[0] > 0
            }
            return {name: rounded([c / step], 5)[0] for name, c in changes.items() if c}

        found = {name: slopes(k, sigma) for k, (name, sigma) in enumerate(self._own.items(), 1)}
        if self._moved_bias:
            found[TRIM] = slopes(len(self._own) + 1, self._trim)
        for name, (_, slope) in self._of_sinks().items():
            found[name] = slopes(len(self._own) + 2, self._trim / slope)
        return found

    def _own_sigmas(self, knobs: Mapping[str, float]) -> dict[str, float]:
        cell, process = self._cell, self._conditions.process
        devices = cell_devices(cell, knobs, self._conditions)
        return {d.name: sigma for d in devices if (sigma := device_sigma(cell, d, process))}

    def _of_sinks(self) -> dict[str, tuple[float, float]]:
        """The sigma and the effect of each bias device that no trim makes up for."""
        if self._bias is None or not self._cell.ports_of("bias_n"):
            return {}
        return {
            name: (self._bias.sigmas[name][0], slopes["i_sink"])
            for name, slopes in self._bias.sensitivities.items()
            if slopes.keys() == {"i_sink"} and name.startswith(BIAS_PREFIX)
        }


def rounded(values: Sequence[float] | np.ndarray, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]
